//! The replay files. They are written as the shards hand over their rooms' logs, and read back for
//! clients that need more of a log than the room has in memory. They are removed by age, by total
//! size, and when the disk runs out.
//!
//! Every call may block on the disk, so [`Replays`] has a thread of its own. It shares only two
//! message types with the rooms.

mod checkpoint;
mod ended;
mod files;
mod intact;
mod recording;
mod repair;
mod roll_forward;
pub mod wal_file;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::RoomId;

pub use checkpoint::Checkpoint;
pub use files::{checkpoint_path, checkpoints_folder, folder, is_being_written, list, path};
pub use intact::{Bookmark, IntactRecords};
pub use repair::{ExpectedEnd, crashed, repair};
pub use roll_forward::WalTrace;

use crate::config::Retention;
use crate::room::{FromReplays, ToReplays};
use crate::store::disk_space::DiskSpace;
use ended::EndedReplays;
use recording::Recording;

pub struct Replays {
    data: PathBuf,
    ended: EndedReplays,
    open: AHashMap<RoomId, Recording>,
    /// The size of the open rooms' files together.
    open_bytes: u64,
    /// This is false while the space that is left on the disk is kept for the database.
    has_space: bool,
}

impl Replays {
    /// Creates the replays' folder in `data` if it is missing, and reads which replays it has.
    pub fn open(data: &Path, retention: Retention) -> io::Result<Self> {
        Ok(Self {
            data: data.into(),
            ended: EndedReplays::scan(data, retention)?,
            open: AHashMap::new(),
            open_bytes: 0,
            has_space: true,
        })
    }

    /// Keeps the replays of the rooms that are being rebuilt from being removed before those close.
    pub fn spare(&mut self, rooms: impl IntoIterator<Item = RoomId>) {
        rooms.into_iter().for_each(|room| self.ended.remove(room));
    }

    /// Returns where a room's replay is, if the room has one.
    pub fn path(&self, room: RoomId) -> PathBuf {
        path(&self.data, room)
    }

    /// Does what a shard asks, and returns any answer. `since_1970` only dates an ended replay.
    pub fn serve(&mut self, since_1970: Duration, request: ToReplays) -> Option<FromReplays> {
        match request {
            ToReplays::Append { room, position, bytes } => self.write(room, position == 0, &bytes),
            ToReplays::Attach { room, records } => self.write(room, false, &records),
            ToReplays::Reopen { room, offset } => {
                let error = self.reopen(room, offset).err()?;
                Some(FromReplays::Lost { room, why: format!("it could not be opened: {error}") })
            }
            ToReplays::MarkCheckpoint { room, position } => {
                let recording = self.open.get_mut(&room)?;
                recording.mark = Some(Bookmark { file_offset: recording.file_bytes(), position });
                None
            }
            // Without it a rebuild only takes longer.
            ToReplays::Checkpoint { room, state } => {
                let bookmark = self.open.get_mut(&room)?.mark.take()?;
                Checkpoint { bookmark, state }.write(&self.data, room).ok();
                None
            }
            // If the room is not open here, its shard has already been told that the replay is
            // lost.
            ToReplays::Read { room, range } => {
                Some(match self.open.get_mut(&room)?.read(range.clone(), &path(&self.data, room)) {
                    Ok(bytes) => FromReplays::Page { room, offset: range.start, bytes },
                    Err(error) => {
                        FromReplays::Lost { room, why: format!("it could not be read: {error}") }
                    }
                })
            }
            ToReplays::Abandon(room) => {
                let (recording, path) = (self.open.remove(&room)?, self.path(room));
                self.open_bytes -= recording.file_bytes();
                // If that host shares this folder, its copy has taken the file's place.
                if recording.is_at(&path) {
                    std::fs::remove_file(path).ok();
                    Checkpoint::remove(&self.data, room);
                }
                None
            }
            ToReplays::Close(room) => {
                Checkpoint::remove(&self.data, room);
                // The replay of a room that could not be rebuilt was never opened again.
                self.open_bytes -= self.open.remove(&room).map_or(0, |open| open.file_bytes());
                self.ended.add(room, since_1970, self.path(room).metadata().ok()?.len());
                None
            }
        }
    }

    /// Removes the oldest replays of ended rooms while they are too old, the total is too large, or
    /// the disk is short of `space`. If that does not free enough, writing stops.
    pub fn prune(&mut self, since_1970: Duration, space: Option<DiskSpace>) {
        let to_free = space.map_or(0, DiskSpace::bytes_to_free);
        let freed = self.ended.prune(&self.data, since_1970, self.open_bytes, to_free);
        if to_free > 0 && freed > 0 {
            tracing::warn!(
                bytes = freed,
                "the data disk is nearly full; the oldest replays were removed"
            );
        }
        self.has_space = freed >= to_free || space.is_none_or(DiskSpace::takes_replays);
    }

