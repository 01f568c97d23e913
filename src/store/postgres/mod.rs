//! A cluster's store: connections to PostgreSQL that come back by themselves, and writes that check the lease.

mod connect;
mod schema;
mod session;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

pub use schema::LOCK;
pub use session::Session;

use super::sql::{Sql, values};
use super::{Error, Result, lock};
use crate::config::Database;
use crate::world::HostId;

/// For a migration or an import, which nothing waits for.
pub const LONG: Duration = Duration::from_secs(3600);

/// Each has a connection of its own, so that none waits for another.
#[derive(Clone, Copy)]
pub enum Job {
    Read,
    Write,
    Logins,
    Lease,
    Post,
    Replays,
}

impl Job {
    /// Its name, and how long it waits for a statement.
    fn terms(self) -> (&'static str, Duration) {
        let (name, seconds) = match self {
            Self::Read => ("reads", 10),
            Self::Write => ("writes", 10),
            Self::Logins => ("logins", 3),
            Self::Lease => ("lease", 2),
            Self::Post => ("post", 5),
            Self::Replays => ("replays", 30),
        };
        (name, Duration::from_secs(seconds))
    }

    /// Whether its commits wait for the disk and for a synchronous standby. A slow disk or an absent standby is to cost
    /// nobody its lease, and a crash that loses a renewal or a letter does no harm.
    fn is_synchronous(self) -> bool {
        !matches!(self, Self::Lease | Self::Post)
    }
}

/// With the count of outages when it was opened.
type Slot = Option<(Session, u64)>;

pub struct Postgres {
    pub database: Database,
    /// By job.
    sessions: [Mutex<Slot>; 6],
    /// The first of this process's commit locks. It is random, so that no other process has them.
    commit_locks: i64,
    host: AtomicU64,
    outages: AtomicU64,
    is_cut_off: AtomicBool,
}

impl Postgres {
    /// Makes or migrates the schema.
    pub fn open(database: &Database) -> std::result::Result<Self, crate::Error> {
        Session::connect(database, "migration", LONG)
            .and_then(|mut session| schema::migrate(&mut session))
            .map_err(|error| crate::Error::system(format!("cannot use {database}"), error))?;
        let (sessions, host, outages, is_cut_off) = Default::default();
        let commit_locks = fastrand::i64(0..i64::MAX / 2);
        Ok(Self { database: database.clone(), sessions, commit_locks, host, outages, is_cut_off })
    }

    /// Whose lease the writes check.
    pub fn host(&self) -> HostId {
        HostId(self.host.load(Relaxed))
    }

    pub(super) fn set_host(&self, host: HostId) {
        self.host.store(host.0, Relaxed);
    }

    /// While the lease's connection fails, the other jobs fail at once and do not each wait to find out.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off.load(Relaxed)
    }

    /// How often that has begun. No connection from before is to be trusted.
    pub fn outages(&self) -> u64 {
        self.outages.load(Relaxed)
    }

    pub(super) fn set_cut_off(&self, is_cut_off: bool) {
        if !self.is_cut_off.swap(is_cut_off, Relaxed) && is_cut_off {
            self.outages.fetch_add(1, Relaxed);
        }
    }

    /// The advisory lock that a job takes for a synchronous write. A commit that waits for an absent standby outlives its
    /// connection, and no timeout ends it. With the lock, the next attempt waits for it and does time out, so that
    /// retries cannot use up the database's connections.
    pub(super) fn commit_lock(&self, job: Job) -> i64 {
        self.commit_locks + job as i64
    }

    /// Statements that each stand alone.
    pub(super) fn run<T>(
        &self,
        job: Job,
        work: impl FnOnce(&mut dyn Sql) -> Result<T>,
    ) -> Result<T> {
        self.with(job, &mut *self.slot(job)?, |session| work(session))
    }

    /// A transaction that comes wholly before the taking of this host's lease, or fails.
    pub(super) fn transact<T>(
        &self,
        job: Job,
        work: impl FnOnce(&mut dyn Sql) -> Result<T>,
    ) -> Result<T> {
        self.transact_without_lease(job, |db| {
            let sql = "SELECT id FROM hosts WHERE id = $1 FOR KEY SHARE";
            db.row(sql, &values![self.host().0])?.ok_or(Error::Ousted)?;
            work(db)
        })
    }

    /// A transaction that fails has not been committed, unless its error is [`Error::InDoubt`].
    pub(super) fn transact_without_lease<T>(
        &self,
        job: Job,
        work: impl FnOnce(&mut dyn Sql) -> Result<T>,
    ) -> Result<T> {
        self.with(job, &mut *self.slot(job)?, |session| {
            if job.is_synchronous() {
                let key = self.commit_lock(job);
                session.script(&format!("BEGIN; SELECT pg_advisory_xact_lock({key})"))?;
            } else {
                session.script("BEGIN")?;
            }
            let done = work(session)?;
            session.script("COMMIT").map_err(|error| Error::InDoubt(error.to_string()))?;
            Ok(done)
        })
    }

    fn slot(&self, job: Job) -> Result<MutexGuard<'_, Slot>> {
        self.check_reach(job).map(|()| lock(&self.sessions[job as usize]))
    }

    fn check_reach(&self, job: Job) -> Result<()> {
        match job {
            Job::Lease => Ok(()),
            _ if self.is_cut_off() => {
                Err(Error::Other("this host cannot reach the database".into()))
            }
            _ => Ok(()),
        }
    }

    /// Any failure closes the connection, which also rolls back.
    fn with<T>(
        &self,
        job: Job,
        slot: &mut Slot,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        self.check_reach(job)?;
        let (outages, (name, patience)) = (self.outages(), job.terms());
        let mut session = match slot.take().filter(|it| it.1 == outages && !it.0.is_closed()) {
            Some((session, _)) => session,
            None => {
                let mut session = Session::connect(&self.database, name, patience)?;
                if !job.is_synchronous() {
                    session.script("SET synchronous_commit = off")?;
                }
                session
            }
        };
        let done = work(&mut session)?;
        *slot = Some((session, outages));
        Ok(done)
    }
}
