//! The backend's HTTP API.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use tickshard_proto::SeatToken;

use crate::served::{Served, refusal, tickshard, wait_for};

#[test]
fn creating_a_room_twice_with_one_key_gives_one_room() {
    let server = Served::start("--shards 1 --advertise play.example.com:443");
    let seats =
        json!([{ "zone": 2, "player": "9007199254740993", "side": 1.0 }, { "player": "7" }]);
    let mut body = json!({ "key": "m-17", "type": "lockstep", "version": "1.4", "seats": seats });
    let (status, room) = server.json("POST", "/v1/rooms", &body.to_string());
    assert_eq!((status, &room["state"], &room["result"]), (201, &json!("waiting"), &json!(null)));
    assert_eq!(
        (&room["seats"][0]["player"], &room["seats"][1]["side"]),
        (&json!("9007199254740993"), &json!(0))
    );
    let token: SeatToken = room["seats"][1]["token"].as_str().unwrap().parse().unwrap();
    assert_eq!((token.server.as_str(), token.address.seat.0), ("play.example.com:443", 1));

    assert_eq!(server.json("POST", "/v1/rooms", &body.to_string()), (201, room.clone()));
    assert_eq!(
        server.json("GET", &format!("/v1/rooms/{}", room["id"].as_str().unwrap()), ""),
        (200, room)
    );
    body["version"] = json!("1.5");
    let (status, problem) = server.json("POST", "/v1/rooms", &body.to_string());
    assert_eq!((status, &problem["field"]), (409, &json!("key")));
}

