//! Each cause of a transfer, its checks, and where it lands.

use tickshard::sim::RightsChange;
use tickshard::sim::{Authority, Choice};
use tickshard_client::SceneId;
use tickshard_client::scene::{Attribute, Destination, Event, Motion, Profile, Reason};
use tickshard_proto::moves::Point;

use crate::city::{City, NOTHING, SEND, guest};
use crate::realm::{CITY, CRYPT, FIELD, HALL, PEAK, REALM, Realm, realm, to, who};
use crate::secs;

#[test]
fn a_portal_takes_only_a_player_who_stands_at_it_and_those_who_saw_it_get_an_exit() {
    let mut sim = realm();
    let [a, witness] = sim.populate([(44.0, 0.0); 2]);
    assert_eq!(sim.go(a, Destination::Portal(1)), Err(Reason::OutOfReach));
    assert_eq!(sim.go(a, Destination::Portal(9)), Err(Reason::NotFound));
    sim.walk(a, 46.0, 0.0);
    let place = sim.go(a, Destination::Portal(1)).unwrap();
    assert_eq!((place.scene, place.facing, place.load), (FIELD, 90.0, true));
    assert!((place.position[0] + 40.0).hypot(place.position[2] + 40.0) <= 5.01);
    assert_eq!(sim.news(witness).last().unwrap(), "exit 0");
    assert_eq!(
        sim.go(a, Destination::Portal(3)),
        Err(Reason::NotFound),
        "it belongs to another scene"
    );
}

#[test]
fn a_spawn_is_scattered_inside_the_bounds_and_an_explicit_position_is_exact() {
    let mut sim = realm();
    let [a] = sim.populate([(700.0, 0.0)]);
    let origin =
        Some(Choice { position: Some(Point { x: 0, y: 0, z: -100 }), ..to(CITY).unwrap() });
    let mut spots = Vec::new();
    for _ in 0..20 {
        sim.peers[a].client.report(&Motion::moving([1.0; 3], 45.0)).unwrap();
        let place = sim.go(a, Destination::Portal(3)).unwrap();
        let [x, _, z] = place.position;
        assert!((x - 100.0).hypot(z) <= 5.01 && x <= 102.0 && place.facing == 45.0, "{place:?}");
        spots.push(z);
        let back = sim.send(a, origin.clone(), Authority::Backend).unwrap();
        assert_eq!((back.position, back.facing), ([0.0, 0.0, -1.0], 45.0));
    }
    spots.dedup();
    assert!(spots.len() > 15 && spots.iter().any(|&z| z < -2.0) && spots.iter().any(|&z| z > 2.0));
}

#[test]
fn an_npc_that_sends_a_player_within_its_scene_is_a_jump_with_no_reload_and_no_second_place() {
    let mut sim = realm();
    let [a, here, there] = sim.populate([(0.0, 0.0), (0.0, 0.0), (900.0, 0.0)]);
    sim.peers[a].client.transfer(Destination::Portal(2)).unwrap();
    sim.turn();
    sim.walk(a, 1.0, 1.0);
    sim.advance(SEND * 2);
    assert_eq!(sim.news(a), ["jump", "leave 1", "appear 2"]);
    assert_eq!(
        (sim.news(here).pop().unwrap(), sim.news(there)),
        ("leave 0".into(), vec!["appear 0".into()])
    );
    assert_eq!(sim.places(), [3]);
}

#[test]
fn a_change_of_line_keeps_the_position_and_loads_nothing() {
    let mut sim = realm();
    let [a] = sim.populate([(-70.0, 8.0)]);
    let place = sim.go(a, Destination::Line(CITY, 4)).unwrap();
    assert_eq!((place.line, place.position, place.load), (4, [-70.0, 0.0, 8.0], false));
    assert_eq!(sim.go(a, Destination::Line(CITY, 101)), Err(Reason::NotFound));
    assert_eq!(sim.go(a, Destination::Scene(SceneId(99))), Err(Reason::NotFound));
    assert_eq!(sim.go(a, Destination::Scene(CRYPT)), Err(Reason::NotAllowed));
    assert_eq!(sim.go(a, Destination::Back), Err(Reason::NotAllowed));
}

