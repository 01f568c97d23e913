//! The table `matchmaker` says which host has it. The row goes with that host's lease.

use super::hosts::IS_ALIVE;
use crate::base::store_error::Result;
use crate::store::notifications::{self, Notification};
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::store::transaction::Transaction;
use crate::world::HostId;

/// Returns the matchmaker's host. If there is none, this host becomes it, unless it drains.
pub fn claim(pg: &Postgres) -> Result<Option<HostId>> {
    let owner = |db: &mut dyn Sql| db.one::<Option<u64>>("SELECT host FROM matchmaker", &[]);
    // `FOR SHARE` keeps it from a host that is just being marked as draining.
    let claim = format!(
        "INSERT INTO matchmaker SELECT id FROM hosts WHERE id = $1 AND NOT draining AND {IS_ALIVE}
         FOR SHARE ON CONFLICT DO NOTHING RETURNING host"
    );
    pg.run(Job::Coordination, |db| {
        if let Some(host) = owner(db)? {
            return Ok(Some(HostId(host)));
        }
        let is_claimed = db.row(&claim, &values![pg.host().0])?.is_some();
        notifications::send(db, is_claimed.then_some(Notification::Hosts))?;
        Ok(owner(db)?.map(HostId))
    })
}

pub(in crate::store) fn release(tx: &mut Transaction) -> Result<()> {
    tx.db.run("DELETE FROM matchmaker WHERE host = $1", &values![tx.host.map(|host| host.0)])?;
    notifications::send(tx.db, [Notification::Hosts])
}
