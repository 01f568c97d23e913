//! What "in range" means in a scene, and the margin that keeps a border from flickering.

use tickshard_proto::moves::Point;

use super::grid::{self, Cell};
use super::{Index, Rect, flat};

/// Where someone is, as far as range goes.
#[derive(Clone, Copy)]
pub struct Spot {
    pub position: Point,
    cell: Cell,
    /// The cells from `low` to `high` are its own, and those that it has left by no more than the margin.
    low: Cell,
    high: Cell,
}

#[derive(Clone, Copy)]
pub enum Range {
    /// A square of cells around each cell. With no size, the whole scene is one.
    Cells {
        size: Option<i32>,
        reach: i32,
    },
    Radius(i32),
}

impl Range {
    pub const WHOLE: Self = Self::Cells { size: None, reach: 0 };

    /// An empty index that suits it.
    pub fn index(self) -> Index {
        match self {
            Self::Cells { size, .. } => Index::grid(size),
            Self::Radius(_) => Index::quadtree(),
        }
    }

    pub fn spot(self, position: Point) -> Spot {
        let cell = grid::cell(self.cell_size(), flat(position));
        Spot { position, cell, low: cell, high: cell }
    }

    /// The spot of someone who has moved on to `position`.
    pub fn follow(self, from: Spot, position: Point) -> Spot {
        let margin = self.cell_size().unwrap_or(0) / 10;
        let shifted = |by| grid::cell(self.cell_size(), flat(position).map(|at| at + by));
        let (lowest, cell, highest) = (shifted(-margin), shifted(0), shifted(margin));
        Spot {
            position,
            cell,
            low: [0, 1].map(|axis| from.low[axis].clamp(lowest[axis], cell[axis])),
            high: [0, 1].map(|axis| from.high[axis].clamp(cell[axis], highest[axis])),
        }
    }

    /// Whether two may come to see each other.
    pub fn reaches(self, a: &Spot, b: &Spot) -> bool {
        match self {
            Self::Cells { reach, .. } => {
                (0..2).all(|axis| (a.cell[axis] - b.cell[axis]).abs() <= reach)
            }
            Self::Radius(radius) => {
                a.position.distance_squared(b.position) <= i64::from(radius).pow(2)
            }
        }
    }

    /// Whether two who see each other go on doing so.
    pub fn keeps(self, a: &Spot, b: &Spot) -> bool {
        match self {
            Self::Cells { reach, .. } => (0..2)
                .all(|axis| (a.low[axis] - b.high[axis]).max(b.low[axis] - a.high[axis]) <= reach),
            Self::Radius(radius) => Self::Radius(radius + radius / 10).reaches(a, b),
        }
    }

    /// Whether a move can bring anyone into range, and whether it can take anyone out.
    pub fn effects(self, from: &Spot, to: &Spot) -> (bool, bool) {
        if let Self::Radius(_) = self {
            return (from.position != to.position, from.position != to.position);
        }
        let shrank = |axis: usize| to.low[axis] > from.low[axis] || to.high[axis] < from.high[axis];
        (from.cell != to.cell, (0..2).any(shrank))
    }

    /// A square with all that a spot reaches or keeps.
    pub fn surroundings(self, spot: &Spot) -> Rect {
        Rect::around(
            spot.position,
            match self {
                Self::Cells { size, reach } => size.map_or(i32::MAX, |size| size * (reach + 2)),
                Self::Radius(radius) => radius + radius / 10,
            },
        )
    }

    /// Squares that cover a spot's range, the near ones first: a 3×3 block, then each ring around it.
    pub fn rings(
        self,
        spot: &Spot,
    ) -> impl Iterator<Item = impl Iterator<Item = Rect> + use<>> + use<> {
        let (size, reach, corner) = match self {
            Self::Cells { size, reach } => {
                (size.unwrap_or(1), reach, spot.cell.map(|it| it * size.unwrap_or(1)))
            }
            Self::Radius(radius) => {
                let size = 2 * radius / 5 + 2;
                (size, 2, flat(spot.position).map(|at| at - size / 2))
            }
        };
        (reach.min(1)..=reach).map(move |ring| {
            (-ring..=ring)
                .flat_map(move |dx| (-ring..=ring).map(move |dz| [dx, dz]))
                .filter(move |[dx, dz]| ring <= 1 || dx.abs().max(dz.abs()) == ring)
                .map(move |steps| {
                    let low = [0, 1].map(|axis| corner[axis] + steps[axis] * size);
                    Rect { low, high: low.map(|low| low + size - 1) }
                })
        })
    }

    fn cell_size(self) -> Option<i32> {
        if let Self::Cells { size, .. } = self { size } else { None }
    }
}
