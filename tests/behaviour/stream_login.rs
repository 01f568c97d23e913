//! A stream from its first byte to its scene, and its deadlines.

use tickshard_client::SceneId;
use tickshard_client::scene::{Audience, Event, Reason};
use tickshard_proto::wire::{self, client_message::Body};

use crate::city::{City, NOTHING, SEND, guest, scene};
use crate::{ms, secs};

#[test]
fn what_follows_a_login_reaches_the_scene_on_another_shard_in_whatever_pieces_it_comes() {
    for piece_bytes in [1, 7, 30, usize::MAX] {
        let mut sim = scene("");
        let [a] = sim.populate([(0.0, 0.0)]);
        let b = sim.connect(guest(1));
        sim.peers[b].piece_bytes = piece_bytes;
        (0..20).for_each(|kind| sim.peers[b].client.send(Audience::View, kind, b"early").unwrap());
        sim.advance(secs(2));
        assert_eq!(sim.peers[b].shard, sim.peers[a].shard);
        let kind = |event| if let Event::Message { kind, .. } = event { Some(kind) } else { None };
        assert!(sim.take(a).into_iter().filter_map(kind).eq(0..20), "in pieces of {piece_bytes}");
    }
}

#[test]
fn what_follows_a_login_in_its_own_batch_is_not_lost() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let b = sim.connect(guest(1));
    sim.peers[b].client.sent(usize::MAX);
    sim.peers[b].up.extend(b"TKS\x01");
    let credential =
        Some(wire::login::Credential::Development(wire::DevelopmentLogin { zone: 1, player: 1 }));
    let login = Body::Login(wire::Login { credential, ..Default::default() });
    sim.send_raw(b, vec![login, Body::Post(wire::Post::default())]);
    sim.advance(SEND * 2);
    assert_eq!(sim.news(a), ["enter 1", "message 1"]);
}

#[test]
fn a_refused_login_can_be_tried_again_but_not_for_ever() {
    let mut sim = scene("");
    let lost = || guest(0).scene(SceneId(9));
    let [a, b] = [(); 2].map(|()| sim.log_in(lost()));
    sim.peers[a].client.log_in(guest(0));
    (0..9).for_each(|_| sim.peers[b].client.log_in(lost()));
    sim.advance(SEND);
    assert_eq!(sim.news(a), ["refused NotFound", "line 1"]);
    assert_eq!(sim.news(b)[3..], ["refused NotFound", "closed NotFound"]);
}

#[test]
fn a_stream_that_does_not_log_in_within_five_seconds_is_closed_though_it_trickles() {
    let mut sim = scene("");
    let peer = sim.connect(guest(0));
    sim.peers[peer].client.sent(usize::MAX);
    sim.peers[peer].up.extend(b"TKS\x01\x7f");
    for _ in 0..49 {
        sim.peers[peer].up.push(0);
        sim.advance(ms(100));
    }
    assert_eq!(sim.closed(peer), None);
    sim.advance(ms(200));
    assert_eq!(sim.closed(peer), Some(Reason::TimedOut));
    sim.advance(secs(3));
    assert!(!sim.peers[peer].is_connected());
}

#[test]
fn a_client_that_loads_for_45_seconds_is_seen_meanwhile_and_gets_its_view_when_ready() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let [slow, stuck] = [1, 2].map(|player| sim.connect(guest(player)));
    (sim.peers[slow].reads, sim.peers[stuck].gets_ready) = (false, false);
    sim.walk(stuck, 50.0, 50.0);
    sim.advance(secs(45));
    assert_eq!(sim.news(a).iter().filter(|it| it.starts_with("enter")).count(), 2);
    sim.peers[slow].reads = true;
    sim.advance(SEND * 2);
    assert_eq!(sim.news(slow).len(), 3);
    sim.advance(secs(16));
    assert_eq!(sim.news(stuck), ["line 1", "dropped TimedOut", "closed Gone"]);
    assert_eq!(sim.news(a), ["exit 2"]);
}

#[test]
fn answering_pings_is_life_and_thirty_seconds_of_silence_is_a_drop() {
    let mut sim = scene("");
    let [idle, silent] = sim.populate([(0.0, 0.0); 2]);
    sim.peers[silent].delivers = false;
    sim.advance(secs(29));
    assert_eq!(sim.news(idle), NOTHING);
    sim.advance(secs(300));
    assert_eq!(
        [sim.news(idle), sim.news(silent)],
        [vec!["profile 1", "stop 1", "exit 1"], vec!["dropped TimedOut", "closed TimedOut"]]
    );
}

#[test]
fn pings_give_the_client_the_round_trip_and_the_servers_clock() {
    let mut sim = scene("");
    sim.step = ms(40);
    let a = sim.connect(guest(0));
    // Neither a long load nor a later hiccup skews them.
    for pause in [6, 12] {
        sim.peers[a].reads = false;
        sim.advance(secs(pause));
        sim.peers[a].reads = true;
        sim.advance(secs(12));
    }
    let client = &sim.peers[a].client;
    assert_eq!(client.round_trip(), Some(ms(40)));
    let error =
        client.server_time(sim.now).unwrap().abs_diff(sim.now - tickshard_client::Time::ZERO);
    assert!(error <= ms(20), "{error:?}");
}

#[test]
fn a_stopping_server_says_so() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    sim.shut_down();
    sim.advance(SEND);
    assert_eq!(sim.news(a), ["closed Shutdown"]);
}

#[test]
fn a_pong_that_answers_no_ping_is_no_round_trip() {
    let mut sim = crate::city::scene("");
    let [peer] = sim.populate([(0.0, 0.0)]);
    sim.advance(crate::secs(5));
    sim.send_raw(peer, vec![wire::client_message::Body::Pong(wire::Pong::default()); 10]);
    sim.advance(crate::secs(1));
    assert_eq!(sim.count(|it| it.histograms.stream_round_trip.buckets.iter().sum()), 2);
}

#[test]
fn a_logout_before_the_placement_leaves_nothing_to_resume() {
    let mut sim = crate::city::scene("");
    let peer = sim.connect(guest(0));
    sim.turn();
    sim.peers[peer].delivers = false;
    sim.peers[peer].client.log_out();
    sim.advance(ms(200));
    assert_eq!(sim.news(peer), ["line 1"]);
    assert_eq!(sim.peers[peer].client.resume_token(), None);
}
