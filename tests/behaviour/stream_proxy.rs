//! A PROXY header counts only from configured addresses, and limits then apply to the client that it names.

use tickshard::sim::Sim;
use tickshard_client::scene::{Event, Reason};

use crate::carriers::with_each_carrier;
use crate::city::{City, SEND, guest};
use crate::secs;

const CONFIG: &str = "shards = 1\nproxies = ['192.0.2.0/24', '2001:db8::7']\n[limits]\npending_streams_per_address = 2";
const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

fn through(sim: &mut Sim, proxy: &str, header: &[u8]) -> usize {
    let peer = sim.connect_from(proxy.parse().unwrap(), guest(sim.peers.len()));
    sim.peers[peer].up.extend(header);
    peer
}

fn text(client: &str) -> Vec<u8> {
    format!("PROXY TCP4 {client} 192.0.2.200 5000 7400\r\n").into()
}

/// With a TLV of a kind that cloud balancers add.
fn binary(client: [u8; 4]) -> Vec<u8> {
    [
        SIGNATURE,
        &[0x21, 0x11, 0, 17],
        &client,
        &[192, 0, 2, 200, 0x13, 0x88, 0x1c, 0xe8],
        &[0xea, 0, 2, 1, 1],
    ]
    .concat()
}

#[test]
fn either_version_may_come_in_any_pieces_before_any_carrier() {
    with_each_carrier(CONFIG, |mut sim| {
        let local = [SIGNATURE, &[0x20, 0, 0, 0]].concat();
        let six = b"PROXY TCP6 2001:db8:5::1 2001:db8::9 1 2\r\n".to_vec();
        for header in [
            text("198.51.100.1"),
            binary([198, 51, 100, 1]),
            six,
            b"PROXY UNKNOWN\r\n".into(),
            local,
        ] {
            for (proxy, piece_bytes) in
                [("192.0.2.1:1", 1), ("[::ffff:192.0.2.1]:1", 5), ("[2001:db8::7]:1", usize::MAX)]
            {
                let peer = through(&mut sim, proxy, &header);
                sim.peers[peer].piece_bytes = piece_bytes;
                sim.advance(secs(4));
                assert!(
                    matches!(sim.peers[peer].events[0], Event::Placed { .. }),
                    "{:?}",
                    sim.details
                );
            }
        }
    });
}

#[test]
fn limits_apply_to_each_real_client_and_not_to_the_proxy() {
    let mut sim = crate::sim(CONFIG);
    let mut idle = |header: Vec<u8>| {
        let peer = through(&mut sim, "192.0.2.1:1", &header);
        sim.peers[peer].client.sent(usize::MAX);
        sim.advance(SEND);
        sim.closed(peer)
    };
    assert!(
        (1..10)
            .all(|host| idle(text(&format!("198.51.100.{host}"))).is_none()
                && idle(vec![]).is_none())
    );
    assert_eq!(idle(binary([198, 51, 100, 1])), None);
    assert_eq!(idle(text("198.51.100.1")), Some(Reason::RateLimited));
    assert_eq!(idle(binary([198, 51, 100, 1])), Some(Reason::RateLimited));
    sim.advance(secs(6));
    assert_eq!(sim.count(|stats| stats.streams), 0);
}

#[test]
fn a_header_from_elsewhere_a_second_one_a_broken_one_and_none_at_all_are_refused() {
    let mut sim = crate::sim(CONFIG);
    for (from, header, words) in [
        ("192.0.3.1:1", text("198.51.100.1"), "from an address in `proxies`"),
        ("[2001:db8::8]:1", binary([198, 51, 100, 1]), "from an address in `proxies`"),
        ("192.0.2.1:1", [text("198.51.100.1"), text("198.51.100.2")].concat(), "only once"),
        ("192.0.2.1:1", text("198.51.100.999"), "begins with a PROXY header"),
        ("192.0.2.1:1", [b'P'; 200].into(), "begins with a PROXY header"),
        ("192.0.2.1:1", vec![], "begins with a PROXY header"),
    ] {
        let peer = through(&mut sim, from, &header);
        sim.advance(secs(3));
        let told = sim.take(peer);
        assert!(
            matches!(&told[..], [Event::Closed { reason: Reason::Malformed, detail, .. }] if detail.contains(words)),
            "{header:?}: {told:?}"
        );
    }
}
