//! `tickshard import`.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Event, Reason};

use crate::hosts::{Backend, serve};
use crate::postgres::Postgres;
use crate::served::{Served, finish, guest, next_event, playing, refusal, tickshard, wait_for};

#[test]
fn a_crashed_servers_folder_moves_into_the_database_whole_and_only_once() {
    let Some(postgres) = Postgres::start() else { return };
    let backend = Backend::start();
    backend.is_down.store(true, SeqCst);
    let mut single = Served::spawn(backend.serve("").env_remove("TICKSHARD_STORE"));
    let keyed =
        json!({ "key": "m\0é", "version": "1", "type": "lockstep", "seats": [{ "player": "1" }] });
    let first = single.call("POST", "/v1/rooms", keyed.clone()).1["id"].take();
    let [(won, token), (open, other)] = [(); 2].map(|()| single.create_room());
    assert!(finish(&mut playing(&token)));
    let _playing = playing(&other);
    let seats = format!("/v1/rooms/{}/seats", first.as_str().unwrap());
    assert_eq!(single.call("POST", &seats, json!({ "player": "2", "replaces": 0 })).0, 201);
    let mut player = single.log_in(1, u64::MAX).0;
    single.sees_walk(&mut player, &format!("/v1/players/1/{}", u64::MAX), 12.0);
    player.log_out();
    player.poll();
    wait_for("the logout", || single.events("&type=player.logout").pop());
    assert_eq!(single.call("POST", "/v1/players/1/5/kick", json!({ "bar_s": 600 })).0, 204);
    let team = format!("/v1/teams/{}", 1_u64 << 63);
    assert_eq!(single.call("PUT", &team, json!({ "members": ["8"] })).0, 204);
    let (entries, waiting) = ("/v1/queues/duel/entries", json!({ "players": [{ "player": "9" }] }));
    let entry = single.call("POST", entries, waiting.clone()).1;
    let _online = single.log_in(1, 8);
    wait_for("the login", || single.events("&type=player.entered").get(1).map(drop));
    let more = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
                INSERT INTO positions SELECT 2 + i % 2, i, 1, 1, i, 0, 0, 1.5, 0 FROM n";
    single.database().execute(more, []).unwrap();
    let replay =
        |host: &Served, id: &str| host.bytes("GET", &format!("/v1/rooms/{id}/replay"), &[], "");
    // One of several parts.
    let large: Vec<u8> = (0..2_500_000_u32).map(|it| (it % 251) as u8).collect();
    std::fs::write(single.folder.path().join("replays/77.replay"), &large).unwrap();
    wait_for("the open room's replay", || (replay(&single, &open).0 == 200).then_some(()));
    let (events, room, recording) = (single.events(""), single.room(&won), replay(&single, &won));

    let folder = single.folder.path().to_owned();
    let import =
        || tickshard(&format!("import --data {} --store {}", folder.display(), postgres.url()));
    assert!(refusal(&mut import()).contains("another server is using it"));
    single.child.kill().unwrap();
    single.child.wait().unwrap();
    let early = Served::spawn(serve(&postgres.url()).arg("--data").arg(&folder));
    assert!(refusal(&mut import()).contains("stop them first"));
    assert!(early.stop().contains("tickshard import"));

    let said = String::from_utf8(import().output().unwrap().stdout).unwrap();
    assert!(
        said.ends_with(
            "rooms: 3\nformer_seats: 1\nevents: 11\ndeliveries: 11\nevent_keys: 0\nteams: 1\nentries: 1\nentry_players: 1\nsessions: 1\nbars: 1\npositions: 3001\nreplays: 4\n"
        ),
        "{said}"
    );
    assert!(refusal(&mut import()).contains("imported already"));

    backend.is_down.store(false, SeqCst);
    let host = Served::spawn(backend.serve(&postgres.url()).arg("--data").arg(&folder));
    wait_for("the open rooms' ends, and the logout", || host.events("").get(13).map(drop));
    assert_eq!(host.events("&type=player.logout")[1]["data"]["player"], "8");
    assert_eq!(host.call("POST", entries, waiting), (201, entry));
    assert_eq!(host.call("DELETE", &team, json!({})).0, 204);
    assert!(host.events("").starts_with(&events) && !host.log().contains("tickshard import"));
    assert_eq!(
        (host.room(&won), replay(&host, &won), replay(&host, "77")),
        (room, recording, (200, large))
    );
    assert_eq!((&host.room(&open)["reason"], replay(&host, &open).0), (&json!("crashed"), 200));
    let again = host.call("POST", "/v1/rooms", keyed).1;
    assert_eq!(
        [&again["id"], &again["result"]["former_seats"][0]["player"]],
        [&first, &json!("1")]
    );
    assert_eq!(
        [host.log_in(1, u64::MAX).1, host.log_in(2, 3000).1],
        [[12.0, 0.0, 5.0], [30.0, 0.0, 0.0]]
    );
    let answer = next_event(&mut SceneConnection::connect(host.listen, guest(5)).unwrap());
    assert!(matches!(answer, Event::Refused { reason: Reason::Barred, .. }), "{answer:?}");
    backend.has_had_all(&postgres, &host);

    let mut other = Served::start("");
    other.terminate();
    let mut second = tickshard(&format!(
        "import --data {} --store {}",
        other.folder.path().display(),
        postgres.url()
    ));
    assert!(refusal(&mut second).contains("of its own"));
    assert!(
        refusal(&mut tickshard(&format!("import --data nowhere --store {}", postgres.url())))
            .contains("not a data folder")
    );
}
