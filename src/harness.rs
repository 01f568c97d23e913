//! The internals that this repository's benchmarks and fuzzers need beside the simulator. None of it
//! is promised to users.

// The baseline of bare sockets makes the same system calls as the server.
pub use crate::net::{Datagrams, Route};
pub use crate::runtime::udp::Batch;
pub use crate::runtime::{layout, pin, raise_descriptor_limit};

// The benchmark of scripts plays rules for which there are no full bots.
pub use crate::tools::bots::light::LightBot;

// The fuzzers feed these readers of files directly.
pub use crate::store::replays::{path as replay_path, repair as repair_replay};
pub use crate::tools::bots::Crowd;
pub use crate::tools::cli::replay::{ReplaySummary, summarize_replay};

/// Describes a config's world as `tickshard check` does, unless it names rules that do not exist.
pub fn describe_world(
    config: &crate::Config,
    rules: &crate::rules::Rules,
) -> Option<serde_json::Value> {
    config.bind_rules(rules).ok().map(|config| serde_json::json!(config.tables.describe()))
}
