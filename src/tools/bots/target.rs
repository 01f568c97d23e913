//! The server under load and its HTTP API. It is a running server, a cluster, or a child process.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tickshard_client::net::{Options, SceneConnection};
use tickshard_client::scene::Login;
use tickshard_proto::{PlayerId, RoomId, SeatToken, Time, ZoneId};

use super::child::ChildServer;
use super::metrics::ServerMetrics;
use crate::base::error::ErrorKind;
use crate::config::{Config, Io, RoomSettings};
use crate::world::command::Attributes;
use crate::world::ticket::Claims;
use crate::{Error, runtime};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Bots open streams at these rates. Faster handshakes would stall the bots' one thread, and
/// overflow a shard's queue of handshakes.
const STREAMS_PER_S: u32 = 2000;
const TLS_STREAMS_PER_S: u32 = 300;

#[derive(Clone, Copy)]
enum Method<'a> {
    Get,
    Post(&'a Value),
    Delete,
}

pub struct LoadTarget {
    pub zone: ZoneId,
    /// The config from which the bots take their secrets, scenes and room types. It must match the
    /// server's.
    pub config: Config,
    /// The transport of the bots' streams.
    pub options: Options,
    listen: SocketAddr,
    /// The admin address of each host. An API call goes to the first that answers.
    admins: Vec<SocketAddr>,
    agent: ureq::Agent,
    _child: Option<ChildServer>,
}

impl LoadTarget {
    pub fn running(listen: SocketAddr, admins: Vec<SocketAddr>, config: Config) -> Self {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = agent.timeout_global(Some(REQUEST_TIMEOUT)).build().into();
        let (options, zone) = (Options::default(), ZoneId(1));
        Self { listen, config, options, zone, admins, agent, _child: None }
    }

    /// Starts a server with the config `file` as a child process, which stops when this is dropped.
    pub fn start(file: Option<&Path>, io: Option<Io>, config: Config) -> Result<Self, Error> {
        if config.database.is_some() {
            let problem =
                "the config names a cluster's database: load one of its hosts with --connect";
            return Err(Error::of(ErrorKind::Invalid, problem));
        }
        let (child, ready) = ChildServer::start(file, io, &config)?;
        Ok(Self { _child: Some(child), ..Self::running(ready.listen, vec![ready.admin], config) })
    }

    /// Chooses among the room types that have these `rules`: the one called `name`, or else the
    /// first.
    pub fn room_type(
        &self,
        name: &str,
        rules: Option<&str>,
    ) -> Result<(&str, &RoomSettings), Error> {
        let matching = self.config.rooms.iter().filter(|(_, settings)| settings.rules() == rules);
        let found = matching.min_by_key(|(type_name, _)| *type_name != name);
        let problem =
            || format!("the config has no room type for these bots; add `[rooms.{name}]`");
        let (name, settings) = found.ok_or_else(|| Error::of(ErrorKind::Invalid, problem()))?;
        Ok((name, settings))
    }

    pub fn uses_tls(&self) -> bool {
        self.options.uses_tls(self.listen.ip())
    }

    /// When a bot opens its first stream. On a server that has a certificate, bots with and without
    /// TLS use the same rate, so that runs of both kinds can be measured at the same time.
    pub fn connect_time(&self, bot: usize) -> Time {
        let may_use_tls = self.uses_tls() || self.config.tls.is_some();
        let per_s = if may_use_tls { TLS_STREAMS_PER_S } else { STREAMS_PER_S };
        Time::ZERO + Duration::from_secs(bot as u64) / per_s
    }

    pub fn connect(&self, login: Login) -> std::io::Result<SceneConnection> {
        SceneConnection::connect_with(self.listen, login, &self.options)
    }

    /// The address of a seat's room. The token's address is used only in a cluster, since a single
    /// server may advertise another address than the one by which the bots reach it.
    pub fn server_of(&self, token: &str, is_cluster: bool) -> std::io::Result<SocketAddr> {
        if !is_cluster {
            return Ok(self.listen);
        }
        let server =
            token.parse::<SeatToken>().map_err(|_| std::io::ErrorKind::InvalidData)?.server;
        server.to_socket_addrs()?.next().ok_or(std::io::ErrorKind::AddrNotAvailable.into())
    }

    /// Signs a ticket for a bot, which is valid for longer than any run.
    pub fn ticket(&self, player: PlayerId, name: String) -> Result<String, Error> {
        self.ticket_with(player, name, Attributes::new())
    }

    /// The same, with `private` attributes.
    pub fn ticket_with(
        &self,
        player: PlayerId,
        name: String,
        private: Attributes,
    ) -> Result<String, Error> {
        let expires = runtime::since_1970() + Duration::from_secs(2 * 86_400);
        let (name, private) = (Some(name), Some(private).filter(|all| !all.is_empty()));
        Claims { name, private, ..Claims::new(self.zone.0, player.0.into(), expires) }
            .sign(&self.config)
    }

    /// Sends a POST with `body`, or a GET if there is none, and returns the JSON answer.
    pub fn api(&self, path: &str, body: Option<&Value>) -> Result<Value, Error> {
        self.call(body.map_or(Method::Get, Method::Post), path)
    }

    pub fn cancel_room(&self, id: RoomId) -> Result<Value, Error> {
        self.call(Method::Delete, &format!("/v1/rooms/{id}"))
    }

    fn call(&self, method: Method<'_>, path: &str) -> Result<Value, Error> {
        let answers = self.admins.iter().map(|&admin| self.request(admin, path, method));
        let text = first_successes(answers, 1)?.concat();
        serde_json::from_str(&text).map_err(|error| {
            Error::caused(ErrorKind::Remote, format!("the answer to {path}"), error)
        })
    }

    /// A room as the API returns it, or null if the request fails.
    pub fn room(&self, id: &str) -> Value {
        self.api(&format!("/v1/rooms/{id}"), None).unwrap_or_default()
    }

    pub fn read_metrics(&self) -> Result<ServerMetrics, Error> {
        let answers = self.admins.iter().map(|&admin| self.request(admin, "/metrics", Method::Get));
        Ok(ServerMetrics::parse(&first_successes(answers, usize::MAX)?.concat()))
    }

    fn request(&self, admin: SocketAddr, path: &str, method: Method<'_>) -> Result<String, Error> {
        let url = format!("http://{admin}{path}");
        let failed = |error: ureq::Error| Error::caused(ErrorKind::Remote, &url, error);
        let bearer =
            format!("Bearer {}", self.config.admin_tokens.first().map_or("", String::as_str));
        let response = match method {
            Method::Post(body) => {
                self.agent.post(&url).header("authorization", bearer).send(body.to_string())
            }
            Method::Delete => self.agent.delete(&url).header("authorization", bearer).call(),
            Method::Get => self.agent.get(&url).header("authorization", bearer).call(),
        };
        let mut response = response.map_err(failed)?;
        let text = response.body_mut().read_to_string().map_err(failed)?;
        let is_success = response.status().is_success();
        if is_success { Ok(text) } else { Err(Error::caused(ErrorKind::Remote, &url, text)) }
    }
}

/// Returns the first `count` attempts that succeed. If none does, it returns the last failure.
fn first_successes(
    attempts: impl Iterator<Item = Result<String, Error>>,
    count: usize,
) -> Result<Vec<String>, Error> {
    let mut failure = None;
    let successes =
        attempts.filter_map(|attempt| attempt.map_err(|error| failure = Some(error)).ok());
    let answers: Vec<_> = successes.take(count).collect();
    failure.filter(|_| answers.is_empty()).map_or(Ok(answers), Err)
}
