//! Running rooms go to other hosts in a drain, and come back to their own host after its crash.

use rustix::process::Signal;
use serde_json::json;
use tickshard_client::net::{LockstepConnection, Options};

use crate::hosts::{Bots, running, serve, start};
use crate::postgres::Postgres;
use crate::served::{Served, finish, playing, tickshard, wait_for};

#[test]
fn a_drain_moves_battles_and_arenas_under_load_and_each_has_one_result_and_one_replay() {
    let Some(postgres) = Postgres::start() else { return };
    let [mut first] = start(|_| serve(&postgres.url()));
    let other = Served::spawn(&mut serve(&postgres.url()));
    first.hears_of(2);
    let args =
        |workload, zone| format!("{workload} --players 60 --loss 5 --seconds 18 --zone {zone}");
    let bots = [("lockstep", 1), ("arena", 2)]
        .map(|(workload, zone)| Bots::start(&args(workload, zone), [&other]));
    let rooms = running(&other, 12);
    assert!(rooms.iter().any(|room| first.has(room["seats"][0]["token"].as_str().unwrap())));

    first.terminate();
    assert_eq!(running(&other, 12).len(), 12);
    assert_eq!(bots.map(|bots| bots.pass()["rooms_finished"].clone()), [6, 6]);
    assert!(other.results().values().all(|reasons| reasons == &["finished"]));
    for id in rooms.iter().map(|room| room["id"].as_str().unwrap()) {
        let file = other.folder.path().join("downloaded.replay");
        wait_for("the whole replay", || {
            std::fs::write(&file, other.bytes("GET", &format!("/v1/rooms/{id}/replay"), &[], "").1)
                .unwrap();
            tickshard("replay").arg(&file).output().unwrap().status.success().then_some(())
        });
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM shipments"), "0");
}

#[test]
fn an_old_token_finds_its_room_when_the_host_that_it_names_has_gone() {
    let Some(postgres) = Postgres::start() else { return };
    let [mut first, other] = start(|_| serve(&postgres.url()));
    let (id, token) = first.room_through(&other, 1, 1);
    let mut battle = playing(&token);
    first.signal();
    wait_for("the exit", || {
        battle.poll();
        first.child.try_wait().unwrap()
    });
    assert!(other.has(other.room(&id)["seats"][0]["token"].as_str().unwrap()));

    for options in [Options::default(), Options::default().without_udp()] {
        battle = LockstepConnection::join_with(&token, "", &options).unwrap();
        wait_for("a frame", || {
            battle.poll();
            battle.next_event();
            battle.next_frame()
        });
    }
    assert!(finish(&mut battle));
}

#[test]
fn a_room_that_no_other_host_can_rebuild_finishes_where_it_is() {
    let Some(postgres) = Postgres::start() else { return };
    let config = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&config, "rooms.lockstep.frame_hz = 20").unwrap();
    let [mut first, other] = start(|index| {
        let mut command = serve(&postgres.url());
        command
            .args((index == 1).then(|| ["--config".as_ref(), config.path()]).into_iter().flatten());
        command
    });
    let (id, token) = first.room_through(&first, 1, 1);
    let mut battle = playing(&token);
    first.signal();
    wait_for("the refusal", || {
        battle.poll();
        first.log().contains("a room has not moved").then_some(())
    });
    assert!(
        finish(&mut battle) && first.has(other.room(&id)["seats"][0]["token"].as_str().unwrap())
    );
    first.exits();
}

#[test]
fn a_room_that_a_hung_host_does_not_take_plays_on_and_moves_once_that_is_back() {
    let Some(postgres) = Postgres::start() else { return };
    let [mut first, other] = start(|_| serve(&postgres.url()));
    let (id, token) = first.room_through(&first, 1, 1);
    let mut battle = playing(&token);
    other.pause();
    first.signal();
    for _ in 0..90 {
        wait_for("a frame", || {
            battle.poll();
            battle.next_frame()
        });
    }
    other.send(Signal::CONT);
    wait_for("the exit", || {
        battle.poll();
        first.child.try_wait().unwrap()
    });
    assert!(finish(&mut battle));
    assert_eq!(wait_for("the result", || other.results().remove(&id)), ["finished"]);
}

#[test]
fn a_host_that_is_killed_and_started_again_goes_on_with_its_rooms() {
    let Some(postgres) = Postgres::start() else { return };
    let [first, other] = start(|_| serve(&postgres.url()));
    let (id, token) = first.room_through(&first, 1, 1);
    let mut battle = playing(&token);
    let mut command = first.same_place("--shards 1");
    let _again = first.crash_and_run(command.env("TICKSHARD_STORE", postgres.url()));
    assert_eq!(other.call("POST", &format!("/v1/rooms/{id}/spectators"), json!({})).0, 201);
    assert!(finish(&mut battle));
    assert_eq!(wait_for("the result", || other.results().remove(&id)), ["finished"]);
}
