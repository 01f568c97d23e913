//! Deadlines at a fixed rate, without drift.

use std::time::Duration;

use tickshard_proto::Time;

/// The rate at which scenes tick, and rooms by default.
pub const TICK_HZ: u32 = 30;
/// Ticks and sends start on one of eight beats a tick. That spreads them over the period, and lets
/// all that share a beat share one wake-up.
pub const BEAT_HZ: u32 = 8 * TICK_HZ;

const NANOS: u128 = 1_000_000_000;

/// Step n is due n/hz seconds after the origin, however late earlier steps were taken.
#[derive(Clone, Copy)]
pub struct Cadence {
    origin: Time,
    hz: u32,
    step: u64,
}

impl Cadence {
    pub fn new(origin: Time, hz: u32) -> Self {
        Self { origin, hz, step: 0 }
    }

    /// The number of the next step.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// When the next step is due.
    pub fn due(&self) -> Time {
        let nanos = u128::from(self.step) * NANOS / u128::from(self.hz);
        self.origin + Duration::from_nanos(nanos as u64)
    }

    pub fn advance(&mut self, steps: u64) {
        self.step += steps;
    }

    /// Gives up the steps that were due before `now`.
    pub fn skip_to(&mut self, now: Time) {
        let steps = ((now - self.origin).as_nanos() * u128::from(self.hz)).div_ceil(NANOS);
        self.step = self.step.max(steps as u64);
    }
}

/// The first time from `now` on that is `offset` steps past a multiple of `every` steps, counting
/// `hz` steps a second from the clock's start.
pub fn next_step(now: Time, hz: u32, every: u64, offset: u64) -> Time {
    let mut steps = Cadence::new(Time::ZERO, hz);
    steps.skip_to(now);
    steps.advance((offset % every + every - steps.step % every) % every);
    steps.due()
}
