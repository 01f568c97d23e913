//! `/v1/players/{zone}/{id}`, and the orders under it.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize};
use tickshard_proto::SceneId;
use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::profile::Attribute;
use tickshard_proto::wire::Vector;
use utoipa::ToSchema;

use super::api::Api;
use super::body::{Body, PlayerPath};
use super::problem::Problem;
use super::values::{Id, Message, ShortText};
use crate::config::describe;
use crate::messages::Identity;
use crate::runtime::since_1970;
use crate::store::players;
use crate::store::records::{Location, PlayerLocation};
use crate::world::command::{Authority, Choice, Command, HeldPlaces, PlayerDetails, RightsChange};

const MOST_GUEST_OF: usize = 100;

#[derive(Serialize, ToSchema)]
#[schema(as = Player)]
pub struct PlayerResponse {
    #[serde(flatten)]
    location: PlayerLocation,
    /// The number by which clients and rules know the player.
    number: String,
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
#[utoipa::path(get, path = "/v1/players/{zone}/{id}", params(PlayerPath), responses((status = 200, description = "Where it is.", body = PlayerResponse)))]
pub async fn read_player(
    State(api): State<Api>,
    who: PlayerPath,
) -> Result<Json<PlayerResponse>, Problem> {
    let (account, player) = (who.id.to_string(), api.accounts().identify_known(who).await?);
    let details: Box<PlayerDetails> = api.send(Command::Locate(player)).await?;
    let PlayerDetails { name, instance, position, facing, is_dropped, team, seats } = *details;
    Ok(Json(PlayerResponse {
        location: PlayerLocation::new(account, instance),
        number: player.player.to_string(),
        name,
        position: describe::position(position),
        facing: describe::degrees(facing),
        dropped: is_dropped,
        team: team.map(|team| team.0.to_string()),
        seats: seats
            .into_iter()
            .map(|seat| OwnSeat { room: seat.room.to_string(), token: seat.token })
            .collect(),
    }))
}

/// Either `scene`, with any of what picks the copy and the spot, or `back`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Transfer)]
pub struct TransferRequest {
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
    params(PlayerPath),
    request_body = TransferRequest,
    responses((status = 200, description = "Places are held.", body = Transferred)),
)]
pub async fn transfer_player(
    State(api): State<Api>,
    who: PlayerPath,
    Body(body): Body<TransferRequest>,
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
    let facing =
        body.facing.map(|degrees| Facing::round(degrees).ok_or_else(infinite)).transpose()?;
    let to = body.scene.map(|scene| Choice {
        scene: SceneId(scene),
        line: body.line,
        guild: body.guild.map(|id| id.0),
        key: body.key.map(|key| key.0),
        position,
        facing,
    });
    let authority = if body.force { Authority::Forced } else { Authority::Backend };
    let command = Command::Transfer {
        player: api.accounts().identify_known(who).await?,
        to,
        with_team: body.team,
        authority,
    };
    let HeldPlaces { instance, players } = api.send(command).await?;
    let accounts = api.accounts().accounts_of(players.clone()).await.unwrap_or_default();
    Ok(Json(Transferred {
        location: instance.into(),
        players: players.into_iter().map(|player| accounts.of(player)).collect(),
    }))
}

