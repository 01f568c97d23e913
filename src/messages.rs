//! All that passes between a shard and the world. No move, input or frame does.
//!
//! Each direction is one ordered channel. A sender keeps what its channel cannot take yet. While
//! that backlog is long it refuses new work, but it never refuses a message that frees something.
//!
//! Every order for a player, and every hand-off, goes through the world. The world holds a player's
//! orders during its transfer, and holds a second login until the first has exited. So an order can
//! reach a shard after its player has gone, but it never reaches the wrong login.

use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::link::handshake::Hello;
use tickshard_proto::moves::Point;
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{InstanceId, PlayerId, RoomId, SceneId, SeatAddress, Time, ZoneId};
use tickshard_rules::engine::{CallReply, Outgoing};
use tickshard_script::Script;
use tickshard_space::map::Doors;

use crate::base::stats::{Fault, Stats};
use crate::config::SceneSettings;
use crate::net::Route;
use crate::net::link::Challenge;
use crate::net::stream::Stream;
use crate::room::{
    Denied, Granted, MoveStep, Occupant, RebuiltRoom, RequestId, RoomInspection, RoomNotice,
    RoomOrder, RoomPlan, RoomResult, RulesCall, SeatUpdate, Stage,
};
use crate::rules;
use crate::scene::{Character, DeliveryReport, Pose, PostId, SceneOverview, TargetPose};

/// While this many messages wait for a channel, no new work is put behind them.
pub const BACKLOG: usize = 4096;

/// Who a player is, everywhere in the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub id: InstanceId,
    pub zone: ZoneId,
    pub scene: SceneId,
    /// 0 unless the scene is a main one.
    pub line: u32,
}

/// The rules of one instance or one arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RulesId {
    Scene(Instance),
    Room(RoomId),
}

/// Where to tell rules what became of an event or a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RulesAddress {
    pub shard: usize,
    pub rules: RulesId,
}

/// Names one poll for vetoes, in which the rules are asked about players who transfer together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PollId(pub u64);

/// Names one command that waits for its reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// Whatever the runtime reads and writes a stream with. Only the runtime looks inside, and dropping
/// it closes the connection.
pub type Socket = Box<dyn Any + Send>;

/// A stream on its way between shards. No operation on its socket is pending.
pub struct DetachedStream {
    pub stream: Stream,
    pub socket: Socket,
}

/// A stream on its way to a room's shard, which alone can check its proof of a seat.
pub struct SeatJoin {
    pub detached: DetachedStream,
    pub challenge: Challenge,
    pub proof: wire::SeatProof,
}

/// A hello for a seat that its shard does not have. A token can be given out before the order that
/// makes its seat has arrived. So the hello goes to the world and back, behind any such order.
pub struct StrayHello {
    pub hello: Hello,
    pub route: Route,
    pub address: SeatAddress,
    pub datagram: Box<[u8]>,
}

/// A client that has come to the wrong host or shard for its seat.
pub enum Stray {
    Hello(Box<StrayHello>),
    Join(Box<SeatJoin>),
}

impl Stray {
    pub fn address(&self) -> SeatAddress {
        match self {
            Self::Hello(hello) => hello.address,
            Self::Join(join) => {
                let wire::SeatProof { shard, room, seat, .. } = join.proof;
                SeatAddress {
                    shard: shard as u8,
                    room: RoomId(room),
                    seat: tickshard_proto::SeatId(seat as u16),
                }
            }
        }
    }
}

/// What a shard knows of a player's client. It travels with the player from shard to shard.
#[derive(Default)]
pub struct ClientState {
    pub resume_token: String,
    /// Counts how often the player has been placed. The client's `ready` must name the latest visit.
    pub visit: u32,
    /// The visit and the attempt of the latest resume.
    pub resumed: (u32, u32),
    /// The scene whose map the client shows.
    pub map: SceneId,
    /// The seats that the client has been told of.
    pub seats: Vec<wire::SeatNotice>,
    pub team: Option<wire::Team>,
    /// What the client was last told of its entry, and when.
    pub entry: Option<Box<(Time, wire::Entry)>>,
    /// While the player has no stream: until when it is waited for, and why it has none.
    pub dropped: Option<(Time, Reason)>,
}

