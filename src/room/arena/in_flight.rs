//! Which snapshots have carried one entity or one removal to a client, as bits. An acknowledgement
//! is matched against these as the next snapshot is written, so taking one costs next to nothing.

/// What a client has said of the last 32 snapshots.
#[derive(Clone, Copy, Default)]
pub struct Acknowledgement {
    pub newest: u32,
    /// The top bit stands for `newest`, and each lower one for the tick before.
    received: u32,
}

impl Acknowledgement {
    /// Bit n of `earlier` is set if the client has the snapshot n + 1 ticks before `newest`.
    pub fn new(newest: u32, earlier: u32) -> Self {
        Self { newest, received: (earlier << 1 | 1).reverse_bits() }
    }
}

/// The ticks of the sends that have had no answer yet.
///
/// It holds only those within 32 ticks of the oldest. On a path that is longer than that, some
/// sends therefore count as lost, but never all of them.
#[derive(Clone, Copy, Default)]
pub struct InFlight {
    /// The tick that the lowest bit stands for.
    first: u32,
    ticks: u32,
}

impl InFlight {
    pub fn insert(&mut self, tick: u32) {
        self.first = if self.ticks == 0 { tick } else { self.first };
        self.ticks |= 1_u32.unbounded_shl(tick - self.first);
    }

    /// Removes the sends that have arrived or never will, and returns the newest that has arrived.
    #[inline]
    pub fn settle(&mut self, ack: Acknowledgement) -> Option<u32> {
        let answered = (ack.newest + 1).saturating_sub(self.first);
        // This leaves the unanswered sends in the upper half, and the others in the lower.
        let both = (u64::from(self.ticks) << 32).unbounded_shr(answered);
        (self.first, self.ticks) = (self.first + answered, (both >> 32) as u32);
        let arrived = both as u32 & ack.received;
        (arrived != 0).then_some(ack.newest.wrapping_sub(arrived.leading_zeros()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_send_that_the_client_has_counts_and_it_counts_once() {
        let mut sends = InFlight::default();
        [10, 12, 13, 15].into_iter().for_each(|tick| sends.insert(tick));
        let acks = [(9, !0), (11, 0), (14, 0b010), (14, !0), (40, 1 << 24)];
        let arrived = acks.map(|(newest, bits)| sends.settle(Acknowledgement::new(newest, bits)));
        assert_eq!(arrived, [None, None, Some(12), None, Some(15)]);
    }

    #[test]
    fn sends_go_on_arriving_over_a_path_of_a_hundred_ticks() {
        let (mut sends, mut newest) = (InFlight::default(), 0);
        for tick in 1..1000_u32 {
            let answered = tick.saturating_sub(100);
            if let Some(arrived) = sends.settle(Acknowledgement::new(answered, !0)) {
                assert_eq!(arrived, answered);
                newest = arrived;
            }
            assert!(answered - newest <= 100);
            sends.insert(tick);
        }
    }
}
