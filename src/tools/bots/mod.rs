//! The bots of `tickshard load`. They use the real client library over real sockets, and check what
//! they receive against what the other bots sent. All run on one thread, so they share one clock
//! and one record of what was sent.

pub mod arena;
mod child;
pub mod impair;
pub mod light;
mod link;
mod lockstep;
mod metrics;
mod newcomers;
mod queue;
mod report;
mod rooms;
mod run;
mod scene;
mod target;
mod transfer;

pub use lockstep::{FrameChecker, INPUT_KIND, LockstepTotals, lockstep};
pub use queue::{Venue, queue};
pub use report::{Failures, LoadReport};
pub use rooms::{BotStatus, RoomOptions};
pub use run::{Drops, LoadPlan};
pub use scene::{Crowd, scene};
pub use target::LoadTarget;
pub use transfer::transfer;
