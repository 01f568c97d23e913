//! Accounts that several hosts meet at once, and calls to rules on another host.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::hosts::{serve, start};
use crate::postgres::Postgres;
use crate::rooms::{Room, each};

#[test]
fn hosts_that_meet_the_same_accounts_at_once_give_each_one_number_of_its_own() {
    let Some(postgres) = Postgres::start() else { return };
    let hosts: [_; 3] = start(|_| serve(&postgres.url()));
    std::thread::scope(|scope| {
        for (turn, host) in hosts.iter().enumerate() {
            scope.spawn(move || {
                for room in 0..10 {
                    let seat =
                        |seat| json!({ "player": format!("auth0|{room}/{}", (seat + turn) % 4) });
                    let seats = Value::from_iter((0..4).map(seat));
                    let created = Room::create(host, json!({ "type": "lockstep", "seats": seats }));
                    assert_eq!(each(&created.cancel()["seats"], "player"), each(&seats, "player"));
                }
            });
        }
    });
    assert_eq!(postgres.sql("SELECT count(*) FROM accounts"), "40");
    let bar = "/v1/players/1/auth0%7C3%2F1";
    assert_eq!(hosts[0].call("POST", &format!("{bar}/kick"), json!({ "bar_s": 60 })).0, 204);
    assert_eq!(hosts[1].get(&format!("{bar}/bar"))["player"], "auth0|3/1");
}

#[test]
fn every_host_reaches_the_rules_of_an_arena_and_of_a_scene() {
    let Some(postgres) = Postgres::start() else { return };
    let hosts: [_; 2] = start(|_| serve(&postgres.url()));
    let _citizen = hosts[0].log_in(1, 1);
    let city = hosts[0].get("/v1/players/1/1")["instance"].take();
    let seats = json!([{ "player": "ada" }, { "player": "ben", "side": 1 }]);
    let room = Room::create(&hosts[0], json!({ "type": "arena", "seats": seats }));
    let _fighters = room.start_arena();
    let paths = [format!("rooms/{}", room.id), format!("scenes/{}", city.as_str().unwrap())];
    let answers = paths.iter().flat_map(|path| {
        hosts.iter().map(move |host| {
            host.call("POST", &format!("/v1/{path}/call"), json!({ "kind": "hello" }))
        })
    });
    // Only the demo's rules themselves can say this.
    let details = BTreeSet::from_iter(answers.map(|(_, problem)| problem["detail"].to_string()));
    assert!(details.iter().all(|detail| detail.contains("take no calls")), "{details:?}");
}
