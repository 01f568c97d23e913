//! The bounds of a scene: a rectangle on the ground, with any height above it.

use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Point, hundredths};
use tickshard_proto::wire::Vector;

use crate::Position;

/// A rectangle on the ground. Its edges belong to it, and the corners' heights mean nothing.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Bounds {
    pub min: Point,
    pub max: Point,
}

impl Bounds {
    /// Whether a point is inside.
    #[inline]
    pub fn contains(&self, point: Point) -> bool {
        (self.min.x..=self.max.x).contains(&point.x) && (self.min.z..=self.max.z).contains(&point.z)
    }

    /// Rounds a position to a point. Returns `None` if it is not finite, or the point is outside.
    #[inline]
    pub fn point_inside(&self, position: Vector) -> Option<Point> {
        Point::round(position).filter(|&point| self.contains(point))
    }

    /// The nearest point inside.
    pub fn clamp(&self, Point { x, y, z }: Point) -> Point {
        Point { x: x.clamp(self.min.x, self.max.x), y, z: z.clamp(self.min.z, self.max.z) }
    }

    /// The nearest point inside to any position. A coordinate that is not a number counts as 0.
    pub fn nearest(&self, position: Position) -> Point {
        let [x, y, z] = position.map(|at| hundredths(at.clamp(-COORDINATE, COORDINATE)));
        self.clamp(Point { x, y, z })
    }

    /// The ground that both have. If they do not meet, the result contains no point.
    pub fn intersection(self, other: Self) -> Self {
        let (min, max) = (self.min, self.max);
        Self {
            min: Point { x: min.x.max(other.min.x), z: min.z.max(other.min.z), ..min },
            max: Point { x: max.x.min(other.max.x), z: max.z.min(other.max.z), ..max },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUNDS: Bounds =
        Bounds { min: Point { x: -100, y: 0, z: -100 }, max: Point { x: 100, y: 0, z: 100 } };

    #[test]
    fn a_position_is_rounded_before_it_is_tested_and_may_have_any_height() {
        let inside = |position: Position| BOUNDS.point_inside(position.into());
        assert_eq!(inside([1.004, 50.0, 0.0]), Some(Point { x: 100, y: 5000, z: 0 }));
        assert_eq!(inside([1.006, 0.0, 0.0]), None);
        assert_eq!(inside([0.0, f32::NAN, 0.0]), None);
    }

    #[test]
    fn every_position_has_a_nearest_point() {
        let nearest = BOUNDS.nearest([f32::INFINITY, 2.0, f32::NAN]);
        assert_eq!(nearest, Point { x: 100, y: 200, z: 0 });
    }
}
