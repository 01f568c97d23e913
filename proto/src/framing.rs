//! Splits a byte stream into length-prefixed messages, and writes such messages. The batches of a
//! stream and the records of a log are both framed this way.

use std::ops::Range;

use prost::Message;

use crate::VERSION;
use crate::limits::BATCH_BYTES;
use crate::pack::{Reader, put_varint};
use crate::wire::{Appear, ClientBatch, ClientMessage, Profile, client_message};

/// The first bytes of a native stream, before the version byte. No HTTP, TLS or PROXY header begins
/// with them, so one port can serve all four.
pub const MAGIC: [u8; 3] = *b"TKS";

/// The longest length prefix. Three varint bytes can announce up to 2 MiB.
const PREFIX_BYTES: usize = 3;

/// A length prefix announces more than the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is over the limit of {limit} bytes")]
pub struct TooLarge {
    /// The limit, in bytes.
    pub limit: usize,
}

/// Finds the body of the first message in `bytes`, or returns `None` if part of it has yet to
/// arrive. A message over `limit` is refused as soon as its prefix is read, so it is never
/// buffered.
pub fn find(bytes: &[u8], limit: usize) -> Result<Option<Range<usize>>, TooLarge> {
    let head = &bytes[..bytes.len().min(PREFIX_BYTES)];
    let mut reader = Reader(head);
    match reader.varint::<usize>() {
        None if head.len() < PREFIX_BYTES => Ok(None),
        Some(len) if len <= limit => {
            let start = head.len() - reader.0.len();
            Ok((start + len <= bytes.len()).then_some(start..start + len))
        }
        _ => Err(TooLarge { limit }),
    }
}

/// Appends `message` with its length prefix.
pub fn put(out: &mut Vec<u8>, message: &impl Message) {
    message.encode_length_delimited(out).expect("a Vec grows as needed");
}

/// Returns the bytes with which a client opens a stream.
pub fn opening() -> Vec<u8> {
    [&MAGIC[..], &[VERSION]].concat()
}

/// Appends a client's message as a batch of its own.
pub fn put_as_batch(out: &mut Vec<u8>, body: client_message::Body) {
    put(out, &ClientBatch { messages: vec![ClientMessage { body: Some(body) }] });
}

/// Appends a `ServerBatch` that holds one packet of a link.
pub fn put_packet(out: &mut Vec<u8>, packet: &[u8]) {
    let message_len = 1 + field_len(packet.len());
    put_varint(out, field_len(message_len) as u64);
    put_field_header(out, MESSAGES_KEY, message_len);
    put_varint(out, PACKET_KEY);
    put_varint(out, packet.len() as u64);
    out.extend_from_slice(packet);
}

/// Gathers a scene's messages for one client into as few `ServerBatch`es as their size allows.
///
/// The writer builds the protobuf by hand, so that a scene can encode a message once and copy it to
/// every client that gets it.
#[derive(Default)]
pub struct BatchWriter {
    body: Vec<u8>,
}

// A protobuf key is the field's number shifted left by three, plus its wire type. Type 2 is
// length-delimited, and type 0 is a varint.
const MESSAGES_KEY: u8 = 1 << 3 | 2;
const MOVES_KEY: u8 = 1 << 3 | 2;
const APPEAR_KEY: u8 = 2 << 3 | 2;
const PROFILE_KEY: u8 = 2 << 3 | 2;
const MOTION_KEY: u8 = 3 << 3 | 2;
/// This field's number is over 15, so its key takes two bytes.
const PACKET_KEY: u64 = 17 << 3 | 2;
const TICK_KEY: u8 = 2 << 3;
/// The most that a batch's tick takes: its key and a ten-byte varint.
const TICK_BYTES: usize = 11;

impl BatchWriter {
    /// Adds an encoded `ServerMessage`.
    pub fn push(&mut self, out: &mut Vec<u8>, tick: u64, message: &[u8]) {
        self.begin_message(out, tick, message.len());
        self.body.extend_from_slice(message);
    }

    /// Adds a `ServerMessage` that holds these packed moves.
    pub fn push_moves(&mut self, out: &mut Vec<u8>, tick: u64, moves: &[u8]) {
        self.begin_message(out, tick, field_len(moves.len()));
        put_field_header(&mut self.body, MOVES_KEY, moves.len());
        self.body.extend_from_slice(moves);
    }

    /// Adds an `Appear` made of `who`, this profile and this packed move. Returns the message's
    /// size.
    pub fn push_appear(
        &mut self,
        out: &mut Vec<u8>,
        tick: u64,
        who: &Appear,
        profile: &Profile,
        motion: &[u8],
    ) -> usize {
        let len = who.encoded_len() + field_len(profile.encoded_len()) + field_len(motion.len());
        self.begin_message(out, tick, field_len(len));
        put_field_header(&mut self.body, APPEAR_KEY, len);
        who.encode(&mut self.body).expect("a Vec grows as needed");
        self.body.push(PROFILE_KEY);
        put(&mut self.body, profile);
        put_field_header(&mut self.body, MOTION_KEY, motion.len());
        self.body.extend_from_slice(motion);
        field_len(len)
    }

    /// Appends the messages added so far to `out` as one batch. If there are none, it writes
    /// nothing.
    pub fn finish(&mut self, out: &mut Vec<u8>, tick: u64) {
        if self.body.is_empty() {
            return;
        }
        if tick != 0 {
            self.body.push(TICK_KEY);
            put_varint(&mut self.body, tick);
        }
        put_varint(out, self.body.len() as u64);
        out.append(&mut self.body);
    }

    /// Writes the header of a message of `len` bytes. If the message would overfill the batch, the
    /// batch is finished first.
    fn begin_message(&mut self, out: &mut Vec<u8>, tick: u64, len: usize) {
        if self.body.len() + 1 + PREFIX_BYTES + len + TICK_BYTES > BATCH_BYTES {
            self.finish(out, tick);
        }
        put_field_header(&mut self.body, MESSAGES_KEY, len);
    }
}

fn put_field_header(out: &mut Vec<u8>, key: u8, len: usize) {
    out.push(key);
    put_varint(out, len as u64);
}

/// The size of a length-delimited field that has a one-byte key and `len` bytes of content.
fn field_len(len: usize) -> usize {
    1 + prost::length_delimiter_len(len) + len
}
