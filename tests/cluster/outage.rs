//! The database goes away for all hosts, and comes back.

use std::time::Duration;

use serde_json::json;
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Event, Reason};

use crate::hosts::{Backend, Bots, running, start};
use crate::postgres::{Postgres, Wire};
use crate::served::{Served, guest, next_event, wait_for};

/// Half of the battles end after `short` seconds, and the others after `long`.
fn play_through(
    postgres: &mut Postgres,
    url: &str,
    [short, long]: [u32; 2],
    outage: impl FnOnce(&mut Postgres, &[Served]),
) {
    let backend = Backend::start();
    let hosts: [_; 3] = start(|_| backend.serve(url));
    let battles = [short, long].map(|it| {
        Bots::start(
            &format!("lockstep --players 30 --room-size 5 --seconds {it} --seed {it}"),
            &hosts,
        )
    });
    let walkers = Bots::start(&format!("scene --players 20 --seconds {long}"), &hosts);
    let rooms = running(&hosts[0], 12);
    wait_for("the walkers", || hosts[0].events("&type=player.entered").get(19).map(drop));
    wait_for("their webhooks", || {
        (postgres.sql("SELECT count(*) FROM deliveries") == "0").then_some(())
    });
    outage(postgres, &hosts);

    for report in battles.map(Bots::pass) {
        assert_eq!(report["rooms_finished"], 6);
    }
    walkers.pass();
    let results = hosts[1].results();
    assert!(
        rooms.iter().all(|room| results[room["id"].as_str().unwrap()] == ["finished"]),
        "{results:?}"
    );
    wait_for("the replays", || {
        (postgres.sql("SELECT count(*) FROM replays") == "12").then_some(())
    });
    backend.has_had_all(postgres, &hosts[2]);
    for host in &hosts {
        assert_eq!(
            (host.metric("leases_lost"), host.request("GET", "/readyz", &[], "").0),
            (0.0, 200)
        );
        host.log_in(1, 1);
    }
}

#[test]
fn a_restart_of_the_database_interrupts_no_battle_and_each_result_arrives_once() {
    let Some(mut postgres) = Postgres::start() else { return };
    let url = postgres.url();
    play_through(&mut postgres, &url, [6, 13], |postgres, _| {
        postgres.restart(Duration::from_secs(7))
    });
}

#[test]
fn cutting_all_hosts_off_for_30_s_interrupts_no_battle_and_places_nothing() {
    let Some(mut postgres) = Postgres::start() else { return };
    let wire = Wire::to(&postgres);
    play_through(&mut postgres, &wire.url(), [15, 35], |_, hosts| {
        wire.cut(true);
        std::thread::sleep(Duration::from_secs(30));
        for host in hosts {
            let room = json!({ "type": "lockstep", "seats": [{ "player": "1" }] });
            assert_eq!(host.call("POST", "/v1/rooms", room).1["reason"], "store");
            let answer = next_event(&mut SceneConnection::connect(host.listen, guest(1)).unwrap());
            assert!(
                matches!(answer, Event::Refused { reason: Reason::Overloaded, .. }),
                "{answer:?}"
            );
            assert_eq!(host.metric("tickshard_cluster_cut_off"), 1.0);
        }
        wire.cut(false);
    });
}
