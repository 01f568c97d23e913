//! The earlier names of two calls, until the tests use the new ones.

use std::collections::VecDeque;

use tickshard_proto::InstanceId;

use super::Shard;
use crate::messages::Identity;
use crate::room::ToReplays;

impl Shard {
    pub fn replays(&mut self) -> &mut VecDeque<ToReplays> {
        self.poll_replays()
    }

    pub fn residents(&self) -> impl Iterator<Item = (Identity, InstanceId)> {
        self.players()
    }
}
