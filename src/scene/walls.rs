//! Holds a player's reports to the map.
//!
//! A report says where the player is, and not which way it has come. If the straight line meets a
//! wall, the player may have rounded a corner. So the check looks for a way round that is short
//! enough to have been walked between two reports.

use std::ops::RangeInclusive;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::moves::{Motion, Point};
use tickshard_space::ReportSpeedCheck;
use tickshard_space::map::{Foothold, Leeway, Map, Place, Spot, UNIT, length};

use super::report::MoveLimits;

/// The time between two reports counts as so many times the longest recent gap, for the jitter.
const JITTER: f64 = 1.5;
/// It counts as at least the first of these. It counts as at most the second, since a client reports
/// once a second even if the network holds its reports up.
const PACE: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1200)];
/// The way round a right angle is at most this share longer than the straight line.
const RIGHT_ANGLE: f64 = 0.42;
/// A player who has no top speed rounds a corner at this many hundredths a second.
const USUAL_SPEED: f64 = 1000.0;
/// A leg of an announced path may cut a corner by this many millionths.
const CUT: f64 = 0.1 * UNIT;
/// All searches for one report may take this many steps, which bounds what a cheat can cost.
const STEPS: u32 = 4000;
const HUNDREDTH: f64 = UNIT / 100.0;

pub struct WallCheck {
    foothold: Foothold,
    /// The path that the player has announced, from its place on. This is empty if there is none.
    path: Vec<Place>,
    last_report: Time,
    /// How far apart the client may have made its last two reports. Those of a burst arrive together,
    /// so this falls only slowly.
    pace: Duration,
}

/// A move that stays on the map.
pub struct Step {
    end: Place,
    detour: f64,
    path: Vec<Place>,
}

impl Step {
    /// How many hundredths longer than the straight line its way is.
    pub fn detour(&self) -> f64 {
        self.detour / HUNDREDTH
    }
}

impl WallCheck {
    pub fn new(now: Time, map: &Map, place: Place) -> Self {
        Self {
            foothold: Foothold::new(map, place),
            path: Vec::new(),
            last_report: now,
            pace: PACE[1],
        }
    }

    pub fn place(&self) -> Place {
        self.foothold.place()
    }

    /// Returns `None` if the move, or the path that it announces, leaves the map.
    #[inline]
    pub fn check(&mut self, now: Time, motion: &Motion, limits: MoveLimits<'_>) -> Option<Step> {
        let gap = now - std::mem::replace(&mut self.last_report, now);
        self.pace =
            gap.mul_f64(JITTER).max(self.pace.saturating_sub(gap / 8)).clamp(PACE[0], PACE[1]);
        let heights = limits.heights();
        match self.foothold.under(motion.position, &heights).filter(|_| motion.path.is_empty()) {
            Some(end) => Some(Step { end, detour: 0.0, path: Vec::new() }),
            None => self.search(motion, limits),
        }
    }

    fn search(&self, motion: &Motion, limits: MoveLimits<'_>) -> Option<Step> {
        let speed = limits.top_speed.unwrap_or(USUAL_SPEED) * ReportSpeedCheck::TOLERANCE;
        let stride = speed * HUNDREDTH * self.pace.as_secs_f64();
        // A step that is longer than that, as after a frozen frame, can still have rounded a corner.
        let straight = self.place().spot.distance(motion.position.into());
        let leeway = Leeway {
            detour: (stride - straight).max(stride.min(RIGHT_ANGLE * straight)),
            heights: limits.heights(),
        };
        let (map, doors, mut budget) = (limits.terrain.map(), limits.terrain.doors(), STEPS);
        let mut way = |from: Place, to: Point, leeway: &Leeway| {
            map.way(doors, (from, to), leeway, &mut budget)
        };

        // A player who has announced a path need not report again until its end.
        let (spot, walked) =
            (Spot::from(motion.position), self.walked_before(motion.position, limits));
        let by_path = walked
            .last()
            .and_then(|&last| way(last, motion.position, &leeway).map(|way| (last, way)));
        let (end, detour) = match by_path {
            Some((last, way)) => {
                let whole = length(walked) + last.spot.distance(spot) + way.detour;
                (way.end, (whole - straight).max(0.0))
            }
            None => way(self.place(), motion.position, &leeway).map(|way| (way.end, way.detour))?,
        };

        let (mut path, leeway) = (Vec::new(), Leeway { detour: 2.0 * CUT, ..leeway });
        for &point in &motion.path {
            path.extend(path.is_empty().then_some(end));
            path.push(
                way(path[path.len() - 1], point, &leeway).filter(|way| way.swerve <= CUT)?.end,
            );
        }
        Some(Step { end, detour, path })
    }

    pub fn take(&mut self, map: &Map, step: Step) {
        self.foothold.move_to(map, step.end);
        self.path = step.path;
    }

    /// Puts the player at a place, from which it has announced no path.
    pub fn put(&mut self, map: &Map, place: Place) {
        self.take(map, Step { end: place, detour: 0.0, path: Vec::new() });
    }

    pub fn forget_path(&mut self) {
        self.path = Vec::new();
    }

    /// The announced path up to the leg that is nearest to a point, on its floor. This is empty if
    /// the point can be walked to in a straight line, or if a door on that part has been shut since.
    fn walked_before(&self, point: Point, limits: MoveLimits<'_>) -> &[Place] {
        let (mesh, doors, spot) =
            (limits.terrain.map().mesh(), limits.terrain.doors(), Spot::from(point));
        let is_under = |floor: RangeInclusive<i32>| {
            let over = limits.heights();
            (floor.start() + over.start()..=floor.end() + over.end()).contains(&point.y)
        };
        let legs = self.path.windows(2).map(|leg| {
            let [a, b] = [leg[0], leg[1]].map(|end| mesh.height(end));
            (!is_under(a.min(b)..=a.max(b)), spot.distance_to([leg[0].spot, leg[1].spot]).to_bits())
        });
        let Some((leg, _)) = legs.enumerate().min_by_key(|&(_, apart)| apart) else {
            return &[];
        };
        let walked = &self.path[..=leg];
        let end = mesh.slide(self.place(), spot, doors);
        let is_straight = end.spot == spot && is_under(mesh.height(end)..=mesh.height(end));
        let is_shut = || mesh.doors_entered(walked).into_iter().any(|door| doors.is_shut(door));
        if is_straight || doors.shut().next().is_some() && is_shut() { &[] } else { walked }
    }
}
