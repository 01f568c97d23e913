//! The server under load: one that is running, a cluster, or a child process, and its HTTP API.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tickshard_client::net::{Options, SceneConnection};
use tickshard_client::scene::Login;
use tickshard_proto::{PlayerId, SeatToken, Time, ZoneId};

use crate::config::{Config, Io, RoomSettings};
use crate::messages::Identity;
use crate::runtime::machine::Layout;
use crate::world::ticket::Claims;
use crate::{Error, runtime};

const PATIENCE: Duration = Duration::from_secs(30);
/// Bots open streams at these rates. Faster handshakes would stall their one thread, and overrun a shard's queue.
const STREAMS_PER_S: u32 = 2000;
const TLS_STREAMS_PER_S: u32 = 300;

pub struct Target {
    pub zone: ZoneId,
    /// The secrets, and the world that the server is taken to have.
    pub config: Config,
    /// What carries the bots' streams.
    pub options: Options,
    listen: SocketAddr,
    /// Of any of a cluster's hosts. A call goes to the first that answers.
    admins: Vec<SocketAddr>,
    agent: ureq::Agent,
    _child: Option<Started>,
}

/// A child server and its data folder, which go with this.
struct Started(Child, #[expect(dead_code, reason = "kept until dropped")] TempDir);

impl Drop for Started {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&self.0), Signal::TERM).ok();
            self.0.wait().ok();
        }
    }
}

/// What `/metrics` said at one moment, on all hosts together.
#[derive(Default)]
pub struct Reading {
    pub shards: u64,
    pub io: String,
    pub is_cluster: bool,
    pub cpu_seconds: f64,
    pub rss_bytes: f64,
    pub players: f64,
    pub transfers_across: f64,
    /// By upper edge in microseconds: the ticks of all shards that were at most that late.
    pub late_ticks: BTreeMap<u64, f64>,
}

impl Target {
    pub fn running(listen: SocketAddr, admins: Vec<SocketAddr>, config: Config) -> Self {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = agent.timeout_global(Some(PATIENCE)).build().into();
        Self {
            listen,
            config,
            options: Options::default(),
            zone: ZoneId(1),
            admins,
            agent,
            _child: None,
        }
    }

