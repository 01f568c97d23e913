//! Hands a room's records to the WAL and to the thread that keeps the replays, and knows how much
//! each has. Those are the records of its log, and between them the ones that no client is sent.

use std::ops::Range;

use bytes::Bytes;
use tickshard_proto::RoomId;
use tickshard_proto::link::Log;

use super::wal::WalEntry;
use crate::room::io::{RoomEvent, RoomIo, ToReplays};

/// The records are saved once a second, or as soon as this much of them is waiting.
const BATCH_BYTES: usize = 64 * 1024;
/// A larger map or script would push other rooms' records out of the WAL.
const LARGEST_COPIED_BYTES: usize = 64 * 1024;
/// This bounds the notes that wait for a disk. The log's own records have a lower bound.
const MOST_PENDING_BYTES: usize = 80 << 20;
const TOO_SLOW: &str = "the disk did not keep up with it";

pub struct ReplayWriter {
    room: RoomId,
    frame_hz: u32,
    /// The records that the replay has yet to be given.
    pending: Vec<u8>,
    /// How many bytes of records come before those.
    position: u64,
    /// How much of `pending` the WAL has been given.
    written_ahead: usize,
    /// The offsets of the log up to which the replay has it, and up to which `pending` has.
    saved: u64,
    collected: u64,
    ticks_until_due: u32,
    /// Why the replay cannot be relied on.
    lost: Option<String>,
}

impl ReplayWriter {
    /// The replay has so many bytes of records already, and in them the log up to `offset`.
    pub fn new(room: RoomId, frame_hz: u32, position: u64, offset: u64) -> Self {
        let (pending, written_ahead, ticks_until_due, lost) = Default::default();
        let (saved, collected) = (offset, offset);
        Self {
            room,
            frame_hz,
            pending,
            position,
            written_ahead,
            saved,
            collected,
            ticks_until_due,
            lost,
        }
    }

    pub fn why_lost(&self) -> Option<&str> {
        self.lost.as_deref()
    }

    /// How many bytes of records the replay has been given, unless it is lost.
    pub fn position(&self) -> Option<u64> {
        self.lost.is_none().then_some(self.position)
    }

    pub fn unsaved(&self, tail: &Log) -> u64 {
        tail.end() - self.saved
    }

    pub fn lose(&mut self, why: String) {
        self.lost.get_or_insert(why);
        (self.pending, self.written_ahead) = Default::default();
    }

    /// Asks for as much of `range` as the replay has. Returns false if that has to wait.
    pub fn read(&self, range: Range<u64>, io: &mut RoomIo) -> bool {
        let range = range.start..range.end.min(self.saved);
        let can_ask = !range.is_empty() && !io.replays_are_behind();
        if can_ask {
            io.ask_replays(ToReplays::Read { room: self.room, range });
        }
        can_ask
    }

    /// Adds `records` that never enter the log, after all that it has so far.
    pub fn insert(&mut self, tail: &Log, records: &[u8]) {
        if self.collect(tail) {
            self.pending.extend_from_slice(records);
        }
    }

    /// The same, for a map or a script, which many rooms share, and which the next start finds by its `hash`.
    pub fn attach(&mut self, tail: &Log, records: Bytes, hash: &str, io: &mut RoomIo) {
        if records.len() <= LARGEST_COPIED_BYTES {
            return self.insert(tail, &records);
        }
        self.flush(tail, true, io);
        if self.lost.is_none() {
            let position = WalEntry::NAMED + self.position;
            WalEntry { room: self.room, position, records: hash.as_bytes() }.put(io.poll_wal());
            self.position += records.len() as u64;
            io.ask_replays(ToReplays::Attach { room: self.room, records });
        }
    }

    /// While the disk is behind, records wait. Once `tail` overflows, the replay is lost.
    pub fn save(&mut self, tail: &Log, is_urgent: bool, io: &mut RoomIo) {
        self.write_ahead(tail, io);
        self.ticks_until_due = if is_urgent { 0 } else { self.ticks_until_due.saturating_sub(1) };
        let waiting = self.pending.len();
        let is_due = waiting >= BATCH_BYTES || waiting > 0 && self.ticks_until_due == 0;
        if is_due && !io.replays_are_behind() || self.has_overflowed(tail) {
            self.append(tail, true, io);
        }
    }

    /// Saves all that waits, however far behind the disk is. A loss is reported if it `matters`.
    pub fn flush(&mut self, tail: &Log, matters: bool, io: &mut RoomIo) {
        self.write_ahead(tail, io);
        self.append(tail, matters, io);
    }

