//! What a lockstep room tells a game.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::inputs::{self, Entry};

use super::{Agreement, EndReason, Presence, Skip};
use crate::{FrameIndex, PlayerId, SeatId, ZoneId};

/// Something that happened in a room, in order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The first event: who plays, by seat.
    #[non_exhaustive]
    Joined { seats: Vec<Seat> },
    /// While the room waits: how far each seat is, whenever that changes.
    #[non_exhaustive]
    Lobby { seats: Vec<Loading> },
    /// While the room waits: a seat is ready, with this payload. Only those who are ready get it.
    #[non_exhaustive]
    Loadout { seat: SeatId, payload: Vec<u8> },
    /// The next frame to run.
    Frame(Frame),
    /// This client's input will be in no frame that it gets.
    #[non_exhaustive]
    InputSkipped { input: InputId, why: Skip },
    /// The last event.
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

/// One step of the game, the same for every seat.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// Counted from 1.
    pub index: FrameIndex,
    /// The game time that it adds, in whole microseconds.
    pub step: Duration,
    /// The sum of all steps so far, this one included.
    pub time: Duration,
    /// Fresh for each frame.
    pub seed: u32,
    /// What the server itself says, to be applied before the inputs.
    pub events: Vec<FrameEvent>,
    pub(super) packed: Arc<[u8]>,
}

impl Frame {
    /// The inputs, in the order in which every client must apply them.
    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        inputs::unpack(&self.packed).filter_map(|entry| match entry {
            Ok((actor, Entry::Landed { kind, data })) => Some(Input { actor, kind, data }),
            _ => None,
        })
    }
}

/// An input in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input<'a> {
    /// The seat whose character acts.
    pub actor: SeatId,
    /// As the game defines it.
    pub kind: u32,
    /// As its sender gave it.
    pub data: &'a [u8],
}

/// The server's own part of a frame. No client can forge one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FrameEvent {
    /// Opens frame 1.
    #[non_exhaustive]
    Start {
        /// By seat; `None` for one that was not ready.
        loadouts: Vec<Option<Vec<u8>>>,
    },
    /// A seat that was not ready at the start is now, with this payload.
    #[non_exhaustive]
    Loadout { seat: SeatId, payload: Vec<u8> },
    /// A seat went offline or came back.
    #[non_exhaustive]
    Presence { seat: SeatId, presence: Presence },
    /// Closes the last frame.
    #[non_exhaustive]
    Verdict {
        agreement: Agreement,
        /// The report that stands; empty when disputed.
        result: Vec<u8>,
        /// The seats that reported something else.
        dissenters: Vec<SeatId>,
    },
}
