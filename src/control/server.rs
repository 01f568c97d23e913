//! The routes about the server itself: its health, reloading its tables, and draining it.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::api::Api;
use super::body::Body;
use super::call::{self, CallError, Request};
use super::problem::Problem;
use crate::config::{Within, check};
use crate::world::command::Command;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Drain)]
pub struct DrainRequest {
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
    let (status, store) = (api.local.status().await?, &api.local.store);
    if status.time_to_exit.is_some() {
        Err(Problem::unavailable("draining", "the server is draining"))
    } else if status.has_lost_lease {
        Err(Problem::unavailable("store", "this host's lease has been taken"))
    } else if store.cluster().is_some_and(|database| database.is_cut_off()) {
        Err(CallError::cut_off().into())
    } else if store.is_damaged() {
        Err(Problem::unavailable("store", "the store is damaged"))
    } else {
        Ok("ok\n")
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
    match api.call(Request::Reload).await? {
        call::Response::Reloaded(needs_restart) if !needs_restart.is_empty() => {
            Ok(Json(PartlyReloaded { needs_restart }).into_response())
        }
        _ => Ok(StatusCode::NO_CONTENT.into_response()),
    }
}

/// Drain the server, which then exits
///
/// Asked again, it can bring the deadline nearer.
#[utoipa::path(
    post,
    path = "/v1/drain",
    request_body = Option<DrainRequest>,
    responses((status = 202, description = "It has begun.", body = Draining)),
)]
pub async fn drain(
    State(api): State<Api>,
    Body(body): Body<DrainRequest>,
) -> Result<(StatusCode, Json<Draining>), Problem> {
    let redirect = body.redirect.map(|address| check::advertise(&address)).transpose();
    let redirect = redirect.map_err(|problem| Problem::invalid("redirect", problem))?;
    let within = body.deadline_s.map(|seconds| Duration::from_secs(seconds.0.into()));
    let left: Duration = api.send(Command::Drain { within, redirect }).await?;
    Ok((StatusCode::ACCEPTED, Json(Draining { deadline_s: left.as_secs() })))
}
