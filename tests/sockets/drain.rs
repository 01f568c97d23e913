//! Draining by signal and by the API.

use std::time::Duration;

use serde_json::json;
use tickshard_client::net::LockstepConnection;
use tickshard_client::scene::{Event, Motion, Reason};

use crate::served::{Served, finish, guest, news, on_both_back_ends, playing, wait_for};

fn wait_until_draining(server: &Served) {
    wait_for("the drain", || (server.request("GET", "/readyz", &[], "").0 == 503).then_some(()));
}

#[test]
fn a_signal_lets_the_match_finish_and_the_server_then_exits() {
    let mut server = Served::start("");
    let ((id, token), mut citizen) = (server.create_room(), server.enter(guest(2)));
    drop(playing(&token));
    server.signal();
    wait_until_draining(&server);
    assert!(matches!(news(&mut citizen), Event::Closed { reason: Reason::Shutdown, .. }));
    let body = json!({ "type": "lockstep", "seats": [{ "player": "1" }] }).to_string();
    assert_eq!(server.json("POST", "/v1/rooms", &body).1["reason"], "draining");
    assert_eq!(server.request("GET", "/healthz", &[], "").0, 200);

    assert!(finish(&mut playing(&token)));
    server.exits();
    assert_eq!(server.restart("").room(&id)["state"], "finished");
}

#[test]
fn a_second_signal_with_100_rooms_and_a_slow_disk_stores_all_100_results_before_the_exit() {
    let mut server = Served::start("");
    let join = |(_, token): (String, String)| {
        let mut player = LockstepConnection::join(&token, "").unwrap();
        player.ready(&[]).map(|()| player).unwrap()
    };
    let mut players: Vec<_> = (0..100).map(|_| join(server.create_room())).collect();
    wait_for("all to run", || {
        players.iter_mut().for_each(|player| _ = crate::served::verdict(player));
        server.json("GET", "/v1/rooms?state=running", "").1["rooms"].get(99).map(drop)
    });

    // Holding the database's lock has each write wait, as a slow disk does.
    let database = server.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    server.signal();
    wait_until_draining(&server);
    server.signal();
    wait_for("the rooms to end", || (server.metric("tickshard_rooms{") == 0.0).then_some(()));
    std::thread::sleep(Duration::from_millis(300));
    assert!(server.child.try_wait().unwrap().is_none());
    database.execute_batch("COMMIT").unwrap();
    server.exits();
    let stored = "SELECT count(*) FROM rooms WHERE state = 'aborted' AND reason = 'shutdown'";
    assert_eq!(database.query_row(stored, [], |row| row.get(0)), Ok(100));
}

#[test]
fn the_client_library_follows_a_redirect_to_where_its_player_stood() {
    on_both_back_ends(|io| {
        let [mut first, second] = [(); 2].map(|()| Served::start(&format!("--io {io}")));
        let mut player = first.enter(guest(1));
        player.report(&Motion::moving([12.0, 0.0, 5.0], 0.0)).unwrap();
        player.poll();
        wait_for("the move", || {
            (first.json("GET", "/v1/players/1/1", "").1["position"][0] == 12.0).then_some(())
        });

        let body =
            json!({ "redirect": format!("localhost:{}", second.listen.port()), "deadline_s": 5 });
        assert_eq!(
            first.json("POST", "/v1/drain", &body.to_string()),
            (202, json!({ "deadline_s": 5 }))
        );
        assert!(matches!(news(&mut player), Event::Redirected { .. }));
        assert!(matches!(
            news(&mut player),
            Event::Placed { position: [12.0, 0.0, 5.0], load: false, .. }
        ));
        assert_eq!(second.json("GET", "/v1/players/1/1", "").0, 200);
        first.exits();
    });
}

#[test]
fn the_exit_waits_for_a_backend_that_polls_to_take_the_last_result() {
    let mut server = Served::start("");
    let (id, _) = server.create_room();
    assert!(server.events("").is_empty());
    server.json("POST", "/v1/drain", &json!({ "deadline_s": 0 }).to_string());
    wait_for("the stop", || server.log().contains("stopping").then_some(()));
    std::thread::sleep(Duration::from_millis(500));
    assert_eq!(server.json("GET", "/v1/events", "").1["events"][0]["data"]["id"], id);
    server.exits();
}
