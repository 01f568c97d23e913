//! `/v1/rooms`. A room in an answer is always read from the store.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use tickshard_proto::limits::ARENA_SEATS;
use tickshard_proto::{PlayerId, RoomId, ZoneId};
use utoipa::{IntoParams, ToSchema};

use super::api::Api;
use super::body::{Body, PathId, Query};
use super::problem::Problem;
use super::values::{Id, Limit, ShortText, turn_page};
use crate::room::Occupant;
use crate::store::records::{Room, RoomSummary};
use crate::store::rooms::{self, RoomFilter, StateFilter};
use crate::world::command::{Command, RoomRequest};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRoom {
    /// The same request with the same key gives the same room.
    key: Option<ShortText>,
    /// One of the config's room types.
    #[schema(example = "lockstep")]
    r#type: String,
    /// Only clients of this game version may join.
    version: Option<ShortText>,
    #[schema(min_items = 1, max_items = 128)]
    seats: Vec<NewSeat>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `player`")]
struct NewSeat {
    #[schema(default = 1)]
    zone: Option<u32>,
    player: Id,
    #[schema(default = 0)]
    side: Option<u32>,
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
pub struct Spectator {
    token: String,
}

/// Create a room
///
/// It answers once the room is stored, so the room will get exactly one result.
#[utoipa::path(post, path = "/v1/rooms", request_body = NewRoom, responses((status = 201, description = "The room.", body = Room)))]
pub async fn create_room(
    State(api): State<Api>,
    Body(body): Body<NewRoom>,
) -> Result<impl IntoResponse, Problem> {
    let request = read_request(body)?;
    let id = api.create_room(request.clone()).await?;
    // The room exists, so a failure to read it must not pass for a refusal.
    let room = fetch(&api, id.0).await.map_err(|_| {
        let detail = format!("room {id} was created, but the store cannot be read now");
        Problem::unavailable("timed_out", detail)
    })?;
    if !is_as_asked(&room, &request) {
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

/// Let one more spectator in
#[utoipa::path(
    post,
    path = "/v1/rooms/{id}/spectators",
    params(PathId),
    responses((status = 201, description = "Its token.", body = Spectator)),
)]
pub async fn add_spectator(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<impl IntoResponse, Problem> {
    fetch(&api, id).await?;
    let token = api.send(Command::AddSpectator(RoomId(id))).await?;
    Ok((StatusCode::CREATED, Json(Spectator { token })))
}

pub async fn fetch(api: &Api, id: u64) -> Result<Room, Problem> {
    api.local
        .read(move |store| rooms::get(store, RoomId(id)))
        .await?
        .ok_or_else(|| Problem::missing("room", id))
}

fn is_as_asked(Room { summary, seats, .. }: &Room, request: &RoomRequest) -> bool {
    let asked = request.seats.iter().map(|seat| (seat.zone.0, seat.player.to_string(), seat.side));
    (&summary.r#type, &summary.version) == (&request.room_type, &request.version)
        && asked.eq(seats.iter().map(|seat| (seat.zone, seat.player.clone(), seat.side)))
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
    let [key, version] = [room.key, room.version].map(|text| text.map(|text| text.0));
    Ok(RoomRequest { key, room_type: room.r#type, version, seats })
}
