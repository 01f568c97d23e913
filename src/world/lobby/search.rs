//! From a client's search to the request that the matchmaker gets. Only what is signed goes into it.

use serde_json::json;
use tickshard_proto::RoomId;
use tickshard_proto::profile::Profile;
use tickshard_proto::wire::{self, Reason, Refusal, search};

use crate::messages::Identity;
use crate::world::command::{Attributes, Entrant, EntryRequest, Goal};
use crate::world::directory::Directory;
use crate::world::rooms::Seats;

/// A player who has so many seats gets no more by itself, so that it cannot fill the server with rooms.
const MOST_SEATS: usize = 3;

pub fn goal(asked: Option<search::Goal>) -> Result<Goal, Refusal> {
    Ok(match asked {
        Some(search::Goal::Queue(name)) => Goal::Queue(name),
        Some(search::Goal::DropIn(name)) => Goal::DropIn(name),
        Some(search::Goal::CreatePublic(name)) => Goal::CreatePublic(name),
        Some(search::Goal::CreatePrivate(name)) => Goal::CreatePrivate(name),
        Some(search::Goal::Room(room)) => Goal::Room(RoomId(room)),
        Some(search::Goal::Code(typed)) => Goal::Code(typed.parse()?),
        None => {
            return Err(Refusal::new(Reason::Malformed, "the search names no queue and no room"));
        }
    })
}

pub fn read(
    directory: &Directory,
    seats: &Seats,
    player: Identity,
    (number, goal): (u32, Goal),
    search: wire::Search,
) -> Result<EntryRequest, Refusal> {
    let mut players = vec![player];
    if let Some(team) = directory.teams.of(player).filter(|_| search.team) {
        if team.leader != player.player {
            return Err(Refusal::new(Reason::NotAllowed, "only the leader searches for the team"));
        }
        players.extend(
            team.identities()
                .filter(|&other| other != player && directory.sessions.contains(other)),
        );
    }
    if let Some(seated) = players.iter().find(|&&one| seats.notices(one).len() >= MOST_SEATS) {
        let detail =
            format!("player {} has {MOST_SEATS} seats, and has to leave one first", seated.player);
        return Err(Refusal::new(Reason::Busy, detail));
    }
    let players = players.into_iter().map(|one| entrant(directory, one)).collect();
    Ok(EntryRequest {
        goal,
        values: search.values.into_iter().collect(),
        players,
        request: Some(number),
    })
}

/// A private attribute counts for the match, and stays out of the seat's data, which others may see.
fn entrant(directory: &Directory, identity: Identity) -> (Entrant, Attributes) {
    let rights = &directory.sessions[identity].rights;
    let Profile { name, mut attributes, .. } = rights.signed.clone().into();
    let data = match name.is_empty() && attributes.is_empty() {
        true => String::new(),
        false => json!({ "name": name, "attrs": attributes }).to_string(),
    };
    attributes.extend(Profile::from(rights.private.clone()).attributes);
    (Entrant { identity, account: rights.account.clone(), data }, attributes)
}
