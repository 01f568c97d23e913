//! When something last changed in each part of a scene, so that a viewer can tell at a glance that
//! nothing in its range has.

use crate::range::{CellPosition, Range};
use crate::rect::{Rect, cell};

const LEAST_SIDE: usize = 16;

/// Counts changes, and keeps for each square of the ground the count of its last one.
///
/// The table of squares repeats across the ground, so its size does not depend on the scene's. A
/// change far away can therefore pass for a near one, but no near one is ever missed.
pub struct ChangeMap {
    range: Range,
    count: u64,
    /// This is a power of two, or 0 until the first change.
    side: usize,
    squares: Vec<u64>,
}

impl ChangeMap {
    /// A map with no change, for viewers who see as far as `range`.
    pub fn new(range: Range) -> Self {
        Self { range, count: 0, side: 0, squares: Vec::new() }
    }

    /// How many changes there have been.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Counts a change to one of a `population` of things. The table grows to a square for each.
    pub fn note(&mut self, at: &CellPosition, population: usize) {
        self.count += 1;
        let side = population.isqrt().next_power_of_two().max(LEAST_SIDE);
        if side > self.side {
            (self.side, self.squares) = (side, vec![self.count; side * side]);
        }
        for square in self.squares_of(self.range.footprint(at)) {
            self.squares[square] = self.count;
        }
    }

    /// Whether anything in the range of `viewer` may have changed since the count was `since`.
    #[inline]
    pub fn has_changed(&self, viewer: &CellPosition, since: u64) -> bool {
        self.count > since
            && self.squares_of(self.range.surroundings(viewer)).any(|at| self.squares[at] > since)
    }

    fn squares_of(&self, rect: Rect) -> impl Iterator<Item = usize> + use<> {
        let (side, size) = (self.side, self.range.grain());
        let [low, high] = [rect.low, rect.high].map(|corner| cell(size, corner));
        let along = move |axis: usize| {
            (low[axis]..=high[axis]).take(side).map(move |at| at as usize & (side - 1))
        };
        along(0).flat_map(move |x| along(1).map(move |z| x * side + z))
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::moves::Point;

    use super::*;

    #[test]
    fn every_change_in_range_shows_and_few_others_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for range in [Range::Cells { size: Some(1000), reach: 2 }, Range::Radius(2500)] {
            let mut anywhere = || {
                let from = Point { x: random.i32(-9000..9000), y: 0, z: random.i32(-9000..9000) };
                range.follow(range.locate(from), from.plus(Point { x: 90, y: 0, z: -90 }))
            };
            let (mut map, mut false_alarms) = (ChangeMap::new(range), 0);
            map.note(&anywhere(), 4096);
            for _ in 0..10_000 {
                let (viewer, changed, before) = (anywhere(), anywhere(), map.count());
                map.note(&changed, 4096);
                let (shows, is_near) =
                    (map.has_changed(&viewer, before), range.keeps(&viewer, &changed));
                assert!(shows || !is_near);
                assert!(!map.has_changed(&viewer, map.count()));
                false_alarms += usize::from(shows && !is_near);
            }
            assert!(false_alarms < 1000, "{false_alarms}");
        }
    }
}
