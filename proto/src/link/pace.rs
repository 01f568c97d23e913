//! How much of a backlog may be under way: about twice what the path has been seen to hold.
//!
//! It goes by what is delivered and not by what is lost, since a radio loses much with no queue at all.

use std::time::Duration;

use crate::Time;

/// Ordinary play never has this much under way, so only a backlog is ever held back.
pub(super) const LEAST_BYTES: u64 = 8 * 1024;
/// Each end waits for its next tick before it answers.
const TURNAROUND: Duration = Duration::from_millis(50);
/// What a round trip takes beyond this is put down to a queue.
const LONGEST_PATH: Duration = Duration::from_millis(400);

pub(super) struct Pace {
    window_bytes: u64,
    /// The round trip with no queue of our own making.
    path: Duration,
    since: Time,
    delivered_bytes: u64,
    resent_bytes: u64,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            window_bytes: LEAST_BYTES,
            path: LONGEST_PATH,
            since: Time::ZERO,
            delivered_bytes: 0,
            resent_bytes: 0,
        }
    }

    pub fn window_bytes(&self) -> u64 {
        self.window_bytes
    }

    /// The smallest window makes no queue to speak of, so a longer trip with it is a longer path.
    pub fn timed(&mut self, round_trip: Duration) {
        let known = if self.window_bytes == LEAST_BYTES { LONGEST_PATH } else { self.path };
        self.path = round_trip.min(known);
    }

    pub fn resent(&mut self, bytes: u64) {
        self.resent_bytes += bytes;
    }

    pub fn delivered(&mut self, now: Time, bytes: u64) {
        self.delivered_bytes += bytes;
        let (round, elapsed) = (self.path + TURNAROUND, now - self.since);
        if elapsed < round {
            return;
        }
        let (delivered, resent) = (self.delivered_bytes as f64, self.resent_bytes as f64);
        // Where a short queue overflows, the share that was of use holds the window down.
        let useful = delivered / (delivered + resent);
        let window = 2.0 * useful.sqrt() * delivered * round.div_duration_f64(elapsed);
        self.window_bytes = (window as u64).max(self.window_bytes / 2).max(LEAST_BYTES);
        (self.since, self.delivered_bytes, self.resent_bytes) = (now, 0, 0);
    }
}
