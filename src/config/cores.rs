//! Lists of cores, as the kernel writes them: `2-7,10`.

use std::fmt;
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error};

/// A datagram names its shard in one byte.
pub const MAX_SHARDS: u32 = 256;
/// An affinity mask holds this many cores.
const CORES: usize = 1024;

/// The cores are in the order in which they were given, and none is there twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CoreList(pub Vec<usize>);

impl CoreList {
    /// Fails if there are more shards than cores.
    pub fn check_room_for(&self, shards: usize) -> Result<(), String> {
        if shards > self.0.len() {
            return Err(format!("{shards} shards do not fit on the cores {self}"));
        }
        Ok(())
    }
}

impl FromStr for CoreList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unreadable = || format!("expected cores from 0 to {}, as in 2-7,10", CORES - 1);
        let core = |text: &str| text.trim().parse::<usize>().ok().filter(|&core| core < CORES);
        let mut cores = Vec::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = core(first).zip(core(last)).filter(|(first, last)| first <= last);
            let (first, last) = range.ok_or_else(unreadable)?;
            if let Some(twice) = cores.iter().find(|&core| (first..=last).contains(core)) {
                return Err(format!("core {twice} is listed twice"));
            }
            cores.extend(first..=last);
        }
        Ok(Self(cores))
    }
}

impl fmt::Display for CoreList {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        out.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

/// In TOML a list may also be a number, or an array of numbers and such lists.
impl<'de> Deserialize<'de> for CoreList {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = |value: &toml::Value| match value {
            toml::Value::Integer(core) => core.to_string(),
            other => other.as_str().unwrap_or_default().into(),
        };
        let value = toml::Value::deserialize(from)?;
        let parts = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        parts.iter().map(text).collect::<Vec<_>>().join(",").parse().map_err(D::Error::custom)
    }
}
