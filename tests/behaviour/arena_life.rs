//! Dropping out of an arena and coming back, its ends, and running its replay again.

use std::sync::atomic::Ordering;

use tickshard::rules::SeatId;
use tickshard::rules::arena::{Audience, Field};
use tickshard::sim::{Impairment, Rerun, RoomState, Stage};
use tickshard_client::arena::{Command, EndReason, Event, Presence};
use tickshard_client::lockstep::Agreement;
use tickshard_proto::wire::seat_record::Body;

use crate::battle::{Battle, Rogue, TUNNEL};
use crate::yard::{Yard, hero, rules};
use crate::{ms, secs};

fn rerun(yard: &Yard, version: &str) -> Rerun {
    Rerun::of(&std::fs::read(yard.disk.path(yard.id)).unwrap(), &rules(Default::default(), version))
        .unwrap()
}

#[test]
fn a_dropped_player_stays_in_the_game_and_on_return_has_the_present_and_what_happened_with_the_handshake()
 {
    let mut yard = Yard::running("", &[0, 1, 1], &[]);
    let first = yard.send(1, "launch -5 0");
    yard.pass(ms(50));
    [1, 2].into_iter().for_each(|phone| yard.arena_peers[phone].runs = false);
    yard.pass(secs(2));
    yard.send(0, "shoot 99 0");
    yard.once(|arena| {
        arena.set(hero(1), Field::owner(0), -1);
        arena.tell(Audience::Seat(SeatId(1)), 7, b"you died");
    });
    yard.pass(ms(100));
    let log: Vec<_> = yard.log().into_iter().filter(|line| !line.contains(" for ")).collect();
    assert_eq!(log, ["seat 1 Dropped", "seat 2 Dropped", "hit 2"]);

    let new = yard.enter(1);
    yard.arena_peers[new].impair(Impairment { delay: ms(40), ..Default::default() });
    yard.pass(ms(4 * 40 + 16));
    assert_eq!(yard.fighter(new).own().map(|it| (it.id, it.fields[0])), Some((hero(1), -1)));
    let events = yard.events(new);
    assert!(
        events.contains(&Event::Arrived)
            && events.iter().any(|it| matches!(it, Event::Game { kind: 7, .. }))
    );
    assert!(events.iter().any(|it| matches!(
        it,
        Event::Presence { seat: SeatId(2), presence: Presence::Dropped, .. }
    )));
    assert_eq!(yard.send(new, "up").0, first.0 + 1);
    yard.pass(ms(200));
    assert!(matches!(
        yard.events(0).last(),
        Some(Event::Presence { seat: SeatId(1), presence: Presence::Online, .. })
    ));
}

#[test]
fn a_change_of_address_keeps_the_seat_and_applies_no_command_twice() {
    let mut yard = Yard::running("", &[0], &[30]);
    for port in 1..=20 {
        yard.send(0, "up");
        yard.arena_peers[0].address.set_port(port);
        yard.pass(ms(200));
    }
    assert_eq!((yard.position(hero(0))[2], yard.log().len()), (5.0, 0));
}

#[test]
fn events_for_a_dropped_seat_are_kept_within_a_bound_and_it_is_told_how_many_were_not() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.arena_peers[1].impair(TUNNEL);
    (0..100).for_each(|kind| yard.once(move |arena| arena.tell(Audience::All, kind, &[0; 4096])));
    yard.arena_peers[1].impair(Default::default());
    yard.pass(secs(1));
    assert!(matches!(
        yard.events(1).last(),
        Some(Event::Ended { reason: EndReason::TooFarBehind, .. })
    ));
    let new = yard.enter(1);
    yard.pass(secs(2));
    let events = yard.events(new);
    let Some(&Event::Missed { events: missed, .. }) = events.get(1) else {
        panic!("{:?}", events.get(1))
    };
    let kinds: Vec<_> = events
        .iter()
        .filter_map(|it| if let Event::Game { kind, .. } = it { Some(*kind) } else { None })
        .collect();
    assert!(kinds.iter().copied().eq(69..100) && missed == 70, "{missed} {kinds:?}");
}

