//! A token bucket, which limits a rate and allows a burst. It needs no timer to refill it.

use std::time::Duration;

use tickshard_proto::Time;

/// How much may be spent a second, and how much may be saved up.
#[derive(Clone, Copy)]
pub struct Rate {
    pub per_s: u32,
    pub burst: u32,
}

impl Rate {
    #[inline]
    fn time_to_earn(self, amount: u64) -> Duration {
        Duration::from_nanos(amount.saturating_mul(1_000_000_000) / u64::from(self.per_s))
    }
}

/// A bucket starts full. Its only state is the time at which it will be full again, so the many
/// buckets that share a [`Rate`] stay small.
#[derive(Clone, Copy, Default)]
pub struct Bucket {
    full_at: Time,
}

impl Bucket {
    #[inline]
    pub fn holds(&self, now: Time, rate: Rate, amount: usize) -> bool {
        self.full_at - now + rate.time_to_earn(amount as u64)
            <= rate.time_to_earn(rate.burst.into())
    }

    /// Spends `amount` even if the bucket holds less. The debt delays what can be taken later.
    #[inline]
    pub fn spend(&mut self, now: Time, rate: Rate, amount: usize) {
        self.full_at = self.full_at.max(now) + rate.time_to_earn(amount as u64);
    }

    /// Spends `amount` and returns true, unless the bucket holds less.
    #[inline]
    pub fn take(&mut self, now: Time, rate: Rate, amount: usize) -> bool {
        let enough = self.holds(now, rate, amount);
        if enough {
            self.spend(now, rate, amount);
        }
        enough
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_gives_its_burst_at_once_and_then_its_rate() {
        let (mut bucket, rate) = (Bucket::default(), Rate { per_s: 10, burst: 3 });
        let mut taken_at = |millis| {
            let now = Time::ZERO + Duration::from_millis(millis);
            (0..9).filter(|_| bucket.take(now, rate, 1)).count()
        };
        assert_eq!([0, 99, 200, 60_000].map(&mut taken_at), [3, 0, 2, 3]);
    }
}
