//! Answers the calls that `api/scene.ts` and `api/characters.ts` make. Where Rust rules get silence or
//! a panic for a mistake, a script gets an error that it can catch.

use prost::Message;
use serde_json::Value;
use tickshard_proto::limits::{
    ARENA_SEATS, MESSAGE_BYTES, PATH_POINTS, PROFILE_BYTES, ROOM_DATA_BYTES, SEAT_DATA_BYTES,
};
use tickshard_proto::wire;
use tickshard_rules::engine::write_data;
use tickshard_rules::scene::{Attribute, Order, Profile, Scene, Target};
use tickshard_rules::{NpcId, PlayerId, Position, SceneId};

use crate::data::{Args, Data, FromData, Payload, Reply, is_integer, object};
use crate::place::{self, Place, speed};

pub fn answer(scene: &mut Scene<'_>, name: &str, args: &mut Args) -> Reply {
    Ok(match name {
        "position" => scene.position(player(scene, args)?).map(Data::whereabouts).into(),
        "hasPlayer" => scene.position(PlayerId(args.take("id")?)).is_some().into(),
        "profile" => scene.profile(player(scene, args)?).map(profile).into(),
        "account" => scene.account(player(scene, args)?).into(),
        "signed" => scene.signed(player(scene, args)?, &args.take::<String>("key")?).into(),
        "playerOf" => {
            scene.player_of(&args.take::<String>("account")?).map(|player| player.0).into()
        }
        "playersNear" => {
            let near = scene.players_near(args.position("centre")?, args.take("radius")?);
            Data::list(near.into_iter().map(|player| player.0))
        }
        "setTopSpeed" => {
            let player = player(scene, args)?;
            let speed =
                args.take_with("speed", |data| data.parse::<Option<_>>()?.map(speed).transpose())?;
            scene.set_top_speed(player, speed).into()
        }
        "tell" => {
            let (player, kind) = (player(scene, args)?, args.take("kind")?);
            scene.tell(player, kind, &args.take::<Payload<MESSAGE_BYTES>>("data")?.0).into()
        }
        "announce" => {
            let (kind, Payload::<MESSAGE_BYTES>(data)) = (args.take("kind")?, args.take("data")?);
            let players: u32 = args.take("players")?;
            args.charge_copies(players as usize, &[]);
            scene.announce(kind, &data).into()
        }
        "spawnNpc" => scene
            .spawn_npc(args.take("profile")?, args.position("position")?, args.take("facing")?)
            .0
            .into(),
        "hasNpc" => scene.npc_position(NpcId(args.take("id")?)).is_some().into(),
        "npcPosition" => {
            scene.npc_position(npc(scene, args.take("npc")?)?).map(Data::whereabouts).into()
        }
        "setProfile" => {
            scene.set_npc_profile(npc(scene, args.take("npc")?)?, args.take("profile")?).into()
        }
        "remove" => scene.remove_npc(npc(scene, args.take("npc")?)?).into(),
        "walk" => {
            let (npc, path): (_, Vec<Position>) =
                (npc(scene, args.take("npc")?)?, args.take("path")?);
            let walks = scene.walk_npc(npc, &path, args.take_with("speed", speed)?);
            let problem =
                || format!("a path has at most {PATH_POINTS} points, all within the scene");
            walks.then_some(Data::Undefined).ok_or_else(problem)?
        }
        "send" => {
            let npc = npc(scene, args.take("npc")?)?;
            scene.send_npc(npc, args.position("to")?, args.take_with("speed", speed)?).into()
        }
        "chase" => {
            let chaser = npc(scene, args.take("npc")?)?;
            let target = match args.take("target")? {
                Data::BigInt(id) => Target::from(present(scene, Data::BigInt(id))?),
                id => npc(scene, id)?.into(),
            };
            scene
                .chase(chaser, target, args.take_with("speed", speed)?, args.take("within")?)
                .into()
        }
        "transfer" | "sendBack" | "setAttribute" | "setPrivate" | "formTeam" | "openRoom" => {
            scene.order(read_order(scene, name, args)?).into()
        }
        "zone" => scene.id().0.0.into(),
        "id" => scene.id().1.0.into(),
        "instance" => scene.instance().0.into(),
        "line" => scene.line().into(),
        _ => return scene.change(name, args)?.map_or_else(|| place::read(scene, name, args), Ok),
    })
}

fn read_order(scene: &Scene<'_>, name: &str, args: &mut Args) -> Result<Order, String> {
    let with_options = |order: Order, mut options: Data| {
        let has_team = options.flag("team")?;
        options.finish().map(|()| if has_team { order.with_team() } else { order })
    };
    match name {
        "transfer" => {
            let (player, to) = (player(scene, args)?, SceneId(args.take("scene")?));
            let mut options: Data = args.take("options")?;
            let at = options.property::<Option<Position>>("position")?;
            let order =
                at.map_or(Order::transfer(player, to), |at| Order::transfer_at(player, to, at));
            with_options(order, options)
        }
        "sendBack" => with_options(Order::send_back(player(scene, args)?), args.take("options")?),
        "formTeam" => {
            let (team, members): (_, Vec<Data>) = (args.take("team")?, args.take("members")?);
            let members: Result<Vec<_>, _> =
                members.into_iter().map(|id| present(scene, id)).collect();
            Ok(Order::form_team(team, members?))
        }
        "openRoom" => open_room(scene, args),
        _ => {
            let (player, key, value) =
                (player(scene, args)?, args.take::<String>("key")?, args.take("value")?);
            // An order waits on the shard, so it is held to the size that the world would take.
            let own = Profile::default()
                .with(&key, Option::clone(&value).unwrap_or(Attribute::Flag(true)));
            fitting(own)?;
            let order =
                if name == "setPrivate" { Order::set_private } else { Order::set_attribute };
            Ok(order(player, key, value))
        }
    }
}

