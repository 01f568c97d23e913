//! The table `deliveries` has the events that the webhook has yet to take, with the host that sends
//! each and the time of its next attempt. A row is added and pruned together with its event.

use std::time::Duration;

use super::events::read_event;
use super::handle::{LeaseCheck, Store};
use super::records::Event;
use super::sql::{millis, values};
use crate::base::store_error::Result;

/// Results have a queue of their own, so that a flood of other events cannot delay them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeliveryQueue {
    Results,
    Players,
}

pub struct Delivery {
    /// The event's id, which is also the key of the delivery.
    pub row: i64,
    pub event: Event,
    /// How many attempts have failed so far.
    pub failures: u32,
}

/// Returns this host's deliveries that are due, starting with those that have been due longest.
///
/// A delivery that is due later than `longest_pause` from now counts as due too: it was put off by
/// a clock that has since been set back.
pub fn due(
    store: &Store,
    queue: DeliveryQueue,
    since_1970: Duration,
    longest_pause: Duration,
    limit: usize,
) -> Result<Vec<Delivery>> {
    let holds_lease =
        store.cluster().map_or("", |_| "AND EXISTS (SELECT FROM hosts WHERE hosts.id = $1)");
    let sql = format!(
        "SELECT id, type, at, data, failures FROM deliveries JOIN events ON id = event
         WHERE host = $1 {holds_lease} AND is_result = $2 AND due BETWEEN $3 AND $4 ORDER BY due, event LIMIT $5"
    );
    let (mut due, is_result) = (Vec::new(), queue == DeliveryQueue::Results);
    for (from, to) in [(0, millis(since_1970)), (millis(since_1970 + longest_pause) + 1, i64::MAX)]
    {
        let values = values![store.host().0, is_result, from, to, limit - due.len()];
        for row in store.read(|db| db.query(&sql, &values))? {
            let event = read_event(&row)?;
            due.push(Delivery { row: row.get(0)?, event, failures: row.get(4)? });
        }
    }
    Ok(due)
}

/// Stores what came of attempts. Each has its event's id, and if it failed, the time since 1970 at
/// which to try again. A delivery that succeeded is removed.
pub fn record_attempts(store: &Store, attempts: &[(i64, Option<Duration>)]) -> Result<()> {
    store.transact(LeaseCheck::Required, |db| {
        let mut delivered = Vec::new();
        for &(event, retry_at) in attempts {
            let sql = "UPDATE deliveries SET failures = failures + 1, due = $1 WHERE event = $2";
            match retry_at {
                Some(due) => db.run(sql, &values![millis(due), event])?,
                None => delivered.push(values![event]),
            }
        }
        db.for_all("DELETE FROM deliveries WHERE event IN ({})", &[], delivered).map(drop)
    })
}

/// Returns how long the oldest undelivered event has waited, or zero if there is no webhook.
pub fn lag(store: &Store, since_1970: Duration) -> Result<Duration> {
    if store.webhook_events.is_empty() {
        return Ok(Duration::ZERO);
    }
    let sql = "SELECT at FROM events WHERE id = (SELECT min(event) FROM deliveries)";
    let oldest: Option<u64> = store.read(|db| db.one(sql, &[]))?;
    Ok(oldest.map_or(Duration::ZERO, |at| since_1970.saturating_sub(Duration::from_millis(at))))
}
