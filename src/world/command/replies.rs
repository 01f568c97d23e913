//! What the world replies to a command that it has carried out.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::SeatNotice;
use tickshard_proto::{PlayerId, RoomId, SeatId, TeamId};

use super::entries::{Entered, QueueStatus, Renewed};
use super::listing::RoomPage;
use super::values::Label;
use crate::messages::{Identity, Instance};
use crate::room::{Occupant, PauseState, RoomInspection};
use crate::scene::SceneOverview;

/// Declares [`Reply`], and lets a caller take out the value that it expects with `try_into`.
macro_rules! replies {
    ($($variant:ident($value:ty),)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Reply { $($variant($value),)* }

        $(impl TryFrom<Reply> for $value {
            type Error = Reply;

            fn try_from(reply: Reply) -> Result<Self, Reply> {
                if let Reply::$variant(value) = reply { Ok(value) } else { Err(reply) }
            }
        })*
    };
}

replies! {
    Done(()),
    Player(Box<PlayerDetails>),
    Transfer(HeldPlaces),
    Search(SearchResult),
    Rooms(Vec<RoomId>),
    Instances(Vec<InstanceDetails>),
    Map(Box<InstanceMap>),
    Walls(EncodedWalls),
    Room(RoomId),
    Seat(GivenSeat),
    Pause(PauseState),
    Token(String),
    Inspection(RoomInspection),
    TimeLeft(Duration),
    Rules(RulesReply),
    Entered(Entered),
    Renewed(Renewed),
    Listed(RoomPage),
    Queues(Vec<QueueStatus>),
}

/// The walls of a map, as a client is sent them. The world shares these bytes, and does not copy them.
#[derive(Serialize, Deserialize)]
pub struct EncodedWalls(pub Bytes);

/// What rules have replied to a call: JSON, or empty for null.
#[derive(Serialize, Deserialize)]
pub struct RulesReply(pub String);

#[derive(Serialize, Deserialize)]
pub struct PlayerDetails {
    /// The name that is signed.
    pub name: String,
    pub instance: Instance,
    pub position: Point,
    pub facing: Facing,
    pub is_dropped: bool,
    pub team: Option<TeamId>,
    pub seats: Vec<SeatNotice>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct GivenSeat {
    pub seat: SeatId,
    pub occupant: Occupant,
    pub token: String,
}

/// Where a transfer leads, and who goes unless their scene's rules veto it.
#[derive(Serialize, Deserialize)]
pub struct HeldPlaces {
    pub instance: Instance,
    pub players: Vec<PlayerId>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SearchResult {
    pub players: Vec<FoundPlayer>,
    pub has_more: bool,
}

/// A player who is logged in, has a seat, or both.
#[derive(Serialize, Deserialize)]
pub struct FoundPlayer {
    pub identity: Identity,
    /// The name that is signed.
    pub name: String,
    pub instance: Option<Instance>,
    pub rooms: Vec<RoomId>,
}

#[derive(Serialize, Deserialize)]
pub struct InstanceDetails {
    pub instance: Instance,
    pub label: Label,
    pub name: String,
    pub kind: String,
    pub shard: usize,
    /// How many places are taken or held.
    pub places: usize,
    pub capacity: u32,
    pub is_closing: bool,
}

#[derive(Serialize, Deserialize)]
pub struct InstanceMap {
    pub instance: Instance,
    pub name: String,
    /// The lowest corner and the highest.
    pub bounds: [Point; 2],
    /// The instance has a map. A host of an earlier release does not say.
    #[serde(default)]
    pub has_walls: bool,
    /// How views are made, as `tickshard check` describes it.
    pub interest: serde_json::Value,
    pub map: SceneOverview,
}
