//! What a host recovers from its own last run. A single host ends that run's rooms and logins. A
//! cluster's host only repairs the replays, because those are on its own disk.

use std::time::Duration;

use prost::Message;
use serde::Deserialize;
use tickshard_proto::RoomId;
use tickshard_proto::wire::{End, EndReason, RoomRecord};

use crate::base::store_error::Result;
use crate::store::handle::{LeaseCheck, Store};
use crate::store::records::RoomResult;
use crate::store::replays::{self, ExpectedEnd};
use crate::store::sql::{Json, millis, values};
use crate::store::transaction::Transaction;
use crate::store::{rooms, sessions};
use crate::world::HostId;

/// A room's end can reach the database before it reaches the replay, but never by this much. So the
/// replays of rooms that ended this shortly before the last one are checked too.
const REPLAY_LAG_MS: i64 = 15_000;

/// The fields of a stored result that say how its replay must end.
#[derive(Deserialize)]
struct StoredEnd {
    reason: String,
    detail: String,
    frames: u32,
}

/// Ends the rooms and the logins that a single host's last run left open.
pub fn after_restart(store: &Store, since_1970: Duration) -> Result<()> {
    let (open, at) = (abort_open_rooms(store)?, millis(since_1970));
    if !open.is_empty() {
        Transaction::run(store, LeaseCheck::Required, |tx| rooms::end(tx, at, &open))?;
    }
    let log_out_some = |tx: &mut Transaction| sessions::log_out_some(tx, at, HostId::default());
    while Transaction::run(store, LeaseCheck::Required, log_out_some)? {}
    Ok(())
}

/// Ends a replay that a crash may have cut short, as its room's stored result says. Returns how
/// many frames the replay has.
pub fn repair_replay(store: &Store, room: RoomId) -> Result<u32> {
    let sql = "SELECT coalesce(late_result, result), last_record FROM rooms WHERE id = $1 AND result IS NOT NULL";
    let expected = store.read(|db| {
        let Some(row) = db.row(sql, &values![room.0])? else { return Ok(None) };
        let Json(StoredEnd { reason, detail, frames }) = row.get(0)?;
        let reason = EndReason::from_str_name(&format!("END_REASON_{}", reason.to_uppercase()));
        let last_record =
            row.get::<Option<Vec<u8>>>(1)?.and_then(|bytes| RoomRecord::decode(&*bytes).ok());
        Ok(reason.map(|reason| ExpectedEnd { end: End::new(reason, detail), frames, last_record }))
    })?;
    Ok(replays::repair(&store.folder, room, expected.as_ref()))
}

/// Gives the result `crashed` to each open room that has no result, and returns all open rooms.
/// The replays are repaired first, so that a second crash in between loses nothing.
pub fn abort_open_rooms(store: &Store) -> Result<Vec<RoomId>> {
    let sql = "SELECT id, ended_at IS NULL FROM rooms
               WHERE ended_at IS NULL OR ended_at > (SELECT max(ended_at) FROM rooms) - $1";
    let mut open = Vec::new();
    for row in store.read(|db| db.query(sql, &values![REPLAY_LAG_MS]))? {
        let (id, is_open) = (RoomId(row.get(0)?), row.get(1)?);
        let frames = repair_replay(store, id)?;
        if is_open {
            open.push((id, RoomResult::without_seats(replays::crashed(), frames)));
        }
    }
    if open.is_empty() {
        return Ok(Vec::new());
    }
    tracing::warn!(
        rooms = open.len(),
        "the last run left rooms open; those with no result are aborted"
    );
    store.transact(LeaseCheck::Required, |db| {
        open.iter().map(|(id, result)| rooms::abort(db, &[*id], result).map(|()| *id)).collect()
    })
}
