//! All that passes between a shard and the world. No move, input or frame does.
//!
//! Each direction is one ordered channel. A sender keeps what its channel cannot take yet, and
//! refuses new work while that backlog is long; it never refuses a release.
//!
//! Every order for a player, and every hand-off, goes through the world, which holds orders back
//! while the player is in transit and a new login until the old has exited. So an order can reach a
//! shard too late for its player, but never in time for the wrong login.

use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::link::handshake::Hello;
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{
    InstanceId, PlayerId, RoomId, SceneId, SeatAddress, SeatId, Secret, Time, ZoneId,
};

use crate::base::stats::{Fault, Stats};
use crate::config::SceneSettings;
use crate::net::Route;
use crate::net::stream::Stream;
use crate::room::{Challenge, Occupant, RoomInspection, RoomPlan, RoomResult, Stage};
use crate::rules;
use crate::scene::{Character, DeliveryReport, Landing, Map, Pose, PostId, TeamId};

/// With this many messages waiting for a channel, no new work is put behind them.
pub const BACKLOG: usize = 4096;

/// Who a player is, everywhere in the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub zone: ZoneId,
    pub player: PlayerId,
}

impl From<Occupant> for Identity {
    fn from(Occupant { zone, player, .. }: Occupant) -> Self {
        Self { zone, player }
    }
}

/// One running copy of a scene.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: InstanceId,
    pub zone: ZoneId,
    pub scene: SceneId,
    /// 0 unless the scene is a main one.
    pub line: u32,
}

/// Players who are to transfer together, while their scenes' rules are asked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PartyId(pub u64);

/// Whatever the runtime reads and writes a stream with. Only the runtime looks inside, and dropping
/// it closes the connection.
pub type Socket = Box<dyn Any + Send>;

/// A stream on its way between shards. No operation on its socket is pending.
pub struct DetachedStream {
    pub stream: Stream,
    pub socket: Socket,
}

/// A stream on its way to a room's shard, which alone can check its proof.
pub struct SeatJoin {
    pub detached: DetachedStream,
    pub challenge: Challenge,
    pub proof: wire::SeatProof,
}

/// A hello for a seat that its shard does not have. The order that makes the seat may be on its way, since a
/// token can be given out before that arrives. So the hello goes round by the world, behind any such order.
pub struct StrayHello {
    pub hello: Hello,
    pub route: Route,
    pub address: SeatAddress,
}

/// What a shard keeps of a login beside its character.
#[derive(Default)]
pub struct Session {
    pub resume_token: String,
    /// Counts its placements. A `ready` must name the latest.
    pub visit: u32,
    /// The visit and the attempt of the latest resume.
    pub resumed: (u32, u32),
    /// The scene whose map the client shows.
    pub map: SceneId,
    pub seats: Vec<wire::SeatNotice>,
    /// Its login named another scene, and it is here only to be let go. Its client hears of this one only if it stays.
    pub is_passing: bool,
    /// While it has no stream: until when it is waited for, and why it has none.
    pub dropped: Option<(Time, Reason)>,
}

/// A player on its way into a scene.
pub struct Handoff {
    pub identity: Identity,
    pub character: Character,
    pub session: Session,
    /// Where it left from; the world changes that to where it arrives.
    pub pose: Pose,
    /// `None` for a dropped player.
    pub detached: Option<DetachedStream>,
}

/// Gets the answer to a question, or `None` if what it was about has gone.
pub type Asker<T> = Box<dyn FnOnce(Option<T>) + Send>;

pub enum ToWorld {
    /// Answered by `Admit` or `Resume` to some shard, or by `Refuse` to this one.
    Login {
        detached: Box<DetachedStream>,
        login: Box<wire::Login>,
    },
    /// Passed on as `Join` to the shard that it names, or answered by `Dismiss`.
    Join(Box<SeatJoin>),
    /// Sent back as it is.
    StrayHello(Box<StrayHello>),
    /// A client asks for a transfer, or again after its cast. It has one such request at a time.
    Request {
        identity: Identity,
        transfer: wire::Transfer,
        pose: Pose,
        has_cast: bool,
    },
    /// The answer to `Depart`. The player is in no scene until the world passes it on.
    Departed(Box<Handoff>),
    /// A player has left for good, which frees its places. `logged_out`: by its own wish.
    Exited {
        identity: Identity,
        pose: Pose,
        logged_out: bool,
    },
    /// What became of a message whose sender is not on this shard.
    DeliveryReport(ZoneId, DeliveryReport),
    /// Where players stand who have moved since that was last said.
    Positions(Vec<(Identity, Pose)>),
    /// Gives an [`Asker`] its answer. A shard does not, since that wakes another thread.
    Answer(Box<dyn FnOnce() + Send>),
    /// The other answer to `Depart`: the scene's rules keep the player.
    Vetoed(Identity),
    /// The answer to `Consult`, with the rules' veto if there is one.
    Consulted(PartyId, Identity, Option<Refusal>),
    RulesOrder(InstanceId, Box<rules::scene::Order>),
    /// An instance's rules have panicked, perhaps in a call about one player, and it is to be closed.
    RulesFailed(InstanceId, Option<PlayerId>),
    RoomStage(RoomId, Stage),
    SeatLeft(RoomId, SeatId),
    /// Answered by `TellResult`.
    RoomResult(RoomId, Box<RoomResult>),
    RoomEnded(RoomId),
    Stats(Box<Stats>),
    Notice(Box<Notice>),
}

