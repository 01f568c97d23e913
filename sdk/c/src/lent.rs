//! The memory behind the pointers that a function returns to C. Each such function has its own, and
//! its next call reuses it.

use bumpalo::Bump;
use bumpalo::collections::Vec;

use crate::values::{Bytes, Text};

#[derive(Default)]
pub(crate) struct Loan(Bump);

impl Loan {
    /// Frees what the last call returned, and allocates what `fill` makes.
    pub fn renew<T>(&mut self, fill: impl FnOnce(&Self) -> Option<T>) -> Option<*const T> {
        self.0.reset();
        fill(self).map(|value| self.one(value))
    }

    pub fn one<T>(&self, value: T) -> *const T {
        self.0.alloc(value)
    }

    pub fn array<T>(&self, items: impl IntoIterator<Item = T>) -> (*const T, usize) {
        let items = Vec::from_iter_in(items, &self.0).into_bump_slice();
        (items.as_ptr(), items.len())
    }

    pub fn bytes(&self, bytes: &[u8]) -> Bytes {
        Bytes { data: self.0.alloc_slice_copy(bytes).as_ptr(), size: bytes.len() }
    }

    /// Copies a text and ends it with a NUL. A NUL within it is replaced, or C would read another
    /// player's key `level\0x` as the signed key `level`.
    pub fn text(&self, text: &str) -> Text {
        let mut buffer = Vec::with_capacity_in(text.len() + 1, &self.0);
        for &byte in text.as_bytes() {
            match byte {
                0 => buffer.extend_from_slice("\u{fffd}".as_bytes()),
                _ => buffer.push(byte),
            }
        }
        buffer.push(0);
        Text(buffer.into_bump_slice().as_ptr().cast())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_does_not_cut_a_text_short() {
        assert_eq!(Loan::default().text("level\0x").read("key").ok(), Some("level\u{fffd}x"));
    }
}
