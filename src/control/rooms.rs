//! `/v1/rooms`. A room in an answer is always read from the store.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickshard_proto::limits::{ARENA_SEATS, ROOM_DATA_BYTES, SEAT_DATA_BYTES};
use tickshard_proto::{RoomId, SeatId, ZoneId};
use utoipa::{IntoParams, ToSchema};

use super::api::Api;
use super::body::{Body, PathId, Query};
use super::problem::Problem;
use super::values::{Id, Limit, ShortText, game_data, turn_page};
use crate::base::account::Account;
use crate::room::{Occupant, PauseState};
use crate::store::records::{Room, RoomSummary};
use crate::store::rooms::{self, RoomFilter, StateFilter};
use crate::world::command::{Command, RoomRequest};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRoom {
    /// The same request with the same key gives the same room, with the seats that it has by then.
    key: Option<ShortText>,
    /// One of the config's room types.
    #[schema(example = "lockstep")]
    r#type: String,
    /// Only clients of this game version may join.
    version: Option<ShortText>,
    /// Any JSON of up to 64 KiB, for an arena's rules or for every client of a lockstep room.
    #[serde(default)]
    data: Value,
    /// Only a type that starts with its first player can open with none.
    #[serde(default)]
    #[schema(max_items = 128)]
    seats: Vec<NewSeat>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `player`")]
struct NewSeat {
    #[schema(default = 1)]
    zone: Option<u32>,
    player: Account,
    #[schema(default = 0)]
    side: Option<u32>,
    /// Any JSON of up to 16 KiB, which goes where the room's does.
    #[serde(default)]
    data: Value,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// For its clients.
    detail: Option<ShortText>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RoomQuery {
    state: Option<StateFilter>,
    order: Option<ListOrder>,
    /// An earlier page's `next`.
    after: Option<Id>,
    limit: Option<Limit>,
}

/// Which come first.
#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ListOrder {
    Oldest,
    Newest,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Rooms)]
pub struct RoomPage {
    rooms: Vec<RoomSummary>,
    /// Null on the last page.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Pause {
    paused: bool,
    /// What is left of the room's budget for pauses.
    left_ms: u64,
}

/// Create a room
///
/// It answers once the room is stored, so the room will get exactly one result.
#[utoipa::path(post, path = "/v1/rooms", request_body = NewRoom, responses((status = 201, description = "The room.", body = Room)))]
pub async fn create_room(
    State(api): State<Api>,
    Body(body): Body<NewRoom>,
) -> Result<impl IntoResponse, Problem> {
    let request = read_request(&api, body).await?;
    let id = api.create_room(request.clone()).await?;
    // The room exists, so a failure to read it must not pass for a refusal.
    let read = api.local.read(move |store| {
        let with_match = |room| Ok((rooms::was_asked_by(store, &room, &request)?, room));
        rooms::get(store, id)?.map(with_match).transpose()
    });
    let (is_as_asked, room) = read.await.ok().flatten().ok_or_else(|| {
        let detail = format!("room {id} was created, but the store cannot be read now");
        Problem::unavailable("timed_out", detail)
    })?;
    if !is_as_asked {
        let detail =
            format!("room {} was created with this key and a different request", room.summary.id);
        return Err(Problem::new(StatusCode::CONFLICT, detail).at("key"));
    }
    Ok((
        StatusCode::CREATED,
        [(header::LOCATION, format!("/v1/rooms/{}", room.summary.id))],
        Json(room),
    ))
}

/// List rooms, in the order of their creation
#[utoipa::path(get, path = "/v1/rooms", params(RoomQuery), responses((status = 200, description = "A page.", body = RoomPage)))]
pub async fn list_rooms(
    State(api): State<Api>,
    Query(asked): Query<RoomQuery>,
) -> Result<Json<RoomPage>, Problem> {
    let limit = Limit::or_default(asked.limit);
    let filter = RoomFilter {
        state: asked.state,
        after: asked.after.map(|id| id.0.try_into().unwrap_or(i64::MAX)),
        newest_first: asked.order == Some(ListOrder::Newest),
        limit: limit + 1,
    };
    let mut rooms = api.local.read(|store| rooms::list(store, filter)).await?;
    Ok(Json(RoomPage { next: turn_page(&mut rooms, limit, |room| &room.id), rooms }))
}

