//! The keys by which a shard's parts name a scene and a player to each other.

use crate::messages::Identity;
use crate::scene::MemberId;

slotmap::new_key_type! {
    /// A scene on this shard.
    pub struct SceneKey;
}

/// A player in a scene of this shard. Its stream keeps a copy, so that a move reaches the scene
/// without a lookup in a hash map.
#[derive(Clone, Copy)]
pub struct PlayerHandle {
    pub identity: Identity,
    pub scene: SceneKey,
    pub member: MemberId,
}
