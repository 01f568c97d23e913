//! Who is in a room, as far as its log says.
//!
//! The roster is made from the log's first record, and only a [`RosterChange`] changes it. So a
//! reader of the log arrives at the same roster. What the log does not hold is in `seat.rs`.

use std::ops::Index;

use tickshard_proto::SeatId;
use tickshard_proto::wire::{self, End, EndReason, Presence};

/// A part of the log that changes the roster.
pub enum RosterChange {
    /// A seat is ready. This is a record of its own.
    Loadout(wire::Loadout),
    /// A seat's presence is different from `frame` on. The record of that frame carries the change.
    Presence { change: wire::PresenceChange, frame: u32 },
}

#[derive(Clone, Copy)]
pub struct RosterEntry {
    pub id: SeatId,
    pub occupant: wire::Seat,
    pub is_ready: bool,
    pub presence: Presence,
    /// The frame from which `presence` has held.
    pub since_frame: u32,
}

impl RosterEntry {
    pub fn side(&self) -> u32 {
        self.occupant.side
    }

    pub fn is_online(&self) -> bool {
        self.presence == Presence::Online
    }

    /// Whether the room waits for this seat to report, and to hear the verdict.
    pub fn is_awaited(&self) -> bool {
        matches!(self.presence, Presence::Online | Presence::Away | Presence::Dropped)
    }
}

pub struct Roster {
    /// The first record, without its seats and without an arena's seed.
    header: wire::Roster,
    entries: Vec<RosterEntry>,
}

impl Roster {
    pub fn new(mut record: wire::Roster) -> Self {
        let entry = |(id, occupant)| RosterEntry {
            id: SeatId(id),
            occupant,
            is_ready: false,
            presence: Presence::Online,
            since_frame: 0,
        };
        let entries = (0..).zip(std::mem::take(&mut record.seats)).map(entry).collect();
        // A client that knew the seed could foresee every random number of the rules.
        record.arena.iter_mut().for_each(|setup| setup.seed = 0);
        Self { header: record, entries }
    }

    pub fn apply(&mut self, change: &RosterChange) {
        match change {
            RosterChange::Loadout(loadout) => self.entries[loadout.seat as usize].is_ready = true,
            RosterChange::Presence { change, frame } => {
                let entry = &mut self.entries[change.seat as usize];
                (entry.presence, entry.since_frame) = (change.presence(), *frame);
            }
        }
    }

    pub fn entries(&self) -> &[RosterEntry] {
        &self.entries
    }

    /// Whether every seat is offline or has left.
    pub fn is_deserted(&self) -> bool {
        !self.entries.iter().any(RosterEntry::is_awaited)
    }

    /// Makes the record that begins the log of a client which does not read the room's own.
    pub fn record_for_clients(&self) -> wire::Roster {
        let seats = self.entries.iter().map(|entry| entry.occupant).collect();
        wire::Roster { seats, ..self.header.clone() }
    }

    /// Refuses a client of another version of the game, if the room names one.
    pub fn check_game_version(&self, theirs: &str) -> Result<(), End> {
        let ours = &self.header.game_version;
        if ours.is_empty() || ours == theirs {
            return Ok(());
        }
        let detail =
            format!("the room is for game version \"{ours}\", and this client has \"{theirs}\"");
        Err(End::new(EndReason::WrongGameVersion, detail))
    }
}

impl Index<SeatId> for Roster {
    type Output = RosterEntry;

    fn index(&self, seat: SeatId) -> &RosterEntry {
        &self.entries[seat.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::{presence, roster, roster_record};

    #[test]
    fn a_room_is_deserted_once_no_seat_is_waited_for() {
        let mut roster = roster(&[0, 1]);
        roster.apply(&presence(0, Presence::Left));
        roster.apply(&presence(1, Presence::Away));
        assert!(!roster.is_deserted());
        roster.apply(&presence(1, Presence::Offline));
        assert!(roster.is_deserted());
    }

    #[test]
    fn clients_get_the_first_record_without_the_seed() {
        let with_seed = |seed| wire::Roster {
            arena: Some(wire::ArenaSetup { seed, rewind_ms: 100, ..Default::default() }),
            ..roster_record(&[0, 1])
        };
        assert_eq!(Roster::new(with_seed(7)).record_for_clients(), with_seed(0));
    }

    #[test]
    fn only_a_room_that_names_a_version_refuses_the_others() {
        let named = Roster::new(wire::Roster { game_version: "2".into(), ..roster_record(&[0]) });
        assert_eq!(named.check_game_version("2"), Ok(()));
        assert_eq!(named.check_game_version("").unwrap_err().reason(), EndReason::WrongGameVersion);
        assert_eq!(roster(&[0]).check_game_version("3"), Ok(()));
    }
}
