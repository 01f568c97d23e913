//! Where things are on the ground: an index of them, and what "in range" means.

mod grid;
mod quadtree;
mod range;

use std::ops::ControlFlow;

use tickshard_proto::moves::Point;

pub use range::{Range, Spot};

use grid::Grid;
use quadtree::Quadtree;

/// From `low` to `high`, both included, as x and z in hundredths.
#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub low: [i32; 2],
    pub high: [i32; 2],
}

impl Rect {
    /// The square that holds a circle.
    pub fn around(centre: Point, radius: i32) -> Self {
        Self {
            low: flat(centre).map(|at| at.saturating_sub(radius)),
            high: flat(centre).map(|at| at.saturating_add(radius)),
        }
    }

    fn contains(&self, at: [i32; 2]) -> bool {
        (0..2).all(|axis| (self.low[axis]..=self.high[axis]).contains(&at[axis]))
    }
}

fn flat(point: Point) -> [i32; 2] {
    [point.x, point.z]
}

/// A set of small numbers, each at a point.
pub enum Index {
    Grid(Grid),
    Quadtree(Quadtree),
}

impl Index {
    /// `None` makes everything one cell.
    pub fn grid(cell_size: Option<i32>) -> Self {
        Self::Grid(Grid::new(cell_size))
    }

    pub fn quadtree() -> Self {
        Self::Quadtree(Quadtree::new())
    }

    pub fn insert(&mut self, item: u32, at: Point) {
        match self {
            Self::Grid(grid) => grid.insert(item, flat(at)),
            Self::Quadtree(tree) => tree.insert(item, flat(at)),
        }
    }

    /// `item` must be `at` that point.
    pub fn remove(&mut self, item: u32, at: Point) {
        match self {
            Self::Grid(grid) => grid.remove(item, flat(at)),
            Self::Quadtree(tree) => tree.remove(item),
        }
    }

    pub fn relocate(&mut self, item: u32, from: Point, to: Point) {
        match self {
            Self::Grid(grid) => grid.relocate(item, flat(from), flat(to)),
            Self::Quadtree(tree) => tree.relocate(item, flat(to)),
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Grid(grid) => grid.is_empty(),
            Self::Quadtree(tree) => tree.is_empty(),
        }
    }

    /// Passes on the items in `rect`, and in a grid the others of its cells too, until `visit` breaks.
    /// Another `turn` begins with other items, so that a search which stops early is fair over time.
    pub fn search(&self, rect: Rect, turn: u32, mut visit: impl FnMut(u32) -> ControlFlow<()>) {
        _ = match self {
            Self::Grid(grid) => grid.search(rect, turn, &mut visit),
            Self::Quadtree(tree) => tree.search(rect, turn, &mut visit),
        };
    }

    /// Passes on every item that may be in `rect`.
    pub fn for_each(&self, rect: Rect, mut visit: impl FnMut(u32)) {
        self.search(rect, 0, |item| {
            visit(item);
            ControlFlow::Continue(())
        });
    }
}

/// All of `items`, beginning at a place that `turn` picks.
fn turned<T>(items: &[T], turn: u32) -> impl Iterator<Item = &T> {
    let (last, first) =
        items.split_at(if turn == 0 { 0 } else { turn as usize % items.len().max(1) });
    first.iter().chain(last)
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn both_indices_find_what_a_scan_finds_at_every_scale_and_in_a_heap_on_one_point() {
        let mut random = fastrand::Rng::with_seed(1);
        for (span, mut index) in [3, 5000, 10_000_000].into_iter().flat_map(|span| {
            [Index::grid(Some(700)), Index::grid(None), Index::quadtree()].map(|it| (span, it))
        }) {
            let mut places: BTreeMap<u32, Point> = BTreeMap::new();
            for step in 0..6000 {
                let (item, mut near) = (random.u32(..400), || random.i32(-span..=span));
                let point = Point { x: near(), y: 0, z: near() };
                let rect = Rect::around(point, near().abs());
                match (places.remove(&item), step % 4 == 0 || step > 4000) {
                    (Some(old), true) => index.remove(item, old),
                    (Some(old), false) => {
                        index.relocate(item, old, *places.entry(item).or_insert(point))
                    }
                    (None, true) => {}
                    (None, false) => index.insert(item, *places.entry(item).or_insert(point)),
                }
                let inside = |item: &u32| rect.contains(flat(places[item]));
                let mut found = Vec::new();
                index.search(rect, step, |item| {
                    found.extend(Some(item).filter(inside));
                    ControlFlow::Continue(())
                });
                found.sort_unstable();
                assert!(
                    found.iter().eq(&places
                        .keys()
                        .copied()
                        .filter(inside)
                        .collect::<BTreeSet<_>>())
                );
                assert_eq!(index.is_empty(), places.is_empty());
            }
        }
    }
}
