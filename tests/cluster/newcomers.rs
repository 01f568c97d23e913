//! Seats that come and go in a room that another host runs.

use serde_json::{Value, json};
use tickshard_client::lockstep::{self, EndReason};
use tickshard_client::scene::Event;

use crate::hosts::{serve, start, until};
use crate::postgres::Postgres;
use crate::rooms::{Player, Room, each, why};
use crate::served::{Served, wait_for};

/// Creates rooms through `caller` until one is placed on `host`. Each adds to its host's load.
fn room_on<'a>(host: &Served, caller: &'a Served) -> Room<'a> {
    let seats = json!([{ "player": "100", "data": [1] }, { "player": "101" }]);
    let request = json!({ "type": "lockstep", "data": "keep", "seats": seats });
    wait_for("a room on that host", || {
        Some(Room::create(caller, request.clone()))
            .filter(|room| host.has(room.seats[0]["token"].as_str().unwrap()))
    })
}

#[test]
fn a_seat_is_added_through_one_host_in_a_room_on_another_and_told_to_a_player_on_a_third() {
    let Some(postgres) = Postgres::start() else { return };
    let mut hosts: [_; 3] = start(|_| serve(&postgres.url()));
    let mut citizen = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|host| !host.serves(&citizen));
    let [home, caller, runner] = &hosts;
    let room = room_on(runner, caller);
    room.free(1, Value::Null);
    let mut first = Player::join(&room.seats[0]);
    let given = first.hears(|event| match event {
        lockstep::Event::Joined { data, seat_data, .. } => Some(json!([data, seat_data])),
        _ => None,
    });
    assert_eq!(given, json!(["\"keep\"", ["[1]", null]]));
    first.plays_until("a frame", |player| player.frames > 0);

    let request = json!({ "player": "1", "data": { "gear": "axe" } });
    let seat = room.seat(request.clone());
    let told = until(&mut citizen, |event| match event {
        Event::Seated { token, .. } => Some(token),
        _ => None,
    });
    assert!(seat["token"] == told && runner.has(&told));
    let path = format!("/v1/rooms/{}/seats", room.id);
    assert!(
        hosts.iter().all(|host| host.call("POST", &path, request.clone()) == (201, seat.clone()))
    );
    Player::join(&seat).plays_until("its presence", |_| room.presence()[1] == "online");

    assert_eq!(room.refusal_of(json!({ "player": "1" })), json!([409, "already_seated", "player"]));
    let nowhere = json!({ "player": "2", "replaces": 9 });
    assert_eq!(room.refusal_of(nowhere), json!([404, null, "replaces"]));
    let paused = ["POST", "DELETE"].map(|method| room.call(method, "/pause", Value::Null).1);
    assert_eq!(each(&json!(paused), "paused"), json!([true, false]));

    room.seat(json!({ "player": "2", "replaces": 1 }));
    wait_for("no seat", || (home.get("/v1/players/1/1")["seats"] == json!([])).then_some(()));
    assert_eq!(each(&room.cancel()["former_seats"], "player"), json!(["101", "1"]));
    assert_eq!(why(home.call("POST", &path, request)), json!([409, "ended", "id"]));
    let left = format!("SELECT count(*) FROM seats WHERE room = {}", room.id);
    assert_eq!(postgres.sql(&left), "0");
}

#[test]
fn a_bar_reaches_the_player_who_took_over_a_seat_and_no_longer_the_seat_of_the_one_who_lost_it() {
    let Some(postgres) = Postgres::start() else { return };
    let mut hosts: [_; 2] = start(|_| serve(&postgres.url()));
    let citizen = hosts[0].log_in(1, 1).0;
    hosts.sort_by_key(|host| !host.serves(&citizen));
    let [home, runner] = &hosts;
    let room = room_on(runner, home);
    let bar = |player: u64| {
        let path = format!("/v1/players/1/{player}/kick");
        assert_eq!(home.call("POST", &path, json!({ "bar_s": 600 })).0, 204);
    };
    let take_over = |player: u64| {
        Player::join(&room.seat(json!({ "player": player.to_string(), "replaces": 1 })))
    };
    let (mut first, mut second) = (Player::join(&room.seats[0]), take_over(2));
    bar(101);
    second.plays_until("a frame", |player| {
        first.poll();
        player.frames > 0
    });
    bar(2);
    let kicked = (EndReason::Kicked, "the backend removed this player".to_owned());
    assert_eq!(second.end(), kicked);

    // The room's host has not heard of this bar, since the player had no seat there.
    bar(3);
    assert_eq!(take_over(3).end(), kicked);
    take_over(4).plays_until("its presence", |_| room.presence()[1] == "online");
}