/// A player on its way into a scene.
pub struct Handoff {
    pub identity: Identity,
    pub character: Character,
    pub client: ClientState,
    /// Where the player left from. The world changes this to where the player arrives.
    pub pose: Pose,
    /// `None` for a player whose stream has dropped.
    pub detached: Option<DetachedStream>,
    /// The player's login named another scene, so the player only passes through this one. Its
    /// client hears of this scene only if the player has to stay.
    pub is_passing: bool,
}

/// A shard's answer to a question.
pub enum Answer {
    Location {
        identity: Identity,
        pose: Pose,
        is_dropped: bool,
    },
    Map(InstanceId, SceneOverview),
    Room(RoomInspection),
    /// What a scene's rules have said to a call.
    Reply(CallReply),
    /// The player, instance or room is no longer there.
    Gone,
}

pub enum ToWorld {
    /// Answered by `Admit` or `Resume` to some shard, or by `Refuse` or `Dismiss` to this one.
    Login {
        detached: Box<DetachedStream>,
        login: Box<wire::Login>,
    },
    /// A player has left for good, which frees its places. `logged_out` says that it wished to.
    Exited {
        identity: Identity,
        pose: Pose,
        logged_out: bool,
    },
    /// Where the players stand who have moved since their positions were last sent.
    Positions(Vec<(Identity, Pose)>),
    /// What became of a message whose sender is not on this shard.
    DeliveryReport(ZoneId, DeliveryReport),

    /// A client asks for a transfer, or asks again after its cast. It has one request at a time.
    Request {
        identity: Identity,
        transfer: wire::Transfer,
        from: Box<Standpoint>,
        has_cast: bool,
    },
    /// The answer to `AskForVeto`, with the rules' veto if there is one.
    VetoAnswer(PollId, Identity, Option<Refusal>),
    /// One answer to `Depart`: the scene's rules keep the player.
    Vetoed(Identity),
    /// The other answer to `Depart`. The player is in no scene until the world passes it on.
    Departed(Box<Handoff>),

    /// A client's request about a match or a team. Answered by the order `Lobby`.
    Lobby(Identity, Box<wire::LobbyRequest>),

    RulesOrder(InstanceId, Box<rules::scene::Order>),
    /// Events and questions. Each is answered once, by `FromBackend`.
    ForBackend(RulesId, Vec<Arc<Outgoing>>),
    /// A line that rules have logged, and how many lines the shard has left out before it.
    RulesLog(RulesId, Box<(String, u64)>),
    /// An instance's rules have failed, perhaps in a call about one player. The world closes it.
    RulesFailed(InstanceId, Option<PlayerId>),

    /// Passed on as `Join` to the shard that it names, or answered by `Dismiss`.
    Join(Box<SeatJoin>),
    /// Sent back unchanged.
    StrayHello(Box<StrayHello>),
    RoomStage(RoomId, Stage),
    Seat(RoomId, Box<SeatUpdate>),
    RoomPresence(RoomId, Vec<wire::Presence>),
    /// An arena's rules have locked or unlocked it, or have published something else.
    RoomNotice(RoomId, Box<RoomNotice>),
    /// The answer to the room's order `Request`.
    RoomAnswer(RoomId, RequestId, Box<Result<Granted, Denied>>),
    /// Answered by the room's order `TellResult`.
    RoomResult(RoomId, Box<RoomResult>),
    RoomEnded(RoomId),

    Answer(CallId, Box<Answer>),
    Stats(Box<Stats>),
    Notice(Box<Notice>),
}

pub enum ToShard {
    /// A check and a freeze are answered with a `RoomAnswer`.
    MoveRoom(RoomId, RequestId, Box<MoveStep>),
    /// Says where a room is, to a client that proves this secret of its seat.
    Redirect(Box<(Stray, wire::Relocation, tickshard_proto::Secret)>),
    /// New connections are left in the listener's queue, for the next process.
    StopAccepting,
    OpenScene(Instance, Arc<SceneSettings>),
    /// Sent only for an instance in which no place is taken or held.
    CloseScene(InstanceId),
    Announce {
        instance: InstanceId,
        kind: u32,
        data: Bytes,
    },
    /// The world could not carry out an order of this instance's rules.
    OrderRefused(InstanceId, Box<rules::scene::Order>, Refusal),
    /// The outcomes of events and questions, or new settings. Rules that have gone get nothing.
    FromBackend(RulesId, Vec<wire::BackendInput>),
    /// An instance goes on with another version of its script after so long.
    ReloadScript(InstanceId, Arc<Script>, Duration),
    /// Answered by `Answer`.
    CallScene(CallId, InstanceId, Box<RulesCall>),

