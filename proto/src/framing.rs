//! Cutting a byte stream into length-prefixed messages: batches on a stream, records in a log.

use std::ops::Range;

use prost::Message;

use crate::VERSION;
use crate::limits::BATCH_BYTES;
use crate::pack::{Reader, put_varint};
use crate::wire::{Appear, ClientBatch, ClientMessage, Profile, client_message};

/// What a native stream opens with, before the version byte. No HTTP, TLS or PROXY header begins so.
pub const MAGIC: [u8; 3] = *b"TKS";

/// A length prefix is at most this long, which covers 2 MiB.
const PREFIX_BYTES: usize = 3;

/// A length prefix announces more than the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is over the limit of {limit} bytes")]
pub struct TooLarge {
    /// The limit, in bytes.
    pub limit: usize,
}

/// Finds the body of the first message in `bytes`, or `None` while some of it has yet to arrive.
/// One over `limit` is refused on its prefix alone.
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

/// A client's first bytes.
pub fn opening() -> Vec<u8> {
    [&MAGIC[..], &[VERSION]].concat()
}

/// Appends a client's message as a batch of its own.
pub fn put_alone(out: &mut Vec<u8>, body: client_message::Body) {
    put(out, &ClientBatch { messages: vec![ClientMessage { body: Some(body) }] });
}

/// Appends a `ServerBatch` that holds one packet of a link.
pub fn put_packet(out: &mut Vec<u8>, packet: &[u8]) {
    let message_len = 1 + field_len(packet.len());
    put_varint(out, field_len(message_len) as u64);
    put_head(out, MESSAGES_KEY, message_len);
    put_varint(out, PACKET_KEY);
    put_varint(out, packet.len() as u64);
    out.extend_from_slice(packet);
}

/// Gathers a scene's messages for one client into as few `ServerBatch`es as their size allows.
///
/// It writes the protobuf by hand so that a message is encoded once for all who get it.
#[derive(Default)]
pub struct BatchWriter {
    body: Vec<u8>,
}

const MESSAGES_KEY: u8 = 1 << 3 | 2;
const MOVES_KEY: u8 = 1 << 3 | 2;
const APPEAR_KEY: u8 = 2 << 3 | 2;
const PROFILE_KEY: u8 = 2 << 3 | 2;
const MOTION_KEY: u8 = 3 << 3 | 2;
/// It takes two bytes.
const PACKET_KEY: u64 = 17 << 3 | 2;
const TICK_KEY: u8 = 2 << 3;
const TICK_BYTES: usize = 11;

impl BatchWriter {
    /// Adds an encoded `ServerMessage`.
    pub fn push(&mut self, out: &mut Vec<u8>, tick: u64, message: &[u8]) {
        self.open(out, tick, message.len());
        self.body.extend_from_slice(message);
    }

    /// Adds a `ServerMessage` that holds these packed moves.
    pub fn push_moves(&mut self, out: &mut Vec<u8>, tick: u64, moves: &[u8]) {
        self.open(out, tick, field_len(moves.len()));
        put_head(&mut self.body, MOVES_KEY, moves.len());
        self.body.extend_from_slice(moves);
    }

    /// Adds a `ServerMessage` that holds `who` with this profile and packed move, and returns its size.
    pub fn push_appear(
        &mut self,
        out: &mut Vec<u8>,
        tick: u64,
        who: &Appear,
        profile: &Profile,
        motion: &[u8],
    ) -> usize {
        let len = who.encoded_len() + field_len(profile.encoded_len()) + field_len(motion.len());
        self.open(out, tick, field_len(len));
        put_head(&mut self.body, APPEAR_KEY, len);
        who.encode(&mut self.body).expect("a Vec grows as needed");
        self.body.push(PROFILE_KEY);
        put(&mut self.body, profile);
        put_head(&mut self.body, MOTION_KEY, motion.len());
        self.body.extend_from_slice(motion);
        field_len(len)
    }

    /// Appends what has been added to `out` as a batch. With nothing added it writes nothing.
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

    fn open(&mut self, out: &mut Vec<u8>, tick: u64, len: usize) {
        if self.body.len() + 1 + PREFIX_BYTES + len + TICK_BYTES > BATCH_BYTES {
            self.finish(out, tick);
        }
        put_head(&mut self.body, MESSAGES_KEY, len);
    }
}

fn put_head(out: &mut Vec<u8>, key: u8, len: usize) {
    out.push(key);
    put_varint(out, len as u64);
}

fn field_len(len: usize) -> usize {
    1 + prost::length_delimiter_len(len) + len
}
