//! What can be asked of the world, and what it replies.
//!
//! The API, the console, a scene's rules and the other hosts of a cluster all send these. Hosts of
//! different releases read each other's as JSON, so a name here never changes its meaning.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::profile::Attribute;
use tickshard_proto::wire::{Reason, Refusal, SeatNotice};
use tickshard_proto::{InstanceId, PlayerId, RoomId, SceneId, TeamId, ZoneId};

use crate::messages::{CallId, Identity, Instance};
use crate::room::{Occupant, RoomInspection};
use crate::rules::scene::Order;
use crate::scene::Map;

/// Each command gets exactly one [`Reply`] or [`CommandError`]. The reply is `Done` unless the
/// command names another.
#[derive(Clone, Serialize, Deserialize)]
pub enum Command {
    /// Replies with `Player`.
    Locate(Identity),
    /// Moves a player, or with no `to`, sends it back to its last main scene. Replies with
    /// `Transfer` as soon as the places are held.
    Transfer {
        player: Identity,
        to: Option<Choice>,
        with_team: bool,
        authority: Authority,
    },
    Tell {
        player: Identity,
        kind: u32,
        data: Vec<u8>,
    },
    /// Changes what is vouched for of a player, until its next login.
    ChangeRights(Identity, Vec<RightsChange>),
    /// Closes a player's stream and links. A `bar` replaces any earlier one, and is stored before
    /// the reply.
    Kick {
        player: Identity,
        detail: String,
        bar: Option<Duration>,
    },
    /// Ends a bar without closing anything. Replies once that is stored.
    LiftBar(Identity),
    /// Looks for an id in any zone, or for a part of a name. Replies with `Search`.
    FindPlayers(String),
    /// Replies with `Rooms`: the open ones in which the player has a seat.
    RoomsOf(Identity),

    /// Creates or replaces a team. Replies once it is stored.
    SetTeam(TeamId, Team),
    /// Replies once that is stored.
    DissolveTeam(TeamId),

    /// Replies with `Instances`, in the order of their opening.
    ListInstances {
        after: InstanceId,
        limit: usize,
    },
    /// Sends everyone in an instance home, and closes it.
    CloseInstance(InstanceId),
    Announce {
        instance: InstanceId,
        kind: u32,
        data: Vec<u8>,
    },
    /// Replies with `Map`, which includes whom `viewer` sees.
    MapInstance {
        instance: InstanceId,
        viewer: Option<PlayerId>,
    },

    /// Replies with `Room` once the room is stored and open, or if an earlier one has its key.
    CreateRoom(RoomRequest),
    /// Ends a room, and gives its clients the text. Replies once the store has the room's end.
    CancelRoom(RoomId, String),
    /// Replies with `Token`.
    AddSpectator(RoomId),
    /// Replies with `Inspection`.
    InspectRoom(RoomId),

    /// Begins a drain, or brings its deadline nearer. What is `None` is taken from the config.
    /// Replies with `TimeLeft`.
    Drain {
        within: Option<Duration>,
        redirect: Option<String>,
    },
}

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
    Room(RoomId),
    Token(String),
    Inspection(RoomInspection),
    TimeLeft(Duration),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum CommandError {
    /// With the part of the command that is the cause.
    #[error("{}", .0.detail)]
    Refused(Refusal, Field),
    #[error(transparent)]
    Room(#[from] RoomError),
    #[error("there is no {0} {1}")]
    Missing(String, u64),
    #[error("it is done, but not stored yet: {0}")]
    NotStoredYet(String),
    #[error("the zone is between hosts; try again shortly")]
    ZoneMoving,
    #[error("redirecting players takes a `ticket_secret` that both servers have")]
    CannotRedirect,
}

impl CommandError {
    pub fn refused(reason: Reason, field: Field, detail: impl Into<String>) -> Self {
        Self::Refused(Refusal::new(reason, detail), field)
    }
}

/// Most refusals are about the player, instance or room that the command names.
impl From<Refusal> for CommandError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal, Field::Id)
    }
}

