//! Exact geometry on the ground.
//!
//! Coordinates are whole millionths of a unit, so the side of a line on which a spot lies is never
//! in doubt. That is what keeps every walk and search over a mesh from looping.

use std::ops::{Add, Neg, Sub};

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::Point;

/// So many of a spot's steps make one unit.
pub const UNIT: f64 = 1e6;
/// So many make a hundredth, which is the step of a [`Point`].
pub(super) const HUNDREDTH: i64 = 10_000;

/// A spot on the ground, or the way from one spot to another, in millionths of a unit.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[allow(missing_docs)]
pub struct Spot {
    pub x: i64,
    pub z: i64,
}

impl Spot {
    /// The spot nearest to x and z in units.
    pub fn at([x, z]: [f64; 2]) -> Self {
        Self { x: (x * UNIT).round() as i64, z: (z * UNIT).round() as i64 }
    }

    /// x and z in units.
    pub fn units(self) -> [f64; 2] {
        [self.x as f64 / UNIT, self.z as f64 / UNIT]
    }

    /// The nearest point, at a height in hundredths.
    pub fn point(self, y: i32) -> Point {
        let round = |at: i64| (at + HUNDREDTH / 2).div_euclid(HUNDREDTH) as i32;
        Point { x: round(self.x), y, z: round(self.z) }
    }

    /// This is positive if `other` points to the left of this. Left is the turn from x toward z.
    #[inline]
    pub fn cross(self, other: Self) -> i128 {
        i128::from(self.x) * i128::from(other.z) - i128::from(self.z) * i128::from(other.x)
    }

    /// The dot product, which is not exact.
    #[inline]
    pub fn dot(self, other: Self) -> f64 {
        self.x as f64 * other.x as f64 + self.z as f64 * other.z as f64
    }

    /// The distance in millionths.
    #[inline]
    pub fn distance(self, other: Self) -> f64 {
        (other - self).dot(other - self).sqrt()
    }

    /// This way, made so many times as long.
    pub fn times(self, factor: f64) -> Self {
        let scale = |at: i64| (at as f64 * factor).round() as i64;
        Self { x: scale(self.x), z: scale(self.z) }
    }

    /// This is positive if the spot lies to the left of the line from `a` through `b`.
    #[inline]
    pub fn side_of(self, [a, b]: [Self; 2]) -> i128 {
        (b - a).cross(self - a)
    }

    /// How far along a segment, from 0 to 1, that comes nearest to this spot.
    pub fn share_along(self, [a, b]: [Self; 2]) -> f64 {
        if a == b { 0.0 } else { ((self - a).dot(b - a) / (b - a).dot(b - a)).clamp(0.0, 1.0) }
    }

    /// The spot of a segment that is nearest to this one.
    pub fn nearest_on(self, [a, b]: [Self; 2]) -> Self {
        a + (b - a).times(self.share_along([a, b]))
    }

    /// The distance to a segment, in millionths.
    pub fn distance_to(self, segment: [Self; 2]) -> f64 {
        self.distance(self.nearest_on(segment))
    }
}

impl From<Point> for Spot {
    #[inline]
    fn from(point: Point) -> Self {
        Self { x: i64::from(point.x) * HUNDREDTH, z: i64::from(point.z) * HUNDREDTH }
    }
}

impl Add for Spot {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, z: self.z + other.z }
    }
}

impl Sub for Spot {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, z: self.z - other.z }
    }
}

impl Neg for Spot {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { x: -self.x, z: -self.z }
    }
}
