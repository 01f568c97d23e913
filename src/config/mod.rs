//! A server's settings, and its scenes and room types. `docs/configuration.md` lists every key.
//!
//! A [`Config`] is made in two steps. Reading checks the file by itself, and binding then checks it
//! against the rules that the program has.

pub mod check;
mod cores;
mod database;
mod findings;
mod game_settings;
mod io;
mod keys;
mod limits;
mod maps;
mod matchmaking;
pub mod public_keys;
mod reader;
mod reload;
mod room_table;
mod rooms;
mod scripts;
mod storage;
mod tables;
mod tls;
mod trust;
mod value;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use serde::Deserialize;
use tickshard_rules::Rules;
use tickshard_rules::engine::{ArenaFactory, RefereeFactory, SceneFactory};
use tickshard_script::Script;

pub use cores::{CoreList, MAX_SHARDS};
pub use database::Database;
pub use findings::Findings;
pub use game_settings::GameSettings;
pub use io::{Io, UdpMode};
pub use limits::Limits;
pub use maps::{LoadedMap, Maps};
pub use matchmaking::{Matchmaking, QueueSettings, Rating, TEAM_SIZE, TeamSettings};
pub use public_keys::PublicKey;
pub use reload::Reloaded;
pub use rooms::{ArenaSettings, LockstepSettings, RoomKind, RoomSettings, RoomTypes};
pub use scripts::{RulesChoice, ScriptStatus, ScriptVersions};
pub use storage::{EventKind, Retention, Storage, Webhook};
pub use tables::{Ground, Interest, PortalKind, SceneKind, SceneSettings, Tables, describe};
pub use tls::Tls;
pub use value::Within;

use crate::Error;
use crate::base::error::ErrorKind;
use crate::base::text::{self, FileError};
use game_settings::SettingsTable;
use keys::{ServerKeys, TableKeys};
use reader::{ConfigReader, Files, beside};
use reload::FixedKeys;
use room_table::RoomTable;
use scripts::ScriptReader;
use value::Texts;

/// The names of the demo's rules.
const DEMO_ARENA: &str = "arena";
const DEMO_CITY: &str = "city";

/// A server with no ticket secret signs with this. In development mode it checks no signature.
const DEVELOPMENT_SECRET: &str = "tickshard development mode: not a secret";

/// The names of the rules that a program has.
#[derive(Clone, Default)]
struct RulesNames {
    arenas: Vec<String>,
    referees: Vec<String>,
    scenes: Vec<String>,
}

/// A server's settings and its world. The default is the demo world on loopback, in development
/// mode.
#[derive(Clone)]
pub struct Config {
    /// The file that the config was read from, and that a reload reads again.
    file: Option<PathBuf>,
    /// What the file said that only a restart can change.
    fixed: FixedKeys,
    /// This is empty until the config is bound.
    known_rules: RulesNames,
    pub(crate) listen: SocketAddr,
    pub(crate) admin: SocketAddr,
    pub(crate) advertise: Option<String>,
    pub(crate) tls: Option<Tls>,
    /// A proxy or a private network protects the streams that have no TLS.
    pub(crate) tls_elsewhere: bool,
    /// The web pages beyond loopback that may open a WebSocket in development mode.
    pub(crate) development_origins: Vec<String>,
    /// Streams from these addresses begin with a PROXY header.
    pub(crate) proxies: Vec<IpNet>,
    pub(crate) shards: Option<usize>,
    pub(crate) cores: Option<CoreList>,
    pub(crate) io: Io,
    pub(crate) udp: UdpMode,
    pub(crate) admin_tokens: Vec<String>,
    pub(crate) metrics_tokens: Vec<String>,
    pub(crate) ticket_secrets: Vec<String>,
    pub(crate) ticket_public_keys: Vec<PublicKey>,
    /// The texts of the files that those keys came from, by which a reload notices a change.
    ticket_key_files: Vec<String>,
    pub(crate) ticket_jwks_url: Option<String>,
    /// What a ticket's `aud` and its `iss` may be.
    pub(crate) ticket_audiences: Vec<String>,
    pub(crate) ticket_issuers: Vec<String>,
    pub(crate) data: PathBuf,
    /// With a database, this server is one host of a cluster.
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
    pub(crate) maps: Arc<Maps>,
    pub(crate) scripts: Vec<Arc<Script>>,
    pub(crate) script_limits: tickshard_script::Limits,
    pub(crate) script_versions: ScriptVersions,
    game_settings: SettingsTable,
    room_tables: BTreeMap<String, RoomTable>,
    /// These are made from `room_tables`, and made again when the config is bound.
    pub(crate) rooms: RoomTypes,
    pub(crate) matchmaking: Matchmaking,
}

