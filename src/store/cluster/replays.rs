//! The replays of a cluster's ended rooms, in parts, so that none is ever held in memory whole.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use tickshard_proto::RoomId;

use super::{Chore, take_turn};
use crate::config::Retention;
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::store::{Result, days_ago, millis};

pub const PART_BYTES: u64 = 1 << 20;
/// In one transaction.
const REMOVALS: usize = 256;

pub struct Part {
    /// Of the whole replay.
    pub total: u64,
    pub bytes: Vec<u8>,
}

impl Postgres {
    /// Does nothing if the store has it already, or does not have its room. A host that has lost its lease may still
    /// add its replays, since no other has them.
    pub fn add_replay(&self, since_1970: Duration, room: RoomId, file: File) -> Result<()> {
        self.transact_without_lease(Job::Replays, |db| {
            let sql = "SELECT id FROM rooms WHERE id = $1";
            let is_wanted = db.row(sql, &values![room.0])?.is_some();
            if is_wanted { add_replay(db, since_1970, room, file) } else { Ok(()) }
        })
    }

    /// Those of these rooms that have ended, and whose hosts have gone. An imported room had none.
    pub fn orphans(&self, rooms: impl Iterator<Item = RoomId>) -> Result<Vec<RoomId>> {
        let sql = "SELECT id FROM rooms WHERE id IN ({}) AND ended_at IS NOT NULL
                   AND host <> 0 AND host NOT IN (SELECT id FROM hosts)";
        let rows =
            self.run(Job::Replays, |db| db.for_all(sql, &[], rooms.map(|it| values![it.0])))?;
        rows.iter().map(|row| row.get(0).map(RoomId)).collect()
    }

    pub fn replay_part(&self, room: RoomId, part: u64) -> Result<Option<Part>> {
        let sql =
            "SELECT replays.bytes, replay_parts.bytes FROM replays JOIN replay_parts USING (room)
                   WHERE room = $1 AND part = $2";
        let row = self.run(Job::Read, |db| db.row(sql, &values![room.0, part]))?;
        row.map(|row| Ok(Part { total: row.get(0)?, bytes: row.get(1)? })).transpose()
    }

    /// Removes some that are too old, or too much beside the newer ones. True if there may be more.
    pub fn prune_replays(&self, since_1970: Duration, retention: Retention) -> Result<bool> {
        let before = days_ago(since_1970, retention.keep_days);
        self.transact(Job::Replays, |db| {
            if !take_turn(db, Chore::Replays)? {
                return Ok(false);
            }
            let mut total: u64 =
                db.one("SELECT coalesce(sum(bytes), 0)::bigint FROM replays", &[])?;
            let oldest =
                "SELECT room, ended_at, bytes FROM replays ORDER BY ended_at, room LIMIT $1";
            let mut rooms = Vec::new();
            for row in db.query(oldest, &values![REMOVALS])? {
                if row.get::<i64>(1)? >= before && total <= u64::from(retention.total_mib) << 20 {
                    break;
                }
                total = total.saturating_sub(row.get(2)?);
                rooms.push(values![row.get::<u64>(0)?]);
            }
            let is_more = rooms.len() == REMOVALS;
            db.for_all("DELETE FROM replays WHERE room IN ({})", &[], rooms).map(|_| is_more)
        })
    }
}

pub fn add_replay(db: &mut dyn Sql, ended: Duration, room: RoomId, file: File) -> Result<()> {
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
