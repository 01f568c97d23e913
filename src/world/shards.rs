//! What the world knows of each shard, and the orders that are waiting for it.

use std::collections::VecDeque;

use crate::channel::{BACKLOG, ToShard};
use crate::stats::Stats;

/// Load is reckoned in scene players. A seat costs about two, and a line is expected to fill a little.
pub const PLAYER_LOAD: u64 = 1;
pub const SEAT_LOAD: u64 = 2;
pub const LINE_LOAD: u64 = 10;

#[derive(Default)]
pub struct Known {
    pub orders: VecDeque<ToShard>,
    pub load: u64,
    pub stats: Stats,
}

impl Known {
    /// Whether it is so far behind with its orders that it should be given no new work.
    pub fn is_congested(&self) -> bool {
        self.orders.len() >= BACKLOG
    }
}

/// The shard for a new line or room, unless all are congested.
pub fn least_loaded(shards: &[Known]) -> Option<usize> {
    (0..shards.len()).filter(|&it| !shards[it].is_congested()).min_by_key(|&it| shards[it].load)
}
