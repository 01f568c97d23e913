//! What a shard counts. It counts in plain integers, with no lock, and sends the world a copy now
//! and then. The metrics and the console are made from those copies.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::Reason;

/// The buckets' edges for how long ticks take and how late they are, in microseconds. They are
/// closest together in the range where operators set their budgets.
const TICK_EDGES: &[u64] = &[
    100, 250, 500, 750, 1_000, 1_500, 2_000, 3_000, 4_000, 5_000, 7_500, 10_000, 15_000, 33_000,
    100_000, 250_000, 1_000_000, 10_000_000,
];
/// The buckets' edges for round trips and for the store's commits, in microseconds.
pub const ROUND_TRIP_EDGES: &[u64] = &[
    1_000, 5_000, 10_000, 25_000, 50_000, 75_000, 100_000, 150_000, 250_000, 500_000, 1_000_000,
    5_000_000,
];
/// The buckets' edges for packet loss, in millionths.
const LOSS_EDGES: &[u64] = &[0, 10_000, 20_000, 50_000, 100_000, 200_000, 400_000];

/// Microseconds of a shard's work a second.
pub type Load = u64;
/// What a player in a scene usually costs.
pub const PLAYER_LOAD: Load = 100;
/// What a seat usually costs at 30 frames a second, in lockstep and in an arena.
pub const SEAT_LOAD: Load = 200;
pub const ARENA_SEAT_LOAD: Load = 300;
/// How long a login, or a room that is ready to start, waits for its turn in a crowd at most.
pub const CROWD_WAIT: Duration = Duration::from_secs(8);

/// Whether a room may be added to a shard's `load`. The room may go 1% of a core beyond the
/// `limit`, and even the largest room fits a shard that is half free.
pub fn room_fits(load: Load, room: Load, limit: Load) -> bool {
    load + room.saturating_sub(10_000).min(limit / 2) < limit
}

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// When the shard made this copy.
    pub at: Time,
    /// The time that all turns so far have taken.
    pub work: Duration,
    /// The shard's recent load, plus what its newest players and rooms are expected to add.
    pub load: Load,
    /// The usual cost of the logins that the shard may be sent before its next copy.
    pub portion: Load,
    pub streams: u64,
    pub players: u64,
    pub scenes: u64,
    pub rooms: u64,
    pub seats: u64,
    pub stream_bytes_in: u64,
    pub stream_bytes_out: u64,
    pub link_bytes_in: u64,
    pub link_bytes_out: u64,
    /// The datagrams that went past the kernel's stack.
    pub xdp_datagrams: u64,
    pub histograms: Histograms,
    pub depths: Depths,
    pub faults: BTreeMap<Fault, u64>,
}

/// The most messages that waited in each channel and in its sender's backlog, since the last copy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Depths {
    pub to_shard: usize,
    pub to_world: usize,
    pub to_replays: usize,
}

#[derive(Clone, Debug)]
pub struct Histograms {
    /// How long after its due time each tick began.
    pub tick_lateness: Histogram,
    /// How long each turn that had a tick took, including its input and output.
    pub tick_time: Histogram,
    /// Each link is sampled once a second, and each stream at its pongs.
    pub link_round_trip: Histogram,
    pub link_loss: Histogram,
    pub stream_round_trip: Histogram,
}

impl Default for Histograms {
    fn default() -> Self {
        Self {
            tick_lateness: Histogram::new(TICK_EDGES),
            tick_time: Histogram::new(TICK_EDGES),
            link_round_trip: Histogram::new(ROUND_TRIP_EDGES),
            link_loss: Histogram::new(LOSS_EDGES),
            stream_round_trip: Histogram::new(ROUND_TRIP_EDGES),
        }
    }
}

/// Its values are millionths: microseconds for a time, and parts per million for a ratio.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// The upper edge of each bucket but the last, which has none.
    pub edges: &'static [u64],
    pub buckets: [u64; TICK_EDGES.len() + 1],
    pub sum: u64,
}

impl Histogram {
    pub fn new(edges: &'static [u64]) -> Self {
        Self { edges, buckets: Default::default(), sum: 0 }
    }

    pub fn record(&mut self, span: Duration) {
        self.record_millionths(span.as_micros() as u64);
    }

    pub fn record_millionths(&mut self, value: u64) {
        self.buckets[self.edges.partition_point(|&edge| edge < value)] += 1;
        self.sum = self.sum.saturating_add(value);
    }

