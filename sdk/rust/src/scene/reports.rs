//! Limits the rate of position reports, so that a game may report on every frame that it draws.
//! It also stamps each report with the number of corrections that the game has seen.

use std::time::Duration;

use tickshard_proto::wire::Report;

use super::types::Motion;
use crate::Time;

/// Reports go out at 60 a second, which is half of the messages that a server allows by default.
const PACING_INTERVAL: Duration = Duration::from_micros(16_667);
/// A game that has been quiet may send this much time's worth of reports at once.
const PACING_BURST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct ReportLimiter {
    /// The time of the last `take_due`, since the game passes no time with a report.
    now: Time,
    /// When the reports so far would all have been sent, at one every `PACING_INTERVAL`.
    paced_until: Time,
    /// The newest report, if the rate has not allowed it yet.
    held: Option<Report>,
    /// How many corrections the game has taken since its last placement. By this count, the server
    /// recognises and ignores the reports that were in flight when it corrected the player.
    corrections: u32,
}

impl ReportLimiter {
    /// Takes a report, and returns the reports to send now. The new one replaces a held one, unless
    /// that is a stop and the new one moves: other players must still see the stop.
    pub fn submit(&mut self, motion: &Motion) -> impl Iterator<Item = Report> + use<> {
        let replaced = self.held.replace(motion.to_report(self.corrections));
        let stop = replaced.filter(|replaced| replaced.stopped && !motion.stopped);
        stop.into_iter().chain(self.take_due(self.now))
    }

    /// Takes the held report, if the rate now allows it.
    pub fn take_due(&mut self, now: Time) -> Option<Report> {
        self.now = now;
        let report = self.held.take_if(|_| self.paced_until - now < PACING_BURST)?;
        self.paced_until = self.paced_until.max(now) + PACING_INTERVAL;
        Some(report)
    }

    /// Takes the held report, whatever the rate.
    pub fn take_held(&mut self) -> Option<Report> {
        self.held.take()
    }

    /// Notes that the game has taken a correction. A held report is from before it, and is dropped.
    pub fn on_corrected(&mut self) {
        (self.corrections, self.held) = (self.corrections.wrapping_add(1), None);
    }

    /// Notes that the game has taken a placement. A held report is about the old place.
    pub fn on_placed(&mut self) {
        (self.corrections, self.held) = (0, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moving(x: f32) -> Motion {
        Motion::moving([x, 0.0, 0.0], 0.0)
    }

    /// A limiter whose burst is used up, and which holds a report at x = 99.
    fn exhausted() -> ReportLimiter {
        let mut limiter = ReportLimiter::default();
        let sent: usize = (0..100).map(|x| limiter.submit(&moving(x as f32)).count()).sum();
        assert_eq!(sent, 60);
        limiter
    }

    #[test]
    fn beyond_the_rate_only_the_newest_report_is_sent() {
        let (mut limiter, later) = (exhausted(), Time::ZERO + PACING_INTERVAL);
        assert_eq!(limiter.take_due(Time::ZERO), None);
        assert_eq!(limiter.take_due(later), Some(moving(99.0).to_report(0)));
        assert_eq!(limiter.take_due(later), None);
    }

    #[test]
    fn a_move_does_not_replace_a_held_stop() {
        let (mut limiter, stop) = (exhausted(), Motion::stopped([0.0; 3], 0.0));
        assert_eq!(limiter.submit(&stop).count(), 0);
        assert!(limiter.submit(&moving(1.0)).eq([stop.to_report(0)]));
    }

    #[test]
    fn a_correction_drops_the_held_report_and_is_counted_until_the_next_placement() {
        let mut limiter = exhausted();
        let stamp = |limiter: &mut ReportLimiter| {
            assert_eq!((limiter.take_held(), limiter.submit(&moving(1.0)).count()), (None, 0));
            limiter.take_held().unwrap().corrections
        };
        limiter.on_corrected();
        assert_eq!(stamp(&mut limiter), Some(1));
        limiter.on_placed();
        assert_eq!(stamp(&mut limiter), Some(0));
    }
}