fn open_room(scene: &Scene<'_>, args: &mut Args) -> Result<Order, String> {
    let within = |data: Value, limit| {
        write_data(&data, limit).map(|_| data).map_err(|error| error.to_string())
    };
    let (room_type, listed): (String, Vec<Data>) = (args.take("roomType")?, args.take("seats")?);
    if listed.len() > ARENA_SEATS || room_type.len() > PROFILE_BYTES {
        return Err("no room has so many seats, or such a long type".into());
    }
    let mut seats = Vec::new();
    for mut seat in listed {
        let (player, side) =
            (present(scene, seat.property("player")?)?, seat.property::<Option<u32>>("side")?);
        seats.push((player, side.unwrap_or(0), within(seat.property("data")?, SEAT_DATA_BYTES)?));
        seat.finish()?;
    }
    let order = Order::open_room(room_type, seats.iter().map(|&(player, side, _)| (player, side)));
    let order = order.with_data(within(args.take("data")?, ROOM_DATA_BYTES)?);
    let with_data = seats.into_iter().filter(|(_, _, data)| !data.is_null());
    Ok(with_data.fold(order, |order, (player, _, data)| order.with_seat_data(player, data)))
}

/// An order as `orderOf` takes it.
pub fn order(order: &Order) -> Data {
    let attribute = |name: &str, player: &PlayerId, key: &str, value: &Option<Attribute>| {
        object! { "type": name, "player": player.0, "key": key, "value": value.clone() }
    };
    match order {
        Order::Transfer { player, to, .. } => {
            object! { "type": "transfer", "player": player.0, "scene": to.0 }
        }
        Order::SendBack { player, .. } => object! { "type": "sendBack", "player": player.0 },
        Order::SetAttribute { player, key, value, .. } => {
            attribute("setAttribute", player, key, value)
        }
        Order::SetPrivate { player, key, value, .. } => attribute("setPrivate", player, key, value),
        Order::FormTeam { id, members, .. } => {
            object! { "type": "formTeam", "team": *id, "players": Data::list(members.iter().map(|player| player.0)) }
        }
        Order::OpenRoom { room_type, seats, data, seat_data, .. } => object! {
            "type": "openRoom",
            "roomType": &**room_type,
            "players": Data::list(seats.iter().map(|(player, _)| player.0)),
            "data": data,
            "seatData": Data::list(seats.iter().map(|(player, _)| seat_data.get(player).unwrap_or(&Value::Null))),
        },
        _ => Data::Object(Vec::new()),
    }
}

pub fn player(scene: &Scene<'_>, args: &mut Args) -> Result<PlayerId, String> {
    present(scene, args.take("player")?)
}

fn present(scene: &Scene<'_>, data: Data) -> Result<PlayerId, String> {
    let id = PlayerId(data.parse()?);
    scene.position(id).map(|_| id).ok_or_else(|| format!("player {id} has left"))
}

fn npc(scene: &Scene<'_>, data: Data) -> Result<NpcId, String> {
    let id = NpcId(data.parse()?);
    scene.npc_position(id).map(|_| id).ok_or_else(|| format!("NPC {id} has been removed"))
}

fn profile(profile: Profile) -> Data {
    object! {
        "name": profile.name,
        "attributes": Data::entries(profile.attributes),
        "dropped": profile.dropped,
        "inBattle": profile.in_battle,
    }
}

fn fitting(profile: Profile) -> Result<Profile, String> {
    let fits = wire::Profile::from(profile.clone()).encoded_len() <= PROFILE_BYTES;
    if fits { Ok(profile) } else { Err(format!("a profile has at most {PROFILE_BYTES} bytes")) }
}

impl FromData for Profile {
    fn from_data(mut data: Data) -> Result<Self, String> {
        let mut profile = Self::named(data.property::<Option<String>>("name")?.unwrap_or_default());
        match data.property("attributes")? {
            Data::Undefined => {}
            Data::Object(entries) => {
                for (key, value) in entries {
                    let value = value.parse().map_err(|problem| format!("`{key}`: {problem}"))?;
                    profile.attributes.insert(key.into(), value);
                }
            }
            other => return Err(other.mismatch("an object as `attributes`")),
        }
        fitting(profile)
    }
}

impl FromData for Attribute {
    fn from_data(data: Data) -> Result<Self, String> {
        match data {
            Data::Bool(flag) => Ok(Self::Flag(flag)),
            Data::Text(text) => Ok(Self::Text(text.into())),
            Data::Number(number) if !is_integer(number) => data.parse().map(Self::Number),
            Data::Number(_) | Data::BigInt(_) => data.parse().map(Self::Integer),
            other => Err(other.mismatch("a number, a text, true or false")),
        }
    }
}

/// An integer is a bigint only if a number could not hold it.
impl From<Attribute> for Data {
    fn from(attribute: Attribute) -> Self {
        match attribute {
            Attribute::Integer(integer) if is_integer(integer as f64) => {
                Self::Number(integer as f64)
            }
            Attribute::Integer(integer) => Self::BigInt(integer.into()),
            Attribute::Number(number) => number.into(),
            Attribute::Flag(flag) => flag.into(),
            Attribute::Text(text) => text.into(),
            _ => Self::Undefined,
        }
    }
}
