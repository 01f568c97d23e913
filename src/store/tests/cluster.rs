use std::io::{Seek, Write as _};

use super::postgres::{Postgres, Wire};
use super::*;
use crate::config::Retention;
use crate::scene::TeamId;
use crate::store::cluster::{Letter, Report};
use crate::store::{Error, Lane};
use crate::world::{Home, Recall, Team};

#[test]
fn hosts_that_start_together_make_one_schema_and_a_reader_misses_none_of_their_events() {
    let Some(postgres) = Postgres::start() else { return };
    let url = postgres.url();
    let hosts = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| open(Some(&url)))).map(|it| it.join().unwrap())
    });
    assert!(hosts.iter().all(|it| it.0.id == hosts[0].0.id));
    // Some commits take long after their events are numbered, which invites others to overtake them.
    postgres.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.02); RETURN NULL; END $$;
         CREATE TRIGGER dawdle AFTER INSERT ON events FOR EACH ROW WHEN (NEW.id % 10 = 0) EXECUTE FUNCTION dawdle()",
    );
    let (mut seen, mut after) = (Vec::new(), 0);
    std::thread::scope(|scope| {
        for host in &hosts[1..] {
            scope.spawn(|| {
                (0..30).for_each(|_| drop(commit(&host.0, NOW, [login(1), login(2)]).unwrap()))
            });
        }
        while after < 300 {
            let (ids, next) = page(&hosts[0].0, after, None, 1000);
            (seen, after) = ([&seen[..], &ids].concat(), next);
        }
    });
    assert_eq!(seen, Vec::from_iter(1..=300));
}

#[test]
fn a_commit_whose_connection_is_lost_is_said_to_have_failed_only_if_it_has() {
    let Some(postgres) = Postgres::start() else { return };
    let wire = Wire::to(&postgres);
    let Opened(store, _folder) = open(Some(&wire.url()));
    wire.lose_next_commit();
    assert!(commit(&store, NOW, [room(1, None), login(1)]).is_err());
    wire.lose_answer_to_next_commit();
    assert!(commit(&store, NOW, [room(2, None), login(2)]).is_ok());
    assert_eq!(
        (page(&store, 0, None, 9), postgres.sql("SELECT id FROM rooms")),
        ((vec![1], 1), "2".into())
    );
}

#[test]
fn an_expired_lease_serves_until_it_is_taken_and_then_stores_nothing() {
    let Some(postgres) = Postgres::start() else { return };
    let [Opened(old, _a), Opened(heir, _b)] = [(); 2].map(|()| open(Some(&postgres.url())));
    let [lease, other] = [&old, &heir].map(|it| it.cluster().unwrap());
    let expire =
        || postgres.sql("UPDATE hosts SET expires_at = now() - interval '1 s' WHERE id = 1");
    postgres.sql("UPDATE hosts SET renewed_at = now() + interval '1 h'");
    assert!(matches!(other.home(ZoneId(1)), Ok(Home::There(host, _)) if host == lease.host()));
    expire();
    commit(
        &old,
        NOW,
        (1..=1500).map(|id| room(id, None)).chain([result(1, EndReason::Finished), login(1)]),
    )
    .unwrap();
    assert!(
        lease.renew("localhost:1", Report::default()).unwrap().iter().all(|it| !it.has_expired)
    );
    assert!(other.oust_expired().unwrap().is_empty() && !heir.inherit(NOW).unwrap());

    expire();
    assert_eq!(other.oust_expired().unwrap().len(), 1);
    assert!(
        lease
            .renew("localhost:1", Report::default())
            .unwrap()
            .iter()
            .all(|it| it.id != lease.host())
    );
    let refusals = [
        commit(&old, NOW, [result(2, EndReason::Finished), Write::End(RoomId(2))]).err(),
        old.settle(&[(1, None)]).err(),
        old.recall(NOW, &Recall::default()).err(),
        lease.send(Vec::new()).err(),
        lease.add_replay(NOW, RoomId(2), tempfile::tempfile().unwrap()).err(),
    ];
    assert!(refusals.iter().all(|it| matches!(it, Some(Error::Ousted))), "{refusals:?}");
    assert!(matches!(lease.home(ZoneId(1)), Ok(Home::Unsettled)));
    assert!(matches!(other.home(ZoneId(1)), Ok(Home::Here(_))));

    let due = |store: &Store| store.deliveries_due(Lane::Players, NOW, DAY, 9).unwrap().len();
    assert_eq!([&old, &heir].map(due), [0, 0]);
    while heir.inherit(NOW).unwrap() {}
    assert_eq!([&old, &heir].map(due), [0, 1]);
    assert_eq!(
        postgres.sql("SELECT state, reason, count(*) FROM rooms GROUP BY 1, 2 ORDER BY 1"),
        "aborted|crashed|1499\nfinished|finished|1"
    );
    assert_eq!(
        postgres.sql("SELECT last_event, (SELECT count(*) FROM seats) FROM store"),
        "1501|0"
    );
}

