//! The jitter buffer: a playhead that trails the arrival of frames or snapshots by just enough to
//! play them evenly.
//!
//! Times here are microseconds, and signed, since a frame's time and the client's clock share no start.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Time;

/// The playhead waits for all but one in fifty of the latest so many frames.
const SAMPLES: usize = 256;
const LATE_ONE_IN: usize = 50;
/// The most that it trails the quickest frame. A later one was in an outage, which no buffer should
/// cover; and a seat has to come within half a second of the room to get its character back.
const DEEPEST: i64 = 300_000;
/// A small error is worked off at this time constant, and a large one, in a catch-up, at this.
const EASE: i64 = 500_000;
const CATCH_UP: i64 = 250_000;
/// A frame that is no later than the one before, give or take this, came in a burst with it.
const SLACK: i64 = 5_000;
/// A longer wait between two calls is a pause, which does not move the playhead by itself.
const LONGEST_TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Playhead {
    /// Of each frame, its arrival less its time. With none, as in a replay, the playhead follows the clock.
    offsets: VecDeque<i64>,
    /// The first offset of the latest burst, and how many of `offsets` are its.
    burst: (i64, usize),
    sorted: Vec<i64>,
    /// In the game's time.
    position: i64,
    moved: Option<Time>,
}

impl Playhead {
    pub fn arrived(&mut self, now: Time, frame_time: Duration) {
        let offset = micros(now - Time::ZERO) - micros(frame_time);
        if self.offsets.back().is_none_or(|&last| offset > last + SLACK) {
            self.burst = (offset, 0);
        } else if self.burst.0 - offset > DEEPEST {
            // The backlog of an outage says nothing of jitter, not even its last few frames.
            self.offsets.truncate(self.offsets.len().saturating_sub(self.burst.1));
            self.burst.1 = 0;
        }
        if self.offsets.len() == SAMPLES {
            self.offsets.pop_front();
        }
        self.offsets.push_back(offset);
        self.burst.1 += 1;
    }

    /// Moves on to `now`, though to no less than `least` and no more than `most`, and says where that is.
    pub fn advance(&mut self, now: Time, least: Duration, most: Duration) -> Duration {
        let elapsed = micros((now - self.moved.replace(now).unwrap_or(now)).min(LONGEST_TICK));
        self.position += elapsed;
        if let Some(offset) = self.offset() {
            let gap = micros(now - Time::ZERO) - offset - self.position;
            self.position += match gap {
                ..=DEEPEST => (gap * elapsed / EASE).max(-elapsed / 4),
                _ => (gap.max(4 * CATCH_UP) * elapsed / CATCH_UP).min(gap),
            };
        }
        self.position = self.position.clamp(micros(least), micros(most));
        Duration::from_micros(self.position as u64)
    }

    /// What the playhead should trail the client's clock by.
    fn offset(&mut self) -> Option<i64> {
        let quickest = *self.offsets.iter().min()?;
        self.sorted.clear();
        self.sorted.extend(self.offsets.iter().filter(|&&offset| offset - quickest <= DEEPEST));
        let rank = self.sorted.len() - 1 - self.sorted.len() / LATE_ONE_IN;
        Some(*self.sorted.select_nth_unstable(rank).1)
    }
}

fn micros(span: Duration) -> i64 {
    span.as_micros() as i64
}
