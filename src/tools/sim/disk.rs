//! Stands in for the replays' thread. It writes real replays to a temporary folder, and a test can
//! make its disk hang.

use std::path::PathBuf;
use std::time::Duration;

use tickshard_proto::{RoomId, Time};

use crate::Config;
use crate::shard::Shard;
use crate::store::replays::Replays;

pub struct Disk {
    /// Until this time, the disk serves no request.
    pub hangs_until: Time,
    replays: Replays,
    pub folder: tempfile::TempDir,
}

impl Disk {
    pub(super) fn new(config: &Config) -> Self {
        let folder = tempfile::tempdir().expect("there is a place for temporary files");
        let replays = Replays::open(folder.path(), config.retention).expect("it can be written");
        Self { hangs_until: Time::ZERO, replays, folder }
    }

    pub fn path(&self, room: RoomId) -> PathBuf {
        self.replays.path(room)
    }

    pub(super) fn serve(&mut self, now: Time, since_1970: Duration, shard: &mut Shard) {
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
