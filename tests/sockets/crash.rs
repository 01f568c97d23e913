//! `kill -9` at random moments under load. `KILLS=100` runs more of them than the default.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tickshard_client::arena;
use tickshard_client::lockstep::LockstepClient;
use tickshard_client::net::{ArenaConnection, LockstepConnection};

use crate::served::{Served, guest, playing, tickshard, verdict, wait_for};

/// What the backend and the players have been told.
#[derive(Default)]
struct Told {
    /// Since the last check.
    created: Vec<String>,
    verdicts: Vec<String>,
    results: BTreeMap<String, Value>,
    events: BTreeMap<String, Value>,
}

enum Player {
    Lockstep(Box<LockstepConnection>),
    Arena(Box<ArenaConnection>),
}

/// `None` once the server is gone.
fn call(server: &Served, method: &str, path: &str, body: &str) -> Option<Value> {
    let (status, bytes) = server.try_request(method, path, &[], body).ok()?;
    assert!(status < 300, "{}", String::from_utf8_lossy(&bytes));
    Some(serde_json::from_slice(&bytes).unwrap())
}

/// Creates rooms, plays in them, and finishes or cancels some.
fn play(
    server: &Served,
    mut random: fastrand::Rng,
    told: &Mutex<Told>,
    killed: &AtomicBool,
) -> Option<()> {
    let mut rooms: Vec<(String, Player)> = Vec::new();
    while !killed.load(Ordering::Relaxed) {
        if rooms.len() < 12 {
            let kind = if random.u32(..5) == 0 { "arena" } else { "lockstep" };
            let body = json!({ "type": kind, "seats": [{ "player": random.u64(..).to_string() }] });
            let room = call(server, "POST", "/v1/rooms", &body.to_string())?;
            let (id, token) =
                (room["id"].as_str().unwrap(), room["seats"][0]["token"].as_str().unwrap());
            told.lock().unwrap().created.push(id.into());
            let mut player = match kind {
                "arena" => Player::Arena(Box::new(ArenaConnection::join(token, "").unwrap())),
                _ => Player::Lockstep(Box::new(LockstepConnection::join(token, "").unwrap())),
            };
            match &mut player {
                Player::Arena(client) => client.ready(&[]).unwrap(),
                Player::Lockstep(client) => client.ready(&[]).unwrap(),
            }
            rooms.push((id.into(), player));
        }
        rooms.retain_mut(|(id, player)| match player {
            Player::Arena(client) => {
                client.poll();
                client.next_event();
                (0..client.advance())
                    .for_each(|_| _ = client.send_command(arena::Command::new(&[0; 4])));
                true
            }
            Player::Lockstep(client) => {
                client.send_input(1, &[7; 64]).ok();
                if random.u32(..30) == 0 {
                    client.report_end(b"won").ok();
                }
                let Some(stored) = verdict(client) else { return true };
                assert!(stored);
                told.lock().unwrap().verdicts.push(id.clone());
                // One that never acknowledges it leaves its room settling.
                if random.bool() {
                    std::thread::sleep(Duration::from_millis(2));
                    client.send_input(1, &[]).ok();
                    client.poll();
                }
                false
            }
        });
        if !rooms.is_empty() && random.u32(..20) == 0 {
            let (id, _) = rooms.swap_remove(random.usize(..rooms.len()));
            let result = call(server, "DELETE", &format!("/v1/rooms/{id}"), "")?["result"].take();
            told.lock().unwrap().results.insert(id, result);
        }
        std::thread::sleep(Duration::from_millis(8));
    }
    Some(())
}

fn listen(server: &Served, after: &mut String, told: &Mutex<Told>) -> Option<()> {
    loop {
        let page = call(server, "GET", &format!("/v1/events?wait=30&after={after}"), "")?;
        for event in page["events"].as_array().unwrap() {
            told.lock().unwrap().events.insert(event["id"].to_string(), event.clone());
        }
        *after = page["next"].as_str().unwrap().into();
    }
}

/// Cancels a room as soon as it has been rebuilt.
fn end(server: &Served, id: &str) {
    wait_for("the room", || {
        (server.request("DELETE", &format!("/v1/rooms/{id}"), &[], "").0 == 200).then_some(())
    });
}

/// Returns how many replays it opened.
fn check(server: &Served, told: &mut Told) -> usize {
    // Their players have gone with the last port.
    let (_, open) = server.json("GET", "/v1/rooms?state=open&limit=1000", "");
    std::thread::scope(|scope| {
        for room in open["rooms"].as_array().unwrap() {
            scope.spawn(|| end(server, room["id"].as_str().unwrap()));
        }
    });
    let (events, mut results) = (server.events("&type=room.ended"), BTreeMap::new());
    for event in &events {
        let earlier =
            results.insert(event["data"]["id"].as_str().unwrap(), &event["data"]["result"]);
        assert_eq!(earlier, None, "a room has two results");
    }
    let all: BTreeMap<_, _> =
        server.events("").into_iter().map(|event| (event["id"].to_string(), event)).collect();
    told.events.iter().for_each(|(id, event)| assert_eq!(&all[id], event));
    told.results.iter().for_each(|(id, result)| assert_eq!(results[id.as_str()], result));
    told.verdicts
        .iter()
        .for_each(|id| assert_eq!(results[id.as_str()]["verdict"]["result"], "d29u"));
    assert_eq!(server.json("GET", "/v1/rooms?state=open", "").1["rooms"], json!([]));

    let opened = told.created.drain(..).filter(|id| {
        let result = &server.room(id)["result"];
        assert_eq!(result, results[id.as_str()]);
        let file = server.folder.path().join(format!("replays/{id}.replay"));
        // A room has no replay until a moment after a seat has joined it.
        assert!(file.exists() || result["frames"].as_u64() < Some(30), "room {id} has no replay");
        file.exists() && {
            assert_replay_ends_as_its_result(server, id);
            true
        }
    });
    opened.count()
}

