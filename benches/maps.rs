//! Walls and paths on a map of your own: `MAP=navmesh.obj cargo bench --bench maps`. One of the words
//! `walls`, `check` and `chase` after `--` runs only that part.

mod served;

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use tickshard::Config;
use tickshard::rules::scene::{Profile, Scene, SceneRules};
use tickshard::rules::{NpcId, PlayerId, Rules, ZoneId};
use tickshard::sim::{Sim, scene};
use tickshard_client::scene::{Event, Login, Motion};
use tickshard_proto::{Time, wire};
use tickshard_space::map::{Doors, Map, Place, Spot, TOLERANCE, UNIT, length};

use served::{Served, load, plain_scene, tickshard, wait_for};

const TOP_SPEED: f64 = 6.0;
const PERIOD: Duration = Duration::from_millis(200);
/// How far a walker gets between two reports, in millionths.
const STRIDE: f64 = TOP_SPEED * UNIT / 5.0;

/// Walks shortest paths between random places at the top speed, and so hugs every corner.
struct Walker {
    at: Place,
    ahead: Vec<Place>,
}

impl Walker {
    fn step(&mut self, map: &Map, random: &mut fastrand::Rng) -> [f32; 3] {
        let mut left = STRIDE;
        while left > 0.0 {
            let Some(&next) = self.ahead.last() else {
                let goal = map.random_place(&mut |bound| random.u32(..bound));
                self.ahead =
                    map.path(Doors::OPEN, [self.at, goal]).unwrap().into_iter().rev().collect();
                continue;
            };
            let leg = self.at.spot.distance(next.spot);
            if leg > left {
                // The rest of a leg that runs along a wall may graze it, so the walker only notes the spot.
                self.at.spot = self.at.spot + (next.spot - self.at.spot).times(left / leg);
                let point = self.at.spot.point(map.mesh().height(next));
                return self.at.spot.point(map.mesh().height(map.place(point))).into();
            }
            (self.at, left) = (self.ahead.pop().unwrap(), left - leg);
        }
        map.mesh().point(self.at).into()
    }
}

/// Players who have been placed, each with where.
fn log_in(keys: &str, map: &Map, players: u64) -> (Sim, Vec<Place>) {
    let config = plain_scene(&format!("{keys}\ntop_speed = {TOP_SPEED}\nspawn_radius = 100"));
    let mut sim = Sim::new(&Config::load(&config).unwrap());
    (0..players)
        .for_each(|player| _ = sim.connect(Login::development(ZoneId(1), PlayerId(player))));
    sim.advance(Duration::from_secs(2));
    let place = |events: &Vec<Event>| {
        let Event::Placed { position, .. } = events[0] else { panic!("{:?}", events[0]) };
        map.place(tickshard_proto::moves::Point::round(position.into()).unwrap())
    };
    let places = sim.peers.iter().map(|peer| place(&peer.events)).collect();
    (sim, places)
}

fn take_corrections(sim: &mut Sim, peer: usize) -> usize {
    sim.peers[peer]
        .events
        .drain(..)
        .filter(|event| matches!(event, Event::Corrected { .. }))
        .count()
}

/// Each network holds its reports up for 0 to 0.4 s at a time, and one time in thirty for up to 5 s.
fn honest_walkers(keys: &str, map: &Map) {
    let ((mut sim, places), mut random) = (log_in(keys, map, 200), fastrand::Rng::with_seed(1));
    let mut walkers =
        Vec::from_iter(places.into_iter().map(|at| (Walker { at, ahead: Vec::new() }, sim.now)));
    let (mut reports, mut corrected) = (0, 0);
    for beat in 0..600 * 50 {
        for (peer, (walker, held_until)) in walkers.iter_mut().enumerate() {
            if beat % 10 == peer % 10 {
                sim.peers[peer]
                    .client
                    .report(&Motion::moving(walker.step(map, &mut random), 0.0))
                    .unwrap();
                (reports, corrected) = (reports + 1, corrected + take_corrections(&mut sim, peer));
            }
            sim.peers[peer].delivers = sim.now >= *held_until;
            if sim.peers[peer].delivers {
                let longest = if random.u32(..30) == 0 { 5000 } else { 400 };
                *held_until = sim.now + Duration::from_millis(random.u64(..longest));
            }
        }
        sim.advance(PERIOD / 10);
    }
    println!("honest walkers: {corrected} of {reports} reports were corrected");
    assert_eq!(corrected, 0);
}