impl Config {
    /// Reads a TOML file. Paths in it are relative to the file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        accept(Self::examine(path.as_ref())?)
    }

    /// Reads TOML text. Paths in it are relative to the working directory.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        accept(Self::parse(Path::new("config"), text, ScriptVersions::default()))
    }

    /// Returns the mistakes in a file, and fails only if the file cannot be read at all.
    pub(crate) fn examine(path: &Path) -> Result<(Self, Findings), Error> {
        Self::examine_with(path, ScriptVersions::default())
    }

    fn examine_with(path: &Path, versions: ScriptVersions) -> Result<(Self, Findings), Error> {
        let (config, findings) = Self::parse(path, &text::read(path)?, versions);
        Ok((Self { file: Some(path.into()), ..config }, findings))
    }

    /// Reads `text`, which came from `path`. The config is of use only if there is no problem.
    fn parse(path: &Path, text: &str, script_versions: ScriptVersions) -> (Self, Findings) {
        let mut reader = ConfigReader::new(path, text);
        let (server, world) = reader.split(text);
        let mut keys: ServerKeys = reader.deserialize(server.clone());
        // A mistake there loses all of those keys, and so the maps' names.
        let maps = std::mem::take(&mut keys.maps);
        let maps = reader.has_no_problems().then_some(maps);
        let table_keys: TableKeys = reader.deserialize(world);
        let mut room_tables = reader.room_tables(&server, keys.rooms);
        let has_demo_scenes = table_keys.omits_scenes();
        let (maps, script_limits) = (reader.maps(maps, &room_tables), keys.scripts.limits());
        let mut files = Files {
            maps,
            scripts: ScriptReader::new(path, script_limits, script_versions.clone()),
        };
        reader.room_scripts(&mut room_tables, &mut files.scripts);
        let tables = reader.tables(table_keys, &mut files, &keys.settings, keys.scene_settings);
        let maps = Arc::new(files.maps.finish());
        room_tables.values_mut().for_each(|table| table.arena.maps = maps.clone());
        if let (Some(Within(shards)), Some(cores)) = (keys.shards, &keys.cores)
            && let Err(problem) = cores.check_room_for(shards as usize)
        {
            reader.problem("shards", problem);
        }
        let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let one = |text: Option<String>| text.map(Texts::One);
        let read_key = |name: &str| {
            let file = beside(path, name.as_ref());
            let text = text::read(&file).map_err(|error| error.to_string())?;
            let keys = public_keys::from_file(&text);
            Ok((keys.map_err(|problem| FileError::new(&file, problem).to_string())?, text))
        };
        let (public_keys, ticket_key_files): (Vec<_>, _) =
            reader.check("ticket_public_key", keys.ticket_public_key, read_key).into_iter().unzip();
        let read_url = |url: &str| Database::read(url, &beside(path, Path::new("")));
        let origins = keys.development_origins;
        let config = Self {
            file: None,
            fixed: FixedKeys::of(
                Deserialize::deserialize(toml::Deserializer::from(server)).unwrap_or_default(),
            ),
            known_rules: RulesNames::default(),
            listen: keys.listen.unwrap_or(loopback(7400)),
            admin: keys.admin.unwrap_or(loopback(7401)),
            advertise: reader.check("advertise", one(keys.advertise), check::advertise).pop(),
            tls_elsewhere: keys.tls.elsewhere,
            tls: reader.tls(keys.tls),
            development_origins: reader.check("development_origins", origins, check::origin),
            proxies: reader.check("proxies", keys.proxies, check::proxy),
            shards: keys.shards.map(|Within(shards)| shards as usize),
            cores: keys.cores,
            io: keys.io,
            udp: keys.udp,
            admin_tokens: reader.check("admin_token", keys.admin_token, check::admin_token),
            metrics_tokens: reader.check("metrics_token", keys.metrics_token, check::admin_token),
            ticket_secrets: reader.check("ticket_secret", keys.ticket_secret, check::ticket_secret),
            ticket_public_keys: public_keys.concat(),
            ticket_key_files,
            ticket_jwks_url: reader
                .check("ticket_jwks_url", one(keys.ticket_jwks_url), check::jwks_url)
                .pop(),
            ticket_audiences: reader.check(
                "ticket_audience",
                keys.ticket_audience,
                check::ticket_party,
            ),
            ticket_issuers: reader.check("ticket_issuer", keys.ticket_issuer, check::ticket_party),
            data: keys.data.map_or_else(|| "tickshard-data".into(), |data| beside(path, &data)),
            database: reader.check("store.url", one(keys.store.url.take()), read_url).pop(),
            limits: keys.limits,
            retention: keys.replays,
            storage: keys.store,
            webhook: Webhook {
                url: reader.check("webhook.url", one(keys.webhook.url), check::webhook_url).pop(),
                keys: reader.check("webhook.secret", keys.webhook.secret, check::webhook_secret),
                events: keys.webhook.events.unwrap_or(EventKind::ALL.into()),
                ask_url: reader
                    .check("webhook.ask_url", one(keys.webhook.ask_url), check::webhook_url)
                    .pop(),
                ask_timeout: Duration::from_millis(
                    keys.webhook.ask_timeout_ms.map_or(5000, |Within(ms)| ms.into()),
                ),
            },
            drain_within: Duration::from_secs(keys.drain_s.map_or(1800, |Within(s)| s.into())),
            drain_to: reader.check("drain_to", one(keys.drain_to), check::advertise).pop(),
            has_demo_scenes,
            tables: Arc::new(tables),
            maps,
            scripts: files.scripts.finish(),
            script_limits,
            script_versions,
            rooms: room_types(&room_tables, &RulesNames::default(), &keys.settings),
            game_settings: keys.settings,
            room_tables,
            matchmaking: Matchmaking {
                queues: keys.queues.into_iter().map(|(name, queue)| (name, queue.into())).collect(),
                teams: keys.teams,
            },
        };
        (config, reader.finish())
    }

    /// Returns this config as it is in a program with these `rules`, unless it names others.
    pub(crate) fn bind_rules(&self, rules: &Rules) -> Result<Self, Vec<FileError>> {
        self.with_rules(RulesNames {
            arenas: ArenaFactory::names(rules),
            referees: RefereeFactory::names(rules),
            scenes: SceneFactory::names(rules),
        })
    }

    /// A config with no room types gets `lockstep`, and one type for each arena's rules and referee.
    /// The demo world, which only a developer runs, also lets clients find their matches.
    fn with_rules(&self, known_rules: RulesNames) -> Result<Self, Vec<FileError>> {
        let mut config = Self { known_rules, ..self.clone() };
        if config.room_tables.is_empty() {
            let RulesNames { arenas, referees, .. } = &config.known_rules;
            let names = arenas.iter().chain(referees).cloned().chain(["lockstep".into()]);
            let arena = ArenaSettings { maps: config.maps.clone(), ..ArenaSettings::default() };
            let mut table = RoomTable { arena, ..RoomTable::default() };
            let RoomSettings { drop_in, listed, private, .. } = &mut table.common;
            if self.file.is_none() && self.is_development() && self.matchmaking.queues.is_empty() {
                (*drop_in, *listed, *private) = (true, true, true);
                config.matchmaking.queues.insert("duel".into(), QueueSettings::demo().into());
                config.matchmaking.teams.by_players = true;
            }
            config.room_tables.extend(names.map(|name| (name, table.clone())));
        }
        config.rooms = room_types(&config.room_tables, &config.known_rules, &config.game_settings);
        // A program without the demo's rules still serves the built-in scenes.
        if config.has_demo_scenes {
            Arc::make_mut(&mut config.tables).keep_only_rules(&config.known_rules.scenes);
        }
        let problems = config.binding_problems();
        if !problems.is_empty() {
            return Err(problems);
        }
        config.script_versions.set_current(&config.scripts);
        Ok(config)
    }

    fn binding_problems(&self) -> Vec<FileError> {
        let (file, mut problems) =
            (self.file.as_deref().unwrap_or(Path::new("config")), Vec::new());
        let mut note = |key, problem: &str| problems.push(FileError::new(file, problem).under(key));
        for (name, settings) in &self.rooms {
            let (table, RulesNames { arenas, referees, .. }) =
                (&self.room_tables[name], &self.known_rules);
            if table.common.script.is_none() {
                // A type that is named after the demo's arena must not turn into a lockstep one.
                let demo = Some(DEMO_ARENA).filter(|demo| name.eq_ignore_ascii_case(demo));
                let known = [&arenas[..], referees].concat();
                if let Some(Err(problem)) =
                    settings.rules().or(demo).map(|rules| find_rules(rules, &known, DEMO_ARENA))
                {
                    note(format!("rooms.{name}.rules"), &problem);
                }
            } else if table.script.is_none() {
                // A broken script does not say which kind of room it is for.
                continue;
            }
            let foreign = table.foreign_key(&settings.kind);
            if let Some((key, problem)) = foreign.or(settings.contradiction()) {
                note(format!("rooms.{name}.{key}"), problem);
            }
        }
        for (name, queue) in &self.matchmaking.queues {
            if let Some(problem) = matchmaking::name_problem(name) {
                note(format!("queues.{name}"), problem);
            } else if let Some((key, problem)) = queue.contradiction(&self.rooms) {
                note(format!("queues.{name}.{key}"), &problem);
            }
        }
        for (id, rules) in self.tables.rules() {
            if let Err(problem) = find_rules(rules, &self.known_rules.scenes, DEMO_CITY) {
                note(format!("scenes.{id}.rules"), &problem);
            }
        }
        problems
    }

    /// Reads the config's files again, and binds them to the same rules.
    pub(crate) fn read_again(&self) -> Result<Reloaded, Error> {
        let no_file =
            || Error::of(ErrorKind::Invalid, "the server has no config file to read again");
        let file = self.file.as_ref().ok_or_else(no_file)?;
        let now = accept(Self::examine_with(file, self.script_versions.clone())?)?;
        let now = now.with_rules(self.known_rules.clone())?;
        let mut changed = self.fixed.differences(&now.fixed);
        // A file can hold another key under the same name.
        if self.ticket_key_files != now.ticket_key_files {
            changed.insert("ticket_public_key".into());
        }
        Ok(Reloaded { needs_restart: changed.into_iter().collect(), ..now.into() })
    }

    /// Lets the simulator keep less of a room's log in memory than a file may ask for. It takes
    /// effect when the config is bound.
    #[cfg(feature = "tools")]
    pub(crate) fn set_history_kib(&mut self, room_type: &str, kib: u32) {
        let table = self.room_tables.get_mut(room_type).expect("the config has this room type");
        table.common.history_kib = kib;
    }

    /// Returns the secrets that this server can sign with, the present one first.
    pub(crate) fn signing_secrets(&self) -> impl Iterator<Item = &str> {
        let development = self.is_development().then_some(DEVELOPMENT_SECRET);
        self.ticket_secrets.iter().map(String::as_str).chain(development)
    }

    /// This config as a running server has it after a reload.
    pub(crate) fn after(&self, Reloaded { tables, rooms, matchmaking, tls, .. }: Reloaded) -> Self {
        Self { tables, rooms, matchmaking, tls: tls.or(self.tls.clone()), ..self.clone() }
    }

    /// With no key to check tickets by, anyone may log in as anyone.
    pub(crate) fn is_development(&self) -> bool {
        self.ticket_secrets.is_empty()
            && self.ticket_public_keys.is_empty()
            && self.ticket_jwks_url.is_none()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::from_toml("").expect("the demo world is valid")
    }
}

