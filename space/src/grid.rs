//! Items by square cell. Every change takes constant time, and an empty cell takes no memory.

use std::ops::ControlFlow;

use ahash::AHashMap;

use super::{Rect, turned};

const SPARE_LISTS: usize = 64;

/// A column and a row: x and z, floored.
pub type Cell = [i32; 2];

pub fn cell(size: Option<i32>, [x, z]: [i32; 2]) -> Cell {
    size.map_or([0; 2], |size| [x.div_euclid(size), z.div_euclid(size)])
}

pub struct Grid {
    cell_size: Option<i32>,
    cells: AHashMap<Cell, Vec<u32>>,
    /// By item: its position in its cell's list.
    slots: Vec<u32>,
    /// Lists of cells that have emptied, so that a lone walker allocates nothing.
    spare: Vec<Vec<u32>>,
}

impl Grid {
    pub fn new(cell_size: Option<i32>) -> Self {
        Self { cell_size, cells: AHashMap::new(), slots: Vec::new(), spare: Vec::new() }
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
        turn: u32,
        visit: &mut impl FnMut(u32) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let [low, high] = [rect.low, rect.high].map(|corner| cell(self.cell_size, corner));
        let mut search = |cell: &Cell| {
            let items = self.cells.get(cell).map_or(&[][..], Vec::as_slice);
            turned(items, turn).try_for_each(|&item| visit(item))
        };
        let side = |axis: usize| u64::from(high[axis].abs_diff(low[axis])) + 1;
        if side(0).saturating_mul(side(1)) <= 64 + self.cells.len() as u64 {
            return (low[0]..=high[0])
                .try_for_each(|x| (low[1]..=high[1]).try_for_each(|z| search(&[x, z])));
        }
        // Most of so many cells are empty. The rest are sorted, since the map's order is not repeatable.
        let mut used: Vec<&Cell> =
            self.cells.keys().filter(|&&it| Rect { low, high }.contains(it)).collect();
        used.sort_unstable();
        used.into_iter().try_for_each(search)
    }
}
