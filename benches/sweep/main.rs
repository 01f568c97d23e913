//! The most players that keep the tick, for each workload, back end and number of shards:
//! `cargo bench --bench sweep`. It writes `sweep.md` and `sweep.svg` to `target/tmp`.

mod plot;
#[path = "../served/mod.rs"]
mod served;

use std::fmt::Write;
use std::path::Path;

const WORKLOADS: [&str; 2] = ["lockstep", "scene"];
const LATE_MS: f64 = 2.0;
/// With their one thread this busy, the bots no longer offer all of their load on time.
const BOTS_BUSY: f64 = 0.95;
/// Players a shard are tried from here, doubling, and then narrowed down to this.
const STEP: usize = 500;

struct Run {
    players: usize,
    cpu_us: f64,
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
    io: &'static str,
    shards: usize,
    /// By their players.
    runs: Vec<Run>,
}

impl Series {
    fn run(&self, each: usize) -> Run {
        let Self { workload, io, shards, .. } = self;
        // A line for each shard.
        let (config, players) = (served::plain_scene(&format!("capacity = {each}")), each * shards);
        let config = config.path().display();
        let (report, passed) = served::load(&format!(
            "{workload} --players {players} --shards {shards} --io {io} --seconds 4 --config {config}"
        ));
        let figure =
            |path| report.pointer(path).and_then(|it| it.as_f64()).expect("it is in every report");
        let run = Run {
            players,
            passed,
            cpu_us: figure("/server/cpu_us_per_player_s"),
            late_ms: figure("/server/tick_late_p99_ms"),
            bots_busy: figure("/bots_busy"),
        };
        eprintln!(
            "{workload}, {io}, {shards} × {each}: {:.0} µs, {} ms late, bots at {}",
            run.cpu_us, run.late_ms, run.bots_busy
        );
        run
    }

    /// A run that fails gets a second try, since a noisy host makes some ticks late at any load.
    fn sweep(mut self) -> Self {
        let (mut kept, mut failed) = (0, None);
        while failed.is_none_or(|failed| failed - kept > STEP) {
            let each = failed.map_or(STEP.max(2 * kept), |failed| (kept + failed) / 2);
            let run = Some(self.run(each))
                .filter(|run| run.limit().is_none())
                .unwrap_or_else(|| self.run(each));
            match run.limit() {
                None => kept = each,
                Some(_) => failed = Some(each),
            }
            self.runs.push(run);
        }
        self.runs.sort_by_key(|run| run.players);
        self
    }
}

fn table(all: &[Series]) -> Result<String, std::fmt::Error> {
    let mut table = String::from(
        "| Workload | Back end | Shards | Most players | CPU per player-second | Of a core, a shard | Ticks late, p99 | What stopped it |\n|---|---|---|---|---|---|---|---|\n",
    );
    for Series { workload, io, shards, runs } in all {
        let shared = if *shards >= served::cores() { ", sharing cores with the bots" } else { "" };
        write!(table, "| {workload} | {io} | {shards}{shared} | ")?;
        match runs.iter().rfind(|run| run.limit().is_none()) {
            Some(Run { players, cpu_us, late_ms, .. }) => {
                let percent = cpu_us * (players / shards) as f64 / 1e4;
                write!(table, "{players} | {cpu_us:.0} µs | {percent:.0}% | {late_ms} ms")?
            }
            None => write!(table, "under {} | | |", runs[0].players)?,
        }
        writeln!(table, " | {} |", runs.iter().find_map(Run::limit).unwrap_or_default())?;
    }
    Ok(table)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let back_ends = if served::has_uring() { &["uring", "epoll"][..] } else { &["epoll"] };
    // The bots' one thread could not load more.
    let counts = [1, 2, 4, 8].into_iter().filter(|&shards| shards <= served::cores());
    let mut all = Vec::new();
    for workload in WORKLOADS {
        for shards in counts.clone() {
            all.extend(
                back_ends
                    .iter()
                    .map(|io| Series { workload, io, shards, runs: Vec::new() }.sweep()),
            );
        }
    }
    let (folder, table) = (Path::new(env!("CARGO_TARGET_TMPDIR")), table(&all)?);
    std::fs::write(folder.join("sweep.md"), &table)?;
    plot::draw(&folder.join("sweep.svg"), &all)?;
    println!("{table}\nThis and a plot are in {}", folder.display());
    Ok(())
}
