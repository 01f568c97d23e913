//! Items by cell.

use ahash::AHashMap;

use super::Cell;

/// A set of small numbers, each in one cell. Every operation takes constant time, and an empty
/// cell takes no memory.
#[derive(Default)]
pub struct Grid {
    cells: AHashMap<Cell, Vec<u32>>,
    /// By item: its position in its cell's list.
    slots: Vec<u32>,
}

impl Grid {
    pub fn insert(&mut self, item: u32, cell: Cell) {
        let items = self.cells.entry(cell).or_default();
        if self.slots.len() <= item as usize {
            self.slots.resize(item as usize + 1, 0);
        }
        self.slots[item as usize] = items.len() as u32;
        items.push(item);
    }

    /// `item` must be in `cell`.
    pub fn remove(&mut self, item: u32, cell: Cell) {
        let items = self.cells.get_mut(&cell).expect("the item's cell exists");
        let slot = self.slots[item as usize];
        assert_eq!(items.swap_remove(slot as usize), item);
        if let Some(&moved) = items.get(slot as usize) {
            self.slots[moved as usize] = slot;
        } else if items.is_empty() {
            self.cells.remove(&cell);
        }
    }

    pub fn at(&self, cell: Cell) -> &[u32] {
        self.cells.get(&cell).map_or(&[], Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }
}
