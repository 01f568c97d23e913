//! What the matchmaker knows of a room that it may send more players to. The room's host keeps it in
//! the store as JSON, so a name here never changes its meaning.

use serde::{Deserialize, Serialize};
use tickshard_proto::{RoomId, wire};

use super::code::Code;
use super::entries::Values;
use crate::config::Rating;
use crate::messages::Identity;
use crate::room::Occupant;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub room_type: String,
    pub access: Access,
    pub values: Values,
    pub sides: u32,
    pub seats: u32,
    /// The players who have a right to their seats.
    pub occupants: Vec<Occupant>,
    /// The latest players who have joined a queue's room, and whom it does not get again.
    pub joined: Vec<Identity>,
    /// Its rules have locked it, it has its result, or its host drains.
    pub is_locked: bool,
    /// JSON from its rules, or empty for none.
    pub published: String,
}

/// Who gets a room's empty seats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Public,
    Private(Code),
    /// The entries of a queue. `rating` is the mean of the room's first players.
    Backfill {
        queue: String,
        rating: Rating,
    },
}

impl Listing {
    pub fn code(&self) -> Option<Code> {
        if let Access::Private(code) = self.access { Some(code) } else { None }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RoomQuery {
    pub room_type: String,
    /// Only rooms that have these values are listed.
    pub values: Values,
    pub after: RoomId,
    pub limit: usize,
    pub is_clients: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RoomPage {
    pub rooms: Vec<ListedRoom>,
    pub next: Option<RoomId>,
}

#[derive(Serialize, Deserialize)]
pub struct ListedRoom {
    pub room: RoomId,
    pub values: Values,
    pub players: u32,
    pub seats: u32,
    pub is_locked: bool,
    pub published: String,
}

impl From<ListedRoom> for wire::ListedRoom {
    fn from(ListedRoom { room, values, players, seats, is_locked, published }: ListedRoom) -> Self {
        Self { room: room.0, values, players, seats, locked: is_locked, published }
    }
}
