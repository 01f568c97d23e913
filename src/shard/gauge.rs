//! An estimate of how busy a shard is about to be, by which it takes or refuses new work.
//!
//! Measured work alone comes too late: a crowd that has just logged in, or a room whose players are
//! still loading, has cost nothing yet. So the gauge adds the usual cost of what the average lacks.

use std::time::Duration;

use tickshard_proto::Time;

use crate::base::stats::Load;

/// The seconds over which work is averaged.
const AVERAGE_S: f64 = 2.0;

/// The usual cost of some rooms.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Demand {
    /// The cost, once they run, of the rooms that somebody has joined and that have not started.
    pub loading: Load,
    pub running: Load,
}

pub struct Gauge {
    limit: Load,
    rooms: Demand,
    /// The usual cost of the players in scenes.
    players: Load,
    /// The moving average of the work that turns have taken.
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

    /// `work` is the time that all turns so far have taken together.
    pub fn sample(&mut self, now: Time, work: Duration, players: Load) {
        let (then, done) = std::mem::replace(&mut self.sampled, (now, work));
        let seconds = (now - then).as_secs_f64();
        let average = |old: f64, sum: f64| (old * AVERAGE_S + sum) / (AVERAGE_S + seconds);
        self.measured = average(self.measured, (work - done).as_micros() as f64);
        let active = self.players + self.rooms.running;
        self.accounted = average(self.accounted, active as f64 * seconds);
        self.players = players;
    }

    /// Records that a room's demand has changed.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_counts_at_its_usual_cost_until_its_real_cost_has_been_measured() {
        let mut gauge = Gauge::new(500_000);
        gauge.sample(Time::ZERO, Duration::ZERO, 600_000);
        assert!(gauge.is_full());
        for second in (1..=30).map(Duration::from_secs) {
            gauge.sample(Time::ZERO + second, second / 10, 600_000);
        }
        assert!((99_000..101_000).contains(&gauge.load()), "{}", gauge.load());
        gauge.replace(Demand::default(), Demand { loading: 450_000, running: 0 });
        assert!(gauge.is_full());
    }
}
