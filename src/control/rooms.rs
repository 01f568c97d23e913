//! `/v1/rooms`.

use std::io::ErrorKind;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::limits::ARENA_SEATS;
use tickshard_proto::{PlayerId, RoomId, ZoneId};
use tokio::io::AsyncReadExt;
use tokio::sync::oneshot;
use tokio_util::io::ReaderStream;

use super::body::{Body, Id, Short};
use super::page::Page;
use super::problem::Problem;
use super::{Api, results};
use crate::room::{Occupant, Stage};
use crate::world::{RoomEntry, RoomError, RoomRequest, RoomState};

const STATES: [&str; 5] = ["waiting", "running", "settling", "finished", "aborted"];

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `reason`, or no body")]
pub struct Stop {
    reason: Option<Short>,
}

impl From<RoomError> for Problem {
    fn from(error: RoomError) -> Self {
        match error {
            RoomError::UnknownType(_) => Self::invalid("type", error),
            RoomError::Seats(_) => Self::invalid("seats", error),
            RoomError::KeyTaken(_) => Self::new(StatusCode::CONFLICT, error).at("key"),
            RoomError::NotFound(id) => Self::missing("room", id.0),
            RoomError::Ended | RoomError::GalleryFull(_) => {
                Self::new(StatusCode::CONFLICT, error).at("id")
            }
            RoomError::Overloaded => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

pub async fn create(
    State(api): State<Api>,
    Body(body): Body<NewRoom>,
) -> Result<impl IntoResponse, Problem> {
    let request = read_request(body)?;
    let room = api.ask(|world, _| world.create_room(request)).await??;
    let location = [(header::LOCATION, format!("/v1/rooms/{}", room.id))];
    Ok((StatusCode::CREATED, location, Json(describe(&room))))
}

pub async fn read(State(api): State<Api>, Id(id): Id) -> Result<Json<Value>, Problem> {
    let room = api.ask(move |world, _| world.room(RoomId(id)).cloned()).await?;
    Ok(Json(describe(&room.ok_or_else(|| Problem::missing("room", id))?)))
}

pub async fn list(State(api): State<Api>, page: Page) -> Result<Json<Value>, Problem> {
    if page.state.as_deref().is_some_and(|state| !STATES.contains(&state)) {
        return Err(Problem::invalid("state", format!("expected one of {}", STATES.join(", "))));
    }
    let listed = api.ask(move |world, _| {
        let wanted = |room: &&RoomEntry| page.state.as_ref().is_none_or(|it| it == state(room));
        page.of("rooms", "id", world.rooms(page.after.map(RoomId)).filter(wanted).map(outline))
    });
    Ok(Json(listed.await?))
}

/// Answers once the room has its result.
pub async fn stop(
    State(api): State<Api>,
    Id(id): Id,
    Body(body): Body<Stop>,
) -> Result<Json<Value>, Problem> {
    let why = body.reason.map_or_else(|| "the backend cancelled the room".into(), |it| it.0);
    let (reply, ended) = oneshot::channel();
    let reply = move |room: &RoomEntry| drop(reply.send(room.clone()));
    api.ask(move |world, _| world.stop_room(RoomId(id), why, reply)).await??;
    Ok(Json(describe(&ended.await.map_err(Problem::busy)?)))
}

pub async fn add_spectator(
    State(api): State<Api>,
    Id(id): Id,
) -> Result<impl IntoResponse, Problem> {
    let token = api.ask(move |world, _| world.add_spectator(RoomId(id))).await??;
    Ok((StatusCode::CREATED, Json(json!({ "token": token }))))
}

/// The file as it is now, also of a room that is running or that the world has forgotten.
pub async fn replay(State(api): State<Api>, Id(id): Id) -> Result<impl IntoResponse, Problem> {
    let (reply, path) = oneshot::channel();
    api.replays.call((RoomId(id), Box::new(|path| drop(reply.send(path)))));
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => Problem::missing("replay of a room", id),
        _ => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error),
    };
    let file = tokio::fs::File::open(path.await.map_err(Problem::busy)?).await.map_err(failed)?;
    let len = file.metadata().await.map_err(failed)?.len();
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, len.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{id}.replay\"")),
    ];
    let chunks = ReaderStream::with_capacity(file.take(len), 64 * 1024);
    Ok((headers, axum::body::Body::from_stream(chunks)))
}

fn read_request(room: NewRoom) -> Result<RoomRequest, Problem> {
    if room.seats.len() > ARENA_SEATS {
        return Err(Problem::invalid("seats", format!("no room has over {ARENA_SEATS} seats")));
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

fn state(room: &RoomEntry) -> &'static str {
    STATES[match &room.state {
        RoomState::Open(Stage::Waiting) => 0,
        RoomState::Open(Stage::Running) => 1,
        RoomState::Open(Stage::Settling) => 2,
        RoomState::Ended(result) if result.verdict.is_some() => 3,
        RoomState::Ended(_) => 4,
    }]
}

/// What a list has of a room: no token, and nothing that grows with its seats.
fn outline(room: &RoomEntry) -> Value {
    json!({
        "id": room.id.to_string(),
        "key": room.request.key,
        "type": room.request.room_type,
        "version": room.request.version,
        "state": state(room),
    })
}

fn describe(room: &RoomEntry) -> Value {
    let seats = room.request.seats.iter().zip(&room.tokens).map(|(seat, token)| {
        json!({ "zone": seat.zone.0, "player": seat.player.to_string(), "side": seat.side, "token": token })
    });
    let mut json = outline(room);
    json["seats"] = seats.collect();
    json["result"] = match &room.state {
        RoomState::Open(_) => Value::Null,
        RoomState::Ended(result) => results::describe(result, &room.request.seats),
    };
    json
}
