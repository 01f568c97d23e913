//! What can be asked of the world, and what it replies.
//!
//! The API, the console, a scene's rules and the other hosts of a cluster all send these. Hosts of
//! different releases read each other's as JSON, so a name here never changes its meaning.

mod code;
mod entries;
mod errors;
mod listing;
mod replies;
mod values;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::{EntryId, InstanceId, PlayerId, RoomId, SeatId, TeamId};

pub use code::Code;
pub use entries::{
    Attributes, Entered, Entrant, Entry, EntryRequest, EntryState, Goal, QueueStatus, Renewal,
    Renewed, StoredEntry, Values,
};
pub use errors::{CommandError, Field, RoomError};
pub use listing::{Access, ListedRoom, Listing, RoomPage, RoomQuery};
pub use replies::{
    EncodedWalls, FoundPlayer, GivenSeat, HeldPlaces, InstanceDetails, InstanceMap, PlayerDetails,
    Reply, RulesReply, SearchResult,
};
pub use values::{Authority, Choice, Label, Mount, RightsChange, RoomRequest, Team};

use crate::messages::{CallId, Identity};
use crate::room::{MoveStep, Newcomer, RulesCall};
use crate::rules::scene::Order;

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
    /// Gives a player a top speed in hundredths a second, until its next login.
    SetTopSpeed(Identity, Option<i32>),
    /// Closes a player's stream and links. A `bar` replaces any earlier one, and is stored before
    /// the reply.
    Kick {
        player: Identity,
        detail: String,
        bar: Option<Duration>,
    },
    /// Ends a bar without closing anything. Replies once that is stored.
    LiftBar(Identity),
    /// Looks for a player in any zone, and for a part of a name. Replies with `Search`.
    FindPlayers(PlayerId, String),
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
    /// Replies with `Rules`.
    CallScene(InstanceId, RulesCall),
    /// Replies with `Walls`: those of the instance's map.
    Walls(InstanceId),
    /// Replies with `Map`, which includes whom `viewer` sees.
    MapInstance {
        instance: InstanceId,
        viewer: Option<PlayerId>,
    },

    /// Replies with `Room` once the room is stored and open, or if an earlier one has its key.
    CreateRoom(RoomRequest),
    /// Ends a room, and gives its clients the text. Replies once the store has the room's end.
    CancelRoom(RoomId, String),
    /// Replies with `Seat` once that is stored, also if the same command has given it before.
    AddSeat(RoomId, Newcomer),
    /// Frees a seat, unless a player is named who does not have it. Replies once that is stored.
    FreeSeat(RoomId, SeatId, Option<Identity>),
    /// Pauses a lockstep room, or with false resumes it. Replies with `Pause`.
    PauseRoom(RoomId, bool),
    /// Replies with `Token`. In an arena, the spectator follows a seat.
    AddSpectator(RoomId, Option<SeatId>),
    /// Replies with `Rules`.
    CallRoom(RoomId, RulesCall),
    /// Replies to a freeze once the store has all that the room has told it.
    MoveRoom(RoomId, MoveStep),
    /// Replies with `Inspection`.
    InspectRoom(RoomId),

    Matchmaking(MatchCommand),

    /// Replies once the store has all that has been written so far.
    Flush,
    /// Begins a drain, or brings its deadline nearer. What is `None` is taken from the config.
    /// Replies with `TimeLeft`.
    Drain {
        within: Option<Duration>,
        redirect: Option<String>,
    },
}

/// A command for the matchmaker, which one host of a cluster has.
#[derive(Clone, Serialize, Deserialize)]
pub enum MatchCommand {
    /// Replies with `Entered` once the entry is stored, also if the same request has made it before.
    Enter(Box<EntryRequest>),
    /// Replies once the store has the entry as cancelled or expired. It is refused if the entry has
    /// been matched.
    Cancel(EntryId, String),
    /// Accepts for one player, or else for all. With a `proposal`, it accepts no other.
    Accept { entry: EntryId, player: Option<Identity>, proposal: Option<u64> },
    /// Replies once the store has the entry's end.
    AwaitEnd(EntryId),
    /// Replies with `Renewed`.
    Renew(Renewal),
    /// Replies with `Listed`.
    ListRooms(RoomQuery),
    /// Replies with `Queues`.
    ListQueues,
}

impl From<MatchCommand> for Command {
    fn from(command: MatchCommand) -> Self {
        Self::Matchmaking(command)
    }
}

/// Who gets the reply to a command.
#[derive(Clone)]
pub enum Caller {
    /// The control plane, for the backend, the console or another host. Or a part of the world.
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
