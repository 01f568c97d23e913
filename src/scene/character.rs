//! What a player takes along from scene to scene, and where a transfer puts it.

use bytes::Bytes;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::{PlayerId, TeamId, Time};
use tickshard_space::Pose;

use super::profile::PlayerProfile;
use super::resend::{DeliveryReport, ResendQueue};
use crate::base::timing::Bucket;
use crate::config::Ground;

/// The state of one login that outlasts its stay in any one scene.
pub struct Character {
    pub player: PlayerId,
    pub profile: PlayerProfile,
    pub team: Option<TeamId>,
    /// The top speed that the backend has given the player, in hundredths a second.
    pub top_speed: Option<f64>,
    pub(super) unconfirmed: ResendQueue,
    /// The encoded messages for the player's next send, in this scene or the next.
    pub(super) outgoing: Vec<Bytes>,
    /// Limits the player's posts and changes of profile.
    pub(super) send_rate: Bucket,
    /// When the player entered its first scene, which tells this login from its others.
    pub(super) login: Option<Time>,
    /// The number of the last post that was taken from the player's client.
    pub(super) last_post: u64,
}

impl Character {
    pub fn new(player: PlayerId, profile: PlayerProfile, team: Option<TeamId>) -> Self {
        let (outgoing, send_rate, login, last_post) = Default::default();
        let unconfirmed = ResendQueue::new(player);
        Self {
            player,
            profile,
            team,
            top_speed: None,
            unconfirmed,
            outgoing,
            send_rate,
            login,
            last_post,
        }
    }

    /// Ends the login, and returns the reports on the messages that its client never confirmed.
    pub fn log_out(self) -> Vec<DeliveryReport> {
        self.unconfirmed.abandon()
    }
}

/// Where a transfer puts a player. A part that is `None` stays as it was.
#[derive(Clone, Copy, Default)]
pub struct TargetPose {
    pub position: Option<Point>,
    pub facing: Option<Facing>,
}

impl TargetPose {
    pub fn at(Pose { position, facing }: Pose) -> Self {
        Self { position: Some(position), facing: Some(facing) }
    }

    /// The pose of a player who comes `from` another, at the nearest place of the `ground`.
    pub fn pose(self, from: Pose, ground: &Ground) -> Pose {
        let position = ground.landing(self.position.unwrap_or(from.position));
        Pose { position, facing: self.facing.unwrap_or(from.facing) }
    }
}
