//! `serve --take-over`: what goes to the new process, and when the old one carries on.

use std::io::Read;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Event, Login, Motion, Reason, Search};

use crate::served::{Served, finish, guest, news, playing, refusal, wait_for};

/// Returns where the player is placed, and fails if it is sent away.
fn placed(player: &mut SceneConnection) -> [f32; 3] {
    loop {
        match news(player) {
            Event::Placed { position, .. } => return position,
            event @ (Event::Refused { .. } | Event::Closed { .. }) => panic!("{event:?}"),
            _ => {}
        }
    }
}

fn refused_take_over(server: &Served, args: &str) -> String {
    refusal(server.same_place(args).arg("--take-over").arg("--data").arg(server.folder.path()))
}

#[test]
fn players_keep_their_places_their_team_their_entry_and_their_room() {
    let server = Served::start("");
    let mut player = server.enter(guest(1));
    assert_eq!(server.call("PUT", "/v1/teams/7", json!({ "members": ["1"] })).0, 204);
    let (status, entry) =
        server.call("POST", "/v1/queues/duel/entries", json!({ "players": [{ "player": "1" }] }));
    assert_eq!(status, 201, "{entry}");
    player.report(&Motion::stopped([3.0, 0.0, 5.0], 0.0)).unwrap();
    wait_for("the move", || {
        player.poll();
        (server.json("GET", "/v1/players/1/1", "").1["position"][0] == 3.0).then_some(())
    });
    let (id, token) = server.create_room();
    let mut battle = playing(&token);

    let server = server.take_over("");
    assert_eq!(placed(&mut player), [3.0, 0.0, 5.0]);
    assert_eq!(server.json("GET", "/v1/players/1/1", "").1["team"], "7");
    let path = format!("/v1/queues/duel/entries/{}", entry["id"].as_str().unwrap());
    assert_eq!(server.json("GET", &path, "").1["state"], entry["state"]);
    assert!(finish(&mut battle));
    wait_for("the result", || (server.room(&id)["reason"] == "finished").then_some(()));
}

/// Player 1, in no scene, searches with its first request and is matched. Its second search is refused.
fn matched_searcher(server: &Served) -> SceneConnection {
    let [player, _rival] = [1, 2].map(|id| {
        let mut player = server.enter(guest(id).no_scene());
        player.request(Search::queue("duel")).unwrap();
        player.request(Search::queue("unknown")).unwrap();
        player.poll();
        player
    });
    wait_for("the match", || server.events("&type=entry.matched").get(1).map(drop));
    player
}

/// Returns how many entries wait once the player's request has been granted.
fn entries_after_grant(server: &Served, player: &mut SceneConnection) -> Value {
    while !matches!(news(player), Event::RequestGranted { .. }) {}
    server.json("GET", "/v1/queues", "").1["queues"][0]["entries"].clone()
}

#[test]
fn a_search_whose_answer_was_lost_is_not_made_again_by_the_new_process() {
    let server = Served::start("");
    let mut player = matched_searcher(&server);
    player.socket().shutdown(Shutdown::Write).unwrap();
    wait_for("the drop", || player.socket().read_to_end(&mut Vec::new()).ok());

    let server = server.take_over("");
    assert_eq!(entries_after_grant(&server, &mut player), 0);
}

#[test]
fn a_new_client_that_resumes_stays_in_no_scene_and_its_first_search_is_no_repeat() {
    for resumes_first in [true, false] {
        let server = Served::start("");
        let token = matched_searcher(&server).resume_token().unwrap().to_owned();
        let resumed = resumes_first.then(|| server.enter(Login::resume(&token)));
        let server = server.take_over("");
        let resume = || SceneConnection::connect(server.listen, Login::resume(&token)).unwrap();
        let mut player = resumed.unwrap_or_else(resume);
        while !matches!(news(&mut player), Event::Redirected { .. }) {}
        let placement = news(&mut player);
        assert!(matches!(placement, Event::Placed { scene, .. } if scene.0 == 0), "{placement:?}");

        player.ready();
        player.request(Search::queue("duel")).unwrap();
        assert_eq!(entries_after_grant(&server, &mut player), 1);
    }
}

