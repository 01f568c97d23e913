//! What a start does after a crash: every room that was left open gets its one result.

use std::time::Duration;

use tickshard_proto::RoomId;
use tickshard_proto::wire::{End, EndReason};

use super::records::RoomResult;
use super::{Result, Store, millis, rooms};

/// A room's end can reach the store before it reaches its replay, but not by this much.
const REPLAY_LAG_MS: i64 = 15_000;

impl Store {
    /// `seal` ends a room's replay, unless it has an end. It is told how a replay of so many frames ends,
    /// and returns its frames. It comes first, so a crash during the recovery changes nothing.
    pub fn recover(
        &self,
        since_1970: Duration,
        mut seal: impl FnMut(RoomId, &dyn Fn(u32) -> End) -> u32,
    ) -> Result<()> {
        let sql = "SELECT id, ended_at IS NULL, reason, result ->> 'detail', result ->> 'frames' FROM rooms
                   WHERE ended_at IS NULL OR ended_at > (SELECT max(ended_at) FROM rooms) - ?";
        let rooms =
            self.read().prepare(sql)?.query_map([REPLAY_LAG_MS], |row| row.try_into())?.collect();
        let rooms: Vec<(u64, bool, Option<String>, Option<String>, _)> = Result::from(rooms)?;

        let mut open = Vec::new();
        for (id, is_open, reason, detail, whole) in rooms {
            let reason = reason.and_then(|it| {
                EndReason::from_str_name(&format!("END_REASON_{}", it.to_uppercase()))
            });
            let crashed =
                || End::new(EndReason::Crashed, "the server died while the room was open");
            let end = reason
                .zip(detail)
                .map_or_else(crashed, |(reason, detail)| End::new(reason, detail));
            let id = RoomId(id);
            let frames =
                seal(id, &|frames| if Some(frames) < whole { crashed() } else { end.clone() });
            if is_open {
                let result = crate::room::RoomResult {
                    end,
                    frames,
                    verdict: None,
                    seats: Vec::new(),
                    desyncs: Vec::new(),
                };
                open.push((id, RoomResult::new(&result, &[])));
            }
        }
        if open.is_empty() {
            return Ok(());
        }
        tracing::warn!(
            rooms = open.len(),
            "the last run left rooms open; those with no result are aborted"
        );
        self.write(|db| {
            open.iter().try_for_each(|(id, result)| {
                rooms::decide(db, *id, result)?;
                self.end_room(db, millis(since_1970), *id)
            })
        })
    }
}
