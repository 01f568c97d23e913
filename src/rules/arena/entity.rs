//! The things in an arena, and who may know what of them.

use std::collections::VecDeque;

use glam::Vec3;
use tickshard_proto::snapshot::{FIELDS, State};

use crate::rules::{EntityId, Position, SeatId};

/// One of an entity's sixteen numbers, and who is sent it. Those who are not see 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    index: usize,
    circle: Circle,
}

/// Each holds the ones after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Circle {
    Public,
    Side,
    Owner,
}

impl Field {
    /// For all who see the entity. The lowest indices are the cheapest to send.
    pub const fn public(index: usize) -> Self {
        Self::new(index, Circle::Public)
    }

    /// For the entity's side.
    pub const fn side(index: usize) -> Self {
        Self::new(index, Circle::Side)
    }

    /// For the entity's owner alone.
    pub const fn owner(index: usize) -> Self {
        Self::new(index, Circle::Owner)
    }

    /// Where a client finds it.
    pub const fn index(self) -> usize {
        self.index
    }

    const fn new(index: usize, circle: Circle) -> Self {
        assert!(index < FIELDS, "an entity has the fields 0 to 15");
        Self { index, circle }
    }
}

/// What shots hit, around an entity's position.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Shape {
    /// Shots pass through it.
    #[default]
    None,
    /// With this radius.
    Sphere(f32),
    /// It reaches this far each way along x, y and z, and does not turn.
    Box([f32; 3]),
}

/// Who has an entity in view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Relevance {
    /// Those who are near it.
    #[default]
    Near,
    /// Everyone, such as for a score or a flag.
    Always,
    /// Its own side, and those of others who are near it.
    OwnSide,
    /// Only those of its own side who are near it, such as for a trap or a player in hiding.
    Hidden,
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
}

impl Spawn {
    /// Of a game-defined kind, with no owner, side or shape.
    pub fn new(kind: u32, position: impl Into<Position>) -> Self {
        let (shape, relevance) = Default::default();
        Self { kind, position: position.into(), owner: None, side: None, shape, relevance }
    }

    /// Owned by a seat, and on its side unless another is given.
    pub fn owner(self, seat: SeatId) -> Self {
        Self { owner: Some(seat), ..self }
    }

    /// On a side.
    pub fn side(self, side: u32) -> Self {
        Self { side: Some(side), ..self }
    }

    /// With a shape to hit.
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// In view of these.
    pub fn relevance(self, relevance: Relevance) -> Self {
        Self { relevance, ..self }
    }
}

/// Where an entity was at the end of a tick.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub position: Vec3,
    pub shape: Shape,
    pub jumps: i32,
}

/// Something in an arena. It is changed through its [`Arena`](super::Arena).
pub struct Entity {
    pub(super) id: EntityId,
    pub(super) state: State,
    circles: [Circle; FIELDS],
    /// By circle: the last tick in which something changed that it is sent. So not even the time of a
    /// private change gets out.
    changed: [u32; 3],
    pub(super) shape: Shape,
    pub(super) relevance: Relevance,
    /// The newest first, from when it first had a shape.
    pub(super) trail: VecDeque<Footprint>,
    /// The tick at which its last contest was decided.
    pub(super) claimed_at: u32,
    /// The seat that controls it.
    pub(super) pilot: Option<SeatId>,
}

impl Entity {
    pub(super) fn new(id: EntityId, state: State, relevance: Relevance, tick: u32) -> Self {
        Self {
            id,
            state,
            circles: [Circle::Public; FIELDS],
            changed: [tick; 3],
            shape: Shape::None,
            relevance,
            trail: VecDeque::new(),
            claimed_at: 0,
            pilot: None,
        }
    }

    /// It is the same for every client, and for as long as the entity lasts.
    pub fn id(&self) -> EntityId {
        self.id
    }

    /// As it was spawned.
    pub fn kind(&self) -> u32 {
        self.state.kind()
    }

    /// As it was spawned.
    pub fn owner(&self) -> Option<SeatId> {
        self.state.owner()
    }

    /// As it was spawned.
    pub fn side(&self) -> Option<u32> {
        self.state.side()
    }

    /// To a hundredth of a unit, just as clients get it.
    pub fn position(&self) -> Position {
        self.state.position().into()
    }

    /// In degrees, to a tenth.
    pub fn facing(&self) -> f32 {
        self.state.facing()
    }

    /// 0 until it is set.
    pub fn get(&self, field: Field) -> i32 {
        self.state.fields()[field.index]
    }

    pub(super) fn set(&mut self, field: Field, value: i32, tick: u32) {
        let before = (self.get(field), self.circles[field.index]);
        (self.state.fields_mut()[field.index], self.circles[field.index]) = (value, field.circle);
        if before != (value, field.circle) {
            // Whoever was sent a value has to hear that it is gone.
            self.touch(if before.0 == 0 { field.circle } else { field.circle.min(before.1) }, tick);
        }
    }

    pub(super) fn touch(&mut self, circle: Circle, tick: u32) {
        self.changed[circle as usize..].fill(tick);
    }

    pub(super) fn footprint(&self) -> Footprint {
        Footprint { position: self.position().into(), shape: self.shape, jumps: self.state.jumps() }
    }

    /// The innermost circle that a seat of `side` is in.
    pub(crate) fn circle_of(&self, seat: SeatId, side: u32) -> Circle {
        match () {
            () if self.owner() == Some(seat) => Circle::Owner,
            () if self.side() == Some(side) => Circle::Side,
            () => Circle::Public,
        }
    }

    pub(crate) fn changed_for(&self, circle: Circle) -> u32 {
        self.changed[circle as usize]
    }

    pub(crate) fn shown_to(&self, circle: Circle) -> State {
        let mut state = self.state;
        for (value, &needed) in state.fields_mut().iter_mut().zip(&self.circles) {
            *value = if needed <= circle { *value } else { 0 };
        }
        state
    }
}
