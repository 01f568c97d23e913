//! The commands that test a server: `load` runs the bots, and `simulate` runs the simulator. Only a
//! program that starts with `main_with_tools` has them.

mod load;
mod simulate;

use std::process::ExitCode;

use super::output::{exit_code, print};
use crate::Error;
use crate::rules::Rules;

#[derive(clap::Subcommand)]
pub enum TestCommand {
    /// Run bots that check what they receive, and measure the server
    #[command(subcommand, after_help = load::EXAMPLES)]
    Load(Box<load::Load>),
    Simulate(simulate::Simulate),
}

impl TestCommand {
    pub fn run(self, rules: &Rules) -> Result<ExitCode, Error> {
        let (json, report) = match self {
            Self::Load(load) => (load.prints_json(), load.run(rules)?),
            Self::Simulate(simulate) => (simulate.prints_json(), simulate.run()),
        };
        print(if json { report.json().to_string() } else { report.table() })?;
        Ok(exit_code(report.passed()))
    }
}
