//! A dropped stream comes back, and the backend can end one for good.

use tickshard::sim::Authority;
use tickshard_client::lockstep::{self, EndReason};
use tickshard_client::scene::{Event, Login, Reason};

use crate::city::{City, SEND, guest, scene};
use crate::realm::{CRYPT, Realm, realm, to, who};
use crate::{ms, secs};

#[test]
fn a_resume_is_taken_at_once_while_the_old_stream_seems_alive_and_nobody_sees_an_exit() {
    let mut sim = scene("");
    let [a, witness] = sim.populate([(3.0, 3.0); 2]);
    sim.peers[a].cut(sim.now, false);
    sim.advance(ms(40));
    assert_eq!(sim.news(a), ["dropped Disconnected", "line 1", "appear 1"]);
    sim.advance(secs(90));
    assert!(sim.news(a).is_empty() && !sim.news(witness).contains(&"exit 0".into()));
    assert_eq!(sim.count(|stats| stats.streams), 2);
}

#[test]
fn others_see_a_dropped_player_marked_for_fifteen_seconds_and_then_its_exit() {
    let mut sim = scene("");
    let [a, witness] = sim.populate([(3.0, 3.0); 2]);
    let token = sim.peers[a].client.resume_token().unwrap().to_owned();
    sim.peers[a].hung_up = true;
    sim.advance(secs(14));
    assert!(
        matches!(&sim.take(witness)[0], Event::ProfileChanged { profile, .. } if profile.dropped)
    );
    sim.advance(secs(2));
    assert_eq!(sim.news(witness), ["exit 0"]);
    let late = sim.log_in(Login::resume(token));
    assert_eq!(sim.news(late), ["refused Gone"]);
}

#[test]
fn messages_that_were_under_way_or_came_meanwhile_follow_the_resume_once() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    for kind in 0..100 {
        sim.backend().tell(who(a), kind, Vec::new()).unwrap();
        sim.advance(ms(100));
        if kind % 20 == 15 {
            sim.peers[a].cut(sim.now, kind > 50);
        }
        (sim.peers[a].reads, sim.peers[a].delivers) =
            (kind % 20 < 10 || kind % 20 >= 15, kind % 20 < 15);
    }
    sim.peers[a].delivers = true;
    sim.advance(secs(1));
    let kind = |event| if let Event::Message { kind, .. } = event { Some(kind) } else { None };
    assert!(sim.take(a).into_iter().filter_map(kind).eq(0..100));
}

#[test]
fn a_wrong_token_resumes_nothing_and_a_client_with_no_network_backs_off_and_gives_up() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let thief = sim.log_in(Login::resume("1.0.AAAAAAAAAAAAAAAAAAAAAA"));
    assert_eq!(sim.news(thief), ["refused Gone"]);

    let (client, start, mut attempts) = (&mut sim.peers[a].client, sim.now, 0);
    for now in (0..6000).map(|step| start + ms(step * 10)) {
        client.disconnected(now, "no network");
        attempts += u32::from(client.reconnect(now));
    }
    assert!((20..50).contains(&attempts), "{attempts}");
    assert!(matches!(
        std::iter::from_fn(|| client.next_event()).last(),
        Some(Event::Closed { .. })
    ));
}

#[test]
fn a_seat_token_comes_over_the_stream_and_again_at_each_resume_and_login_while_the_room_lasts() {
    let mut sim = scene("");
    let [witness, a] = sim.populate([(0.0, 0.0); 2]);
    let (_, tokens) = sim.create_room("lockstep", &[0]);
    let seats = |events: Vec<Event>| {
        events
            .iter()
            .filter(|it| matches!(it, Event::Seated { token, .. } if *token == tokens[0]))
            .count()
    };
    sim.advance(SEND);
    assert!(
        matches!(&sim.take(witness)[..], [Event::ProfileChanged { profile, .. }] if profile.in_battle)
    );
    sim.peers[a].cut(sim.now, true);
    sim.advance(SEND);
    assert_eq!(seats(sim.take(a)), 2);
    let again = sim.log_in(guest(a));
    assert_eq!(seats(sim.take(again)), 1);

    sim.advance(secs(121));
    assert!(
        matches!(sim.take(witness).last(), Some(Event::ProfileChanged { profile, .. }) if !profile.in_battle)
    );
    let after = sim.log_in(guest(a));
    assert_eq!(seats(sim.take(after)), 0);
}

