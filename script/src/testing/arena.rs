//! The steps of an `ArenaTrial`.

use serde_json::Value;
use tickshard_proto::limits::{ARENA_SEATS, INPUT_BYTES};
use tickshard_rules::arena::{EndReason, Presence, Refusal, Trial};
use tickshard_rules::engine::Atlas;
use tickshard_rules::map::Map;

use super::backend;
use crate::arena::ScriptedArena;
use crate::arena::calls::seat;
use crate::data::{Args, Data, Payload, Reply, values};
use crate::instance::Instance;

pub fn start(
    instance: Instance,
    (own, all): (Option<(&str, &Map)>, &Atlas),
    settings: &Value,
    mut options: Data,
) -> Result<Trial<ScriptedArena>, String> {
    let seats = options
        .property::<Vec<Data>>("seats")?
        .into_iter()
        .map(|mut seat| side_and_data(&mut seat));
    let (seats, data): (Vec<_>, _) = (seats.collect::<Result<_, _>>()?, options.property("data")?);
    options.finish()?;
    if seats.len() > ARENA_SEATS {
        return Err(format!("an arena has at most {ARENA_SEATS} seats"));
    }
    // The first map is the room type's own, and the empty name stands for none.
    let others = all.iter().map(|(name, map)| (&**name, map));
    let maps = Vec::from_iter([own.unwrap_or(("", Map::blank()))].into_iter().chain(others));
    Ok(Trial::with_maps(&maps, settings, &data, &seats, |arena| {
        ScriptedArena::start(instance, arena)
    }))
}

pub fn step(trial: &mut Trial<ScriptedArena>, step: &str, args: &mut Args) -> Reply {
    let take_seat = |trial: &Trial<_>, args: &mut Args| seat(&trial.arena, args.take("seat")?);
    Ok(match step {
        "tick" => trial.tick().into(),
        "command" => {
            let (seat, Payload::<INPUT_BYTES>(data)) =
                (take_seat(trial, args)?, args.take("data")?);
            trial.late_command(seat, &data, args.take("lag")?).into()
        }
        "setPresence" => {
            let (seat, name) = (take_seat(trial, args)?, args.take::<String>("presence")?);
            let presence = Presence::from_str_name(&format!("PRESENCE_{}", name.to_uppercase()));
            trial.set_presence(seat, presence.ok_or("there is no such presence")?).into()
        }
        "end" => {
            let name = format!("END_REASON_{}", args.take::<String>("reason")?.to_uppercase());
            trial.end(EndReason::from_str_name(&name).ok_or("there is no such reason")?).into()
        }
        "join" => {
            let mut options: Data = args.take("options")?;
            let replaces =
                options.property::<Option<Data>>("replaces")?.map(|data| seat(&trial.arena, data));
            let (replaces, (side, data)) = (replaces.transpose()?, side_and_data(&mut options)?);
            match trial.join(side, &data, replaces) {
                Ok(seat) => seat.0.into(),
                Err(Refusal::Refused(why)) => return Err(why),
                Err(_) => return Err("the room is locked".into()),
            }
        }
        "events" => {
            let events = trial.events(take_seat(trial, args)?).into_iter();
            Data::list(events.map(|(kind, data)| Data::list(values![kind, Data::Bytes(data)])))
        }
        "result" => trial.result().into(),
        "resultData" => (&trial.result_data()).into(),
        _ => return backend::step(trial.backend(), step, args),
    })
}

fn side_and_data(seat: &mut Data) -> Result<(u32, Value), String> {
    let read = (seat.property::<Option<u32>>("side")?.unwrap_or(0), seat.property("data")?);
    seat.finish().map(|()| read)
}
