//! Splits the bytes that a stream brings from the server into batches of messages.

use prost::Message;
use tickshard_proto::limits::BATCH_BYTES;
use tickshard_proto::wire::ServerBatch;
use tickshard_proto::{Malformed, framing};

#[derive(Default)]
pub(crate) struct BatchReader {
    input: Vec<u8>,
    /// The bytes at the front of `input` that have been decoded. The next `push` drops them.
    consumed: usize,
}

impl BatchReader {
    pub fn push(&mut self, bytes: &[u8]) {
        self.input.drain(..std::mem::take(&mut self.consumed));
        self.input.extend_from_slice(bytes);
    }

    /// Decodes the next batch, or returns `None` if part of it has yet to arrive.
    pub fn next_batch(&mut self) -> Result<Option<ServerBatch>, Malformed> {
        let unread = &self.input[self.consumed..];
        let Some(body) = framing::find(unread, BATCH_BYTES).or(Err(Malformed("length")))? else {
            return Ok(None);
        };
        self.consumed += body.end;
        ServerBatch::decode(&unread[body]).map(Some).or(Err(Malformed("batch")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_come_out_whole_however_their_bytes_are_split() {
        let mut bytes = Vec::new();
        (1..=3).for_each(|tick| framing::put(&mut bytes, &ServerBatch { messages: vec![], tick }));
        for size in 1..=bytes.len() {
            let (mut reader, mut ticks) = (BatchReader::default(), Vec::new());
            for piece in bytes.chunks(size) {
                reader.push(piece);
                while let Some(batch) = reader.next_batch().unwrap() {
                    ticks.push(batch.tick);
                }
            }
            assert_eq!(ticks, [1, 2, 3], "in pieces of {size}");
        }
    }

    #[test]
    fn an_oversized_or_undecodable_batch_is_malformed() {
        for (bytes, what) in [(&[0xff, 0xff, 0x7f][..], "length"), (&[1, 0xff], "batch")] {
            let mut reader = BatchReader::default();
            reader.push(bytes);
            assert_eq!(reader.next_batch(), Err(Malformed(what)));
        }
    }
}
