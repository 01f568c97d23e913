//! A room that starts with its first player, has no time limit, and outlasts being empty.

use tickshard::sim::{RoomError, RoomRequest, Stage};
use tickshard_client::lockstep::{EndReason, Presence};

use crate::battle::{Battle, newcomer};
use crate::{ms, secs};

const OPEN: &str =
    "start_with_first = true\ntime_limit_s = 0\nempty_timeout_s = 90\nframe_hz = 5\n";

#[test]
fn it_opens_with_no_seat_waits_out_an_empty_spell_and_ends_after_the_next() {
    let mut battle = Battle::created(OPEN, &[]);
    battle.step = ms(100);
    for player in [50, 51] {
        assert_eq!(battle.seat(newcomer(player, None)), Ok(0));
        let phone = battle.join_ready(0);
        battle.advance(secs(if player == 50 { 31 * 60 } else { 20 }));
        assert_eq!(
            (battle.frames(phone).len() > 31 * 60 * 5 - 5, battle.ended(phone)),
            (true, None)
        );
        battle.client(phone).leave().unwrap();
        battle.advance(secs(88));
        assert_eq!(battle.stage(), Some(Stage::Running));
    }
    battle.advance(secs(4));
    assert_eq!(battle.result().end.reason(), EndReason::AllOffline);
}

#[test]
fn those_who_are_not_ready_at_the_start_are_joining_until_they_come_or_time_out() {
    let mut battle = Battle::created(&format!("{OPEN}offline_after_s = 5"), &[0, 1, 1]);
    battle.join_ready(0);
    battle.advance(secs(1));
    assert_eq!(battle.stage(), Some(Stage::Running));
    battle.join_ready(1);
    battle.advance(secs(6));
    let changes = battle.presence(0).into_iter().map(|(_, seat, presence)| (seat, presence));
    let expected = [
        (1, Presence::Joining),
        (2, Presence::Joining),
        (1, Presence::Online),
        (2, Presence::Offline),
    ];
    assert_eq!(Vec::from_iter(changes), expected);
}

#[test]
fn a_newcomer_has_the_whole_time_to_join_a_room_that_nobody_has_yet() {
    let mut battle = Battle::created(OPEN, &[]);
    battle.step = ms(100);
    battle.advance(secs(110));
    battle.seat(newcomer(50, None)).unwrap();
    battle.advance(secs(110));
    battle.join_seat(0);
    battle.advance(secs(110));
    battle.seat(newcomer(51, None)).unwrap();
    battle.advance(secs(110));
    assert_eq!(battle.stage(), Some(Stage::Waiting));
    battle.advance(secs(20));
    assert_eq!(battle.result().end.reason(), EndReason::NobodyCame);
}

#[test]
fn any_other_type_needs_a_seat() {
    let request = RoomRequest { room_type: "lockstep".into(), ..Default::default() };
    assert_eq!(crate::sim("").try_create_room(request), Err(RoomError::Seats(1, 64)));
}
