//! The values that several routes take.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::{Deserializer, Error};
use serde_json::Value;
use tickshard_proto::limits::MESSAGE_BYTES;
use tickshard_rules::engine::write_data;
use utoipa::ToSchema;

use super::problem::Problem;
use crate::config::Within;
use crate::world::command::RoomRequest;

/// The limit is that of a room's key, which is one of these texts.
const TEXT_BYTES: usize = RoomRequest::BACKEND_KEY_BYTES;
const PAGE: usize = 100;

/// A 64-bit number as a decimal string.
#[derive(Clone, Copy, PartialEq, Eq, ToSchema)]
#[schema(value_type = String,  example = "42")]
pub struct Id(pub u64);

impl Id {
    pub fn read(text: &str) -> Option<Self> {
        text.parse().ok().filter(|_| text.len() <= 20 && !text.starts_with('+')).map(Self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = Value::deserialize(deserializer)?.as_str().and_then(Self::read);
        id.ok_or_else(|| D::Error::custom("expected a decimal string, as in \"42\""))
    }
}

/// A text of 1 to 200 bytes.
#[derive(ToSchema)]
#[schema(min_length = 1, max_length = 200)]
pub struct ShortText(pub String);

impl<'de> Deserialize<'de> for ShortText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Some(String::deserialize(deserializer)?)
            .filter(|text| (1..=TEXT_BYTES).contains(&text.len()));
        text.map(Self).ok_or_else(|| D::Error::custom(format!("expected 1 to {TEXT_BYTES} bytes")))
    }
}

/// Writes a game's own JSON as a room takes it, or puts the error down to `field`.
pub fn game_data(field: &str, data: &Value, limit: usize) -> Result<String, Problem> {
    write_data(data, limit).map_err(|error| Problem::invalid(field, error))
}

/// The most items in a page.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[schema(value_type = u32, minimum = 1, maximum = 1000, default = 100)]
pub struct Limit(Within<1, 1000>);

impl Limit {
    pub fn or_default(limit: Option<Self>) -> usize {
        limit.map_or(PAGE, |limit| limit.0.0 as usize)
    }
}

/// Cuts a page down from items that were fetched with one to spare. If there are more, it returns
/// the id that the next page comes after.
pub fn turn_page<T>(items: &mut Vec<T>, limit: usize, id: impl Fn(&T) -> &str) -> Option<String> {
    let has_more = items.len() > limit;
    items.truncate(limit);
    items.last().filter(|_| has_more).map(|last| id(last).into())
}

/// A game-defined message of up to 4 KiB, as `text` or as `data` in base64.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    kind: u32,
    text: Option<String>,
    data: Option<String>,
}

impl Message {
    pub fn read(self) -> Result<(u32, Vec<u8>), Problem> {
        let (field, bytes) = match (self.text, self.data) {
            (Some(_), Some(_)) => {
                return Err(Problem::invalid("data", "give `text` or `data`, not both"));
            }
            (None, Some(data)) => (
                "data",
                BASE64_STANDARD
                    .decode(data)
                    .map_err(|_| Problem::invalid("data", "expected base64"))?,
            ),
            (text, None) => ("text", text.unwrap_or_default().into_bytes()),
        };
        if bytes.len() > MESSAGE_BYTES {
            return Err(Problem::invalid(field, format!("expected at most {MESSAGE_BYTES} bytes")));
        }
        Ok((self.kind, bytes))
    }
}
