//! Replacing the hosts one at a time.

use serde_json::json;
use tickshard_client::scene::{Event, Reason};

use crate::hosts::{Backend, Bots, running, start, until};
use crate::postgres::Postgres;
use crate::served::{Served, wait_for};

#[test]
fn replacing_all_three_hosts_aborts_no_room_and_loses_no_player() {
    let Some(postgres) = Postgres::start() else { return };
    let backend = Backend::start();
    let mut old: [_; 3] = start(|_| backend.serve(&postgres.url()));
    let mut new = vec![Served::spawn(&mut backend.serve(&postgres.url()))];
    let all = || new.iter().chain(&old);
    let walkers = [1, 2, 3]
        .map(|zone| Bots::start(&format!("scene --players 20 --seconds 22 --zone {zone}"), all()));

    wait_for("the players", || old[0].events("&type=player.login").get(59).map(drop));

    // Its zone goes to an old host, whatever their loads.
    postgres.sql("INSERT INTO zones SELECT 9, min(id) FROM hosts");
    let mut player = old[0].log_in(9, 1).0;
    old[0].sees_walk(&mut player, "/v1/players/9/1", 12.0);
    assert_eq!(old[0].call("PUT", "/v1/teams/7", json!({ "zone": 9, "members": ["1"] })).0, 204);
    assert_eq!(old[0].call("PATCH", "/v1/players/9/1/profile", json!({ "name": "Ada" })).0, 204);

    wait_for("all to be counted", || {
        (all().map(|it| it.metric("tickshard_players{")).sum::<f64>() == 61.0).then_some(())
    });
    let travellers = Bots::start("transfer --players 20 --seconds 22 --zone 4", all());
    wait_for("the travellers", || old[0].events("&type=player.login").get(80).map(drop));
    let battles = Bots::start("lockstep --players 120 --seconds 10", all());
    let rooms = running(&old[0], 12);

    for host in &mut old {
        let was_here = host.serves(&player);
        host.signal();
        if was_here {
            let placed = until(&mut player, |it| {
                if let Event::Placed { position, .. } = it { Some(position) } else { None }
            });
            assert_eq!(placed, [12.0, 0.0, 5.0]);
            player.ready();
        }
        wait_for("the exit", || {
            player.poll();
            host.child.try_wait().unwrap()
        });
        assert!(!host.exits().contains("ERROR"), "{}", host.log());
        if new.len() < 3 {
            new.push(Served::spawn(&mut backend.serve(&postgres.url())));
        }
    }
    let found = new[2].get("/v1/players/9/1");
    assert_eq!(
        json!([found["name"], found["team"], found["position"][0]]),
        json!(["Ada", "7", 12.0])
    );
    assert_eq!(battles.pass()["rooms_finished"], 12);
    let redirected: u64 =
        walkers.map(|it| it.pass()["players_redirected"].as_u64().unwrap()).iter().sum();
    assert!(redirected >= 20);
    travellers.pass();
    let results = new[1].results();
    for id in rooms.iter().map(|room| room["id"].as_str().unwrap()) {
        assert_eq!(results[id], ["finished"]);
        assert_eq!(new[2].bytes("GET", &format!("/v1/rooms/{id}/replay"), &[], "").0, 200);
    }
    backend.has_had_all(&postgres, &new[0]);

    // The last host has nowhere to send anyone.
    let mut last = new.pop().unwrap();
    new.into_iter().for_each(|host| drop(host.stop()));
    last.hears_of(1);
    let mut player = last.log_in(9, 2).0;
    last.terminate();
    until(&mut player, |it| {
        matches!(it, Event::Closed { reason: Reason::Shutdown, .. }).then_some(())
    });
    assert_eq!(
        postgres.sql("SELECT (SELECT count(*) FROM hosts) + (SELECT count(*) FROM zones)"),
        "0"
    );
}
