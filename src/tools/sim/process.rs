//! The simulated server's program, from which one process after another is started.

use std::collections::VecDeque;
use std::sync::Arc;

use tickshard_rules::engine::Stopwatch;

use super::{ADDRESS, Disk, Driver, MemoryStore};
use crate::Config;
use crate::base::entropy::Entropy;
use crate::rules::Rules;
use crate::shard::Shard;
use crate::store::recovery::Rebuilder;
use crate::world::{Arrival, Setup, World};

pub(super) struct Program {
    pub config: Config,
    pub rules: Arc<Rules>,
    pub stopwatch: Stopwatch,
    /// How many processes and rebuilders have been made. Each has random numbers of its own.
    pub starts: u64,
}

impl Program {
    pub(super) fn start(&mut self) -> (Vec<Driver>, World) {
        self.starts += 1;
        let shard = |index| {
            let stopwatches = [self.stopwatch.clone(), self.stopwatch.clone()];
            Driver::new(Shard::new(
                index,
                &self.config,
                self.rules.clone(),
                self.entropy(index),
                stopwatches,
            ))
        };
        let (shards, address, entropy) = (self.shards(), ADDRESS.into(), self.entropy(0xff));
        let setup = Setup { shards, address, entropy, most_files: u64::MAX, cluster_secret: None };
        ((0..shards as u8).map(shard).collect(), World::new(&self.config, setup))
    }

    /// Rebuilds the rooms that the last process has left, and also returns what it would have logged.
    pub(super) fn recover(
        &mut self,
        disk: &mut Disk,
        store: &mut MemoryStore,
    ) -> (VecDeque<Arrival>, Vec<String>) {
        let rooms = store.restart();
        let mut logs = disk.restart(&self.config, rooms.iter().map(|room| room.id));
        let mut rebuilder = self.rebuilder(disk);
        let arrivals = VecDeque::from_iter(rooms.into_iter().map(|room| {
            let trace = logs.rooms.remove(&room.id).unwrap_or_default();
            rebuilder.recover(room, trace, None)
        }));
        (arrivals, rebuilder.warnings)
    }

    pub(super) fn rebuilder(&mut self, disk: &Disk) -> Rebuilder {
        self.starts += 1;
        Rebuilder {
            data: disk.folder.path().into(),
            types: self.config.rooms.clone(),
            rules: self.rules.clone(),
            shards: self.shards(),
            stopwatch: self.stopwatch.clone(),
            entropy: self.entropy(0xfe),
            source: Default::default(),
            warnings: Vec::new(),
        }
    }

    fn shards(&self) -> usize {
        self.config.shards.unwrap_or(2)
    }

    fn entropy(&self, part: u8) -> Entropy {
        let mut seed = [part; 32];
        seed.iter_mut()
            .zip((self.starts - 1).to_le_bytes())
            .for_each(|(byte, start)| *byte ^= start);
        Entropy::new(seed)
    }
}
