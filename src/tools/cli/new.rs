//! `tickshard new`: writes a small game to start from.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print;
use crate::tools::starter;
use crate::{Error, ErrorKind};

/// Write a small game in TypeScript: a town with a shop, and a dungeon
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tickshard new my-game && cd my-game && tickshard dev")]
pub struct New {
    /// A folder that is empty, or is not there yet
    dir: PathBuf,
}

impl New {
    pub fn run(self) -> Result<ExitCode, Error> {
        let shown = self.dir.display();
        let mut entries = self.dir.read_dir().into_iter().flatten().flatten();
        if entries.any(|entry| entry.file_name() != ".git") {
            return Err(Error::of(
                ErrorKind::Invalid,
                format!("{shown} is not empty; name a new folder"),
            ));
        }
        starter::write_game(&self.dir).map_err(|error| {
            Error::caused(ErrorKind::System, format!("cannot write {shown}"), error)
        })?;
        print(format_args!(
            "The game is in {shown}. Go there, and run `tickshard dev` to play it."
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}
