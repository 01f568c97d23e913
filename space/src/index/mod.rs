//! A spatial index, which finds the items near a place without looking at the others.
//!
//! It is a grid or a quadtree. Both find the same items, and differ only in cost.

mod grid;
mod quadtree;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::Point;

use crate::rect::{Rect, flat};
use grid::Grid;
use quadtree::Quadtree;

/// A set of items, each at a point. An item is a small number, such as its owner's slot in a table.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Index {
    Grid(Grid),
    Quadtree(Quadtree),
}

impl Index {
    /// An empty grid. With no cell size, one cell holds everything.
    pub fn grid(cell_size: Option<i32>) -> Self {
        Self::Grid(Grid::new(cell_size))
    }

    /// An empty quadtree.
    pub fn quadtree() -> Self {
        Self::Quadtree(Quadtree::new())
    }

    /// Adds an item that is not in the index yet.
    pub fn insert(&mut self, item: u32, at: Point) {
        match self {
            Self::Grid(grid) => grid.insert(item, flat(at)),
            Self::Quadtree(tree) => tree.insert(item, flat(at)),
        }
    }

    /// Removes an item, which must be `at` the point where it was last put.
    pub fn remove(&mut self, item: u32, at: Point) {
        match self {
            Self::Grid(grid) => grid.remove(item, flat(at)),
            Self::Quadtree(tree) => tree.remove(item),
        }
    }

    /// Moves an item `from` the point where it was last put.
    #[inline]
    pub fn relocate(&mut self, item: u32, from: Point, to: Point) {
        match self {
            Self::Grid(grid) => grid.relocate(item, flat(from), flat(to)),
            Self::Quadtree(tree) => tree.relocate(item, flat(to)),
        }
    }

    /// Whether the index has no item.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Grid(grid) => grid.is_empty(),
            Self::Quadtree(tree) => tree.is_empty(),
        }
    }

    /// Visits the items in `rect` until `visit` breaks. A grid also visits the other items of the
    /// cells that `rect` touches.
    ///
    /// Each `rotation` begins with other items, so searches that stop early are fair over time.
    pub fn search(&self, rect: Rect, rotation: u32, mut visit: impl FnMut(u32) -> ControlFlow<()>) {
        _ = match self {
            Self::Grid(grid) => grid.search(rect, rotation, &mut visit),
            Self::Quadtree(tree) => tree.search(rect, rotation, &mut visit),
        };
    }

    /// Visits every item in `rect`, and perhaps some that are near it.
    #[inline]
    pub fn for_each(&self, rect: Rect, mut visit: impl FnMut(u32)) {
        self.search(rect, 0, |item| {
            visit(item);
            ControlFlow::Continue(())
        });
    }
}

/// All of `items`, beginning at a place that `rotation` picks.
fn rotated<T>(items: &[T], rotation: u32) -> impl Iterator<Item = &T> {
    let (last, first) =
        items.split_at(if rotation == 0 { 0 } else { rotation as usize % items.len().max(1) });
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
            [Index::grid(Some(700)), Index::grid(None), Index::quadtree()]
                .map(|index| (span, index))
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
