//! One entity of an arena, and who may know which of its fields.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::snapshot::{self, State};
use tickshard_proto::state::{ROOM_KIND, Value};
use tickshard_space::Vec3;
use tickshard_space::map::Place;

use super::fields::{Access, Field, FieldValue, Key, NamedState, Storage};
use super::footing::Footing;
use super::shape::Shape;
use crate::{EntityId, Position, SeatId};

/// Who has an entity in view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Relevance {
    /// The seats that are near it.
    #[default]
    Near,
    /// Every seat, as suits a score or a flag.
    Always,
    /// Its own side, and the seats of other sides that are near it.
    OwnSide,
    /// Only the seats of its own side that are near it, as suits a trap or a player in hiding.
    Hidden,
    /// Only its owner and its own side, at any distance, as suits a side's waypoint.
    Private,
}

/// An entity that is to be [spawned](super::Arena::spawn).
#[derive(Clone, Copy)]
pub struct Spawn {
    pub(super) kind: u32,
    pub(super) position: Position,
    pub(super) owner: Option<SeatId>,
    pub(super) side: Option<u32>,
    pub(super) shape: Shape,
    pub(super) relevance: Relevance,
    pub(super) flies: bool,
}

impl Spawn {
    /// An entity of a game-defined kind, with no owner, side or shape.
    pub fn new(kind: u32, position: impl Into<Position>) -> Self {
        let (shape, relevance, flies) = Default::default();
        Self { kind, position: position.into(), owner: None, side: None, shape, relevance, flies }
    }

    /// Gives the entity an owner. It is on the owner's side unless it is given another.
    pub fn owner(self, seat: SeatId) -> Self {
        Self { owner: Some(seat), ..self }
    }

    /// Puts the entity on a side.
    pub fn side(self, side: u32) -> Self {
        Self { side: Some(side), ..self }
    }

    /// Gives the entity a shape that shots can hit.
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Lets the entity be anywhere within the bounds, whatever the map has there.
    pub fn flying(self) -> Self {
        Self { flies: true, ..self }
    }

    /// Says who has the entity in view.
    pub fn relevance(self, relevance: Relevance) -> Self {
        Self { relevance, ..self }
    }
}

/// An entity's place and shape at one moment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Hitbox {
    pub position: Vec3,
    pub shape: Shape,
    /// The count of its teleports. It did not travel between two hitboxes whose counts differ.
    pub jumps: i32,
}

/// Something in an arena. The rules change it through their [`Arena`](super::Arena).
#[derive(Serialize, Deserialize)]
pub struct Entity {
    id: EntityId,
    state: State,
    /// For each field, the access that a seat needs to be sent it.
    field_access: [Access; snapshot::FIELDS],
    /// For each level of access, the last tick in which something changed that it may know. Thus
    /// not even the time of a private change gets out.
    changed_at: [u32; 3],
    /// Only an entity of a declared kind has this.
    pub(super) named: Option<Box<NamedState>>,
    pub(super) shape: Shape,
    /// Its hitboxes at the ends of the last few ticks, newest first, since it first had a shape.
    pub(super) past_hitboxes: VecDeque<Hitbox>,
    /// The tick in which a claim on it was last won.
    pub(super) claimed_at: u32,
    /// The seat that controls it.
    pub(super) controller: Option<SeatId>,
    /// The place under it, if the map holds it.
    pub(super) place: Option<Place>,
}

impl Entity {
    pub(super) fn new(id: EntityId, state: State, tick: u32) -> Self {
        Self {
            id,
            state,
            field_access: [Access::Public; snapshot::FIELDS],
            changed_at: [tick; 3],
            named: None,
            shape: Shape::None,
            past_hitboxes: VecDeque::new(),
            claimed_at: 0,
            controller: None,
            place: None,
        }
    }

    /// The id is the same for every client, and for as long as the entity lasts.
    #[inline]
    pub fn id(&self) -> EntityId {
        self.id
    }

    /// The kind that it was spawned with.
    #[inline]
    pub fn kind(&self) -> u32 {
        self.state.kind()
    }

    /// The owner that it was spawned with, until another player gets that seat without taking over.
    #[inline]
    pub fn owner(&self) -> Option<SeatId> {
        self.state.owner()
    }

    /// The side that it was spawned on.
    #[inline]
    pub fn side(&self) -> Option<u32> {
        self.state.side()
    }

    /// Its position to a hundredth of a unit, just as clients get it.
    #[inline]
    pub fn position(&self) -> Position {
        self.point().into()
    }

