//! When each of a shard's rooms is next due: for a tick, to be given up, or to be forgotten.
//!
//! A tick is split into eight slots. Rooms are put on one slot until it has 256 seats, and then on
//! the next, which spreads the work over the tick with as few wake-ups as possible.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tickshard_proto::{RoomId, Time};

use crate::base::timing::{SLOT_HZ, TICK_HZ, Timers, next_step};

/// The order in which rooms fill the slots, which keeps those that are in use far apart.
const SLOT_ORDER: [u64; (SLOT_HZ / TICK_HZ) as usize] = [0, 4, 2, 6, 1, 5, 3, 7];
/// This many seats are about a millisecond of work.
const SLOT_SEATS: usize = 256;
/// The most rooms in one [`ExpiryQueue`].
const RETAINED_ROOMS: usize = 8192;

#[derive(Default)]
pub struct RoomTimers {
    pub ticks: Timers<RoomId>,
    pub slots: TickSlots,
    /// The rooms that no seat has joined, by the time at which each is given up. Unlike a timer, a
    /// deadline can be removed.
    pub join_deadlines: BTreeSet<(Time, RoomId)>,
}

/// The number of seats on each slot.
#[derive(Default)]
pub struct TickSlots([usize; SLOT_ORDER.len()]);

impl TickSlots {
    /// Puts a room's seats on a slot. Returns that slot, and when it next comes.
    pub fn add(&mut self, now: Time, seats: usize) -> (usize, Time) {
        let seats_on = |slot: &usize| self.0[*slot].max(SLOT_SEATS - 1);
        let slot = (0..SLOT_ORDER.len()).min_by_key(seats_on).unwrap_or_default();
        self.0[slot] += seats;
        (slot, next_step(now, SLOT_HZ, SLOT_ORDER.len() as u64, SLOT_ORDER[slot]))
    }

    /// A room on this slot has got so many more seats.
    pub fn grow(&mut self, slot: usize, seats: usize) {
        self.0[slot] += seats;
    }

    pub fn remove(&mut self, slot: usize, seats: usize) {
        self.0[slot] -= seats;
    }
}

/// Ended rooms that are kept for a fixed time. If there are too many, the oldest expires early.
pub struct ExpiryQueue {
    period: Duration,
    rooms: VecDeque<(Time, RoomId)>,
}

impl ExpiryQueue {
    pub fn new(period: Duration) -> Self {
        Self { period, rooms: VecDeque::new() }
    }

    pub fn push(&mut self, now: Time, room: RoomId) {
        self.rooms.push_back((now + self.period, room));
    }

    pub fn pop_expired(&mut self, now: Time) -> Option<RoomId> {
        let is_full = self.rooms.len() > RETAINED_ROOMS;
        self.rooms.front().filter(|&&(until, _)| until <= now || is_full)?;
        self.rooms.pop_front().map(|(_, room)| room)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_beat_is_filled_before_the_next_which_is_half_a_tick_away() {
        let mut slots = TickSlots::default();
        let booked = [200, 56, 10].map(|seats| slots.add(Time::ZERO, seats));
        let half_a_tick = Time::ZERO + Duration::from_secs(1) / (2 * TICK_HZ);
        assert_eq!(booked, [(0, Time::ZERO), (0, Time::ZERO), (1, half_a_tick)]);
        slots.remove(0, 56);
        assert_eq!(slots.add(Time::ZERO, 10).0, 0);
    }

    #[test]
    fn an_ended_room_expires_after_its_period_or_when_too_many_follow_it() {
        let period = Duration::from_secs(10);
        let mut retention = ExpiryQueue::new(period);
        (0..=RETAINED_ROOMS).for_each(|room| retention.push(Time::ZERO, RoomId(room as _)));
        assert_eq!([(); 2].map(|()| retention.pop_expired(Time::ZERO)), [Some(RoomId(0)), None]);
        assert_eq!(retention.pop_expired(Time::ZERO + period), Some(RoomId(1)));
    }
}
