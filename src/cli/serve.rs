//! `tickshard serve`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Signal, set_parent_process_death_signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::ConfigArgs;
use crate::config::{Io, check};
use crate::rules::Rules;
use crate::{Error, Server, runtime};

const HELP: &str = "\
Secrets come from the config file, or from TICKSHARD_TICKET_SECRET and TICKSHARD_ADMIN_TOKEN.
With no ticket secret anyone may log in as anyone, and only loopback can be bound.

Examples:
  tickshard serve
  tickshard serve --config game.toml --listen 0.0.0.0:7400 --advertise play.example.com:7400";

/// Run the server; with no arguments, the demo world on loopback
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigArgs,
    /// Players: TCP and UDP on the same port; port 0 picks a free one [default: 127.0.0.1:7400]
    #[arg(long, env = "TICKSHARD_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The HTTP API, /healthz and /metrics [default: 127.0.0.1:7401]
    #[arg(long, env = "TICKSHARD_ADMIN", value_name = "ADDR")]
    admin: Option<SocketAddr>,
    /// The address at which players reach this host, for seat tokens [default: --listen]
    #[arg(long, env = "TICKSHARD_ADVERTISE", value_name = "ADDR", value_parser = check::advertise)]
    advertise: Option<String>,
    /// Shard threads, each pinned to a core while cores last [default: one per usable core]
    #[arg(long, env = "TICKSHARD_SHARDS", value_name = "N", value_parser = super::shard_count())]
    shards: Option<usize>,
    /// How shards wait for their sockets [default: auto]
    #[arg(long, env = "TICKSHARD_IO")]
    io: Option<Io>,
    /// The folder for replays [default: ./tickshard-data]
    #[arg(long, env = "TICKSHARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Written once players are accepted: JSON with `listen`, `admin` and `pid`
    #[arg(long, env = "TICKSHARD_READY_FILE", value_name = "FILE")]
    ready_file: Option<PathBuf>,
    /// Stop when the parent process dies. `load` starts its server with this
    #[arg(long, hide = true)]
    stop_with_parent: bool,
}

impl Serve {
    pub fn run(self, rules: Rules) -> Result<ExitCode, Error> {
        let mut config = self.config.load()?;
        config.listen = self.listen.unwrap_or(config.listen);
        config.admin = self.admin.unwrap_or(config.admin);
        config.advertise = self.advertise.or(config.advertise);
        config.shards = self.shards.or(config.shards);
        config.io = self.io.unwrap_or(config.io);
        config.data = self.data.unwrap_or(config.data);

        let [stop, reload] = [false; 2].map(|it| Arc::new(AtomicBool::new(it)));
        let no_signals = |error: std::io::Error| Error::system("cannot handle signals", error);
        for (signal, flag) in [(SIGINT, &stop), (SIGTERM, &stop), (SIGHUP, &reload)] {
            signal_hook::flag::register(signal, flag.clone()).map_err(no_signals)?;
        }
        if self.stop_with_parent {
            set_parent_process_death_signal(Some(Signal::TERM))
                .map_err(|it| no_signals(it.into()))?;
        }
        runtime::raise_descriptor_limit();

        let server = Server::start_with(&config, rules)?;
        if let Some(path) = &self.ready_file {
            write_ready_file(path, &server).map_err(|error| {
                Error::system(format!("cannot write {}", path.display()), error)
            })?;
        }
        while !stop.load(Ordering::Relaxed) {
            if !server.is_running() {
                tracing::error!("a thread of the server has died; stopping");
                return Ok(ExitCode::FAILURE);
            }
            if reload.swap(false, Ordering::Relaxed)
                && let Err(error) = server.reload()
            {
                tracing::error!("the old tables stay:\n{error}");
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        tracing::info!("stopping");
        Ok(ExitCode::SUCCESS)
    }
}

/// Renamed into place, so that whoever waits for it never reads half.
fn write_ready_file(path: &Path, server: &Server) -> std::io::Result<()> {
    let ready = serde_json::json!({
        "listen": server.listen(),
        "admin": server.admin(),
        "pid": std::process::id(),
    });
    let mut draft = path.as_os_str().to_owned();
    draft.push(".tmp");
    std::fs::write(&draft, format!("{ready}\n"))?;
    std::fs::rename(draft, path)
}
