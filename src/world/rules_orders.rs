//! From an order of a scene's rules to the command that carries it out. Rules reach only their own
//! zone, and move only the players who are in their own instance.

use ahash::AHashSet;
use tickshard_proto::limits::{ROOM_DATA_BYTES, SEAT_DATA_BYTES};
use tickshard_proto::moves::Point;
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{InstanceId, PlayerId, SeatId, TeamId};
use tickshard_rules::engine::write_data;

use super::command::{Authority, Choice, Command, RightsChange, RoomRequest, Team};
use super::directory::Directory;
use crate::messages::Identity;
use crate::room::Occupant;
use crate::rules::scene::Order;

/// `None` if there is nothing to do.
pub fn command_for(
    directory: &Directory,
    instance: InstanceId,
    order: &Order,
) -> Result<Option<Command>, Refusal> {
    let not_allowed = |detail: &str| Refusal::new(Reason::NotAllowed, detail);
    let open =
        directory.instances.get(instance).map_err(|_| not_allowed("the scene has closed"))?;
    let zone = open.instance.zone;
    let transfer = |player: PlayerId, to, with_team| {
        let session = directory.sessions.get(Identity { zone, player });
        if session.is_none_or(|session| session.place.instance != instance) {
            return Err(Refusal::new(Reason::NotFound, format!("player {player} is not here")));
        }
        let (player, authority) = (Identity { zone, player }, Authority::Rules);
        Ok(Command::Transfer { player, to, with_team, authority })
    };
    let command = match order {
        Order::SendBack { player, team, .. } => transfer(*player, None, *team)?,
        Order::Transfer { player, to, position, team, .. } => {
            let outside = || Refusal::new(Reason::OutOfBounds, "the position is in no scene");
            let position = position.map(|at| Point::round(at.into()).ok_or_else(outside));
            let choice =
                Choice { scene: *to, position: position.transpose()?, ..Choice::default() };
            transfer(*player, Some(choice), *team)?
        }
        Order::SetAttribute { player, key, value, .. } => {
            let change = RightsChange::Attribute(key.clone(), value.clone());
            Command::ChangeRights(Identity { zone, player: *player }, vec![change])
        }
        Order::SetPrivate { player, key, value, .. } => {
            let change = RightsChange::Private(key.clone(), value.clone());
            Command::ChangeRights(Identity { zone, player: *player }, vec![change])
        }
        Order::FormTeam { id, members, .. } => {
            let id = TeamId(*id);
            match (directory.teams.zone(id), members.first()) {
                (Some(other), _) if other != zone => {
                    return Err(not_allowed("a team of another zone has this id"));
                }
                (None, None) => return Ok(None),
                (Some(_), None) => Command::DissolveTeam(id),
                _ if members.len() > Team::MOST_MEMBERS || has_repeats(members.iter()) => {
                    return Err(not_allowed("a team has up to 10 different players"));
                }
                (_, Some(&leader)) => {
                    let (members, mounts) = (members.clone(), Vec::new());
                    Command::SetTeam(id, Team { zone, leader, members, mounts, code: None })
                }
            }
        }
        Order::OpenRoom { seats, .. } if has_repeats(seats.iter().map(|(player, _)| player)) => {
            return Err(not_allowed("a player has one seat in a room"));
        }
        Order::OpenRoom { room_type, seats, data, seat_data, .. } => {
            let write = |whose: &str, data, limit| {
                write_data(data, limit)
                    .map_err(|error| Refusal::new(Reason::TooLarge, format!("{whose}: {error}")))
            };
            let seat_data = seat_data.iter().map(|(player, data)| {
                let seat = seats.iter().position(|(seated, _)| seated == player);
                let seat = seat
                    .ok_or_else(|| not_allowed(&format!("player {player} has data and no seat")))?;
                Ok((
                    SeatId(seat as u16),
                    write(&format!("player {player}"), data, SEAT_DATA_BYTES)?,
                ))
            });
            let seat_data = seat_data.collect::<Result<_, Refusal>>()?;
            let data = write("the room", data, ROOM_DATA_BYTES)?;
            let seats = seats.iter().map(|&(player, side)| Occupant { zone, player, side });
            let (room_type, seats) = (room_type.clone(), seats.collect());
            Command::CreateRoom(RoomRequest {
                room_type,
                seats,
                data,
                seat_data,
                ..RoomRequest::default()
            })
        }
        _ => return Err(not_allowed("this server does not know the order")),
    };
    Ok(Some(command))
}

fn has_repeats<'a>(mut players: impl Iterator<Item = &'a PlayerId>) -> bool {
    let mut seen = AHashSet::new();
    !players.all(|player| seen.insert(player))
}
