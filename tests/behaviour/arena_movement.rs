//! No client moves faster or further than it may, whether the rules move it or it moves itself.

use tickshard::rules::arena::Movement;
use tickshard::rules::{Position, SeatId};
use tickshard_client::arena::{Command, EndReason, Event};
use tickshard_proto::wire::{self, seat_record::Body};

use crate::battle::{Rogue, TUNNEL};
use crate::yard::{STEP, Yard, hero};
use crate::{ms, secs};

#[test]
fn more_commands_give_no_more_speed_and_their_sender_is_told_of_each_that_was_dropped() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    let mut sent = 0;
    yard.play(secs(10), |phone, client| {
        for _ in 0..[1, 20][phone] {
            client.send_command(Command::new(b"up")).unwrap();
            sent += phone as u64;
        }
    });
    yard.pass(ms(100));
    let [honest, flooder] = [0, 1].map(|seat| (yard.position(hero(seat))[2] / STEP) as u64);
    assert!(honest.abs_diff(300) <= 1 && flooder <= honest + 8, "{honest} {flooder}");
    let dropped = |event| if let Event::CommandsDropped { count, .. } = event { count } else { 0 };
    assert_eq!(
        [0, 1].map(|phone| yard.events(phone).into_iter().map(dropped).sum::<u64>()),
        [0, sent - flooder]
    );
}

#[test]
fn a_hitch_loses_no_command_and_a_tunnel_leaves_no_lag_behind() {
    let mut yard = Yard::running("", &[0], &[]);
    for (gap, all_land) in [(ms(150), true), (secs(3), false)] {
        let (from, mut sent) = (yard.position(hero(0))[2], 0.0);
        for (network, span) in [(TUNNEL, gap), (Default::default(), secs(1))] {
            yard.arena_peers[0].impair(network);
            yard.play(span, |_, client| {
                sent += client.send_command(Command::new(b"up")).map_or(0.0, |_| STEP)
            });
        }
        let last = yard.send(0, "");
        yard.pass(ms(80));
        assert!(yard.fighter(0).next_unsettled() > last);
        assert_eq!(yard.position(hero(0))[2] - from == sent, all_land);
    }
}

/// Seat 0 moves itself at up to 9 units a second, with a wall at z = 20.
fn distributed() -> Yard {
    let mut yard = Yard::running("", &[0, 1], &[40]);
    yard.once(|arena| {
        arena.control(SeatId(0), hero(0), Movement::client(9.0, 3.0));
        arena.add_wall([-5.0, -1.0, 20.0], [5.0, 1.0, 20.05]);
        arena.set_bounds([-3.0, 0.0, -50.0], [50.0, 2.0, 50.0]);
    });
    yard.pass(ms(200));
    assert_eq!(corrections(&mut yard), [[0.0; 3]]);
    yard
}

fn walk(yard: &mut Yard, span: std::time::Duration, step: Position) {
    yard.play(span, |phone, client| {
        let from = client.predict(|_, _| {}).unwrap().position;
        let to = [0, 1, 2].map(|axis| from[axis] + step[axis]);
        (phone == 0).then(|| client.send_command(Command::new(b"").moving_to(to, 90.0)).unwrap());
    });
    yard.pass(ms(300));
}

fn corrections(yard: &mut Yard) -> Vec<Position> {
    let position =
        |event| if let Event::Corrected { position, .. } = event { Some(position) } else { None };
    yard.events(0).into_iter().filter_map(position).collect()
}

#[test]
fn a_client_that_moves_itself_within_the_limits_is_relayed_and_never_corrected() {
    let mut yard = distributed();
    walk(&mut yard, secs(4), [0.212, 0.0, -0.212]);
    let (own, shown) =
        (yard.fighter(0).predict(|_, _| {}).unwrap(), yard.shown(1, hero(0)).unwrap());
    assert!(own.position[0] > 24.0 && (shown.position, shown.facing) == (own.position, 90.0));
    assert!(corrections(&mut yard).is_empty());
}

#[test]
fn a_position_that_is_too_far_through_a_wall_out_of_bounds_or_not_finite_is_refused() {
    for step in [
        [0.0, 0.0, 0.4],
        [0.0, 3.0, 0.0],
        [f32::NAN, 0.0, 0.0],
        [0.0, f32::INFINITY, 0.0],
        [1e30, 0.0, 0.0],
    ] {
        let mut yard = distributed();
        walk(&mut yard, secs(1), step);
        assert_eq!(
            (yard.position(hero(0)), corrections(&mut yard).pop()),
            ([0.0; 3], Some([0.0; 3])),
            "{step:?}"
        );
    }
    let mut yard = distributed();
    walk(&mut yard, secs(4), [0.0, 0.0, 0.29]);
    assert!(
        (19.7..20.0).contains(&yard.position(hero(0))[2]) && !corrections(&mut yard).is_empty()
    );

    let mut yard = distributed();
    walk(&mut yard, secs(3), [0.0, 0.0, -0.32]);
    assert!(yard.position(hero(0))[2] >= -27.6, "a step a little too long does not add up");
}

