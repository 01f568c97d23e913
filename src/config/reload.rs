//! Reading a config again: what a running server takes over, and what it cannot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toml::Value;

use super::matchmaking::Matchmaking;
use super::rooms::RoomTypes;
use super::tables::Tables;
use super::tls::Tls;

/// The keys and tables that a reload applies, beside the scenes and the portals.
const APPLIED: [&str; 9] = [
    "maps",
    "rooms",
    "queues",
    "teams",
    "scripts",
    "settings",
    "scene_settings",
    "tls.certificate",
    "tls.key",
];

/// What can change while a server runs.
#[derive(Clone)]
pub struct Reloaded {
    pub tables: Arc<Tables>,
    pub rooms: RoomTypes,
    pub matchmaking: Matchmaking,
    pub tls: Option<Tls>,
    /// The other keys that differ from the file that the server was started with.
    pub needs_restart: Vec<String>,
}

/// The values of a file that no reload applies, by their dotted keys. Every key is among them
/// unless `APPLIED` lists it, so a reload cannot ignore a change in silence.
#[derive(Clone, Default)]
pub struct FixedKeys(BTreeMap<String, Value>);

impl FixedKeys {
    /// The `document` must be without the scenes and the portals.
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

    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let keys = self.0.keys().chain(other.0.keys());
        keys.filter(|&key| self.0.get(key) != other.0.get(key)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_that_a_reload_does_not_apply_are_differences() {
        let keys = |text: &str| FixedKeys::of(text.parse().unwrap());
        let before = keys("shards = 1\ntls.key = 'a'\nrooms.duel.frame_hz = 30");
        let after = keys("tls.key = 'b'\ntls.elsewhere = true\nrooms.duel.frame_hz = 60");
        assert_eq!(Vec::from_iter(before.differences(&after)), ["shards", "tls.elsewhere"]);
    }
}
