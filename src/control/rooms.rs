//! `/v1/rooms`. What they answer with is always what the store has.

use std::io::ErrorKind;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tickshard_proto::limits::ARENA_SEATS;
use tickshard_proto::{PlayerId, RoomId, ZoneId};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};

use super::api::{Api, promise};
use super::body::{Body, PathId, Query};
use super::problem::Problem;
use super::values::{Id, Limit, ShortText, turn_page};
use crate::room::Occupant;
use crate::store::records::{Room, RoomSummary};
use crate::store::{BACKEND_KEY_BYTES, RoomFilter, StateFilter};
use crate::world::{RoomError, RoomRequest};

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
pub struct Listing {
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
pub struct Rooms {
    rooms: Vec<RoomSummary>,
    /// Null on the last page.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Spectator {
    token: String,
}

impl From<RoomError> for Problem {
    fn from(error: RoomError) -> Self {
        match error {
            RoomError::UnknownType(_) => Self::invalid("type", error),
            RoomError::Seats(_) => Self::invalid("seats", error),
            RoomError::NotOpen | RoomError::GalleryFull(_) | RoomError::NoGallery => {
                Self::new(StatusCode::CONFLICT, error).at("id")
            }
            RoomError::Overloaded | RoomError::Busy => Self::unavailable("overloaded", error),
            RoomError::Draining => Self::unavailable("draining", error),
            RoomError::Unstored(_) => Self::unavailable("store", error),
            RoomError::InDoubt(_) => Self::unavailable("timed_out", error),
        }
    }
}

/// Create a room
///
/// It answers once the room is stored, so the room will get exactly one result.
#[utoipa::path(post, path = "/v1/rooms", request_body = NewRoom, responses((status = 201, description = "The room.", body = Room)))]
pub async fn create_room(
    State(api): State<Api>,
    Body(body): Body<NewRoom>,
) -> Result<impl IntoResponse, Problem> {
    create(api, read_request(body)?).await
}

/// Creates a room for a scene's rules, under a key that is too long to be a backend's.
pub async fn create_wanted_room(
    State(api): State<Api>,
    Body(body): Body<NewRoom>,
) -> Result<impl IntoResponse, Problem> {
    let request = read_request(body)?;
    let key = request.key.map(|key| key + &"_".repeat(BACKEND_KEY_BYTES));
    create(api, RoomRequest { key, ..request }).await
}

async fn create(api: Api, request: RoomRequest) -> Result<impl IntoResponse, Problem> {
    // A repeat is answered even by a server that takes no new rooms.
    let earlier = match request.key.clone() {
        Some(key) => api.read(move |store| store.room_with_key(&key)).await?,
        None => None,
    };
    let room = match earlier {
        Some(room) => room,
        None => {
            let ((reply, created), request) = (promise(), request.clone());
            api.ask(|world, _| world.create_room(request, |_, created| reply.send(created)))
                .await?;
            let id = created.get().await??;
            // The room exists, so this must not pass for a refusal.
            fetch(&api, id.0).await.map_err(|_| {
                let detail = format!("room {id} was created, but the store cannot be read now");
                Problem::unavailable("timed_out", detail)
            })?
        }
    };
    if !is_as_asked(&room, &request) {
        let detail =
            format!("room {} was created with this key and a different request", room.outline.id);
        return Err(Problem::new(StatusCode::CONFLICT, detail).at("key"));
    }
    Ok((
        StatusCode::CREATED,
        [(header::LOCATION, format!("/v1/rooms/{}", room.outline.id))],
        Json(room),
    ))
}

/// List rooms, in the order of their creation
#[utoipa::path(get, path = "/v1/rooms", params(Listing), responses((status = 200, description = "A page.", body = Rooms)))]
pub async fn list_rooms(
    State(api): State<Api>,
    Query(asked): Query<Listing>,
) -> Result<Json<Rooms>, Problem> {
    let limit = Limit::or_default(asked.limit);
    let filter = RoomFilter {
        state: asked.state,
        after: asked.after.map(|id| id.0.try_into().unwrap_or(i64::MAX)),
        newest_first: asked.order == Some(ListOrder::Newest),
        limit: limit + 1,
    };
    let mut rooms = api.read(|store| store.rooms(filter)).await?;
    Ok(Json(Rooms { next: turn_page(&mut rooms, limit, |room| &room.id), rooms }))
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
    let why = body.detail.map_or_else(|| "the backend cancelled the room".into(), |it| it.0);
    let (reply, ended) = promise();
    api.ask(move |world, _| world.stop_room(RoomId(id), why, |ended| reply.send(ended))).await?;
    ended.get().await??;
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
    let token = api.ask(move |world, _| world.add_spectator(RoomId(id))).await??;
    Ok((StatusCode::CREATED, Json(Spectator { token })))
}

/// Download a room's replay
///
/// A running room's is up to a second old, with no spectators' delay.
#[utoipa::path(
    get,
    path = "/v1/rooms/{id}/replay",
    params(PathId),
    responses((status = 200, description = "The file.", content_type = "application/octet-stream")),
)]
pub async fn read_replay(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<impl IntoResponse, Problem> {
    let (reply, path) = promise();
    api.replays.call((RoomId(id), Box::new(|path| reply.send(path))));
    let failed = |error| Problem::unavailable("store", error);
    let file = match tokio::fs::File::open(path.get().await?).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(no_replay(&api, id).await);
        }
        file => file.map_err(failed)?,
    };
    let len = file.metadata().await.map_err(failed)?.len();
    let chunks = ReaderStream::with_capacity(file.take(len), 64 * 1024);
    Ok(download(id, len, axum::body::Body::from_stream(chunks)))
}

pub async fn no_replay(api: &Api, id: u64) -> Problem {
    match fetch(api, id).await.map(|room| room.result) {
        Ok(None) => Problem::new(StatusCode::CONFLICT, "the room has no replay so far").at("id"),
        Ok(Some(_)) => Problem::missing("replay of room", id),
        Err(problem) => problem,
    }
}

pub fn download(id: u64, len: u64, replay: axum::body::Body) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, len.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{id}.replay\"")),
    ];
    (headers, replay).into_response()
}

async fn fetch(api: &Api, id: u64) -> Result<Room, Problem> {
    api.read(move |store| store.room(RoomId(id))).await?.ok_or_else(|| Problem::missing("room", id))
}

fn is_as_asked(Room { outline, seats, .. }: &Room, request: &RoomRequest) -> bool {
    let asked = request.seats.iter().map(|seat| (seat.zone.0, seat.player.to_string(), seat.side));
    (&outline.r#type, &outline.version) == (&request.room_type, &request.version)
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
    let [key, version] = [room.key, room.version].map(|text| text.map(|it| it.0));
    Ok(RoomRequest { key, room_type: room.r#type, version, seats })
}