#[test]
fn after_60_s_a_seat_is_offline_and_with_all_so_the_room_ends_and_frees_its_rules() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    assert_eq!(yard.live_rules(), 1);
    yard.arena_peers[1].runs = false;
    yard.pass(secs(59));
    assert_eq!(yard.log(), ["seat 1 Dropped"]);
    yard.pass(secs(2));
    assert_eq!((yard.log(), yard.stage()), (vec!["seat 1 Offline".into()], Some(Stage::Running)));
    assert!(matches!(
        yard.events(0).last(),
        Some(Event::Presence { seat: SeatId(1), presence: Presence::Offline, .. })
    ));
    yard.arena_peers[0].runs = false;
    yard.pass(secs(61));
    assert_eq!(
        (yard.result().end.reason(), yard.count(|stats| stats.rooms)),
        (EndReason::AllOffline, 0)
    );
    assert_eq!(yard.live_rules(), 0);
    let recorded = rerun(&yard, "1").presence.into_iter().map(|(_, it)| (it.seat, it.presence()));
    let goings = [1, 0].map(|seat| [(seat, Presence::Dropped), (seat, Presence::Offline)]);
    assert!(recorded.eq(goings.concat()));
}

#[test]
fn a_dropped_players_bullet_flies_on() {
    let mut yard = Yard::running("dropped_after_ms = 400", &[0, 1], &[]);
    yard.send(1, "launch -11 0");
    yard.pass(ms(50));
    yard.arena_peers[1].runs = false;
    yard.pass(secs(1));
    let log: Vec<_> = yard.log().into_iter().filter(|line| !line.contains(" for ")).collect();
    assert_eq!(log, ["seat 1 Dropped", "hit 1"]);
}

#[test]
fn a_stall_of_the_server_drops_no_seat_and_is_not_made_up() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    let before = yard.once(|arena| arena.time());
    yard.stalled = true;
    yard.pass(secs(5));
    yard.stalled = false;
    yard.pass(secs(1));
    assert!((yard.once(|arena| arena.time()) - before).abs_diff(secs(1)) < ms(100));
    assert!(yard.log().is_empty());
}

#[test]
fn the_rules_get_the_loadouts_and_no_client_gets_anothers_or_the_seed() {
    let mut yard = Yard::created("", &[0, 1]);
    let token = yard.tokens[0].clone();
    let phone = yard.join_arena(&token);
    yard.fighter(phone).ready(b"a hidden blade").unwrap();
    let mut rogue = Rogue::join(&mut yard, 1);
    rogue.append(Body::Ready("".into()));
    rogue.exchange(&mut yard);

    let loadout = yard.once(|arena| arena.player(SeatId(0)).loadout.clone()).unwrap();
    let (seed, heard) = (rerun(&yard, "1").roster.arena.unwrap().seed, rogue.heard.concat());
    assert!(loadout == b"a hidden blade" && seed != 0 && !rogue.snapshots.is_empty());
    for secret in [&loadout[..], &seed.to_le_bytes()] {
        assert!(!heard.windows(secret.len()).any(|it| it == secret));
    }
}

#[test]
fn the_rules_result_reaches_clients_and_backend() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.once(|arena| arena.finish(b"1:0"));
    yard.pass(ms(300));
    let verdict = yard.result().verdict.clone().unwrap();
    assert_eq!((verdict.agreement(), &verdict.result[..]), (Agreement::Ruled, &b"1:0"[..]));
    assert!(
        matches!(&yard.events(1)[..], [.., Event::Finished { result, .. }, Event::Ended { reason: EndReason::Finished, .. }] if result == b"1:0")
    );
}

#[test]
fn a_panic_aborts_its_own_room_with_its_reason_and_its_replay_panics_alike() {
    let mut yard = Yard::running("[rooms.other]", &[0], &[]);
    let others = [(); 4].map(|()| yard.create_room("other", &[0]).0);
    yard.send(0, "panic");
    yard.pass(ms(400));
    assert!(
        matches!(&yard.events(0)[..], [.., Event::Ended { reason: EndReason::RulesFailed, detail, .. }] if !detail.contains("asked to"))
    );
    assert!(
        matches!(yard.room(yard.id), RoomState::Ended(it) if it.end.detail.ends_with("asked to"))
    );
    assert_eq!((yard.faults("rules panicked"), yard.live_rules()), (1, 0));
    assert!(others.iter().all(|&id| matches!(yard.room(id), RoomState::Open(_))));
    assert!(rerun(&yard, "1").failure.unwrap().ends_with("asked to"));
}

#[test]
fn a_tick_that_overruns_is_logged_and_counted_and_the_room_plays_on() {
    let mut yard = Yard::running("", &[0], &[]);
    for micros in [30_000, 50_000] {
        let busy = yard.busy_us.clone();
        yard.once(move |_| busy.fetch_add(micros, Ordering::Relaxed));
    }
    yard.pass(ms(400));
    assert_eq!((yard.faults("rules overran"), yard.stage()), (1, Some(Stage::Running)));
    assert!(yard.details[0].ends_with("took 50.0ms"));
}

