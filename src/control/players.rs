//! `/v1/players/{zone}/{id}`, and the orders under it.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize};
use tickshard_proto::SceneId;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::{Reason, Vector};
use utoipa::ToSchema;

use super::api::{Api, promise};
use super::body::{Body, Who};
use super::problem::Problem;
use super::values::{Id, Message, ShortText};
use crate::config::describe;
use crate::store::records::{Location, PlayerLocation};
use crate::world::ticket::Attribute;
use crate::world::{Authority, Choice, Reserved, Whereabouts};

const MOST_GUEST_OF: usize = 100;

#[derive(Serialize, ToSchema)]
pub struct Player {
    #[serde(flatten)]
    visit: PlayerLocation,
    /// As it is signed.
    name: String,
    position: [f64; 3],
    facing: f64,
    /// Its stream is lost, and it is waited for.
    dropped: bool,
    team: Option<String>,
    /// In open rooms, the newest eight.
    seats: Vec<OwnSeat>,
}

#[derive(Serialize, ToSchema)]
struct OwnSeat {
    room: String,
    token: String,
}

/// Find a player who is logged in
#[utoipa::path(get, path = "/v1/players/{zone}/{id}", params(Who), responses((status = 200, description = "Where it is.", body = Player)))]
pub async fn read_player(State(api): State<Api>, who: Who) -> Result<Json<Player>, Problem> {
    let ((reply, answer), identity) = (promise(), who.identity());
    api.ask(move |world, _| world.locate(identity, |found| reply.send(found))).await??;
    let gone = || Problem::new(StatusCode::NOT_FOUND, "the player has just logged out").at("id");
    let Whereabouts { name, instance, pose, dropped, team, seats } =
        answer.get().await.ok().flatten().ok_or_else(gone)?;
    Ok(Json(Player {
        visit: PlayerLocation::new(identity, instance),
        name,
        position: describe::position(pose.position),
        facing: describe::degrees(pose.facing),
        dropped,
        team: team.map(|team| team.0.to_string()),
        seats: seats
            .into_iter()
            .map(|it| OwnSeat { room: it.room.to_string(), token: it.token })
            .collect(),
    }))
}

/// Either `scene`, with any of what picks the copy and the spot, or `back`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    scene: Option<u32>,
    /// To its last main scene.
    #[serde(default)]
    back: bool,
    /// 0: any.
    #[serde(default)]
    line: u32,
    guild: Option<Id>,
    /// The backend's own name for an instance.
    key: Option<ShortText>,
    #[schema(min_items = 3, max_items = 3)]
    position: Option<[f32; 3]>,
    facing: Option<f32>,
    /// With all of its team who are logged in.
    #[serde(default)]
    team: bool,
    /// Skips conditions and vetoes, and overrides a transfer that is under way.
    #[serde(default)]
    force: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Transferred {
    #[serde(flatten)]
    location: Location,
    /// Those who go, unless their scene's rules veto it.
    players: Vec<String>,
}

/// Move a player
#[utoipa::path(
    post,
    path = "/v1/players/{zone}/{id}/transfer",
    params(Who),
    request_body = Transfer,
    responses((status = 200, description = "Places are held.", body = Transferred)),
)]
pub async fn transfer_player(
    State(api): State<Api>,
    who: Who,
    Body(body): Body<Transfer>,
) -> Result<Json<Transferred>, Problem> {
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
    let infinite = || Problem::invalid("facing", "expected degrees");
    let facing = body.facing.map(|it| Facing::round(it).ok_or_else(infinite)).transpose()?;
    let choice = body.scene.map(|scene| Choice {
        scene: SceneId(scene),
        line: body.line,
        guild: body.guild.map(|id| id.0),
        key: body.key.map(|key| key.0),
        position,
        facing,
        ..Choice::default()
    });
    let authority = if body.force { Authority::Forced } else { Authority::Backend };
    let reserved = api.ask(move |world, now| {
        world.check_player(who.identity())?;
        world.transfer(now, who.identity(), choice, body.team, authority).map_err(|refusal| {
            let field = match refusal.reason() {
                Reason::OutOfBounds => "position",
                Reason::Busy => "id",
                Reason::Condition if !body.back => "scene",
                _ if body.back => "back",
                _ => details
                    .iter()
                    .find(|(field, given)| *given && refusal.detail.contains(field))
                    .map_or("scene", |it| it.0),
            };
            Problem::refused(refusal, field)
        })
    });
    let Reserved { instance, players } = reserved.await??;
    Ok(Json(Transferred {
        location: instance.into(),
        players: players.iter().map(ToString::to_string).collect(),
    }))
}

