//! A frame: the inputs of one step, and the server's own events.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::inputs::{self, Entry};

use super::{Actor, Agreement, Presence};
use crate::{FrameIndex, SeatId};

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
    /// The room compares the clients' [checksums](super::LockstepClient::report_checksum) after it.
    pub checked: bool,
    /// What the server itself says, to be applied before the inputs.
    pub events: Vec<FrameEvent>,
    pub(super) packed: Arc<[u8]>,
}

impl Frame {
    /// The inputs, in the order in which every client must apply them.
    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        inputs::unpack(&self.packed).filter_map(|entry| match entry {
            Ok((sender, Entry::Landed { actor, kind, data })) => {
                Some(Input { actor, sender, kind, data })
            }
            _ => None,
        })
    }
}

/// An input in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input<'a> {
    /// Who acts.
    pub actor: Actor,
    /// The actor's own seat, or its host.
    pub sender: SeatId,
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
    /// A seat went away or offline, left, or came back.
    #[non_exhaustive]
    Presence { seat: SeatId, presence: Presence },
    /// From this frame on, `host` moves the character of `seat`: another seat with its AI, nobody, or
    /// `seat` itself again.
    #[non_exhaustive]
    CharacterHost { seat: SeatId, host: Option<SeatId> },
    /// From this frame on, `host` moves the monsters of a group. Frame 1 names the first hosts.
    #[non_exhaustive]
    MonsterHost { group: u32, host: Option<SeatId> },
    /// Closes the last frame.
    #[non_exhaustive]
    Verdict {
        agreement: Agreement,
        /// The report that stands; empty when disputed or unconfirmed.
        result: Vec<u8>,
        /// The seats that reported something else.
        dissenters: Vec<SeatId>,
        /// False if the server's store is failing, and the backend may never hear of it.
        stored: bool,
    },
}
