//! A host that is killed, paused, or cut off alone.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use tickshard_client::lockstep;
use tickshard_client::scene::Event;

use crate::hosts::{Backend, Bots, running, serve, start, until};
use crate::postgres::{Postgres, Wire};
use crate::served::{Served, finish, playing, tickshard, verdict, wait_for};

#[test]
fn a_killed_hosts_rooms_are_aborted_once_its_players_log_in_elsewhere_and_other_battles_lose_nothing()
 {
    let Some(postgres) = Postgres::start() else { return };
    let backend = Backend::start();
    backend.is_down.store(true, SeqCst);
    let mut hosts: [_; 3] = start(|_| backend.serve(&postgres.url()));
    let bots = Bots::start("lockstep --players 120 --seconds 14", &hosts);
    let rooms = running(&hosts[0], 12);
    let mut player = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|it| it.serves(&player));
    let [first, second, doomed] = &hosts;
    first.sees_walk(&mut player, "/v1/players/1/1", 12.0);
    player.log_out();
    player.poll();
    wait_for("the logout", || first.events("&type=player.logout").pop());
    assert_eq!(first.call("PUT", "/v1/teams/7", json!({ "members": ["1"] })).0, 204);
    let _online = first.log_in(1, 1);
    wait_for("the second login", || first.events("&type=player.login").get(1).map(drop));

    // The lease is what bounds the time that a takeover needs.
    assert_eq!(postgres.sql("SELECT DISTINCT expires_at - renewed_at FROM hosts"), "00:00:10");
    doomed.send(Signal::KILL);
    first.hears_of(2);
    backend.is_down.store(false, SeqCst);
    let (id, token) = first.create_room();
    assert!(!doomed.has(&token));
    first.call("DELETE", &format!("/v1/rooms/{id}"), json!({}));
    let (_player, position) = second.log_in(1, 1);
    assert_eq!((position, &first.get("/v1/players/1/1")["team"]), ([12.0, 0.0, 5.0], &json!("7")));
    wait_for("the aborts", || first.results().into_values().find(|it| it == &["crashed"]));

    let (report, results, mut lost) = (bots.finish().1, first.results(), 0);
    for room in &rooms {
        let was_lost = doomed.has(room["seats"][0]["token"].as_str().unwrap());
        assert_eq!(
            results[room["id"].as_str().unwrap()],
            [if was_lost { "crashed" } else { "finished" }]
        );
        lost += usize::from(was_lost);
    }
    assert!(lost > 0 && lost < 12);
    let counts =
        ["rooms_aborted", "inputs_lost", "inputs_duplicated", "frame_mismatches", "errors"]
            .map(|it| &report[it]);
    assert_eq!(json!(counts), json!([lost, 0, 0, 0, 0]), "{report}");
    backend.has_had_all(&postgres, second);
}

#[test]
fn a_host_carries_on_after_a_short_pause_and_gives_up_what_it_lost_in_a_long_one() {
    let Some(postgres) = Postgres::start() else { return };
    let mut hosts: [_; 2] = start(|_| serve(&postgres.url()));
    let mut citizen = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|it| it.serves(&citizen));
    let [other, paused] = &hosts;
    let [(kept, first), (lost, second)] =
        [2, 3].map(|player| paused.room_through(other, 1, player));
    let (mut first, _) = (playing(&first), playing(&second));

    paused.pause();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| other.get("/v1/players/1/1"));
        std::thread::sleep(Duration::from_secs(5));
        paused.send(Signal::CONT);
        assert_eq!(call.join().unwrap()["player"], "1");
    });
    finish(&mut first);
    wait_for("the result", || (other.room(&kept)["state"] == "finished").then_some(()));
    let mut second = playing(&second);
    other.sees_walk(&mut citizen, "/v1/players/1/1", 12.0);

    paused.pause();
    // A query that it has sent already could still collect the call below.
    let active = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'";
    wait_for("its last queries", || (postgres.sql(active) == "1").then_some(()));
    // It wakes to a verdict.
    second.report_end(b"won").unwrap();
    second.poll();
    assert_eq!(
        other.call("POST", "/v1/players/1/1/transfer", json!({ "scene": 2 })).1["reason"],
        "host_silent"
    );
    wait_for("the abort", || {
        citizen.poll();
        (other.room(&lost)["state"] == "aborted").then_some(())
    });
    let before = other.room(&lost);
    paused.send(Signal::CONT);
    let placed = until(&mut citizen, |it| {
        if let Event::Placed { position, .. } = it { Some(position) } else { None }
    });
    assert!(placed == [12.0, 0.0, 5.0] && other.serves(&citizen));

    other.hears_of(2);
    assert_eq!((paused.metric("leases_lost"), paused.metric("tickshard_rooms{")), (1.0, 0.0));
    assert!(finish(&mut playing(&paused.room_through(other, 1, 4).1)));
    let results = paused.results();
    assert_eq!(json!([results[&kept], results[&lost]]), json!([["finished"], ["crashed"]]));
    assert_eq!(paused.room(&lost), before);
}

