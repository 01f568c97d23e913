//! What one end has to tell the other: length-prefixed records, addressed by byte offset.

use std::collections::VecDeque;
use std::ops::Range;

use prost::Message;

use crate::framing;

/// The tail of a growing run of records. A room keeps one for all its seats.
#[derive(Default)]
pub struct Log {
    start: u64,
    bytes: VecDeque<u8>,
    scratch: Vec<u8>,
}

impl Log {
    /// A log of which nothing before `offset` is kept.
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

    /// Appends a record, first forgetting as much as it takes to stay within `keep_bytes`.
    pub fn append(&mut self, record: &impl Message, keep_bytes: usize) {
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.clear();
        framing::put(&mut scratch, record);
        self.extend(&scratch, keep_bytes);
        self.scratch = scratch;
    }

    /// Like [`append`](Self::append), for bytes of another copy of this log.
    pub fn extend(&mut self, bytes: &[u8], keep_bytes: usize) {
        self.forget((self.end() + bytes.len() as u64).saturating_sub(keep_bytes as u64));
        let (len, needed) = (self.bytes.len(), self.bytes.len() + bytes.len());
        if needed > self.bytes.capacity() {
            // Left to itself, the deque would double past the bound.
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

    /// Appends the bytes of `range`, which must still be kept.
    pub fn copy(&self, range: Range<u64>, out: &mut Vec<u8>) {
        let (from, to) = ((range.start - self.start) as usize, (range.end - self.start) as usize);
        let (front, back) = self.bytes.as_slices();
        let seam = front.len();
        out.extend_from_slice(&front[from.min(seam)..to.min(seam)]);
        out.extend_from_slice(&back[from.saturating_sub(seam)..to.saturating_sub(seam)]);
    }
}
