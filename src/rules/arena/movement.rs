//! Moving entities, and who does: the rules, or within limits the client that controls one.

use glam::{Vec2, Vec3};
use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::wire;

use super::entity::Circle;
use super::{Arena, geometry};
use crate::rules::{EntityId, Position, SeatId};

/// What a client may move beyond its top speed, since positions are rounded: a share, and a length.
const TOLERANCE: f32 = 1.02;
const ROUNDING: f32 = 0.02;

/// Who moves the entity that a seat controls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Movement {
    /// The rules, by the seat's commands.
    #[default]
    Rules,
    /// Its client, which sends its position with each command. One that is out of bounds, through a wall
    /// or further than its top speeds allow is refused, and the client corrected.
    /// Make it with [`Movement::client`].
    #[non_exhaustive]
    Client {
        /// In units a second, over the ground.
        speed: f32,
        /// In units a second, up or down.
        vertical_speed: f32,
    },
}

impl Movement {
    /// By its client, at most so many units a second over the ground, and up or down.
    pub fn client(speed: f32, vertical_speed: f32) -> Self {
        Self::Client { speed, vertical_speed }
    }
}

/// What a seat controls.
#[derive(Clone, Copy, Default)]
pub(super) struct Pilot {
    pub entity: Option<EntityId>,
    movement: Movement,
    /// Counts the times that the client was overruled. A position from before it knew is ignored.
    overruled: u32,
    /// How far it is beyond what its speeds allow, over the ground and in height.
    ahead: Vec2,
}

impl Pilot {
    pub fn release(&mut self) {
        *self = Self { overruled: self.overruled + 1, ..Self::default() };
    }

    fn epoch(&self) -> u32 {
        if self.movement == Movement::Rules { 0 } else { self.overruled }
    }
}

/// The bounds and the walls.
pub(super) struct Ground {
    bounds: [Vec3; 2],
    walls: Vec<[Vec3; 2]>,
}

impl Default for Ground {
    fn default() -> Self {
        Self { bounds: [Vec3::splat(-COORDINATE), Vec3::splat(COORDINATE)], walls: Vec::new() }
    }
}

impl Ground {
    /// A coordinate that is not a number counts as the lowest.
    pub fn nearest(&self, position: Position) -> Point {
        let [low, high] = self.bounds;
        let [x, y, z] =
            [0, 1, 2].map(|axis| hundredths(position[axis].max(low[axis]).min(high[axis])));
        Point { x, y, z }
    }

    fn inside(&self, position: Position) -> Option<Point> {
        let ([low, high], at) = (self.bounds, Vec3::from(position));
        Point::round(position.into()).filter(|_| at.cmpge(low).all() && at.cmple(high).all())
    }

    /// The share of a segment that lies before the first wall, if there is one.
    pub fn first_wall(&self, from: Vec3, to: Vec3) -> Option<f32> {
        self.walls
            .iter()
            .filter_map(|&[low, high]| geometry::touch_box(from, to, low, high))
            .reduce(f32::min)
    }
}

impl Arena {
    /// Keeps entities within a box. There is always one, of 100,000 units each way.
    pub fn set_bounds(&mut self, low: impl Into<Position>, high: impl Into<Position>) {
        let widest = Ground::default();
        self.ground.bounds =
            [low.into(), high.into()].map(|it| Position::from(widest.nearest(it)).into());
    }

    /// Adds a box that stops shots, bullets, claims and clients that move themselves. What the rules
    /// move is theirs to keep out of it.
    pub fn add_wall(&mut self, low: impl Into<Position>, high: impl Into<Position>) {
        self.ground.walls.push([low.into().into(), high.into().into()]);
    }

