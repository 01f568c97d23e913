//! `tickshard import`: moves a single host's data into a cluster.

use std::process::ExitCode;

use super::options::{ConfigArgs, StoreArgs};
use super::output::print;
use crate::{Error, ErrorKind, store};

const HELP: &str = "\
Stop the server first. The database must be unused. All is copied or nothing, and the folder keeps its own.

Example:
  tickshard import --data ./tickshard-data --store postgres://tickshard@db.example.com/game";

/// Copy a data folder's rooms, events, bars, positions and replays into a cluster's PostgreSQL
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Import {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    store: StoreArgs,
}

impl Import {
    pub fn run(self) -> Result<ExitCode, Error> {
        let mut config = self.config.load()?;
        self.store.apply(&mut config)?;
        let database = config
            .database
            .take()
            .ok_or_else(|| Error::of(ErrorKind::Invalid, "name the database with --store"))?;
        let counts = store::import(&config, &database)?;
        let counts: Vec<_> =
            counts.iter().map(|(what, count)| format!("{what}: {count}")).collect();
        print(format!("imported into {database}\n{}", counts.join("\n")))?;
        Ok(ExitCode::SUCCESS)
    }
}
