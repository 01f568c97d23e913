//! Guild scenes, instances and phases: who gets which copy, how it is left, and when it ends.

use tickshard::sim::RightsChange;
use tickshard::sim::{Authority, Choice, Occupant, RoomRequest};
use tickshard_client::scene::{Destination, Event, Interest, Login, Reason};
use tickshard_client::{InstanceId, PlayerId, ZoneId};
use tickshard_proto::SeatToken;

use crate::city::{City, SEND, guest};
use crate::realm::{CITY, CRYPT, DREAM, FIELD, HALL, REALM, Realm, realm, to, who};
use crate::{ms, secs};

#[test]
fn each_guild_has_one_hall_which_takes_members_and_guests_and_is_kept_at_no_cost() {
    let mut sim = realm();
    let [a, mate, other] = [1, 1, 2].map(|guild| sim.hero(1, guild));
    let halls =
        [a, mate, other].map(|peer| sim.go(peer, Destination::Scene(HALL)).unwrap().instance);
    assert!(halls[0] == halls[1] && halls[0] != halls[2]);
    assert_eq!(sim.go(other, Destination::Guild(HALL, 1)), Err(Reason::NotAllowed));
    sim.backend().change_rights(who(other), [RightsChange::GuestOf(vec![1])]).unwrap();
    assert_eq!(sim.go(other, Destination::Guild(HALL, 1)).unwrap().instance, halls[0]);

    sim.peers.iter_mut().for_each(|peer| peer.client.log_out());
    sim.step = ms(500);
    sim.advance(secs(20));
    let ticks = |sim: &tickshard::sim::Sim| {
        sim.count(|stats| stats.histograms.tick_lateness.buckets.iter().sum())
    };
    let before = ticks(&sim);
    sim.advance(secs(29 * 60));
    assert_eq!((sim.places(), ticks(&sim)), (vec![0, 0], before));
    sim.advance(secs(60));
    assert!(sim.places().is_empty());
}

#[test]
fn an_instance_is_one_per_team_key_or_request_and_leaving_it_returns_to_the_last_main_spot() {
    let mut sim = realm();
    let peers = sim.populate([(-3.0, 4.0); 6]);
    sim.team_up(&peers[..2], vec![]);
    let keyed = Some(Choice { key: Some("raid".into()), ..to(CRYPT).unwrap() });
    let copies = peers.map(|peer| {
        let choice = if (2..4).contains(&peer) { keyed.clone() } else { to(CRYPT) };
        sim.send(peer, choice, Authority::Backend).unwrap().instance.0
    });
    assert_eq!(copies, [2, 2, 3, 3, 4, 5]);
    let home = sim.go(0, Destination::Back).unwrap();
    assert_eq!(
        (home.scene, home.line, home.position, home.load),
        (CITY, 1, [-3.0, 0.0, 4.0], true)
    );
}

#[test]
fn a_login_returns_to_an_instance_only_within_five_minutes_of_dropping_out_of_it() {
    for (logs_out, away, scene) in [(false, 290, CRYPT), (false, 330, FIELD), (true, 1, FIELD)] {
        let mut sim = realm();
        let [a, mate] = sim.populate([(0.0, 0.0); 2]);
        // The mate keeps the instance open throughout.
        sim.team_up(&[a, mate], vec![]);
        sim.send(mate, to(CRYPT), Authority::Backend).unwrap();
        sim.go(a, Destination::Scene(FIELD)).unwrap();
        sim.walk(a, 9.0, 9.0);
        sim.turn();
        sim.send(a, to(CRYPT), Authority::Backend).unwrap();
        sim.walk(a, 9.0, 9.0);
        sim.turn();
        if logs_out {
            sim.peers[a].client.log_out()
        } else {
            sim.peers[a].hung_up = true
        }
        sim.advance(secs(away));
        let again = sim.log_in(guest(a));
        assert_eq!(
            sim.answer(again).map(|it| (it.scene, it.position)),
            Ok((scene, [9.0, 0.0, 9.0]))
        );
    }
}

