//! The console, and the routes that serve it alone. They are no part of the API, and change with it.

mod bars;
mod history;
mod page;
mod players;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::extract::State;
use axum::routing::{delete, get};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tickshard_proto::moves::Point;
use tickshard_proto::{InstanceId, PlayerId, RoomId};

pub use history::{History, record};
pub use page::page;

use super::api::{Api, promise};
use super::body::{PathId, Query};
use super::cluster::Cluster;
use super::problem::Problem;
use super::values::{Id, ShortText};
use crate::base::stats::label;
use crate::runtime::since_1970;
use crate::store::cluster::Host;
use crate::store::records::{Location, RoomSummary};
use crate::world::Health;

/// Tells this process from an earlier one at the same address, and from the other hosts behind it.
static PROCESS: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

pub fn routes() -> Router<Api> {
    Router::new()
        .route("/", get(async || page()))
        .route("/console/status", get(status))
        .route("/console/webhook", get(webhook))
        .route("/console/scenes", get(scenes))
        .route("/console/scenes/{id}", get(map))
        .route("/console/rooms", get(room_with_key))
        .route("/console/rooms/{id}", get(seats))
        .route("/console/players", get(players::find))
        .route("/console/players/{zone}/{id}/rooms", get(players::rooms))
        .route("/console/bars", get(bars::list))
        .route("/console/bars/{zone}/{id}", delete(bars::lift))
}

#[derive(Deserialize)]
struct Since {
    /// The last sample that the console has.
    second: u64,
    /// The process that it has its samples from.
    process: Option<Id>,
}

/// It does not ask the store, and so answers at once while that hangs.
async fn status(
    State(api): State<Api>,
    Query(since): Query<Since>,
) -> Result<Json<Value>, Problem> {
    let (faults, store, draining, silences) = api
        .ask(|world, now| {
            let mut faults = BTreeMap::<_, u64>::new();
            for (&fault, count) in world
                .stats()
                .flat_map(|stats| &stats.faults)
                .filter(|it| *it.1 > 0 && !it.0.is_routine())
            {
                *faults.entry(fault).or_default() += count;
            }
            (faults, world.store_stats(), world.draining(now), world.silences(now))
        })
        .await?;
    let known = if since.process == Some(Id(*PROCESS)) { since.second } else { 0 };
    let fault = |(what, reason), count| json!({ "what": what, "reason": reason, "count": count });
    let health = match store.health {
        _ if api.store.is_damaged() => "damaged",
        Health::Sound => "sound",
        Health::ShortOfSpace => "short_of_space",
        Health::Failing => "failing",
    };
    let history = api.history.borrow();
    Ok(Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "process": PROCESS.to_string(),
        "io": api.io.name(),
        "second": history.back().map_or(0, |sample| sample.second),
        "samples": history.iter().filter(|sample| sample.second > known).collect::<Vec<_>>(),
        "draining_s": draining.map(|left| left.as_secs()),
        "store": health,
        "silent_s": silences.iter().map(|it| it.as_secs()).collect::<Value>(),
        "cluster": api.cluster.as_deref().map(hosts),
        "faults": faults.into_iter().map(|(it, count)| fault(it.names(), count)).collect::<Value>(),
    })))
}

async fn webhook(State(api): State<Api>) -> Result<Json<Value>, Problem> {
    let lag = api.read(|store| store.delivery_lag(since_1970())).await?;
    Ok(Json(json!({ "lag_s": lag.as_secs() })))
}

fn hosts(cluster: &Cluster) -> Value {
    let describe = |host: &Host| {
        json!({
            "id": host.id.0,
            "address": host.address,
            "version": host.version,
            "state": if !host.is_heard { "silent" } else if host.report.draining { "draining" } else { "serving" },
            "shards": host.shards,
            "load": host.report.load as f64 / 1e6,
            "zones": host.zones,
            "players": host.report.players,
            "rooms": host.report.rooms,
        })
    };
    let (database, hosts) =
        (cluster.database(), Value::from_iter(cluster.hosts().iter().map(describe)));
    json!({ "host": database.host().0, "is_cut_off": database.is_cut_off(), "hosts": hosts })
}

/// The scene table, to choose a destination from.
async fn scenes(State(api): State<Api>) -> Result<Json<Vec<Box<RawValue>>>, Problem> {
    let tables = api.ask(|world, _| world.tables()).await?;
    // A row as text takes a fraction of the memory of a `Value`, and a table can be large.
    let as_text = |scene| to_raw_value(&scene).expect("a value is JSON");
    Ok(Json(tables.describe_scenes().map(as_text).collect()))
}

#[derive(Deserialize)]
struct Viewer {
    viewer: Option<Id>,
}

async fn map(
    State(api): State<Api>,
    PathId(id): PathId,
    Query(asked): Query<Viewer>,
) -> Result<Json<Value>, Problem> {
    let ((reply, map), viewer) = (promise(), asked.viewer.map(|id| PlayerId(id.0)));
    let asked = api.ask(move |world, now| {
        world.map_scene(now, InstanceId(id), viewer, Box::new(|map| reply.send(map)))
    });
    let (instance, settings) = asked.await??;
    let map = map.get().await?.ok_or_else(|| Problem::missing("instance", id))?;
    let flat = |point: &Point| [point.x, point.z].map(|at| f64::from(at) / 100.0);
    Ok(Json(json!({
        "place": Location::from(instance),
        "name": settings.name,
        "bounds": [flat(&settings.bounds.min), flat(&settings.bounds.max)],
        "interest": settings.interest.describe(),
        "players": map.players.iter().map(|(player, at)| (player.to_string(), flat(at))).collect::<Vec<_>>(),
        "player_count": map.player_count,
        "npcs": map.npcs.iter().map(flat).collect::<Vec<_>>(),
        "view": map.view.iter().map(|(player, name)| (player.to_string(), name)).collect::<Vec<_>>(),
    })))
}

async fn seats(State(api): State<Api>, PathId(id): PathId) -> Result<Json<Value>, Problem> {
    let (reply, glance) = promise();
    api.ask(move |world, now| {
        world.glance_at(now, RoomId(id), Box::new(|glance| reply.send(glance)))
    })
    .await??;
    let glance = glance.get().await?.ok_or_else(|| Problem::missing("open room", id))?;
    let seats = glance.seats.iter().map(|seat| {
        json!({
            "presence": seat.presence.map(|it| label(it.as_str_name(), "PRESENCE_")),
            "ready": seat.ready,
            "lag_ms": seat.lag.as_millis() as u64,
            "round_trip_ms": seat.path.map(|path| path.0.as_millis() as u64),
            "loss": seat.path.map(|path| path.1),
            "host": seat.host.map(|host| host.0),
            "desynced": seat.desynced,
        })
    });
    Ok(Json(
        json!({ "frames": glance.frames, "age_s": glance.age.as_secs(), "seats": seats.collect::<Value>() }),
    ))
}

#[derive(Deserialize)]
struct Key {
    key: ShortText,
}

async fn room_with_key(
    State(api): State<Api>,
    Query(Key { key }): Query<Key>,
) -> Result<Json<Option<RoomSummary>>, Problem> {
    let room = api.read(move |store| store.room_with_key(&key.0)).await?;
    Ok(Json(room.map(|room| room.outline)))
}
