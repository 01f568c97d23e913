//! What a game hears about matches and teams: the answers to its requests, its entry, and
//! invitations.

use tickshard_client::RoomId;
use tickshard_client::scene as client;

use crate::borrowed::unused;
use crate::call::Result;
use crate::lent::Loan;
use crate::values::{Bool, EntryState, Reason, Text, micros, optional};

/// A request that has been carried out.
#[repr(C)]
pub struct GrantedRequest {
    /// The number that the call gave.
    pub(super) request: u32,
}

/// A request that has not been carried out.
#[repr(C)]
pub struct RefusedRequest {
    /// The number that the call gave.
    pub(super) request: u32,
    /// Why.
    pub(super) reason: Reason,
    /// The same in words, for a log.
    pub(super) detail: Text,
}

/// One of the values that players of a match have in common, such as a mode or a region.
#[repr(C)]
pub struct MatchValue {
    /// As the config has it in its list of what must be equal.
    name: Text,
    /// Any text.
    value: Text,
    reserved: u64,
}

impl MatchValue {
    pub(super) fn read(&self) -> Result<(&str, &str)> {
        unused("value", self.reserved)?;
        Ok((self.name.read("value.name")?, self.value.read("value.value")?))
    }
}

/// A public room.
#[repr(C)]
pub struct ListedRoom {
    /// The room's id.
    room: u64,
    /// What it was opened with, in the order of the names.
    values: *const MatchValue,
    values_count: usize,
    /// How many of its seats are taken.
    players: u32,
    /// How many seats it can have.
    seats: u32,
    /// The room takes nobody now.
    locked: Bool,
    /// The JSON that the room's rules have published, or empty.
    published: Text,
    reserved: u64,
}

impl ListedRoom {
    fn lend(loan: &Loan, listed: &client::ListedRoom) -> Self {
        let (values, values_count) = loan.array(listed.values.iter().map(|(name, value)| {
            MatchValue { name: loan.text(name), value: loan.text(value), reserved: 0 }
        }));
        Self {
            room: listed.room.0,
            values,
            values_count,
            players: listed.players,
            seats: listed.seats,
            locked: listed.locked.into(),
            published: loan.text(&listed.published),
            reserved: 0,
        }
    }
}

/// A page of the public rooms.
#[repr(C)]
pub struct RoomPage {
    /// The number that the call gave.
    request: u32,
    /// The oldest comes first.
    rooms: *const ListedRoom,
    rooms_count: usize,
    has_next: Bool,
    /// Ask for the rooms after this to get the next page. The last page has none.
    next: u64,
}

impl RoomPage {
    pub(super) fn lend(
        loan: &Loan,
        request: client::RequestId,
        rooms: &[client::ListedRoom],
        next: Option<RoomId>,
    ) -> Self {
        let (rooms, rooms_count) =
            loan.array(rooms.iter().map(|room| ListedRoom::lend(loan, room)));
        let (has_next, next) = optional(next.map(|next| next.0));
        Self { request: request.0, rooms, rooms_count, has_next, next }
    }
}

/// A search for a seat, by this player, its team's leader or the backend.
#[repr(C)]
pub struct Entry {
    /// The entry's id.
    id: u64,
    /// How far it is.
    state: EntryState,
    /// The name of its queue, or empty if it is in none.
    queue: Text,
    /// How long it has waited.
    waited_us: u64,
    /// How many players wait in the queue. It is 0 until that is known, and once the entry has ended.
    players_waiting: u32,
    has_typical_wait: Bool,
    /// How long the queue's latest matches took.
    typical_wait_us: u64,
    has_accept_within: Bool,
    /// While the entry is accepting, this is the time that was left when the server said so.
    accept_within_us: u64,
    has_room: Bool,
    /// The room of an entry that is matched. Its seat comes as `SEATED`, before this or after it.
    room: u64,
    /// The code of that room if it is private, or else empty.
    code: Text,
    has_reason: Bool,
    /// Why the entry was cancelled or has expired, or why its last match came to nothing.
    reason: Reason,
    /// The same in words, or empty.
    detail: Text,
}

impl Entry {
    pub(super) fn lend(loan: &Loan, entry: client::Entry) -> Self {
        let text = |text: Option<String>| loan.text(&text.unwrap_or_default());
        let (has_typical_wait, typical_wait_us) = optional(entry.typical_wait.map(micros));
        let (has_accept_within, accept_within_us) = optional(entry.accept_within.map(micros));
        let (has_room, room) = optional(entry.room.map(|room| room.0));
        let (has_reason, (reason, detail)) =
            optional(entry.why.map(|(reason, detail)| (reason as u32, detail)));
        Self {
            id: entry.id.0,
            state: entry.state as u32,
            queue: text(entry.queue),
            waited_us: micros(entry.waited),
            players_waiting: entry.players_waiting,
            has_typical_wait,
            typical_wait_us,
            has_accept_within,
            accept_within_us,
            has_room,
            room,
            code: text(entry.code),
            has_reason,
            reason,
            detail: loan.text(&detail),
        }
    }
}

/// Another player's invitation into its team.
#[repr(C)]
pub struct Invitation {
    /// The player who invites.
    pub(super) sender: u64,
    /// The sender's name if that is signed, or else empty.
    pub(super) name: Text,
    /// The team's code.
    pub(super) code: Text,
}
