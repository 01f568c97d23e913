//! Listing and cancelling rooms, and their replays from the disk to `tickshard replay`.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tickshard_client::lockstep::{EndReason, Event};
use tickshard_client::net::LockstepConnection;
use tickshard_proto::replay::Writer;
use tickshard_proto::wire::{self, room_record::Body};

use crate::served::{Served, playing, refusal, tickshard, wait_for};

/// The exit code, the JSON and stderr of `tickshard replay`.
fn verify(file: &Path) -> (i32, Value, String) {
    let output = tickshard("replay --json --frames").arg(file).output().unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code().unwrap(), json, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn rooms_are_listed_in_pages_and_by_state_without_their_tokens() {
    let server = Served::start("");
    let mut ids: Vec<String> = (0..5).map(|_| server.create_room().0).collect();
    server.json("DELETE", &format!("/v1/rooms/{}", ids[0]), "");
    let (_, aborted) = server.json("GET", "/v1/rooms?state=aborted", "");
    let mut outline = server.room(&ids[0]);
    outline.as_object_mut().unwrap().retain(|key, _| key != "seats" && key != "result");
    assert_eq!(outline["reason"], "cancelled");
    let newest = server.json("GET", "/v1/rooms?state=open&order=newest&limit=1", "").1;
    assert_eq!([&newest["rooms"][0]["id"], &newest["next"]], [&ids[4]; 2]);
    assert_eq!(aborted, json!({ "rooms": [outline], "next": null }));

    let mut after = String::new();
    for expected in [2, 2, 1] {
        let (_, page) = server.json("GET", &format!("/v1/rooms?limit=2{after}"), "");
        let rooms = page["rooms"].as_array().unwrap();
        ids.retain(|id| !rooms.iter().any(|room| room["id"] == **id));
        assert_eq!((rooms.len(), page["next"].is_null()), (expected, ids.is_empty()));
        after = format!("&after={}", page["next"].as_str().unwrap_or_default());
    }
    for (method, path, status, field) in [
        ("GET", "?state=over", 400, "state"),
        ("GET", "?limit=0", 400, "limit"),
        ("GET", "?after=x", 400, "after"),
        ("GET", "?colour=red", 400, "colour"),
        ("DELETE", "/1", 404, "id"),
        ("GET", "/1/replay", 404, "id"),
        ("GET", "/..%2Fready/replay", 400, "id"),
        ("POST", "/1/spectators", 404, "id"),
    ] {
        let (answer, problem) = server.json(method, &format!("/v1/rooms{path}"), "");
        assert_eq!((answer, &problem["field"]), (status, &json!(field)), "{path}");
    }
}

#[test]
fn a_cancelled_room_has_its_result_and_its_whole_replay_by_the_time_of_the_answer() {
    let server = Served::start("");
    let (id, token) = server.create_room();
    let (mut player, path) = (playing(&token), format!("/v1/rooms/{id}"));
    let (status, room) = server.json("DELETE", &path, r#"{"detail": "maintenance\n"}"#);
    assert_eq!(
        (status, &room["state"], &room["result"]["reason"]),
        (200, &json!("aborted"), &json!("cancelled"))
    );
    let seat = json!({ "seat": 0, "zone": 1, "player": "1", "side": 0, "presence": "online", "away_ms": 0, "exit": null, "report": null, "report_frame": null, "withdrawn": false, "desynced": false });
    assert_eq!(room["result"]["seats"], json!([seat]));
    let added = ["cut_short_by", "data", "former_seats"].map(|key| room["result"].get(key));
    assert_eq!(added, [Some(&Value::Null), Some(&Value::Null), Some(&json!([]))]);

    let file = server.folder.path().join("got.replay");
    std::fs::write(&file, server.bytes("GET", &format!("{path}/replay"), &[], "").1).unwrap();
    let (code, replay, _) = verify(&file);
    assert_eq!(
        (code, &replay["frames"], &replay["room"]["id"]),
        (0, &room["result"]["frames"], &json!(id))
    );
    assert_eq!(replay["end"], json!({ "reason": "cancelled", "detail": "maintenance\n" }));
    let inputs =
        replay["every_frame"].as_array().unwrap().iter().flat_map(|it| it["inputs"].get(0));
    assert_eq!(inputs.last(), Some(&json!({ "sender": 0, "seat": 0, "kind": 7, "data": "Z28=" })));
    let text = String::from_utf8(tickshard("replay").arg(&file).output().unwrap().stdout).unwrap();
    assert!(
        text.contains(r#"detail "maintenance\n""#) && text.ends_with("the replay is whole\n"),
        "{text}"
    );

    assert_eq!(server.json("DELETE", &path, ""), (200, room));
    assert_eq!(server.json("POST", &format!("{path}/spectators"), "").0, 409);
    wait_for("the end", || {
        player.poll();
        player.next_frame();
        matches!(player.next_event()?, Event::Ended { reason: EndReason::Cancelled, .. })
            .then_some(())
    });

    let mut bytes = std::fs::read(&file).unwrap();
    let whole = bytes.len();
    bytes.extend(b"more");
    std::fs::write(&file, &bytes).unwrap();
    assert_eq!(verify(&file).1["damage"]["byte"], whole);
    bytes[whole / 2] ^= 0x10;
    std::fs::write(&file, &bytes).unwrap();
    let (code, replay, error) = verify(&file);
    let place = format!("at byte {}, after frame {}", replay["damage"]["byte"], replay["frames"]);
    assert!(code == 1 && error.contains(&place) && replay["frames"].as_u64() > Some(10), "{error}");
    std::fs::write(&file, "something else").unwrap();
    assert!(
        refusal(tickshard("replay").arg(&file)).ends_with("got.replay: not a tickshard replay")
    );
}

#[test]
fn a_result_names_the_dissenter_its_desync_the_quitter_and_the_side_that_was_not_heard() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[rooms.lockstep]\ncheck_every_frames = 1").unwrap();
    let server = Served::start(&format!("--shards 1 --config {}", config.path().display()));
    let seats = [0, 1, 2, 3].map(|it| json!({ "player": it.to_string(), "side": it / 3 }));
    let body = json!({ "type": "lockstep", "seats": seats });
    let room = server.json("POST", "/v1/rooms", &body.to_string()).1;
    let mut players = [0, 1, 2, 3].map(|seat| {
        let token = room["seats"][seat]["token"].as_str().unwrap();
        let mut player = LockstepConnection::join(token, "").unwrap();
        player.ready(&[]).map(|()| player).unwrap()
    });
    let result = wait_for("the result", || {
        for (seat, player) in players.iter_mut().enumerate() {
            player.poll();
            while player.next_event().is_some() {}
            while let Some(frame) = player.next_frame() {
                let state = u8::from(seat == 2 && frame.index.0 >= 2);
                player.report_checksum(state.into());
                match (seat, frame.index.0) {
                    (3, 1) => player.leave().unwrap(),
                    (..3, 3) => player.report_end(&[state]).unwrap(),
                    _ => {}
                }
            }
        }
        Some(server.room(room["id"].as_str().unwrap())["result"].take()).filter(|it| !it.is_null())
    });

    assert_eq!(
        result["verdict"],
        json!({ "agreement": "majority", "result": "AA==", "dissenters": [2], "unheard_sides": [1] })
    );
    let camps = json!([
        { "seats": [0, 1], "checksum": "0000000000000000", "facts": [] },
        { "seats": [2], "checksum": "0000000000000001", "facts": [] },
    ]);
    assert_eq!(result["desyncs"], json!([{ "agreed_frame": 1, "frame": 2, "camps": camps }]));
    let [dissenter, quitter] = [2, 3].map(|seat| &result["seats"][seat]);
    assert_eq!(
        json!([dissenter["desynced"], dissenter["report"], quitter["exit"]["how"]]),
        json!([true, "AQ==", "left"])
    );
}

#[test]
fn an_arenas_replay_fails_its_check_if_the_rules_come_to_another_state() {
    let arena = Some(wire::ArenaSetup {
        rules: "arena".into(),
        rules_version: "1".into(),
        ..Default::default()
    });
    let seats = vec![Default::default()];
    let roster = wire::Roster { frame_hz: 30, seats, arena, ..Default::default() };
    let mut bytes = Vec::new();
    let mut writer = Writer::begin(&mut bytes);
    let (tick, end) = (Body::ArenaTick(Default::default()), Body::End(Default::default()));
    for body in [Body::Roster(roster), tick, Body::ArenaChecksum(7), end] {
        let record = wire::RoomRecord { body: Some(body) };
        writer.put(&prost::Message::encode_length_delimited_to_vec(&record), &mut bytes);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (code, replay, error) = verify(file.path());
    assert!(
        code == 1 && replay["damage"].is_null() && error.contains("differs at tick 1"),
        "{error}"
    );
}

#[test]
fn a_stopping_server_finishes_its_replays_and_so_does_the_start_after_a_kill() {
    for killed in [false, true] {
        let mut server = Served::start("--drain-s 0");
        let (id, token) = server.create_room();
        let _player = playing(&token);
        server.bytes("GET", &format!("/v1/rooms/{id}/replay"), &[], "");
        if !killed {
            server.terminate();
        }
        let server = server.reboot("");
        let (code, replay, _) = verify(&server.folder.path().join(format!("replays/{id}.replay")));
        let result = &server.room(&id)["result"];
        assert_eq!(result["reason"], if killed { "crashed" } else { "shutdown" });
        assert_eq!(
            (code, &replay["end"]["reason"], &replay["frames"]),
            (0, &result["reason"], &result["frames"])
        );
        assert!(replay["frames"].as_u64() >= Some(if killed { 15 } else { 45 }));
    }
}

#[test]
fn old_replays_of_an_earlier_run_are_removed_and_nothing_else() {
    let earlier = Served::start("");
    let path = |name: &str| earlier.folder.path().join("replays").join(name);
    let files =
        [("1.replay", 8), ("2.replay", 6), ("final.replay", 8), ("3.txt", 8), ("04.replay", 8)];
    for (name, days) in files {
        let modified = SystemTime::now() - Duration::from_secs(days * 86_400);
        std::fs::File::create(path(name)).unwrap().set_modified(modified).unwrap();
    }
    let server = earlier.restart("");
    let path = |name: &str| server.folder.path().join("replays").join(name);
    wait_for("the removal", || (!path("1.replay").exists()).then_some(()));
    assert_eq!(server.bytes("GET", "/v1/rooms/2/replay", &[], "").0, 200);
    assert!(files[1..].iter().all(|(name, _)| path(name).exists()));

    let error = refusal(
        tickshard("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --data").arg(path("3.txt")),
    );
    assert!(error.contains("cannot use the data folder") && error.contains("3.txt"), "{error}");
}
