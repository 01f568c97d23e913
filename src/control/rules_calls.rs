//! The routes by which the backend calls the rules of an arena or a scene.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::Value;
use tickshard_proto::{InstanceId, RoomId};
use tickshard_rules::backend::DATA_BYTES;
use tickshard_rules::engine::read_data;
use utoipa::ToSchema;

use super::api::Api;
use super::body::{Body, PathId};
use super::problem::Problem;
use super::rooms::fetch;
use super::values::{ShortText, game_data};
use crate::room::RulesCall;
use crate::world::command::{Command, RulesReply};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    kind: ShortText,
    /// Any JSON of up to 64 KiB.
    #[serde(default)]
    data: Value,
}

impl Call {
    fn read(self) -> Result<RulesCall, Problem> {
        Ok(RulesCall { kind: self.kind.0, data: game_data("data", &self.data, DATA_BYTES)? })
    }
}

/// Call the rules of a running arena
#[utoipa::path(
    post,
    path = "/v1/rooms/{id}/call",
    params(PathId),
    request_body = Call,
    responses((status = 200, description = "The rules' reply, which is any JSON.", body = Value)),
)]
pub async fn call_room(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<Call>,
) -> Result<Json<Value>, Problem> {
    let call = body.read()?;
    fetch(&api, id).await?;
    let RulesReply(json) = api.send(Command::CallRoom(RoomId(id), call)).await?;
    Ok(Json(read_data(&json)))
}

/// Call the rules of an instance
#[utoipa::path(
    post,
    path = "/v1/scenes/{id}/call",
    params(PathId),
    request_body = Call,
    responses((status = 200, description = "The rules' reply, which is any JSON.", body = Value)),
)]
pub async fn call_scene(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<Call>,
) -> Result<Json<Value>, Problem> {
    let RulesReply(json) = api.send(Command::CallScene(InstanceId(id), body.read()?)).await?;
    Ok(Json(read_data(&json)))
}
