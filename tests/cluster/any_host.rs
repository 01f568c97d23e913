//! Every login and every call is answered by whichever host it reaches.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tickshard_client::lockstep;
use tickshard_client::net::{LockstepConnection, SceneConnection};
use tickshard_client::scene::{Event, Login, Motion, Reason};

use crate::hosts::{Backend, serve, start, until};
use crate::postgres::Postgres;
use crate::served::{Served, finish, guest, next_event, playing, verdict, wait_for};

#[test]
fn zones_are_spread_and_their_players_scenes_and_teams_are_reached_through_any_host() {
    let Some(postgres) = Postgres::start() else { return };
    let hosts: [_; 3] = start(|_| serve(&postgres.url()));
    let mut players = [1, 2, 3].map(|zone| hosts[0].log_in(zone, 1).0);
    assert!(hosts.iter().all(|host| players.iter().any(|it| host.serves(it))));
    let home = hosts.iter().find(|it| it.serves(&players[0])).unwrap();
    let mut others = hosts.iter().filter(|it| it.listen != home.listen);
    let (near, far) = (others.next().unwrap(), others.next().unwrap());
    let mut mate = near.log_in(1, 2).0;
    assert!(home.serves(&mate));
    far.sees_walk(&mut players[0], "/v1/players/1/1", 12.0);

    assert_eq!(near.call("PUT", "/v1/teams/7", json!({ "members": ["1", "2"] })).0, 204);
    assert_eq!(
        far.call("PUT", "/v1/teams/8", json!({ "members": ["2"] })).1["reason"],
        "not_allowed"
    );
    let (_, sent) =
        far.call("POST", "/v1/players/1/1/transfer", json!({ "scene": 5, "team": true }));
    assert_eq!(sent["players"], json!(["1", "2"]));
    until(&mut mate, |it| matches!(it, Event::Placed { load: true, .. }).then_some(()));
    mate.ready();
    until(&mut mate, |it| (it == Event::Arrived).then_some(()));
    let crypt = format!("/v1/scenes/{}", sent["instance"].as_str().unwrap());
    assert_eq!(
        near.call("POST", &format!("{crypt}/message"), json!({ "kind": 1, "text": "all" })).0,
        204
    );
    assert_eq!(
        far.call("POST", "/v1/players/1/2/message", json!({ "kind": 1, "text": "you" })).0,
        204
    );
    let message = |it| if let Event::Message { data, .. } = it { Some(data) } else { None };
    assert_eq!([(); 2].map(|()| until(&mut mate, message)), [b"all", b"you"]);
    assert_eq!(far.get(&crypt.replace("v1", "console"))["name"], "crypt");

    let all = home.get("/v1/scenes")["scenes"].as_array().unwrap().clone();
    let zones = BTreeSet::from_iter(all.iter().map(|it| it["zone"].as_u64().unwrap()));
    assert_eq!((all.len(), zones), (4, [1, 2, 3].into()));
    let (mut paged, mut after) = (Vec::new(), json!("0"));
    for host in hosts.iter().cycle() {
        let Some(cursor) = after.as_str() else { break };
        let mut page = host.get(&format!("/v1/scenes?limit=1&after={cursor}"));
        paged.push(page["scenes"][0]["instance"].take());
        after = page["next"].take();
    }
    assert_eq!(paged, Vec::from_iter(all.iter().map(|it| it["instance"].clone())));
    assert_eq!(far.call("DELETE", &crypt, json!({})).0, 204);
    assert_eq!(near.get("/console/players?text=1")["players"].as_array().unwrap().len(), 3);
    assert_eq!(
        near.get("/console/status?second=0")["cluster"]["hosts"].as_array().unwrap().len(),
        3
    );

    let elsewhere = json!({ "zone": 2, "members": ["1"] });
    assert!(
        hosts
            .iter()
            .all(|host| host.call("PUT", "/v1/teams/7", elsewhere.clone()).1["field"] == "zone")
    );
    assert_eq!([(); 2].map(|()| near.call("DELETE", "/v1/teams/7", json!({})).0), [204, 404]);
    assert_eq!(far.call("PUT", "/v1/teams/7", elsewhere).0, 204);
    assert_eq!(
        [1, 2].map(|zone| near.get(&format!("/v1/players/{zone}/1"))["team"].take()),
        [json!(null), json!("7")]
    );
    assert_eq!(far.call("PUT", "/v1/teams/9", json!({ "zone": 9, "members": [] })).0, 400);
    assert_eq!(postgres.sql("SELECT count(*) FROM zones"), "3");

    for host in &hosts {
        for (method, path, body, status, field) in [
            ("GET", "/v1/players/1/9", json!({}), 404, "id"),
            ("GET", "/v1/players/9/1", json!({}), 404, "id"),
            ("GET", "/v1/players/x/1", json!({}), 400, "zone"),
            ("POST", "/v1/players/1/1/transfer", json!({ "scene": 99 }), 404, "scene"),
            ("PUT", "/v1/players/1/1/kick", json!({}), 405, "method"),
            ("DELETE", "/v1/scenes/99", json!({}), 404, "id"),
            ("GET", "/v1/scenes?limit=0", json!({}), 400, "limit"),
            ("PUT", "/v1/teams/1", json!({ "zone": -1, "members": ["1"] }), 400, "zone"),
            (
                "POST",
                "/v1/rooms",
                json!({ "type": "chess", "seats": [{ "player": "1" }] }),
                400,
                "type",
            ),
            ("DELETE", "/v1/rooms/5", json!({}), 404, "id"),
            ("GET", "/v1/rooms/5/replay", json!({}), 404, "id"),
            ("POST", "/v1/reload", json!({}), 422, "config"),
            ("GET", "/cluster/replays/1/0", json!({}), 404, "path"),
        ] {
            let (answer, problem) = host.call(method, path, body);
            assert_eq!(
                (answer, &problem["field"]),
                (status, &json!(field)),
                "{method} {path}: {problem}"
            );
        }
    }
}

