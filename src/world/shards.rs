//! What the world knows of each shard, and the orders that are waiting for it.

use std::collections::VecDeque;

use crate::base::stats::{Load, PLAYER_LOAD, Stats};
use crate::base::timing::Bucket;
use crate::messages::{BACKLOG, ToShard};

pub const INSTANCE_LOAD: Load = 1000;
/// A new line is expected to fill, up to this many players.
pub const LINE_PLAYERS: u32 = 500;
/// The seconds over which an estimate fades. A room does no work until its players have come.
const FADE_S: f64 = 10.0;

#[derive(Default)]
pub struct Known {
    pub orders: VecDeque<ToShard>,
    pub stats: Stats,
    pub questions: Bucket,
    /// The load from which it takes no new players or rooms.
    limit: Load,
    /// The logins that it has been sent since its last counts.
    pub logins: u64,
    /// For what has been placed lately, and may yet fill with players.
    pub estimate: Load,
}

impl Known {
    pub fn new(limit: Load) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Whether it is so far behind with its orders that it should be given no new work.
    pub fn is_congested(&self) -> bool {
        self.orders.len() >= BACKLOG
    }

    /// Whether newcomers would be at the cost of those who play on it.
    pub fn is_full(&self) -> bool {
        self.stats.load + self.logins * PLAYER_LOAD >= self.limit
    }

    pub fn load(&self) -> Load {
        self.stats.load + self.estimate
    }

    pub fn update(&mut self, stats: Stats) {
        let seconds = (stats.at - self.stats.at).as_secs_f64();
        self.estimate = (self.estimate as f64 * FADE_S / (FADE_S + seconds)) as Load;
        (self.stats, self.logins) = (stats, 0);
        self.stats.depths.to_shard += self.orders.len();
    }
}

/// The shard for a new instance or room. It is a congested or a full one only if all are.
pub fn least_loaded(shards: &[Known]) -> usize {
    let load = |it: &Known| (it.is_congested(), it.is_full(), it.load());
    (0..shards.len()).min_by_key(|&it| load(&shards[it])).unwrap_or_default()
}
