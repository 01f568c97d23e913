//! Writes and reads the varints and slices of the formats that are packed tighter than protobuf.

/// Some bytes break the protocol. The text names what they should have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

// A game's rules build this file, and deriving these would add thiserror's macros to their build.
impl std::error::Error for Malformed {}

impl std::fmt::Display for Malformed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "malformed {}", self.0)
    }
}

#[inline]
pub(crate) fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub(crate) fn put_zigzag(out: &mut Vec<u8>, value: i32) {
    put_varint(out, u64::from(((value << 1) ^ (value >> 31)) as u32));
}

/// Takes values off the front of a slice. Each method returns `None` if the slice does not begin
/// with such a value.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn slice(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.slice(N)?.try_into().ok()
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Reads a varint of at most nine bytes. That is 63 bits, so the sum of two never overflows.
    #[inline]
    pub fn varint<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return value.try_into().ok();
            }
        }
        None
    }

    pub fn zigzag(&mut self) -> Option<i32> {
        let value: u32 = self.varint()?;
        Some((value >> 1) as i32 ^ -((value & 1) as i32))
    }

    /// Reads a varint length, and then that many bytes.
    pub fn delimited(&mut self) -> Option<&'a [u8]> {
        let len = self.varint()?;
        self.slice(len)
    }
}
