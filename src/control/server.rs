//! The routes about the server itself: its health, reloading its tables, and draining it.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::api::{Api, promise};
use super::body::Body;
use super::problem::Problem;
use crate::config::{Within, check};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    /// How long rooms may play on. The default is the config's `drain_s`.
    #[schema(value_type = Option<u32>, maximum = 86400)]
    deadline_s: Option<Within<0, 86_400>>,
    /// The `host:port` to which players in scenes are sent. The default is the config's `drain_to`.
    redirect: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Draining {
    /// How long rooms have left.
    deadline_s: u64,
}

#[derive(Serialize, ToSchema)]
pub struct PartlyReloaded {
    /// The keys of the config file that have changed since the start, and that only a restart applies.
    needs_restart: Vec<String>,
}

/// Whether the process runs
#[utoipa::path(get, path = "/healthz", security(), responses((status = 200, description = "It does.", body = str)))]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Whether the server takes logins
#[utoipa::path(get, path = "/readyz", security(), responses((status = 200, description = "It does.", body = str)))]
pub async fn readiness(State(api): State<Api>) -> Result<&'static str, Problem> {
    match api.ask(|world, now| (world.draining(now), world.is_ousted())).await? {
        (Some(_), _) => Err(Problem::unavailable("draining", "the server is draining")),
        (_, true) => Err(Problem::unavailable("store", "this host's lease has been taken")),
        _ if api.store.cluster().is_some_and(|it| it.is_cut_off()) => Err(Problem::cut_off()),
        _ if api.store.is_damaged() => Err(Problem::unavailable("store", "the store is damaged")),
        _ => Ok("ok\n"),
    }
}

/// Read the scene and portal tables, the room types and the certificate again
///
/// With any mistake in them it answers 422, and the old ones stay.
#[utoipa::path(
    post,
    path = "/v1/reload",
    responses(
        (status = 204, description = "New instances and rooms use them."),
        (status = 200, description = "The same, but other keys have changed too.", body = PartlyReloaded),
    ),
)]
pub async fn reload(State(api): State<Api>) -> Result<Response, Problem> {
    // This comes first, since the webhook needs no config file.
    api.throttle.release();
    let ((reply, read), config) = (promise(), api.config.clone());
    tokio::task::spawn_blocking(move || reply.send(config.read_again()));
    let reloaded = read
        .get()
        .await?
        .map_err(|error| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, error).at("config"))?;
    let needs_restart = api.ask(|world, _| world.reload(reloaded)).await?;
    if needs_restart.is_empty() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    Ok(Json(PartlyReloaded { needs_restart }).into_response())
}

/// Drain the server, which then exits
///
/// Asked again, it can bring the deadline nearer.
#[utoipa::path(
    post,
    path = "/v1/drain",
    request_body = Option<Drain>,
    responses((status = 202, description = "It has begun.", body = Draining)),
)]
pub async fn drain(
    State(api): State<Api>,
    Body(body): Body<Drain>,
) -> Result<(StatusCode, Json<Draining>), Problem> {
    let redirect = body.redirect.map(|address| check::advertise(&address)).transpose();
    let redirect = redirect.map_err(|problem| Problem::invalid("redirect", problem))?;
    let (within, config) =
        (body.deadline_s.map(|it| Duration::from_secs(it.0.into())), api.config.clone());
    let left = api.ask(move |world, now| {
        world.drain(now, within.unwrap_or(config.drain_within), redirect, config.drain_to.clone())
    });
    let left =
        left.await?.map_err(|error| Problem::new(StatusCode::CONFLICT, error).at("redirect"))?;
    Ok((StatusCode::ACCEPTED, Json(Draining { deadline_s: left.as_secs() })))
}
