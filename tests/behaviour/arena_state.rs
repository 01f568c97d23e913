//! What each client of an arena is sent, and what it makes of that.

use tickshard::rules::arena::{Arena, Audience, Field, Relevance, SpatialIndex, Spawn};
use tickshard::rules::{EntityId, SeatId};
use tickshard::sim::Impairment;
use tickshard_client::arena::{Command, Event};
use tickshard_proto::snapshot;

use crate::battle::{Rogue, TUNNEL};
use crate::yard::{STEP, Yard, hero};
use crate::{ms, secs};

const ROUGH: Impairment = Impairment {
    loss: 0.3,
    duplicate: 0.1,
    delay: std::time::Duration::from_millis(60),
    jitter: std::time::Duration::from_millis(50),
};

fn ids(yard: &mut Yard, phone: usize) -> Vec<u32> {
    yard.fighter(phone).entities().map(|entity| entity.id.0).collect()
}

#[test]
fn a_view_has_what_is_near_or_always_relevant_and_the_rules_hear_of_each_change() {
    for interest in [SpatialIndex::Grid, SpatialIndex::Quadtree] {
        let mut yard = Yard::running("", &[0, 1], &[]);
        yard.once(move |arena| {
            arena.set_view(20.0, interest);
            arena.spawn(Spawn::new(2, [900.0, 0.0, 0.0]).relevance(Relevance::Always));
            arena.spawn(Spawn::new(2, [900.0, 0.0, 0.0]).side(1).relevance(Relevance::OwnSide));
            arena.spawn(Spawn::new(2, [5.0, 0.0, 0.0]).side(0).relevance(Relevance::Hidden));
        });
        yard.pass(ms(300));
        assert_eq!([0, 1].map(|phone| ids(&mut yard, phone)), [[1, 2, 3, 5], [1, 2, 3, 4]]);
        yard.log();

        // It stays in view for a tenth further, and comes back only within the radius.
        for (x, change) in
            [(21.9, None), (22.1, Some("exit")), (20.1, None), (-19.9, Some("enter"))]
        {
            yard.once(move |arena| arena.move_to(hero(1), [x, 0.0, 0.0]));
            yard.pass(ms(300));
            let expected =
                change.map_or(vec![], |it| vec![format!("{it} 2 for 0"), format!("{it} 1 for 1")]);
            assert_eq!(
                (yard.log(), ids(&mut yard, 0).contains(&2)),
                (expected, !(20.0..21.0).contains(&x) && x < 22.0)
            );
        }
    }
}

/// Every byte that seat 1 is sent in a second in which the rules do `secrets` every tick.
fn bytes_for_seat_1(secrets: fn(&mut Arena)) -> Vec<Vec<u8>> {
    let mut yard = Yard::running("", &[0, 1, 1], &[]);
    yard.once(|arena| {
        arena.spawn(Spawn::new(2, [5.0, 0.0, 0.0]).side(0).relevance(Relevance::Hidden));
        arena.spawn(Spawn::new(2, [70.0, 0.0, 0.0]));
    });
    let mut rogue = Rogue::join(&mut yard, 1);
    yard.always(secrets);
    (0..2).for_each(|_| _ = rogue.exchange(&mut yard));
    rogue.heard
}

#[test]
fn the_bytes_that_a_client_is_sent_are_the_same_whatever_it_may_not_see() {
    let nothing = bytes_for_seat_1(|_| {});
    let hidden: [fn(&mut Arena); 6] = [
        |arena| arena.set(hero(0), Field::side(0), arena.time().as_millis() as i32),
        |arena| arena.set(hero(2), Field::owner(1), arena.time().as_millis() as i32),
        |arena| _ = arena.move_to(EntityId(4), [9.0, 0.0, arena.time().as_secs_f32()]),
        |arena| _ = arena.move_to(EntityId(5), [70.0, 0.0, arena.time().as_secs_f32()]),
        |arena| {
            [Audience::Side(0), Audience::Seat(SeatId(2))]
                .into_iter()
                .for_each(|it| arena.tell(it, 1, b"psst"))
        },
        |arena| {
            [4, 5].into_iter().for_each(|it| arena.tell(Audience::Seeing(EntityId(it)), 1, b"psst"))
        },
    ];
    for (index, secrets) in hidden.into_iter().enumerate() {
        assert!(bytes_for_seat_1(secrets) == nothing, "secret {index} shows");
    }
    let shown: [fn(&mut Arena); 3] = [
        |arena| arena.set(hero(2), Field::side(0), 1),
        |arena| arena.set(hero(1), Field::owner(0), 1),
        |arena| arena.tell(Audience::Seeing(hero(0)), 1, b""),
    ];
    assert!(shown.into_iter().all(|it| bytes_for_seat_1(it) != nothing));
}

