//! The fixed geometry of an arena: a box that holds everything, and the walls in it.

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Point, hundredths};

use crate::{Position, segment};

/// An arena's bounds and walls. Each is a box along the axes, given by its low and high corners.
#[derive(Serialize, Deserialize)]
pub struct Level {
    bounds: [Vec3; 2],
    walls: Vec<[Vec3; 2]>,
}

impl Default for Level {
    /// A level that reaches as far as coordinates do, and has no walls.
    fn default() -> Self {
        Self { bounds: [Vec3::splat(-COORDINATE), Vec3::splat(COORDINATE)], walls: Vec::new() }
    }
}

impl Level {
    /// Replaces the bounds. The corners are rounded to points, so that rounding a position that is
    /// inside never takes it outside.
    pub fn set_bounds(&mut self, corners: [Position; 2]) {
        let widest = Self::default();
        self.bounds = corners.map(|corner| Position::from(widest.nearest(corner)).into());
    }

    /// Adds a wall.
    pub fn add_wall(&mut self, corners: [Position; 2]) {
        self.walls.push(corners.map(Vec3::from));
    }

    /// The nearest point within the bounds. A coordinate that is not a number counts as the lowest.
    pub fn nearest(&self, position: Position) -> Point {
        let [low, high] = self.bounds;
        let [x, y, z] =
            [0, 1, 2].map(|axis| hundredths(position[axis].max(low[axis]).min(high[axis])));
        Point { x, y, z }
    }

    /// Rounds a position to a point. Returns `None` if the position is not finite, or is outside.
    #[inline]
    pub fn point_inside(&self, position: Position) -> Option<Point> {
        let ([low, high], at) = (self.bounds, Vec3::from(position));
        Point::round(position.into()).filter(|_| at.cmpge(low).all() && at.cmple(high).all())
    }

    /// The share of a segment that lies before the first wall, if it meets one.
    pub fn first_wall(&self, from: Vec3, to: Vec3) -> Option<f32> {
        let hits =
            self.walls.iter().filter_map(|&[low, high]| segment::hit_box(from, to, low, high));
        hits.reduce(f32::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_tested_before_it_is_rounded_and_its_height_counts() {
        let mut level = Level::default();
        level.set_bounds([[-1.0; 3], [1.0; 3]]);
        assert_eq!(level.point_inside([0.996, 0.0, 0.0]), Some(Point { x: 100, y: 0, z: 0 }));
        assert_eq!(level.point_inside([1.004, 0.0, 0.0]), None);
        assert_eq!(level.point_inside([0.0, 2.0, 0.0]), None);
        assert_eq!(level.nearest([5.0, f32::NAN, 0.5]), Point { x: 100, y: -100, z: 50 });
    }

    #[test]
    fn the_nearest_wall_is_first_whichever_was_added_first() {
        let mut level = Level::default();
        level.add_wall([[6.0, -1.0, -1.0], [7.0, 1.0, 1.0]]);
        level.add_wall([[2.0, -1.0, -1.0], [3.0, 1.0, 1.0]]);
        assert_eq!(level.first_wall(Vec3::ZERO, Vec3::X * 8.0), Some(0.25));
        assert_eq!(level.first_wall(Vec3::ZERO, Vec3::X), None);
    }
}
