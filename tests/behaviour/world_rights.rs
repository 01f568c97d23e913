//! A right is checked at every entry, and whoever loses one does not stay where it needed it.

use serde_json::json;
use tickshard::sim::RightsChange;
use tickshard::sim::{Authority, Choice, Sim, TeamId};
use tickshard_client::SceneId;
use tickshard_client::scene::{Destination, Login, Reason};

use crate::city::{City, SEND, guest};
use crate::realm::{CITY, CRYPT, DREAM, FIELD, HALL, PEAK, Realm, realm, to, who};
use crate::secs;
use crate::stream_tickets::{SECRET, ticket};

/// Where a peer was last placed since its events were taken, if it was.
fn moved_to(sim: &mut Sim, peer: usize) -> Option<SceneId> {
    sim.advance(SEND * 2);
    sim.answer(peer).ok().map(|place| place.scene)
}

/// Players 0 to 2 are a team in its copy of this scene.
fn team_in(scene: SceneId) -> Sim {
    let mut sim = realm();
    let peers = sim.populate([(0.0, 0.0); 3]);
    sim.team_up(&peers, vec![]);
    sim.backend().transfer(who(0), to(scene), true, Authority::Backend).unwrap();
    assert_eq!(peers.map(|peer| moved_to(&mut sim, peer)), [Some(scene); 3]);
    sim
}

fn lose_level(sim: &mut Sim, peer: usize) {
    sim.backend()
        .change_rights(who(peer), [RightsChange::Attribute("level".into(), None)])
        .unwrap();
}

/// A player of level 10 who has gone to the peak.
fn climber(sim: &mut Sim) -> usize {
    let peer = sim.hero(10, 1);
    sim.send(peer, to(PEAK), Authority::Backend).unwrap();
    peer
}

#[test]
fn one_who_is_taken_out_of_its_team_leaves_the_teams_instance_or_phase_and_its_mates_stay() {
    for scene in [CRYPT, DREAM] {
        let mut sim = team_in(scene);
        sim.team_up(&[0, 1], vec![]);
        assert_eq!([0, 1, 2].map(|peer| moved_to(&mut sim, peer)), [None, None, Some(CITY)]);
        sim.backend().dissolve_team(TeamId(7)).unwrap();
        assert_eq!([0, 1].map(|peer| moved_to(&mut sim, peer)), [Some(CITY); 2]);
    }
}

#[test]
fn a_login_returns_to_a_teams_instance_only_for_one_who_is_still_in_the_team() {
    for is_kicked_first in [false, true] {
        let mut sim = team_in(CRYPT);
        if !is_kicked_first {
            sim.team_up(&[0, 1], vec![]);
        }
        [1, 2].into_iter().for_each(|peer| sim.backend().kick(who(peer), "", None));
        sim.advance(SEND);
        sim.team_up(&[0, 1], vec![]);
        let again = [1, 2].map(|player| sim.log_in(guest(player)));
        assert_eq!(again.map(|peer| moved_to(&mut sim, peer)), [Some(CRYPT), Some(CITY)]);
    }
}

#[test]
fn a_member_or_a_guest_who_is_one_no_longer_leaves_the_guilds_scene() {
    let mut sim = realm();
    let [member, visitor, sent] = [1, 2, 3].map(|guild| sim.hero(1, guild));
    sim.backend().change_rights(who(visitor), [RightsChange::GuestOf(vec![1])]).unwrap();
    for peer in [member, visitor] {
        sim.go(peer, Destination::Guild(HALL, 1)).unwrap();
    }
    let hall = Some(Choice { guild: Some(1), ..to(HALL).unwrap() });
    sim.send(sent, hall, Authority::Backend).unwrap();

    for peer in [member, visitor, sent] {
        sim.backend()
            .change_rights(
                who(peer),
                [RightsChange::Guild(None), RightsChange::GuestOf(Vec::new())],
            )
            .unwrap();
    }
    let moves = [member, visitor, sent].map(|peer| moved_to(&mut sim, peer));
    assert_eq!(moves, [Some(CITY), Some(CITY), None], "the backend's word needs no guild");
}

#[test]
fn one_who_no_longer_meets_a_scenes_conditions_leaves_it_also_in_mid_transfer() {
    for is_under_way in [false, true] {
        let mut sim = realm();
        let peer = sim.hero(10, 1);
        sim.backend().transfer(who(peer), to(PEAK), false, Authority::Backend).unwrap();
        if !is_under_way {
            sim.advance(SEND);
        }
        lose_level(&mut sim, peer);
        assert_eq!(moved_to(&mut sim, peer), Some(CITY));
        assert_eq!(sim.places().iter().sum::<usize>(), 1);
    }
}

#[test]
fn the_way_back_does_not_lead_to_a_scene_whose_conditions_are_no_longer_met() {
    let mut sim = realm();
    let peer = climber(&mut sim);
    sim.go(peer, Destination::Scene(HALL)).unwrap();
    lose_level(&mut sim, peer);
    assert_eq!(sim.go(peer, Destination::Back).map(|place| place.scene), Ok(CITY));
}

#[test]
fn a_login_returns_to_its_last_main_scene_only_with_a_ticket_that_meets_its_conditions() {
    for (level, named, expected) in [
        (10, SceneId(0), Ok(PEAK)),
        (9, SceneId(0), Ok(CITY)),
        (9, PEAK, Err(Reason::Condition)),
        (9, FIELD, Ok(FIELD)),
    ] {
        let mut sim = realm();
        let peer = climber(&mut sim);
        sim.peers[peer].client.log_out();
        sim.advance(secs(1));
        let claims = json!({ "sub": peer.to_string(), "attrs": { "level": level } });
        let again = sim.log_in(Login::ticket(ticket(SECRET, claims)).scene(named));
        assert_eq!(sim.answer(again).map(|place| place.scene), expected);
    }
}

#[test]
fn one_who_loses_its_team_on_its_way_out_is_not_sent_back_into_the_teams_instance() {
    let mut sim = team_in(CRYPT);
    let teams = sim.settled_in(who(2));
    sim.backend().transfer(who(2), None, false, Authority::Backend).unwrap();
    sim.team_up(&[0, 1], vec![]);
    sim.backend().transfer(who(2), to(CRYPT), false, Authority::Forced).unwrap();
    assert_eq!(moved_to(&mut sim, 2), Some(CRYPT));
    assert_ne!(sim.settled_in(who(2)), teams);
}
