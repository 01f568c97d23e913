//! One seat's events, kept as the log that its link delivers. Each link's log begins with the
//! roster, and goes on with the events that the link before it did not deliver.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tickshard_proto::link::Log;
use tickshard_proto::wire::{self, arena_event, room_record};

/// Beyond this the oldest events are given up, and the seat's next client is told how many.
const KEEP_BYTES: u64 = 256 * 1024;
/// A new link inherits at most this much, to leave space for what comes while it catches up.
const INHERITED_BYTES: u64 = KEEP_BYTES / 2;

#[derive(Default, Serialize, Deserialize)]
pub struct EventLog {
    log: Log,
    /// The offset at which the roster and the count of missed events end, and the events begin.
    preamble_end: u64,
    /// The offset at which each event that is kept ends, and its number. A later link inherits
    /// only those that have one.
    event_ends: VecDeque<(u64, u64)>,
    missed: u64,
    /// The number of the last event that was given up, and of the last that was acknowledged.
    given_up: u64,
    delivered: u64,
}

impl EventLog {
    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn push(&mut self, event: wire::ArenaEvent) {
        let number = event.number;
        self.append(room_record::Body::ArenaEvent(event));
        self.event_ends.push_back((self.log.end(), number));
        self.give_up_beyond(KEEP_BYTES);
    }

    /// Adds an event that means something only to the present link's client.
    pub fn push_for_link(&mut self, tick: u32, event: arena_event::Body) {
        self.push(wire::ArenaEvent { tick, number: 0, body: Some(event) });
    }

    pub fn delivered(&self) -> u64 {
        self.delivered
    }

    /// In a rebuild, forgets the events that a client had, up to the one with this `number`.
    pub fn forget_through(&mut self, number: u64) {
        self.missed = self.missed.min(self.given_up.saturating_sub(number));
        self.forget_while(|&(_, kept)| kept <= number);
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
        self.forget_while(|&(end, _)| end <= acked);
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
            let body = Some(arena_event::Body::Missed(self.missed));
            self.append(room_record::Body::ArenaEvent(wire::ArenaEvent { tick, number: 0, body }));
        }
        self.preamble_end = self.log.end();
        self.log.extend(&inherited, usize::MAX);
        self.event_ends.iter_mut().for_each(|(end, _)| *end = *end - from + self.preamble_end);
    }

    fn forget_while(&mut self, is_delivered: impl Fn(&(u64, u64)) -> bool) {
        while let Some(&(end, number)) = self.event_ends.front().filter(|event| is_delivered(event))
        {
            self.log.forget(end);
            self.event_ends.pop_front();
            self.delivered = self.delivered.max(number);
        }
    }

    /// Leaves only the events that a later link inherits, from offset 0 and with no preamble.
    fn drop_events_of_link(&mut self) {
        let (mut from, mut kept) = (self.log.start().max(self.preamble_end), Vec::new());
        self.event_ends.retain_mut(|(end, number)| {
            let event = std::mem::replace(&mut from, *end)..*end;
            if *number > 0 {
                self.log.copy(event, &mut kept);
                *end = kept.len() as u64;
            }
            *number > 0
        });
        self.log = Log::default();
        self.log.extend(&kept, usize::MAX);
    }

    fn give_up_beyond(&mut self, bytes: u64) {
        while self.log.end() - self.log.start() > bytes
            && let Some((end, number)) = self.event_ends.pop_front()
        {
            self.log.forget(end);
            self.missed += u64::from(number > 0);
            self.given_up = self.given_up.max(number);
        }
    }

    fn append(&mut self, body: room_record::Body) {
        self.log.append(&wire::RoomRecord { body: Some(body) }, usize::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_events(count: u32) -> EventLog {
        let mut events = EventLog::default();
        events.restart(wire::Roster::default(), 0);
        let event = wire::GameEvent { kind: 1, data: vec![0; 1000].into() };
        let body = Some(arena_event::Body::Game(event));
        for number in 1..=count.into() {
            events.push(wire::ArenaEvent { tick: 1, number, body: body.clone() });
        }
        events
    }

    #[test]
    fn a_new_link_inherits_only_what_was_not_acknowledged() {
        let mut events = with_events(3);
        assert!(events.acknowledge(events.event_ends[0].0));
        events.push_for_link(1, arena_event::Body::Synced(true));
        events.restart(wire::Roster::default(), 1);
        let [first, second] = [0, 1].map(|index| with_events(2).event_ends[index].0);
        assert_eq!(events.event_ends, [(first, 2), (second, 3)]);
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
