//! How busy a shard is about to be, by which it takes or refuses new work.
//!
//! Measured work alone comes too late: a crowd that logs in within a second, or rooms whose players are
//! still loading, cost nothing yet. So what the average does not show yet is added at its usual cost.

use std::time::Duration;

use tickshard_proto::Time;

use crate::base::stats::Load;

/// The seconds over which work is averaged.
const AVERAGE_S: f64 = 2.0;

/// What rooms usually cost.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Demand {
    /// Of those that somebody has joined, and that have not started.
    pub loading: Load,
    pub running: Load,
}

pub struct Gauge {
    limit: Load,
    rooms: Demand,
    /// The usual cost of the players in scenes.
    players: Load,
    measured: f64,
    /// The usual cost of the work that `measured` is the average of.
    accounted: f64,
    /// When the last sample was taken, and the work done by then.
    sampled: (Time, Duration),
}

impl Gauge {
    pub fn new(limit: Load) -> Self {
        let (rooms, players, measured, accounted, sampled) = Default::default();
        Self { limit, rooms, players, measured, accounted, sampled }
    }

    /// `work` is that of all turns so far.
    pub fn sample(&mut self, now: Time, work: Duration, players: Load) {
        let (then, done) = std::mem::replace(&mut self.sampled, (now, work));
        let seconds = (now - then).as_secs_f64();
        let average = |old: f64, sum: f64| (old * AVERAGE_S + sum) / (AVERAGE_S + seconds);
        self.measured = average(self.measured, (work - done).as_micros() as f64);
        let active = self.players + self.rooms.running;
        self.accounted = average(self.accounted, active as f64 * seconds);
        self.players = players;
    }

    /// A room has gone from one demand to another.
    pub fn replace(&mut self, old: Demand, new: Demand) {
        self.rooms.loading = self.rooms.loading + new.loading - old.loading;
        self.rooms.running = self.rooms.running + new.running - old.running;
    }

    pub fn load(&self) -> Load {
        let unseen = (self.players + self.rooms.running) as f64 - self.accounted;
        (self.measured + (unseen + self.rooms.loading as f64).max(0.0)) as Load
    }

    pub fn is_full(&self) -> bool {
        self.load() >= self.limit
    }
}
