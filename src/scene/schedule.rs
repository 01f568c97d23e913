//! When a scene ticks, and when each of its members is sent to.
//!
//! The time between two sends to a member is divided into slices of one slot each. The members are
//! dealt over the slices in groups, so that a large scene does not send to everyone at once.

use std::ops::Range;

use tickshard_proto::Time;

use crate::base::timing::{Cadence, SLOT_HZ, TICK_HZ};

/// So many members are sent to together. That is half a slot of work, and a scene that has no more
/// needs only one wake-up for each send. A scene that would fill half of its slices with such groups
/// is dealt evenly over all of them.
const GROUP: usize = 256;

pub struct Schedule {
    ticks: Cadence,
    /// Each step of this is one slice.
    sends: Cadence,
    slices: usize,
}

impl Schedule {
    /// The first tick and the first send are due at `start`.
    pub fn new(start: Time, send_hz: u32) -> Self {
        let slices = SLOT_HZ / send_hz;
        let sends = Cadence::new(start, send_hz * slices);
        Self { ticks: Cadence::new(start, TICK_HZ), sends, slices: slices as usize }
    }

    /// When the next tick or send is due.
    pub fn due(&self) -> Time {
        self.ticks.due().min(self.sends.due())
    }

    /// The number of the next tick.
    pub fn tick(&self) -> u64 {
        self.ticks.step()
    }

    /// Gives up the ticks and sends that were due before `now`.
    pub fn skip_to(&mut self, now: Time) {
        self.ticks.skip_to(now);
        self.sends.skip_to(now);
    }

    /// If a tick is due, returns its number and when it was due. Missed ticks are not made up.
    pub fn take_tick(&mut self, now: Time) -> Option<(u64, Time)> {
        let tick = Some((self.ticks.step(), self.ticks.due())).filter(|&(_, due)| due <= now)?;
        self.ticks.advance(1);
        self.ticks.skip_to(now);
        Some(tick)
    }

    /// Visits each group of member numbers whose send is due. No member has a number from `span`
    /// on.
    pub fn take_sends(&mut self, now: Time, span: usize, mut visit: impl FnMut(Range<usize>)) {
        let is_large = span > GROUP * self.slices / 2;
        // The size changes seldom, since a member whose group changes can miss a send.
        let size = if is_large { span.div_ceil(self.slices).next_multiple_of(8) } else { GROUP };
        let groups = span.div_ceil(size);
        // After a stall, everyone is sent to once, however many sends were missed.
        let round_end = self.sends.step() + self.slices as u64;
        while self.sends.due() <= now && self.sends.step() < round_end {
            let slice = (self.sends.step() % self.slices as u64) as usize;
            if slice < groups {
                visit(slice * size..(slice + 1) * size);
            }
            // The slices that have no group are skipped, so that they cause no wake-up.
            self.sends.advance(if slice + 1 < groups { 1 } else { (self.slices - slice) as u64 });
        }
        self.sends.skip_to(now);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_group_has_a_beat_of_its_own_and_a_stall_brings_one_send_to_each() {
        let mut schedule = Schedule::new(Time::ZERO, 10);
        let mut groups_at = |millis| {
            let (now, mut groups) = (Time::ZERO + Duration::from_millis(millis), Vec::new());
            schedule.take_sends(now, 300, |ids| groups.push(ids.start / GROUP));
            groups
        };
        assert_eq!([0, 5, 99].map(&mut groups_at), [vec![0], vec![1], vec![]]);
        assert_eq!(groups_at(5050), [0, 1]);
    }

    #[test]
    fn a_large_scene_gives_every_slice_the_same_share() {
        let (mut schedule, mut groups) = (Schedule::new(Time::ZERO, 10), Vec::new());
        schedule.take_sends(Time::ZERO + Duration::from_millis(99), 9600, |ids| groups.push(ids));
        assert!(groups.into_iter().eq((0..24).map(|slice| slice * 400..(slice + 1) * 400)));
    }
}
