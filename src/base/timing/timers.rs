//! A queue of deadlines, earliest first. Timers that are due together come in the order of their
//! keys, so that a run can be repeated exactly.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tickshard_proto::Time;

/// A timer cannot be cancelled. Whoever takes one must check that its key still waits for it.
pub struct Timers<K>(BinaryHeap<Reverse<(Time, K)>>);

impl<K: Ord> Default for Timers<K> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<K: Ord> Timers<K> {
    pub fn set(&mut self, due: Time, key: K) {
        self.0.push(Reverse((due, key)));
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn next_due(&self) -> Option<Time> {
        self.0.peek().map(|Reverse((due, _))| *due)
    }

    /// Removes and returns the earliest timer, if it is due.
    pub fn take_due(&mut self, now: Time) -> Option<(Time, K)> {
        self.next_due().filter(|&due| due <= now)?;
        self.0.pop().map(|Reverse(timer)| timer)
    }
}
