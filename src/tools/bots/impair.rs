//! Emulates one direction of a bad network for a room's client: loss, duplication, delay, and the
//! varying capacity of a mobile link.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tickshard_client::arena::ArenaClient;
use tickshard_client::lockstep::LockstepClient;
use tickshard_client::{Error, RoomClient};
use tickshard_proto::Time;

use crate::base::text::{self, FileError};
use crate::base::timing::Timers;

/// Each line of a trace is a slot that can deliver this many bytes.
const SLOT_BYTES: usize = 1500;
/// The IP and UDP headers, which each datagram takes of a slot too.
const HEADER_BYTES: usize = 28;

/// A client of either kind of room.
pub trait LinkClient: RoomClient + Sized {
    fn join(now: Time, token: &str, game_version: &str, random: [u8; 16]) -> Result<Self, Error>;
    /// The newest frame or tick that has arrived.
    fn progress(&self) -> u32;
}

impl LinkClient for LockstepClient {
    fn progress(&self) -> u32 {
        self.frames_received()
    }

    fn join(now: Time, token: &str, version: &str, random: [u8; 16]) -> Result<Self, Error> {
        Self::new(now, token, version, random)
    }
}

impl LinkClient for ArenaClient {
    fn progress(&self) -> u32 {
        self.newest_tick()
    }

    fn join(now: Time, token: &str, version: &str, random: [u8; 16]) -> Result<Self, Error> {
        Self::new(now, token, version, random)
    }
}

/// What a network does to datagrams. `loss` and `duplicate` are probabilities from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Impairment {
    pub loss: f64,
    pub duplicate: f64,
    pub delay: Duration,
    pub jitter: Duration,
}

/// A recording of a link's capacity: the milliseconds at which it can deliver 1,500 bytes, in
/// order. It repeats when it reaches its end.
#[derive(Clone)]
pub struct Trace(Arc<[u32]>);

impl Trace {
    /// Makes the trace of a link with a constant speed, which must be at least 12 kbit/s.
    #[cfg(feature = "harness")]
    pub fn steady(kbit_per_s: u32) -> Self {
        let slots = kbit_per_s * 1000 / 8 / SLOT_BYTES as u32;
        Self((1..=slots).map(|slot| (slot * 1000).div_ceil(slots)).collect())
    }

    /// Reads `PREFIX.up` and `PREFIX.down`.
    pub fn read_both(prefix: &Path) -> Result<[Self; 2], FileError> {
        let read = |suffix| {
            let mut path = prefix.as_os_str().to_owned();
            path.push(suffix);
            Self::read(path.as_ref())
        };
        Ok([read(".up")?, read(".down")?])
    }

    fn read(path: &Path) -> Result<Self, FileError> {
        let mut millis: Vec<u32> = Vec::new();
        let text = text::read(path)?;
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let problem = "expected a whole millisecond, no less than the line before";
            let value = line.trim().parse().ok().filter(|value| millis.last() <= Some(value));
            millis.push(value.ok_or_else(|| FileError::at_line(path, number, problem))?);
        }
        if millis.last() <= Some(&0) {
            return Err(FileError::new(path, "expected one millisecond a line, the last above 0"));
        }
        Ok(Self(millis.into()))
    }

    /// The time of the slot with this number, counted over all repeats of the trace.
    fn time_of(&self, number: usize) -> Duration {
        let (loops, index) = (number / self.0.len(), number % self.0.len());
        let period = u64::from(self.0[self.0.len() - 1]);
        Duration::from_millis(loops as u64 * period + u64::from(self.0[index]))
    }
}

/// An unbounded queue in front of a link whose capacity follows a trace.
struct Bottleneck {
    trace: Trace,
    start: Time,
    slot: usize,
    used_bytes: usize,
}

