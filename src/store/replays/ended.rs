//! Keeps a list of the replays of ended rooms, oldest first, and removes them from the front.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use tickshard_proto::RoomId;

use super::files;
use crate::config::Retention;
use crate::store::permissions::make_private;

/// A file takes up the disk in blocks of this size.
const BLOCK_BYTES: u64 = 4096;
/// One call removes at most this many files. After the limit is lowered there may be many to
/// remove, and a client that rejoins must not wait for them all.
const REMOVALS_AT_ONCE: usize = 64;

struct EndedReplay {
    /// When the room ended, since 1970.
    ended: Duration,
    room: RoomId,
    bytes: u64,
}

pub struct EndedReplays {
    retention: Retention,
    oldest_first: VecDeque<EndedReplay>,
    bytes: u64,
}

impl EndedReplays {
    /// Lists the replays in a data folder. It fails if no replay could be written there.
    pub fn scan(data: &Path, retention: Retention) -> io::Result<Self> {
        make_private(&files::folder(data))?;
        make_private(&files::checkpoints_folder(data))?;
        tempfile::tempfile_in(files::folder(data))?;
        let mut all = Self { retention, oldest_first: VecDeque::new(), bytes: 0 };
        for (room, path) in files::list(data)? {
            if let Ok(file) = path.metadata() {
                let ended = file.modified()?.duration_since(SystemTime::UNIX_EPOCH);
                all.add(room, ended.unwrap_or_default(), file.len());
            }
        }
        all.oldest_first.make_contiguous().sort_unstable_by_key(|file| (file.ended, file.room));
        Ok(all)
    }

    pub fn add(&mut self, room: RoomId, ended: Duration, bytes: u64) {
        let bytes = bytes.max(1).next_multiple_of(BLOCK_BYTES);
        self.bytes += bytes;
        self.oldest_first.push_back(EndedReplay { ended, room, bytes });
    }

    /// The room goes on after all.
    pub fn remove(&mut self, room: RoomId) {
        let index = self.oldest_first.iter().rposition(|file| file.room == room);
        self.bytes -=
            index.and_then(|index| self.oldest_first.remove(index)).map_or(0, |file| file.bytes);
    }

    /// Applies the retention, frees at least `to_free` bytes if it can, and returns how many it
    /// freed. The `open_bytes` of the open rooms' replays count toward the total too.
    pub fn prune(
        &mut self,
        data: &Path,
        since_1970: Duration,
        open_bytes: u64,
        to_free: u64,
    ) -> u64 {
        let before = self.bytes;
        let age = Duration::from_secs(u64::from(self.retention.keep_days) * 86_400);
        let total = u64::from(self.retention.total_mib) << 20;
        for _ in 0..REMOVALS_AT_ONCE {
            let Some(&EndedReplay { ended, room, bytes }) = self.oldest_first.front() else {
                break;
            };
            let has_expired = ended + age <= since_1970;
            if !has_expired && self.bytes + open_bytes <= total && before - self.bytes >= to_free {
                break;
            }
            self.oldest_first.pop_front();
            self.bytes -= bytes;
            if let Err(error) = std::fs::remove_file(files::path(data, room))
                && error.kind() != io::ErrorKind::NotFound
            {
                tracing::warn!(%room, %error, "cannot remove an old replay");
            }
        }
        before - self.bytes
    }
}
