//! Following a running room by its events and its presence, pausing it, and letting others watch.

use serde_json::{Value, json};
use tickshard_client::lockstep::Event;
use tickshard_client::net::ArenaConnection;

use crate::rooms::{Player, Room, each, serve, why};
use crate::served::{Api, wait_for};

fn solo<'a>(api: &'a Api, room_type: &str) -> Room<'a> {
    Room::create(api, json!({ "type": room_type, "seats": [{ "player": "1" }] }))
}

/// Plays until the room is paused or resumed, and returns which.
fn next_pause(player: &mut Player) -> bool {
    player.hears(|event| if let Event::Pause { paused, .. } = event { Some(paused) } else { None })
}

#[test]
fn events_and_presence_follow_each_player_and_the_events_have_no_token_and_no_data() {
    let server =
        serve("[rooms.lockstep]\naway_after_ms = 3000\noffline_after_s = 3\nempty_timeout_s = 600");
    let seats = json!([{ "zone": 2, "player": "1", "side": 3, "data": "secret gear" }]);
    let request = json!({ "key": "k", "type": "lockstep", "data": "secret map", "seats": seats });
    let room = Room::create(&server, request);
    assert_eq!(each(&room.seats, "presence"), json!(["joining"]));
    let is_running = || room.get()["state"] == "running";
    Player::join(&room.seats[0]).plays_until("the start", |_| is_running());
    wait_for("the player to go offline", || (room.presence()[0] == "offline").then_some(()));

    let mut back = Player::join(&room.seats[0]);
    back.plays_until("its return", |_| server.events("&type=seat.joined").len() == 2);
    back.connection.leave().unwrap();
    back.plays_until("its leave", |_| room.presence()[0] == "left");
    let second = room.seat(json!({ "player": "2", "replaces": 0, "data": "secret bow" }));
    Player::join(&second).plays_until("the newcomer", |_| room.presence()[0] == "online");
    room.seat(json!({ "player": "3", "replaces": 0 }));
    room.free(0, Value::Null);
    room.cancel();

    let events = server.events("");
    let told = events.iter().map(|event| json!([event["type"], event["data"]["player"]]));
    assert_eq!(
        told.collect::<Value>(),
        json!([
            ["seat.joined", "1"],
            ["room.started", null],
            ["seat.offline", "1"],
            ["seat.joined", "1"],
            ["seat.left", "1"],
            ["seat.joined", "2"],
            ["seat.left", "2"],
            ["seat.left", "3"],
            ["room.ended", null],
        ])
    );
    let seat =
        json!({ "room": room.id, "key": "k", "seat": 0, "zone": 2, "player": "1", "side": 3 });
    assert!([0, 2, 3, 4].iter().all(|&index| events[index]["data"] == seat));
    let started = &events[1]["data"];
    assert_eq!(
        json!([started["id"], started["key"], started["state"], started["seats"]]),
        json!([room.id, "k", "running", [{ "zone": 2, "player": "1", "side": 3 }]])
    );
    let text = json!(events).to_string();
    let tokens = [&room.seats[0], &second].map(|seat| seat["token"].as_str().unwrap());
    assert!(["token", "secret"].iter().chain(&tokens).all(|word| !text.contains(word)), "{text}");
}

#[test]
fn a_room_that_never_starts_has_no_start_and_an_event_that_is_not_listed_is_not_kept() {
    let server = serve("[store]\nevents = ['room.started', 'seat.left']");
    solo(&server, "lockstep").cancel();
    let room = solo(&server, "lockstep");
    Player::join(&room.seats[0]).plays_until("a frame", |player| player.frames > 0);
    room.free(0, Value::Null);
    room.cancel();
    assert_eq!(
        each(&server.events("").into(), "type"),
        json!(["room.ended", "room.started", "seat.left", "room.ended"])
    );
}

