//! NPCs and entities find their way over a map, and the rules hear what came of it.

use std::time::Duration;

use tickshard_rules::arena::{self, Arena, ArenaRules, Command, Shape, Spawn, Targets};
use tickshard_rules::map::Map;
use tickshard_rules::scene::{Profile, Scene, SceneRules, Trial};
use tickshard_rules::{EntityId, NpcId, PlayerId, Position};

/// Two rooms with a door between them, a gap of one square in the first, and a sealed cell.
const HOUSE: [&str; 5] = [
    "..#...#...#.", //
    "..#...#...##",
    "......d.....",
    "..#...#.....",
    "..#...#.....",
];
const START: Position = [0.5, 0.0, 0.5];
const FAR_ROOM: Position = [8.5, 0.0, 0.5];
const CELL: Position = [11.5, 0.0, 0.5];
const SECOND: Duration = Duration::from_secs(1);

/// What the rules have heard.
#[derive(Default)]
struct Log(Vec<String>);

impl SceneRules for Log {
    fn arrived(&mut self, scene: &mut Scene, npc: NpcId) {
        self.0.push(format!("arrived at {:?}", scene.npc_position(npc).unwrap()));
    }

    fn unreachable(&mut self, _: &mut Scene, _: NpcId) {
        self.0.push("unreachable".into());
    }

    fn path_found(&mut self, scene: &mut Scene, token: u64, path: Option<&[Position]>) {
        self.0.push(format!(
            "path {token} in tick {}: {path:?}",
            (scene.time().as_secs_f32() * 30.0).round()
        ));
    }
}

impl ArenaRules for Log {
    fn command(&mut self, _: &mut Arena, _: &Command) {}

    fn arrived(&mut self, arena: &mut Arena, entity: EntityId) {
        self.0.push(format!("arrived at {:?}", arena.entity(entity).unwrap().position()));
    }

    fn unreachable(&mut self, _: &mut Arena, _: EntityId) {
        self.0.push("unreachable".into());
    }
}

fn scene(rows: &[&str]) -> (Trial<Log>, NpcId) {
    let mut trial = Trial::on_map(&Map::sketch(rows), |_| Log::default());
    let npc = trial.scene().spawn_npc(Profile::named("Walker"), START, 0.0);
    (trial, npc)
}

/// Runs ticks, and checks in each that the NPC is on the map and has gone no faster than `speed`.
fn watch(trial: &mut Trial<Log>, npc: NpcId, speed: f32, ticks: u32) {
    for _ in 0..ticks {
        let before = trial.scene().npc_position(npc).unwrap();
        trial.advance(Duration::from_millis(33));
        let (scene, apart) =
            (trial.scene(), |a: Position, b: Position| (a[0] - b[0]).hypot(a[2] - b[2]));
        let at = scene.npc_position(npc).unwrap();
        assert!(
            apart(at, scene.map().nearest(at)) < 0.02 && apart(at, before) < speed / 30.0 + 0.04,
            "{before:?} to {at:?}"
        );
    }
}

#[test]
fn an_npc_goes_through_a_gap_and_round_corners_in_the_time_that_the_shortest_way_takes() {
    let (mut trial, npc) = scene(&HOUSE);
    assert!(trial.scene().send_npc(npc, FAR_ROOM, 3.0));
    // The way is 9.24 units long.
    watch(&mut trial, npc, 3.0, 92);
    assert_eq!(trial.rules.0, [""; 0]);
    watch(&mut trial, npc, 3.0, 30);
    assert_eq!(trial.rules.0, [format!("arrived at {FAR_ROOM:?}")]);
}

#[test]
fn the_rules_hear_of_a_place_that_cannot_be_reached() {
    for goal in [CELL, [50.0, 0.0, 0.0], [f32::NAN; 3]] {
        let (mut trial, npc) = scene(&HOUSE);
        assert!(trial.scene().send_npc(npc, goal, 3.0));
        trial.advance(SECOND);
        assert_eq!(
            (trial.scene().npc_position(npc), &trial.rules.0[..]),
            (Some(START), &["unreachable".into()][..])
        );
    }
}

