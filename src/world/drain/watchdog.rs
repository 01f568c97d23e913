//! Finds the shards that hang, as they do in rules that loop. A drain does not wait for those.

use std::time::Duration;

use tickshard_proto::Time;

/// A shard is given up when it has been silent for this long while the world has watched.
const PATIENCE: Duration = Duration::from_secs(10);
/// The world runs every second. A longer gap than this means that the whole process has stalled,
/// which counts against no shard.
const STALL: Duration = Duration::from_secs(3);

pub struct Watchdog {
    /// When the present unbroken run of checks began, and when its last check was.
    watched: (Time, Time),
    pub hung: Vec<usize>,
}

impl Watchdog {
    pub fn new(now: Time) -> Self {
        Self { watched: (now, now), hung: Vec::new() }
    }

    /// `heard` has the time at which each shard was last heard from.
    pub fn check(&mut self, now: Time, heard: impl Iterator<Item = Time>) {
        let (first, last) = self.watched;
        let since = if now - last > STALL { now } else { first };
        self.watched = (since, now);
        let silent = heard.enumerate().filter(|&(_, at)| now - at.max(since) >= PATIENCE);
        self.hung = silent.map(|(shard, _)| shard).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_of_the_whole_process_counts_against_no_shard() {
        let at = |second| Time::ZERO + Duration::from_secs(second);
        let mut watchdog = Watchdog::new(at(0));
        for second in 60..=70 {
            assert!(watchdog.hung.is_empty());
            watchdog.check(at(second), [at(second), at(0)].into_iter());
        }
        assert_eq!(watchdog.hung, [1]);
    }
}
