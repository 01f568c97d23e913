//! `tickshard dev`: serves a game and its page on this machine, and applies each change that is saved.

mod page;
mod site;

use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use signal_hook::consts::SIGHUP;

use super::options::{ConfigArgs, with_variables};
use super::output::{exit_code, print, print_diagnostic};
use super::serve::signals;
use crate::rules::Rules;
use crate::tools::{game_files, starter};
use crate::{Config, Error, ErrorKind, Server};
use site::Site;

/// How often the folder is looked at. A change counts once two looks agree, since an editor may
/// save in several steps.
const POLL_PERIOD: Duration = Duration::from_millis(60);

const HELP: &str = "\
Run it in a game's folder, such as one from `tickshard new`. It serves that folder's index.html, turns
TypeScript into JavaScript for the browser, and shows errors in the page. Ctrl-C stops it at once.";

/// Serve a game and its page on this machine, and reload them at every save
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Dev {
    #[command(flatten)]
    config: ConfigArgs,
    /// Where the page is served, on loopback; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7402")]
    page: SocketAddr,
    /// Players: TCP and UDP on the same port [default: 127.0.0.1:7400]
    #[arg(long, env = "TICKSHARD_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The HTTP API, the console and /metrics [default: 127.0.0.1:7401]
    #[arg(long, env = "TICKSHARD_ADMIN", value_name = "ADDR")]
    admin: Option<SocketAddr>,
}

impl Dev {
    pub fn run(self, rules: &Rules) -> Result<ExitCode, Error> {
        let (file, folder) = self.config.game()?;
        let failed = |what: String| move |error| Error::caused(ErrorKind::System, what, error);
        if !self.page.ip().is_loopback() {
            let problem =
                "--page has to be on loopback, since it serves the game's files to anyone";
            return Err(Error::of(ErrorKind::Invalid, problem));
        }
        let signals = signals().map_err(failed("cannot handle signals".into()))?;
        starter::write_types(folder)
            .map_err(failed("cannot write the folder .tickshard".into()))?;
        let mut data = Config::examine(file)?.0.data;
        let site = Arc::new(Site::new(folder, &data));
        let address = page::serve(self.page, site.clone())
            .map_err(failed(format!("cannot serve the page on {}", self.page)))?;

        let mut applied = game_files::list(folder, &data);
        let mut server = None;
        self.apply(file, rules, (&mut server, &mut data), &site)?;
        print(format_args!("Play at http://{address}"))?;
        let mut seen = applied.clone();
        while server.as_ref().is_none_or(Server::is_running) {
            let signal = signals.recv_timeout(POLL_PERIOD).ok();
            if signal.is_some_and(|signal| signal != SIGHUP) {
                return Ok(exit_code(server.map_or(Ok(()), Server::stop).is_ok()));
            }
            let before = std::mem::replace(&mut seen, game_files::list(folder, &data));
            if seen == before && seen != applied || signal.is_some() {
                self.apply(file, rules, (&mut server, &mut data), &site)?;
                let changed = seen
                    .keys()
                    .chain(applied.keys())
                    .filter(|&path| seen.get(path) != applied.get(path));
                site.note_changes(changed);
                applied.clone_from(&seen);
            }
        }
        Err(Error::of(ErrorKind::System, "a thread of the server has died"))
    }

    /// Reloads the server, or starts it if the game has been too broken for that so far. A mistake
    /// in the game's files goes to the page, and only any other error is returned.
    fn apply(
        &self,
        file: &Path,
        rules: &Rules,
        (server, data): (&mut Option<Server>, &mut std::path::PathBuf),
        site: &Site,
    ) -> Result<(), Error> {
        let outcome = match server {
            Some(server) => server.reload(),
            None => self.load(file).and_then(|config| {
                let started = server.insert(Server::start_with(&config, rules.clone())?);
                site.set_server(started.listen_address(), &config);
                *data = config.data;
                Ok(())
            }),
        };
        match outcome {
            Err(error) if error.kind() != ErrorKind::Invalid => return Err(error),
            Err(ref error) => print_diagnostic("error", error),
            Ok(()) => {}
        }
        site.set_server_problem(outcome.err().map(|error| error.to_string()));
        Ok(())
    }

    fn load(&self, file: &Path) -> Result<Config, Error> {
        let mut config = with_variables(Config::load(file)?)?;
        config.listen = self.listen.unwrap_or(config.listen);
        config.admin = self.admin.unwrap_or(config.admin);
        // The browser and the editor need the other cores.
        config.shards.get_or_insert(1);
        Ok(config)
    }
}
