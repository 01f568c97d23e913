//! When the bytes of a seat's log came, so that a command's wait for the next tick is not taken for its delay.

use std::collections::VecDeque;

use tickshard_proto::Time;

/// A client that sends more datagrams than this between two ticks has the last ones count as one.
const MOST: usize = 8;

/// The offset that the log had reached at each time, oldest first.
#[derive(Default)]
pub struct Arrivals(VecDeque<(u64, Time)>);

impl Arrivals {
    pub fn note(&mut self, now: Time, received: u64) {
        if self.0.back().is_none_or(|&(before, _)| before < received) {
            self.0.truncate(MOST - 1);
            self.0.push_back((received, now));
        }
    }

    /// When the record that ends at this offset was whole. No earlier one is asked about afterwards.
    pub fn of(&mut self, end: u64) -> Option<Time> {
        self.0.drain(..self.0.partition_point(|&(received, _)| received < end));
        self.0.front().map(|&(_, came)| came)
    }
}
