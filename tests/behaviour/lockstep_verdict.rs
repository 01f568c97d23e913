//! From the seats' reports of the end to a verdict.

use tickshard::sim::{Exit, Identity, Stage};
use tickshard_client::lockstep::{Agreement, EndReason, FrameEvent, Presence};
use tickshard_client::{PlayerId, ZoneId};

use crate::battle::{Battle, TUNNEL};
use crate::{ms, secs};

/// Seat n reports the nth letter, or nothing for a dash.
fn report(battle: &mut Battle, reports: &str) {
    for (phone, letter) in reports.bytes().enumerate().filter(|&(_, letter)| letter != b'-') {
        battle.client(phone).report_end(&[letter]).unwrap();
    }
}

#[test]
fn the_verdict_needs_a_majority_of_each_side() {
    for (sides, reports, expected, standing, dissenting) in [
        (&[0, 0, 1, 1][..], "aaaa", Agreement::Agreed, "a", &[][..]),
        (&[0, 0, 0, 1, 1, 1], "baaaac", Agreement::Majority, "a", &[0, 5]),
        (&[0, 0, 0, 0, 0, 1], "aaaaab", Agreement::Disputed, "", &[]),
        (&[0, 0, 0, 1, 1], "aaaab", Agreement::Disputed, "", &[]),
        (&[0, 0], "ab", Agreement::Disputed, "", &[]),
    ] {
        let mut battle = Battle::running("", sides);
        report(&mut battle, reports);
        battle.advance(ms(300));

        let verdict = battle.result().verdict.as_ref().unwrap();
        assert_eq!(
            (verdict.agreement(), &verdict.result[..], &verdict.dissenters[..]),
            (expected, standing.as_bytes(), dissenting)
        );
        for phone in 0..sides.len() {
            let last = battle.frames(phone).pop().unwrap();
            let told = matches!(&last.events[..], [FrameEvent::Verdict { agreement, result, dissenters, .. }]
                if *agreement == expected && *result == verdict.result && dissenters.len() == dissenting.len());
            assert!(told && last.index.0 == battle.result().frames, "{reports}: {last:?}");
            assert_eq!(battle.ended(phone).unwrap().0, EndReason::Finished);
        }
    }
}

#[test]
fn ten_seconds_after_more_than_half_of_each_side_reported_the_rest_are_not_waited_for() {
    let mut battle = Battle::running("", &[0, 0, 0, 1, 1]);
    report(&mut battle, "aa-a-");
    battle.advance(secs(25));
    assert_eq!(battle.stage(), Some(Stage::Running), "half of side 1 is not more than half");
    report(&mut battle, "----a");
    battle.advance(ms(9900));
    assert_eq!(battle.stage(), Some(Stage::Running));
    battle.advance(ms(400));
    assert_eq!(battle.result().verdict.as_ref().unwrap().agreement(), Agreement::Agreed);
    assert!(battle.result().seats[2].report.is_none());
}

#[test]
fn one_who_reports_early_that_everyone_else_lost_ends_nothing_and_cannot_take_it_back() {
    let mut battle = Battle::running("", &[0, 0, 0]);
    report(&mut battle, "x");
    battle.advance(secs(30));
    report(&mut battle, "aaa");
    battle.advance(ms(300));
    let verdict = battle.result().verdict.as_ref().unwrap();
    assert_eq!((&verdict.result[..], &verdict.dissenters[..]), (&b"a"[..], &[0][..]));
}

#[test]
fn an_offline_seat_is_not_waited_for() {
    let mut battle = Battle::running("offline_after_s = 5", &[0, 1]);
    battle.lockstep_peers[1].runs = false;
    battle.advance(secs(6));
    report(&mut battle, "a-");
    battle.advance(ms(300));
    assert_eq!(battle.result().seats[1].presence, Presence::Offline);
}

#[test]
fn a_room_settles_for_ten_seconds_at_most() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.lockstep_peers[1].down.impairment = TUNNEL;
    report(&mut battle, "aa");
    battle.advance(ms(9900));
    assert_eq!(battle.stage(), Some(Stage::Settling));
    battle.advance(ms(300));
    assert_eq!(battle.result().end.reason(), EndReason::Finished);
}

#[test]
fn cancelling_a_room_that_has_its_verdict_only_hurries_it_and_a_latecomer_hears_that_it_finished() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.lockstep_peers[1].down.impairment = TUNNEL;
    report(&mut battle, "aa");
    battle.advance(ms(300));
    let id = battle.id;
    battle.backend().cancel_room(id, "too late");
    battle.advance(ms(2100));
    assert_eq!(battle.result().verdict.as_ref().unwrap().result, "a");

    let late = battle.join_seat(1);
    battle.advance(ms(300));
    assert_eq!([0, late].map(|phone| battle.ended(phone).unwrap().0), [EndReason::Finished; 2]);
}

