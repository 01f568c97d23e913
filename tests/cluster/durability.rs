//! A database that is restored, that commits in haste, or whose synchronous standby is away.

use serde_json::json;
use tickshard_client::net::SceneConnection;

use crate::hosts::serve;
use crate::postgres::Postgres;
use crate::served::{Served, finish, guest, playing, wait_for};

#[test]
fn after_a_restore_a_backends_cursor_gets_every_new_result() {
    let Some(postgres) = Postgres::start() else { return };
    let end_a_room = |host: &Served| {
        host.call("DELETE", &format!("/v1/rooms/{}", host.create_room().0), json!({})).1["id"]
            .take()
    };
    Served::spawn(&mut serve(&postgres.url())).stop();
    postgres.sql("CREATE DATABASE postgres2 TEMPLATE postgres");
    let host = Served::spawn(&mut serve(&postgres.url()));
    end_a_room(&host);
    let poll = format!("/v1/events?after={}", host.get("/v1/events")["next"].as_str().unwrap());

    let restored = Served::spawn(&mut serve(&format!("{}2", postgres.url())));
    assert_eq!(restored.get(&poll)["events"], json!([]));
    let room = end_a_room(&restored);
    assert_eq!(restored.get(&poll)["events"][0]["data"]["id"], room);
}

#[test]
fn results_are_committed_synchronously_whatever_the_databases_default() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("ALTER DATABASE postgres SET synchronous_commit = off");
    let host = Served::spawn(&mut serve(&postgres.url()));
    postgres.sql("ALTER TABLE events ADD mode text DEFAULT current_setting('synchronous_commit')");
    let (id, token) = host.create_room();
    assert!(finish(&mut playing(&token)));
    wait_for("the event", || host.results().remove(&id));
    assert_eq!(postgres.sql("SELECT DISTINCT mode FROM events"), "on");
}

fn set_standby(postgres: &Postgres, name: &str) {
    postgres.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'"));
    postgres.sql("SELECT pg_reload_conf()");
    wait_for("the setting", || {
        (postgres.sql("SHOW synchronous_standby_names") == name).then_some(())
    });
}

fn waits_for_standby(postgres: &Postgres, job: &str) -> Option<()> {
    let sql = "SELECT application_name FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    postgres.sql(sql).contains(job).then_some(())
}

fn wait_for_two_renewals(postgres: &Postgres) {
    for _ in 0..2 {
        let renewed = || postgres.sql("SELECT renewed_at FROM hosts");
        let before = renewed();
        wait_for("a renewal", || (renewed() != before).then_some(()));
    }
}

#[test]
fn a_zone_that_waits_for_an_absent_standby_holds_up_no_renewal() {
    let Some(postgres) = Postgres::start() else { return };
    let host = Served::spawn(&mut serve(&postgres.url()));
    set_standby(&postgres, "absent");
    wait_for("the standby to be missed", || waits_for_standby(&postgres, "writes"));
    let mut player = SceneConnection::connect(host.listen, guest(1)).unwrap();
    wait_for("the zone's commit", || {
        player.poll();
        waits_for_standby(&postgres, "logins")
    });
    wait_for_two_renewals(&postgres);
    assert_eq!(host.metric("tickshard_players{"), 0.0);
    set_standby(&postgres, "");
    host.log_in(1, 1);
}

#[test]
fn retries_while_a_standby_is_absent_do_not_use_up_the_databases_connections() {
    let Some(postgres) = Postgres::start() else { return };
    let host = Served::spawn(&mut serve(&postgres.url()));
    set_standby(&postgres, "absent");
    wait_for("the standby to be missed", || waits_for_standby(&postgres, "writes"));
    let put =
        |zone: u32| host.call("PUT", "/v1/teams/1", json!({ "zone": zone, "members": ["1"] })).0;
    assert_eq!([7, 7, 8].map(put), [503; 3]);
    // The other attempts' backends end by themselves.
    let count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tickshard logins'";
    wait_for("one backend to be left", || (postgres.sql(count) == "1").then_some(()));

    let stranded = format!("{count} AND wait_event = 'SyncRep'");
    for _ in 0..2 {
        let folder = tempfile::tempdir().unwrap();
        assert!(!serve(&postgres.url()).current_dir(&folder).output().unwrap().status.success());
    }
    assert_eq!(
        postgres.sql(&stranded),
        "2",
        "one for the zones, and one for the hosts that would join"
    );
    set_standby(&postgres, "");
    wait_for("the team", || (put(7) < 300).then_some(()));
}

#[test]
fn a_drain_that_waits_for_an_absent_standby_holds_up_no_renewal() {
    let Some(postgres) = Postgres::start() else { return };
    let mut host = Served::spawn(&mut serve(&postgres.url()));
    // An open room keeps the host from leaving.
    host.create_room();
    set_standby(&postgres, "absent");
    host.signal();
    wait_for("the release's commit", || waits_for_standby(&postgres, "writes"));
    wait_for_two_renewals(&postgres);
    set_standby(&postgres, "");
    host.signal();
    host.exits();
}