impl Bottleneck {
    /// Queues a datagram at `now`, and returns when it will have left the queue.
    fn enqueue(&mut self, now: Time, bytes: usize) -> Time {
        while self.start + self.trace.time_of(self.slot) < now {
            (self.slot, self.used_bytes) = (self.slot + 1, 0);
        }
        self.used_bytes += bytes + HEADER_BYTES;
        while self.used_bytes > SLOT_BYTES {
            (self.slot, self.used_bytes) = (self.slot + 1, self.used_bytes - SLOT_BYTES);
        }
        self.start + self.trace.time_of(self.slot)
    }
}

/// One direction of an emulated network path, with the datagrams that are in flight on it.
pub struct EmulatedPath {
    pub impairment: Impairment,
    bottleneck: Option<Bottleneck>,
    random: fastrand::Rng,
    /// Each datagram has a sequence number, so that those which arrive at the same time keep their
    /// order.
    in_flight: Timers<(u64, Vec<u8>)>,
    sequence: u64,
}

impl EmulatedPath {
    pub fn new(impairment: Impairment, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { impairment, bottleneck: None, random, in_flight: Timers::default(), sequence: 0 }
    }

    /// Adds a bottleneck that follows `trace` from the time `start`.
    pub fn through(self, trace: Trace, start: Time) -> Self {
        Self { bottleneck: Some(Bottleneck { trace, start, slot: 0, used_bytes: 0 }), ..self }
    }

    /// Whether the path does nothing to a datagram, so that the caller can bypass it.
    pub fn is_clean(&self) -> bool {
        self.bottleneck.is_none() && self.impairment == Impairment::default()
    }

    pub fn send(&mut self, now: Time, datagram: &[u8]) {
        let Impairment { loss, duplicate, delay, jitter } = self.impairment;
        let bytes = datagram.len();
        let departs = self.bottleneck.as_mut().map_or(now, |queue| queue.enqueue(now, bytes));
        if self.random.f64() < loss {
            return;
        }
        for _ in 0..if self.random.f64() < duplicate { 2 } else { 1 } {
            let delay = (delay + jitter.mul_f64(2.0 * self.random.f64())).saturating_sub(jitter);
            self.sequence += 1;
            self.in_flight.set(departs + delay, (self.sequence, datagram.to_vec()));
        }
    }

    /// Takes the next datagram that has arrived by `now`.
    pub fn arrival(&mut self, now: Time) -> Option<Vec<u8>> {
        self.in_flight.take_due(now).map(|(_, (_, datagram))| datagram)
    }

    pub fn next_arrival(&self) -> Option<Time> {
        self.in_flight.next_due()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wire_loses_duplicates_and_delays_by_as_much_as_it_is_told() {
        let [delay, jitter] = [50, 10].map(Duration::from_millis);
        let mut wire =
            EmulatedPath::new(Impairment { loss: 0.2, duplicate: 0.1, delay, jitter }, 1);
        (0..10_000_u16).for_each(|number| wire.send(Time::ZERO, &number.to_be_bytes()));
        let [early, first_half, second_half, late] = [39, 50, 60, 999].map(|millis| {
            let now = Time::ZERO + Duration::from_millis(millis);
            Vec::from_iter(std::iter::from_fn(|| wire.arrival(now)))
        });
        assert!(early.is_empty() && late.is_empty() && !first_half.is_sorted());
        assert!([&first_half, &second_half].iter().all(|half| half.len().abs_diff(4400) < 200));
        let distinct = std::collections::BTreeSet::from_iter(first_half.iter().chain(&second_half));
        assert!(distinct.len().abs_diff(8000) < 200);
    }

    #[test]
    fn a_trace_queues_datagrams_wastes_unused_capacity_and_loops() {
        let at = |millis| Time::ZERO + Duration::from_millis(millis);
        let trace = Trace([5, 10, 10, 100].into());
        let mut link = Bottleneck { trace, start: Time::ZERO, slot: 0, used_bytes: 0 };
        let departures = [(6, 700), (6, 700), (6, 700), (6, 1000), (7, 10), (101, 10)]
            .map(|(now, bytes)| link.enqueue(at(now), bytes));
        assert_eq!(departures, [10, 10, 10, 100, 100, 105].map(at));
    }
}
