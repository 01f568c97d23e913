//! One second of a scene with full views: five reports from each player, and ten sends to each.

use std::time::{Duration, Instant};

use criterion::Criterion;
use tickshard::Config;
use tickshard::sim::scene::{
    self, Character, MemberId, PlayerProfile, Pose, RunningScene, SendBuffers,
};
use tickshard_proto::{PlayerId, Time, wire};

use crate::timed;

const BEATS: u32 = 240;
const BEATS_A_REPORT: usize = 48;

struct Walker {
    id: MemberId,
    at: [f32; 2],
    step: [f32; 2],
}

struct Crowd {
    scene: RunningScene,
    now: Time,
    beat: usize,
    /// The side of the square in which they walk.
    width: f32,
    walkers: Vec<Walker>,
    due: Vec<MemberId>,
    scratch: SendBuffers,
    out: Vec<u8>,
    /// Sent in the last second.
    bytes: usize,
}

impl Crowd {
    fn new(players: usize, width: f32) -> Self {
        let config = "[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'";
        let mut scene = scene::first_of(&Config::from_toml(config).unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        let walker = |player| {
            let (at, turn) = ([(); 2].map(|()| random.f32() * width), random.f32() * 360.0);
            let name = wire::Profile { name: format!("bot {player}"), ..Default::default() };
            let character = Character::new(
                PlayerId(player),
                PlayerProfile::new(name, Default::default()).unwrap(),
                None,
            );
            let position =
                tickshard_proto::moves::Point::round([at[0], 0.0, at[1]].into()).unwrap();
            let id =
                scene.enter(Time::ZERO, character, Pose { position, ..Pose::default() }, false);
            scene.scene_mut().ready(id);
            Walker { id, at, step: turn.to_radians().sin_cos().into() }
        };
        let mut walkers: Vec<_> = (0..players as u64).map(walker).collect();
        random.shuffle(&mut walkers);
        let (now, beat, due, scratch, out, bytes) = Default::default();
        let mut crowd = Self { scene, now, beat, width, walkers, due, scratch, out, bytes };
        (0..3).for_each(|_| _ = crowd.second());
        crowd
    }

    /// The time taken by reports and views, and that taken by sends.
    fn second(&mut self) -> [Duration; 2] {
        let (mut upkeep, mut fan_out) = Default::default();
        self.bytes = 0;
        for _ in 0..BEATS {
            self.now += Duration::from_secs(1) / BEATS;
            self.beat += 1;
            let share = self.walkers.len().div_ceil(BEATS_A_REPORT);
            let began = Instant::now();
            for walker in
                self.walkers.iter_mut().skip(self.beat % BEATS_A_REPORT * share).take(share)
            {
                for (at, step) in walker.at.iter_mut().zip(&mut walker.step) {
                    *step *= if (0.0..self.width).contains(&(*at + *step)) { 1.0 } else { -1.0 };
                    *at += *step;
                }
                let position = Some([walker.at[0], 0.0, walker.at[1]].into());
                self.scene
                    .report(self.now, walker.id, wire::Report { position, ..Default::default() })
                    .unwrap();
            }
            self.scene.tick(self.now);
            self.scene.scene_mut().take_due_members(self.now, &mut self.due);
            upkeep += began.elapsed();
            fan_out += timed(|| {
                for member in self.due.drain(..) {
                    self.scene.scene_mut().write(member, false, &mut self.scratch, &mut self.out);
                    self.bytes += self.out.drain(..).len();
                }
            });
        }
        [upkeep, fan_out]
    }
}

pub fn all(criterion: &mut Criterion) {
    for (shape, is_spread) in [("spread out", true), ("in one cell", false)] {
        for players in [500, 5000] {
            // Spread out, four views' worth are in range of each, as with `tickshard load scene`.
            let width = if is_spread { 90.0 * (players as f32 / 120.0).sqrt() } else { 29.0 };
            let mut crowd = Crowd::new(players, width);
            println!("{players} {shape}: {} bytes a player-second", crowd.bytes / players);
            for (part, name) in ["view upkeep", "fan-out"].into_iter().enumerate() {
                criterion.bench_function(
                    &format!("scene/{name} of {players} {shape}, a player-second"),
                    |bencher| {
                        bencher.iter_custom(|seconds| {
                            (0..seconds).map(|_| crowd.second()[part]).sum::<Duration>()
                                / players as u32
                        });
                    },
                );
            }
        }
    }
    let crowd = Crowd::new(5000, 580.0);
    criterion.bench_function("scene/the console's map of 5000", |bencher| {
        bencher.iter(|| crowd.scene.scene().overview(Some(PlayerId(1))));
    });
}