#[test]
fn a_kick_closes_stream_and_seat_and_for_the_bar_no_ticket_or_token_works() {
    let mut sim = scene("");
    let [_, a] = sim.populate([(0.0, 0.0); 2]);
    let resume = Login::resume(sim.peers[a].client.resume_token().unwrap());
    let (_, tokens) = sim.create_room("lockstep", &[0, 0]);
    let seated = sim.join(&tokens[0]);
    sim.advance(secs(1));
    sim.backend().kick(who(a), "cheating", Some(secs(5)));
    let [resumed, logged_in] = [resume, guest(a)].map(|login| sim.log_in(login));
    let rejoined = sim.join(&tokens[0]);
    sim.advance(secs(5));
    assert_eq!(
        [a, resumed, logged_in].map(|it| sim.peers[it].events.iter().find_map(|it| match it {
            Event::Closed { reason, .. } | Event::Refused { reason, .. } => Some(*reason),
            _ => None,
        })),
        [Reason::Kicked, Reason::Gone, Reason::Barred].map(Some)
    );
    for phone in [seated, rejoined] {
        assert!(matches!(
            sim.lockstep_peers[phone].events.last(),
            Some(lockstep::Event::Ended { reason: EndReason::Kicked, .. })
        ));
    }

    let (later, seat) = (sim.log_in(guest(a)), sim.join(&tokens[0]));
    sim.advance(secs(1));
    assert!(
        sim.answer(later).is_ok()
            && matches!(sim.lockstep_peers[seat].events[0], lockstep::Event::Joined { .. })
    );
}

#[test]
fn lifting_a_bar_opens_the_players_seats_again_and_removes_nobody_who_is_playing() {
    let mut sim = scene("");
    let [_, a] = sim.populate([(0.0, 0.0); 2]);
    let (_, tokens) = sim.create_room("lockstep", &[0, 0]);
    sim.backend().kick(who(a), "cheating", Some(secs(600)));
    sim.advance(secs(1));
    sim.backend().lift_bar(who(a));
    sim.advance(secs(1));
    let (back, seat) = (sim.log_in(guest(a)), sim.join(&tokens[0]));
    sim.advance(secs(1));

    sim.backend().lift_bar(who(a));
    sim.advance(secs(1));
    assert!(sim.answer(back).is_ok());
    assert!(!sim.peers[back].events.iter().any(|event| matches!(event, Event::Closed { .. })));
    let in_room = &sim.lockstep_peers[seat].events;
    assert!(matches!(in_room[0], lockstep::Event::Joined { .. }));
    assert!(!in_room.iter().any(|event| matches!(event, lockstep::Event::Ended { .. })));
}

/// Ends a peer's process, and returns the login by which another can resume.
fn crash(sim: &mut tickshard::sim::Sim, peer: usize) -> Login {
    sim.peers[peer].hung_up = true;
    sim.advance(SEND * 2);
    Login::resume(sim.peers[peer].client.resume_token().unwrap())
}

#[test]
fn a_dropped_player_keeps_its_place_and_position_and_its_resume_takes_the_mark_off() {
    let mut sim = scene("capacity = 2\nmax_lines = 1");
    let [a, witness] = sim.populate([(3.0, 4.0); 2]);
    let resume = crash(&mut sim, a);
    let rival = sim.log_in(guest(2));
    assert_eq!(sim.news(rival), ["refused Full"]);
    sim.take(witness);
    let again = sim.log_in(resume);
    assert_eq!(sim.answer(again).unwrap().position, [3.0, 0.0, 4.0]);
    assert!(
        matches!(&sim.take(witness)[..], [Event::ProfileChanged { profile, .. }] if !profile.dropped)
    );
}

#[test]
fn of_the_messages_to_a_dropped_player_the_newest_256_kib_follow_its_resume() {
    let mut sim = scene("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let resume = crash(&mut sim, a);
    (0..100).for_each(|kind| sim.backend().tell(who(a), kind, vec![0; 4000]).unwrap());
    let again = sim.log_in(resume);
    sim.advance(secs(1));
    let kind = |event| if let Event::Message { kind, .. } = event { Some(kind) } else { None };
    assert!(sim.take(again).into_iter().filter_map(kind).eq(36..100));
}

#[test]
fn one_who_is_parked_in_a_rest_room_while_dropped_resumes_there_with_its_mark_and_its_seat() {
    let mut sim = realm();
    let [witness, a] = sim.populate([(0.0, 0.0); 2]);
    sim.team_up(&[witness, a], vec![]);
    let (_, tokens) = sim.create_room("lockstep", &[0]);
    let rest_room = sim.send(witness, to(CRYPT), Authority::Backend).unwrap().instance;
    let resume = crash(&mut sim, a);
    sim.backend().transfer(who(a), to(CRYPT), false, Authority::Backend).unwrap();
    sim.advance(SEND * 2);
    assert!(matches!(
        &sim.take(witness)[..],
        [Event::Appeared { profile, .. }] if profile.dropped && profile.in_battle
    ));
    let again = sim.log_in(resume);
    assert!(matches!(
        &sim.take(again)[..],
        [Event::Placed { instance, .. }, Event::TeamChanged { .. }, Event::Seated { token, .. }, Event::Appeared { .. }]
            if *instance == rest_room && *token == tokens[0]
    ));
}
