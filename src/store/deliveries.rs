//! The table `deliveries`: the events that the webhook has yet to take, and when each is next tried.

use std::time::Duration;

use rusqlite::Row;

use super::records::Event;
use super::{Result, Store, events, millis};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Results,
    Players,
}

pub struct Delivery {
    pub row: i64,
    pub event: Event,
    pub failures: u32,
}

impl Store {
    /// Those that have been due longest come first. One that is due further off than `longest_pause` was put off by a
    /// clock that has since been set back, and is due too.
    pub fn deliveries_due(
        &self,
        lane: Lane,
        since_1970: Duration,
        longest_pause: Duration,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let read = |row: &Row<'_>| {
            Ok(Delivery { row: row.get(0)?, event: events::event(row)?, failures: row.get(4)? })
        };
        let sql = "SELECT id, type, at, data, failures FROM deliveries JOIN events ON id = event
                   WHERE is_result = ? AND due BETWEEN ? AND ? ORDER BY due, event LIMIT ?";
        let (db, mut due) = (self.read(), Vec::new());
        for (from, to) in
            [(0, millis(since_1970)), (millis(since_1970 + longest_pause) + 1, i64::MAX)]
        {
            for delivery in db
                .prepare_cached(sql)?
                .query_map((lane == Lane::Results, from, to, limit - due.len()), read)?
            {
                due.push(delivery?);
            }
        }
        Ok(due)
    }

    /// Forgets each delivery, or with a time since 1970, puts it off until then.
    pub fn settle(&self, attempts: &[(&Delivery, Option<Duration>)]) -> Result<()> {
        self.write(|db| {
            let mut forget = db.prepare_cached("DELETE FROM deliveries WHERE event = ?")?;
            let mut put_off = db.prepare_cached(
                "UPDATE deliveries SET failures = failures + 1, due = ? WHERE event = ?",
            )?;
            attempts.iter().try_for_each(|&(delivery, again)| {
                match again {
                    None => forget.execute([delivery.row]),
                    Some(due) => put_off.execute([millis(due), delivery.row]),
                }
                .map(drop)
            })
        })
    }

    /// How long the oldest event that is not delivered has waited, if there is a webhook.
    pub fn delivery_lag(&self, since_1970: Duration) -> Result<Duration> {
        if self.delivered.is_empty() {
            return Ok(Duration::ZERO);
        }
        let sql = "SELECT max(0, coalesce(? - (SELECT at FROM events WHERE id = (SELECT min(event) FROM deliveries)), 0))";
        self.read()
            .prepare_cached(sql)?
            .query_row([millis(since_1970)], |row| row.get(0))
            .map(Duration::from_millis)
    }
}
