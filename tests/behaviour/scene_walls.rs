//! In a scene that has a map, walls hold.

use std::sync::Arc;

use tickshard::Config;
use tickshard::rules::Rules;
use tickshard::rules::scene::{Message, Passage, Report, Scene, SceneRules};
use tickshard::sim::{Command, Identity, Sim};
use tickshard_client::scene::{Audience, Destination, Event, Motion, Position, Reason};
use tickshard_client::{PlayerId, ZoneId};

use crate::city::{City, NOTHING, SEND, guest};
use crate::maps::{folder, load};
use crate::{ms, secs};

const SCENE: &str =
    "[[scenes]]\nid = 1\nname = 'plot'\nkind = 'main'\nmap = 'plot.tmj'\ninterest = 'whole'\n";
const CORRECTED: [&str; 1] = ["corrected OffMap"];

/// A message of kind 0 shuts the gate, and 1 opens it. With 2 the sender rides a tram, and may go
/// 18. Players may climb the fence at z = 20, and may not go south of z = -35.
struct Warden;

impl SceneRules for Warden {
    fn message(&mut self, scene: &mut Scene, message: &Message) -> Passage {
        match message.kind {
            0 => _ = scene.shut_door("gate"),
            1 => _ = scene.open_door("gate"),
            _ => scene.set_top_speed(message.sender, Some(18.0)),
        }
        Passage::Keep
    }

    fn judge(&mut self, _: &mut Scene, report: &Report) -> bool {
        let climbs = report.from[2] == 20.0 && report.to[2] == 20.0 && !report.is_too_fast;
        (climbs || report.is_sound()) && report.to[2] > -35.0
    }
}

fn config(fence_x: f32, keys: &str) -> Config {
    load(&folder(fence_x), &format!("{SCENE}rules = 'warden'\n{keys}")).unwrap()
}

/// Two players at this x and z, who have stood for a while.
fn plot(keys: &str, (x, z): (f32, f32)) -> (Sim, [usize; 2]) {
    let config = config(5.0, &format!("spawn_x = {x}\nspawn_z = {z}\n{keys}"));
    let mut sim =
        Sim::with_rules(&config, Rules::default().scene("warden", |_| Warden), Arc::default());
    let peers = sim.populate([(x, z); 2]);
    sim.advance(secs(3));
    (sim, peers)
}

/// Reports a position, and returns what the player then hears.
fn report(sim: &mut Sim, peer: usize, position: Position) -> Vec<String> {
    sim.peers[peer].client.report(&Motion::moving(position, 0.0)).unwrap();
    sim.advance(SEND * 2);
    sim.news(peer)
}

fn say(sim: &mut Sim, peer: usize, kind: u32) {
    sim.peers[peer].client.send(Audience::View, kind, b"").unwrap();
    sim.advance(SEND * 2);
}

fn placed_at(sim: &mut Sim, player: usize) -> Position {
    let peer = sim.log_in(guest(player));
    let Event::Placed { position, .. } = sim.take(peer)[0] else { panic!() };
    position
}

#[test]
fn a_report_through_a_wall_into_one_or_off_the_floor_is_corrected_and_nobody_sees_it() {
    for keys in ["", "top_speed = 12"] {
        let (mut sim, [cheat, witness]) = plot(keys, (4.5, 0.0));
        for position in [[5.6, 0.0, 0.0], [5.1, 0.0, 0.0], [4.5, 2.1, 0.0], [4.5, -1.1, 0.0]] {
            assert_eq!(report(&mut sim, cheat, position), CORRECTED, "{position:?}");
        }
        let is_at_start = |event: &Event| matches!(event, Event::Moved { motion, .. } if motion.position == [4.5, 0.0, 0.0]);
        assert!(sim.take(witness).iter().all(is_at_start));
        for position in [[5.04, 0.0, 0.0], [4.5, 2.0, 0.0], [4.5, -1.0, 0.0]] {
            assert_eq!(report(&mut sim, cheat, position), NOTHING, "{position:?}");
        }
    }
}

