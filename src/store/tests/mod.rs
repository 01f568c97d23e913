//! One suite that runs on both databases, and one for what only a cluster has.

mod both;
mod cluster;
#[path = "../../../tests/cluster/postgres.rs"]
mod postgres;

use std::ops::Deref;
use std::sync::Mutex;
use std::time::Duration;

use tempfile::TempDir;
use tickshard_proto::wire::{End, EndReason};
use tickshard_proto::{PlayerId, RoomId, ZoneId};

use super::cluster::hosts;
use super::{BatchWriter, Store, deliveries, events, logins};
use crate::Config;
use crate::base::store_error::Result;
use crate::config::EventKind;
use crate::messages::{Identity, Instance};
use crate::room::{Occupant, RoomResult};
use crate::world::command::RoomRequest;
use crate::world::{Outcome, Write};

const NOW: Duration = Duration::from_secs(1_800_000_000);
const DAY: Duration = Duration::from_secs(86_400);

/// A store with what its host would have beside it.
struct TestStore {
    store: Store,
    writer: Mutex<BatchWriter>,
    _folder: TempDir,
}

impl Deref for TestStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

/// Opens a single host's store, or with a URL, joins that cluster as a new host.
fn open(url: Option<&str>) -> TestStore {
    let folder = tempfile::tempdir().unwrap();
    let url = url.map(|url| format!("store.url = '{url}'")).unwrap_or_default();
    let config = format!("data = {:?}\nwebhook.url = 'http://localhost'\n{url}", folder.path());
    let store = Store::open(&Config::from_toml(&config).unwrap()).unwrap();
    store.cluster().map(|pg| hosts::join(pg, "localhost:1", 1).unwrap());
    TestStore { store, writer: Mutex::default(), _folder: folder }
}

fn commit(
    store: &TestStore,
    at: Duration,
    writes: impl IntoIterator<Item = Write>,
) -> Result<Vec<Outcome>> {
    let batch = writes.into_iter().map(|write| (at, write)).collect();
    Ok(store.writer.lock().unwrap().commit(store, at, &batch)?.outcomes)
}

fn who(player: u64) -> Identity {
    Identity { zone: ZoneId(u32::MAX), player: PlayerId(player) }
}

fn room(id: u64, key: Option<&str>) -> Write {
    let seats = vec![Occupant { zone: who(id).zone, player: who(id).player, side: 0 }];
    let key = key.map(String::from);
    let request = RoomRequest {
        version: key.clone(),
        key,
        room_type: "duel".into(),
        seats,
        ..Default::default()
    };
    Write::Room(RoomId(id), Box::new(request), vec![format!("token {id}")])
}

fn result(id: u64, reason: EndReason) -> Write {
    let end = End::new(reason, "'\0\u{1f3c1}");
    Write::Result(RoomId(id), Box::new(RoomResult { end, frames: 3, ..Default::default() }))
}

fn login(player: u64) -> Write {
    event(EventKind::PlayerLogin, player)
}

fn event(kind: EventKind, player: u64) -> Write {
    let (id, zone, scene, line) = Default::default();
    Write::Event(kind, who(player), Instance { id, zone, scene, line })
}

/// Returns the type and the player of every event.
fn player_events(store: &Store) -> Vec<String> {
    let events = events::page(store, 0, None, 1000).unwrap().unwrap().events;
    let describe = |event: &super::records::Event| {
        format!("{} {}", event.r#type, event.data["player"].as_str().unwrap())
    };
    events.iter().map(describe).collect()
}

/// Returns a page's ids and its `next`.
fn page(store: &Store, after: i64, kind: Option<EventKind>, limit: usize) -> (Vec<i64>, i64) {
    let page = events::page(store, after, kind, limit).unwrap().unwrap();
    (page.events.iter().map(|event| event.id.parse().unwrap()).collect(), page.next)
}
