//! An arena's game time, which is counted in ticks and never read from a real clock.
//!
//! A moment between two ticks is given in subticks, which are 256ths of a tick from the start.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::snapshot::SUBTICKS;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Clock {
    hz: u32,
    tick: u32,
    is_tick_open: bool,
}

impl Clock {
    pub fn new(hz: u32) -> Self {
        Self { hz, tick: 0, is_tick_open: false }
    }

    /// Begins the next tick, and returns false if that has been done already.
    pub fn open_tick(&mut self) -> bool {
        let is_new = !std::mem::replace(&mut self.is_tick_open, true);
        self.tick += u32::from(is_new);
        is_new
    }

    pub fn close_tick(&mut self) {
        self.is_tick_open = false;
    }

    pub fn closed_ticks(self) -> u32 {
        self.tick - u32::from(self.is_tick_open)
    }

    /// The tick that is running, or that ran last. It is 0 while the rules are made.
    pub fn tick(self) -> u32 {
        self.tick
    }

    /// The end of that tick, in subticks.
    pub fn now(self) -> u32 {
        self.tick * SUBTICKS
    }

    /// The length of a tick, in seconds.
    pub fn step(self) -> f32 {
        1.0 / self.hz as f32
    }

    pub fn duration(self, subticks: u32) -> Duration {
        Duration::from_secs(subticks.into()) / (self.hz * SUBTICKS)
    }

    pub fn subticks(self, millis: u32) -> u32 {
        (u64::from(millis) * u64::from(self.hz * SUBTICKS) / 1000) as u32
    }
}
