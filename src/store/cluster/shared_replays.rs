//! The tables `replays` and `replay_parts`, from which any host can serve the replay of an ended
//! room. A replay is stored in parts, so that no host ever holds a whole one in memory.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use tickshard_proto::RoomId;

use crate::base::store_error::Result;
use crate::config::Retention;
use crate::store::postgres::{AdvisoryLock, Job, Postgres};
use crate::store::sql::{Sql, days_ago, millis, values};

pub const PART_BYTES: u64 = 1 << 20;
/// One transaction removes at most this many replays.
const REMOVALS_AT_ONCE: usize = 256;

pub struct ReplayPart {
    /// The size of the whole replay, in bytes.
    pub total: u64,
    pub bytes: Vec<u8>,
}

/// Copies a replay into the database, unless that has it already or does not have its room. This
/// needs no lease, because no other host has the file.
pub fn upload(pg: &Postgres, since_1970: Duration, room: RoomId, file: File) -> Result<()> {
    pg.transact_without_lease(Job::Replays, |db| {
        let is_wanted = db.row("SELECT id FROM rooms WHERE id = $1", &values![room.0])?.is_some();
        if is_wanted { insert(db, since_1970, room, file) } else { Ok(()) }
    })
}

/// Returns those of `rooms` that have ended and whose hosts have gone, so that nobody is about to
/// upload their replays. Imported rooms, whose host is 0, are left out.
pub fn orphans(pg: &Postgres, rooms: impl Iterator<Item = RoomId>) -> Result<Vec<RoomId>> {
    let sql = "SELECT id FROM rooms WHERE id IN ({}) AND ended_at IS NOT NULL
               AND host <> 0 AND host NOT IN (SELECT id FROM hosts)";
    let rows = pg.run(Job::Replays, |db| db.for_all(sql, &[], rooms.map(|id| values![id.0])))?;
    rows.iter().map(|row| row.get(0).map(RoomId)).collect()
}

/// Parts are numbered from 0.
pub fn part(pg: &Postgres, room: RoomId, number: u64) -> Result<Option<ReplayPart>> {
    let sql = "SELECT replays.bytes, replay_parts.bytes FROM replays JOIN replay_parts USING (room)
               WHERE room = $1 AND part = $2";
    let row = pg.run(Job::Read, |db| db.row(sql, &values![room.0, number]))?;
    row.map(|row| Ok(ReplayPart { total: row.get(0)?, bytes: row.get(1)? })).transpose()
}

/// Removes some of the oldest replays, while they are too old or the total is too large. Returns
/// true if there may be more to remove.
pub fn prune(pg: &Postgres, since_1970: Duration, retention: Retention) -> Result<bool> {
    let before = days_ago(since_1970, retention.keep_days);
    pg.transact(Job::Replays, |db| {
        if !AdvisoryLock::PruneReplays.try_take(db)? {
            return Ok(false);
        }
        let mut total: u64 = db.one("SELECT coalesce(sum(bytes), 0)::bigint FROM replays", &[])?;
        let oldest = "SELECT room, ended_at, bytes FROM replays ORDER BY ended_at, room LIMIT $1";
        let mut rooms = Vec::new();
        for row in db.query(oldest, &values![REMOVALS_AT_ONCE])? {
            if row.get::<i64>(1)? >= before && total <= u64::from(retention.total_mib) << 20 {
                break;
            }
            total = total.saturating_sub(row.get(2)?);
            rooms.push(values![row.get::<u64>(0)?]);
        }
        let has_more = rooms.len() == REMOVALS_AT_ONCE;
        db.for_all("DELETE FROM replays WHERE room IN ({})", &[], rooms).map(|_| has_more)
    })
}

/// Does nothing if the database has the room's replay already.
pub fn insert(db: &mut dyn Sql, ended: Duration, room: RoomId, file: File) -> Result<()> {
    let total = file.metadata()?.len();
    let sql = "INSERT INTO replays VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING room";
    if db.row(sql, &values![room.0, millis(ended), total])?.is_none() {
        return Ok(());
    }
    for part in 0..total.div_ceil(PART_BYTES).max(1) {
        let mut bytes = Vec::new();
        (&file).take(PART_BYTES).read_to_end(&mut bytes)?;
        db.run("INSERT INTO replay_parts VALUES ($1, $2, $3)", &values![room.0, part, bytes])?;
    }
    Ok(())
}