#[test]
fn a_pause_stops_the_frames_until_the_resume_and_takes_newcomers_meanwhile() {
    let server = serve("");
    let room = solo(&server, "lockstep");
    let pause = |method| room.call(method, "/pause", Value::Null);
    assert_eq!(why(pause("POST")), json!([409, "not_pausable", "id"]));
    let mut player = Player::join(&room.seats[0]);
    player.plays_until("a frame", |player| player.frames > 0);
    assert_eq!(pause("DELETE"), (200, json!({ "paused": false, "left_ms": 120_000 })));
    assert_eq!(pause("POST"), (200, json!({ "paused": true, "left_ms": 120_000 })));
    assert!(next_pause(&mut player));

    let frames =
        || server.json("GET", &format!("/console/rooms/{}", room.id), "").1["frames"].take();
    let stopped_at = frames();
    player.plays_until("the pause to be spent", |_| {
        let (status, state) = pause("POST");
        assert_eq!((status, &state["paused"]), (200, &json!(true)));
        state["left_ms"].as_u64() < Some(119_700)
    });
    room.seat(json!({ "player": "2" }));
    assert_eq!(frames(), stopped_at);

    assert_eq!(pause("DELETE").1["paused"], false);
    assert!(!next_pause(&mut player));
    player.plays_until("more frames", |player| Some(player.frames.into()) > stopped_at.as_u64());
    room.cancel();
    for method in ["POST", "DELETE"] {
        assert_eq!(why(pause(method)), json!([409, "ended", "id"]));
        assert_eq!(why(server.json(method, "/v1/rooms/5/pause", "")), json!([404, null, "id"]));
    }
}

#[test]
fn a_pause_ends_with_its_budget_and_an_arena_has_none() {
    let server = serve("[rooms.lockstep]\npause_budget_s = 1\n[rooms.arena]");
    let room = solo(&server, "lockstep");
    let mut player = Player::join(&room.seats[0]);
    player.plays_until("a frame", |player| player.frames > 0);
    assert_eq!(room.call("POST", "/pause", Value::Null).0, 200);
    assert_eq!([(); 2].map(|()| next_pause(&mut player)), [true, false]);
    assert_eq!(why(room.call("POST", "/pause", Value::Null)), json!([409, "no_pause_left", "id"]));

    let arena = solo(&server, "arena");
    let _player = arena.start_arena();
    assert_eq!(why(arena.call("POST", "/pause", Value::Null)), json!([409, "not_pausable", "id"]));
}

#[test]
fn an_arenas_spectator_follows_the_seat_that_the_backend_names() {
    let server = serve("[rooms.lockstep]\n[rooms.arena]\nspectators = 1\nspectator_delay_s = 0");
    let seats = json!([{ "player": "1" }, { "player": "2", "side": 1 }]);
    let room = Room::create(&server, json!({ "type": "arena", "seats": seats }));
    let mut players = room.start_arena();
    let watch =
        |room: &Room, seat: Value| room.call("POST", "/spectators", json!({ "seat": seat }));
    assert_eq!(why(watch(&room, Value::Null)), json!([409, null, "seat"]));
    assert_eq!(why(watch(&room, json!(2))), json!([404, null, "seat"]));
    assert_eq!(why(watch(&room, json!(-1))), json!([400, null, "seat"]));
    assert_eq!(why(watch(&solo(&server, "lockstep"), json!(0))), json!([409, null, "seat"]));

    let (status, answer) = watch(&room, json!(1));
    assert_eq!(status, 201);
    assert_eq!(why(watch(&room, json!(0))), json!([409, "full", "id"]));
    players.push(ArenaConnection::join(answer["token"].as_str().unwrap(), "").unwrap());
    let [first, second, watched] = wait_for("all to see their fighters", || {
        players.iter_mut().for_each(ArenaConnection::poll);
        let seen = Vec::from_iter(players.iter().filter_map(|player| Some(player.own()?.id)));
        seen.try_into().ok()
    });
    assert!(players[2].is_spectator() && watched == second && watched != first);
}