#[test]
fn a_call_ends_when_its_hosts_lease_is_taken_and_is_in_doubt_only_if_it_was_collected() {
    let Some(postgres) = Postgres::start() else { return };
    let [mut dead, other] = start(|_| serve(&postgres.url()));
    let path = format!("/v1/rooms/{}", dead.room_through(&other, 1, 2).0);
    dead.child.kill().unwrap();
    dead.child.wait().unwrap();
    let active = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'";
    wait_for("its last queries", || (postgres.sql(active) == "1").then_some(()));

    let [collected, waiting] = std::thread::scope(|scope| {
        let cancel = || {
            let call = scope.spawn(|| other.call("DELETE", &path, json!({})).1);
            let calls = || postgres.sql("SELECT count(*) FROM calls");
            wait_for("the call", || (calls() == "1").then_some(()));
            call
        };
        let collected = cancel();
        postgres.sql("DELETE FROM calls");
        let waiting = cancel();
        postgres.take_lease_of(dead.listen);
        [collected, waiting].map(|call| call.join().unwrap())
    });
    assert_eq!([&collected["reason"], &waiting["reason"]], ["timed_out", "host_silent"]);
    assert!(collected["detail"].as_str().unwrap().contains("has left the cluster"), "{collected}");
}

#[test]
fn a_host_that_is_cut_off_alone_lets_nobody_in_and_never_says_that_a_result_is_stored() {
    let Some(postgres) = Postgres::start() else { return };
    let wire = Wire::to(&postgres);
    let [cut, other] = start(|index| serve(&[wire.url(), postgres.url()][index]));
    let [(id, first), (_, second)] = [2, 3].map(|player| cut.room_through(&other, 1, player));
    let (mut first, mut second) = (playing(&first), playing(&second));
    wire.cut(true);
    assert!(!finish(&mut first));
    assert_eq!(cut.request("GET", "/readyz", &[], "").0, 503);
    wait_for("the abort", || {
        second.poll();
        (other.room(&id)["state"] == "aborted").then_some(())
    });
    wire.cut(false);
    let detail = wait_for("the end", || {
        second.poll();
        while second.next_frame().is_some() {}
        if let lockstep::Event::Ended { detail, .. } = second.next_event()? {
            Some(detail)
        } else {
            None
        }
    });
    assert!(detail.contains("cut off"), "{detail}");
    wait_for("a new lease", || (cut.request("GET", "/readyz", &[], "").0 == 200).then_some(()));
    assert_eq!(cut.results()[&id], ["crashed"]);
}

#[test]
fn the_next_start_stores_the_replays_that_a_host_had_finished() {
    let Some(postgres) = Postgres::start() else { return };
    let mut host = Served::spawn(&mut serve(&postgres.url()));
    postgres.sql("ALTER TABLE replays ADD CONSTRAINT jam CHECK (false)");
    let (id, token) = host.create_room();
    assert!(finish(&mut playing(&token)));
    wait_for("the upload to fail", || {
        (host.log().contains("cannot store a replay") && host.room(&id)["state"] == "finished")
            .then_some(())
    });
    let path = format!("/v1/rooms/{id}/replay");
    let replay = host.bytes("GET", &path, &[], "");
    host.child.kill().unwrap();
    postgres.sql("DELETE FROM hosts; ALTER TABLE replays DROP CONSTRAINT jam");
    let next = Served::spawn(serve(&postgres.url()).arg("--data").arg(host.folder.path()));
    wait_for("the replay", || (next.bytes("GET", &path, &[], "") == replay).then_some(()));
    assert_eq!(replay.0, 200);
}

