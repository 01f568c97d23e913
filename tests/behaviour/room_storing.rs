//! Nobody hears of a room before it is stored, nor of its result, unless the store is failing.

use tickshard::sim::{Occupant, RoomError, RoomRequest, Stage, Write};
use tickshard_client::arena;
use tickshard_client::lockstep::{EndReason, FrameEvent};
use tickshard_client::{PlayerId, ZoneId};

use crate::battle::Battle;
use crate::city::{City, SEND};
use crate::yard::Yard;
use crate::{ms, secs};

/// Whether the verdict that a phone has is marked as stored.
fn told(battle: &Battle, phone: usize) -> Option<bool> {
    let stored = |(_, event)| {
        if let FrameEvent::Verdict { stored, .. } = event { Some(stored) } else { None }
    };
    battle.frame_events(phone).into_iter().find_map(stored)
}

fn reported() -> Battle {
    let mut battle = Battle::running("spectator_delay_s = 0", &[0, 1]);
    battle.spectate();
    battle.advance(ms(300));
    (0..2).for_each(|phone| battle.client(phone).report_end(b"won").unwrap());
    battle
}

fn request() -> RoomRequest {
    let seats = vec![Occupant { zone: ZoneId(1), player: PlayerId(0), side: 0 }];
    RoomRequest {
        key: None,
        room_type: "lockstep".into(),
        version: None,
        seats,
        ..Default::default()
    }
}

#[test]
fn the_verdict_waits_for_a_slow_store_and_then_comes_in_the_results_last_frame() {
    let mut battle = reported();
    battle.store.hangs_until = battle.now + secs(3);
    battle.advance(ms(2900));
    assert_eq!([0, 1, 2].map(|phone| told(&battle, phone)), [None; 3]);
    battle.advance(ms(500));
    assert_eq!([0, 1, 2].map(|phone| told(&battle, phone)), [Some(true); 3]);
    assert_eq!(battle.result().frames as usize, battle.frames(0).len());
}

#[test]
fn with_a_failing_store_players_get_the_verdict_marked_and_the_store_gets_it_later() {
    for hangs in [false, true] {
        let (mut battle, until) = (reported(), secs(60));
        let (now, store) = (battle.now, &mut battle.store);
        *(if hangs { &mut store.hangs_until } else { &mut store.fails_until }) = now + until;
        battle.advance(if hangs { ms(5500) } else { ms(500) });
        assert_eq!(
            (told(&battle, 0), battle.ended(0).unwrap().0),
            (Some(false), EndReason::Finished)
        );
        assert_eq!(battle.stage(), Some(Stage::Running));
        battle.advance(until);
        assert_eq!(battle.result().verdict.as_ref().unwrap().result, "won");
    }
}

#[test]
fn an_abort_and_an_arenas_result_wait_for_the_store_too() {
    let mut battle = Battle::running("", &[0]);
    battle.store.hangs_until = battle.now + secs(2);
    let id = battle.id;
    battle.backend().cancel_room(id, "enough");
    battle.advance(ms(1900));
    assert_eq!(battle.ended(0), None);
    battle.advance(ms(300));
    assert_eq!(battle.ended(0), Some((EndReason::Cancelled, "enough")));

    let mut yard = Yard::running("", &[0], &[]);
    yard.store.hangs_until = yard.now + secs(2);
    yard.once(|arena| arena.finish(b"1:0"));
    let is_told = |yard: &mut Yard| {
        yard.events(0).iter().any(|it| matches!(it, arena::Event::Finished { stored: true, .. }))
    };
    yard.pass(ms(1800));
    assert!(!is_told(&mut yard));
    yard.pass(ms(400));
    assert!(is_told(&mut yard));
}

#[test]
fn a_room_that_cannot_be_stored_is_refused_and_never_opened() {
    let mut sim = crate::sim("");
    let [player] = sim.populate([(0.0, 0.0)]);
    sim.store.fails_until = sim.now + secs(3);
    for _ in 0..2 {
        assert!(matches!(sim.try_create_room(request()), Err(RoomError::Unstored(_))));
    }
    sim.advance(secs(5));
    assert_eq!(
        (sim.store.rooms.len(), sim.count(|stats| stats.rooms), sim.take(player).len()),
        (0, 0, 0)
    );
    sim.try_create_room(request()).unwrap();
    sim.advance(SEND * 3);
    assert_eq!((sim.count(|stats| stats.rooms), sim.take(player).is_empty()), (1, false));
}

#[test]
fn a_wall_clock_that_jumps_an_hour_changes_no_tick_time_out_or_order_of_rooms() {
    let mut battle = Battle::running("join_timeout_s = 4", &[0]);
    let (mut ids, before) = (Vec::new(), battle.frames(0).len());
    for since_1970 in [battle.since_1970 + secs(3600), battle.since_1970 - secs(3600)] {
        battle.since_1970 = since_1970;
        ids.push(battle.create_room("test", &[0]).0);
        battle.advance(secs(1));
    }
    assert!((battle.frames(0).len() - before).abs_diff(60) <= 1 && ids[0] < ids[1]);
    assert_eq!(battle.count(|stats| stats.rooms), 3);
    battle.advance(secs(4));
    assert_eq!(battle.count(|stats| stats.rooms), 1);
}

#[test]
fn a_result_in_a_write_that_hangs_can_still_be_logged() {
    let mut battle = reported();
    battle.store.hangs_until = battle.now + secs(60);
    battle.advance(secs(10));
    assert_eq!(battle.world.unstored().filter(|it| matches!(it, Write::Result(..))).count(), 1);
}
