//! A link delivers each log whole and in order, whatever the network does to its datagrams.

use std::collections::VecDeque;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::link::{Dropped, Keys, Link, Log, Outgoing};
use tickshard_proto::{RoomId, SeatAddress, SeatId, Time};

const TICK: Duration = Duration::from_millis(33);

struct End {
    link: Link,
    log: Log,
    sent: Vec<Vec<u8>>,
    got: Vec<Vec<u8>>,
    /// The datagrams in flight to this end, each with the tick at which it arrives.
    arriving: Vec<(u32, Vec<u8>)>,
}

fn ends() -> [End; 2] {
    let keys = Keys { up: [1; 32], down: [2; 32] };
    let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
    [Link::server(Some(&keys)), Link::client(address, Some(&keys))].map(|link| End {
        link,
        log: Log::default(),
        sent: vec![],
        got: vec![],
        arriving: vec![],
    })
}

impl End {
    fn append(&mut self, record: Vec<u8>) {
        self.log.append(&record, usize::MAX);
        self.sent.push(record);
    }

    fn send(&mut self, tick: u32) -> Vec<Vec<u8>> {
        let (now, until, mut datagrams) = (Time::ZERO + TICK * tick, self.log.end(), Vec::new());
        while datagrams.is_empty() || datagrams.len() < 64 && self.link.has_backlog(now, until) {
            let mut datagram = Vec::new();
            let outgoing =
                Outgoing { log: Some((&self.log, until)), status: &[], limit: usize::MAX };
            assert!(self.link.send(now, outgoing, &mut datagram));
            assert!(datagram.len() <= DATAGRAM_BYTES);
            datagrams.push(datagram);
        }
        datagrams
    }

