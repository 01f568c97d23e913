//! A shard with no time left takes no new players or rooms, and keeps those that it has.

use std::time::Duration;

use tickshard::sim::{Authority, Occupant, RoomError, RoomRequest, RoomState, Sim, Stage};
use tickshard_client::lockstep::EndReason;
use tickshard_client::scene::{Destination, Event, Reason};
use tickshard_client::{PlayerId, ZoneId};

use crate::battle::Battle;
use crate::city::{City, guest};
use crate::realm::{CITY, FIELD, REALM, Realm, to, who};
use crate::{ms, secs};

fn server(shards: usize, limits: &str) -> Sim {
    crate::sim(&format!("shards = {shards}\n{REALM}\n[limits]\n{limits}"))
}

/// Has the first shard work so much of the next ten seconds.
pub fn keep_busy(sim: &mut Sim, percent: u64) {
    for _ in 0..100 {
        sim.drivers[0].work(ms(percent));
        sim.advance(ms(100));
    }
}

/// The line that a player is put in.
fn try_login(sim: &mut Sim, player: usize) -> Result<u32, Reason> {
    let peer = sim.log_in(guest(player));
    sim.answer(peer).map(|place| place.line)
}

fn try_room(sim: &mut Sim) -> Result<(), RoomError> {
    let seats = vec![Occupant { zone: ZoneId(1), player: PlayerId(900), side: 0 }];
    let request = RoomRequest {
        key: None,
        room_type: "lockstep".into(),
        version: None,
        seats,
        ..Default::default()
    };
    sim.try_create_room(request).map(drop)
}

#[test]
fn newcomers_are_refused_with_a_reason_while_a_shard_is_over_its_limit() {
    let mut sim = server(1, "busy_percent = 50");
    keep_busy(&mut sim, 45);
    assert_eq!((try_login(&mut sim, 0), try_room(&mut sim)), (Ok(1), Ok(())));

    keep_busy(&mut sim, 65);
    let peer = sim.log_in(guest(1));
    let [Event::Refused { reason: Reason::Overloaded, detail, .. }] = &sim.take(peer)[..] else {
        panic!("it was not refused");
    };
    assert!(detail.contains("too busy"), "{detail}");
    assert_eq!((try_room(&mut sim), sim.places()), (Err(RoomError::Busy), vec![1]));

    sim.advance(secs(1));
    assert_eq!((try_login(&mut sim, 1), try_room(&mut sim)), (Ok(1), Ok(())));
}

#[test]
fn those_who_are_in_transfer_resume_and_log_in_again_on_a_full_shard() {
    let mut sim = server(1, "busy_percent = 10");
    let [walker, dropped, _] = sim.populate([(0.0, 0.0); 3]);
    sim.create_room_from(7, "lockstep", &[0]);
    keep_busy(&mut sim, 100);

    assert_eq!(sim.go(walker, Destination::Scene(FIELD)).unwrap().scene, FIELD);
    let token = sim.peers[dropped].client.resume_token().unwrap().to_owned();
    let resumed = sim.log_in(tickshard_client::scene::Login::resume(token));
    assert_eq!(sim.answer(resumed).unwrap().line, 1);
    assert_eq!(try_login(&mut sim, 2), Ok(1), "a second login");
    assert_eq!(try_login(&mut sim, 7), Ok(1), "a player with a seat");
    assert_eq!(try_login(&mut sim, 8), Err(Reason::Overloaded));
}

#[test]
fn a_new_line_opens_on_another_shard_when_the_fullest_is_on_a_full_one() {
    let mut sim = server(2, "");
    assert_eq!((try_login(&mut sim, 0), sim.peers[0].shard), (Ok(1), Some(0)));
    keep_busy(&mut sim, 100);
    assert_eq!((try_login(&mut sim, 1), sim.peers[1].shard), (Ok(2), Some(1)));
    assert_eq!((try_login(&mut sim, 2), try_room(&mut sim)), (Ok(2), Ok(())));
}

#[test]
fn a_jump_keeps_its_line_on_a_full_shard() {
    let mut sim = server(2, "");
    let [jumper] = sim.populate([(0.0, 0.0)]);
    keep_busy(&mut sim, 100);

    let sent = sim.backend().transfer(who(jumper), to(CITY), false, Authority::Backend);
    assert_eq!(sent.unwrap().instance.line, 1);
}

/// Has the first shard work for ten seconds, in which each player and each playing seat costs it so
/// many microseconds a second.
fn work_for_all(sim: &mut Sim, cost: u64) {
    for _ in 0..100 {
        let playing = sim.lockstep_peers.iter().filter(|phone| !phone.frames.is_empty()).count();
        let players = (playing + sim.places().iter().sum::<usize>()) as u64;
        sim.drivers[0].work(Duration::from_micros(players * cost / 10));
        sim.advance(ms(100));
    }
}

