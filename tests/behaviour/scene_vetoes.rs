//! Nothing gets a player round its scene's rules: not a login that names another scene, nor their failure.

use tickshard::rules::SceneId;
use tickshard::sim::{Authority, Choice, Sim};
use tickshard_client::scene::{Destination, Event, Reason};

use crate::city::{City, SEND, guest};
use crate::realm::{Realm, who};
use crate::scene_rules::scripted;

const FIELD: SceneId = SceneId(4);

/// The scenes in which a client has been placed since its events were last taken.
fn placements(sim: &mut Sim, peer: usize) -> Vec<u32> {
    let scene = |event| if let Event::Placed { scene, .. } = event { Some(scene.0) } else { None };
    sim.take(peer).into_iter().filter_map(scene).collect()
}

#[test]
fn a_login_that_names_another_scene_is_put_to_the_rules_of_the_one_that_the_player_was_in() {
    for has_played in [true, false] {
        let (mut sim, script) = scripted("");
        if has_played {
            sim.populate([(3.0, 4.0)]);
        }
        script.with(|script| script.keeps_players = true);
        let kept = sim.log_in(guest(0).scene(FIELD));
        let events = sim.take(kept);
        let [Event::Placed { scene, position, .. }, Event::TransferRefused { reason, .. }] =
            events[..]
        else {
            panic!("{events:?}")
        };
        assert_eq!((scene, reason), (SceneId(1), Reason::Vetoed));
        assert_eq!(position == [3.0, 0.0, 4.0], has_played);

        script.with(|script| script.keeps_players = false);
        let let_go = sim.log_in(guest(0).scene(FIELD));
        assert_eq!(
            placements(&mut sim, let_go),
            [4],
            "its client hears only of where it asked to be"
        );
        assert_eq!(sim.places().iter().sum::<usize>(), 1);
    }
}

#[test]
fn a_login_does_not_get_out_of_an_instance_whose_rules_keep_the_player() {
    let (mut sim, script) = scripted("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let crypt = Some(Choice { scene: SceneId(3), ..Default::default() });
    sim.send(a, crypt, Authority::Backend).unwrap();
    script.with(|script| script.keeps_players = true);
    let again = sim.log_in(guest(a).scene(SceneId(1)));
    assert_eq!(placements(&mut sim, again), [3]);
}

#[test]
fn rules_that_panic_over_a_transfer_let_nobody_through() {
    for as_team in [false, true] {
        let (mut sim, script) = scripted("");
        let peers = sim.populate([(0.0, 0.0); 2]);
        sim.team_up(&peers, vec![]);
        script.with(|script| script.panics_on_transfer = true);
        if as_team {
            sim.peers[0].client.transfer_team(Destination::Scene(FIELD)).unwrap();
        } else {
            // The second is asked about when the rules have gone, and the scene is not yet closed.
            sim.peers
                .iter_mut()
                .for_each(|peer| peer.client.transfer(Destination::Scene(FIELD)).unwrap());
        }
        sim.advance(SEND * 2);
        assert_eq!(peers.map(|peer| placements(&mut sim, peer)), [[1], [1]]);
        assert_eq!(sim.places().iter().sum::<usize>(), 2);
    }
}

#[test]
fn one_who_is_vetoed_just_as_its_scene_closes_goes_home_and_not_where_it_asked() {
    let (mut sim, script) = scripted("");
    let [a] = sim.populate([(0.0, 0.0)]);
    script.with(|script| script.keeps_players = true);
    let source = sim.settled_in(who(a)).unwrap();
    let field = Some(Choice { scene: FIELD, ..Default::default() });
    sim.backend().transfer(who(a), field, false, Authority::Backend).unwrap();
    sim.backend().close_instance(source).unwrap();
    sim.advance(SEND * 2);
    assert_eq!(placements(&mut sim, a), [1]);
    assert_ne!(sim.settled_in(who(a)), Some(source));
}

#[test]
fn what_rules_tell_a_player_who_only_passes_through_reaches_it_in_the_next_scene() {
    let (mut sim, script) = scripted("");
    script.with(|script| script.welcomes = true);
    let peer = sim.log_in(guest(0).scene(FIELD));
    sim.advance(SEND);
    let events = sim.take(peer);
    assert!(
        matches!(events[..], [Event::Placed { scene: FIELD, .. }, Event::Message { kind: 7, .. }]),
        "{events:?}"
    );
}

#[test]
fn a_first_scene_that_a_player_may_not_enter_has_no_say_in_its_login() {
    let (mut sim, _) = scripted("requires = 'level >= 5'");
    let peer = sim.log_in(guest(0).scene(FIELD));
    assert_eq!(placements(&mut sim, peer), [4]);
}