#[test]
fn a_player_who_rounds_the_tip_of_a_wall_is_not_corrected_at_any_rate_even_in_a_burst() {
    // The way goes up one side of the fence and down the other, at the top speed.
    let along = |way: f32| match way {
        ..20.0 => [5.0, 0.0, 10.0 + way],
        ..20.2 => [way - 15.0, 0.0, 30.0],
        _ => [5.2, 0.0, 50.2 - way],
    };
    for (period, stalls, start) in
        (0..24).map(|case| ([50, 200, 500, 1000][case % 4], case / 4 % 2 == 1, case as f32 * 0.3))
    {
        let (mut sim, [runner, _]) = plot("top_speed = 10", (5.0, 10.0 + start));
        sim.peers[runner].delivers = !stalls;
        for step in 1..=3000 / period {
            sim.advance(ms(period));
            let position = along(start + (step * period) as f32 / 100.0);
            sim.peers[runner].client.report(&Motion::moving(position, 0.0)).unwrap();
        }
        sim.peers[runner].delivers = true;
        sim.advance(secs(1));
        assert_eq!(sim.news(runner), NOTHING, "every {period} ms, from {start}");
    }
}

#[test]
fn a_player_who_reports_often_cannot_pass_a_cut_off_as_a_corner() {
    let (mut sim, [cheat, _]) = plot("top_speed = 10", (4.9, 27.5));
    (0..40).for_each(|_| _ = report(&mut sim, cheat, [4.9, 0.0, 27.5]));
    assert_eq!(report(&mut sim, cheat, [5.3, 0.0, 27.5]), CORRECTED);
}

#[test]
fn an_announced_path_may_end_on_the_floor_above_its_start() {
    let storeys = "v 0 0 0\nv 10 0 0\nv 10 0 10\nv 0 0 10\nf 1 2 3 4\nv 10 0 3\nv 20 4 3\nv 20 4 0\nf 2 5 6 7\n\
                   v 24 4 0\nv 24 4 10\nv 0 4 10\nv 0 4 6\nv 20 4 6\nf 7 8 9 10 11 12 6\n";
    let folder = folder(5.0);
    std::fs::write(folder.path().join("storeys.obj"), storeys).unwrap();
    let keys = format!("{}spawn_x = 2\nspawn_z = 2\n", SCENE.replace("plot.tmj", "storeys.obj"));
    let mut sim = Sim::new(&load(&folder, &keys).unwrap());
    let [walker] = sim.populate([(2.0, 2.0)]);
    let path = vec![[10.0, 0.0, 2.0], [22.0, 4.0, 2.0], [22.0, 4.0, 8.0], [4.0, 4.0, 8.0]];
    sim.peers[walker]
        .client
        .report(&Motion::moving([2.0, 0.0, 2.0], 0.0).along(path, 6.0))
        .unwrap();
    sim.advance(secs(8));
    assert_eq!(report(&mut sim, walker, [4.0, 4.0, 8.0]), NOTHING);
    assert_eq!(report(&mut sim, walker, [4.0, 0.0, 8.0]), CORRECTED);
}

#[test]
fn nobody_is_scattered_out_of_bounds() {
    let mut sim = Sim::new(
        &load(
            &folder(5.0),
            &format!("{SCENE}min_x = -9\nmax_x = 1\nspawn_x = 0\nspawn_z = 0\nspawn_radius = 4"),
        )
        .unwrap(),
    );
    assert!((0..40).all(|player| placed_at(&mut sim, player)[0] <= 1.0));
}

#[test]
fn an_announced_path_has_to_stay_on_the_map_and_then_needs_no_reports_until_its_end() {
    let (mut sim, [walker, _]) = plot("top_speed = 10", (4.0, 0.0));
    let announce = |sim: &mut Sim, path| {
        sim.peers[walker]
            .client
            .report(&Motion::moving([4.0, 0.0, 0.0], 0.0).along(path, 10.0))
            .unwrap();
        sim.advance(secs(3));
        sim.news(walker)
    };
    assert_eq!(announce(&mut sim, vec![[6.0, 0.0, 0.0]]), CORRECTED);
    assert_eq!(
        announce(&mut sim, vec![[5.0, 0.0, 10.0], [5.2, 0.0, 10.0], [6.0, 0.0, 0.0]]),
        NOTHING
    );
    assert_eq!(report(&mut sim, walker, [6.0, 0.0, 0.0]), NOTHING);
    assert_eq!(report(&mut sim, walker, [4.0, 0.0, 0.0]), CORRECTED);
}

