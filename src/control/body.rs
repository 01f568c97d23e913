//! Reading requests, so that whatever is wrong with one is a problem that names the field.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error};
use serde_json::Value;
use tickshard_proto::limits::MESSAGE_BYTES;
use tickshard_proto::{PlayerId, ZoneId};

use super::problem::Problem;
use crate::channel::Identity;

const TEXT_BYTES: usize = 200;

/// A JSON body, whatever its content type. An empty one is an empty object.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes =
            bytes.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
        let json: Value = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes })
            .map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("not JSON: {error}")))?;
        let read = serde_path_to_error::deserialize(json);
        read.map(Self).map_err(|error| Problem::invalid(field_of(&error), error.inner()))
    }
}

/// The path of a missing field is that of its parent; its name is only in the message.
fn field_of(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let (path, message) = (error.path().to_string(), error.inner().to_string());
    match message.strip_prefix("missing field `").and_then(|rest| rest.split_once('`')) {
        Some((name, _)) => format!("{path}.{name}").trim_start_matches('.').into(),
        None => path,
    }
}

/// A 64-bit id: in a body a decimal string, or the `{id}` of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id(pub u64);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = Value::deserialize(deserializer)?.as_str().and_then(|text| text.parse().ok());
        id.map(Self).ok_or_else(|| D::Error::custom("expected a decimal string, as in \"42\""))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let id = Path::from_request_parts(parts, state).await;
        id.map(|Path(id)| Self(id))
            .map_err(|_| Problem::invalid("id", "expected an id, in decimal"))
    }
}

/// The `{zone}/{id}` of a path.
pub struct Who(pub Identity);

impl<S: Send + Sync> FromRequestParts<S> for Who {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::<(String, String)>::from_request_parts(parts, state).await;
        let (zone, player) = path.map(|Path(pair)| pair).unwrap_or_default();
        let zone =
            zone.parse().map_err(|_| Problem::invalid("zone", "expected a zone's number"))?;
        let player =
            player.parse().map_err(|_| Problem::invalid("id", "expected an id, in decimal"))?;
        Ok(Self(Identity { zone: ZoneId(zone), player: PlayerId(player) }))
    }
}

/// A text of 1 to 200 bytes.
pub struct Short(pub String);

impl<'de> Deserialize<'de> for Short {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Some(String::deserialize(deserializer)?)
            .filter(|it| (1..=TEXT_BYTES).contains(&it.len()));
        text.map(Self).ok_or_else(|| D::Error::custom(format!("expected 1 to {TEXT_BYTES} bytes")))
    }
}

/// A game-defined message, as text or as bytes in base64.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `kind`, and `text` or `data`")]
pub struct Message {
    kind: u32,
    text: Option<String>,
    data: Option<String>,
}

impl Message {
    pub fn read(self) -> Result<(u32, Bytes), Problem> {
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
        Ok((self.kind, bytes.into()))
    }
}
