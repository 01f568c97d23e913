//! The packet: an acknowledgement, a status, and chunks of the sender's log. Over UDP it is
//! encrypted in a datagram, and on a stream it is sent as it is.

use std::ops::Range;

use super::Log;
use super::receiver::Receiver;
use crate::pack::{Malformed, Reader, put_varint};

const ISLAND_COUNT_MASK: u8 = 0x1f;
const HAS_LOSS: u8 = 1 << 5;
const HAS_STATUS: u8 = 1 << 6;

/// The most bytes that a chunk's offset and length take, for any offset below 4 TiB.
pub(super) const CHUNK_HEADER_BYTES: usize = 8;

/// An acknowledgement, which says what the other end has of this end's log.
pub(super) struct Ack<'a> {
    /// The other end has every byte before this offset.
    pub contiguous: u64,
    /// The share of this end's datagrams that the other end misses, in 256ths.
    pub loss: u8,
    /// The selective acknowledgements (SACK ranges), still packed. The protocol calls them islands.
    islands: &'a [u8],
}

impl Ack<'_> {
    /// The acknowledged ranges beyond `contiguous`, in order.
    pub fn islands(&self) -> impl Iterator<Item = Range<u64>> {
        let (mut reader, mut end) = (Reader(self.islands), self.contiguous);
        std::iter::from_fn(move || {
            let start = end.checked_add(reader.varint()?)?;
            end = start.checked_add(reader.varint()?)?;
            Some(start..end)
        })
    }
}

pub(super) struct Packet<'a> {
    pub ack: Ack<'a>,
    pub status: &'a [u8],
    chunks: Reader<'a>,
}

impl<'a> Packet<'a> {
    #[inline]
    pub fn read(plain: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(plain);
        let flags = reader.byte()?;
        let contiguous = reader.varint()?;
        let rest = reader.0;
        for _ in 0..2 * (flags & ISLAND_COUNT_MASK) {
            reader.varint::<u64>()?;
        }
        let islands = &rest[..rest.len() - reader.0.len()];
        let loss = if flags & HAS_LOSS != 0 { reader.byte()? } else { 0 };
        let status = if flags & HAS_STATUS != 0 { reader.delimited()? } else { &[] };
        Some(Self { ack: Ack { contiguous, loss, islands }, status, chunks: reader })
    }

    /// Reads the next chunk's offset and bytes.
    #[inline]
    pub fn next_chunk(&mut self) -> Result<Option<(u64, &'a [u8])>, Malformed> {
        if self.chunks.is_empty() {
            return Ok(None);
        }
        let chunk = self.chunks.varint().zip(self.chunks.delimited());
        chunk.map(Some).ok_or(Malformed("chunk"))
    }
}

/// Appends all of a packet that comes before its chunks.
#[inline]
pub(super) fn put_header(out: &mut Vec<u8>, receiver: &Receiver, loss: u8, status: &[u8]) {
    let flags = out.len();
    out.push(receiver.islands().len() as u8);
    let mut end = receiver.acknowledged();
    put_varint(out, end);
    for island in receiver.islands() {
        put_varint(out, island.start - end);
        put_varint(out, island.end - island.start);
        end = island.end;
    }
    if loss != 0 {
        out[flags] |= HAS_LOSS;
        out.push(loss);
    }
    if !status.is_empty() {
        out[flags] |= HAS_STATUS;
        put_varint(out, status.len() as u64);
        out.extend_from_slice(status);
    }
}

#[inline]
pub(super) fn put_chunk(out: &mut Vec<u8>, log: &Log, range: Range<u64>) {
    put_varint(out, range.start);
    put_varint(out, range.end - range.start);
    log.copy(range, out);
}
