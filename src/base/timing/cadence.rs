//! Deadlines at a fixed rate. Each is computed from the start, and not from the one before it, so
//! rounding and late steps cause no drift.

use std::time::Duration;

use tickshard_proto::Time;

/// The rate at which scenes tick, and rooms by default.
pub const TICK_HZ: u32 = 30;
/// A tick's period is split into eight slots, and each tick or send starts on one of them. That
/// spreads the work over the period, and all the work of one slot needs only one wake-up.
pub const SLOT_HZ: u32 = 8 * TICK_HZ;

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

    /// Returns the number of the next step.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Returns when the next step is due.
    pub fn due(&self) -> Time {
        let nanos = u128::from(self.step) * NANOS / u128::from(self.hz);
        self.origin + Duration::from_nanos(nanos as u64)
    }

    pub fn advance(&mut self, steps: u64) {
        self.step += steps;
    }

    /// Skips the steps that were due before `now`.
    pub fn skip_to(&mut self, now: Time) {
        let steps = ((now - self.origin).as_nanos() * u128::from(self.hz)).div_ceil(NANOS);
        self.step = self.step.max(steps as u64);
    }
}

/// Returns the first time from `now` on that is `offset` steps past a multiple of `every` steps.
/// The steps are counted from the clock's start, `hz` a second. For example, with `every` 8 and
/// `offset` 3, it is the time of step 3, 11, 19 and so on.
pub fn next_step(now: Time, hz: u32, every: u64, offset: u64) -> Time {
    let mut steps = Cadence::new(Time::ZERO, hz);
    steps.skip_to(now);
    steps.advance((offset % every + every - steps.step % every) % every);
    steps.due()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_do_not_drift_although_their_period_is_no_whole_number() {
        let mut cadence = Cadence::new(Time::ZERO, 30);
        (0..30 * 3600).for_each(|_| cadence.advance(1));
        assert_eq!(cadence.due() - Time::ZERO, Duration::from_secs(3600));
    }

    #[test]
    fn the_next_step_is_never_in_the_past_and_keeps_its_offset() {
        let next = |now| next_step(Time::ZERO + Duration::from_secs(now), 1, 8, 3) - Time::ZERO;
        assert_eq!([0, 3, 4, 12].map(|now| next(now).as_secs()), [3, 3, 11, 19]);
    }
}
