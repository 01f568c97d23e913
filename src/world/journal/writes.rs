//! All that passes between the world and the store: batches of writes, and lookups.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::{Presence, SeatNotice};
use tickshard_proto::{
    EntryId, InstanceId, PlayerId, RoomId, SceneId, SeatId, Secret, TeamId, ZoneId,
};
use tickshard_rules::engine::Outgoing;

use crate::base::account::{Account, Accounts, Numbers};
use crate::base::store_error::StoreError;
use crate::config::EventKind;
use crate::messages::{Identity, Instance, RulesAddress};
use crate::room::{Occupant, RoomResult, SeatResult, Stage};
use crate::scene::{Pose, Undelivered};
use crate::world::command::{Entry, EntryState, Listing, RoomRequest, StoredEntry, Team};

#[derive(Clone)]
pub enum Write {
    /// A new room, with its seats' tokens and its own secret.
    Room(RoomId, Box<RoomRequest>, Vec<String>, Secret),
    Stage(RoomId, Stage),
    /// A newcomer has a seat.
    Seat(RoomId, Box<SeatWrite>),
    /// Each seat's presence. Of a room's writes that wait, only the last is kept.
    Presence(RoomId, Vec<Presence>),
    SeatEvent(EventKind, Box<SeatEvent>),
    /// The store keeps a result from the backend until the room's `End`.
    Result(RoomId, Box<RoomResult>),
    End(RoomId),
    /// A player is barred for this long. Zero lifts a bar.
    Bar(Identity, Duration),
    Position(Identity, SavedPosition),
    Event(EventKind, Identity, Instance),
    Undelivered(Identity, Undelivered),
    GameEvent(GameEvent),
    Team(TeamId, Box<Team>),
    Disband(TeamId, ZoneId),
    /// A new entry, which waits.
    Entry(Arc<Entry>),
    /// Changes an entry as [`EntryState::change`] says.
    EntryState(EntryId, Box<EntryState>),
    /// Changes nothing. Its outcome tells whether the entry has ended.
    CheckEntry(EntryId),
    /// Replaces the listing of an open room.
    Listing(RoomId, Box<Listing>),
    /// In a cluster, another host may have the matchmaker.
    ReleaseMatchmaker,
    /// In a cluster, a player has left a room for good.
    Unseat(RoomId, Identity),
    /// In a cluster, a result that was not stored when this host lost its lease. Its batch has no
    /// other kind of write.
    LateResult(RoomId, Box<RoomResult>),
    /// In a cluster, all of this host's zones may go to other hosts.
    Release,
    /// Changes nothing. Its outcome tells that the writes before it are stored.
    Nothing,
}

impl Write {
    /// The players whom the backend is told of by this write.
    pub fn players(&self) -> Vec<PlayerId> {
        match self {
            Self::Room(_, request, ..) => request.seats.iter().map(|seat| seat.player).collect(),
            Self::Seat(_, write) => {
                let former = write.former.iter().map(|former| former.occupant.player);
                former.chain([write.occupant.player]).collect()
            }
            Self::SeatEvent(_, event) => vec![event.occupant.player],
            Self::Result(_, result) | Self::LateResult(_, result) => {
                result.seats.iter().map(|seat| seat.occupant.player).collect()
            }
            Self::Event(_, who, _) | Self::Undelivered(who, _) => vec![who.player],
            _ => Vec::new(),
        }
    }
}

/// An event that rules have emitted.
#[derive(Clone)]
pub struct GameEvent {
    pub emitter: RulesAddress,
    pub content: Arc<Outgoing>,
}

impl GameEvent {
    pub fn key(&self) -> &str {
        self.content.key.as_deref().expect("an event has a key")
    }
}

#[derive(Clone)]
pub struct SeatWrite {
    pub seat: SeatId,
    pub occupant: Occupant,
    pub token: String,
    /// How many newcomers the room has had before this one.
    pub number: u32,
    /// See [`SeatUpdate::number`](crate::room::SeatUpdate::number).
    pub change_number: u64,
    /// The result of the seat's last player. It waits in the store, and so takes no memory.
    pub former: Option<SeatResult>,
}

#[derive(Clone)]
pub struct SeatEvent {
    pub room: RoomId,
    pub key: Option<String>,
    pub seat: SeatId,
    pub occupant: Occupant,
    /// See [`SeatUpdate::number`](crate::room::SeatUpdate::number).
    pub change_number: u64,
}

/// The writes of one transaction, each with its time since 1970.
pub type Batch = Arc<[(Duration, Write)]>;