impl From<Config> for Reloaded {
    fn from(Config { tables, rooms, matchmaking, tls, .. }: Config) -> Self {
        Self { tables, rooms, matchmaking, tls, needs_restart: Vec::new() }
    }
}

/// Logs the notices, and fails if there are problems.
fn accept((config, findings): (Config, Findings)) -> Result<Config, Error> {
    findings.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
    if findings.problems.is_empty() { Ok(config) } else { Err(findings.problems.into()) }
}

fn room_types(
    tables: &BTreeMap<String, RoomTable>,
    known: &RulesNames,
    general: &SettingsTable,
) -> RoomTypes {
    let settings = |name, table: &RoomTable| Arc::new(table.settings(name, known, general));
    tables.iter().map(|(name, table)| (name.clone(), settings(name, table))).collect()
}

/// Fails, naming the rules that there are, unless `name` is among them.
fn find_rules(name: &str, known: &[String], demo: &str) -> Result<(), String> {
    if known.iter().any(|other| other == name) {
        return Ok(());
    }
    let known = if known.is_empty() { " none".into() } else { format!(": {}", known.join(", ")) };
    let mut problem = format!("there are no rules {name:?}; this program has{known}");
    if name.ends_with(".ts") || name.ends_with(".js") {
        problem += "; a file goes under `script`, and not under `rules`";
    } else if name == demo {
        problem += "; these are the demo's rules, which a program has if it starts with \
                    `tickshard::main_with_tools`";
    }
    Err(problem)
}

#[cfg(test)]
mod tests;