#[test]
fn a_player_who_falls_through_the_floor_is_put_back_on_it_and_is_stored_there() {
    let (mut sim, [faller, _]) = plot("", (0.0, 0.0));
    report(&mut sim, faller, [1.0, -0.8, 1.0]);
    sim.peers[faller].client.report(&Motion::moving([1.0, -9.0, 1.0], 0.0)).unwrap();
    sim.advance(SEND * 2);
    assert!(matches!(
        sim.take(faller)[..],
        [Event::Corrected { reason: Reason::OffMap, position: [1.0, 0.0, 1.0], .. }]
    ));
    report(&mut sim, faller, [2.0, -0.8, 2.0]);
    sim.peers[faller].client.log_out();
    sim.advance(secs(1));
    assert_eq!(placed_at(&mut sim, faller), [2.0, 0.0, 2.0]);
}

#[test]
fn a_stored_position_lands_on_a_map_that_has_been_reloaded() {
    let (mut sim, peers) = plot("", (0.0, 0.0));
    report(&mut sim, peers[0], [2.05, 0.0, 0.0]);
    peers.into_iter().for_each(|peer| sim.peers[peer].client.log_out());
    sim.advance(secs(1));
    sim.reload(&config(2.0, ""));
    sim.advance(secs(120));
    assert_eq!(placed_at(&mut sim, 0), [2.0, 0.0, 0.0]);
}

#[test]
fn nobody_is_scattered_into_a_wall_or_behind_one() {
    let (mut sim, _) = plot("spawn_radius = 8", (-15.0, -15.0));
    let positions = Vec::from_iter((2..40).map(|player| placed_at(&mut sim, player)));
    assert!(positions.iter().all(|&[x, _, z]| (x + 15.0).abs().max((z + 15.0).abs()) <= 4.5));
    assert!(
        positions.iter().any(|&[x, ..]| x > -13.0) && positions.iter().any(|&[x, ..]| x < -17.0)
    );
}

#[test]
fn a_portal_in_a_house_or_behind_a_shut_door_is_out_of_reach() {
    let portal =
        |id, x, z| format!("[[portals]]\nid = {id}\nscene = 1\nto_scene = 1\nx = {x}\nz = {z}\n");
    let portals = portal(1, -11, -15) + &portal(2, 6, 11);
    let asks = |sim: &mut Sim, peer: usize, id| {
        sim.peers[peer].client.transfer(Destination::Portal(id)).unwrap();
        sim.advance(SEND * 2);
        !matches!(
            sim.take(peer).last(),
            Some(Event::TransferRefused { reason: Reason::OutOfReach, .. })
                | Some(Event::Corrected { .. })
        )
    };
    let (mut sim, [cheat, _]) = plot(&portals, (-9.0, -15.0));
    sim.walk(cheat, -11.0, -15.0);
    assert!(!asks(&mut sim, cheat, 1));
    let (mut sim, [player, _]) = plot(&portals, (4.0, 11.0));
    assert_eq!(
        [0, 1].map(|kind| (say(&mut sim, player, kind), asks(&mut sim, player, 2)).1),
        [false, true]
    );
}

#[test]
fn the_rules_can_allow_what_the_map_does_not_and_forbid_what_it_does() {
    let (mut sim, [climber, _]) = plot("", (4.5, 20.0));
    for position in [[5.1, 3.0, 20.0], [6.0, 0.0, 20.0], [6.0, 0.0, -29.0]] {
        assert_eq!(report(&mut sim, climber, position), NOTHING);
    }
    assert_eq!(report(&mut sim, climber, [6.0, 0.0, -36.0]), ["corrected Vetoed"]);
}

