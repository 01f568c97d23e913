//! Reading requests, so that whatever is wrong with one is a problem that names the field.

use std::fmt::Display;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tickshard_proto::SeatId;
use tickshard_rules::DataError;
use utoipa::IntoParams;

use super::problem::Problem;
use super::values::Id;
use crate::base::account::Account;
use crate::base::text::StrictJson;

/// How long a body may take to arrive. One that trickles in would hold one of a few connections.
const PATIENCE: Duration = Duration::from_secs(30);

/// A JSON object, whatever its content type. A missing body counts as an empty object.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let query = request.uri().query().unwrap_or_default();
        if let Some((key, _)) = form_urlencoded::parse(query.as_bytes()).next() {
            return Err(Problem::invalid(&key, "this route takes a JSON body, and no query"));
        }
        let bytes = read_bytes(request).await?;
        let mut json = match read_json(if bytes.is_empty() { b"null" } else { &bytes })? {
            Value::Null => json!({}),
            object @ Value::Object(_) => object,
            _ => return Err(Problem::invalid("body", "expected a JSON object")),
        };
        make_whole(&mut json);
        serde_path_to_error::deserialize(json).map(Self).map_err(invalid)
    }
}

fn read_json(bytes: &[u8]) -> Result<Value, Problem> {
    let not_json =
        |error: &serde_json::Error| Problem::invalid("body", format!("not JSON: {error}"));
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let StrictJson(json) = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        // A repeated key is the only fault that is not one of syntax.
        if error.inner().is_data() {
            return invalid(error);
        }
        data_too_deep(&error).unwrap_or_else(|| not_json(error.inner()))
    })?;
    reader.end().map_err(|error| not_json(&error))?;
    Ok(json)
}

/// The parser has its own limit on nesting, which a game's data can reach before it is checked.
fn data_too_deep(error: &serde_path_to_error::Error<serde_json::Error>) -> Option<Problem> {
    let path = error.path().to_string();
    let field = &path[..path.find("data")? + "data".len()];
    let is_too_deep = error.inner().to_string().starts_with("recursion limit");
    is_too_deep.then(|| Problem::invalid(field, DataError::TooDeep))
}

async fn read_bytes(request: Request) -> Result<Bytes, Problem> {
    let bytes = tokio::time::timeout(PATIENCE, Bytes::from_request(request, &())).await;
    let bytes = bytes
        .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "it took over 30 s").at("body"))?;
    bytes.map_err(|error| Problem::new(error.status(), error.body_text()).at("body"))
}

/// Turns 2.0 into 2, since JSON has them as one number and a backend in Lua writes the first. An
/// attribute, and a game's own data, keep the types that they are written with.
fn make_whole(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !["attrs", "private", "data"].contains(&key.as_str()))
            .for_each(|(_, value)| make_whole(value)),
        _ => json
            .as_f64()
            .filter(|&number| number == f64::from(number as u32))
            .into_iter()
            .for_each(|number| *json = (number as u32).into()),
    }
}

/// The query of the URL.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
            .map(Self)
            .map_err(invalid)
    }
}

/// The path of a missing or repeated field is that of its parent; its name is only in the message.
fn invalid<E: Display>(error: serde_path_to_error::Error<E>) -> Problem {
    let (path, message) = (error.path().to_string(), error.inner().to_string());
    let named = ["missing field `", "duplicate field `"]
        .iter()
        .find_map(|prefix| message.strip_prefix(prefix)?.split_once('`'));
    let field = named.map_or(path.clone(), |(name, _)| format!("{path}.{name}"));
    Problem::invalid(field.trim_start_matches('.'), message)
}

/// The `{id}` of a path.
#[derive(IntoParams)]
#[into_params(names("id"), parameter_in = Path)]
pub struct PathId(#[param(value_type = Id)] pub u64);

impl<S: Send + Sync> FromRequestParts<S> for PathId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::<String>::from_request_parts(parts, state).await;
        id(&path.map(|Path(text)| text).unwrap_or_default()).map(Self)
    }
}

/// The `{zone}/{id}` of a path.
#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub struct PlayerPath {
    pub zone: u32,
    pub id: Account,
}

impl<S: Send + Sync> FromRequestParts<S> for PlayerPath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::<(String, String)>::from_request_parts(parts, state).await;
        let (zone, player) = path.map(|Path(pair)| pair).unwrap_or_default();
        let zone = Id::read(&zone).and_then(|zone| zone.0.try_into().ok());
        Ok(Self {
            zone: zone.ok_or_else(|| Problem::invalid("zone", "expected a zone's number"))?,
            id: player.parse().map_err(|error| Problem::invalid("id", error))?,
        })
    }
}

/// The `{id}` and `{seat}` of a path.
#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub struct SeatPath {
    #[param(value_type = Id)]
    pub id: u64,
    #[param(value_type = u16, maximum = 65535)]
    pub seat: SeatId,
}

impl<S: Send + Sync> FromRequestParts<S> for SeatPath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::<(String, String)>::from_request_parts(parts, state).await;
        let (room, seat) = path.map(|Path(pair)| pair).unwrap_or_default();
        let seat = Id::read(&seat).and_then(|seat| seat.0.try_into().ok()).map(SeatId);
        Ok(Self {
            id: id(&room)?,
            seat: seat.ok_or_else(|| Problem::invalid("seat", "expected a seat's number"))?,
        })
    }
}

pub fn id(text: &str) -> Result<u64, Problem> {
    Id::read(text)
        .map(|id| id.0)
        .ok_or_else(|| Problem::invalid("id", "expected an id, in decimal"))
}
