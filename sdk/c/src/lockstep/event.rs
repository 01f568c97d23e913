//! What a lockstep room tells a game beside its frames.

use tickshard_client::SeatId;
use tickshard_client::lockstep::{self as client, Event};

use crate::lent::Loan;
use crate::room::{Lobby, RoomEnd, Seat};
use crate::values::{Bytes, Text};

/// Something that happened in a lockstep room, in order.
#[repr(C, u32)]
pub enum LockstepEvent {
    /// The first event. No frame comes before it has been taken.
    Joined(LockstepRoster) = 1,
    /// While the room waits: a seat has joined, loaded more, or got ready.
    Lobby(Lobby) = 2,
    /// While the room waits: a seat is ready. Only those who are ready get it.
    Loadout(Loadout) = 3,
    /// One of this client's inputs will be in no frame that it gets.
    InputSkipped(SkippedInput) = 4,
    /// The last event. It comes once every frame has been taken.
    Ended(RoomEnd) = 5,
}

/// A lockstep room, and who plays in it.
#[repr(C)]
pub struct LockstepRoster {
    /// The room's id.
    room: u64,
    /// Empty if the room takes any. A replay cannot turn another version away, so check it.
    game_version: Text,
    /// Frames a second.
    frame_hz: u32,
    /// A monster's group is its id modulo this.
    monster_groups: u32,
    /// Who plays, by seat.
    seats: *const Seat,
    seats_count: usize,
}

/// What a seat said ready with.
#[repr(C)]
pub struct Loadout {
    /// Whose.
    seat: u16,
    /// As its sender gave it.
    payload: Bytes,
    reserved: u64,
}

impl Loadout {
    pub(super) fn lend(loan: &Loan, seat: SeatId, payload: &[u8]) -> Self {
        Self { seat: seat.0, payload: loan.bytes(payload), reserved: 0 }
    }
}

/// Why an input is in no frame.
#[repr(u32)]
pub enum Skip {
    /// For a reason that this client does not know.
    Unknown = 0,
    /// A newer replaceable input of its kind and actor was queued with it.
    Superseded = 1,
    /// Its data is over 512 bytes.
    TooLarge = 2,
    /// It was for an actor that its sender does not host.
    ForeignActor = 3,
    /// Its seat had not said ready.
    NotReady = 4,
    /// It was for its sender's own character, while that was in other hands.
    Away = 5,
    /// Its kind is not among those that the room's type allows.
    KindNotAllowed = 6,
    /// The room or the link ended first.
    Ended = 255,
}

/// An input that is in no frame.
#[repr(C)]
pub struct SkippedInput {
    /// The id that sending it gave.
    input: u64,
    /// Why.
    why: Skip,
}

impl LockstepEvent {
    /// `None` for one that the ABI does not have.
    pub(super) fn lend(loan: &Loan, event: Event) -> Option<Self> {
        Some(match event {
            Event::Joined { room, game_version, frame_hz, monster_groups, seats, .. } => {
                let (seats, seats_count) = Seat::lend(loan, &seats);
                Self::Joined(LockstepRoster {
                    room: room.0,
                    game_version: loan.text(&game_version),
                    frame_hz,
                    monster_groups,
                    seats,
                    seats_count,
                })
            }
            Event::Lobby { seats, .. } => Self::Lobby(Lobby::lend(loan, &seats)),
            Event::Loadout { seat, payload, .. } => {
                Self::Loadout(Loadout::lend(loan, seat, &payload))
            }
            Event::InputSkipped { input, why, .. } => {
                Self::InputSkipped(SkippedInput { input: input.0, why: why.into() })
            }
            Event::Ended { reason, detail, .. } => {
                Self::Ended(RoomEnd::lend(loan, reason, &detail))
            }
            _ => return None,
        })
    }
}

impl From<client::Skip> for Skip {
    fn from(skip: client::Skip) -> Self {
        match skip {
            client::Skip::Superseded => Self::Superseded,
            client::Skip::TooLarge => Self::TooLarge,
            client::Skip::ForeignActor => Self::ForeignActor,
            client::Skip::NotReady => Self::NotReady,
            client::Skip::Away => Self::Away,
            client::Skip::KindNotAllowed => Self::KindNotAllowed,
            client::Skip::Ended => Self::Ended,
            _ => Self::Unknown,
        }
    }
}
