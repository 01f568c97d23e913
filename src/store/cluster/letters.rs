//! The table `letters`. Each is collected at most once, and can be withdrawn until it is.

use std::collections::BTreeSet;

use super::{News, announce};
use crate::store::Result;
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::world::HostId;

/// Its sender has given up by then.
const STALE: &str = "sent_at < now() - interval '20 s'";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Letter {
    /// Random.
    pub id: u64,
    pub recipient: HostId,
    pub body: Vec<u8>,
}

impl Postgres {
    pub fn send(&self, letters: Vec<Letter>) -> Result<()> {
        let recipients = BTreeSet::from_iter(letters.iter().map(|it| it.recipient));
        self.transact(Job::Post, |db| {
            let rows = letters.into_iter().map(|it| values![it.id, it.recipient.0, it.body]);
            db.for_all("INSERT INTO letters (id, recipient, body) VALUES {}", &[], rows)?;
            announce(db, recipients.into_iter().map(News::Letters))
        })
    }

    /// True if it had not been collected, and now never will be.
    pub fn withdraw(&self, id: u64, recipient: HostId) -> Result<bool> {
        let sql = "DELETE FROM letters WHERE recipient = $1 AND id = $2 RETURNING id";
        Ok(self.run(Job::Post, |db| db.row(sql, &values![recipient.0, id]))?.is_some())
    }

    /// Removes those that nobody came for.
    pub fn prune_letters(&self) -> Result<()> {
        self.transact(Job::Post, |db| db.run(&format!("DELETE FROM letters WHERE {STALE}"), &[]))
    }
}

pub fn collect(db: &mut dyn Sql, recipient: HostId) -> Result<Vec<Letter>> {
    let sql =
        format!("DELETE FROM letters WHERE recipient = $1 AND NOT {STALE} RETURNING id, body");
    let rows = db.query(&sql, &values![recipient.0])?;
    rows.iter().map(|row| Ok(Letter { id: row.get(0)?, recipient, body: row.get(1)? })).collect()
}
