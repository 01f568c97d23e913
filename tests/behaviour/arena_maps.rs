//! An arena on a map: which it gets, what its clients are sent, and its replay.

use std::sync::Arc;

use tickshard::Config;
use tickshard::rules::arena::{Arena, ArenaRules, Command, Movement, Spawn};
use tickshard::rules::{EntityId, Rules, SeatId};
use tickshard::sim::{Rerun, Sim};
use tickshard_client::arena::{self, Event};

use crate::battle::Battle;
use crate::maps::{folder, load};
use crate::{ms, secs};

const HERO: EntityId = EntityId(1);

/// Hounds chase the hero, who moves itself, and the gate is shut in every other three seconds.
struct Hunt;

impl Hunt {
    fn new(arena: &mut Arena) -> Self {
        if arena.settings()["wide"] == true {
            assert!(arena.set_map("narrow").is_err() && arena.set_map("Wide").is_ok());
        }
        arena.spawn(Spawn::new(1, [4.0, 0.0, 0.0]));
        arena.control(SeatId(0), HERO, Movement::client(30.0, 0.0));
        for _ in 0..20 {
            let place = arena.random_place();
            let hound = arena.spawn(Spawn::new(2, place));
            arena.chase(hound, HERO, 4.0, 1.0);
        }
        Self
    }
}

impl ArenaRules for Hunt {
    fn command(&mut self, _: &mut Arena, _: &Command) {}

    fn tick(&mut self, arena: &mut Arena) {
        _ = if arena.time().as_secs() / 3 % 2 == 1 {
            arena.shut_door("gate")
        } else {
            arena.open_door("gate")
        };
    }

    fn arrived(&mut self, arena: &mut Arena, hound: EntityId) {
        let place = arena.random_place();
        arena.send(hound, place, 9.0);
    }
}

fn rules() -> Rules {
    Rules::default().arena("hunt", "1", Hunt::new)
}

fn config(fence_x: f32, keys: &str) -> Config {
    let maps = "maps.wide = { file = 'plot.tmj', radius = 0.5 }";
    load(
        &folder(fence_x),
        &format!("{maps}\n[rooms.hunt]\nmap = 'plot.tmj'\nspectator_delay_s = 2\n{keys}"),
    )
    .unwrap()
}

/// A room that has run for a second, with one client that wants the walls.
fn hunt(keys: &str) -> Battle {
    let mut room =
        Battle::on(Sim::with_rules(&config(5.0, keys), rules(), Arc::default()), "hunt", &[0]);
    let token = room.tokens[0].clone();
    join(&mut room, &token);
    room.advance(secs(1));
    room
}

fn join(room: &mut Battle, token: &str) -> usize {
    let phone = room.join_arena(token);
    room.arena_peers[phone].client.want_walls();
    room.arena_peers[phone].client.ready(&[]).unwrap();
    phone
}

#[test]
fn a_client_that_moves_itself_into_a_wall_slides_along_it_and_is_corrected() {
    let mut room = hunt("");
    let corrections = [[4.9, 0.0, 0.0], [5.5, 0.0, 0.5]].map(|position| {
        let (now, phone) = (room.now, &mut room.arena_peers[0]);
        phone.client.advance(now);
        phone.client.send_command(arena::Command::new(b"").moving_to(position, 0.0)).unwrap();
        room.advance(ms(100));
        room.arena_peers[0].events.clear();
        let now = room.now;
        room.arena_peers[0].client.advance(now);
        room.advance(ms(100));
        let phone = &room.arena_peers[0];
        (
            phone.client.own().unwrap().position,
            phone.events.iter().any(|event| matches!(event, Event::Corrected { .. })),
        )
    });
    assert_eq!(corrections, [([4.9, 0.0, 0.0], false), ([5.0, 0.0, 0.5], true)]);
}

#[test]
fn the_rules_can_choose_another_map_and_clients_get_the_walls_of_that() {
    for (keys, walk) in [("", 4.998), ("settings.wide = true", 4.498)] {
        let room = hunt(keys);
        let (walls, [from, to]) =
            (room.arena_peers[0].client.walls().unwrap(), [[4.0, 0.0, 0.0], [6.0, 0.0, 0.0]]);
        assert_eq!((walls.slide(from, to)[0], walls.first_wall(from, to)), (walk, Some(0.5)));
    }
}

#[test]
fn a_rejoining_client_knows_the_doors_and_a_spectator_learns_of_them_after_its_delay() {
    let mut room = hunt("");
    let (id, token) = (room.id, room.tokens[0].clone());
    let watching = room.add_spectator(id, Some(SeatId(0))).unwrap();
    let early = join(&mut room, &watching);
    room.advance(ms(2500));
    let again = join(&mut room, &token);
    let is_shut =
        |room: &Battle, phone: usize| room.arena_peers[phone].client.walls().unwrap().is_shut(0);
    room.advance(ms(500));
    assert_eq!([early, again].map(|phone| is_shut(&room, phone)), [false, true]);
    room.advance(secs(2));
    let watching = room.add_spectator(id, Some(SeatId(0))).unwrap();
    let late = join(&mut room, &watching);
    room.advance(secs(1));
    assert_eq!([early, late, again].map(|phone| is_shut(&room, phone)), [true, true, false]);
}

#[test]
fn a_crash_leaves_a_replay_with_its_map_and_the_ticks_that_its_file_lacked() {
    let mut room = hunt("");
    room.disk.keep_wal();
    room.advance(secs(2));
    let ticks = |room: &Battle| {
        let rerun = Rerun::of(&room.disk.replay_after_a_crash(room.id).unwrap(), &rules()).unwrap();
        assert_eq!((rerun.failure, rerun.damage), (None, None));
        rerun.ticks
    };
    let before = ticks(&room);
    room.disk.hangs_until = room.now + secs(60);
    room.advance(secs(5));
    assert_eq!(ticks(&room), before + 150);
}

#[test]
fn a_replay_names_its_map_by_its_hash_and_verifies_after_a_reload_has_changed_that() {
    let mut hashes = Vec::new();
    for keys in ["", "settings.wide = true"] {
        let mut room = hunt(keys);
        room.reload(&config(-3.0, keys));
        room.advance(secs(15));
        let id = room.id;
        room.backend().cancel_room(id, "enough");
        room.advance(secs(2));
        let rerun = Rerun::of(&std::fs::read(room.disk.path(id)).unwrap(), &rules()).unwrap();
        assert_eq!((rerun.failure, rerun.damage, rerun.matched_tick), (None, None, rerun.ticks));
        assert!(rerun.ticks > 450);
        hashes.push(rerun.map.unwrap());
    }
    assert_eq!([&*hashes[0].name, &*hashes[1].name], ["plot.tmj", "wide"]);
    assert!(hashes[0].hash != hashes[1].hash && hashes[0].hash.len() == 64);
}
