//! A client's round trip, from a snapshot to its acknowledgement, less the time for which either
//! end held them.

use std::time::Duration;

const RECENT_SAMPLES: usize = 32;

#[derive(Default)]
pub struct RoundTrip {
    /// The last samples in microseconds, as a ring.
    recent: [u32; RECENT_SAMPLES],
    samples: usize,
    lowest: Option<Duration>,
}

impl RoundTrip {
    pub fn sample(&mut self, round_trip: Duration) {
        let micros = round_trip.as_micros().try_into().unwrap_or(u32::MAX);
        self.recent[self.samples % RECENT_SAMPLES] = micros;
        self.samples += 1;
        self.lowest = Some(self.lowest.map_or(round_trip, |lowest| lowest.min(round_trip)));
    }

    /// The lowest that the link has ever had. To raise it, a client must delay every answer.
    pub fn lowest(&self) -> Duration {
        self.lowest.unwrap_or_default()
    }

    /// The client sets its clock by this, since the quickest trip had the least jitter.
    pub fn recent_lowest(&self) -> Duration {
        Duration::from_micros(self.recent().reduce(u32::min).unwrap_or(0).into())
    }

    pub fn mean(&self) -> Duration {
        let sum: u64 = self.recent().map(u64::from).sum();
        Duration::from_micros(sum / self.recent().len().max(1) as u64)
    }

    fn recent(&self) -> impl ExactSizeIterator<Item = u32> {
        self.recent[..self.samples.min(RECENT_SAMPLES)].iter().copied()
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
