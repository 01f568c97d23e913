//! The events that a lockstep room's client gives to the game, apart from its frames.

use tickshard_proto::inputs::Skip;
use tickshard_proto::wire::EndReason;

use crate::room::{Loading, Seat};
use crate::{RoomId, SeatId};

/// Something that happened in a room. Events come in order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The client has joined. This is the first event, and no frame comes until it has been taken.
    #[non_exhaustive]
    Joined {
        room: RoomId,
        /// The room's version of the game. It is empty if the room accepts any.
        game_version: String,
        frame_hz: u32,
        /// A monster's group is its id modulo this.
        monster_groups: u32,
        /// Who plays, by seat.
        seats: Vec<Seat>,
    },
    /// How far each seat has loaded. It comes at each change while the room waits to start.
    #[non_exhaustive]
    Lobby { seats: Vec<Loading> },
    /// A seat has become ready, with this payload, while the room waits to start. Only seats that
    /// are ready themselves get this event.
    #[non_exhaustive]
    Loadout { seat: SeatId, payload: Vec<u8> },
    /// One of this client's inputs will not be in any frame that it gets.
    #[non_exhaustive]
    InputSkipped { input: InputId, why: Skip },
    /// The room has ended for this client. This is the last event, and comes once every frame has
    /// been taken.
    #[non_exhaustive]
    Ended { reason: EndReason, detail: String },
}

/// The id of one of this client's inputs. Ids count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u64);
