//! What a send holds, and when there is one.

use tickshard_client::scene::{Event, Motion};

use crate::city::{City, SEND, scene};
use crate::{ms, secs};

fn motions(events: Vec<Event>) -> Vec<(u64, Motion)> {
    let motion = |event| match event {
        Event::Moved { tick, motion, .. } => (tick, motion),
        other => panic!("not a move: {other:?}"),
    };
    events.into_iter().map(motion).collect()
}

#[test]
fn a_move_arrives_to_a_hundredth_of_a_unit() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(-1990.0, 1990.0); 2]);
    sim.peers[b].client.report(&Motion::moving([-1999.994, -7.126, 1985.5], -0.26)).unwrap();
    sim.advance(SEND);
    assert_eq!(motions(sim.take(a))[0].1, Motion::moving([-1999.99, -7.13, 1985.5], 359.7));
}

#[test]
fn each_send_is_one_write_with_only_the_newest_position_of_each_mover() {
    for (send_hz, ticks_apart) in [(1, 30), (10, 3), (30, 1)] {
        let mut sim = scene(&format!("send_hz = {send_hz}"));
        let [a, b, c] = sim.populate([(0.0, 0.0); 3]);
        sim.advance(secs(2));
        sim.take(a);
        let writes = sim.peers[a].writes;
        for step in 1..=500 {
            sim.walk(b, step as f32 / 100.0, 0.0);
            sim.walk(c, 0.0, step as f32 / 100.0);
            sim.advance(ms(8));
        }
        assert_eq!(sim.peers[a].writes - writes, 4 * send_hz);
        sim.turn();
        let of_b: Vec<_> =
            motions(sim.take(a)).into_iter().filter(|it| it.1.position[0] > 0.0).collect();
        assert!(of_b.len().abs_diff(4 * send_hz) <= 1);
        assert!(of_b.windows(2).all(|pair| pair[1].0 - pair[0].0 == ticks_apart), "{of_b:?}");
    }
}

#[test]
fn nothing_is_written_when_nothing_changed() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(1.0, 1.0); 2]);
    sim.advance(secs(2));
    let writes = sim.peers[a].writes;
    sim.walk(b, 1.0, 1.0);
    sim.advance(secs(5));
    assert_eq!(sim.peers[a].writes, writes);
}

#[test]
fn a_stop_is_not_dropped_for_the_move_that_follows_it() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(0.0, 0.0); 2]);
    let reports = [
        Motion::moving([1.0, 0.0, 0.0], 0.0),
        Motion::stopped([2.0, 0.0, 0.0], 90.0),
        Motion::moving([3.0, 0.0, 0.0], 0.0),
        Motion::moving([4.0, 0.0, 0.0], 0.0),
    ];
    reports.iter().for_each(|motion| sim.peers[b].client.report(motion).unwrap());
    sim.advance(SEND);
    let heard: Vec<_> = motions(sim.take(a)).into_iter().map(|it| it.1).collect();
    assert_eq!(heard, [reports[1].clone(), reports[3].clone()]);
}

#[test]
fn a_large_scene_spreads_its_sends_over_the_period_and_reaches_everyone_in_one() {
    let mut sim = scene("");
    let peers = sim.populate([(0.0, 0.0); 600]);
    sim.advance(secs(2));
    peers.iter().for_each(|&peer| sim.walk(peer, 1.0, 1.0));
    let writes =
        |sim: &tickshard::sim::Sim| sim.peers.iter().map(|peer| peer.writes).sum::<usize>();
    let per_turn = [(); 26].map(|()| {
        let before = writes(&sim);
        sim.turn();
        writes(&sim) - before
    });
    assert_eq!((per_turn.iter().sum::<usize>(), per_turn.iter().max()), (600, Some(&256)));
}

#[test]
fn a_move_carries_its_path_and_speed_and_the_next_ends_them() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(0.0, 0.0); 2]);
    let step = Motion::moving([1.0, 0.0, 0.0], 90.0);
    for motion in [step.clone().along(vec![[9.0, 0.5, 0.0], [9.0, 0.5, -4.25]], 5.5), step] {
        sim.peers[b].client.report(&motion).unwrap();
        sim.advance(SEND);
        assert_eq!(motions(sim.take(a))[0].1, motion);
    }
}
