//! Each input lands in exactly one frame, in order, or its sender is told.

use tickshard::sim::Impairment;
use tickshard_client::Error;
use tickshard_client::lockstep::{EndReason, Presence, Skip};
use tickshard_proto::wire::{self, seat_record::Body};

use crate::battle::{Battle, ROGUE, Rogue, TUNNEL};
use crate::{ms, secs};

#[test]
fn inputs_land_once_and_in_order_through_loss_duplication_and_reordering() {
    let mut battle = Battle::running("", &[0, 0, 1, 1]);
    let network = Impairment { loss: 0.3, duplicate: 0.1, delay: ms(80), jitter: ms(70) };
    battle.lockstep_peers.iter_mut().for_each(|phone| phone.impair(network));
    battle.play(&[0, 1, 2, 3], 0..900);
    battle.advance(secs(3));
    for phone in 0..4 {
        assert!(battle.kinds(0, phone as u16).into_iter().eq(0..900));
        assert_eq!(battle.client(phone).settled_inputs(), 900);
        battle.assert_same_frames(0, phone);
    }
}

#[test]
fn after_a_silence_the_backlog_drains_several_inputs_a_frame() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.lockstep_peers[1].impair(TUNNEL);
    battle.play(&[1], 0..120);
    battle.lockstep_peers[1].impair(Default::default());
    battle.advance(ms(600));
    assert!(battle.kinds(0, 1).into_iter().eq(0..120));
}

#[test]
fn a_replaceable_input_is_superseded_by_a_newer_one_of_its_kind_that_is_queued_with_it() {
    let mut battle = Battle::running("", &[0]);
    let client = battle.client(0);
    client.send_replaceable_input(1, b"left").unwrap();
    client.send_input(1, b"not replaceable").unwrap();
    client.send_replaceable_input(2, b"another kind").unwrap();
    client.send_replaceable_input(1, b"right").unwrap();
    battle.advance(ms(100));
    battle.client(0).send_replaceable_input(1, b"later").unwrap();
    battle.advance(ms(100));

    let frames = battle.frames(0);
    let landed: Vec<&[u8]> =
        frames.iter().flat_map(|frame| frame.inputs()).map(|it| it.data).collect();
    assert_eq!(landed, [&b"not replaceable"[..], b"another kind", b"right", b"later"]);
    assert_eq!(battle.skipped(0), [(0, Skip::Superseded)]);
}

#[test]
fn a_flood_is_held_to_its_budget_loses_nothing_and_delays_only_its_sender() {
    let mut battle = Battle::running("", &[0, 1]);
    let (mut sent, mut pushed_back) = (0, false);
    for kind in 0..150 {
        for _ in 0..20 {
            match battle.client(0).send_input(sent, &[0; 512]) {
                Ok(_) => sent += 1,
                Err(error) => pushed_back = error == Error::Backlog,
            }
        }
        battle.play(&[1], kind..kind + 1);
        assert!(battle.client(1).settled_inputs() + 2 > u64::from(kind));
    }
    battle.advance(secs(25));
    assert!(pushed_back && battle.kinds(1, 0).into_iter().eq(0..sent));
    assert!(
        battle.frames(1).iter().all(|it| it.inputs().filter(|it| it.sender.0 == 0).count() <= 1)
    );
}

#[test]
fn a_frame_larger_than_a_datagram_arrives_whole() {
    let mut battle = Battle::running("", &[0; 10]);
    (0..10).for_each(|phone| _ = battle.client(phone).send_input(1, &[phone as u8; 512]).unwrap());
    battle.advance(ms(100));
    let frames = battle.frames(9);
    let inputs: Vec<_> = frames
        .iter()
        .map(|frame| frame.inputs().collect::<Vec<_>>())
        .filter(|it| !it.is_empty())
        .collect();
    assert!(inputs.len() == 1 && (0..10).all(|seat| inputs[0][seat].data == [seat as u8; 512]));
}

#[test]
fn inputs_that_the_end_overtakes_are_reported_before_it() {
    let mut battle = Battle::running("", &[0]);
    battle.lockstep_peers[0].up.impairment = TUNNEL;
    battle.play(&[0], 0..2);
    battle.shut_down();
    battle.advance(ms(100));
    assert_eq!(battle.skipped(0), [(0, Skip::Ended), (1, Skip::Ended)]);
    assert!(matches!(battle.client(0).send_input(1, b""), Err(Error::OutOfTurn(_))));
}

