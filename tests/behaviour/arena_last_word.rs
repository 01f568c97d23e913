//! Whatever ends an arena, its rules are asked for a result first.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard::rules::DataError;
use tickshard::rules::arena::{Arena, EndReason};
use tickshard::rules::serde_json::json;
use tickshard::sim::RoomState;
use tickshard_client::arena::Event;

use crate::yard::{Yard, hero};
use crate::{ms, secs};

fn give_data(arena: &mut Arena) {
    arena.set_result_data(&json!({ "loot": "ruby" })).unwrap();
}

fn end_by(reason: EndReason, last_word: fn(&mut Arena)) -> Yard {
    let mut yard = Yard::running("time_limit_s = 5\noffline_after_s = 1", &[0], &[]);
    yard.set_last_word(last_word);
    let id = yard.id;
    match reason {
        EndReason::AllOffline => yard.arena_peers[0].runs = false,
        EndReason::Cancelled => yard.backend().cancel_room(id, ""),
        EndReason::Shutdown => yard.backend().drain(Duration::ZERO, None).unwrap(),
        _ => {}
    }
    yard.pass(secs(4));
    yard
}

const REASONS: [EndReason; 4] =
    [EndReason::TimeLimit, EndReason::AllOffline, EndReason::Cancelled, EndReason::Shutdown];

#[test]
fn rules_that_finish_give_the_room_a_verdict_whatever_was_about_to_abort_it() {
    for reason in REASONS {
        let mut yard = end_by(reason, |arena| (give_data(arena), arena.finish(b"escaped")).1);
        let result = yard.result().clone();
        assert_eq!((result.end.reason(), result.cut_short_by), (EndReason::Finished, Some(reason)));
        assert_eq!(
            (&result.verdict.unwrap().result[..], &*result.data),
            (&b"escaped"[..], r#"{"loot":"ruby"}"#)
        );
        let is_told =
            |event: &Event| matches!(event, Event::Finished { result, .. } if result == b"escaped");
        assert_eq!(yard.events(0).iter().any(is_told), reason != EndReason::AllOffline);

        let rerun = yard.rerun();
        assert_eq!(
            (rerun.failure, rerun.matched_tick, rerun.result_data),
            (None, result.frames, result.data)
        );
    }
}

#[test]
fn the_last_word_at_a_cancel_reaches_a_client_that_hears_nothing_for_a_second() {
    let mut yard = Yard::running("", &[0], &[]);
    yard.set_last_word(|arena| arena.finish(b"escaped"));
    let id = yard.id;
    yard.arena_peers[0].runs = false;
    yard.backend().cancel_room(id, "");
    yard.pass(secs(1));
    assert!(matches!(yard.room(id), RoomState::Open(_)));
    yard.arena_peers[0].runs = true;
    yard.pass(secs(1));
    assert!(yard.events(0).iter().any(|event| matches!(event, Event::Finished { .. })));
}

#[test]
fn a_client_that_joins_as_the_room_is_cancelled_gets_no_state_under_an_earlier_tick() {
    for millis in 0..34 {
        let mut yard = Yard::running("", &[0, 0], &[]);
        yard.always(|arena| {
            let [x, y, z] = arena.entity(hero(1)).unwrap().position();
            arena.move_to(hero(1), [x, y, z + 0.01]);
        });
        yard.set_last_word(|arena| arena.finish(b"escaped"));
        (yard.step, yard.arena_peers[1].runs) = (ms(1), false);
        yard.pass(ms(1200 + millis));
        let id = yard.id;
        yard.backend().cancel_room(id, "");
        let (late, mut seen) = (yard.enter(1), BTreeMap::new());
        for _ in 0..100 {
            for entity in
                [0, late].map(|phone| yard.fighter(phone).latest(hero(1))).iter().flatten()
            {
                assert_eq!(*seen.entry(entity.time).or_insert(entity.position), entity.position);
            }
            yard.turn();
        }
        assert!(yard.fighter(late).latest(hero(1)).is_some());
    }
}

#[test]
fn an_aborted_room_has_the_data_too_and_no_client_is_sent_it() {
    for reason in REASONS {
        let mut yard = end_by(reason, give_data);
        let result = yard.result();
        assert_eq!(
            (result.end.reason(), result.cut_short_by, &*result.data),
            (reason, None, r#"{"loot":"ruby"}"#)
        );
        assert!(!format!("{:?}", yard.events(0)).contains("ruby"));
    }
}

#[test]
fn data_over_the_limit_is_refused_and_the_last_good_data_outlives_a_panic() {
    let mut yard = Yard::running("", &[0], &[]);
    let refused = yard.once(|arena| {
        give_data(arena);
        arena.set_result_data(&json!("x".repeat(256 * 1024)))
    });
    assert!(matches!(refused, Err(DataError::TooLarge { limit: 262_144, .. })));
    yard.send(0, "panic");
    yard.pass(secs(1));
    let result = yard.result();
    assert_eq!(
        (result.end.reason(), &*result.data),
        (EndReason::RulesFailed, r#"{"loot":"ruby"}"#)
    );
}
