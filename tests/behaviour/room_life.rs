//! A room from waiting to its end, by every way that it can get there.

use tickshard::sim::Stage;
use tickshard_client::lockstep::{EndReason, Event, FrameEvent, Loading, Presence};

use crate::battle::{Battle, TUNNEL};
use crate::{ms, secs};

fn loadouts(battle: &Battle, phone: usize) -> Vec<u8> {
    let payload = |event: &Event| {
        if let Event::Loadout { payload, .. } = event { Some(payload[0]) } else { None }
    };
    battle.lockstep_peers[phone].events.iter().filter_map(payload).collect()
}

#[test]
fn while_waiting_all_see_who_is_in_and_only_the_ready_see_the_loadouts() {
    let mut battle = Battle::created("", &[0, 0, 1]);
    let (ready, loading) = (battle.join_ready(0), battle.join_seat(1));
    battle.client(loading).set_loaded(40);
    battle.advance(secs(1));
    for phone in [ready, loading] {
        let events = &battle.lockstep_peers[phone].events;
        assert!(
            matches!(&events[0], Event::Joined { seats, .. } if seats[2].side == 1 && seats[2].player.0 == 3)
        );
        let expected = [Loading::Ready, Loading::Percent(40), Loading::Absent];
        assert!(
            matches!(events.last(), Some(Event::Lobby { seats, .. }) if *seats == expected),
            "{events:?}"
        );
    }
    assert_eq!((loadouts(&battle, ready), loadouts(&battle, loading)), (vec![0], vec![]));

    battle.client(loading).ready(&[1]).unwrap();
    battle.advance(ms(200));
    assert_eq!((loadouts(&battle, loading), battle.stage()), (vec![0, 1], Some(Stage::Waiting)));
}

#[test]
fn frame_one_carries_every_loadout_of_the_largest_room_in_datagrams_that_pass_a_tunnel() {
    let mut battle = Battle::created("", &[0; 64]);
    battle.tap = Some(Vec::new());
    for seat in 0..64 {
        let phone = battle.join_seat(seat);
        battle.client(phone).ready(&[seat as u8; 4096]).unwrap();
    }
    battle.advance(secs(3));
    let expected: Vec<_> = (0..64).map(|seat| Some(vec![seat; 4096])).collect();
    for phone in 0..64 {
        assert!(
            matches!(&battle.frame_events(phone)[..], [(1, FrameEvent::Start { loadouts, .. }), ..] if *loadouts == expected)
        );
    }
    assert!(battle.tap.iter().flatten().all(|datagram| datagram.bytes.len() <= 1152));
}

#[test]
fn thirty_seconds_after_the_first_came_it_starts_without_the_rest_who_can_come_later() {
    let mut battle = Battle::created("", &[0, 1, 1]);
    battle.advance(secs(100));
    let [first, _, slow] = [battle.join_ready(0), battle.join_ready(1), battle.join_seat(2)];
    battle.advance(secs(29));
    assert_eq!(battle.stage(), Some(Stage::Waiting));
    battle.advance(secs(3));
    assert_eq!(battle.presence(first), [(1, 2, Presence::Offline)]);
    assert!(
        matches!(&battle.frame_events(first)[0].1, FrameEvent::Start { loadouts, .. } if loadouts[2].is_none())
    );

    battle.client(slow).ready(b"late").unwrap();
    battle.advance(secs(1));
    assert!(matches!(battle.presence(first)[1..], [(_, 2, Presence::Online)]));
    assert!(
        battle
            .frame_events(first)
            .iter()
            .any(|it| matches!(&it.1, FrameEvent::Loadout { payload, .. } if payload == b"late"))
    );
    battle.assert_same_frames(first, slow);
}

#[test]
fn a_side_under_its_minimum_aborts_the_room_and_a_slow_loader_is_told_why() {
    let mut battle = Battle::created("min_ready_per_side = 2", &[0, 1, 1, 1]);
    let first = battle.join_ready(0);
    battle.join_ready(2);
    battle.advance(secs(31));
    let why = Some((EndReason::SideShort, "too few of side 1 were ready; missing seats: 1, 3"));
    assert_eq!(battle.ended(first), why);

    battle.advance(secs(120));
    let late = battle.join_ready(3);
    battle.advance(secs(1));
    assert_eq!(battle.ended(late), why);
    assert!(battle.result().verdict.is_none());
}

#[test]
fn a_room_that_nobody_comes_to_is_aborted_and_in_the_end_forgotten() {
    let mut battle = Battle::created("", &[0]);
    battle.step = ms(30);
    battle.advance(secs(119));
    assert_eq!(battle.count(|stats| stats.rooms), 1);
    battle.advance(secs(2));
    assert_eq!(
        (battle.result().end.reason(), battle.count(|stats| stats.rooms)),
        (EndReason::NobodyCame, 0)
    );

    battle.advance(secs(601));
    let late = battle.join_seat(0);
    battle.advance(secs(2));
    assert_eq!(battle.ended(late).unwrap().0, EndReason::BadToken);
}

