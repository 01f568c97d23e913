//! The client library says how many frames to run, so that they come evenly and soon.

use tickshard::sim::Impairment;

use crate::battle::{Battle, TUNNEL};
use crate::ms;

/// Runs phone 1 for so many ticks of a 60 Hz game. Gives for each the frames that it ran, and how far
/// it then was behind phone 0, which runs each frame as the room closes it.
fn run(battle: &mut Battle, ticks: usize) -> Vec<(usize, usize)> {
    battle.step = ms(1000) / 240;
    battle.lockstep_peers[1].takes_frames = false;
    let tick = |_| {
        (0..4).for_each(|_| battle.turn());
        let (now, phone) = (battle.now, &mut battle.lockstep_peers[1]);
        let count = phone.client.frames_to_run(now);
        phone.frames.extend((0..count).map(|_| phone.client.next_frame().unwrap()));
        (count, battle.lockstep_peers[0].frames.len() - battle.lockstep_peers[1].frames.len())
    };
    (0..ticks).map(tick).collect()
}

/// How often the game stood still for three ticks, or ran two frames in one.
fn hitches(ticks: &[(usize, usize)]) -> usize {
    ticks.windows(3).filter(|it| it[0].0 > 1 || it.iter().all(|tick| tick.0 == 0)).count()
}

fn deepest(ticks: &[(usize, usize)]) -> usize {
    ticks.iter().map(|tick| tick.1).max().unwrap()
}

#[test]
fn the_buffer_grows_with_the_jitter_and_shrinks_when_that_is_over() {
    let mut battle = Battle::running("", &[0, 0]);
    let clean = run(&mut battle, 600);
    assert!(hitches(&clean[60..]) == 0 && deepest(&clean[60..]) <= 1);

    battle.lockstep_peers[1].impair(Impairment {
        loss: 0.05,
        duplicate: 0.0,
        delay: ms(70),
        jitter: ms(60),
    });
    let rough = &run(&mut battle, 3900)[300..];
    battle.lockstep_peers[1].takes_frames = true;
    let unbuffered = (0..3600).map(|_| {
        let before = battle.lockstep_peers[1].frames.len();
        (0..4).for_each(|_| battle.turn());
        (battle.lockstep_peers[1].frames.len() - before, 0)
    });
    let unbuffered = hitches(&unbuffered.collect::<Vec<_>>());
    let mean_depth = rough.iter().map(|tick| tick.1).sum::<usize>() as f64 / rough.len() as f64;
    println!(
        "hitches in a minute: {} against {unbuffered}, {mean_depth:.1} frames behind",
        hitches(rough)
    );
    assert!(hitches(rough) * 20 < unbuffered && mean_depth < 6.0);

    battle.lockstep_peers[1].impair(Default::default());
    let again = run(&mut battle, 900);
    assert!(hitches(&again[60..]) == 0 && deepest(&again[800..]) <= 1);
}

#[test]
fn after_a_gap_the_game_runs_five_times_as_fast_or_more_but_not_all_at_once() {
    let mut battle = Battle::running("", &[0, 0]);
    run(&mut battle, 60);
    battle.lockstep_peers[1].impair(TUNNEL);
    assert!(run(&mut battle, 180)[10..].iter().all(|tick| tick.0 == 0));
    battle.lockstep_peers[1].impair(Default::default());
    let ticks = run(&mut battle, 120);
    let catch_up: Vec<_> =
        ticks.iter().skip_while(|it| it.0 < 2).take_while(|it| it.1 > 10).collect();
    assert!(
        catch_up.len() > 5 && catch_up.iter().all(|tick| (2..=10).contains(&tick.0)),
        "{ticks:?}"
    );
    assert!(ticks[119].1 <= 2, "the outage is not taken for jitter");
}

#[test]
fn no_frame_comes_before_the_game_has_taken_the_roster() {
    let mut battle = Battle::running("", &[0]);
    battle.advance(ms(1500));
    let file = std::fs::read(battle.disk.path(battle.id)).unwrap();
    let mut client = tickshard_client::lockstep::LockstepClient::replay(file).unwrap();
    assert_eq!((client.frames_to_run(battle.now), client.next_frame()), (0, None));
    client.next_event().unwrap();
    assert_eq!(client.frames_to_run(battle.now), 1);
}