#[test]
fn a_crowd_of_logins_fills_a_shard_to_its_limit_by_what_they_really_cost() {
    // The usual cost is 100, at which there is time for 200 players.
    for (cost, crowd, expected) in
        [(100, 150, 150..=150), (100, 250, 170..=200), (400, 150, 45..=55)]
    {
        let mut sim = server(1, "busy_percent = 2");
        (0..crowd).for_each(|player| _ = sim.connect(guest(player)));
        work_for_all(&mut sim, cost);
        let inside = sim.places().iter().sum::<usize>();
        assert!(expected.contains(&inside), "{inside} of {crowd} at {cost}");
        let was_refused = |peer: &usize| {
            matches!(sim.peers[*peer].events[0], Event::Refused { reason: Reason::Overloaded, .. })
        };
        assert_eq!((0..crowd).filter(was_refused).count(), crowd - inside);
    }
}

#[test]
fn a_crowd_of_rooms_starts_only_as_far_as_what_they_really_cost_allows() {
    // At the usual cost of 200 there is time for all ten rooms, and at 600 for a third of them.
    for (cost, expected) in [(100, 10..=10), (600, 3..=4)] {
        let mut sim = server(1, "busy_percent = 2");
        let rooms =
            Vec::from_iter((0..10).map(|room| sim.create_room_from(room * 9, "lockstep", &[0; 9])));
        for token in rooms.iter().flat_map(|(_, tokens)| tokens) {
            let phone = sim.join(token);
            sim.lockstep_peers[phone].client.ready(&[]).unwrap();
        }
        work_for_all(&mut sim, cost);
        let runs = |(id, _): &&(_, _)| match sim.room(*id) {
            RoomState::Open(Stage::Running) => true,
            RoomState::Ended(result) if result.end.reason() == EndReason::Overloaded => false,
            _ => panic!("a room neither runs nor was refused"),
        };
        let running = rooms.iter().filter(runs).count();
        assert!(expected.contains(&running), "{running} at {cost}");
    }
}

#[test]
fn a_crowd_is_let_in_by_its_order_and_a_second_login_replaces_one_that_waits() {
    let mut sim = server(2, "busy_percent = 2");
    (0..160).for_each(|player| _ = sim.connect(guest(player)));
    sim.advance(ms(100));
    let is_in = |sim: &Sim, peer: usize| {
        matches!(sim.peers[peer].events.first(), Some(Event::Placed { .. }))
    };
    let waiting = Vec::from_iter((0..160).filter(|&peer| !is_in(&sim, peer)));
    let again = sim.connect(guest(waiting[0]));
    while !is_in(&sim, again) {
        assert!(sim.now < tickshard_client::Time::ZERO + secs(10));
        sim.advance(ms(10));
    }
    sim.advance(ms(10));
    assert!(waiting[1..].iter().all(|&peer| is_in(&sim, peer)));
    assert_eq!(sim.news(waiting[0]), ["closed Replaced"]);
    sim.advance(secs(1));
    assert_eq!(sim.closed(again), None);
}

#[test]
fn a_crowd_does_not_wait_for_one_shard_while_another_has_time() {
    let mut sim = server(2, "busy_percent = 2");
    (0..100).for_each(|player| _ = sim.connect(guest(player)));
    sim.advance(ms(100));
    assert_eq!(sim.places(), [50, 50]);
}

#[test]
fn of_rooms_that_were_created_ahead_only_those_start_for_which_there_is_time() {
    // Time for fifty seats.
    let mut sim = server(1, "busy_percent = 1");
    let rooms = [0, 1, 2, 3].map(|room| sim.create_room_from(room * 25, "lockstep", &[0; 25]));
    let phones = rooms.each_ref().map(|(_, tokens)| {
        let phone = sim.join(&tokens[0]);
        sim.advance(ms(200));
        phone
    });
    // Those that are loading keep their share, however long they take.
    sim.advance(secs(20));
    assert_eq!(try_room(&mut sim), Err(RoomError::Busy));
    for (id, _) in &rooms[..2] {
        assert!(matches!(sim.room(*id), RoomState::Open(Stage::Waiting)));
    }
    for ((id, _), phone) in rooms.iter().zip(phones).skip(2) {
        let RoomState::Ended(result) = sim.room(*id) else { panic!("it was let in") };
        assert_eq!(result.end.reason(), EndReason::Overloaded);
        let told = format!("{:?}", sim.lockstep_peers[phone].events.last());
        assert!(told.contains("Overloaded") && told.contains("too busy"), "{told}");
    }
    // They give it back when they end, here for want of ready seats.
    sim.advance(secs(11));
    assert_eq!(try_room(&mut sim), Ok(()));
}

#[test]
fn a_joined_room_starts_once_its_shard_has_time_and_is_rejoined_on_a_full_one() {
    let mut battle = Battle::on(server(1, "busy_percent = 10"), "lockstep", &[0, 1]);
    battle.join_ready(0);
    battle.advance(ms(200));
    keep_busy(&mut battle, 100);
    battle.join_ready(1);
    battle.advance(ms(300));
    assert!(battle.lockstep_peers[0].frames.is_empty());
    battle.advance(secs(2));
    battle.play(&[0, 1], 0..10);
    keep_busy(&mut battle, 100);
    let rejoined = battle.join_ready(1);
    battle.advance(secs(1));
    assert_eq!(try_room(&mut battle), Err(RoomError::Busy));
    assert_eq!(battle.kinds(rejoined, 0), Vec::from_iter(0..10));
    battle.assert_same_frames(0, rejoined);
}
