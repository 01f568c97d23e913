//! What a single host's start does after a crash: every room that was left open gets its one result, and every login
//! its logout. A cluster's host completes the replays of its last run in the same way.

use std::time::Duration;

use prost::Message;
use serde::Deserialize;
use tickshard_proto::RoomId;
use tickshard_proto::wire::{End, EndReason, RoomRecord};

use super::records::RoomResult;
use super::sql::{Json, values};
use super::{Result, Store, millis};
use crate::store::replays::{self, Ending, crashed};
use crate::world::HostId;

/// A room's end can reach the store before it reaches its replay, but not by this much.
const REPLAY_LAG_MS: i64 = 15_000;

/// What a replay needs of a stored result.
#[derive(Deserialize)]
struct StoredEnd {
    reason: String,
    detail: String,
    frames: u32,
}

impl Store {
    pub fn recover(&self, since_1970: Duration) -> Result<()> {
        let (open, at) = (self.decide_open_rooms()?, millis(since_1970));
        if !open.is_empty() {
            self.write(|writes| writes.end_rooms(at, &open))?;
        }
        while self.write(|writes| writes.log_out_some(at, HostId::default()))? {}
        Ok(())
    }

    /// Ends a replay that a crash may have cut short, and returns how many frames it has.
    pub fn seal_replay(&self, room: RoomId) -> Result<u32> {
        let sql = "SELECT coalesce(late_result, result), last_record FROM rooms WHERE id = $1 AND result IS NOT NULL";
        let ending = self.read(|db| {
            let Some(row) = db.row(sql, &values![room.0])? else { return Ok(None) };
            let Json(StoredEnd { reason, detail, frames }) = row.get(0)?;
            let reason = EndReason::from_str_name(&format!("END_REASON_{}", reason.to_uppercase()));
            let last_record =
                row.get::<Option<Vec<u8>>>(1)?.and_then(|bytes| RoomRecord::decode(&*bytes).ok());
            Ok(reason.map(|reason| Ending { end: End::new(reason, detail), frames, last_record }))
        })?;
        Ok(replays::seal(&self.folder, room, ending.as_ref()))
    }

    /// Gives the open rooms that have no result one, and returns all that are open. Their replays are ended first, so a
    /// crash meanwhile changes nothing.
    pub(super) fn decide_open_rooms(&self) -> Result<Vec<RoomId>> {
        let sql = "SELECT id, ended_at IS NULL FROM rooms
                   WHERE ended_at IS NULL OR ended_at > (SELECT max(ended_at) FROM rooms) - $1";
        let mut open = Vec::new();
        for row in self.read(|db| db.query(sql, &values![REPLAY_LAG_MS]))? {
            let (id, is_open) = (RoomId(row.get(0)?), row.get(1)?);
            let frames = self.seal_replay(id)?;
            if is_open {
                open.push((id, RoomResult::bare(crashed(), frames)));
            }
        }
        if open.is_empty() {
            return Ok(Vec::new());
        }
        tracing::warn!(
            rooms = open.len(),
            "the last run left rooms open; those with no result are aborted"
        );
        self.write(|writes| {
            open.iter()
                .map(|(id, result)| writes.abort_rooms(&[*id], result).map(|()| *id))
                .collect()
        })
    }
}