#[test]
fn a_phase_is_private_entered_and_left_on_the_spot_and_lasts_until_its_owner_logs_out() {
    let mut sim = realm();
    let [a, witness] = sim.populate([(5.0, 6.0); 2]);
    let dream = sim.send(a, to(DREAM), Authority::Backend).unwrap();
    assert_eq!(
        (dream.position, dream.load, sim.news(witness)),
        ([5.0, 0.0, 6.0], false, vec!["exit 0".into()])
    );
    sim.walk(a, 20.0, 6.0);
    let back = sim.go(a, Destination::Back).unwrap();
    assert_eq!((back.scene, back.position, back.load), (CITY, [20.0, 0.0, 6.0], false));
    sim.advance(secs(60));
    assert_eq!(sim.send(a, to(DREAM), Authority::Backend).unwrap().instance, dream.instance);
    sim.peers[a].client.log_out();
    sim.advance(secs(1));
    assert_eq!(sim.places(), [1]);
}

#[test]
fn a_new_scene_goes_to_the_shard_that_was_measured_to_work_least() {
    for busy in 0..2 {
        let mut sim = crate::sim(REALM);
        sim.drivers[busy].work(ms(900));
        sim.advance(secs(1));
        let peers = [1, 2, 3].map(|line| sim.log_in(guest(sim.peers.len()).line(line)));
        assert_eq!(peers.map(|peer| sim.peers[peer].shard), [Some(1 - busy); 3]);
    }
}

#[test]
fn new_rooms_go_to_the_shard_that_works_least_until_their_estimate_evens_that_out() {
    for busy in 0..2 {
        let mut sim = realm();
        sim.drivers[busy].work(ms(20));
        sim.advance(secs(1));
        let shards = [(); 8].map(|()| {
            let token: SeatToken = sim.create_room("lockstep", &[0; 10]).1[0].parse().unwrap();
            usize::from(token.address.shard)
        });
        assert!(shards[..2] == [1 - busy; 2] && shards.contains(&busy), "{shards:?}");
    }
}

#[test]
fn a_hall_is_a_whole_scene_for_two_hundred_unless_its_row_says_otherwise() {
    let mut sim = realm();
    let a = sim.hero(1, 1);
    sim.peers[a].client.transfer(Destination::Scene(HALL)).unwrap();
    sim.advance(SEND);
    assert!(matches!(sim.take(a).last(), Some(Event::Placed { interest: Interest::Whole, .. })));
    assert_eq!(
        sim.instances().find(|open| open.instance.id > InstanceId(1)).unwrap().settings.capacity,
        200
    );
}

#[test]
fn an_empty_instance_ends_after_five_minutes() {
    let mut sim = realm();
    let [a] = sim.populate([(0.0, 0.0)]);
    sim.send(a, to(CRYPT), Authority::Backend).unwrap();
    sim.go(a, Destination::Back).unwrap();
    sim.step = ms(500);
    sim.advance(secs(298));
    assert_eq!(sim.places(), [1, 0]);
    sim.advance(secs(4));
    assert_eq!((sim.places(), sim.count(|stats| stats.scenes)), (vec![1], 1));
}

#[test]
fn a_room_may_mix_zones_and_each_player_is_sent_only_its_own_seat() {
    let mut sim = realm();
    let (zones, player) = ([ZoneId(1), ZoneId(2)], PlayerId(7));
    let peers = zones.map(|zone| sim.log_in(Login::development(zone, player)));
    let seats = zones.map(|zone| Occupant { zone, player, side: 0 }).into();
    let request = RoomRequest {
        key: None,
        room_type: "lockstep".into(),
        version: None,
        seats,
        ..Default::default()
    };
    sim.try_create_room(request).unwrap();
    sim.advance(SEND);
    for (own, peer) in (0..).zip(peers) {
        let seat = |token: &str| token.parse::<SeatToken>().unwrap().address.seat.0;
        assert!(
            matches!(&sim.take(peer)[1..], [Event::Seated { token, .. }] if seat(token) == own)
        );
    }
}

#[test]
fn a_login_cannot_name_an_instance_or_a_phase() {
    let mut sim = realm();
    for scene in [CRYPT, DREAM] {
        let peer = sim.log_in(guest(0).scene(scene));
        assert_eq!((sim.answer(peer), sim.places()), (Err(Reason::NotAllowed), vec![]));
    }
}
