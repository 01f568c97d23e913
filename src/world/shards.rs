//! What the world knows of each shard's load, and the orders that wait for each shard's channel.

use std::collections::VecDeque;

use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use crate::base::stats::{Load, PLAYER_LOAD, Stats, room_fits};
use crate::base::timing::{Bucket, Rate};
use crate::messages::{BACKLOG, ToShard};

/// An estimate fades over this many seconds, since a room does no work until its players have come.
const FADE_S: f64 = 10.0;
/// How many of the console's questions one shard answers.
const QUESTIONS: Rate = Rate { per_s: 20, burst: 40 };

/// Whether a shard takes a new player.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    Open,
    /// It has to measure its latest arrivals first.
    Measuring,
    /// A newcomer would slow down those who already play on it.
    Full,
}

#[derive(Default)]
struct ShardState {
    orders: VecDeque<ToShard>,
    stats: Stats,
    questions: Bucket,
    /// How many logins the shard was sent since it last reported its load.
    new_logins: u64,
    /// The load that recently placed scenes and rooms are expected to add.
    estimate: Load,
}

pub struct Shards {
    shards: Vec<ShardState>,
    /// A shard with this much load takes no new players or rooms.
    load_limit: Load,
}

impl Shards {
    pub fn new(count: usize, load_limit: Load) -> Self {
        // Until a shard has reported, it gets what is a cautious portion for an idle one.
        let stats = Stats { portion: load_limit / 4, ..Stats::default() };
        let idle = |_| ShardState { stats: stats.clone(), ..ShardState::default() };
        Self { shards: (0..count).map(idle).collect(), load_limit }
    }

    pub fn count(&self) -> usize {
        self.shards.len()
    }

    pub fn send(&mut self, shard: usize, order: ToShard) {
        self.shards[shard].orders.push_back(order);
    }

    /// Sends a question of the console's. They are rationed, so that no number of open consoles
    /// weighs on a shard.
    pub fn ask(&mut self, now: Time, shard: usize, question: ToShard) -> Result<(), Refusal> {
        if self.is_congested(shard) || !self.shards[shard].questions.take(now, QUESTIONS, 1) {
            let detail = "too many consoles are watching this shard";
            return Err(Refusal::new(Reason::RateLimited, detail));
        }
        self.send(shard, question);
        Ok(())
    }

    pub fn orders(&mut self, shard: usize) -> &mut VecDeque<ToShard> {
        &mut self.shards[shard].orders
    }

    /// Whether a shard is so far behind with its orders that it should get no new work.
    pub fn is_congested(&self, shard: usize) -> bool {
        self.shards[shard].orders.len() >= BACKLOG
    }

    pub fn pressure(&self, shard: usize) -> Pressure {
        let ShardState { stats, new_logins, .. } = &self.shards[shard];
        match new_logins * PLAYER_LOAD < stats.portion {
            _ if !self.takes(shard, 0) => Pressure::Full,
            false => Pressure::Measuring,
            true => Pressure::Open,
        }
    }

    pub fn least_pressure(&self) -> Pressure {
        (0..self.count()).map(|shard| self.pressure(shard)).min().unwrap_or(Pressure::Full)
    }

    /// Whether a shard has time for a room of this usual cost.
    pub fn takes(&self, shard: usize, room: Load) -> bool {
        let ShardState { stats, new_logins, .. } = &self.shards[shard];
        room_fits(stats.load + new_logins * PLAYER_LOAD, room, self.load_limit)
    }

    /// The shard for a new instance or room. It is a congested or a full one only if all are.
    pub fn least_loaded(&self) -> usize {
        let rank =
            |&shard: &usize| (self.is_congested(shard), self.pressure(shard), self.load(shard));
        (0..self.count()).min_by_key(rank).unwrap_or_default()
    }

    pub fn mean_load(&self) -> Load {
        (0..self.count()).map(|shard| self.load(shard)).sum::<Load>() / self.count() as Load
    }

    /// Counts work that has been placed on a shard, and does not show in its reports yet.
    pub fn expect_load(&mut self, shard: usize, load: Load) {
        self.shards[shard].estimate += load;
    }

    pub fn count_login(&mut self, shard: usize) {
        self.shards[shard].new_logins += 1;
    }

    /// Takes a shard's report, which it sends five times a second.
    pub fn update(&mut self, shard: usize, stats: Stats) {
        let shard = &mut self.shards[shard];
        let seconds = (stats.at - shard.stats.at).as_secs_f64();
        shard.estimate = (shard.estimate as f64 * FADE_S / (FADE_S + seconds)) as Load;
        (shard.stats, shard.new_logins) = (stats, 0);
        shard.stats.depths.to_shard += shard.orders.len();
    }

    /// The latest report of each shard.
    pub fn stats(&self) -> impl Iterator<Item = &Stats> {
        self.shards.iter().map(|shard| &shard.stats)
    }

    fn load(&self, shard: usize) -> Load {
        self.shards[shard].stats.load + self.shards[shard].estimate
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn new_work_goes_where_the_least_is_measured_or_expected() {
        let mut shards = Shards::new(2, 800_000);
        shards.update(0, Stats { load: 100_000, portion: 1, ..Stats::default() });
        assert_eq!(shards.least_loaded(), 1);

        shards.expect_load(1, 150_000);
        assert_eq!(shards.least_loaded(), 0);

        let at = Time::ZERO + Duration::from_secs(10);
        shards.update(1, Stats { at, portion: 1, ..Stats::default() });
        assert_eq!(shards.least_loaded(), 1, "half of the estimate has faded");
    }

    #[test]
    fn logins_fill_a_shard_before_it_reports_them() {
        let mut shards = Shards::new(1, 2 * PLAYER_LOAD);
        shards.count_login(0);
        assert_eq!(shards.pressure(0), Pressure::Measuring);
        shards.count_login(0);
        assert_eq!(shards.least_pressure(), Pressure::Full);
    }
}