pub enum ToShard {
    OpenScene(Instance, Arc<SceneSettings>),
    /// Only sent for an instance with no place taken.
    CloseScene(InstanceId),
    Announce {
        instance: InstanceId,
        kind: u32,
        data: Bytes,
    },
    Admit(InstanceId, Box<Handoff>),
    Join(Box<SeatJoin>),
    StrayHello(Box<StrayHello>),
    /// For the TLS handshakes from now on.
    Certificate(Arc<rustls::ServerConfig>),
    Refuse {
        detached: Box<DetachedStream>,
        refusal: Refusal,
    },
    /// Closes a stream that has no player, and may tell it where to go on.
    Dismiss {
        detached: Box<DetachedStream>,
        refusal: Refusal,
        redirect: Option<wire::Redirect>,
    },
    /// With the player whose view is wanted.
    MapScene(InstanceId, Option<PlayerId>, Asker<Map>),
    Player(Identity, PlayerOrder),
    OrderRefused(InstanceId, Box<rules::scene::Order>, Refusal),
    OpenRoom(Box<RoomPlan>),
    /// Leads to `RoomEnded`, if that is not already on its way.
    StopRoom(RoomId, wire::End),
    TellResult {
        room: RoomId,
        stored: bool,
    },
    GlanceAt(RoomId, Asker<RoomInspection>),
    AddSpectator(RoomId, Secret),
    /// Ends a seat's link, and lets none open before `until`.
    CloseSeat {
        room: RoomId,
        seat: SeatId,
        until: Time,
    },
}

/// An order for one player, which may have exited by the time that it arrives.
pub enum PlayerOrder {
    /// A place is held for it elsewhere. If the rules may still veto this or the next, it has the scene
    /// that they are to be asked about.
    Depart(Option<SceneId>),
    Jump(Landing, Option<SceneId>),
    /// Asks the rules whether it may go to this scene, and moves nobody. It is always answered.
    Consult(PartyId, SceneId),
    /// Its request is good, and has to wait this long.
    Cast(wire::Transfer, Duration),
    RefuseTransfer(Refusal),
    Evict(Refusal),
    Resume(Box<DetachedStream>, wire::Resume),
    Tell {
        kind: u32,
        data: Bytes,
    },
    /// Tells it what became of its message to one player.
    SettlePost {
        id: PostId,
        is_delivered: bool,
    },
    /// Replaces the signed part of its profile.
    Sign(Box<wire::Profile>),
    Team(Option<TeamId>),
    /// All its seats in rooms that have not ended.
    Seats(Vec<wire::SeatNotice>),
    /// Asks where it is and stands, and whether it is dropped.
    Locate(Asker<(Instance, Pose, bool)>),
}

/// What a resume is told whose player is no longer there.
pub fn gone() -> Refusal {
    Refusal::new(Reason::Gone, "the player is no longer in a scene; log in again")
}

/// What new work is told while too much is waiting before it.
pub fn congested() -> Refusal {
    Refusal::new(Reason::Overloaded, "try again shortly")
}

/// What a stream is told whose proof fits no seat.
pub fn no_such_seat() -> Refusal {
    Refusal::new(
        Reason::NotFound,
        "the server has no such seat: the token is wrong, or its room is long over",
    )
}

/// A line for the log, which a shard does not write itself.
#[derive(Debug)]
pub struct Notice {
    pub fault: Fault,
    pub detail: String,
    pub about: About,
    /// How many of this kind went unlogged since the last.
    pub suppressed: u64,
}

/// Whom a notice concerns.
#[derive(Clone, Copy, Debug, Default)]
pub struct About {
    pub peer: Option<SocketAddr>,
    pub player: Option<Identity>,
    pub room: Option<RoomId>,
}

impl From<(Option<SocketAddr>, Option<Identity>)> for About {
    fn from((peer, player): (Option<SocketAddr>, Option<Identity>)) -> Self {
        Self { peer, player, room: None }
    }
}
