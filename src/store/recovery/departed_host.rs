//! Cleans up after a host that has left its cluster, or whose lease was taken. The table `departed`
//! lists such a host until it has no open room, no open login and no delivery left.

use std::time::Duration;

use tickshard_proto::RoomId;
use tickshard_proto::wire::{End, EndReason};

use crate::base::store_error::Result;
use crate::store::handle::{LeaseCheck, Store};
use crate::store::records::RoomResult;
use crate::store::sql::{millis, values};
use crate::store::transaction::Transaction;
use crate::store::{rooms, sessions};
use crate::world::HostId;

/// One transaction ends at most this many rooms.
const ROOMS_AT_ONCE: usize = 1024;
/// One transaction takes over at most this many deliveries.
const DELIVERIES_AT_ONCE: usize = 16_384;

/// Does one transaction's share of the work. Returns false if there was none, or if other hosts are
/// doing it.
pub fn clean_up_departed_host(store: &Store, since_1970: Duration) -> Result<bool> {
    if store.read(|db| db.row("SELECT host FROM departed LIMIT 1", &[]))?.is_none() {
        return Ok(false);
    }
    let done = Transaction::run(store, LeaseCheck::Required, |tx| {
        let sql = "SELECT host FROM departed LIMIT 1 FOR UPDATE SKIP LOCKED";
        let Some(host) = tx.db.one::<Option<u64>>(sql, &[])? else { return Ok(None) };

        let sql = "SELECT id FROM rooms WHERE ended_at IS NULL AND host = $1 LIMIT $2";
        let open = tx.db.query(sql, &values![host, ROOMS_AT_ONCE])?;
        let open: Vec<_> = open.iter().map(|row| row.get(0).map(RoomId)).collect::<Result<_>>()?;
        let end = End::new(EndReason::Crashed, "the room's host died, or was cut off for too long");
        rooms::abort(tx.db, &open, &RoomResult::without_seats(end, 0))?;
        rooms::end(tx, millis(since_1970), &open)?;
        let has_more_players = sessions::log_out_some(tx, millis(since_1970), HostId(host))?;

        let sql = "UPDATE deliveries SET host = $1
                   WHERE event IN (SELECT event FROM deliveries WHERE host = $2 LIMIT $3) RETURNING event";
        let deliveries = tx.db.query(sql, &values![store.host().0, host, DELIVERIES_AT_ONCE])?;
        if open.len() < ROOMS_AT_ONCE && deliveries.len() < DELIVERIES_AT_ONCE && !has_more_players
        {
            tx.db.run("DELETE FROM departed WHERE host = $1", &values![host])?;
        }
        Ok(Some((host, open.len())))
    })?;
    if let Some((host, rooms @ 1..)) = done {
        tracing::warn!(host, rooms, "a host left rooms open; those with no result are aborted");
    }
    Ok(done.is_some())
}
