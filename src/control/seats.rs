//! The routes that change who is in an open room: its seats, and its spectators.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickshard_proto::limits::SEAT_DATA_BYTES;
use tickshard_proto::{RoomId, SeatId, ZoneId};
use utoipa::ToSchema;

use super::api::Api;
use super::body::{Body, PathId, SeatPath};
use super::problem::Problem;
use super::rooms::fetch;
use super::values::game_data;
use crate::base::account::Account;
use crate::messages::Identity;
use crate::room::{self, Occupant};
use crate::world::command::{Command, GivenSeat};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Newcomer {
    #[schema(default = 1)]
    zone: Option<u32>,
    player: Account,
    /// By default it is the side of the seat that is replaced, or else 0.
    side: Option<u32>,
    /// Any JSON of up to 16 KiB, for an arena's rules or for every client of a lockstep room.
    #[serde(default)]
    data: Value,
    /// The number of a seat, which the newcomer takes over with its character.
    #[schema(maximum = 65535)]
    replaces: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub struct NewcomerSeat {
    /// The seat's number, which is its index in the room's `seats`.
    seat: u16,
    zone: u32,
    player: String,
    side: u32,
    token: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SeatHolder {
    #[schema(default = 1)]
    zone: Option<u32>,
    /// The seat is freed only if this player has it. That makes the call safe to repeat, although
    /// the seat may have gone to a newcomer.
    player: Option<Account>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSpectator {
    /// In an arena, the number of the seat whose player the spectator follows.
    #[schema(maximum = 65535)]
    seat: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub struct Spectator {
    token: String,
}

/// Give a newcomer a seat
///
/// The same request again gives the same seat and token, for as long as the player has that seat.
#[utoipa::path(
    post,
    path = "/v1/rooms/{id}/seats",
    params(PathId),
    request_body = Newcomer,
    responses((status = 201, description = "The seat.", body = NewcomerSeat)),
)]
pub async fn add_seat(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<Newcomer>,
) -> Result<impl IntoResponse, Problem> {
    let Newcomer { zone, player: account, side, data, replaces } = body;
    let (data, replaces) = (game_data("data", &data, SEAT_DATA_BYTES)?, replaces.map(SeatId));
    fetch(&api, id).await?;
    let Identity { zone, player } =
        api.accounts().register_one(zone.unwrap_or(1), account.clone()).await?;
    let given_account = account.own_number().is_none().then(|| account.clone());
    let newcomer = room::Newcomer { zone, player, account: given_account, side, data, replaces };
    let given = api.send(Command::AddSeat(RoomId(id), newcomer)).await;
    let GivenSeat { seat, occupant: Occupant { side, .. }, token } =
        given.map_err(|error| Problem::from(error).renaming("seat", "replaces"))?;
    let seat =
        NewcomerSeat { seat: seat.0, zone: zone.0, player: account.to_string(), side, token };
    Ok((StatusCode::CREATED, Json(seat)))
}

/// Free a seat
///
/// Its player has left for good, and its token is dead.
#[utoipa::path(
    delete,
    path = "/v1/rooms/{id}/seats/{seat}",
    params(SeatPath),
    request_body = Option<SeatHolder>,
    responses((status = 204, description = "The seat is free, or the player does not have it.")),
)]
pub async fn free_seat(
    State(api): State<Api>,
    SeatPath { id, seat }: SeatPath,
    Body(SeatHolder { zone, player }): Body<SeatHolder>,
) -> Result<StatusCode, Problem> {
    // A caller who names only a zone would free the seat of whoever has it, unawares.
    if zone.is_some() && player.is_none() {
        return Err(Problem::invalid("player", "`zone` is given only together with `player`"));
    }
    let zone = ZoneId(zone.unwrap_or(1));
    let player = match player {
        Some(account) => Some(Identity { zone, player: api.accounts().number_of(account).await? }),
        None => None,
    };
    fetch(&api, id).await?;
    api.send::<()>(Command::FreeSeat(RoomId(id), seat, player)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Let one more spectator in
#[utoipa::path(
    post,
    path = "/v1/rooms/{id}/spectators",
    params(PathId),
    request_body = Option<NewSpectator>,
    responses((status = 201, description = "Its token.", body = Spectator)),
)]
pub async fn add_spectator(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<NewSpectator>,
) -> Result<impl IntoResponse, Problem> {
    fetch(&api, id).await?;
    let token = api.send(Command::AddSpectator(RoomId(id), body.seat.map(SeatId))).await?;
    Ok((StatusCode::CREATED, Json(Spectator { token })))
}