#[test]
fn a_room_on_one_host_is_seen_watched_and_kicked_from_through_another() {
    let Some(postgres) = Postgres::start() else { return };
    let backend = Backend::start();
    let mut hosts: [_; 2] = start(|_| backend.serve(&postgres.url()));
    let mut citizen = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|it| !it.serves(&citizen));
    let [home, away] = &hosts;
    let seats = || home.get("/v1/players/1/1")["seats"].take();

    let (id, token) = away.room_through(home, 1, 1);
    until(&mut citizen, |it| {
        matches!(it, Event::Seated { token: told, .. } if told == token).then_some(())
    });
    wait_for("its seat alone", || {
        (seats() == json!([{ "room": id, "token": token }])).then_some(())
    });
    let mut again = away.log_in(1, 1).0;
    until(&mut again, |it| {
        matches!(it, Event::Seated { token: told, .. } if told == token).then_some(())
    });
    assert_eq!(home.get("/console/players?text=1")["players"][0]["rooms"], json!([id]));
    assert_eq!(home.get("/console/players/1/1/rooms"), json!([id]));

    let path = format!("/v1/rooms/{id}/replay");

    let mut room = playing(&token);
    assert!(
        away.has(
            home.call("POST", &format!("/v1/rooms/{id}/spectators"), json!({})).1["token"]
                .as_str()
                .unwrap()
        )
    );
    let so_far =
        wait_for("a replay", || Some(home.bytes("GET", &path, &[], "")).filter(|it| it.0 == 200)).1;
    let next = home.get("/v1/events?limit=1000")["next"].take();
    let page = std::thread::scope(|scope| {
        let poll = format!("/v1/events?wait=60&type=room.ended&after={}", next.as_str().unwrap());
        let poll = scope.spawn(move || home.get(&poll));
        assert!(finish(&mut room));
        poll.join().unwrap()
    });
    assert_eq!(page["events"][0]["data"]["id"], id);
    wait_for("no seat", || (seats() == json!([])).then_some(()));
    let stored = format!("SELECT bytes FROM replays WHERE room = {id}");
    let bytes: usize = wait_for("the upload", || postgres.sql(&stored).parse().ok());
    let whole = home.bytes("GET", &path, &[], "").1;
    assert!(whole.len() == bytes && bytes > so_far.len() && whole.starts_with(&so_far));

    let mut room = playing(&away.room_through(home, 1, 1).1);
    assert_eq!(
        away.call("POST", "/v1/players/1/1/kick", json!({ "detail": "cheat", "bar_s": 600 })).0,
        204
    );
    assert_eq!(
        until(&mut again, |it| if let Event::Closed { detail, .. } = it {
            Some(detail)
        } else {
            None
        }),
        "cheat"
    );
    let is_out = |room: &mut LockstepConnection| {
        room.poll();
        while room.next_frame().is_some() {}
        matches!(room.next_event()?, lockstep::Event::Ended { .. }).then_some(())
    };
    wait_for("the kick", || is_out(&mut room));
    for host in &hosts {
        assert_eq!(host.call("POST", "/v1/players/1/1/kick", json!({})).0, 204);
        let answer = next_event(&mut SceneConnection::connect(host.listen, guest(1)).unwrap());
        assert!(matches!(answer, Event::Refused { reason: Reason::Barred, .. }), "{answer:?}");
    }
    // The rooms' host has not heard of these bars.
    for player in 3..13 {
        assert_eq!(
            home.call("POST", &format!("/v1/players/1/{player}/kick"), json!({ "bar_s": 600 })).0,
            204
        );
        let mut barred =
            LockstepConnection::join(&away.room_through(away, 1, player).1, "").unwrap();
        wait_for("the bar", || is_out(&mut barred));
    }
    // A bar that is lifted on the rooms' host ends on the zone's host too.
    let bars = || home.get("/console/bars?zone=1&player=3")["bars"].as_array().unwrap().len();
    assert_eq!(bars(), 1);
    assert_eq!(away.call("DELETE", "/console/bars/1/3", json!({})).0, 204);
    assert_eq!(bars(), 0);
    wait_for("the end of the bar", || {
        let answer = next_event(&mut SceneConnection::connect(home.listen, guest(3)).unwrap());
        matches!(answer, Event::Placed { .. }).then_some(())
    });
    assert_eq!(home.call("POST", "/v1/players/1/1/kick", json!({ "bar_s": 0 })).0, 204);
    assert_eq!(verdict(&mut playing(&away.room_through(home, 1, 1).1)), None);
    backend.has_had_all(&postgres, away);
}

