//! Adds to a replay what a dead server had only in its write-ahead log.

use std::io;
use std::path::Path;

use bytes::Bytes;
use tickshard_proto::RoomId;
use tickshard_proto::replay::{HEADER_BYTES, Writer};
use tickshard_proto::wire::room_record::Body;

use super::files;
use super::intact::{Bookmark, IntactRecords};
use crate::room::WalEntry;

/// What write-ahead logs have of one room.
#[derive(Clone, Default)]
pub struct WalTrace {
    /// Records, each with their position.
    entries: Vec<(u64, Bytes)>,
    /// The hashes of large maps and scripts, each with its position.
    named: Vec<(u64, Bytes)>,
    /// The position at which the room's replay has to end.
    end: Option<u64>,
    pub is_closed: bool,
    /// The room's tick was running as the server aborted or hung.
    pub is_to_blame: bool,
}

impl WalTrace {
    /// Takes entries in any order. `buffer` holds the entry's bytes.
    pub fn add(&mut self, entry: &WalEntry<'_>, buffer: &Bytes) {
        if entry.position == WalEntry::CLOSED {
            return self.is_closed = true;
        } else if (WalEntry::NAMED..WalEntry::LOST).contains(&entry.position) {
            return self
                .named
                .push((entry.position - WalEntry::NAMED, buffer.slice_ref(entry.records)));
        }
        self.end = self.end.max(Some(entry.end()));
        if !entry.records.is_empty() {
            self.entries.push((entry.position, buffer.slice_ref(entry.records)));
        }
    }

    /// Makes entries of the maps and scripts that `find` has the records of.
    pub fn resolve(&mut self, find: impl Fn(&[u8]) -> Option<Bytes>) {
        let found =
            self.named.drain(..).filter_map(|(position, hash)| Some((position, find(&hash)?)));
        self.entries.extend(found);
    }

    /// A room that has ticks always has entries.
    pub fn has_entries(&self) -> bool {
        self.end.is_some()
    }

    /// Creates the replay of an open room, if the server died before it had.
    pub fn begin_replay(&self, data: &Path, room: RoomId) -> io::Result<()> {
        let (path, mut header) = (files::path(data, room), Vec::new());
        let has_header = path.metadata().is_ok_and(|file| file.len() >= HEADER_BYTES as u64);
        Writer::begin(&mut header);
        if has_header || !self.has_entries() { Ok(()) } else { std::fs::write(path, header) }
    }

    /// Appends the entries that follow the file without a gap, and cuts off a torn record. The file is
    /// known to be whole up to `bookmark`. Returns whether it now has all that the room has logged.
    pub fn roll_forward(
        &mut self,
        data: &Path,
        room: RoomId,
        bookmark: Option<Bookmark>,
    ) -> io::Result<bool> {
        let path = files::path(data, room);
        let mut file = IntactRecords::open_locked(&path)?;
        bookmark.map(|bookmark| file.seek(bookmark));
        while let Some(record) = file.read()? {
            if let Some(Body::End(_)) = record.body {
                return Ok(true);
            }
        }
        self.entries.sort_unstable_by_key(|&(position, _)| position);
        let (position, mut missing) = (file.bookmark().position, Vec::new());
        for (start, records) in &self.entries {
            let Some(known) = (position + missing.len() as u64).checked_sub(*start) else { break };
            missing.extend_from_slice(records.get(known as usize..).unwrap_or_default());
        }
        file.append(&missing)?;
        Ok(self.end <= Some(position + missing.len() as u64))
    }

    /// The same for a room that is not going on, and whose replay may have been removed since.
    pub fn complete_replay(&mut self, data: &Path, room: RoomId) {
        if self.has_entries()
            && let Err(error) = self.roll_forward(data, room, None)
            && !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof)
        {
            tracing::warn!(%room, %error, "cannot add the last frames to a replay");
        }
    }
}
