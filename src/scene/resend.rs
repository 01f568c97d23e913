//! The messages addressed to one player that its client has yet to confirm.
//!
//! They are numbered, so that a resume brings each exactly once. Each is kept until the client
//! confirms it, or until it is given up and its sender has to be told so.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::wire::{self, server_message::Body};
use tickshard_proto::{PlayerId, Time};

/// Beyond this size, the oldest messages are given up.
const KEPT_BYTES: usize = 256 * 1024;
/// The memory that keeping a message takes beyond its own bytes.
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
    /// The message is a receipt, or a post that asked for none.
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

pub(super) struct ResendQueue {
    owner: PlayerId,
    /// The number of the newest message, which is the last in `kept`.
    last: u64,
    kept: VecDeque<(Bytes, Sender)>,
    bytes: usize,
}

impl ResendQueue {
    pub fn new(owner: PlayerId) -> Self {
        Self { owner, last: 0, kept: VecDeque::new(), bytes: 0 }
    }

    /// Keeps the message that `numbered` makes with the next number, and returns it encoded.
    pub fn push(
        &mut self,
        sender: Sender,
        numbered: impl FnOnce(u64) -> Body,
        reports: &mut Vec<DeliveryReport>,
    ) -> Bytes {
        self.last += 1;
        let encoded = encode(numbered(self.last));
        self.bytes += encoded.len() + KEEPING_BYTES;
        self.kept.push_back((encoded.clone(), sender));
        while self.bytes > KEPT_BYTES {
            reports.extend(self.remove_oldest(false));
        }
        encoded
    }

    /// The client has the messages up to this number.
    pub fn acknowledge(&mut self, number: u64, reports: &mut Vec<DeliveryReport>) {
        while self.kept.len() as u64 > self.last.saturating_sub(number) {
            reports.extend(self.remove_oldest(true));
        }
    }

    /// Gives up all the messages.
    pub fn abandon(mut self) -> Vec<DeliveryReport> {
        (0..self.kept.len()).filter_map(|_| self.remove_oldest(false)).collect()
    }

    pub fn messages(&self) -> impl Iterator<Item = Bytes> {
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

/// Encodes a message once, so that it can be queued for many players.
pub(super) fn encode(body: Body) -> Bytes {
    wire::ServerMessage { body: Some(body) }.encode_to_vec().into()
}

fn decode(encoded: Bytes) -> Option<wire::Message> {
    match wire::ServerMessage::decode(encoded).ok()?.body? {
        Body::Message(message) => Some(message),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_messages_that_are_given_up_unconfirmed_are_reported_as_undelivered() {
        let (mut queue, mut reports) = (ResendQueue::new(PlayerId(1)), Vec::new());
        for kind in 1..=4 {
            let data = vec![0; KEPT_BYTES / 4].into();
            let message =
                |number| Body::Message(wire::Message { number, kind, data, sender: None });
            queue.push(Sender::Server(Author::Backend), message, &mut reports);
        }
        queue.acknowledge(3, &mut reports);
        assert_eq!(queue.messages().count(), 1);
        let kind = |report| match report {
            DeliveryReport::Undelivered(_, message) => message.kind,
            DeliveryReport::Post { .. } => panic!("no player has posted"),
        };
        assert_eq!(Vec::from_iter(reports.into_iter().chain(queue.abandon()).map(kind)), [1, 4]);
    }
}
