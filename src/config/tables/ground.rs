//! Where a scene's players can stand: within its bounds, and on its map if it has one.

use std::sync::Arc;

use tickshard_proto::moves::Point;
use tickshard_space::Bounds;
use tickshard_space::map::{Map, Spot, TOLERANCE};

use super::scenes::units;
use crate::config::maps::LoadedMap;

#[derive(Clone)]
pub struct Ground {
    pub bounds: Bounds,
    /// The map, with the name that the table has for it.
    pub map: Option<(Arc<str>, Arc<LoadedMap>)>,
    /// How far over the map's floor a player may be, in hundredths. It may be half as far under it.
    pub jump_height: i32,
}

impl Ground {
    pub fn loaded(&self) -> Option<&LoadedMap> {
        self.map.as_ref().map(|(_, loaded)| &**loaded)
    }

    pub fn map(&self) -> Option<&Map> {
        self.loaded().map(|loaded| &loaded.map)
    }

    /// Where a player who is put at a point stands: on the nearest floor within the bounds.
    pub fn landing(&self, point: Point) -> Point {
        let point = self.bounds.clamp(point);
        self.map().map_or(point, |map| self.bounds.clamp(map.mesh().point(map.place(point))))
    }

    /// Says why a point of a table is off the map, if it is. Its height counts only if it was given.
    pub(super) fn problem(&self, point: Point, has_height: bool) -> Option<String> {
        let (name, _) = self.map.as_ref()?;
        let nearest @ Point { x, y, z } = self.landing(point);
        let is_beside = Spot::from(point).distance(nearest.into()) > TOLERANCE;
        let is_off = is_beside || has_height && (point.y - y).abs() > self.jump_height;
        let [x, y, z] = [x, y, z].map(units);
        is_off.then(|| {
            format!("this point is off the map {name:?}; the nearest place is x {x}, y {y}, z {z}")
        })
    }
}
