//! `tickshard replay`: verifies a replay file, and prints a summary of it. `lockstep` and `arena`
//! each read one kind of room into that summary.

mod arena;
mod lockstep;
mod summary;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use tickshard_client::lockstep::BadReplay;

use super::output::{exit_code, print, print_diagnostic};
use crate::room::{RefereeRerun, Rerun};
use crate::rules::Rules;
use crate::{Error, ErrorKind};
pub use summary::ReplaySummary;

const HELP: &str = "\
An arena's is run again on its rules, and a lockstep room's on its referee if it has one. A script is in
the replay itself. It exits 1 if they failed or do not come to the same state, or if the file is
cut short or damaged, having printed all before that; and 2 if it is no replay.

Examples:
  tickshard replay tickshard-data/replays/7046029254386353131.replay
  tickshard replay match.replay --frames --json";

/// Verify a replay, and print what happened in it
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Replay {
    file: PathBuf,
    /// Print every lockstep frame too, with its seed and inputs
    #[arg(long)]
    frames: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Replay {
    pub fn run(self, rules: &Rules) -> Result<ExitCode, Error> {
        let name = self.file.display();
        let file = std::fs::read(&self.file)
            .map_err(|error| Error::caused(ErrorKind::System, &name, error))?;
        let summary = summarize_replay(file, rules, self.frames)
            .map_err(|error| Error::caused(ErrorKind::Invalid, &name, error))?;
        let problems = summary.problems();
        print(if self.json { summary.json() } else { summary.text() })?;
        for problem in &problems {
            print_diagnostic("error", format_args!("{name}: {problem}"));
        }
        Ok(exit_code(problems.is_empty()))
    }
}

/// Reads a replay of either kind. With `every_frame`, the summary lists each lockstep frame too.
pub fn summarize_replay(
    file: Vec<u8>,
    rules: &Rules,
    every_frame: bool,
) -> Result<ReplaySummary, BadReplay> {
    match Rerun::of(&file, rules) {
        Some(rerun) => Ok(arena::summarize(rerun)),
        None => lockstep::summarize(RefereeRerun::of(&file, rules), file, every_frame),
    }
}
