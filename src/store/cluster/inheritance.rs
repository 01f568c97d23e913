//! What a host that has gone leaves behind: open rooms, which get their one result, logins with no logout, and deliveries.

use std::time::Duration;

use tickshard_proto::RoomId;
use tickshard_proto::wire::{End, EndReason};

use crate::store::records::RoomResult;
use crate::store::sql::values;
use crate::store::{Result, Store, millis};
use crate::world::HostId;

/// In one transaction.
const ROOMS: usize = 1024;
const DELIVERIES: usize = 16_384;

impl Store {
    /// Sees to some of it. False if there was nothing to do, or other hosts are doing it.
    pub fn inherit(&self, since_1970: Duration) -> Result<bool> {
        if self.read(|db| db.row("SELECT host FROM departed LIMIT 1", &[]))?.is_none() {
            return Ok(false);
        }
        let end = End::new(EndReason::Crashed, "the room's host died, or was cut off for too long");
        let done = self.write(|writes| {
            let sql = "SELECT host FROM departed LIMIT 1 FOR UPDATE SKIP LOCKED";
            let Some(host) = writes.db.one::<Option<u64>>(sql, &[])? else { return Ok(None) };

            let sql = "SELECT id FROM rooms WHERE ended_at IS NULL AND host = $1 LIMIT $2";
            let rooms = writes.db.query(sql, &values![host, ROOMS])?;
            let rooms: Vec<_> = rooms.iter().map(|row| row.get(0).map(RoomId)).collect::<Result<_>>()?;
            writes.abort_rooms(&rooms, &RoomResult::bare(end.clone(), 0))?;
            writes.end_rooms(millis(since_1970), &rooms)?;
            let has_more_players = writes.log_out_some(millis(since_1970), HostId(host))?;

            let sql = "UPDATE deliveries SET host = $1
                       WHERE event IN (SELECT event FROM deliveries WHERE host = $2 LIMIT $3) RETURNING event";
            let deliveries = writes.db.query(sql, &values![self.host().0, host, DELIVERIES])?;
            if rooms.len() < ROOMS && deliveries.len() < DELIVERIES && !has_more_players {
                writes.db.run("DELETE FROM departed WHERE host = $1", &values![host])?;
            }
            Ok(Some((host, rooms.len())))
        })?;
        if let Some((host, rooms @ 1..)) = done {
            tracing::warn!(host, rooms, "a host left rooms open; those with no result are aborted");
        }
        Ok(done.is_some())
    }
}
