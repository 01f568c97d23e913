//! The jitter buffer. It keeps the playback position just far enough behind the arrival of frames
//! or snapshots that they can be played at an even pace.
//!
//! Times here are signed microseconds, since a frame's time and the client's clock count from
//! different starts.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Time;

/// The buffer is deep enough for all but one in `LATE_ONE_IN` of the last `SAMPLES` frames.
const SAMPLES: usize = 256;
const LATE_ONE_IN: usize = 50;
/// The furthest that playback trails the fastest frame. A frame that is later than this met an
/// outage, which no buffer should cover. Also, a seat gets its character back only once it is
/// within half a second of the room.
const MAX_DEPTH: i64 = 300_000;
/// Playback corrects a small error with the first time constant, and catches up after an outage
/// with the second.
const DRIFT_TIME_CONSTANT: i64 = 500_000;
const CATCH_UP_TIME_CONSTANT: i64 = 250_000;
/// A frame belongs to the burst of the one before it if its offset is at most this much larger.
const BURST_TOLERANCE: i64 = 5_000;
/// A longer gap between two calls means that the game was paused, and counts only as this much.
const MAX_STEP: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct JitterBuffer {
    /// Each recent frame's arrival time minus its game time. With no samples, as in a replay,
    /// playback simply follows the clock.
    offsets: VecDeque<i64>,
    /// The first offset of the latest burst, and how many of the newest `offsets` belong to that
    /// burst.
    burst_offset: i64,
    burst_len: usize,
    /// The offset of the fastest frame, and the one that playback aims at. They are found again only
    /// once a sample has come or gone that was not between them.
    bounds: Option<(i64, i64)>,
    /// Scratch space for finding the percentile.
    sorted: Vec<i64>,
    /// The playback position, in the game's time.
    position: i64,
    last_advanced: Option<Time>,
}

impl JitterBuffer {
    pub fn on_arrival(&mut self, now: Time, frame_time: Duration) {
        let offset = micros(now - Time::ZERO) - micros(frame_time);
        if self.offsets.back().is_none_or(|&last| offset > last + BURST_TOLERANCE) {
            (self.burst_offset, self.burst_len) = (offset, 0);
        } else if self.burst_offset - offset > MAX_DEPTH {
            // This burst is the backlog of an outage. None of its frames says anything about
            // jitter, not even the last few, so their samples are dropped.
            self.offsets.truncate(self.offsets.len().saturating_sub(self.burst_len));
            self.burst_len = 0;
        }
        let oldest = if self.offsets.len() == SAMPLES { self.offsets.pop_front() } else { None };
        self.bounds = self.bounds.filter(|&(fastest, target)| {
            let is_between = |offset| fastest < offset && offset < target;
            oldest.is_some_and(is_between) && is_between(offset)
        });
        self.offsets.push_back(offset);
        self.burst_len += 1;
    }

    /// Forgets the arrivals so far, because a pause has moved the game's time against the clock.
    pub fn forget_arrivals(&mut self) {
        (self.offsets, self.burst_len, self.bounds) = Default::default();
    }

    /// Advances playback to `now`, keeps it between `min` and `max`, and returns its position.
    pub fn advance(&mut self, now: Time, min: Duration, max: Duration) -> Duration {
        let elapsed = micros((now - self.last_advanced.replace(now).unwrap_or(now)).min(MAX_STEP));
        self.position += elapsed;
        if let Some(offset) = self.target_offset() {
            let gap = micros(now - Time::ZERO) - offset - self.position;
            self.position += match gap {
                ..=MAX_DEPTH => (gap * elapsed / DRIFT_TIME_CONSTANT).max(-elapsed / 4),
                _ => (gap.max(4 * CATCH_UP_TIME_CONSTANT) * elapsed / CATCH_UP_TIME_CONSTANT)
                    .min(gap),
            };
        }
        self.position = self.position.clamp(micros(min), micros(max));
        Duration::from_micros(self.position as u64)
    }

    /// How far playback should trail the client's clock.
    fn target_offset(&mut self) -> Option<i64> {
        self.bounds = self.bounds.or_else(|| self.find_bounds());
        self.bounds.map(|(_, target)| target)
    }

    fn find_bounds(&mut self) -> Option<(i64, i64)> {
        let fastest = *self.offsets.iter().min()?;
        self.sorted.clear();
        self.sorted.extend(self.offsets.iter().filter(|&&offset| offset - fastest <= MAX_DEPTH));
        let rank = self.sorted.len() - 1 - self.sorted.len() / LATE_ONE_IN;
        Some((fastest, *self.sorted.select_nth_unstable(rank).1))
    }
}

fn micros(span: Duration) -> i64 {
    span.as_micros() as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kept_target_is_always_the_one_that_the_samples_give() {
        let (mut buffer, mut now, mut kept) = (JitterBuffer::default(), Time::ZERO, 0);
        for frame in 0..20_000_u64 {
            let (sent, jitter) = (frame * 33_333, frame.pow(3) % 40_009);
            let outage = if frame % 3000 == 1500 { 900_000 } else { 0 };
            now = now.max(Time::ZERO + Duration::from_micros(sent + jitter + outage));
            if frame % 7000 == 0 {
                buffer.forget_arrivals();
            }
            buffer.on_arrival(now, Duration::from_micros(sent));
            kept += usize::from(buffer.bounds.is_some());
            assert_eq!(buffer.target_offset(), buffer.find_bounds().map(|(_, target)| target));
        }
        assert!(kept > 10_000, "{kept}");
    }
}
