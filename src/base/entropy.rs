//! Random bytes for tokens and keys. Nobody can predict them without the seed, and a test that
//! gives the same seed gets the same bytes.

use ring::hmac;

/// Each draw is the HMAC-SHA256 of a counter, keyed with the seed.
pub struct Entropy {
    key: hmac::Key,
    counter: u64,
}

impl Entropy {
    pub fn new(seed: [u8; 32]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, &seed), counter: 0 }
    }

    /// Draws the next bytes. `N` must be at most 32.
    pub fn bytes<const N: usize>(&mut self) -> [u8; N] {
        self.counter += 1;
        let tag = hmac::sign(&self.key, &self.counter.to_le_bytes());
        *tag.as_ref().first_chunk().expect("SHA-256 gives 32 bytes")
    }
}
