//! `tickshard test`: runs the tests of a game's scripts, with no server.

use std::path::PathBuf;
use std::process::ExitCode;

use tickshard_script::{TestOutcome, run_tests};

use super::options::ConfigArgs;
use super::output::{exit_code, print, print_diagnostic};
use crate::tools::game_files;
use crate::{Config, Error, ErrorKind};

const HELP: &str = "\
It exits 1 if a test fails or a file of tests cannot be run, and 2 if there are no tests.

Examples:
  tickshard test
  tickshard test rules/town.test.ts";

/// Run the tests of a game's scripts, with no server
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Test {
    /// [default: every *.test.ts and *.test.js in the config's folder]
    files: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigArgs,
}

impl Test {
    pub fn run(self) -> Result<ExitCode, Error> {
        let (file, folder) = self.config.game()?;
        let (config, findings) = Config::examine(file)?;
        findings.problems.iter().for_each(|problem| print_diagnostic("error", problem));
        let mut files = Vec::from_iter(self.files.iter().flat_map(std::path::absolute));
        if files.is_empty() {
            let is_test = |path: &PathBuf| {
                [".test.ts", ".test.js"].iter().any(|end| path.to_string_lossy().ends_with(end))
            };
            files.extend(game_files::list(folder, &config.data).into_keys().filter(is_test));
        }
        let (mut passed, mut failed) = (0, findings.problems.len());
        let here = std::env::current_dir().unwrap_or_default();
        for file in &files {
            let outcomes = run_tests(folder, file, &config.maps.atlas, config.script_limits);
            failed += outcomes
                .as_ref()
                .inspect_err(|problem| print_diagnostic("error", problem))
                .is_err() as usize;
            for TestOutcome { name, log, failure } in outcomes.unwrap_or_default() {
                let mark = if failure.is_some() { "FAILED" } else { "ok" };
                print(format_args!(
                    "{mark:6} {}: {name}",
                    file.strip_prefix(&here).unwrap_or(file).display()
                ))?;
                for line in log.iter().chain(&failure).flat_map(|text| text.lines()) {
                    print(format_args!("       {line}"))?;
                }
                *if failure.is_some() { &mut failed } else { &mut passed } += 1;
            }
        }
        if passed + failed == 0 {
            let problem = "there are no tests; they go in files whose names end in .test.ts";
            return Err(Error::of(ErrorKind::Invalid, problem));
        }
        print(format_args!("{passed} passed, {failed} failed"))?;
        Ok(exit_code(failed == 0))
    }
}