#[test]
fn a_cast_is_waited_out_and_moving_cancels_it() {
    let mut sim = realm();
    let a = sim.hero(10, 1);
    sim.take(a);
    sim.peers[a].client.transfer(Destination::Scene(PEAK)).unwrap();
    sim.advance(secs(1));
    assert!(matches!(sim.take(a)[..], [Event::Casting { duration, .. }] if duration == secs(2)));
    assert_eq!(sim.go(a, Destination::Scene(FIELD)), Err(Reason::Busy));
    sim.walk(a, 1.0, 0.0);
    sim.advance(secs(3));
    assert_eq!(sim.answer(a), Err(Reason::Cancelled));

    assert_eq!(sim.go(a, Destination::Scene(PEAK)), Err(Reason::Unknown), "no answer yet");
    sim.peers[a].client.report(&Motion::stopped([1.0, 0.0, 0.0], 180.0)).unwrap();
    sim.advance(secs(2));
    assert_eq!(sim.answer(a).unwrap().scene, PEAK, "turning on the spot is no move");
}

#[test]
fn setting_out_on_a_path_cancels_a_cast() {
    let mut sim = realm();
    let a = sim.hero(10, 1);
    sim.take(a);
    assert_eq!(sim.go(a, Destination::Scene(PEAK)), Err(Reason::Unknown), "no answer yet");
    let setting_out = Motion::moving([0.0; 3], 0.0).along(vec![[50.0, 0.0, 0.0]], 5.0);
    sim.peers[a].client.report(&setting_out).unwrap();
    sim.advance(secs(3));
    assert_eq!(sim.answer(a), Err(Reason::Cancelled));
}

#[test]
fn a_condition_counts_only_what_is_signed_and_a_forced_transfer_skips_it_and_the_cast() {
    let mut sim = realm();
    let low = sim.hero(9, 1);
    let liar =
        sim.log_in(guest(1).profile(Profile::default().with("level", Attribute::Integer(99))));
    let direct = sim.log_in(guest(2).scene(PEAK));
    assert_eq!(
        [low, liar].map(|peer| sim.go(peer, Destination::Scene(PEAK))),
        [Err(Reason::Condition); 2]
    );
    assert_eq!(sim.answer(direct), Err(Reason::Condition));
    assert_eq!(sim.send(low, to(PEAK), Authority::Backend), Err(Reason::Condition));
    assert_eq!(sim.send(low, to(PEAK), Authority::Forced).unwrap().scene, PEAK);
}

#[test]
fn of_fifty_who_ask_at_once_for_a_line_with_three_places_the_rest_stay_where_they_are() {
    let mut sim = realm();
    let peers = sim.populate([(0.0, 0.0); 50]);
    peers
        .iter()
        .for_each(|&it| sim.peers[it].client.transfer(Destination::Line(FIELD, 1)).unwrap());
    sim.advance(SEND);
    assert_eq!(
        peers.map(|it| sim.answer(it)).iter().filter(|it| **it == Err(Reason::Full)).count(),
        47
    );
    assert_eq!(sim.places(), [47, 3]);
}

#[test]
fn reports_and_a_ready_for_the_old_scene_do_nothing_in_the_new_one() {
    let mut sim = realm();
    let [a, _] = sim.populate([(0.0, 0.0); 2]);
    let host = sim.log_in(guest(2).scene(FIELD));
    sim.peers[a].gets_ready = false;
    sim.peers[a].client.transfer(Destination::Scene(FIELD)).unwrap();
    for _ in 0..4 {
        sim.peers[a].client.ready();
        sim.walk(a, 0.0, 0.0);
        sim.turn();
    }
    sim.advance(SEND * 2);
    assert_eq!(sim.news(host), ["line 1", "enter 0"]);
    assert_eq!(sim.news(a).last().unwrap(), "line 1");
    sim.peers[a].client.ready();
    sim.advance(SEND);
    assert_eq!(
        (sim.news(a), sim.news(host)),
        (vec!["appear 2".to_owned()], NOTHING.map(String::from).to_vec())
    );
}

#[test]
fn a_forced_transfer_or_a_lost_stream_ends_a_cast_for_good() {
    for forced in [true, false] {
        let mut sim = realm();
        let a = sim.hero(10, 1);
        sim.take(a);
        assert_eq!(sim.go(a, Destination::Scene(PEAK)), Err(Reason::Unknown), "no answer yet");
        if forced {
            sim.backend().transfer(who(a), to(CITY), false, Authority::Forced).unwrap();
        } else {
            sim.peers[a].cut(sim.now, false);
        }
        sim.advance(secs(3));
        assert_eq!(sim.places(), [1]);
    }
}

