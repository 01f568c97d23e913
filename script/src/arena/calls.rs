//! Answers the calls that `api/arena.ts` and `api/entity.ts` make. Where Rust rules get silence or a
//! panic for a mistake, a script gets an error that it can catch.

use tickshard_proto::limits::PAYLOAD_BYTES;
use tickshard_proto::state::ROOM_KIND;
use tickshard_rules::arena::{
    Act, Arena, Audience, Entity, Hit, Holder, Movement, Player, Relevance, Shape, SpatialIndex,
    Spawn, Targets,
};
use tickshard_rules::{EntityId, SeatId};

use super::fields::Declarations;
use crate::data::{Args, Data, FromData, Payload, Reply, object};
use crate::place::{self, Place, speed};

/// Bullets fly outside the script's budget, so their number has a limit of its own.
const MAX_BULLETS: usize = 10_000;

const RELEVANCES: [(&str, Relevance); 5] = [
    ("near", Relevance::Near),
    ("always", Relevance::Always),
    ("own_side", Relevance::OwnSide),
    ("hidden", Relevance::Hidden),
    ("private", Relevance::Private),
];
const TARGETS: [(&str, Targets); 2] = [("enemies", Targets::Enemies), ("all", Targets::All)];
const INDEXES: [(&str, SpatialIndex); 2] =
    [("grid", SpatialIndex::Grid), ("quadtree", SpatialIndex::Quadtree)];

/// Answers any call.
pub fn change(
    arena: &mut Arena,
    declarations: &Declarations,
    name: &str,
    args: &mut Args,
) -> Reply {
    let id = |arena: &Arena, args: &mut Args| entity(arena, args).map(Entity::id);
    Ok(match name {
        "moveTo" => arena.move_to(id(arena, args)?, args.position("position")?).into(),
        "teleport" => arena.teleport(id(arena, args)?, args.position("position")?).into(),
        "turn" => arena.turn(id(arena, args)?, args.take("facing")?).into(),
        "set" => {
            let (holder, field) = (holder(arena, args)?, declarations.field(args.take("field")?)?);
            field.set(arena, holder, args.take("value")?)?.into()
        }
        "spawn" => arena.spawn(spawn(arena, args)?).0.into(),
        "despawn" => arena.despawn(id(arena, args)?).into(),
        "setShape" => arena.set_shape(id(arena, args)?, args.take("shape")?).into(),
        "setRelevance" => {
            arena.set_relevance(id(arena, args)?, args.word("relevance", &RELEVANCES)?).into()
        }
        "send" => arena
            .send(id(arena, args)?, args.position("to")?, args.take_with("speed", speed)?)
            .into(),
        "chase" => {
            let (chaser, target) = (id(arena, args)?, id(arena, args)?);
            arena
                .chase(chaser, target, args.take_with("speed", speed)?, args.take("within")?)
                .into()
        }
        "halt" => arena.halt(id(arena, args)?).into(),
        "control" => {
            let seat = args.take_with("seat", |data| seat(arena, data))?;
            arena.control(seat, id(arena, args)?, args.take("byClient")?).into()
        }
        "setView" => arena.set_view(args.take("radius")?, args.word("index", &INDEXES)?).into(),
        "setBounds" => arena.set_bounds(args.position("low")?, args.position("high")?).into(),
        "addWall" => arena.add_wall(args.position("low")?, args.position("high")?).into(),
        "setMap" if !arena.time().is_zero() || arena.entities().next().is_some() => {
            return Err("the map has to be set in `start`, before any spawn".into());
        }
        "setMap" => {
            arena.set_map(&args.take::<String>("name")?).map_err(|error| error.to_string())?.into()
        }
        "launch" if arena.bullets() >= MAX_BULLETS => {
            return Err(format!("an arena has {MAX_BULLETS} bullets in flight at most"));
        }
        "launch" => {
            let (act, bullet, velocity) =
                (act(arena, args)?, id(arena, args)?, args.position("velocity")?);
            arena
                .launch(
                    act,
                    bullet,
                    velocity,
                    args.take("seconds")?,
                    args.word("targets", &TARGETS)?,
                )
                .into()
        }
        "claim" => arena.claim(act(arena, args)?, id(arena, args)?, args.take("reach")?).into(),
        "tell" => {
            let (audience, kind) =
                (args.take_with("audience", |data| audience(arena, data))?, args.take("kind")?);
            let Payload::<PAYLOAD_BYTES>(data) = args.take("data")?;
            let copies = if let Audience::Seat(_) = audience { 1 } else { arena.seats().len() };
            args.charge_copies(copies, &data);
            arena.tell(audience, kind, &data).into()
        }
        "setLocked" => arena.set_locked(args.take("locked")?).into(),
        "publish" => arena.publish(&args.take("data")?).map_err(|error| error.to_string())?.into(),
        "finish" => arena.finish(&args.take::<Payload<PAYLOAD_BYTES>>("result")?.0).into(),
        "setResultData" => {
            arena.set_result_data(&args.take("data")?).map_err(|error| error.to_string())?.into()
        }
        _ => {
            return arena
                .change(name, args)?
                .map_or_else(|| read(arena, declarations, name, args), Ok);
        }
    })
}

