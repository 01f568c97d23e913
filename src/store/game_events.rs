//! The table `event_keys` has the key of each event that rules have emitted, for as long as that
//! event is kept. An event is stored in the same transaction as its key, and only if the key is new.

use std::collections::BTreeSet;

use super::events::NewEvent;
use super::records::GameEventData;
use super::sql::{PRUNE_LIMIT, Sql, millis, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::config::EventKind;
use crate::world::{Batch, GameEvent, Outcome, Write};

/// The keys that one batch has been the first to use.
pub struct NewKeys(BTreeSet<String>);

impl NewKeys {
    /// Stores the keys of a batch's events. All hosts do that first and in the order of the keys, so
    /// none waits for another that waits for it.
    pub fn insert(db: &mut dyn Sql, batch: &Batch) -> Result<Self> {
        let mut rows = Vec::from_iter(batch.iter().filter_map(|(at, write)| match write {
            Write::GameEvent(event) => Some((event.key(), millis(*at))),
            _ => None,
        }));
        rows.sort_unstable();
        let sql = "INSERT INTO event_keys VALUES {} ON CONFLICT DO NOTHING RETURNING key";
        let new = db.for_all(sql, &[], rows.into_iter().map(|(key, at)| values![key, at]))?;
        new.iter().map(|row| row.get(0)).collect::<Result<_>>().map(Self)
    }

    /// Adds one of the batch's events, unless an earlier one has its key.
    pub fn add_event(&mut self, tx: &mut Transaction, at: i64, event: &GameEvent) -> Outcome {
        if !self.0.remove(event.key()) {
            return Outcome::Taken;
        }
        let data = GameEventData::new(event.emitter.rules, &event.content);
        tx.events.push(NewEvent::new(EventKind::GameEvent, at, &data));
        Outcome::Stored
    }
}

/// Removes some of the keys that were used before a time, and returns how many.
pub fn prune(db: &mut dyn Sql, before: i64) -> Result<usize> {
    let sql = "DELETE FROM event_keys WHERE key IN
               (SELECT key FROM event_keys WHERE at < $1 ORDER BY at LIMIT $2) RETURNING at";
    Ok(db.query(sql, &values![before, PRUNE_LIMIT])?.len())
}
