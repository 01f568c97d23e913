//! Clients' checksums and facts are compared, and a mismatch is named.

use tickshard_client::lockstep::{Actor, LockstepClient};
use tickshard_client::{Error, SeatId};

use crate::battle::{Battle, TUNNEL};
use crate::lockstep_hosting::monster_hosts;
use crate::ms;

/// Runs every phone up to frame `last`, with `game` called after each frame that one runs.
fn run(battle: &mut Battle, last: usize, mut game: impl FnMut(usize, u32, &mut LockstepClient)) {
    battle.lockstep_peers.iter_mut().for_each(|phone| phone.takes_frames = false);
    while battle.lockstep_peers[0].frames.len() < last {
        battle.turn();
        for (seat, phone) in battle.lockstep_peers.iter_mut().enumerate() {
            while let Some(frame) = phone.client.next_frame() {
                game(seat, frame.index.0, &mut phone.client);
                phone.frames.push(frame);
            }
        }
    }
}

fn end(battle: &mut Battle) {
    for phone in &mut battle.lockstep_peers {
        phone.takes_frames = true;
        phone.client.report_end(b"").unwrap();
    }
    battle.advance(ms(500));
}

fn desynced(battle: &Battle) -> Vec<usize> {
    (0..).zip(&battle.result().seats).filter(|it| it.1.desynced).map(|it| it.0).collect()
}

#[test]
fn a_mismatch_is_named_once_in_the_log_the_metrics_and_the_result_and_its_seat_hosts_no_more() {
    let mut battle = Battle::running("", &[0, 0, 1, 1]);
    run(&mut battle, 300, |seat, frame, client| {
        client.report_checksum(u64::from(frame) + u64::from(seat == 2 && frame >= 100));
    });
    assert!(!monster_hosts(&battle, 0).contains(&Some(2)));
    assert!(battle.frames(0).iter().all(|frame| frame.checked == (frame.index.0 % 30 == 0)));
    end(&mut battle);

    let report = "agreed at frame 90, differs at frame 120; \
                  seats [0, 1, 3] have checksum 0000000000000078; seats [2] have checksum 0000000000000079";
    assert_eq!(battle.details, [format!("room {}: {report}", battle.id)]);
    assert_eq!(battle.faults("desync clients_differ"), 1);
    assert_eq!(Vec::from_iter(battle.result().desyncs.iter().map(ToString::to_string)), [report]);
    assert_eq!(desynced(&battle), [2]);
}

#[test]
fn a_seat_in_the_minority_keeps_its_own_character_and_is_given_no_other() {
    let mut battle = Battle::running("check_every_frames = 7", &[0; 4]);
    run(&mut battle, 20, |seat, _, client| client.report_checksum((seat == 1).into()));
    battle.lockstep_peers[2..].iter_mut().for_each(|phone| phone.impair(TUNNEL));
    run(&mut battle, 200, |_, _, _| {});
    let hosted = [0, 1].map(|phone| {
        Vec::from_iter((0..4).filter(|&seat| battle.client(phone).hosts(Actor::Seat(SeatId(seat)))))
    });
    assert_eq!(hosted, [&[0, 2, 3][..], &[1]]);
}

#[test]
fn only_a_clear_minority_is_blamed_and_no_side_can_make_another_one() {
    for (sides, checksums, blamed) in [
        (&[0, 0, 0][..], &[1, 1, 2][..], &[2][..]),
        (&[0, 0], &[1, 2], &[]),
        (&[0, 0, 0, 0, 0], &[1, 1, 1, 2, 2], &[]),
        (&[0, 0, 0, 0, 1], &[1, 1, 1, 1, 2], &[]),
        (&[0, 1, 2, 3], &[1, 1, 1, 2], &[3]),
        (&[0, 0, 0, 1, 1, 1], &[1, 1, 3, 1, 1, 2], &[2, 5]),
    ] {
        let mut battle = Battle::running("", sides);
        run(&mut battle, 70, |seat, _, client| client.report_checksum(checksums[seat]));
        end(&mut battle);
        assert_eq!(
            (battle.result().desyncs.len(), &desynced(&battle)[..]),
            (1, blamed),
            "{checksums:?}"
        );
    }
}

#[test]
fn a_fact_that_only_some_saw_is_a_mismatch_even_in_the_last_frames_and_is_never_relayed() {
    let mut battle = Battle::running("", &[0, 0, 0]);
    run(&mut battle, 80, |seat, frame, client| match frame {
        40 | 70 => client.report_fact(1, 17).unwrap(),
        75 if seat == 1 => client.report_fact(1, 99).unwrap(),
        _ => {}
    });
    end(&mut battle);
    let expected = "agreed at frame 60, differs at frame 90; \
                    seats [0, 2] have no checksum; seats [1] have no checksum, fact 1 = 99 at frame 75";
    assert_eq!(battle.result().desyncs[0].to_string(), expected);
    assert!(battle.frames(0).iter().all(|frame| frame.inputs().count() == 0));
}

#[test]
fn a_silent_seat_holds_up_no_check_and_a_second_split_is_named_too() {
    let mut battle = Battle::running("", &[0; 6]);
    battle.lockstep_peers[5].impair(TUNNEL);
    run(&mut battle, 400, |seat, frame, client| {
        client.report_checksum(u64::from(
            seat == 1 && (60..90).contains(&frame) || seat == 2 && frame > 200,
        ));
    });
    assert_eq!(battle.faults("desync clients_differ"), 2);
}

#[test]
fn honest_clients_differ_in_nothing_through_a_rejoin_a_quit_and_reports_at_different_frames() {
    let mut battle = Battle::running("", &[0; 4]);
    let game = |phone: usize, frame: u32, client: &mut LockstepClient| {
        client.report_checksum(frame.into());
        if frame.is_multiple_of(7) {
            client.report_fact(2, frame.into()).unwrap();
        }
        if (phone, frame) == (3, 100) {
            client.report_end(b"quit").and_then(|()| client.leave()).unwrap();
        } else if frame == 590 + 6 * phone as u32 {
            client.report_end(b"").unwrap();
        }
    };
    run(&mut battle, 400, game);
    battle.lockstep_peers[2].runs = false;
    battle.join_seat(2);
    run(&mut battle, 615, game);
    battle.advance(ms(500));
    assert!(battle.result().verdict.is_some() && battle.result().desyncs.is_empty());
}

#[test]
fn facts_past_the_limit_are_refused() {
    let mut battle = Battle::running("", &[0]);
    (0..128).for_each(|_| battle.client(0).report_fact(u32::MAX, u64::MAX).unwrap());
    assert!(matches!(battle.client(0).report_fact(1, 1), Err(Error::TooLarge { limit: 128, .. })));
    battle.advance(ms(2000));
    assert_eq!(battle.ended(0), None);
}
