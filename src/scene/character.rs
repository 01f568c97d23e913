//! What a player takes along from scene to scene, and where it lands.

use bytes::Bytes;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::{PlayerId, TeamId, Time};

use super::Profile;
use super::mailbox::{DeliveryReport, Mailbox};
use crate::base::timing::Bucket;
use crate::config::Bounds;

pub struct Character {
    pub player: PlayerId,
    pub profile: Profile,
    pub team: Option<TeamId>,
    pub(super) mailbox: Mailbox,
    /// Between two scenes: the messages that the first has not written to its stream.
    pub(super) unsent: Vec<Bytes>,
    pub(super) said: Bucket,
    /// When it entered its first scene, which tells this login from the player's others.
    pub(super) login: Option<Time>,
    /// The number of the last post that was taken from its client.
    pub(super) last_post: u64,
}

impl Character {
    pub fn new(player: PlayerId, profile: Profile, team: Option<TeamId>) -> Self {
        let (mailbox, said) = (Mailbox::new(player), Bucket::default());
        Self { player, profile, team, mailbox, unsent: Vec::new(), said, login: None, last_post: 0 }
    }

    /// Ends the login, and returns what is to be told of the messages that its client never confirmed.
    pub fn log_out(self) -> Vec<DeliveryReport> {
        self.mailbox.abandon()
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
