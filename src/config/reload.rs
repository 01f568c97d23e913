//! Reading a config again: what a running server takes over, and what it cannot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toml::Value;

use super::{Config, RoomSettings, Tables, Tls};
use crate::Error;

/// The keys and tables that a reload applies, beside the scenes and the portals.
const APPLIED: [&str; 3] = ["rooms", "tls.certificate", "tls.key"];

/// What can change while a server runs.
pub struct Reloaded {
    pub tables: Arc<Tables>,
    pub rooms: BTreeMap<String, Arc<RoomSettings>>,
    pub tls: Option<Tls>,
    /// The other keys that differ from the file that the server was started with.
    pub needs_restart: Vec<String>,
}

/// The values of a file that no reload applies, by their dotted keys. A key that is added to the
/// config is among them unless it is listed as applied, so none can be ignored in silence.
#[derive(Clone, Default)]
pub struct FixedKeys(BTreeMap<String, Value>);

impl FixedKeys {
    /// `document` is without the scenes and the portals.
    pub fn of(document: toml::Table) -> Self {
        let mut keys = Self::default();
        document.into_iter().for_each(|(key, value)| keys.add(key, value));
        keys
    }

    fn add(&mut self, key: String, value: Value) {
        match value {
            _ if APPLIED.contains(&key.as_str()) => {}
            Value::Table(table) => {
                table
                    .into_iter()
                    .for_each(|(name, value)| self.add(format!("{key}.{name}"), value));
            }
            value => _ = self.0.insert(key, value),
        }
    }

    fn differences(&self, other: &Self) -> BTreeSet<String> {
        let keys = self.0.keys().chain(other.0.keys());
        keys.filter(|&key| self.0.get(key) != other.0.get(key)).cloned().collect()
    }
}

impl Config {
    /// What its files say now.
    pub(crate) fn read_again(&self) -> Result<Reloaded, Error> {
        let no_file = || Error::new("the server has no config file to read again");
        let now = Self::load(self.file.as_ref().ok_or_else(no_file)?)?;
        let now = now.with_rules(self.arena_rules.clone(), self.scene_rules.clone())?;
        let mut changed = self.fixed.differences(&now.fixed);
        // A file can hold another key under the same name.
        if !self.public_key_bytes().eq(now.public_key_bytes()) {
            changed.insert("ticket_public_key".into());
        }
        Ok(Reloaded { needs_restart: changed.into_iter().collect(), ..now.into() })
    }

    fn public_key_bytes(&self) -> impl Iterator<Item = Option<&[u8]>> {
        self.ticket_public_keys.iter().map(|key| key.try_get_as_bytes().ok())
    }
}

impl From<Config> for Reloaded {
    fn from(Config { tables, rooms, tls, .. }: Config) -> Self {
        Self { tables, rooms, tls, needs_restart: Vec::new() }
    }
}
