//! One seat's events, as the log of its link. Those that a link did not deliver go to the next.

use std::collections::VecDeque;

use tickshard_proto::link::Log;
use tickshard_proto::wire::{self, arena_event, room_record};

/// Beyond this the oldest are given up, and the seat's next client is told how many.
const KEEP_BYTES: u64 = 256 * 1024;
/// A new link inherits at most this much, so that there is room for what comes while it catches up.
const INHERITED_BYTES: u64 = KEEP_BYTES / 2;

#[derive(Default)]
pub struct Mailbox {
    pub log: Log,
    /// Where the records end that open every link's log. The events follow.
    opening_end: u64,
    /// Where each event that is kept ends.
    ends: VecDeque<u64>,
    missed: u64,
}

impl Mailbox {
    pub fn post(&mut self, tick: u32, event: arena_event::Body) {
        self.append(tick, event);
        self.ends.push_back(self.log.end());
        self.give_up_beyond(KEEP_BYTES);
    }

    /// Forgets what the client has. False if it lacks something that was given up.
    pub fn acknowledge(&mut self, acked: u64) -> bool {
        if acked < self.log.start() {
            return false;
        }
        if acked >= self.opening_end {
            self.missed = 0;
        }
        while let Some(&end) = self.ends.front().filter(|&&end| end <= acked) {
            self.log.forget(end);
            self.ends.pop_front();
        }
        true
    }

    /// Begins the log of a new link.
    pub fn reopen(&mut self, roster: &wire::Roster, tick: u32) {
        self.give_up_beyond(INHERITED_BYTES);
        let (from, mut kept) = (self.log.start().max(self.opening_end), Vec::new());
        self.log.copy(from..self.log.end(), &mut kept);
        self.log = Log::default();
        self.log.append(
            &wire::RoomRecord { body: Some(room_record::Body::Roster(roster.clone())) },
            usize::MAX,
        );
        if self.missed > 0 {
            self.append(tick, arena_event::Body::Missed(self.missed));
        }
        self.opening_end = self.log.end();
        self.log.extend(&kept, usize::MAX);
        self.ends.iter_mut().for_each(|end| *end = *end - from + self.opening_end);
    }

    fn give_up_beyond(&mut self, bytes: u64) {
        while self.log.end() - self.log.start() > bytes
            && let Some(end) = self.ends.pop_front()
        {
            self.log.forget(end);
            self.missed += 1;
        }
    }

    fn append(&mut self, tick: u32, event: arena_event::Body) {
        let event = room_record::Body::ArenaEvent(wire::ArenaEvent { tick, body: Some(event) });
        self.log.append(&wire::RoomRecord { body: Some(event) }, usize::MAX);
    }
}
