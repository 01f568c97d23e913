//! How the map holds an entity: where a move that the rules or a client asks for really ends.

use tickshard_proto::moves::Point;
use tickshard_space::map::{Leeway, Place, UNIT};

use crate::map::Terrain;

/// A client may put its entity this many hundredths under the floor, which a navmesh only nearly has.
const SINK: i32 = 100;
/// The search for the way round a corner, within one command, may take this many steps.
const CORNER_STEPS: u32 = 300;

/// Where an entity is, and the place of the map under it. An entity that the map does not hold has
/// no place.
#[derive(Clone, Copy)]
pub(super) struct Footing {
    pub point: Point,
    pub place: Option<Place>,
}

impl Footing {
    pub fn free(point: Point) -> Self {
        Self { point, place: None }
    }

    /// At a place, and on its floor unless `y` is higher.
    pub fn at(terrain: &Terrain, place: Place, y: i32) -> Self {
        let floor = terrain.point(place);
        Self { point: Point { y: y.max(floor.y), ..floor }, place: Some(place) }
    }

    /// Over the place that is nearest to a point, if there is a map.
    pub fn landing(terrain: &Terrain, point: Point) -> Self {
        terrain.landing(point).map_or(Self::free(point), |place| Self::at(terrain, place, point.y))
    }

    /// Goes toward a point, sliding along the walls. An entity that stands on the floor and is moved
    /// level follows the floor.
    pub fn slide(self, terrain: &Terrain, to: Point) -> Self {
        let Some(from) = self.place else { return Self::free(to) };
        let (mesh, doors) = (terrain.map().mesh(), terrain.doors());
        let is_walking = to.y == self.point.y && to.y <= mesh.height(from);
        let place = mesh.settle(mesh.slide(from, to.into(), doors), doors);
        Self::at(terrain, place, if is_walking { i32::MIN } else { to.y })
    }

    /// Goes to exactly the point that a client has given, if a way of at most `stride` units leads there.
    pub fn step(self, terrain: &Terrain, to: Point, stride: f32) -> Option<Self> {
        let Some(from) = self.place else { return Some(Self::free(to)) };
        let detour =
            (f64::from(stride) * UNIT - from.spot.distance(to.into())).max(0.0) + 0.02 * UNIT;
        let leeway = Leeway { detour, heights: -SINK..=i32::MAX };
        let way = terrain.map().way(terrain.doors(), (from, to), &leeway, &mut { CORNER_STEPS })?;
        Some(Self { point: to, place: Some(way.end) })
    }
}