    fn receive(&mut self, tick: u32) {
        for (_, mut datagram) in self.arriving.extract_if(.., |(at, _)| *at <= tick) {
            let outcome = self.link.receive(Time::ZERO + TICK * tick, &mut datagram, || true);
            assert!(matches!(outcome, Ok(_) | Err(Dropped::Replayed)), "{outcome:?}");
        }
        self.log.forget(self.link.acked());
        while let Some(record) = self.link.next_record().unwrap() {
            self.got.push(Vec::decode(record).unwrap());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn logs_arrive_once_and_in_order(
        seed: u64,
        loss in 0.0..0.6,
        duplicate in 0.0..0.3,
        delay in 0..12_u32,
        jitter in 0..10_u32,
        outage in 0..200_u32,
        largest in prop_oneof![Just(20_usize), Just(300), Just(4000)],
    ) {
        let (mut ends, mut random) = (ends(), fastrand::Rng::with_seed(seed));
        for tick in 0..20_000 {
            for from in 0..2 {
                if tick < 150 {
                    let len = random.usize(..=largest);
                    ends[from].append((0..len).map(|_| random.u8(..)).collect());
                }
                for datagram in ends[from].send(tick) {
                    let lost = random.f64() < loss || (50..50 + outage).contains(&tick);
                    for _ in 0..usize::from(!lost) * (1 + usize::from(random.f64() < duplicate)) {
                        let at = tick + delay + random.u32(..=jitter);
                        ends[1 - from].arriving.push((at, datagram.clone()));
                    }
                }
                ends[1 - from].receive(tick);
            }
            if tick >= 150 && ends.iter().all(|end| end.link.acked() == end.log.end()) {
                break;
            }
        }
        prop_assert!(ends[0].got == ends[1].sent && ends[1].got == ends[0].sent);
    }

    #[test]
    fn a_changed_datagram_is_dropped_and_spoils_nothing(bit in 0..60 * 8_usize, cut in 0..60_usize) {
        let [mut server, mut client] = ends();
        server.append(vec![7; 40]);
        let mut datagram = server.send(0).remove(0);
        let mut flipped = datagram.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        for mut forged in [flipped, datagram[..cut].to_vec()] {
            prop_assert_eq!(client.link.receive(Time::ZERO, &mut forged, || true).err(), Some(Dropped::Forged));
        }
        let mut replayed = datagram.clone();
        prop_assert!(client.link.receive(Time::ZERO, &mut datagram, || true).is_ok());
        prop_assert_eq!(client.link.receive(Time::ZERO, &mut replayed, || true).err(), Some(Dropped::Replayed));
    }
}

/// Sends one record a tick over a link with a delay of 100 ms each way, and loses the datagrams of
/// some ticks. Returns the most ticks by which a record arrived late, and the bytes sent in the
/// last tick.
fn play(ticks: u32, is_lost: impl Fn(u32) -> bool) -> (u32, usize) {
    let [mut server, mut client] = ends();
    let (mut latest, mut bytes) = (0, 0);
    for tick in 0..ticks {
        server.append(vec![0; 180]);
        let datagrams = server.send(tick);
        bytes = datagrams.iter().map(Vec::len).sum();
        client.arriving.extend(
            datagrams.into_iter().filter(|_| !is_lost(tick)).map(|bytes| (tick + 3, bytes)),
        );
        client.receive(tick);
        latest = latest.max((tick + 1).saturating_sub(3 + client.got.len() as u32));
        server.arriving.extend(client.send(tick).into_iter().map(|bytes| (tick + 3, bytes)));
        server.receive(tick);
    }
    (latest, bytes)
}

#[test]
fn a_lost_datagram_costs_one_tick_and_no_round_trip() {
    assert_eq!(play(1000, |tick| tick % 50 == 20).0, 1);
}

#[test]
fn repeats_follow_the_measured_loss() {
    let clean = play(1000, |_| false).1;
    let light = play(1000, |tick| tick % 100 == 20).1;
    let heavy = play(1000, |tick| tick % 5 == 0).1;
    assert_eq!([clean, light, heavy].map(|bytes| bytes / 185), [1, 2, 5]);
    let copies = |one_in: u32| play(1000, |tick| tick % one_in == one_in - 1).1 / 185;
    assert_eq!([150, 30, 14, 7].map(copies), [2, 3, 4, 5]);
}

#[test]
fn a_gap_wider_than_the_repeats_is_resent_once_the_acknowledgements_show_it() {
    // Eight ticks are lost. The next datagram takes three to arrive, its acknowledgement three
    // more, and the resend one.
    assert!((9..=15).contains(&play(700, |tick| (600..608).contains(&tick)).0));
}

#[test]
fn a_silent_peer_is_sent_no_repeats_and_in_the_end_next_to_nothing() {
    let [mut server, _] = ends();
    let mut bytes_in = |ticks: std::ops::Range<u32>| {
        let sent = ticks.flat_map(|tick| {
            server.append(vec![0; 180]);
            let now = Time::ZERO + TICK * tick;
            if server.link.has_data_to_send(now, server.log.end()) {
                server.send(tick)
            } else {
                vec![]
            }
        });
        sent.map(|datagram| datagram.len()).sum::<usize>()
    };
    bytes_in(0..30);
    assert!(bytes_in(30..60) < 30 * 250);
    bytes_in(60..600);
    assert!(bytes_in(600..630) < 5 * 250);
}

/// Sends a long backlog for ten seconds over a link with a delay of 50 ms each way. Its bottleneck
/// passes `per_tick` datagrams a tick, and queues `queue` more. Returns what was delivered and what
/// was sent in the last five seconds, as shares of the link's capacity, and the longest queue in
/// ticks.
fn catch_up(per_tick: usize, queue: usize, loss: f64) -> (f64, f64, usize) {
    let [mut server, mut client] = ends();
    (0..20_000).for_each(|_| server.log.append(&vec![0_u8; 894], usize::MAX));
    let (mut queued, mut random) = (VecDeque::new(), fastrand::Rng::with_seed(1));
    let (mut sent, mut longest) = (0, 0);
    for tick in 0..300 {
        if tick == 150 {
            (sent, longest, client.got) = (0, 0, vec![]);
        }
        let now = Time::ZERO + TICK * tick;
        let datagrams =
            if server.link.has_backlog(now, server.log.end()) { server.send(tick) } else { vec![] };
        sent += datagrams.len();
        queued.extend(datagrams);
        queued.truncate(per_tick + queue);
        let passed = queued.drain(..per_tick.min(queued.len())).filter(|_| random.f64() >= loss);
        client.arriving.extend(passed.map(|bytes| (tick + 1, bytes)));
        longest = longest.max(queued.len() / per_tick);
        client.receive(tick);
        let acks = client.send(tick).into_iter().filter(|_| random.f64() >= loss);
        server.arriving.extend(acks.map(|bytes| (tick + 2, bytes)));
        server.receive(tick);
    }
    let capacity = (150 * per_tick) as f64;
    (client.got.len() as f64 / capacity, sent as f64 / capacity, longest)
}

#[test]
fn a_backlog_fills_a_link_of_any_speed_and_leaves_only_a_short_queue() {
    for (per_tick, most) in [(1, 20), (4, 8), (16, 8), (44, 8)] {
        let (delivered, sent, longest) = catch_up(per_tick, usize::MAX / 2, 0.0);
        assert!(
            delivered > 0.95 && sent < 1.05 && longest <= most,
            "{per_tick}: {delivered} {sent} {longest}"
        );
    }
}

#[test]
fn a_backlog_gets_through_a_short_queue_and_a_lossy_radio() {
    for (per_tick, queue, loss, least) in
        [(16, 8, 0.0, 0.85), (44, 20, 0.0, 0.85), (44, 999, 0.05, 0.75), (16, 999, 0.2, 0.4)]
    {
        let (delivered, sent, _) = catch_up(per_tick, queue, loss);
        assert!(delivered > least && sent < 1.6, "{per_tick} {queue} {loss}: {delivered} {sent}");
    }
}

#[test]
fn a_datagram_that_was_overtaken_is_taken_once_unless_it_is_too_old_to_tell() {
    let [mut server, mut client] = ends();
    let datagrams = Vec::from_iter((0..200).map(|tick| server.send(tick).remove(0)));
    let mut is_newest = |number: usize| {
        let mut datagram = datagrams[number].clone();
        client.link.receive(Time::ZERO, &mut datagram, || true).map(|received| received.newest)
    };
    let replayed = Err(Dropped::Replayed);
    assert_eq!([199, 190, 190, 199].map(&mut is_newest), [Ok(true), Ok(false), replayed, replayed]);
    assert_eq!([72, 72, 71].map(&mut is_newest), [Ok(false), replayed, replayed]);
}

#[test]
fn both_ends_know_the_loss_of_the_worse_direction() {
    let [mut server, mut client] = ends();
    for tick in 0..500 {
        let datagrams = server.send(tick).into_iter().filter(|_| tick % 4 != 0);
        client.arriving.extend(datagrams.map(|bytes| (tick, bytes)));
        client.receive(tick);
        server.arriving.extend(client.send(tick).into_iter().map(|bytes| (tick, bytes)));
        server.receive(tick);
    }
    assert!([server, client].iter().all(|end| (0.23..0.28).contains(&end.link.loss())));
}

#[test]
fn the_last_record_is_repeated_though_none_follows_it() {
    let [mut server, _] = ends();
    server.append(vec![0; 180]);
    let due = (0..5).filter(|&tick| {
        let is_due = server.link.has_data_to_send(Time::ZERO + TICK * tick, server.log.end());
        is_due && server.send(tick)[0].len() > 180
    });
    assert_eq!(Vec::from_iter(due), [0, 1, 2]);
}

#[test]
fn frames_keep_coming_for_some_seconds_in_which_only_the_way_back_is_silent() {
    let [mut server, mut client] = ends();
    for tick in 0..300 {
        server.append(vec![0; 180]);
        client.arriving.extend(server.send(tick).into_iter().map(|bytes| (tick, bytes)));
        client.receive(tick);
        if tick < 20 {
            server.arriving.extend(client.send(tick).into_iter().map(|bytes| (tick, bytes)));
            server.receive(tick);
        }
    }
    // Those records are the 32 KiB that may be sent with no acknowledgement.
    assert!((195..205).contains(&client.got.len()), "{}", client.got.len());
}

#[test]
fn a_stream_holds_a_sender_back_while_its_records_are_not_taken_and_loses_none() {
    let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
    let (mut server, mut client) = (Link::server(None), Link::client(address, None));
    let mut log = Log::default();
    (0..1000_u32).for_each(|number| log.append(&format!("{number:100}"), usize::MAX));
    let pass = |now, from: &mut Link, log: &Log, to: &mut Link| {
        while from.has_data_to_send(now, log.end()) {
            let (log, mut packet) = (Some((log, log.end())), Vec::new());
            from.send(now, Outgoing { log, status: &[], limit: usize::MAX }, &mut packet);
            to.receive_packet(now, &packet).unwrap();
        }
    };
    let mut got = Vec::new();
    for tick in 0..200 {
        let now = Time::ZERO + TICK * tick;
        pass(now, &mut client, &log, &mut server);
        pass(now, &mut server, &Log::default(), &mut client);
        if tick < 100 {
            assert!(client.acked() <= 16 * 1024 && client.sent() <= 24 * 1024);
        } else {
            got.extend(std::iter::from_fn(|| server.next_record().unwrap().map(Vec::from)));
        }
    }
    let numbers =
        got.into_iter().map(|record| String::decode(&record[..]).unwrap().trim().parse::<u32>());
    assert!(numbers.eq((0..1000).map(Ok)));
}
