//! A client's round trip, from a snapshot to its acknowledgement, less the time for which either
//! end held them.

use std::collections::VecDeque;
use std::time::Duration;

const RECENT_SAMPLES: usize = 32;

#[derive(Default)]
pub struct RoundTrip {
    recent: VecDeque<Duration>,
    recent_sum: Duration,
    lowest: Option<Duration>,
}

impl RoundTrip {
    pub fn sample(&mut self, round_trip: Duration) {
        if self.recent.len() == RECENT_SAMPLES {
            self.recent_sum -= self.recent.pop_front().unwrap_or_default();
        }
        self.recent.push_back(round_trip);
        self.recent_sum += round_trip;
        self.lowest = Some(self.lowest.map_or(round_trip, |lowest| lowest.min(round_trip)));
    }

    /// The lowest that the link has ever had. To raise it, a client must delay every answer.
    pub fn lowest(&self) -> Duration {
        self.lowest.unwrap_or_default()
    }

    /// The client sets its clock by this, since the quickest trip had the least jitter.
    pub fn recent_lowest(&self) -> Duration {
        self.recent.iter().min().copied().unwrap_or_default()
    }

    pub fn mean(&self) -> Duration {
        self.recent_sum / self.recent.len().max(1) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lowest_remembers_an_old_sample() {
        let (quick, slow) = (Duration::from_millis(20), Duration::from_millis(200));
        let mut trip = RoundTrip::default();
        trip.sample(quick);
        (0..RECENT_SAMPLES).for_each(|_| trip.sample(slow));
        assert_eq!([trip.lowest(), trip.recent_lowest(), trip.mean()], [quick, slow, slow]);
    }
}
