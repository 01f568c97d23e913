//! The queue of TLS handshakes. One costs as much as a hundred moves, so a storm of them is spread over
//! the ticks and not allowed to delay one.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use super::Shard;
use super::streams::Stage;
use crate::stream::StreamId;
use crate::timing::{BEAT_HZ, Bucket, Rate, TICK_HZ, next_step};

/// A handshake that would wait longer is refused, so that those who do wait have time left to log in.
const LONGEST_WAIT_S: u32 = 2;

pub struct Handshakes {
    rate: Rate,
    answers: Bucket,
    waiting: VecDeque<StreamId>,
    /// When the queue was last served.
    served: Time,
}

impl Handshakes {
    /// A turn comes at least three times a tick, and takes its share.
    pub fn new(per_tick: u32) -> Self {
        let rate = Rate { per_s: per_tick * TICK_HZ, burst: per_tick.div_ceil(3) };
        Self { rate, answers: Bucket::default(), waiting: VecDeque::new(), served: Time::ZERO }
    }

    pub fn due(&self) -> Option<Time> {
        self.waiting
            .front()
            .map(|_| next_step(self.served + Duration::from_nanos(1), BEAT_HZ, 1, 0))
    }

    /// One that has been answered before goes first, so that what was spent on it is not lost.
    pub fn enqueue(&mut self, id: StreamId, is_new: bool) -> Result<(), Refusal> {
        if !is_new {
            self.waiting.push_front(id);
        } else if self.waiting.len() < (self.rate.per_s * LONGEST_WAIT_S) as usize {
            self.waiting.push_back(id);
        } else {
            return Err(Refusal::new(Reason::Overloaded, "too many TLS handshakes are waiting"));
        }
        Ok(())
    }
}

impl Shard {
    pub(super) fn run_handshakes(&mut self, now: Time) {
        let rate = self.handshakes.rate;
        self.handshakes.served = now;
        while self.handshakes.answers.holds(now, rate, 1)
            && let Some(id) = self.handshakes.waiting.pop_front()
        {
            let is_greeting =
                |slot: &&mut super::Slot| matches!(slot.stage, Stage::Greeting { .. });
            let Some(slot) = self.streams.get_mut(id).filter(is_greeting) else { continue };
            let outcome = slot.stream.shake_hands();
            if outcome != Ok(false) {
                self.handshakes.answers.spend(now, rate, 1);
            }
            match outcome {
                Ok(_) => self.read_batches(now, id),
                Err(refusal) => self.close(now, id, refusal.reason(), &refusal.detail),
            }
        }
    }
}
