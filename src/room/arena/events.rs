//! One seat's events, kept as the log that its link delivers. Each link's log begins with the
//! roster, and goes on with the events that the link before it did not deliver.

use std::collections::VecDeque;

use tickshard_proto::link::Log;
use tickshard_proto::wire::{self, arena_event, room_record};

/// Beyond this the oldest events are given up, and the seat's next client is told how many.
const KEEP_BYTES: u64 = 256 * 1024;
/// A new link inherits at most this much, to leave space for what comes while it catches up.
const INHERITED_BYTES: u64 = KEEP_BYTES / 2;

#[derive(Default)]
pub struct EventLog {
    log: Log,
    /// The offset at which the roster and the count of missed events end, and the events begin.
    preamble_end: u64,
    /// The offset at which each event that is kept ends, and whether a later link inherits it.
    event_ends: VecDeque<(u64, bool)>,
    missed: u64,
}

impl EventLog {
    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn push(&mut self, tick: u32, event: arena_event::Body) {
        self.push_event(tick, event, true);
    }

    /// Adds an event that means something only to the present link's client.
    pub fn push_for_link(&mut self, tick: u32, event: arena_event::Body) {
        self.push_event(tick, event, false);
    }

    pub fn unacknowledged(&self) -> u64 {
        self.log.end() - self.log.start()
    }

    /// Forgets what the client has. Returns false if the client lacks something that was given up.
    pub fn acknowledge(&mut self, acked: u64) -> bool {
        if acked < self.log.start() {
            return false;
        }
        if acked >= self.preamble_end {
            self.missed = 0;
        }
        while let Some(&(end, _)) = self.event_ends.front().filter(|(end, _)| *end <= acked) {
            self.log.forget(end);
            self.event_ends.pop_front();
        }
        true
    }

    /// Begins the log of a new link, at offset 0.
    pub fn restart(&mut self, roster: wire::Roster, tick: u32) {
        self.drop_events_of_link();
        self.give_up_beyond(INHERITED_BYTES);
        let (from, mut inherited) = (self.log.start(), Vec::new());
        self.log.copy(from..self.log.end(), &mut inherited);
        self.log = Log::default();
        self.append(room_record::Body::Roster(roster));
        if self.missed > 0 {
            self.append(event_record(tick, arena_event::Body::Missed(self.missed)));
        }
        self.preamble_end = self.log.end();
        self.log.extend(&inherited, usize::MAX);
        self.event_ends.iter_mut().for_each(|(end, _)| *end = *end - from + self.preamble_end);
    }

    fn push_event(&mut self, tick: u32, event: arena_event::Body, is_inherited: bool) {
        self.append(event_record(tick, event));
        self.event_ends.push_back((self.log.end(), is_inherited));
        self.give_up_beyond(KEEP_BYTES);
    }

    /// Leaves only the events that a later link inherits, from offset 0 and with no preamble.
    fn drop_events_of_link(&mut self) {
        let (mut from, mut kept) = (self.log.start().max(self.preamble_end), Vec::new());
        self.event_ends.retain_mut(|(end, is_inherited)| {
            let event = std::mem::replace(&mut from, *end)..*end;
            if *is_inherited {
                self.log.copy(event, &mut kept);
                *end = kept.len() as u64;
            }
            *is_inherited
        });
        self.log = Log::default();
        self.log.extend(&kept, usize::MAX);
    }

    fn give_up_beyond(&mut self, bytes: u64) {
        while self.log.end() - self.log.start() > bytes
            && let Some((end, is_inherited)) = self.event_ends.pop_front()
        {
            self.log.forget(end);
            self.missed += u64::from(is_inherited);
        }
    }

    fn append(&mut self, body: room_record::Body) {
        self.log.append(&wire::RoomRecord { body: Some(body) }, usize::MAX);
    }
}

fn event_record(tick: u32, event: arena_event::Body) -> room_record::Body {
    room_record::Body::ArenaEvent(wire::ArenaEvent { tick, body: Some(event) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_events(count: u32) -> EventLog {
        let mut events = EventLog::default();
        events.restart(wire::Roster::default(), 0);
        let event = wire::GameEvent { kind: 1, data: vec![0; 1000].into() };
        (0..count).for_each(|_| events.push(1, arena_event::Body::Game(event.clone())));
        events
    }

    #[test]
    fn a_new_link_inherits_only_what_was_not_acknowledged() {
        let mut events = with_events(3);
        assert!(events.acknowledge(events.event_ends[0].0));
        events.push_for_link(1, arena_event::Body::Synced(true));
        events.restart(wire::Roster::default(), 1);
        assert_eq!(events.event_ends, with_events(2).event_ends);
    }

    #[test]
    fn events_beyond_the_bound_are_counted_until_a_client_has_heard_how_many() {
        let mut events = with_events(300);
        assert!(!events.acknowledge(0));
        events.restart(wire::Roster::default(), 1);
        assert!(events.acknowledge(0));
        assert_eq!(events.missed + events.event_ends.len() as u64, 300);
        assert!(events.acknowledge(events.preamble_end) && events.missed == 0);
    }
}
