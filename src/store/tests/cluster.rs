use std::io::{Seek, Write as _};

use super::postgres::{Postgres, Wire};
use super::*;
use crate::base::store_error::{StoreError, StoreErrorKind};
use crate::config::Retention;
use crate::store::cluster::hosts::HostStatus;
use crate::store::cluster::mail::{self, HostMessage};
use crate::store::cluster::{shared_replays, zones};
use crate::store::deliveries::DeliveryQueue;
use crate::store::notifications::Subscription;
use crate::store::recovery::clean_up_departed_host;
use crate::world::command::Team;
use crate::world::{Lookup, ZoneHost};
use tickshard_proto::TeamId;

#[test]
fn hosts_that_start_together_make_one_schema_and_a_reader_misses_none_of_their_events() {
    let Some(postgres) = Postgres::start() else { return };
    let url = postgres.url();
    let hosts = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| open(Some(&url)))).map(|thread| thread.join().unwrap())
    });
    assert!(hosts.iter().all(|host| host.id == hosts[0].id));
    // Some commits are slow after their events are numbered, which invites others to overtake them.
    postgres.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.02); RETURN NULL; END $$;
         CREATE TRIGGER dawdle AFTER INSERT ON events FOR EACH ROW WHEN (NEW.id % 10 = 0) EXECUTE FUNCTION dawdle()",
    );
    let (mut seen, mut after) = (Vec::new(), 0);
    std::thread::scope(|scope| {
        let writers = (1..).zip(&hosts[1..]).map(|(index, store)| {
            scope.spawn(move || {
                for player in (100 * index..).step_by(2).take(30) {
                    commit(store, NOW, [login(player), login(player + 1)]).unwrap();
                }
            })
        });
        let (writers, mut are_done) = (Vec::from_iter(writers), false);
        while !are_done {
            are_done = writers.iter().all(|writer| writer.is_finished());
            let (ids, next) = page(&hosts[0], after, None, 1000);
            (seen, after) = ([&seen[..], &ids].concat(), next);
        }
    });
    assert_eq!((seen.len(), seen), (300, page(&hosts[0], 0, None, 1000).0));
}

#[test]
fn a_commit_whose_connection_is_lost_is_said_to_have_failed_only_if_it_has() {
    let Some(postgres) = Postgres::start() else { return };
    let wire = Wire::to(&postgres);
    let store = open(Some(&wire.url()));
    wire.lose_next_commit();
    assert!(commit(&store, NOW, [room(1, None), login(1)]).is_err());
    wire.lose_answer_to_next_commit();
    assert!(commit(&store, NOW, [room(2, None), login(2)]).is_ok());
    assert_eq!(
        (player_events(&store), postgres.sql("SELECT id FROM rooms")),
        (vec!["player.login 2".into()], "2".into())
    );
}

#[test]
fn a_commit_that_the_database_does_not_settle_returns_in_doubt_and_is_settled_when_offered_again() {
    let Some(postgres) = Postgres::start() else { return };
    let wire = Wire::to(&postgres);
    let store = open(Some(&format!("{}&connect_timeout=2", wire.url())));
    let batch = [(NOW, room(1, None)), (NOW, login(1))].into();
    wire.cut_after_commit_of("INSERT INTO rooms");
    let mut writer = BatchWriter::default();
    for _ in 0..2 {
        let error = writer.commit(&store, NOW, &batch).err().unwrap();
        assert_eq!(error.kind(), StoreErrorKind::InDoubt);
    }
    postgres.sql("DELETE FROM hosts");
    wire.cut(false);
    assert_eq!(writer.commit(&store, NOW, &batch).unwrap().outcomes[0], Outcome::Stored);
    assert_eq!(player_events(&store), ["player.login 1"]);
}

#[test]
fn a_player_who_logs_in_on_another_host_first_gets_one_logout_from_the_last() {
    let Some(postgres) = Postgres::start() else { return };
    let [old, new] = [(); 2].map(|()| open(Some(&postgres.url())));
    commit(&old, NOW, [login(1)]).unwrap();
    commit(&new, NOW, [login(1)]).unwrap();
    commit(&old, NOW, [event(EventKind::PlayerLogout, 1)]).unwrap();
    hosts::leave(old.cluster().unwrap()).unwrap();
    while clean_up_departed_host(&new, NOW).unwrap() {}
    assert_eq!(player_events(&new), ["player.login 1", "player.logout 1", "player.login 1"]);
}

