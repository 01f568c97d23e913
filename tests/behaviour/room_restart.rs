//! Rooms go on in the next process, after a crash or a take-over.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tickshard::Config;
use tickshard::rules::Rules;
use tickshard::rules::arena::{self, Arena, ArenaRules};
use tickshard::sim::{Rerun, RoomMove, Sim, Stage, Tcp};
use tickshard_client::RoomClient;
use tickshard_client::arena::{Command, Event};
use tickshard_client::lockstep::{EndReason, LockstepClient};
use tickshard_client::net::Options;

use crate::battle::{Battle, ROGUE, Rogue, TUNNEL, newcomer};
use crate::{ms, secs};

fn created(settings: &str, sides: &[u32]) -> Battle {
    let mut sim = crate::sim(&format!("[rooms.test]\n{settings}"));
    sim.disk.keep_wal();
    Battle::on(sim, "test", sides)
}

fn running(settings: &str) -> Battle {
    let mut battle = created(settings, &[0, 1]);
    (0..2).for_each(|seat| _ = battle.join_ready(seat));
    battle.advance(ms(300));
    battle
}

fn finish(battle: &mut Battle, phones: &[usize]) {
    phones.iter().for_each(|&phone| battle.client(phone).report_end(b"won").unwrap());
    battle.advance(secs(3));
    assert!(phones.iter().all(|&phone| battle.ended(phone).unwrap().0 == EndReason::Finished));
}

#[test]
fn a_battle_loses_no_input_to_restarts_and_has_one_whole_replay() {
    let mut battle = running("spectator_delay_s = 0");
    let spectator = battle.spectate();
    battle.lockstep_peers[1].tcp = Some(Tcp::new(Options::default()));
    battle.lockstep_peers[1].impair(TUNNEL);
    battle.advance(ms(1500));
    for round in 0..40 {
        battle.disk.hangs_until = battle.now + ms(u64::from(round) * 30);
        battle.play(&[0, 1], round * 50..round * 50 + 50);
        (0..round % 9).for_each(|_| battle.turn());
        if round % 2 == 0 { battle.restart() } else { battle.hand_over() }
    }
    battle.advance(secs(2));
    finish(&mut battle, &[0, 1]);
    assert!((0..2).all(|seat| battle.kinds(0, seat).into_iter().eq(0..2000)));
    assert_eq!([battle.frames(1), battle.frames(spectator)], [(); 2].map(|()| battle.frames(0)));
    assert_eq!(battle.presence(0), []);

    let mut replay =
        LockstepClient::replay(std::fs::read(battle.disk.path(battle.id)).unwrap()).unwrap();
    let mut frames = Vec::new();
    while replay.next_event().is_some() {
        frames.extend(std::iter::from_fn(|| replay.next_frame()));
    }
    assert_eq!(frames, battle.lockstep_peers[0].frames);
    assert_eq!(battle.result().frames as usize, frames.len());
}

#[test]
fn the_time_that_the_server_is_down_makes_nobody_away() {
    let mut battle = running("away_after_ms = 1000");
    battle.play(&[0, 1], 0..10);
    battle.restart();
    battle.down_until = battle.now + secs(20);
    battle.play(&[0, 1], 10..20);
    battle.advance(secs(23));
    assert_eq!((battle.presence(0), battle.kinds(0, 1)), (vec![], Vec::from_iter(0..20)));
}

#[test]
fn a_take_over_holds_the_frames_up_for_a_few_round_trips() {
    let mut battle = running("");
    let before = battle.frames(0).len();
    battle.hand_over();
    battle.advance(secs(1));
    assert!(battle.frames(0).len() - before >= 26, "{}", battle.frames(0).len() - before);
}

#[test]
fn a_cookie_from_before_a_move_does_not_replace_the_client_that_has_followed() {
    let mut battle = created("", &[0, 1]);
    (0..2).for_each(|seat| _ = battle.join_ready(seat));
    battle.lockstep_peers.iter_mut().for_each(|peer| peer.client.follow_moves());
    battle.advance(ms(300));
    let (id, (_, echo)) = (battle.id, Rogue::greet(&mut battle, 1));

    // After the move, a resume leaves the seat with as many links as it had for the cookie.
    let mut moving = Some(RoomMove::begin(&mut battle, id).unwrap());
    while let Some(under_way) = moving {
        battle.turn();
        let replies = Vec::from_iter(std::iter::from_fn(|| battle.world.poll_reply()));
        moving = under_way.advance(&mut battle, &replies, false).unwrap();
    }
    battle.advance(ms(500));
    battle.send_datagram(ROGUE, echo);
    battle.advance(ms(100));
    finish(&mut battle, &[0, 1]);
}

#[test]
fn tokens_from_before_a_crash_work_whatever_the_room_was_doing() {
    let mut battle = created("max_seats = 3\nspectator_delay_s = 0", &[0, 1]);
    let restart = |battle: &mut Battle| {
        battle.restart();
        battle.advance(secs(1));
    };
    restart(&mut battle);
    battle.join_ready(0);
    battle.advance(ms(100));
    restart(&mut battle);
    assert_eq!(battle.stage(), Some(Stage::Waiting));
    battle.join_ready(1);
    battle.advance(secs(1));
    let (seat, id) = (battle.seat(newcomer(9, None)).unwrap(), battle.id);
    let watching = battle.add_spectator(id, None).unwrap();
    restart(&mut battle);
    let [late, spectator] = [battle.join_ready(seat), battle.join(&watching)];
    battle.advance(secs(2));
    battle.client(0).report_end(b"won").unwrap();
    battle.advance(ms(100));
    restart(&mut battle);
    finish(&mut battle, &[1, late]);
    assert_eq!(battle.frames(spectator), battle.frames(0));
}

