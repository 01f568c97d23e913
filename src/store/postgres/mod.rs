//! A cluster's database. A host has one connection to PostgreSQL for each kind of job, opens it
//! again after a failure, and checks its lease in the transactions that write.

mod connect;
mod connection;
mod locks;
mod schema;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub use connection::PgConnection;
pub use locks::AdvisoryLock;

use super::sql::{Sql, values};
use crate::base::error::{Error, ErrorKind};
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::base::sync::lock;
use crate::config::Database;
use crate::world::HostId;

/// How long a statement of a migration or an import may take. No player waits for those.
pub const MAINTENANCE_TIMEOUT: Duration = Duration::from_secs(3600);

/// Each job has a connection of its own, so that no job waits for another.
#[derive(Clone, Copy)]
pub enum Job {
    /// The reads of the API and of the webhook.
    Read,
    /// The journal's batches, and the other writes that must be durable.
    Write,
    /// What a login waits for.
    Logins,
    /// The renewal of the lease, which nothing else may hold up.
    Lease,
    /// Short writes that need not be durable: mail, placing a zone and evicting a host.
    Coordination,
    Replays,
    /// The files of rooms that move to another host.
    Moves,
}

impl Job {
    /// Returns the job's name in `pg_stat_activity`, and how long it waits for a statement.
    fn name_and_timeout(self) -> (&'static str, Duration) {
        let (name, seconds) = match self {
            Self::Read => ("reads", 10),
            Self::Write => ("writes", 10),
            Self::Logins => ("logins", 3),
            Self::Lease => ("lease", 2),
            Self::Coordination => ("post", 5),
            Self::Replays => ("replays", 30),
            Self::Moves => ("moves", 15),
        };
        (name, Duration::from_secs(seconds))
    }

    /// Whether the job's commits wait for the disk and for a synchronous standby. A slow disk or an
    /// absent standby must not cost a host its lease, and a crash of the database that loses a
    /// renewal or some mail does no harm.
    fn is_synchronous(self) -> bool {
        !matches!(self, Self::Lease | Self::Coordination | Self::Moves)
    }
}

pub struct Postgres {
    pub(super) database: Database,
    /// Each job's idle connection, with the count of outages at the time when it was opened.
    connections: [Mutex<Option<(PgConnection, u64)>>; 7],
    /// The first of this process's commit locks. It is random, so that no other process uses them.
    first_commit_lock: i64,
    host: AtomicU64,
    outages: AtomicU64,
    is_cut_off: AtomicBool,
}

impl Postgres {
    /// Creates or migrates the schema. The jobs connect later, when each is first needed.
    pub(super) fn open(database: &Database) -> std::result::Result<Self, Error> {
        PgConnection::open(database, "migration", MAINTENANCE_TIMEOUT)
            .and_then(|mut connection| schema::migrate(&mut connection))
            .map_err(|error| {
                Error::caused(ErrorKind::Store, format!("cannot use {database}"), error)
            })?;
        let (connections, host, outages, is_cut_off) = Default::default();
        let (database, first_commit_lock) = (database.clone(), fastrand::i64(0..i64::MAX / 2));
        Ok(Self { database, connections, first_commit_lock, host, outages, is_cut_off })
    }

    /// Returns this host's id, which is that of its latest lease.
    pub fn host(&self) -> HostId {
        HostId(self.host.load(Relaxed))
    }

    pub(super) fn set_host(&self, host: HostId) {
        self.host.store(host.0, Relaxed);
    }

    /// Returns true while the renewals of the lease fail. The other jobs then fail at once, and do
    /// not each wait for a timeout of their own.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off.load(Relaxed)
    }

    /// Returns how often this host has been cut off. A connection from before an outage may be dead
    /// without knowing it, and is not used again.
    pub(super) fn outages(&self) -> u64 {
        self.outages.load(Relaxed)
    }

    pub(super) fn set_cut_off(&self, is_cut_off: bool) {
        if !self.is_cut_off.swap(is_cut_off, Relaxed) && is_cut_off {
            self.outages.fetch_add(1, Relaxed);
        }
    }

    /// Returns the advisory lock that a job takes for a synchronous write.
    ///
    /// A commit that waits for an absent standby outlives its connection, and no timeout ends it.
    /// The job's next attempt waits for the lock instead, and that wait does time out. So retries
    /// cannot use up the database's connections.
    pub(super) fn commit_lock(&self, job: Job) -> i64 {
        self.first_commit_lock + job as i64
    }

    /// Runs statements that each commit by themselves.
    pub(super) fn run<T>(
        &self,
        job: Job,
        work: impl FnOnce(&mut dyn Sql) -> Result<T>,
    ) -> Result<T> {
        self.with_connection(job, |connection| work(connection))
    }

    /// Runs a transaction that locks this host's lease first. So the transaction either commits
    /// before the lease is taken, or fails with [`StoreErrorKind::LeaseLost`].
    pub(super) fn transact<T>(
        &self,
        job: Job,
        work: impl FnOnce(&mut dyn Sql) -> Result<T>,
    ) -> Result<T> {
        self.transact_without_lease(job, |db| {
            let sql = "SELECT id FROM hosts WHERE id = $1 FOR KEY SHARE";
            db.row(sql, &values![self.host().0])?.ok_or_else(StoreError::lease_lost)?;
            work(db)
        })
    }

    /// A transaction that fails has not been committed, unless its error is
    /// [`StoreErrorKind::InDoubt`].
    pub(super) fn transact_without_lease<T>(
        &self,
        job: Job,
        work: impl FnOnce(&mut dyn Sql) -> Result<T>,
    ) -> Result<T> {
        self.with_connection(job, |connection| {
            if job.is_synchronous() {
                let key = self.commit_lock(job);
                connection.script(&format!("BEGIN; SELECT pg_advisory_xact_lock({key})"))?;
            } else {
                connection.script("BEGIN")?;
            }
            let output = work(connection)?;
            let in_doubt = |error| StoreError::caused(StoreErrorKind::InDoubt, error);
            connection.script("COMMIT").map(|()| output).map_err(in_doubt)
        })
    }

    /// Any failure closes the connection, which also rolls its transaction back.
    fn with_connection<T>(
        &self,
        job: Job,
        work: impl FnOnce(&mut PgConnection) -> Result<T>,
    ) -> Result<T> {
        // The outage may begin while this call waits for the connection, so it checks twice.
        self.check_reachable(job)?;
        let mut idle = lock(&self.connections[job as usize]);
        self.check_reachable(job)?;
        let outages = self.outages();
        let kept = idle.take().filter(|(kept, since)| *since == outages && !kept.is_closed());
        let mut connection = kept.map_or_else(|| self.connect(job), |(kept, _)| Ok(kept))?;
        let output = work(&mut connection)?;
        *idle = Some((connection, outages));
        Ok(output)
    }

    fn connect(&self, job: Job) -> Result<PgConnection> {
        let (name, timeout) = job.name_and_timeout();
        let mut connection = PgConnection::open(&self.database, name, timeout)?;
        if !job.is_synchronous() {
            connection.script("SET synchronous_commit = off")?;
        }
        Ok(connection)
    }

    fn check_reachable(&self, job: Job) -> Result<()> {
        if self.is_cut_off() && !matches!(job, Job::Lease) {
            let detail = "this host cannot reach the database";
            return Err(StoreError::new(StoreErrorKind::Unreachable, detail));
        }
        Ok(())
    }
}