/// Answers the calls that change nothing.
pub fn read(arena: &Arena, declarations: &Declarations, name: &str, args: &mut Args) -> Reply {
    Ok(match name {
        "position" => Data::whereabouts(entity(arena, args)?.position()),
        "facing" => ((f64::from(entity(arena, args)?.facing()) * 10.0).round() / 10.0).into(),
        "get" => {
            let holder = holder(arena, args)?;
            declarations.field(args.take("field")?)?.get(arena, holder)
        }
        "owner" => entity(arena, args)?.owner().map(|seat| seat.0).into(),
        "side" => entity(arena, args)?.side().into(),
        "exists" => arena.entity(EntityId(args.take("id")?)).is_some().into(),
        "entities" => of_kind(arena.entities(), args)?,
        "near" => of_kind(arena.near(args.position("centre")?, args.take("radius")?), args)?,
        "sees" => arena
            .sees(args.take_with("seat", |data| seat(arena, data))?, entity(arena, args)?.id())
            .into(),
        "shoot" => {
            let (act, from, to) = (act(arena, args)?, args.position("from")?, args.position("to")?);
            arena.shoot(act, from, to, args.word("targets", &TARGETS)?).map(hit).into()
        }
        "id" => arena.id().0.into(),
        "key" => arena.key().into(),
        "data" => arena.data().into(),
        "step" => (1.0 / f64::from(arena.step()).recip().round()).into(),
        "seats" => Data::list(arena.seats().map(|seat| seat.0)),
        "player" => occupant(arena.player(args.take_with("seat", |data| seat(arena, data))?)),
        "mapName" => arena.map_name().into(),
        _ => return place::read(arena, name, args),
    })
}

pub fn occupant(player: &Player) -> Data {
    object! {
        "zone": player.zone.0,
        "id": player.player.0,
        "account": &*player.account,
        "side": player.side,
        "presence": player.presence,
        "loadout": player.loadout.as_deref(),
        "data": &player.data,
    }
}

pub fn hit(hit: Hit) -> Data {
    object! { "entity": hit.entity.map(|entity| entity.0), "position": hit.position }
}

pub fn seat(arena: &Arena, data: Data) -> Result<SeatId, String> {
    let number: u32 = data.parse()?;
    let seat = arena.seats().nth(number as usize);
    seat.ok_or_else(|| {
        format!("there is no seat {number}, since the room has {}", arena.seats().len())
    })
}

fn living(arena: &Arena, data: Data) -> Result<&Entity, String> {
    let id = data.parse()?;
    arena.entity(EntityId(id)).ok_or_else(|| format!("entity {id} is gone"))
}

