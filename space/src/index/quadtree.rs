//! An index of squares that split where items crowd. At any density, a search costs about as much
//! as the items that it finds.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::rotated;
use crate::rect::Rect;

/// A leaf splits when it would exceed this many items, and four leaves merge at half as many.
const LEAF_ITEMS: usize = 32;
/// The root reaches this far each way, which is past the largest coordinate.
const HALF_WORLD: i32 = 1 << 24;

#[derive(Default, Serialize, Deserialize)]
struct Node {
    low: [i32; 2],
    /// The length of a side, which is a power of two.
    size: i32,
    parent: u32,
    /// The index of the first of its four children, which lie in a row. A leaf has 0.
    children: u32,
    /// The number of items in this node and all below it.
    count: u32,
    items: Vec<(u32, [i32; 2])>,
}

impl Node {
    fn rect(&self) -> Rect {
        Rect { low: self.low, high: self.low.map(|low| low + self.size - 1) }
    }

    fn child_at(&self, at: [i32; 2]) -> usize {
        let [right, up] =
            [0, 1].map(|axis| usize::from(at[axis] - self.low[axis] >= self.size / 2));
        self.children as usize + right + 2 * up
    }
}

#[derive(Serialize, Deserialize)]
pub struct Quadtree {
    nodes: Vec<Node>,
    /// The first index of each row of four nodes that is not in use.
    free: Vec<u32>,
    /// For each item, its leaf and its position in that leaf's list.
    places: Vec<(u32, u32)>,
}

impl Quadtree {
    pub fn new() -> Self {
        let root = Node { low: [-HALF_WORLD; 2], size: 2 * HALF_WORLD, ..Node::default() };
        Self { nodes: vec![root], free: Vec::new(), places: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes[0].count == 0
    }

    pub fn insert(&mut self, item: u32, at: [i32; 2]) {
        if self.places.len() <= item as usize {
            self.places.resize(item as usize + 1, (0, 0));
        }
        let mut index = 0;
        loop {
            let node = &mut self.nodes[index];
            node.count += 1;
            if node.children == 0 && (node.items.len() < LEAF_ITEMS || node.size == 1) {
                return self.place(index, item, at);
            }
            if node.children == 0 {
                self.split(index);
            }
            index = self.nodes[index].child_at(at);
        }
    }

    pub fn remove(&mut self, item: u32) {
        let (leaf, slot) = self.places[item as usize];
        let items = &mut self.nodes[leaf as usize].items;
        assert_eq!(items.swap_remove(slot as usize).0, item);
        if let Some(&(moved, _)) = items.get(slot as usize) {
            self.places[moved as usize].1 = slot;
        }
        let mut index = leaf as usize;
        loop {
            let node = &mut self.nodes[index];
            node.count -= 1;
            if node.children != 0 && node.count as usize <= LEAF_ITEMS / 2 {
                self.merge(index);
            }
            if index == 0 {
                return;
            }
            index = self.nodes[index].parent as usize;
        }
    }

    pub fn relocate(&mut self, item: u32, to: [i32; 2]) {
        let (leaf, slot) = self.places[item as usize];
        let leaf = &mut self.nodes[leaf as usize];
        if leaf.rect().contains(to) {
            leaf.items[slot as usize].1 = to;
        } else {
            self.remove(item);
            self.insert(item, to);
        }
    }

    pub fn search(
        &self,
        rect: Rect,
        rotation: u32,
        visit: &mut impl FnMut(u32) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.search_node(0, rect, rotation, visit)
    }

    fn search_node(
        &self,
        index: usize,
        rect: Rect,
        rotation: u32,
        visit: &mut impl FnMut(u32) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let node = &self.nodes[index];
        if node.children == 0 {
            let mut inside = rotated(&node.items, rotation).filter(|(_, at)| rect.contains(*at));
            return inside.try_for_each(|&(item, _)| visit(item));
        }
        let middle = node.low.map(|low| low + node.size / 2);
        let reaches = |axis: usize, upper: bool| match upper {
            true => rect.high[axis] >= middle[axis],
            false => rect.low[axis] < middle[axis],
        };
        for quarter in (0..4).map(|quarter| quarter ^ (rotation & 3)) {
            if reaches(0, quarter & 1 != 0) && reaches(1, quarter & 2 != 0) {
                self.search_node(
                    (node.children + quarter) as usize,
                    rect,
                    rotation.rotate_right(2),
                    visit,
                )?;
            }
        }
        ControlFlow::Continue(())
    }

    fn place(&mut self, leaf: usize, item: u32, at: [i32; 2]) {
        self.places[item as usize] = (leaf as u32, self.nodes[leaf].items.len() as u32);
        self.nodes[leaf].items.push((item, at));
    }

    fn split(&mut self, index: usize) {
        let first = self.free.pop().unwrap_or_else(|| {
            self.nodes.resize_with(self.nodes.len() + 4, Node::default);
            self.nodes.len() as u32 - 4
        });
        let (low, size) = (self.nodes[index].low, self.nodes[index].size / 2);
        for quarter in 0..4 {
            let low = [low[0] + (quarter & 1) * size, low[1] + (quarter >> 1) * size];
            self.nodes[first as usize + quarter as usize] =
                Node { low, size, parent: index as u32, ..Node::default() };
        }
        self.nodes[index].children = first;
        for (item, at) in std::mem::take(&mut self.nodes[index].items) {
            let child = self.nodes[index].child_at(at);
            self.nodes[child].count += 1;
            self.place(child, item, at);
        }
    }

    /// Makes a node a leaf again. Its children are leaves already: none has more items than the
    /// node, so each has merged before it.
    fn merge(&mut self, index: usize) {
        let first = std::mem::take(&mut self.nodes[index].children);
        for child in first..first + 4 {
            for (item, at) in std::mem::take(&mut self.nodes[child as usize].items) {
                self.place(index, item, at);
            }
        }
        self.free.push(first);
    }
}
