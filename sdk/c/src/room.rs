//! What both kinds of room tell a game.

use tickshard_client::SeatId;
use tickshard_client::lockstep as client;

use crate::lent::Loan;
use crate::values::{Bool, EndReason, Presence, Text, micros};

/// Who has a seat.
#[repr(C)]
pub struct Seat {
    /// The player's id within its zone.
    player: u64,
    /// The player's zone.
    zone: u32,
    /// Seats of one side play together.
    side: u32,
    reserved: u64,
}

impl Seat {
    pub(crate) fn lend(loan: &Loan, seats: &[client::Seat]) -> (*const Self, usize) {
        loan.array(seats.iter().map(|&seat| seat.into()))
    }
}

impl From<client::Seat> for Seat {
    fn from(seat: client::Seat) -> Self {
        Self { player: seat.player.0, zone: seat.zone.0, side: seat.side, reserved: 0 }
    }
}

/// How far a seat is while the room waits.
#[repr(C)]
pub struct SeatLoading {
    /// It has joined.
    present: Bool,
    /// It has sent its loadout.
    ready: Bool,
    /// How much it has loaded: 100 once it is ready.
    percent: u8,
    reserved: u64,
}

/// While the room waits: how far each seat is, whenever that changes.
#[repr(C)]
pub struct Lobby {
    /// By seat.
    seats: *const SeatLoading,
    seats_count: usize,
}

impl Lobby {
    pub(crate) fn lend(loan: &Loan, seats: &[client::Loading]) -> Self {
        let (seats, seats_count) = loan.array(seats.iter().map(|loading| {
            let (present, ready, percent) = match *loading {
                client::Loading::Percent(percent) => (1, 0, percent),
                client::Loading::Ready => (1, 1, 100),
                _ => (0, 0, 0),
            };
            SeatLoading { present, ready, percent, reserved: 0 }
        }));
        Self { seats, seats_count }
    }
}

/// A seat went, came back, or has a newcomer who is joining. Every seat is online until one of these says otherwise.
#[repr(C)]
pub struct PresenceChange {
    /// Whose.
    seat: u16,
    /// What it is now.
    presence: Presence,
}

impl PresenceChange {
    pub(crate) fn new(seat: SeatId, presence: client::Presence) -> Self {
        Self { seat: seat.0, presence: presence as u32 }
    }
}

/// The end of a room, or of this client's part in it.
#[repr(C)]
pub struct RoomEnd {
    /// Why.
    reason: EndReason,
    /// The same in words, for a log.
    detail: Text,
}

impl RoomEnd {
    pub(crate) fn lend(loan: &Loan, reason: client::EndReason, detail: &str) -> Self {
        Self { reason: reason as u32, detail: loan.text(detail) }
    }
}

/// How the link to a room is doing.
#[repr(C)]
#[derive(Default)]
pub struct LinkSignal {
    /// Since the room was last heard. One that is in reach is heard at least once a second.
    silence_us: u64,
    /// Smoothed, and with the wait for the room's next tick.
    round_trip_us: u64,
    /// The link goes over a stream, and not over UDP.
    on_stream: Bool,
    reserved: u64,
}

impl From<tickshard_client::Signal> for LinkSignal {
    fn from(signal: tickshard_client::Signal) -> Self {
        Self {
            silence_us: micros(signal.silence),
            round_trip_us: micros(signal.round_trip),
            on_stream: signal.on_stream.into(),
            reserved: 0,
        }
    }
}
