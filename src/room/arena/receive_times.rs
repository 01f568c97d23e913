//! When the bytes of a seat's log arrived. A command waits on the server for the next tick, and
//! that wait must not be taken for a delay of the network.

use arrayvec::ArrayVec;
use tickshard_proto::Time;

/// If a client sends more packets than this between two ticks, the last ones count as one.
const KEPT_TIMES: usize = 8;

/// The offset that the log had reached at each time, oldest first.
#[derive(Default)]
pub struct ReceiveTimes(ArrayVec<(u64, Time), KEPT_TIMES>);

impl ReceiveTimes {
    pub fn note(&mut self, now: Time, received: u64) {
        if self.0.last().is_none_or(|&(before, _)| before < received) {
            self.0.truncate(KEPT_TIMES - 1);
            self.0.push((received, now));
        }
    }

    /// Returns when the record that ends at this offset was whole, and forgets all earlier times.
    pub fn take(&mut self, end: u64) -> Option<Time> {
        self.0.retain(|&mut (received, _)| received >= end);
        self.0.first().map(|&(_, came)| came)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_came_with_the_first_packet_that_completed_it() {
        let at = |millis| Time::ZERO + std::time::Duration::from_millis(millis);
        let mut times = ReceiveTimes::default();
        for (millis, received) in [(1, 10), (2, 10), (3, 25)] {
            times.note(at(millis), received);
        }
        assert_eq!([10, 11, 26].map(|end| times.take(end)), [Some(at(1)), Some(at(3)), None]);
    }
}
