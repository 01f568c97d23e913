//! What a host recovers from its own last run. A single host ends that run's logins, and its rooms
//! unless they can go on. A cluster's host takes its rooms back unless another has ended them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use tickshard_proto::RoomId;

use super::stored_room::StoredRoom;
use crate::base::store_error::Result;
use crate::store::cluster::moves;
use crate::store::handle::{LeaseCheck, Store};
use crate::store::records::RoomResult;
use crate::store::replays::wal_file::{self, LeftLogs};
use crate::store::replays::{self, WalTrace};
use crate::store::sql::{millis, values};
use crate::store::transaction::Transaction;
use crate::store::{rooms, sessions};
use crate::world::HostId;

/// A room's end can reach the database before it reaches the replay, but never by this much. So the
/// replays of rooms that ended this shortly before the last one are checked too.
const REPLAY_LAG_MS: i64 = 15_000;
const LONGEST_DEATH: Duration = Duration::from_secs(2);

/// The rooms that a process has left, and the logs that say how far they had got.
#[derive(Default)]
pub struct LastRun {
    /// The open ones come first.
    pub rooms: Vec<(StoredRoom, WalTrace)>,
    pub logs: LeftLogs,
}

/// A process that was killed a moment ago holds its data folder and its logs until it has died.
pub fn await_last_process(data: &Path) {
    let is_locked = || File::open(data).is_ok_and(|folder| folder.try_lock_shared().is_err());
    let deadline = Instant::now() + LONGEST_DEATH;
    while (is_locked() || wal_file::has_writer(data)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Ends the logins that a single host's last run left open. Returns its rooms if they may go on, and
/// otherwise ends them too.
pub fn after_restart(store: &Store, since_1970: Duration) -> Result<LastRun> {
    let (mut logs, at) = (LeftLogs::find(&store.folder, since_1970), millis(since_1970));
    let mut last_run = LastRun::default();
    if logs.is_recent {
        let mut ids = BTreeSet::from_iter(unsettled_rooms(store)?.into_iter().map(|(id, _)| id));
        // A room that has ended still ticks for its spectators.
        ids.extend(logs.rooms.iter().filter(|(_, trace)| !trace.is_closed).map(|(id, _)| id));
        for id in ids {
            let trace = logs.rooms.remove(&id).unwrap_or_default();
            last_run.rooms.extend(StoredRoom::read(store, id)?.map(|room| (room, trace)));
        }
        last_run.rooms.sort_by_key(|(room, _)| !room.is_open);
        logs.rooms.clear();
        last_run.logs = logs;
    } else {
        logs.give_up(&store.folder);
        let open = abort_open_rooms(store)?;
        if !open.is_empty() {
            Transaction::run(store, LeaseCheck::Required, |tx| rooms::end(tx, at, &open))?;
        }
    }
    let log_out_some = |tx: &mut Transaction| sessions::log_out_some(tx, at, HostId::default());
    while Transaction::run(store, LeaseCheck::Required, log_out_some)? {}
    Ok(last_run)
}

/// Returns the rooms that a cluster's host, which has just taken a new lease, may go on with.
pub fn after_restart_in_cluster(
    store: &Store,
    address: &str,
    since_1970: Duration,
) -> Result<LastRun> {
    let (mut logs, mut rooms) = (LeftLogs::find(&store.folder, since_1970), Vec::new());
    for id in if logs.is_recent { moves::claim_from_last_run(store, address)? } else { Vec::new() }
    {
        let trace = logs.rooms.remove(&id).unwrap_or_default();
        rooms.extend(StoredRoom::read(store, id)?.map(|room| (room, trace)));
    }
    logs.complete_replays(&store.folder);
    Ok(LastRun { rooms, logs })
}

/// Ends a replay that a crash may have cut short, as its room's stored result says. Returns how
/// many frames the replay has.
pub fn repair_replay(store: &Store, room: RoomId) -> Result<u32> {
    let expected = StoredRoom::read(store, room)?.and_then(|room| room.result);
    Ok(replays::repair(&store.folder, room, expected.as_ref()))
}

/// Gives the result `crashed` to each open room that has no result, and returns all open rooms.
/// The replays are repaired first, so that a second crash in between loses nothing.
pub fn abort_open_rooms(store: &Store) -> Result<Vec<RoomId>> {
    let mut open = Vec::new();
    for (id, is_open) in unsettled_rooms(store)? {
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

/// The rooms that are open, which are marked true, and those whose replays may lack their end.
fn unsettled_rooms(store: &Store) -> Result<Vec<(RoomId, bool)>> {
    let sql = "SELECT id, ended_at IS NULL FROM rooms
               WHERE ended_at IS NULL OR ended_at > (SELECT max(ended_at) FROM rooms) - $1";
    let rows = store.read(|db| db.query(sql, &values![REPLAY_LAG_MS]))?;
    rows.iter().map(|row| Ok((RoomId(row.get(0)?), row.get(1)?))).collect()
}
