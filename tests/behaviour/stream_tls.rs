//! TLS handshakes: those that fail, and a storm of them.

use tickshard_client::scene::Event;

use crate::carriers::secured;
use crate::city::{City, NOTHING, SEND, guest, scene, stranger};
use crate::{ms, secs};

fn last_words(sim: &tickshard::sim::Sim, peer: usize) -> &str {
    match sim.peers[peer].events.last() {
        Some(Event::Closed { detail, .. }) => detail,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_server_with_no_certificate_or_the_wrong_one_fails_the_handshake_and_both_ends_say_why() {
    let ((mut other, _), (_, [_, _, tls, _]), mut bare) = (secured(""), secured(""), scene(""));
    for (sim, client, server) in
        [(&mut bare, "HandshakeFailure", "no `[tls]`"), (&mut other, "certificate", "alert")]
    {
        sim.options = tls.clone();
        let peer = sim.log_in(guest(0));
        assert!(last_words(sim, peer).contains(client), "{}", last_words(sim, peer));
        assert!(sim.details[0].contains(server), "{:?}", sim.details);
    }
}

#[test]
fn a_broken_handshake_or_record_closes_its_sender_alone() {
    let (mut sim, [.., tls]) = secured("");
    let mut random = fastrand::Rng::with_seed(1);
    let [neighbour] = sim.populate([(500.0, 500.0)]);
    for len in 0..200 {
        let noise = std::iter::repeat_with(|| random.u8(..)).take(len);
        stranger(&mut sim, &[0x16, 3, 1, 0, 100].into_iter().chain(noise).collect::<Vec<_>>());
    }
    sim.options = tls;
    let player = sim.log_in(guest(1));
    sim.advance(secs(1));
    sim.peers[player].up.extend([23, 3, 3, 0, 20].into_iter().chain([0; 20]));
    sim.peers[player].reads = false;
    sim.advance(secs(4));
    assert_eq!(sim.faults("stream_closed malformed") + sim.faults("stream_closed timed_out"), 201);
    assert_eq!(
        (sim.count(|stats| stats.streams), sim.news(neighbour)),
        (1, NOTHING.map(String::from).into())
    );
}

#[test]
fn a_storm_of_handshakes_is_spread_over_the_ticks_and_what_could_not_be_served_in_time_is_refused()
{
    let (mut sim, [bare, .., tls]) = secured("shards = 1\n[limits]\ntls_handshakes_per_tick = 2");
    sim.options = tls;
    (0..150).for_each(|player| _ = sim.connect(guest(player)));
    sim.options = bare;
    let plain = sim.log_in(guest(150));
    assert!(matches!(sim.peers[plain].events[0], Event::Placed { .. }));

    let answered =
        |sim: &tickshard::sim::Sim| sim.peers[..120].iter().filter(|it| it.writes > 0).count();
    while answered(&sim) < 120 {
        let before = answered(&sim);
        sim.advance(ms(32));
        assert!((1..=2).contains(&(answered(&sim) - before)));
    }
    sim.advance(SEND * 3);
    assert_eq!(
        (sim.count(|stats| stats.players), sim.faults("stream_closed overloaded")),
        (121, 30)
    );
}

#[test]
fn neither_junk_nor_hellos_from_one_address_keep_another_out() {
    let (mut sim, [bare, _, tls, _]) = secured("shards = 1\n[limits]\ntls_handshakes_per_tick = 1");
    for (options, junk) in [(bare, &[0x16, 0, 0, 0, 0][..]), (tls.clone(), &[])] {
        sim.options = options;
        for _ in 0..200 {
            let peer = sim.connect_from("192.0.2.1:1".parse().unwrap(), guest(999));
            sim.peers[peer].up.extend(junk);
            sim.peers[peer].reads = false;
        }
        sim.options = tls.clone();
        let honest = sim.connect(guest(sim.peers.len()));
        sim.advance(if junk.is_empty() { ms(1200) } else { SEND });
        assert!(matches!(sim.peers[honest].events[..], [Event::Placed { .. }, ..]));
    }
}
