//! `/v1/events`, and what else outlasts a restart.

use serde_json::json;
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Event, Motion, Reason};

use crate::served::{Served, finish, guest, next_event, playing, tickshard, wait_for};

#[test]
fn a_long_poll_answers_with_the_result_of_a_match_and_no_token() {
    let server = Served::start("");
    assert_eq!(server.json("GET", "/v1/events", "").1, json!({ "events": [], "next": "0" }));
    let (id, token) = server.create_room();
    let page = std::thread::scope(|scope| {
        let poll = scope.spawn(|| server.json("GET", "/v1/events?wait=60&type=room.ended", "").1);
        let _bystander = server.enter(guest(2));
        wait_for("the login", || server.events("").pop());
        assert!(finish(&mut playing(&token)));
        poll.join().unwrap()
    });
    let (event, mut room) = (&page["events"][0], server.room(&id));
    room["seats"][0].as_object_mut().unwrap().remove("token");
    assert_eq!(
        (&event["type"], &event["data"], &room["state"]),
        (&json!("room.ended"), &room, &json!("finished"))
    );

    let first = server.json("GET", "/v1/events?limit=1", "").1;
    let city = server.json("GET", "/v1/scenes", "").1["scenes"][0]["instance"].take();
    let login = json!({ "zone": 1, "player": "2", "scene": 1, "line": 1, "instance": city });
    assert_eq!((&first["events"][0]["data"], &first["next"]), (&login, &first["events"][0]["id"]));
    let rest =
        format!("/v1/events?wait=1&type=room.ended&after={}", page["next"].as_str().unwrap());
    assert_eq!(server.json("GET", &rest, "").1["events"], json!([]));
}

#[test]
fn keys_bars_and_positions_outlast_a_kill() {
    let (server, last) = (Served::start(""), u64::MAX);
    let body =
        json!({ "key": "m-1", "type": "lockstep", "seats": [{ "player": "1" }] }).to_string();
    let room = server.json("POST", "/v1/rooms", &body).1;
    let mut player = server.enter(guest(last));
    player.report(&Motion::moving([12.5, 0.0, -3.25], 90.0)).unwrap();
    player.log_out();
    player.poll();
    wait_for("the logout", || server.events("&type=player.logout").pop());
    for (player, bar_s) in [(5, Some(600)), (5, None), (6, Some(600)), (6, Some(0))] {
        let (path, body) =
            (format!("/v1/players/1/{player}/kick"), json!({ "bar_s": bar_s }).to_string());
        assert_eq!(server.request("POST", &path, &[], &body).0, 204);
    }

    let server = server.restart("");
    let again = server.json("POST", "/v1/rooms", &body).1;
    assert_eq!(
        (&again["id"], &again["seats"], &again["state"]),
        (&room["id"], &room["seats"], &json!("waiting"))
    );
    let answers = [last, 5, 6]
        .map(|it| next_event(&mut SceneConnection::connect(server.listen, guest(it)).unwrap()));
    assert!(
        matches!(
            answers,
            [
                Event::Placed { position: [12.5, 0.0, -3.25], facing: 90.0, .. },
                Event::Refused { reason: Reason::Barred, .. },
                Event::Placed { .. }
            ]
        ),
        "{answers:?}"
    );
}

#[test]
fn calls_that_race_with_one_key_make_one_room() {
    let server = Served::start("");
    for key in 0..10 {
        let body =
            json!({ "key": key.to_string(), "type": "lockstep", "seats": [{ "player": "1" }] })
                .to_string();
        let answers = std::thread::scope(|scope| {
            [(); 6]
                .map(|()| scope.spawn(|| server.json("POST", "/v1/rooms", &body)))
                .map(|it| it.join().unwrap())
        });
        assert!(
            answers
                .iter()
                .all(|answer| answer.0 == 201 && answer.1["seats"] == answers[0].1["seats"])
        );
    }
    assert_eq!(server.json("GET", "/v1/rooms", "").1["rooms"].as_array().unwrap().len(), 10);
}

#[test]
fn events_and_rooms_go_when_they_are_past_their_days() {
    let server = Served::start("");
    let ids = [31, 8, 6].map(|days| {
        let id = server.create_room().0;
        server.json("DELETE", &format!("/v1/rooms/{id}"), "");
        let (db, back) = (server.database(), days * 86_400_000_i64);
        db.execute("UPDATE rooms SET ended_at = ended_at - ? WHERE id = ?", (back, &id)).unwrap();
        db.execute("UPDATE events SET at = at - ? WHERE data ->> 'id' = ?", (back, &id)).unwrap();
        id
    });
    server.create_room();
    assert_eq!(ids.each_ref().map(|id| server.room(id)["state"] == "aborted"), [false, true, true]);
    assert!(matches!(&server.events("")[..], [event] if event["data"]["id"] == ids[2]));
}

#[test]
fn a_cursor_whose_next_events_have_expired_is_told_so() {
    let server = Served::start("");
    let _players = [1, 2].map(|player| server.enter(guest(player)));
    wait_for("four events", || server.events("").get(3).map(drop));
    let events = server.events("");
    let id = |index: usize| events[index]["id"].as_str().unwrap().parse::<i64>().unwrap();
    server.database().execute("UPDATE events SET at = 0 WHERE id <= ?", [id(1)]).unwrap();
    // Any write removes what is old.
    server.create_room();
    let status = |after| server.json("GET", &format!("/v1/events?after={after}"), "").0;
    assert_eq!([0, id(0), id(1), id(3), 2 * id(3)].map(status), [200, 410, 200, 200, 409]);
}

#[test]
fn after_a_restore_no_id_is_used_again_and_a_backends_cursor_gets_every_new_result() {
    let end_a_room = |server: &Served| {
        server.json("DELETE", &format!("/v1/rooms/{}", server.create_room().0), "").1["id"].take()
    };
    let (server, backup) = (Served::start(""), tempfile::tempdir().unwrap());
    end_a_room(&server);
    let file = backup.path().join("tickshard.db");
    server.database().execute("VACUUM INTO ?", [file.to_str()]).unwrap();
    end_a_room(&server);
    let cursor = server.json("GET", "/v1/events", "").1["next"].take();
    let poll = format!("/v1/events?after={}", cursor.as_str().unwrap());

    let restored = Served::spawn_in(backup, &mut tickshard("serve --listen 127.0.0.1:0"));
    assert_eq!(restored.json("GET", &poll, "").1, json!({ "events": [], "next": cursor }));
    let room = end_a_room(&restored);
    assert_eq!(restored.json("GET", &poll, "").1["events"][0]["data"]["id"], room);
}

#[test]
fn what_belongs_in_the_body_is_refused_in_the_query() {
    let (status, problem) = Served::start("").json("POST", "/v1/players/1/1/kick?bar_s=600", "");
    assert_eq!((status, &problem["field"]), (400, &json!("bar_s")));
}

#[test]
fn a_message_that_its_player_never_confirms_comes_back_as_an_event() {
    let server = Served::start("");
    // It is not polled again, so it confirms nothing.
    let _player = server.enter(guest(7));
    assert_eq!(
        server.request("POST", "/v1/players/1/7/message", &[], r#"{"kind": 3, "text": "hi"}"#).0,
        204
    );
    assert_eq!(server.request("POST", "/v1/players/1/7/kick", &[], "{}").0, 204);
    let page = server.json("GET", "/v1/events?wait=60&type=message.undelivered", "").1;
    let message = json!({ "zone": 1, "player": "7", "from": "backend", "kind": 3, "data": "aGk=" });
    assert_eq!(page["events"][0]["data"], message);
}
