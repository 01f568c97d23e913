//! `/v1/players/{zone}/{id}`, and the orders under it.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tickshard_proto::SceneId;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::Vector;
use tokio::sync::oneshot;

use super::Api;
use super::body::{Body, Id, Message, Short, Who};
use super::problem::Problem;
use super::scenes::describe_instance;
use crate::config::describe;
use crate::ticket::Attribute;
use crate::world::{Authority, Choice, Reserved, Whereabouts};

const MOST_GUEST_OF: usize = 100;

pub async fn read(State(api): State<Api>, Who(identity): Who) -> Result<Json<Value>, Problem> {
    let (reply, answer) = oneshot::channel();
    api.ask(move |world, _| world.locate(identity, |found| drop(reply.send(found)))).await??;
    let gone = || Problem::new(StatusCode::NOT_FOUND, "the player has just logged out");
    let Whereabouts { instance, pose, dropped, team, seats } =
        answer.await.ok().flatten().ok_or_else(gone)?;
    let mut player = describe_instance(instance);
    player["player"] = identity.player.to_string().into();
    player["position"] = json!(describe::position(pose.position));
    player["facing"] = describe::degrees(pose.facing).into();
    player["dropped"] = dropped.into();
    player["team"] = team.map(|team| team.0.to_string()).into();
    player["seats"] =
        seats.iter().map(|it| json!({ "room": it.room.to_string(), "token": it.token })).collect();
    Ok(Json(player))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with `scene`, or with `back`")]
pub struct Transfer {
    scene: Option<u32>,
    back: bool,
    line: u32,
    guild: Option<Id>,
    key: Option<Short>,
    position: Option<[f32; 3]>,
    facing: Option<f32>,
    team: bool,
    force: bool,
}

pub async fn transfer(
    State(api): State<Api>,
    Who(identity): Who,
    Body(body): Body<Transfer>,
) -> Result<Json<Value>, Problem> {
    if body.scene.is_some() == body.back {
        return Err(Problem::invalid("scene", "give either `scene` or `\"back\": true`"));
    }
    let details = [
        ("line", body.line != 0),
        ("guild", body.guild.is_some()),
        ("key", body.key.is_some()),
        ("position", body.position.is_some()),
        ("facing", body.facing.is_some()),
    ];
    if let Some((field, _)) = details.into_iter().find(|&(_, given)| given && body.back) {
        return Err(Problem::invalid(field, "this goes with `scene`, and not with `back`"));
    }
    let outside = || Problem::invalid("position", "expected coordinates from -100000 to 100000");
    let position = body
        .position
        .map(|[x, y, z]| Point::round(Vector { x, y, z }).ok_or_else(outside))
        .transpose()?;
    let choice = body.scene.map(|scene| Choice {
        scene: SceneId(scene),
        line: body.line,
        guild: body.guild.map(|id| id.0),
        key: body.key.map(|key| key.0),
        position,
        facing: body.facing.and_then(Facing::round),
        for_team: body.team,
    });
    let authority = if body.force { Authority::Forced } else { Authority::Backend };
    let Reserved { instance, players } = api
        .ask(move |world, now| world.transfer(now, identity, choice, body.team, authority))
        .await??;
    let mut answer = describe_instance(instance);
    answer["players"] = players.iter().map(ToString::to_string).collect();
    Ok(Json(answer))
}

pub async fn message(
    State(api): State<Api>,
    Who(identity): Who,
    Body(body): Body<Message>,
) -> Result<StatusCode, Problem> {
    let (kind, data) = body.read()?;
    api.ask(move |world, _| world.tell(identity, kind, data)).await??;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kick {
    reason: Option<Short>,
    bar_s: u32,
}

pub async fn kick(
    State(api): State<Api>,
    Who(identity): Who,
    Body(body): Body<Kick>,
) -> Result<StatusCode, Problem> {
    let detail = body.reason.map_or("kicked".into(), |reason| reason.0);
    let bar = Duration::from_secs(body.bar_s.into());
    api.ask(move |world, now| world.kick(now, identity, detail, bar)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What is absent stays, and what is null is no longer signed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Patch {
    #[serde(deserialize_with = "present")]
    name: Option<Option<String>>,
    attrs: BTreeMap<String, Option<Attribute>>,
    #[serde(deserialize_with = "present")]
    guild: Option<Option<Id>>,
    guest_of: Option<Vec<Id>>,
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub async fn patch_profile(
    State(api): State<Api>,
    Who(identity): Who,
    Body(patch): Body<Patch>,
) -> Result<StatusCode, Problem> {
    if patch.guest_of.as_ref().is_some_and(|guilds| guilds.len() > MOST_GUEST_OF) {
        return Err(Problem::invalid(
            "guest_of",
            format!("expected at most {MOST_GUEST_OF} guilds"),
        ));
    }
    let changed = api.ask(move |world, _| {
        world.change_rights(identity, |rights| {
            if let Some(name) = patch.name {
                rights.signed.name = name.unwrap_or_default();
            }
            for (key, value) in patch.attrs {
                match value {
                    Some(value) => rights.signed.attributes.insert(key, value.into()),
                    None => rights.signed.attributes.remove(&key),
                };
            }
            rights.guild = patch.guild.map_or(rights.guild, |guild| guild.map(|id| id.0));
            if let Some(guilds) = patch.guest_of {
                rights.guest_of = guilds.into_iter().map(|id| id.0).collect();
            }
        })
    });
    changed.await??;
    Ok(StatusCode::NO_CONTENT)
}