#[test]
fn a_wrong_request_gets_a_problem_that_names_the_field() {
    let server = Served::start("--shards 1");
    let with_seats = |seats| json!({ "type": "lockstep", "seats": seats });
    for (body, field) in [
        (json!({ "seats": [{ "player": "1" }] }), "type"),
        (json!({ "type": "chess", "seats": [{ "player": "1" }] }), "type"),
        (json!({ "type": "lockstep", "seat": [] }), "seat"),
        (json!({ "type": "lockstep", "key": "", "seats": [{ "player": "1" }] }), "key"),
        (with_seats(json!([])), "seats"),
        (with_seats((0..65).map(|it| json!({ "player": it.to_string() })).collect()), "seats"),
        (with_seats(json!([{ "side": 1 }])), "seats[0].player"),
        (with_seats(json!([{ "player": 1 }])), "seats[0].player"),
        (with_seats(json!([{ "player": "1" }, { "player": "1" }])), "seats[1].player"),
        (with_seats(json!([{ "player": "1", "side": -1 }])), "seats[0].side"),
    ] {
        let (status, problem) = server.json("POST", "/v1/rooms", &body.to_string());
        assert_eq!(
            (status, &problem["status"], &problem["field"]),
            (400, &json!(400), &json!(field)),
            "{body}"
        );
    }
    for (method, path, body, status, field) in [
        ("POST", "/v1/rooms", "{".into(), 400, "body"),
        ("POST", "/v1/rooms", "[]".into(), 400, "body"),
        ("POST", "/v1/rooms", "[".repeat(10_000), 400, "body"),
        ("GET", "/v1/rooms/abc", String::new(), 400, "id"),
        ("GET", "/v1/rooms/5", String::new(), 404, "id"),
        ("GET", "/v1/rooms?limit=1&limit=2", String::new(), 400, "limit"),
        ("GET", "/v1/events?wait=61", String::new(), 400, "wait"),
        ("GET", "/v1/events?type=room", String::new(), 400, "type"),
        ("GET", "/v1/events?after=9000000000000000000", String::new(), 409, "after"),
        ("POST", "/v1/drain", r#"{"redirect": "nowhere"}"#.into(), 400, "redirect"),
        ("POST", "/v1/drain", r#"{"deadline_s": -1}"#.into(), 400, "deadline_s"),
        ("GET", "/v2", String::new(), 404, "path"),
        ("PUT", "/v1/rooms/5", String::new(), 405, "method"),
    ] {
        let (answer, problem) = server.json(method, path, &body);
        assert_eq!((answer, &problem["field"]), (status, &json!(field)), "{method} {path}");
    }
}

#[test]
fn a_key_that_is_given_twice_is_refused_at_any_depth() {
    let server = Served::start("--shards 1");
    let (rooms, profile) = (("POST", "/v1/rooms"), ("PATCH", "/v1/players/1/1/profile"));
    for ((method, path), body, field) in [
        (rooms, r#"{"type": "arena", "type": "lockstep", "seats": [{"player": "1"}]}"#, "type"),
        (
            rooms,
            r#"{"type": "lockstep", "seats": [{"player": "1", "player": "2"}]}"#,
            "seats[0].player",
        ),
        (profile, r#"{"attrs": {"level": 1, "le\u0076el": 99}}"#, "attrs.level"),
        (profile, r#"{"name": null, "name": null}"#, "name"),
        (profile, r#"{"name": "Ada"} {"name": "Eve"}"#, "body"),
    ] {
        let (status, problem) = server.json(method, path, body);
        assert_eq!((status, &problem["field"]), (400, &json!(field)), "{body}");
    }
}

#[test]
fn a_problem_has_the_media_type_of_rfc_9457() {
    let server = Served::start("--shards 1");
    let (mut socket, mut answer) = (TcpStream::connect(server.admin).unwrap(), String::new());
    write!(socket, "GET /v1/rooms/5 HTTP/1.0\r\nhost: localhost\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("content-type: application/problem+json\r\n"), "{answer}");
}

#[test]
fn a_body_over_the_limit_is_refused_before_it_is_sent_or_once_its_chunks_add_up() {
    let server = Served::start("--shards 1");
    let room = json!({ "type": "lockstep", "seats": [{ "player": "1" }] }).to_string();
    let at_limit = " ".repeat((3 << 20) - room.len()) + &room;
    assert_eq!(server.json("POST", "/v1/rooms", &at_limit).0, 201);
    let chunk = format!("transfer-encoding: chunked\r\n\r\n300001\r\n{at_limit} ");
    for rest in ["content-length: 3145729\r\n\r\n", &chunk] {
        let (mut socket, mut answer) = (TcpStream::connect(server.admin).unwrap(), [0; 12]);
        write!(socket, "POST /v1/rooms HTTP/1.1\r\nhost: localhost\r\n{rest}").unwrap();
        socket.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"HTTP/1.1 413");
    }
}

#[test]
fn rooms_past_the_limit_are_refused() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[limits]\nopen_rooms = 1").unwrap();
    let server = Served::start(&format!("--shards 1 --config {}", config.path().display()));
    let body = json!({ "type": "lockstep", "seats": [{ "player": "1" }] }).to_string();
    assert_eq!([(); 2].map(|()| server.json("POST", "/v1/rooms", &body).0), [201, 503]);
}

#[test]
fn with_an_admin_token_everything_but_health_needs_it() {
    let mut serve = tickshard("serve --shards 1 --listen 127.0.0.1:0");
    let server = Served::spawn(serve.env("TICKSHARD_ADMIN_TOKEN", "0123456789abcdef"));
    let status = |path, token| server.request("GET", path, &[("authorization", token)], "").0;
    let paths =
        ["/healthz", "/readyz", "/metrics", "/v1/rooms/1", "/other", "/", "/console/scenes"];
    assert_eq!(
        paths.map(|path| status(path, "Bearer 0123456789abcdeF")),
        [200, 200, 401, 401, 401, 401, 401]
    );
    assert_eq!(
        paths.map(|path| status(path, "Bearer 0123456789abcdef")),
        [200, 200, 200, 404, 404, 200, 200]
    );
}

#[test]
fn the_metrics_token_reads_the_metrics_and_nothing_else() {
    let (admin, metrics) = ("the-admin-token-0123", "the-metrics-token-0123");
    let config = tempfile::NamedTempFile::new().unwrap();
    let path = config.path().display().to_string();
    std::fs::write(&config, format!("admin_token = '{admin}'\nmetrics_token = '{metrics}'"))
        .unwrap();
    let server = Served::start(&format!("--shards 1 --config {path}"));
    let status = |token: &str, (method, path)| {
        server.request(method, path, &[("authorization", &format!("Bearer {token}"))], "").0
    };
    assert_eq!(
        [admin, metrics, "none"].map(|token| status(token, ("GET", "/metrics"))),
        [200, 200, 401]
    );
    for route in [
        ("POST", "/v1/drain"),
        ("POST", "/v1/players/1/1/kick"),
        ("GET", "/v1/rooms"),
        ("GET", "/console/scenes"),
        ("GET", "/metrics/../v1/rooms"),
    ] {
        assert_eq!(status(metrics, route), 403, "{route:?}");
    }

    let mut same =
        tickshard(&format!("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --config {path}"));
    assert!(refusal(same.env("TICKSHARD_METRICS_TOKEN", admin)).contains("`metrics_token`"));
}

#[test]
fn with_no_admin_token_a_web_page_cannot_drive_it() {
    let server = Served::start("--shards 1");
    let own = format!("http://{}", server.admin);
    for (header, expected) in [
        (("host", "localhost:7401"), 200),
        (("host", "[::1]:7401"), 200),
        (("origin", own.as_str()), 200),
        (("host", "rebound.example.com"), 403),
        (("host", "127.0.0.1.example.com"), 403),
        (("origin", "http://example.com"), 403),
        (("origin", "null"), 403),
    ] {
        assert_eq!(server.request("GET", "/metrics", &[header], "").0, expected, "{header:?}");
    }
}

#[test]
fn every_tick_is_in_the_last_bucket_of_the_histogram() {
    let server = Served::start("--shards 1");
    let _player = crate::served::playing(&server.create_room().1);
    wait_for("a tick", || (server.metric("late_seconds_bucket{le=\"+Inf\"") > 0.0).then_some(()));
}

#[test]
fn every_key_that_a_backend_can_send_is_shown() {
    let server = Served::start("--shards 1");
    let create = |key: &str| {
        let body = json!({ "key": key, "type": "lockstep", "seats": [{ "player": "1" }] });
        server.json("POST", "/v1/rooms", &body.to_string())
    };
    for key in ["tickshard/rules/1", &"_".repeat(200)] {
        assert_eq!(create(key).1["key"], key);
    }
    assert_eq!(create(&"_".repeat(201)).0, 400);
    assert_eq!(server.json("POST", "/cluster/wanted-rooms", "{}").0, 404);
}
