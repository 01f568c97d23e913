//! Bad input closes its sender alone, with a reason, is counted, and cannot flood the log.

use tickshard::sim::Sim;
use tickshard_client::scene::{Event, Reason};
use tickshard_proto::wire::{self, client_message::Body};

use crate::city::{City, NOTHING, SEND, guest, scene, stranger};
use crate::secs;

#[test]
fn a_stream_that_opens_wrongly_is_told_what_is_wrong() {
    let mut sim = scene("");
    for (bytes, expected, words) in [
        (&b"POST / HTTP/1.1\r\n"[..], Reason::Malformed, "opens with"),
        (b"TKS\x09", Reason::UnsupportedVersion, "version 9, and the server 1"),
        (b"TKS\x01\x81\x40", Reason::TooLarge, "8192 bytes"),
        (b"TKS\x01\xff\xff\xff", Reason::TooLarge, "8192 bytes"),
        (b"TKS\x01\x02\x0a\x05", Reason::Malformed, "decode"),
        (b"TKS\x01\x04\x0a\x02\x12\x00", Reason::Malformed, "begins with a login"),
    ] {
        let peer = stranger(&mut sim, bytes);
        sim.advance(SEND);
        let told = sim.take(peer);
        let right = matches!(&told[..], [Event::Closed { reason, detail, .. }] if *reason == expected && detail.contains(words));
        assert!(right, "{bytes:?}: {told:?}");
    }
}

#[test]
fn a_player_that_breaks_the_protocol_or_a_limit_is_closed_and_its_neighbour_sees_only_an_exit() {
    let large_post =
        || Body::Post(wire::Post { data: vec![0; 60_000].into(), ..Default::default() });
    for (bytes, bodies, expected) in [
        (&b"\x03\xff\xff\xff"[..], vec![], "malformed"),
        (b"\x81\x80\x04", vec![], "too_large"),
        (b"", vec![Body::Login(wire::Login::default())], "malformed"),
        (&[0; 1300], vec![], "rate_limited"),
        (b"", vec![Body::Ready(wire::Ready::default()); 1300], "rate_limited"),
        (b"", vec![large_post(); 12], "rate_limited"),
    ] {
        let mut sim = scene("");
        let [neighbour, culprit] = sim.populate([(0.0, 0.0); 2]);
        sim.peers[culprit].up.extend(bytes);
        bodies.into_iter().for_each(|body| sim.send_raw(culprit, vec![body]));
        sim.advance(secs(3));
        assert!(sim.closed(culprit).is_some() && !sim.peers[culprit].is_connected());
        assert_eq!(sim.faults(&format!("stream_closed {expected}")), 1, "{:?}", sim.log);
        assert_eq!(sim.news(neighbour), ["exit 1"]);
    }
}

#[test]
fn a_message_of_an_unknown_kind_is_skipped() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    sim.peers[a].up.extend(b"\x05\x0a\x03\x9a\x06\x00");
    sim.advance(SEND);
    assert_eq!(sim.news(a), NOTHING);
}

#[test]
fn one_address_may_have_only_so_many_streams_that_are_not_logged_in() {
    let mut sim = crate::sim("shards = 1\n[limits]\npending_streams_per_address = 3");
    let connect = |sim: &mut Sim, address: &str, logs_in| {
        let peer = sim.connect_from(address.parse().unwrap(), guest(sim.peers.len()));
        sim.peers[peer].delivers = logs_in;
        sim.advance(SEND);
        sim.closed(peer)
    };
    // Any number of players can come through one carrier's address.
    assert!((0..10).all(|_| connect(&mut sim, "[2001:db8::1]:1", true).is_none()));
    assert!((0..3).all(|_| connect(&mut sim, "[2001:db8::1]:1", false).is_none()));
    assert_eq!(connect(&mut sim, "[2001:db8::2]:1", true), Some(Reason::RateLimited));
    assert_eq!(connect(&mut sim, "[2001:db8:1::1]:1", true), None);
    sim.advance(secs(8));
    assert_eq!(connect(&mut sim, "[2001:db8::2]:1", true), None);
}

#[test]
fn random_bytes_harm_nobody_and_every_fault_is_counted_but_few_are_logged() {
    let (mut sim, mut random) = (scene(""), fastrand::Rng::with_seed(1));
    let [a] = sim.populate([(500.0, 500.0)]);
    for _ in 0..1000 {
        let noise = std::iter::repeat_with(|| random.u8(..)).take(40);
        stranger(&mut sim, &b"TKS\x01\x28".iter().copied().chain(noise).collect::<Vec<_>>());
    }
    sim.advance(secs(8));
    assert_eq!(sim.faults("stream_closed malformed") + sim.faults("stream_closed timed_out"), 1000);
    assert!((1..=2 * 40).contains(&sim.log.len()), "{}", sim.log.len());
    assert_eq!((sim.news(a).len(), sim.count(|stats| stats.streams)), (0, 1));
}