#[test]
fn no_login_is_let_into_a_zone_that_the_database_no_longer_has_for_this_host() {
    let Some(postgres) = Postgres::start() else { return };
    let store = open(Some(&postgres.url()));
    let (zone, asked) = (who(1).zone, Lookup { logins: vec![who(1)], ..Lookup::default() });
    assert!(matches!(zones::locate(store.cluster().unwrap(), zone), Ok(ZoneHost::Here(_))));
    assert!(logins::look_up(&store, NOW, &asked).unwrap().zone_hosts.is_empty());
    postgres.sql("UPDATE zones SET zone = 2");
    assert!(matches!(
        logins::look_up(&store, NOW, &asked).unwrap().zone_hosts[&zone],
        ZoneHost::Unsettled
    ));
}

#[test]
fn a_result_whose_room_the_database_has_lost_is_not_said_to_be_stored() {
    let Some(postgres) = Postgres::start() else { return };
    let store = open(Some(&postgres.url()));
    let outcomes = commit(&store, NOW, [result(1, EndReason::Finished)]).unwrap();
    assert!(matches!(outcomes[..], [Outcome::Failed(_)]));
}

#[test]
fn an_expired_lease_serves_until_it_is_taken_and_then_stores_nothing() {
    let Some(postgres) = Postgres::start() else { return };
    let [old, survivor] = [(); 2].map(|()| open(Some(&postgres.url())));
    let [lease, other] = [&old, &survivor].map(|store| store.cluster().unwrap());
    let expire =
        || postgres.sql("UPDATE hosts SET expires_at = now() - interval '1 s' WHERE id = 1");
    postgres.sql("UPDATE hosts SET renewed_at = now() + interval '1 h'");
    assert!(
        matches!(zones::locate(other, ZoneId(1)), Ok(ZoneHost::There(host, _)) if host == lease.host())
    );
    expire();
    commit(
        &old,
        NOW,
        (1..=1500).map(|id| room(id, None)).chain([result(1, EndReason::Finished), login(1)]),
    )
    .unwrap();
    assert!(
        hosts::renew(lease, "localhost:1", HostStatus::default())
            .unwrap()
            .iter()
            .all(|host| !host.has_expired)
    );
    assert!(
        hosts::evict(other, lease.host()).unwrap().is_none()
            && !clean_up_departed_host(&survivor, NOW).unwrap()
    );

    expire();
    assert!(hosts::evict(other, lease.host()).unwrap().is_some());
    assert!(
        hosts::renew(lease, "localhost:1", HostStatus::default())
            .unwrap()
            .iter()
            .all(|host| host.id != lease.host())
    );
    let refusals = [
        commit(&old, NOW, [result(2, EndReason::Finished), Write::End(RoomId(2))]).err(),
        deliveries::record_attempts(&old, &[(1, None)]).err(),
        logins::look_up(&old, NOW, &Lookup::default()).err(),
        mail::send(lease, Vec::new()).err(),
    ];
    let kinds = refusals.each_ref().map(|refusal| refusal.as_ref().map(StoreError::kind));
    assert_eq!(kinds, [Some(StoreErrorKind::LeaseLost); 4], "{refusals:?}");
    assert!(matches!(zones::locate(lease, ZoneId(1)), Ok(ZoneHost::Unsettled)));
    assert!(matches!(zones::locate(other, ZoneId(1)), Ok(ZoneHost::Here(_))));

    let due = |store: &TestStore| {
        deliveries::due(store, DeliveryQueue::Players, NOW, DAY, 9).unwrap().len()
    };
    assert_eq!([&old, &survivor].map(due), [0, 0]);
    while clean_up_departed_host(&survivor, NOW).unwrap() {}
    // These are the login, and the logout that the surviving host has made.
    assert_eq!([&old, &survivor].map(due), [0, 2]);
    assert_eq!(
        postgres.sql("SELECT state, reason, count(*) FROM rooms GROUP BY 1, 2 ORDER BY 1"),
        "aborted|crashed|1499\nfinished|finished|1"
    );
    assert_eq!(postgres.sql("SELECT count(*), (SELECT count(*) FROM seats) FROM events"), "1502|0");
}

#[test]
fn other_hosts_get_a_newcomers_token_even_if_the_database_has_lost_its_earlier_leave() {
    let Some(postgres) = Postgres::start() else { return };
    let [runner, other] = [(); 2].map(|()| open(Some(&postgres.url())));
    commit(&runner, NOW, [room(1, None), Write::Bar(who(2), DAY)]).unwrap();
    postgres.sql("UPDATE seats SET token = 'dead'");
    let batch = [(NOW, newcomer(1, 0, 1, 1, None)), (NOW, newcomer(1, 1, 2, 2, None))].into();
    let receipt = BatchWriter::default().commit(&runner, NOW, &batch).unwrap();
    assert_eq!(receipt.bars, [(who(2), DAY)].into());

    let asked = Lookup { changed: vec![who(1), who(2)], ..Lookup::default() };
    let seats = logins::look_up(&other, NOW, &asked).unwrap().seats.into_values().flatten();
    assert_eq!(Vec::from_iter(seats.map(|seat| seat.token)), ["token 1", "token 2"]);
}

