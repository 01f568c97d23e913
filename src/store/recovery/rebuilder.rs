//! Brings a room back from its files. It takes the disk's and the rules' time, so it has threads of its own.

use std::path::PathBuf;
use std::sync::Arc;

use tickshard_proto::RoomId;
use tickshard_proto::wire::EndReason;
use tickshard_rules::Rules;
use tickshard_rules::engine::Stopwatch;

use super::stored_room::StoredRoom;
use crate::base::entropy::Entropy;
use crate::config::RoomTypes;
use crate::room::{Rebuild, RebuiltRoom, RoomIo, RoomPlan, RoomResult, RulesSource};
use crate::store::replays::{self, Bookmark, Checkpoint, IntactRecords, WalTrace};
use crate::world::Arrival;

/// The frames by which a room has its rules, its script and its map.
const FIRST_FRAMES: u32 = 2;

pub struct Rebuilder {
    pub data: PathBuf,
    pub types: RoomTypes,
    pub rules: Arc<Rules>,
    pub shards: usize,
    /// It times the rules, which keep it when they go to a shard.
    pub stopwatch: Stopwatch,
    pub entropy: Entropy,
    pub source: RulesSource,
    /// All that has been logged. The simulator reads this.
    pub warnings: Vec<String>,
}

/// A room that has been rebuilt as far as its replay went. It may still be playing elsewhere.
pub struct Prepared {
    pub rebuild: Rebuild,
    bookmark: Bookmark,
}

impl Rebuilder {
    /// Rebuilds a room whose process has stopped, or else ends its replay.
    pub fn recover(
        &mut self,
        stored: StoredRoom,
        mut trace: WalTrace,
        prepared: Option<Prepared>,
    ) -> Arrival {
        let (id, shard) = (stored.id, self.shard_of(&stored));
        if let Some(settings) = self.types.get(&stored.room_type) {
            trace.resolve(|hash| settings.replay_records(hash));
        }
        let is_over = stored.result.as_ref().is_some_and(|result| {
            trace.is_closed || !trace.has_entries() || result.end.reason() == EndReason::Crashed
        });
        let rebuilt = (!is_over).then(|| self.rebuild_after_stop(&stored, &mut trace, prepared));
        let rebuilt = rebuilt.and_then(|rebuilt| {
            rebuilt.map_err(|why| self.warn(id, "a room cannot be rebuilt", why)).ok()
        });
        let (room, failure) = match rebuilt {
            Some(room) => (Some(room), None),
            None => {
                trace.complete_replay(&self.data, id);
                let frames = replays::repair(&self.data, id, stored.result.as_ref());
                let end = stored
                    .result
                    .as_ref()
                    .map_or_else(replays::crashed, |result| result.end.clone());
                let plan = self.plan(&stored).ok();
                let closed = plan.map(|plan| {
                    RebuiltRoom::closed(plan, end.clone(), shard, &self.rules.clone(), self.io())
                });
                (
                    closed,
                    stored.is_open.then(|| RoomResult { end, frames, ..RoomResult::default() }),
                )
            }
        };
        stored.arrival(shard, room, failure)
    }

    /// Rebuilds a room from what its replay has by now. One with no replay needs no preparing.
    pub fn prepare(&mut self, stored: &StoredRoom) -> Result<Option<Prepared>, String> {
        self.plan(stored)?;
        if !replays::path(&self.data, stored.id).exists() {
            return Ok(None);
        }
        if let Some(checkpoint) = Checkpoint::read(&self.data, stored.id) {
            match self.replay(stored, Some(checkpoint)) {
                Ok(prepared) => return Ok(Some(prepared)),
                Err(why) => self.warn(
                    stored.id,
                    "a room's checkpoint is of no use, so all its frames are run",
                    why,
                ),
            }
        }
        self.replay(stored, None).map(Some)
    }

    /// Takes the records that the replay has got since.
    pub fn catch_up(
        &mut self,
        stored: &StoredRoom,
        prepared: Option<Prepared>,
    ) -> Result<Option<Prepared>, String> {
        let Some(mut prepared) = prepared else { return self.prepare(stored) };
        let path = replays::path(&self.data, stored.id);
        let mut records = IntactRecords::open(&path).map_err(unreadable)?;
        records.seek(prepared.bookmark).map_err(unreadable)?;
        self.apply(&mut prepared.rebuild, &mut records, u32::MAX)?;
        Ok(Some(Prepared { bookmark: records.bookmark(), ..prepared }))
    }

