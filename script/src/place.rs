//! What arenas and scenes have in common: time, settings, the map and the backend. `api/place.ts` and
//! `api/map.ts` make these calls.

use std::time::Duration;

use serde_json::Value;
use tickshard_rules::Position;
use tickshard_rules::arena::Arena;
use tickshard_rules::backend::{BackendError, Event, Question, QuestionId};
use tickshard_rules::map::{Object, Terrain};
use tickshard_rules::scene::Scene;

use crate::data::{Args, Data, Reply, object};

/// The methods that an arena and a scene both have.
pub trait Place {
    fn time(&self) -> Duration;
    fn settings(&self) -> &Value;
    fn map(&self) -> &Terrain;
    /// Answers a call that changes the place, if it is one that both kinds take.
    fn change(&mut self, name: &str, args: &mut Args) -> Result<Option<Data>, String>;
}

macro_rules! place {
    ($place:ty) => {
        impl Place for $place {
            fn time(&self) -> Duration {
                <$place>::time(self)
            }

            fn settings(&self) -> &Value {
                <$place>::settings(self)
            }

            fn map(&self) -> &Terrain {
                <$place>::map(self)
            }

            fn change(&mut self, name: &str, args: &mut Args) -> Result<Option<Data>, String> {
                let door = |exists: bool| exists.then_some(Data::Undefined).ok_or(NO_DOOR);
                Ok(Some(match name {
                    "random" => self.random(args.take("bound")?).into(),
                    "randomPlace" => self.random_place().into(),
                    "randomPlaceNear" => self
                        .random_place_near(args.position("centre")?, args.take("radius")?)
                        .into(),
                    "findPath" => {
                        let (from, to) = (args.position("from")?, args.position("to")?);
                        self.find_path(from, to, args.take("token")?).into()
                    }
                    "shutDoor" => door(self.shut_door(&args.take::<String>("door")?))?,
                    "openDoor" => door(self.open_door(&args.take::<String>("door")?))?,
                    "emit" => {
                        let (kind, key): (String, String) = (args.take("kind")?, args.take("key")?);
                        sent(self.emit(&kind, &key, &args.take("data")?))?.is_some().into()
                    }
                    "ask" => {
                        let asked = self.ask(&args.take::<String>("kind")?, &args.take("data")?);
                        sent(asked)?.map(|QuestionId(id)| id as f64).into()
                    }
                    _ => return Ok(None),
                }))
            }
        }
    };
}

place!(Arena);
place!(Scene<'_>);

const NO_DOOR: &str = "the map has no such door";

/// Answers a call that only reads the place. This is the last resort for any name.
pub fn read(place: &impl Place, name: &str, args: &mut Args) -> Reply {
    let map = place.map();
    let objects = || (0..).zip(map.objects());
    Ok(match name {
        "time" => place.time().into(),
        "settings" => place.settings().into(),
        "extent" => Data::list(map.extent()),
        "nearest" => map.nearest(args.position("position")?).into(),
        "isClear" => map.is_clear(args.position("from")?, args.position("to")?).into(),
        "objects" => {
            let class: Option<String> = args.take("class")?;
            let is_wanted = |object: &Object| {
                class.as_ref().is_none_or(|class| class.eq_ignore_ascii_case(&object.class))
            };
            Data::list(objects().filter(|(_, object)| is_wanted(object)).map(map_object))
        }
        "object" => {
            let name: String = args.take("name")?;
            objects()
                .find(|(_, object)| object.name.eq_ignore_ascii_case(&name))
                .map(map_object)
                .into()
        }
        "contains" => {
            let object = map.objects().get(args.take::<u32>("object")? as usize);
            object.ok_or("the map has no such object")?.contains(args.position("position")?).into()
        }
        "doors" => Data::list(map.door_names().iter().cloned()),
        "isShut" => map.is_shut(&args.take::<String>("door")?).into(),
        _ => return Err("this cannot be called here".into()),
    })
}

/// Being overloaded is no mistake of the script's, so that alone is not thrown.
fn sent<T>(outcome: Result<T, BackendError>) -> Result<Option<T>, String> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(BackendError::Overloaded) => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

fn map_object((index, object): (u32, &Object)) -> Data {
    object! {
        "index": index,
        "name": &*object.name,
        "class": &*object.class,
        "layer": &*object.layer,
        "position": object.position,
        "outline": Data::list(object.outline.iter().copied()),
        "properties": Data::entries(object.properties.clone()),
    }
}

/// A speed that is too low would stop nobody with an error, and move nobody either.
pub fn speed(data: Data) -> Result<f32, String> {
    let problem = data.mismatch("a speed of at least 0.01");
    data.parse().ok().filter(|&speed| speed >= 0.01).ok_or(problem)
}

pub fn path(path: Option<&[Position]>) -> Data {
    path.map(|path| Data::list(path.iter().copied())).into()
}

pub fn event(event: &Event) -> Data {
    object! { "kind": &*event.kind, "key": &*event.key, "data": &event.data }
}

pub fn question(question: &Question) -> Data {
    object! { "id": question.id.0 as f64, "kind": &*question.kind, "data": &question.data }
}

pub fn backend_error(error: &BackendError) -> Data {
    let reason = match error {
        BackendError::Overloaded => "overloaded",
        BackendError::Duplicate => "duplicate",
        BackendError::TimedOut => "timed_out",
        _ => "failed",
    };
    object! { "reason": reason, "message": error.to_string() }
}

pub fn answer(answer: Result<Value, BackendError>) -> Data {
    answer.map_or_else(
        |error| object! { "error": backend_error(&error) },
        |data| object! { "data": &data },
    )
}

/// Reads what the entry `called` has returned, which is undefined if the script has no `called`.
pub fn call_reply(mut returned: Data) -> Result<Value, String> {
    if returned == Data::Undefined {
        return Err("these rules take no calls, since they have no `called`".into());
    }
    match returned.property::<Option<String>>("refused")? {
        Some(why) => Err(why),
        None => returned.property("reply"),
    }
}
