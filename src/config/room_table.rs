//! A `[rooms.NAME]` table as it was written.
//!
//! A type's kind follows from its `script`, or from the rules that the program has under its `rules`
//! or its own name. So the kind is not known when the file is read, and the table is read once for
//! each kind.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IgnoredAny, Visitor};

use tickshard_script::{Kind, Script};

use super::RulesNames;
use super::game_settings::SettingsTable;
use super::rooms::{ArenaSettings, LockstepSettings, RoomKind, RoomSettings};
use super::scripts::RulesChoice;

/// The keys of one table.
pub type RoomKeys = BTreeMap<RoomKey, IgnoredAny>;

/// A key that some kind of room has. Reading any other key fails.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RoomKey(String);

impl<'de> Deserialize<'de> for RoomKey {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let key = String::deserialize(from)?;
        let known =
            [keys_of::<RoomSettings>(), keys_of::<LockstepSettings>(), keys_of::<ArenaSettings>()];
        if !known.concat().contains(&&*key) {
            let known = known.concat().join("`, `");
            return Err(de::Error::custom(format!(
                "unknown field `{key}`, expected one of `{known}`"
            )));
        }
        Ok(Self(key))
    }
}

#[derive(Clone, Default)]
pub struct RoomTable {
    pub keys: RoomKeys,
    /// The `kind` in this is not the type's.
    pub common: RoomSettings,
    pub lockstep: LockstepSettings,
    pub arena: ArenaSettings,
    /// This is `None` too if the script is broken.
    pub script: Option<Arc<Script>>,
}

impl RoomTable {
    /// Returns the settings of the type `name`, in a program that has the rules `known` and whose
    /// config has the `general` settings of the game.
    pub fn settings(
        &self,
        name: &str,
        known: &RulesNames,
        general: &SettingsTable,
    ) -> RoomSettings {
        let named = RulesChoice::named(self.common.rules.as_deref().unwrap_or(name));
        let (is_arena, is_refereed) = match &self.script {
            Some(script) => (script.kind() == Kind::Arena, script.kind() == Kind::Lockstep),
            None if known.referees.contains(&named.name) => (false, true),
            None => (self.common.rules.is_some() || known.arenas.contains(&named.name), false),
        };
        let rules = self.script.clone().map_or(named, RulesChoice::from);
        let kind = if is_arena {
            let game = general.with(&self.arena.settings);
            RoomKind::Arena(Arc::new(ArenaSettings { rules, game, ..self.arena.clone() }))
        } else {
            let referee = is_refereed.then_some(rules);
            RoomKind::Lockstep(Arc::new(LockstepSettings { referee, ..self.lockstep.clone() }))
        };
        RoomSettings { kind, ..self.common.clone() }
    }

    /// Returns a key of this table that belongs to the other kind of room, and what is wrong.
    pub fn foreign_key(&self, kind: &RoomKind) -> Option<(&str, &'static str)> {
        let (foreign, problem) = match kind {
            RoomKind::Arena(_) => (
                keys_of::<LockstepSettings>(),
                "this key is for lockstep, and the type is an arena, by its `rules`, its `script` or its name",
            ),
            RoomKind::Lockstep(_) => (
                keys_of::<ArenaSettings>(),
                "this key is for arenas, and the type is lockstep, since it has no arena's `rules` or `script`",
            ),
        };
        let key = self.keys.keys().map(|key| &*key.0).find(|key| foreign.contains(key))?;
        Some((key, problem))
    }
}

/// Returns the keys that the struct `T` reads, which serde passes to any deserializer that it asks.
fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = de::value::Error;

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            keys: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = keys;
            self.deserialize_any(visitor)
        }

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the keys are wanted"))
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut keys: &[&str] = &[];
    T::deserialize(Probe(&mut keys)).ok();
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_belongs_to_two_structs() {
        let parts =
            [keys_of::<RoomSettings>(), keys_of::<LockstepSettings>(), keys_of::<ArenaSettings>()];
        assert!(parts.iter().all(|keys| !keys.is_empty()));
        let all = parts.concat();
        assert_eq!(std::collections::BTreeSet::from_iter(&all).len(), all.len());
    }
}