#[test]
fn the_result_says_how_each_seat_went_and_at_which_frame() {
    let mut battle = Battle::created("ready_timeout_s = 1", &[0; 4]);
    (0..3).for_each(|seat| _ = battle.join_ready(seat));
    battle.advance(secs(2));
    let second = Identity { zone: ZoneId(1), player: PlayerId(2) };
    battle.backend().kick(second, "out", None);
    battle.lockstep_peers[2].runs = false;
    battle.advance(secs(6));
    let id = battle.id;
    battle.backend().cancel_room(id, "");
    battle.advance(ms(100));

    let changes = battle.presence(0);
    let [(1, 3, _), (kicked, 1, _), (dropped, 2, _)] = changes[..] else { panic!("{changes:?}") };
    assert_eq!(
        Vec::from_iter(battle.result().seats.iter().map(|seat| seat.exit)),
        [
            None,
            Some((Exit::Kicked, kicked)),
            Some((Exit::Dropped, dropped)),
            Some((Exit::NeverReady, 1))
        ]
    );
}

#[test]
fn inputs_sent_before_a_report_land_before_the_verdict() {
    let mut battle = Battle::running("", &[0]);
    (0..20).for_each(|kind| _ = battle.client(0).send_input(kind, &[0; 400]).unwrap());
    report(&mut battle, "a");
    battle.advance(secs(2));
    assert!(battle.kinds(0, 0).into_iter().eq(0..20));
    assert_eq!(battle.ended(0).unwrap().0, EndReason::Finished);
}

#[test]
fn one_who_quits_and_reports_that_everyone_else_lost_has_left_and_does_not_count() {
    let mut battle = Battle::running("", &[0, 1, 0]);
    report(&mut battle, "x");
    battle.client(0).leave().unwrap();
    battle.advance(secs(2));
    let again = battle.join_seat(0);
    battle.advance(secs(1));
    assert_eq!([0, again].map(|phone| battle.ended(phone).unwrap().0), [EndReason::Left; 2]);
    assert_eq!(battle.stage(), Some(Stage::Running), "leaving is no report of the end");
    report(&mut battle, "-aa");
    battle.advance(ms(300));

    let (result, left_at) = (battle.result(), battle.presence(1)[0].0);
    let verdict = result.verdict.as_ref().unwrap();
    assert_eq!((verdict.agreement(), &verdict.result[..]), (Agreement::Agreed, &b"a"[..]));
    let quitter = &result.seats[0];
    assert_eq!(
        (quitter.presence, quitter.exit, quitter.withdrawn),
        (Presence::Left, Some((Exit::Left, left_at)), true)
    );
    assert_eq!(result.seats[1].exit, None);
}

#[test]
fn a_loser_gains_nothing_by_holding_its_report_back_until_the_winner_has_gone() {
    let goings: [fn(&mut Battle); 2] = [
        |battle| battle.lockstep_peers[0].runs = false,
        |battle| {
            battle.advance(secs(11));
            battle.client(0).leave().unwrap();
        },
    ];
    for go in goings {
        let mut battle = Battle::running("", &[0, 1]);
        report(&mut battle, "a");
        battle.advance(ms(100));
        go(&mut battle);
        battle.advance(secs(15));
        report(&mut battle, "-b");
        battle.advance(secs(10));
        battle.advance(ms(300));
        assert_eq!(battle.result().verdict.as_ref().unwrap().agreement(), Agreement::Disputed);
    }
}

#[test]
fn a_side_in_a_tunnel_is_waited_for_and_the_result_has_its_time_away() {
    let mut battle = Battle::running("", &[0, 0, 1]);
    battle.lockstep_peers[2].impair(TUNNEL);
    report(&mut battle, "bb");
    battle.advance(secs(45));
    battle.lockstep_peers[2].impair(Default::default());
    battle.advance(secs(2));
    report(&mut battle, "--a");
    battle.advance(ms(300));
    assert_eq!(battle.result().verdict.as_ref().unwrap().agreement(), Agreement::Disputed);
    let away: Vec<_> = battle.result().seats.iter().map(|seat| seat.away.as_secs()).collect();
    assert_eq!(away, [0, 0, 40]);
}

#[test]
fn a_room_that_everyone_has_left_is_aborted() {
    let mut battle = Battle::running("", &[0, 1]);
    (0..2).for_each(|phone| battle.client(phone).leave().unwrap());
    battle.advance(ms(300));
    assert_eq!(battle.result().end.reason(), EndReason::AllOffline);
}

#[test]
fn the_early_report_of_one_who_then_vanished_does_not_count_if_its_own_side_played_on() {
    let mut battle = Battle::running("", &[0, 0, 1, 1]);
    report(&mut battle, "x");
    battle.advance(ms(100));
    battle.lockstep_peers[0].runs = false;
    battle.advance(secs(70));
    report(&mut battle, "-aaa");
    battle.advance(ms(300));
    assert_eq!(battle.result().verdict.as_ref().unwrap().agreement(), Agreement::Agreed);
    assert!(battle.result().seats[0].withdrawn);
}

/// The agreement and the result of a room that has ended.
fn verdict(battle: &Battle) -> (Agreement, &[u8]) {
    let verdict = battle.result().verdict.as_ref().expect("the room has a verdict");
    (verdict.agreement(), &verdict.result)
}

