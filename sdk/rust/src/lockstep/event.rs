//! What a lockstep room tells a game beside its frames.

use super::{EndReason, Loading, Seat, Skip};
use crate::{RoomId, SeatId};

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

/// One of this client's inputs. They count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u64);
