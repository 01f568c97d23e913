//! Whether a room may move to another host, and why it stands still before and after that.

use tickshard_proto::MOVES_REVISION;

use super::lifecycle::Lifecycle;
use super::log::RoomLog;
use super::requests::Denied;
use super::seats::RoomSeats;
use super::spectators::Spectators;
use crate::net::link::LinkAcceptor;

/// A room that stands still runs no frame, and its age does not grow. A room that has just arrived can
/// be asked to move again, so both reasons can hold at once.
#[derive(Default)]
pub struct Standstill {
    /// The room adds nothing to its log, since another host may be about to go on with that.
    pub is_frozen: bool,
    /// A rebuilt room waits for up to so many more ticks, until its clients are back.
    hold_ticks: u32,
}

impl Standstill {
    pub fn hold(&mut self, ticks: u32) {
        self.hold_ticks = ticks;
    }

    pub fn is_on(&self) -> bool {
        self.is_frozen || self.hold_ticks > 0
    }

    /// Counts a tick, and returns whether the room stands still in it.
    pub fn skips_tick(&mut self, awaits_clients: impl FnOnce() -> bool) -> bool {
        if self.is_frozen {
            return true;
        }
        let is_held = self.hold_ticks > 0 && awaits_clients();
        self.hold_ticks = if is_held { self.hold_ticks - 1 } else { 0 };
        is_held
    }
}

/// Fails unless the room runs, and all its clients would follow it to another host.
pub fn check(
    lifecycle: &Lifecycle,
    log: &RoomLog,
    seats: &RoomSeats,
    spectators: &Spectators,
) -> Result<(), Denied> {
    let of_spectators = spectators.acceptors.iter().filter_map(LinkAcceptor::revision);
    let mut revisions = of_spectators.map(u32::from).chain(seats.oldest_revision(log.roster()));
    let why = if !lifecycle.is_running() {
        "it is not running"
    } else if log.is_replay_lost() {
        "its replay is lost"
    } else if seats.await_stranger(log.roster()) {
        "one of its players has yet to join"
    } else if revisions.any(|revision| revision < MOVES_REVISION.into()) {
        "one of its clients could not follow"
    } else {
        return Ok(());
    };
    Err(Denied::Immovable(why.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_ends_for_good_with_its_ticks_or_its_clients_and_a_freeze_uses_none_of_it() {
        let mut standstill = Standstill { is_frozen: true, hold_ticks: 2 };
        assert!(standstill.skips_tick(|| false));
        standstill.is_frozen = false;
        assert_eq!([true; 3].map(|awaits| standstill.skips_tick(|| awaits)), [true, true, false]);
        standstill.hold(5);
        assert_eq!([false, true].map(|awaits| standstill.skips_tick(|| awaits)), [false; 2]);
    }
}
