//! A new process takes over its seat.

use tickshard::sim::{EmulatedPath, Impairment, Trace};
use tickshard_client::lockstep::{EndReason, Event, InputId, Presence, Skip};

use crate::battle::{Battle, TUNNEL};
use crate::{ms, secs};

#[test]
fn a_new_client_gets_the_room_from_frame_one_and_plays_on_and_the_old_one_is_told() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.play(&[0, 1], 0..1800);
    battle.advance(ms(100));
    // The old client misses the first word of it.
    battle.lockstep_peers[1].impair(TUNNEL);
    let new = battle.join_seat(1);
    battle.advance(ms(500));
    battle.lockstep_peers[1].impair(Default::default());
    battle.advance(ms(500));
    battle.assert_same_frames(0, new);
    assert_eq!(battle.ended(1).unwrap().0, EndReason::Replaced);

    battle.play(&[new], 1800..1810);
    battle.advance(ms(100));
    assert!(battle.kinds(0, 1).into_iter().eq(0..1810));
    assert_eq!(battle.client(new).settled_inputs(), 10);
}

#[test]
fn a_new_client_is_told_only_of_its_own_inputs() {
    let mut battle = Battle::running("", &[0]);
    let send_two = |battle: &mut Battle, phone| {
        (0..2).for_each(|_| _ = battle.client(phone).send_replaceable_input(1, b"").unwrap());
        battle.advance(ms(100));
    };
    send_two(&mut battle, 0);
    let new = battle.join_seat(0);
    battle.advance(ms(300));
    send_two(&mut battle, new);
    let skips: Vec<_> = battle.lockstep_peers[new]
        .events
        .iter()
        .filter(|it| matches!(it, Event::InputSkipped { .. }))
        .collect();
    assert!(matches!(
        skips[..],
        [Event::InputSkipped { input: InputId(0), why: Skip::Superseded, .. }]
    ));
}

#[test]
fn frames_that_the_room_has_forgotten_come_from_its_replay_and_nobody_else_notices() {
    let mut battle = Battle::running("history_kib = 512", &[0, 1]);
    battle.outgrow_history();
    battle.lockstep_peers[1].runs = false;
    let new = battle.join_seat(1);
    battle.lockstep_peers[new].impair(Impairment {
        loss: 0.1,
        duplicate: 0.05,
        delay: ms(40),
        jitter: ms(20),
    });
    battle.advance(ms(600));
    assert!(battle.client(new).frames_behind() > 1000);
    for settled in 1101..1300 {
        battle.client(0).send_input(1, &[0; 200]).unwrap();
        battle.advance(ms(44));
        assert_eq!(battle.client(0).settled_inputs(), settled);
    }
    battle.assert_same_frames(0, new);
    assert!(matches!(battle.presence(0)[..], [(_, 1, Presence::Away), (_, 1, Presence::Online)]));
}

#[test]
fn a_seat_that_the_history_passes_in_a_tunnel_goes_on_from_the_replay() {
    let mut battle = Battle::running("history_kib = 512", &[0, 1]);
    battle.lockstep_peers[1].impair(TUNNEL);
    battle.outgrow_history();
    battle.lockstep_peers[1].impair(Default::default());
    battle.tap = Some(Vec::new());
    battle.advance(secs(2));
    battle.assert_same_frames(0, 1);
    assert!(battle.tap.iter().flatten().all(|datagram| datagram.bytes.len() <= 1152));
}

#[test]
fn a_catch_up_is_five_times_play_or_more_on_a_slow_link_and_on_a_very_lossy_one() {
    let lossy = Impairment { loss: 0.25, duplicate: 0.0, delay: ms(100), jitter: ms(30) };
    let slow = Impairment { delay: ms(100), ..Default::default() };
    for (network, kbit_per_s) in [(slow, 320), (lossy, 100_000)] {
        let mut battle = Battle::running("", &[0; 10]);
        battle.play(&Vec::from_iter(0..10), 0..5000);
        let new = battle.join_seat(9);
        battle.lockstep_peers[new].down =
            EmulatedPath::new(network, 1).through(Trace::steady(kbit_per_s), battle.now);
        battle.lockstep_peers[new].impair(network);
        battle.advance(secs(3));
        let before = battle.frames(new).len();
        battle.advance(secs(10));
        assert!(
            battle.frames(new).len() - before >= 5 * 300,
            "{}",
            battle.frames(new).len() - before
        );
    }
}

#[test]
fn a_rejoin_that_needs_a_replay_which_failed_is_refused_with_the_reason_and_the_room_plays_on() {
    type Failure = fn(&mut Battle);
    let hang: Failure = |battle| battle.disk.hangs_until = battle.now + secs(999);
    let vanish: Failure = |battle| std::fs::remove_dir_all(&battle.disk.folder).unwrap();
    for (failure, why) in [(hang, "the disk did not keep up"), (vanish, "could not be written")] {
        let mut battle = Battle::created("", &[0]);
        failure(&mut battle);
        // Enough rooms to fill what may wait for the disk.
        for _ in 0..600 {
            let (_, tokens) = battle.create_room("test", &[0]);
            battle.join(&tokens[0]);
        }
        battle.advance(ms(200));
        battle.lockstep_peers.clear();
        (battle.id, battle.tokens) = battle.create_room("test", &[0, 1]);
        (0..2).for_each(|seat| _ = battle.join_ready(seat));
        battle.advance(ms(300));
        (0..2).for_each(|_| battle.outgrow_history());
        let new = battle.join_seat(1);
        battle.advance(secs(1));
        let (reason, detail) = battle.ended(new).unwrap();
        assert!(reason == EndReason::TooFarBehind && detail.contains(why), "{detail}");
        assert_eq!((battle.kinds(1, 0).len(), battle.ended(1)), (2200, None));
        assert!(battle.faults("replay_lost disk") > 0);
    }
}

#[test]
fn a_replay_that_was_damaged_on_the_disk_is_not_passed_on() {
    let mut battle = Battle::running("history_kib = 512", &[0, 1]);
    battle.outgrow_history();
    let file = std::fs::File::options().write(true).open(battle.disk.path(battle.id)).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, b"rot", 9000).unwrap();
    let new = battle.join_seat(1);
    battle.advance(secs(1));
    assert!(battle.ended(new).unwrap().1.contains("could not be read: damaged at byte 8"));
    assert!(battle.frames(new).is_empty());
}

#[test]
fn a_room_type_can_forbid_the_return_of_a_seat_that_went_offline() {
    let mut battle = Battle::running("rejoin = false\noffline_after_s = 10", &[0, 1]);
    battle.lockstep_peers[1].runs = false;
    battle.advance(secs(8));
    let in_time = battle.join_seat(1);
    battle.advance(secs(1));
    battle.lockstep_peers[in_time].impair(TUNNEL);
    battle.advance(secs(11));
    battle.lockstep_peers[in_time].impair(Default::default());
    let late = battle.join_seat(1);
    battle.advance(secs(1));
    assert_eq!(
        [in_time, late].map(|phone| battle.ended(phone).unwrap().0),
        [EndReason::NoRejoin; 2]
    );
    let changes: Vec<_> = battle.presence(0).into_iter().map(|change| change.2).collect();
    assert_eq!(changes, [Presence::Away, Presence::Online, Presence::Away, Presence::Offline]);
}
