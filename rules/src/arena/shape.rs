//! The shapes that shots and bullets hit.

use serde::{Deserialize, Serialize};
use tickshard_space::{Vec3, segment};

/// What shots hit, around an entity's position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Shape {
    /// Shots pass through the entity.
    #[default]
    None,
    /// A sphere with this radius.
    Sphere(f32),
    /// A box that reaches this far each way along x, y and z. It does not turn with the entity.
    Box([f32; 3]),
}

impl Shape {
    /// The share of a segment before it hits this shape, which lies around the origin and is grown
    /// by `margin`.
    pub(super) fn hit(self, from: Vec3, to: Vec3, margin: f32) -> Option<f32> {
        match self {
            Self::None => None,
            Self::Sphere(radius) => segment::hit_sphere(from, to, radius + margin),
            Self::Box(half) => {
                segment::hit_box(from, to, -Vec3::from(half) - margin, Vec3::from(half) + margin)
            }
        }
    }

    /// How far the shape reaches from its centre.
    pub(super) fn extent(self) -> f32 {
        match self {
            Self::None => 0.0,
            Self::Sphere(radius) => radius,
            Self::Box(half) => Vec3::from(half).length(),
        }
    }
}
