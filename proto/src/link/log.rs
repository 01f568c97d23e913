//! The send buffer of a link: a sequence of length-prefixed records whose bytes are numbered from
//! 0.

use std::collections::VecDeque;
use std::ops::Range;

use prost::Message;

use crate::framing;

/// The newest part of a growing sequence of records. A lockstep room keeps one for all its seats.
#[derive(Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Log {
    start: u64,
    bytes: VecDeque<u8>,
    #[cfg_attr(feature = "serde", serde(skip))]
    scratch: Vec<u8>,
}

impl Log {
    /// Makes an empty log whose next byte has the number `offset`.
    pub fn starting_at(offset: u64) -> Self {
        Self { start: offset, ..Self::default() }
    }

    /// The offset of the oldest byte still kept.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The offset that the next record will have.
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Appends a record. The oldest bytes are dropped first, if the log would exceed `keep_bytes`.
    pub fn append(&mut self, record: &impl Message, keep_bytes: usize) {
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.clear();
        framing::put(&mut scratch, record);
        self.extend(&scratch, keep_bytes);
        self.scratch = scratch;
    }

    /// Like [`append`](Self::append), but takes bytes that are already framed, from another copy of
    /// this log.
    pub fn extend(&mut self, bytes: &[u8], keep_bytes: usize) {
        self.forget((self.end() + bytes.len() as u64).saturating_sub(keep_bytes as u64));
        let (len, needed) = (self.bytes.len(), self.bytes.len() + bytes.len());
        if needed > self.bytes.capacity() {
            // The deque's own growth would double its capacity past `keep_bytes`.
            self.bytes.reserve_exact((2 * needed).min(keep_bytes).max(needed) - len);
        }
        self.bytes.extend(bytes);
    }

    /// Frees the bytes before `offset`.
    pub fn forget(&mut self, offset: u64) {
        let offset = offset.clamp(self.start, self.end());
        self.bytes.drain(..(offset - self.start) as usize);
        self.start = offset;
    }

    /// Appends the bytes of `range` to `out`. The log must still have all of them.
    pub fn copy(&self, range: Range<u64>, out: &mut Vec<u8>) {
        let (from, to) = ((range.start - self.start) as usize, (range.end - self.start) as usize);
        let (front, back) = self.bytes.as_slices();
        let split = front.len();
        out.extend_from_slice(&front[from.min(split)..to.min(split)]);
        out.extend_from_slice(&back[from.saturating_sub(split)..to.saturating_sub(split)]);
    }
}
