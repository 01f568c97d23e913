//! What a lockstep room tells a game beside its frames.

use super::{EndReason, Skip};
use crate::{PlayerId, RoomId, SeatId, ZoneId};

/// Something that happened in a room, in order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The first event. No frame comes before it has been taken.
    #[non_exhaustive]
    Joined {
        room: RoomId,
        /// Empty if the room takes any.
        game_version: String,
        frame_hz: u32,
        /// A monster's group is its id modulo this.
        monster_groups: u32,
        /// Who plays, by seat.
        seats: Vec<Seat>,
    },
    /// While the room waits: how far each seat is, whenever that changes.
    #[non_exhaustive]
    Lobby { seats: Vec<Loading> },
    /// While the room waits: a seat is ready, with this payload. Only those who are ready get it.
    #[non_exhaustive]
    Loadout { seat: SeatId, payload: Vec<u8> },

    /// This client's input will be in no frame that it gets.
    #[non_exhaustive]
    InputSkipped { input: InputId, why: Skip },
    /// The last event. It comes once every frame has been taken.
    #[non_exhaustive]
    Ended { reason: EndReason, detail: String },
}

/// Who has a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Seat {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
}

/// How far a seat is while the room waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loading {
    /// It has not joined.
    Absent,
    /// It has joined, and loaded this much.
    Percent(u8),
    /// It has sent its loadout.
    Ready,
}

/// One of this client's inputs. They count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u64);
