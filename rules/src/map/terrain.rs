//! A map together with the state of its doors.

use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Point, hundredths};
use tickshard_space::Vec3;
use tickshard_space::map::{Doors, Map, Object, Place, Spot, UNIT};

use super::navigator::at_least;
use crate::Position;

/// A position that is further from the map than this many millionths is no goal for a path.
const ASTRAY: f64 = UNIT;
/// A line of sight runs this many units over its two ends, which are most often on the floor.
const EYE: f32 = 0.5;

/// The map of one copy of a scene or of one room, with its own doors. Where there is no map, this
/// is flat and open ground at the height 0.
#[derive(Default)]
pub struct Terrain {
    map: Option<Map>,
    doors: Doors,
    /// How often a door has been shut or opened.
    changes: u64,
}

impl Terrain {
    pub(crate) fn restore(&mut self, doors: Doors, changes: u64) {
        (self.doors, self.changes) = (doors, changes);
    }

    /// The place on the floor that is nearest to a position.
    pub fn nearest(&self, position: impl Into<Position>) -> Position {
        self.point(self.place(position.into())).into()
    }

    /// Whether no wall, floor or shut door is between two positions. The line runs half a unit over
    /// both, so give the positions of feet.
    pub fn is_clear(&self, from: impl Into<Position>, to: impl Into<Position>) -> bool {
        let [from, to] = [from.into(), to.into()].map(|end| Vec3::from(end) + Vec3::Y * EYE);
        (to - from).is_finite() && self.first_wall(from, to).is_none()
    }

    /// The lowest and the highest corner of the box around all floors. Their heights are 0.
    pub fn extent(&self) -> [Position; 2] {
        let extent = self.map().mesh().extent();
        [extent.low, extent.high].map(|corner| corner.point(0).into())
    }

    /// The points and areas that are marked on a Tiled map, in the order of its file.
    pub fn objects(&self) -> &[Object] {
        self.map().objects()
    }

    /// The first object of this name, in any letter case.
    pub fn object(&self, name: &str) -> Option<&Object> {
        self.objects().iter().find(|object| object.name.eq_ignore_ascii_case(name))
    }

    /// The names of the doors. All are open at first.
    pub fn door_names(&self) -> &[String] {
        self.map().doors()
    }

    /// Whether there is a door of this name, and it is shut.
    pub fn is_shut(&self, door: &str) -> bool {
        self.map().door(door).is_some_and(|door| self.doors.is_shut(door))
    }

    #[doc(hidden)]
    pub fn new(map: Option<Map>) -> Self {
        Self { map, ..Self::default() }
    }

    #[doc(hidden)]
    #[inline]
    pub fn map(&self) -> &Map {
        self.map.as_ref().unwrap_or_else(|| Map::blank())
    }

    #[doc(hidden)]
    #[inline]
    pub fn doors(&self) -> &Doors {
        &self.doors
    }

    /// How often a door has been shut or opened, by which a client's copy can be kept in step.
    #[doc(hidden)]
    #[inline]
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// Where something that is put at `point` stands, unless there is no map.
    #[doc(hidden)]
    pub fn landing(&self, point: Point) -> Option<Place> {
        self.map.as_ref().map(|map| map.place(point))
    }

    /// The point on the floor at a place.
    #[doc(hidden)]
    pub fn point(&self, place: Place) -> Point {
        self.map().mesh().point(place)
    }

    /// Returns false if there is no such door.
    pub(crate) fn set_door(&mut self, name: &str, is_shut: bool) -> bool {
        let Some(door) = self.map().door(name) else { return false };
        self.changes += u64::from(self.doors.set(door, is_shut));
        true
    }

    /// A coordinate that is not a number counts as 0.
    pub(crate) fn place(&self, position: Position) -> Place {
        let [x, y, z] = position.map(|at| hundredths(at.clamp(-COORDINATE, COORDINATE)));
        self.map().place(Point { x, y, z })
    }

    /// The place that a path to a position ends at, unless that is well off the map.
    pub(crate) fn goal(&self, position: Position) -> Option<Place> {
        let point = Point::round(position.into())?;
        Some(self.map().place(point))
            .filter(|place| place.spot.distance(Spot::from(point)) <= ASTRAY)
    }

    pub(crate) fn random_place(&self, below: &mut dyn FnMut(u32) -> u32) -> Point {
        self.point(self.map().random_place(below))
    }

    pub(crate) fn random_place_near(
        &self,
        (centre, radius): (Position, f32),
        below: &mut dyn FnMut(u32) -> u32,
    ) -> Point {
        let around = (self.place(centre), f64::from(at_least(0.0, radius)) * UNIT);
        self.point(self.map().random_place_near(&self.doors, around, below))
    }

    /// The share of a segment that lies before the first thing that stops a shot, if any does.
    #[inline]
    pub(crate) fn first_wall(&self, from: Vec3, to: Vec3) -> Option<f32> {
        self.map.as_ref()?.first_wall(&self.doors, from, to)
    }
}
