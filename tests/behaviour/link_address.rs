//! A seat's address changes in mid-battle.

use tickshard::sim::Impairment;

use crate::battle::{Battle, ROGUE, Rogue};
use crate::{ms, secs};

#[test]
fn a_new_address_and_port_continue_the_same_seat_with_no_input_twice() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.lockstep_peers[1].impair(Impairment {
        loss: 0.1,
        duplicate: 0.1,
        delay: ms(40),
        jitter: ms(30),
    });
    for (round, address) in
        (0..).zip(["203.0.113.9:1", "203.0.113.9:2", "[2001:db8::7]:3", "203.0.113.9:2"])
    {
        battle.play(&[0, 1], round * 50..round * 50 + 50);
        battle.lockstep_peers[1].address = address.parse().unwrap();
    }
    battle.advance(secs(1));
    assert!(battle.kinds(1, 1).into_iter().eq(0..200));
    battle.assert_same_frames(0, 1);
}

#[test]
fn an_address_that_has_not_answered_a_challenge_is_sent_at_most_three_times_what_it_sent() {
    let mut battle = Battle::running("", &[0, 1]);
    let mut rogue = Rogue::join(&mut battle, 1);
    let (victim, mut brought) = ("198.51.100.1:53".parse().unwrap(), 0);
    for round in 0..10 {
        let datagram = rogue.datagram(&battle, &[]);
        brought += datagram.len();
        battle.send_datagram(victim, datagram);
        battle.play(&[0], round * 30..round * 30 + 30);
    }
    assert!((2 * brought..=3 * brought).contains(&battle.sent_to(victim).concat().len()));
}

#[test]
fn only_the_highest_numbered_datagram_changes_the_address() {
    let mut battle = Battle::running("", &[0, 1]);
    let mut rogue = Rogue::join(&mut battle, 1);
    let [older, newer] = [(); 2].map(|()| rogue.datagram(&battle, &[]));
    let elsewhere = "198.51.100.1:53".parse().unwrap();
    battle.send_datagram(ROGUE, newer);
    battle.send_datagram(elsewhere, older);
    battle.advance(secs(1));
    assert!(battle.sent_to(elsewhere).is_empty() && !battle.sent_to(ROGUE).is_empty());
}