#[test]
fn the_rules_or_the_backend_let_one_player_walk_on_a_tram() {
    let (mut sim, peers) = plot("top_speed = 12", (-39.0, 35.0));
    let peers = [peers[0], peers[1], sim.log_in(guest(2))];
    say(&mut sim, peers[0], 2);
    sim.backend()
        .send(Command::SetTopSpeed(Identity { zone: ZoneId(1), player: PlayerId(1) }, Some(1800)));
    for step in 1..=80 {
        sim.advance(ms(100));
        // There and back, at 17 units a second.
        peers
            .into_iter()
            .for_each(|peer| sim.walk(peer, 29.0 - 1.7 * (step - 40_i32).abs() as f32, 35.0));
    }
    sim.advance(SEND);
    assert_eq!(
        peers.map(|peer| sim.news(peer).contains(&"corrected TooFast".into())),
        [false, false, true]
    );
}

#[test]
fn a_client_gets_the_walls_and_the_doors_also_after_a_resume_and_its_slides_are_never_corrected() {
    let (mut sim, [player, other]) = plot("", (4.0, 11.0));
    say(&mut sim, other, 0);
    sim.peers[player].client.want_walls();
    sim.advance(SEND * 2);
    let eastward = |sim: &Sim| {
        sim.peers[player].client.walls().unwrap().slide([4.0, 0.0, 11.0], [7.0, 0.0, 11.5])[0]
    };
    assert_eq!((sim.news(player), eastward(&sim)), (vec!["Walls".into()], 4.998));
    assert_eq!(report(&mut sim, player, [7.0, 0.0, 11.0]), CORRECTED);
    assert!(sim.peers[other].client.walls().is_none());

    let now = sim.now;
    sim.peers[player].cut(now, true);
    sim.advance(secs(2));
    assert_eq!(eastward(&sim), 4.998);
    say(&mut sim, other, 1);
    assert_eq!((sim.news(player).last().unwrap().as_str(), eastward(&sim)), ("Walls", 7.0));

    let (mut random, mut at) = (fastrand::Rng::with_seed(1), [4.0, 0.0, 11.0]);
    for _ in 0..300 {
        let way = [(); 2].map(|()| random.f32() * 4.0 - 2.0);
        for _ in 0..8 {
            at = sim.peers[player]
                .client
                .walls()
                .unwrap()
                .slide(at, [at[0] + way[0], 0.0, (at[2] + way[1]).max(-34.0)]);
            sim.walk(player, at[0], at[2]);
            sim.advance(ms(20));
        }
    }
    assert_eq!(sim.news(player), NOTHING);
}

#[test]
fn a_spawn_or_a_portal_that_is_off_the_map_is_a_problem_and_so_is_a_map_that_is_not_there() {
    let portal = "[[portals]]\nid = 1\nscene = 1\nto_scene = 1\n";
    for (keys, expected) in [
        (
            "spawn_x = 5.07\nspawn_z = 3".into(),
            "key `spawn_x`: \"5.07\": this point is off the map \"plot.tmj\"; the nearest place is x 5, y 0, z 3",
        ),
        (
            "spawn_x = 0\nspawn_y = 9\nspawn_z = 0".into(),
            "key `spawn_x`: \"0\": this point is off the map",
        ),
        (format!("{portal}x = 50\nz = 0"), "key `x`: \"50\": this point is off the map"),
        (
            format!("{portal}x = 0\nz = 0\nto_x = -10.2\nto_z = -15"),
            "key `to_x`: \"-10.2\": this point is off the map",
        ),
        (
            "[rooms.arena]\nmap = 'plto'".into(),
            "key `rooms.arena.map`: [maps] has no \"plto\", and there is no file",
        ),
        (
            "[maps]\nplot = { file = 'plot.tmj', radius = -1 }".into(),
            "plot.tmj: expected a `radius` from 0 to 1000",
        ),
    ] {
        let problem = load(&folder(5.0), &format!("{SCENE}{keys}")).err().unwrap().to_string();
        assert!(problem.contains(expected), "{problem}");
    }
}
