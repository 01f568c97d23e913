//! An estimate of how busy a shard is about to be, by which it takes, delays or refuses new work.
//!
//! Measured work alone comes too late: a crowd that has just logged in, or a room whose players are
//! still loading, has cost nothing yet. So the load adds the usual cost of what the average lacks.
//!
//! The usual cost can be far from the real one, on a slow core or in a heavy game. So a crowd that
//! the load has room for is still let in by portions, each of which is measured before the next.

use std::time::Duration;

use tickshard_proto::Time;

use crate::base::stats::{Load, PLAYER_LOAD, room_fits};

/// The seconds over which work is averaged for the load, and for the size of the next portion.
const LOAD_S: f64 = 2.0;
const PORTION_S: f64 = 0.4;
/// Until they are measured, arrivals are taken to cost at least this many times the usual.
const CAUTION: f64 = 4.0;
/// The work of a shard that has less than this says little about what a player costs.
const LEAST_SAMPLE: f64 = 20_000.0;

/// The usual cost of some rooms.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Demand {
    /// The cost, once they run, of the rooms that somebody has joined and that have not started.
    pub loading: Load,
    pub running: Load,
}

/// A moving average of the work that turns have taken, and of the usual cost of that work.
#[derive(Default)]
struct Average {
    measured: f64,
    usual: f64,
}

impl Average {
    /// Adds `seconds` in which so many microseconds were `measured`, and were `usual`.
    fn add(&mut self, span_s: f64, seconds: f64, [measured, usual]: [f64; 2]) {
        let average = |old: f64, sum: f64| (old * span_s + sum) / (span_s + seconds);
        *self =
            Self { measured: average(self.measured, measured), usual: average(self.usual, usual) };
    }
}

#[derive(Default)]
pub struct Gauge {
    limit: Load,
    rooms: Demand,
    /// The usual cost of the players in scenes.
    players: Load,
    slow: Average,
    quick: Average,
    /// When the last sample was taken, the work done by then, and the usual cost at that time.
    sampled: (Time, Duration, f64),
}

impl Gauge {
    pub fn new(limit: Load) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn set_players(&mut self, players: usize) {
        self.players = players as Load * PLAYER_LOAD;
    }

    /// `work` is the time that all turns so far have taken together.
    pub fn sample(&mut self, now: Time, work: Duration) {
        let active = self.active();
        let (then, done, was_active) = std::mem::replace(&mut self.sampled, (now, work, active));
        let seconds = (now - then).as_secs_f64();
        // Whoever has come since the last sample may have come just now.
        let sums = [(work - done).as_micros() as f64, active.min(was_active) * seconds];
        self.slow.add(LOAD_S, seconds, sums);
        self.quick.add(PORTION_S, seconds, sums);
    }

    /// Records that a room's demand has changed.
    pub fn replace(&mut self, old: Demand, new: Demand) {
        self.rooms.loading = self.rooms.loading + new.loading - old.loading;
        self.rooms.running = self.rooms.running + new.running - old.running;
    }

    pub fn load(&self) -> Load {
        let unseen = self.active() - self.slow.usual + self.rooms.loading as f64;
        (self.slow.measured + unseen.max(0.0)) as Load
    }

    /// Whether a room of this usual cost may begin to load.
    pub fn takes(&self, room: Load) -> bool {
        room_fits(self.load(), room, self.limit)
    }

    /// Whether a room of this usual cost may start now.
    pub fn may_start(&self, room: Load) -> bool {
        let expected = (room as f64 * self.cost_ratio().max(1.0)) as Load;
        room_fits(self.cautious_load() as Load, expected, self.limit)
    }

    /// The usual cost of the logins that may come in before the next sample. They leave the
    /// loading rooms their share.
    pub fn portion(&self) -> Load {
        let free = self.limit as f64 - self.cautious_load() - self.rooms.loading as f64;
        (free / self.caution()) as Load
    }

    /// The most that the scenes and the running rooms are likely to cost.
    fn cautious_load(&self) -> f64 {
        self.quick.measured + (self.active() - self.quick.usual).max(0.0) * self.caution()
    }

    fn caution(&self) -> f64 {
        CAUTION.max(2.0 * self.cost_ratio())
    }

    /// How many times the usual cost the shard's work has lately had.
    fn cost_ratio(&self) -> f64 {
        self.quick.measured / (self.quick.usual + LEAST_SAMPLE)
    }

    fn active(&self) -> f64 {
        (self.players + self.rooms.running) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_counts_at_its_usual_cost_until_its_real_cost_has_been_measured() {
        let mut gauge = Gauge::new(500_000);
        gauge.set_players(6000);
        gauge.sample(Time::ZERO, Duration::ZERO);
        assert!(!gauge.takes(0));
        for second in (1..=30).map(Duration::from_secs) {
            gauge.sample(Time::ZERO + second, second / 10);
        }
        assert!((99_000..101_000).contains(&gauge.load()), "{}", gauge.load());
        gauge.replace(Demand::default(), Demand { loading: 350_000, running: 0 });
        assert!(gauge.takes(50_000) && !gauge.takes(70_000));
    }

    #[test]
    fn portions_fill_a_shard_to_its_limit_and_no_further_whatever_a_player_costs() {
        const SAMPLE: Duration = Duration::from_millis(200);
        for real_cost in [PLAYER_LOAD, 2 * PLAYER_LOAD, 4 * PLAYER_LOAD] {
            let (mut gauge, mut players, mut work) = (Gauge::new(800_000), 0, Duration::ZERO);
            for sample in 1..=40 {
                players += gauge.portion() / PLAYER_LOAD;
                assert!(players * real_cost <= 820_000, "{players} at {real_cost}");
                gauge.set_players(players as usize);
                work += Duration::from_micros(players * real_cost).mul_f64(SAMPLE.as_secs_f64());
                gauge.sample(Time::ZERO + SAMPLE * sample, work);
            }
            assert!(players * real_cost >= 740_000, "{players} at {real_cost}");
        }
    }
}
