//! `POST /v1/rooms` and `GET /v1/rooms/{id}`.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::limits::SEATS;
use tickshard_proto::{PlayerId, RoomId, ZoneId};

use super::Api;
use super::body::{Body, Id, Short};
use super::problem::Problem;
use crate::room::{Occupant, RoomResult, Stage};
use crate::stats::label;
use crate::world::{RoomEntry, RoomError, RoomRequest, RoomState};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `type` and `seats`")]
pub struct NewRoom {
    key: Option<Short>,
    r#type: String,
    version: Option<Short>,
    seats: Vec<NewSeat>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `player`")]
struct NewSeat {
    zone: Option<u32>,
    player: Id,
    side: Option<u32>,
}

pub async fn create(
    State(api): State<Api>,
    Body(body): Body<NewRoom>,
) -> Result<impl IntoResponse, Problem> {
    let request = read_request(body)?;
    let created = api.ask(|world, _| world.create_room(request)).await?;
    let room = created.map_err(|error| match error {
        RoomError::UnknownType(_) => Problem::invalid("type", error),
        RoomError::KeyTaken(_) => Problem::new(StatusCode::CONFLICT, error).at("key"),
        RoomError::Overloaded => Problem::new(StatusCode::SERVICE_UNAVAILABLE, error),
    })?;
    let location = [(header::LOCATION, format!("/v1/rooms/{}", room.id))];
    Ok((StatusCode::CREATED, location, Json(describe(&room))))
}

pub async fn read(State(api): State<Api>, Id(id): Id) -> Result<Json<Value>, Problem> {
    let room = api.ask(move |world, _| world.room(RoomId(id)).cloned()).await?;
    Ok(Json(describe(&room.ok_or_else(|| Problem::missing("room", id))?)))
}

fn read_request(room: NewRoom) -> Result<RoomRequest, Problem> {
    if !(1..=SEATS).contains(&room.seats.len()) {
        return Err(Problem::invalid("seats", format!("expected 1 to {SEATS} seats")));
    }
    let mut seats: Vec<Occupant> = Vec::new();
    for (index, seat) in room.seats.into_iter().enumerate() {
        let (zone, player) = (ZoneId(seat.zone.unwrap_or(1)), PlayerId(seat.player.0));
        if seats.iter().any(|other| (other.zone, other.player) == (zone, player)) {
            return Err(Problem::invalid(
                format!("seats[{index}].player"),
                "this player already has a seat in the room",
            ));
        }
        seats.push(Occupant { zone, player, side: seat.side.unwrap_or(0) });
    }
    let [key, version] = [room.key, room.version].map(|text| text.map(|it| it.0));
    Ok(RoomRequest { key, room_type: room.r#type, version, seats })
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
