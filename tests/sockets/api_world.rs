//! The backend's orders for players, scenes and teams, and reloading.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Attribute, Event, Reason};

use crate::served::{Served, guest, next_event, on_both_back_ends, wait_for};

fn call(server: &Served, method: &str, path: &str, body: Value) -> (u16, Value) {
    let (status, text) = server.request(method, path, &[], &body.to_string());
    (status, serde_json::from_str(&text).unwrap_or_default())
}

fn until<T>(player: &mut SceneConnection, pick: impl Fn(Event) -> Option<T>) -> T {
    std::iter::repeat_with(|| next_event(player)).find_map(pick).unwrap()
}

#[test]
fn a_team_is_sent_into_an_instance_found_told_and_brought_back_by_closing_it() {
    let server = Served::start("--shards 2");
    let [mut a, mut b] = [1, 2].map(|player| server.enter(guest(player)));
    assert_eq!(call(&server, "PUT", "/v1/teams/7", json!({ "members": ["1", "2"] })).0, 204);
    let order = json!({ "scene": 5, "team": true, "position": [0, 0, -4] });
    let (status, sent) = call(&server, "POST", "/v1/players/1/1/transfer", order);
    assert_eq!((status, &sent["players"]), (200, &json!(["1", "2"])));
    for player in [&mut a, &mut b] {
        until(player, |it| matches!(it, Event::Placed { load: true, .. }).then_some(()));
        player.ready();
        until(player, |it| (it == Event::Arrived).then_some(()));
    }
    let found = call(&server, "GET", "/v1/players/1/2", json!({})).1;
    assert_eq!(
        (&found["instance"], &found["position"], &found["team"]),
        (&sent["instance"], &json!([0.0, 0.0, -4.0]), &json!("7"))
    );

    let path = format!("/v1/scenes/{}", sent["instance"].as_str().unwrap());
    call(&server, "POST", &format!("{path}/message"), json!({ "kind": 1, "text": "all" }));
    call(&server, "POST", "/v1/players/1/2/message", json!({ "kind": 2, "data": "eW91" }));
    let message =
        |it| if let Event::Message { sender: None, data, .. } = it { Some(data) } else { None };
    assert_eq!([(); 2].map(|()| until(&mut b, message)), [b"all", b"you"]);
    call(&server, "PATCH", "/v1/players/1/1/profile", json!({ "attrs": { "level": 12 } }));
    let profile = until(&mut b, |it| {
        if let Event::ProfileChanged { profile, .. } = it { Some(profile) } else { None }
    });
    assert_eq!(profile.attributes["level"], Attribute::Integer(12));

    let first = call(&server, "GET", "/v1/scenes?limit=1", json!({})).1;
    let second = call(
        &server,
        "GET",
        &format!("/v1/scenes?after={}", first["next"].as_str().unwrap()),
        json!({}),
    )
    .1;
    assert_eq!((&second["scenes"][0]["places"], &second["next"]), (&json!(2), &json!(null)));
    assert_eq!(call(&server, "DELETE", &path, json!({})).0, 204);
    assert_eq!(
        until(&mut b, |it| if let Event::Placed { scene, .. } = it { Some(scene.0) } else { None }),
        1
    );

    call(&server, "POST", "/v1/players/1/2/kick", json!({ "detail": "bye" }));
    until(&mut b, |it| {
        matches!(it, Event::Closed { reason: Reason::Kicked, detail, .. } if detail == "bye")
            .then_some(())
    });
}

