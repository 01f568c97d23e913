//! Who is in a room, as far as its log says.
//!
//! The roster is made from the log's first record, and only a [`RosterChange`] changes it. So a
//! reader of the log arrives at the same roster. What the log does not hold is in `seat.rs`.

use std::ops::Index;

use serde::{Deserialize, Serialize};
use tickshard_proto::wire::{self, End, EndReason, Presence};
use tickshard_proto::{PlayerId, RoomId, SeatId, ZoneId};

use crate::net::link::ClientVersion;

/// A part of the log that changes the roster.
pub enum RosterChange {
    /// A seat is ready. This is a record of its own.
    Loadout(wire::Loadout),
    /// A newcomer has a seat from `frame` on. This too is a record of its own.
    Seating { seating: wire::Seating, frame: u32 },
    /// A seat's presence is different from `frame` on. The record of that frame carries the change.
    Presence { change: wire::PresenceChange, frame: u32 },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RosterEntry {
    pub id: SeatId,
    pub occupant: wire::Seat,
    pub is_ready: bool,
    pub presence: Presence,
    /// The frame from which `presence` has held.
    pub since_frame: u32,
}

impl RosterEntry {
    fn new(id: SeatId, occupant: wire::Seat, since_frame: u32) -> Self {
        Self { id, occupant, is_ready: false, presence: Presence::Online, since_frame }
    }

    pub fn is_of(&self, (zone, player): (ZoneId, PlayerId)) -> bool {
        (self.occupant.zone, self.occupant.player) == (zone.0, player.0)
    }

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

#[derive(Clone)]
pub struct Roster {
    /// The first record, without its seats and without what only an arena's rules may know.
    header: wire::Roster,
    entries: Vec<RosterEntry>,
    /// What the room uses that a client of revision 0 cannot follow.
    new_feature: Option<&'static str>,
}

impl Roster {
    pub fn new(mut record: wire::Roster) -> Self {
        let entry = |(id, occupant)| RosterEntry::new(SeatId(id), occupant, 0);
        let entries = (0..).zip(std::mem::take(&mut record.seats)).map(entry).collect();
        // A client that knew the seed could foresee every random number of the rules.
        record
            .arena
            .iter_mut()
            .for_each(|setup| (setup.seed, setup.key, setup.map) = Default::default());
        let has_data = !record.data.is_empty() || record.seat_data_count > 0;
        let new_feature = (has_data && record.arena.is_none()).then_some("data");
        let header = wire::Roster { data: String::new(), seat_data_count: 0, ..record };
        Self { header, entries, new_feature }
    }

    pub fn apply(&mut self, change: &RosterChange) {
        match change {
            RosterChange::Loadout(loadout) => self.entries[loadout.seat as usize].is_ready = true,
            RosterChange::Seating { seating, frame } => {
                let (id, occupant) =
                    (SeatId(seating.seat as u16), seating.player.unwrap_or_default());
                let entry = RosterEntry::new(id, occupant, *frame);
                match self.entries.get_mut(id.index()) {
                    Some(last) => *last = entry,
                    None => self.entries.push(entry),
                }
                self.note_new_feature("newcomers");
            }
            RosterChange::Presence { change, frame } => {
                let entry = &mut self.entries[change.seat as usize];
                (entry.presence, entry.since_frame) = (change.presence(), *frame);
            }
        }
    }

    /// Takes the entries of a checkpoint.
    pub fn restore(&mut self, entries: Vec<RosterEntry>) {
        self.entries = entries;
    }

    pub fn room(&self) -> RoomId {
        RoomId(self.header.room)
    }

    pub fn entries(&self) -> &[RosterEntry] {
        &self.entries
    }

    /// Whether every seat is offline or has left.
    pub fn is_deserted(&self) -> bool {
        !self.entries.iter().any(|entry| entry.is_awaited() || entry.presence == Presence::Joining)
    }

    /// Makes the record that begins the log of a client which does not read the room's own.
    pub fn record_for_clients(&self) -> wire::Roster {
        let seats = self.entries.iter().map(|entry| entry.occupant).collect();
        wire::Roster { seats, ..self.header.clone() }
    }

    /// From now on, the room refuses a client that cannot follow `feature`.
    pub fn note_new_feature(&mut self, feature: &'static str) {
        self.new_feature.get_or_insert(feature);
    }

    pub fn has_new_feature(&self) -> bool {
        self.new_feature.is_some()
    }

    pub fn check_revision(&self, revision: u8) -> Result<(), End> {
        let Some(feature) = self.new_feature.filter(|_| revision == 0) else { return Ok(()) };
        let detail =
            format!("the room has {feature}, which this client's library is too old to follow");
        Err(End::new(EndReason::UnsupportedVersion, detail))
    }

    /// Refuses a client that is too old, or of another version of the game if the room names one.
    pub fn check_client(&self, client: ClientVersion<'_>) -> Result<(), End> {
        let (ours, theirs) = (&self.header.game_version, client.game);
        if ours.is_empty() || ours == theirs {
            return self.check_revision(client.revision);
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
        let client = |game| ClientVersion { game, revision: 0 };
        assert_eq!(named.check_client(client("2")), Ok(()));
        assert_eq!(
            named.check_client(client("")).unwrap_err().reason(),
            EndReason::WrongGameVersion
        );
        assert_eq!(roster(&[0]).check_client(client("3")), Ok(()));
    }
}