#[test]
fn a_result_that_was_decided_and_not_stored_is_the_rooms_result() {
    let mut battle = running("");
    battle.store.hangs_until = battle.now + secs(2);
    (0..2).for_each(|phone| battle.client(phone).report_end(b"won").unwrap());
    battle.advance(secs(1));
    assert_eq!(battle.ended(0), None);
    battle.restart();
    battle.advance(secs(4));
    assert_eq!(&battle.result().verdict.as_ref().unwrap().result[..], b"won");
    assert_eq!(battle.ended(0).unwrap().0, EndReason::Finished);
}

#[test]
fn a_room_whose_replay_is_gone_ends_as_crashed_and_says_so() {
    let mut battle = running("");
    battle.advance(secs(2));
    std::fs::write(battle.disk.path(battle.id), "no replay at all").unwrap();
    battle.restart();
    battle.advance(secs(3));
    assert_eq!(
        (battle.result().end.reason(), battle.ended(0).unwrap().0),
        (EndReason::Crashed, EndReason::Crashed)
    );
}

/// Counts its commands, and tells each one back.
struct Counter {
    count: u32,
    /// What a faulty build adds for each command.
    step: u32,
    saves: bool,
    ticks_run: Arc<AtomicU32>,
}

impl ArenaRules for Counter {
    fn command(&mut self, arena: &mut Arena, command: &arena::Command<'_>) {
        self.count += self.step;
        let place = [self.count as f32 % 20.0, 0.0, 0.0];
        let last = arena.entities().next().map(arena::Entity::id);
        last.into_iter().for_each(|id| arena.despawn(id));
        arena.spawn(arena::Spawn::new(1, place));
        arena.tell(arena::Audience::Seat(command.seat), self.count, &[]);
    }

    fn tick(&mut self, _: &mut Arena) {
        self.ticks_run.fetch_add(1, Ordering::Relaxed);
    }

    fn ending(&mut self, arena: &mut Arena, _: EndReason) {
        arena.finish(self.count.to_string().as_bytes());
    }

    fn save(&self) -> Option<Vec<u8>> {
        self.saves.then(|| self.count.to_le_bytes().into())
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        self.count = u32::from_le_bytes(saved.try_into().unwrap());
        Ok(())
    }
}

fn counter(version: &str, (step, saves): (u32, bool), ticks_run: &Arc<AtomicU32>) -> Rules {
    let ticks_run = ticks_run.clone();
    Rules::default().arena("counter", version, move |_| Counter {
        count: 0,
        step,
        saves,
        ticks_run: ticks_run.clone(),
    })
}

fn config() -> Config {
    Config::from_toml("[rooms.counter]").unwrap()
}

fn arena(rules: Rules) -> Battle {
    let mut sim = Sim::with_rules(&config(), rules, Arc::default());
    sim.disk.keep_wal();
    let mut battle = Battle::on(sim, "counter", &[0]);
    let token = battle.tokens[0].clone();
    battle.join_arena(&token);
    battle.arena_peers[0].client.ready(&[]).unwrap();
    battle.advance(secs(1));
    battle
}

/// Plays for `span`, and returns how many commands it has sent.
fn command(battle: &mut Battle, span: std::time::Duration) -> u32 {
    let (end, mut sent) = (battle.now + span, 0);
    while battle.now < end {
        let (now, client) = (battle.now, &mut battle.arena_peers[0].client);
        sent +=
            u32::from(client.advance(now) > 0 && client.send_command(Command::new(&[])).is_ok());
        battle.turn();
    }
    sent
}

#[test]
fn an_arena_runs_each_command_once_and_tells_each_event_once() {
    for saves in [false, true] {
        let rules = || counter("1", (1, saves), &Arc::default());
        let (mut battle, mut sent) = (arena(rules()), 0);
        for round in 0..12 {
            sent += command(&mut battle, ms(1500 + round * 37));
            if round % 2 == 0 { battle.restart() } else { battle.hand_over() }
        }
        battle.advance(secs(2));
        let id = battle.id;
        battle.backend().cancel_room(id, "");
        battle.advance(secs(2));
        let told = battle.arena_peers[0].events.iter().filter_map(|event| match event {
            Event::Game { kind, .. } => Some(*kind),
            _ => None,
        });
        assert_eq!(Vec::from_iter(told), Vec::from_iter(1..=sent));
        let rerun = Rerun::of(&std::fs::read(battle.disk.path(id)).unwrap(), &rules()).unwrap();
        assert_eq!(
            (rerun.matched_tick, rerun.result),
            (battle.result().frames, Some(sent.to_string().into()))
        );
    }
}

#[test]
fn rules_that_save_their_state_run_only_their_last_seconds_again() {
    let ticks_run_again = |saves| {
        let ticks_run = Arc::default();
        let mut battle = arena(counter("1", (1, saves), &ticks_run));
        command(&mut battle, secs(60));
        ticks_run.store(0, Ordering::Relaxed);
        battle.restart();
        ticks_run.load(Ordering::Relaxed)
    };
    let [all, last] = [false, true].map(ticks_run_again);
    assert!(all > 1800 && (30..200).contains(&last), "{all} and {last}");
}

#[test]
fn an_arena_whose_rules_have_changed_ends_as_crashed() {
    for (version, step) in [("2", 1), ("1", 2)] {
        let mut battle = arena(counter("1", (1, true), &Arc::default()));
        command(&mut battle, secs(10));
        battle.upgrade(&config(), counter(version, (step, true), &Arc::default()));
        battle.restart();
        battle.advance(secs(3));
        assert_eq!(battle.result().end.reason(), EndReason::Crashed);
        let last = battle.arena_peers[0].events.last();
        assert!(matches!(last, Some(Event::Ended { reason: EndReason::Crashed, .. })), "{last:?}");
    }
}
