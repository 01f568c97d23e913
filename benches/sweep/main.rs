//! What a player costs and how late ticks are, until the shards are full, for each workload, back
//! end and number of shards:
//! `cargo bench --bench sweep`. It writes `sweep.md` and `sweep.svg` to `target/tmp`.

mod plot;
#[path = "../served/mod.rs"]
mod served;

use std::fmt::Write;
use std::path::Path;

/// Each has its flags, and the players for each shard in steps of which it is tried.
const WORKLOADS: [(&str, &str, usize); 3] = [
    ("lockstep", "--sample 20", 250),
    ("scene", "--sample 100", 500),
    ("arena", "--sample 100 --room-size 100", 200),
];
const LATE_MS: f64 = 2.0;
/// With their one thread this busy, the bots no longer offer all of their load on time.
const BOTS_BUSY: f64 = 0.95;
/// Every sweep goes on until a shard takes this share of its core, however late its ticks are.
const FULL: f64 = 0.9;

struct Run {
    players: usize,
    cpu_us: f64,
    /// The share of a core that the process takes for each shard.
    busy: f64,
    bytes: f64,
    late_ms: f64,
    bots_busy: f64,
    passed: bool,
}

impl Run {
    fn limit(&self) -> Option<&'static str> {
        [
            (self.bots_busy >= BOTS_BUSY, "the bots"),
            (!self.passed, "a failed check"),
            (self.late_ms > LATE_MS, "late ticks"),
        ]
        .into_iter()
        .find_map(|(is_hit, limit)| is_hit.then_some(limit))
    }
}

struct Series {
    workload: &'static str,
    flags: &'static str,
    io: &'static str,
    shards: usize,
    /// By their players.
    runs: Vec<Run>,
}

impl Series {
    fn run(&self, each: usize) -> Run {
        let Self { workload, flags, io, shards, .. } = self;
        // Each shard gets one line, and refuses nobody before its core is used up.
        let keys = format!("capacity = {each}\n[limits]\nbusy_percent = 100");
        let (config, players) = (served::plain_scene(&keys), each * shards);
        let config = config.path().display();
        let (report, passed) = served::load(&format!(
            "{workload} {flags} --players {players} --shards {shards} --io {io} --seconds 4 --config {config}"
        ));
        let figure =
            |path| report.pointer(path).and_then(|it| it.as_f64()).expect("it is in every report");
        let run = Run {
            players,
            passed,
            cpu_us: figure("/server/cpu_us_per_player_s"),
            busy: figure("/server/cpu_seconds") / figure("/seconds") / *shards as f64,
            bytes: figure("/bytes_down_per_player_s"),
            late_ms: figure("/server/tick_late_p99_ms"),
            bots_busy: figure("/bots_busy"),
        };
        let Run { cpu_us, busy, late_ms, bots_busy, .. } = run;
        eprintln!(
            "{workload}, {io}, {shards} × {each}: {cpu_us} µs, {busy:.2} busy, {late_ms} ms late, bots at {bots_busy}"
        );
        run
    }

    /// Goes up by a quarter of a core at a time, and from half a core on by single steps.
    fn sweep(mut self, step: usize) -> Self {
        let mut each = 4 * step;
        loop {
            let run = self.run(each);
            let is_last = run.busy >= FULL || run.bots_busy >= BOTS_BUSY || !run.passed;
            each += step * if run.busy < 0.5 { 3 } else { 1 };
            self.runs.push(run);
            if is_last {
                return self;
            }
        }
    }
}

fn table(all: &[Series]) -> Result<String, std::fmt::Error> {
    let mut table = String::from(
        "| Workload | I/O | Shards | Players | CPU | Of a core | Mbit/s sent | Ticks late, p99 | The bots' core | Beyond a limit |\n|---|---|---|---|---|---|---|---|---|---|\n",
    );
    for Series { workload, io, shards, runs, .. } in all {
        for run @ Run { players, cpu_us, busy, bytes, late_ms, bots_busy, .. } in runs {
            let (busy, bots, limit) = (busy * 100.0, bots_busy * 100.0, run.limit().unwrap_or(""));
            let mbit = bytes * *players as f64 * 8e-6;
            writeln!(
                table,
                "| {workload} | {io} | {shards} | {players} | {cpu_us:.0} µs | {busy:.0}% | {mbit:.0} | {late_ms} ms | {bots:.0}% | {limit} |"
            )?;
        }
    }
    Ok(table)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut all = Vec::new();
    for (workload, flags, step) in WORKLOADS {
        // Rooms use datagrams, which are the same on both back ends.
        let back_ends = match (served::has_uring(), workload) {
            (true, "scene") => &["uring", "epoll"][..],
            (true, _) => &["uring"],
            (false, _) => &["epoll"],
        };
        // The bots need a core of their own, and their one thread cannot fill more than two shards.
        for shards in (1..=2).filter(|&shards| shards == 1 || shards < served::cores()) {
            let series = |io| Series { workload, flags, io, shards, runs: Vec::new() }.sweep(step);
            all.extend(back_ends.iter().copied().map(series));
        }
    }
    let (folder, table) = (Path::new(env!("CARGO_TARGET_TMPDIR")), table(&all)?);
    std::fs::write(folder.join("sweep.md"), &table)?;
    plot::draw(&folder.join("sweep.svg"), &all)?;
    println!("{table}\nThis and a plot are in {}", folder.display());
    Ok(())
}
