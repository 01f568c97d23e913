//! A login on its way through the world, with the stream that waits for the outcome.

use tickshard_proto::wire::{self, Refusal};
use tickshard_proto::{SceneId, Time};

use super::pass::Voucher;
use crate::base::account::Account;
use crate::messages::{DetachedStream, Identity, ToShard};
use crate::scene::PlayerProfile;
use crate::world::shards::Shards;

/// A stream that is on no shard while the world decides about it.
pub struct WaitingStream {
    /// The shard that takes the stream back if it is to be closed.
    pub shard: usize,
    pub detached: Box<DetachedStream>,
}

impl WaitingStream {
    /// Closes the stream, which counts as a refused login.
    pub fn refuse(self, shards: &mut Shards, refusal: Refusal) {
        shards.send(self.shard, ToShard::Refuse { detached: self.detached, refusal });
    }

    /// Closes the stream through no fault of its client's, which may be told where to go on.
    pub fn dismiss(self, shards: &mut Shards, refusal: Refusal, redirect: Option<wire::Redirect>) {
        shards.send(self.shard, ToShard::Dismiss { detached: self.detached, refusal, redirect });
    }
}

/// A login whose ticket or pass is good.
pub struct PendingLogin {
    pub stream: WaitingStream,
    pub voucher: Voucher,
    pub profile: PlayerProfile,
    /// The scene that the login names. With none, the player goes back to where it was.
    pub scene: Option<SceneId>,
    /// 0 means any line.
    pub line: u32,
    /// The player was in a scene, here or on another host, until this login.
    pub was_playing: bool,
    /// If the login has had to wait in a crowd, this is when it gives up.
    pub waits_until: Option<Time>,
}

impl PendingLogin {
    pub fn identity(&self) -> Identity {
        self.voucher.identity
    }

    /// This is `None` if the player's account is its own number.
    pub fn account(&self) -> Option<&Account> {
        self.voucher.rights.account.as_ref()
    }
}
