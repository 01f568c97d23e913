//! Profiles: when they travel, and what a client cannot change.

use serde_json::json;
use tickshard::sim::RightsChange;
use tickshard_client::scene::{Attribute, Event, Login, Profile};
use tickshard_proto::wire;

use crate::city::{City, NOTHING, SEND, guest, scene};
use crate::realm::who;
use crate::stream_tickets::{SECRET, ticket};

#[test]
fn a_profile_travels_with_an_enter_and_with_a_change_but_not_with_a_move() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let first = Profile::named("李白").with("level", Attribute::Integer(3));
    let b = sim.log_in(guest(1).profile(first.clone()));
    assert!(matches!(&sim.take(a)[..], [Event::Appeared { profile, .. }] if *profile == first));

    let second = first.with("scale", Attribute::Number(1.5)).with("vip", Attribute::Flag(true));
    sim.peers[b].client.set_profile(second.clone()).unwrap();
    sim.advance(SEND);
    assert!(
        matches!(&sim.take(a)[..], [Event::ProfileChanged { profile, .. }] if *profile == second)
    );

    sim.peers[b].client.set_profile(second).unwrap();
    sim.walk(b, 1.0, 1.0);
    sim.advance(SEND);
    assert_eq!(sim.news(a), ["move 1"]);
}

#[test]
fn what_the_ticket_signed_cannot_be_changed_or_removed() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let signed = ticket(SECRET, json!({ "sub": "1", "name": "Ada", "attrs": { "level": 12 } }));
    let level = |level| Profile::default().with("level", Attribute::Integer(level));
    let b = sim.log_in(Login::ticket(signed).profile(level(99)));
    let expected = Profile::named("Ada").with("level", Attribute::Integer(12));
    assert!(matches!(&sim.take(a)[..], [Event::Appeared { profile, .. }] if *profile == expected));
    sim.take(b);

    for cheat in [level(99), Profile::named("GM")] {
        sim.peers[b].client.set_profile(cheat).unwrap();
        sim.advance(SEND);
        assert_eq!(sim.news(b), ["refused Signed"]);
        assert_eq!(sim.news(a), NOTHING);
    }

    let hat = Attribute::Text("red".into());
    sim.peers[b].client.set_profile(Profile::default().with("hat", hat.clone())).unwrap();
    sim.advance(SEND);
    let expected = expected.with("hat", hat);
    assert!(
        matches!(&sim.take(a)[..], [Event::ProfileChanged { profile, .. }] if *profile == expected)
    );
}

#[test]
fn a_profile_over_one_kib_is_refused() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let large = wire::Profile { name: "x".repeat(1024), ..Default::default() };
    sim.send_raw(a, vec![wire::client_message::Body::Profile(large.clone())]);
    let b = sim.log_in(guest(1).profile(large.into()));
    assert_eq!([sim.news(a), sim.news(b)], [["refused TooLarge"]; 2]);
}

#[test]
fn more_full_profiles_than_a_send_buffer_holds_reach_a_newcomer_over_several_sends() {
    let mut sim = scene("interest = 'whole'\n[limits]\nsend_buffer_kib = 64");
    for player in 0..200 {
        sim.connect(guest(player).profile(Profile::named("x".repeat(1020))));
    }
    sim.advance(crate::secs(2));
    assert!((0..200).all(|peer| sim.news(peer).len() == 1 + 199));
}

#[test]
fn more_changed_profiles_than_a_send_holds_all_arrive_and_hold_up_no_move() {
    let mut sim = scene("interest = 'whole'");
    let [viewer, others @ .., walker] = sim.populate([(0.0, 0.0); 102]);
    for peer in others {
        sim.peers[peer].client.set_profile(Profile::named("x".repeat(1020))).unwrap();
    }
    let stop = tickshard_client::scene::Motion::stopped([1.0; 3], 0.0);
    sim.peers[walker].client.report(&stop).unwrap();
    sim.advance(SEND);
    let first = sim.news(viewer);
    assert!(first.len() < 70 && first.contains(&format!("stop {walker}")), "{first:?}");
    sim.advance(SEND * 4);
    assert_eq!(first.len() + sim.news(viewer).len(), 101);
}

#[test]
fn what_the_backend_set_cannot_be_changed_until_it_takes_it_back() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let rank = |rank| Profile::default().with("rank", Attribute::Integer(rank));
    for (set, answer) in [(Some(Attribute::Integer(3)), "refused Signed"), (None, "")] {
        sim.backend().change_rights(who(a), [RightsChange::Attribute("rank".into(), set)]).unwrap();
        sim.peers[a].client.set_profile(rank(99)).unwrap();
        sim.advance(SEND);
        assert_eq!(sim.news(a).concat(), answer);
    }
}