/// What became of one write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    /// A room was not stored, because this earlier room has its key.
    Duplicate(RoomId),
    /// A team was not stored, because a team of another zone has its id. Or a game's event was not,
    /// because an earlier one has its key. Or an entry has ended, and so has got no other state and
    /// no room.
    Taken,
    /// The journal drops a new room that fails, and tries any other write again.
    Failed(String),
    /// The write may have been stored. This host has lost its lease, and will never know.
    InDoubt(String),
}

/// The store's answer to a batch that it has committed.
#[derive(Default)]
pub struct Receipt {
    pub outcomes: Vec<Outcome>,
    pub is_short_of_space: bool,
    /// In a cluster, the barred players among those whom the batch gave seats, and how much longer
    /// each is barred.
    pub bars: BTreeMap<Identity, Duration>,
    /// The accounts of the players whom the batch names.
    pub accounts: Accounts,
    pub changes: MatchChanges,
}

/// What is to be read again after a commit. In a cluster, all hosts are notified of it instead.
#[derive(Clone, Default)]
pub struct MatchChanges {
    /// The players whose entries have changed.
    pub entrants: BTreeSet<Identity>,
    pub listings: BTreeSet<RoomId>,
}

/// What the lobby or the matchmaker has the store read.
pub enum MatchRead {
    /// The latest entry of each of these players.
    EntriesOf(Vec<Identity>),
    /// A page of the entries that have not ended.
    OpenEntries {
        after: EntryId,
    },
    /// A page of the rooms that have listings.
    ListedRooms {
        after: RoomId,
    },
    Listings(Vec<RoomId>),
}

impl MatchRead {
    /// The most that is asked for at once. A shorter page is the last.
    pub const PAGE: usize = 1024;
}

/// The answer to a [`MatchRead`], which fills one of these fields.
#[derive(Default)]
pub struct MatchRows {
    pub latest: BTreeMap<Identity, StoredEntry>,
    pub open: Vec<StoredEntry>,
    pub listed: Vec<RoomId>,
    pub listings: BTreeMap<RoomId, Listing>,
}

/// What the world needs to know before it can go on with some logins.
#[derive(Default)]
pub struct Lookup {
    pub logins: Vec<Identity>,
    /// The zones of those logins that this host does not have.
    pub zones: BTreeSet<ZoneId>,
    /// Players of whom only the bars and the seats are wanted.
    pub changed: Vec<Identity>,
    /// Accounts whose numbers are wanted.
    pub accounts: Vec<Account>,
}

/// A single host's store answers with the numbers and the positions alone.
#[derive(Default)]
pub struct LookupAnswer {
    /// It lacks the accounts that are new.
    pub numbers: Numbers,
    pub positions: BTreeMap<Identity, SavedPosition>,
    pub zone_hosts: BTreeMap<ZoneId, ZoneHost>,
    /// How much longer each barred player is barred.
    pub bars: BTreeMap<Identity, Duration>,
    /// The seats on other hosts.
    pub seats: BTreeMap<Identity, Vec<SeatNotice>>,
}

pub enum FromStore {
    Committed(Result<Receipt, StoreError>),
    LookedUp(Lookup, Result<LookupAnswer, StoreError>),
    Read(MatchRead, Result<MatchRows, StoreError>),
    /// These accounts were to be given numbers. None has one if the store has failed.
    Registered(Vec<Account>, Numbers),
}

/// Where a player last stood in a main scene.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedPosition {
    pub scene: SceneId,
    pub line: u32,
    pub pose: Pose,
    /// When the player stood there, since 1970.
    pub at: Duration,
}

/// Which host of a cluster has a zone.
pub enum ZoneHost {
    /// This host has it, and these are the zone's teams.
    Here(Vec<(TeamId, Team)>),
    /// Another host has it, which players reach at this address.
    There(HostId, String),
    /// The zone's host is silent, or no host takes zones.
    Unsettled,
}

/// Names one lease, counting from 1. A server that starts again or loses its lease gets a new id.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct HostId(pub u64);

impl HostId {
    /// The process that this one has taken over from.
    pub const PREDECESSOR: Self = Self(u64::MAX);
    /// An instance's id is its host's id, followed by this many bits that count instances.
    const INSTANCE_BITS: u32 = 32;

    pub fn of(instance: InstanceId) -> Self {
        Self(instance.0 >> Self::INSTANCE_BITS)
    }

    /// The host's instances count on from this id, which is somewhere in the first half of its
    /// range. A database that is new or restored gives out old hosts' ids again. Rules make their
    /// events' keys from their instances' ids, so those must not come again with them.
    pub fn instance_base(self, random: u32) -> InstanceId {
        InstanceId(self.0 << Self::INSTANCE_BITS | u64::from(random >> 1))
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
