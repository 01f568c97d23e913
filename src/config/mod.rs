//! What the server is to do. `docs/configuration.md` lists every key.

pub mod check;
mod file;
mod scenes;
mod settings;
mod value;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use jsonwebtoken::DecodingKey;

pub use scenes::{Interest, SceneSettings, SceneTable};
pub use settings::{Limits, RoomSettings};

use crate::Error;

/// A datagram names its shard in one byte.
pub const MAX_SHARDS: u32 = 256;

/// A server's settings and its world. The default is the demo world on loopback, in development mode.
#[derive(Clone)]
pub struct Config {
    pub(crate) listen: SocketAddr,
    pub(crate) admin: SocketAddr,
    pub(crate) advertise: Option<String>,
    pub(crate) shards: Option<usize>,
    pub(crate) io: Io,
    pub(crate) admin_tokens: Vec<String>,
    pub(crate) ticket_secrets: Vec<String>,
    pub(crate) ticket_public_keys: Vec<DecodingKey>,
    pub(crate) limits: Limits,
    pub(crate) scenes: SceneTable,
    pub(crate) rooms: BTreeMap<String, RoomSettings>,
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
        let path = path.as_ref();
        Ok(file::parse(path, &crate::text::read(path)?)?)
    }

    /// Reads TOML text. Paths in it are relative to the working directory.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Ok(file::parse(Path::new("config"), text)?)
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
