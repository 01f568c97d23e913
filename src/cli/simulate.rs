//! `tickshard simulate`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use tracing::dispatcher::{Dispatch, with_default};

use crate::Error;
use crate::load::{Failures, Report};
use crate::sim::hunt;

const HELP: &str = "\
It exits 1 if any run fails, and names the seed that repeats it.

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
    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,
}

impl Simulate {
    pub fn run(self) -> Result<ExitCode, Error> {
        super::print_report(&self.report(hunt::run), self.json)
    }

    fn report(&self, play: fn(u64) -> Result<hunt::Outcome, String>) -> Report {
        let (began, progress) = (Instant::now(), ProgressBar::new(self.runs));
        let (mut failures, mut simulated) = (Failures::default(), Duration::ZERO);
        let [mut digest, mut transfers, mut takeovers, mut hits] = [0_u64; 4];
        for seed in (0..self.runs).map(|run| self.seed.wrapping_add(run)) {
            // The server would log the faults that it is put through.
            let run = || with_default(&Dispatch::none(), || play(seed));
            match std::panic::catch_unwind(run).unwrap_or_else(|_| Err("a panic".into())) {
                Ok(outcome) => {
                    simulated += outcome.simulated;
                    transfers += outcome.transfers;
                    takeovers += outcome.takeovers;
                    hits += outcome.hits;
                    digest = digest.rotate_left(1) ^ outcome.digest;
                }
                Err(what) => failures
                    .add(format_args!("{what}; repeat it with `tickshard simulate --seed {seed}`")),
            }
            progress.inc(1);
        }
        progress.finish_and_clear();

        let mut report = Report::default();
        report.add("runs", self.runs);
        report.add_check("failures", failures.0);
        report.add("players", hunt::PLAYERS);
        report.add("transfers", transfers);
        report.add("ai_takeovers", takeovers);
        report.add("shots_registered", hits);
        report.add_rounded("simulated_seconds", simulated.as_secs_f64());
        report.add_rounded("wall_seconds", began.elapsed().as_secs_f64());
        report.add("digest", format!("{digest:016x}"));
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_finds_a_fault_or_panics_is_a_failure_and_the_rest_go_on() {
        let report = Simulate { seed: 7, runs: 3, json: true }.report(|seed| match seed {
            7 => Err("a player is stranded".into()),
            8 => panic!("as planned"),
            _ => Ok(hunt::Outcome {
                simulated: Duration::from_secs(20),
                transfers: 0,
                takeovers: 0,
                hits: 0,
                digest: 0,
            }),
        });
        let json = report.json();
        assert!(json["failures"] == 2 && json["simulated_seconds"] == 20.0 && !report.passed());
    }
}
