//! Adds to the replays what a dead server had only in its write-ahead log.

use std::io;
use std::path::Path;

use tickshard_proto::wire::room_record::Body;

use super::files;
use super::intact::IntactRecords;
use crate::room::WalEntry;

/// Takes the entries of one shard, in any order.
///
/// No file is created, because a WAL still has rooms whose replays have since been removed.
pub fn roll_forward(data: &Path, mut entries: Vec<WalEntry<'_>>) {
    entries.sort_unstable_by_key(|entry| (entry.room, entry.position));
    for entries in entries.chunk_by(|a, b| a.room == b.room) {
        let room = entries[0].room;
        if let Err(error) = extend(&files::path(data, room), entries)
            && !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof)
        {
            tracing::warn!(%room, %error, "cannot add the last frames to a replay");
        }
    }
}

/// Appends the entries that follow the file without a gap.
fn extend(path: &Path, entries: &[WalEntry<'_>]) -> io::Result<()> {
    let mut file = IntactRecords::open(path)?;
    while let Some(record) = file.read()? {
        if let Some(Body::End(_)) = record.body {
            return Ok(());
        }
    }
    let mut missing = Vec::new();
    for entry in entries {
        let end = file.position() + missing.len() as u64;
        let Some(known) = end.checked_sub(entry.position) else { break };
        missing.extend_from_slice(entry.records.get(known as usize..).unwrap_or_default());
    }
    if missing.is_empty() { Ok(()) } else { file.append(&missing) }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::replay::{Cursor, HEADER_BYTES, Writer};
    use tickshard_proto::wire::{Frame, RoomRecord};
    use tickshard_proto::{RoomId, framing};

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
        let (data, log, len) = (tempfile::tempdir().unwrap(), frames().concat(), frames()[0].len());
        let path = files::path(data.path(), ROOM);
        std::fs::create_dir(files::folder(data.path())).unwrap();
        file.inspect(|file| std::fs::write(&path, file).unwrap());
        let entry = |first: &usize| WalEntry {
            room: ROOM,
            position: (first * len) as u64,
            records: &log[first * len..][..2 * len],
        };
        roll_forward(data.path(), entries.iter().map(entry).collect());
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
