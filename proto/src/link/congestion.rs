//! Congestion control. The window limits the bytes in flight to about twice the path's
//! bandwidth-delay product.
//!
//! The window follows the delivery rate and not the loss, because a radio link loses many datagrams
//! even when it has no queue.

use std::time::Duration;

use crate::Time;

/// Ordinary play never has this much in flight, so the window only ever holds back a backlog.
pub(super) const MIN_WINDOW_BYTES: u64 = 8 * 1024;
/// Each end waits for its next tick before it answers.
const ACK_DELAY: Duration = Duration::from_millis(50);
/// Any round trip beyond this is taken to come from a queue, and not from the path's length.
const MAX_BASE_ROUND_TRIP: Duration = Duration::from_millis(400);

pub(super) struct CongestionWindow {
    window_bytes: u64,
    /// The round trip of the path without any queue that this sender has caused.
    base_round_trip: Duration,
    /// The two counts below are of the round that began at this time.
    round_began: Time,
    delivered_bytes: u64,
    resent_bytes: u64,
}

impl CongestionWindow {
    pub fn new() -> Self {
        Self {
            window_bytes: MIN_WINDOW_BYTES,
            base_round_trip: MAX_BASE_ROUND_TRIP,
            round_began: Time::ZERO,
            delivered_bytes: 0,
            resent_bytes: 0,
        }
    }

    pub fn window_bytes(&self) -> u64 {
        self.window_bytes
    }

    /// Takes a sample of the round trip. The base may rise only while the window is at its minimum:
    /// that window builds almost no queue, so a longer round trip then means a longer path.
    pub fn on_round_trip(&mut self, round_trip: Duration) {
        let may_rise = self.window_bytes == MIN_WINDOW_BYTES;
        let ceiling = if may_rise { MAX_BASE_ROUND_TRIP } else { self.base_round_trip };
        self.base_round_trip = round_trip.min(ceiling);
    }

    pub fn on_resent(&mut self, bytes: u64) {
        self.resent_bytes += bytes;
    }

    /// Counts acknowledged bytes, and sets the window anew once a round trip has passed.
    pub fn on_delivered(&mut self, now: Time, bytes: u64) {
        self.delivered_bytes += bytes;
        let (round, elapsed) = (self.base_round_trip + ACK_DELAY, now - self.round_began);
        if elapsed < round {
            return;
        }
        let (delivered, resent) = (self.delivered_bytes as f64, self.resent_bytes as f64);
        // When a short queue overflows, many bytes are resent. Scaling by the useful share then
        // keeps the window down.
        let useful = delivered / (delivered + resent);
        let window = 2.0 * useful.sqrt() * delivered * round.div_duration_f64(elapsed);
        self.window_bytes = (window as u64).max(self.window_bytes / 2).max(MIN_WINDOW_BYTES);
        (self.round_began, self.delivered_bytes, self.resent_bytes) = (now, 0, 0);
    }
}
