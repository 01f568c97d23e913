//! Where UDP does not get through, a link goes over a second stream, and outlives that too.

use tickshard::sim::{Impairment, Tcp};
use tickshard_client::RoomClient;
use tickshard_client::lockstep::{Agreement, EndReason, FrameEvent};
use tickshard_client::net::Options;
use tickshard_client::scene::Reason;
use tickshard_proto::link::handshake::Signer;
use tickshard_proto::wire::{self, client_message::Body, server_message};
use tickshard_proto::{SeatToken, framing};

use crate::battle::{Battle, TUNNEL};
use crate::carriers::secured;
use crate::city::{City, SEND, stranger};
use crate::yard::{STEP, Yard, hero};
use crate::{ms, secs};

impl Battle {
    /// Lets a phone open streams, and blocks its UDP.
    fn firewall(&mut self, phone: usize, options: Options) {
        self.lockstep_peers[phone].impair(TUNNEL);
        self.lockstep_peers[phone].tcp = Some(Tcp::new(options));
    }

    fn tcp(&mut self, phone: usize) -> &mut Tcp {
        self.lockstep_peers[phone].tcp.as_mut().unwrap()
    }

    fn is_on_stream(&self, phone: usize) -> bool {
        self.lockstep_peers[phone].client.signal(self.now).unwrap().on_stream
    }

    /// Seat 0 is on a stream, and seat 1 on UDP.
    fn mixed(settings: &str) -> Self {
        let mut battle = Self::created(settings, &[0, 1]);
        let [first, _] = [0, 1].map(|seat| battle.join_ready(seat));
        battle.firewall(first, Options::default());
        battle.advance(ms(1600));
        battle
    }

    /// A bare stream that has been challenged, and the proof that seat 0 would give.
    fn challenged(&mut self) -> (usize, wire::SeatProof) {
        let peer = stranger(self, &framing::opening());
        self.peers[peer].reads = false;
        self.send_raw(peer, vec![Body::AskChallenge(wire::AskChallenge {})]);
        self.advance(SEND);
        let [server_message::Body::Challenge(challenge)] = &self.answers(peer)[..] else {
            panic!()
        };
        let SeatToken { address, secret, .. } = self.tokens[0].parse().unwrap();
        let (shard, room, mac) =
            (address.shard.into(), address.room.0, Signer::new(&secret).prove(challenge).into());
        (peer, wire::SeatProof { shard, room, mac, ..Default::default() })
    }

    fn answers(&mut self, peer: usize) -> Vec<server_message::Body> {
        let (down, mut bodies) = (std::mem::take(&mut self.peers[peer].down), Vec::new());
        let mut rest = &down[..];
        while !rest.is_empty() {
            let batch: wire::ServerBatch =
                prost::Message::decode_length_delimited(&mut rest).unwrap();
            bodies.extend(batch.messages.into_iter().filter_map(|it| it.body));
        }
        bodies
    }

    fn closed_as(&mut self, peer: usize) -> Option<Reason> {
        self.advance(SEND);
        if let server_message::Body::Closed(why) = self.answers(peer).pop()? {
            Some(why.reason())
        } else {
            None
        }
    }
}

#[test]
fn players_on_every_kind_of_stream_and_on_udp_play_one_battle_to_an_agreed_verdict() {
    let (sim, options) = secured("[rooms.test]\nspectator_delay_s = 0");
    let mut battle = Battle::on(sim, "test", &[0, 1, 0, 1, 0]);
    let (id, sim) = (battle.id, &mut *battle);
    let watching = sim.add_spectator(id, None).unwrap();
    let phones = [0, 1, 2, 3, 4].map(|seat| battle.join_ready(seat));
    let spectator = battle.join(&watching);
    battle.firewall(spectator, options[3].clone());
    options.into_iter().enumerate().for_each(|(phone, options)| battle.firewall(phone, options));
    battle.lockstep_peers[4].tcp = Some(Tcp::new(Options::default()));
    battle.advance(ms(990));
    assert_eq!(battle.count(|stats| stats.streams), 0);
    battle.advance(ms(600));
    assert_eq!(phones.map(|it| battle.is_on_stream(it)), [true, true, true, true, false]);
    let shard = battle.tokens[0].parse::<SeatToken>().unwrap().address.shard.into();
    assert!(
        (0..4).all(|it| battle.tcp(it).shard == Some(shard) && battle.tcp(it).connections() == 1)
    );

    battle.play(&phones, 0..100);
    phones.iter().for_each(|&phone| battle.client(phone).report_end(b"won").unwrap());
    battle.advance(secs(3));
    for phone in 0..=spectator {
        assert_eq!(
            (battle.frames(phone), battle.ended(phone).unwrap().0),
            (battle.frames(4), EndReason::Finished)
        );
    }
    assert!((0..5).all(|seat| battle.kinds(4, seat).into_iter().eq(0..100)));
    let verdict = battle.frame_events(0).pop().unwrap().1;
    assert!(matches!(verdict, FrameEvent::Verdict { agreement: Agreement::Agreed, .. }));
    assert_eq!((battle.count(|stats| stats.streams), battle.log.len()), (0, 0));
}

