//! A limit on how often each player may do something. It is kept by player, so a new login does not
//! lift it.

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use crate::base::timing::{Bucket, Rate, Timers};
use crate::messages::Identity;

/// After its burst, a player may do it once in so many seconds.
const PERIOD_S: u32 = 10;

pub struct Allowance {
    what: &'static str,
    /// It counts seconds.
    rate: Rate,
    buckets: AHashMap<Identity, Bucket>,
    refills: Timers<Identity>,
}

impl Allowance {
    pub fn new(what: &'static str, burst: u32) -> Self {
        let rate = Rate { per_s: 1, burst: burst * PERIOD_S };
        Self { what, rate, buckets: AHashMap::new(), refills: Timers::default() }
    }

    pub fn check(&self, now: Time, player: Identity) -> Result<(), Refusal> {
        match self.holds(now, player, PERIOD_S) {
            true => Ok(()),
            false => Err(Refusal::new(
                Reason::RateLimited,
                format!("too many {}; wait {PERIOD_S} s", self.what),
            )),
        }
    }

    pub fn spend(&mut self, now: Time, player: Identity) {
        self.buckets.entry(player).or_default().spend(now, self.rate, PERIOD_S as usize);
        self.refills.set(now + Duration::from_secs((self.rate.burst + PERIOD_S).into()), player);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while let Some((_, player)) = self.refills.take_due(now) {
            if self.holds(now, player, self.rate.burst) {
                self.buckets.remove(&player);
            }
        }
    }

    fn holds(&self, now: Time, player: Identity, seconds: u32) -> bool {
        self.buckets
            .get(&player)
            .is_none_or(|bucket| bucket.holds(now, self.rate, seconds as usize))
    }
}
