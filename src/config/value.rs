//! Readers for single config values, whose errors say what would be right.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug)]
pub struct Within<const MIN: u32, const MAX: u32>(pub u32);

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Within<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_i64(Self(MIN))
    }
}

impl<const MIN: u32, const MAX: u32> Visitor<'_> for Within<MIN, MAX> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from {MIN} to {MAX}")
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self, E> {
        self.visit_i64(value.try_into().unwrap_or(i64::MAX))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self, E> {
        let within = u32::try_from(value).ok().filter(|value| (MIN..=MAX).contains(value));
        within.map(Self).ok_or_else(|| E::invalid_value(Unexpected::Signed(value), &self))
    }
}

pub fn within<'de, D: Deserializer<'de>, const MIN: u32, const MAX: u32>(
    deserializer: D,
) -> Result<u32, D::Error> {
    Ok(Within::<MIN, MAX>::deserialize(deserializer)?.0)
}

/// Reads whole seconds, from one to a day.
pub fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(Duration::from_secs(within::<D, 1, 86_400>(deserializer)?.into()))
}

/// Reads whole seconds, from zero to ten minutes.
pub fn seconds_or_zero<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(Duration::from_secs(within::<D, 0, 600>(deserializer)?.into()))
}

/// Reads whole seconds, from zero to a day.
pub fn seconds_to_a_day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(Duration::from_secs(within::<D, 0, 86_400>(deserializer)?.into()))
}

pub fn millis<'de, D: Deserializer<'de>, const MIN: u32, const MAX: u32>(
    deserializer: D,
) -> Result<Duration, D::Error> {
    Ok(Duration::from_millis(within::<D, MIN, MAX>(deserializer)?.into()))
}

pub fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(untagged, expecting = "expected an IP address and port, as in \"127.0.0.1:7400\"")]
    enum Address {
        Valid(SocketAddr),
    }
    let Address::Valid(address) = Address::deserialize(deserializer)?;
    Ok(Some(address))
}

/// Reads one of an enum's words, in any letter case.
pub fn word<'de, D: Deserializer<'de>, T: de::DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::deserialize(de::value::StringDeserializer::new(
        String::deserialize(deserializer)?.to_lowercase(),
    ))
}

/// One text or a list of them. Its error does not repeat the value, which may be a secret.
#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
pub enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Texts {
    pub fn list(texts: Option<Self>) -> Vec<String> {
        match texts {
            None => Vec::new(),
            Some(Self::One(text)) => vec![text],
            Some(Self::Many(texts)) => texts,
        }
    }
}
