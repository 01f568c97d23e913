//! A client's round trip, from a snapshot to its acknowledgement, less the time that either end waited.

use std::collections::VecDeque;
use std::time::Duration;

const SAMPLES: usize = 32;

#[derive(Default)]
pub struct Delay {
    samples: VecDeque<Duration>,
    sum: Duration,
    lowest: Option<Duration>,
}

impl Delay {
    pub fn sample(&mut self, round_trip: Duration) {
        if self.samples.len() == SAMPLES {
            self.sum -= self.samples.pop_front().unwrap_or_default();
        }
        self.samples.push_back(round_trip);
        self.sum += round_trip;
        self.lowest = Some(self.lowest.map_or(round_trip, |lowest| lowest.min(round_trip)));
    }

    /// The quickest that the link has ever had. Only a client that delays every answer can make this look longer.
    pub fn lowest(&self) -> Duration {
        self.lowest.unwrap_or_default()
    }

    /// The quickest of the latest trips, by which a client sets its clock, since that had the least jitter.
    pub fn least(&self) -> Duration {
        self.samples.iter().min().copied().unwrap_or_default()
    }

    pub fn mean(&self) -> Duration {
        self.sum / self.samples.len().max(1) as u32
    }
}
