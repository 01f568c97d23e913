//! The console, and the routes that serve it alone. Those routes are no part of the API, and change
//! with the console.

mod bars;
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
use tickshard_proto::walls::{Outline, Walls};
use tickshard_proto::{InstanceId, RoomId};

pub use page::page;

use super::api::Api;
use super::body::{PathId, Query};
use super::cluster::Cluster;
use super::problem::Problem;
use super::values::{Id, ShortText};
use crate::base::account::Account;
use crate::base::stats::label;
use crate::config::ScriptStatus;
use crate::room::{PauseState, RoomInspection};
use crate::runtime::since_1970;
use crate::store::cluster::hosts::Host;
use crate::store::records::{Location, RoomSummary};
use crate::store::{deliveries, rooms};
use crate::world::Health;
use crate::world::command::{Command, EncodedWalls, InstanceMap};

/// Lets the console tell this process from an earlier one, or another host, at the same address.
static PROCESS: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

pub fn routes() -> Router<Api> {
    Router::new()
        .route("/", get(async || page()))
        .route("/console/status", get(status))
        .route("/console/webhook", get(webhook))
        .route("/console/scripts", get(scripts))
        .route("/console/scenes", get(scenes))
        .route("/console/scenes/{id}", get(map))
        .route("/console/scenes/{id}/walls", get(walls))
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

/// This does not ask the store, so it answers at once even while the store hangs.
async fn status(
    State(api): State<Api>,
    Query(since): Query<Since>,
) -> Result<Json<Value>, Problem> {
    let (status, mut faults) = (api.local.status().await?, BTreeMap::<_, u64>::new());
    for (&fault, &count) in status.shards.iter().flat_map(|stats| &stats.faults) {
        if count > 0 && !fault.is_routine() {
            *faults.entry(fault).or_default() += count;
        }
    }
    let known = if since.process == Some(Id(*PROCESS)) { since.second } else { 0 };
    let fault = |(what, reason), count| json!({ "what": what, "reason": reason, "count": count });
    let health = match status.store.health {
        _ if api.local.store.is_damaged() => "damaged",
        Health::Sound => "sound",
        Health::ShortOfSpace => "short_of_space",
        Health::Failing(_) => "failing",
    };
    let history = api.load_history.borrow();
    Ok(Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "process": PROCESS.to_string(),
        "io": api.io.name(),
        "second": history.back().map_or(0, |sample| sample.second),
        "samples": history.iter().filter(|sample| sample.second > known).collect::<Vec<_>>(),
        "draining_s": status.time_to_exit.map(|left| left.as_secs()),
        "store": health,
        "silent_s": status.silences().map(|silence| silence.as_secs()).collect::<Value>(),
        "cluster": api.router.as_ref().map(|router| hosts(&router.cluster)),
        "faults": faults.into_iter().map(|(kind, count)| fault(kind.names(), count)).collect::<Value>(),
    })))
}

async fn webhook(State(api): State<Api>) -> Result<Json<Value>, Problem> {
    let lag = api.local.read(|store| deliveries::lag(store, since_1970())).await?;
    Ok(Json(json!({ "lag_s": lag.as_secs() })))
}

async fn scripts(State(api): State<Api>) -> Json<Value> {
    let describe = |ScriptStatus { name, hash, kind, is_current, usage }| {
        json!({
            "name": name,
            "hash": hash,
            "kind": kind.word(),
            "is_current": is_current,
            "running": usage.running,
            "memory_bytes": usage.memory_bytes,
            "seconds": usage.time.as_secs_f64(),
            "failures": usage.failures,
            "first_failure": usage.first_failure.or(usage.first_refusal),
        })
    };
    Json(api.local.config.script_versions.statuses().into_iter().map(describe).collect())
}

fn hosts(cluster: &Cluster) -> Value {
    let describe = |host: &Host| {
        json!({
            "id": host.id.0,
            "address": host.address,
            "version": host.version,
            "state": if !host.is_alive { "silent" } else if host.status.draining { "draining" } else { "serving" },
            "shards": host.shards,
            "load": host.status.load as f64 / 1e6,
            "zones": host.zones,
            "players": host.status.players,
            "rooms": host.status.rooms,
        })
    };
    let (database, hosts) =
        (cluster.database(), Value::from_iter(cluster.hosts().iter().map(describe)));
    json!({ "host": database.host().0, "is_cut_off": database.is_cut_off(), "hosts": hosts })
}

