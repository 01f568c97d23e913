//! Messages: who gets them, and that each arrives once or its sender is told.

use std::sync::Arc;

use tickshard::Config;
use tickshard::rules::Rules;
use tickshard::rules::scene::{Message, Passage, Scene, SceneRules};
use tickshard::sim::{Author, Sim};
use tickshard_client::scene::{Audience, Destination, Event, Login, Profile, Who};
use tickshard_client::{Error, NpcId, PlayerId};
use tickshard_proto::wire::{Post, client_message::Body};

use crate::city::{City, SEND, guest, scene};
use crate::realm::{FIELD, Realm, realm, who};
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

fn kinds(events: Vec<Event>) -> Vec<u32> {
    let kind = |event| if let Event::Message { kind, .. } = event { Some(kind) } else { None };
    events.into_iter().filter_map(kind).collect()
}

#[test]
fn messages_that_are_sent_as_the_stream_breaks_arrive_once_after_the_resume() {
    for audience in [Audience::View, Audience::Scene, Audience::Player(PlayerId(1))] {
        let mut sim = scene("");
        let [a, b] = sim.populate([(0.0, 0.0); 2]);
        for kind in 0..40 {
            // Some reach the server and their answers are lost, and then some are lost themselves.
            (sim.peers[a].reads, sim.peers[a].delivers) = (kind % 10 < 4, kind % 10 < 7);
            sim.peers[a].client.send(audience, kind, b"hi").unwrap();
            sim.advance(SEND * 2);
            if kind % 10 == 9 {
                sim.peers[a].cut(sim.now, kind > 20);
                (sim.peers[a].reads, sim.peers[a].delivers) = (true, true);
                sim.advance(SEND * 2);
            }
        }
        assert_eq!(kinds(sim.take(b)), Vec::from_iter(0..40), "{audience:?}");
    }
}

#[test]
fn a_refusal_that_is_lost_with_the_stream_follows_the_resume() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    sim.peers[a].reads = false;
    sim.peers[a].client.send(Audience::Player(PlayerId(9)), 1, b"hi").unwrap();
    sim.advance(SEND);
    sim.peers[a].cut(sim.now, true);
    sim.peers[a].reads = true;
    sim.advance(SEND * 2);
    assert_eq!(sim.news(a), ["dropped Disconnected", "line 1", "refused NotFound"]);
}

#[test]
fn a_profile_that_is_set_as_the_stream_breaks_is_set_after_the_resume() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(0.0, 0.0); 2]);
    sim.peers[a].client.set_profile(Profile::named("Ada")).unwrap();
    sim.peers[a].cut(sim.now, true);
    sim.advance(SEND * 3);
    let is_ada = |event: &Event| matches!(event, Event::ProfileChanged { profile, .. } if profile.name == "Ada");
    assert!(sim.take(b).iter().any(is_ada));
}

#[test]
fn a_message_that_waits_for_its_send_goes_out_before_a_kick() {
    let mut sim = scene("send_hz = 1");
    let a = sim.log_in(guest(0));
    sim.backend().tell(who(a), 7, "goodbye".into()).unwrap();
    sim.backend().kick(who(a), "cheating", None);
    sim.advance(SEND);
    assert_eq!(kinds(sim.take(a)), [7]);
}

/// The kinds of a peer's own messages that it has been told were not delivered.
fn undelivered(sim: &Sim, peer: usize) -> Vec<u32> {
    let kind = |event: &Event| match event {
        Event::Undelivered { kind, .. } => Some(*kind),
        _ => None,
    };
    sim.peers[peer].events.iter().filter_map(kind).collect()
}

/// The same for the backend and the rules.
fn reported(sim: &Sim) -> Vec<(u64, Author, u32)> {
    let reports = sim.store.undelivered.iter();
    reports.map(|(to, message)| (to.player.0, message.author, message.kind)).collect()
}

#[test]
fn the_senders_to_a_player_who_never_resumes_are_told_even_in_another_scene() {
    let mut sim = realm();
    let [a, b] = sim.populate([(0.0, 0.0); 2]);
    for kind in [1, 2] {
        sim.peers[a].client.send(Audience::Player(PlayerId(1)), kind, b"hi").unwrap();
        sim.backend().tell(who(b), kind + 10, "news".into()).unwrap();
        sim.advance(SEND * 2);
        sim.peers[b].hung_up = true;
    }
    sim.go(a, Destination::Scene(FIELD)).unwrap();
    sim.advance(secs(16));
    assert_eq!(kinds(sim.take(b)), [11, 1]);
    assert_eq!((undelivered(&sim, a), reported(&sim)), (vec![2], vec![(1, Author::Backend, 12)]));
}

#[test]
fn a_later_login_of_the_sender_is_not_told_about_an_earlier_ones_message() {
    let mut sim = scene("");
    let [a, b, c] = sim.populate([(0.0, 0.0); 3]);
    sim.peers[b].hung_up = true;
    sim.peers[a].client.send(Audience::Player(PlayerId(1)), 1, b"hi").unwrap();
    sim.advance(secs(10));
    sim.peers[c].hung_up = true;
    let again = sim.log_in(guest(a));
    // It has the same number, and is still waiting when the first is given up.
    sim.peers[again].client.send(Audience::Player(PlayerId(2)), 2, b"hi").unwrap();
    sim.advance(secs(8));
    assert_eq!([a, again].map(|peer| undelivered(&sim, peer)), [vec![1], vec![]]);
    sim.advance(secs(8));
    assert_eq!(undelivered(&sim, again), [2]);
}

