//! TLS: who must use it, handshakes that fail, and a storm of them.

use tickshard::sim::Tcp;
use tickshard_client::RoomClient;
use tickshard_client::lockstep;
use tickshard_client::scene::Event;

use crate::carriers::{certified, secured};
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

#[test]
fn with_a_certificate_a_stream_from_beyond_loopback_needs_tls_also_through_a_proxy() {
    let (mut sim, kinds) = certified("proxies = ['127.0.0.9', '192.0.2.9']");
    let naming = |client: &str| format!("PROXY TCP4 {client} 192.0.2.200 5000 7400\r\n");
    for (from, header, is_local) in [
        ("192.0.2.1:1", String::new(), false),
        ("127.0.0.1:1", String::new(), true),
        ("[::ffff:127.0.0.1]:1", String::new(), true),
        ("127.0.0.9:1", naming("198.51.100.1"), false),
        ("192.0.2.9:1", naming("127.0.0.1"), false),
        ("127.0.0.9:1", naming("127.0.0.1"), true),
    ] {
        for (kind, has_tls) in kinds.iter().zip([false, false, true, true]) {
            sim.options = kind.clone();
            let peer = sim.connect_from(from.parse().unwrap(), guest(sim.peers.len()));
            sim.peers[peer].up.extend(header.bytes());
            sim.advance(SEND * 2);
            if has_tls || is_local {
                assert!(matches!(sim.peers[peer].events[0], Event::Placed { .. }), "{from}");
            } else {
                assert_eq!(sim.peers[peer].events.len(), 1, "{from} {header}");
                assert!(last_words(&sim, peer).contains("`tls.elsewhere = true`"));
            }
        }
    }
}

#[test]
fn with_a_certificate_a_link_on_a_stream_needs_tls_too() {
    let (mut sim, [bare, _, tls, _]) = certified("");
    let (_, tokens) = sim.create_room("lockstep", &[0, 1]);
    let phones = [(&tokens[0], bare), (&tokens[1], tls)].map(|(token, options)| {
        let phone = sim.join(token);
        sim.lockstep_peers[phone].tcp = Some(Tcp::new(options));
        sim.lockstep_peers[phone].client.stream().unwrap().choose();
        phone
    });
    sim.advance(secs(20));
    let [refused, joined] = phones.map(|phone| sim.lockstep_peers[phone].events.first());
    assert!(format!("{refused:?}").contains("`tls.elsewhere = true`"), "{refused:?}");
    assert!(matches!(joined, Some(lockstep::Event::Joined { .. })));
}

#[test]
fn a_health_check_is_answered_with_and_without_tls_and_counts_as_no_fault() {
    let (mut sim, [bare, _, tls, _]) = certified("proxies = '192.0.2.9'");
    for (options, from, header) in [
        (&bare, "192.0.2.1:1", ""),
        (&tls, "192.0.2.1:1", ""),
        (&bare, "192.0.2.9:1", "PROXY UNKNOWN\r\n"),
    ] {
        for (request, body) in [
            ("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n", "ok\n"),
            ("GET /game/healthz?n=1 HTTP/1.0\r\n\r\n", "ok\n"),
            ("HEAD /healthz HTTP/1.1\r\nHost: a\r\n\r\n", ""),
        ] {
            sim.options = options.clone();
            let peer = sim.connect_from(from.parse().unwrap(), guest(0));
            sim.peers[peer].up.extend(header.bytes());
            // Only the connection runs, so the answer stays unread.
            sim.peers[peer].runs = false;
            sim.advance(SEND);
            assert_eq!(sim.peers[peer].send(request.as_bytes()), request.len());
            sim.advance(SEND);
            let answer = String::from_utf8_lossy(&sim.peers[peer].unread);
            assert!(answer.starts_with("HTTP/1.1 200 OK\r\n"), "{request}: {answer}");
            assert_eq!(answer.split_once("\r\n\r\n").unwrap().1, body);
            assert!(!sim.peers[peer].is_connected());
        }
    }
    // A check that only connects.
    let peer = stranger(&mut sim, b"");
    sim.peers[peer].hung_up = true;
    sim.advance(secs(1));
    assert_eq!(sim.count(|stats| stats.faults.values().sum()), 0);
}

#[test]
fn what_a_client_sends_after_its_stream_was_closed_harms_nothing() {
    let (mut sim, [_, _, tls, websocket_in_tls]) = secured("");
    for options in [tls, websocket_in_tls] {
        sim.options = options;
        let [peer] = sim.populate([(0.0, 0.0)]);
        sim.peers[peer].reads = false;
        sim.backend().kick(crate::realm::who(peer), "out", None);
        sim.advance(SEND);
        sim.peers[peer].up.extend([23, 3, 3, 0, 20].into_iter().chain([0; 20]));
        sim.advance(secs(3));
        assert_eq!(sim.count(|stats| stats.streams), 0);
    }
}
