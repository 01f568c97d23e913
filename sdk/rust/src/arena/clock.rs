//! The clocks of an arena's client. They estimate the room's present time, choose the slightly
//! earlier time that is drawn, and say when the next command is due.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_proto::snapshot::SUBTICKS;

use crate::Time;
use crate::jitter_buffer::JitterBuffer;

/// The room's time is estimated from the fastest of this many recent snapshots.
const SAMPLES: usize = 32;
/// Entities are drawn this many ticks behind the snapshots, so that losing one snapshot causes no
/// stutter.
const INTERPOLATION_TICKS: u32 = 2;
/// The drawn time is never further behind the newest snapshot than this plus `INTERPOLATION_TICKS`.
const MAX_LAG: Duration = Duration::from_millis(300);
/// After a stall, a game is asked for at most this many commands.
const MAX_COMMANDS_AT_ONCE: u32 = 4;

#[derive(Default)]
pub(super) struct RoomClock {
    pub hz: u32,
    /// When each recent snapshot arrived, and the room's time at which it was sent.
    snapshots: VecDeque<(Time, Duration)>,
    jitter_buffer: JitterBuffer,
    is_outdated: bool,
    /// The room's present time and the time that is drawn, as of the last `advance`.
    pub present: Duration,
    pub shown: Duration,
    last_advanced: Option<Time>,
    /// The elapsed time for which no command has been asked yet.
    unspent: Duration,
}

impl RoomClock {
    pub fn new(hz: u32) -> Self {
        // The count starts half a tick in. A game whose own tick is as long as the room's then gets
        // exactly one command in each, despite small jitter.
        Self { hz, unspent: Duration::from_secs(1) / hz / 2, ..Self::default() }
    }

    /// For how many ticks before the newest snapshot the states of entities may still be drawn.
    pub fn kept_ticks(hz: u32) -> u32 {
        MAX_LAG.as_millis() as u32 * hz / 1000 + INTERPOLATION_TICKS + 2
    }

    pub fn on_snapshot(&mut self, now: Time, tick: u32) {
        if std::mem::take(&mut self.is_outdated) {
            self.snapshots.clear();
            self.jitter_buffer.forget_arrivals();
        }
        if self.snapshots.len() == SAMPLES {
            self.snapshots.pop_front();
        }
        self.snapshots.push_back((now, self.time_at(tick)));
        self.jitter_buffer.on_arrival(now, self.time_at(tick));
    }

    /// The room may have stood still, so the next snapshot sets the clock anew.
    pub fn forget_snapshots(&mut self) {
        self.is_outdated = true;
    }

    /// Advances the clocks to `now`, and returns how many commands have become due.
    pub fn advance(&mut self, now: Time, newest_tick: u32, round_trip: Duration) -> u32 {
        let latest = self.snapshots.iter().map(|&(arrived, sent)| sent + (now - arrived)).max();
        self.present = latest.unwrap_or_default() + round_trip / 2;

        let (step, newest) = (self.time_at(1), self.time_at(newest_tick));
        let delay = step * INTERPOLATION_TICKS;
        let min =
            if self.last_advanced.is_some() { newest.saturating_sub(MAX_LAG) } else { newest };
        self.shown = self.jitter_buffer.advance(now, min, newest + delay).saturating_sub(delay);

        self.unspent += now - self.last_advanced.replace(now).unwrap_or(now);
        let due = (self.unspent.as_nanos() / step.as_nanos()) as u32;
        self.unspent -= step * due;
        due.min(MAX_COMMANDS_AT_ONCE)
    }

    /// Converts a room's time to 256ths of a tick.
    pub fn subticks(&self, time: Duration) -> u32 {
        ((time.as_micros() + 1) * u128::from(self.hz * SUBTICKS) / 1_000_000) as u32
    }

    fn time_at(&self, tick: u32) -> Duration {
        Duration::from_secs(tick.into()) / self.hz
    }
}
