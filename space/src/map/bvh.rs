//! A bounding volume hierarchy: a tree of boxes on the ground, for things that never move.

use super::plane::Spot;

/// A leaf holds at most this many items.
const LEAF: usize = 4;

/// A box on the ground. Its edges belong to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Extent {
    pub low: Spot,
    pub high: Spot,
}

impl Extent {
    /// The smallest box that holds the spots.
    pub fn around(spots: impl IntoIterator<Item = Spot>) -> Self {
        let boxes = spots.into_iter().map(|spot| Self { low: spot, high: spot });
        boxes.reduce(Self::union).unwrap_or_default()
    }

    /// Whether two boxes have a spot in common.
    pub fn meets(&self, other: &Self) -> bool {
        let reaches = |a: &Self, b: &Self| a.low.x <= b.high.x && a.low.z <= b.high.z;
        reaches(self, other) && reaches(other, self)
    }

    fn union(self, other: Self) -> Self {
        Self {
            low: Spot { x: self.low.x.min(other.low.x), z: self.low.z.min(other.low.z) },
            high: Spot { x: self.high.x.max(other.high.x), z: self.high.z.max(other.high.z) },
        }
    }

    /// The distance to a spot, which is 0 for one inside.
    #[inline]
    pub fn distance(&self, spot: Spot) -> f64 {
        let Self { low, high } = self;
        spot.distance(Spot { x: spot.x.clamp(low.x, high.x), z: spot.z.clamp(low.z, high.z) })
    }

    /// The share of a segment before it comes within `margin` of the box. That is infinite if it
    /// never does.
    #[inline]
    pub fn entry(&self, [from, to]: [Spot; 2], margin: i64) -> f64 {
        let (mut enter, mut exit) = (0.0_f64, 1.0_f64);
        let (low, high, way) = (self.low - from, self.high - from, to - from);
        for (low, high, way) in [(low.x, high.x, way.x), (low.z, high.z, way.z)] {
            // A way of 0 makes these infinite, with the signs that say whether it misses.
            let [a, b] = [low - margin - 1, high + margin + 1].map(|side| side as f64 / way as f64);
            (enter, exit) = (enter.max(a.min(b)), exit.min(a.max(b)));
        }
        if enter <= exit { enter } else { f64::INFINITY }
    }
}

/// The tree. It knows each item by its number.
pub struct Bvh {
    /// The children of the node at `n` are at `2n + 1` and `2n + 2`, and each has half of its items.
    nodes: Vec<Extent>,
    items: Vec<u32>,
}

impl Bvh {
    /// Builds the tree over items that have these boxes.
    pub fn new(boxes: impl IntoIterator<Item = Extent>) -> Self {
        let (mut items, mut nodes) = (Vec::from_iter(boxes.into_iter().zip(0..)), Vec::new());
        split(&mut items, 0, &mut nodes);
        Self { nodes, items: items.into_iter().map(|(_, item)| item).collect() }
    }

    /// The box that holds everything.
    pub fn extent(&self) -> Extent {
        self.nodes[0]
    }

    /// Visits the items in all boxes whose `distance` is within `bound`, nearer boxes first. Each
    /// visit returns the bound for the rest of the search.
    pub fn search(
        &self,
        mut bound: f64,
        distance: impl Fn(&Extent) -> f64,
        mut visit: impl FnMut(u32) -> f64,
    ) {
        let mut pending = Vec::with_capacity(32);
        pending.push((distance(&self.nodes[0]), 0, &self.items[..]));
        while let Some((apart, node, items)) = pending.pop() {
            if apart > bound {
                continue;
            }
            if items.len() <= LEAF {
                items.iter().for_each(|&item| bound = visit(item));
                continue;
            }
            let (first, second) = items.split_at(items.len() / 2);
            let [first, second] = [(2 * node + 1, first), (2 * node + 2, second)]
                .map(|(child, items)| (distance(&self.nodes[child]), child, items));
            pending.extend(if first.0 <= second.0 { [second, first] } else { [first, second] });
        }
    }
}

fn split(items: &mut [(Extent, u32)], node: usize, nodes: &mut Vec<Extent>) {
    nodes.resize(nodes.len().max(node + 1), Extent::default());
    nodes[node] = items.iter().map(|item| item.0).reduce(Extent::union).unwrap_or_default();
    if items.len() <= LEAF {
        return;
    }
    let centres = Extent::around(items.iter().map(|(extent, _)| extent.low + extent.high));
    let spread = centres.high - centres.low;
    let along = |centre: Spot| if spread.x >= spread.z { centre.x } else { centre.z };
    let half = items.len() / 2;
    items.select_nth_unstable_by_key(half, |&(Extent { low, high }, item)| {
        (along(low + high), item)
    });
    let (first, second) = items.split_at_mut(half);
    split(first, 2 * node + 1, nodes);
    split(second, 2 * node + 2, nodes);
}
