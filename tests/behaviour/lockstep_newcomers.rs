//! Seats that come and go in a lockstep room.

use tickshard::sim::{Denied, EventKind, Exit, Identity, Newcomer, Stage};
use tickshard_client::lockstep::{Agreement, EndReason, Event, FrameEvent, Presence};
use tickshard_proto::{PlayerId, SeatId, ZoneId};

use crate::battle::{Battle, Rogue, newcomer};
use crate::{ms, secs};

#[test]
fn a_newcomer_is_an_event_in_a_frame_and_catches_up() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.play(&[0, 1], 0..200);
    let data = r#"{"gear":"axe"}"#;
    assert_eq!(
        battle.seat(Newcomer { side: Some(1), data: data.into(), ..newcomer(50, None) }),
        Ok(2)
    );
    battle.advance(secs(1));
    let phone = battle.join_ready(2);
    battle.advance(secs(1));
    battle.play(&[0, 1, phone], 200..210);
    battle.advance(ms(100));

    battle.assert_same_frames(0, phone);
    assert_eq!(battle.kinds(0, 2), Vec::from_iter(200..210));
    let seated = battle.frame_events(0).into_iter().find_map(|(frame, event)| match event {
        FrameEvent::Seated { seat, player, data, takes_over: false, .. } => {
            Some((frame, seat, player, data))
        }
        _ => None,
    });
    let (frame, seat, player, given) = seated.unwrap();
    assert_eq!((seat.0, player.player.0, player.side, given.as_deref()), (2, 50, 1, Some(data)));
    assert!(
        matches!(battle.presence(0)[..], [(at, 2, Presence::Joining), (_, 2, Presence::Online)] if at == frame)
    );
}

#[test]
fn a_replacement_plays_the_same_character_and_the_old_token_is_dead() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.play(&[1], 0..10);
    // These are too large for one frame, so some are still waiting when the seat changes hands.
    (10..20).for_each(|kind| _ = battle.client(1).send_input(kind, &[0; 500]).unwrap());
    battle.advance(ms(100));
    let old_token = battle.tokens[1].clone();
    assert_eq!(battle.seat(newcomer(50, Some(1))), Ok(1));
    let (phone, old) = (battle.join_ready(1), battle.join(&old_token));
    battle.advance(secs(2));
    battle.play(&[phone], 100..105);
    battle.advance(ms(100));

    let kinds = battle.kinds(0, 1);
    let (before, after) = kinds.split_at(kinds.len() - 5);
    assert!((11..20).contains(&before.len()) && after == [100, 101, 102, 103, 104], "{kinds:?}");
    assert_eq!(battle.client(phone).settled_inputs(), 5);
    assert_eq!(
        [1, old].map(|phone| battle.ended(phone).unwrap().0),
        [EndReason::Kicked, EndReason::BadToken]
    );

    [0, phone].into_iter().for_each(|phone| battle.client(phone).report_end(b"draw").unwrap());
    battle.advance(secs(1));
    let result = battle.result();
    assert_eq!(result.verdict.as_ref().unwrap().agreement(), Agreement::Agreed);
    assert_eq!(Vec::from_iter(result.seats.iter().map(|seat| seat.occupant.player.0)), [1, 50]);
    assert_eq!(battle.former(), [(2, Exit::Replaced)]);
}

#[test]
fn a_replaced_player_is_told_so_at_a_new_address_whether_or_not_the_newcomer_has_come() {
    for has_come in [false, true] {
        let mut battle = Battle::running("", &[0, 1]);
        battle.lockstep_peers[1].impair(crate::battle::TUNNEL);
        assert_eq!(battle.seat(newcomer(50, Some(1))), Ok(1));
        let phone = has_come.then(|| battle.join_ready(1));
        battle.advance(secs(1));
        battle.lockstep_peers[1].address.set_port(9);
        battle.lockstep_peers[1].impair(Default::default());
        battle.advance(secs(1));
        assert_eq!(battle.ended(1).unwrap().0, EndReason::Kicked);
        assert_eq!(phone.and_then(|phone| battle.ended(phone)), None);
    }
}

#[test]
fn max_seats_bounds_those_in_use_and_a_freed_seat_is_used_again() {
    let mut battle = Battle::running("max_seats = 3", &[0, 1]);
    assert_eq!(battle.seat(newcomer(50, None)), Ok(2));
    assert_eq!(battle.seat(newcomer(51, None)), Err(Denied::Full(3).into()));
    battle.free(1);
    battle.free(1);
    let old = battle.join_seat(1);
    battle.advance(ms(200));
    assert_eq!([1, old].map(|phone| battle.ended(phone).unwrap().0), [EndReason::Kicked; 2]);
    assert_eq!((battle.seat(newcomer(51, None)), battle.former()), (Ok(1), vec![(2, Exit::Freed)]));
    assert_eq!(
        battle.store.presence[&battle.id],
        [Presence::Online, Presence::Joining, Presence::Joining]
    );
}

