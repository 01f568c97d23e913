//! A token bucket.

use std::time::Duration;

use tickshard_proto::Time;

/// How much may be spent a second, and how much may be saved up.
#[derive(Clone, Copy)]
pub struct Rate {
    pub per_s: u32,
    pub burst: u32,
}

impl Rate {
    fn time_to_earn(self, amount: u64) -> Duration {
        Duration::from_nanos(amount.saturating_mul(1_000_000_000) / u64::from(self.per_s))
    }
}

/// It starts full, and is kept as the time at which it will be full again.
#[derive(Clone, Copy, Default)]
pub struct Bucket {
    full_at: Time,
}

impl Bucket {
    pub fn holds(&self, now: Time, rate: Rate, amount: usize) -> bool {
        self.full_at - now + rate.time_to_earn(amount as u64)
            <= rate.time_to_earn(rate.burst.into())
    }

    /// Spends `amount`, into debt if need be.
    pub fn spend(&mut self, now: Time, rate: Rate, amount: usize) {
        self.full_at = self.full_at.max(now) + rate.time_to_earn(amount as u64);
    }

    /// Spends `amount`, unless the bucket holds less.
    pub fn take(&mut self, now: Time, rate: Rate, amount: usize) -> bool {
        let enough = self.holds(now, rate, amount);
        if enough {
            self.spend(now, rate, amount);
        }
        enough
    }
}
