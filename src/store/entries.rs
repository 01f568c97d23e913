//! The tables `entries` and `entry_players`, which have the last word on how each entry ends.
//!
//! A batch first locks all the entries that it names, then changes them in memory, and writes them
//! last. So a room on one host and a cancel on another cannot both have an entry.

use std::collections::{BTreeMap, BTreeSet};

use tickshard_proto::{EntryId, RoomId};

use super::events::NewEvent;
use super::handle::Store;
use super::players::{query_for, read_identity};
use super::records;
use super::sql::{Json, PRUNE_LIMIT, Row, Sql, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::config::EventKind;
use crate::messages::Identity;
use crate::world::command::{Entry, EntryState, RoomRequest, StoredEntry};
use crate::world::{Batch, MatchRead, Outcome, Write};

/// Entries in memory, and what each write does to them.
#[derive(Default)]
pub struct EntryRows {
    pub rows: BTreeMap<EntryId, StoredEntry>,
    /// In the order in which they came, so that a player's last one is its latest.
    pub added: Vec<EntryId>,
    pub changed: BTreeSet<EntryId>,
}

impl EntryRows {
    pub fn add(&mut self, entry: &Entry) -> Outcome {
        let (id, entry, state) = (entry.id, entry.clone(), EntryState::Waiting(None));
        self.rows.insert(id, StoredEntry { entry, state, ended_at: None });
        self.added.push(id);
        self.changed.insert(id);
        Outcome::Stored
    }

    pub fn change(&mut self, at: i64, id: EntryId, next: &EntryState) -> Outcome {
        let Some(row) = self.rows.get_mut(&id) else { return Outcome::Taken };
        if !row.state.has_ended() {
            row.ended_at = next.has_ended().then_some(at as u64);
            self.changed.insert(id);
        }
        if row.state.change(next) { Outcome::Stored } else { Outcome::Taken }
    }

    pub fn check(&self, id: EntryId) -> Outcome {
        match self.rows.get(&id) {
            Some(row) if !row.state.has_ended() => Outcome::Stored,
            _ => Outcome::Taken,
        }
    }

    pub fn are_free_for_new_room(&self, ids: &[EntryId]) -> bool {
        ids.iter().all(|id| self.rows.get(id).is_some_and(|row| row.state.is_free_for_new_room()))
    }

    /// Ends the entries for which a room has been made.
    pub fn give_room(&mut self, at: i64, room: RoomId, request: &RoomRequest) {
        let code = request.listing.as_ref().and_then(|listing| listing.code());
        for &id in &request.entries {
            self.change(at, id, &EntryState::Matched { room, code });
        }
    }
}

pub fn get(store: &Store, id: EntryId) -> Result<Option<StoredEntry>> {
    let sql = "SELECT entry, state, ended_at FROM entries WHERE id = $1";
    store.read(|db| db.row(sql, &values![id.0])?.map(|row| read_entry(&row, 0)).transpose())
}

pub(super) fn latest_of(
    db: &mut dyn Sql,
    players: &[Identity],
) -> Result<BTreeMap<Identity, StoredEntry>> {
    let sql =
        "SELECT zone, player, entry, state, ended_at FROM entry_players JOIN entries ON id = latest
               WHERE {players}";
    let rows = query_for(db, sql, &[], players)?;
    rows.iter().map(|row| Ok((read_identity(row)?, read_entry(row, 2)?))).collect()
}

pub(super) fn open_after(db: &mut dyn Sql, after: EntryId) -> Result<Vec<StoredEntry>> {
    let sql = "SELECT entry, state, ended_at FROM entries WHERE ended_at IS NULL AND id > $1 ORDER BY id LIMIT $2";
    db.query(sql, &values![after.0, MatchRead::PAGE])?
        .iter()
        .map(|row| read_entry(row, 0))
        .collect()
}

/// All hosts lock in the order of the ids, so none waits for another that waits for it.
pub(super) fn load(tx: &mut Transaction, batch: &Batch) -> Result<EntryRows> {
    let ids = BTreeSet::from_iter(batch.iter().flat_map(|(_, write)| match write {
        Write::EntryState(id, _) | Write::CheckEntry(id) => std::slice::from_ref(id),
        Write::Room(_, request, ..) => &request.entries,
        _ => &[],
    }));
    let lock = if tx.host.is_some() { "ORDER BY id FOR UPDATE" } else { "" };
    let sql = format!("SELECT entry, state, ended_at FROM entries WHERE id IN ({{}}) {lock}");
    let rows = tx.db.for_all(&sql, &[], ids.into_iter().map(|id| values![id.0]))?;
    let rows = rows.iter().map(|row| read_entry(row, 0).map(|stored| (stored.entry.id, stored)));
    Ok(EntryRows { rows: rows.collect::<Result<_>>()?, ..EntryRows::default() })
}

/// Adds an event for each entry that has ended.
pub(super) fn save(
    tx: &mut Transaction,
    EntryRows { rows, added, changed }: EntryRows,
) -> Result<()> {
    let changed = || changed.iter().map(|id| &rows[id]);
    for stored in changed() {
        tx.changes.entrants.extend(stored.entry.identities());
        let kind = match stored.state {
            EntryState::Matched { .. } => EventKind::EntryMatched,
            EntryState::Cancelled(_) => EventKind::EntryCancelled,
            EntryState::Expired(_) => EventKind::EntryExpired,
            _ => continue,
        };
        let at = stored.ended_at.unwrap_or_default() as i64;
        tx.events.push(NewEvent::new(kind, at, &records::Entry::from(stored)));
    }
    let sql = "INSERT INTO entries VALUES {}
               ON CONFLICT (id) DO UPDATE SET state = excluded.state, ended_at = excluded.ended_at";
    let row = |row: &StoredEntry| {
        values![row.entry.id.0, Json(&row.entry), Json(&row.state), row.ended_at]
    };
    tx.db.for_all(sql, &[], changed().map(row))?;

    let latest =
        added.iter().flat_map(|id| rows[id].entry.identities().map(move |player| (player, id)));
    let latest = BTreeMap::from_iter(latest).into_iter();
    let sql = "INSERT INTO entry_players VALUES {} ON CONFLICT (zone, player) DO UPDATE SET latest = excluded.latest";
    tx.db
        .for_all(sql, &[], latest.map(|(who, id)| values![who.zone.0, who.player.0, id.0]))
        .map(drop)
}

/// Removes some of the entries that ended before a time, and returns how many. In a cluster that is
/// left to the matchmaker's host, since no other writes to `entry_players`.
pub(super) fn prune(tx: &mut Transaction, before: i64) -> Result<usize> {
    let sql = "SELECT host FROM matchmaker WHERE host = $1";
    if let Some(host) = tx.host
        && tx.db.row(sql, &values![host.0])?.is_none()
    {
        return Ok(0);
    }
    let sql = "SELECT id FROM entries WHERE ended_at < $1 ORDER BY ended_at LIMIT $2";
    let old = tx.db.query(sql, &values![before, PRUNE_LIMIT])?;
    let ids = old.iter().map(|row| row.0.clone());
    tx.db.for_all("DELETE FROM entry_players WHERE latest IN ({})", &[], ids.clone())?;
    tx.db.for_all("DELETE FROM entries WHERE id IN ({})", &[], ids).map(|_| old.len())
}

fn read_entry(row: &Row, first: usize) -> Result<StoredEntry> {
    let (Json(entry), Json(state)) = (row.get(first)?, row.get(first + 1)?);
    Ok(StoredEntry { entry, state, ended_at: row.get(first + 2)? })
}
