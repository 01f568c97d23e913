//! Stands in for the replays' thread. It writes real replays to a temporary folder, and a test can
//! make its disk hang, or see what a crash would leave.

use std::path::PathBuf;
use std::time::Duration;

use tickshard_proto::{RoomId, Time};

use crate::Config;
use crate::room::WalEntry;
use crate::shard::Shard;
use crate::store::replays::wal_file::LeftLogs;
use crate::store::replays::{self, Replays};

pub struct Disk {
    /// Until this time, the disk serves no request.
    pub hangs_until: Time,
    replays: Replays,
    /// The shards' write-ahead logs, if a test has asked for them. They never wrap.
    wal: Option<Vec<u8>>,
    pub folder: tempfile::TempDir,
}

impl Disk {
    pub(super) fn new(config: &Config) -> Self {
        let folder = tempfile::tempdir().expect("there is a place for temporary files");
        let replays = Replays::open(folder.path(), config.retention).expect("it can be written");
        Self { hangs_until: Time::ZERO, replays, wal: None, folder }
    }

    pub fn path(&self, room: RoomId) -> PathBuf {
        self.replays.path(room)
    }

    /// Keeps the write-ahead logs from now on.
    pub fn keep_wal(&mut self) {
        self.wal.get_or_insert_default();
    }

    /// Returns a room's replay as the next start would have it, if the server were killed now.
    pub fn replay_after_a_crash(&self, room: RoomId) -> std::io::Result<Vec<u8>> {
        let data = tempfile::tempdir()?;
        std::fs::create_dir(replays::folder(data.path()))?;
        std::fs::copy(self.path(room), replays::path(data.path(), room))?;
        self.left_logs().give_up(data.path());
        replays::repair(data.path(), room, None);
        std::fs::read(replays::path(data.path(), room))
    }

    /// Loses what a dead process had open, and returns what it has written ahead. That is kept, as a
    /// real start keeps it until its own logs have every room.
    pub(super) fn restart(
        &mut self,
        config: &Config,
        rooms: impl Iterator<Item = RoomId>,
    ) -> LeftLogs {
        self.replays =
            Replays::open(self.folder.path(), config.retention).expect("it can be written");
        self.replays.spare(rooms);
        self.left_logs()
    }

    /// Leaves of a room's entries what those of another host would be, as it takes the room over.
    pub(super) fn forget_wal_of(&mut self, room: RoomId) {
        let (all, mut kept) = (self.wal.take().unwrap_or_default(), Vec::new());
        let is_kept =
            |entry: &WalEntry<'_>| entry.room != room || entry.position != WalEntry::CLOSED;
        WalEntry::read_all(&all).filter(is_kept).for_each(|entry| entry.put(&mut kept));
        self.wal = Some(kept);
    }

    fn left_logs(&self) -> LeftLogs {
        let mut logs = LeftLogs::default();
        logs.add_entries(&self.wal.clone().expect("the logs are kept").into());
        logs
    }

    pub(super) fn write_ahead(&mut self, shard: &mut Shard) {
        self.wal.iter_mut().for_each(|wal| wal.append(shard.poll_wal()));
        shard.poll_wal().clear();
    }

    pub(super) fn serve(&mut self, now: Time, since_1970: Duration, shard: &mut Shard) {
        self.write_ahead(shard);
        if now < self.hangs_until {
            return;
        }
        while let Some(request) = shard.poll_replays().pop_front() {
            if let Some(answer) = self.replays.serve(since_1970, request) {
                shard.handle_replays(now, answer);
            }
        }
        self.replays.prune(since_1970, None);
    }
}
