//! What the rules and the bots know of the field that a match is played on.

use glam::Vec2;
use tickshard::rules::Position;
use tickshard::rules::map::Terrain;

use super::blocks::Blocks;
use super::game::flat;

/// The demo's maps, each with the largest side that it is for.
const MAPS: [(&str, usize); 3] =
    [("demo small field", 8), ("demo medium field", 30), ("demo large field", usize::MAX)];

/// The map for a room whose type names none.
pub fn map_for(side_size: usize) -> &'static str {
    MAPS[MAPS.partition_point(|&(_, largest)| largest < side_size)].0
}

pub struct Field {
    /// The corners of the box that holds the field.
    pub low: Vec2,
    pub high: Vec2,
    /// Each side's base.
    pub bases: [Position; 2],
    pub supplies: Vec<Position>,
    /// The walls, if the field is that of the rules' first version, which had no map.
    pub blocks: Option<Blocks>,
}

impl Field {
    /// A map can mark `base 0`, `base 1`, and points of the class `supplies`. Without those, the
    /// bases are at its two ends along x, and the supplies in its middle.
    pub fn of(map: &Terrain) -> Self {
        let [low, high] = map.extent().map(flat);
        let across = |x: f32| map.nearest([x, 0.0, low.midpoint(high).y]);
        let bases = [("base 0", low.x), ("base 1", high.x)].map(|(name, end)| {
            map.object(name).map_or(across(end), |base| map.nearest(base.position))
        });
        let marked = map.objects().iter().filter(|object| object.class == "supplies");
        let mut supplies = Vec::from_iter(marked.map(|object| object.position));
        supplies.extend(supplies.is_empty().then(|| across(low.midpoint(high).x)));
        Self { low, high, bases, supplies, blocks: None }
    }

    pub fn base(&self, side: u32) -> Vec2 {
        flat(self.bases[side as usize % 2])
    }

    pub fn centre(&self) -> Vec2 {
        self.low.midpoint(self.high)
    }

    pub fn half(&self) -> Vec2 {
        (self.high - self.low) / 2.0
    }

    /// The nearest spot that is a little inside the field's box.
    pub fn inside(&self, at: Vec2) -> Vec2 {
        at.max(self.low + 2.0).min(self.high - 2.0)
    }
}
