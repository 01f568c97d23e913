//! Players slay slimes as fast as they may, while the server is killed and the backend is down.

#[path = "../../../tests/sockets/listener.rs"]
mod listener;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use shop::{NEWS, SLAY};
use tickshard::rules::serde_json::{self, Value};
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Audience, Event, Login};
use tickshard_client::{PlayerId, ZoneId};

const KILLS: usize = 50;
const PLAYERS: u64 = 20;

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// Dropping it is a `kill -9`.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn start(data: &Path, webhook: &str) -> (Server, String) {
    let (ready, mut command) = (data.join("ready"), Command::new(env!("CARGO_BIN_EXE_shop")));
    std::fs::remove_file(&ready).ok();
    command.args("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --shards 1".split(' '));
    command.args(["--ready-file", "ready", "--config"]).stderr(Stdio::null());
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tickshard.toml")).arg("--data").arg(data);
    command.current_dir(data).env_clear().env("TICKSHARD_WEBHOOK_URL", webhook);
    command.env("TICKSHARD_WEBHOOK_SECRET", format!("whsec_{}", "A".repeat(32)));
    let server = Server(command.spawn().unwrap());
    wait_until("the server", || ready.exists());
    let ready: Value = serde_json::from_slice(&std::fs::read(ready).unwrap()).unwrap();
    (server, ready["listen"].as_str().unwrap().into())
}

/// Has a player slay one more slime, and notes the key of each drop that it is told of.
fn play(player: u64, town: &mut SceneConnection, told: &mut BTreeMap<String, u64>) {
    town.send(Audience::View, SLAY, b"").ok();
    town.poll();
    while let Some(event) = town.next_event() {
        match event {
            Event::Placed { .. } => town.ready(),
            Event::Message { kind: NEWS, data, .. } => {
                let news = String::from_utf8(data).unwrap();
                let key = news.strip_prefix("you got 5 gold (").expect(&news).trim_end_matches(')');
                assert_eq!(told.insert(key.into(), player), None, "{key} is told twice");
            }
            _ => {}
        }
    }
}

#[test]
fn every_drop_that_a_player_was_told_of_is_credited_exactly_once() {
    let (data, is_down) = (tempfile::tempdir().unwrap(), Arc::new(AtomicBool::new(false)));
    // This backend knows a repeat by the event's id alone. So it would credit a drop twice if the
    // server made two events of it.
    let credits = Arc::new(Mutex::new(BTreeMap::<String, BTreeSet<(String, u64)>>::new()));
    let (down, ledger) = (is_down.clone(), credits.clone());
    let webhook = listener::listen(move |body| {
        let event: Value = serde_json::from_slice(body).unwrap();
        if down.load(SeqCst) {
            return (500, String::new());
        } else if event["type"] == "game.event" {
            let player = event["data"]["data"]["player"].as_str().unwrap().parse().unwrap();
            let key = event["data"]["key"].as_str().unwrap().to_owned();
            ledger
                .lock()
                .unwrap()
                .entry(key)
                .or_default()
                .insert((event["id"].to_string(), player));
        }
        (200, String::new())
    });

    let mut told = BTreeMap::new();
    for kill in 0..KILLS {
        is_down.store(kill % 10 >= 7, SeqCst);
        let (server, address) = start(data.path(), &webhook);
        let log_in = |id| Login::development(ZoneId(1), PlayerId(id));
        let connect = |id| (id, SceneConnection::connect(address.as_str(), log_in(id)).unwrap());
        let mut players = Vec::from_iter((1..=PLAYERS).map(connect));
        let enough = told.len() + 1 + kill * 37 % 200;
        wait_until("drops", || {
            players.iter_mut().for_each(|(id, town)| play(*id, town, &mut told));
            told.len() >= enough
        });
        drop(server);
        // What was on its way counts as told too.
        players.iter_mut().for_each(|(id, town)| play(*id, town, &mut told));
    }

    is_down.store(false, SeqCst);
    let _server = start(data.path(), &webhook);
    wait_until("the credits", || {
        std::thread::sleep(Duration::from_millis(100));
        let credits = credits.lock().unwrap();
        told.keys().all(|key| credits.contains_key(key))
    });
    let credits = credits.lock().unwrap();
    for (key, player) in &told {
        assert_eq!(Vec::from_iter(credits[key].iter().map(|(_, to)| to)), [player], "{key}");
    }
    println!("{} drops were told, and {} credited", told.len(), credits.len());
}
