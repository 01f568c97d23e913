//! The checks on a client's report of its own position, and the correction of one that fails them.

use tickshard_proto::Time;
use tickshard_proto::limits::{COORDINATE, PATH_POINTS};
use tickshard_proto::moves::{Facing, Motion, Point, hundredths};
use tickshard_proto::wire::{self, Reason};
use tickshard_space::{Bounds, ReportSpeedCheck};

/// Where and how fast a scene's players may move.
#[derive(Clone, Copy)]
pub struct MoveLimits {
    pub bounds: Bounds,
    /// The top speed in hundredths a second, if the scene has one.
    pub top_speed: Option<f64>,
}

impl MoveLimits {
    /// The motion that a report gives, if every number in it is within the limits.
    fn read(self, report: wire::Report) -> Result<Motion, Reason> {
        if report.path.len() > PATH_POINTS {
            return Err(Reason::TooLarge);
        }
        let inside = |vector| self.bounds.point_inside(vector).ok_or(Reason::OutOfBounds);
        let position = inside(report.position.unwrap_or_default())?;
        let facing = Facing::round(report.facing).ok_or(Reason::OutOfBounds)?;
        let path = report.path.into_iter().map(inside).collect::<Result<Vec<_>, _>>()?;
        if !(0.0..=COORDINATE).contains(&report.speed) {
            return Err(Reason::OutOfBounds);
        }
        let speed = if path.is_empty() { 0 } else { hundredths(report.speed) as u32 };
        if self.top_speed.is_some_and(|top| f64::from(speed) > top * ReportSpeedCheck::TOLERANCE) {
            return Err(Reason::TooFast);
        }
        Ok(Motion { position, facing, stopped: report.stopped, path, speed })
    }
}

/// Checks the reports of one member.
pub struct ReportCheck {
    speed: ReportSpeedCheck,
    /// Why the last report was refused, until the client is told.
    correction: Option<Reason>,
    /// How many reports have been refused since the member was last placed. A client repeats its
    /// own count of corrections in each report.
    corrections: u32,
}

impl ReportCheck {
    pub fn new(now: Time) -> Self {
        Self { speed: ReportSpeedCheck::new(now), correction: None, corrections: 0 }
    }

    /// Returns the motion of a member who was at `from`, or the reason for correcting it.
    ///
    /// Returns `None` for a report that the client sent before it heard of the last correction.
    /// That correction puts this report right too.
    pub fn check(
        &mut self,
        now: Time,
        from: Point,
        report: wire::Report,
        limits: MoveLimits,
    ) -> Result<Option<Motion>, Reason> {
        if report.corrections.is_some_and(|taken| taken != self.corrections) {
            return Ok(None);
        }
        let checked = limits.read(report).and_then(|motion| match limits.top_speed {
            Some(top) if !self.speed.step(now, from, motion.position, top) => Err(Reason::TooFast),
            _ => Ok(Some(motion)),
        });
        checked.inspect_err(|&reason| {
            self.correction = Some(reason);
            self.corrections = self.corrections.wrapping_add(1);
        })
    }

    pub fn has_correction(&self) -> bool {
        self.correction.is_some()
    }

    pub fn take_correction(&mut self) -> Option<Reason> {
        self.correction.take()
    }

    /// The member's next client will count its corrections from 0.
    pub fn forget_corrections(&mut self) {
        (self.correction, self.corrections) = (None, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reports_that_were_under_way_at_a_correction_are_not_corrected_again() {
        let bounds = Bounds { min: Point::default(), max: Point { x: 1000, y: 0, z: 1000 } };
        let mut reports = ReportCheck::new(Time::ZERO);
        let mut check = |x: f32, corrections| {
            let position = Some([x, 0.0, 0.0].into());
            let report = wire::Report { position, corrections, ..Default::default() };
            let limits = MoveLimits { bounds, top_speed: Some(100.0) };
            let checked = reports.check(Time::ZERO, Point::default(), report, limits);
            (checked.map(|motion| motion.is_some()), reports.take_correction())
        };
        assert_eq!(check(11.0, Some(0)), (Err(Reason::OutOfBounds), Some(Reason::OutOfBounds)));
        assert_eq!(check(12.0, Some(0)), (Ok(false), None));
        assert_eq!(check(5.0, Some(1)), (Err(Reason::TooFast), Some(Reason::TooFast)));
        assert_eq!(check(0.0, Some(2)), (Ok(true), None));
    }
}
