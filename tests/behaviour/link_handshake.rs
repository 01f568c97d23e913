//! What a stranger can and cannot do with the datagrams that it sees or makes up.

use tickshard::sim::{Impairment, Tapped};
use tickshard_client::RoomClient;
use tickshard_client::lockstep::EndReason;
use tickshard_proto::link::Kind;
use tickshard_proto::link::handshake::{self, Refusal};
use tickshard_proto::{RoomId, SeatId, SeatToken, Secret, wire};

use crate::battle::{Battle, ROGUE, Rogue, TUNNEL};
use crate::{ms, secs};

/// A running room of one seat, and all that its client has sent.
fn overheard() -> (Battle, Vec<Tapped>) {
    let mut battle = Battle::created("", &[0]);
    battle.tap = Some(Vec::new());
    battle.join_ready(0);
    battle.advance(ms(300));
    battle.play(&[0], 0..10);
    let heard =
        battle.tap.replace(Vec::new()).unwrap().into_iter().filter(|it| it.to_server).collect();
    (battle, heard)
}

#[test]
fn a_handshake_completes_through_heavy_loss_duplication_and_a_long_delay() {
    let mut battle = Battle::created("", &[0; 20]);
    for seat in 0..20 {
        let phone = battle.join_ready(seat);
        battle.lockstep_peers[phone].impair(Impairment {
            loss: 0.5,
            duplicate: 0.5,
            delay: ms(400),
            jitter: ms(300),
        });
    }
    battle.advance(secs(12));
    assert!((0..20).all(|phone| !battle.frames(phone).is_empty() && battle.ended(phone).is_none()));
}

#[test]
fn a_wrong_token_is_refused_with_the_reason() {
    let mut battle = Battle::created("", &[0]);
    let spoil: [fn(&mut SeatToken); 3] = [
        |token| token.secret = Secret([0; 32]),
        |token| token.address.seat = SeatId(1),
        |token| token.address.room = RoomId(1),
    ];
    for spoil in spoil {
        let mut token = battle.tokens[0].parse().unwrap();
        spoil(&mut token);
        let phone = battle.join(&token.encode());
        battle.advance(secs(2));
        assert_eq!(battle.ended(phone).unwrap().0, EndReason::BadToken);
    }
}

#[test]
fn an_unknown_version_is_refused_by_naming_the_servers() {
    let (mut battle, mut heard) = overheard();
    let mut hello = heard.remove(0).bytes;
    hello[12] = 9;
    battle.send_datagram(ROGUE, hello);
    battle.turn();
    assert_eq!(
        handshake::read_refusal(&battle.sent_to(ROGUE)[0], &[0; 16]),
        Some(Refusal::Version(1))
    );
}

#[test]
fn replaying_everything_from_either_address_changes_nothing() {
    let (mut battle, heard) = overheard();
    for Tapped { address, bytes, .. } in heard.clone() {
        battle.send_datagram(address, bytes.clone());
        battle.send_datagram(ROGUE, bytes);
    }
    battle.play(&[0], 10..20);
    battle.advance(ms(300));
    assert!(battle.kinds(0, 0).into_iter().eq(0..20));
    assert!(battle.sent_to(ROGUE).iter().all(|it| Kind::of(it) == Some(Kind::Cookie)));
    let sealed = heard.iter().filter(|it| Kind::of(&it.bytes) == Some(Kind::Sealed)).count();
    assert_eq!(battle.faults("datagram_dropped replayed"), 2 * sealed as u64);
}

#[test]
fn replaying_an_earlier_links_handshake_does_not_end_the_present_one() {
    let (mut battle, heard) = overheard();
    battle.lockstep_peers[0].runs = false;
    let new = battle.join_seat(0);
    battle.advance(ms(300));
    heard.into_iter().for_each(|it| battle.send_datagram(it.address, it.bytes));
    battle.play(&[new], 10..20);
    battle.advance(ms(300));
    assert!(battle.kinds(new, 0).into_iter().eq(0..20));
}

#[test]
fn an_echo_counts_only_from_the_address_that_got_the_cookie_and_only_while_it_is_fresh() {
    for (from_elsewhere, wait, accepted) in [(false, 1, true), (true, 1, false), (false, 11, false)]
    {
        let mut battle = Battle::created("", &[0]);
        let phone = battle.join_seat(0);
        battle.turn();
        battle.lockstep_peers[phone].up.impairment.delay = secs(wait);
        battle.turn();
        battle.lockstep_peers[phone].runs = false;
        if from_elsewhere {
            battle.lockstep_peers[phone].address = ROGUE;
        }
        battle.tap = Some(Vec::new());
        battle.advance(secs(wait + 1));
        let answers = Vec::from_iter(battle.tap.iter().flatten().filter(|it| !it.to_server));
        let kind = if accepted { Kind::Sealed } else { Kind::Reset };
        assert!(!answers.is_empty() && answers.iter().all(|it| Kind::of(&it.bytes) == Some(kind)));
    }
}

