//! The data that a backend gives a room and its seats, and the data that it gets in the result.

use serde_json::{Value, json};
use tickshard_client::lockstep::Event;

use crate::rooms::{Player, Room, each, serve, why};
use crate::studio::Studio;

const ROOM_BYTES: usize = 64 * 1024;
const SEAT_BYTES: usize = 16 * 1024;

/// A text whose JSON has so many bytes.
fn sized(bytes: usize) -> Value {
    "x".repeat(bytes - 2).into()
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

/// The largest request for a room with so many seats.
fn fullest(room_type: &str, seats: usize) -> Value {
    let seat = |player: usize| json!({ "player": player.to_string(), "data": sized(SEAT_BYTES) });
    let seats: Value = (0..seats).map(seat).collect();
    json!({ "key": "full", "type": room_type, "data": sized(ROOM_BYTES), "seats": seats })
}

#[test]
fn data_is_taken_up_to_its_limits_and_beyond_them_the_error_names_it() {
    let server = serve("");
    let create = |room: &Value, seat: &Value| {
        let seats = json!([{ "player": "1" }, { "player": "2", "data": seat }]);
        server.call(
            "POST",
            "/v1/rooms",
            json!({ "type": "lockstep", "data": room, "seats": seats }),
        )
    };
    assert_eq!(create(&sized(ROOM_BYTES), &sized(SEAT_BYTES)).0, 201);
    assert_eq!(create(&nested(64), &nested(64)).0, 201);
    let room = Room::create(&server, json!({ "type": "lockstep", "seats": [{ "player": "1" }] }));
    room.seat(json!({ "player": "2", "data": sized(SEAT_BYTES) }));

    let (status, problem) = create(&sized(ROOM_BYTES + 1), &Value::Null);
    assert_eq!((status, &problem["field"]), (400, &json!("data")));
    assert!(problem["detail"].as_str().unwrap().contains("65536"), "{problem}");
    // The limit counts bytes, and the last of these is deeper than the parser goes.
    let wide = json!("é".repeat(SEAT_BYTES / 2));
    for data in [sized(SEAT_BYTES + 1), wide, nested(65), nested(200)] {
        assert_eq!(why(create(&Value::Null, &data)), json!([400, null, "seats[1].data"]));
        let newcomer = json!({ "player": "3", "data": data });
        assert_eq!(room.refusal_of(newcomer), json!([400, null, "data"]));
    }
    for depth in [65, 200] {
        assert_eq!(why(create(&nested(depth), &Value::Null)), json!([400, null, "data"]));
    }
    let twice = r#"{"type": "lockstep", "seats": [{"player": "1"}], "data": {"a": 1, "a": 2}}"#;
    assert_eq!(why(server.json("POST", "/v1/rooms", twice)), json!([400, null, "data.a"]));
    assert_eq!(each(&room.get()["seats"], "player"), json!(["1", "2"]));
}

#[test]
fn an_arena_of_128_seats_gives_the_most_data_to_its_rules() {
    let studio = Studio::start();
    let too_many = studio.api.call("POST", "/v1/rooms", fullest("echo", 129));
    assert_eq!(why(too_many), json!([400, null, "seats"]));
    let mut room = Room::create(&studio.api, fullest("echo", 128));
    room.seats = json!([room.seats[127]]);
    let _player = room.start_arena();
    let seats = vec![SEAT_BYTES - 2; 128];
    let given = json!({ "id": room.id, "key": "full", "room": sized(ROOM_BYTES), "seats": seats });
    assert!(room.cancel()["data"] == given);
}

#[test]
fn a_lockstep_client_gets_the_most_data_of_64_seats() {
    let server = serve("");
    let room = Room::create(&server, fullest("lockstep", 64));
    let given = Player::join(&room.seats[0]).hears(|event| match event {
        Event::Joined { data, seat_data, .. } => Some((data, seat_data)),
        _ => None,
    });
    let text = |bytes| Some(sized(bytes).to_string());
    assert!(given == (text(ROOM_BYTES), vec![text(SEAT_BYTES); 64]));
}

#[test]
fn a_key_is_repeated_only_with_the_same_data_even_after_the_seats_have_changed() {
    let server = serve("");
    let create = |room: &str, seat: &str| {
        let seats = format!(r#"[{{"player": "1", "data": {seat}}}]"#);
        let body =
            format!(r#"{{"key": "k", "type": "lockstep", "data": {room}, "seats": {seats}}}"#);
        server.json("POST", "/v1/rooms", &body)
    };
    let (data, reordered) = (r#"{"map": "keep", "size": 2}"#, r#"{ "size":2, "map":"keep" }"#);
    let id = create(data, "[1]").1["id"].take();
    let path = format!("/v1/rooms/{}", id.as_str().unwrap());
    let check = || {
        assert_eq!(create(reordered, "[ 1 ]"), (201, server.json("GET", &path, "").1));
        for (room, seat) in [(data, "[2]"), (data, "[1.0]"), (data, "null"), ("null", "[1]")] {
            assert_eq!(why(create(room, seat)), json!([409, null, "key"]), "{room} {seat}");
        }
    };
    check();
    for newcomer in [json!({ "player": "2", "replaces": 0 }), json!({ "player": "3" })] {
        assert_eq!(server.call("POST", &format!("{path}/seats"), newcomer).0, 201);
    }
    check();
    assert_eq!(each(&create(data, "[1]").1["seats"], "player"), json!(["2", "3"]));
    assert_eq!(server.json("DELETE", &path, "").0, 200);
    check();
}

#[test]
fn a_cancelled_arena_has_its_rules_last_word_with_a_verdict_or_without() {
    let studio = Studio::start();
    let gear = json!({ "speed": 2.0, "id": u64::MAX, "name": "\0é</b>", "none": null });
    for (verdict, expected) in [
        (json!("won"), json!(["finished", "finished", "cancelled", "d29u"])),
        (Value::Null, json!(["aborted", "cancelled", null, null])),
    ] {
        let (data, seats) =
            (json!({ "verdict": verdict }), json!([{ "player": "1", "data": gear }]));
        let room =
            Room::create(&studio.api, json!({ "type": "echo", "data": data, "seats": seats }));
        let _player = room.start_arena();
        room.seat(json!({ "player": "2", "data": [false] }));
        let (result, state) = (room.cancel(), room.get()["state"].take());
        assert_eq!(
            json!([state, result["reason"], result["cut_short_by"], result["verdict"]["result"]]),
            expected
        );
        assert_eq!(
            result["data"],
            json!({ "id": room.id, "key": null, "room": data, "seats": [gear, [false]] })
        );
        assert_eq!(studio.api.events("&type=room.ended").pop().unwrap()["data"]["result"], result);
    }
}
