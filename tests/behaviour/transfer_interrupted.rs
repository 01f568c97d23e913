//! Whatever interrupts a transfer, at whichever state, nobody and nothing is left behind.

use tickshard::sim::{Authority, Sim};
use tickshard_client::InstanceId;
use tickshard_client::scene::{Destination, Event, Reason};

use crate::city::{City, SEND, guest};
use crate::realm::{CITY, CRYPT, FIELD, HALL, Realm, realm, to, who};
use crate::{ms, secs};

/// Player 0, so many turns into a transfer to another shard.
fn under_way(turns: usize) -> Sim {
    let mut sim = realm();
    sim.populate([(0.0, 0.0)]);
    sim.peers[0].client.transfer(Destination::Scene(FIELD)).unwrap();
    (0..turns).for_each(|_| sim.turn());
    sim
}

#[test]
fn after_a_disconnect_at_each_state_and_the_grace_no_player_and_no_place_is_left() {
    for turns in 0..8 {
        let mut sim = under_way(turns);
        sim.peers[0].hung_up = true;
        sim.advance(secs(14));
        assert_eq!(sim.places().iter().sum::<usize>(), 1, "after {turns} turns");
        sim.advance(secs(12));
        assert_eq!(
            (sim.places(), sim.count(|it| it.players + it.streams + it.scenes)),
            (vec![], 0)
        );
    }
}

#[test]
fn a_resume_or_a_second_login_at_each_state_leaves_one_player_in_one_place() {
    for (turns, resumes) in (0..8).flat_map(|turns| [(turns, true), (turns, false)]) {
        let mut sim = under_way(turns);
        let peer =
            if resumes { (sim.peers[0].cut(sim.now, false), 0).1 } else { sim.connect(guest(0)) };
        sim.advance(secs(5));
        assert_eq!(sim.settled_in(who(0)), Some(sim.answer(peer).unwrap().instance));
        assert_eq!((sim.places().iter().sum::<usize>(), sim.count(|it| it.streams)), (1, 1));
    }
}

#[test]
fn when_the_destination_closes_at_each_state_the_player_ends_in_a_main_scene() {
    for turns in 0..6 {
        let mut sim = realm();
        let [a] = sim.populate([(7.0, 7.0)]);
        let crypt =
            sim.backend().transfer(who(a), to(CRYPT), false, Authority::Backend).unwrap().instance;
        (0..turns).for_each(|_| sim.turn());
        sim.backend().close_instance(crypt.id).unwrap();
        sim.advance(secs(1));
        let place = sim.answer(a).unwrap();
        assert_eq!((place.scene, place.position, sim.places()), (CITY, [7.0, 0.0, 7.0], vec![1]));
    }
}

#[test]
fn a_line_that_is_being_closed_gives_way_to_a_fresh_one() {
    let mut sim = realm();
    let [a] = sim.populate([(7.0, 7.0)]);
    sim.backend().close_instance(InstanceId(1)).unwrap();
    let b = sim.log_in(guest(1).line(1));
    let [moved, new] = [a, b].map(|peer| sim.answer(peer).unwrap());
    assert_eq!(
        (moved.instance, moved.position, new.instance),
        (InstanceId(2), [7.0, 0.0, 7.0], InstanceId(2))
    );
    assert_eq!(sim.places(), [2]);
}

#[test]
fn a_forced_transfer_overrides_one_that_is_under_way_and_an_ordinary_one_does_not() {
    let mut sim = under_way(1);
    assert_eq!(sim.send(0, to(CRYPT), Authority::Backend), Err(Reason::Busy));
    assert_eq!(sim.send(0, to(CRYPT), Authority::Forced).unwrap().scene, CRYPT);
    assert_eq!(sim.places(), [0, 0, 1]);
}

#[test]
fn a_forced_transfer_to_where_a_player_is_bound_or_comes_from_keeps_one_place() {
    for (scene, places) in [(FIELD, [0, 1]), (CITY, [1, 0])] {
        let mut sim = under_way(1);
        assert_eq!(sim.send(0, to(scene), Authority::Forced).unwrap().scene, scene);
        assert_eq!(sim.places(), places);
    }
}