    /// Its facing in degrees, to a tenth.
    pub fn facing(&self) -> f32 {
        self.state.facing()
    }

    /// The value of a field, which is zero or empty until it is set.
    #[inline]
    pub fn get<T: FieldValue>(&self, field: Field<T>) -> T {
        let value = match field.spec.key {
            Key::Slot(slot) => Some(Value::Int(self.state.fields()[slot])),
            name => self.named_value(name),
        };
        value.as_ref().and_then(T::from_value).unwrap_or_default()
    }

    /// Whether this only holds fields of the room, a side or a seat, and so is not shown to rules.
    #[inline]
    pub(super) fn is_holder(&self) -> bool {
        self.kind() == ROOM_KIND && self.named.is_some()
    }

    #[inline]
    pub(super) fn point(&self) -> Point {
        self.state.position()
    }

    pub(super) fn footing(&self) -> Footing {
        Footing { point: self.point(), place: self.place }
    }

    pub(super) fn hitbox(&self) -> Hitbox {
        Hitbox { position: self.position().into(), shape: self.shape, jumps: self.state.jumps() }
    }

    #[inline]
    pub(super) fn set_slot(&mut self, index: usize, access: Access, value: i32, tick: u32) {
        let old_value = std::mem::replace(&mut self.state.fields_mut()[index], value);
        let old_access = std::mem::replace(&mut self.field_access[index], access);
        if (old_value, old_access) != (value, access) {
            // A seat that was sent the old value has to hear that it is gone.
            self.note_change(if old_value == 0 { access } else { access.min(old_access) }, tick);
        }
    }

    pub(super) fn disown(&mut self, tick: u32) {
        self.state.set_owner(None);
        self.note_change(Access::Public, tick);
    }

    pub(super) fn set_point(&mut self, point: Point, jumps: bool, tick: u32) {
        self.state.set_position(point);
        if jumps {
            self.state.jump();
        }
        self.note_change(Access::Public, tick);
    }

    pub(super) fn set_facing(&mut self, facing: Facing, tick: u32) {
        if self.facing() != facing.degrees() {
            self.state.set_facing(facing);
            self.note_change(Access::Public, tick);
        }
    }

    /// The access that a seat on `side` has to this entity.
    #[inline]
    pub(super) fn access_of(&self, seat: SeatId, side: u32) -> Access {
        // Friends and foes come in no order, so a branch on the side would often be guessed wrong.
        let by_side = select_unpredictable(self.side() == Some(side), Access::Side, Access::Public);
        select_unpredictable(self.owner() == Some(seat), Access::Owner, by_side)
    }

    #[inline]
    pub(super) fn changed_at(&self, access: Access) -> u32 {
        self.changed_at[access as usize]
    }

    /// The entity's state, with 0 in each field that needs more than `access`.
    #[inline]
    pub(super) fn state_for(&self, access: Access) -> State {
        let mut state = self.state;
        for (value, &needed) in state.fields_mut().iter_mut().zip(&self.field_access) {
            *value = if needed <= access { *value } else { 0 };
        }
        state
    }

    fn named_value(&self, name: Key) -> Option<Value> {
        let named = self.named.as_ref()?;
        match *named.layout.find(name)? {
            (field, Storage::Slot(slot)) => field.read_slot(self.state.fields()[slot]),
            (_, Storage::Value(index)) => named.get(index).cloned(),
        }
    }

    fn note_change(&mut self, access: Access, tick: u32) {
        self.changed_at[access as usize..].fill(tick);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVELS: [Access; 3] = [Access::Public, Access::Side, Access::Owner];

    #[test]
    fn neither_the_value_nor_the_time_of_a_private_change_gets_out() {
        let mut entity = Entity::new(EntityId(1), State::default(), 1);
        entity.set_slot(0, Access::Side, 7, 2);
        assert_eq!(LEVELS.map(|access| entity.state_for(access).fields()[0]), [0, 7, 7]);
        assert_eq!(LEVELS.map(|access| entity.changed_at(access)), [1, 2, 2]);
    }

    #[test]
    fn a_field_that_becomes_private_changes_for_those_who_had_it() {
        let mut entity = Entity::new(EntityId(1), State::default(), 1);
        entity.set_slot(0, Access::Public, 7, 2);
        entity.set_slot(0, Access::Owner, 7, 3);
        assert_eq!(LEVELS.map(|access| entity.state_for(access).fields()[0]), [0, 0, 7]);
        assert_eq!(LEVELS.map(|access| entity.changed_at(access)), [3; 3]);
    }
}
