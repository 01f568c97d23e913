//! The checks on a report.

use tickshard_client::scene::{Event, Motion, Reason};
use tickshard_proto::wire::{Report, client_message::Body};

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

#[test]
fn one_knockback_brings_one_correction_however_many_reports_are_under_way() {
    let mut sim = scene("top_speed = 10");
    let [a, witness] = sim.populate([(0.0, 0.0); 2]);
    let (mut x, mut corrections) = (0.0, 0);
    // Each report takes three steps of 100 ms to arrive.
    let mut under_way = std::collections::VecDeque::from(vec![Vec::new(); 3]);
    for step in 0..30 {
        x += if step == 10 { 100.0 } else { 0.5 };
        sim.walk(a, x, 0.0);
        under_way.push_back(sim.peers[a].client.outgoing().to_vec());
        sim.peers[a].client.sent(usize::MAX);
        sim.peers[a].up.extend(under_way.pop_front().unwrap());
        sim.advance(ms(100));
        for event in sim.take(a) {
            if let Event::Corrected { position, .. } = event {
                (x, corrections) = (position[0], corrections + 1);
            }
        }
    }
    assert_eq!(corrections, 1);
    sim.peers[a].up.extend(under_way.into_iter().flatten());
    sim.advance(SEND * 2);
    let seen = sim.take(witness).pop();
    assert!(matches!(seen, Some(Event::Moved { motion, .. }) if motion.position[0] == x));
}

#[test]
fn a_client_that_does_not_count_its_corrections_has_every_report_judged() {
    let mut sim = scene("max_x = 100");
    let [a, witness] = sim.populate([(0.0, 0.0); 2]);
    let report =
        |x| Body::Report(Report { position: Some([x, 0.0, 0.0].into()), ..Report::default() });
    sim.send_raw(a, vec![report(101.0), report(1.0)]);
    sim.advance(SEND);
    assert_eq!([sim.news(a), sim.news(witness)], [["corrected OutOfBounds"], ["move 0"]]);
}

#[test]
fn after_a_correction_reports_count_again_also_across_a_resume() {
    let mut sim = scene("max_x = 100");
    let [a, witness] = sim.populate([(0.0, 0.0); 2]);
    // First the correction arrives, and then it is lost with the stream.
    for (reads, x) in [(true, 1.0), (false, 2.0)] {
        sim.peers[a].reads = reads;
        sim.walk(a, 101.0, 0.0);
        sim.advance(SEND);
        sim.peers[a].cut(sim.now, true);
        sim.peers[a].reads = true;
        sim.advance(SEND);
        sim.walk(a, x, 0.0);
        sim.advance(SEND);
        let seen = sim.take(witness).pop();
        assert!(matches!(seen, Some(Event::Moved { motion, .. }) if motion.position[0] == x));
    }
}
