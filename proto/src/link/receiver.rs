//! Puts the other end's log back together from chunks that come in any order, any number of times.

use std::ops::Range;

use bytes::{Buf, Bytes, BytesMut};

use crate::framing::{self, TooLarge};

/// A chunk that would be one island more is not taken, and so is sent again.
const ISLANDS: usize = 24;

pub(super) struct Receiver {
    /// The bytes from `taken` on, with zeros in the gaps.
    buffer: BytesMut,
    taken: u64,
    contiguous: u64,
    /// What has come beyond a gap: in order, and no two touching.
    islands: Vec<Range<u64>>,
    buffer_bytes: u64,
    record_bytes: usize,
}

impl Receiver {
    pub fn new(buffer_bytes: u64, record_bytes: usize) -> Self {
        let buffer = BytesMut::new();
        Self { buffer, taken: 0, contiguous: 0, islands: Vec::new(), buffer_bytes, record_bytes }
    }

    pub fn contiguous(&self) -> u64 {
        self.contiguous
    }

    pub fn islands(&self) -> &[Range<u64>] {
        &self.islands
    }

    pub fn fetch(&self) {
        std::hint::black_box((self.contiguous, self.islands.len()));
    }

    /// Takes a chunk, unless it is beyond the buffer: then its sender has to wait and send it again.
    pub fn insert(&mut self, offset: u64, bytes: &[u8]) {
        let new = offset.max(self.contiguous)..offset + bytes.len() as u64;
        if new.is_empty() || new.end > self.taken + self.buffer_bytes || !self.note(new.clone()) {
            return;
        }
        let (from, to) = ((new.start - self.taken) as usize, (new.end - self.taken) as usize);
        if self.buffer.len() < to {
            self.buffer.resize(to, 0);
        }
        self.buffer[from..to].copy_from_slice(&bytes[(new.start - offset) as usize..]);
    }

    fn note(&mut self, mut range: Range<u64>) -> bool {
        let first = self.islands.partition_point(|island| island.end < range.start);
        let last = self.islands.partition_point(|island| island.start <= range.end);
        for touched in self.islands.drain(first..last) {
            range = range.start.min(touched.start)..range.end.max(touched.end);
        }
        if range.start == self.contiguous {
            self.contiguous = range.end;
        } else if self.islands.len() < ISLANDS {
            self.islands.insert(first, range);
        } else {
            return false;
        }
        true
    }

    pub fn next_record(&mut self) -> Result<Option<Bytes>, TooLarge> {
        let whole = &self.buffer[..(self.contiguous - self.taken) as usize];
        Ok(framing::find(whole, self.record_bytes)?.map(|body| {
            self.taken += body.end as u64;
            self.buffer.advance(body.start);
            self.buffer.split_to(body.len()).freeze()
        }))
    }
}
