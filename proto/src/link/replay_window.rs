//! The anti-replay window, which remembers the last 128 counters. It rejects a datagram that comes
//! twice, and the gaps in it measure the loss.

/// A datagram counts as lost, and no longer as reordered, once the counter is this far past it.
const REORDER_THRESHOLD: u64 = 6;
/// The loss is a moving average over about this many datagrams.
const SMOOTHING: u32 = 64;
/// The value of `loss` that stands for 100%.
const ALL_LOST: u32 = 1 << 16;

pub(super) struct ReplayWindow {
    /// One more than the highest counter seen.
    next: u64,
    /// Bit n is set if the counter `next - 1 - n` has been seen.
    seen: u128,
    loss: u32,
}

impl ReplayWindow {
    /// A new link assumes a loss of 3%, so that its first datagrams are repeated.
    pub fn new() -> Self {
        Self { next: 0, seen: u128::MAX, loss: ALL_LOST / 32 }
    }

    pub fn is_new(&self, counter: u32) -> bool {
        match self.next.checked_sub(u64::from(counter) + 1) {
            None => true,
            Some(age) => age < u128::BITS.into() && self.seen >> age & 1 == 0,
        }
    }

    /// Records the counter of a datagram that is new and authentic. Returns true if it is the
    /// highest so far.
    pub fn mark(&mut self, counter: u32) -> bool {
        let next = u64::from(counter) + 1;
        let newest = next > self.next;
        for _ in 0..next.saturating_sub(self.next).min(u128::BITS.into()) {
            self.seen <<= 1;
            let lost = self.seen >> REORDER_THRESHOLD & 1 == 0;
            self.loss -= self.loss.div_ceil(SMOOTHING);
            self.loss += if lost { ALL_LOST / SMOOTHING } else { 0 };
        }
        self.next = self.next.max(next);
        self.seen |= 1 << (self.next - next);
        newest
    }

    /// The loss in 256ths, rounded up. It reaches zero only after some 300 datagrams in a row have
    /// arrived.
    pub fn loss(&self) -> u8 {
        self.loss.div_ceil(256).min(255) as u8
    }
}
