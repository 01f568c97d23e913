//! What stands in for a game: rules for an arena, and players who use all that their clients tell them.

use std::hint::black_box;
use std::time::Duration;

use tickshard::Config;
use tickshard::rules::arena::{Arena, ArenaRules, Command, Movement, Shape, Spawn, Targets};
use tickshard::rules::{EntityId, Rules};
use tickshard::sim::Sim;
use tickshard_client::arena::{self, ArenaClient};
use tickshard_client::lockstep::{self, LockstepClient};
use tickshard_proto::Time;

pub const TICK: Duration = Duration::from_millis(34);
pub const ROOM_TYPES: [&str; 3] = ["lockstep", "range", "arena"];

/// Its time-outs are short enough for a script to reach.
pub const ROOMS: &str = "shards = 1
[rooms.lockstep]
check_every_frames = 4
away_after_ms = 400
offline_after_s = 1
report_timeout_s = 1
[rooms.range]
dropped_after_ms = 400
offline_after_s = 5
[rooms.arena]";

/// Clients move themselves here, which in the demo's arena they do not.
struct Range;

impl ArenaRules for Range {
    fn command(&mut self, arena: &mut Arena, command: &Command) {
        let (me, &[action, x, z]) = (EntityId(u32::from(command.seat.0) + 1), command.data) else {
            return;
        };
        let (act, at) = (command.act(me), arena.entity(me).unwrap().position());
        let to = [x, 0, z].map(|it| f32::from(it.cast_signed()));
        match action {
            0 => _ = arena.shoot(act, at, to, Targets::Enemies),
            1 => {
                let bullet = arena.spawn(Spawn::new(2, at));
                arena.launch(act, bullet, to, TICK * 8, Targets::Enemies);
            }
            2 => _ = arena.claim(act, EntityId(x.into()), 30.0),
            3 => _ = arena.teleport(me, to),
            4 => arena.finish(&[x]),
            _ => {}
        }
    }

    fn tick(&mut self, _: &mut Arena) {}
}

pub fn rules() -> Rules {
    tickshard::demo_rules().arena("range", "1", |arena| {
        arena.add_wall([2.0, -1.0, 1.0], [3.0, 1.0, 5.0]);
        for seat in arena.seats() {
            let spawn = Spawn::new(1, [5.0 * f32::from(seat.0), 0.0, 0.0]);
            let entity = arena.spawn(spawn.owner(seat).shape(Shape::Sphere(0.5)));
            arena.control(seat, entity, Movement::client(30.0, 5.0));
        }
        Range
    })
}

pub fn server(config: &Config) -> Sim {
    let mut sim = Sim::with_rules(config, rules(), Default::default());
    sim.step = TICK;
    sim
}

/// One tick of a game. True if it ran a frame.
pub fn play_lockstep(client: &mut LockstepClient, now: Time) -> bool {
    let mut has_run = false;
    while client.next_event().is_some() {}
    for _ in 0..client.frames_to_run(now) {
        let frame = client.next_frame().expect("a frame that is due has come");
        for input in frame.inputs() {
            black_box(client.hosts(input.actor));
        }
        client.report_checksum(frame.seed.into());
        has_run = true;
    }
    black_box((client.frames_behind(), client.settled_inputs(), client.signal(now)));
    client.send_input(1, b"go").ok();
    client.send_input_as(lockstep::Actor::Monster(Default::default()), 2, b"").ok();
    has_run
}

/// The same in an arena. True if it had something to draw.
pub fn play_arena(client: &mut ArenaClient, now: Time) -> bool {
    while client.next_event().is_some() {}
    for _ in 0..client.advance(now) {
        client.send_command(arena::Command::new(&[2, 2, 0]).moving_to([0.1, 0.0, 0.0], 90.0)).ok();
    }
    black_box((client.predict(|_, _| {}), client.next_unsettled(), client.room_time()));
    let drawn = client.entities().inspect(|it| {
        assert!(it.position.iter().chain([&it.facing]).all(|it| it.is_finite()), "{it:?}");
        client.field_names(it.kind).for_each(|name| _ = black_box(client.field(it, name)));
    });
    drawn.count() > 0
}
