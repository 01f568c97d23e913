//! A room's commit takes place, and its host does not hear the answer.

use std::time::{Duration, Instant};

use serde_json::json;
use tickshard_client::scene::Motion;

use crate::hosts::serve;
use crate::postgres::{Postgres, Wire};
use crate::served::{Served, wait_for};

fn stored_room(postgres: &Postgres) -> Option<String> {
    Some(postgres.sql("SELECT id FROM rooms")).filter(|id| !id.is_empty())
}

#[test]
fn a_room_that_was_stored_is_not_said_to_have_failed_even_if_the_lease_is_taken_meanwhile() {
    let Some(postgres) = Postgres::start() else { return };
    let wire = Wire::to(&postgres);
    let host = Served::spawn(&mut serve(&wire.url()));
    let request = json!({ "key": "m-1", "type": "lockstep", "seats": [{ "player": "1" }] });
    wire.cut_after_commit_of("INSERT INTO rooms");
    let (id, (status, answer)) = std::thread::scope(|scope| {
        let call = scope.spawn(|| host.call("POST", "/v1/rooms", request.clone()));
        let id = wait_for("the commit", || stored_room(&postgres));
        postgres.take_lease_of(host.listen);
        wire.cut(false);
        (id, call.join().unwrap())
    });
    assert!(status == 201 && answer["id"] == id || answer["reason"] == "timed_out", "{answer}");
    wait_for("its result", || (host.room(&id)["reason"] == "crashed").then_some(()));
    assert_eq!(host.call("POST", "/v1/rooms", request).1["id"], id);
}

#[test]
fn rules_whose_room_is_in_doubt_hear_no_refusal_and_get_one_room() {
    let Some(postgres) = Postgres::start() else { return };
    let wire = Wire::to(&postgres);
    let host = Served::spawn(&mut serve(&wire.url()));
    let mut player = host.log_in(1, 1).0;
    wire.cut_after_commit_of("INSERT INTO rooms");
    // The demo city opens a room for whoever stands on its gate.
    player.report(&Motion::stopped([0.0, 0.0, -30.0], 0.0)).unwrap();
    let id = wait_for("the commit", || {
        player.poll();
        stored_room(&postgres)
    });
    player.report(&Motion::stopped([0.0, 0.0, 0.0], 0.0)).unwrap();
    // A call is given up after 20 s.
    let began = Instant::now();
    wait_for("the time-out", || {
        player.poll();
        (began.elapsed() > Duration::from_secs(22)).then_some(())
    });
    wire.cut(false);
    wait_for("the seat", || {
        player.poll();
        (host.get("/v1/players/1/1")["seats"][0]["room"] == id).then_some(())
    });
    wait_for("the database", || (host.room(&id)["state"] == "waiting").then_some(()));
    assert_eq!(host.metric("order_refused"), 0.0);
    assert_eq!((stored_room(&postgres), host.room(&id)["key"].take()), (Some(id), json!(null)));
}
