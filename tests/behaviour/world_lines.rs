//! Which line and which shard a login goes to.

use tickshard::Config;
use tickshard::sim::Sim;
use tickshard_client::scene::Reason;

use crate::city::{City, SEND, guest, scene};
use crate::realm::Realm;
use crate::secs;

#[test]
fn of_fifty_who_ask_at_once_for_a_line_with_ten_places_exactly_ten_get_it() {
    let mut sim = scene("capacity = 10");
    (0..50).for_each(|player| _ = sim.connect(guest(player).line(3)));
    sim.advance(SEND);
    let answers: Vec<String> = (0..50).map(|peer| sim.news(peer).remove(0)).collect();
    let count = |answer: &str| answers.iter().filter(|it| *it == answer).count();
    assert_eq!((count("line 3"), count("refused Full")), (10, 40));
}

#[test]
fn a_login_goes_to_the_fullest_line_with_room_else_a_new_one_on_the_emptier_shard() {
    let mut sim = scene("capacity = 3\nmax_lines = 2");
    let mut line_of = |line| {
        let peer = sim.log_in(guest(sim.peers.len()).line(line));
        sim.news(peer).remove(0)
    };
    let answers = [2, 1, 2, 0, 0, 0, 0, 3].map(&mut line_of);
    let lines = ["line 2", "line 1", "line 2", "line 2", "line 1", "line 1"];
    assert_eq!(answers[..], [&lines[..], &["refused Full", "refused NotFound"]].concat());
    assert_ne!(sim.peers[0].shard, sim.peers[1].shard);
}

#[test]
fn however_players_go_their_places_are_freed_and_empty_lines_close() {
    let mut sim = scene("capacity = 2");
    let [quits, drops, falls_silent] = sim.populate([(0.0, 0.0); 3]);
    sim.peers[quits].client.log_out();
    sim.peers[drops].hung_up = true;
    sim.peers[falls_silent].delivers = false;
    // And one that hangs up at each step of its login.
    for turns in 0..5 {
        let peer = sim.connect(guest(10 + turns));
        (0..turns).for_each(|_| sim.turn());
        sim.peers[peer].hung_up = true;
    }
    sim.advance(secs(100));
    assert_eq!(sim.count(|stats| stats.streams + stats.players + stats.scenes), 0);
    let next = sim.log_in(guest(0));
    assert_eq!(sim.news(next), ["line 1"]);
}

#[test]
fn after_a_reload_a_line_that_was_open_keeps_its_spawn_and_its_conditions() {
    let config =
        |more: &str| format!("scenes = [{{ id = 1, name = 'city', kind = 'main', {more} }}]");
    let mut sim = crate::sim(&config("spawn_x = 10, spawn_z = 0"));
    sim.log_in(guest(0));
    sim.reload(&Config::from_toml(&config("spawn_x = 70, spawn_z = 0")).unwrap());
    let arrive = |sim: &mut Sim, line| {
        let peer = sim.log_in(guest(sim.peers.len()).line(line));
        sim.answer(peer).map(|place| place.position[0])
    };
    assert_eq!([1, 2].map(|line| arrive(&mut sim, line)), [Ok(10.0), Ok(70.0)]);
    sim.reload(&Config::from_toml(&config("requires = 'level >= 5'")).unwrap());
    assert_eq!([1, 3].map(|line| arrive(&mut sim, line)), [Ok(10.0), Err(Reason::Condition)]);
}
