//! What a player takes along from scene to scene, and where it lands.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::PlayerId;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::{self, server_message};

use super::Profile;
use crate::config::Bounds;
use crate::timing::Bucket;

/// Messages that a client has not acknowledged are kept up to this size, and the oldest given up first.
const KEPT_BYTES: usize = 256 * 1024;
/// What keeping a message takes beyond its bytes.
const KEEPING_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TeamId(pub u64);

pub struct Character {
    pub player: PlayerId,
    pub profile: Profile,
    pub team: Option<TeamId>,
    pub(super) mailbox: Mailbox,
    pub(super) said: Bucket,
}

impl Character {
    pub fn new(player: PlayerId, profile: Profile, team: Option<TeamId>) -> Self {
        Self { player, profile, team, mailbox: Mailbox::default(), said: Bucket::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pose {
    pub position: Point,
    pub facing: Facing,
}

/// Where a transfer puts a player. What is `None` stays as it was.
#[derive(Clone, Copy, Default)]
pub struct Landing {
    pub position: Option<Point>,
    pub facing: Option<Facing>,
}

impl Landing {
    pub fn at(Pose { position, facing }: Pose) -> Self {
        Self { position: Some(position), facing: Some(facing) }
    }

    /// Always inside `bounds`.
    pub fn pose(self, from: Pose, bounds: &Bounds) -> Pose {
        let position = bounds.clamp(self.position.unwrap_or(from.position));
        Pose { position, facing: self.facing.unwrap_or(from.facing) }
    }
}

/// The messages addressed to one player, numbered so that a resume can bring each exactly once.
#[derive(Default)]
pub(super) struct Mailbox {
    /// The number of the newest, which is the last in `kept`.
    last: u64,
    kept: VecDeque<Bytes>,
    bytes: usize,
}

impl Mailbox {
    /// Numbers and keeps a message, and returns it encoded.
    pub fn put(&mut self, message: wire::Message) -> Bytes {
        self.last += 1;
        let encoded = encode(wire::Message { number: self.last, ..message });
        self.bytes += encoded.len() + KEEPING_BYTES;
        self.kept.push_back(encoded.clone());
        while self.bytes > KEPT_BYTES {
            self.forget_oldest();
        }
        encoded
    }

    /// Forgets the messages up to this number.
    pub fn acknowledge(&mut self, number: u64) {
        while self.kept.len() as u64 > self.last.saturating_sub(number) {
            self.forget_oldest();
        }
    }

    pub fn kept(&self) -> impl Iterator<Item = Bytes> {
        self.kept.iter().cloned()
    }

    fn forget_oldest(&mut self) {
        self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.len() + KEEPING_BYTES);
    }
}

/// As a `ServerMessage`.
pub(super) fn encode(message: wire::Message) -> Bytes {
    wire::ServerMessage { body: Some(server_message::Body::Message(message)) }
        .encode_to_vec()
        .into()
}
