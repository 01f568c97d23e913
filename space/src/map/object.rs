//! The things that a designer has marked on a map.

use std::collections::BTreeMap;

use crate::Position;

/// A point or an area that is marked on a map, such as a spawn or a trap.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// Its name, which may be empty, and which others may have too.
    pub name: String,
    /// Its class, which older versions of Tiled call its type.
    pub class: String,
    /// The name of its layer.
    pub layer: String,
    /// The point itself, or the middle of the area.
    pub position: Position,
    /// The corners of the area or of the line, in order. A point has none.
    pub outline: Vec<Position>,
    /// Its custom properties, each as text.
    pub properties: BTreeMap<String, String>,
}

impl Object {
    /// Whether a position is inside the outline, at any height.
    pub fn contains(&self, position: impl Into<Position>) -> bool {
        let [x, _, z] = position.into();
        let edges = self.outline.iter().zip(self.outline.iter().cycle().skip(1));
        let crossings = edges.filter(|(a, b)| {
            (a[2] > z) != (b[2] > z) && x < a[0] + (z - a[2]) / (b[2] - a[2]) * (b[0] - a[0])
        });
        crossings.count() % 2 == 1
    }
}