#[test]
fn a_client_that_walks_out_of_bounds_at_a_lawful_speed_is_held_at_the_edge() {
    let mut yard = distributed();
    walk(&mut yard, secs(1), [-0.25, 0.0, 0.0]);
    let edge = [-3.0, 0.0, 0.0];
    assert_eq!((yard.position(hero(0)), corrections(&mut yard).pop()), (edge, Some(edge)));
}

#[test]
fn a_position_has_one_authority_at_a_time() {
    let mut yard = distributed();
    yard.always(|arena| {
        _ = (arena.time().as_millis() == 3000).then(|| arena.teleport(hero(0), [30.0, 0.0, 0.0]))
    });
    walk(&mut yard, secs(2), [0.0, 0.0, 0.1]);
    assert_eq!((corrections(&mut yard), yard.position(hero(0))[0]), (vec![[30.0, 0.0, 0.0]], 30.0));

    yard.once(|arena| arena.control(SeatId(0), hero(0), Movement::Rules));
    let before = yard.position(hero(0));
    walk(&mut yard, secs(1), [0.1, 0.0, 0.0]);
    assert_eq!(yard.position(hero(0)), before);
}

#[test]
fn a_position_from_the_rules_that_is_not_finite_is_refused_and_the_last_stands() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    let moved = yard.once(|arena| {
        [f32::NAN, f32::INFINITY, 1e30].map(|x| arena.move_to(hero(1), [x, 0.0, 0.0]))
    });
    assert_eq!((moved, yard.position(hero(1))), ([false; 3], [10.0, 0.0, 0.0]));
}

#[test]
fn an_oversized_command_or_a_lockstep_record_ends_its_own_link_alone() {
    for record in [
        Body::Command(wire::Command { data: vec![0; 513].into(), ..Default::default() }),
        Body::Report("won".into()),
    ] {
        let mut yard = Yard::running("", &[0, 1], &[]);
        let mut rogue = Rogue::join(&mut yard, 1);
        rogue.append(record);
        assert_eq!(rogue.exchange(&mut yard), Some(EndReason::Malformed));
        yard.send(0, "up");
        yard.pass(ms(100));
        assert_eq!(yard.position(hero(0))[2], STEP);
    }
}

#[test]
fn a_client_cannot_vault_a_wall_by_rising_faster_than_it_may() {
    let mut yard = Yard::running("", &[0], &[]);
    yard.once(|arena| {
        arena.control(SeatId(0), hero(0), Movement::client(9.0, 3.0));
        arena.add_wall([-50.0, -50.0, 0.1], [50.0, 50.0, 0.2]);
    });
    yard.pass(ms(200));
    for to in [[0.0, 0.1, 0.0], [0.0, 9000.0, 0.0], [0.0, 9000.0, 0.3], [0.0, 0.0, 0.3]] {
        yard.fighter(0).send_command(Command::new(b"").moving_to(to, 0.0)).unwrap();
    }
    yard.pass(ms(200));
    assert_eq!(yard.position(hero(0)), [0.0, 0.1, 0.0]);
}

#[test]
fn a_client_hears_once_of_dropped_commands_and_no_later_than_the_snapshot_that_settles_them() {
    let mut yard = Yard::running("", &[0], &[]);
    yard.pass(secs(12));
    let last = (0..20).map(|_| yard.send(0, "up")).last().unwrap();
    // The datagram with the event is lost, and on a link that has lost nothing the next has no repeat of it.
    yard.arena_peers[0].down.impairment = TUNNEL;
    yard.pass(ms(48));
    yard.arena_peers[0].down.impairment = Default::default();
    while yard.fighter(0).next_unsettled() <= last {
        yard.pass(ms(1));
    }
    let drops = |yard: &mut Yard| {
        yard.events(0).iter().filter(|event| matches!(event, Event::CommandsDropped { .. })).count()
    };
    assert_eq!(drops(&mut yard), 1);
    yard.pass(secs(2));
    assert_eq!(drops(&mut yard), 0);
}
