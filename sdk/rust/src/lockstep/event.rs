//! The events that a lockstep room's client gives to the game, apart from its frames.

use std::time::Duration;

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
        /// The players that the room was created with, by seat.
        seats: Vec<Seat>,
        /// The room's data as JSON, if it has any.
        data: Option<String>,
        /// The same for each seat.
        seat_data: Vec<Option<String>>,
    },
    /// A newcomer has got a seat while the room waits to start. That is the seat after the last so
    /// far, or one that another player had. A later newcomer is a [`FrameEvent`](super::FrameEvent).
    #[non_exhaustive]
    Seated { seat: SeatId, player: Seat, data: Option<String> },
    /// The room was paused or resumed, or the votes for a pause have changed. This comes once the
    /// frames before it have been taken.
    #[non_exhaustive]
    Pause {
        paused: bool,
        /// The backend has asked for this pause, so votes cannot end it.
        by_backend: bool,
        /// The seats that vote for a pause.
        voters: Vec<SeatId>,
        /// What is left of the room's budget for pauses.
        left: Duration,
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