    /// Starts this program's `serve` on loopback. If its shards leave cores over, those are the bots'.
    pub fn start(
        config_file: Option<&Path>,
        io: Option<Io>,
        config: Config,
    ) -> Result<Self, Error> {
        if config.database.is_some() {
            return Err(Error::new(
                "the config names a cluster's database: load one of its hosts with --connect",
            ));
        }
        let failed = |error: std::io::Error| Error::system("cannot start a server", error);
        let folder = tempfile::tempdir().map_err(failed)?;
        let ready_file = folder.path().join("ready.json");
        let mut command = Command::new(std::env::current_exe().map_err(failed)?);
        command.args([
            "serve",
            "--listen=127.0.0.1:0",
            "--admin=127.0.0.1:0",
            "--stop-with-parent",
            "--drain-s=0",
        ]);
        // They would put its shards where the bots do not expect them.
        command.env_remove("TICKSHARD_SHARDS").env_remove("TICKSHARD_CORES");
        // It is to join no cluster.
        command.env_remove("TICKSHARD_STORE").env_remove("AGONES_SDK_HTTP_PORT");
        command.arg("--data").arg(folder.path());
        command.arg("--ready-file").arg(&ready_file).stdin(Stdio::null()).stdout(Stdio::null());
        command.args(config_file.into_iter().flat_map(|path| [Path::new("--config"), path]));
        command.args(config.shards.map(|shards| format!("--shards={shards}")));
        command.args(io.map(|io| format!("--io={}", io.name())));

        let Layout { pinned, spare, .. } = runtime::layout(&config)?;
        let mut child =
            Started(runtime::confined(&pinned, || command.spawn()).map_err(failed)?, folder);
        if !spare.is_empty() {
            runtime::pin(&spare).map_err(failed)?;
        }

        #[derive(serde::Deserialize)]
        struct Ready {
            listen: SocketAddr,
            admin: SocketAddr,
        }
        let began = Instant::now();
        while began.elapsed() < PATIENCE && child.0.try_wait().map_err(failed)?.is_none() {
            if let Ok(text) = std::fs::read(&ready_file) {
                let ready: Ready = serde_json::from_slice(&text).map_err(|it| failed(it.into()))?;
                return Ok(Self {
                    _child: Some(child),
                    ..Self::running(ready.listen, vec![ready.admin], config)
                });
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Error::new("the server did not start"))
    }

    /// The room type of this name, or else the first, among those that have these rules or none.
    pub fn room_type(
        &self,
        name: &str,
        rules: Option<&str>,
    ) -> Result<(&str, &RoomSettings), Error> {
        let fitting =
            self.config.rooms.iter().filter(|(_, settings)| settings.rules.as_deref() == rules);
        let found = fitting
            .min_by_key(|(it, _)| *it != name)
            .map(|(name, settings)| (name.as_str(), &**settings));
        found.ok_or_else(|| {
            Error::new(format!("the config has no room type for these bots; add `[rooms.{name}]`"))
        })
    }

    /// When a bot first opens a stream. It is the same with and without TLS on a server that has it, so that
    /// the two can be measured at the same moment.
    pub fn turn_of(&self, bot: usize) -> Time {
        let per_s = if self.options.uses_tls(self.listen.ip()) || self.config.tls.is_some() {
            TLS_STREAMS_PER_S
        } else {
            STREAMS_PER_S
        };
        Time::ZERO + Duration::from_secs(bot as u64) / per_s
    }

    pub fn connect(&self, login: Login) -> std::io::Result<SceneConnection> {
        SceneConnection::connect_with(self.listen, login, &self.options)
    }

    /// Where a seat is. A single server may be reached by another way than it advertises.
    pub fn server_of(&self, token: &str, is_cluster: bool) -> std::io::Result<SocketAddr> {
        if !is_cluster {
            return Ok(self.listen);
        }
        let server =
            token.parse::<SeatToken>().map_err(|_| std::io::ErrorKind::InvalidData)?.server;
        server.to_socket_addrs()?.next().ok_or(std::io::ErrorKind::AddrNotAvailable.into())
    }

    /// A bot's ticket, good for longer than any run.
    pub fn ticket(&self, player: PlayerId, name: String) -> Result<String, Error> {
        let expires = runtime::since_1970() + Duration::from_secs(2 * 86_400);
        Claims { name: Some(name), ..Claims::new(Identity { zone: self.zone, player }, expires) }
            .sign(&self.config)
    }

    /// Posts `body`, or with none gets, and returns the JSON answer.
    pub fn api(&self, path: &str, body: Option<&Value>) -> Result<Value, Error> {
        let answers = self.admins.iter().map(|&admin| self.request(admin, path, body));
        let text = answered(answers, 1)?.concat();
        serde_json::from_str(&text)
            .map_err(|error| Error::system(format!("the answer to {path}"), error))
    }

    pub fn read_metrics(&self) -> Result<Reading, Error> {
        let mut reading = Reading::default();
        let answers = self.admins.iter().map(|&admin| self.request(admin, "/metrics", None));
        for line in answered(answers, usize::MAX)?.concat().lines() {
            let Some((series, Ok(value))) =
                line.rsplit_once(' ').map(|(it, value)| (it, value.parse::<f64>()))
            else {
                continue;
            };
            let label = |name: &str| series.split_once(&format!("{name}=\""))?.1.split('"').next();
            match series.split('{').next().unwrap_or_default() {
                "tickshard_info" => reading.io = label("io").unwrap_or_default().into(),
                "tickshard_cluster_hosts" => reading.is_cluster = true,
                "tickshard_streams" => reading.shards += 1,
                "tickshard_players" => reading.players += value,
                "tickshard_transfers_total" if label("to") == Some("other_shard") => {
                    reading.transfers_across += value
                }
                "process_cpu_seconds_total" => reading.cpu_seconds += value,
                "process_resident_memory_bytes" => reading.rss_bytes += value,
                "tickshard_tick_late_seconds_bucket" => {
                    let edge: f64 = label("le").and_then(|it| it.parse().ok()).unwrap_or(f64::MAX);
                    *reading.late_ticks.entry((edge * 1e6).round() as u64).or_default() += value;
                }
                _ => {}
            }
        }
        Ok(reading)
    }

    fn request(
        &self,
        admin: SocketAddr,
        path: &str,
        body: Option<&Value>,
    ) -> Result<String, Error> {
        let url = format!("http://{admin}{path}");
        let failed = |error: ureq::Error| Error::system(&url, error);
        let bearer =
            format!("Bearer {}", self.config.admin_tokens.first().map_or("", String::as_str));
        let response = match body {
            Some(body) => {
                self.agent.post(&url).header("authorization", bearer).send(body.to_string())
            }
            None => self.agent.get(&url).header("authorization", bearer).call(),
        };
        let mut response = response.map_err(failed)?;
        let text = response.body_mut().read_to_string().map_err(failed)?;
        if response.status().is_success() { Ok(text) } else { Err(Error::system(&url, text)) }
    }
}

/// The first so many that succeed, and if none does, the last failure.
fn answered(
    attempts: impl Iterator<Item = Result<String, Error>>,
    most: usize,
) -> Result<Vec<String>, Error> {
    let mut failure = None;
    let answers: Vec<_> = attempts
        .filter_map(|it| it.map_err(|error| failure = Some(error)).ok())
        .take(most)
        .collect();
    failure.filter(|_| answers.is_empty()).map_or(Ok(answers), Err)
}
