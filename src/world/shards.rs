//! What the world knows of each shard, and the orders that are waiting for it.

use std::collections::VecDeque;

use crate::channel::{BACKLOG, ToShard};
use crate::stats::Stats;
use crate::timing::Bucket;

/// What each is expected to cost, in microseconds of work a second.
pub const PLAYER_LOAD: f64 = 100.0;
pub const SEAT_LOAD: f64 = 300.0;
pub const INSTANCE_LOAD: f64 = 1000.0;
/// A new line is expected to fill, up to this many players.
pub const LINE_PLAYERS: u32 = 500;
/// The seconds over which work is averaged, and over which an estimate gives way to it. A room does
/// no work until its players have come, so that takes longer.
const AVERAGE_S: f64 = 2.0;
const FADE_S: f64 = 10.0;

#[derive(Default)]
pub struct Known {
    pub orders: VecDeque<ToShard>,
    pub stats: Stats,
    pub questions: Bucket,
    measured: f64,
    /// For what has been placed lately, and may not show in `measured` yet.
    pub estimate: f64,
}

impl Known {
    /// Whether it is so far behind with its orders that it should be given no new work.
    pub fn is_congested(&self) -> bool {
        self.orders.len() >= BACKLOG
    }

    pub fn load(&self) -> u64 {
        (self.measured + self.estimate) as u64
    }

    pub fn update(&mut self, stats: Stats) {
        let seconds = (stats.at - self.stats.at).as_secs_f64();
        let work = stats.work.saturating_sub(self.stats.work).as_micros() as f64;
        self.measured = (self.measured * AVERAGE_S + work) / (AVERAGE_S + seconds);
        self.estimate *= FADE_S / (FADE_S + seconds);
        self.stats = stats;
        self.stats.depths.to_shard += self.orders.len();
    }
}

/// The shard for a new instance or room. It is a congested one only if all are.
pub fn least_loaded(shards: &[Known]) -> usize {
    let load = |it: &Known| (it.is_congested(), it.load());
    (0..shards.len()).min_by_key(|&it| load(&shards[it])).unwrap_or_default()
}
