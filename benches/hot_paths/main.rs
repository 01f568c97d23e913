//! What a shard does most, with no sockets: `cargo bench --bench hot_paths`.

mod hand_off;
mod rooms;
mod scenes;
mod spatial;

use std::time::{Duration, Instant};

use criterion::Criterion;
use tickshard::sim::Sim;

/// Takes a turn, and returns how long the server's part of it took.
fn timed_turn(sim: &mut Sim) -> Duration {
    let mut took = Duration::ZERO;
    sim.turn_around(|server| took = timed(server));
    took
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn main() {
    let brief = Duration::from_millis(500);
    let criterion = Criterion::default().sample_size(20).warm_up_time(brief);
    let criterion = &mut criterion.measurement_time(2 * brief).configure_from_args();
    scenes::all(criterion);
    rooms::all(criterion);
    hand_off::all(criterion);
    spatial::all(criterion);
}
