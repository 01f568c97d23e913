//! How each queue is doing: for its players, the metrics and the console.

use std::collections::BTreeMap;
use std::time::Duration;

use super::matcher::Queues;
use crate::base::stats::Histogram;
use crate::world::command::{Entry, EntryState, QueueStatus};

/// The edges are millionths of a second and of a rating.
const WAIT_EDGES: &[u64] = &[
    10_000,
    100_000,
    500_000,
    1_000_000,
    2_000_000,
    5_000_000,
    10_000_000,
    20_000_000,
    30_000_000,
    60_000_000,
    120_000_000,
    300_000_000,
];
const GAP_EDGES: &[u64] = &[
    0,
    1_000_000,
    5_000_000,
    10_000_000,
    25_000_000,
    50_000_000,
    100_000_000,
    200_000_000,
    400_000_000,
    800_000_000,
];
/// The latest value has this share in a typical one.
const WEIGHT: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct QueueStats {
    pub status: QueueStatus,
    pub time_to_match: Histogram,
    /// The highest rating of each new match, less its lowest.
    pub rating_gap: Histogram,
}

/// A queue that has gone keeps its counts, so that its last entries can end.
#[derive(Default)]
pub struct Stats(BTreeMap<String, QueueStats>);

impl Stats {
    pub fn of(&self, name: &str, queues: &Queues) -> Option<QueueStats> {
        let mut stats = self.0.get(name).cloned().unwrap_or_else(|| QueueStats::new(name));
        stats.status.room_type = queues.get(name)?.room.clone();
        Some(stats)
    }

    pub fn entries_in(&self, name: &str) -> u64 {
        self.0.get(name).map_or(0, |stats| stats.status.entries)
    }

    pub fn count_in(&mut self, entry: &Entry) {
        if let Some(QueueStats { status, .. }) = self.of_entry(entry) {
            status.entries += 1;
            status.players += entry.players.len() as u64;
        }
    }

    /// An `end` of `None` is one that only the store knows.
    pub fn count_out(&mut self, entry: &Entry, waited: Duration, end: Option<&EntryState>) {
        let Some(QueueStats { status, time_to_match, .. }) = self.of_entry(entry) else { return };
        status.entries -= 1;
        status.players -= entry.players.len() as u64;
        match end {
            Some(EntryState::Cancelled(_)) => status.cancelled += 1,
            Some(EntryState::Expired(_)) => status.expired += 1,
            _ => {
                status.matched += 1;
                time_to_match.record(waited);
                let typical =
                    blend(status.typical_wait.map(|wait| wait.as_secs_f64()), waited.as_secs_f64());
                status.typical_wait = Some(Duration::from_secs_f64(typical));
            }
        }
    }

    pub fn count_match<'a>(&mut self, entries: impl Iterator<Item = &'a Entry> + Clone) {
        let ratings = || entries.clone().filter_map(|entry| entry.rating);
        let Some((lowest, highest)) = ratings().min().zip(ratings().max()) else { return };
        if let Some(stats) = entries.clone().next().and_then(|entry| self.of_entry(entry)) {
            stats.rating_gap.record_millionths((highest.0 - lowest.0) as u64 * 1000);
            let gap = highest.number() - lowest.number();
            stats.status.typical_gap = Some(blend(stats.status.typical_gap, gap));
        }
    }

    fn of_entry(&mut self, entry: &Entry) -> Option<&mut QueueStats> {
        let name = entry.queue()?;
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), QueueStats::new(name));
        }
        self.0.get_mut(name)
    }
}

impl QueueStats {
    fn new(name: &str) -> Self {
        Self {
            status: QueueStatus { name: name.into(), ..QueueStatus::default() },
            time_to_match: Histogram::new(WAIT_EDGES),
            rating_gap: Histogram::new(GAP_EDGES),
        }
    }
}

fn blend(typical: Option<f64>, latest: f64) -> f64 {
    typical.map_or(latest, |typical| typical + (latest - typical) * WEIGHT)
}
