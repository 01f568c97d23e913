//! One walker's way to a place or after a target. Where the walker is follows from the time alone.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_space::map::{DoorId, Mesh, Place, UNIT};

use super::Terrain;

/// A walker that is this many millionths further away than it has to come has arrived too.
const ROUNDING: f64 = 0.02 * UNIT;
/// A new path is sought once the target has left the end of the old one by this share of the
/// distance to there, and at least by so many millionths.
const DRIFT: (f64, f64) = (0.2, 0.25 * UNIT);

/// Where a walker is bound.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Goal<T> {
    /// With `None`, the place is off the map.
    Place(Option<Place>),
    /// The walker has to come within so many units.
    Target(T, f32),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Journey<T> {
    pub goal: Goal<T>,
    /// In millionths a second.
    speed: f64,
    /// The path, of which a walker that stands has only its own place.
    path: Vec<Place>,
    /// The index of the last place of the path that the walker has passed, and when it did.
    passed: (usize, Duration),
    /// The doors that the path enters.
    doors: Vec<DoorId>,
}

impl<T> Journey<T> {
    /// The walker stands at `from` until it is given a path.
    pub fn new(from: Place, goal: Goal<T>, speed: f32) -> Self {
        let (speed, passed) = (f64::from(speed) * UNIT, (0, Duration::ZERO));
        Self { goal, speed, path: vec![from], passed, doors: Vec::new() }
    }

    /// In units a second.
    pub fn speed(&self) -> f32 {
        (self.speed / UNIT) as f32
    }

    /// Walks on until `now`, and returns where that is.
    pub fn advance(&mut self, mesh: &Mesh, now: Duration) -> Place {
        while let [from, to, ..] = self.path[self.passed.0..] {
            let takes = Duration::from_secs_f64(from.spot.distance(to.spot) / self.speed);
            let since = now.saturating_sub(self.passed.1);
            if since < takes {
                return mesh.along(from, to, since.div_duration_f64(takes));
            }
            self.passed = (self.passed.0 + 1, self.passed.1 + takes);
        }
        self.path[self.passed.0]
    }

    /// Sets out on a path that begins where the walker is.
    pub fn follow(&mut self, mesh: &Mesh, now: Duration, path: Vec<Place>, has_doors: bool) {
        self.doors = if has_doors { mesh.doors_entered(&path) } else { Vec::new() };
        (self.path, self.passed) = (mesh.drape(path), (0, now));
    }

    /// Changes the speed from `now` on. Returns whether it differs.
    pub fn set_speed(&mut self, mesh: &Mesh, now: Duration, speed: f32) -> bool {
        let differs = speed != self.speed();
        if differs {
            let here = self.advance(mesh, now);
            (self.path[self.passed.0], self.passed.1, self.speed) =
                (here, now, f64::from(speed) * UNIT);
        }
        differs
    }

    /// Stops the walker, which is `here`. Returns whether it was walking.
    pub fn halt(&mut self, here: Place) -> bool {
        let was_walking = !self.ahead().is_empty();
        (self.path, self.passed.0, self.doors) = (vec![here], 0, Vec::new());
        was_walking
    }

    /// The places that are still to come.
    pub fn ahead(&self) -> &[Place] {
        &self.path[self.passed.0 + 1..]
    }

    pub fn is_barred(&self, terrain: &Terrain) -> bool {
        self.doors.iter().any(|&door| terrain.doors().is_shut(door))
    }

    /// How far the walker, who is `here`, has to go at least. It is not positive once it is near.
    pub fn gap(&self, here: Place, goal: Place) -> f64 {
        let within = match self.goal {
            Goal::Place(_) => 0.0,
            Goal::Target(_, within) => f64::from(within) * UNIT + ROUNDING,
        };
        here.spot.distance(goal.spot) - within
    }

    /// How long the walker and a target as fast as itself need to close a gap.
    pub fn time_to_close(&self, gap: f64) -> Duration {
        Duration::from_secs_f64(gap.max(0.0) / (2.0 * self.speed))
    }

    /// Whether the path has ended, or no longer leads to the goal.
    pub fn needs_path(&self, here: Place, goal: Place) -> bool {
        self.ahead().last().is_none_or(|&end| match self.goal {
            Goal::Place(_) => end != goal,
            Goal::Target(..) => {
                end.spot.distance(goal.spot) > (DRIFT.0 * here.spot.distance(end.spot)).max(DRIFT.1)
            }
        })
    }
}
