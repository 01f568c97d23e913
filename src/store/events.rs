//! The table `events`. One writer numbers them as it commits them, so a reader misses none.

use rusqlite::{Connection, Row};
use serde::Serialize;

use super::columns::{Json, Word};
use super::records::{Event, timestamp};
use super::{PRUNED, Result, Store};
use crate::config::EventKind;

/// A page ends early with the event that takes it over this.
const PAGE_BYTES: usize = 4 << 20;

pub struct EventPage {
    pub events: Vec<Event>,
    /// The id up to which the page has all that was asked for.
    pub next: i64,
}

pub enum BadCursor {
    /// This store has yet to give out that id.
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
        let db = self.read();
        let newest = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'";
        let newest: i64 = db.prepare_cached(newest)?.query_row([], |row| row.get(0))?;
        let oldest: Option<i64> =
            db.prepare_cached("SELECT min(id) FROM events")?.query_row([], |row| row.get(0))?;
        if after > newest {
            return Ok(Err(BadCursor::Unknown));
        } else if after != 0 && after < oldest.map_or(newest, |id| id - 1) {
            return Ok(Err(BadCursor::Expired));
        }
        let of_kind = if kind.is_some() { "type = ?3" } else { "?3 IS NULL" };
        let sql = format!(
            "SELECT id, type, at, data FROM events WHERE id > ?1 AND id <= ?2 AND {of_kind} ORDER BY id"
        );
        let mut query = db.prepare_cached(&sql)?;
        let mut rows = query.query((after, newest, kind.map(Word)))?;

        let (mut page, mut bytes) = (EventPage { events: Vec::new(), next: newest }, 0);
        while let Some(row) = rows.next()? {
            bytes += row.get_ref(3)?.as_bytes().map_or(0, <[u8]>::len);
            page.events.push(event(row)?);
            if page.events.len() == limit || bytes > PAGE_BYTES {
                page.next = row.get(0)?;
                break;
            }
        }
        Ok(Ok(page))
    }

    pub(super) fn add_event(
        &self,
        db: &Connection,
        at: i64,
        kind: EventKind,
        data: &impl Serialize,
    ) -> Result<()> {
        let sql = "INSERT INTO events (type, at, data) VALUES (?, ?, ?)";
        let id = db.prepare_cached(sql)?.insert((Word(kind), at, Json(data)))?;
        if self.delivered.contains(&kind) {
            let sql = "INSERT INTO deliveries (event, due, is_result) VALUES (?, ?, ?)";
            db.prepare_cached(sql)?.execute((id, at, kind == EventKind::RoomEnded))?;
        }
        Ok(())
    }
}

/// From a row that begins with the table's columns.
pub fn event(row: &Row<'_>) -> Result<Event> {
    Ok(Event {
        id: row.get::<_, i64>(0)?.to_string(),
        r#type: row.get::<_, Word<_>>(1)?.0,
        timestamp: timestamp(row.get(2)?),
        data: row.get::<_, Json<_>>(3)?.0,
    })
}

/// They are in the order of their times, near enough, so only the first are looked at.
pub fn prune(db: &Connection, before: i64) -> Result<()> {
    let sql = "SELECT min(id) FROM (SELECT id, at FROM events ORDER BY id LIMIT 1) WHERE at < ?";
    let Some(first) =
        db.prepare_cached(sql)?.query_row([before], |row| row.get::<_, Option<i64>>(0))?
    else {
        return Ok(());
    };
    let (old, range) =
        ("FROM events WHERE id < ?1 AND at < ?2", (first + i64::from(PRUNED), before));
    let undelivered =
        db.execute(&format!("DELETE FROM deliveries WHERE event IN (SELECT id {old})"), range)?;
    if undelivered > 0 {
        tracing::error!(undelivered, "events have expired that the webhook never took");
    }
    db.execute(&format!("DELETE {old}"), range).map(drop)
}