#[test]
fn a_team_stays_in_its_zone_and_comes_with_it() {
    let Some(postgres) = Postgres::start() else { return };
    let Opened(store, _folder) = open(Some(&postgres.url()));
    let team = |zone, leader| {
        let (zone, leader) = (ZoneId(zone), PlayerId(leader));
        Write::Team(
            TeamId(7),
            Box::new(Team { zone, leader, members: vec![leader], mounts: Vec::new() }),
        )
    };
    let outcomes = commit(
        &store,
        NOW,
        [team(1, 1), team(1, u64::MAX), team(2, 3), Write::Disband(TeamId(7), ZoneId(2))],
    );
    assert_eq!(outcomes.unwrap()[1..3], [Outcome::Stored, Outcome::Taken]);
    let Ok(Home::Here(teams)) = store.cluster().unwrap().home(ZoneId(1)) else {
        panic!("it has no other host")
    };
    assert_eq!(Vec::from_iter(teams.iter().map(|(id, it)| (id.0, it.leader.0))), [(7, u64::MAX)]);
}

#[test]
fn a_letter_is_collected_or_withdrawn_and_never_both_or_late() {
    let Some(postgres) = Postgres::start() else { return };
    let Opened(store, _folder) = open(Some(&postgres.url()));
    let cluster = store.cluster().unwrap();
    let (mut listener, recipient) = (cluster.listen().unwrap(), cluster.host());
    let letter = |id| Letter { id, recipient, body: vec![0, 255] };
    cluster.send([1, 2, u64::MAX].map(letter).into()).unwrap();
    postgres.sql("UPDATE letters SET sent_at = now() - interval '21 s' WHERE id = 2");
    assert!(cluster.withdraw(1, recipient).unwrap());
    assert_eq!(
        [(); 2].map(|()| listener.collect_letters().unwrap()),
        [vec![letter(u64::MAX)], vec![]]
    );
    assert!(!cluster.withdraw(u64::MAX, recipient).unwrap());
    cluster.prune_letters().unwrap();
    assert_eq!(postgres.sql("SELECT count(*) FROM letters"), "0");
}

#[test]
fn replays_go_by_age_and_oldest_first_by_size() {
    let Some(postgres) = Postgres::start() else { return };
    let Opened(store, _folder) = open(Some(&postgres.url()));
    let cluster = store.cluster().unwrap();
    commit(&store, NOW, (1..=3).map(|id| room(id, None))).unwrap();
    for id in [1, 2, 3, 3] {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![id as u8; 3 << 19]).and_then(|()| file.rewind()).unwrap();
        cluster.add_replay(NOW + id * DAY, RoomId(id.into()), file).unwrap();
    }
    let part = cluster.replay_part(RoomId(3), 1).unwrap().unwrap();
    assert_eq!((part.total, part.bytes), (3 << 19, vec![3; 1 << 19]));
    for (days, total_mib, kept) in [(3, 5, "1 2 3"), (3, 4, "2 3"), (10, 4, "3")] {
        cluster.prune_replays(NOW + days * DAY, Retention { keep_days: 7, total_mib }).unwrap();
        assert_eq!(
            postgres.sql("SELECT DISTINCT room FROM replay_parts ORDER BY 1").replace('\n', " "),
            kept
        );
    }
}