#[test]
fn a_stream_that_breaks_at_any_moment_is_replaced_and_no_input_is_lost_or_doubled() {
    let (mut battle, mut random) = (Battle::mixed(""), fastrand::Rng::with_seed(1));
    battle.tcp(0).piece_bytes = 29;
    for round in 0..30 {
        battle.play(&[0, 1], round * 70..round * 70 + 69);
        // The second break often falls into the handshake that follows the first.
        for _ in 0..2 {
            (0..random.u8(..10)).for_each(|_| battle.turn());
            battle.tcp(0).abandon(random.bool());
        }
        battle.play(&[0, 1], round * 70 + 69..round * 70 + 70);
    }
    battle.advance(secs(2));
    assert!(battle.kinds(1, 0).into_iter().eq(0..2100) && battle.skipped(0).is_empty());
    battle.assert_same_frames(0, 1);
    assert!(battle.presence(1).is_empty() && battle.tcp(0).connections() > 30);
}

#[test]
fn a_link_whose_udp_is_blocked_in_mid_battle_moves_to_a_stream_with_all_its_inputs() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.lockstep_peers[0].impair(Impairment {
        loss: 0.3,
        delay: ms(40),
        ..Impairment::default()
    });
    battle.play(&[0, 1], 0..50);
    battle.firewall(0, Options::default());
    battle.play(&[0, 1], 50..400);
    battle.advance(secs(1));
    assert!(battle.is_on_stream(0) && battle.ended(0).is_none());
    battle.assert_same_frames(0, 1);
    let (landed, skipped) = (battle.kinds(1, 0), battle.skipped(0));
    let mut all: Vec<_> =
        landed.iter().map(|&it| u64::from(it)).chain(skipped.iter().map(|it| it.0)).collect();
    all.sort();
    assert!(all.into_iter().eq(0..400) && landed.is_sorted() && landed.last() == Some(&399));
}

#[test]
fn after_a_tunnel_a_link_keeps_to_udp_even_if_a_stream_gets_through_first() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.firewall(0, Options::default());
    battle.tcp(0).delivers = false;
    battle.advance(secs(8));
    battle.tcp(0).delivers = true;
    battle.advance(ms(500));
    battle.lockstep_peers[0].impair(Impairment::default());
    battle.advance(secs(3));
    assert!(battle.tcp(0).writes > 0 && !battle.is_on_stream(0));
    assert_eq!(battle.count(|stats| stats.streams), 0);
    battle.assert_same_frames(0, 1);
}

#[test]
fn a_client_replaces_a_stream_that_goes_silent() {
    let mut battle = Battle::mixed("");
    (battle.tcp(0).delivers, battle.tcp(0).reads) = (false, false);
    battle.play(&[1], 0..200);
    assert_eq!(battle.tcp(0).connections(), 2);
    (battle.tcp(0).delivers, battle.tcp(0).reads) = (true, true);
    battle.advance(secs(3));
    battle.assert_same_frames(0, 1);
    assert_eq!(battle.count(|stats| stats.streams), 1);
}

