//! A lockstep frame, which holds the inputs of one step of the game and the server's own events.
//! A client and the server's referee run the same type.

mod reader;

use std::sync::Arc;
use std::time::Duration;

#[doc(hidden)]
pub use reader::FrameReader;

use crate::inputs::{self, Actor, Entry};
use crate::wire::{self, Agreement, Presence};
use crate::{FrameIndex, Malformed, PlayerId, SeatId, ZoneId};

/// One step of the game, the same for every seat.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The frame's number, counted from 1.
    pub index: FrameIndex,
    /// The game time that this frame adds, in whole microseconds.
    pub step: Duration,
    /// The sum of all steps so far, this one included.
    pub time: Duration,
    /// A random seed, which is new for each frame.
    pub seed: u32,
    /// Whether the room compares the clients' checksums after this frame.
    pub checked: bool,
    /// The server's own events. Apply them before the inputs.
    pub events: Vec<FrameEvent>,
    packed: Arc<[u8]>,
}

impl Frame {
    /// The [packed](inputs) entries, which include the inputs that were skipped.
    #[doc(hidden)]
    pub fn packed(&self) -> &[u8] {
        &self.packed
    }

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
    /// The seat that sent the input: the actor's own seat, or the actor's host.
    pub sender: SeatId,
    /// The kind of input, as the game defines it.
    pub kind: u32,
    /// The input's data, as its sender gave it.
    pub data: &'a [u8],
}

/// An event that the server put into a frame. No client can forge one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FrameEvent {
    /// The game starts. This is the first event of frame 1.
    #[non_exhaustive]
    Start {
        /// Each seat's loadout, or `None` for a seat that was not ready.
        loadouts: Vec<Option<Vec<u8>>>,
    },
    /// A newcomer has got a seat: the one after the last so far, or one that another player had.
    /// It is *joining* until it has sent its loadout and caught up.
    #[non_exhaustive]
    Seated {
        seat: SeatId,
        player: Seat,
        /// The seat's data as JSON, if it has any.
        data: Option<String>,
        /// The newcomer goes on with the character of the seat's last player.
        takes_over: bool,
    },
    /// A newcomer, or a seat that was not ready at the start, has become ready, with this payload.
    #[non_exhaustive]
    Loadout { seat: SeatId, payload: Vec<u8> },
    /// A seat went away or offline, left, or came back.
    #[non_exhaustive]
    Presence { seat: SeatId, presence: Presence },
    /// From this frame on, `host` moves the character of `seat`. The host is another seat that runs
    /// the AI, or nobody, or `seat` itself once its player is back.
    #[non_exhaustive]
    CharacterHost { seat: SeatId, host: Option<SeatId> },
    /// From this frame on, `host` moves the monsters of a group. Frame 1 names the first hosts.
    #[non_exhaustive]
    MonsterHost { group: u32, host: Option<SeatId> },
    /// The room has its verdict. This is the last event of the last frame.
    #[non_exhaustive]
    Verdict {
        agreement: Agreement,
        /// The report that was accepted. It is empty if the verdict is disputed or unconfirmed.
        result: Vec<u8>,
        /// The seats that reported something else.
        dissenters: Vec<SeatId>,
        /// This is false if the server's store is failing. The backend may then never hear of the
        /// result.
        stored: bool,
    },
}

/// The player who has a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Seat {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
}

impl Seat {
    #[doc(hidden)]
    pub fn from_roster(roster: &wire::Roster) -> Vec<Self> {
        roster.seats.iter().copied().map(Self::read).collect()
    }

    /// Puts a newcomer into `roster`, which has at most `most` seats. Returns its seat and itself.
    #[doc(hidden)]
    pub fn from_seating(
        seating: &wire::Seating,
        roster: &mut wire::Roster,
        most: usize,
    ) -> Result<(SeatId, Self), Malformed> {
        let (index, seats) = (seating.seat as usize, &mut roster.seats);
        let player = seating.player.filter(|_| index <= seats.len() && index < most);
        let player = player.ok_or(Malformed("seating"))?;
        seats.resize(seats.len().max(index + 1), player);
        seats[index] = player;
        Ok((SeatId(index as u16), Self::read(player)))
    }

    fn read(wire::Seat { zone, player, side }: wire::Seat) -> Self {
        Self { zone: ZoneId(zone), player: PlayerId(player), side }
    }
}
