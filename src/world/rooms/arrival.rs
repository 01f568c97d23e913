//! A room that comes to this host after it was opened: from the last process, or from another host.

use std::sync::Arc;

use tickshard_proto::RoomId;
use tickshard_script::{Kind, Launch};

use crate::config::RoomSettings;
use crate::room::{RebuiltRoom, RoomResult};
use crate::world::command::Listing;

pub struct Arrival {
    pub id: RoomId,
    pub room_type: String,
    pub key: Option<String>,
    pub listing: Option<Listing>,
    /// The store has yet to show the room's result to the backend.
    pub is_open: bool,
    pub shard: usize,
    /// This is a closed room if it could not be rebuilt, and nothing if its type is gone too.
    pub room: Option<Box<RebuiltRoom>>,
    /// The result of an open room that could not be rebuilt, in case the store has no other.
    pub failure: Option<Box<RoomResult>>,
}

/// The engine for a room, if its type has a script.
pub fn launch_of(
    id: RoomId,
    settings: &RoomSettings,
    random: impl FnOnce() -> u64,
) -> Option<Arc<Launch>> {
    let script = settings.script()?;
    // A lockstep replay has no seed but the room's id, and its referee has no secrets.
    let seed = if script.kind() == Kind::Arena { random() } else { id.0 };
    Some(Arc::new(Launch::new(script, seed)))
}
