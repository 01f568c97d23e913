//! Which datagrams have come: it rejects replays, and its holes measure the loss.

/// A datagram that is this many numbers late counts as lost, and no longer as reordered.
const REORDER: u64 = 6;
/// The loss is a moving average over about this many datagrams.
const SMOOTHING: u32 = 64;
const ALL_LOST: u32 = 1 << 16;

pub(super) struct Window {
    /// One more than the highest counter seen.
    next: u64,
    /// Bit n: counter `next - 1 - n` has come.
    seen: u128,
    loss: u32,
}

impl Window {
    /// A new link is taken to lose 3% until it shows better.
    pub fn new() -> Self {
        Self { next: 0, seen: u128::MAX, loss: ALL_LOST / 32 }
    }

    pub fn is_new(&self, counter: u32) -> bool {
        match self.next.checked_sub(u64::from(counter) + 1) {
            None => true,
            Some(age) => age < u128::BITS.into() && self.seen >> age & 1 == 0,
        }
    }

    /// Notes a new counter, which must be authentic. True if it is the highest so far.
    pub fn mark(&mut self, counter: u32) -> bool {
        let next = u64::from(counter) + 1;
        let newest = next > self.next;
        for _ in 0..next.saturating_sub(self.next).min(u128::BITS.into()) {
            self.seen <<= 1;
            let lost = self.seen >> REORDER & 1 == 0;
            self.loss -= self.loss.div_ceil(SMOOTHING);
            self.loss += if lost { ALL_LOST / SMOOTHING } else { 0 };
        }
        self.next = self.next.max(next);
        self.seen |= 1 << (self.next - next);
        newest
    }

    /// In 256ths, rounded up: zero only after some 300 datagrams in a row have come.
    pub fn loss(&self) -> u8 {
        self.loss.div_ceil(256).min(255) as u8
    }
}
