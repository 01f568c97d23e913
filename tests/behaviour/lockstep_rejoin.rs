//! A new process takes over its seat.

use tickshard_client::lockstep::{EndReason, Event, InputId, Skip};

use crate::battle::{Battle, TUNNEL};
use crate::{ms, secs};

#[test]
fn a_new_client_gets_the_room_from_frame_one_and_plays_on_and_the_old_one_is_told() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.play(&[0, 1], 0..1800);
    battle.advance(ms(100));
    // The old client misses the first word of it.
    battle.phones[1].impair(TUNNEL);
    let new = battle.join_seat(1);
    battle.advance(ms(500));
    battle.phones[1].impair(Default::default());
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
    let skips: Vec<_> = battle.phones[new]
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
fn a_rejoin_that_needs_frames_which_the_room_has_forgotten_is_refused_with_the_reason() {
    let mut battle = Battle::running("history_kib = 512", &[0, 1]);
    for _ in 0..1100 {
        battle.client(0).send_input(1, &[0; 512]).unwrap();
        battle.advance(ms(36));
    }
    let new = battle.join_seat(1);
    battle.advance(secs(1));
    assert_eq!(battle.ended(new).unwrap().0, EndReason::TooFarBehind);
    assert_eq!((battle.kinds(0, 0).len(), battle.ended(1)), (1100, None));
}
