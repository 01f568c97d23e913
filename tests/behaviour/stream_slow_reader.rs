//! A client that reads slowly gets fewer and newer positions; one that stops is dropped.

use tickshard_client::scene::{Audience, Event, Reason, Who};

use crate::city::{City, SEND, scene};
use crate::{ms, secs};

#[test]
fn of_two_hundred_in_one_place_the_twenty_who_stop_reading_are_dropped_and_the_rest_see_only_that()
{
    let mut sim = scene("interest = 'whole'");
    sim.step = ms(20);
    let peers = sim.populate([(0.0, 0.0); 200]);
    sim.peers[..20].iter_mut().for_each(|peer| peer.reads = false);
    for step in 1..=190 {
        peers.iter().for_each(|&peer| sim.walk(peer, step as f32, 0.0));
        sim.advance(ms(200));
        sim.peers[..199].iter_mut().for_each(|peer| {
            peer.events.retain(|it| matches!(it, Event::Left { .. } | Event::Dropped { .. }))
        });
    }
    assert_eq!(sim.log, ["stream_closed slow_reader"; 20]);
    assert!(peers[20..199].iter().all(|&peer| sim.take(peer).len() == 20));
    assert_eq!(sim.news(199).iter().filter(|it| *it == "move 100").count(), 190);
}

#[test]
fn a_reader_that_pauses_is_queued_no_moves_and_then_gets_the_newest() {
    let mut sim = scene("interest = 'whole'");
    let [slow, movers @ ..] = sim.populate([(0.0, 0.0); 101]);
    sim.peers[slow].reads = false;
    for step in 1..=150 {
        movers.iter().for_each(|&peer| sim.walk(peer, step as f32, 0.0));
        sim.advance(ms(100));
        movers.iter().for_each(|&peer| sim.peers[peer].events.clear());
    }
    sim.peers[slow].reads = true;
    sim.advance(secs(1));
    let x = |event| match event {
        Event::Moved { who: Who::Player(player), motion, .. } => {
            (player.0 == 1).then_some(motion.position[0])
        }
        other => panic!("{other:?}"),
    };
    let xs: Vec<f32> = sim.take(slow).into_iter().filter_map(x).collect();
    // No more than the connection's own buffers held, and then the present.
    assert!(xs.len() < 60 && xs.is_sorted(), "{xs:?}");
    assert_eq!(xs.last(), Some(&150.0));
}

#[test]
fn a_reader_whose_messages_pile_up_over_its_buffer_is_dropped_at_once() {
    let mut sim = crate::sim("[limits]\nsend_buffer_kib = 64");
    let [slow, talkers @ ..] = sim.populate([(0.0, 0.0); 5]);
    sim.peers[slow].reads = false;
    for _ in 0..8 {
        talkers
            .iter()
            .for_each(|&it| sim.peers[it].client.send(Audience::View, 1, &[0; 4000]).unwrap());
        sim.advance(SEND);
    }
    sim.advance(ms(600));
    assert_eq!(sim.log, ["stream_closed slow_reader"]);
    sim.peers[slow].reads = true;
    sim.advance(secs(1));
    let events = sim.take(slow);
    assert!(
        events.iter().any(|it| matches!(it, Event::Dropped { reason: Reason::SlowReader, .. }))
    );
    assert!(
        events
            .iter()
            .any(|it| matches!(it, Event::Placed { resumed: Some(Reason::SlowReader), .. }))
    );
}
