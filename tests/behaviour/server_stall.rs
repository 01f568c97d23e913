//! The time for which the server stands still counts against nobody.

use tickshard::sim::{Sim, Stage};
use tickshard_client::scene::Event;

use crate::battle::Battle;
use crate::city::{City, NOTHING, guest, scene};
use crate::{ms, secs};

fn stall(sim: &mut Sim, seconds: u64) {
    sim.stalled = true;
    sim.advance(secs(seconds));
    sim.stalled = false;
}

#[test]
fn a_player_who_answered_every_ping_is_not_closed_as_silent() {
    let mut sim = scene("");
    let [peer] = sim.populate([(0.0, 0.0)]);
    sim.advance(ms(10_400));
    // Its own clock stands still too, as when it shares the server's machine.
    sim.peers[peer].reads = false;
    stall(&mut sim, 22);
    sim.advance(ms(100));
    sim.peers[peer].reads = true;
    sim.advance(secs(40));
    assert_eq!(sim.faults("stream_closed timed_out"), 0);
}

#[test]
fn one_who_is_really_silent_is_still_closed_once_the_server_has_run_for_that_long() {
    let mut sim = scene("");
    let [peer] = sim.populate([(0.0, 0.0)]);
    sim.peers[peer].reads = false;
    stall(&mut sim, 100);
    sim.advance(secs(27));
    assert_eq!(sim.faults("stream_closed timed_out"), 0);
    sim.advance(secs(4));
    assert_eq!(sim.faults("stream_closed timed_out"), 1);
}

#[test]
fn a_dropped_player_can_still_resume() {
    let mut sim = scene("");
    let [dropped, witness] = sim.populate([(0.0, 0.0); 2]);
    let now = sim.now;
    sim.peers[dropped].cut(now, true);
    sim.peers[dropped].delivers = false;
    sim.advance(ms(300));
    stall(&mut sim, 16);
    sim.peers[dropped].delivers = true;
    sim.advance(secs(3));
    assert!(matches!(sim.take(dropped).into_iter().nth(1), Some(Event::Placed { .. })));
    assert!(!sim.news(witness).contains(&"exit 0".into()));
}

#[test]
fn a_login_that_is_under_way_is_not_late() {
    let mut sim = scene("");
    let peer = sim.connect(guest(0));
    sim.peers[peer].delivers = false;
    sim.advance(ms(100));
    stall(&mut sim, 6);
    sim.advance(ms(100));
    assert_eq!(sim.news(peer), NOTHING);
    sim.peers[peer].delivers = true;
    sim.advance(ms(300));
    assert_eq!(sim.news(peer), ["line 1"]);
}

#[test]
fn a_room_still_waits_for_its_first_seat() {
    let mut battle = Battle::created("join_timeout_s = 5", &[0]);
    stall(&mut battle, 10);
    battle.advance(secs(1));
    battle.join_ready(0);
    battle.advance(secs(1));
    assert_eq!(battle.stage(), Some(Stage::Running));
}

#[test]
fn all_that_a_client_sent_meanwhile_is_no_flood() {
    let mut sim = scene("");
    let [peer] = sim.populate([(0.0, 0.0)]);
    sim.stalled = true;
    for step in 0..25 * 50 {
        sim.walk(peer, step as f32, 0.0);
        sim.advance(ms(20));
    }
    sim.stalled = false;
    sim.advance(secs(2));
    assert_eq!(sim.news(peer), NOTHING);
}