#[test]
fn a_host_whose_zone_the_database_has_forgotten_gives_it_up() {
    let Some(postgres) = Postgres::start() else { return };
    let mut hosts: [_; 2] = start(|_| serve(&postgres.url()));
    let mut player = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|it| it.serves(&player));
    postgres.sql("DELETE FROM zones");
    until(&mut player, |it| matches!(it, Event::Placed { .. }).then_some(()));
    assert_eq!(hosts.each_ref().map(|it| it.metric("leases_lost")), [0.0, 1.0]);
    hosts[0].hears_of(2);
}

#[test]
fn a_host_that_has_lost_one_zone_and_gained_another_gives_up() {
    let Some(postgres) = Postgres::start() else { return };
    let host = Served::spawn(&mut serve(&postgres.url()));
    let _player = host.log_in(1, 1);
    postgres.sql("UPDATE zones SET zone = 2");
    wait_for("it to give up", || (host.metric("leases_lost") == 1.0).then_some(()));
}

/// What `tickshard replay` tells of a room's replay, if this host has it.
fn replay(host: &Served, id: &str) -> Option<Value> {
    let (status, bytes) = host.bytes("GET", &format!("/v1/rooms/{id}/replay"), &[], "");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let told = || tickshard("replay --json").arg(file.path()).output().unwrap().stdout;
    (status == 200).then(|| serde_json::from_slice(&told()).unwrap())
}

#[test]
fn the_true_result_of_a_room_that_was_given_up_reaches_the_backend_with_its_replay() {
    for is_stopping in [false, true] {
        let Some(postgres) = Postgres::start() else { return };
        let (wire, backend) = (Wire::to(&postgres), Backend::start());
        let [mut cut, other] = start(|index| backend.serve(&[wire.url(), postgres.url()][index]));
        let [(id, token), _] = [2, 3].map(|player| cut.room_through(&other, 1, player));
        let mut player = playing(&token);
        wire.cut(true);
        assert!(!finish(&mut player));
        postgres.take_lease_of(cut.listen);
        wait_for("the abort", || other.results().remove(&id));
        is_stopping.then(|| cut.signal());
        wire.cut(false);

        let late = wait_for("the late result", || other.events("&type=room.late_result").pop());
        let (told, replay) = (&late["data"], replay(&other, &id).unwrap());
        assert_eq!(
            json!([
                told["id"],
                told["state"],
                told["result"]["verdict"]["result"],
                told["seats"][0]["token"]
            ]),
            json!([id, "finished", "d29u", null])
        );
        assert_eq!(
            json!([replay["end"]["reason"], replay["frames"]]),
            json!(["finished", told["result"]["frames"]])
        );
        assert_eq!(other.room(&id)["reason"], "crashed");
        let log = if is_stopping { cut.exits() } else { cut.log() };
        assert!(log.contains("d29u"), "{log}");
        backend.has_had_all(&postgres, &other);
        // The other room was only cut short.
        assert_eq!(other.events("&type=room.late_result").len(), 1);
        assert_eq!(other.results()[&id], ["crashed"]);
    }
}

#[test]
fn a_killed_hosts_players_get_their_logouts_and_its_next_start_completes_its_replays() {
    let Some(postgres) = Postgres::start() else { return };
    let mut host = Served::spawn(&mut serve(&postgres.url()));
    let _player = host.log_in(1, 7);
    wait_for("the login", || host.events("&type=player.login").pop());
    let [(won, first), (open, second)] = [(); 2].map(|()| host.create_room());
    let (_playing, mut winner) = (playing(&second), playing(&first));
    winner.report_end(b"won").unwrap();
    assert!(wait_for("the verdict", || verdict(&mut winner)));
    host.child.kill().unwrap();
    host.child.wait().unwrap();
    postgres.take_lease_of(host.listen);

    let next = Served::spawn(serve(&postgres.url()).arg("--data").arg(host.folder.path()));
    for (id, reason) in [(won, "finished"), (open, "crashed")] {
        assert_eq!(wait_for("the replay", || replay(&next, &id))["end"]["reason"], reason);
    }
    let logout = wait_for("the logout", || next.events("&type=player.logout").pop());
    assert_eq!(logout["data"], next.events("&type=player.login")[0]["data"]);
}
