//! What both kinds of room tell a game while they wait.

use tickshard_proto::wire::{self, LOBBY_ABSENT, LOBBY_READY};

use crate::{PlayerId, ZoneId};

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
