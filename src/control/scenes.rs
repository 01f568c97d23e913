//! `/v1/scenes`, and reloading the tables.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;

use serde_json::{Value, json};
use tickshard_proto::InstanceId;

use super::Api;
use super::body::{Body, Id, Message};
use super::page::Page;
use super::problem::Problem;
use crate::channel::Instance;
use crate::world::{Entry, Label};

pub async fn list(State(api): State<Api>, page: Page) -> Result<Json<Value>, Problem> {
    if page.state.is_some() {
        return Err(Problem::invalid("state", "scenes have no state to choose by"));
    }
    let after = InstanceId(page.after.unwrap_or(0));
    let listed = api
        .ask(move |world, _| page.of("scenes", "instance", world.instances(after).map(describe)));
    Ok(Json(listed.await?))
}

pub async fn close(State(api): State<Api>, Id(id): Id) -> Result<StatusCode, Problem> {
    let closed = api.ask(move |world, now| world.close_instance(now, InstanceId(id))).await?;
    closed.then_some(StatusCode::NO_CONTENT).ok_or_else(|| Problem::missing("instance", id))
}

pub async fn announce(
    State(api): State<Api>,
    Id(id): Id,
    Body(body): Body<Message>,
) -> Result<StatusCode, Problem> {
    let (kind, data) = body.read()?;
    api.ask(move |world, now| world.announce(now, InstanceId(id), kind, data)).await??;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn reload(State(api): State<Api>) -> Result<StatusCode, Problem> {
    let config = api.config.clone();
    let read = tokio::task::spawn_blocking(move || config.read_tables_again()).await;
    let read = read.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let tables = read.map_err(|error| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, error))?;
    api.ask(|world, _| world.reload(tables)).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub fn describe_instance(Instance { id, zone, scene, line }: Instance) -> Value {
    json!({ "instance": id.to_string(), "zone": zone.0, "scene": scene.0, "line": (line != 0).then_some(line) })
}

fn describe(entry: &Entry) -> Value {
    let mut scene = describe_instance(entry.instance);
    scene["name"] = entry.settings.name.clone().into();
    scene["kind"] = entry.settings.kind.word().into();
    scene["shard"] = entry.shard.into();
    scene["places"] = entry.places.len().into();
    scene["capacity"] = entry.settings.capacity.into();
    scene["closing"] = entry.closing.into();
    match &entry.label {
        Label::Guild(guild) => scene["guild"] = guild.to_string().into(),
        Label::Team(team) => scene["team"] = team.0.to_string().into(),
        Label::Player(player) => scene["player"] = player.to_string().into(),
        Label::Key(key) => scene["key"] = key.clone().into(),
        Label::Line(_) | Label::Single(_) => {}
    }
    scene
}
