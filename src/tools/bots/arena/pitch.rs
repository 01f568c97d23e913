//! The map of a bot's match. The bots read it from the config, and move over it with the server's
//! own code, so that they can predict each step exactly.

use glam::Vec2;
use tickshard_proto::moves::Point;
use tickshard_rules::map::Terrain;
use tickshard_space::map::Doors;

use crate::config::{RoomKind, RoomSettings};
use crate::rules::Position;
use crate::tools::demo::flags::brain::Ground;
use crate::tools::demo::flags::field::{Field, map_for};
use crate::tools::demo::flags::game::beside;

pub struct Pitch {
    field: Field,
    terrain: Terrain,
}

impl Pitch {
    pub fn new(settings: &RoomSettings, side_size: usize) -> Self {
        let RoomKind::Arena(arena) = &settings.kind else {
            unreachable!("these bots play only arenas")
        };
        let map = arena.maps.get(&arena.map).or_else(|| arena.maps.get(map_for(side_size)));
        let terrain = Terrain::new(map.map(|loaded| loaded.map.clone()));
        Self { field: Field::of(&terrain), terrain }
    }

    pub fn ground(&self) -> Ground<'_> {
        Ground { field: &self.field, map: &self.terrain }
    }

    /// Where a step along `way` takes a fighter.
    pub fn walk(&self, from: Position, way: Vec2) -> Position {
        let (map, doors) = (self.terrain.map(), Doors::OPEN);
        let end = map.mesh().slide(map.place(point(from)), point(beside(from, way)).into(), doors);
        self.terrain.point(map.mesh().settle(end, doors)).into()
    }

    /// The share of a shot that lies before the first wall.
    pub fn reach(&self, from: Position, way: Vec2) -> f32 {
        self.terrain
            .map()
            .first_wall(Doors::OPEN, from.into(), beside(from, way).into())
            .unwrap_or(1.0)
    }

    /// The points to walk to. This is empty if there is no way.
    pub fn path(&self, ends: [Position; 2]) -> Vec<Position> {
        let map = self.terrain.map();
        let path = map.path(Doors::OPEN, ends.map(|end| map.place(point(end)))).unwrap_or_default();
        path.into_iter().skip(1).map(|place| self.terrain.point(place).into()).collect()
    }
}

fn point(position: Position) -> Point {
    Point::round(position.into()).unwrap_or_default()
}