#[test]
fn a_door_that_shuts_ahead_of_an_npc_stops_it_or_sends_it_another_way() {
    let with_detour = [HOUSE[0], HOUSE[1], HOUSE[2], HOUSE[3], "..#........."];
    for (rows, heard) in
        [(HOUSE, "unreachable".into()), (with_detour, format!("arrived at {FAR_ROOM:?}"))]
    {
        let (mut trial, npc) = scene(&rows);
        trial.scene().send_npc(npc, FAR_ROOM, 3.0);
        trial.advance(SECOND);
        assert!(trial.scene().shut_door("D") && !trial.scene().shut_door("e"));
        for _ in 0..200 {
            watch(&mut trial, npc, 3.0, 1);
            let [x, _, z] = trial.scene().npc_position(npc).unwrap();
            assert!(!(6.01..6.99).contains(&x) || z > 3.5);
        }
        assert_eq!(trial.rules.0, [heard]);
    }
}

#[test]
fn an_npc_chases_a_player_who_moves_on_and_is_not_near_it_through_a_wall() {
    let ((mut trial, npc), player) = (scene(&HOUSE), PlayerId(1));
    trial.enter(player, [3.2, 0.0, 0.5]);
    trial.scene().chase(npc, player, 3.0, 3.0);
    watch(&mut trial, npc, 3.0, 10);
    trial.walk(player, [11.5, 0.0, 4.5]);
    watch(&mut trial, npc, 3.0, 150);
    let [x, _, z] = trial.scene().npc_position(npc).unwrap();
    assert!(
        (2.8..3.03).contains(&(11.5 - x).hypot(4.5 - z)) && trial.rules.0.len() == 1,
        "{x} {z}"
    );

    trial.scene().chase(npc, player, 3.0, 0.0);
    trial.exit(player);
    trial.advance(SECOND);
    assert_eq!(trial.rules.0[1..], ["unreachable"]);
}

/// Rows of walls with gaps at alternate ends, whose path has two corners for each.
fn zigzag(turns: usize) -> Vec<&'static str> {
    ["...", "##.", "...", ".##"].into_iter().cycle().take(2 * turns + 1).collect()
}

#[test]
fn an_npc_walks_a_path_of_more_points_than_a_client_is_sent_at_once_and_can_change_its_speed() {
    let (mut trial, npc) = scene(&zigzag(60));
    trial.scene().send_npc(npc, [0.5, 0.0, 120.5], 6.0);
    watch(&mut trial, npc, 6.0, 300);
    trial.scene().send_npc(npc, [0.5, 0.0, 120.5], 12.0);
    watch(&mut trial, npc, 12.0, 220);
    assert_eq!(trial.rules.0, ["arrived at [0.5, 0.0, 120.5]"]);
}

#[test]
fn searches_share_a_budget_for_each_tick_and_a_long_one_goes_on_in_the_next() {
    let (mut trial, _) = scene(&zigzag(3000));
    trial.scene().find_path(START, [2.5, 0.0, 2.5], 1);
    trial.scene().find_path(START, [0.5, 0.0, 6000.5], 2);
    trial.scene().find_path(START, [50.0, 0.0, 0.0], 3);
    trial.advance(SECOND);
    let heard = Vec::from_iter(trial.rules.0.iter().map(|line| &line[..line.len().min(44)]));
    // Replays depend on these ticks.
    assert_eq!(
        heard,
        [
            "path 1 in tick 1: Some([[2.0, 0.0, 1.0], [2.",
            "path 2 in tick 5: Some([[2.0, 0.0, 1.0], [2.",
            "path 3 in tick 5: None"
        ]
    );
}

