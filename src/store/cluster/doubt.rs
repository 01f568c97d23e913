//! Finding out whether a batch was committed when the answer to its commit was lost. The table `batches` tells,
//! also after the lease has been taken.

use crate::store::postgres::Job;
use crate::store::sql::{Sql, values};
use crate::store::{Error, Result, Store, lock};
use crate::world::{Batch, HostId, Receipt};

/// A batch whose commit was sent and not answered.
pub struct Doubt {
    pub batch: Batch,
    pub host: HostId,
    /// Its number among its host's batches.
    pub number: u64,
    /// What came of it, if it was committed.
    pub receipt: Receipt,
    /// Why there was no answer.
    pub cause: String,
}

/// Returns the number of the batch whose transaction this is.
pub fn count_batch(db: &mut dyn Sql, host: HostId) -> Result<u64> {
    let sql = "UPDATE batches SET count = count + 1 WHERE host = $1 RETURNING count";
    db.one::<Option<u64>>(sql, &values![host.0])?.ok_or(Error::Ousted)
}

impl Store {
    /// Asks the database once. If that cannot tell yet, the doubt is kept for when the world offers the batch again.
    pub(in crate::store) fn resolve(&self, doubt: Doubt) -> Result<Receipt> {
        let cluster = self.cluster().expect("only a cluster's commits can be in doubt");
        // The lock waits for the old transaction, should that still be under way.
        let sql = "SELECT count FROM batches WHERE host = $1 FOR UPDATE";
        match cluster.run(Job::Write, |db| db.one::<Option<u64>>(sql, &values![doubt.host.0])) {
            Ok(last) if last == Some(doubt.number) => Ok(doubt.receipt),
            Ok(_) => Err(Error::Other(doubt.cause)),
            Err(error) => {
                *lock(&self.doubt) = Some(doubt);
                Err(Error::InDoubt(error.to_string()))
            }
        }
    }
}
