//! The game's own values: `[settings]`, and the table that a scene or a room type lays over it.
//! The server only passes them on to the rules, as JSON.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use serde_json::{Map, Value};
use tickshard_proto::wire::{BackendInput, backend_input};
use tickshard_rules::backend::DATA_BYTES;
use tickshard_rules::engine::write_data;

/// A table of settings as it was written.
#[derive(Clone, Default)]
pub struct SettingsTable(Map<String, Value>);

/// What the rules of one scene or one room type read: an object, in JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GameSettings(Arc<str>);

impl SettingsTable {
    /// Lays `own` over this table. A table that both have is merged in the same way, and any other
    /// value is replaced.
    pub fn with(&self, own: &Self) -> GameSettings {
        let mut merged = self.0.clone();
        merge(&mut merged, &own.0);
        GameSettings(Value::Object(merged).to_string().into())
    }
}

impl<'de> Deserialize<'de> for SettingsTable {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let json = to_json("", toml::Value::deserialize(from)?).map_err(D::Error::custom)?;
        write_data(&json, DATA_BYTES).map_err(D::Error::custom)?;
        let Value::Object(table) = json else {
            return Err(D::Error::custom("expected a table of the game's own values"));
        };
        Ok(Self(table))
    }
}

impl GameSettings {
    pub fn json(&self) -> &str {
        &self.0
    }

    /// Each of two tables can be within the limit, and the two together over it.
    pub(super) fn problem(&self) -> Option<&'static str> {
        (self.0.len() > DATA_BYTES)
            .then_some("together with `[settings]`, this is over 64 KiB of JSON")
    }
}

impl From<&GameSettings> for BackendInput {
    fn from(settings: &GameSettings) -> Self {
        Self { body: Some(backend_input::Body::Settings(settings.json().into())) }
    }
}

impl Default for GameSettings {
    fn default() -> Self {
        Self("{}".into())
    }
}

fn merge(general: &mut Map<String, Value>, own: &Map<String, Value>) {
    for (key, value) in own {
        match (general.get_mut(key), value) {
            (Some(Value::Object(general)), Value::Object(own)) => merge(general, own),
            _ => _ = general.insert(key.clone(), value.clone()),
        }
    }
}

/// Converts the value of `key`. A date or a time becomes a text.
fn to_json(key: &str, value: toml::Value) -> Result<Value, String> {
    Ok(match value {
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(_) => return Err(format!("`{key}` is not a finite number")),
        toml::Value::String(text) => text.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => {
            items.into_iter().map(|item| to_json(key, item)).collect::<Result<_, _>>()?
        }
        toml::Value::Table(table) => {
            let entry = |(key, value): (String, _)| to_json(&key, value).map(|json| (key, json));
            Value::Object(table.into_iter().map(entry).collect::<Result<_, _>>()?)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_merged_and_other_values_are_replaced() {
        let table = |text| toml::from_str::<SettingsTable>(text).unwrap();
        let general =
            table("opens = 2027-01-01\nloot = [1, 2]\nogre = { damage = 5, speed = 1.5 }");
        assert_eq!(
            general.with(&table("loot = [3]\nogre.damage = 9")).json(),
            r#"{"loot":[3],"ogre":{"damage":9,"speed":1.5},"opens":"2027-01-01"}"#
        );
        let error = toml::from_str::<SettingsTable>("ogre.speed = [inf]").err().unwrap();
        assert!(error.to_string().contains("`speed` is not a finite number"), "{error}");
    }
}
