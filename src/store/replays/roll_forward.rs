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

#[cfg(test)]
mod tests {
    use tickshard_proto::framing;
    use tickshard_proto::replay::Cursor;
    use tickshard_proto::wire::{Frame, RoomRecord};

    use super::*;

    const ROOM: RoomId = RoomId(1);

    fn record(body: Body) -> Vec<u8> {
        let mut bytes = Vec::new();
        framing::put(&mut bytes, &RoomRecord { body: Some(body) });
        bytes
    }

    /// Records of one size.
    fn frames() -> Vec<Vec<u8>> {
        let frame = |byte| Body::Frame(Frame { inputs: vec![byte].into(), ..Default::default() });
        (0..6).map(frame).map(record).collect()
    }

    fn file_of(records: &[Vec<u8>]) -> Vec<u8> {
        let mut file = Vec::new();
        let mut writer = Writer::begin(&mut file);
        records.iter().for_each(|record| _ = writer.put(record, &mut file));
        assert!(Cursor::open(&file).is_ok());
        file
    }

    /// Each entry has the two frames from its number on.
    fn rolled_forward(file: Option<&[u8]>, entries: &[usize]) -> Option<Vec<u8>> {
        let (data, len) = (tempfile::tempdir().unwrap(), frames()[0].len());
        let (log, mut trace) = (Bytes::from(frames().concat()), WalTrace::default());
        let path = files::path(data.path(), ROOM);
        std::fs::create_dir(files::folder(data.path())).unwrap();
        file.inspect(|file| std::fs::write(&path, file).unwrap());
        let entry = |first: &usize| WalEntry {
            room: ROOM,
            position: (first * len) as u64,
            records: &log[first * len..][..2 * len],
        };
        entries.iter().for_each(|first| trace.add(&entry(first), &log));
        trace.complete_replay(data.path(), ROOM);
        std::fs::read(path).ok()
    }

    #[test]
    fn a_file_that_is_cut_at_any_byte_becomes_whole() {
        let whole = file_of(&frames());
        for len in HEADER_BYTES..=whole.len() {
            assert_eq!(rolled_forward(Some(&whole[..len]), &[4, 0, 2]).unwrap(), whole, "at {len}");
        }
    }

    #[test]
    fn nothing_is_added_beyond_a_gap() {
        let file = file_of(&frames()[..1]);
        assert_eq!(rolled_forward(Some(&file), &[0, 4]).unwrap(), file_of(&frames()[..2]));
        assert_eq!(rolled_forward(Some(&file), &[2, 4]).unwrap(), file);
    }

    #[test]
    fn a_replay_that_has_ended_or_is_gone_stays_so() {
        let ended = file_of(&[frames().remove(0), record(Body::End(Default::default()))]);
        assert_eq!(rolled_forward(Some(&ended), &[0, 2, 4]).unwrap(), ended);
        assert_eq!(rolled_forward(None, &[0, 2, 4]), None);
    }
}
