//! The replay files: written as the shards hand their rooms' logs over, read back for clients that
//! need what a room has forgotten, and removed by age, by total size, and when the disk runs out.
//!
//! All of it may block on the disk, so it has a thread of its own. It shares only two message types
//! with the rooms.

mod recording;
mod seal;
mod shelf;

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::RoomId;
use tickshard_proto::wire::{End, EndReason};

use crate::config::Retention;
use crate::room::{FromReplays, ToReplays};
use crate::store::DiskSpace;
use recording::Recording;
pub use seal::Ending;
use shelf::Shelf;

const FOLDER: &str = "replays";

/// How a replay ends that a crash cut short.
pub fn crashed() -> End {
    End::new(EndReason::Crashed, "the server died while the room was open")
}

/// Ends the replay of a room that was open at a crash, as its result says if it has one. Returns how many frames it has.
pub fn seal(data: &Path, room: RoomId, ending: Option<&Ending>) -> u32 {
    seal::seal(&path(data, room), ending).unwrap_or_else(|error| {
        if error.kind() != io::ErrorKind::NotFound {
            tracing::warn!(%room, %error, "cannot end a replay");
        }
        0
    })
}

/// Where a room's replay is in a data folder, if it has one.
pub fn path(data: &Path, room: RoomId) -> PathBuf {
    shelf::path(&data.join(FOLDER), room)
}

/// Whether a server still appends to a replay. Hosts on one machine may share a data folder.
pub fn is_being_written(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Whether a server has ever kept replays in a data folder.
pub fn has_folder(data: &Path) -> bool {
    data.join(FOLDER).exists()
}

/// The replays in a data folder.
pub fn list(data: &Path) -> io::Result<Vec<(RoomId, PathBuf)>> {
    if has_folder(data) { shelf::list(&data.join(FOLDER)) } else { Ok(Vec::new()) }
}

pub struct Replays {
    shelf: Shelf,
    open: AHashMap<RoomId, Recording>,
    open_bytes: u64,
    /// False while what is left of the disk is for the store.
    has_space: bool,
}

impl Replays {
    /// Makes the folder `replays` in `data` if it is not there, and takes stock of it.
    pub fn open(data: &Path, retention: Retention) -> io::Result<Self> {
        Ok(Self {
            shelf: Shelf::open(data.join(FOLDER), retention)?,
            open: AHashMap::new(),
            open_bytes: 0,
            has_space: true,
        })
    }

    /// Where a room's replay is, if it has one.
    pub fn path(&self, room: RoomId) -> PathBuf {
        shelf::path(&self.shelf.folder, room)
    }

    /// Does what a shard asks. The wall clock, `since_1970`, serves retention alone.
    pub fn serve(&mut self, since_1970: Duration, request: ToReplays) -> Option<FromReplays> {
        match request {
            ToReplays::Append { room, offset, bytes } => {
                let error = self.append(room, offset, &bytes).err()?;
                // The disk may be full, and nothing on it matters less than part of a replay.
                self.open_bytes -= self.open.remove(&room).map_or(0, |it| it.file_bytes());
                std::fs::remove_file(self.path(room)).ok();
                Some(FromReplays::Lost { room, why: format!("it could not be written: {error}") })
            }
            // The shard has already been told of a room that is not open.
            ToReplays::Read { room, range } => {
                Some(match self.open.get(&room)?.read(range.clone()) {
                    Ok(bytes) => FromReplays::Page { room, offset: range.start, bytes },
                    Err(error) => {
                        FromReplays::Lost { room, why: format!("it could not be read: {error}") }
                    }
                })
            }
            ToReplays::Close(room) => {
                let bytes = self.open.remove(&room)?.file_bytes();
                self.open_bytes -= bytes;
                self.shelf.add(room, since_1970, bytes);
                None
            }
        }
    }

    /// Removes the replays of ended rooms that are too old, too much beside the newer ones, or in the
    /// way on a disk with this `space`. If that does not free enough, no more is written.
    pub fn tidy(&mut self, since_1970: Duration, space: Option<DiskSpace>) {
        let lacking = space.map_or(0, DiskSpace::lacking);
        let freed = self.shelf.tidy(since_1970, self.open_bytes, lacking);
        if lacking > 0 && freed > 0 {
            tracing::warn!(
                bytes = freed,
                "the data disk is nearly full; the oldest replays were removed"
            );
        }
        self.has_space = freed >= lacking || space.is_none_or(DiskSpace::takes_replays);
    }

    pub fn space(&self) -> Option<DiskSpace> {
        DiskSpace::of(&self.shelf.folder).ok()
    }

    fn append(&mut self, room: RoomId, offset: u64, log: &[u8]) -> io::Result<()> {
        if !self.has_space && (offset == 0 || self.open.contains_key(&room)) {
            return Err(io::Error::other("the data disk is nearly full"));
        }
        if offset == 0 {
            let file = File::create_new(self.path(room))?;
            // The lock only tells other hosts to leave the file alone, so a file system without locks will do.
            file.try_lock().ok();
            self.open.insert(room, Recording::new(file));
        }
        let Some(recording) = self.open.get_mut(&room) else { return Ok(()) };
        self.open_bytes += recording.append(log)?;
        Ok(())
    }
}
