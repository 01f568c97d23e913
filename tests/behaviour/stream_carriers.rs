//! A stream in a WebSocket, in TLS or in both is a stream like any other.

use tickshard_client::scene::{Audience, Destination, Event, Reason};

use crate::carriers::{secured, with_each_carrier};
use crate::city::{City, SEND, guest};
use crate::realm::{CITY, FIELD, REALM, Realm, who};
use crate::{ms, secs};

#[test]
fn all_four_kinds_share_a_port_and_a_scene() {
    let (mut sim, options) = secured(REALM);
    for options in options {
        sim.options = options;
        sim.log_in(guest(sim.peers.len()));
    }
    sim.advance(SEND);
    (0..4).for_each(|peer| _ = sim.take(peer));
    (0..4).for_each(|peer| sim.peers[peer].client.send(Audience::View, 1, &[7; 4000]).unwrap());
    sim.advance(SEND);
    for peer in 0..4 {
        let others = (0..4).filter(|&it| it != peer).map(|it| format!("message {it}"));
        assert_eq!(sim.news(peer), others.collect::<Vec<_>>());
    }
}

#[test]
fn it_changes_shard_in_the_middle_of_a_record_or_a_frame_and_loses_no_message() {
    with_each_carrier(REALM, |mut sim| {
        let peer = sim.log_in(guest(0));
        sim.peers[peer].piece_bytes = 7;
        let mut shards = Vec::new();
        for kind in 0..600 {
            sim.backend().tell(who(peer), kind, Vec::new()).unwrap();
            if kind % 100 == 0 {
                let to = if kind % 200 == 0 { FIELD } else { CITY };
                sim.peers[peer].client.transfer(Destination::Scene(to)).unwrap();
            } else if kind % 5 == 0 {
                sim.walk(peer, 0.0, 0.0);
            }
            sim.advance(ms(12));
            shards.push(sim.peers[peer].shard);
        }
        sim.advance(secs(1));
        let kind = |event| if let Event::Message { kind, .. } = event { Some(kind) } else { None };
        assert!(sim.take(peer).into_iter().filter_map(kind).eq(0..600));
        shards.dedup();
        assert!(shards.len() >= 6 && sim.peers[peer].connections() == 1, "{shards:?}");
    });
}

#[test]
fn it_resumes_and_is_told_why_it_is_closed() {
    with_each_carrier(REALM, |mut sim| {
        let (peer, now) = (sim.log_in(guest(0)), sim.now);
        sim.peers[peer].cut(now, false);
        sim.advance(SEND * 2);
        assert!(sim.go(peer, Destination::Scene(FIELD)).is_ok());
        sim.log_in(guest(0));
        sim.advance(SEND);
        assert_eq!(sim.closed(peer), Some(Reason::Replaced));
    });
}

#[test]
fn one_that_stops_reading_is_dropped_at_its_limit() {
    with_each_carrier("[limits]\nsend_buffer_kib = 64", |mut sim| {
        let [slow, talkers @ ..] = sim.populate([(0.0, 0.0); 5]);
        sim.peers[slow].reads = false;
        for _ in 0..8 {
            talkers
                .iter()
                .for_each(|&it| sim.peers[it].client.send(Audience::View, 1, &[0; 4000]).unwrap());
            sim.advance(SEND);
        }
        sim.advance(ms(600));
        assert_eq!(sim.log, ["stream_closed slow_reader"]);
    });
}

#[test]
fn handshakes_may_come_a_byte_at_a_time_but_not_past_the_login_deadline() {
    with_each_carrier("", |mut sim| {
        let [steady, slow] = [0, 1].map(|player| sim.connect(guest(player)));
        sim.peers[steady].piece_bytes = 1;
        sim.peers[slow].piece_bytes = 1;
        for turn in 0..1245 {
            sim.peers[slow].delivers = turn % 125 == 0;
            sim.turn();
        }
        assert!(
            matches!(sim.peers[steady].events[0], Event::Placed { .. })
                && sim.peers[slow].is_connected()
        );
        sim.advance(ms(60));
        assert!(!sim.peers[slow].is_connected());
        assert_eq!(sim.log, ["stream_closed timed_out"]);
    });
}
