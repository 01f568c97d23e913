//! The counts that the checks of lockstep rooms add to.

use crate::tools::bots::report::Failures;

/// The sums over all rooms of a run.
#[derive(Default)]
pub struct LockstepTotals {
    pub mismatches: Failures,
    pub duplicated: Failures,
    pub sent: u64,
    pub refused: u64,
    pub lost: u64,
    pub takeovers: u64,
    pub handbacks: u64,
}
