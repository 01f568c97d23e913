//! The queue of TLS handshakes. One costs as much as a hundred moves, and far more with an RSA key, so a storm
//! of them gets only a share of each tick.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use super::Shard;
use super::streams::StreamState;
use super::tally::Tally;
use crate::base::timing::{BEAT_HZ, Bucket, Rate, TICK_HZ, next_step};
use crate::net::stream::StreamId;
use crate::rules::Stopwatch;

/// What an answer is charged at least. A slower one is charged its time.
const ANSWER_US: u32 = 500;
/// A handshake that would wait longer is refused, so that those who do wait have time left to log in.
const LONGEST_WAIT_S: u32 = 2;

pub struct Handshakes {
    cpu_time: Stopwatch,
    /// In microseconds.
    rate: Rate,
    budget: Bucket,
    /// Of the latest answers.
    cost_us: u32,
    waiting: VecDeque<(StreamId, IpAddr)>,
    by_address: Tally,
    /// When the queue was last served.
    served: Time,
}

impl Handshakes {
    /// A turn comes at least three times a tick, and takes its share.
    pub fn new(per_tick: u32, cpu_time: Stopwatch) -> Self {
        let rate =
            Rate { per_s: per_tick * TICK_HZ * ANSWER_US, burst: per_tick.div_ceil(3) * ANSWER_US };
        let (budget, waiting, by_address) = Default::default();
        Self { cpu_time, rate, budget, cost_us: ANSWER_US, waiting, by_address, served: Time::ZERO }
    }

    pub fn due(&self) -> Option<Time> {
        self.waiting
            .front()
            .map(|_| next_step(self.served + Duration::from_nanos(1), BEAT_HZ, 1, 0))
    }

    /// One that has been answered before goes first, so that what was spent on it is not lost. One address
    /// can fill only half of the queue.
    pub fn enqueue(&mut self, id: StreamId, address: IpAddr, is_new: bool) -> Result<(), Refusal> {
        let places = (self.rate.per_s * LONGEST_WAIT_S).div_ceil(self.cost_us);
        if !is_new {
            self.waiting.push_front((id, address));
        } else if self.waiting.len() < places as usize && 2 * self.by_address.of(address) < places {
            self.waiting.push_back((id, address));
        } else {
            return Err(Refusal::new(Reason::Overloaded, "too many TLS handshakes are waiting"));
        }
        self.by_address.add(address);
        Ok(())
    }

    fn next(&mut self, now: Time) -> Option<StreamId> {
        self.served = now;
        let is_due = self.budget.holds(now, self.rate, ANSWER_US as usize);
        let (id, address) = is_due.then(|| self.waiting.pop_front())??;
        self.by_address.remove(address);
        Some(id)
    }

    fn charge(&mut self, now: Time, took: Duration, has_answered: bool) {
        let mut cost_us = took.min(Duration::from_secs(1)).as_micros() as u32;
        if has_answered {
            cost_us = cost_us.max(ANSWER_US);
            self.cost_us = (7 * self.cost_us + cost_us) / 8;
        }
        self.budget.spend(now, self.rate, cost_us as usize);
    }
}

impl Shard {
    pub(super) fn run_handshakes(&mut self, now: Time) {
        while let Some(id) = self.handshakes.next(now) {
            let is_greeting =
                |slot: &&mut super::Slot| matches!(slot.stage, StreamState::Greeting { .. });
            let Some(slot) = self.streams.get_mut(id).filter(is_greeting) else { continue };
            let (began, outcome) = ((self.handshakes.cpu_time)(), slot.stream.shake_hands());
            let took = (self.handshakes.cpu_time)().saturating_sub(began);
            self.handshakes.charge(now, took, outcome == Ok(true));
            match outcome {
                Ok(_) => self.read_batches(now, id),
                Err(refusal) => self.close(now, id, refusal.reason(), &refusal.detail),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_answers_take_no_more_of_a_second_than_quick_ones_may() {
        let (mut handshakes, slow, mut spent) = (
            Handshakes::new(16, std::sync::Arc::new(Duration::default)),
            Duration::from_millis(8),
            Duration::ZERO,
        );
        for turn in 0..2400_u32 {
            let now = Time::ZERO + Duration::from_secs(turn.into()) / 240;
            while handshakes.enqueue(StreamId::default(), turn.to_be_bytes().into(), true).is_ok() {
            }
            while handshakes.next(now).is_some() {
                handshakes.charge(now, slow, true);
                spent += slow;
            }
        }
        assert!((2300..2500).contains(&spent.as_millis()), "{spent:?} in 10 s");
    }
}