    /// Gives the WAL an entry even if nothing is new. So the WAL tells how long the replay has to be,
    /// and that of a lost replay is one that no file can reach.
    pub fn write_ahead(&mut self, tail: &Log, io: &mut RoomIo) {
        let is_whole = self.collect(tail);
        let start = std::mem::replace(&mut self.written_ahead, self.pending.len());
        let position = if is_whole { self.position + start as u64 } else { WalEntry::LOST };
        WalEntry { room: self.room, position, records: &self.pending[start..] }.put(io.poll_wal());
    }

    /// Has the replays' thread note where a checkpoint is taken. Returns false if the replay is lost.
    pub fn mark_checkpoint(&mut self, tail: &Log, io: &mut RoomIo) -> bool {
        self.flush(tail, true, io);
        self.position()
            .inspect(|&position| {
                io.ask_replays(ToReplays::MarkCheckpoint { room: self.room, position })
            })
            .is_some()
    }

    pub fn close(&self, io: &mut RoomIo) {
        if self.position > 0 {
            WalEntry { room: self.room, position: WalEntry::CLOSED, records: &[] }
                .put(io.poll_wal());
            io.ask_replays(ToReplays::Close(self.room));
        }
    }

    /// Moves the log's new records to `pending`. Returns false if records have been lost.
    fn collect(&mut self, tail: &Log) -> bool {
        let is_whole = self.lost.is_none() && self.collected >= tail.start();
        if is_whole {
            tail.copy(
                std::mem::replace(&mut self.collected, tail.end())..tail.end(),
                &mut self.pending,
            );
        }
        is_whole
    }

    fn has_overflowed(&self, tail: &Log) -> bool {
        self.saved < tail.start() || self.pending.len() > MOST_PENDING_BYTES
    }

    fn append(&mut self, tail: &Log, reports_loss: bool, io: &mut RoomIo) {
        if self.lost.is_some() {
            return;
        }
        // A disk that hangs gets no new file, so the rooms that it already had bound what waits.
        if self.has_overflowed(tail) || self.position == 0 && io.replays_are_behind() {
            if reports_loss {
                io.emit(RoomEvent::ReplayLost(TOO_SLOW.into()));
            }
            return self.lose(TOO_SLOW.into());
        }
        self.collect(tail);
        let (position, bytes) = (self.position, self.pending.clone());
        self.position += bytes.len() as u64;
        if !bytes.is_empty() {
            io.ask_replays(ToReplays::Append { room: self.room, position, bytes });
        }
        self.pending.clear();
        self.pending.shrink_to(BATCH_BYTES);
        (self.written_ahead, self.saved, self.ticks_until_due) = (0, tail.end(), self.frame_hz);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::io;

    #[test]
    fn the_log_is_saved_at_once_and_then_once_a_second() {
        let (mut writer, mut tail, mut io) =
            (ReplayWriter::new(RoomId(1), 30, 0, 0), Log::default(), io());
        for _ in 0..61 {
            tail.extend(&[0], usize::MAX);
            writer.save(&tail, false, &mut io);
        }
        let appends = io.poll_replays().iter().filter_map(|request| match request {
            ToReplays::Append { position, bytes, .. } => Some((*position, bytes.len())),
            _ => None,
        });
        assert_eq!(Vec::from_iter(appends), [(0, 1), (1, 30), (31, 30)]);
    }

    #[test]
    fn records_are_written_ahead_once_at_their_position_in_the_replay() {
        let (mut writer, mut tail, mut io) =
            (ReplayWriter::new(RoomId(1), 30, 0, 0), Log::default(), io());
        tail.extend(b"map", usize::MAX);
        writer.attach(&tail, vec![0; 100_000].into(), "hash", &mut io);
        for records in ["one", "", "two"] {
            tail.extend(records.as_bytes(), usize::MAX);
            writer.save(&tail, false, &mut io);
        }
        let entries =
            WalEntry::read_all(io.poll_wal()).map(|entry| (entry.position, entry.records));
        assert_eq!(
            Vec::from_iter(entries),
            [
                (0, &b"map"[..]),
                (WalEntry::NAMED + 3, b"hash"),
                (100_003, b"one"),
                (100_006, b""),
                (100_006, b"two")
            ]
        );
    }

    #[test]
    fn a_slow_disk_loses_the_replay_only_when_the_tail_overflows() {
        let (mut writer, mut tail, mut io) =
            (ReplayWriter::new(RoomId(1), 30, 0, 0), Log::default(), io());
        while !io.replays_are_behind() {
            io.ask_replays(ToReplays::Close(RoomId(2)));
        }
        for is_lost in [false, true] {
            tail.extend(&[0; 60], 100);
            writer.save(&tail, true, &mut io);
            assert_eq!(writer.why_lost().is_some(), is_lost);
        }
        assert!(matches!(io.poll_event(), Some(RoomEvent::ReplayLost(_))));
    }
}
