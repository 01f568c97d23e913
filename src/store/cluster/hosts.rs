//! The table `hosts`: a lease for each, by the database's clock alone.

use std::time::Duration;

use super::{News, announce};
use crate::store::postgres::{Job, LOCK, Postgres};
use crate::store::sql::{Row, Sql, Value, values};
use crate::store::{Result, millis};
use crate::world::HostId;

pub const LEASE: Duration = Duration::from_secs(10);
/// The count of a lease's batches is kept until so many later leases have been given out.
const REMEMBERED: u64 = 10_000;
/// The advisory lock for taking a lease. Those above `LOCK` are the chores'.
const JOINING: i64 = LOCK - 1;
/// A host is given nothing new once it has missed two renewals, or its connection has closed, as a killed one's does at once.
pub(super) const IS_HEARD: &str = "(renewed_at > now() - interval '2500 ms' AND EXISTS (SELECT FROM pg_stat_get_activity(session)))";

/// What a host says of itself with each renewal.
#[derive(Clone, Copy, Default)]
pub struct Report {
    pub draining: bool,
    /// Microseconds of work a second, on its average shard.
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
    pub is_heard: bool,
    pub has_expired: bool,
    pub report: Report,
}

impl Host {
    pub fn takes_work(&self) -> bool {
        self.is_heard && !self.report.draining
    }
}

impl Postgres {
    /// Takes a new lease, which the writes check from now on.
    pub fn join(&self, address: &str, shards: usize) -> Result<HostId> {
        // The lock does what a commit lock does, but is one for all hosts, since the next attempt may be a new process.
        let sql = "WITH new AS (
                       INSERT INTO hosts (address, version, shards, renewed_at, expires_at)
                       SELECT $1, $2, $3, now(), now() + $4::bigint * interval '1 ms'
                       FROM pg_advisory_xact_lock($6) RETURNING id
                   ), forgotten AS (
                       DELETE FROM batches WHERE host < (SELECT id - $5 FROM new) AND host NOT IN (SELECT id FROM hosts)
                   ) INSERT INTO batches SELECT id FROM new RETURNING host";
        let values =
            values![address, env!("CARGO_PKG_VERSION"), shards, millis(LEASE), REMEMBERED, JOINING];
        // Not on the lease's own connection, whose commits a crash can undo.
        self.run(Job::Logins, |db| {
            self.set_host(HostId(db.one(sql, &values)?));
            announce(db, [News::Hosts]).ok();
            Ok(self.host())
        })
    }

    /// What all hosts can sign passes with.
    pub fn secret(&self) -> Result<String> {
        self.run(Job::Read, |db| db.one("SELECT secret FROM cluster", &[]))
    }

    /// Renews the lease, even an expired one, unless it has been taken. Returns all hosts that have one, oldest first.
    pub fn renew(
        &self,
        address: &str,
        Report { draining, load, players, rooms }: Report,
    ) -> Result<Vec<Host>> {
        let renew = "UPDATE hosts SET renewed_at = now(), expires_at = now() + $2::bigint * interval '1 ms',
                     session = DEFAULT, draining = draining OR $3, load = $4, players = $5, rooms = $6
                     WHERE id = $1 AND address = $7";
        let values = values![self.host().0, millis(LEASE), draining, load, players, rooms, address];
        let list = &format!(
            "SELECT id, address, version, shards, (SELECT count(*) FROM zones WHERE host = id), {IS_HEARD},
             expires_at < now(), draining, load, players, rooms FROM hosts ORDER BY id"
        );
        let all =
            self.run(Job::Lease, |db| db.run(renew, &values).and_then(|()| db.query(list, &[])));
        self.set_cut_off(all.is_err());
        all?.iter().map(host).collect()
    }

    /// Takes a lease if it has expired, and returns its host's address. That can wait for others' locks, so it keeps off
    /// the connection of the renewals.
    pub fn oust(&self, host: HostId) -> Result<Option<String>> {
        let expired =
            "SELECT id FROM hosts WHERE id = $1 AND expires_at < now() FOR UPDATE SKIP LOCKED";
        Ok(self.transact(Job::Post, |db| remove(db, expired, &values![host.0]))?.pop())
    }

    /// Gives the lease up.
    pub fn leave(&self) -> Result<()> {
        self.run(Job::Lease, |db| remove(db, "$1", &values![self.host().0])).map(drop)
    }
}

/// Their zones go with them.
fn remove(db: &mut dyn Sql, ids: &str, values: &[Value]) -> Result<Vec<String>> {
    let sql = format!(
        "WITH gone AS (DELETE FROM hosts WHERE id IN ({ids}) RETURNING id, address),
         noted AS (INSERT INTO departed SELECT id FROM gone ON CONFLICT DO NOTHING) SELECT address FROM gone"
    );
    let gone = db.query(&sql, values)?;
    announce(db, (!gone.is_empty()).then_some(News::Hosts))?;
    gone.iter().map(|row| row.get(0)).collect()
}

fn host(row: &Row) -> Result<Host> {
    Ok(Host {
        id: HostId(row.get(0)?),
        address: row.get(1)?,
        version: row.get(2)?,
        shards: row.get(3)?,
        zones: row.get(4)?,
        is_heard: row.get(5)?,
        has_expired: row.get(6)?,
        report: Report {
            draining: row.get(7)?,
            load: row.get(8)?,
            players: row.get(9)?,
            rooms: row.get(10)?,
        },
    })
}