#[test]
fn the_server_closes_a_stream_that_goes_silent_or_is_not_read() {
    let mut battle = Battle::mixed("");
    battle.lockstep_peers[0].runs = false;
    battle.advance(secs(29));
    assert!(battle.log.is_empty());
    battle.advance(secs(2));
    assert_eq!(battle.log, ["stream_closed timed_out"]);

    let mut battle = Battle::mixed("");
    battle.lockstep_peers[0].runs = false;
    battle.tcp(0).down.resize(32 * 1024, 0);
    battle.advance(secs(16));
    assert_eq!(battle.log, ["stream_closed slow_reader"]);
}

#[test]
fn a_rejoin_on_a_stream_catches_up_from_the_replay_and_ends_the_earlier_link() {
    let mut battle = Battle::mixed("history_kib = 512");
    battle.outgrow_history();
    let again = battle.join_seat(0);
    battle.firewall(again, Options::default());
    battle.advance(secs(6));
    battle.assert_same_frames(again, 1);
    assert_eq!(battle.ended(0).unwrap().0, EndReason::Replaced);
    assert!(battle.log.is_empty() && battle.tcp(again).connections() == 1, "{:?}", battle.details);
}

#[test]
fn a_draining_server_still_takes_a_rejoin_on_a_stream() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.backend().drain(secs(60), None).unwrap();
    let new = battle.join_seat(1);
    battle.firewall(new, Options::default());
    battle.advance(secs(2));
    assert!(battle.is_on_stream(new));
    battle.assert_same_frames(0, new);
}

#[test]
fn a_link_that_was_replaced_while_it_had_no_stream_does_not_take_the_seat_back() {
    for later_links in 1..=2 {
        let mut battle = Battle::mixed("");
        battle.lockstep_peers[0].runs = false;
        battle.tcp(0).abandon(true);
        for _ in 0..later_links {
            battle.join_seat(0);
            battle.advance(ms(300));
        }
        battle.lockstep_peers[0].runs = true;
        battle.advance(secs(1));
        assert_eq!(
            (battle.ended(0).unwrap().0, battle.ended(1 + later_links)),
            (EndReason::Replaced, None)
        );
    }
}

#[test]
fn a_wrong_token_a_wrong_version_and_an_ended_room_are_each_named() {
    let mut sim = crate::sim("");
    sim.game_version = Some("2".into());
    let mut battle = Battle::on(sim, "lockstep", &[0, 1]);
    let try_with = |battle: &mut Battle, token: &str| {
        let phone = battle.join(token);
        battle.firewall(phone, Options::default());
        battle.client(phone).stream().unwrap().choose();
        battle.advance(SEND);
        battle.ended(phone).map(|it| it.0)
    };
    let token: SeatToken = battle.tokens[0].parse().unwrap();
    let changes: [fn(&mut SeatToken); 4] = [
        |it| it.secret.0[0] ^= 1,
        |it| it.address.shard = 9,
        |it| it.address.shard ^= 1,
        |it| it.address.seat.0 = 5,
    ];
    for change in changes {
        let mut wrong = token.clone();
        change(&mut wrong);
        assert_eq!(try_with(&mut battle, &wrong.encode()), Some(EndReason::BadToken));
    }
    battle.game_version = Some("1".into());
    assert_eq!(try_with(&mut battle, &token.encode()), Some(EndReason::WrongGameVersion));
    battle.advance(secs(121));
    assert_eq!(try_with(&mut battle, &token.encode()), Some(EndReason::NobodyCame));
}

#[test]
fn a_proof_is_good_only_on_the_stream_that_was_challenged() {
    let mut battle = Battle::mixed("");
    let ((_, overheard), (thief, _)) = (battle.challenged(), battle.challenged());
    battle.send_raw(thief, vec![Body::Proof(overheard.clone())]);
    assert_eq!(battle.closed_as(thief), Some(Reason::NotFound));
    let unasked = stranger(&mut battle, &framing::opening());
    battle.peers[unasked].reads = false;
    battle.send_raw(unasked, vec![Body::Proof(overheard)]);
    assert_eq!((battle.closed_as(unasked), battle.ended(0)), (Some(Reason::Malformed), None));
}

