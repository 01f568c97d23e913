//! The table `zones` says which host has each zone. A zone gets a host when it is first needed, and
//! keeps it until that host releases the zone or loses its lease.

use std::collections::BTreeSet;

use tickshard_proto::ZoneId;

use super::hosts::IS_ALIVE;
use crate::base::store_error::{Result, StoreError};
use crate::store::notifications::{self, Notification};
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::store::teams;
use crate::store::transaction::Transaction;
use crate::world::{HostId, ZoneHost};

/// The load that each zone is assumed to add to its host, in microseconds of work a second. Without
/// it, zones that are placed at the same moment would all go to one host.
const ZONE_LOAD: i64 = 50_000;

/// Finds a zone's host. A zone that has none is given to the host with the least load.
pub fn locate(pg: &Postgres, zone: ZoneId) -> Result<ZoneHost> {
    let sql = format!(
        "SELECT id, address, {IS_ALIVE} FROM zones JOIN hosts ON id = host WHERE zone = $1"
    );
    let find = |db: &mut dyn Sql| db.row(&sql, &values![zone.0]);
    let owner = match pg.run(Job::Logins, find)? {
        // Placing holds up the chosen host's renewals until it commits, so it uses a connection
        // whose commits wait for no disk and no standby.
        None => {
            pg.run(Job::Coordination, |db| place(db, zone, pg.host()).and_then(|()| find(db)))?
        }
        found => found,
    };
    let Some(owner) = owner else { return Ok(ZoneHost::Unsettled) };
    let host = HostId(owner.get(0)?);
    if host != pg.host() {
        return Ok(if owner.get(2)? {
            ZoneHost::There(host, owner.get(1)?)
        } else {
            ZoneHost::Unsettled
        });
    }
    pg.run(Job::Logins, |db| {
        // Locking a row is a write, and this connection's commits wait for the disk. So the placing
        // is durable before any player is let in.
        let sql = "SELECT zone FROM zones, pg_advisory_xact_lock($2) WHERE zone = $1 FOR KEY SHARE OF zones";
        db.run(sql, &values![zone.0, pg.commit_lock(Job::Logins)])?;
        teams::of_zone(db, zone).map(ZoneHost::Here)
    })
}

/// `FOR KEY SHARE` checks the lease of the host that asks. `FOR SHARE` keeps the zone from a host
/// that is just releasing its zones. It is all one statement, so the locks are held only briefly
/// even if the host that asks is paused.
fn place(db: &mut dyn Sql, zone: ZoneId, asked_by: HostId) -> Result<()> {
    let sql = format!(
        "INSERT INTO zones SELECT $1, id FROM hosts WHERE NOT draining AND {IS_ALIVE}
         AND EXISTS (SELECT FROM hosts WHERE id = $2 FOR KEY SHARE)
         ORDER BY load + {ZONE_LOAD} * (SELECT count(*) FROM zones WHERE host = id) / shards, id
         LIMIT 1 FOR SHARE ON CONFLICT DO NOTHING"
    );
    db.run(&sql, &values![zone.0, asked_by.0])
}

/// Returns the zones that the database has for this host, on the connection that renews the lease.
pub fn own(pg: &Postgres) -> Result<BTreeSet<ZoneId>> {
    let sql = "SELECT zone FROM zones WHERE host = $1";
    let rows = pg.run(Job::Lease, |db| db.query(sql, &values![pg.host().0]))?;
    rows.iter().map(|row| row.get(0).map(ZoneId)).collect()
}

/// Returns a host's zones, or fails if its lease has been taken.
pub(in crate::store) fn own_under_lease(
    db: &mut dyn Sql,
    host: HostId,
) -> Result<BTreeSet<ZoneId>> {
    // A host with a lease and no zone gets one row, which is null.
    let sql = "SELECT zone FROM hosts LEFT JOIN zones ON host = id WHERE id = $1";
    let rows = db.query(sql, &values![host.0])?;
    rows.first().ok_or_else(StoreError::lease_lost)?;
    rows.iter().filter_map(|row| row.get(0).transpose()).map(|zone| zone.map(ZoneId)).collect()
}

/// Lets other hosts take all the zones of this one.
pub(in crate::store) fn release_all(tx: &mut Transaction) -> Result<()> {
    tx.db.run("DELETE FROM zones WHERE host = $1", &values![tx.host.map(|host| host.0)])?;
    notifications::send(tx.db, [Notification::Hosts])
}
