//! The entries that have not ended, which player is in which, and when each expires.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::wire::Refusal;
use tickshard_proto::{EntryId, RoomId, Time};

use super::matches::MatchId;
use super::pool::{Candidate, Since};
use crate::messages::{CallId, Identity};
use crate::world::command::Entry;

/// A client's entry expires if its host has not renewed it for this long.
pub const RENEW_WITHIN: Duration = Duration::from_secs(30);
const MOST_REFUSALS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The store is being told that it waits, and may answer that it has ended.
    Storing,
    /// A client's entry from the store. It is not matched until a host says that the client is there.
    Dormant,
    Waiting,
    InMatch(MatchId),
}

pub struct OpenEntry {
    pub entry: Arc<Entry>,
    pub since: Since,
    pub phase: Phase,
    pub renewed_at: Time,
    /// The rooms that have refused it.
    pub avoided: Vec<RoomId>,
    /// It is to be cancelled for this reason, as soon as the room that is seating it has answered.
    pub cancellation: Option<Refusal>,
    /// The calls that wait for its end.
    pub waiters: Vec<Waiter>,
    timer: Time,
}

#[derive(Clone, Copy)]
pub enum Waiter {
    Cancel(CallId),
    End(CallId),
}

impl OpenEntry {
    /// Whether so many rooms have refused it that no more are asked.
    pub fn is_unwanted(&self) -> bool {
        self.avoided.len() >= MOST_REFUSALS
    }

    pub fn candidate(&self) -> Candidate {
        let Entry { id, players, rating, .. } = &*self.entry;
        let rating = rating.unwrap_or_default().0;
        Candidate { id: *id, size: players.len(), rating, since: self.since }
    }
}

#[derive(Default)]
pub struct Entries {
    open: AHashMap<EntryId, OpenEntry>,
    by_player: AHashMap<Identity, EntryId>,
    /// Each entry has one timer.
    timers: BTreeSet<(Time, EntryId)>,
}

impl std::ops::Index<EntryId> for Entries {
    type Output = OpenEntry;

    fn index(&self, id: EntryId) -> &OpenEntry {
        &self.open[&id]
    }
}

impl Entries {
    pub fn get(&self, id: EntryId) -> Option<&OpenEntry> {
        self.open.get(&id)
    }

    pub fn get_mut(&mut self, id: EntryId) -> Option<&mut OpenEntry> {
        self.open.get_mut(&id)
    }

    pub fn of(&self, player: Identity) -> Option<EntryId> {
        self.by_player.get(&player).copied()
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    /// The oldest comes first.
    pub fn select(&self, is_wanted: impl Fn(&OpenEntry) -> bool) -> Vec<EntryId> {
        let wanted = self.open.values().filter(|open| is_wanted(open));
        let mut ids = Vec::from_iter(wanted.map(|open| open.entry.id));
        ids.sort_unstable();
        ids
    }

    /// Its timer fires at `check_at`.
    pub fn insert(&mut self, entry: Arc<Entry>, since: Since, phase: Phase, check_at: Time) {
        self.by_player.extend(entry.identities().map(|player| (player, entry.id)));
        self.timers.insert((check_at, entry.id));
        let (renewed_at, (avoided, cancellation, waiters)) = (since.known_at, Default::default());
        let (id, timer) = (entry.id, check_at);
        let open =
            OpenEntry { entry, since, phase, renewed_at, avoided, cancellation, waiters, timer };
        self.open.insert(id, open);
    }

    pub fn remove(&mut self, id: EntryId) -> Option<OpenEntry> {
        let open = self.open.remove(&id)?;
        self.timers.remove(&(open.timer, id));
        for player in open.entry.identities() {
            if self.of(player) == Some(id) {
                self.by_player.remove(&player);
            }
        }
        Some(open)
    }

    pub fn set_timer(&mut self, id: EntryId, due: Time) {
        let open = self.open.get_mut(&id).expect("only an open entry has a timer");
        self.timers.remove(&(std::mem::replace(&mut open.timer, due), id));
        self.timers.insert((due, id));
    }

    /// The entry that this returns has to be removed, or be given a later timer.
    pub fn next_due(&self, now: Time) -> Option<EntryId> {
        self.timers.first().filter(|&&(due, _)| due <= now).map(|&(_, id)| id)
    }
}