/// Read a room's state and result
#[utoipa::path(get, path = "/v1/rooms/{id}", params(PathId), responses((status = 200, description = "The room.", body = Room)))]
pub async fn read_room(State(api): State<Api>, PathId(id): PathId) -> Result<Json<Room>, Problem> {
    fetch(&api, id).await.map(Json)
}

/// Cancel a room that has no verdict
///
/// The rules of a running arena are asked for a result first, so it may end as finished.
#[utoipa::path(
    delete,
    path = "/v1/rooms/{id}",
    params(PathId),
    request_body = Option<Cancel>,
    responses((status = 200, description = "The room, which has ended.", body = Room)),
)]
pub async fn cancel_room(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<Cancel>,
) -> Result<Json<Room>, Problem> {
    let why = body.detail.map_or_else(|| "the backend cancelled the room".into(), |text| text.0);
    api.send::<()>(Command::CancelRoom(RoomId(id), why)).await?;
    fetch(&api, id).await.map(Json)
}

/// Pause a lockstep room
///
/// The pause lasts until the room is resumed, or its type's budget for pauses is used up.
#[utoipa::path(post, path = "/v1/rooms/{id}/pause", params(PathId), responses((status = 200, description = "The room is paused.", body = Pause)))]
pub async fn pause_room(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<Json<Pause>, Problem> {
    set_paused(&api, id, true).await
}

/// Resume a lockstep room
///
/// This also ends a pause that the players voted for.
#[utoipa::path(delete, path = "/v1/rooms/{id}/pause", params(PathId), responses((status = 200, description = "The room is not paused.", body = Pause)))]
pub async fn resume_room(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<Json<Pause>, Problem> {
    set_paused(&api, id, false).await
}

async fn set_paused(api: &Api, id: u64, is_paused: bool) -> Result<Json<Pause>, Problem> {
    fetch(api, id).await?;
    let state: PauseState = api.send(Command::PauseRoom(RoomId(id), is_paused)).await?;
    Ok(Json(Pause { paused: state.is_paused, left_ms: state.left.as_millis() as u64 }))
}

pub async fn fetch(api: &Api, id: u64) -> Result<Room, Problem> {
    api.local
        .read(move |store| rooms::get(store, RoomId(id)))
        .await?
        .ok_or_else(|| Problem::missing("room", id))
}

async fn read_request(api: &Api, room: NewRoom) -> Result<RoomRequest, Problem> {
    if room.seats.len() > ARENA_SEATS {
        return Err(Problem::invalid("seats", format!("no room has over {ARENA_SEATS} seats")));
    }
    let numbers = api
        .accounts()
        .register(room.seats.iter().map(|seat| seat.player.clone()).collect())
        .await?;
    let (mut seats, mut seat_data) = (Vec::<Occupant>::new(), BTreeMap::new());
    for (index, seat) in room.seats.into_iter().enumerate() {
        let (zone, player) = (ZoneId(seat.zone.unwrap_or(1)), numbers[&seat.player]);
        if seats.iter().any(|other| (other.zone, other.player) == (zone, player)) {
            return Err(Problem::invalid(
                format!("seats[{index}].player"),
                "this player already has a seat in the room",
            ));
        }
        seats.push(Occupant { zone, player, side: seat.side.unwrap_or(0) });
        let data = game_data(&format!("seats[{index}].data"), &seat.data, SEAT_DATA_BYTES)?;
        seat_data.extend((!data.is_empty()).then_some((SeatId(index as u16), data)));
    }
    let [key, version] = [room.key, room.version].map(|text| text.map(|text| text.0));
    let data = game_data("data", &room.data, ROOM_DATA_BYTES)?;
    Ok(RoomRequest {
        key,
        room_type: room.r#type,
        version,
        seats,
        data,
        seat_data,
        ..RoomRequest::default()
    })
}
