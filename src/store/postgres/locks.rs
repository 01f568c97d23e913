//! The advisory locks that all hosts share. Hosts of different releases run together, so a lock's
//! number never changes.

use crate::base::store_error::Result;
use crate::store::sql::{Sql, values};

/// The locks are numbered from here. It is "TKSH" in ASCII.
const BASE: i64 = 0x544b_5348;

/// Each lock is held until its transaction ends.
#[derive(Clone, Copy)]
pub enum AdvisoryLock {
    /// Taking a lease holds this lock, for the reason given at `Postgres::commit_lock`. It is one
    /// lock for all hosts, because the next attempt may come from a new process.
    Join = -1,
    /// Hosts that start together take turns to migrate the schema.
    Migration = 0,
    /// One host at a time prunes events, rooms and bars.
    PruneRows = 1,
    /// One host at a time prunes replays.
    PruneReplays = 2,
}

impl AdvisoryLock {
    pub fn key(self) -> i64 {
        BASE + self as i64
    }

    /// Returns false if another host holds the lock.
    pub fn try_take(self, db: &mut dyn Sql) -> Result<bool> {
        db.one("SELECT pg_try_advisory_xact_lock($1)", &values![self.key()])
    }
}
