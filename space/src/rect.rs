//! Rectangles and square cells on the ground, which the indexes are searched by.

use tickshard_proto::moves::Point;

/// A rectangle whose corners are x and z in hundredths. Its edges belong to it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Rect {
    pub low: [i32; 2],
    pub high: [i32; 2],
}

impl Rect {
    /// The smallest square that holds a circle.
    #[inline]
    pub fn around(centre: Point, radius: i32) -> Self {
        Self {
            low: flat(centre).map(|at| at.saturating_sub(radius)),
            high: flat(centre).map(|at| at.saturating_add(radius)),
        }
    }

    #[inline]
    pub(crate) fn contains(&self, at: [i32; 2]) -> bool {
        (0..2).all(|axis| (self.low[axis]..=self.high[axis]).contains(&at[axis]))
    }
}

/// The column and the row of a square cell.
pub type Cell = [i32; 2];

/// The cell that holds a place. With no size, one cell holds everything.
#[inline]
pub fn cell(size: Option<i32>, [x, z]: [i32; 2]) -> Cell {
    size.map_or([0; 2], |size| [x.div_euclid(size), z.div_euclid(size)])
}

/// A point without its height.
#[inline]
pub fn flat(point: Point) -> [i32; 2] {
    [point.x, point.z]
}
