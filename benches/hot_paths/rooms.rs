//! Sealing and opening, a lockstep room's tick, an arena's snapshots, and a rewound shot.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use criterion::Criterion;
use tickshard::Config;
use tickshard::rules::arena::{Arena, ArenaRules, Command, Movement, Shape, Spawn, Targets, Trial};
use tickshard::rules::{EntityId, Rules, SeatId};
use tickshard::sim::Sim;
use tickshard_proto::link::{Keys, Link, Outgoing};
use tickshard_proto::{RoomId, SeatAddress, Time};

use crate::{timed, timed_turn};

const TICK: Duration = Duration::from_nanos(33_333_334);
const FIGHTERS: u32 = 100;
const SHOTS: u32 = 1000;

pub fn all(criterion: &mut Criterion) {
    seal_and_open(criterion);
    frame_merge(criterion);
    snapshots(criterion);
    rewind(criterion);
}

fn seal_and_open(criterion: &mut Criterion) {
    let (keys, seat) = (Keys { up: [1; 32], down: [2; 32] }, SeatId(0));
    let mut client = Link::client(SeatAddress { shard: 0, room: RoomId(1), seat }, Some(&keys));
    let (mut server, mut datagram) = (Link::server(Some(&keys)), Vec::new());
    criterion.bench_function("link/seal and open 200 bytes", |bencher| {
        bencher.iter(|| {
            datagram.clear();
            server.send(
                Time::ZERO,
                Outgoing { log: None, status: &[7; 200], limit: usize::MAX },
                &mut datagram,
            );
            client.receive(Time::ZERO, &mut datagram, || true).unwrap().newest
        });
    });
}

/// Times the way from ten sealed inputs to ten sealed frames.
fn frame_merge(criterion: &mut Criterion) {
    let mut sim = one_shard("", Rules::default());
    for token in sim.create_room("test", &[0, 1].repeat(5)).1 {
        let phone = sim.join(&token);
        sim.lockstep_peers[phone].client.ready(&[]).unwrap();
    }
    sim.advance(Duration::from_secs(1));
    let mut tick = || {
        for phone in &mut sim.lockstep_peers {
            phone.client.send_input(1, &[7; 16]).unwrap();
            phone.frames.clear();
        }
        timed_turn(&mut sim)
    };
    criterion.bench_function("lockstep/a tick of 10 seats", |bencher| {
        bencher.iter_custom(|ticks| (0..ticks).map(|_| tick()).sum());
    });
}

fn snapshots(criterion: &mut Criterion) {
    let mut sim =
        one_shard("rules = 'circles'", Rules::default().arena("circles", "1", Circles::new));
    for token in sim.create_room("test", &[0, 1].repeat(FIGHTERS as usize / 2)).1 {
        let phone = sim.join_arena(&token);
        sim.arena_peers[phone].client.ready(&[]).unwrap();
    }
    sim.advance(Duration::from_secs(2));
    let mut tick = || {
        let (before, took) = (sim.now, timed_turn(&mut sim));
        assert!(sim.arena_peers[0].client.signal(sim.now).silence <= sim.now - before);
        sim.arena_peers.iter_mut().for_each(|phone| phone.events.clear());
        took
    };
    criterion.bench_function(
        &format!("arena/a tick of {FIGHTERS} seats, with snapshots"),
        |bencher| {
            bencher.iter_custom(|ticks| (0..ticks).map(|_| tick()).sum());
        },
    );
}

fn rewind(criterion: &mut Criterion) {
    let mut trial = Trial::new(&[0, 1].repeat(FIGHTERS as usize / 2), Circles::new);
    trial.advance(Duration::from_secs(1));
    let mut volley = || {
        trial.late_command(SeatId(0), b"fire", Duration::from_millis(120));
        trial.tick();
        trial.rules.volley / SHOTS
    };
    criterion.bench_function(
        &format!("arena/a shot among {FIGHTERS}, rewound by 120 ms"),
        |bencher| {
            bencher.iter_custom(|volleys| (0..volleys).map(|_| volley()).sum());
        },
    );
}

/// Returns a server with one shard, whose turns are a tick apart.
fn one_shard(room: &str, rules: Rules) -> Sim {
    let config =
        Config::from_toml(&format!("shards = 1\n[rooms.test]\ntime_limit_s = 86400\n{room}"));
    let mut sim = Sim::with_rules(&config.unwrap(), rules, Arc::default());
    sim.step = TICK;
    sim
}

/// Fighters who run in circles, 15 units apart.
struct Circles {
    /// How long the last command's shots took.
    volley: Duration,
}

impl Circles {
    fn new(arena: &mut Arena) -> Self {
        for seat in arena.seats() {
            let entity = arena.spawn(Spawn::new(1, [0.0; 3]).owner(seat).shape(Shape::Sphere(0.5)));
            arena.control(seat, entity, Movement::Rules);
        }
        Self { volley: Duration::ZERO }
    }
}

impl ArenaRules for Circles {
    fn tick(&mut self, arena: &mut Arena) {
        for fighter in 0..FIGHTERS {
            let (sin, cos) = (arena.time().as_secs_f32() + fighter as f32).sin_cos();
            let [x, z] = [fighter % 10, fighter / 10].map(|place| place as f32 * 15.0);
            arena.move_to(EntityId(fighter + 1), [x + 5.0 * sin, 0.0, z + 5.0 * cos]);
        }
    }

    fn command(&mut self, arena: &mut Arena, command: &Command) {
        self.volley = timed(|| {
            for shot in 0..SHOTS {
                let to = [60.0, 0.0, shot as f32 / 20.0];
                black_box(arena.shoot(command.act(EntityId(1)), [0.0; 3], to, Targets::Enemies));
            }
        });
    }
}