#[track_caller]
fn assert_replay_ends_as_its_result(server: &Served, id: &str) {
    let file = server.folder.path().join(format!("replays/{id}.replay"));
    let output = wait_for("the whole replay", || {
        Some(tickshard("replay --json").arg(&file).output().unwrap())
            .filter(|output| output.status.success())
    });
    let (replay, room): (Value, _) =
        (serde_json::from_slice(&output.stdout).unwrap(), server.room(id));
    assert_eq!(
        json!([replay["end"]["reason"], replay["frames"]]),
        json!([room["reason"], room["result"]["frames"]])
    );
}

#[test]
fn a_room_that_is_killed_as_its_verdict_is_told_has_a_whole_replay() {
    let mut server = Served::start("");
    for _ in 0..3 {
        let (id, token) = server.create_room();
        let mut player = playing(&token);
        player.report_end(b"won").unwrap();
        assert!(wait_for("the verdict", || verdict(&mut player)));
        server = server.restart("");
        end(&server, &id);
        assert_eq!(server.room(&id)["reason"], "finished");
        assert_replay_ends_as_its_result(&server, &id);
    }
}

#[test]
fn a_killed_rooms_replay_has_every_frame_that_its_player_had() {
    let mut server = Served::start("");
    for frames in [1, 10] {
        let (id, token) = server.create_room();
        let mut player = playing(&token);
        let mut had = Vec::new();
        wait_for("the frames", || {
            player.poll();
            had.extend(std::iter::from_fn(|| player.next_frame()));
            (had.len() >= frames).then_some(())
        });
        server = server.restart("");
        end(&server, &id);
        let file = std::fs::read(server.folder.path().join(format!("replays/{id}.replay")));
        let mut replay = LockstepClient::replay(file.unwrap()).unwrap();
        replay.next_event();
        let kept = std::iter::from_fn(|| replay.next_frame()).skip(had[0].index.0 as usize - 1);
        assert_eq!(Vec::from_iter(kept.take(had.len())), had);
        assert_replay_ends_as_its_result(&server, &id);
    }
}

#[test]
fn after_a_kill_each_login_has_one_logout() {
    let server = Served::start("");
    let [_online, mut gone] = [u64::MAX, 2].map(|player| server.enter(guest(player)));
    gone.log_out();
    gone.poll();
    wait_for("the logout", || server.events("&type=player.logout").pop());
    let server = server.restart("").restart("");
    let data = |kind| Vec::from_iter(server.events(kind).iter().map(|event| event["data"].clone()));
    let mut logouts = data("&type=player.logout");
    logouts.reverse();
    assert_eq!(logouts, data("&type=player.login"));
}

#[test]
fn teams_outlast_a_kill_until_they_are_dissolved() {
    let server = Served::start("");
    for player in ["1", "2"] {
        let team = json!({ "members": [player] }).to_string();
        assert_eq!(server.request("PUT", &format!("/v1/teams/7{player}"), &[], &team).0, 204);
    }
    assert_eq!(server.request("DELETE", "/v1/teams/72", &[], "").0, 204);
    let server = server.restart("");
    let _players = [1, 2].map(|player| server.enter(guest(player)));
    let team = |player| server.json("GET", &format!("/v1/players/1/{player}"), "").1["team"].take();
    assert_eq!([1, 2].map(team), [json!("71"), json!(null)]);
}

#[test]
fn after_each_kill_every_room_has_one_result_nothing_told_has_changed_and_every_replay_opens() {
    let kills = std::env::var("KILLS").map_or(4, |kills| kills.parse().unwrap());
    let (mut server, mut random) = (Served::start(""), fastrand::Rng::with_seed(1));
    let (mut told, mut after, mut replays) = (Mutex::<Told>::default(), "0".to_owned(), 0);
    for _ in 0..kills {
        let (killed, lifetime) =
            (AtomicBool::new(false), Duration::from_millis(random.u64(20..1500)));
        std::thread::scope(|scope| {
            for random in [(); 4].map(|()| random.fork()) {
                scope.spawn(|| play(&server, random, &told, &killed));
            }
            scope.spawn(|| listen(&server, &mut after, &told));
            // So that even on a slow machine there is something to check.
            for _ in (0..3000).take_while(|_| told.lock().unwrap().verdicts.is_empty()) {
                std::thread::sleep(Duration::from_millis(10));
            }
            std::thread::sleep(lifetime);
            kill_process(Pid::from_child(&server.child), Signal::KILL).unwrap();
            killed.store(true, Ordering::Relaxed);
        });
        server = server.restart("");
        replays += check(&server, told.get_mut().unwrap());
    }
    let (told, events) = (told.into_inner().unwrap(), server.events("&type=room.ended"));
    let crashed = events.iter().filter(|event| event["data"]["reason"] == "crashed").count();
    println!(
        "{kills} kills: {} rooms, {crashed} crashed, {} verdicts and {} events told, {replays} replays",
        events.len(),
        told.verdicts.len(),
        told.events.len(),
    );
    assert!(crashed == 0 && replays > 0 && !told.verdicts.is_empty());
}
