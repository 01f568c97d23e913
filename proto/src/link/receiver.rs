//! Reassembles the other end's log from chunks, which may arrive in any order and any number of
//! times.

use std::ops::Range;

use crate::Malformed;
use crate::framing::{self, TooLarge};

/// A chunk that would make one island more is dropped unacknowledged, so the sender resends it.
const MAX_ISLANDS: usize = 24;

#[derive(Default)]
pub(super) struct Receiver {
    /// The bytes from the offset `base` on, with zeros in the gaps.
    buffer: Vec<u8>,
    base: u64,
    /// The owner has taken the log up to this offset as records.
    taken: u64,
    /// Every byte before this offset has arrived.
    contiguous: u64,
    /// The islands are the ranges that have arrived beyond a gap. They are sorted, and no two
    /// touch.
    islands: Vec<Range<u64>>,
    buffer_bytes: u64,
    record_bytes: usize,
    /// A stream resends nothing, so no chunk may be dropped there. Flow control works by
    /// withholding the acknowledgement instead.
    on_stream: bool,
}

impl Receiver {
    pub fn new(buffer_bytes: u64, record_bytes: usize) -> Self {
        Self { buffer_bytes, record_bytes, ..Self::default() }
    }

    pub fn start_at(&mut self, offset: u64) {
        (self.base, self.taken, self.contiguous) = (offset, offset, offset);
    }

    pub fn move_to_stream(&mut self) {
        self.on_stream = true;
        self.islands.clear();
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn contiguous(&self) -> u64 {
        self.contiguous
    }

    /// The offset to acknowledge. It stops rising while the buffer is full.
    pub fn acknowledged(&self) -> u64 {
        self.contiguous.min(self.taken + self.buffer_bytes)
    }

    pub fn is_holding_back(&self) -> bool {
        self.acknowledged() < self.contiguous
    }

    pub fn islands(&self) -> &[Range<u64>] {
        &self.islands
    }

    pub fn prefetch(&self) {
        std::hint::black_box((self.contiguous, self.islands.len(), self.buffer.first().copied()));
    }

    /// Stores a chunk. Over UDP, a chunk beyond the buffer is dropped, and the sender resends it
    /// later. On a stream the buffer is twice as large, to hold what was already in flight when the
    /// acknowledgement stopped rising.
    pub fn insert(&mut self, offset: u64, bytes: &[u8]) -> Result<(), Malformed> {
        let new = offset.max(self.contiguous)..offset + bytes.len() as u64;
        let fits = new.end <= self.taken + self.buffer_bytes * if self.on_stream { 2 } else { 1 };
        if self.on_stream && (offset > self.contiguous || !fits) {
            return Err(Malformed("chunk's offset"));
        }
        if new.is_empty() || !fits || !self.mark_received(new.clone()) {
            return Ok(());
        }
        self.forget_taken();
        let bytes = &bytes[(new.start - offset) as usize..];
        let (from, to) = ((new.start - self.base) as usize, (new.end - self.base) as usize);
        if from == self.buffer.len() {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.buffer.resize(self.buffer.len().max(to), 0);
            self.buffer[from..to].copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Drops the taken bytes once they are half of the buffer, so that few bytes are ever moved. A
    /// link that keeps up thus uses the same few bytes of memory for every record.
    fn forget_taken(&mut self) {
        let spent = (self.taken - self.base) as usize;
        if spent * 2 >= self.buffer.len() {
            self.buffer.drain(..spent);
            self.base = self.taken;
        }
    }

    /// Merges `range` with the islands that it touches. Returns false if there is no room for
    /// another island.
    fn mark_received(&mut self, mut range: Range<u64>) -> bool {
        let first = self.islands.partition_point(|island| island.end < range.start);
        let last = self.islands.partition_point(|island| island.start <= range.end);
        for touched in self.islands.drain(first..last) {
            range = range.start.min(touched.start)..range.end.max(touched.end);
        }
        if range.start == self.contiguous {
            self.contiguous = range.end;
        } else if self.islands.len() < MAX_ISLANDS {
            self.islands.insert(first, range);
        } else {
            return false;
        }
        true
    }

    #[inline]
    pub fn next_record(&mut self) -> Result<Option<&[u8]>, TooLarge> {
        let whole = (self.taken - self.base) as usize..(self.contiguous - self.base) as usize;
        let whole = &self.buffer[whole];
        Ok(framing::find(whole, self.record_bytes)?.map(|body| {
            self.taken += body.end as u64;
            &whole[body]
        }))
    }
}
