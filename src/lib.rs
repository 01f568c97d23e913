//! A real-time game server for Linux: shared scenes over TCP, and lockstep battles and arenas over UDP,
//! on one pinned io_uring shard per core.
//!
//! The `tickshard` binary needs no code of yours; [`rules`] put your game inside it. To run the server inside a program of your own:
//!
//! ```
//! # let folder = tempfile::tempdir().unwrap();
//! # std::env::set_current_dir(&folder).unwrap();
//! let config = tickshard::Config::from_toml(r#"
//!     listen = "127.0.0.1:0"
//!     admin = "127.0.0.1:0"
//!     shards = 1
//! "#)?;
//! let server = tickshard::Server::start(&config)?;
//! println!("players connect to {}", server.listen_address());
//! # Ok::<(), tickshard::Error>(())
//! ```

// The harness shows internals to this repository's tests, which is no promise to anyone.
#![cfg_attr(feature = "harness", allow(missing_docs))]

// The demo names this crate as a studio would.
extern crate self as tickshard;

mod base;
mod config;
mod control;
mod messages;
mod net;
mod room;
pub mod rules;
mod runtime;
mod scene;
mod server;
mod shard;
mod store;
mod tools;
mod world;

pub use base::error::Error;
pub use config::Config;
pub use server::Server;
pub use tools::cli::{main, main_with};
#[cfg(feature = "harness")]
#[doc(hidden)]
pub use tools::sim;

/// What this repository's baseline of bare socket calls shares with the server.
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod calls {
    pub use crate::net::{Datagrams, Route};
    pub use crate::runtime::udp::Batch;
    pub use crate::runtime::{layout, pin, raise_descriptor_limit};
}

/// The readers of files that this repository's fuzz targets cannot reach through `sim`.
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod parsers {
    pub use crate::store::replays::{path as replay_path, seal as seal_replay};
    pub use crate::tools::bots::Crowd;
    pub use crate::tools::cli::replay::Account;
    pub use crate::tools::demo::rules as demo_rules;

    /// As `tickshard check` gives it. `None` if the config names rules that there are not.
    pub fn world(config: &crate::Config, rules: &crate::rules::Rules) -> Option<serde_json::Value> {
        rules.bind(config).ok().map(|config| serde_json::json!(config.tables.describe()))
    }
}
