//! What the server is to do. `docs/configuration.md` lists every key.

pub mod check;
mod cores;
mod database;
mod file;
mod reload;
mod settings;
mod storage;
mod tables;
mod tls;
mod trust;
mod value;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use jsonwebtoken::DecodingKey;

pub use cores::CoreList;
pub use database::Database;
pub use reload::Reloaded;
pub use settings::{Limits, Retention, RoomSettings};
pub use storage::{EventKind, Storage, Webhook};
pub use tables::{Bounds, Interest, PortalKind, SceneKind, SceneSettings, Tables, describe};
pub use tls::Tls;
pub use value::Within;

use crate::Error;
use crate::base::text::{self, FileError};
use reload::FixedKeys;

/// A datagram names its shard in one byte.
pub const MAX_SHARDS: u32 = 256;

const DEMO_RULES: [&str; 2] = ["arena", "city"];

/// Signs when there is no ticket secret. A server in development mode checks no ticket's signature.
const DEVELOPMENT_SECRET: &str = "tickshard development mode: not a secret";

/// A server's settings and its world. The default is the demo world on loopback, in development mode.
#[derive(Clone)]
pub struct Config {
    /// Where it was read from, and can be again.
    file: Option<PathBuf>,
    /// What its file said that only a restart can change.
    fixed: FixedKeys,
    /// The names that its arenas' and its scenes' rules may have.
    arena_rules: Vec<String>,
    scene_rules: Vec<String>,
    pub(crate) listen: SocketAddr,
    pub(crate) admin: SocketAddr,
    pub(crate) advertise: Option<String>,
    pub(crate) tls: Option<Tls>,
    /// A proxy or a private network protects the streams that have no TLS.
    pub(crate) tls_elsewhere: bool,
    /// The web pages beyond loopback that may open a WebSocket in development mode.
    pub(crate) development_origins: Vec<String>,
    /// Whose streams begin with a PROXY header.
    pub(crate) proxies: Vec<IpNet>,
    pub(crate) shards: Option<usize>,
    pub(crate) cores: Option<CoreList>,
    pub(crate) io: Io,
    pub(crate) admin_tokens: Vec<String>,
    pub(crate) metrics_tokens: Vec<String>,
    pub(crate) ticket_secrets: Vec<String>,
    pub(crate) ticket_public_keys: Vec<DecodingKey>,
    /// What a ticket's `aud` and its `iss` may be.
    pub(crate) ticket_audiences: Vec<String>,
    pub(crate) ticket_issuers: Vec<String>,
    pub(crate) data: PathBuf,
    /// With one, this is a host of a cluster.
    pub(crate) database: Option<Database>,
    pub(crate) limits: Limits,
    pub(crate) retention: Retention,
    pub(crate) storage: Storage,
    pub(crate) webhook: Webhook,
    /// How long rooms may play on, and where players go, in a drain that does not say.
    pub(crate) drain_within: Duration,
    pub(crate) drain_to: Option<String>,
    /// The file has no scenes of its own, so `tables` holds the built-in ones.
    has_demo_scenes: bool,
    pub(crate) tables: Arc<Tables>,
    pub(crate) rooms: BTreeMap<String, Arc<RoomSettings>>,
}

/// What reading a config turned up.
#[derive(Default)]
pub struct Findings {
    /// With any of these, the config is refused whole.
    pub problems: Vec<FileError>,
    pub notices: Vec<FileError>,
}

impl Findings {
    fn accept(self, config: Config) -> Result<Config, Error> {
        self.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        if self.problems.is_empty() { Ok(config) } else { Err(self.problems.into()) }
    }
}

/// How shards wait for their sockets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Io {
    /// io_uring, or epoll with a warning where that is blocked
    #[default]
    Auto,
    /// io_uring, or fail
    Uring,
    /// epoll
    Epoll,
}

impl Io {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Uring => "uring",
            Self::Epoll => "epoll",
        }
    }
}

