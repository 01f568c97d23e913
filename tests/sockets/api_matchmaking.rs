//! Queues, joins and listings through the API, with the real store.

use serde_json::{Value, json};

use crate::served::{Served, refusal, tickshard, wait_for};

const ENTRIES: &str = "/v1/queues/duel/entries";

fn player(id: &str, rating: u32) -> Value {
    json!({ "players": [{ "player": id, "attrs": { "mmr": rating } }] })
}

impl Served {
    /// Returns the entry's path.
    fn queue(&self, id: &str, rating: u32) -> String {
        let (status, entry) = self.call("POST", ENTRIES, player(id, rating));
        assert_eq!(status, 201, "{entry}");
        format!("{ENTRIES}/{}", entry["id"].as_str().unwrap())
    }

    fn entry_when(&self, path: &str, state: &str) -> Value {
        wait_for(state, || {
            Some(self.json("GET", path, "").1).filter(|entry| entry["state"] == state)
        })
    }
}

#[test]
fn an_entry_is_matched_or_cancelled_once_and_each_end_is_an_event() {
    let server = Served::start("");
    let (first, far) = (server.queue("ada@example.com", 1500), server.queue("7", 9000));
    assert_eq!(server.queue("ada@example.com", 1500), first);
    server.queue("43", 1540);
    let matched = server.entry_when(&first, "matched");
    let room = server.room(matched["room"].as_str().unwrap());
    assert_eq!([0, 1].map(|seat| &room["seats"][seat]["player"]), ["ada@example.com", "43"]);

    let (status, too_late) = server.call("DELETE", &first, json!({}));
    assert_eq!((status, &too_late["reason"]), (409, &json!("matched")));
    for _ in 0..2 {
        let (status, cancelled) = server.call("DELETE", &far, json!({}));
        assert_eq!(
            (status, &cancelled["state"], &cancelled["room"]),
            (200, &json!("cancelled"), &Value::Null)
        );
    }
    let events = [server.events("&type=entry.matched"), server.events("&type=entry.cancelled")];
    assert_eq!((events.each_ref().map(Vec::len), &events[0][0]["data"]), ([2, 1], &matched));
    assert_eq!(server.json("GET", "/v1/queues", "").1["queues"][0]["typical_rating_gap"], 40.0);
    assert_eq!(server.metric("tickshard_queue_ends_total{queue=\"duel\",end=\"matched\""), 2.0);
}

#[test]
fn entries_outlive_a_crash() {
    let data = tempfile::tempdir().unwrap();
    let args = format!("--data {}", data.path().display());
    let mut crashed = Served::start(&args);
    let first = crashed.queue("42", 1500);
    crashed.child.kill().and_then(|()| crashed.child.wait()).unwrap();

    let server = Served::start(&args);
    let second = server.queue("43", 1500);
    assert_eq!(
        server.entry_when(&first, "matched")["room"],
        server.entry_when(&second, "matched")["room"]
    );
}

#[test]
fn the_backend_joins_by_type_by_id_and_by_code_and_lists_the_public_rooms() {
    let server = Served::start("");
    let join = |id: &str, way: &str, value: &Value| {
        let (status, entry) =
            server.call("POST", "/v1/joins", json!({ "players": [{ "player": id }], way: value }));
        assert_eq!(status, 201, "{entry}");
        entry
    };
    let (kind, private) = (json!("lockstep"), join("1", "create_private", &json!("lockstep")));
    assert_eq!(join("2", "code", &private["code"])["room"], private["room"]);
    let public = join("3", "drop_in", &kind);
    assert_eq!(
        [join("4", "drop_in", &kind), join("5", "room", &public["room"])]
            .map(|entry| entry["room"] == public["room"]),
        [true; 2]
    );

    let rooms = server.json("GET", "/v1/listings?type=lockstep", "").1["rooms"].take();
    assert_eq!(
        (rooms.as_array().unwrap().len(), &rooms[0]["room"], &rooms[0]["players"]),
        (1, &public["room"], &json!(3))
    );
}

#[test]
fn a_wrong_request_names_its_field() {
    let (server, one) = (Served::start(""), json!([{ "player": "1" }]));
    for (path, body, status, field) in [
        ("/v1/queues/none/entries", player("1", 1), 404, "name"),
        (ENTRIES, json!({ "players": [] }), 400, "players"),
        (
            ENTRIES,
            json!({ "players": [{ "player": "1" }, { "player": "1" }] }),
            400,
            "players[1].player",
        ),
        (ENTRIES, json!({ "players": [{ "player": "1" }, { "player": "2" }] }), 409, "players"),
        (
            ENTRIES,
            json!({ "players": [{ "player": "1", "attrs": { "mmr": "high" } }] }),
            400,
            "players[0].attrs.mmr",
        ),
        (ENTRIES, json!({ "players": one, "values": { "mode": "a" } }), 400, "values.mode"),
        ("/v1/joins", json!({ "players": one }), 400, "drop_in"),
        ("/v1/joins", json!({ "players": one, "create_private": "none" }), 400, "create_private"),
        ("/v1/joins", json!({ "players": one, "code": "K7" }), 400, "code"),
        ("/v1/joins", json!({ "players": one, "code": "K7QM-4TX0" }), 404, "code"),
    ] {
        let (got, problem) = server.call("POST", path, body);
        assert_eq!((got, &problem["field"]), (status, &json!(field)), "{problem}");
    }
}

#[test]
fn a_wrong_queue_is_refused_with_its_key() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (keys, key) in [
        ("side_size = 6", "side_size"),
        ("sides = 11", "sides"),
        ("rating_window = 50", "rating_window"),
        ("rating = 'mmr'\nwiden_per_s = -1", "widen_per_s"),
        ("rating = 'mmr'\nrating_window = 50\nmax_rating_window = 10", "max_rating_window"),
        ("min_side_size = 2", "min_side_size"),
        ("smaller_after_s = 5", "smaller_after_s"),
        ("accept_s = 0", "accept_s"),
        ("equal = ['']", "equal"),
    ] {
        std::fs::write(
            &file,
            format!("[rooms.duel]\nmax_seats = 10\n[queues.q]\nroom = 'duel'\n{keys}"),
        )
        .unwrap();
        let error = refusal(tickshard("serve --config").arg(file.path()));
        assert!(error.contains(&format!("`queues.q.{key}`")), "{error}");
    }
}
