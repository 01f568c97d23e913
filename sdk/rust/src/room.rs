//! What the clients of both kinds of room have in common: their interface to the network, the
//! roster's seats, and the lobby.

pub use tickshard_proto::frame::Seat;
use tickshard_proto::wire::{LOBBY_ABSENT, LOBBY_READY};

use crate::{SecondStream, Time};

/// The interface between a room's client and the network, for a game that has sockets of its own.
///
/// Send what [`transmit`](Self::transmit) gives to the client's `server` over UDP, and pass what
/// comes back to [`receive`](Self::receive).
pub trait RoomClient: Sealed {
    /// Takes a datagram, which it decrypts in place. Anything that the room did not send is
    /// ignored.
    fn receive(&mut self, now: Time, datagram: &mut [u8]);

    /// Replaces `datagram` with the next one to send, or returns false if none is due. Call it
    /// until it returns false, after sending inputs or commands and at least once a tick.
    fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool;

    /// The stream that replaces UDP where that is blocked. It is `None` once the client has no
    /// link.
    fn stream(&mut self) -> Option<&mut SecondStream>;

    /// Takes bytes that were read from the [`stream`](Self::stream)'s connection, in pieces of any
    /// size.
    fn receive_stream(&mut self, now: Time, bytes: &[u8]);

    /// Lets a drain move the room to another host. Call it before the first `transmit`, and from then
    /// on send datagrams and open streams to whatever [`destination`](Self::destination) is.
    fn follow_moves(&mut self);

    /// The room's host name or IP address, and port. It is `None` once the client has no link.
    fn destination(&self) -> Option<&str>;
}

/// Other crates cannot name this trait, so they cannot implement [`RoomClient`], and that can gain
/// methods.
pub trait Sealed {}
impl Sealed for crate::arena::ArenaClient {}
impl Sealed for crate::lockstep::LockstepClient {}

/// How far a seat has got while the room waits to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loading {
    /// The seat's client has not joined.
    Absent,
    /// The client has joined, and has loaded this much.
    Percent(u8),
    /// The client has sent its loadout.
    Ready,
}

/// Turns the lobby that the room repeats in its statuses into one event for each change.
#[derive(Default)]
pub(crate) struct Lobby {
    seats: Vec<Loading>,
    changed: bool,
}

impl Lobby {
    /// Takes the lobby of a status. An empty one, as in most statuses, means no change.
    pub fn update(&mut self, lobby: &[u8]) {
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
