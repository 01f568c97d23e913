//! Bots that use the real client library over real sockets, and check what they receive against what
//! the other bots sent. They share one thread, so that they also share one clock and one ledger.

pub mod arena;
pub mod impair;
mod lockstep;
mod phone;
mod report;
mod rooms;
mod run;
mod scene;
mod target;
mod transfer;

use std::time::Duration;

pub use lockstep::{INPUT_KIND, Ledger, Totals, lockstep};
pub use report::{Failures, Report};
pub use rooms::{Battles, Standing};
pub use scene::{Crowd, scene};
pub use target::Target;
pub use transfer::transfer;

use tickshard_proto::PlayerId;

/// The size of a run.
#[derive(Clone, Copy)]
pub struct Plan {
    pub players: usize,
    pub duration: Duration,
    pub seed: u64,
    pub drops: Option<Drops>,
}

/// How often a bot vanishes, and for how long.
#[derive(Clone, Copy)]
pub struct Drops {
    pub every: Duration,
    pub lasting: Duration,
}

impl Plan {
    /// Bots' ids follow this one. They are far from those of people, and of a run with another seed.
    fn first_player(&self) -> PlayerId {
        PlayerId(1 << 62 | (self.seed & 0xffff_ffff) << 24)
    }
}
