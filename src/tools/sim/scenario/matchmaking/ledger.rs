//! Follows what the store has of entries and rooms, and checks that all of it could be right.

use std::collections::{BTreeMap, BTreeSet};

use tickshard_proto::{EntryId, RoomId};

use crate::Config;
use crate::messages::Identity;
use crate::tools::sim::MemoryStore;
use crate::tools::sim::scenario::outcome::CheckResult;
use crate::world::command::{Entry, EntryState, RoomRequest, StoredEntry};

#[derive(Default)]
pub struct Ledger {
    pub ends: BTreeMap<EntryId, EntryState>,
    open: Vec<EntryId>,
    checked_rooms: BTreeSet<RoomId>,
    /// The entries that a new room was made for.
    in_new_rooms: BTreeSet<EntryId>,
    /// The rooms that each player's entries have got, or have asked for seats.
    pub rooms_of: BTreeSet<(Identity, RoomId)>,
    matched: BTreeSet<(Identity, RoomId)>,
    /// The codes of rooms and teams that players have heard, for others to use.
    pub room_codes: Vec<String>,
    pub team_codes: Vec<String>,
}

impl Ledger {
    pub fn follow(&mut self, store: &MemoryStore, config: &Config) -> CheckResult {
        let mut searching = BTreeSet::new();
        self.open.clear();
        for (&id, StoredEntry { entry, state, .. }) in &store.entries.rows {
            match self.ends.get(&id) {
                Some(end) if end == state => continue,
                Some(end) => {
                    return Err(format!("entry {id} ended as {end:?}, and is now {state:?}"));
                }
                None if state.has_ended() => _ = self.ends.insert(id, state.clone()),
                None if entry.identities().all(|player| searching.insert(player)) => {
                    self.open.push(id)
                }
                None => return Err(format!("a player of entry {id} is in two entries")),
            }
            if let EntryState::Matched { room, .. } | EntryState::Seating { room, .. } = *state {
                let seats = || entry.identities().map(|player| (player, room));
                self.rooms_of.extend(seats());
                self.matched.extend(seats().filter(|_| state.has_ended()));
            }
        }
        for (&room, request) in &store.requests {
            if self.checked_rooms.insert(room) {
                self.check_room(store, config, (room, request))
                    .map_err(|what| format!("room {room} {what}"))?;
            }
        }
        Ok(())
    }

    /// A cancel of this entry has been granted.
    pub fn check_cancelled(&self, id: EntryId) -> CheckResult {
        match self.ends.get(&id) {
            Some(EntryState::Cancelled(_) | EntryState::Expired(_)) => Ok(()),
            end => Err(format!("was granted a cancel of entry {id}, whose end is {end:?}")),
        }
    }

    /// Once things have settled, only a match is a right to a seat.
    pub fn check_seats(&self, store: &MemoryStore) -> CheckResult {
        for (&room, listing) in &store.listings {
            let is_ghost = |player: &Identity| !self.matched.contains(&(*player, room));
            if let Some(ghost) = listing.occupants.iter().map(|&seat| seat.into()).find(is_ghost) {
                return Err(format!(
                    "room {room} keeps a seat for player {} with no match",
                    ghost.player
                ));
            }
        }
        Ok(())
    }

    pub fn check_all_ended(&self) -> CheckResult {
        self.open.first().map_or(Ok(()), |id| Err(format!("entry {id} never ends")))
    }

    fn check_room(
        &mut self,
        store: &MemoryStore,
        config: &Config,
        (id, room): (RoomId, &RoomRequest),
    ) -> CheckResult {
        let entries = Vec::from_iter(room.entries.iter().map(|id| &store.entries.rows[id].entry));
        let is_matched = |entry: &&Entry| matches!(self.ends.get(&entry.id), Some(&EntryState::Matched { room, .. }) if room == id);
        let players = Vec::from_iter(entries.iter().flat_map(|entry| entry.identities()));
        let side_of = |player| {
            room.seats.iter().find(|&&seat| Identity::from(seat) == player).map(|seat| seat.side)
        };
        let is_split =
            |entry: &&Entry| BTreeSet::from_iter(entry.identities().map(side_of)).len() > 1;
        if !entries.iter().all(is_matched)
            || !room.entries.iter().all(|&entry| self.in_new_rooms.insert(entry))
        {
            return Err("has an entry that was not free for it".into());
        } else if players.len() != room.seats.len()
            || players.iter().any(|&player| side_of(player).is_none())
        {
            return Err("does not have the players of its entries".into());
        } else if entries.iter().any(is_split) {
            return Err("has split a team".into());
        } else if entries.iter().any(|entry| entry.values != entries[0].values) {
            return Err("has entries whose values differ".into());
        }
        let Some(queue) = entries[0].queue().map(|name| &config.matchmaking.queues[name]) else {
            return Ok(());
        };
        let size = |side| room.seats.iter().filter(|seat| seat.side == side).count() as u32;
        let ratings =
            BTreeSet::from_iter(entries.iter().map(|entry| entry.rating.unwrap_or_default().0));
        let gap =
            ratings.last().zip(ratings.first()).map_or(0, |(highest, lowest)| highest - lowest);
        let waited = |entry: &&Entry| {
            let ended_at = store.entries.rows[&entry.id].ended_at.unwrap_or_default();
            entry.age(std::time::Duration::from_millis(ended_at))
        };
        if size(0) != size(1) || !(queue.min_side_size()..=queue.side_size).contains(&size(0)) {
            Err("has sides of the wrong sizes".into())
        } else if entries.iter().map(waited).any(|waited| gap > queue.window(waited)) {
            Err("has ratings that are too far apart".into())
        } else {
            Ok(())
        }
    }
}
