//! Pausing a lockstep room, by the backend or by votes.

use tickshard::sim::{Denied, Stage};
use tickshard_client::lockstep::{EndReason, Event};

use crate::battle::Battle;
use crate::yard::Yard;
use crate::{ms, secs};

/// Whether the room was paused, at each change that a phone was told of.
fn pauses(battle: &Battle, phone: usize) -> Vec<bool> {
    let paused =
        |event: &Event| if let Event::Pause { paused, .. } = event { Some(*paused) } else { None };
    let mut pauses = Vec::from_iter(battle.lockstep_peers[phone].events.iter().filter_map(paused));
    pauses.dedup();
    pauses
}

#[test]
fn all_agree_to_pause_for_70_s_and_play_goes_on_as_if_no_time_had_passed() {
    let mut battle = Battle::running("time_limit_s = 20", &[0, 1]);
    battle.step = ms(16);
    battle.client(0).vote_pause(true).unwrap();
    battle.advance(secs(1));
    battle.client(1).vote_pause(true).unwrap();
    battle.advance(ms(200));
    let frames = battle.frames(0).len();
    battle.client(0).send_input(7, b"sent in the pause").unwrap();
    battle.advance(secs(70));
    assert_eq!((battle.frames(0).len(), battle.stage()), (frames, Some(Stage::Running)));

    battle.client(1).vote_pause(false).unwrap();
    battle.advance(secs(5));
    assert_eq!((pauses(&battle, 0), battle.kinds(1, 0)), (vec![false, true, false], vec![7]));
    assert_eq!(battle.presence(0), []);
    battle.advance(secs(15));
    let result = battle.result();
    assert_eq!((result.end.reason(), result.frames), (EndReason::TimeLimit, 600));
    assert!(result.seats.iter().all(|seat| seat.away.is_zero()));
}

#[test]
fn the_backends_pauses_share_the_budget_and_no_vote_ends_them() {
    let mut battle = Battle::running("pause_budget_s = 3", &[0]);
    let id = battle.id;
    assert_eq!(battle.set_paused(id, true).map(|state| state.left), Ok(secs(3)));
    battle.client(0).vote_pause(false).unwrap();
    battle.advance(secs(2));
    assert_eq!(battle.set_paused(id, false).map(|state| state.left.as_millis() / 200), Ok(4));
    battle.advance(secs(1));
    battle.set_paused(id, true).unwrap();
    battle.advance(secs(2));
    assert_eq!(pauses(&battle, 0), [true, false, true, false]);
    assert_eq!(battle.set_paused(id, true), Err(Denied::NoPauseLeft.into()));
}

#[test]
fn a_client_that_rejoins_learns_of_the_pause_and_a_spectator_gains_no_ground() {
    let mut battle = Battle::running("spectator_delay_s = 2", &[0]);
    let (id, spectator) = (battle.id, battle.spectate());
    battle.advance(secs(3));
    battle.set_paused(id, true).unwrap();
    let phone = battle.join_seat(0);
    battle.advance(secs(5));
    assert_eq!(pauses(&battle, phone), [true]);
    assert_eq!(battle.frames(phone).len() - battle.frames(spectator).len(), 60);

    battle.backend().cancel_room(id, "");
    battle.advance(secs(3));
    assert_eq!(
        [phone, spectator].map(|phone| battle.ended(phone).unwrap().0),
        [EndReason::Cancelled; 2]
    );
}

#[test]
fn a_pause_for_a_player_who_is_away_ends_when_that_player_is_back_and_not_for_it() {
    let mut battle = Battle::running("away_after_ms = 1000", &[0, 1]);
    battle.lockstep_peers[1].runs = false;
    battle.advance(secs(2));
    battle.client(0).vote_pause(true).unwrap();
    battle.advance(secs(2));
    assert_eq!(pauses(&battle, 0), [true]);
    battle.lockstep_peers[1].runs = true;
    battle.advance(secs(1));
    assert_eq!(pauses(&battle, 0), [true, false]);
}

#[test]
fn only_a_running_lockstep_room_can_be_paused() {
    let (mut waiting, mut arena) = (Battle::created("", &[0]), Yard::running("", &[0], &[]));
    for battle in [&mut waiting, &mut *arena] {
        let id = battle.id;
        assert_eq!(battle.set_paused(id, true), Err(Denied::NotPausable.into()));
    }
}
