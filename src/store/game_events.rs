//! The table `event_keys` has the key of each event that rules have emitted, for as long as that
//! event is kept. An event is stored in the same transaction as its key, and only if the key is new.

use std::collections::BTreeSet;

use super::events::NewEvent;
use super::records::GameEventData;
use super::sql::{PRUNE_LIMIT, Sql, millis, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::config::EventKind;
use crate::messages::RulesId;
use crate::world::{Batch, GameEvent, Outcome, Write};

/// The keys that one batch has been the first to use.
pub struct NewKeys(BTreeSet<String>);

impl NewKeys {
    /// Stores the keys of a batch's events. All hosts do that first and in the order of the keys, so
    /// none waits for another that waits for it.
    pub fn insert(db: &mut dyn Sql, batch: &Batch) -> Result<Self> {
        let mut rows = Vec::from_iter(batch.iter().filter_map(|(at, write)| match write {
            Write::GameEvent(event) => {
                Some((event.key(), millis(*at), room_of(event), event.content.number))
            }
            _ => None,
        }));
        rows.sort_by_key(|&(key, ..)| key);
        rows.dedup_by_key(|&mut (key, ..)| key);
        let sql = "INSERT INTO event_keys VALUES {} ON CONFLICT DO NOTHING RETURNING key";
        let new = db.for_all(
            sql,
            &[],
            rows.into_iter().map(|(key, at, room, number)| values![key, at, room, number]),
        )?;
        new.iter().map(|row| row.get(0)).collect::<Result<_>>().map(Self)
    }

    /// Adds one of the batch's events, unless an earlier one has its key.
    pub fn add_event(
        &mut self,
        tx: &mut Transaction,
        at: i64,
        event: &GameEvent,
    ) -> Result<Outcome> {
        if !self.0.remove(event.key()) {
            // A room that is rebuilt sends the events again whose outcomes it had not heard.
            let Some(room) = room_of(event) else { return Ok(Outcome::Taken) };
            let sql = "SELECT at FROM event_keys WHERE key = $1 AND room = $2 AND number = $3";
            let same = tx.db.row(sql, &values![event.key(), room, event.content.number])?;
            return Ok(if same.is_some() { Outcome::Stored } else { Outcome::Taken });
        }
        let data = GameEventData::new(event.emitter.rules, &event.content);
        tx.events.push(NewEvent::new(EventKind::GameEvent, at, &data));
        Ok(Outcome::Stored)
    }
}

fn room_of(event: &GameEvent) -> Option<u64> {
    if let RulesId::Room(room) = event.emitter.rules { Some(room.0) } else { None }
}

/// Removes some of the keys that were used before a time, and returns how many.
pub fn prune(db: &mut dyn Sql, before: i64) -> Result<usize> {
    let sql = "DELETE FROM event_keys WHERE key IN
               (SELECT key FROM event_keys WHERE at < $1 ORDER BY at LIMIT $2) RETURNING at";
    Ok(db.query(sql, &values![before, PRUNE_LIMIT])?.len())
}