#[test]
fn players_who_miss_two_take_overs_come_back_unless_they_were_kicked() {
    let server = Served::start("");
    let [away, kicked] =
        [1, 2].map(|id| server.enter(guest(id)).resume_token().unwrap().to_owned());
    let mut suspended = server.enter(guest(3));
    let server = server.take_over("");
    assert_eq!(server.call("POST", "/v1/players/1/2/kick", json!({})).0, 204);
    let server = server.take_over("");

    let resume = |token| SceneConnection::connect(server.listen, Login::resume(token)).unwrap();
    placed(&mut resume(away));
    placed(&mut suspended);
    let answer = news(&mut resume(kicked));
    assert!(matches!(answer, Event::Refused { reason: Reason::Gone, .. }), "{answer:?}");
}

#[test]
fn no_login_is_refused_meanwhile() {
    let (mut server, is_done) = (Served::start(""), AtomicBool::new(false));
    let listen = server.listen;
    std::thread::scope(|scope| {
        let logins = scope.spawn(|| {
            let log_in =
                |player| placed(&mut SceneConnection::connect(listen, guest(player)).unwrap());
            Vec::from_iter((1..).take_while(|_| !is_done.load(Relaxed)).map(log_in)).len()
        });
        for _ in 0..3 {
            server = server.take_over("");
        }
        is_done.store(true, Relaxed);
        assert!(logins.join().unwrap() > 0);
    });
}

#[test]
fn a_take_over_that_cannot_work_says_why_and_disturbs_nobody() {
    let server = Served::start("--shards 1");
    let mut battle = playing(&server.create_room().1);
    assert!(
        refused_take_over(&server, "--shards 2")
            .contains("has 1 shards, and this one would have 2")
    );
    let config = server.folder.path().join("other.toml");
    std::fs::write(&config, "rooms.lockstep.frame_hz = 20").unwrap();
    let why = refused_take_over(&server, &format!("--shards 1 --config {}", config.display()));
    assert!(why.contains("could not go on") && why.contains("frame_hz"), "{why}");
    assert!(finish(&mut battle) && !server.log().contains("handing over"));
}

#[test]
fn if_the_new_process_fails_after_the_old_has_stopped_the_old_one_carries_on() {
    let server = Served::start("--shards 1");
    let (mut player, mut battle) = (server.enter(guest(1)), playing(&server.create_room().1));
    assert!(
        refused_take_over(&server, "--shards 1 --ready-file /nowhere/ready")
            .contains("cannot write")
    );
    placed(&mut player);
    assert!(finish(&mut battle) && server.log().contains("this process carries on"));
    server.take_over("--shards 1").stop();
}

#[test]
fn sigusr2_starts_the_successor_and_systemd_is_told_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let systemd = std::os::unix::net::UnixDatagram::bind(folder.path().join("notify")).unwrap();
    let mut command = crate::served::tickshard("serve --listen 127.0.0.1:0");
    command.env("NOTIFY_SOCKET", folder.path().join("notify"));
    let mut server = Served::spawn_in(folder, &mut command);
    let mut battle = playing(&server.create_room().1);
    kill_process(Pid::from_child(&server.child), Signal::USR2).unwrap();
    server.exits();

    let pid = wait_for("the ready file", || {
        let ready: Value =
            serde_json::from_slice(&std::fs::read(server.folder.path().join("ready")).ok()?)
                .ok()?;
        ready["pid"].as_i64().filter(|&pid| pid != i64::from(server.child.id()))
    });
    let (has_finished, mut told) =
        (std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| finish(&mut battle))), [0; 32]);
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
    let len = systemd.recv(&mut told).unwrap();
    assert_eq!(
        (has_finished.ok(), &told[..len]),
        (Some(true), format!("MAINPID={pid}").as_bytes())
    );
}

#[test]
fn with_no_server_to_take_over_it_just_starts() {
    Served::start("--take-over").stop();
}

#[test]
fn a_running_room_that_has_lost_its_replay_keeps_its_server() {
    let server = Served::start("");
    let (id, token) = server.create_room();
    let mut battle = playing(&token);
    wait_for("its start", || (server.room(&id)["state"] == "running").then_some(()));
    std::fs::remove_file(server.folder.path().join(format!("replays/{id}.replay"))).unwrap();
    assert!(refused_take_over(&server, "").contains("its replay is lost"));
    assert!(finish(&mut battle));
}