    /// Whether a room that has a replay has not been closed.
    pub fn has_open_rooms(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn space(&self) -> Option<DiskSpace> {
        DiskSpace::of(&folder(&self.data)).ok()
    }

    fn reopen(&mut self, room: RoomId, offset: u64) -> io::Result<()> {
        let file = File::options().read(true).append(true).open(self.path(room))?;
        file.try_lock().ok();
        let recording = Recording::reopen(file, offset)?;
        self.open_bytes += recording.file_bytes();
        self.open.insert(room, recording);
        Ok(())
    }

    fn write(&mut self, room: RoomId, is_first: bool, records: &[u8]) -> Option<FromReplays> {
        let error = self.append(room, is_first, records).err()?;
        // A replay with a gap is of no use, and the disk may be full, so the file goes.
        self.open_bytes -= self.open.remove(&room).map_or(0, |lost| lost.file_bytes());
        std::fs::remove_file(self.path(room)).ok();
        Some(FromReplays::Lost { room, why: format!("it could not be written: {error}") })
    }

    fn append(&mut self, room: RoomId, is_first: bool, records: &[u8]) -> io::Result<()> {
        if !self.has_space && (is_first || self.open.contains_key(&room)) {
            return Err(io::Error::other("the data disk is nearly full"));
        }
        if is_first {
            let file = File::create_new(self.path(room))?;
            // The lock only tells other hosts to leave the file alone, so it is no error if the
            // file system has no locks.
            file.try_lock().ok();
            self.open.insert(room, Recording::new(file));
        }
        let Some(recording) = self.open.get_mut(&room) else { return Ok(()) };
        self.open_bytes += recording.append(records)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::framing;
    use tickshard_proto::wire::{RoomRecord, room_record::Body};

    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    fn record(replays: &mut Replays, room: RoomId) {
        let mut bytes = Vec::new();
        framing::put(&mut bytes, &RoomRecord { body: Some(Body::Frame(Default::default())) });
        let append = ToReplays::Append { room, position: 0, bytes };
        assert!(replays.serve(Duration::ZERO, append).is_none());
    }

    #[test]
    fn a_replay_is_removed_for_its_age_only_after_its_room_has_ended() {
        let data = tempfile::tempdir().unwrap();
        let retention = Retention { keep_days: 2, total_mib: 1 };
        let mut replays = Replays::open(data.path(), retention).unwrap();
        let [ended, open] = [RoomId(1), RoomId(2)];
        record(&mut replays, ended);
        record(&mut replays, open);
        replays.serve(DAY, ToReplays::Close(ended));
        let kept = [2, 3].map(|days| {
            replays.prune(days * DAY, None);
            [ended, open].map(|room| replays.path(room).exists())
        });
        assert_eq!(kept, [[true, true], [false, true]]);
    }

    #[test]
    fn a_torn_replay_is_repaired_once_and_keeps_its_frames() {
        let data = tempfile::tempdir().unwrap();
        let retention = Retention { keep_days: 2, total_mib: 1 };
        record(&mut Replays::open(data.path(), retention).unwrap(), RoomId(1));
        let file = path(data.path(), RoomId(1));
        let sound = std::fs::read(&file).unwrap();
        std::fs::write(&file, [&sound[..], &[9, 9]].concat()).unwrap();
        let [first, second] = [(); 2].map(|()| {
            assert_eq!(repair(data.path(), RoomId(1), None), 1);
            std::fs::read(&file).unwrap()
        });
        assert!(first.starts_with(&sound) && first.len() > sound.len() + 2);
        assert_eq!(first, second);
    }

    #[test]
    fn a_replay_that_is_read_in_many_pieces_is_repaired_whole() {
        const FRAMES: u32 = 200_000;
        let data = tempfile::tempdir().unwrap();
        let retention = Retention { keep_days: 2, total_mib: 10 };
        let mut bytes = Vec::new();
        framing::put(&mut bytes, &RoomRecord { body: Some(Body::Frame(Default::default())) });
        let bytes = bytes.repeat(FRAMES as usize);
        let append = ToReplays::Append { room: RoomId(1), position: 0, bytes };
        Replays::open(data.path(), retention).unwrap().serve(Duration::ZERO, append);
        let file = File::options().write(true).open(path(data.path(), RoomId(1))).unwrap();
        file.set_len(file.metadata().unwrap().len() - 1).unwrap();

        assert_eq!(repair(data.path(), RoomId(1), None), FRAMES - 1);
        let repaired = std::fs::read(path(data.path(), RoomId(1))).unwrap();
        let mut cursor = tickshard_proto::replay::Cursor::open(&repaired).unwrap();
        let records = std::iter::from_fn(|| cursor.next(&repaired).ok()).count();
        assert_eq!((records, cursor.offset()), (FRAMES as usize, repaired.len()));
    }
}
