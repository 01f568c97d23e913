//! Messages between players.

use tickshard_client::PlayerId;
use tickshard_client::scene::{Audience, Event};
use tickshard_proto::wire::{Post, client_message::Body};

use crate::city::{City, SEND, guest, scene};
use crate::secs;

#[test]
fn a_message_reaches_its_audience_and_nobody_else() {
    let mut sim = scene("");
    let [a, near, far] = sim.populate([(0.0, 0.0), (5.0, 5.0), (900.0, 0.0)]);
    let audiences = [
        (Audience::View, [0, 1, 0]),
        (Audience::Scene, [0, 1, 1]),
        (Audience::Player(PlayerId(2)), [0, 0, 1]),
    ];
    for (audience, expected) in audiences {
        sim.peers[a].client.send(audience, 7, b"hi").unwrap();
        sim.advance(SEND);
        let heard = [a, near, far].map(|peer| sim.take(peer));
        assert_eq!(heard.each_ref().map(Vec::len), expected, "{audience:?}");
        let stamped = |it: &Event| matches!(it, Event::Message { sender: Some(PlayerId(0)), kind: 7, data, .. } if data == b"hi");
        assert!(heard.iter().flatten().all(stamped));
    }
}

#[test]
fn a_message_to_someone_who_is_not_here_is_refused() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    sim.peers[a].client.send(Audience::Player(PlayerId(9)), 1, b"hi").unwrap();
    sim.advance(SEND);
    assert_eq!(sim.news(a), ["refused NotFound"]);
}

#[test]
fn each_message_of_a_flood_arrives_in_order_or_is_refused_and_others_can_still_talk() {
    let mut sim = scene("");
    let [flooder, talker, listener] = sim.populate([(0.0, 0.0); 3]);
    for kind in 0..100 {
        sim.peers[flooder].client.send(Audience::Scene, kind, &[0; 1000]).unwrap();
    }
    sim.turn();
    sim.peers[talker].client.send(Audience::Scene, 1000, b"hi").unwrap();
    sim.advance(SEND);

    let kind =
        |event| if let Event::Message { kind, .. } = event { kind } else { panic!("{event:?}") };
    let kinds: Vec<u32> = sim.take(listener).into_iter().map(kind).collect();
    assert_eq!(kinds, [0, 1, 2, 3, 1000]);
    assert_eq!(sim.news(flooder).iter().filter(|it| *it == "refused RateLimited").count(), 96);
}

#[test]
fn a_gang_cannot_bury_one_player_in_messages() {
    for (audience, loading) in [
        (Audience::View, false),
        (Audience::Player(PlayerId(0)), false),
        (Audience::Player(PlayerId(0)), true),
    ] {
        let mut sim = scene("interest = 'whole'");
        let victim = sim.connect(guest(0));
        sim.peers[victim].reads = !loading;
        let gang = sim.populate([(0.0, 0.0); 150]);
        for _ in 0..45 {
            gang.iter().for_each(|&it| sim.peers[it].client.send(audience, 1, &[0; 4096]).unwrap());
            sim.advance(secs(1));
            gang.iter().for_each(|&it| sim.peers[it].events.clear());
        }
        sim.peers[victim].reads = true;
        sim.advance(secs(20));
        let heard = sim.news(victim).iter().filter(|it| it.starts_with("message")).count();
        assert!((1..=45 * 48 / 4).contains(&heard), "{audience:?}: {heard}");
        assert_eq!(sim.faults("stream_closed slow_reader"), 0);
    }
}

#[test]
fn a_message_over_four_kib_is_refused() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(0.0, 0.0); 2]);
    let post = |bytes| Body::Post(Post { data: vec![0; bytes].into(), ..Post::default() });
    sim.send_raw(a, vec![post(4097), post(4096)]);
    sim.advance(SEND);
    assert_eq!([sim.news(a), sim.news(b)], [["refused TooLarge"], ["message 0"]]);
}