    Admit(InstanceId, Box<Handoff>),
    Player(Identity, PlayerOrder),
    /// Closes the stream of a login that is refused, and counts that as a fault.
    Refuse {
        detached: Box<DetachedStream>,
        refusal: Refusal,
    },
    /// Closes a stream that has no player, and may tell its client where to go on.
    Dismiss {
        detached: Box<DetachedStream>,
        refusal: Refusal,
        redirect: Option<wire::Redirect>,
    },
    /// The certificate for the TLS handshakes from now on.
    Certificate(Arc<rustls::ServerConfig>),

    OpenRoom(Box<RoomPlan>),
    /// The room goes on here. If it is not open in the world, it emits nothing more.
    AdoptRoom(RoomId, Box<RebuiltRoom>),
    Room(RoomId, RoomOrder),
    Join(Box<SeatJoin>),
    StrayHello(Box<StrayHello>),

    /// Asks where everyone in an instance stands, and whom `viewer` sees.
    MapScene {
        call: CallId,
        instance: InstanceId,
        viewer: Option<PlayerId>,
    },
    InspectRoom {
        call: CallId,
        room: RoomId,
    },
}

/// An order for one player, who may have exited by the time that the order arrives.
pub enum PlayerOrder {
    /// A place is held for the player elsewhere. If the rules may still veto that, this has the
    /// scene that they are to be asked about.
    Depart(Option<SceneId>),
    /// The same, for a transfer within the player's instance.
    Jump(TargetPose, Option<SceneId>),
    /// Asks the rules whether the player may go to this scene, and moves nobody. It is always answered.
    AskForVeto(PollId, SceneId),
    /// The player's request is good, but the player has to stand still for this long first.
    Cast(wire::Transfer, Duration),
    RefuseTransfer(Refusal),
    /// Closes the player's stream, and takes the player out of its scene for good.
    Evict(Refusal),
    Resume(Box<DetachedStream>, wire::Resume),
    /// A message from the backend.
    Tell {
        kind: u32,
        data: Bytes,
    },
    /// Tells the player what became of a message that it sent to one other player.
    SettlePost {
        id: PostId,
        is_delivered: bool,
    },
    /// Replaces the signed part of the player's profile, and its private attributes.
    Sign {
        shown: Box<wire::Profile>,
        private: Box<wire::Profile>,
    },
    /// The top speed that the backend gives the player, in hundredths a second.
    TopSpeed(Option<i32>),
    Team(Option<wire::Team>),
    /// All the player's seats in rooms that have not ended.
    Seats(Vec<wire::SeatNotice>),
    Entry(Box<wire::Entry>),
    /// An answer or an invitation, which a player with no stream does not get.
    Lobby(Box<wire::server_message::Body>),
    /// Asks where the player stands, and whether its stream has dropped.
    Locate(CallId),
}

/// Where a player stands as it asks for a transfer, and which doors of its scene are shut.
pub struct Standpoint {
    pub position: Point,
    pub doors: Doors,
}

/// Gives each room or scene in turn the time after which it takes a new version of its script. Each
/// has to start an engine for that, and all at once would make their shard's ticks late.
pub fn reload_delays() -> impl FnMut() -> Duration {
    let mut count = 0;
    move || {
        count += 1;
        Duration::from_millis(5) * (count - 1)
    }
}

/// The refusal of a resume whose player is no longer there.
pub fn gone() -> Refusal {
    Refusal::new(Reason::Gone, "the player is no longer in a scene; log in again")
}

/// The refusal of new work while too much is waiting before it.
pub fn congested() -> Refusal {
    Refusal::new(Reason::Overloaded, "try again shortly")
}

/// The refusal of a stream whose proof fits no seat.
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
    /// How many notices of this kind have gone unlogged since the last one.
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
