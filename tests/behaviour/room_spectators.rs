//! Spectators see a room late, to its end, and have no say in it.

use tickshard::sim::RoomError;
use tickshard_client::Error;
use tickshard_client::lockstep::{EndReason, Event, FrameEvent, Presence};
use tickshard_proto::wire::{self, seat_record::Body};

use crate::battle::{Battle, Rogue, TUNNEL};
use crate::{ms, secs};

#[test]
fn a_spectator_is_the_delay_behind_sees_a_drop_on_the_players_frame_and_the_match_to_its_end() {
    let mut battle = Battle::running("spectator_delay_s = 20", &[0, 1]);
    let spectator = battle.spectate();
    battle.advance(secs(19));
    assert!(matches!(battle.lockstep_peers[spectator].events[..], [Event::Joined { .. }]));
    battle.lockstep_peers[1].impair(TUNNEL);
    battle.advance(secs(7));
    battle.lockstep_peers[1].impair(Default::default());
    battle.advance(secs(2));
    assert_eq!(battle.frames(0).len() - battle.frames(spectator).len(), 600);

    (0..2).for_each(|phone| battle.client(phone).report_end(b"").unwrap());
    battle.advance(secs(1));
    assert!(battle.result().verdict.is_some() && battle.ended(spectator).is_none());
    battle.advance(secs(20));
    assert_eq!(battle.frames(spectator), battle.frames(0));
    assert!(matches!(
        battle.presence(spectator)[..],
        [(_, 1, Presence::Away), (_, 1, Presence::Online)]
    ));
    assert!(matches!(battle.frame_events(spectator).pop(), Some((_, FrameEvent::Verdict { .. }))));
    assert_eq!(battle.ended(spectator).unwrap().0, EndReason::Finished);
}

#[test]
fn one_who_comes_late_even_after_a_cancelled_room_has_ended_sees_it_from_frame_one() {
    let mut battle = Battle::running("history_kib = 512", &[0]);
    battle.outgrow_history();
    let id = battle.id;
    let token = battle.add_spectator(id, None).unwrap();
    battle.backend().cancel_room(id, "enough");
    battle.advance(secs(9));
    let spectator = battle.join(&token);
    battle.advance(secs(3));
    assert_eq!(battle.frames(spectator), battle.frames(0));
    assert_eq!(battle.ended(spectator), Some((EndReason::Cancelled, "enough")));
    assert_eq!(
        battle.add_spectator(id, None),
        Err(RoomError::Denied(tickshard::sim::Denied::Ended))
    );
}

#[test]
fn a_spectator_sees_no_loadout_before_the_start_and_neither_starts_nor_holds_up_a_room() {
    let mut battle = Battle::created("spectator_delay_s = 0\njoin_timeout_s = 5", &[0]);
    let lonely = battle.spectate();
    battle.advance(secs(6));
    assert_eq!(battle.ended(lonely).unwrap().0, EndReason::NobodyCame);

    let mut battle = Battle::created("spectator_delay_s = 0", &[0, 1]);
    let (spectator, _) = (battle.spectate(), battle.join_ready(0));
    battle.advance(secs(5));
    let events = &battle.lockstep_peers[spectator].events;
    assert!(events.len() > 1 && !events.iter().any(|it| matches!(it, Event::Loadout { .. })));
}

#[test]
fn a_spectator_cannot_send() {
    let mut battle = Battle::running("spectator_delay_s = 0", &[0]);
    let spectator = battle.spectate();
    battle.advance(ms(300));
    let client = battle.client(spectator);
    assert!(
        client.seat().is_none() && matches!(client.send_input(1, b""), Err(Error::OutOfTurn(_)))
    );

    let mut rogue = Rogue::join(&mut battle, 1);
    rogue.append(Body::Input(wire::Input {
        actor: Some(wire::input::Actor::Seat(0)),
        ..Default::default()
    }));
    assert_eq!(rogue.exchange(&mut battle), Some(EndReason::Malformed));
    assert!(battle.kinds(0, 0).is_empty());
}

#[test]
fn a_room_has_only_so_many_and_does_not_wait_for_ever_for_one_who_is_gone() {
    let mut battle = Battle::running("spectators = 1", &[0]);
    let (spectator, id) = (battle.spectate(), battle.id);
    assert_eq!(battle.add_spectator(id, None), Err(RoomError::TooManySpectators(1)));
    battle.advance(secs(1));
    battle.lockstep_peers[spectator].runs = false;
    battle.client(0).report_end(b"").unwrap();
    battle.advance(secs(131));
    let address = battle.lockstep_peers[spectator].address;
    battle.sent_to(address);
    battle.advance(secs(5));
    assert!(battle.sent_to(address).is_empty());
}

#[test]
fn a_crowd_of_spectators_that_catches_up_does_not_slow_a_rejoin() {
    let mut battle = Battle::running("", &[0, 0]);
    (0..3).for_each(|_| battle.outgrow_history());
    (0..60).for_each(|_| _ = battle.spectate());
    battle.advance(ms(500));
    let new = battle.join_seat(1);
    battle.advance(ms(1800));
    battle.assert_same_frames(0, new);
    assert!(battle.frames(new - 1).len() < 3000, "they were still at it");
}

#[test]
fn a_spectator_outwaits_the_longest_delay() {
    let mut battle = Battle::running("spectator_delay_s = 600", &[0]);
    let spectator = battle.spectate();
    battle.step = ms(30);
    battle.advance(secs(601));
    let now = battle.now;
    assert!(
        !battle.frames(spectator).is_empty()
            && battle.client(spectator).signal(now).unwrap().silence < ms(100)
    );
}
