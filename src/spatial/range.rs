//! What "in range" means, and the margin that keeps a border from flickering.

use tickshard_proto::moves::Point;

/// A cell's column and row: x and z, floored.
pub type Cell = [i32; 2];

/// The cell that someone is in, and those that it has left by no more than the margin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Trail {
    low: Cell,
    high: Cell,
}

impl Trail {
    pub fn at(cell: Cell) -> Self {
        Self { low: cell, high: cell }
    }

    pub fn covers(self, other: Self) -> bool {
        (0..2).all(|axis| self.low[axis] <= other.low[axis] && other.high[axis] <= self.high[axis])
    }
}

/// A square of cells around each cell.
#[derive(Clone, Copy)]
pub struct Range {
    /// `None`: the whole scene is one cell.
    cell_size: Option<i32>,
    reach: i32,
}

impl Range {
    pub const WHOLE: Self = Self { cell_size: None, reach: 0 };

    pub fn grid(cell_size: i32, reach: i32) -> Self {
        Self { cell_size: Some(cell_size), reach }
    }

    pub fn cell(&self, point: Point) -> Cell {
        self.cell_size.map_or([0; 2], |size| [point.x.div_euclid(size), point.z.div_euclid(size)])
    }

    /// Whether two who stand in these cells may come to see each other.
    pub fn reaches(&self, a: Cell, b: Cell) -> bool {
        self.keeps(Trail::at(a), Trail::at(b))
    }

    /// Whether two who see each other go on doing so.
    pub fn keeps(&self, a: Trail, b: Trail) -> bool {
        (0..2)
            .all(|axis| (a.low[axis] - b.high[axis]).max(b.low[axis] - a.high[axis]) <= self.reach)
    }

    /// The trail of someone who has moved on to `point`.
    pub fn follow(&self, trail: Trail, point: Point) -> Trail {
        let margin = self.cell_size.unwrap_or(0) / 10;
        let shifted = |by| self.cell(point.plus(Point { x: by, y: 0, z: by }));
        let (lowest, cell, highest) = (shifted(-margin), shifted(0), shifted(margin));
        Trail {
            low: [0, 1].map(|axis| trail.low[axis].clamp(lowest[axis], cell[axis])),
            high: [0, 1].map(|axis| trail.high[axis].clamp(cell[axis], highest[axis])),
        }
    }

    /// The cells in range of `centre`, the near ones first: the 3×3 block, then each ring around it.
    pub fn rings(
        &self,
        [x, z]: Cell,
    ) -> impl Iterator<Item = impl Iterator<Item = Cell> + use<>> + use<> {
        (self.reach.min(1)..=self.reach).map(move |ring| {
            (-ring..=ring)
                .flat_map(move |dx| (-ring..=ring).map(move |dz| [dx, dz]))
                .filter(move |[dx, dz]| ring <= 1 || dx.abs().max(dz.abs()) == ring)
                .map(move |[dx, dz]| [x + dx, z + dz])
        })
    }
}