#[test]
fn an_input_that_is_too_large_or_for_another_seat_lands_in_no_frame() {
    let mut battle = Battle::running("", &[0, 1]);
    let mut rogue = Rogue::join(&mut battle, 1);
    for (kind, bytes, actor) in
        [(1, 513, None), (2, 0, Some(0)), (3, 512, Some(1)), (4, 0, Some(65_537))]
    {
        rogue.append(Body::Input(wire::Input {
            kind,
            data: vec![0; bytes].into(),
            actor: actor.map(wire::input::Actor::Seat),
            replaceable: false,
        }));
    }
    assert_eq!(rogue.exchange(&mut battle), None);
    assert_eq!((battle.kinds(0, 0), battle.kinds(0, 1)), (vec![], vec![3]));
}

#[test]
fn a_malformed_or_oversized_record_or_status_ends_its_own_link_alone() {
    let offences: [fn(&mut Rogue, &mut Battle); 5] = [
        |rogue, _| {
            rogue.append(Body::Check(wire::Check {
                facts: vec![Default::default(); 129],
                ..Default::default()
            }))
        },
        |rogue, _| rogue.log.append(&u64::MAX, usize::MAX),
        |rogue, _| rogue.append(Body::Report(vec![0; 4097].into())),
        |rogue, _| rogue.append(Body::Report(vec![0; 100_000].into())),
        |rogue, battle| {
            let datagram = rogue.datagram(battle, &[0xff]);
            battle.send_datagram(ROGUE, datagram);
        },
    ];
    for offence in offences {
        let mut battle = Battle::running("", &[0, 1]);
        let mut rogue = Rogue::join(&mut battle, 1);
        offence(&mut rogue, &mut battle);
        assert_eq!(rogue.exchange(&mut battle), Some(EndReason::Malformed));
        battle.play(&[0], 0..10);
        battle.advance(ms(100));
        assert_eq!(
            (battle.kinds(0, 0).len(), battle.faults("datagram_dropped malformed")),
            (10, 1)
        );
    }
}

#[test]
fn a_flooding_side_cannot_send_a_distant_seat_away_nor_keep_it_so_after_a_tunnel() {
    let mut battle = Battle::running("", &[&[1][..], &[0; 24]].concat());
    let distant = Impairment { delay: ms(150), ..Default::default() };
    for tick in 0..1500 {
        battle.lockstep_peers[0].impair(if (300..900).contains(&tick) { TUNNEL } else { distant });
        (1..25).for_each(|phone| _ = battle.client(phone).send_input(1, &[0; 512]));
        battle.advance(ms(32));
        battle.lockstep_peers[2..].iter_mut().for_each(|phone| phone.frames.clear());
    }
    let changes = battle.presence(0);
    let [(440.., 0, Presence::Away), (..1100, 0, Presence::Online)] = changes[..] else {
        panic!("{changes:?}")
    };
}

#[test]
fn a_kind_that_the_room_type_does_not_list_is_refused() {
    let mut battle = Battle::running("input_kinds = [1, 3]", &[0]);
    battle.play(&[0], 0..4);
    battle.advance(ms(100));
    assert_eq!(battle.kinds(0, 0), [1, 3]);
    assert_eq!(battle.skipped(0), [(0, Skip::KindNotAllowed), (2, Skip::KindNotAllowed)]);
}

#[test]
fn a_seat_that_never_got_ready_can_neither_play_nor_vote() {
    let mut battle = Battle::created("ready_timeout_s = 1", &[0, 0]);
    let [ready, idle] = [battle.join_ready(0), battle.join_seat(1)];
    battle.advance(secs(2));
    battle.client(idle).send_input(1, b"").unwrap();
    battle.client(idle).report_end(b"no").unwrap();
    battle.advance(ms(200));
    battle.client(ready).report_end(b"yes").unwrap();
    battle.advance(ms(200));
    assert_eq!((battle.kinds(ready, 1), battle.skipped(idle)), (vec![], vec![(0, Skip::NotReady)]));
    assert_eq!(battle.result().verdict.as_ref().unwrap().result, "yes");
}

#[test]
fn a_seat_in_a_tunnel_does_not_slow_the_large_inputs_of_the_others() {
    let mut battle = Battle::running("", &[0; 10]);
    battle.lockstep_peers[9].impair(TUNNEL);
    for sent in 0..200 {
        (0..9).for_each(|phone| _ = battle.client(phone).send_input(1, &[0; 200]).unwrap());
        battle.advance(ms(32));
        assert!(battle.client(0).settled_inputs() + 2 > sent);
    }
}

#[test]
fn a_new_client_does_not_take_the_refused_inputs_of_the_one_before_for_its_own() {
    let mut battle = Battle::running("input_kinds = [1]", &[0, 1]);
    battle.play(&[0], 2..5);
    let new = battle.join_ready(0);
    battle.advance(secs(1));
    let [_, refused] = [1, 2].map(|kind| battle.client(new).send_input(kind, b"").unwrap());
    battle.advance(ms(200));
    assert_eq!(battle.skipped(new), [(refused.0, Skip::KindNotAllowed)]);
}
