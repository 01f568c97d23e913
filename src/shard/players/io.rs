//! What the router lends to the players for the length of one call.

use tickshard_proto::Time;

use crate::shard::outbox::Outbox;
use crate::shard::scenes::Scenes;
use crate::shard::streams::Streams;

/// A player joins a stream to a member of a scene, so it calls both parts. Neither calls back.
pub struct PlayerIo<'a> {
    pub now: Time,
    pub streams: &'a mut Streams,
    pub scenes: &'a mut Scenes,
    pub outbox: &'a mut Outbox,
}
