//! A seat that falls behind is played by another client's AI, and monsters are shared out.

use std::collections::BTreeMap;

use tickshard::sim::{Identity, Impairment};
use tickshard_client::lockstep::{Actor, FrameEvent, Presence, Skip};
use tickshard_client::{MonsterId, PlayerId, SeatId, ZoneId};

use crate::battle::{Battle, ROGUE, Rogue, TUNNEL};
use crate::{ms, secs};

/// Each change of a character's host that a phone has seen: frame, character and host.
fn handovers(battle: &Battle, phone: usize) -> Vec<(u32, u16, Option<u16>)> {
    let change = |(frame, event)| match event {
        FrameEvent::CharacterHost { seat, host, .. } => Some((frame, seat.0, host.map(|it| it.0))),
        _ => None,
    };
    battle.frame_events(phone).into_iter().filter_map(change).collect()
}

/// The characters that are not with their players, and their hosts.
fn hosted(battle: &Battle, phone: usize) -> Vec<(u16, Option<u16>)> {
    let latest: BTreeMap<_, _> =
        handovers(battle, phone).into_iter().map(|it| (it.1, it.2)).collect();
    latest.into_iter().filter(|&(seat, host)| host != Some(seat)).collect()
}

/// The host of each group of monsters.
pub fn monster_hosts(battle: &Battle, phone: usize) -> Vec<Option<u16>> {
    let change = |(_, event)| match event {
        FrameEvent::MonsterHost { group, host, .. } => Some((group, host.map(|it| it.0))),
        _ => None,
    };
    BTreeMap::from_iter(battle.frame_events(phone).into_iter().filter_map(change))
        .into_values()
        .collect()
}

fn send_away(battle: &mut Battle, phones: &[usize]) {
    phones.iter().for_each(|&phone| battle.lockstep_peers[phone].impair(TUNNEL));
    battle.advance(secs(6));
}

fn bring_back(battle: &mut Battle, phones: &[usize]) {
    phones.iter().for_each(|&phone| battle.lockstep_peers[phone].impair(Default::default()));
    battle.advance(secs(2));
}

#[test]
fn a_seat_150_frames_behind_goes_to_a_mate_and_comes_back_on_the_same_frames_for_all() {
    let mut battle = Battle::running("", &[0, 1, 1]);
    let (character, last_run) = (Actor::Seat(SeatId(2)), battle.frames(2).len() as u32);
    send_away(&mut battle, &[2]);
    assert_eq!([0, 1].map(|phone| battle.client(phone).hosts(character)), [false, true]);
    for (phone, kind) in [(0, 10), (1, 11), (2, 12)] {
        battle.client(phone).send_input_as(character, kind, b"").unwrap();
    }
    battle.advance(ms(200));
    bring_back(&mut battle, &[2]);
    assert_eq!([1, 2].map(|phone| battle.client(phone).hosts(character)), [false, true]);
    for (phone, kind) in [(1, 21), (2, 22)] {
        battle.client(phone).send_input_as(character, kind, b"").unwrap();
    }
    battle.advance(ms(200));

    let changes = battle.presence(0);
    let [(away, 2, Presence::Away), (back, 2, Presence::Online)] = changes[..] else {
        panic!("{changes:?}")
    };
    assert!(away.abs_diff(last_run + 151) <= 2, "{away} after {last_run}");
    assert_eq!(handovers(&battle, 0), [(away, 2, Some(1)), (back, 2, Some(2))]);
    (1..3).for_each(|phone| battle.assert_same_frames(0, phone));
    assert_eq!(battle.kinds(0, 2), [11, 22]);
    let skipped = [0, 1, 2].map(|phone| battle.skipped(phone));
    assert_eq!(skipped, [[(0, Skip::ForeignActor)], [(1, Skip::ForeignActor)], [(0, Skip::Away)]]);
}

#[test]
fn behind_counts_frames_run_and_not_frames_received() {
    let mut battle = Battle::running("", &[0, 0]);
    battle.lockstep_peers[1].takes_frames = false;
    battle.advance(secs(10));
    assert_eq!(hosted(&battle, 0), [(1, Some(0))]);
    for (behind, expected) in [(25, 1), (12, 0)] {
        for _ in 0..500 {
            while battle.client(1).frames_behind() > behind {
                battle.client(1).next_frame().unwrap();
            }
            battle.turn();
        }
        assert_eq!(hosted(&battle, 0).len(), expected, "{behind} frames behind");
    }
    battle.advance(secs(61));
    assert_eq!(battle.presence(0).last().unwrap().2, Presence::Offline);
}

#[test]
fn a_distant_seat_is_allowed_its_round_trip_to_come_back() {
    let mut battle = Battle::running("", &[0, 0]);
    send_away(&mut battle, &[1]);
    battle.lockstep_peers[1].impair(Impairment { delay: ms(400), ..Default::default() });
    battle.advance(secs(10));
    assert!(matches!(battle.presence(0)[..], [(_, 1, Presence::Away), (_, 1, Presence::Online)]));
}

#[test]
fn a_client_that_claims_to_run_frames_which_it_never_acknowledges_is_away() {
    let mut battle = Battle::running("", &[0, 0]);
    let mut rogue = Rogue::join(&mut battle, 1);
    rogue.frames_run = u32::MAX;
    rogue.exchange(&mut battle);
    for _ in 0..60 {
        let datagram = rogue.datagram(&battle, &[0x18, 0xff, 0xff, 0x7f]);
        battle.send_datagram(ROGUE, datagram);
        battle.advance(ms(100));
    }
    assert_eq!(hosted(&battle, 0), [(1, Some(0))]);
}

