//! The small values that scenes and both kinds of room share.

use std::ffi::c_char;
use std::time::Duration;

/// 0 or 1. As an argument, any number but 0 is true.
pub type Bool = u8;

// The header has these as enums, which are made from the protocol's own.
pub(crate) type Reason = u32;
pub(crate) type EndReason = u32;
pub(crate) type Presence = u32;
pub(crate) type Agreement = u32;
pub(crate) type ClaimOutcome = u32;
pub(crate) type EntryState = u32;

/// `const char *` in the header.
#[repr(transparent)]
pub struct Text(pub(crate) *const c_char);

/// Game-defined data.
#[repr(C)]
pub struct Bytes {
    /// Never null.
    pub(crate) data: *const u8,
    pub(crate) size: usize,
}

/// A point. The ground is x and z.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Position {
    x: f32,
    y: f32,
    z: f32,
}

impl From<[f32; 3]> for Position {
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Position> for [f32; 3] {
    fn from(Position { x, y, z }: Position) -> Self {
        [x, y, z]
    }
}

pub(crate) fn micros(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}

/// A field, and the `has_` field that goes with it.
pub(crate) fn optional<T: Default>(value: Option<T>) -> (Bool, T) {
    (value.is_some().into(), value.unwrap_or_default())
}
