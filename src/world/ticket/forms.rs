//! Deserializers for a ticket's claims. Backends' languages and JWT libraries write the same claim in
//! different forms, and these accept them all.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use serde_json::Value;
use tickshard_proto::profile::Attribute;

/// A time from here on must be in milliseconds: it is the year 2001 in those, and 33,658 in seconds.
const NOT_SECONDS: f64 = 1e12;

/// Reads a time in seconds since 1970.
pub fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let Some(value) = Option::<Value>::deserialize(from)? else { return Ok(None) };
    match number(&value) {
        Some(seconds) if seconds < NOT_SECONDS => Ok(Some(seconds)),
        Some(_) => Err(Error::custom(
            "expected seconds since 1970, and this looks like milliseconds; divide it by 1,000",
        )),
        None => Err(Error::custom("expected seconds since 1970")),
    }
}

pub fn zone<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    let Some(value) = Option::<Value>::deserialize(from)? else { return Ok(None) };
    let whole = number(&value).filter(|&zone| zone == f64::from(zone as u32));
    whole
        .map(|zone| Some(zone as u32))
        .ok_or_else(|| Error::custom("expected a 32-bit whole number"))
}

/// Go and protobuf write an empty text for a player who has no guild.
pub fn guild<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.filter(|guild| !guild.is_empty()))
}

/// PHP and Lua write an empty map as `[]`. An attribute that is null is one that the player lacks.
pub fn attributes<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<BTreeMap<String, Attribute>>, D::Error> {
    let entries = match Value::deserialize(from)? {
        Value::Object(entries) => entries,
        Value::Null => return Ok(None),
        Value::Array(items) if items.is_empty() => return Ok(None),
        _ => return Err(Error::custom("expected an object")),
    };
    let read = |(key, value): (String, Value)| match Attribute::deserialize(value) {
        Ok(attribute) => Ok((key, attribute)),
        Err(_) => {
            Err(Error::custom(format_args!("`{key}` must be a number, a text, true or false")))
        }
    };
    let given = entries.into_iter().filter(|(_, value)| !value.is_null());
    given.map(read).collect::<Result<_, _>>().map(Some)
}

/// Reads one name or a list of them, and skips empty names.
pub fn names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a text, or a list of them")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    let mut names = match Option::deserialize(from)? {
        None => Vec::new(),
        Some(Names::One(name)) => vec![name],
        Some(Names::Many(names)) => names,
    };
    names.retain(|name| !name.is_empty());
    Ok(names)
}

/// Some libraries take every claim as a text, and some languages write 1 as `1.0`.
fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.filter(|number: &f64| number.is_finite())
}
