//! `tickshard serve`: starts the server, and then watches over it. Signals drain, reload or stop it,
//! and under Agones the sidecar is told how it is doing.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::process::{Signal, kill_process, set_parent_process_death_signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR2};
use signal_hook::iterator::Signals;

use super::agones::{Condition, Sidecar};
use super::log::LogArgs;
use super::options::{ConfigArgs, ShardArgs, StoreArgs};
use super::output::exit_code;
use super::upgrade::{Upgrade, tell_systemd};
use crate::config::{Io, UdpMode, check};
use crate::rules::Rules;
use crate::server::Activity;
use crate::server::take_over::{Outcome, Predecessor, take_over};
use crate::{Error, ErrorKind, Server, runtime};

/// How often the server's state is looked at while no signal comes.
const POLL_PERIOD: Duration = Duration::from_millis(100);

const HELP: &str = "\
Secrets come from the config file, or from TICKSHARD_TICKET_SECRET, TICKSHARD_ADMIN_TOKEN,
TICKSHARD_METRICS_TOKEN, TICKSHARD_WEBHOOK_URL, TICKSHARD_WEBHOOK_ASK_URL and
TICKSHARD_WEBHOOK_SECRET. The address of the tickets' keys can come from TICKSHARD_TICKET_JWKS_URL.
With no ticket secret or key anyone may log in as anyone, and only loopback can be bound.
Beyond loopback it also needs a certificate in the config file, or --tls-elsewhere.
SIGTERM or Ctrl-C drains the server, and a second stops it at once.
SIGHUP reloads the tables, the room types, the scripts, the game's settings and the certificate.
SIGUSR2 runs the same command again with --take-over.

Examples:
  tickshard serve
  tickshard serve --config game.toml --listen 0.0.0.0:7400 --advertise play.example.com:7400
  tickshard serve --config game.toml --take-over
  tickshard serve --config game.toml --advertise a.example.com:7400 --store postgres://tickshard@db.example.com/game";

/// Run the server; with no arguments, the demo world on loopback
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigArgs,
    /// Players: TCP and UDP on the same port; port 0 picks a free one [default: 127.0.0.1:7400]
    #[arg(long, env = "TICKSHARD_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The HTTP API, the console and /metrics [default: 127.0.0.1:7401]
    #[arg(long, env = "TICKSHARD_ADMIN", value_name = "ADDR")]
    admin: Option<SocketAddr>,
    /// The address at which players reach this host, for seat tokens and redirects [default: --listen]
    #[arg(long, env = "TICKSHARD_ADVERTISE", value_name = "ADDR", value_parser = check::advertise)]
    advertise: Option<String>,
    /// A proxy or a private network protects players' streams, so take those that have no TLS
    #[arg(long, env = "TICKSHARD_TLS_ELSEWHERE")]
    tls_elsewhere: bool,
    #[command(flatten)]
    shards: ShardArgs,
    /// How shards wait for their sockets [default: auto]
    #[arg(long, env = "TICKSHARD_IO")]
    io: Option<Io>,
    /// How shards send their datagrams [default: sockets]
    #[arg(long, env = "TICKSHARD_UDP")]
    udp: Option<UdpMode>,
    #[command(flatten)]
    store: StoreArgs,
    /// How long rooms may play on in a drain [default: 1800]
    #[arg(long, env = "TICKSHARD_DRAIN_S", value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(..=86_400))]
    drain_s: Option<u64>,
    /// The server to which players in scenes are sent in a drain
    #[arg(long, env = "TICKSHARD_DRAIN_TO", value_name = "ADDR", value_parser = check::advertise)]
    drain_to: Option<String>,
    /// Take the ports, the rooms and the players from the server that has the data folder, which then exits
    #[arg(long)]
    take_over: bool,
    /// Written once players are accepted: JSON with `listen`, `admin` and `pid`
    #[arg(long, env = "TICKSHARD_READY_FILE", value_name = "FILE")]
    ready_file: Option<PathBuf>,
    /// Stop when the parent process dies. `load` starts its server with this
    #[arg(long, hide = true)]
    stop_with_parent: bool,
}