#[test]
fn a_seat_that_cannot_be_rejoined_is_free_and_a_player_gets_its_own_seat_back() {
    let mut battle = Battle::running("max_seats = 3\nrejoin = false\noffline_after_s = 5", &[0; 3]);
    battle.lockstep_peers[1].runs = false;
    battle.client(2).leave().unwrap();
    battle.advance(secs(6));
    assert_eq!([3, 50].map(|player| battle.seat(newcomer(player, None))), [Ok(2), Ok(1)]);
    assert_eq!(battle.former(), [(3, Exit::Left), (2, Exit::Freed)]);
}

#[test]
fn a_repeat_gives_the_same_token_and_any_other_request_for_that_player_is_refused() {
    let mut battle = Battle::running("", &[0, 1]);
    let id = battle.id;
    let [first, again] = [(); 2].map(|()| battle.add_seat(id, newcomer(50, Some(1))).unwrap());
    assert_eq!((first, battle.former().len()), (again, 1));
    let refusals = [
        (Newcomer { data: "1".into(), ..newcomer(50, None) }, Denied::AlreadySeated(SeatId(1))),
        (newcomer(50, Some(0)), Denied::AlreadySeated(SeatId(1))),
        (Newcomer { side: Some(1), ..newcomer(51, Some(0)) }, Denied::OtherSide(0)),
        (newcomer(51, Some(2)), Denied::NoSuchSeat(SeatId(2))),
    ];
    for (newcomer, denied) in refusals {
        assert_eq!(battle.seat(newcomer), Err(denied.into()));
    }
    battle.backend().cancel_room(id, "");
    assert_eq!(battle.seat(newcomer(51, None)), Err(Denied::Ended.into()));
}

#[test]
fn a_bar_puts_out_a_player_who_took_over_a_seat_and_not_the_one_who_replaced_the_barred() {
    let mut battle = Battle::running("", &[0, 1]);
    let who = |player| Identity { zone: ZoneId(1), player: PlayerId(player) };
    battle.seat(newcomer(50, Some(1))).unwrap();
    let phone = battle.join_ready(1);
    battle.backend().kick(who(2), "", Some(secs(60)));
    battle.advance(secs(1));
    assert_eq!(battle.ended(phone), None);

    battle.backend().kick(who(50), "", Some(secs(60)));
    let barred = battle.seat(newcomer(2, None)).unwrap();
    let retries = [1, barred].map(|seat| battle.join_seat(seat));
    battle.advance(secs(1));
    for phone in retries.into_iter().chain([phone]) {
        assert_eq!(battle.ended(phone).unwrap().0, EndReason::Kicked);
    }
}

#[test]
fn a_newcomer_that_never_comes_holds_up_no_verdict() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.seat(newcomer(50, None)).unwrap();
    [0, 1].into_iter().for_each(|phone| battle.client(phone).report_end(b"draw").unwrap());
    battle.advance(ms(500));
    assert_eq!(battle.result().verdict.as_ref().unwrap().agreement(), Agreement::Agreed);
}

#[test]
fn a_newcomer_before_the_start_is_in_the_lobby_and_in_frame_1() {
    let mut battle = Battle::created("", &[0, 1]);
    battle.join_ready(0);
    let first = battle.join_ready(1);
    battle.seat(newcomer(50, None)).unwrap();
    battle.advance(ms(300));
    battle.seat(newcomer(51, Some(1))).unwrap();
    battle.join_ready(2);
    battle.advance(ms(300));
    assert_eq!(
        (battle.stage(), battle.ended(first).unwrap().0),
        (Some(Stage::Waiting), EndReason::Kicked)
    );
    let phone = battle.join_seat(1);
    battle.client(phone).ready(b"bow").unwrap();
    battle.advance(ms(300));

    let seated = |event: &&Event| matches!(event, Event::Seated { .. });
    assert_eq!(battle.lockstep_peers[0].events.iter().filter(seated).count(), 2);
    let FrameEvent::Start { loadouts, .. } = &battle.frames(0)[0].events[0] else { panic!() };
    assert_eq!(*loadouts, [Some(vec![0]), Some(b"bow".into()), Some(vec![2])]);
    battle.assert_same_frames(0, phone);
}

