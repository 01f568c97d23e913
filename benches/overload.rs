//! A shard that is offered far more than it may take, all at once: `cargo bench --bench overload`.
//! `BUSY_PERCENT=25` in the environment tries another limit than the default.
//!
//! It fails unless newcomers are refused, those who were in before pass every check, and the shard
//! stays within two points of its limit.

mod served;

use std::thread::sleep;
use std::time::{Duration, Instant};

use served::{Served, load, plain_scene, tickshard};

const IN_PLAY: [&str; 2] =
    ["lockstep --players 300 --sample 20", "scene --players 600 --sample 50"];
/// Their seeds differ, and so their players do. A full shard still lets in a player who has a seat.
const NEWCOMERS: [&str; 2] =
    ["lockstep --players 3000 --sample 10 --seed 2", "scene --players 6000 --sample 10 --seed 3"];

fn main() {
    let limit = std::env::var("BUSY_PERCENT").map_or(80.0, |percent| percent.parse().unwrap());
    let config = plain_scene(&format!("capacity = 10000\n[limits]\nbusy_percent = {limit}"));
    let config = format!("--config {}", config.path().display());
    let server = Served::start(&format!("--shards 1 --cores 0 --log-level error {config}"));
    served::leave_first_core();
    let target = format!("{config} --connect {} --admin {}", server.listen, server.admin);
    let measure = |what: &str| {
        let (began, before) = (Instant::now(), server.cpu_seconds("shard"));
        sleep(Duration::from_secs(4));
        let percent =
            100.0 * (server.cpu_seconds("shard") - before) / began.elapsed().as_secs_f64();
        let [players, seats] =
            ["players", "seats"].map(|it| server.metric(&format!("tickshard_{it}{{")));
        println!("{what}: {players} players and {seats} seats take {percent:.1}%");
        percent
    };

    std::thread::scope(|scope| {
        let target = &target;
        let in_play =
            IN_PLAY.map(|it| scope.spawn(move || load(&format!("{it} --seconds 30 {target}"))));
        sleep(Duration::from_secs(3));
        measure("before");
        let newcomers = NEWCOMERS.map(|it| {
            let mut bots = tickshard(&format!("load {it} --seconds 15 --zone 2 {target}"));
            scope.spawn(move || bots.output().unwrap())
        });
        let busiest = (0..5).map(|_| measure("under the offer")).fold(0.0, f64::max);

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
        assert!(busiest <= limit + 2.0, "the shard went to {busiest:.1}%");
    });
}