#[test]
fn a_spawn_has_its_own_facing_and_going_back_or_logging_in_restores_the_players() {
    let mut sim = crate::sim(&REALM.replace("'instance'", "'instance', spawn_facing = 200"));
    let [a] = sim.populate([(0.0, 0.0)]);
    sim.peers[a].client.report(&Motion::stopped([1.0; 3], 135.0)).unwrap();
    sim.turn();
    assert_eq!(sim.send(a, to(CRYPT), Authority::Backend).unwrap().facing, 200.0);
    assert_eq!(sim.go(a, Destination::Back).unwrap().facing, 135.0);
    sim.send(a, to(CRYPT), Authority::Backend).unwrap();
    sim.peers[a].client.log_out();
    sim.advance(SEND);
    let again = sim.log_in(guest(a));
    assert_eq!(sim.answer(again).unwrap().facing, 135.0);
}

#[test]
fn a_portal_leads_to_any_line_with_room_and_within_its_scene_keeps_the_line() {
    let mut sim = realm();
    let a = sim.log_in(guest(0).line(7));
    assert_eq!(sim.go(a, Destination::Portal(3)).map(|it| (it.scene, it.line)), Ok((FIELD, 1)));
    let b = sim.log_in(guest(1).line(7));
    sim.walk(b, 0.0, 0.0);
    assert_eq!(sim.go(b, Destination::Portal(2)).map(|it| (it.scene, it.line)), Ok((CITY, 7)));
}

#[test]
fn a_condition_is_met_by_a_number_of_any_type_and_a_flag_counts_as_one() {
    for (level, is_met) in [
        (Attribute::Number(0.9), false),
        (Attribute::Flag(false), false),
        (Attribute::Text("1".into()), false),
        (Attribute::Number(1.5), true),
        (Attribute::Flag(true), true),
    ] {
        let mut sim = crate::sim(&REALM.replace("level >= 10", "level >= 1"));
        let [a] = sim.populate([(0.0, 0.0)]);
        let signed = RightsChange::Attribute("level".into(), Some(level.clone()));
        sim.backend().change_rights(who(a), [signed]).unwrap();
        assert_eq!(sim.send(a, to(PEAK), Authority::Backend).is_ok(), is_met, "{level:?}");
    }
}

#[test]
fn a_condition_is_not_asked_again_for_a_change_of_line_or_the_way_back() {
    let mut sim = realm();
    let [leader, mate] = [(); 2].map(|()| sim.hero(1, 1));
    sim.team_up(&[leader, mate], vec![]);
    sim.backend().transfer(who(leader), to(PEAK), true, Authority::Forced).unwrap();
    sim.advance(SEND * 2);
    for (to, scene) in [
        (Destination::Line(PEAK, 2), PEAK),
        (Destination::Scene(HALL), HALL),
        (Destination::Back, PEAK),
    ] {
        sim.peers[leader].client.transfer_team(to).unwrap();
        sim.advance(secs(3));
        assert_eq!([leader, mate].map(|it| sim.answer(it).map(|it| it.scene)), [Ok(scene); 2]);
    }
}

#[test]
fn a_second_request_is_refused_while_the_first_is_asked_or_cast_and_the_first_goes_on() {
    for pause in [secs(0), SEND] {
        let mut sim = realm();
        let a = sim.hero(10, 1);
        sim.peers[a].client.transfer(Destination::Scene(PEAK)).unwrap();
        sim.advance(pause);
        assert_eq!(sim.go(a, Destination::Scene(FIELD)), Err(Reason::Busy));
        sim.advance(secs(3));
        assert_eq!(sim.answer(a).unwrap().scene, PEAK);
    }
}

#[test]
fn a_login_that_names_a_scene_with_a_cast_time_waits_it_out_where_the_player_was() {
    use crate::stream_tickets::{SECRET, ticket};
    let mut sim = realm();
    sim.hero(10, 1);
    let claims = serde_json::json!({ "sub": "0", "attrs": { "level": 10 } });
    let again =
        sim.log_in(tickshard_client::scene::Login::ticket(ticket(SECRET, claims)).scene(PEAK));
    let events = sim.take(again);
    assert!(
        matches!(events[..], [Event::Placed { scene: CITY, .. }, Event::Casting { .. }]),
        "{events:?}"
    );
    sim.advance(secs(2));
    assert_eq!(sim.answer(again).map(|place| place.scene), Ok(PEAK));
}
