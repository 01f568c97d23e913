//! The checks on a client's report of its own position, and the correction of one that fails them.

use std::ops::RangeInclusive;

use tickshard_proto::Time;
use tickshard_proto::limits::{COORDINATE, PATH_POINTS};
use tickshard_proto::moves::{Facing, Motion, Point, hundredths};
use tickshard_proto::wire::{self, Reason};
use tickshard_rules::map::Terrain;
use tickshard_space::map::Place;
use tickshard_space::{Bounds, ReportSpeedCheck};

use super::walls::{Step, WallCheck};

/// Where and how fast one player of a scene may move.
#[derive(Clone, Copy)]
pub struct MoveLimits<'a> {
    pub bounds: Bounds,
    pub terrain: &'a Terrain,
    /// The top speed in hundredths a second, if the player has one.
    pub top_speed: Option<f64>,
    /// In hundredths.
    pub jump_height: i32,
}

impl MoveLimits<'_> {
    /// How far over the floor the player may be, in hundredths. Under it, that is negative.
    pub fn heights(self) -> RangeInclusive<i32> {
        -self.jump_height / 2..=self.jump_height
    }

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
        Ok(Motion { position, facing, stopped: report.stopped, path, speed })
    }
}

/// A report that has been checked, and that has yet to be accepted or refused.
pub struct Checked {
    pub motion: Motion,
    pub is_off_map: bool,
    pub is_too_fast: bool,
    step: Option<Step>,
    /// The check of the speed, as it is once this step has been paid for.
    speed: ReportSpeedCheck,
}

impl Checked {
    /// Why the report would be refused.
    pub fn objection(&self) -> Option<Reason> {
        self.is_off_map.then_some(Reason::OffMap).or(self.is_too_fast.then_some(Reason::TooFast))
    }
}

/// Checks the reports of one member.
pub struct ReportCheck {
    speed: ReportSpeedCheck,
    /// A scene that has no map has none.
    walls: Option<WallCheck>,
    /// Why the last report was refused, until the client is told.
    correction: Option<Reason>,
    /// How many reports have been refused since the member was last placed. A client repeats its
    /// own count of corrections in each report.
    corrections: u32,
}

impl ReportCheck {
    pub fn new(now: Time, terrain: &Terrain, position: Point) -> Self {
        let walls =
            terrain.landing(position).map(|place| WallCheck::new(now, terrain.map(), place));
        Self { speed: ReportSpeedCheck::new(now), walls, correction: None, corrections: 0 }
    }

    /// The place of the map that is under the member.
    pub fn place(&self) -> Option<Place> {
        self.walls.as_ref().map(WallCheck::place)
    }

    /// Checks the report of a member who was at `from`. An error is one that nobody can overrule.
    ///
    /// Returns `None` for a report that the client sent before it heard of the last correction.
    /// That correction puts this report right too.
    pub fn check(
        &mut self,
        now: Time,
        from: Point,
        report: wire::Report,
        limits: MoveLimits<'_>,
    ) -> Result<Option<Checked>, Reason> {
        if report.corrections.is_some_and(|taken| taken != self.corrections) {
            return Ok(None);
        }
        let (motion, mut speed) = (limits.read(report)?, self.speed);
        let step = self.walls.as_mut().map(|walls| walls.check(now, &motion, limits));
        let (is_off_map, step) = (matches!(step, Some(None)), step.flatten());
        let is_too_fast = limits.top_speed.is_some_and(|top| {
            let straight = (from.distance_squared(motion.position) as f64).sqrt();
            // Even a report that is refused shows that the network has not stalled.
            self.speed.step(now, 0.0, top);
            !speed.step(now, straight + step.as_ref().map_or(0.0, Step::detour), top)
                || f64::from(motion.speed) > top * ReportSpeedCheck::TOLERANCE
        });
        Ok(Some(Checked { motion, is_off_map, is_too_fast, step, speed }))
    }

    pub fn accept(
        &mut self,
        Checked { motion, step, speed, .. }: Checked,
        terrain: &Terrain,
    ) -> Motion {
        self.speed = speed;
        if let Some(walls) = &mut self.walls {
            match step {
                Some(step) => walls.take(terrain.map(), step),
                None => walls.put(terrain.map(), terrain.map().place(motion.position)),
            }
        }
        motion
    }

    pub fn refuse(&mut self, reason: Reason) {
        self.walls.iter_mut().for_each(WallCheck::forget_path);
        (self.correction, self.corrections) = (Some(reason), self.corrections.wrapping_add(1));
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
        let terrain = &Terrain::default();
        let mut reports = ReportCheck::new(Time::ZERO, terrain, Point::default());
        let mut check = |x: f32, corrections| {
            let position = Some([x, 0.0, 0.0].into());
            let report = wire::Report { position, corrections, ..Default::default() };
            let limits = MoveLimits { bounds, terrain, top_speed: Some(100.0), jump_height: 0 };
            let checked = reports.check(Time::ZERO, Point::default(), report, limits);
            let objection = checked
                .transpose()
                .map(|checked| checked.map_or_else(Some, |sound| sound.objection()));
            objection.flatten().inspect(|&reason| reports.refuse(reason));
            assert_eq!(reports.take_correction(), objection.flatten());
            objection
        };
        assert_eq!(check(11.0, Some(0)), Some(Some(Reason::OutOfBounds)));
        assert_eq!(check(12.0, Some(0)), None);
        assert_eq!(check(5.0, Some(1)), Some(Some(Reason::TooFast)));
        assert_eq!(check(0.0, Some(2)), Some(None));
    }
}
