//! Carries bytes from one host to another, through the table `calls`. The recipient collects a
//! message at most once, and until then the sender can withdraw it. A crash may lose messages.

use std::collections::BTreeSet;

use crate::base::store_error::Result;
use crate::store::notifications::{self, Notification, Subscription};
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::world::HostId;

/// The condition that a message has waited so long that its sender has given up on it.
const IS_STALE: &str = "sent_at < now() - interval '20 s'";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostMessage {
    /// The sender chooses it at random. No two messages that wait for one host can share an id.
    pub id: u64,
    pub recipient: HostId,
    /// The store does not look into these bytes.
    pub body: Vec<u8>,
}

/// Stores the messages in one transaction, and notifies their recipients.
pub fn send(pg: &Postgres, messages: Vec<HostMessage>) -> Result<()> {
    let recipients = BTreeSet::from_iter(messages.iter().map(|message| message.recipient));
    let row = |HostMessage { id, recipient, body }| values![id, recipient.0, body];
    pg.transact(Job::Coordination, |db| {
        let sql = "INSERT INTO calls (id, recipient, body) VALUES {}";
        db.for_all(sql, &[], messages.into_iter().map(row))?;
        notifications::send(db, recipients.into_iter().map(Notification::Mail))
    })
}

/// Takes the messages that wait for the subscription's host out of the table.
pub fn collect(subscription: &mut Subscription) -> Result<Vec<HostMessage>> {
    let sql =
        format!("DELETE FROM calls WHERE recipient = $1 AND NOT {IS_STALE} RETURNING id, body");
    let recipient = subscription.host;
    let rows = subscription.connection.query(&sql, &values![recipient.0])?;
    rows.iter()
        .map(|row| Ok(HostMessage { id: row.get(0)?, recipient, body: row.get(1)? }))
        .collect()
}

/// Returns true if the message had not been collected, and so never will be.
pub fn withdraw(pg: &Postgres, id: u64, recipient: HostId) -> Result<bool> {
    let sql = "DELETE FROM calls WHERE recipient = $1 AND id = $2 RETURNING id";
    Ok(pg.run(Job::Coordination, |db| db.row(sql, &values![recipient.0, id]))?.is_some())
}

/// Removes the messages that nobody collected in time.
pub fn prune(pg: &Postgres) -> Result<()> {
    let sql = format!("DELETE FROM calls WHERE {IS_STALE}");
    pg.transact(Job::Coordination, |db| db.run(&sql, &[]))
}
