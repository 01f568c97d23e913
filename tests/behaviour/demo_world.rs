//! The demo's rules. They are compiled here a second time, from outside the crate, which shows that they
//! need nothing but its public interface.

#[allow(dead_code)]
#[path = "../../src/tools/demo/mod.rs"]
mod demo;

use tickshard::rules::arena::{Presence, Trial};
use tickshard::rules::map::Map;
use tickshard::rules::{EntityId, SeatId};
use tickshard_client::arena;
use tickshard_client::scene::{Event, Who};
use tickshard_maps::Options;

use crate::city::{City, guest};
use crate::{ms, secs};
use demo::flags::Flags;
use demo::flags::field::map_for;
use demo::flags::game::*;

fn field(sides: &[u32]) -> Map {
    let name = map_for(side_size(sides.iter().copied())).replace("demo ", "").replace(' ', "-");
    let options = Options { radius: Some(0.6), ..Options::default() };
    tickshard_maps::load(format!("src/tools/demo/maps/{name}.tmj"), &options).unwrap()
}

fn trial(sides: &[u32]) -> Trial<Flags> {
    Trial::on_map(&field(sides), sides, Flags::new)
}

#[test]
fn bots_play_a_match_to_its_end_with_kills_and_captures_and_never_enter_a_wall() {
    for seats in [1, 10, 40] {
        let sides = Vec::from_iter((0..seats).map(|seat| seat % 2));
        let (map, mut trial) = (field(&sides), trial(&sides));
        trial.arena.seats().for_each(|seat| trial.set_presence(seat, Presence::Offline));
        let walls = Vec::from_iter(map.objects().iter().filter(|object| object.layer == "walls"));
        while trial.result().is_none() {
            trial.tick();
            for fighter in trial.arena.entities().filter(|entity| entity.kind() == FIGHTER) {
                let [x, y, z] = fighter.position();
                let rim = [[-0.59, 0.0], [0.59, 0.0], [0.0, -0.59], [0.0, 0.59]]
                    .map(|[dx, dz]| [x + dx, y, z + dz]);
                assert!(
                    walls.iter().all(|wall| !rim.iter().any(|&at| wall.contains(at))),
                    "{x} {z}"
                );
            }
        }
        let events = trial.events(SeatId(0));
        let count = |kind| events.iter().filter(|event| event.0 == kind).count();
        println!(
            "{seats} seats: {} kills, {} captures in {:?}",
            count(KILL),
            count(CAPTURE),
            trial.arena.time()
        );
        assert!(count(KILL) > 10 && (count(CAPTURE) > 0 || seats > 10));
    }
}

#[test]
fn firing_in_every_command_gives_no_more_shots_and_no_controls_move_a_fighter_faster() {
    let mut trial = trial(&[0, 0, 0, 1, 1, 1]);
    let from = flat(trial.arena.entity(EntityId(1)).unwrap().position());
    for _ in 0..16 {
        trial.command(
            SeatId(0),
            &Controls { steer: [-128, -128], aim: 0, action: Action::Rifle }.write(),
        );
        trial.command(SeatId(1), b"\xff");
        trial.tick();
    }
    assert_eq!(trial.events(SeatId(0)).iter().filter(|event| event.0 == SHOT).count(), 2);
    assert!(
        flat(trial.arena.entity(EntityId(1)).unwrap().position()).distance(from)
            <= 16.0 * SPEED / 30.0 + 0.1
    );
}

#[test]
fn a_rocket_takes_its_time_three_kill_and_the_victim_is_back_3_s_later() {
    let (mut trial, victim) = (trial(&[0, 0, 0, 1, 1, 1]), EntityId(4));
    trial.arena.teleport(EntityId(1), [0.0, 0.0, -5.0]);
    trial.arena.teleport(victim, [0.0, 0.0, 5.0]);
    trial.tick();
    let fire = Controls { steer: [0, 0], aim: 16_384, action: Action::Rocket }.write();
    let healths = [(); 150].map(|()| {
        trial.command(SeatId(0), &fire);
        trial.tick();
        trial.arena.get(victim, HEALTH)
    });
    let spells: Vec<_> = healths.chunk_by(i32::eq).map(|it| (it[0], it.len())).collect();
    assert!(
        matches!(spells[..], [(100, 10..=12), (55, 8), (10, 8), (0, 90..=91), (100, _)]),
        "{spells:?}"
    );
}

