//! An arena's three times on a client: the room's present, the past that is shown, and the next command.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_proto::snapshot::SUBTICKS;

use crate::Time;
use crate::playhead::Playhead;

/// The clock is set by the quickest of so many snapshots.
const SAMPLES: usize = 32;
/// The others are shown this many ticks behind the snapshots, so that one can be lost with no hitch.
const INTERPOLATION_TICKS: u32 = 2;
/// What is shown is never further behind the newest snapshot than this and those ticks.
const MOST_BEHIND: Duration = Duration::from_millis(300);
/// A game that has stalled makes up no more commands than this.
const MOST_COMMANDS: u32 = 4;

pub(super) struct Clock {
    pub hz: u32,
    /// When each came, and the room's time when it was sent.
    snapshots: VecDeque<(Time, Duration)>,
    playhead: Playhead,
    /// The room's present and what is shown, as of the last advance.
    pub present: Duration,
    pub shown: Duration,
    advanced: Option<Time>,
    owed: Duration,
}

impl Clock {
    pub fn new(hz: u32) -> Self {
        let (snapshots, playhead, present, shown, advanced) = Default::default();
        // Half a tick, so that a game whose own tick is as long as the room's gets one command in each.
        Self {
            hz,
            snapshots,
            playhead,
            present,
            shown,
            advanced,
            owed: Duration::from_secs(1) / hz / 2,
        }
    }

    /// How far back from the newest snapshot entities have to be kept.
    pub fn kept_ticks(hz: u32) -> u32 {
        MOST_BEHIND.as_millis() as u32 * hz / 1000 + INTERPOLATION_TICKS + 2
    }

    pub fn arrived(&mut self, now: Time, tick: u32) {
        if self.snapshots.len() == SAMPLES {
            self.snapshots.pop_front();
        }
        self.snapshots.push_back((now, self.time_at(tick)));
        self.playhead.arrived(now, self.time_at(tick));
    }

    /// Moves on to `now`, and returns how many commands that is worth.
    pub fn advance(&mut self, now: Time, newest_tick: u32, round_trip: Duration) -> u32 {
        let latest = self.snapshots.iter().map(|&(came, sent)| sent + (now - came)).max();
        self.present = latest.unwrap_or_default() + round_trip / 2;

        let (step, newest) = (self.time_at(1), self.time_at(newest_tick));
        let behind = step * INTERPOLATION_TICKS;
        let least =
            if self.advanced.is_some() { newest.saturating_sub(MOST_BEHIND) } else { newest };
        self.shown = self.playhead.advance(now, least, newest + behind).saturating_sub(behind);

        self.owed += now - self.advanced.replace(now).unwrap_or(now);
        let due = (self.owed.as_nanos() / step.as_nanos()) as u32;
        self.owed -= step * due;
        due.min(MOST_COMMANDS)
    }

    /// In 256ths of a tick.
    pub fn moment(&self, time: Duration) -> u32 {
        ((time.as_micros() + 1) * u128::from(self.hz * SUBTICKS) / 1_000_000) as u32
    }

    fn time_at(&self, tick: u32) -> Duration {
        Duration::from_secs(tick.into()) / self.hz
    }
}
