//! The table `hosts`. A row is a host's lease, which is its right to write, and deleting the row
//! takes the lease away. Only the database's clock decides when a lease has expired.

use std::time::Duration;

use crate::base::store_error::Result;
use crate::store::notifications::{self, Notification};
use crate::store::postgres::{AdvisoryLock, Job, Postgres};
use crate::store::sql::{Row, Sql, Value, millis, values};
use crate::world::HostId;

/// How long a lease lasts after its last renewal.
pub const LEASE: Duration = Duration::from_secs(10);
/// A host's row in `batches` is kept until this many later leases have been given out.
const BATCH_COUNTS_KEPT: u64 = 10_000;
/// The condition that a host can be given new work. It fails once the host has missed two renewals,
/// or once its connection has closed, as that of a killed process does at once.
pub(super) const IS_ALIVE: &str = "(renewed_at > now() - interval '2500 ms' AND EXISTS (SELECT FROM pg_stat_get_activity(session)))";

/// What a host says of itself with each renewal.
#[derive(Clone, Copy, Default)]
pub struct HostStatus {
    pub draining: bool,
    /// Microseconds of work a second, on the host's average shard.
    pub load: u64,
    pub players: usize,
    pub rooms: usize,
}

#[derive(Clone)]
pub struct Host {
    pub id: HostId,
    pub address: String,
    pub version: String,
    pub shards: usize,
    pub zones: usize,
    /// The host is connected to the database, and renews its lease on time.
    pub is_alive: bool,
    /// The host's lease has run out, so another host may take it.
    pub has_expired: bool,
    pub status: HostStatus,
}

impl Host {
    pub fn takes_work(&self) -> bool {
        self.is_alive && !self.status.draining
    }
}

/// Takes a new lease, which this host's writes check from now on.
pub fn join(pg: &Postgres, address: &str, shards: usize) -> Result<HostId> {
    let sql = "WITH new AS (
                   INSERT INTO hosts (address, version, shards, renewed_at, expires_at)
                   SELECT $1, $2, $3, now(), now() + $4::bigint * interval '1 ms'
                   FROM pg_advisory_xact_lock($6) RETURNING id
               ), forgotten AS (
                   DELETE FROM batches WHERE host < (SELECT id - $5 FROM new) AND host NOT IN (SELECT id FROM hosts)
               ) INSERT INTO batches SELECT id FROM new RETURNING host";
    let (version, lock) = (env!("CARGO_PKG_VERSION"), AdvisoryLock::Join.key());
    let values = values![address, version, shards, millis(LEASE), BATCH_COUNTS_KEPT, lock];
    // This avoids the lease's own connection, because a crash of the database can undo its commits.
    pg.run(Job::Logins, |db| {
        pg.set_host(HostId(db.one(sql, &values)?));
        notifications::send(db, [Notification::Hosts]).ok();
        Ok(pg.host())
    })
}

/// Returns the secret that all hosts share, with which they can sign passes.
pub fn secret(pg: &Postgres) -> Result<String> {
    pg.run(Job::Read, |db| db.one("SELECT secret FROM cluster", &[]))
}

/// Renews this host's lease, even an expired one, unless it has been taken. Returns all hosts that
/// have a lease, oldest first. After a failure, the host counts as cut off until a renewal
/// succeeds.
pub fn renew(pg: &Postgres, address: &str, status: HostStatus) -> Result<Vec<Host>> {
    let HostStatus { draining, load, players, rooms } = status;
    let renew =
        "UPDATE hosts SET renewed_at = now(), expires_at = now() + $2::bigint * interval '1 ms',
                 session = DEFAULT, draining = draining OR $3, load = $4, players = $5, rooms = $6
                 WHERE id = $1 AND address = $7";
    let values = values![pg.host().0, millis(LEASE), draining, load, players, rooms, address];
    let list = &format!(
        "SELECT id, address, version, shards, (SELECT count(*) FROM zones WHERE host = id), {IS_ALIVE},
         expires_at < now(), draining, load, players, rooms FROM hosts ORDER BY id"
    );
    let rows = pg.run(Job::Lease, |db| db.run(renew, &values).and_then(|()| db.query(list, &[])));
    pg.set_cut_off(rows.is_err());
    rows?.iter().map(read_host).collect()
}

/// Takes another host's lease if it has expired, and returns that host's address. This can wait for
/// other hosts' locks, so it stays off the connection that renews the lease.
pub fn evict(pg: &Postgres, host: HostId) -> Result<Option<String>> {
    let expired =
        "SELECT id FROM hosts WHERE id = $1 AND expires_at < now() FOR UPDATE SKIP LOCKED";
    Ok(pg.transact(Job::Coordination, |db| remove(db, expired, &values![host.0]))?.pop())
}

/// Gives this host's lease up.
pub fn leave(pg: &Postgres) -> Result<()> {
    pg.run(Job::Lease, |db| remove(db, "$1", &values![pg.host().0])).map(drop)
}

/// Makes sure that this host is given no more zones.
///
/// This is separate from the transaction that releases the zones. That one may wait for a standby,
/// and a lock on the host's row would hold up the renewals meanwhile.
pub(in crate::store) fn mark_draining(pg: &Postgres) -> Result<()> {
    let sql = "UPDATE hosts SET draining = true WHERE id = $1";
    pg.run(Job::Coordination, |db| db.run(sql, &values![pg.host().0]))
}

/// Deletes the leases that the SQL in `ids` selects, and returns their hosts' addresses. The
/// database deletes their zones with them.
fn remove(db: &mut dyn Sql, ids: &str, values: &[Value]) -> Result<Vec<String>> {
    let sql = format!(
        "WITH gone AS (DELETE FROM hosts WHERE id IN ({ids}) RETURNING id, address),
         noted AS (INSERT INTO departed SELECT id FROM gone ON CONFLICT DO NOTHING) SELECT address FROM gone"
    );
    let gone = db.query(&sql, values)?;
    notifications::send(db, (!gone.is_empty()).then_some(Notification::Hosts))?;
    gone.iter().map(|row| row.get(0)).collect()
}

fn read_host(row: &Row) -> Result<Host> {
    Ok(Host {
        id: HostId(row.get(0)?),
        address: row.get(1)?,
        version: row.get(2)?,
        shards: row.get(3)?,
        zones: row.get(4)?,
        is_alive: row.get(5)?,
        has_expired: row.get(6)?,
        status: HostStatus {
            draining: row.get(7)?,
            load: row.get(8)?,
            players: row.get(9)?,
            rooms: row.get(10)?,
        },
    })
}
