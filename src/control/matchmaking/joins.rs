//! `/v1/joins` and `/v1/listings`: drop-in and private rooms.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickshard_proto::RoomId;
use tickshard_rules::engine::read_data;
use utoipa::{IntoParams, ToSchema};

use super::fetch_new;
use super::players::{NewEntrant, read_request};
use crate::control::api::Api;
use crate::control::body::{Body, Query};
use crate::control::problem::Problem;
use crate::control::values::{Id, Limit};
use crate::store::records::Entry;
use crate::world::command::{
    CommandError, Entered, EntryState, Field, Goal, ListedRoom, MatchCommand, RoomPage, RoomQuery,
    Values,
};

/// It has exactly one of `drop_in`, `create_public`, `create_private`, `room` and `code`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// These get seats on one side.
    #[schema(min_items = 1, max_items = 10)]
    players: Vec<NewEntrant>,
    /// A room type. It joins the fullest public room that has space, and else opens one.
    #[schema(example = "lockstep")]
    drop_in: Option<String>,
    /// A room type.
    create_public: Option<String>,
    /// A room type. The answer has the room's `code`.
    create_private: Option<String>,
    /// A public room.
    room: Option<Id>,
    /// A private room's code, as a player has typed it.
    code: Option<String>,
    /// Those of the type's `equal` that the players' `attrs` do not have.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    values: Values,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListingQuery {
    #[param(example = "lockstep")]
    r#type: String,
    /// An earlier page's `next`.
    after: Option<Id>,
    limit: Option<Limit>,
}

#[derive(Serialize, ToSchema)]
pub struct Listings {
    rooms: Vec<Listing>,
    /// Null on the last page.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Listing {
    room: String,
    values: BTreeMap<String, String>,
    players: u32,
    seats: u32,
    /// The room takes nobody now.
    locked: bool,
    /// What its rules have published.
    published: Value,
}

/// Get seats in a drop-in or private room
///
/// It answers once the players have their seats. The room has their tokens.
#[utoipa::path(post, path = "/v1/joins", request_body = Join, responses((status = 201, description = "The entry, which is matched.", body = Entry)))]
pub async fn join(
    State(api): State<Api>,
    Body(body): Body<Join>,
) -> Result<impl IntoResponse, Problem> {
    let code = body.code.map(|typed| typed.parse()).transpose();
    let goals = [
        ("drop_in", body.drop_in.map(Goal::DropIn)),
        ("create_public", body.create_public.map(Goal::CreatePublic)),
        ("create_private", body.create_private.map(Goal::CreatePrivate)),
        ("room", body.room.map(|id| Goal::Room(RoomId(id.0)))),
        ("code", code.map_err(|error| Problem::invalid("code", error))?.map(Goal::Code)),
    ];
    let mut given = goals.into_iter().filter_map(|(field, goal)| Some((field, goal?)));
    let (field, goal) = match (given.next(), given.next()) {
        (Some(only), None) => only,
        (_, second) => {
            let detail =
                "expected one of `drop_in`, `create_public`, `create_private`, `room` and `code`";
            return Err(Problem::invalid(second.map_or("drop_in", |(field, _)| field), detail));
        }
    };
    let request = read_request(&api, goal, body.values, body.players).await?;
    let entered = api.send(MatchCommand::Enter(request).into()).await;
    let Entered { id, .. } =
        entered.map_err(|error| Problem::from(error).renaming("type", field))?;
    // The store says how the entry has ended, even if the matchmaker has moved meanwhile.
    api.send::<()>(MatchCommand::AwaitEnd(id).into()).await.ok();
    let stored = fetch_new(&api, id).await?;
    match stored.state {
        EntryState::Matched { .. } => Ok((StatusCode::CREATED, Json(Entry::from(&stored)))),
        EntryState::Cancelled(why) => {
            Err(Problem::from(CommandError::Refused(why, Field::Type)).renaming("type", field))
        }
        EntryState::Expired(why) => Err(Problem::unavailable("overloaded", why.detail)),
        _ => Err(Problem::unavailable("timed_out", format!("entry {id} may yet get its seats"))),
    }
}

/// List the public rooms of a type, oldest first
#[utoipa::path(get, path = "/v1/listings", params(ListingQuery), responses((status = 200, description = "A page.", body = Listings)))]
pub async fn list_listings(
    State(api): State<Api>,
    Query(asked): Query<ListingQuery>,
) -> Result<Json<Listings>, Problem> {
    let query = RoomQuery {
        room_type: asked.r#type,
        values: Values::new(),
        after: RoomId(asked.after.map_or(0, |id| id.0)),
        limit: Limit::or_default(asked.limit),
        is_clients: false,
    };
    let RoomPage { rooms, next } = api.send(MatchCommand::ListRooms(query).into()).await?;
    let listing = |ListedRoom { room, values, players, seats, is_locked, published }| Listing {
        room: room.to_string(),
        values,
        players,
        seats,
        locked: is_locked,
        published: read_data(&published),
    };
    Ok(Json(Listings {
        rooms: rooms.into_iter().map(listing).collect(),
        next: next.map(|id| id.to_string()),
    }))
}
