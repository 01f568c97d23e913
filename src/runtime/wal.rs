//! Writes a shard's write-ahead log. That takes no system call, and what is written outlives the
//! process at whichever instruction it is killed.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering, compiler_fence};

use super::mapping::Mapping;
use crate::room::WalEntry;
use crate::store::replays::wal_file::{LENGTH_BYTES, SEGMENTS, WalFile};

pub struct Wal {
    mapping: Mapping,
    /// The first is being filled, and the second is the oldest.
    segments: [Range<usize>; SEGMENTS],
    /// How many bytes of entries the first segment has.
    used: usize,
}

impl Wal {
    pub fn map(file: &WalFile) -> io::Result<Self> {
        let mapping = Mapping::shared(file.file(), 0, file.bytes())?;
        Ok(Self { mapping, segments: file.segments(), used: 0 })
    }

    /// Writes entries over the oldest.
    pub fn append(&mut self, entries: &[u8]) {
        let (mut rest, capacity) = (entries, self.segments[0].len() - LENGTH_BYTES);
        for entry in WalEntry::read_all(entries) {
            let bytes = rest.split_off(..WalEntry::HEAD_BYTES + entry.records.len());
            if let Some(bytes) = bytes.filter(|bytes| bytes.len() <= capacity) {
                self.append_one(bytes, capacity);
            } else {
                // No segment holds the records, so a crash ends their room until its replay has them.
                let mut gap = Vec::new();
                WalEntry { position: entry.end(), records: &[], ..entry }.put(&mut gap);
                self.append_one(&gap, capacity);
            }
        }
    }

    fn append_one(&mut self, entry: &[u8], capacity: usize) {
        if self.used + entry.len() > capacity {
            self.segments.rotate_left(1);
            self.commit(0);
        }
        let offset = self.segments[0].start + LENGTH_BYTES + self.used;
        // SAFETY: the entry fits in the segment, which is within the mapping and has no other user.
        unsafe { self.mapping.start().add(offset).copy_from(entry.as_ptr(), entry.len()) };
        self.commit(self.used + entry.len());
    }

    /// Sets the segment's length, after every earlier write and before every later one. Only the
    /// compiler must keep that order: the log is read once its writer has stopped, and a processor
    /// completes all the writes of a killed process up to some instruction.
    fn commit(&mut self, used: usize) {
        self.used = used;
        let length = self.mapping.start().wrapping_add(self.segments[0].start);
        // SAFETY: a segment begins at a page of the mapping, and its length is only set here.
        unsafe { AtomicU32::from_ptr(length.cast()) }.store(used as u32, Ordering::Release);
        compiler_fence(Ordering::SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tickshard_proto::wire::{Frame, RoomRecord, room_record::Body};
    use tickshard_proto::{RoomId, framing};

    use super::*;
    use crate::config::Retention;
    use crate::room::ToReplays;
    use crate::store::replays::{self, Replays, wal_file::LeftLogs};

    const ROOM: RoomId = RoomId(1);
    const SEGMENT_BYTES: usize = 4096;

    /// Writes frames of these sizes ahead, saves the first few, and returns how many a crash leaves.
    fn frames_after_a_crash(sizes: &[usize], saved: usize) -> u32 {
        let data = tempfile::tempdir().unwrap();
        let retention = Retention { keep_days: 1, total_mib: 1 };
        let mut replays = Replays::open(data.path(), retention).unwrap();
        let file = WalFile::create(data.path(), SEGMENT_BYTES).unwrap();
        let (mut entries, mut position) = (Vec::new(), 0);
        for (index, &size) in sizes.iter().enumerate() {
            let frame = Frame { inputs: vec![index as u8; size].into(), ..Default::default() };
            let mut bytes = Vec::new();
            framing::put(&mut bytes, &RoomRecord { body: Some(Body::Frame(frame)) });
            WalEntry { room: ROOM, position, records: &bytes }.put(&mut entries);
            if index < saved {
                let append = ToReplays::Append { room: ROOM, position, bytes: bytes.clone() };
                replays.serve(Duration::ZERO, append);
            }
            position += bytes.len() as u64;
        }
        Wal::map(&file).unwrap().append(&entries);
        drop((file, replays));
        LeftLogs::find(data.path(), Duration::ZERO).give_up(data.path());
        replays::repair(data.path(), ROOM, None)
    }

    #[test]
    fn the_log_makes_up_for_a_file_that_is_behind_by_all_segments_but_one() {
        // A segment has four of these.
        let sizes = [900; 97];
        assert_eq!([96, 68, 67].map(|saved| frames_after_a_crash(&sizes, saved)), [97, 97, 67]);
    }

    #[test]
    fn an_entry_that_fits_no_segment_is_a_gap_until_it_is_saved() {
        let sizes = [10, 10, SEGMENT_BYTES, 10];
        assert_eq!([1, 3].map(|saved| frames_after_a_crash(&sizes, saved)), [2, 4]);
    }
}
