//! Puts the other end's log back together from chunks that come in any order, any number of times.

use std::ops::Range;

use bytes::{Buf, Bytes, BytesMut};

use crate::Malformed;
use crate::framing::{self, TooLarge};

/// A chunk that would be one island more is not taken, and so is sent again.
const ISLANDS: usize = 24;

pub(super) struct Receiver {
    /// The bytes from `taken` on, with zeros in the gaps.
    buffer: BytesMut,
    pub taken: u64,
    pub contiguous: u64,
    /// What has come beyond a gap: in order, and no two touching.
    islands: Vec<Range<u64>>,
    buffer_bytes: u64,
    record_bytes: usize,
    /// Nothing will be sent again, so the sender is held back by the acknowledgement.
    on_stream: bool,
}

impl Receiver {
    pub fn new(buffer_bytes: u64, record_bytes: usize) -> Self {
        let (buffer, islands) = Default::default();
        Self {
            buffer,
            taken: 0,
            contiguous: 0,
            islands,
            buffer_bytes,
            record_bytes,
            on_stream: false,
        }
    }

    pub fn move_to_stream(&mut self) {
        self.on_stream = true;
        self.islands.clear();
    }

    pub fn acknowledged(&self) -> u64 {
        self.contiguous.min(self.taken + self.buffer_bytes)
    }

    pub fn is_holding_back(&self) -> bool {
        self.acknowledged() < self.contiguous
    }

    pub fn islands(&self) -> &[Range<u64>] {
        &self.islands
    }

    pub fn fetch(&self) {
        std::hint::black_box((self.contiguous, self.islands.len()));
    }

    /// Takes a chunk, unless it is beyond the buffer: then its sender has to wait and send it again. On a
    /// stream there is as much room again, for what was sent before the acknowledgement stopped.
    pub fn insert(&mut self, offset: u64, bytes: &[u8]) -> Result<(), Malformed> {
        let new = offset.max(self.contiguous)..offset + bytes.len() as u64;
        let fits = new.end <= self.taken + self.buffer_bytes * if self.on_stream { 2 } else { 1 };
        if self.on_stream && (offset > self.contiguous || !fits) {
            return Err(Malformed("chunk's offset"));
        }
        if new.is_empty() || !fits || !self.note(new.clone()) {
            return Ok(());
        }
        let (from, to) = ((new.start - self.taken) as usize, (new.end - self.taken) as usize);
        if self.buffer.len() < to {
            self.buffer.resize(to, 0);
        }
        self.buffer[from..to].copy_from_slice(&bytes[(new.start - offset) as usize..]);
        Ok(())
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