#[test]
fn a_replay_runs_again_to_the_same_state_and_says_so_if_it_does_not() {
    for meddles in [false, true] {
        let mut yard = Yard::running("", &[0, 1], &[70, 10]);
        yard.arena_peers[0].impair(Impairment {
            loss: 0.2,
            duplicate: 0.1,
            delay: ms(70),
            jitter: ms(40),
        });
        let mut random = fastrand::Rng::with_seed(1);
        yard.play(secs(5), |_, client| {
            let text = ["up", "claim 1", "launch 9 1", "launch -9 0"][random.usize(..4)];
            client.send_command(tickshard_client::arena::Command::new(text.as_bytes())).unwrap();
        });
        // What a test scripts is in no replay, as if the rules had read a clock.
        yard.once(move |arena| meddles.then(|| arena.random(2)));
        let id = yard.id;
        yard.backend().cancel_room(id, "");
        yard.pass(ms(100));
        let (same, other) = (rerun(&yard, "1"), rerun(&yard, "2"));
        assert_eq!(
            (same.matched_tick == yard.result().frames, same.failure.is_some()),
            (!meddles, meddles)
        );
        assert!(same.commands[1] >= 149 && other.failure.unwrap().contains(r#"lacks version "1""#));
    }
}

#[test]
fn a_room_of_128_seats_runs_at_128_ticks_a_second() {
    let mut yard = Yard::running("frame_hz = 128", &[0; 128], &[]);
    yard.play(secs(1), |phone, client| {
        _ = (phone == 127)
            .then(|| client.send_command(tickshard_client::arena::Command::new(b"up")))
    });
    yard.pass(ms(200));
    assert!((yard.shown(126, hero(127)).unwrap().position[2] - 32.0).abs() <= 0.25);
}

#[test]
fn the_client_of_one_kind_of_room_says_so_in_the_other() {
    let mut yard = Yard::running("", &[0], &[]);
    let wrong = yard.join_seat(0);
    yard.pass(ms(300));
    assert_eq!(yard.ended(wrong).unwrap().0, EndReason::WrongKindOfRoom);

    let mut battle = Battle::running("", &[0]);
    let token = battle.tokens[0].clone();
    battle.join_arena(&token);
    battle.advance(ms(300));
    assert!(matches!(
        battle.arena_peers[0].events[..],
        [Event::Ended { reason: EndReason::WrongKindOfRoom, .. }]
    ));
}

#[test]
fn a_seat_with_all_the_events_that_are_kept_can_come_back() {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.arena_peers[1].runs = false;
    let tell = |arena: &mut tickshard::rules::arena::Arena| {
        arena.tell(Audience::Seat(SeatId(1)), 1, b"12345678")
    };
    (0..30).for_each(|_| yard.once(move |arena| (0..1000).for_each(|_| tell(arena))));
    yard.always(tell);
    let phone = yard.enter(1);
    yard.pass(secs(3));
    let events = yard.events(phone);
    assert!(events.len() > 5000 && !events.iter().any(|it| matches!(it, Event::Ended { .. })));
}

#[test]
fn a_tick_in_which_every_seat_spends_its_savings_on_the_largest_commands_is_in_the_replay() {
    let mut yard = Yard::running("frame_hz = 128", &[0; 24], &[]);
    for phone in 0..24 {
        (0..32).for_each(|_| {
            _ = yard.fighter(phone).send_command(Command::new(&[b' '; 512])).unwrap()
        });
    }
    yard.pass(secs(3));
    let rerun = rerun(&yard, "1");
    assert_eq!(rerun.failure, None);
    assert!(rerun.matched_tick > 3 * 128 && rerun.commands.iter().all(|&count| count >= 20));
}

#[test]
fn the_rules_hear_of_the_last_seats_going_and_may_still_finish() {
    type Going = fn(&mut Yard);
    let goings: [(Going, Presence); 2] = [
        (|yard| yard.fighter(0).leave().unwrap(), Presence::Left),
        (|yard| yard.arena_peers[0].runs = false, Presence::Offline),
    ];
    for (go, presence) in goings {
        for finishes in [false, true] {
            let mut yard = Yard::running("offline_after_s = 2", &[0], &[]);
            yard.always(move |arena| {
                if finishes && arena.player(SeatId(0)).presence == presence {
                    arena.finish(b"loot");
                }
            });
            go(&mut yard);
            yard.pass(secs(3));
            assert_eq!(yard.log().last(), Some(&format!("seat 0 {presence:?}")));
            let result = yard.result();
            let loot = result.verdict.as_ref().map(|verdict| &verdict.result[..]);
            let expected = match finishes {
                true => (EndReason::Finished, Some(&b"loot"[..])),
                false => (EndReason::AllOffline, None),
            };
            assert_eq!((result.end.reason(), loot), expected);
            assert_eq!(rerun(&yard, "1").ticks, result.frames);
        }
    }
}
