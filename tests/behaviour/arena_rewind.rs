//! Shots and bullets are tested against what the shooter saw, as far as that can be believed.

use tickshard::rules::arena::Shape;
use tickshard_client::arena::Command;
use tickshard_proto::wire::{self, seat_record::Body};

use crate::battle::Rogue;
use crate::ms;
use crate::yard::{Yard, hero};

/// Seat 1 runs along z at 15 units a second, 10 off from seat 0, whose one-way delay is given.
fn running_target(settings: &str, delay: u64) -> Yard {
    let mut yard = Yard::running(settings, &[0, 1], &[delay]);
    yard.always(|arena| {
        _ = arena.move_to(hero(1), [10.0, 0.0, (arena.time().as_secs_f32() - 3.0) * 15.0])
    });
    yard.pass(ms(600));
    while yard.shown(0, hero(1)).unwrap().position[2] < -0.2 {
        yard.pass(ms(4));
    }
    yard.log();
    yard
}

/// Seat 0 shoots at where it sees seat 1, but `ahead` along z.
fn shoot(yard: &mut Yard, ahead: f32, names_target: bool) -> String {
    let [x, _, z] = yard.shown(0, hero(1)).unwrap().position;
    let text = format!("shoot {} {}", 2.0 * x, 2.0 * (z + ahead));
    let command = Command::new(text.as_bytes());
    yard.fighter(0)
        .send_command(if names_target { command.hitting(hero(1)) } else { command })
        .unwrap();
    yard.pass(ms(300));
    yard.log().concat()
}

#[test]
fn a_shot_hits_what_was_on_the_screen_even_between_two_ticks_and_not_what_is_there_now() {
    for phase in 0..8 {
        for (ahead, expected) in
            [(0.44, "hit 2"), (-0.44, "hit 2"), (0.6, "miss"), (-0.6, "miss"), (3.0, "miss")]
        {
            let mut yard = running_target("", 60);
            yard.pass(ms(4 * phase));
            assert_eq!(shoot(&mut yard, ahead, false), expected, "{ahead} in phase {phase}");
        }
    }
}

#[test]
fn the_rewind_goes_back_no_further_than_its_limit() {
    for (settings, delay, expected) in
        [("", 150, "miss"), ("rewind_ms = 500", 150, "hit 2"), ("rewind_ms = 0", 30, "miss")]
    {
        assert_eq!(shoot(&mut running_target(settings, delay), 0.0, true), expected, "{settings}");
    }
}

#[test]
fn with_attacker_first_a_named_hit_stands_if_it_is_plausible_and_without_the_victims_cover_does() {
    for (settings, ahead, expected) in
        [("", 0.9, "hit 2"), ("", 1.3, "miss"), ("attacker_first = false", 0.9, "miss")]
    {
        assert_eq!(
            shoot(&mut running_target(settings, 40), ahead, true),
            expected,
            "{settings} {ahead}"
        );
    }
    for (settings, expected) in [("", "hit 2"), ("attacker_first = false", "wall")] {
        let mut yard = running_target(settings, 60);
        let z = yard.shown(0, hero(1)).unwrap().position[2] + 1.5;
        yard.once(move |arena| arena.add_wall([8.0, -1.0, z], [9.0, 1.0, z + 20.0]));
        assert_eq!(shoot(&mut yard, 0.0, true), expected);
    }
}

#[test]
fn walls_and_nearer_bodies_stop_a_shot_whatever_it_names_and_mates_do_not() {
    let mut yard = Yard::running("", &[0, 0, 1, 1], &[]);
    let shoot = |yard: &mut Yard, text: &str| {
        yard.pass(ms(200));
        yard.fighter(0).send_command(Command::new(text.as_bytes()).hitting(hero(3))).unwrap();
        yard.pass(ms(100));
        yard.log().concat()
    };
    assert_eq!(
        ["shoot 99 0", "shoot NaN 0", "shoot inf 0", "shoot 1e30 0"].map(|it| shoot(&mut yard, it))
            [..3],
        ["hit 3", "miss", "miss"]
    );
    yard.once(|arena| arena.set_shape(hero(2), Shape::None));
    assert_eq!(shoot(&mut yard, "shoot 99 0"), "hit 4");
    yard.once(|arena| arena.add_wall([25.0, -1.0, -1.0], [25.1, 1.0, 1.0]));
    assert_eq!(shoot(&mut yard, "shoot 99 0"), "wall");
}

#[test]
fn a_box_is_hit_up_to_its_corner_and_no_further() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.once(|arena| arena.set_shape(hero(1), Shape::Box([0.5, 1.0, 2.0])));
    yard.pass(ms(200));
    // The near corners are at x = 9.5, and z = 2 either way.
    for z in [4.1, -4.1, 4.3, -4.3] {
        yard.send(0, &format!("shoot 20 {z}"));
    }
    yard.pass(ms(100));
    assert_eq!(yard.log(), ["hit 2", "hit 2", "miss", "miss"]);
}

#[test]
fn one_who_has_teleported_since_is_hit_where_it_was_seen() {
    let mut yard = Yard::running("", &[0, 1], &[60]);
    yard.once(|arena| arena.teleport(hero(1), [9000.0, 0.0, 0.0]));
    assert!(shoot(&mut yard, 0.0, false).ends_with("hit 2"));
}

#[test]
fn a_bullet_flies_through_the_ticks_since_it_was_fired_and_passes_through_nothing_however_fast() {
    // At 100 units a second it arrives in 0.1 s, by when the target has run 1.5.
    for (speed, ahead, expected) in [
        (100.0, 1.5, "hit 2"),
        (100.0, 0.0, ""),
        (100.0, 4.0, ""),
        (30_000.0, 0.0, "hit 2"),
        (25.0, 7.5, "hit 2"),
    ] {
        let mut yard = running_target("", 60);
        let z = yard.shown(0, hero(1)).unwrap().position[2] + ahead;
        let scale = speed / z.hypot(10.0);
        yard.send(0, &format!("launch {} {}", 10.0 * scale, z * scale));
        yard.pass(ms(1300));
        let log = yard.log().into_iter().filter(|line| line.starts_with("hit"));
        assert_eq!(log.collect::<String>(), expected, "{speed} {ahead}");
        assert_eq!(yard.once(|arena| arena.entities().count()), 2);
    }
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.once(|arena| arena.add_wall([5.0, -1.0, -1.0], [5.01, 1.0, 1.0]));
    ["launch 9000 0", "launch NaN 0"].into_iter().for_each(|it| _ = yard.send(0, it));
    yard.pass(ms(200));
    assert_eq!(
        (yard.log().concat(), yard.once(|arena| arena.entities().count())),
        ("wall".into(), 2)
    );
}

#[test]
fn a_time_in_the_future_or_the_far_past_gains_nothing() {
    // It shoots at where the target was or will be so many seconds from now, and says that it saw that.
    for (seconds, expected) in [(-0.1, "hit 2"), (-0.45, "miss"), (-2.0, "miss"), (0.3, "miss")] {
        let mut yard = running_target("rewind_ms = 1000", 0);
        let mut rogue = Rogue::join(&mut yard, 0);
        rogue.exchange(&mut yard);
        let then = yard.once(|arena| arena.time()).as_secs_f32() + seconds;
        let data = format!("shoot 20 {}", (then - 3.0) * 30.0).into();
        rogue.append(Body::Command(wire::Command {
            data,
            seen: (then * 30.0 * 256.0) as u32,
            target: 2,
            ..Default::default()
        }));
        rogue.exchange(&mut yard);
        assert_eq!(yard.log().pop().unwrap(), expected, "{seconds}");
    }
}
