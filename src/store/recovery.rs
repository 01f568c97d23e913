//! What a single host's start does after a crash: every room that was left open gets its one result.

use std::time::Duration;

use tickshard_proto::RoomId;
use tickshard_proto::wire::{End, EndReason};

use super::records::RoomResult;
use super::sql::values;
use super::{Result, Store, millis};
use crate::replays::{self, crashed};

/// A room's end can reach the store before it reaches its replay, but not by this much.
const REPLAY_LAG_MS: i64 = 15_000;

impl Store {
    pub fn recover(&self, since_1970: Duration) -> Result<()> {
        match &*self.decide_open_rooms()? {
            [] => Ok(()),
            open => self.write(|writes| writes.end_rooms(millis(since_1970), open)),
        }
    }

    /// Gives the open rooms that have no result one, and returns all that are open. Their replays are ended first, so a
    /// crash meanwhile changes nothing.
    pub(super) fn decide_open_rooms(&self) -> Result<Vec<RoomId>> {
        let sql = "SELECT id, ended_at IS NULL, reason, result ->> 'detail', result ->> 'frames' FROM rooms
                   WHERE ended_at IS NULL OR ended_at > (SELECT max(ended_at) FROM rooms) - $1";
        let mut open = Vec::new();
        for row in self.read(|db| db.query(sql, &values![REPLAY_LAG_MS]))? {
            let (id, is_open, whole) = (RoomId(row.get(0)?), row.get(1)?, row.get(4)?);
            let (reason, detail): (Option<String>, Option<String>) = (row.get(2)?, row.get(3)?);
            let reason = reason.and_then(|it| {
                EndReason::from_str_name(&format!("END_REASON_{}", it.to_uppercase()))
            });

            let end = reason
                .zip(detail)
                .map_or_else(crashed, |(reason, detail)| End::new(reason, detail));

            let frames = replays::seal(&self.folder, id, &|frames| {
                if Some(frames) < whole { crashed() } else { end.clone() }
            });
            if is_open {
                open.push((id, RoomResult::bare(end, frames)));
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
                .map(|(id, result)| writes.decide_rooms(&[*id], result).map(|()| *id))
                .collect()
        })
    }
}