/// Send a player a message
#[utoipa::path(
    post,
    path = "/v1/players/{zone}/{id}/message",
    params(Who),
    request_body = Message,
    responses((status = 204, description = "It is on its way.")),
)]
pub async fn message_player(
    State(api): State<Api>,
    who: Who,
    Body(body): Body<Message>,
) -> Result<StatusCode, Problem> {
    let (kind, data) = body.read()?;
    api.ask(move |world, _| world.tell(who.identity(), kind, data)).await??;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Kick {
    detail: Option<ShortText>,
    /// For so long, no ticket or token of it works. It replaces any earlier bar, so 0 lifts one.
    bar_s: Option<u32>,
}

/// Close a player's stream and links
#[utoipa::path(
    post,
    path = "/v1/players/{zone}/{id}/kick",
    params(Who),
    request_body = Option<Kick>,
    responses((status = 204, description = "It is out, and its bar is stored.")),
)]
pub async fn kick_player(
    State(api): State<Api>,
    who: Who,
    Body(body): Body<Kick>,
) -> Result<StatusCode, Problem> {
    let detail = body.detail.map_or("kicked".into(), |it| it.0);
    let ((reply, stored), bar) = (promise(), body.bar_s.map(|it| Duration::from_secs(it.into())));
    api.ask(move |world, now| world.kick(now, who.identity(), detail, bar, |it| reply.send(it)))
        .await?;
    let unstored = |why| {
        Problem::unavailable(
            "store",
            format!("the player is out, but its bar is not stored yet: {why}"),
        )
    };
    stored.get().await?.map(|()| StatusCode::NO_CONTENT).map_err(unstored)
}

/// What is absent stays, and what is null is no longer signed.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfilePatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    name: Option<Option<String>>,
    #[serde(default)]
    attrs: BTreeMap<String, Change>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Id>)]
    guild: Option<Option<Id>>,
    /// Other guilds whose scenes it may enter.
    #[schema(max_items = 100)]
    guest_of: Option<Vec<Id>>,
}

#[derive(Deserialize, ToSchema)]
#[schema(as = AttributeChange)]
struct Change(Option<Attribute>);

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Change what is signed of a player, until its next login
#[utoipa::path(
    patch,
    path = "/v1/players/{zone}/{id}/profile",
    params(Who),
    request_body = Option<ProfilePatch>,
    responses((status = 204, description = "It is changed.")),
)]
pub async fn patch_profile(
    State(api): State<Api>,
    who: Who,
    Body(patch): Body<ProfilePatch>,
) -> Result<StatusCode, Problem> {
    if patch.guest_of.as_ref().is_some_and(|guilds| guilds.len() > MOST_GUEST_OF) {
        return Err(Problem::invalid(
            "guest_of",
            format!("expected at most {MOST_GUEST_OF} guilds"),
        ));
    }
    let field = if patch.attrs.is_empty() { "name" } else { "attrs" };
    let changed = api.ask(move |world, _| {
        world.check_player(who.identity())?;
        let changed = world.change_rights(who.identity(), |rights| {
            if let Some(name) = patch.name {
                rights.signed.name = name.unwrap_or_default();
            }
            for (key, Change(value)) in patch.attrs {
                match value {
                    Some(value) => rights.signed.attributes.insert(key, value.into()),
                    None => rights.signed.attributes.remove(&key),
                };
            }
            rights.guild = patch.guild.map_or(rights.guild, |guild| guild.map(|id| id.0));
            if let Some(guilds) = patch.guest_of {
                rights.guest_of = guilds.into_iter().map(|id| id.0).collect();
            }
        });
        changed.map_err(|refusal| Problem::refused(refusal, field))
    });
    changed.await??;
    Ok(StatusCode::NO_CONTENT)
}
