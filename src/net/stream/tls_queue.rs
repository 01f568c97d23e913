//! The queue of TLS handshakes.
//!
//! One handshake costs as much as a hundred moves, and far more with an RSA key. The queue has a
//! budget of CPU time, so that a burst of new connections gets only a share of each tick.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use super::{AddressCounts, StreamId};
use crate::base::timing::{Bucket, Rate, SLOT_HZ, TICK_HZ, next_step};

/// The least that answering a client's hello is charged. A slower answer is charged its real time.
const ANSWER_US: u32 = 500;
/// A handshake that would wait longer is refused, so that those which do wait have time to log in.
const LONGEST_WAIT_S: u32 = 2;

pub struct TlsQueue {
    /// The rate of `budget`, in microseconds of CPU time.
    rate: Rate,
    budget: Bucket,
    /// The moving average of what an answer has cost.
    cost_us: u32,
    waiting: VecDeque<(StreamId, IpAddr)>,
    by_address: AddressCounts,
    last_served: Time,
}

impl TlsQueue {
    /// A shard takes at least three turns a tick, so one turn may use a third of `per_tick`.
    pub fn new(per_tick: u32) -> Self {
        let rate =
            Rate { per_s: per_tick * TICK_HZ * ANSWER_US, burst: per_tick.div_ceil(3) * ANSWER_US };
        let (budget, waiting, by_address, last_served) = Default::default();
        Self { rate, budget, cost_us: ANSWER_US, waiting, by_address, last_served }
    }

    /// While any handshake waits, the queue is served once a slot.
    pub fn due(&self) -> Option<Time> {
        let next_beat = || next_step(self.last_served + Duration::from_nanos(1), SLOT_HZ, 1, 0);
        (!self.waiting.is_empty()).then(next_beat)
    }

    /// A handshake that has been answered before goes first, so that the time spent on it is not
    /// lost. One address can fill only half of the queue.
    pub fn push(&mut self, id: StreamId, address: IpAddr, is_new: bool) -> Result<(), Refusal> {
        let places = (self.rate.per_s * LONGEST_WAIT_S).div_ceil(self.cost_us);
        if !is_new {
            self.waiting.push_front((id, address));
        } else if self.waiting.len() < places as usize && 2 * self.by_address.get(address) < places
        {
            self.waiting.push_back((id, address));
        } else {
            return Err(Refusal::new(Reason::Overloaded, "too many TLS handshakes are waiting"));
        }
        self.by_address.add(address);
        Ok(())
    }

    /// Returns the next stream to serve, if the budget allows one. That stream may have closed.
    pub fn pop(&mut self, now: Time) -> Option<StreamId> {
        self.last_served = now;
        let has_budget = self.budget.holds(now, self.rate, ANSWER_US as usize);
        let (id, address) = has_budget.then(|| self.waiting.pop_front())??;
        self.by_address.remove(address);
        Some(id)
    }

    /// Takes the CPU time of one step of a handshake out of the budget.
    pub fn charge(&mut self, now: Time, took: Duration, has_answered: bool) {
        let mut cost_us = took.min(Duration::from_secs(1)).as_micros() as u32;
        if has_answered {
            cost_us = cost_us.max(ANSWER_US);
            self.cost_us = (7 * self.cost_us + cost_us) / 8;
        }
        self.budget.spend(now, self.rate, cost_us as usize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_answers_take_no_more_of_a_second_than_quick_ones_may() {
        let (mut queue, slow, mut spent) =
            (TlsQueue::new(16), Duration::from_millis(8), Duration::ZERO);
        for turn in 0..2400_u32 {
            let now = Time::ZERO + Duration::from_secs(turn.into()) / 240;
            while queue.push(StreamId::default(), turn.to_be_bytes().into(), true).is_ok() {}
            while queue.pop(now).is_some() {
                queue.charge(now, slow, true);
                spent += slow;
            }
        }
        assert!((2300..2500).contains(&spent.as_millis()), "{spent:?} in 10 s");
    }

    #[test]
    fn one_address_fills_half_of_the_queue_but_may_finish_what_it_began() {
        let (mut queue, id, address) =
            (TlsQueue::new(1), StreamId::default(), [10, 0, 0, 1].into());
        let taken = (0..100).filter(|_| queue.push(id, address, true).is_ok()).count();
        assert_eq!(taken, 30);
        assert!(queue.push(id, address, false).is_ok());
        assert!(queue.push(id, [10, 0, 0, 2].into(), true).is_ok());
    }
}