#[test]
fn characters_go_round_the_own_side_and_with_nobody_there_have_no_host() {
    let mut battle = Battle::running("", &[0, 1, 1, 1, 1, 1]);
    send_away(&mut battle, &[1, 2]);
    let hosts: Vec<_> = hosted(&battle, 0).into_iter().map(|it| it.1.unwrap()).collect();
    assert!(hosts[0] != hosts[1] && hosts.iter().all(|host| (3..6).contains(host)), "{hosts:?}");
    send_away(&mut battle, &[3, 4]);
    assert_eq!(hosted(&battle, 0), [1, 2, 3, 4].map(|seat| (seat, Some(5))));
    send_away(&mut battle, &[5]);
    assert_eq!(hosted(&battle, 0), [1, 2, 3, 4, 5].map(|seat| (seat, None)));
    bring_back(&mut battle, &[2]);
    assert_eq!(hosted(&battle, 0), [1, 3, 4, 5].map(|seat| (seat, Some(2))));
}

#[test]
fn another_side_hosts_only_if_the_type_allows_and_only_until_a_mate_is_back() {
    let mut battle = Battle::running("host_across_sides = true", &[0, 1, 1]);
    send_away(&mut battle, &[1, 2]);
    assert_eq!(hosted(&battle, 0), [(1, Some(0)), (2, Some(0))]);
    bring_back(&mut battle, &[1]);
    assert_eq!(hosted(&battle, 0), [(2, Some(1))]);
}

#[test]
fn a_seat_that_leaves_or_is_kicked_is_taken_over_at_once_after_its_last_inputs() {
    let mut battle = Battle::running("", &[0, 0, 0]);
    (0..5).for_each(|kind| _ = battle.client(1).send_input(kind, &[0; 500]).unwrap());
    battle.client(1).leave().unwrap();
    let third = Identity { zone: ZoneId(1), player: PlayerId(3) };
    battle.backend().kick(third, "out", Some(secs(60)));
    battle.advance(ms(400));
    assert_eq!(hosted(&battle, 0), [(1, Some(0)), (2, Some(0))]);
    assert!(battle.kinds(0, 1).into_iter().eq(0..5));
}

#[test]
fn monsters_are_spread_over_both_sides_from_frame_one_and_move_with_their_hosts() {
    let mut battle = Battle::running("", &[0, 0, 0, 0, 0, 1, 1, 1, 1, 1]);
    assert_eq!(monster_hosts(&battle, 0), [0, 5, 1, 6, 2].map(Some));
    assert!(battle.frame_events(0).iter().all(|event| event.0 == 1));
    send_away(&mut battle, &[5]);
    assert_eq!(monster_hosts(&battle, 0), [0, 3, 1, 6, 2].map(Some));
    send_away(&mut battle, &Vec::from_iter(1..10));
    assert_eq!(monster_hosts(&battle, 0), [Some(0); 5]);
    bring_back(&mut battle, &[9]);
    assert_eq!(monster_hosts(&battle, 0).iter().filter(|&&host| host == Some(9)).count(), 2);
}

#[test]
fn only_its_groups_host_moves_a_monster_and_each_actor_has_its_own_replaceable_input() {
    let mut battle = Battle::running("", &[0, 1]);
    let monsters = [0, 1, 5, u32::MAX - 1, 0].map(|id| Actor::Monster(MonsterId(id)));
    assert_eq!(monsters.map(|it| battle.client(0).hosts(it)), [true, false, true, true, true]);
    monsters
        .iter()
        .for_each(|&it| _ = battle.client(0).send_replaceable_input_as(it, 1, b"").unwrap());
    battle.advance(ms(100));
    let frames = battle.frames(1);
    let landed = frames.iter().flat_map(|frame| frame.inputs()).map(|it| (it.actor, it.sender.0));
    assert!(landed.eq(monsters[2..].iter().map(|&monster| (monster, 0))));
    assert_eq!(battle.skipped(0), [(0, Skip::Superseded), (1, Skip::ForeignActor)]);

    let mut battle = Battle::running("monster_groups = 0", &[0]);
    battle.client(0).send_input_as(monsters[0], 1, b"").unwrap();
    battle.advance(ms(100));
    assert_eq!(battle.skipped(0), [(0, Skip::ForeignActor)]);
}

#[test]
fn a_client_that_is_catching_up_is_not_told_to_act_for_what_it_hosted_long_ago() {
    let mut battle = Battle::running("", &[0]);
    battle.advance(secs(20));
    let new = battle.join_seat(0);
    battle.lockstep_peers[new].takes_frames = false;
    battle.advance(ms(500));
    battle.client(new).next_frame().unwrap();
    let actors = [Actor::Seat(SeatId(0)), Actor::Monster(MonsterId(0))];
    assert_eq!(actors.map(|actor| battle.client(new).hosts(actor)), [false; 2]);
    battle.lockstep_peers[new].takes_frames = true;
    battle.advance(ms(500));
    assert_eq!(actors.map(|actor| battle.client(new).hosts(actor)), [true; 2]);
}

#[test]
fn a_long_tunnel_is_not_taken_for_a_long_round_trip() {
    let mut battle = Battle::running("", &[0, 0]);
    battle.lockstep_peers[1].impair(TUNNEL);
    battle.play(&[0], 0..1400);
    battle.lockstep_peers[1].impair(Impairment { delay: ms(30), ..Default::default() });
    battle.lockstep_peers[1].takes_frames = false;
    for _ in 0..750 {
        while battle.client(1).frames_behind() > 30 && battle.client(1).next_frame().is_some() {}
        battle.turn();
    }
    assert_eq!(battle.presence(0).len(), 1);
}