#[test]
fn a_field_or_an_entity_that_turns_private_is_taken_back() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.once(|arena| arena.set(hero(0), Field::public(3), 7));
    yard.pass(ms(300));
    assert_eq!(yard.shown(1, hero(0)).unwrap().fields[3], 7);
    yard.once(|arena| arena.set(hero(0), Field::owner(3), 7));
    yard.pass(ms(300));
    assert_eq!([0, 1].map(|phone| yard.shown(phone, hero(0)).unwrap().fields[3]), [7, 0]);
    yard.once(|arena| arena.set_relevance(hero(0), Relevance::Hidden));
    yard.pass(ms(300));
    assert_eq!([0, 1].map(|phone| ids(&mut yard, phone).len()), [2, 1]);
}

#[test]
fn through_loss_and_tunnels_every_state_that_a_client_has_was_true_and_in_the_end_it_has_all() {
    let mut yard = Yard::running("snapshot_bytes = 256", &[0], &[]);
    yard.once(|arena| (0..120).for_each(|_| _ = arena.spawn(Spawn::new(2, [0.0; 3]))));
    // Each jumps in and out of view, and its field says where it is.
    yard.always(|arena| {
        for _ in 0..if arena.time() < secs(30) { 25 } else { 0 } {
            let (id, x) = (EntityId(2 + arena.random(120)), arena.random(80) as i32);
            arena.teleport(id, [x as f32, 0.0, 0.0]);
            arena.set(id, Field::public(15), x * 1_000_000);
        }
    });
    for second in 0..32 {
        yard.arena_peers[0].impair(if second % 9 > 6 { TUNNEL } else { ROUGH });
        yard.play(secs(1), |_, client| {
            assert!(client.entities().all(|it| it.fields[15] == it.position[0] as i32 * 1_000_000));
        });
    }
    let truth = yard.once(|arena| {
        let seen = arena.entities().filter(|it| arena.sees(SeatId(0), it.id()));
        seen.map(|it| (it.id(), it.position())).collect::<Vec<_>>()
    });
    assert_eq!(
        yard.fighter(0).entities().map(|it| (it.id, it.position)).collect::<Vec<_>>(),
        truth
    );
    assert!(truth.len() > 50 && !yard.events(0).iter().any(|it| matches!(it, Event::Ended { .. })));
}

#[test]
fn within_the_budget_the_near_are_sent_more_often_and_the_far_never_starve_and_the_still_cost_nothing()
 {
    let mut yard = Yard::running("", &[0], &[]);
    yard.once(|arena| {
        (0..150).for_each(|it| _ = arena.spawn(Spawn::new(2, [it as f32 * 0.3, 0.0, 0.0])))
    });
    yard.always(|arena| {
        for id in (2..152).map(EntityId).filter(|_| arena.time() < secs(8)).collect::<Vec<_>>() {
            arena.move_to(
                id,
                [arena.entity(id).unwrap().position()[0], 0.0, arena.time().as_secs_f32()],
            );
        }
    });
    let mut rogue = Rogue::join(&mut yard, 0);
    let mut listen = |yard: &mut Yard, halves| {
        rogue.snapshots.clear();
        (0..halves).for_each(|_| _ = rogue.exchange(yard));
        rogue.snapshots.clone()
    };
    listen(&mut yard, 2);
    let snapshots = listen(&mut yard, 8);
    let times = |id| {
        let updates = snapshots.iter().flat_map(|it| snapshot::unpack(it).unwrap().2);
        updates.filter(|update| update.as_ref().unwrap().entity.0 == id).count()
    };
    assert!(snapshots.iter().all(|it| (320..=340).contains(&it.len())));
    assert!(
        times(10) > 2 * times(150) && times(150) >= snapshots.len() / 7,
        "{} {}",
        times(10),
        times(150)
    );
    listen(&mut yard, 4);
    assert!(listen(&mut yard, 1).iter().all(|it| it.len() < 14));
}