    /// Returns the lowest edge that 99% of the values since `earlier` were within. If they were
    /// beyond all edges, it returns the highest.
    pub fn p99_since(&self, earlier: &Self) -> u64 {
        let counts = || self.buckets.iter().zip(earlier.buckets).map(|(now, then)| now - then);
        let (total, mut sum) = (counts().sum::<u64>(), 0);
        let index = counts().take_while(|count| {
            sum += count;
            sum * 100 < total * 99
        });
        if total == 0 { 0 } else { self.edges[index.count().min(self.edges.len() - 1)] }
    }
}

/// Something that went wrong for a client, a room or its rules. There are few kinds, so each can
/// have a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    StreamClosed(Reason),
    /// A login, report, profile or message was refused, and the stream stayed open.
    Refused(Reason),
    TransferRefused(Reason),
    DatagramDropped(Dropped),
    AcceptFailed,
    /// The clients of a room differ at a checked frame.
    Desync,
    ReplayLost,
    RulesPanicked,
    RulesOverran,
    /// An arena's rules set a field to a value that it cannot have.
    RulesBadField,
    /// Something that a scene's rules asked for was refused.
    OrderRefused(Reason),
}

/// Why a datagram was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dropped {
    Malformed,
    Forged,
    Replayed,
    RateLimited,
    UnknownSeat,
    UnsupportedVersion,
    /// The datagram was on its way out, and the socket did not take it.
    Unsent,
}

impl Fault {
    /// These faults are exported even while their count is zero. Prometheus sees no increase in a
    /// series that has just appeared, so an alert would miss the first one.
    pub const ALARMING: [Self; 5] = [
        Self::AcceptFailed,
        Self::Desync,
        Self::ReplayLost,
        Self::RulesPanicked,
        Self::RulesOverran,
    ];

    /// Returns the fault's two labels: what happened, and why.
    pub fn names(self) -> (&'static str, String) {
        let label = |reason: Reason| label(reason.as_str_name(), "REASON_");
        match self {
            Self::StreamClosed(reason) => ("stream_closed", label(reason)),
            Self::Refused(reason) => ("refused", label(reason)),
            Self::TransferRefused(reason) => ("transfer_refused", label(reason)),
            Self::AcceptFailed => ("accept_failed", "system_error".into()),
            Self::Desync => ("desync", "clients_differ".into()),
            Self::ReplayLost => ("replay_lost", "disk".into()),
            Self::RulesPanicked => ("rules", "panicked".into()),
            Self::RulesOverran => ("rules", "overran".into()),
            Self::RulesBadField => ("rules", "bad_field".into()),
            Self::OrderRefused(reason) => ("order_refused", label(reason)),
            Self::DatagramDropped(dropped) => {
                let label = match dropped {
                    Dropped::Malformed => "malformed",
                    Dropped::Forged => "forged",
                    Dropped::Replayed => "replayed",
                    Dropped::RateLimited => "rate_limited",
                    Dropped::UnknownSeat => "unknown_seat",
                    Dropped::UnsupportedVersion => "unsupported_version",
                    Dropped::Unsent => "unsent",
                };
                ("datagram_dropped", label.into())
            }
        }
    }

    /// A routine fault happens all day on a healthy server, so it is counted and not logged.
    pub fn is_routine(self) -> bool {
        matches!(
            self,
            Self::StreamClosed(
                Reason::LoggedOut
                    | Reason::Disconnected
                    | Reason::Shutdown
                    | Reason::LinkEnded
                    | Reason::Elsewhere
            ) | Self::DatagramDropped(Dropped::Replayed)
                | Self::TransferRefused(_)
                | Self::Refused(Reason::Vetoed)
        )
    }
}

/// Names a protobuf enum value as the metrics, the logs and the API do: in lower case, and without
/// its prefix.
pub fn label(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_99th_percentile_counts_only_the_newer_values() {
        let mut histogram = Histogram::new(&[10, 100, 1000]);
        histogram.record_millionths(5000);
        assert_eq!(histogram.p99_since(&Histogram::new(histogram.edges)), 1000);
        let earlier = histogram.clone();
        assert_eq!(histogram.p99_since(&earlier), 0);
        [10; 99].into_iter().chain([500]).for_each(|value| histogram.record_millionths(value));
        assert_eq!(histogram.p99_since(&earlier), 10);
        histogram.record_millionths(500);
        assert_eq!(histogram.p99_since(&earlier), 1000);
    }
}
