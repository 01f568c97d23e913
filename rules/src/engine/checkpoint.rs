//! A checkpoint is a room's state at one tick, from which a rebuild need not run the earlier ones.
//! Each part puts its values in turn, and takes them in the same order. Only the build that wrote a
//! checkpoint reads it, so the format can change freely.

use serde::{Deserialize, Serialize};

/// Writes a checkpoint.
#[derive(Default)]
pub struct Saver(pub Vec<u8>);

impl Saver {
    /// Appends a value.
    pub fn put(&mut self, value: &impl Serialize) {
        let bytes = postcard::to_extend(value, std::mem::take(&mut self.0));
        self.0 = bytes.expect("a state has no part of unknown length");
    }
}

/// Reads a checkpoint.
pub struct Loader<'a>(pub &'a [u8]);

impl<'a> Loader<'a> {
    /// Takes the next value.
    pub fn take<T: Deserialize<'a>>(&mut self) -> Result<T, String> {
        let (value, rest) = postcard::take_from_bytes(self.0).map_err(|error| error.to_string())?;
        self.0 = rest;
        Ok(value)
    }
}
