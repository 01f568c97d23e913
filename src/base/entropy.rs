//! Numbers that nobody can predict without the seed, and that a test can repeat with it.

use ring::hmac;

/// HMAC-SHA256 of a counter.
pub struct Entropy {
    key: hmac::Key,
    counter: u64,
}

impl Entropy {
    pub fn new(seed: [u8; 32]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, &seed), counter: 0 }
    }

    /// At most 32 bytes.
    pub fn bytes<const N: usize>(&mut self) -> [u8; N] {
        self.counter += 1;
        let tag = hmac::sign(&self.key, &self.counter.to_le_bytes());
        *tag.as_ref().first_chunk().expect("SHA-256 gives 32 bytes")
    }
}