#[test]
fn in_a_drain_each_message_that_waits_arrives_or_its_sender_is_told() {
    for redirect in [None, Some("next:7400".to_owned())] {
        let mut sim = scene("");
        let [a, b, dropped] = sim.populate([(0.0, 0.0); 3]);
        sim.peers[dropped].hung_up = true;
        sim.peers[a].client.send(Audience::Player(PlayerId(1)), 1, b"in time").unwrap();
        sim.peers[a].client.send(Audience::Player(PlayerId(2)), 2, b"waits").unwrap();
        sim.backend().tell(who(b), 11, "in time".into()).unwrap();
        sim.backend().tell(who(dropped), 12, "waits".into()).unwrap();
        sim.advance(SEND * 3);
        sim.backend().drain(secs(60), redirect).unwrap();
        sim.backend().tell(who(b), 13, "too late".into()).unwrap();
        sim.peers[a].delivers = false;
        sim.peers[a].client.send(Audience::View, 3, b"too late").unwrap();
        sim.advance(SEND * 3);
        assert_eq!((kinds(sim.take(b)), undelivered(&sim, a)), (vec![11, 1], vec![2, 3]));
        let mut reported = reported(&sim);
        reported.sort_by_key(|report| report.2);
        assert_eq!(reported, [(2, Author::Backend, 12), (1, Author::Backend, 13)]);
    }
}

#[test]
fn the_backend_hears_of_the_messages_that_a_full_mailbox_gives_up() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    sim.peers[a].hung_up = true;
    sim.advance(SEND);
    (0..100).for_each(|kind| sim.backend().tell(who(a), kind, vec![0; 4000]).unwrap());
    let again = sim.log_in(Login::resume(sim.peers[a].client.resume_token().unwrap()));
    sim.advance(secs(1));
    let given_up = reported(&sim).into_iter().map(|report| report.2);
    assert!(given_up.chain(kinds(sim.take(again))).eq(0..100));
}

#[test]
fn a_new_process_may_send_before_its_resume_is_answered() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(0.0, 0.0); 2]);
    sim.peers[a].client.send(Audience::Player(PlayerId(9)), 1, b"refused").unwrap();
    sim.advance(SEND);
    sim.peers[a].hung_up = true;
    let again = sim.connect(Login::resume(sim.peers[a].client.resume_token().unwrap()));
    sim.peers[again].client.send(Audience::View, 2, b"hi").unwrap();
    sim.advance(SEND * 2);
    sim.peers[again].client.log_out();
    sim.advance(SEND);
    assert_eq!(kinds(sim.take(b)), [2]);
    assert_eq!(sim.news(again), ["line 1", "appear 1", "closed LoggedOut"]);
}

#[test]
fn a_message_on_the_heels_of_a_refused_login_follows_the_next_login() {
    let mut sim = scene("");
    let [b] = sim.populate([(0.0, 0.0)]);
    let a = sim.connect(Login::ticket("forged"));
    sim.peers[a].client.send(Audience::Player(PlayerId(0)), 1, b"hi").unwrap();
    sim.advance(SEND);
    sim.peers[a].client.log_in(guest(a));
    sim.advance(SEND * 2);
    assert_eq!(kinds(sim.take(b)), [1]);
}

#[test]
fn a_client_keeps_only_so_many_messages_that_have_no_answer() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let client = &mut sim.peers[a].client;
    (0..1000).for_each(|kind| client.send(Audience::View, kind, b"").unwrap());
    assert_eq!(client.send(Audience::View, 0, b""), Err(Error::Backlog));
    sim.advance(SEND * 2);
    assert_eq!(sim.peers[a].client.send(Audience::View, 0, b""), Ok(()));
}

/// Answers each message to its NPC with that NPC's number as the kind, and lets every message through.
struct Shop;

impl SceneRules for Shop {
    fn message(&mut self, scene: &mut Scene, message: &Message) -> Passage {
        message.to_npc.into_iter().for_each(|npc| scene.tell(message.sender, npc.0, b"welcome"));
        Passage::Deliver
    }
}

#[test]
fn a_message_to_an_npc_goes_to_the_rules_alone() {
    let rules = Rules::default().scene("shop", |scene| {
        scene.spawn_npc(Profile::named("Keeper"), [0.0; 3], 0.0);
        Shop
    });
    let config = Config::from_toml("[[scenes]]\nid = 1\nname = 'a'\nkind = 'main'\nrules = 'shop'");
    let mut sim = Sim::with_rules(&config.unwrap(), rules, Arc::default());
    // The second has the NPC's number as its id.
    let [a, namesake] = sim.populate([(0.0, 0.0); 2]);
    for npc in [1, 2] {
        sim.peers[a].client.send(Who::Npc(NpcId(npc)).into(), 7, b"a sword").unwrap();
    }
    sim.advance(SEND);
    let told = sim.take(a);
    assert!(
        matches!(&told[..], [Event::Message { kind: 1, .. }, Event::Refused { detail, .. }] if detail.contains("NPC 2")),
        "{told:?}"
    );
    assert_eq!(sim.take(namesake), []);

    // What the rules say to a player who has gone is reported too.
    sim.peers[a].reads = false;
    sim.peers[a].client.send(Audience::Npc(NpcId(1)), 7, b"a sword").unwrap();
    sim.advance(SEND);
    sim.peers[a].hung_up = true;
    sim.advance(secs(16));
    assert_eq!(reported(&sim), [(0, Author::Rules, 1)]);
}
