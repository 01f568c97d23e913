//! A shard that is offered over twice what it may take: `cargo bench --bench overload`.
//!
//! It fails unless newcomers are refused, and those who were in before pass every check.

mod served;

use std::thread::sleep;
use std::time::Duration;

use served::{Served, load, plain_scene, tickshard};

/// A bot costs more than its player, so one core of bots can overload only a part of a shard.
const BUSY_PERCENT: u32 = 25;
const IN_PLAY: [&str; 2] = ["lockstep --players 400", "scene --players 600"];
/// At their usual costs, these make 54% with the others.
const NEWCOMERS: [&str; 2] = ["lockstep --players 1000", "scene --players 2000"];

fn main() {
    tickshard::harness::raise_descriptor_limit();
    let config = plain_scene(&format!("capacity = 5000\n[limits]\nbusy_percent = {BUSY_PERCENT}"));
    let config = format!("--config {}", config.path().display());
    let server = Served::start(&format!("--shards 1 {config}"));
    let target = format!("{config} --connect {} --admin {}", server.listen, server.admin);
    let gauges = || {
        let [players, seats, load] = ["players", "seats", "load_ratio"]
            .map(|it| server.metric(&format!("tickshard_{it}{{")));
        format!("{players} players and {seats} seats take {:.0}%", load * 100.0)
    };

    std::thread::scope(|scope| {
        let target = &target;
        let in_play =
            IN_PLAY.map(|it| scope.spawn(move || load(&format!("{it} --seconds 40 {target}"))));
        sleep(Duration::from_secs(10));
        println!("before: {}", gauges());
        let newcomers = NEWCOMERS.map(|it| {
            let mut bots = tickshard(&format!("load {it} --seconds 20 --zone 2 --seed 2 {target}"));
            scope.spawn(move || bots.output().unwrap())
        });
        sleep(Duration::from_secs(15));
        println!("under the offer: {}", gauges());

        for (workload, run) in NEWCOMERS.iter().zip(newcomers) {
            let errors = String::from_utf8(run.join().unwrap().stderr).unwrap();
            let refusal = errors.lines().find(|it| it.contains("too busy"));
            println!("{workload}: {}", refusal.unwrap_or_else(|| panic!("none refused: {errors}")));
        }
        for (workload, run) in IN_PLAY.iter().zip(in_play) {
            let (report, passed) = run.join().unwrap();
            println!("{workload}: {report}");
            assert!(passed);
        }
    });
}
