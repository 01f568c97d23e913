//! Which part of the world carries out each command.

use tickshard_proto::SceneId;

use super::bars::Bars;
use super::command::{self, Caller, Command, CommandError, Reply, RoomError};
use super::context::Context;
use super::directory::Directory;
use super::matchmaking::Matchmaking;
use super::membership::{Membership, RoomToPlace};
use super::queries;
use super::rooms::Rooms;
use super::transfers::Transfers;
use crate::messages::{Identity, PlayerOrder, ToShard};
use crate::room::{Denied, Request};

/// The parts that take commands.
pub struct Parts<'a> {
    pub cx: &'a mut Context,
    pub directory: &'a mut Directory,
    pub transfers: &'a mut Transfers,
    pub rooms: &'a mut Rooms,
    pub bars: &'a mut Bars,
    pub matchmaking: &'a mut Matchmaking,
    pub membership: &'a mut Membership,
    pub is_draining: bool,
}

/// `None` means that the reply comes later, from that part, a shard or the store.
pub fn dispatch(
    parts: Parts<'_>,
    caller: Caller,
    command: Command,
) -> Result<Option<Reply>, CommandError> {
    let Parts { cx, directory, transfers, rooms, bars, matchmaking, membership, is_draining } =
        parts;
    let done = |()| Some(Reply::Done(()));
    let when_stored = |cx: &mut Context, caller| {
        cx.reply_when_stored(caller);
        None
    };
    Ok(match (command, caller) {
        (Command::Transfer { player, to, with_team, authority }, _) => {
            let held = transfers.order(cx, directory, player, (to, with_team), authority)?;
            Some(Reply::Transfer(held))
        }
        (Command::Tell { player, kind, data }, _) => {
            let order = PlayerOrder::Tell { kind, data: data.into() };
            done(directory.sessions.try_send(&mut cx.shards, player, order)?)
        }
        (Command::ChangeRights(player, changes), _) => {
            done(directory.change_rights(cx, player, changes)?)
        }
        (Command::SetTopSpeed(player, speed), _) => done(directory.sessions.try_send(
            &mut cx.shards,
            player,
            PlayerOrder::TopSpeed(speed),
        )?),
        (Command::Kick { player, detail, bar }, caller) => {
            bars.kick(cx, (&mut directory.sessions, rooms.seats()), player, detail, bar);
            if bar.is_some() { when_stored(cx, caller) } else { done(()) }
        }
        (Command::LiftBar(player), caller) => {
            bars.lift(cx, rooms.seats(), player);
            when_stored(cx, caller)
        }
        (Command::SetTeam(id, team), caller) => {
            directory.set_team(cx, id, team)?;
            when_stored(cx, caller)
        }
        (Command::DissolveTeam(id), caller) => {
            directory.dissolve_team(cx, id)?;
            when_stored(cx, caller)
        }
        (Command::Walls(id), _) => {
            let map = directory.instances.get(id)?.settings.ground.loaded();
            Some(Reply::Walls(command::EncodedWalls(
                map.map(|map| map.walls.clone()).unwrap_or_default(),
            )))
        }
        (Command::CloseInstance(id), _) => done(transfers.close_instance(cx, directory, id)?),
        (Command::Announce { instance, kind, data }, _) => {
            done(directory.instances.announce(cx, instance, kind, data.into())?)
        }
        (Command::CallScene(id, rules_call), Caller::Api(call)) => {
            directory.instances.call(&mut cx.shards, (call, id), rules_call)?;
            None
        }

        (Command::CreateRoom(request), Caller::Rules(origin)) if membership.is_cluster() => {
            membership.place_room(RoomToPlace { request, origin })?;
            None
        }
        (Command::CreateRoom(request), caller) => {
            rooms.create(cx, request, caller, is_draining)?;
            None
        }
        (Command::CancelRoom(id, why), caller) => {
            rooms.cancel(cx, id, why, caller);
            None
        }
        (Command::AddSeat(id, newcomer), Caller::Api(call)) => {
            rooms.add_seat(cx, id, newcomer, call, is_draining)?;
            None
        }
        (Command::FreeSeat(id, seat, player), Caller::Api(call)) => {
            let player = player.map(|Identity { zone, player }| (zone, player));
            rooms.ask(cx, id, Request::Free(seat, player), call)?;
            None
        }
        (Command::MoveRoom(id, step), Caller::Api(call)) => rooms
            .take_move_step(cx, &mut directory.sessions, id, step, call)?
            .then_some(Reply::Done(())),
        (Command::PauseRoom(id, is_paused), Caller::Api(call)) => {
            rooms.ask(cx, id, Request::Pause(is_paused), call)?;
            None
        }
        (Command::CallRoom(id, rules_call), Caller::Api(call)) => {
            rooms.ask(cx, id, Request::Call(rules_call), call)?;
            None
        }
        (Command::AddSpectator(id, seat), Caller::Api(call)) => {
            rooms.add_spectator(cx, id, seat, call)?;
            None
        }
        (Command::Matchmaking(command), Caller::Api(call)) => {
            matchmaking.handle_command(cx, call, command);
            None
        }
        (Command::Flush, caller) => when_stored(cx, caller),
        (Command::Drain { .. }, _) => unreachable!("the world begins a drain itself"),

        (Command::FindPlayers(id, text), _) => {
            Some(Reply::Search(queries::find_players(directory, rooms.seats(), id, &text)))
        }
        (Command::RoomsOf(player), _) => {
            Some(Reply::Rooms(queries::rooms_of(rooms.seats(), player)))
        }
        (Command::ListInstances { after, limit }, _) => {
            let scenes = directory
                .instances
                .after(after)
                .filter(|open| open.instance.scene != SceneId::NONE);
            let page = scenes.take(limit);
            Some(Reply::Instances(page.map(|open| open.details()).collect()))
        }
        (Command::Locate(player), Caller::Api(call)) => {
            directory.sessions.try_send(&mut cx.shards, player, PlayerOrder::Locate(call))?;
            None
        }
        (Command::MapInstance { instance, viewer }, Caller::Api(call)) => {
            let shard = directory.instances.get(instance)?.shard;
            cx.shards.ask(cx.now, shard, ToShard::MapScene { call, instance, viewer })?;
            None
        }
        (Command::InspectRoom(room), _) if rooms.is_arriving(room) => {
            return Err(RoomError::from(Denied::Moving).into());
        }
        (Command::InspectRoom(room), Caller::Api(call)) => {
            cx.shards.ask(cx.now, rooms.shard_of(room)?, ToShard::InspectRoom { call, room })?;
            None
        }
        // Rules hear only of refusals, so no shard is asked a question for them.
        (_, Caller::Rules(_)) => None,
    })
}