#[test]
fn a_thousand_messages_to_a_player_that_keeps_changing_shard_each_arrive_once_and_in_order() {
    let mut sim = realm();
    let [a] = sim.populate([(0.0, 0.0)]);
    for kind in 1..=1000 {
        sim.backend().tell(who(a), kind, Vec::new()).unwrap();
        sim.backend()
            .transfer(who(a), to([CITY, FIELD][kind as usize / 8 % 2]), false, Authority::Forced)
            .unwrap();
        sim.turn();
    }
    sim.advance(SEND * 2);
    let kind = |event| if let Event::Message { kind, .. } = event { Some(kind) } else { None };
    assert!(sim.take(a).into_iter().filter_map(kind).eq(1..=1000));
    assert!(sim.world.status().handoffs.other_shard > 100);
}

#[test]
fn closing_a_line_with_more_players_than_a_channels_backlog_loses_none() {
    let mut sim = crate::sim("shards = 1");
    (0..4200).for_each(|player| _ = sim.connect(guest(player)));
    sim.peers.iter_mut().for_each(|peer| peer.gets_ready = false);
    sim.peers[2000..].iter_mut().for_each(|peer| peer.delivers = false);
    sim.advance(SEND);
    sim.peers.iter_mut().for_each(|peer| peer.delivers = true);
    sim.advance(secs(2));
    sim.backend().close_instance(InstanceId(1)).unwrap();
    sim.advance(SEND);
    assert_eq!(sim.places(), [4200]);
}

/// Player 0 is in the city, and the field's one line, instance 2, has just lost its last player.
fn with_an_emptied_line() -> Sim {
    let mut sim = realm();
    sim.populate([(0.0, 0.0)]);
    let visitor = sim.log_in(guest(1).scene(FIELD));
    sim.peers[visitor].client.log_out();
    sim
}

#[test]
fn one_who_asks_for_a_line_as_its_grace_ends_gets_it_or_a_fresh_one_and_nothing_is_left() {
    let mut instances = Vec::from_iter((0..8).map(|turns| {
        let mut sim = with_an_emptied_line();
        sim.advance(ms(9990 + 4 * turns));
        let place = sim.go(0, Destination::Line(FIELD, 1)).unwrap();
        assert_eq!((sim.places(), sim.count(|stats| stats.scenes)), (vec![0, 1], 2));
        place.instance.0
    }));
    instances.dedup();
    assert_eq!(instances, [2, 3]);
}

#[test]
fn a_held_place_keeps_an_empty_line_open_past_its_grace() {
    let mut sim = with_an_emptied_line();
    sim.advance(secs(9));
    sim.drivers[sim.peers[0].shard.unwrap()].stalled_until = sim.now + secs(3);
    sim.backend().transfer(who(0), to(FIELD), false, Authority::Backend).unwrap();
    sim.advance(secs(2));
    assert_eq!(sim.places(), [1, 1]);
    sim.advance(secs(2));
    assert_eq!(sim.answer(0).unwrap().instance, InstanceId(2));
}

#[test]
fn clearing_a_hall_sends_each_to_its_last_main_scene_or_if_that_is_full_to_the_first_spawn() {
    let mut sim = realm();
    let [citizen, farmer] = [(); 2].map(|()| sim.hero(1, 1));
    sim.walk(citizen, 7.0, 7.0);
    sim.go(farmer, Destination::Scene(FIELD)).unwrap();
    let [hall, _] = [citizen, farmer].map(|peer| sim.go(peer, Destination::Scene(HALL)).unwrap());
    (2..8).for_each(|player| _ = sim.log_in(guest(player).scene(FIELD)));
    sim.backend().close_instance(hall.instance).unwrap();
    sim.advance(SEND);
    assert_eq!(
        [citizen, farmer].map(|peer| sim.answer(peer).map(|it| (it.scene, it.position))),
        [Ok((CITY, [7.0, 0.0, 7.0])), Ok((CITY, [0.0; 3]))]
    );
    assert_eq!(sim.places(), [2, 3, 3]);
}