#[test]
fn all_hear_of_a_vote_to_end_and_again_each_second_until_its_voter_has_gone() {
    let mut trial = trial(&[0, 1, 0]);
    let heard = |trial: &mut Trial<Flags>, ticks: u32| -> Vec<Vec<u8>> {
        (0..ticks).for_each(|_| trial.tick());
        let votes = trial.events(SeatId(1)).into_iter().filter(|event| event.0 == VOTES);
        votes.map(|event| event.1).collect()
    };
    assert!(heard(&mut trial, 45).is_empty());
    trial
        .command(SeatId(0), &Controls { action: Action::VoteToEnd, ..Controls::default() }.write());
    assert_eq!(heard(&mut trial, 45), [[3, 0, 0, 0, 1, 0, 0, 0]; 2]);
    trial.set_presence(SeatId(0), Presence::Left);
    assert_eq!(heard(&mut trial, 90), [[2, 0, 0, 0]]);
    assert!(trial.result().is_none());
}

#[test]
fn townsfolk_walk_about_and_standing_on_the_gate_starts_one_match_that_is_filled_up_with_bots() {
    let mut sim = crate::sim("");
    let (player, passer) = (sim.log_in(guest(0)), sim.log_in(guest(1)));
    let [x, _, z] = demo::city::GATE;
    sim.walk(player, x, z);
    for step in 0..25 {
        sim.walk(passer, x + step as f32 * 0.1, z);
        sim.advance(ms(200));
    }
    let tokens = |peer: usize| -> Vec<String> {
        sim.peers[peer]
            .events
            .iter()
            .filter_map(|it| {
                if let Event::Seated { token, .. } = it { Some(token.clone()) } else { None }
            })
            .collect()
    };
    let (tokens, passers) = (tokens(player), tokens(passer));
    assert_eq!((tokens.len(), passers.len()), (1, 0));
    assert!(sim.peers[player].events.iter().any(
        |it| matches!(it, Event::Moved { who: Who::Npc(_), motion, .. } if !motion.path.is_empty())
    ));

    let phone = sim.join_arena(&tokens[0]);
    sim.arena_peers[phone].client.ready(b"").unwrap();
    sim.advance(secs(30));
    let killed = sim.arena_peers[phone]
        .events
        .iter()
        .filter(|it| matches!(it, arena::Event::Game { kind: KILL, .. }));
    assert!(killed.count() > 2);
}

#[test]
fn one_who_steps_on_the_gate_two_seconds_after_another_plays_in_the_same_match() {
    let mut sim = crate::sim("");
    let ([x, _, z], players) = (demo::city::GATE, [0, 1].map(|it| sim.log_in(guest(it))));
    for player in players {
        sim.walk(player, x, z);
        sim.advance(secs(2));
    }
    sim.advance(secs(5));
    assert_eq!(sim.count(|stats| stats.rooms * 10 + stats.seats), 12);
}

#[test]
fn one_in_a_match_hears_no_countdown_and_afterwards_a_step_on_the_gate_starts_another() {
    let mut sim = crate::sim("[rooms.arena]\njoin_timeout_s = 10");
    let ([x, _, z], [first, second]) = (demo::city::GATE, [0, 1].map(|it| sim.log_in(guest(it))));
    sim.walk(first, x, z);
    sim.advance(secs(5));
    sim.take(first);
    sim.walk(second, x, z);
    sim.advance(secs(20));
    assert!(
        !sim.take(first)
            .iter()
            .any(|it| matches!(it, Event::Message { .. } | Event::Seated { .. }))
    );
    sim.walk(first, x + 1.0, z);
    sim.advance(secs(5));
    assert!(sim.take(first).iter().any(|it| matches!(it, Event::Seated { .. })));
}
