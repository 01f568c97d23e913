//! What both kinds of room have in common: what they need of a network, and tell a game while they wait.

use tickshard_proto::wire::{self, LOBBY_ABSENT, LOBBY_READY};

use crate::{PlayerId, SecondStream, Time, ZoneId};

/// What a room's client needs of a network, for a game that has sockets of its own.
///
/// Send what [`transmit`](Self::transmit) gives to the client's `server` over UDP, and pass what comes back to
/// [`receive`](Self::receive).
pub trait RoomClient: Sealed {
    /// Takes a datagram, which it decrypts in place. Anything that the room did not send is ignored.
    fn receive(&mut self, now: Time, datagram: &mut [u8]);

    /// Replaces `datagram` with the next one to send, or returns false. Call it until it does, after sending
    /// inputs or commands and at least once a tick.
    fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool;

    /// What stands in for UDP where that is blocked, for as long as there is a link.
    fn stream(&mut self) -> Option<&mut SecondStream>;

    /// Takes bytes that were read from the [`stream`](Self::stream)'s connection, in pieces of any size.
    fn receive_stream(&mut self, now: Time, bytes: &[u8]);
}

/// It cannot be named outside this crate, so [`RoomClient`] can gain methods.
pub trait Sealed {}
impl Sealed for crate::arena::ArenaClient {}
impl Sealed for crate::lockstep::LockstepClient {}

/// Who has a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Seat {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
}

impl Seat {
    pub(crate) fn all_of(roster: &wire::Roster) -> Vec<Self> {
        let seat = |&wire::Seat { zone, player, side }| Self {
            zone: ZoneId(zone),
            player: PlayerId(player),
            side,
        };
        roster.seats.iter().map(seat).collect()
    }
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

#[derive(Default)]
pub(crate) struct Lobby {
    seats: Vec<Loading>,
    changed: bool,
}

impl Lobby {
    /// Takes the lobby of a status, which is empty in most.
    pub fn note(&mut self, lobby: &[u8]) {
        let seats = lobby.iter().map(|&byte| match byte {
            LOBBY_ABSENT => Loading::Absent,
            LOBBY_READY => Loading::Ready,
            percent => Loading::Percent(percent),
        });
        if !lobby.is_empty() && !seats.clone().eq(self.seats.iter().copied()) {
            (self.seats, self.changed) = (seats.collect(), true);
        }
    }

    pub fn take_change(&mut self) -> Option<Vec<Loading>> {
        std::mem::take(&mut self.changed).then(|| self.seats.clone())
    }
}