/// As a client or a scene's rules hear of it.
impl From<CommandError> for Refusal {
    fn from(error: CommandError) -> Self {
        let reason = match error {
            CommandError::Refused(refusal, _) => return refusal,
            CommandError::Room(RoomError::UnknownType(_) | RoomError::Seats(_)) => {
                Reason::NotAllowed
            }
            CommandError::Missing(..) => Reason::NotFound,
            _ => Reason::Overloaded,
        };
        Self::new(reason, error.to_string())
    }
}

/// A part of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    Id,
    Scene,
    Back,
    Line,
    Guild,
    Key,
    Position,
    Name,
    Attrs,
    Zone,
    Members,
}

impl Field {
    /// As the API and the manual have it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum RoomError {
    #[error("there is no such room type; this server has: {0}")]
    UnknownType(String),
    #[error("a room of this type has 1 to {0} seats")]
    Seats(usize),
    #[error("the server has no room for another room; try again shortly")]
    Overloaded,
    #[error("every shard is too busy for another room; try again later")]
    Busy,
    #[error("the server is draining")]
    Draining,
    #[error("the store cannot take it now: {0}")]
    Unstored(String),
    #[error("the room may have been stored; ask again with the same key: {0}")]
    InDoubt(String),
    #[error("the room has ended")]
    NotOpen,
    #[error("the room has given out the {0} spectators' tokens that its type allows")]
    TooManySpectators(u32),
    #[error("only a lockstep room whose type allows them has spectators")]
    NoSpectators,
}

/// Who gets the reply to a command.
#[derive(Clone)]
pub enum Caller {
    /// The control plane, for the backend, the console or another host.
    Api(CallId),
    Rules(RulesOrigin),
}

/// An order of a scene's rules, and where to send its refusal.
#[derive(Clone)]
pub struct RulesOrigin {
    pub shard: usize,
    pub instance: InstanceId,
    pub order: Box<Order>,
}

/// Who wants a transfer, which decides the checks that it has to pass.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Authority {
    Client,
    /// The backend may also send players into instances, phases and any guild's scene.
    Backend,
    /// The rules of the player's own instance. They may do what the backend may, and are not asked
    /// for a veto.
    Rules,
    /// The backend, skipping conditions and vetoes and overriding a transfer that is under way.
    Forced,
}

/// A scene that was asked for, and what was said of the copy and the position.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Choice {
    pub scene: SceneId,
    /// 0 means any line.
    pub line: u32,
    pub guild: Option<u64>,
    pub key: Option<String>,
    pub position: Option<Point>,
    pub facing: Option<Facing>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum RightsChange {
    Name(String),
    /// `None` removes the attribute.
    Attribute(String, Option<Attribute>),
    Guild(Option<u64>),
    GuestOf(Vec<u64>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Team {
    pub zone: ZoneId,
    pub leader: PlayerId,
    /// The leader is one of the members.
    pub members: Vec<PlayerId>,
    pub mounts: Vec<Mount>,
}

impl Team {
    pub const MOST_MEMBERS: usize = 10;

    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.members.iter().map(|&player| Identity { zone: self.zone, player })
    }

    /// A team stays in its zone. `present` is the zone of the team that has this one's id now.
    pub fn check_zone(&self, present: Option<ZoneId>) -> Result<(), CommandError> {
        let Some(zone) = present.filter(|&zone| zone != self.zone) else { return Ok(()) };
        let detail = format!("a team of zone {zone} has this id; dissolve it first");
        Err(CommandError::refused(Reason::NotAllowed, Field::Zone, detail))
    }
}

/// Two members of a team who move together whenever they are in one instance.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mount {
    pub driver: PlayerId,
    pub passenger: PlayerId,
    /// Whether the driver goes even if the passenger cannot.
    pub driver_goes_alone: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoomRequest {
    /// The same key again gives the same room.
    pub key: Option<String>,
    pub room_type: String,
    pub version: Option<String>,
    pub seats: Vec<Occupant>,
}

/// What tells one copy of a scene from the others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Label {
    Line(u32),
    Guild(u64),
    Team(TeamId),
    Player(PlayerId),
    /// The backend's own name for the copy.
    Key(String),
    /// The copy was opened for one request, and no other request can name it.
    Single(InstanceId),
}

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
    /// How views are made, as `tickshard check` describes it.
    pub interest: serde_json::Value,
    pub map: Map,
}