#[test]
fn made_up_datagrams_are_counted_hardly_logged_and_answered_with_less_than_they_bring() {
    let (mut battle, heard) = overheard();
    let (mut random, mut brought) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let mut bytes = heard[random.usize(..heard.len())].bytes.clone();
        match random.u8(..3) {
            0 => bytes.truncate(random.usize(..bytes.len())),
            1 => bytes.resize(bytes.len() + random.usize(1..1400), 0),
            _ => *random.choice(bytes.iter_mut()).unwrap() ^= random.u8(1..),
        }
        brought += bytes.len();
        battle.send_datagram(ROGUE, bytes);
    }
    battle.play(&[0], 10..20);
    battle.advance(ms(300));
    assert!(battle.kinds(0, 0).into_iter().eq(0..20));
    assert_eq!(battle.count(|stats| stats.faults.values().sum()), 5000);
    assert!(battle.log.len() < 250 && battle.sent_to(ROGUE).concat().len() < brought / 10);
}

#[test]
fn a_seat_that_floods_datagrams_is_held_to_its_rate() {
    let mut battle = Battle::running("", &[0, 1]);
    let mut rogue = Rogue::join(&mut battle, 1);
    for _ in 0..3000 {
        let datagram = rogue.datagram(&battle, &[]);
        battle.send_datagram(ROGUE, datagram);
    }
    rogue.append(wire::seat_record::Body::Input(wire::Input::default()));
    let datagram = rogue.datagram(&battle, &[]);
    battle.send_datagram(ROGUE, datagram);
    battle.advance(ms(300));
    // The last of them wait for the tick, by when up to nine more are allowed.
    assert!((1992..=2001).contains(&battle.faults("datagram_dropped rate_limited")));
    assert!(battle.kinds(0, 1).is_empty());
}

#[test]
fn a_rejoin_gets_other_keys_even_from_a_client_that_repeats_its_random() {
    let mut battle = Battle::created("", &[0]);
    let links = [(); 2].map(|()| Rogue::join(&mut battle, 0));
    // The same header, counter and plain text.
    let [first, second] = links.map(|mut link| link.datagram(&battle, &[]));
    assert!(first.len() == second.len() && first != second);
}

#[test]
fn no_two_seats_have_the_same_secret() {
    let mut sim = crate::sim("");
    let tokens = [(); 2].map(|()| sim.create_room("lockstep", &[0; 3]).1).concat();
    let secrets = tokens.iter().map(|token| token.parse::<SeatToken>().unwrap().secret.0);
    assert_eq!(std::collections::BTreeSet::from_iter(secrets).len(), 6);
}

#[test]
fn a_client_that_is_refused_for_its_version_names_both() {
    let mut battle = Battle::created("", &[0]);
    battle.tap = Some(Vec::new());
    let phone = battle.join_seat(0);
    battle.lockstep_peers[phone].down.impairment = TUNNEL;
    battle.advance(ms(20));
    let (hello, mut refusal) = (&battle.tap.as_ref().unwrap()[0].bytes, Vec::new());
    handshake::Hello::read(hello).unwrap().refuse(Refusal::Version(9), &mut refusal);
    let now = battle.now;
    battle.client(phone).receive(now, &mut refusal);
    battle.advance(secs(2));
    let (reason, detail) = battle.ended(phone).unwrap();
    assert_eq!(reason, EndReason::UnsupportedVersion);
    assert!(detail.contains('1') && detail.contains('9'), "{detail}");
}

#[test]
fn a_datagram_that_is_older_than_the_window_is_still_a_replay() {
    let (mut battle, mut heard) = overheard();
    battle.play(&[0], 10..400);
    assert!(battle.tap.iter().flatten().filter(|it| it.to_server).count() > 128);
    battle.send_datagram(ROGUE, heard.pop().unwrap().bytes);
    battle.advance(ms(300));
    assert_eq!(battle.faults("datagram_dropped replayed"), 1);
}

#[test]
fn a_good_token_is_not_refused_because_its_hello_reaches_the_shard_before_its_room_does() {
    let mut sim = crate::sim("shards = 1\n[rooms.test]");
    sim.drivers[0].channel = 0;
    let mut battle = Battle::on(sim, "test", &[0]);
    let phone = battle.join_ready(0);
    battle.advance(crate::secs(2));
    battle.drivers[0].channel = usize::MAX;
    battle.advance(crate::secs(1));
    assert_eq!(battle.ended(phone), None);
    assert!(!battle.frames(0).is_empty());
}
