//! A second login replaces the first.

use tickshard::sim::Authority;
use tickshard_client::SceneId;
use tickshard_client::scene::Reason;

use crate::city::{City, NOTHING, SEND, guest};
use crate::realm::{CRYPT, REALM, Realm, to};
use crate::{secs, sim};

#[test]
fn the_first_stream_is_told_why_on_whichever_shard_it_is() {
    let mut sim = sim("");
    let [first, witness] = sim.populate([(0.0, 0.0); 2]);
    let first_shard = sim.peers[first].shard;
    let second = sim.log_in(guest(0).scene(SceneId(2)));
    assert_ne!(sim.peers[second].shard, first_shard);
    assert_eq!(sim.news(first), ["closed Replaced"]);
    assert_eq!(sim.news(second), ["line 1"]);
    assert_eq!(sim.news(witness), ["exit 0"]);
}

#[test]
fn the_late_end_of_a_silent_first_stream_does_not_remove_the_second() {
    let mut sim = sim("");
    let [first, witness] = sim.populate([(0.0, 0.0); 2]);
    (sim.peers[first].reads, sim.peers[first].delivers) = (false, false);
    sim.peers[first].client.log_out();
    let second = sim.log_in(guest(0));
    assert_eq!(sim.news(second), ["line 1", "appear 1"]);
    assert_eq!(sim.news(witness), ["exit 0", "enter 0"]);

    (sim.peers[first].delivers, sim.peers[first].hung_up) = (true, true);
    sim.advance(secs(60));
    assert_eq!([sim.news(second), sim.news(witness)], [NOTHING; 2]);
}

#[test]
fn of_many_logins_at_once_exactly_one_stays() {
    let mut sim = sim("");
    for turns_apart in 0..4 {
        for _ in 0..5 {
            sim.connect(guest(0));
            (0..turns_apart).for_each(|_| sim.turn());
        }
        sim.advance(SEND * 3);
        let reasons: Vec<_> = (0..sim.peers.len()).map(|peer| sim.closed(peer)).collect();
        assert_eq!(
            reasons.iter().filter(|it| **it != Some(Reason::Replaced)).collect::<Vec<_>>(),
            [&None]
        );
        assert_eq!(sim.count(|stats| stats.players), 1);
    }
}

#[test]
fn a_second_login_that_finds_no_place_leaves_the_first_alone_but_may_have_its_place() {
    let mut sim = crate::city::scene("capacity = 1");
    let [first, _] = sim.populate([(0.0, 0.0); 2]);
    let refused = sim.log_in(guest(0).line(2));
    assert_eq!((sim.news(refused), sim.closed(first)), (vec!["refused Full".into()], None));
    let second = sim.log_in(guest(0).line(1));
    assert_eq!(sim.news(second), ["line 1"]);
}

#[test]
fn a_second_login_returns_to_its_instance_though_its_last_main_scene_is_full() {
    let mut sim = sim(&REALM.replace("'main' },", "'main', capacity = 1, max_lines = 1 },"));
    let [first] = sim.populate([(0.0, 0.0)]);
    let crypt = sim.send(first, to(CRYPT), Authority::Backend).unwrap().instance;
    sim.log_in(guest(1));
    let second = sim.log_in(guest(0));
    assert_eq!(sim.answer(second).map(|place| place.instance), Ok(crypt));
}
