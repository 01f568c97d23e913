//! The space in which scenes and arenas are played: where things are, what is near them, and which
//! moves are possible.
//!
//! A game gives a [`Position`] in its own units, and the server keeps it as a [`Point`] in
//! hundredths of a unit. The ground is x and z, and y is the height. Arena replays run this code
//! again, so a change must not alter any result, down to the rounding.

mod bounds;
mod changes;
mod index;
mod level;
pub mod map;
mod range;
mod rect;
pub mod segment;
mod speed;

use tickshard_proto::moves::{Facing, Point};

pub use bounds::Bounds;
pub use changes::ChangeMap;
pub use glam::Vec3;
pub use index::Index;
pub use level::Level;
pub use range::{CellPosition, Range};
pub use rect::Rect;
pub use speed::{CommandSpeedCheck, ReportSpeedCheck};

/// x, y and z, in the game's own units. The ground is x and z.
pub type Position = [f32; 3];

/// Where someone stands, and which way it faces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Pose {
    pub position: Point,
    pub facing: Facing,
}

/// Whether two points are at most `radius` hundredths apart over the ground.
#[inline]
pub fn is_within(a: Point, b: Point, radius: i32) -> bool {
    a.distance_squared(b) <= i64::from(radius).pow(2)
}