    /// Makes a room ready for `shard`. Its replay must have all that it has logged.
    pub fn finish(
        &mut self,
        stored: &StoredRoom,
        prepared: Option<Prepared>,
        shard: u8,
    ) -> Result<RebuiltRoom, String> {
        match self.catch_up(stored, prepared)? {
            Some(Prepared { rebuild, .. }) if rebuild.is_undecided() && stored.result.is_some() => {
                Err("its replay lacks its result".into())
            }
            Some(Prepared { rebuild, bookmark }) => {
                rebuild.finish(bookmark.position, stored.seat_changes)
            }
            None if stored.request.is_none() || stored.seat_changes > 0 => {
                Err("its replay is gone".into())
            }
            None => Ok(RebuiltRoom::unchanged(
                self.plan(stored)?,
                shard,
                &self.rules.clone(),
                self.io(),
            )),
        }
    }

    fn rebuild_after_stop(
        &mut self,
        stored: &StoredRoom,
        trace: &mut WalTrace,
        prepared: Option<Prepared>,
    ) -> Result<RebuiltRoom, String> {
        let id = stored.id;
        if trace.is_to_blame {
            return Err("it has brought the server down".into());
        } else if stored.shard().is_some_and(|shard| usize::from(shard) >= self.shards) {
            return Err("its tokens name a shard that the server no longer has".into());
        }
        trace.begin_replay(&self.data, id).map_err(unreadable)?;
        let bookmark = prepared.as_ref().map(|prepared| prepared.bookmark);
        let bookmark = bookmark.or_else(|| Some(Checkpoint::read(&self.data, id)?.bookmark));
        let has_replay = replays::path(&self.data, id).exists();
        let is_whole =
            !has_replay || trace.roll_forward(&self.data, id, bookmark).map_err(unreadable)?;
        let prepared = is_whole.then(|| self.catch_up(stored, prepared)).transpose()?;
        // Only a room with no ticks can have dropped out of the log.
        let is_known = |prepared: &Option<Prepared>| {
            trace.has_entries()
                || prepared.as_ref().is_none_or(|prepared| prepared.rebuild.is_unjoined())
        };
        let prepared = prepared.filter(is_known).ok_or("some of its last records are lost")?;
        self.finish(stored, prepared, self.shard_of(stored))
    }

    fn replay(
        &mut self,
        stored: &StoredRoom,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Prepared, String> {
        let path = replays::path(&self.data, stored.id);
        let mut records = IntactRecords::open(&path).map_err(unreadable)?;
        let (plan, io, place) =
            (self.plan(stored)?, self.io(), (self.shard_of(stored), stored.seat_changes));
        let first = records.read_with(|first| Rebuild::new(first, plan, place, &self.rules, io));
        let mut rebuild = first.map_err(unreadable)?.ok_or("its replay is empty")??;
        self.source.forget_pieces();
        if let Some(Checkpoint { bookmark, state }) = checkpoint {
            self.apply(&mut rebuild, &mut records, FIRST_FRAMES)?;
            records.seek(bookmark).map_err(unreadable)?;
            rebuild.restore(&state, &mut self.source)?;
        }
        self.apply(&mut rebuild, &mut records, u32::MAX)?;
        Ok(Prepared { rebuild, bookmark: records.bookmark() })
    }

    /// Applies records until there are no more, or the room has had so many `frames`.
    fn apply(
        &mut self,
        rebuild: &mut Rebuild,
        records: &mut IntactRecords<'_>,
        frames: u32,
    ) -> Result<(), String> {
        while rebuild.frames() < frames
            && let Some(applied) = records
                .read_with(|record| rebuild.apply(record, &mut self.source))
                .map_err(unreadable)?
        {
            applied?;
        }
        Ok(())
    }

    /// A room that has no seat yet has no token either, and can go to any shard.
    pub fn shard_of(&self, stored: &StoredRoom) -> u8 {
        (stored.shard().map_or(stored.id.0, u64::from) % self.shards as u64) as u8
    }

    fn warn(&mut self, room: RoomId, what: &str, why: String) {
        tracing::warn!(%room, why, "{what}");
        self.warnings.push(format!("room {room}: {what}: {why}"));
    }

    fn plan(&mut self, stored: &StoredRoom) -> Result<RoomPlan, String> {
        stored.plan(&self.types, u64::from_le_bytes(self.entropy.bytes()))
    }

    fn io(&mut self) -> RoomIo {
        RoomIo::new(Entropy::new(self.entropy.bytes()), self.stopwatch.clone())
    }
}

fn unreadable(error: std::io::Error) -> String {
    format!("its replay cannot be used: {error}")
}