#[test]
fn a_wrong_order_is_refused_with_its_field_or_its_reason() {
    let server = Served::start("--shards 1");
    let _player = server.enter(guest(1));
    call(&server, "PUT", "/v1/teams/1", json!({ "members": ["1"] }));
    for (route, body, status, word) in [
        ("GET /v1/players/1/2", json!({}), 404, "not_found"),
        ("GET /v1/players/x/1", json!({}), 400, "zone"),
        ("POST /v1/players/1/1/transfer", json!({}), 400, "scene"),
        ("POST /v1/players/1/1/transfer", json!({ "scene": 3 }), 409, "condition"),
        (
            "POST /v1/players/1/1/transfer",
            json!({ "scene": 5, "position": [900, 0, 0] }),
            400,
            "out_of_bounds",
        ),
        ("POST /v1/players/1/1/transfer", json!({ "back": true, "line": 2 }), 400, "line"),
        ("POST /v1/players/1/1/transfer", json!({ "scene": 1, "key": "a" }), 409, "not_allowed"),
        ("POST /v1/players/1/1/message", json!({ "kind": 1, "data": "?" }), 400, "data"),
        ("PATCH /v1/players/1/1/profile", json!({ "name": "x".repeat(2000) }), 400, "too_large"),
        ("PUT /v1/teams/2", json!({ "members": ["2"], "leader": "3" }), 400, "leader"),
        (
            "PUT /v1/teams/2",
            json!({ "members": ["2"], "mounts": [{ "driver": "2", "passenger": "2" }] }),
            400,
            "mounts[0].passenger",
        ),
        (
            "PUT /v1/teams/2",
            json!({ "members": Vec::from_iter((2..=12).map(|it| it.to_string())) }),
            400,
            "members",
        ),
        ("PUT /v1/teams/2", json!({ "members": ["1"] }), 409, "members"),
        ("PUT /v1/teams/1", json!({ "zone": 2, "members": ["1"] }), 409, "zone"),
        ("DELETE /v1/teams/2", json!({}), 404, "id"),
        ("DELETE /v1/scenes/99", json!({}), 404, "id"),
        ("GET /v1/scenes?limit=0", json!({}), 400, "limit"),
    ] {
        let (method, path) = route.split_once(' ').unwrap();
        let (got, problem) = call(&server, method, path, body);
        assert!(
            got == status && (problem["field"] == word || problem["reason"] == word),
            "{route}: {problem}"
        );
    }
}

#[test]
fn a_reload_applies_to_instances_opened_after_it_and_a_wrong_table_is_refused_whole() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("game.toml", "[tables]\nscenes = 'scenes.csv'");
    write("scenes.csv", "id,name,kind,capacity\n1,city,main,10");
    let server = Served::start(&format!("--config {}/game.toml", folder.path().display()));
    let mut line = 0;
    let mut capacities = || {
        line += 1;
        server.enter(guest(line.into()).line(line));
        let scenes = call(&server, "GET", "/v1/scenes", json!({})).1;
        scenes["scenes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["capacity"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    capacities();
    write("scenes.csv", "id,name,kind,capacity\n1,city,main,20\n2,cave,mian,5");
    let (status, problem) = call(&server, "POST", "/v1/reload", json!({}));
    assert!(
        status == 422 && problem["detail"].as_str().unwrap().contains("row 3, column `kind`"),
        "{problem}"
    );
    capacities();
    write("scenes.csv", "id,name,kind,capacity\n1,city,main,20");
    assert_eq!(call(&server, "POST", "/v1/reload", json!({})).0, 204);
    assert_eq!(capacities(), [10, 10, 20]);
    write("scenes.csv", "id,name,kind,capacity,max_lines\n1,city,main,30,1000");
    kill_process(Pid::from_child(&server.child), Signal::HUP).unwrap();
    wait_for("the signal's reload", || capacities().contains(&30).then_some(()));
}

#[test]
fn the_socket_driver_resumes_by_itself() {
    on_both_back_ends(|io| {
        let server = Served::start(&format!("--shards 2 --io {io}"));
        let mut player = server.enter(guest(1));
        player.socket().shutdown(std::net::Shutdown::Both).unwrap();
        until(&mut player, |it| matches!(it, Event::Dropped { .. }).then_some(()));
        until(&mut player, |it| {
            matches!(it, Event::Placed { load: false, resumed: Some(_), .. }).then_some(())
        });
    });
}
