//! What a lockstep room tells a game beside its frames.

use tickshard_client::SeatId;
use tickshard_client::lockstep::{self as client, Event};

use crate::lent::Loan;
use crate::room::{Lobby, RoomEnd, Seat};
use crate::values::{Bool, Bytes, Text, micros};

/// Something that happened in a lockstep room, in order.
#[repr(C, u32)]
pub enum LockstepEvent {
    /// The first event. No frame comes before it has been taken, and the room's data can be read from then on.
    Joined(LockstepRoster) = 1,
    /// While the room waits: a seat has joined, loaded more, or got ready.
    Lobby(Lobby) = 2,
    /// While the room waits: a seat is ready. Only those who are ready get it.
    Loadout(Loadout) = 3,
    /// One of this client's inputs will be in no frame that it gets.
    InputSkipped(SkippedInput) = 4,
    /// The last event. It comes once every frame has been taken.
    Ended(RoomEnd) = 5,
    /// While the room waits: a newcomer has got a seat. A later one is an event in a frame.
    Seated(Newcomer) = 6,
    /// The room was paused or resumed, or the votes have changed. It comes once the frames before it have been taken.
    Pause(PauseState) = 7,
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

/// A player who has got a seat after the lockstep room was created.
#[repr(C)]
pub struct Newcomer {
    /// The seat after the last so far, or one that another player had.
    seat: u16,
    /// It goes on with the character of the seat's last player. Before frame 1 there is no character.
    takes_over: Bool,
    /// Who it is.
    player: Seat,
    /// The seat's data as JSON, or empty if it has none.
    data: Text,
}

impl Newcomer {
    pub(super) fn lend(
        loan: &Loan,
        seat: SeatId,
        player: client::Seat,
        data: Option<&str>,
        takes_over: bool,
    ) -> Self {
        let data = loan.text(data.unwrap_or_default());
        Self { seat: seat.0, takes_over: takes_over.into(), player: player.into(), data }
    }
}

/// Whether a lockstep room is paused, and who wants it to be.
#[repr(C)]
pub struct PauseState {
    /// No frame comes until another of these says otherwise.
    paused: Bool,
    /// The backend has asked for this pause, so votes cannot end it.
    by_backend: Bool,
    /// What is left of the room's budget for pauses.
    left_us: u64,
    /// The seats that vote for a pause.
    voters: *const u16,
    voters_count: usize,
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
            Event::Seated { seat, player, data, .. } => {
                Self::Seated(Newcomer::lend(loan, seat, player, data.as_deref(), false))
            }
            Event::Pause { paused, by_backend, voters, left, .. } => {
                let (voters, voters_count) = loan.array(voters.iter().map(|seat| seat.0));
                Self::Pause(PauseState {
                    paused: paused.into(),
                    by_backend: by_backend.into(),
                    left_us: micros(left),
                    voters,
                    voters_count,
                })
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