fn entity<'a>(arena: &'a Arena, args: &mut Args) -> Result<&'a Entity, String> {
    living(arena, args.take("entity")?)
}

fn of_kind<'a>(entities: impl IntoIterator<Item = &'a Entity>, args: &mut Args) -> Reply {
    let kind: Option<u32> = args.take("kind")?;
    let wanted =
        entities.into_iter().filter(|entity| kind.is_none_or(|kind| entity.kind() == kind));
    Ok(Data::list(wanted.map(|entity| entity.id().0)))
}

/// This is an entity's id, or a side and a seat of which one at most is given.
fn holder(arena: &Arena, args: &mut Args) -> Result<Holder, String> {
    Ok(match args.take("holder")? {
        pair @ Data::List(_) => match pair.parse()? {
            (Some(side), _) => Holder::Side(side),
            (None, Some(number)) => Holder::Seat(seat(arena, number)?),
            (None, None) => Holder::Room,
        },
        id => Holder::Entity(living(arena, id)?.id()),
    })
}

/// This is the actor's id, which the seat, the number and the timing of a command may follow.
fn act(arena: &Arena, args: &mut Args) -> Result<Act, String> {
    let mut parts = Args::default();
    args.take::<Vec<Data>>("act")?.into_iter().for_each(|part| parts.push(part));
    let now = arena.act(entity(arena, &mut parts)?.id());
    let Some(number) = parts.take("seat")? else { return Ok(now) };
    let command = (seat(arena, number)?, parts.take("command")?);
    let [seen, made, unlimited, target] = [(); 4].map(|()| parts.take("timing"));
    Ok(now.in_command(command, [seen?, made?, unlimited?, target?]))
}

fn audience(arena: &Arena, mut data: Data) -> Result<Audience, String> {
    if !matches!(data, Data::Object(_)) {
        data.word(&[("all", Audience::All)])
    } else if let Some(side) = data.property("side")? {
        Ok(Audience::Side(side))
    } else if let Some(seen) = data.property("seeing")? {
        Ok(Audience::Seeing(living(arena, seen)?.id()))
    } else {
        seat(arena, data.property("seat")?).map(Audience::Seat)
    }
}

fn spawn(arena: &Arena, args: &mut Args) -> Result<Spawn, String> {
    let kind = Some(args.take("kind")?)
        .filter(|&kind| kind != ROOM_KIND)
        .ok_or("that kind is the room's")?;
    let (spawn, mut options) =
        (Spawn::new(kind, args.position("position")?), args.take::<Data>("options")?);
    let mut spawn = spawn.shape(options.property("shape")?);
    if let Some(owner) = options.property("owner")? {
        spawn = spawn.owner(seat(arena, owner)?);
    }
    if let Some(side) = options.property("side")? {
        spawn = spawn.side(side);
    }
    if let Some(relevance) = options.property::<Option<Data>>("relevance")? {
        spawn = spawn.relevance(relevance.word(&RELEVANCES)?);
    }
    if options.flag("flying")? {
        spawn = spawn.flying();
    }
    options.finish().map(|()| spawn)
}

impl FromData for Shape {
    fn from_data(mut data: Data) -> Result<Self, String> {
        if data == Data::Undefined {
            return Ok(Self::None);
        }
        match (data.property("sphere")?, data.property("box")?) {
            (Some(radius), None) => Ok(Self::Sphere(radius)),
            (None, Some(half)) => Ok(Self::Box(half)),
            _ => Err("expected { sphere: radius } or { box: { x, y, z } }".into()),
        }
    }
}

impl FromData for Movement {
    fn from_data(mut data: Data) -> Result<Self, String> {
        if data == Data::Undefined {
            return Ok(Self::Rules);
        }
        Ok(Self::client(data.property("speed")?, data.property("verticalSpeed")?))
    }
}
