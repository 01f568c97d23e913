//! The replies to the commands that only read.

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{PlayerId, RoomId};

use super::command::{
    CommandError, FoundPlayer, InstanceMap, PlayerDetails, Reply, RoomError, RulesReply,
    SearchResult,
};
use super::directory::Directory;
use super::rooms::Seats;
use crate::messages::{Answer, Identity};
use crate::room::Denied;

/// The most players that one host gives for a search.
const MOST_FOUND: usize = 50;

/// Finds the players who have this id in any zone, and then those whose names contain the text in
/// any letter case.
pub fn find_players(
    directory: &Directory,
    seats: &Seats,
    id: PlayerId,
    text: &str,
) -> SearchResult {
    let (text, sessions) = (text.to_lowercase(), &directory.sessions);
    let has_id = |identity: Identity| identity.player == id;
    let online = sessions.iter().filter(|(identity, session)| {
        has_id(*identity) || session.rights.signed.name.to_lowercase().contains(&text)
    });
    let only_seated =
        seats.holders_here().filter(|&seated| has_id(seated) && !sessions.contains(seated));
    let mut found = Vec::from_iter(online.map(|(identity, _)| identity).chain(only_seated));

    // The same players are left out each time, whatever order the hash maps are in.
    let rank = |&identity: &Identity| (!has_id(identity), identity);
    let has_more = found.len() > MOST_FOUND;
    if has_more {
        found.select_nth_unstable_by_key(MOST_FOUND, rank);
        found.truncate(MOST_FOUND);
    }
    found.sort_unstable_by_key(rank);
    let describe = |identity| {
        let session = sessions.get(identity);
        FoundPlayer {
            identity,
            name: session.map(|session| session.rights.signed.name.clone()).unwrap_or_default(),
            instance: session.map(|_| directory.instance_of(identity).instance),
            rooms: rooms_of(seats, identity),
        }
    };
    SearchResult { players: found.into_iter().map(describe).collect(), has_more }
}

pub fn rooms_of(seats: &Seats, player: Identity) -> Vec<RoomId> {
    seats.of(player).map(|address| address.room).collect()
}

/// Adds what the world knows to a shard's answer.
pub fn complete(
    directory: &Directory,
    seats: &Seats,
    answer: Answer,
) -> Result<Reply, CommandError> {
    match answer {
        // A shard reports a player's exit after this answer, so the session is still there.
        Answer::Location { identity, pose, is_dropped } => {
            Ok(Reply::Player(Box::new(PlayerDetails {
                name: directory.sessions[identity].rights.signed.name.clone(),
                instance: directory.instance_of(identity).instance,
                position: pose.position,
                facing: pose.facing,
                is_dropped,
                team: directory.teams.id_of(identity),
                seats: seats.notices(identity),
            })))
        }
        Answer::Map(id, map) => {
            let open = directory.instances.get(id)?;
            Ok(Reply::Map(Box::new(InstanceMap {
                instance: open.instance,
                name: open.settings.name.clone(),
                bounds: [open.settings.ground.bounds.min, open.settings.ground.bounds.max],
                has_walls: open.settings.ground.map.is_some(),
                interest: open.settings.interest.describe(),
                map,
            })))
        }
        Answer::Room(inspection) => Ok(Reply::Inspection(inspection)),
        Answer::Reply(Ok(json)) => Ok(Reply::Rules(RulesReply(json))),
        Answer::Reply(Err(why)) => Err(RoomError::from(Denied::CallRefused(why)).into()),
        Answer::Gone => {
            Err(Refusal::new(Reason::NotFound, "it has just logged out or ended").into())
        }
    }
}
