//! `POST /v1/rooms` and `GET /v1/rooms/{id}`.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::limits::SEATS;
use tickshard_proto::{PlayerId, RoomId, ZoneId};

use super::Api;
use super::problem::Problem;
use crate::room::{Occupant, RoomResult, Stage};
use crate::stats::label;
use crate::world::{RoomEntry, RoomError, RoomRequest, RoomState};

const TEXT_BYTES: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `type` and `seats`")]
struct NewRoom {
    key: Option<String>,
    r#type: String,
    version: Option<String>,
    seats: Vec<NewSeat>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `player`")]
struct NewSeat {
    zone: Option<u32>,
    player: Value,
    side: Option<u32>,
}

pub async fn create(
    State(api): State<Api>,
    body: Result<Bytes, BytesRejection>,
) -> Result<impl IntoResponse, Problem> {
    let body = body.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
    let request = read_request(&body)?;
    let created = api.ask(|world| world.create_room(request).cloned()).await?;
    let room = created.map_err(|error| match error {
        RoomError::UnknownType(_) => Problem::invalid("type", error),
        RoomError::KeyTaken(_) => Problem::new(StatusCode::CONFLICT, error).at("key"),
        RoomError::Overloaded => Problem::new(StatusCode::SERVICE_UNAVAILABLE, error),
    })?;
    let location = [(header::LOCATION, format!("/v1/rooms/{}", room.id))];
    Ok((StatusCode::CREATED, location, Json(describe(&room))))
}

pub async fn read(
    State(api): State<Api>,
    id: Result<Path<u64>, PathRejection>,
) -> Result<Json<Value>, Problem> {
    let Path(id) = id.map_err(|_| Problem::invalid("id", "expected a room's id, in decimal"))?;
    let room = api.ask(move |world| world.room(RoomId(id)).cloned()).await?;
    let missing = || Problem::new(StatusCode::NOT_FOUND, format!("there is no room {id}")).at("id");
    Ok(Json(describe(&room.ok_or_else(missing)?)))
}

fn read_request(body: &[u8]) -> Result<RoomRequest, Problem> {
    let json: Value = serde_json::from_slice(body)
        .map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("not JSON: {error}")))?;
    let room: NewRoom = serde_path_to_error::deserialize(json)
        .map_err(|error| Problem::invalid(field_of(&error), error.inner()))?;

    for (field, text) in [("key", &room.key), ("version", &room.version)] {
        if text.as_ref().is_some_and(|text| !(1..=TEXT_BYTES).contains(&text.len())) {
            return Err(Problem::invalid(field, format!("expected 1 to {TEXT_BYTES} bytes")));
        }
    }
    if !(1..=SEATS).contains(&room.seats.len()) {
        return Err(Problem::invalid("seats", format!("expected 1 to {SEATS} seats")));
    }
    let mut seats: Vec<Occupant> = Vec::new();
    for (index, seat) in room.seats.into_iter().enumerate() {
        let invalid = |detail: &str| Problem::invalid(format!("seats[{index}].player"), detail);
        let player = seat.player.as_str().and_then(|text| text.parse().ok()).map(PlayerId);
        let player = player.ok_or_else(|| invalid("expected a decimal string, as in \"42\""))?;
        let zone = ZoneId(seat.zone.unwrap_or(1));
        if seats.iter().any(|other| (other.zone, other.player) == (zone, player)) {
            return Err(invalid("this player already has a seat in the room"));
        }
        seats.push(Occupant { zone, player, side: seat.side.unwrap_or(0) });
    }
    Ok(RoomRequest { key: room.key, room_type: room.r#type, version: room.version, seats })
}

/// The path of a missing field is that of its parent; its name is only in the message.
fn field_of(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let (path, message) = (error.path().to_string(), error.inner().to_string());
    match message.strip_prefix("missing field `").and_then(|rest| rest.split_once('`')) {
        Some((name, _)) => format!("{path}.{name}").trim_start_matches('.').into(),
        None => path,
    }
}

fn describe(room: &RoomEntry) -> Value {
    let seats = room.request.seats.iter().zip(&room.tokens).map(|(seat, token)| {
        json!({ "zone": seat.zone.0, "player": seat.player.to_string(), "side": seat.side, "token": token })
    });
    let (state, result) = match &room.state {
        RoomState::Open(Stage::Waiting) => ("waiting", None),
        RoomState::Open(Stage::Running) => ("running", None),
        RoomState::Open(Stage::Settling) => ("settling", None),
        RoomState::Ended(result) if result.verdict.is_some() => ("finished", Some(result)),
        RoomState::Ended(result) => ("aborted", Some(result)),
    };
    json!({
        "id": room.id.to_string(),
        "key": room.request.key,
        "type": room.request.room_type,
        "version": room.request.version,
        "state": state,
        "seats": seats.collect::<Vec<_>>(),
        "result": result.map(|result| describe_result(result)),
    })
}

fn describe_result(result: &RoomResult) -> Value {
    let seats = result.seats.iter().map(|seat| {
        json!({
            "presence": label(seat.presence.as_str_name(), "PRESENCE_"),
            "report": seat.report.as_ref().map(|report| BASE64_STANDARD.encode(report)),
        })
    });
    let verdict = result.verdict.as_ref().map(|verdict| {
        json!({
            "agreement": label(verdict.agreement().as_str_name(), "AGREEMENT_"),
            "report": BASE64_STANDARD.encode(&verdict.result),
            "dissenters": verdict.dissenters,
        })
    });
    json!({
        "reason": label(result.end.reason().as_str_name(), "END_REASON_"),
        "detail": result.end.detail,
        "frames": result.frames,
        "verdict": verdict,
        "seats": seats.collect::<Vec<_>>(),
    })
}