#[test]
fn rooms_are_spread_by_load_and_one_key_makes_one_room_whoever_is_asked() {
    let Some(postgres) = Postgres::start() else { return };
    let hosts: [_; 3] = start(|_| serve(&postgres.url()));
    let seats: Value = (0..64).map(|it| json!({ "player": it.to_string() })).collect();
    let create = |host: &Served, key: usize| {
        let (status, room) = host.call(
            "POST",
            "/v1/rooms",
            json!({ "key": format!("{key}\0é"), "type": "lockstep", "seats": seats }),
        );
        assert_eq!(status, 201, "{room}");
        room["seats"][0]["token"].as_str().unwrap().to_owned()
    };
    let tokens: Vec<_> = (0..60).map(|key| create(&hosts[0], key)).collect();
    let shares = hosts.each_ref().map(|host| tokens.iter().filter(|it| host.has(it)).count());
    assert!(shares.iter().all(|&share| share >= 5), "{shares:?}");
    let raced = std::thread::scope(|scope| {
        let callers = hosts
            .each_ref()
            .map(|host| scope.spawn(|| Vec::from_iter((60..80).map(|key| create(host, key)))));
        callers.map(|it| it.join().unwrap())
    });
    assert!(raced[0] == raced[1] && raced[1] == raced[2]);
    assert_eq!(postgres.sql("SELECT count(*) FROM rooms"), "80");
}

#[test]
fn a_room_that_a_scenes_rules_open_is_placed_like_any_other() {
    let Some(postgres) = Postgres::start() else { return };
    let mut hosts: [_; 2] = start(|_| serve(&postgres.url()));
    let mut player = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|it| !it.serves(&player));
    // It stands on the demo's gate. Its line is expected to fill, which loads its host.
    player.report(&Motion::stopped([0.0, 0.0, -30.0], 0.0)).unwrap();
    let token =
        until(
            &mut player,
            |it| if let Event::Seated { token, .. } = it { Some(token) } else { None },
        );
    assert!(hosts[1].has(&token));
}

#[test]
fn a_resume_at_another_host_finds_its_player_and_its_messages() {
    let Some(postgres) = Postgres::start() else { return };
    let mut hosts: [_; 2] = start(|_| serve(&postgres.url()));
    let player = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|it| it.serves(&player));
    let (other, token) = (&hosts[0], player.resume_token().unwrap().to_owned());
    drop(player);
    wait_for("the drop", || (other.get("/v1/players/1/1")["dropped"] == true).then_some(()));
    assert_eq!(
        other.call("POST", "/v1/players/1/1/message", json!({ "kind": 1, "text": "meanwhile" })).0,
        204
    );

    let mut forger =
        SceneConnection::connect(other.listen, Login::resume(format!("{token}x"))).unwrap();
    until(&mut forger, |it| matches!(it, Event::Closed { reason: Reason::Gone, .. }).then_some(()));
    let mut player = SceneConnection::connect(other.listen, Login::resume(token)).unwrap();
    until(&mut player, |it| matches!(it, Event::Placed { .. }).then_some(()));
    player.ready();
    assert_eq!(
        until(&mut player, |it| if let Event::Message { data, .. } = it {
            Some(data)
        } else {
            None
        }),
        b"meanwhile"
    );
    player.log_out();
    player.poll();
    wait_for("the logout", || other.events("&type=player.logout").pop());
    assert_eq!(other.events("&type=player.login").len(), 1);
    assert!(!other.log().contains("stream_closed"));
}

#[test]
fn a_reload_names_what_takes_a_restart_on_any_host() {
    let Some(postgres) = Postgres::start() else { return };
    let configs = [(); 3].map(|()| tempfile::NamedTempFile::new().unwrap());
    let hosts: [_; 3] = start(|index| {
        let mut command = serve(&postgres.url());
        command.arg("--config").arg(configs[index].path());
        command
    });
    let reload = |host: &Served| host.call("POST", "/v1/reload", json!({}));
    assert_eq!(reload(&hosts[0]), (204, Value::Null));

    std::fs::write(&configs[1], "drain_s = 5").unwrap();
    std::fs::write(&configs[2], "drain_s = 5\nlimits.open_rooms = 9").unwrap();
    for host in &hosts {
        assert_eq!(
            reload(host),
            (200, json!({ "needs_restart": ["drain_s", "limits.open_rooms"] }))
        );
    }
}