    /// Makes an entity the one from which a seat sees, and which its client predicts or moves.
    pub fn control(&mut self, seat: SeatId, id: EntityId, movement: Movement) {
        let Some(entity) = self.entity_mut(id) else { return };
        if let Some(other) = entity.pilot.replace(seat) {
            self.pilots[other.index()].release();
        }
        if let Some(old) = self.pilots[seat.index()].entity.and_then(|old| self.entity_mut(old)) {
            old.pilot = None;
        }
        let pilot = &mut self.pilots[seat.index()];
        pilot.release();
        (pilot.entity, pilot.movement) = (Some(id), movement);
    }

    /// Moves an entity as if in a straight line. False, and it stays, if the position is not finite or
    /// is out of bounds. For one that its client moves, this is a teleport.
    pub fn move_to(&mut self, id: EntityId, position: impl Into<Position>) -> bool {
        self.place(id, position.into(), false)
    }

    /// Like [`move_to`](Self::move_to), but neither clients nor a rewind see it anywhere on the way.
    pub fn teleport(&mut self, id: EntityId, position: impl Into<Position>) -> bool {
        self.place(id, position.into(), true)
    }

    /// Turns an entity to so many degrees, if that is finite.
    pub fn turn(&mut self, id: EntityId, degrees: f32) {
        let tick = self.tick;
        let (Some(entity), Some(facing)) = (self.entity_mut(id), Facing::round(degrees)) else {
            return;
        };
        if entity.facing() != facing.degrees() {
            entity.state.set_facing(facing);
            entity.touch(Circle::Public, tick);
        }
    }

    /// The entity that a seat controls, and the epoch of its client's moves.
    pub(crate) fn piloted(&self, seat: SeatId) -> (Option<EntityId>, u32) {
        (self.pilots[seat.index()].entity, self.pilots[seat.index()].epoch())
    }

    /// Takes the position that came with a command.
    pub(super) fn follow_client(&mut self, seat: SeatId, placement: wire::Placement) {
        let pilot = self.pilots[seat.index()];
        let (Movement::Client { speed, vertical_speed }, Some(id)) = (pilot.movement, pilot.entity)
        else {
            return;
        };
        if placement.epoch != pilot.epoch() {
            return;
        }
        let from = Vec3::from(self.entity(id).expect("a pilot's entity exists").position());
        let allowed = Vec2::new(speed, vertical_speed) * self.step() * TOLERANCE - pilot.ahead;
        let wire::Vector { x, y, z } = placement.position.unwrap_or_default();
        let sound = self.ground.inside([x, y, z]).and_then(|point| {
            let to = Vec3::from(Position::from(point));
            let left = allowed - Vec2::new((to - from).with_y(0.0).length(), (to.y - from.y).abs());
            (left.cmpge(Vec2::splat(-ROUNDING)).all() && self.ground.first_wall(from, to).is_none())
                .then_some((point, left))
        });
        let pilot = &mut self.pilots[seat.index()];
        let Some((point, left)) = sound else { return pilot.overruled += 1 };
        pilot.ahead = (-left).max(Vec2::ZERO);
        self.put(id, point, false);
        self.turn(id, placement.facing);
    }

    fn place(&mut self, id: EntityId, position: Position, jumps: bool) -> bool {
        let (Some(entity), Some(point)) = (self.entity(id), self.ground.inside(position)) else {
            return false;
        };
        let pilot = entity.pilot.map(|seat| &mut self.pilots[seat.index()]);
        let overruled =
            pilot.filter(|it| it.movement != Movement::Rules).map(|it| it.overruled += 1);
        self.put(id, point, jumps || overruled.is_some());
        true
    }

    fn put(&mut self, id: EntityId, point: Point, jumps: bool) {
        let slot = self.by_id[&id];
        let entity = self.slots[slot as usize].as_mut().expect("an entity has its slot");
        let from = entity.state.position();
        if from == point {
            return;
        }
        entity.state.set_position(point);
        if jumps {
            entity.state.jump();
        }
        entity.touch(Circle::Public, self.tick);
        self.sights.index.relocate(slot, from, point);
        self.past.note_move(entity);
    }
}
