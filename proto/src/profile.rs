//! A player's profile in the form that games use, both on the client and in the rules.

use std::collections::BTreeMap;

use crate::wire::{self, attribute};

/// What other players need in order to draw a player. Its encoding may take at most 1 KiB.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The display name.
    pub name: String,
    /// The game's own values, such as a level, a title or a model.
    pub attributes: BTreeMap<String, Attribute>,
    /// The player's stream is lost, and it may yet resume. The server sets this.
    pub dropped: bool,
    /// The player has a seat in a room. The server sets this.
    pub in_battle: bool,
}

impl Profile {
    /// Makes a profile that has a name and no attributes.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Sets one attribute.
    pub fn with(mut self, key: impl Into<String>, value: Attribute) -> Self {
        self.attributes.insert(key.into(), value);
        self
    }
}

/// A game-defined value in a profile.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(untagged, expecting = "each of `attrs` must be a number, a text, true or false")
)]
pub enum Attribute {
    Integer(i64),
    Number(f64),
    Flag(bool),
    Text(String),
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Attribute {}

/// An integer has no branch of its own. It is a number too, and `oneOf` refuses what fits two.
#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Attribute {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let kinds = utoipa::openapi::OneOfBuilder::new();
        kinds.item(f64::schema()).item(bool::schema()).item(String::schema()).into()
    }
}

impl From<Attribute> for wire::Attribute {
    fn from(attribute: Attribute) -> Self {
        let value = match attribute {
            Attribute::Integer(value) => attribute::Value::Integer(value),
            Attribute::Number(value) => attribute::Value::Number(value),
            Attribute::Text(value) => attribute::Value::Text(value),
            Attribute::Flag(value) => attribute::Value::Flag(value),
        };
        Self { value: Some(value) }
    }
}

impl From<Profile> for wire::Profile {
    fn from(profile: Profile) -> Self {
        let attributes = profile.attributes.into_iter().map(|(key, value)| (key, value.into()));
        Self { name: profile.name, attributes: attributes.collect(), ..Self::default() }
    }
}

impl From<wire::Profile> for Profile {
    fn from(profile: wire::Profile) -> Self {
        let attributes = profile.attributes.into_iter().filter_map(|(key, attribute)| {
            let value = match attribute.value? {
                attribute::Value::Integer(value) => Attribute::Integer(value),
                attribute::Value::Number(value) => Attribute::Number(value),
                attribute::Value::Text(value) => Attribute::Text(value),
                attribute::Value::Flag(value) => Attribute::Flag(value),
            };
            Some((key, value))
        });
        let wire::Profile { name, dropped, in_battle, .. } = profile;
        Self { name, attributes: attributes.collect(), dropped, in_battle }
    }
}
