//! Rate limits, fixed-rate schedules and timers. None of them reads a clock: the time is always an
//! argument.

mod bucket;
mod cadence;
mod timers;

pub use bucket::{Bucket, Rate};
pub use cadence::{Cadence, SLOT_HZ, TICK_HZ, next_step};
pub use timers::Timers;
