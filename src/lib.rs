//! A real-time game server for Linux: shared scenes over TCP, and lockstep battles and arenas over
//! UDP, on one pinned io_uring shard per core.
//!
//! The `tickshard` binary needs no code of yours. To put your game inside the server, write
//! [`rules`] and pass them to [`main_with`]. To run the server inside a program of your own:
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
//!
//! The default feature `tools` builds the demo's rules, the bots and the simulator. A program
//! contains them only if it calls `main`, `main_with_tools` or `demo_rules`. Any other program can
//! set `default-features = false`, and builds sooner.

// The harness shows internals to this repository's tests, which is no promise to anyone.
#![cfg_attr(feature = "harness", allow(missing_docs))]
// Parts of the server have methods that only the bots and the simulator call. The default build
// still finds the code that nothing uses.
#![cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports))]

// The demo names this crate as a studio would.
extern crate self as tickshard;

mod base;
mod config;
mod control;
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod harness;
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

pub use base::error::{Error, ErrorKind};
pub use config::Config;
pub use server::Server;
pub use tools::cli::main_with;
#[cfg(feature = "tools")]
pub use tools::cli::{main, main_with_tools};
#[cfg(feature = "harness")]
#[doc(hidden)]
pub use tools::sim;

/// The demo's rules, `arena` and `city`, for a program that passes them to [`Server::start_with`].
#[cfg(feature = "tools")]
pub fn demo_rules() -> rules::Rules {
    tools::demo::rules()
}
