//! `tickshard simulate`: runs the simulator with a range of seeds, on all cores, and sums up.

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use tickshard_rules::engine::panic_text;
use tracing::dispatcher::{Dispatch, with_default};

use crate::tools::bots::LoadReport;
use crate::tools::sim::scenario;

const HELP: &str = "\
It exits 1 if any run fails, and gives the cause of each failure with the seed that repeats it.

Examples:
  tickshard simulate --runs 100
  tickshard simulate --seed 1234 --json";

/// Run the whole server and its clients on a virtual clock, under seeded faults
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Simulate {
    /// The seed of the first run; each further run has the next
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The number of runs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// How many runs are made at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u16>>,
    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,
}

type Play = fn(u64) -> Result<scenario::SeedOutcome, String>;

impl Simulate {
    pub fn prints_json(&self) -> bool {
        self.json
    }

    pub fn run(&self) -> LoadReport {
        let log = |seed, cause: &str| {
            tracing::error!("{cause}; repeat it with `tickshard simulate --seed {seed}`")
        };
        self.report(scenario::run, log)
    }

    /// Makes all the runs. The report only adds figures up, so the order in which runs end does not
    /// change it.
    fn report(&self, play: Play, mut failed: impl FnMut(u64, &str)) -> LoadReport {
        let (began, progress) = (Instant::now(), ProgressBar::new(self.runs));
        let mut simulated = Duration::ZERO;
        let [mut failures, mut digest, mut transfers, mut takeovers, mut hits] = [0_u64; 5];
        let [mut newcomers, mut pauses, mut field_changes, mut backend_outcomes] = [0_u64; 4];
        let [mut script_reloads, mut entries, mut restarts, mut moves] = [0_u64; 4];
        self.play_all(play, |seed, outcome| {
            match outcome {
                Ok(outcome) => {
                    simulated += outcome.simulated;
                    transfers += outcome.transfers;
                    takeovers += outcome.takeovers;
                    hits += outcome.hits;
                    newcomers += outcome.newcomers;
                    pauses += outcome.pauses;
                    field_changes += outcome.field_changes;
                    backend_outcomes += outcome.backend_outcomes;
                    script_reloads += outcome.script_reloads;
                    entries += outcome.entries;
                    restarts += outcome.restarts;
                    moves += outcome.moves;
                    digest = digest.wrapping_add(outcome.digest);
                }
                Err(cause) => {
                    failures += 1;
                    failed(seed, &cause);
                }
            }
            progress.inc(1);
        });
        progress.finish_and_clear();

        let mut report = LoadReport::default();
        report.add("runs", self.runs);
        report.add_check("failures", failures);
        report.add("players", scenario::PLAYERS);
        report.add("transfers", transfers);
        report.add("ai_takeovers", takeovers);
        report.add("shots_registered", hits);
        report.add("newcomers", newcomers);
        report.add("pauses", pauses);
        report.add("field_changes", field_changes);
        report.add("backend_outcomes", backend_outcomes);
        report.add("script_reloads", script_reloads);
        report.add("entries", entries);
        report.add("restarts", restarts);
        report.add("moves", moves);
        report.add_rounded("simulated_seconds", simulated.as_secs_f64());
        report.add_rounded("wall_seconds", began.elapsed().as_secs_f64());
        report.add("digest", format!("{digest:016x}"));
        report
    }

    /// Shares the runs among threads, and passes each outcome to `take` on this one.
    fn play_all(
        &self,
        play: Play,
        mut take: impl FnMut(u64, Result<scenario::SeedOutcome, String>),
    ) {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
        let jobs = self.jobs.map_or_else(cores, |jobs| jobs.get().into()).min(self.runs);
        let (next_run, (sender, outcomes)) = (&AtomicU64::new(0), mpsc::channel());
        std::thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, jobs as usize) {
                scope.spawn(move || {
                    let runs = std::iter::repeat_with(|| next_run.fetch_add(1, Ordering::Relaxed));
                    for run in runs.take_while(|&run| run < self.runs) {
                        let seed = self.seed.wrapping_add(run);
                        sender.send((seed, play_quietly(play, seed))).ok();
                    }
                });
            }
            outcomes.into_iter().for_each(|(seed, outcome)| take(seed, outcome));
        });
    }
}

/// Makes one run, and counts a panic as a failure. The log is off, since the server would report
/// every fault that the simulator injects.
fn play_quietly(play: Play, seed: u64) -> Result<scenario::SeedOutcome, String> {
    let run = || with_default(&Dispatch::none(), || play(seed));
    std::panic::catch_unwind(run)
        .unwrap_or_else(|payload| Err(format!("a panic: {}", panic_text(&*payload))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn play(seed: u64) -> Result<scenario::SeedOutcome, String> {
        let simulated = Duration::from_secs(20);
        match seed {
            7 => Err("a player is stranded".into()),
            8 => panic!("as planned"),
            _ => Ok(scenario::SeedOutcome { simulated, digest: seed, ..Default::default() }),
        }
    }

    #[test]
    fn each_failure_or_panic_is_told_with_its_seed_and_the_rest_go_on_in_any_number_of_threads() {
        for jobs in [1, 3, 100] {
            let (simulate, mut told) =
                (Simulate { seed: 6, runs: 5, jobs: NonZero::new(jobs), json: true }, Vec::new());
            let report = simulate.report(play, |seed, cause| told.push(format!("{seed}: {cause}")));
            told.sort();
            assert_eq!(told, ["7: a player is stranded", "8: a panic: as planned"]);
            let json = report.json();
            assert!(json["failures"] == 2 && json["simulated_seconds"] == 60.0 && !report.passed());
            assert_eq!(json["digest"], format!("{:016x}", 6 + 9 + 10));
        }
    }
}
