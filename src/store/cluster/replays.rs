//! The replays of a cluster's ended rooms, in parts, so that none is ever held in memory whole.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use tickshard_proto::RoomId;

use super::{Chore, take_turn};
use crate::config::Retention;
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::store::{Result, millis};

pub const PART_BYTES: u64 = 1 << 20;
/// In one transaction.
const REMOVALS: usize = 256;

pub struct Part {
    /// Of the whole replay.
    pub total: u64,
    pub bytes: Vec<u8>,
}

impl Postgres {
    /// Does nothing if the store has it already, or the room is not this host's.
    pub fn add_replay(&self, since_1970: Duration, room: RoomId, file: File) -> Result<()> {
        self.transact(Job::Replays, |db| {
            let sql = "SELECT id FROM rooms WHERE id = $1 AND host = $2";
            let is_own = db.row(sql, &values![room.0, self.host().0])?.is_some();
            if is_own { add_replay(db, since_1970, room, file) } else { Ok(()) }
        })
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
        let sql = "DELETE FROM replays WHERE room IN (
                       SELECT room FROM (
                           SELECT room, ended_at, sum(bytes) OVER (ORDER BY ended_at DESC, room DESC) AS total FROM replays
                       ) AS kept WHERE ended_at < $1 OR total > $2::bigint ORDER BY ended_at LIMIT $3
                   ) RETURNING room";
        let before = millis(since_1970) - i64::from(retention.keep_days) * 86_400_000;
        let values = values![before, u64::from(retention.total_mib) << 20, REMOVALS];
        self.transact(Job::Replays, |db| {
            Ok(take_turn(db, Chore::Replays)? && db.query(sql, &values)?.len() == REMOVALS)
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
