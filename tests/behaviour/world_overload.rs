//! A shard with no time left takes no new players or rooms, and keeps those that it has.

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

#[test]
fn a_crowd_that_comes_at_once_counts_before_it_has_cost_anything() {
    // Time for a hundred players.
    let mut sim = server(1, "busy_percent = 1");
    (0..150).for_each(|player| _ = sim.connect(guest(player)));
    sim.advance(ms(100));
    assert_eq!(sim.places(), [100]);
    // They turn out to cost nothing.
    sim.advance(secs(3));
    assert_eq!(try_login(&mut sim, 149), Ok(1));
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
fn a_room_that_has_been_joined_starts_and_is_rejoined_on_a_full_shard() {
    let mut battle = Battle::on(server(1, "busy_percent = 10"), "lockstep", &[0, 1]);
    battle.join_ready(0);
    battle.advance(ms(200));
    keep_busy(&mut battle, 100);
    battle.join_ready(1);
    battle.advance(ms(300));
    battle.play(&[0, 1], 0..10);
    let rejoined = battle.join_ready(1);
    battle.advance(secs(1));
    assert_eq!(try_room(&mut battle), Err(RoomError::Busy));
    assert_eq!(battle.kinds(rejoined, 0), Vec::from_iter(0..10));
    battle.assert_same_frames(0, rejoined);
}
