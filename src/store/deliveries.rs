//! The table `deliveries`: the events that the webhook has yet to take, which host sends each, and when next.

use std::time::Duration;

use super::records::Event;
use super::sql::values;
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
    /// This host's. Those that have been due longest come first. One that is due further off than `longest_pause` was
    /// put off by a clock that has since been set back, and is due too.
    pub fn deliveries_due(
        &self,
        lane: Lane,
        since_1970: Duration,
        longest_pause: Duration,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let holds_lease =
            self.cluster().map_or("", |_| "AND EXISTS (SELECT FROM hosts WHERE hosts.id = $1)");
        let sql = format!(
            "SELECT id, type, at, data, failures FROM deliveries JOIN events ON id = event
             WHERE host = $1 {holds_lease} AND is_result = $2 AND due BETWEEN $3 AND $4 ORDER BY due, event LIMIT $5"
        );
        let mut due = Vec::new();
        for (from, to) in
            [(0, millis(since_1970)), (millis(since_1970 + longest_pause) + 1, i64::MAX)]
        {
            let values = values![self.host().0, lane == Lane::Results, from, to, limit - due.len()];
            for row in self.read(|db| db.query(&sql, &values))? {
                due.push(Delivery {
                    row: row.get(0)?,
                    event: events::event(&row)?,
                    failures: row.get(4)?,
                });
            }
        }
        Ok(due)
    }

    /// Forgets each delivery, or with a time since 1970, puts it off until then.
    pub fn settle(&self, attempts: &[(i64, Option<Duration>)]) -> Result<()> {
        self.write(|writes| {
            for (row, due) in attempts.iter().filter_map(|&(row, due)| Some((row, millis(due?)))) {
                let sql =
                    "UPDATE deliveries SET failures = failures + 1, due = $1 WHERE event = $2";
                writes.db.run(sql, &values![due, row])?;
            }
            let taken = attempts.iter().filter(|it| it.1.is_none()).map(|it| values![it.0]);
            writes.db.for_all("DELETE FROM deliveries WHERE event IN ({})", &[], taken).map(drop)
        })
    }

    /// How long the oldest event that is not delivered has waited, if there is a webhook.
    pub fn delivery_lag(&self, since_1970: Duration) -> Result<Duration> {
        if self.delivered.is_empty() {
            return Ok(Duration::ZERO);
        }
        let sql = "SELECT at FROM events WHERE id = (SELECT min(event) FROM deliveries)";
        let oldest: Option<u64> = self.read(|db| db.one(sql, &[]))?;
        Ok(oldest.map_or(Duration::ZERO, |at| since_1970.saturating_sub(Duration::from_millis(at))))
    }
}