#[test]
fn events_come_once_and_in_order_on_a_bad_network() {
    let mut yard = Yard::running("", &[0], &[]);
    yard.arena_peers[0].impair(ROUGH);
    for kind in 0..200 {
        yard.once(move |arena| arena.tell(Audience::All, kind, &vec![7; kind as usize * 20]));
    }
    yard.pass(secs(8));
    let told = yard.events(0).into_iter().filter_map(|event| match event {
        Event::Game { kind, data, .. } => Some((kind, data.len() as u32)),
        _ => None,
    });
    assert!(told.eq((0..200).map(|kind| (kind, kind * 20))));
}

#[test]
fn the_clock_follows_the_rooms_and_the_others_move_evenly_through_jitter_and_loss() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.arena_peers[0].impair(Impairment {
        loss: 0.03,
        duplicate: 0.0,
        delay: ms(80),
        jitter: ms(15),
    });
    yard.always(|arena| _ = arena.move_to(hero(1), [arena.time().as_secs_f32(), 0.0, 0.0]));
    yard.pass(secs(10));
    let mut last = yard.shown(0, hero(1)).unwrap().position[0];
    for _ in 0..500 {
        yard.pass(ms(20));
        let [distant, near] = [0, 1].map(|phone| yard.fighter(phone).room_time());
        assert!(distant.abs_diff(near) < ms(12), "{distant:?} {near:?}");
        let x = yard.shown(0, hero(1)).unwrap().position[0];
        assert!(
            (0.008..0.032).contains(&(x - last)) && (0.1..0.25).contains(&(near.as_secs_f32() - x)),
            "{x} after {last}"
        );
        last = x;
    }
}

#[test]
fn a_teleport_is_not_shown_on_its_way_nor_a_first_step_before_its_time() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.once(|arena| arena.teleport(hero(1), [30.0, 0.0, 0.0]));
    for _ in 0..250 {
        yard.pass(ms(4));
        assert!([10.0, 30.0].contains(&yard.shown(0, hero(1)).unwrap().position[0]));
    }
    let moved = yard.once(|arena| (arena.move_to(hero(1), [31.0, 0.0, 0.0]), arena.time()).1);
    for _ in 0..50 {
        yard.pass(ms(4));
        let shown = yard.shown(0, hero(1)).unwrap();
        assert!(shown.position[0] == 30.0 || shown.time + ms(34) > moved);
    }
}

#[test]
fn the_own_entity_moves_at_once_and_is_corrected_when_the_room_decides_otherwise() {
    let mut yard = Yard::running("", &[0], &[100]);
    let predicted = |client: &tickshard_client::arena::ArenaClient| {
        client.predict(|me, _| me.position[2] += STEP).unwrap().position
    };
    let mut steps = 0.0;
    let mut walk = |yard: &mut Yard, x: Option<f32>| {
        yard.play(secs(1), |_, client| {
            client.send_command(Command::new(b"up")).unwrap();
            steps += 1.0;
            assert!(
                predicted(client)[2] == steps * STEP && x.is_none_or(|x| predicted(client)[0] == x)
            );
            assert!(client.own().unwrap().position[2] < steps * STEP);
        });
    };
    walk(&mut yard, Some(0.0));
    yard.once(|arena| {
        arena.move_to(hero(0), [3.0, 0.0, arena.entity(hero(0)).unwrap().position()[2]])
    });
    walk(&mut yard, None);
    walk(&mut yard, Some(3.0));
}

#[test]
fn what_is_despawned_leaves_the_screen_as_fast_as_it_goes_whatever_the_round_trip() {
    let mut yard = Yard::running("", &[0], &[100]);
    let mut live = std::collections::VecDeque::new();
    yard.always(move |arena| {
        live.extend((0..8).map(|_| arena.spawn(Spawn::new(5, [1.0, 0.0, 1.0]))));
        live.drain(..live.len().saturating_sub(40)).for_each(|it| arena.despawn(it));
    });
    yard.pass(secs(10));
    assert!((20..=70).contains(&ids(&mut yard, 0).len()));
}

#[test]
fn a_seat_that_has_been_silent_for_a_second_is_sent_no_snapshots() {
    let mut yard = Yard::running("", &[0], &[]);
    yard.arena_peers[0].impair(TUNNEL);
    let sent = [0; 2].map(|_| {
        yard.tap = Some(Vec::new());
        yard.pass(ms(1100));
        yard.tap.iter().flatten().filter(|it| !it.to_server).count()
    });
    assert!(sent[0] >= 30 && sent[1] <= 10, "{sent:?}");
}
