//! What a shard counts, in plain integers of which it sends the world a copy now and then.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::Reason;

use crate::room::Dropped;

/// The upper edges of the buckets of tick lateness. They are dense where budgets are set.
pub const LATE_EDGES_US: [u64; 18] = [
    100, 250, 500, 750, 1_000, 1_500, 2_000, 3_000, 4_000, 5_000, 7_500, 10_000, 15_000, 33_000,
    100_000, 250_000, 1_000_000, 10_000_000,
];

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// When these were counted.
    pub at: Time,
    /// The time that all turns so far have taken.
    pub work: Duration,
    pub streams: u64,
    pub players: u64,
    pub scenes: u64,
    pub rooms: u64,
    pub stream_bytes_in: u64,
    pub stream_bytes_out: u64,
    pub link_bytes_in: u64,
    pub link_bytes_out: u64,
    pub tick_lateness: Lateness,
    pub faults: BTreeMap<Fault, u64>,
}

/// A histogram of how long after their time ticks began.
#[derive(Clone, Debug, Default)]
pub struct Lateness {
    /// One for each of [`LATE_EDGES_US`], and one for what is beyond them.
    pub buckets: [u64; LATE_EDGES_US.len() + 1],
    pub sum: Duration,
}

impl Lateness {
    pub fn record(&mut self, late: Duration) {
        let micros = late.as_micros() as u64;
        self.buckets[LATE_EDGES_US.partition_point(|&edge| edge < micros)] += 1;
        self.sum += late;
    }
}

/// Something that did not go as a client meant it to. There are few kinds, so each can have a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    StreamClosed(Reason),
    /// A login, report, profile or message; the stream stayed open.
    Refused(Reason),
    TransferRefused(Reason),
    DatagramDropped(Dropped),
    AcceptFailed,
    /// The clients of a room differ at a checked frame.
    Desync,
    ReplayLost,
    RulesPanicked,
    RulesOverran,
    /// An order of a scene's rules.
    OrderRefused(Reason),
}

impl Fault {
    /// What happened, and the reason as a label.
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

    /// What happens all day on a healthy server is counted, but not logged.
    pub fn is_routine(self) -> bool {
        matches!(
            self,
            Self::StreamClosed(Reason::LoggedOut | Reason::Disconnected | Reason::Shutdown)
                | Self::DatagramDropped(Dropped::Replayed)
                | Self::TransferRefused(_)
                | Self::Refused(Reason::Vetoed)
        )
    }
}

/// A protobuf enum value as metrics, logs and the API name it: in lower case, without its prefix.
pub fn label(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).to_lowercase()
}
