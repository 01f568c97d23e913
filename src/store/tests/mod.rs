//! Suites that run on both databases, and one for what only a cluster has.

/// Runs each of these functions as two tests, with a new store of each kind.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&super::open(None)) })*
        }
        mod postgresql {
            $(#[test] fn $test() {
                let Some(postgres) = super::postgres::Postgres::start() else { return };
                super::$test(&super::open(Some(&postgres.url())))
            })*
        }
    };
}

mod both;
mod cluster;
mod entries;
#[path = "../../../tests/cluster/postgres.rs"]
mod postgres;
mod released;
mod running_rooms;

use std::ops::Deref;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tickshard_proto::wire::{End, EndReason, Presence};
use tickshard_proto::{PlayerId, RoomId, SeatId, ZoneId};

use super::cluster::hosts;
use super::{BatchWriter, Store, deliveries, events, logins};
use crate::Config;
use crate::base::store_error::Result;
use crate::config::EventKind;
use crate::messages::{Identity, Instance};
use crate::room::{Exit, Occupant, RoomResult, SeatResult};
use crate::world::command::RoomRequest;
use crate::world::{Outcome, SeatWrite, Write};

const SECRET: tickshard_proto::Secret = tickshard_proto::Secret([7; 32]);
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
    open_in(tempfile::tempdir().unwrap(), url)
}

fn open_in(folder: TempDir, url: Option<&str>) -> TestStore {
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
    let seats = vec![occupant(id)];
    let key = key.map(String::from);
    let request = RoomRequest {
        version: key.clone(),
        key,
        room_type: "duel".into(),
        seats,
        ..Default::default()
    };
    Write::Room(RoomId(id), Box::new(request), vec![format!("token {id}")], SECRET)
}

/// Gives a seat to the room's `number`th newcomer, in the place of a `former` player.
fn newcomer(room: u64, number: u32, seat: u16, player: u64, former: Option<u64>) -> Write {
    let former = former.map(|player| SeatResult {
        occupant: occupant(player),
        presence: Presence::Left,
        exit: Some((Exit::Replaced, number)),
        ..Default::default()
    });
    let change_number = u64::from(number) + 1;
    let (seat, occupant, token) = (SeatId(seat), occupant(player), format!("token {player}"));
    Write::Seat(
        RoomId(room),
        Box::new(SeatWrite { seat, occupant, token, number, change_number, former }),
    )
}

fn occupant(player: u64) -> Occupant {
    Occupant { zone: who(player).zone, player: PlayerId(player), side: 0 }
}

fn read_room(store: &Store, id: u64) -> Value {
    json!(super::rooms::get(store, RoomId(id)).unwrap())
}

/// Returns one field of each item of a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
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

fn all_events(store: &Store) -> Value {
    json!(events::page(store, 0, None, 1000).unwrap().unwrap().events)
}