/// Each walks straight at the top speed, and turns only when it is corrected. A step that only clips
/// a corner is told apart, since an honest walker makes the same two reports.
fn cheats(keys: &str, map: &Map) {
    let ((mut sim, mut places), mut random) = (log_in(keys, map, 200), fastrand::Rng::with_seed(2));
    let mut heading = || {
        Spot::at(<[f64; 2]>::from((random.f64() * 360.0).to_radians().sin_cos()))
            .times(STRIDE / UNIT)
    };
    let mut headings = Vec::from_iter(places.iter().map(|_| heading()));
    let (mesh, mut cuts, mut clips, mut worst) = (map.mesh(), [0; 2], [0; 2], 0.0_f64);
    for step in 0..3000 {
        // They stand and report for a while first, so that the server knows their pace.
        let aim = |(place, heading): (&Place, &Spot)| {
            (place.spot + heading.times((step >= 100).into())).point(mesh.height(*place))
        };
        let aims = Vec::from_iter(places.iter().zip(&headings).map(aim));
        for (peer, aim) in aims.iter().enumerate() {
            sim.peers[peer].client.report(&Motion::moving((*aim).into(), 0.0)).unwrap();
        }
        sim.advance(PERIOD);
        for (peer, aim) in aims.into_iter().enumerate() {
            let (is_corrected, from) = (take_corrections(&mut sim, peer) > 0, places[peer]);
            // A position beside a very thin wall is near enough to the floor on either side.
            let paths = mesh.near(aim.into(), TOLERANCE).into_iter();
            let paths = paths.filter_map(|to| map.path(Doors::OPEN, [from, to]));
            let path = paths.min_by_key(|path| length(path).to_bits());
            if path.as_ref().is_none_or(|path| path.len() > 2) {
                let way = path.as_deref().map_or(f64::INFINITY, length);
                let count = if way > 2.0 * STRIDE { &mut cuts } else { &mut clips };
                *count = [count[0] + u32::from(is_corrected), count[1] + 1];
                worst = worst.max(if is_corrected { 0.0 } else { way / UNIT });
            }
            match path.filter(|_| !is_corrected) {
                Some(path) => places[peer] = path[path.len() - 1],
                None => headings[peer] = heading(),
            }
        }
    }
    println!("cheats: {} of {} steps into or through a wall were corrected", cuts[0], cuts[1]);
    println!(
        "  and {} of {} that clipped a corner; the longest way round that stood was {worst:.2} units",
        clips[0], clips[1]
    );
    assert!(cuts[0] == cuts[1] && cuts[1] > 0);
}

/// What the check adds to one report of 1,000 walkers. The cache is emptied between two rounds.
fn cost_of_a_report(keys: &str, map: &Map) -> Duration {
    let mut scenes =
        ["", keys].map(|keys| scene::first_of(&Config::load(plain_scene(keys)).unwrap()));
    let mut random = fastrand::Rng::with_seed(3);
    let mut walkers = Vec::from_iter((0..1000).map(|player| {
        let at = map.random_place(&mut |bound| random.u32(..bound));
        let pose = scene::Pose { position: map.mesh().point(at), ..Default::default() };
        let character = || scene::Character::new(PlayerId(player), Default::default(), None);
        (
            Walker { at, ahead: Vec::new() },
            scenes.each_mut().map(|scene| scene.enter(Time::ZERO, character(), pose, false))[0],
        )
    }));
    let (mut took, mut litter) = ([Duration::ZERO; 2], vec![0_u8; 8 << 20]);
    for round in 1..=300 {
        let steps = Vec::from_iter(
            walkers.iter_mut().map(|(walker, id)| (*id, walker.step(map, &mut random))),
        );
        // A shard takes some twenty reports in a turn, and does much else between two turns.
        for turn in steps.chunks(20) {
            for (scene, took) in scenes.iter_mut().zip(&mut took) {
                std::hint::black_box(&mut litter).fill(round as u8);
                let began = Instant::now();
                for &(id, position) in turn {
                    let report =
                        wire::Report { position: Some(position.into()), ..Default::default() };
                    scene.report(Time::ZERO + PERIOD * round, id, report).unwrap();
                }
                *took += began.elapsed();
            }
        }
    }
    took[1].saturating_sub(took[0]) / 300_000
}

/// The same bots play on a server that has the map and on one that has none. Both run at the same
/// moment and on the same core, so both have the same noise.
fn cost_of_the_check(keys: &str, map: &Map) {
    let (with, middle) = (plain_scene(keys), map.mesh().point(map.middle()));
    let [x, y, z] = <[f32; 3]>::from(middle);
    let without = plain_scene(&format!("spawn_x = {x}\nspawn_y = {y}\nspawn_z = {z}"));
    let cost = |config: &tempfile::NamedTempFile| {
        let server = Served::start(&format!("--shards 1 --config {}", config.path().display()));
        let (report, has_passed) = load(&format!(
            "scene --players 1000 --sample 50 --seconds 8 {}",
            target(&server, &with)
        ));
        assert!(has_passed);
        report["server"]["cpu_us_per_player_s"].as_f64().unwrap()
    };
    let mut runs = [(); 9].map(|()| {
        std::thread::scope(|scope| {
            [&without, &with]
                .map(|config| scope.spawn(|| cost(config)))
                .map(|run| run.join().unwrap())
        })
    });
    let ratio = |[without, with]: [f64; 2]| with / without;
    runs.sort_by(|&a, &b| ratio(a).total_cmp(&ratio(b)));
    let [without, with] = runs[runs.len() / 2];
    println!(
        "a player-second takes {with} µs with the map, and {without} without: {:.2?}",
        runs.map(ratio)
    );
    let added = cost_of_a_report(keys, map);
    println!(
        "the check adds {added:?} to a report, which is {:.1}% of the median",
        added.as_secs_f64() * 5e8 / without
    );
}

