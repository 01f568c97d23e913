//! Whether a client that says where it is now can have got there on the map.

use std::ops::RangeInclusive;
use std::task::Poll;

use tickshard_proto::moves::Point;

use super::Map;
use super::doors::Doors;
use super::face::Face;
use super::mesh::Place;
use super::path::length;
use super::plane::{Spot, UNIT};
use super::search::Search;
use super::trace::{Trace, trace};

/// A position may be this many millionths inside a wall, since it is rounded, and since a client's
/// walls are too.
pub const TOLERANCE: f64 = 0.05 * UNIT;

/// A way that is only this share longer than the straight line is as good as the shortest.
const SLIGHT: f64 = 0.1;

/// How far a move may be from a straight walk on the floor.
#[derive(Clone)]
pub struct Leeway {
    /// How much longer than the straight line its way may be, in millionths.
    pub detour: f64,
    /// How far over the floor it may end, in hundredths.
    pub heights: RangeInclusive<i32>,
}

/// A place, with a copy of its triangle. Most moves stay on that, and so need not read the mesh, which
/// is seldom in the processor's cache.
#[derive(Clone, Copy)]
pub struct Foothold {
    place: Place,
    face: Face,
}

impl Foothold {
    /// Stands at a place of this map.
    pub fn new(map: &Map, place: Place) -> Self {
        Self { place, face: map.mesh().face(place.triangle) }
    }

    /// Where it is.
    #[inline]
    pub fn place(&self) -> Place {
        self.place
    }

    /// The place under a position, if that is on the same triangle and within these `heights` over it.
    #[inline]
    pub fn under(&self, to: Point, heights: &RangeInclusive<i32>) -> Option<Place> {
        let spot = Spot::from(to);
        let is_under =
            self.face.holds(spot) && heights.contains(&(to.y - self.face.height_at(spot)));
        is_under.then_some(Place { spot, ..self.place })
    }

    /// Goes to another place of the same map.
    #[inline]
    pub fn move_to(&mut self, map: &Map, place: Place) {
        match place.triangle == self.place.triangle {
            true => self.place = place,
            false => *self = Self::new(map, place),
        }
    }
}

/// The way that a move has taken.
pub struct Way {
    /// The place under the position.
    pub end: Place,
    /// How much longer it is than the straight line, in millionths.
    pub detour: f64,
    /// How far it strays from the straight line, in millionths.
    pub swerve: f64,
}

#[inline]
pub(super) fn way(
    map: &Map,
    doors: &Doors,
    (from, to): (Place, Point),
    leeway: &Leeway,
    budget: &mut u32,
) -> Option<Way> {
    let (mesh, spot) = (map.mesh(), Spot::from(to));
    let is_under = |place: &Place| leeway.heights.contains(&(to.y - mesh.height(*place)));
    let end = mesh.slide(from, spot, doors);
    if (end.spot == spot || end.spot.distance(spot) <= TOLERANCE) && is_under(&end) {
        return Some(Way { end, detour: 0.0, swerve: 0.0 });
    }
    // Most other ways bend a little at one end of the wall that is in the way, and need no search.
    let (line, straight) = ([from.spot, spot], from.spot.distance(spot));
    let walk = |from: Place, to: Spot| {
        let Trace { place, wall } = trace(mesh, from, to, doors);
        wall.is_none().then_some(place)
    };
    for tip in trace(mesh, from, spot, doors).wall.into_iter().flat_map(|wall| mesh.ends(wall)) {
        let detour = from.spot.distance(tip) + tip.distance(spot) - straight;
        if detour <= leeway.detour.min(SLIGHT * straight)
            && let Some(end) = walk(from, tip).and_then(|bend| walk(bend, spot)).filter(is_under)
        {
            return Some(Way { end, detour: detour.max(0.0), swerve: tip.distance_to(line) });
        }
    }
    // The position may be on several floors, or on either side of a thin wall.
    for end in mesh.near(spot, TOLERANCE).into_iter().filter(is_under) {
        let mut search = Search::new(map, doors, [from, end], straight + leeway.detour);
        let Poll::Ready(found) = search.run(map, doors, budget) else { break };
        if let Some(path) = found {
            let swerve = path.iter().map(|at| at.spot.distance_to(line)).fold(0.0, f64::max);
            return Some(Way { end, detour: (length(&path) - straight).max(0.0), swerve });
        }
    }
    None
}