/// The scene table, to choose a destination from.
async fn scenes(State(api): State<Api>) -> Result<Json<Vec<Box<RawValue>>>, Problem> {
    let tables = api.local.status().await?.tables;
    // A row as text takes a fraction of the memory of a `Value`, and a table can be large.
    let as_text = |scene| to_raw_value(&scene).expect("a value is JSON");
    Ok(Json(tables.describe_scenes().map(as_text).collect()))
}

#[derive(Deserialize)]
struct Viewer {
    viewer: Option<Account>,
}

async fn map(
    State(api): State<Api>,
    PathId(id): PathId,
    Query(asked): Query<Viewer>,
) -> Result<Json<Value>, Problem> {
    let instance = InstanceId(id);
    let viewer = match asked.viewer {
        Some(account) => Some(api.accounts().number_of(account).await?),
        None => None,
    };
    let map: Box<InstanceMap> = api.send(Command::MapInstance { instance, viewer }).await?;
    let InstanceMap { instance, name, bounds, has_walls, interest, map } = *map;
    let shown = map.players.iter().map(|(player, _)| *player);
    let accounts = api
        .accounts()
        .accounts_of(Vec::from_iter(shown.chain(map.view.iter().map(|(player, _)| *player))))
        .await?;
    Ok(Json(json!({
        "place": Location::from(instance),
        "name": name,
        "bounds": bounds.each_ref().map(flat),
        "has_walls": has_walls,
        "interest": interest,
        "players": map.players.iter().map(|(player, at)| (accounts.of(*player), flat(at))).collect::<Vec<_>>(),
        "player_count": map.player_count,
        "shut_doors": map.shut_doors,
        "npcs": map.npcs.iter().map(flat).collect::<Vec<_>>(),
        "view": map.view.iter().map(|(player, name)| (accounts.of(*player), name)).collect::<Vec<_>>(),
    })))
}

/// The outlines of an instance's map, which the console asks for once.
async fn walls(State(api): State<Api>, PathId(id): PathId) -> Result<Json<Value>, Problem> {
    let EncodedWalls(walls) = api.send(Command::Walls(InstanceId(id))).await?;
    let Walls { outlines, faces, .. } = Walls::decode(&walls).unwrap_or_default();
    let line = |line: &Outline| json!({ "points": Vec::from_iter(line.points.iter().map(flat)), "door": line.door });
    Ok(Json(if faces.is_empty() { outlines } else { faces }.iter().map(line).collect()))
}

fn flat(point: &Point) -> [f64; 2] {
    [point.x, point.z].map(|at| f64::from(at) / 100.0)
}

async fn seats(State(api): State<Api>, PathId(id): PathId) -> Result<Json<Value>, Problem> {
    let room: RoomInspection = api.send(Command::InspectRoom(RoomId(id))).await?;
    let seats = room.seats.iter().map(|seat| {
        json!({
            "presence": seat.presence.map(|presence| label(presence.as_str_name(), "PRESENCE_")),
            "ready": seat.ready,
            "lag_ms": seat.lag.as_millis() as u64,
            "round_trip_ms": seat.path.map(|path| path.0.as_millis() as u64),
            "loss": seat.path.map(|path| path.1),
            "host": seat.host.map(|host| host.0),
            "desynced": seat.desynced,
        })
    });
    let pause =
        |state: PauseState| json!({ "paused": state.is_paused, "left_s": state.left.as_secs() });
    Ok(Json(json!({
        "frames": room.frames,
        "age_s": room.age.as_secs(),
        "pause": room.pause.map(pause),
        "seats": seats.collect::<Value>(),
    })))
}

#[derive(Deserialize)]
struct Key {
    key: ShortText,
}

async fn room_with_key(
    State(api): State<Api>,
    Query(Key { key }): Query<Key>,
) -> Result<Json<Option<RoomSummary>>, Problem> {
    let room = api.local.read(move |store| rooms::with_key(store, &key.0)).await?;
    Ok(Json(room.map(|room| room.summary)))
}
