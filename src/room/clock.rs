//! When a room's ticks are due, and how old the room is.
//!
//! A room's age counts its own ticks, apart from those of a pause. Every time-out is measured in
//! that age, so neither a pause nor a stall of the server counts against anybody.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::Time;

use crate::base::timing::Cadence;

/// Work that is later than this follows a stall of the server. A room makes up the ticks of a
/// shorter delay, and gives up those of a stall.
pub const STALL: Duration = Duration::from_secs(1);

/// The times of one tick.
#[derive(Clone, Copy, Default)]
pub struct Tick {
    pub now: Time,
    pub due: Time,
    /// The room's age as the tick begins.
    pub age: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct RoomClock {
    hz: u32,
    /// A room has no ticks, and costs nothing, until it is started.
    #[serde(skip)]
    cadence: Option<Cadence>,
    ticks: u32,
    paused_ticks: u32,
    /// The time that the other ticks cover. It is kept because every packet asks for it.
    age: Duration,
}

impl RoomClock {
    pub fn new(hz: u32) -> Self {
        Self { hz, cadence: None, ticks: 0, paused_ticks: 0, age: Duration::ZERO }
    }

    pub fn start(&mut self, first_tick: Time) {
        self.cadence = Some(Cadence::new(first_tick, self.hz));
    }

    pub fn due(&self) -> Option<Time> {
        self.cadence.map(|cadence| cadence.due())
    }

    pub fn age(&self) -> Duration {
        self.age
    }

    /// Is true on about `per_s` ticks of each second.
    pub fn is_turn_of(&self, per_s: u32) -> bool {
        self.ticks.is_multiple_of(self.hz.div_ceil(per_s))
    }

    pub fn begin_tick(&mut self, now: Time) -> Tick {
        let cadence = self.cadence.as_mut().expect("only a room that was woken has ticks");
        let due = cadence.due();
        if now - due > STALL {
            cadence.skip_to(now);
        } else {
            cadence.advance(1);
        }
        Tick { now, due, age: self.age }
    }

    pub fn end_tick(&mut self, was_paused: bool) {
        self.ticks += 1;
        self.paused_ticks += u32::from(was_paused);
        self.age = Duration::from_secs((self.ticks - self.paused_ticks).into()) / self.hz;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_is_made_up_and_a_stall_adds_nothing_to_the_age() {
        let at = |millis| Time::ZERO + Duration::from_millis(millis);
        let mut clock = RoomClock::new(10);
        clock.start(at(0));
        for (now, next_due) in [(500, 100), (60_000, 60_000)] {
            clock.begin_tick(at(now));
            clock.end_tick(false);
            assert_eq!(clock.due(), Some(at(next_due)));
        }
        assert_eq!(clock.age(), Duration::from_millis(200));
    }
}