#[test]
fn the_rules_get_the_nearest_place_random_places_and_clear_lines() {
    let (mut trial, _) = scene(&HOUSE);
    let mut scene = trial.scene();
    assert_eq!(scene.map().nearest([2.2, 5.0, 0.5]), [2.0, 0.0, 0.5]);
    for _ in 0..100 {
        let (anywhere, near) = (scene.random_place(), scene.random_place_near(START, 1.0));
        assert!(
            scene.map().nearest(anywhere) == anywhere
                && (near[0] - 0.5).hypot(near[2] - 0.5) < 1.02
        );
    }
    let through_the_door = |scene: &Scene| scene.map().is_clear([0.5, 0.0, 2.5], [9.0, 0.0, 2.5]);
    assert!(through_the_door(&scene) && !scene.map().is_clear(START, FAR_ROOM));
    scene.shut_door("d");
    assert!(!through_the_door(&scene));
}

#[test]
fn without_a_map_an_npc_goes_straight() {
    let mut trial = Trial::new(|_| Log::default());
    let npc = trial.scene().spawn_npc(Profile::named("Walker"), START, 0.0);
    trial.scene().send_npc(npc, FAR_ROOM, 9.0);
    trial.advance(SECOND);
    assert_eq!(trial.rules.0, [format!("arrived at {FAR_ROOM:?}")]);
}

fn arena() -> (arena::Trial<Log>, EntityId) {
    let mut trial = arena::Trial::on_map(&Map::sketch(&HOUSE), &[0], |_| Log::default());
    let hero = trial.arena.spawn(Spawn::new(1, START).shape(Shape::Sphere(0.2)));
    (trial, hero)
}

#[test]
fn an_entity_is_sent_and_chases_until_the_rules_move_it_themselves() {
    let (mut trial, hero) = arena();
    let hound = trial.arena.spawn(Spawn::new(2, [0.5, 0.0, 4.5]));
    assert!(trial.arena.send(hero, FAR_ROOM, 6.0) && trial.arena.chase(hound, hero, 3.0, 0.0));
    trial.advance(5 * SECOND);
    assert_eq!(trial.rules.0.len(), 2);
    assert!(
        [hero, hound]
            .iter()
            .all(|&id| (trial.arena.entity(id).unwrap().position()[0] - 8.5).abs() < 0.03)
    );

    trial.arena.send(hero, START, 6.0);
    trial.arena.send(hound, CELL, 6.0);
    trial.arena.teleport(hero, [9.0, 0.0, 3.0]);
    trial.advance(5 * SECOND);
    assert_eq!(
        (trial.arena.entity(hero).unwrap().position(), &trial.rules.0[2..]),
        ([9.0, 0.0, 3.0], &["unreachable".into()][..])
    );
}

#[test]
fn an_entity_slides_along_walls_and_lands_on_the_map_unless_it_flies() {
    let (mut trial, hero) = arena();
    let arena = &mut trial.arena;
    let bird = arena.spawn(Spawn::new(2, START).flying());
    for (id, expected) in [(hero, [2.0, 0.0, 1.5]), (bird, [4.5, -1.0, 1.5])] {
        assert!(arena.move_to(id, [4.5, -1.0, 1.5]));
        assert_eq!(arena.entity(id).unwrap().position(), expected);
    }
    arena.teleport(hero, [6.2, 1.0, 0.5]);
    let chest = arena.spawn(Spawn::new(3, [-5.0, -5.0, 1.0]));
    assert_eq!(
        [hero, chest].map(|id| arena.entity(id).unwrap().position()),
        [[6.0, 1.0, 0.5], [0.0, 0.0, 1.0]]
    );
}

#[test]
fn walls_and_shut_doors_stop_shots_and_claims() {
    let (mut trial, hero) = arena();
    let (from, to) = ([4.5, 0.0, 2.5], [8.5, 0.0, 2.5]);
    trial.arena.teleport(hero, from);
    let target = trial.arena.spawn(Spawn::new(2, to).shape(Shape::Sphere(0.5)));
    trial.tick();
    let attempt = |arena: &mut Arena| {
        let hit = arena.shoot(arena.act(hero), from, to, Targets::All).unwrap();
        (hit.entity, hit.position[0], arena.claim(arena.act(hero), target, 5.0))
    };
    assert_eq!(attempt(&mut trial.arena), (Some(target), 8.0, true));
    trial.arena.shut_door("d");
    assert_eq!(attempt(&mut trial.arena), (None, 6.0, false));
}