#[test]
fn a_player_with_an_old_client_keeps_its_match_and_newcomers_wait_until_it_has_gone() {
    let mut battle = Battle::running("", &[0, 1]);
    let mut old = Rogue::join(&mut battle, 1);
    assert_eq!(old.exchange(&mut battle), None);
    assert_eq!(battle.seat(newcomer(50, None)), Err(Denied::OldClient(SeatId(1)).into()));
    battle.join_seat(1);
    battle.advance(ms(300));
    assert_eq!(battle.seat(newcomer(50, None)), Ok(2));
    assert_eq!(
        Rogue::join(&mut battle, 1).exchange(&mut battle),
        Some(EndReason::UnsupportedVersion)
    );
}

#[test]
fn the_backend_hears_of_each_arrival_absence_and_leave() {
    let mut battle = Battle::running("offline_after_s = 5", &[0, 1]);
    battle.lockstep_peers[1].runs = false;
    battle.advance(secs(6));
    assert_eq!(battle.store.presence[&battle.id], [Presence::Online, Presence::Offline]);
    battle.lockstep_peers[1].runs = true;
    battle.advance(secs(2));
    assert_eq!(battle.store.presence[&battle.id], [Presence::Online; 2]);
    battle.client(1).leave().unwrap();
    battle.advance(secs(1));
    let events = battle.store.seat_events.iter().filter(|event| event.2 == SeatId(1));
    let expected =
        [EventKind::SeatJoined, EventKind::SeatOffline, EventKind::SeatJoined, EventKind::SeatLeft];
    assert_eq!(Vec::from_iter(events.map(|event| event.0)), expected);
}

#[test]
fn a_waiting_room_gives_the_backend_time_to_refill_a_side_that_it_has_emptied() {
    for is_refilled in [true, false] {
        let mut battle = Battle::created("", &[0, 1]);
        let first = battle.join_ready(0);
        battle.free(1);
        battle.advance(secs(20));
        assert_eq!(battle.stage(), Some(Stage::Waiting));
        if is_refilled {
            assert_eq!(battle.seat(Newcomer { side: Some(1), ..newcomer(50, None) }), Ok(1));
            battle.join_ready(1);
        }
        battle.advance(secs(11));
        let end = battle.ended(first).map(|(reason, _)| reason);
        assert_eq!(end, (!is_refilled).then_some(EndReason::SideShort));
    }
}

#[test]
fn a_seat_that_is_freed_in_a_pause_takes_a_newcomer_at_once() {
    let mut battle = Battle::running("max_seats = 2", &[0, 1]);
    let id = battle.id;
    battle.set_paused(id, true).unwrap();
    battle.free(1);
    assert_eq!(battle.seat(newcomer(50, None)), Ok(1));
    let phone = battle.join_ready(1);
    battle.set_paused(id, false).unwrap();
    battle.advance(secs(2));
    battle.assert_same_frames(0, phone);
    assert!(matches!(battle.presence(0)[..], [.., (_, 1, Presence::Online)]));
}

#[test]
fn a_newcomer_to_a_waiting_room_has_its_data_before_it_is_ready() {
    let mut battle = Battle::created("", &[0, 1]);
    battle.join_ready(0);
    battle.advance(secs(1));
    assert_eq!(battle.seat(Newcomer { data: "7".into(), ..newcomer(50, Some(1)) }), Ok(1));
    let phone = battle.join_seat(1);
    battle.advance(secs(1));
    let is_own =
        |event: &Event| matches!(event, Event::Seated { data: Some(data), .. } if data == "7");
    assert!(battle.lockstep_peers[phone].events.iter().any(is_own));
}

#[test]
fn a_newcomer_that_is_loading_has_its_whole_time_to_get_ready() {
    let mut battle = Battle::running("offline_after_s = 6\njoin_timeout_s = 20", &[0]);
    assert_eq!(battle.seat(newcomer(50, None)), Ok(1));
    let phone = battle.join_seat(1);
    battle.lockstep_peers[phone].takes_frames = false;
    battle.advance(secs(19));
    assert!(matches!(battle.presence(0)[..], [(_, 1, Presence::Joining)]));
    battle.advance(secs(2));
    assert!(matches!(battle.presence(0)[..], [_, (_, 1, Presence::Offline)]));
}

#[test]
fn a_player_who_is_shut_out_comes_back_as_a_newcomer_with_a_token_that_works() {
    let mut battle = Battle::running("offline_after_s = 5\nrejoin = false", &[0, 0]);
    battle.lockstep_peers[1].runs = false;
    battle.advance(secs(6));
    assert_eq!(battle.seat(newcomer(2, None)), Ok(1));
    let phone = battle.join_ready(1);
    battle.advance(secs(2));
    assert_eq!(battle.ended(phone), None);
    assert!(matches!(battle.presence(0)[..], [.., (_, 1, Presence::Online)]));
}