#[test]
fn a_seated_stream_that_breaks_the_protocol_or_a_limit_is_closed_and_the_room_plays_on() {
    let packet = |bytes: &[u8]| Body::Packet(bytes.to_vec().into());
    for (bodies, expected) in [
        (vec![Body::Login(wire::Login::default())], Reason::Malformed),
        (vec![packet(&[0; 1153])], Reason::TooLarge),
        (vec![packet(&[0, 0]); 2600], Reason::RateLimited),
        // Not a packet; a chunk after a gap; and an acknowledgement of what was never sent.
        (vec![packet(b"")], Reason::LinkEnded),
        (vec![packet(&[0, 0, 5, 1, 0])], Reason::LinkEnded),
        (vec![packet(&[0, 0xff, 0xff, 0x7f])], Reason::LinkEnded),
    ] {
        let mut battle = Battle::running("", &[0, 1]);
        let (peer, proof) = battle.challenged();
        battle.send_raw(peer, vec![Body::Proof(proof)]);
        assert_eq!(battle.closed_as(peer), None);
        battle.send_raw(peer, bodies);
        assert_eq!(battle.closed_as(peer), Some(expected));
        battle.play(&[1], 0..10);
        battle.advance(SEND);
        assert!(battle.kinds(1, 1).into_iter().eq(0..10));
    }
}

#[test]
fn a_client_reports_garbage_on_its_stream_as_the_end() {
    for garbage in [
        &b"\xff\xff\xff\xff"[..],
        b"\x02\x0a\x09",
        b"\x05\x0a\x03\x8a\x01\x00",
        b"\x09\x0a\x07\x8a\x01\x04\x40\x00\x01\xff",
    ] {
        let mut battle = Battle::mixed("");
        battle.tcp(0).down.extend(garbage);
        battle.advance(SEND);
        assert_eq!(battle.ended(0).unwrap().0, EndReason::Malformed);
    }
}

#[test]
fn an_arena_is_played_on_a_stream_and_queues_nothing_behind_a_full_socket() {
    let mut yard = Yard::running("offline_after_s = 600", &[0, 1], &[]);
    yard.arena_peers[0].impair(TUNNEL);
    yard.arena_peers[0].tcp = Some(Tcp::new(Options::default().websocket()));
    yard.pass(secs(7));
    (0..4).for_each(|_| _ = yard.send(0, "up"));
    yard.pass(ms(500));
    assert_eq!(yard.shown(0, hero(0)).unwrap().position, [0.0, 0.0, 4.0 * STEP]);

    // The socket is full for 4 s, and then takes what was waiting.
    let tcp = yard.arena_peers[0].tcp.as_mut().unwrap();
    (tcp.reads, tcp.piece_bytes) = (false, usize::MAX);
    tcp.down.resize(32 * 1024, 0);
    yard.pass(secs(4));
    yard.arena_peers[0].tcp.as_mut().unwrap().down.clear();
    while yard.arena_peers[0].tcp.as_ref().unwrap().down.is_empty() {
        yard.turn();
    }
    assert!(yard.arena_peers[0].tcp.as_ref().unwrap().down.len() < 100);
}

#[test]
fn on_a_stream_a_frame_is_sent_once_however_long_it_goes_unacknowledged() {
    let mut battle = Battle::mixed("");
    battle.tcp(0).reads = false;
    battle.client(1).send_input(1, b"only once").unwrap();
    battle.advance(ms(700));
    assert_eq!(battle.tcp(0).down.windows(9).filter(|it| it == b"only once").count(), 1);
}

#[test]
fn a_proof_that_was_held_up_does_not_end_a_link_that_has_been_made_since() {
    let mut battle = Battle::created("", &[0]);
    battle.drivers.iter_mut().for_each(|driver| driver.channel = 0);
    let crashed = battle.join_ready(0);
    battle.firewall(crashed, Options::default());
    battle.advance(ms(1600));
    battle.lockstep_peers[crashed].runs = false;

    let next = battle.join_ready(0);
    battle.advance(ms(300));
    battle.drivers.iter_mut().for_each(|driver| driver.channel = usize::MAX);
    battle.advance(secs(1));
    assert_eq!((battle.ended(next), battle.faults("stream_closed timed_out")), (None, 1));
}
