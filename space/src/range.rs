//! What "in range" means in a scene. Two players stay in range a little further than they come
//! into it, so that one who walks along the border does not flicker in and out of view.

use tickshard_proto::moves::Point;

use crate::rect::{Cell, Rect, cell, flat};
use crate::{Index, is_within};

/// A position, with the cells that a [`Range`] counts it in.
#[derive(Clone, Copy)]
pub struct CellPosition {
    /// The exact position.
    pub point: Point,
    cell: Cell,
    /// The cells from `low` to `high` are its own cell, and those that it has left by no more than
    /// a tenth of a cell.
    low: Cell,
    high: Cell,
}

/// How far a player sees.
#[derive(Clone, Copy)]
pub enum Range {
    /// A player sees a square of cells around its own.
    Cells {
        /// The side of a cell in hundredths. With none, the whole scene is one cell.
        size: Option<i32>,
        /// How many cells the square extends each way.
        reach: i32,
    },
    /// A player sees a circle with this radius in hundredths.
    Radius(i32),
}

impl Range {
    /// Everyone is in range of everyone.
    pub const WHOLE: Self = Self::Cells { size: None, reach: 0 };

    /// An empty index of the kind that suits this range.
    pub fn index(self) -> Index {
        match self {
            Self::Cells { size, .. } => Index::grid(size),
            Self::Radius(_) => Index::quadtree(),
        }
    }

    /// The position of someone who has just been put at `point`.
    pub fn locate(self, point: Point) -> CellPosition {
        let cell = cell(self.cell_size(), flat(point));
        CellPosition { point, cell, low: cell, high: cell }
    }

    /// The position of someone who has moved on to `point`.
    #[inline]
    pub fn follow(self, from: CellPosition, point: Point) -> CellPosition {
        let margin = self.cell_size().unwrap_or(0) / 10;
        let shifted = |by| cell(self.cell_size(), flat(point).map(|at| at + by));
        let (lowest, cell, highest) = (shifted(-margin), shifted(0), shifted(margin));
        CellPosition {
            point,
            cell,
            low: [0, 1].map(|axis| from.low[axis].clamp(lowest[axis], cell[axis])),
            high: [0, 1].map(|axis| from.high[axis].clamp(cell[axis], highest[axis])),
        }
    }

    /// Whether two who do not see each other are near enough to begin to.
    #[inline]
    pub fn reaches(self, a: &CellPosition, b: &CellPosition) -> bool {
        match self {
            Self::Cells { reach, .. } => {
                (0..2).all(|axis| (a.cell[axis] - b.cell[axis]).abs() <= reach)
            }
            Self::Radius(radius) => is_within(a.point, b.point, radius),
        }
    }

    /// Whether two who see each other are near enough to go on doing so.
    #[inline]
    pub fn keeps(self, a: &CellPosition, b: &CellPosition) -> bool {
        match self {
            Self::Cells { reach, .. } => (0..2)
                .all(|axis| (a.low[axis] - b.high[axis]).max(b.low[axis] - a.high[axis]) <= reach),
            Self::Radius(radius) => Self::Radius(radius + radius / 10).reaches(a, b),
        }
    }

    /// Whether a move can bring anyone into range, and whether it can take anyone out.
    #[inline]
    pub fn effects(self, from: &CellPosition, to: &CellPosition) -> (bool, bool) {
        if let Self::Radius(_) = self {
            return (from.point != to.point, from.point != to.point);
        }
        let shrank = |axis: usize| to.low[axis] > from.low[axis] || to.high[axis] < from.high[axis];
        (from.cell != to.cell, (0..2).any(shrank))
    }

    /// The ground on which someone counts as being: its point, or all of its cells.
    pub(crate) fn footprint(self, position: &CellPosition) -> Rect {
        match self {
            Self::Cells { size, .. } => Self::Cells { size, reach: 0 }.surroundings(position),
            Self::Radius(_) => Rect::around(position.point, 0),
        }
    }

    /// A rectangle that holds everyone who can come into the range of a position, and touches the
    /// footprint of everyone who can stay in it.
    #[inline]
    pub fn surroundings(self, position: &CellPosition) -> Rect {
        match self {
            Self::Cells { size: Some(size), reach } => Rect {
                low: position.low.map(|cell| (cell - reach).saturating_mul(size)),
                high: position.high.map(|cell| (cell + reach + 1).saturating_mul(size) - 1),
            },
            Self::Cells { size: None, .. } => Rect::around(position.point, i32::MAX),
            Self::Radius(radius) => Rect::around(position.point, radius + radius / 10),
        }
    }

    /// The side of a cell, or half of the radius. With none, everyone is in range of everyone.
    #[inline]
    pub fn grain(self) -> Option<i32> {
        match self {
            Self::Cells { size, .. } => size,
            Self::Radius(radius) => Some((radius / 2).max(1)),
        }
    }

    /// Squares that cover a position's range, the near ones first: a 3×3 block, and then each ring
    /// around it.
    pub fn rings(
        self,
        position: &CellPosition,
    ) -> impl Iterator<Item = impl Iterator<Item = Rect> + use<>> + use<> {
        let (size, reach, corner) = match self {
            Self::Cells { size, reach } => {
                (size.unwrap_or(1), reach, position.cell.map(|at| at * size.unwrap_or(1)))
            }
            Self::Radius(radius) => {
                let size = 2 * radius / 5 + 2;
                (size, 2, flat(position.point).map(|at| at - size / 2))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_who_leaves_the_range_stays_in_it_for_a_tenth_further() {
        let at = |x| Point { x, y: 0, z: 0 };
        for range in [Range::Cells { size: Some(1000), reach: 0 }, Range::Radius(1000)] {
            let (viewer, inside) = (range.locate(at(0)), range.locate(at(990)));
            let (border, outside) =
                (range.follow(inside, at(1050)), range.follow(inside, at(1150)));
            let test = |other| (range.reaches(&viewer, other), range.keeps(&viewer, other));
            let expected = [(true, true), (false, true), (false, false)];
            assert_eq!([&inside, &border, &outside].map(test), expected);
        }
    }
}
