//! What a run of the simulator returns: its figures if it passes, and otherwise the first failure.

use std::time::Duration;

use crate::tools::bots::Failures;

/// An error describes the first thing that a check found wrong.
pub type CheckResult = Result<(), String>;

#[derive(Default)]
pub struct SeedOutcome {
    /// The simulated time, without the half hour in which the empty server closes its scenes.
    pub simulated: Duration,
    pub transfers: u64,
    pub takeovers: u64,
    pub hits: u64,
    pub newcomers: u64,
    pub pauses: u64,
    pub field_changes: u64,
    /// The outcomes of events and questions that rules have heard.
    pub backend_outcomes: u64,
    /// The new versions of a script that have taken over in a running arena.
    pub script_reloads: u64,
    /// The entries of matchmaking.
    pub entries: u64,
    /// How often the server was killed or taken over.
    pub restarts: u64,
    pub moves: u64,
    /// A hash of every byte that the server sent. The same seed must always give the same digest.
    pub digest: u64,
}

/// Fails with the first failure that the bots' checkers have recorded, if there is one.
pub fn first_failure<const N: usize>(place: &str, found: [&Failures; N]) -> CheckResult {
    let first = found.into_iter().find_map(|failures| failures.first.as_ref());
    first.map_or(Ok(()), |what| Err(format!("{place}, {what}")))
}