impl Serve {
    /// Starts the log itself, since no thread may start before the privileges are dropped.
    pub fn run(self, rules: Rules, log: &LogArgs) -> Result<ExitCode, Error> {
        let (prepared, _flush_on_drop) = log.start_after(|| {
            let mut config = self.config.load()?;
            config.listen = self.listen.unwrap_or(config.listen);
            config.admin = self.admin.unwrap_or(config.admin);
            config.advertise = self.advertise.or(config.advertise);
            config.tls_elsewhere |= self.tls_elsewhere;
            self.shards.apply(&mut config);
            config.io = self.io.unwrap_or(config.io);
            config.udp = self.udp.unwrap_or(config.udp);
            self.store.apply(&mut config)?;
            config.drain_within = self.drain_s.map_or(config.drain_within, Duration::from_secs);
            config.drain_to = self.drain_to.or(config.drain_to);
            runtime::Xdp::open_for(&config).map(|xdp| (config, xdp))
        });
        let (mut config, xdp) = prepared?;

        let no_signals = |error: std::io::Error| {
            Error::caused(ErrorKind::System, "cannot handle signals", error)
        };
        let signals = signals().map_err(no_signals)?;
        if self.stop_with_parent {
            set_parent_process_death_signal(Some(Signal::TERM))
                .map_err(|errno| no_signals(errno.into()))?;
        }
        runtime::raise_descriptor_limit();

        let sidecar = Sidecar::find()?;
        if let Some(sidecar) = &sidecar {
            let keep_waiting = || {
                signals
                    .recv_timeout(POLL_PERIOD)
                    .ok()
                    .is_none_or(|signal| matches!(signal, SIGHUP | SIGUSR2))
            };
            let Some(address) = sidecar.address(keep_waiting)? else {
                return Ok(ExitCode::SUCCESS);
            };
            config.advertise.get_or_insert(address);
        }
        let tell = |condition| sidecar.iter().for_each(|sidecar| sidecar.tell(condition));

        let mut predecessor = Predecessor::default();
        let mut on_ready = |server: &Server| {
            predecessor.listen(server);
            let Some(path) = &self.ready_file else { return Ok(()) };
            write_ready_file(path, server).map_err(|error| {
                Error::caused(ErrorKind::System, format!("cannot write {}", path.display()), error)
            })
        };
        let mut server = match self.take_over {
            true => take_over(&config, rules, on_ready)?,
            false => Server::start_on(&config, rules, xdp)
                .and_then(|server| on_ready(&server).map(|()| server))?,
        };
        let is_sound = match watch(&mut server, predecessor, &signals, tell)? {
            Ending::HandedOver => return Ok(ExitCode::SUCCESS),
            Ending::Stop { is_sound } => is_sound,
        };
        tell(Condition::Busy);
        tracing::info!("stopping");
        let stored = server.stop().inspect_err(|error| tracing::error!("{error}"));
        Ok(exit_code(is_sound && stored.is_ok()))
    }
}

/// Starts a thread that queues each signal as it comes. Two pending signals of one kind would merge,
/// and the second SIGTERM must not be lost.
pub(super) fn signals() -> std::io::Result<Receiver<i32>> {
    let (mut signals, (sender, receiver)) =
        (Signals::new([SIGINT, SIGTERM, SIGHUP, SIGUSR2])?, mpsc::channel());
    std::thread::Builder::new()
        .name("signals".into())
        .spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)))?;
    Ok(receiver)
}

enum Ending {
    /// It is not sound if a thread has died.
    Stop {
        is_sound: bool,
    },
    HandedOver,
}

/// Obeys signals and a process that takes over, until it is time to exit.
fn watch(
    server: &mut Server,
    mut predecessor: Predecessor,
    signals: &Receiver<i32>,
    tell: impl Fn(Condition),
) -> Result<Ending, Error> {
    let (mut was_signalled, mut upgrade) = (false, Upgrade::default());
    while server.is_running() {
        upgrade.reap();
        if let Outcome::HandedOver(successor) = predecessor.poll(server)? {
            if let Some(successor) = successor {
                tell_systemd(successor);
                // Whoever has sent these meant the server, which the other process now is.
                let late = signals
                    .try_iter()
                    .filter(|&signal| signal != SIGUSR2)
                    .filter_map(Signal::from_named_raw);
                late.for_each(|signal| _ = kill_process(successor, signal));
            }
            tracing::info!("another process has taken over");
            return Ok(Ending::HandedOver);
        }
        if let Some(Activity { is_draining, is_in_use }) = server.activity_unless_hung() {
            tell(match is_draining {
                true => Condition::Draining { is_in_use },
                false => Condition::Serving { is_in_use },
            });
        }
        if let Ok(signal) = signals.recv_timeout(POLL_PERIOD) {
            if signal == SIGHUP {
                server
                    .reload()
                    .unwrap_or_else(|error| tracing::error!("nothing was reloaded:\n{error}"));
            } else if signal == SIGUSR2 {
                upgrade.start();
            } else if std::mem::replace(&mut was_signalled, true) {
                return Ok(Ending::Stop { is_sound: true });
            } else {
                server.drain();
                tracing::info!("a second signal stops the server without waiting for its rooms");
            }
        }
        if server.has_drained() {
            return Ok(Ending::Stop { is_sound: true });
        }
    }
    tracing::error!("a thread of the server has died");
    Ok(Ending::Stop { is_sound: false })
}

/// The file is renamed into place, so that whoever waits for it never reads half of it.
fn write_ready_file(path: &Path, server: &Server) -> std::io::Result<()> {
    let ready = serde_json::json!({
        "listen": server.listen_address(),
        "admin": server.admin_address(),
        "pid": std::process::id(),
    });
    let mut draft = path.as_os_str().to_owned();
    draft.push(".tmp");
    std::fs::write(&draft, format!("{ready}\n"))?;
    std::fs::rename(draft, path)
}