const UNCONFIRMED: (Agreement, &[u8]) = (Agreement::Unconfirmed, b"");

#[test]
fn those_who_stay_and_never_report_hold_the_others_for_thirty_seconds_and_confirm_nothing() {
    for (sides, reports) in [
        (&[0, 1][..], "a-"),
        (&[0, 0, 1, 1], "aa--"),
        (&[0, 0, 1, 1], "a-a-"),
        (&[0, 1, 2], "aa-"),
        (&[0, 0], "a-"),
    ] {
        let mut battle = Battle::running("", sides);
        report(&mut battle, reports);
        battle.advance(ms(29_900));
        assert_eq!(battle.stage(), Some(Stage::Running), "{reports}");
        battle.advance(ms(600));
        assert_eq!(verdict(&battle), UNCONFIRMED, "{reports}");
        let reported_at = battle.result().seats[0].report_frame.unwrap();
        assert!((900..=903).contains(&(battle.result().frames - reported_at)), "{reported_at}");
        let told = &battle.frames(0).pop().unwrap().events[..];
        assert!(matches!(told, [FrameEvent::Verdict { agreement: Agreement::Unconfirmed, .. }]));
    }
}

#[test]
fn a_lone_report_among_many_sides_or_of_a_whole_large_side_cuts_no_match_short() {
    for (sides, reports) in [(&[0, 1, 2][..], "x--"), (&[0, 0, 0, 1, 2], "xxx--")] {
        let mut battle = Battle::running("", sides);
        report(&mut battle, reports);
        battle.advance(secs(40));
        assert_eq!(battle.stage(), Some(Stage::Running), "{reports}");
    }
}

#[test]
fn a_loser_who_stops_its_game_and_keeps_its_link_is_waited_for_no_longer() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.lockstep_peers[1].takes_frames = false;
    battle.advance(secs(1));
    report(&mut battle, "a-");
    battle.advance(secs(31));
    assert_eq!(verdict(&battle), UNCONFIRMED);
}

#[test]
fn a_lie_after_the_winner_has_reported_and_left_at_once_is_not_agreed() {
    for (later, expected) in [("-b", UNCONFIRMED), ("-a", (Agreement::Agreed, &b"a"[..]))] {
        let mut battle = Battle::running("", &[0, 1]);
        report(&mut battle, "a");
        battle.client(0).leave().unwrap();
        battle.advance(secs(2));
        report(&mut battle, later);
        battle.advance(ms(300));
        assert_eq!(verdict(&battle), expected);
    }
}

const GOINGS: [fn(&mut Battle); 2] =
    [|battle| battle.client(1).leave().unwrap(), |battle| battle.lockstep_peers[1].runs = false];

#[test]
fn an_early_report_is_not_agreed_because_the_other_side_played_on_and_then_went() {
    for go in GOINGS {
        let mut battle = Battle::running("offline_after_s = 5", &[0, 1]);
        report(&mut battle, "x");
        battle.advance(secs(3));
        go(&mut battle);
        battle.advance(secs(6));
        assert_eq!(verdict(&battle), UNCONFIRMED);
    }
}

#[test]
fn a_side_that_went_before_the_end_forfeits_also_if_the_winner_does_not_wait_for_the_verdict() {
    for (go, winner_leaves) in [(GOINGS[0], false), (GOINGS[1], false), (GOINGS[1], true)] {
        let mut battle = Battle::running("", &[0, 1]);
        go(&mut battle);
        battle.advance(secs(1));
        report(&mut battle, "a");
        battle.advance(secs(11));
        if winner_leaves {
            battle.client(0).leave().unwrap();
        }
        battle.advance(secs(50));
        assert_eq!(verdict(&battle), (Agreement::Agreed, &b"a"[..]));
    }
}

#[test]
fn one_who_gives_up_early_and_leaves_does_not_cut_its_mates_match_short() {
    for (sides, early, late, expected) in [
        (&[0, 0][..], "x-", "-a", UNCONFIRMED),
        (&[0, 0, 1, 1], "x-y-", "-a-a", (Agreement::Agreed, &b"a"[..])),
    ] {
        let mut battle = Battle::running("", sides);
        report(&mut battle, early);
        battle.advance(secs(12));
        (0..sides.len()).step_by(2).for_each(|phone| battle.client(phone).leave().unwrap());
        battle.advance(secs(30));
        assert_eq!(battle.stage(), Some(Stage::Running), "{sides:?}");
        report(&mut battle, late);
        battle.advance(ms(300));
        assert_eq!(verdict(&battle), expected, "{sides:?}");
    }
}

#[test]
fn an_early_lie_is_not_agreed_because_the_liars_only_mate_played_on_and_then_quit() {
    let mut battle = Battle::running("", &[0, 0]);
    report(&mut battle, "x");
    battle.advance(secs(17));
    battle.client(1).leave().unwrap();
    battle.advance(ms(300));
    assert_eq!(verdict(&battle), UNCONFIRMED);
}
