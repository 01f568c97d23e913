//! The keys of the config file, as serde reads them before they are checked.
//!
//! The server's keys are read apart from the scenes and portals, so that a mistake in one part
//! hides none in the other.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny};
use toml::{Spanned, Value};

use super::cores::{CoreList, MAX_SHARDS};
use super::game_settings::SettingsTable;
use super::io::{Io, UdpMode};
use super::limits::Limits;
use super::maps::MapKeys;
use super::matchmaking::{QueueSettings, TeamSettings};
use super::room_table::RoomKeys;
use super::scripts::ScriptKeys;
use super::storage::{EventKind, Retention, Storage};
use super::value::{self, Texts, Within};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerKeys {
    #[serde(deserialize_with = "value::address")]
    pub listen: Option<SocketAddr>,
    #[serde(deserialize_with = "value::address")]
    pub admin: Option<SocketAddr>,
    pub advertise: Option<String>,
    pub tls: TlsKeys,
    pub development_origins: Option<Texts>,
    pub proxies: Option<Texts>,
    pub shards: Option<Within<1, MAX_SHARDS>>,
    pub cores: Option<CoreList>,
    #[serde(deserialize_with = "value::word")]
    pub io: Io,
    pub udp: UdpMode,
    pub admin_token: Option<Texts>,
    pub metrics_token: Option<Texts>,
    pub ticket_secret: Option<Texts>,
    pub ticket_public_key: Option<Texts>,
    pub ticket_jwks_url: Option<String>,
    pub ticket_audience: Option<Texts>,
    pub ticket_issuer: Option<Texts>,
    pub data: Option<PathBuf>,
    pub drain_s: Option<Within<0, 86_400>>,
    pub drain_to: Option<String>,
    pub limits: Limits,
    pub replays: Retention,
    #[serde(deserialize_with = "store_table")]
    pub store: Storage,
    #[serde(deserialize_with = "webhook_table")]
    pub webhook: WebhookKeys,
    pub settings: SettingsTable,
    /// These are by a scene's id or name.
    pub scene_settings: BTreeMap<String, SettingsTable>,
    pub maps: BTreeMap<String, MapKeys>,
    pub scripts: ScriptKeys,
    /// The values of these tables are read afterwards, once for each kind of room.
    pub rooms: BTreeMap<String, RoomKeys>,
    pub queues: BTreeMap<String, QueueSettings>,
    pub teams: TeamSettings,
    /// These three have been split off. They are here so that the error for an unknown key lists
    /// them among the known ones.
    #[serde(rename = "tables")]
    _tables: IgnoredAny,
    #[serde(rename = "scenes")]
    _scenes: IgnoredAny,
    #[serde(rename = "portals")]
    _portals: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, with `certificate` and `key`")]
pub struct TlsKeys {
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub elsewhere: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookKeys {
    pub url: Option<String>,
    pub secret: Option<Texts>,
    pub events: Option<Vec<EventKind>>,
    pub ask_url: Option<String>,
    pub ask_timeout_ms: Option<Within<10, 60_000>>,
}

fn webhook_table<'de, D: Deserializer<'de>>(from: D) -> Result<WebhookKeys, D::Error> {
    table_with(from, "`url` and `secret`")
}

fn store_table<'de, D: Deserializer<'de>>(from: D) -> Result<Storage, D::Error> {
    table_with(from, "`url`")
}

/// Reads a table. If a URL stands in its place, serde's own error would quote that URL, which can
/// hold a secret.
fn table_with<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
    keys: &str,
) -> Result<T, D::Error> {
    T::deserialize(from).map_err(|error| match error.to_string().contains("expected struct") {
        true => serde::de::Error::custom(format!("expected a table, with {keys}")),
        false => error,
    })
}

/// The rows of a table that is written in the config itself, as `[[scenes]]` or `[[portals]]`.
pub type Records = Vec<Spanned<BTreeMap<String, Value>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TableKeys {
    pub tables: TableFiles,
    /// An empty list says that the game has no scenes.
    pub scenes: Option<Records>,
    pub portals: Records,
}

impl TableKeys {
    pub fn omits_scenes(&self) -> bool {
        self.tables.scenes.is_none() && self.scenes.is_none()
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableFiles {
    pub scenes: Option<PathBuf>,
    pub portals: Option<PathBuf>,
}
