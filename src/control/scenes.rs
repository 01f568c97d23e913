//! `/v1/scenes`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tickshard_proto::InstanceId;
use utoipa::{IntoParams, ToSchema};

use super::api::Api;
use super::body::{Body, PathId, Query};
use super::problem::Problem;
use super::values::{Id, Limit, Message, turn_page};
use crate::base::account::Accounts;
use crate::store::records::Location;
use crate::world::command::{Command, InstanceDetails, Label};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SceneQuery {
    /// An earlier page's `next`.
    after: Option<Id>,
    limit: Option<Limit>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Scenes)]
pub struct ScenePage {
    scenes: Vec<Scene>,
    /// Null on the last page.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Scene {
    #[serde(flatten)]
    location: Location,
    name: String,
    kind: String,
    shard: usize,
    /// Taken or held.
    places: usize,
    capacity: u32,
    closing: bool,
    /// One of these says whose copy it is, if it is anyone's.
    #[serde(skip_serializing_if = "Option::is_none")]
    guild: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    team: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    player: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

/// List the open instances
#[utoipa::path(get, path = "/v1/scenes", params(SceneQuery), responses((status = 200, description = "A page.", body = ScenePage)))]
pub async fn list_scenes(
    State(api): State<Api>,
    Query(asked): Query<SceneQuery>,
) -> Result<Json<ScenePage>, Problem> {
    let (after, limit) =
        (InstanceId(asked.after.map_or(0, |id| id.0)), Limit::or_default(asked.limit));
    let page: Vec<InstanceDetails> =
        api.send(Command::ListInstances { after, limit: limit + 1 }).await?;
    let owners = page.iter().filter_map(|details| match details.label {
        Label::Player(owner) => Some(owner),
        _ => None,
    });
    let accounts = api.accounts().accounts_of(Vec::from_iter(owners)).await?;
    let mut scenes = page.into_iter().map(|details| describe(details, &accounts)).collect();
    Ok(Json(ScenePage {
        next: turn_page(&mut scenes, limit, |scene| &scene.location.instance),
        scenes,
    }))
}

/// Close an instance
#[utoipa::path(
    delete,
    path = "/v1/scenes/{id}",
    params(PathId),
    responses((status = 204, description = "Its players are on their way to their last main scenes.")),
)]
pub async fn close_scene(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<StatusCode, Problem> {
    api.send::<()>(Command::CloseInstance(InstanceId(id))).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a message to all in an instance
#[utoipa::path(
    post,
    path = "/v1/scenes/{id}/message",
    params(PathId),
    request_body = Message,
    responses((status = 204, description = "It is on its way.")),
)]
pub async fn message_scene(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<Message>,
) -> Result<StatusCode, Problem> {
    let (kind, data) = body.read()?;
    api.send::<()>(Command::Announce { instance: InstanceId(id), kind, data }).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn describe(details: InstanceDetails, accounts: &Accounts) -> Scene {
    let InstanceDetails { instance, label, name, kind, shard, places, capacity, is_closing } =
        details;
    let (mut guild, mut team, mut player, mut key) = Default::default();
    match label {
        Label::Guild(id) => guild = Some(id.to_string()),
        Label::Team(id) => team = Some(id.to_string()),
        Label::Player(id) => player = Some(accounts.of(id)),
        Label::Key(text) => key = Some(text),
        Label::Line(_) | Label::Single(_) => {}
    }
    let (location, closing) = (instance.into(), is_closing);
    Scene { location, name, kind, shard, places, capacity, closing, guild, team, player, key }
}
