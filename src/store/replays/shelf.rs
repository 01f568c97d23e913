//! The replays of ended rooms, oldest first, and their removal.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tickshard_proto::RoomId;

use crate::config::Retention;
use crate::store::make_private;

/// What a file takes of a disk comes in blocks of this size.
const BLOCK_BYTES: u64 = 4096;
/// A lowered limit is worked off in steps, so that no rejoin waits for it.
const REMOVALS: usize = 64;

struct Kept {
    /// Since 1970.
    ended: Duration,
    room: RoomId,
    bytes: u64,
}

pub struct Shelf {
    pub folder: PathBuf,
    retention: Retention,
    kept: VecDeque<Kept>,
    bytes: u64,
}

pub fn path(folder: &Path, room: RoomId) -> PathBuf {
    folder.join(format!("{room}.replay"))
}

/// Any file that is not named as a replay is left alone.
pub fn list(folder: &Path) -> io::Result<Vec<(RoomId, PathBuf)>> {
    let mut replays = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let file = entry?.path();
        let room = file.file_stem().and_then(|stem| stem.to_str()?.parse().ok()).map(RoomId);
        replays.extend(room.filter(|&room| path(folder, room) == file).map(|room| (room, file)));
    }
    Ok(replays)
}

impl Shelf {
    pub fn open(folder: PathBuf, retention: Retention) -> io::Result<Self> {
        make_private(&folder)?;
        tempfile::tempfile_in(&folder)?;
        let mut shelf = Self { folder, retention, kept: VecDeque::new(), bytes: 0 };
        for (room, path) in list(&shelf.folder)? {
            if let Ok(file) = path.metadata() {
                let ended = file.modified()?.duration_since(SystemTime::UNIX_EPOCH);
                shelf.add(room, ended.unwrap_or_default(), file.len());
            }
        }
        shelf.kept.make_contiguous().sort_unstable_by_key(|kept| (kept.ended, kept.room));
        Ok(shelf)
    }

    pub fn add(&mut self, room: RoomId, ended: Duration, bytes: u64) {
        let bytes = bytes.max(1).next_multiple_of(BLOCK_BYTES);
        self.bytes += bytes;
        self.kept.push_back(Kept { ended, room, bytes });
    }

    /// `open_bytes`, of rooms that still need their replays, count toward the total too. It
    /// frees at least `lacking` bytes if it can, and returns how many it did.
    pub fn tidy(&mut self, since_1970: Duration, open_bytes: u64, lacking: u64) -> u64 {
        let before = self.bytes;
        let age = Duration::from_secs(u64::from(self.retention.keep_days) * 86_400);
        let total = u64::from(self.retention.total_mib) << 20;
        for _ in 0..REMOVALS {
            let goes = |it: &&Kept| {
                it.ended + age <= since_1970
                    || self.bytes + open_bytes > total
                    || before - self.bytes < lacking
            };
            let Some(&Kept { room, bytes, .. }) = self.kept.front().filter(goes) else { break };
            self.kept.pop_front();
            self.bytes -= bytes;
            match std::fs::remove_file(path(&self.folder, room)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    tracing::warn!(%room, %error, "cannot remove an old replay");
                }
                _ => {}
            }
        }
        before - self.bytes
    }
}