#[test]
fn a_late_result_has_its_data_and_the_former_players_of_the_room_that_was_given_up() {
    let Some(postgres) = Postgres::start() else { return };
    let [cut_off, survivor] = [(); 2].map(|()| open(Some(&postgres.url())));
    commit(&cut_off, NOW, [room(1, None), newcomer(1, 0, 0, 2, Some(1))]).unwrap();
    hosts::leave(cut_off.cluster().unwrap()).unwrap();
    while clean_up_departed_host(&survivor, NOW).unwrap() {}
    let made = RoomResult { data: "[7]".into(), ..Default::default() };
    commit(&cut_off, NOW, [Write::LateResult(RoomId(1), made.into())]).unwrap();

    let events = all_events(&survivor);
    assert_eq!(each(&events, "type"), json!(["room.ended", "room.late_result"]));
    let late = &events[1]["data"]["result"];
    assert_eq!(json!([late["data"], each(&late["former_seats"], "player")]), json!([[7], ["1"]]));
}

#[test]
fn a_team_stays_in_its_zone_and_comes_with_it() {
    let Some(postgres) = Postgres::start() else { return };
    let store = open(Some(&postgres.url()));
    let team = |zone, leader| {
        let (zone, leader) = (ZoneId(zone), PlayerId(leader));
        Write::Team(
            TeamId(7),
            Box::new(Team { code: None, zone, leader, members: vec![leader], mounts: Vec::new() }),
        )
    };
    let outcomes = commit(
        &store,
        NOW,
        [team(1, 1), team(1, u64::MAX), team(2, 3), Write::Disband(TeamId(7), ZoneId(2))],
    );
    assert_eq!(outcomes.unwrap()[1..3], [Outcome::Stored, Outcome::Taken]);
    let Ok(ZoneHost::Here(teams)) = zones::locate(store.cluster().unwrap(), ZoneId(1)) else {
        panic!("it has no other host")
    };
    assert_eq!(
        Vec::from_iter(teams.iter().map(|(id, team)| (id.0, team.leader.0))),
        [(7, u64::MAX)]
    );
}

#[test]
fn a_message_is_collected_or_withdrawn_and_never_both_or_late() {
    let Some(postgres) = Postgres::start() else { return };
    let store = open(Some(&postgres.url()));
    let cluster = store.cluster().unwrap();
    let (mut subscription, recipient) = (Subscription::open(cluster).unwrap(), cluster.host());
    let message = |id| HostMessage { id, recipient, body: vec![0, 255] };
    mail::send(cluster, [1, 2, u64::MAX].map(message).into()).unwrap();
    postgres.sql("UPDATE calls SET sent_at = now() - interval '21 s' WHERE id = 2");
    assert!(mail::withdraw(cluster, 1, recipient).unwrap());
    assert_eq!(
        [(); 2].map(|()| mail::collect(&mut subscription).unwrap()),
        [vec![message(u64::MAX)], vec![]]
    );
    assert!(!mail::withdraw(cluster, u64::MAX, recipient).unwrap());
    mail::prune(cluster).unwrap();
    assert_eq!(postgres.sql("SELECT count(*) FROM calls"), "0");
}

#[test]
fn replays_go_by_age_and_oldest_first_by_size() {
    let Some(postgres) = Postgres::start() else { return };
    let store = open(Some(&postgres.url()));
    let cluster = store.cluster().unwrap();
    commit(&store, NOW, (1..=3).map(|id| room(id, None))).unwrap();
    for id in [1, 2, 3, 3] {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![id as u8; 3 << 19]).and_then(|()| file.rewind()).unwrap();
        shared_replays::upload(cluster, NOW + id * DAY, RoomId(id.into()), file).unwrap();
    }
    let part = shared_replays::part(cluster, RoomId(3), 1).unwrap().unwrap();
    assert_eq!((part.total, part.bytes), (3 << 19, vec![3; 1 << 19]));
    for (days, total_mib, kept) in [(3, 5, "1 2 3"), (3, 4, "2 3"), (10, 4, "3")] {
        shared_replays::prune(cluster, NOW + days * DAY, Retention { keep_days: 7, total_mib })
            .unwrap();
        assert_eq!(
            postgres.sql("SELECT DISTINCT room FROM replay_parts ORDER BY 1").replace('\n', " "),
            kept
        );
    }
}