impl Config {
    /// Reads a TOML file. Paths in it are relative to the file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (config, findings) = Self::examine(path.as_ref())?;
        findings.accept(config)
    }

    /// Reads TOML text. Paths in it are relative to the working directory.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        let (config, findings) = file::parse(Path::new("config"), text);
        findings.accept(config)
    }

    /// Fails only if the file cannot be read at all.
    pub(crate) fn examine(path: &Path) -> Result<(Self, Findings), Error> {
        let (config, findings) = file::parse(path, &text::read(path)?);
        Ok((Self { file: Some(path.into()), ..config }, findings))
    }

    /// This config, for a server that has rules of these names. With no room types it gets `lockstep`,
    /// and one for each arena's rules.
    pub(crate) fn with_rules(
        &self,
        arenas: Vec<String>,
        scene_rules: Vec<String>,
    ) -> Result<Self, Vec<FileError>> {
        let (mut config, mut problems) =
            (Self { arena_rules: arenas.clone(), scene_rules, ..self.clone() }, Vec::new());
        if config.rooms.is_empty() {
            let names = arenas.iter().cloned().chain(["lockstep".into()]);
            config.rooms.extend(names.map(|name| (name, Arc::default())));
        }
        for (name, settings) in &mut config.rooms {
            let rules = settings.rules.as_ref().unwrap_or(name).to_lowercase();
            if arenas.contains(&rules) {
                Arc::make_mut(settings).rules = Some(rules);
            } else if settings.rules.is_some() {
                problems.push(self.unknown_rules(format!("rooms.{name}.rules"), &rules, &arenas));
            }
            if let Some((key, problem)) = settings.contradiction() {
                problems.push(self.problem(format!("rooms.{name}.{key}"), problem));
            }
        }
        // A program without the demo's rules still serves the built-in scenes.
        if config.has_demo_scenes {
            Arc::make_mut(&mut config.tables).keep_only_rules(&config.scene_rules);
        }
        problems.extend(config.unknown_scene_rules());
        if problems.is_empty() { Ok(config) } else { Err(problems) }
    }

    /// Lets the simulator keep less of a room's log in memory than a file may ask for.
    #[allow(dead_code)]
    pub(crate) fn set_history_kib(&mut self, room_type: &str, kib: u32) {
        let settings = self.rooms.get_mut(room_type).expect("the config has this room type");
        Arc::make_mut(settings).history_kib = kib;
    }

    fn unknown_scene_rules(&self) -> Vec<FileError> {
        let unknown =
            self.tables.rules().filter(|(_, name)| !self.scene_rules.iter().any(|it| it == name));
        let problem =
            |(id, name)| self.unknown_rules(format!("scenes.{id}.rules"), name, &self.scene_rules);
        unknown.map(problem).collect()
    }

    fn unknown_rules(&self, key: String, name: &str, known: &[String]) -> FileError {
        let mut problem = format!("there are no rules {name:?}; this program has");
        problem +=
            &if known.is_empty() { " none".into() } else { format!(": {}", known.join(", ")) };
        if DEMO_RULES.contains(&name) {
            problem += "; these are the demo's rules, which a program has if it starts with \
                        `tickshard::main_with_tools`";
        }
        self.problem(key, &problem)
    }

    fn problem(&self, key: String, problem: &str) -> FileError {
        FileError::new(self.file.as_deref().unwrap_or(Path::new("config")), problem).under(key)
    }

    /// What this server can sign with, the present one first.
    pub(crate) fn signing_secrets(&self) -> impl Iterator<Item = &str> {
        let development = self.is_development().then_some(DEVELOPMENT_SECRET);
        self.ticket_secrets.iter().map(String::as_str).chain(development)
    }

    /// With no key to check tickets by, anyone may log in as anyone.
    pub(crate) fn is_development(&self) -> bool {
        self.ticket_secrets.is_empty() && self.ticket_public_keys.is_empty()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::from_toml("").expect("the demo world is valid")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_city_has_its_rules_only_in_a_program_that_has_them() {
        let rules = |known: &[&str]| {
            let known = known.iter().map(|&name| name.into()).collect();
            let config = Config::default().with_rules(Vec::new(), known).unwrap();
            Vec::from_iter(config.tables.rules().map(|(_, name)| name.to_owned()))
        };
        assert_eq!(rules(&["city"]), ["city"]);
        assert!(rules(&[]).is_empty());
    }

    #[test]
    fn a_studios_own_scene_cannot_name_rules_that_the_program_lacks() {
        let text = "[[scenes]]\nid = 1\nname = 'town'\nkind = 'main'\nrules = 'city'";
        let bound = Config::from_toml(text).unwrap().with_rules(Vec::new(), Vec::new());
        let problem = bound.err().unwrap()[0].to_string();
        assert!(problem.contains("this program has none; these are the demo's"), "{problem}");
    }
}
