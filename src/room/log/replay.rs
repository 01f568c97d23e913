//! Hands a room's log to the WAL and to the thread that keeps the replays, and knows how much of it
//! each has.

use std::ops::Range;

use bytes::Bytes;
use tickshard_proto::link::Log;
use tickshard_proto::wire::{self, End, room_record};
use tickshard_proto::{RoomId, framing};

use super::wal::WalEntry;
use crate::room::io::{RoomEvent, RoomIo, ToReplays};

/// The log is saved once a second, or as soon as this much of it is waiting.
const BATCH_BYTES: u64 = 64 * 1024;
const TOO_SLOW: &str = "the disk did not keep up with it";

pub struct ReplayWriter {
    room: RoomId,
    frame_hz: u32,
    /// The offset up to which the replay has the log.
    saved: u64,
    /// The offset up to which the WAL has been given the log.
    written_ahead: u64,
    attached_bytes: u64,
    ticks_until_due: u32,
    /// Why the replay cannot be relied on.
    lost: Option<String>,
}

impl ReplayWriter {
    pub fn new(room: RoomId, frame_hz: u32) -> Self {
        Self {
            room,
            frame_hz,
            saved: 0,
            written_ahead: 0,
            attached_bytes: 0,
            ticks_until_due: 0,
            lost: None,
        }
    }

    pub fn why_lost(&self) -> Option<&str> {
        self.lost.as_deref()
    }

    pub fn unsaved(&self, tail: &Log) -> u64 {
        tail.end() - self.saved
    }

    pub fn lose(&mut self, why: String) {
        self.lost.get_or_insert(why);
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

    /// While the disk is behind, records wait in `tail`. Once that overflows, the replay is lost.
    pub fn save(&mut self, tail: &Log, is_urgent: bool, io: &mut RoomIo) {
        self.write_ahead(tail, io);
        self.ticks_until_due = if is_urgent { 0 } else { self.ticks_until_due.saturating_sub(1) };
        let unsaved = self.unsaved(tail);
        let is_due = unsaved >= BATCH_BYTES || unsaved > 0 && self.ticks_until_due == 0;
        let can_wait = io.replays_are_behind() && self.saved >= tail.start();
        if is_due && !can_wait {
            self.append(tail, None, true, io);
        }
    }

    /// A room that was not recording has nothing to lose, so its loss is not reported.
    pub fn finish(&mut self, tail: &Log, end: &End, is_recording: bool, io: &mut RoomIo) {
        self.write_ahead(tail, io);
        let last = wire::RoomRecord { body: Some(room_record::Body::End(end.clone())) };
        self.append(tail, Some(&last), is_recording, io);
    }

    /// Saves the log so far, and then `records` that never enter it. They are too large for the WAL.
    pub fn attach(&mut self, tail: &Log, records: Bytes, io: &mut RoomIo) {
        // Without `records`, what names them would be of no use after a crash.
        self.written_ahead = tail.end();
        self.attached_bytes += records.len() as u64;
        self.append(tail, None, true, io);
        if self.lost.is_none() {
            io.ask_replays(ToReplays::Attach { room: self.room, records });
        }
    }

    pub fn close(&self, io: &mut RoomIo) {
        if self.saved > 0 {
            io.ask_replays(ToReplays::Close(self.room));
        }
    }

    fn write_ahead(&mut self, tail: &Log, io: &mut RoomIo) {
        let start = std::mem::replace(&mut self.written_ahead, tail.end()).max(tail.start());
        if start < tail.end() && self.lost.is_none() {
            let position = start + self.attached_bytes;
            WalEntry::put(io.poll_wal(), self.room, position, tail, start..tail.end());
        }
    }

    fn append(
        &mut self,
        tail: &Log,
        last: Option<&wire::RoomRecord>,
        reports_loss: bool,
        io: &mut RoomIo,
    ) {
        if self.lost.is_some() {
            return;
        }
        // A disk that hangs gets no new file, so the rooms that it already had bound what waits.
        if self.saved < tail.start() || self.saved == 0 && io.replays_are_behind() {
            if reports_loss {
                io.emit(RoomEvent::ReplayLost(TOO_SLOW.into()));
            }
            return self.lose(TOO_SLOW.into());
        }
        let mut bytes = Vec::with_capacity((tail.end() - self.saved) as usize);
        tail.copy(self.saved..tail.end(), &mut bytes);
        last.into_iter().for_each(|record| framing::put(&mut bytes, record));
        io.ask_replays(ToReplays::Append { room: self.room, offset: self.saved, bytes });
        (self.saved, self.ticks_until_due) = (tail.end(), self.frame_hz);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::io;

    #[test]
    fn the_log_is_saved_at_once_and_then_once_a_second() {
        let (mut writer, mut tail, mut io) =
            (ReplayWriter::new(RoomId(1), 30), Log::default(), io());
        for _ in 0..61 {
            tail.extend(&[0], usize::MAX);
            writer.save(&tail, false, &mut io);
        }
        let appends = io.poll_replays().iter().filter_map(|request| match request {
            ToReplays::Append { offset, bytes, .. } => Some((*offset, bytes.len())),
            _ => None,
        });
        assert_eq!(Vec::from_iter(appends), [(0, 1), (1, 30), (31, 30)]);
    }

    #[test]
    fn records_are_written_ahead_once_at_their_position_in_the_replay() {
        let (mut writer, mut tail, mut io) =
            (ReplayWriter::new(RoomId(1), 30), Log::default(), io());
        tail.extend(b"map", usize::MAX);
        writer.attach(&tail, vec![0; 100].into(), &mut io);
        for records in ["one", "", "two"] {
            tail.extend(records.as_bytes(), usize::MAX);
            writer.save(&tail, false, &mut io);
        }
        let entries =
            WalEntry::read_all(io.poll_wal()).map(|entry| (entry.position, entry.records));
        assert_eq!(Vec::from_iter(entries), [(103, &b"one"[..]), (106, b"two")]);
    }

    #[test]
    fn a_slow_disk_loses_the_replay_only_when_the_tail_overflows() {
        let (mut writer, mut tail, mut io) =
            (ReplayWriter::new(RoomId(1), 30), Log::default(), io());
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
