//! The checks on a report.

use tickshard_client::scene::{Event, Motion, Reason};

use crate::city::{City, NOTHING, SEND, scene};
use crate::{ms, secs};

#[test]
fn a_report_that_is_not_finite_or_outside_is_refused_and_the_last_good_position_stands() {
    let mut sim = scene("min_x = -100\nmax_x = 100");
    let [a, b] = sim.populate([(0.0, 0.0), (7.0, -8.0)]);
    let mut reports =
        vec![Motion::moving([100.01, 0.0, 0.0], 0.0), Motion::moving([0.0; 3], f32::NAN)];
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30] {
        reports.extend(
            [[bad, 0.0, 0.0], [0.0, bad, 0.0], [0.0, 0.0, bad]].map(|at| Motion::moving(at, 0.0)),
        );
        reports.push(Motion::moving([0.0; 3], 0.0).along(vec![[bad, 0.0, 0.0]], 1.0));
        reports.push(Motion::moving([0.0; 3], 0.0).along(vec![[0.0; 3]], bad));
    }
    for report in &reports {
        sim.peers[b].client.report(report).unwrap();
        sim.advance(SEND);
        let told = sim.take(b);
        let corrected = matches!(
            told[..],
            [Event::Corrected { reason: Reason::OutOfBounds, position: [7.0, 0.0, -8.0], .. }]
        );
        assert!(corrected, "{report:?}: {told:?}");
    }
    sim.advance(secs(1));
    assert_eq!(sim.news(a), NOTHING);
    assert_eq!(sim.faults("refused out_of_bounds"), reports.len() as u64);
}

/// Walks at `speed` for ten seconds, reporting ten times a second, and returns the corrections.
fn walk(speed: f32, stall: std::ops::Range<u32>) -> usize {
    let mut sim = scene("top_speed = 10");
    let [a] = sim.populate([(0.0, 0.0)]);
    for step in 1..=100 {
        sim.advance(ms(100));
        sim.peers[a].delivers = !stall.contains(&step);
        sim.walk(a, speed * step as f32 / 10.0, 0.0);
    }
    sim.advance(SEND);
    sim.news(a).iter().filter(|it| *it == "corrected TooFast").count()
}

#[test]
fn a_move_over_the_top_speed_is_refused() {
    assert_eq!(walk(10.0, 0..0), 0);
    assert!(walk(12.0, 0..0) > 0);
}

#[test]
fn reports_that_a_stalled_network_delivers_in_a_burst_are_not_speeding() {
    assert_eq!(walk(10.0, 10..20), 0);
    assert_eq!(walk(10.0, 10..90), 0);
}

#[test]
fn walking_slowly_saves_up_no_teleport_however_seldom_it_is_reported() {
    for pause in [200, 1600] {
        let mut sim = scene("top_speed = 10");
        let [a] = sim.populate([(0.0, 0.0)]);
        for step in 1..=100 {
            sim.advance(ms(pause));
            sim.walk(a, step as f32 / 100.0, 0.0);
        }
        sim.walk(a, 45.0, 0.0);
        sim.advance(SEND);
        assert_eq!(sim.news(a), ["corrected TooFast"]);
    }
}

#[test]
fn a_game_may_report_on_each_of_250_frames_a_second_and_its_stop_and_last_position_arrive() {
    let mut sim = scene("");
    let [fast, watcher] = sim.populate([(0.0, 0.0); 2]);
    let mut report = |frames, motion: &dyn Fn(f32) -> Motion| {
        for frame in 1..=frames {
            sim.peers[fast].client.report(&motion(frame as f32)).unwrap();
            sim.turn();
        }
    };
    report(5000, &|frame| Motion::moving([frame / 500.0, 0.0, 0.0], 0.0));
    report(1, &|_| Motion::stopped([11.0, 0.0, 0.0], 0.0));
    report(2, &|frame| Motion::moving([11.0 + frame, 0.0, 0.0], 0.0));
    sim.advance(SEND * 3);
    let seen = |event| {
        if let Event::Moved { motion, .. } = event {
            (motion.position[0], motion.stopped)
        } else {
            panic!("{event:?}")
        }
    };
    let seen: Vec<_> = sim.take(watcher).into_iter().map(seen).collect();
    assert!(seen.ends_with(&[(11.0, true), (13.0, false)]) && sim.log.is_empty(), "{:?}", sim.log);
}
