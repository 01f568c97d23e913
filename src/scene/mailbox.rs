//! The messages addressed to one player. They are numbered, so that a resume brings each exactly once, and
//! each is kept until its client confirms it or its sender has to be told that it did not.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::wire::{self, server_message::Body};
use tickshard_proto::{PlayerId, Time};

/// Messages that a client has not confirmed are kept up to this size, and the oldest given up first.
const KEPT_BYTES: usize = 256 * 1024;
/// What keeping a message takes beyond its bytes.
const KEEPING_BYTES: usize = 64;

/// One numbered post of one login.
#[derive(Clone, Copy)]
pub struct PostId {
    pub sender: PlayerId,
    pub(super) login: Option<Time>,
    pub(super) number: u64,
}

/// Who wrote a message that is not a player's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Backend,
    Rules,
}

/// Who is to hear what becomes of a message.
pub(super) enum Sender {
    Player(PostId),
    Server(Author),
    /// It is a receipt, or a post that asked for none.
    Nobody,
}

/// A message of the backend or of rules that its player never confirmed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undelivered {
    pub author: Author,
    pub kind: u32,
    pub data: Bytes,
}

/// What a message's sender has yet to be told. The sender may be in another scene by now.
pub enum DeliveryReport {
    Post { id: PostId, is_delivered: bool },
    Undelivered(PlayerId, Undelivered),
}

pub(super) struct Mailbox {
    owner: PlayerId,
    /// The number of the newest, which is the last in `kept`.
    last: u64,
    kept: VecDeque<(Bytes, Sender)>,
    bytes: usize,
}

impl Mailbox {
    pub fn new(owner: PlayerId) -> Self {
        Self { owner, last: 0, kept: VecDeque::new(), bytes: 0 }
    }

    /// Keeps what `numbered` makes of the next number, and returns it encoded.
    pub fn put(
        &mut self,
        sender: Sender,
        numbered: impl FnOnce(u64) -> Body,
        fates: &mut Vec<DeliveryReport>,
    ) -> Bytes {
        self.last += 1;
        let encoded = encode(numbered(self.last));
        self.bytes += encoded.len() + KEEPING_BYTES;
        self.kept.push_back((encoded.clone(), sender));
        while self.bytes > KEPT_BYTES {
            fates.extend(self.remove_oldest(false));
        }
        encoded
    }

    /// The client has the messages up to this number.
    pub fn acknowledge(&mut self, number: u64, fates: &mut Vec<DeliveryReport>) {
        while self.kept.len() as u64 > self.last.saturating_sub(number) {
            fates.extend(self.remove_oldest(true));
        }
    }

    pub fn abandon(mut self) -> Vec<DeliveryReport> {
        (0..self.kept.len()).filter_map(|_| self.remove_oldest(false)).collect()
    }

    pub fn kept(&self) -> impl Iterator<Item = Bytes> {
        self.kept.iter().map(|(encoded, _)| encoded.clone())
    }

    fn remove_oldest(&mut self, is_delivered: bool) -> Option<DeliveryReport> {
        let (encoded, sender) = self.kept.pop_front()?;
        self.bytes -= encoded.len() + KEEPING_BYTES;
        match sender {
            Sender::Player(id) => Some(DeliveryReport::Post { id, is_delivered }),
            Sender::Server(author) if !is_delivered => {
                let wire::Message { kind, data, .. } = decode(encoded)?;
                Some(DeliveryReport::Undelivered(self.owner, Undelivered { author, kind, data }))
            }
            Sender::Server(_) | Sender::Nobody => None,
        }
    }
}

/// As a `ServerMessage`.
pub(super) fn encode(body: Body) -> Bytes {
    wire::ServerMessage { body: Some(body) }.encode_to_vec().into()
}

/// `None` for a receipt.
pub(super) fn decode(encoded: Bytes) -> Option<wire::Message> {
    match wire::ServerMessage::decode(encoded).ok()?.body? {
        Body::Message(message) => Some(message),
        _ => None,
    }
}
