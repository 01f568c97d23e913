//! What a game asks about matches and teams. Each request has a number, which its answer names.

use tickshard_client::scene::{self as client, Request};
use tickshard_client::{PlayerId, RoomId};
use tickshard_proto::limits::REQUEST_BYTES;

use super::Scene;
use super::lobby::MatchValue;
use super::types::pick;
use crate::borrowed::{array, unused};
use crate::call::{Result, Status, give, invalid, required};
use crate::values::{Bool, Text};

/// What a player can search for.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum SearchKind {
    /// A match in the queue `name`.
    Queue = 1,
    /// A seat in a public room of the type `name`. A room is opened only if none has space.
    DropIn = 2,
    /// A new room of the type `name`, which is listed.
    CreatePublic = 3,
    /// A new room of the type `name`, which others join by the `code` of the entry.
    CreatePrivate = 4,
    /// A seat in the listed room `room`.
    Room = 5,
    /// A seat in the private room that has `code`.
    Code = 6,
}

/// The seat that a player looks for.
#[repr(C)]
pub struct Search {
    /// A `TksSearchKind`, which says which of the next three is read.
    kind: u32,
    /// A queue or a room type.
    name: Text,
    /// A room's id.
    room: u64,
    /// A private room's code, as the player typed it.
    code: Text,
    /// What has to be equal, such as a mode or a region.
    values: *const MatchValue,
    values_count: usize,
    /// From a team's leader: takes along all members who are logged in, on one side.
    team: Bool,
    reserved: u64,
}

impl Search {
    fn read(&self) -> Result<client::Search> {
        use SearchKind::*;
        unused("search", self.reserved)?;
        let known = [Queue, DropIn, CreatePublic, CreatePrivate, Room, Code];
        let kind = pick(known.map(|kind| (kind as u32, kind)), self.kind)
            .ok_or_else(|| invalid(format!("`search.kind` is {}: no TksSearchKind", self.kind)))?;
        let name = || self.name.read("search.name");
        let search = match kind {
            Queue => client::Search::queue(name()?),
            DropIn => client::Search::drop_in(name()?),
            CreatePublic => client::Search::create_public(name()?),
            CreatePrivate => client::Search::create_private(name()?),
            Room => client::Search::room(RoomId(self.room)),
            Code => client::Search::code(self.code.read("search.code")?),
        };
        // SAFETY: a search came from C, and the header asks that its count be true.
        let values = unsafe { read_values(self.values, self.values_count) }?;
        let search =
            values.into_iter().fold(search, |search, (name, value)| search.value(name, value));
        Ok(if self.team != 0 { search.with_team() } else { search })
    }
}

/// Which public rooms to list.
#[repr(C)]
pub struct RoomQuery {
    /// Their type.
    room_type: Text,
    /// Only rooms that have these values are listed.
    values: *const MatchValue,
    values_count: usize,
    /// The `next` of the page before, or 0 for the first page.
    after: u64,
    reserved: u64,
}

impl RoomQuery {
    fn read(&self) -> Result<client::RoomQuery> {
        unused("query", self.reserved)?;
        let room_type = self.room_type.read("query.room_type")?;
        let query = client::RoomQuery::of_type(room_type).after(RoomId(self.after));
        // SAFETY: a query came from C, and the header asks that its count be true.
        let values = unsafe { read_values(self.values, self.values_count) }?;
        Ok(values.into_iter().fold(query, |query, (name, value)| query.value(name, value)))
    }
}

/// # Safety
/// As for [`array`].
unsafe fn read_values<'a>(
    first: *const MatchValue,
    count: usize,
) -> Result<Vec<(&'a str, &'a str)>> {
    // SAFETY: this function's caller makes the promise that `array` needs.
    let given = unsafe { array("the number of values", first, count, REQUEST_BYTES) }?;
    given.iter().map(MatchValue::read).collect()
}

/// Makes the request that `read` gives, and writes its number to `out` unless that is null.
fn ask(
    scene: Option<&mut Scene>,
    out: Option<&mut u32>,
    read: impl FnOnce() -> Result<Request>,
) -> Status {
    let mut unwanted = 0;
    give(scene, out.or(Some(&mut unwanted)), |scene| Ok(Some(scene.connection.request(read()?)?.0)))
}

/// Looks for a seat. Once that is granted the player has an entry, of which `ENTRY_CHANGED` tells.
///
/// This call and the next nine are requests. Each is carried out once, even if the stream breaks, and is
/// answered by `REQUEST_GRANTED` or `REQUEST_REFUSED`. `out` may be null, and gets the number that the answer
/// names. A request has at most 2 KiB. While 8 wait for their answers, the status is `TKS_BACKLOG`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_search(
    scene: Option<&mut Scene>,
    search: Option<&Search>,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(required("search", search)?.read()?.into()))
}

/// Ends the player's entry, or declines its match. Once that is granted, no seat comes of the entry.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_cancel_search(
    scene: Option<&mut Scene>,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(Request::Cancel))
}

/// Accepts the match of an entry that is `TKS_ENTRY_STATE_ACCEPTING`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_accept_match(
    scene: Option<&mut Scene>,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(Request::Accept))
}

/// Asks for a page of the public rooms. `ROOMS_LISTED` comes in place of `REQUEST_GRANTED`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_list_rooms(
    scene: Option<&mut Scene>,
    query: Option<&RoomQuery>,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(required("query", query)?.read()?.into()))
}

/// Makes a team, which this player leads. `TEAM_CHANGED` brings its code.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_create_team(
    scene: Option<&mut Scene>,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(Request::CreateTeam))
}

/// Sends a player of the same zone the event `INVITED`, with the team's code.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_invite(
    scene: Option<&mut Scene>,
    player: u64,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(Request::Invite(PlayerId(player))))
}

/// Joins the team that has this code.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_join_team(
    scene: Option<&mut Scene>,
    code: Text,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(Request::JoinTeam(code.read("code")?.into())))
}

/// Leaves the team. If the player led it, the next member does now.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_leave_team(scene: Option<&mut Scene>, out: Option<&mut u32>) -> Status {
    ask(scene, out, || Ok(Request::LeaveTeam))
}

/// For the leader: puts a member out, and gives the team a new code.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_remove_member(
    scene: Option<&mut Scene>,
    player: u64,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(Request::RemoveMember(PlayerId(player))))
}

/// For the leader: has another member lead.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_pass_lead(
    scene: Option<&mut Scene>,
    player: u64,
    out: Option<&mut u32>,
) -> Status {
    ask(scene, out, || Ok(Request::PassLead(PlayerId(player))))
}