/// Each NPC chases the nearest player, or with the setting `any` a random one. It rests for a second
/// when it has caught up.
#[derive(Default)]
struct Hunt {
    players: Vec<PlayerId>,
    catches: u64,
}

impl SceneRules for Hunt {
    fn entered(&mut self, scene: &mut Scene, player: PlayerId) {
        self.players.push(player);
        for _ in 0..10 {
            let place = scene.random_place();
            let npc = scene.spawn_npc(Profile::named("Hound"), place, 0.0);
            let wait = Duration::from_millis(scene.random(3000).into());
            scene.set_timer(wait, npc.0.into());
        }
    }

    fn timer(&mut self, scene: &mut Scene, npc: u64) {
        let (npc, any) =
            (NpcId(npc as u32), self.players[scene.random(self.players.len() as u32) as usize]);
        let [x, y, z] = scene.npc_position(npc).unwrap();
        let distance = |player: &PlayerId| {
            scene.position(*player).map(|at| (at[0] - x).hypot(at[2] - z).to_bits())
        };
        let near = scene.players_near([x, y, z], 25.0).into_iter().min_by_key(distance);
        scene.chase(npc, near.filter(|_| scene.settings()["any"] != true).unwrap_or(any), 4.5, 1.5);
    }

    fn called(&mut self, _: &mut Scene, _: &str, _: &Value) -> Result<Value, String> {
        Ok(std::mem::take(&mut self.catches).into())
    }

    fn arrived(&mut self, scene: &mut Scene, npc: NpcId) {
        self.catches += 1;
        scene.set_timer(Duration::from_secs(1), npc.0.into());
    }

    fn unreachable(&mut self, scene: &mut Scene, npc: NpcId) {
        scene.set_timer(Duration::from_secs(1), npc.0.into());
    }
}

/// The flags for bots that play on a server, and that walk the map of a config.
fn target(server: &Served, config: &tempfile::NamedTempFile) -> String {
    format!(
        "--connect {} --admin {} --config {}",
        server.listen,
        server.admin,
        config.path().display()
    )
}

fn chase(keys: &str, any: bool) {
    const SPAN: Duration = Duration::from_secs(30);
    let config = plain_scene(&format!("{keys}\nrules = 'hunt'\n[settings]\nany = {any}"));
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args("serve --listen 127.0.0.1:0 --shards 1 --config".split(' ')).arg(config.path());
    let (server, for_bots) = (Served::spawn(&mut command), plain_scene(keys));
    let target = target(&server, &for_bots);
    let mut bots =
        tickshard(&format!("load scene --players 200 --sample 20 --seconds 50 {target}"));
    let mut bots = bots.stdout(Stdio::null()).spawn().unwrap();
    wait_for("the bots", || (server.metric("tickshard_players{") == 200.0).then_some(()));
    std::thread::sleep(Duration::from_secs(10));
    let scenes = server.json("GET", "/v1/scenes", "").1;
    let call = format!("/v1/scenes/{}/call", scenes["scenes"][0]["instance"].as_str().unwrap());
    let catches = || server.json("POST", &call, r#"{"kind": "catches"}"#).1;
    catches();
    let (late, before) = (server.late_ticks(), server.cpu_seconds("shard-"));
    std::thread::sleep(SPAN);
    let (p99, busy) = (
        server.late_p99_since(&late),
        (server.cpu_seconds("shard-") - before) / SPAN.as_secs_f64(),
    );
    let whom = if any { "a random player" } else { "the nearest player" };
    println!(
        "2,000 NPCs chase {whom} of 200: ticks at most {p99} µs late at p99, at {:.0}% of a core; catches in {SPAN:?}: {}",
        busy * 100.0,
        catches()
    );
    assert_eq!(server.metric("tickshard_players{"), 200.0);
    bots.kill().ok();
    bots.wait().ok();
}

fn main() {
    // The benchmark is also the server that it measures.
    if std::env::args().nth(1).is_some_and(|verb| verb == "serve") {
        tickshard::main_with(Rules::default().scene("hunt", |_| Hunt::default()));
        return;
    }
    let file =
        std::fs::canonicalize(std::env::var("MAP").expect("MAP names a navmesh or a Tiled map"))
            .unwrap();
    let (keys, map) =
        (format!("map = {file:?}"), tickshard_maps::load(&file, &Default::default()).unwrap());
    let only = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let runs = |part: &str| only.as_ref().is_none_or(|only| only == part);
    if runs("walls") {
        honest_walkers(&keys, &map);
        cheats(&keys, &map);
    }
    if runs("check") {
        cost_of_the_check(&keys, &map);
    }
    if runs("chase") {
        [false, true].repeat(2).into_iter().for_each(|any| chase(&keys, any));
    }
}
