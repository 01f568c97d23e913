//! What a game asks and hears about matches and teams.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::wire::{self, EntryState, Reason, lobby_request::Body, search::Goal};

use crate::{EntryId, PlayerId, RoomId};

/// Names a request in the event that answers it. A client's requests count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u32);

/// Something to ask of the server with [`request`](super::SceneClient::request).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Request {
    /// Looks for a seat. If that is granted, the player has an [`Entry`].
    Search(Search),
    /// Ends the player's entry, or declines its match. Once that is granted, no seat comes of it.
    Cancel,
    /// Accepts the match of an entry that is [`EntryState::Accepting`].
    Accept,
    /// Asks for a page of the public rooms.
    ListRooms(RoomQuery),
    /// Makes a team, which this player leads.
    CreateTeam,
    /// Sends a player of the same zone the team's code.
    Invite(PlayerId),
    /// Joins the team that has this code.
    JoinTeam(String),
    /// Leaves the team. If the player led it, the next member does now.
    LeaveTeam,
    /// For the leader: puts a member out, and gives the team a new code.
    RemoveMember(PlayerId),
    /// For the leader: has another member lead.
    PassLead(PlayerId),
}

/// The seat that a player looks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Search(wire::Search);

impl Search {
    /// Waits in a queue for a match.
    pub fn queue(name: impl Into<String>) -> Self {
        Self::new(Goal::Queue(name.into()))
    }

    /// Joins a public room of this type that has space, and else opens one.
    pub fn drop_in(room_type: impl Into<String>) -> Self {
        Self::new(Goal::DropIn(room_type.into()))
    }

    /// Opens a room that is listed.
    pub fn create_public(room_type: impl Into<String>) -> Self {
        Self::new(Goal::CreatePublic(room_type.into()))
    }

    /// Opens a room that others join by the `code` in the [`Entry`].
    pub fn create_private(room_type: impl Into<String>) -> Self {
        Self::new(Goal::CreatePrivate(room_type.into()))
    }

    /// Joins a listed room.
    pub fn room(room: RoomId) -> Self {
        Self::new(Goal::Room(room.0))
    }

    /// Joins a private room. Pass the code as the player typed it.
    pub fn code(code: impl Into<String>) -> Self {
        Self::new(Goal::Code(code.into()))
    }

    fn new(goal: Goal) -> Self {
        Self(wire::Search { goal: Some(goal), ..Default::default() })
    }

    /// Gives one of the values that have to be equal, such as a mode.
    pub fn value(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.values.insert(name.into(), value.into());
        self
    }

    /// For a team's leader: takes along all members who are logged in, on one side.
    pub fn with_team(mut self) -> Self {
        self.0.team = true;
        self
    }
}

/// Which public rooms to list.
#[derive(Clone, Debug, PartialEq)]
pub struct RoomQuery(wire::ListRooms);

impl RoomQuery {
    /// The first page of the rooms of a type.
    pub fn of_type(room_type: impl Into<String>) -> Self {
        Self(wire::ListRooms { room_type: room_type.into(), ..Default::default() })
    }

    /// Lists only the rooms that have this value.
    pub fn value(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.values.insert(name.into(), value.into());
        self
    }

    /// Goes on from an earlier page's `next`.
    pub fn after(mut self, next: RoomId) -> Self {
        self.0.after = next.0;
        self
    }
}

impl From<Search> for Request {
    fn from(search: Search) -> Self {
        Self::Search(search)
    }
}

impl From<RoomQuery> for Request {
    fn from(query: RoomQuery) -> Self {
        Self::ListRooms(query)
    }
}

impl From<Request> for Body {
    fn from(request: Request) -> Self {
        match request {
            Request::Search(search) => Self::Search(search.0),
            Request::Cancel => Self::Cancel(true),
            Request::Accept => Self::Accept(true),
            Request::ListRooms(query) => Self::ListRooms(query.0),
            Request::CreateTeam => Self::CreateTeam(true),
            Request::Invite(player) => Self::Invite(player.0),
            Request::JoinTeam(code) => Self::JoinTeam(code),
            Request::LeaveTeam => Self::LeaveTeam(true),
            Request::RemoveMember(player) => Self::RemoveMember(player.0),
            Request::PassLead(player) => Self::PassLead(player.0),
        }
    }
}

/// A search for a seat, by this player, its team's leader or the backend.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Entry {
    pub id: EntryId,
    pub state: EntryState,
    pub queue: Option<String>,
    pub waited: Duration,
    /// How many players wait in the queue. It is 0 until that is known, and once the entry has ended.
    pub players_waiting: u32,
    /// How long the queue's latest matches took.
    pub typical_wait: Option<Duration>,
    /// While the entry is accepting, this is the time that was left when the server said so.
    pub accept_within: Option<Duration>,
    /// The room of an entry that is matched. Its seat comes as `Seated`, before this or after it.
    pub room: Option<RoomId>,
    /// The code of that room, if it is private.
    pub code: Option<String>,
    /// Why the entry was cancelled or has expired, or why its last match came to nothing.
    pub why: Option<(Reason, String)>,
}

impl From<wire::Entry> for Entry {
    fn from(entry: wire::Entry) -> Self {
        let (state, span) = (entry.state(), |ms: u32| Duration::from_millis(ms.into()));
        let text = |text: String| Some(text).filter(|text| !text.is_empty());
        Self {
            id: EntryId(entry.id),
            state,
            queue: text(entry.queue),
            waited: span(entry.waited_ms),
            players_waiting: entry.players_waiting,
            typical_wait: (entry.typical_wait_ms != 0).then(|| span(entry.typical_wait_ms)),
            accept_within: (state == EntryState::Accepting).then(|| span(entry.accept_within_ms)),
            room: (entry.room != 0).then_some(RoomId(entry.room)),
            code: text(entry.code),
            why: entry.why.map(|why| (why.reason(), why.detail)),
        }
    }
}

/// A public room.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ListedRoom {
    pub room: RoomId,
    pub values: BTreeMap<String, String>,
    pub players: u32,
    pub seats: u32,
    /// The room takes nobody now.
    pub locked: bool,
    /// The JSON that the room's rules have published, or empty.
    pub published: String,
}

impl From<wire::ListedRoom> for ListedRoom {
    fn from(listed: wire::ListedRoom) -> Self {
        let wire::ListedRoom { room, values, players, seats, locked, published } = listed;
        Self { room: RoomId(room), values, players, seats, locked, published }
    }
}
