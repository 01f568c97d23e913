//! An arena's random numbers. Stored replays depend on the exact sequence, so the generator,
//! SplitMix64, is written out here and not left to a library that might change it.

use serde::{Deserialize, Serialize};

/// A sequence of random numbers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Random {
    state: u64,
}

impl Random {
    /// Any seed will do.
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    pub(crate) fn state(&self) -> u64 {
        self.state
    }

    /// The next 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub(crate) fn below(&mut self, bound: u32) -> u32 {
        (((self.bits() >> 32) * u64::from(bound)) >> 32) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sequence_is_that_of_splitmix64() {
        let mut random = Random::new(0);
        assert_eq!([(); 3].map(|()| random.below(1 << 16)), [0xe220, 0x6e78, 0x06c4]);
    }
}
