//! Stores the results that a host still had when its lease was taken. These are the only writes of
//! the journal that need no lease.

use std::fs::File;
use std::time::Duration;

use super::cluster::shared_replays;
use super::handle::{LeaseCheck, Store};
use super::sql::{millis, values};
use super::transaction::Transaction;
use super::{accounts, replays, rooms};
use crate::base::store_error::Result;
use crate::world::{Batch, Outcome, Receipt, Write};

/// Stores a batch that has only late results. Storing it a second time changes nothing.
pub fn commit(store: &Store, since_1970: Duration, batch: &Batch) -> Result<Receipt> {
    let pg = store.cluster().expect("only a cluster's host loses its lease");
    let results = batch.iter().filter_map(|(_, write)| match write {
        Write::LateResult(id, result) => Some((*id, result)),
        _ => None,
    });
    // The replays go first, because a backend that gets the event may ask for one at once. A replay
    // that is not on the disk has been uploaded already. One that fails here is tried again later.
    for (id, ..) in results.clone() {
        if let Ok(file) = File::open(replays::path(&store.folder, id)) {
            shared_replays::upload(pg, since_1970, id, file).ok();
        }
    }
    Transaction::run(store, LeaseCheck::Skipped, |tx| {
        // This statement waits for any host that is cleaning up after this one. It also leaves a
        // row in `departed`, so that another host takes over the deliveries of the new events.
        let sql = "INSERT INTO departed VALUES ($1) ON CONFLICT (host) DO UPDATE SET host = $1";
        tx.db.run(sql, &values![pg.host().0])?;
        tx.accounts = accounts::of_batch(store, tx.db, batch)?;
        results
            .clone()
            .try_for_each(|(id, result)| rooms::set_late_result(tx, millis(since_1970), id, result))
    })?;
    let outcomes = vec![Outcome::Stored; batch.len()];
    Ok(Receipt { outcomes, ..Receipt::default() })
}
