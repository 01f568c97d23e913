//! The process's limit on open files. Each stream takes a descriptor, and so does the replay of
//! each room that has been joined.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// At most this many descriptors are reserved for the store, the API and the certificate.
const RESERVE: u64 = 256;

/// Raises the soft limit to the hard one, since the usual 1,024 would not hold many players.
pub fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

/// How many descriptors players and rooms may have together.
pub fn for_play() -> u64 {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    limit - RESERVE.min(limit / 8)
}
