//! The table `events`. A transaction numbers its own from a counter that it holds until it has committed,
//! so they become visible in the order of their ids, and a reader misses none.
//!
//! The counter is never behind the microseconds since 1970. So a store that has gone back in time, to a backup or a
//! lagging standby, gives out no id again, and a cursor from before still gets all that is new.

use std::time::SystemTime;

use serde::Serialize;

use super::records::{Event, timestamp};
use super::sql::{Json, Row, Sql, Value, Word, values};
use super::{PRUNED, Result, Store};
use crate::config::EventKind;

/// A page ends early with the event that takes it over this.
const PAGE_BYTES: usize = 4 << 20;

pub struct NewEvent {
    pub kind: EventKind,
    at: i64,
    data: Value,
}

impl NewEvent {
    pub fn new(kind: EventKind, at: i64, data: &impl Serialize) -> Self {
        Self { kind, at, data: Json(data).into() }
    }

    /// Of data that is JSON already.
    pub fn of_text(kind: EventKind, at: i64, data: String) -> Self {
        Self { kind, at, data: Value::Text(data) }
    }
}

pub struct EventPage {
    pub events: Vec<Event>,
    /// The id up to which the page has all that was asked for.
    pub next: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum BadCursor {
    /// No store can have given out that id yet.
    Unknown,
    /// Events after it are no longer kept.
    Expired,
}

impl Store {
    /// After 0 comes the oldest that is kept.
    pub fn events(
        &self,
        after: i64,
        kind: Option<EventKind>,
        limit: usize,
    ) -> Result<std::result::Result<EventPage, BadCursor>> {
        self.read(|db| {
            let newest: i64 = db.one("SELECT last_event FROM store", &[])?;
            if after >= newest {
                let page = EventPage { events: Vec::new(), next: after };
                return Ok(if after <= newest.max(least_id()) { Ok(page) } else { Err(BadCursor::Unknown) });
            }
            let of_kind = if kind.is_some() { "AND type = $4" } else { "" };
            let mut select = |columns: &str, last: i64| {
                let sql = format!("SELECT {columns} FROM events WHERE id > $1 AND id <= $2 {of_kind} ORDER BY id LIMIT $3");
                let values = values![after, last, limit].into_iter().chain(kind.map(|it| Word(it).into()));
                db.query(&sql, &Vec::from_iter(values))
            };
            let (mut next, mut bytes) = (newest, 0);
            for (count, row) in (1..).zip(select("id, octet_length(data)", newest)?) {
                bytes += row.get::<usize>(1)?;
                if count == limit || bytes > PAGE_BYTES {
                    next = row.get(0)?;
                    break;
                }
            }
            let events = select("id, type, at, data", next)?.iter().map(event).collect::<Result<_>>()?;
            // This comes last, since some may have expired meanwhile.
            let has_expired = after != 0 && after < db.one("SELECT last_id FROM expired_events", &[])?;
            Ok(if has_expired { Err(BadCursor::Expired) } else { Ok(EventPage { events, next }) })
        })
    }

    pub(super) fn add_events(&self, db: &mut dyn Sql, events: Vec<NewEvent>) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let sql = "UPDATE store SET last_event = $1 + CASE WHEN last_event > $2 THEN last_event ELSE $2 END
                   RETURNING last_event - $1 + 1";
        let first: i64 = db.one(sql, &values![events.len(), least_id()])?;
        let delivered = (first..).zip(&events).filter(|(_, it)| self.delivered.contains(&it.kind));
        let deliveries =
            delivered.map(|(id, it)| values![id, 0, it.at, it.kind.is_result(), self.host().0]);
        db.for_all("INSERT INTO deliveries VALUES {}", &[], deliveries)?;
        let rows = (first..).zip(events).map(|(id, it)| values![id, Word(it.kind), it.at, it.data]);
        db.for_all("INSERT INTO events VALUES {}", &[], rows).map(drop)
    }
}

/// Every id that is given out from now on is above this.
fn least_id() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

/// From a row that begins with the table's columns.
pub fn event(row: &Row) -> Result<Event> {
    Ok(Event {
        id: row.get::<i64>(0)?.to_string(),
        r#type: row.get(1)?,
        timestamp: timestamp(row.get(2)?),
        data: row.get::<Json<_>>(3)?.0,
    })
}

/// Removes the first few, up to one that is not old, so that none is missing between those which are left. Returns how many.
pub fn prune(db: &mut dyn Sql, before: i64) -> Result<usize> {
    let sql = "SELECT id, at FROM events ORDER BY id LIMIT $1";
    let is_old = |row: &Row| row.get::<i64>(1).is_ok_and(|at| at < before);
    if !db.row(sql, &values![1])?.is_some_and(|first| is_old(&first)) {
        return Ok(0);
    }
    let old: Vec<_> = db.query(sql, &values![PRUNED])?.into_iter().take_while(is_old).collect();
    let last = &old.last().map_or(Ok(0), |row| row.get::<i64>(0)).map(|id| values![id])?;
    let undelivered =
        db.query("DELETE FROM deliveries WHERE event <= $1 RETURNING event", last)?.len();
    if undelivered > 0 {
        tracing::error!(undelivered, "events have expired that the webhook never took");
    }
    db.run("UPDATE expired_events SET last_id = $1 WHERE last_id < $1", last)?;
    db.run("DELETE FROM events WHERE id <= $1", last).map(|()| old.len())
}
