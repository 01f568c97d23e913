//! The table `events`. A transaction numbers its events from a counter that it keeps locked until
//! it commits. So events become visible in the order of their ids, and a reader misses none.
//!
//! The counter is never behind the microseconds since 1970. So a store that has gone back in time,
//! to a backup or a lagging standby, gives out no id twice, and an older cursor still gets every
//! new event.

use std::time::SystemTime;

use serde::Serialize;

use super::handle::Store;
use super::records::{Event, timestamp};
use super::sql::{EnumName, Json, PRUNE_LIMIT, Row, Sql, Value, values};
use crate::base::store_error::Result;
use crate::config::EventKind;

/// A page ends early with the event that takes its data over this size.
const PAGE_BYTES: usize = 4 << 20;

/// An event that has no id yet.
pub struct NewEvent {
    pub kind: EventKind,
    at: i64,
    data: Value,
}

impl NewEvent {
    pub fn new(kind: EventKind, at: i64, data: &impl Serialize) -> Self {
        Self { kind, at, data: Json(data).into() }
    }

    pub fn from_json(kind: EventKind, at: i64, json: String) -> Self {
        Self { kind, at, data: Value::Text(json) }
    }
}

pub struct EventPage {
    pub events: Vec<Event>,
    /// The cursor for the next page. This page has all that was asked for up to that id.
    pub next: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum BadCursor {
    /// No store can have given out that id yet.
    Unknown,
    /// Some events after that id are no longer kept.
    Expired,
}

/// Reads the events after the id `after`. With 0, it starts at the oldest event that is kept.
pub fn page(
    store: &Store,
    after: i64,
    kind: Option<EventKind>,
    limit: usize,
) -> Result<std::result::Result<EventPage, BadCursor>> {
    store.read(|db| {
        let newest: i64 = db.one("SELECT last_event FROM store", &[])?;
        if after >= newest {
            let is_known = after <= newest.max(id_floor());
            let page = EventPage { events: Vec::new(), next: after };
            return Ok(if is_known { Ok(page) } else { Err(BadCursor::Unknown) });
        }
        let of_kind = if kind.is_some() { "AND type = $4" } else { "" };
        let mut select = |columns: &str, last: i64| {
            let sql = format!(
                "SELECT {columns} FROM events WHERE id > $1 AND id <= $2 {of_kind} ORDER BY id LIMIT $3"
            );
            let mut values = Vec::from(values![after, last, limit]);
            values.extend(kind.map(|kind| EnumName(kind).into()));
            db.query(&sql, &values)
        };
        // The sizes are read first, so that no more data is loaded than fits in the page.
        let (mut next, mut bytes) = (newest, 0);
        for (count, row) in (1..).zip(select("id, octet_length(data)", newest)?) {
            bytes += row.get::<usize>(1)?;
            if count == limit || bytes > PAGE_BYTES {
                next = row.get(0)?;
                break;
            }
        }
        let rows = select("id, type, at, data", next)?;
        let events = rows.iter().map(read_event).collect::<Result<_>>()?;
        // This check comes last, because events may have expired during the reads above.
        let has_expired = after != 0 && after < db.one("SELECT last_id FROM expired_events", &[])?;
        Ok(if has_expired { Err(BadCursor::Expired) } else { Ok(EventPage { events, next }) })
    })
}

/// The id of the newest event, or 0.
pub fn last_id(store: &Store) -> Result<u64> {
    store.read(|db| db.one("SELECT last_event FROM store", &[]))
}

/// Numbers and stores a transaction's events, and queues a delivery of each that the webhook takes.
pub(super) fn append(store: &Store, db: &mut dyn Sql, events: Vec<NewEvent>) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let sql =
        "UPDATE store SET last_event = $1 + CASE WHEN last_event > $2 THEN last_event ELSE $2 END
               RETURNING last_event - $1 + 1";
    let first: i64 = db.one(sql, &values![events.len(), id_floor()])?;
    let deliveries = (first..)
        .zip(&events)
        .filter(|(_, event)| store.webhook_events.contains(&event.kind))
        .map(|(id, event)| values![id, 0, event.at, event.kind.is_result(), store.host().0]);
    db.for_all("INSERT INTO deliveries VALUES {}", &[], deliveries)?;
    let row = |(id, NewEvent { kind, at, data })| values![id, EnumName(kind), at, data];
    db.for_all("INSERT INTO events VALUES {}", &[], (first..).zip(events).map(row)).map(drop)
}

/// Removes some of the oldest events, and returns how many. It stops at the first event that is not
/// older than `before`, so that the events which stay have no gap between them.
pub(super) fn prune(db: &mut dyn Sql, before: i64) -> Result<usize> {
    let sql = "SELECT id, at FROM events ORDER BY id LIMIT $1";
    let is_old = |row: &Row| row.get::<i64>(1).is_ok_and(|at| at < before);
    if !db.row(sql, &values![1])?.is_some_and(|first| is_old(&first)) {
        return Ok(0);
    }
    let old = Vec::from_iter(db.query(sql, &values![PRUNE_LIMIT])?.into_iter().take_while(is_old));
    let last = &old.last().map_or(Ok(0), |row| row.get::<i64>(0)).map(|id| values![id])?;
    let undelivered =
        db.query("DELETE FROM deliveries WHERE event <= $1 RETURNING event", last)?.len();
    if undelivered > 0 {
        tracing::error!(undelivered, "events have expired that the webhook never took");
    }
    db.run("UPDATE expired_events SET last_id = $1 WHERE last_id < $1", last)?;
    db.run("DELETE FROM events WHERE id <= $1", last).map(|()| old.len())
}

/// Reads a row that begins with `id, type, at, data`.
pub(super) fn read_event(row: &Row) -> Result<Event> {
    Ok(Event {
        id: row.get::<i64>(0)?.to_string(),
        r#type: row.get(1)?,
        timestamp: timestamp(row.get(2)?),
        data: row.get::<Json<_>>(3)?.0,
    })
}

/// Every id that is given out from now on is above this number.
pub fn id_floor() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}
