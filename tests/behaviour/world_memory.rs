//! What is stored of players: where they were last, and the events of their comings and goings.

use tickshard::sim::{EventKind, Identity, Sim};
use tickshard_client::scene::{Destination, Event, Reason};
use tickshard_client::{PlayerId, SceneId, ZoneId};

use crate::city::{City, SEND, guest, scene};
use crate::{ms, secs};

fn stored_x(sim: &Sim, player: usize) -> Option<i32> {
    let identity = Identity { zone: ZoneId(1), player: PlayerId(player as u64) };
    sim.store.positions.get(&identity).map(|spot| spot.pose.position.x / 100)
}

#[test]
fn a_position_is_stored_every_30_s_and_at_the_logout_and_the_next_server_goes_by_it() {
    let mut sim = scene("");
    let peers: [_; 40] = sim.populate([(7.0, 0.0); 40]);
    sim.advance(secs(30));
    assert_eq!(peers.map(|peer| stored_x(&sim, peer)), [Some(7); 40]);
    sim.walk(0, 9.0, 0.0);
    sim.peers[0].client.log_out();
    sim.advance(ms(200));

    let mut next = scene("");
    next.store.positions = sim.store.positions;
    let peer = next.log_in(guest(0));
    assert!(matches!(next.take(peer)[0], Event::Placed { position: [9.0, 0.0, 0.0], .. }));
}

#[test]
fn a_login_waits_for_a_slow_store_and_is_refused_sooner_than_put_in_the_wrong_place() {
    for (hang, news) in [(2, "line 1"), (60, "refused Overloaded")] {
        let mut sim = scene("");
        sim.store.hangs_until = sim.now + secs(hang);
        let peer = sim.log_in(guest(0));
        assert!(sim.news(peer).is_empty());
        sim.advance(ms(4500));
        assert_eq!(sim.news(peer), [news]);
    }
}

#[test]
fn events_keep_their_order_through_a_failing_store_and_players_notice_nothing() {
    use EventKind::{PlayerEntered, PlayerLogin, PlayerLogout};
    let mut sim = scene("");
    sim.store.fails_until = sim.now + secs(5);
    let [peer] = sim.populate([(3.0, 0.0)]);
    sim.peers[peer].client.transfer(Destination::Line(SceneId(1), 2)).unwrap();
    sim.advance(SEND * 2);
    sim.peers[peer].client.log_out();
    sim.advance(secs(2));
    assert_eq!((sim.closed(peer), sim.store.events.len()), (Some(Reason::LoggedOut), 0));
    sim.advance(secs(4));
    let kinds: Vec<_> = sim.store.events.iter().map(|event| event.0).collect();
    assert_eq!(kinds, [PlayerLogin, PlayerEntered, PlayerEntered, PlayerLogout]);
    assert!(stored_x(&sim, peer).is_some());
}

#[test]
fn only_the_kinds_of_event_that_the_config_lists_are_stored() {
    let mut sim = crate::sim("[store]\nevents = ['player.login']");
    sim.populate([(0.0, 0.0)]);
    assert!(matches!(sim.store.events[..], [(EventKind::PlayerLogin, _)]));
}
