//! How the world is doing: for the metrics, the console, the lease, and a server that is stopping.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::EndReason;
use tickshard_proto::{Time, ZoneId};

use super::drain::DrainProgress;
use super::journal::StoreStats;
use super::matchmaking::QueueStats;
use super::questions::QuestionCounts;
use super::transfers::HandoffCounts;
use crate::base::stats::{Load, Stats};
use crate::config::{Tables, Tls};
use crate::messages::{Notice, RulesId};

/// A shard reports five times a second, so one that has been silent for this long hangs.
const HUNG: Duration = Duration::from_secs(3);

pub struct Status {
    pub at: Time,
    /// The latest report of each shard.
    pub shards: Vec<Stats>,
    /// The load of the average shard, with what has been placed lately.
    pub load: Load,
    pub players: usize,
    pub rooms: usize,
    pub handoffs: HandoffCounts,
    /// How many rooms have had a result, by its reason.
    pub results: BTreeMap<EndReason, u64>,
    /// These are empty unless this host has the matchmaker.
    pub queues: Vec<QueueStats>,
    pub store: StoreStats,
    pub questions: QuestionCounts,
    /// How long rooms have left, if the server drains in order to exit.
    pub time_to_exit: Option<Duration>,
    pub drain: DrainProgress,
    pub has_lost_lease: bool,
    /// Nothing is left from a lease that was lost, and the server is not to exit.
    pub may_rejoin: bool,
    /// The zones that this host holds under its lease.
    pub zones: Vec<ZoneId>,
    pub tables: Arc<Tables>,
    pub tls: Option<Tls>,
}

impl Status {
    /// How long ago each shard was last heard from.
    pub fn silences(&self) -> impl Iterator<Item = Duration> {
        self.shards.iter().map(|stats| self.at - stats.at)
    }

    pub fn has_hung_shard(&self) -> bool {
        self.silences().any(|silence| silence >= HUNG)
    }
}

/// Logs what a shard has noticed. The detail may quote a client, so it is written escaped.
pub fn log_notice(shard: usize, Notice { fault, detail, about, suppressed }: &Notice) {
    let (what, reason) = fault.names();
    let detail: String = detail.chars().take(1000).collect();
    tracing::warn!(
        shard,
        %reason,
        peer = about.peer.map(tracing::field::display),
        zone = about.player.map(|identity| identity.zone.0),
        player = about.player.map(|identity| tracing::field::display(identity.player)),
        room = about.room.map(tracing::field::display),
        detail = Some(detail.as_str()).filter(|detail| !detail.is_empty()),
        suppressed = (*suppressed > 0).then_some(suppressed),
        "{what}",
    );
}

/// Logs a line that rules have written. It may quote a client, so it is a field, which is escaped.
pub fn log_for_rules(rules: RulesId, (line, suppressed): &(String, u64)) {
    let (instance, room) = match rules {
        RulesId::Scene(instance) => (Some(instance), None),
        RulesId::Room(room) => (None, Some(room)),
    };
    tracing::info!(
        scene = instance.map(|instance| instance.scene.0),
        instance = instance.map(|instance| tracing::field::display(instance.id)),
        room = room.map(tracing::field::display),
        line,
        suppressed = (*suppressed > 0).then_some(suppressed),
        "rules say",
    );
}