/// Send a player a message
#[utoipa::path(
    post,
    path = "/v1/players/{zone}/{id}/message",
    params(PlayerPath),
    request_body = Message,
    responses((status = 204, description = "It is on its way.")),
)]
pub async fn message_player(
    State(api): State<Api>,
    who: PlayerPath,
    Body(body): Body<Message>,
) -> Result<StatusCode, Problem> {
    let (kind, data) = body.read()?;
    api.send::<()>(Command::Tell { player: api.accounts().identify_known(who).await?, kind, data })
        .await?;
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
    params(PlayerPath),
    request_body = Option<Kick>,
    responses((status = 204, description = "It is out, and its bar is stored.")),
)]
pub async fn kick_player(
    State(api): State<Api>,
    who: PlayerPath,
    Body(body): Body<Kick>,
) -> Result<StatusCode, Problem> {
    let detail = body.detail.map_or("kicked".into(), |text| text.0);
    let bar = body.bar_s.map(|seconds| Duration::from_secs(seconds.into()));
    // A player can be barred before its first login.
    let player = match bar {
        Some(_) => api.accounts().register_one(who.zone, who.id).await?,
        None => api.accounts().identify(who).await?,
    };
    api.send::<()>(Command::Kick { player, detail, bar }).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
pub struct Bar {
    zone: u32,
    player: String,
    #[schema(format = DateTime)]
    until: String,
}

/// Read a player's bar
///
/// The answer is 404 if the player is not barred.
#[utoipa::path(get, path = "/v1/players/{zone}/{id}/bar", params(PlayerPath), responses((status = 200, description = "The bar.", body = Bar)))]
pub async fn read_bar(State(api): State<Api>, who: PlayerPath) -> Result<Json<Bar>, Problem> {
    let (account, Identity { zone, player }) =
        (who.id.to_string(), api.accounts().identify(who).await?);
    let find =
        move |store: &_| players::find_bars(store, since_1970(), Some(zone), Some(player), 1);
    let Some((_, until)) = api.local.read(find).await?.pop() else {
        return Err(
            Problem::new(StatusCode::NOT_FOUND, format!("player {account} is not barred")).at("id")
        );
    };
    Ok(Json(Bar { zone: zone.0, player: account, until }))
}

/// What is absent stays, and what is null is no longer signed.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfilePatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    name: Option<Option<String>>,
    /// Other players see these, but for those that are private already.
    #[serde(default)]
    attrs: BTreeMap<String, Change>,
    /// Only conditions and rules read these.
    #[serde(default)]
    private: BTreeMap<String, Change>,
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
    params(PlayerPath),
    request_body = Option<ProfilePatch>,
    responses((status = 204, description = "It is changed.")),
)]
pub async fn patch_profile(
    State(api): State<Api>,
    who: PlayerPath,
    Body(patch): Body<ProfilePatch>,
) -> Result<StatusCode, Problem> {
    if patch.guest_of.as_ref().is_some_and(|guilds| guilds.len() > MOST_GUEST_OF) {
        return Err(Problem::invalid(
            "guest_of",
            format!("expected at most {MOST_GUEST_OF} guilds"),
        ));
    }
    let ProfilePatch { name, attrs, private, guild, guest_of } = patch;
    let ids = |ids: Vec<Id>| ids.into_iter().map(|id| id.0).collect();
    let changes = (name.map(|name| RightsChange::Name(name.unwrap_or_default())).into_iter())
        .chain(private.into_iter().map(|(key, Change(value))| RightsChange::Private(key, value)))
        .chain(attrs.into_iter().map(|(key, Change(value))| RightsChange::Attribute(key, value)))
        .chain(guild.map(|guild| RightsChange::Guild(guild.map(|id| id.0))))
        .chain(guest_of.map(|guilds| RightsChange::GuestOf(ids(guilds))));
    api.send::<()>(Command::ChangeRights(
        api.accounts().identify_known(who).await?,
        changes.collect(),
    ))
    .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TopSpeed {
    /// In units a second.
    #[schema(minimum = 0.01, maximum = 100_000)]
    top_speed: f64,
}

/// Give a player a top speed of its own, until its next login
///
/// It counts in every scene, in place of the scene's. One that a scene's rules give counts first.
#[utoipa::path(
    put,
    path = "/v1/players/{zone}/{id}/top-speed",
    params(PlayerPath),
    request_body = TopSpeed,
    responses((status = 204, description = "It is set.")),
)]
pub async fn put_top_speed(
    State(api): State<Api>,
    who: PlayerPath,
    Body(TopSpeed { top_speed }): Body<TopSpeed>,
) -> Result<StatusCode, Problem> {
    if !(0.01..=COORDINATE.into()).contains(&top_speed) {
        return Err(Problem::invalid(
            "top_speed",
            format!("expected a number from 0.01 to {COORDINATE}"),
        ));
    }
    set_top_speed(&api, who, Some(hundredths(top_speed as f32))).await
}

/// Take a player's own top speed away
#[utoipa::path(
    delete,
    path = "/v1/players/{zone}/{id}/top-speed",
    params(PlayerPath),
    responses((status = 204, description = "The player has its scene's top speed again.")),
)]
pub async fn delete_top_speed(
    State(api): State<Api>,
    who: PlayerPath,
) -> Result<StatusCode, Problem> {
    set_top_speed(&api, who, None).await
}

async fn set_top_speed(
    api: &Api,
    who: PlayerPath,
    speed: Option<i32>,
) -> Result<StatusCode, Problem> {
    api.send::<()>(Command::SetTopSpeed(api.accounts().identify_known(who).await?, speed)).await?;
    Ok(StatusCode::NO_CONTENT)
}