#[test]
fn a_silent_seat_goes_offline_on_the_same_frame_for_all_and_can_come_back() {
    let mut battle = Battle::running("", &[0, 1, 1]);
    let last_heard = battle.frames(0).len() as u32;
    battle.lockstep_peers[2].impair(TUNNEL);
    battle.advance(secs(80));
    battle.lockstep_peers[2].impair(Default::default());
    battle.advance(secs(2));
    let changes = battle.presence(0);
    let [(_, 2, Presence::Away), (gone, 2, Presence::Offline), .., (_, 2, Presence::Online)] =
        changes[..]
    else {
        panic!("{changes:?}")
    };
    assert!(gone.abs_diff(last_heard + 1800) <= 3, "{gone}");
    (1..3).for_each(|phone| battle.assert_same_frames(0, phone));
}

#[test]
fn a_room_whose_seats_all_fall_silent_is_aborted() {
    for (settings, expected) in
        [("", EndReason::AllOffline), ("offline_after_s = 90", EndReason::NoProgress)]
    {
        let mut battle = Battle::running(settings, &[0, 1]);
        battle.lockstep_peers.iter_mut().for_each(|phone| phone.up.impairment = TUNNEL);
        battle.advance(secs(59));
        assert_eq!(battle.stage(), Some(Stage::Running));
        battle.advance(secs(2));
        assert_eq!(
            (battle.result().end.reason(), battle.ended(0).unwrap().0),
            (expected, expected)
        );
    }
}

#[test]
fn a_client_that_missed_the_end_hears_of_it_when_it_next_sends() {
    let mut battle = Battle::running("", &[0]);
    battle.lockstep_peers[0].impair(TUNNEL);
    battle.shut_down();
    battle.advance(secs(20));
    battle.lockstep_peers[0].impair(Default::default());
    battle.advance(secs(1));
    assert_eq!(battle.ended(0).unwrap().0, EndReason::Shutdown);
}

#[test]
fn a_cancelled_room_tells_its_players_and_a_slow_loader_why() {
    let mut battle = Battle::created("", &[0, 1]);
    let (first, id) = (battle.join_ready(0), battle.id);
    battle.advance(secs(1));
    battle.backend().cancel_room(id, "a player dodged");
    battle.advance(secs(45));
    let slow = battle.join_ready(1);
    battle.advance(secs(1));
    for phone in [first, slow] {
        assert_eq!(battle.ended(phone), Some((EndReason::Cancelled, "a player dodged")));
    }
    assert_eq!((battle.result().frames, battle.count(|stats| stats.rooms)), (0, 0));
}

#[test]
fn a_client_of_another_game_version_is_refused_with_both_named_and_displaces_nobody() {
    let mut sim = crate::sim("");
    sim.game_version = Some("1.4".into());
    let (id, mut tokens) = sim.create_room("lockstep", &[0]);
    tokens.push(sim.add_spectator(id, None).unwrap());
    let right = sim.join(&tokens[0]);
    sim.advance(ms(300));
    sim.game_version = Some("1.3".into());
    let wrong = [0, 1].map(|token| sim.join(&tokens[token]));
    sim.advance(secs(1));
    for phone in wrong {
        let [Event::Ended { reason: EndReason::WrongGameVersion, detail, .. }] =
            &sim.lockstep_peers[phone].events[..]
        else {
            panic!("{:?}", sim.lockstep_peers[phone].events)
        };
        assert_eq!(detail, r#"the room is for game version "1.4", and this client has "1.3""#);
    }
    sim.lockstep_peers[right].client.ready(b"").unwrap();
    sim.advance(ms(300));
    assert!(!sim.lockstep_peers[right].frames.is_empty());
}

#[test]
fn a_seat_that_leaves_while_the_room_waits_is_not_waited_for() {
    let mut battle = Battle::created("", &[0, 0, 1]);
    let [first, leaver, _] = [battle.join_ready(0), battle.join_seat(1), battle.join_ready(2)];
    battle.client(leaver).leave().unwrap();
    battle.advance(ms(500));
    assert_eq!(battle.presence(first), [(1, 1, Presence::Left)]);
    assert_eq!(battle.ended(leaver).unwrap().0, EndReason::Left);
}

#[test]
fn a_room_has_no_ticks_and_no_file_until_it_is_joined() {
    let mut battle = Battle::created("", &[0]);
    let ticks =
        |battle: &Battle| battle.count(|stats| stats.histograms.tick_lateness.buckets.iter().sum());
    battle.advance(secs(5));
    assert_eq!((ticks(&battle), battle.disk.path(battle.id).exists()), (0, false));

    battle.join_ready(0);
    battle.advance(secs(2));
    assert!((55..=60).contains(&battle.frames(0).len()), "the wait is not made up in frames");
    assert!(battle.disk.path(battle.id).exists());
}

#[test]
fn a_spectator_keeps_no_room_open_that_no_seat_joins() {
    let mut battle = Battle::created("join_timeout_s = 3\nspectator_delay_s = 0", &[0]);
    let spectator = battle.spectate();
    battle.advance(secs(2));
    assert!(matches!(battle.lockstep_peers[spectator].events[0], Event::Joined { .. }));
    battle.advance(secs(2));
    assert_eq!(battle.ended(spectator).unwrap().0, EndReason::NobodyCame);
}
