//! An index of square cells. Every change takes constant time, and an empty cell takes no memory.

use std::collections::HashMap;
use std::ops::ControlFlow;

use foldhash::fast::RandomState;
use serde::{Deserialize, Serialize};

use super::rotated;
use crate::rect::{Cell, Rect, cell};

/// How many lists of emptied cells are kept for reuse.
const SPARE_LISTS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Grid {
    cell_size: Option<i32>,
    cells: HashMap<Cell, Vec<u32>, RandomState>,
    /// For each item, its position in its cell's list.
    slots: Vec<u32>,
    /// The lists of emptied cells are used again, so that a lone walker allocates nothing.
    #[serde(skip)]
    spare: Vec<Vec<u32>>,
}

impl Grid {
    pub fn new(cell_size: Option<i32>) -> Self {
        Self { cell_size, cells: HashMap::default(), slots: Vec::new(), spare: Vec::new() }
    }

    pub fn insert(&mut self, item: u32, at: [i32; 2]) {
        let items = self
            .cells
            .entry(cell(self.cell_size, at))
            .or_insert_with(|| self.spare.pop().unwrap_or_default());
        if self.slots.len() <= item as usize {
            self.slots.resize(item as usize + 1, 0);
        }
        self.slots[item as usize] = items.len() as u32;
        items.push(item);
    }

    pub fn remove(&mut self, item: u32, at: [i32; 2]) {
        let cell = cell(self.cell_size, at);
        let items = self.cells.get_mut(&cell).expect("the item's cell exists");
        let slot = self.slots[item as usize];
        assert_eq!(items.swap_remove(slot as usize), item);
        if let Some(&moved) = items.get(slot as usize) {
            self.slots[moved as usize] = slot;
        } else if items.is_empty() {
            let is_wanted = self.spare.len() < SPARE_LISTS;
            self.spare.extend(self.cells.remove(&cell).filter(|_| is_wanted));
        }
    }

    pub fn relocate(&mut self, item: u32, from: [i32; 2], to: [i32; 2]) {
        if cell(self.cell_size, from) != cell(self.cell_size, to) {
            self.remove(item, from);
            self.insert(item, to);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn search(
        &self,
        rect: Rect,
        rotation: u32,
        visit: &mut impl FnMut(u32) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let [low, high] = [rect.low, rect.high].map(|corner| cell(self.cell_size, corner));
        let mut search = |cell: &Cell| {
            let items = self.cells.get(cell).map_or(&[][..], Vec::as_slice);
            rotated(items, rotation).try_for_each(|&item| visit(item))
        };
        let side = |axis: usize| u64::from(high[axis].abs_diff(low[axis])) + 1;
        if side(0).saturating_mul(side(1)) <= 64 + self.cells.len() as u64 {
            return (low[0]..=high[0])
                .try_for_each(|x| (low[1]..=high[1]).try_for_each(|z| search(&[x, z])));
        }
        // The rectangle has more cells than are in use, so it is quicker to go through those in
        // use. They are sorted, because the hash map's order is not repeatable.
        let mut used: Vec<&Cell> =
            self.cells.keys().filter(|&&cell| Rect { low, high }.contains(cell)).collect();
        used.sort_unstable();
        used.into_iter().try_for_each(search)
    }
}
