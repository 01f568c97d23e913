//! Frames follow the clock without drift.

use std::collections::BTreeSet;

use tickshard::sim::Stage;
use tickshard_client::lockstep::EndReason;

use crate::battle::Battle;
use crate::{ms, secs};

#[test]
fn thirty_minutes_are_54_000_frames_whose_steps_add_up_and_then_the_time_is_over() {
    let mut battle = Battle::running("", &[0]);
    battle.step = ms(17);
    battle.advance(secs(1799));
    assert_eq!(battle.stage(), Some(Stage::Running));
    battle.advance(secs(1));
    assert_eq!(
        (battle.result().frames, battle.ended(0).unwrap().0),
        (54_000, EndReason::TimeLimit)
    );

    let frames = battle.frames(0);
    assert!(frames.iter().map(|frame| frame.index.0).eq(1..=54_000));
    assert_eq!(frames.iter().map(|frame| frame.step).sum::<std::time::Duration>(), secs(1800));
    assert_eq!(frames[53_999].time, secs(1800));
    assert!(frames.iter().map(|frame| frame.seed).collect::<BTreeSet<_>>().len() > 53_990);
}

#[test]
fn a_shard_that_spends_20_ms_of_every_tick_on_work_still_closes_1800_frames_a_minute() {
    let mut battle = Battle::running("", &[0]);
    let (before, end) = (battle.frames(0).len(), battle.now + secs(60));
    while battle.now < end {
        battle.stalled = (battle.now - tickshard_client::Time::ZERO).as_micros() % 33_333 < 20_000;
        battle.turn();
    }
    assert!((battle.frames(0).len() - before).abs_diff(1800) <= 1);
}

#[test]
fn a_short_stall_is_made_up_and_a_long_one_is_not_and_counts_against_no_seat() {
    for (stall, frames) in [(ms(900), 57), (secs(50), 30)] {
        let mut battle = Battle::running("offline_after_s = 5", &[0, 1]);
        let before = battle.frames(0).len();
        battle.stalled = true;
        battle.advance(stall);
        battle.stalled = false;
        battle.advance(secs(1));
        assert!((battle.frames(0).len() - before).abs_diff(frames) <= 1);
        assert!(battle.presence(0).is_empty());
    }
}

#[test]
fn a_room_type_sets_its_own_rate() {
    let mut battle = Battle::running("frame_hz = 20", &[0]);
    let before = battle.frames(0).len();
    battle.advance(secs(10));
    assert_eq!((battle.frames(0).len() - before, battle.frames(0)[0].step), (200, ms(50)));
}
