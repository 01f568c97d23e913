//! All that passes between a shard and the world. No move, input or frame does.
//!
//! Each direction is one ordered channel. A sender keeps what its channel cannot take yet, and
//! refuses new work while that backlog is long; it never refuses a release.

use std::any::Any;
use std::net::SocketAddr;

use tickshard_proto::wire::{self, Refusal};
use tickshard_proto::{PlayerId, RoomId, ZoneId};

use crate::config::SceneSettings;
use crate::room::{RoomPlan, RoomResult, Stage};
use crate::scene::{Instance, Profile};
use crate::stats::{Fault, Stats};
use crate::stream::Stream;

/// With this many messages waiting for a channel, no new login or room is put behind them.
pub const BACKLOG: usize = 4096;

/// Who a player is, everywhere in the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub zone: ZoneId,
    pub player: PlayerId,
}

/// Whatever the runtime reads and writes a stream with. Only the runtime looks inside, and dropping
/// it closes the connection.
pub type Socket = Box<dyn Any + Send>;

/// A stream on its way between shards. No operation on its socket is pending.
pub struct Parcel {
    pub stream: Stream,
    pub socket: Socket,
}

pub enum ToWorld {
    /// Answered by `Admit` to some shard, or by `Refuse` to this one.
    Login {
        parcel: Box<Parcel>,
        login: Box<wire::Login>,
    },
    /// An admitted player has left its scene, which frees its place.
    Exited(Identity),
    RoomStage(RoomId, Stage),
    RoomEnded(RoomId, Box<RoomResult>),
    Stats(Box<Stats>),
    Notice(Box<Notice>),
}

pub enum ToShard {
    OpenScene(Instance, Box<SceneSettings>),
    /// Only sent for a line with no place taken.
    CloseScene(Instance),
    Admit {
        parcel: Box<Parcel>,
        instance: Instance,
        player: PlayerId,
        profile: Box<Profile>,
    },
    Refuse {
        parcel: Box<Parcel>,
        refusal: Refusal,
    },
    /// The player has logged in again. If it has just left by itself, there is nothing to do.
    Evict(Identity),
    OpenRoom(Box<RoomPlan>),
}

/// A line for the log, which a shard does not write itself.
#[derive(Debug)]
pub struct Notice {
    pub fault: Fault,
    pub detail: String,
    pub peer: Option<SocketAddr>,
    pub player: Option<Identity>,
    /// How many of this kind went unlogged since the last.
    pub suppressed: u64,
}
