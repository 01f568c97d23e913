//! `GET /metrics`: the shards' latest counts, the world's and the store's, and the process's own.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rustix::time::{ClockId, clock_gettime};
use tickshard_proto::wire::EndReason;
use tickshard_script::Usage;

use super::api::Api;
use super::cluster::Router;
use super::problem::Problem;
use crate::base::stats::{Depths, Histogram, Histograms, Stats, label};
use crate::config::ScriptStatus;
use crate::runtime::since_1970;
use crate::store::{DiskSpace, deliveries};
use crate::world::matchmaking::QueueStats;
use crate::world::{Health, QuestionCounts, StoreStats};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
/// A metric's name, its help text, and the function that reads it.
type Reading<F> = (&'static str, &'static str, F);

type Read<T> = fn(&Stats) -> T;
type ReadUsage = fn(&Usage) -> f64;
type Pick = fn(&Histograms) -> &Histogram;

const GAUGES: [Reading<Read<f64>>; 6] = [
    ("tickshard_streams", "Open streams, logged in or not.", |stats| stats.streams as f64),
    ("tickshard_players", "Players in scenes.", |stats| stats.players as f64),
    ("tickshard_scenes", "Open instances of scenes.", |stats| stats.scenes as f64),
    ("tickshard_rooms", "Rooms that have not ended.", |stats| stats.rooms as f64),
    ("tickshard_seats", "The seats of those rooms.", |stats| stats.seats as f64),
    (
        "tickshard_load_ratio",
        "How busy it is about to be, which `limits.busy_percent` bounds.",
        |stats| stats.load as f64 / 1e6,
    ),
];
const COUNTERS: [Reading<Read<f64>>; 6] = [
    ("tickshard_busy_seconds", "Time spent in turns.", |stats| stats.work.as_secs_f64()),
    ("tickshard_stream_received_bytes", "TCP payload read.", |stats| stats.stream_bytes_in as f64),
    ("tickshard_stream_sent_bytes", "TCP payload written.", |stats| stats.stream_bytes_out as f64),
    ("tickshard_link_received_bytes", "UDP payload read.", |stats| stats.link_bytes_in as f64),
    ("tickshard_link_sent_bytes", "UDP payload written.", |stats| stats.link_bytes_out as f64),
    ("tickshard_xdp_sent_datagrams", "Datagrams sent through AF_XDP.", |stats| {
        stats.xdp_datagrams as f64
    }),
];
const HISTOGRAMS: [Reading<Pick>; 5] = [
    ("tickshard_tick_late_seconds", "How long after their time ticks began.", |all| {
        &all.tick_lateness
    }),
    ("tickshard_tick_seconds", "The time of each turn that had a tick.", |all| &all.tick_time),
    ("tickshard_link_round_trip_seconds", "Of each seat, once a second.", |all| {
        &all.link_round_trip
    }),
    ("tickshard_link_loss_ratio", "Of each seat's worse direction, once a second.", |all| {
        &all.link_loss
    }),
    ("tickshard_stream_round_trip_seconds", "Of each ping.", |all| &all.stream_round_trip),
];

const SCRIPTS: [(MetricType, Reading<ReadUsage>); 4] = [
    (
        Gauge,
        ("tickshard_script_running", "Rooms and scenes that run this version.", |usage| {
            usage.running as f64
        }),
    ),
    (
        Gauge,
        ("tickshard_script_memory_bytes", "The memory of their engines.", |usage| {
            usage.memory_bytes as f64
        }),
    ),
    (
        Counter,
        ("tickshard_script_seconds", "Time spent in its calls.", |usage| usage.time.as_secs_f64()),
    ),
    (
        Counter,
        ("tickshard_script_failures", "Rooms and scenes that it has ended.", |usage| {
            usage.failures as f64
        }),
    ),
];

/// Read the metrics, for Prometheus
#[utoipa::path(
    get,
    path = "/metrics",
    responses((status = 200, description = "In OpenMetrics text.", body = str, content_type = "application/openmetrics-text")),
)]
pub async fn read_metrics(State(api): State<Api>) -> Result<impl IntoResponse, Problem> {
    // A store that cannot be read is when the rest is needed most.
    let disk = api.local.read(|store| {
        Ok((deliveries::lag(store, since_1970())?, DiskSpace::of(&store.folder).ok()))
    });
    let disk = tokio::time::timeout(Duration::from_secs(2), disk).await.ok().and_then(Result::ok);
    let cluster = api.router.as_ref().map(|Router { cluster, .. }| ClusterCounts {
        hosts: cluster.hosts().iter().filter(|host| host.is_alive).count(),
        is_cut_off: cluster.database().is_cut_off(),
        leases_lost: cluster.leases_lost.load(Ordering::Relaxed),
    });
    let status = api.local.status().await?;
    let snapshot = Snapshot {
        io: api.io.name(),
        silences: status.silences().collect(),
        shards: status.shards,
        transfers: [status.handoffs.same_shard, status.handoffs.other_shard],
        results: status.results,
        queues: status.queues,
        questions: status.questions,
        is_draining: status.time_to_exit.is_some(),
        store: status.store,
        is_store_damaged: api.local.store.is_damaged(),
        free_bytes: disk.and_then(|(_, space)| space).map(|space| space.free),
        delivery_lag: disk.map(|(lag, _)| lag),
        deliveries: api.webhook_attempts.each_ref().map(|count| count.load(Ordering::Relaxed)),
        cluster,
        scripts: api.local.config.script_versions.statuses(),
    };
    let (mut registry, mut body) = (Registry::default(), String::new());
    registry.register_collector(Box::new(snapshot));
    text::encode(&mut body, &registry).expect("a String grows as needed");
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], body))
}

#[derive(Debug)]
struct Snapshot {
    io: &'static str,
    shards: Vec<Stats>,
    silences: Vec<Duration>,
    transfers: [u64; 2],
    results: BTreeMap<EndReason, u64>,
    queues: Vec<QueueStats>,
    questions: QuestionCounts,
    is_draining: bool,
    store: StoreStats,
    is_store_damaged: bool,
    free_bytes: Option<u64>,
    delivery_lag: Option<Duration>,
    deliveries: [u64; 2],
    cluster: Option<ClusterCounts>,
    scripts: Vec<ScriptStatus>,
}

#[derive(Clone, Copy, Debug)]
struct ClusterCounts {
    hosts: usize,
    is_cut_off: bool,
    leases_lost: u64,
}

impl Collector for Snapshot {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let build = [("version", env!("CARGO_PKG_VERSION")), ("io", self.io)];
        out.encode_descriptor("tickshard", "This server.", None, MetricType::Info)?
            .encode_info(&build)?;
        let mut out = Encoder(out);
        self.encode_shards(&mut out)?;
        self.encode_world(&mut out)?;
        self.encode_queues(&mut out)?;
        self.encode_scripts(&mut out)?;
        encode_process(&mut out)
    }
}

impl Snapshot {
    fn encode_queues(&self, out: &mut Encoder<'_>) -> fmt::Result {
        let queues =
            || self.queues.iter().map(|stats| (vec![("queue", stats.status.name.clone())], stats));
        let entries = queues().map(|(queue, stats)| (queue, stats.status.entries as f64));
        out.family(Gauge, "tickshard_queue_entries", "Entries that wait.", entries)?;
        let players = queues().map(|(queue, stats)| (queue, stats.status.players as f64));
        out.family(Gauge, "tickshard_queue_players", "The players of those entries.", players)?;
        let ends = queues().flat_map(|(queue, QueueStats { status, .. })| {
            [
                ("matched", status.matched),
                ("cancelled", status.cancelled),
                ("expired", status.expired),
            ]
            .map(|(end, count)| ([queue.clone(), vec![("end", end.into())]].concat(), count as f64))
        });
        out.family(Counter, "tickshard_queue_ends", "Entries that have ended.", ends)?;
        let waits = queues().map(|(queue, stats)| (queue, &stats.time_to_match));
        out.histograms("tickshard_queue_wait_seconds", "The time to match, of each entry.", waits)?;
        let gaps = queues().map(|(queue, stats)| (queue, &stats.rating_gap));
        out.histograms(
            "tickshard_queue_rating_gap",
            "A match's highest rating, less its lowest.",
            gaps,
        )
    }

    /// Versions that differ only in their budgets have the same labels, so their counts add up.
    fn encode_scripts(&self, out: &mut Encoder<'_>) -> fmt::Result {
        for (kind, (name, help, read)) in SCRIPTS {
            let mut sums = BTreeMap::<Labels, f64>::new();
            for script in &self.scripts {
                // The encoder escapes nothing, and a file can have any name.
                let file = script.name.replace(['"', '\\', '\n'], "_");
                let labels = vec![("script", file), ("version", script.hash[..12].into())];
                *sums.entry(labels).or_default() += read(&script.usage);
            }
            out.family(kind, name, help, sums)?;
        }
        Ok(())
    }

    fn encode_shards(&self, out: &mut Encoder<'_>) -> fmt::Result {
        let shards = || {
            self.shards
                .iter()
                .enumerate()
                .map(|(index, stats)| (vec![("shard", index.to_string())], stats))
        };
        for (name, help, read) in GAUGES {
            out.family(Gauge, name, help, shards().map(|(shard, stats)| (shard, read(stats))))?;
        }
        for (name, help, read) in COUNTERS {
            out.family(Counter, name, help, shards().map(|(shard, stats)| (shard, read(stats))))?;
        }
        for (name, help, read) in HISTOGRAMS {
            out.histograms(
                name,
                help,
                shards().map(|(shard, stats)| (shard, read(&stats.histograms))),
            )?;
        }
        let silences =
            shards().zip(&self.silences).map(|((shard, _), age)| (shard, age.as_secs_f64()));
        out.family(Gauge, "tickshard_silent_seconds", "The age of the shard's counts.", silences)?;
        let depths = shards().flat_map(|(shard, stats)| {
            let Depths { to_shard, to_world, to_replays } = stats.depths;
            [("to_shard", to_shard), ("to_world", to_world), ("to_replays", to_replays)].map(
                |(channel, depth)| {
                    ([shard.clone(), vec![("channel", channel.into())]].concat(), depth as f64)
                },
            )
        });
        out.family(
            Gauge,
            "tickshard_channel_depth",
            "The most messages that waited, in the last 200 ms.",
            depths,
        )?;
        let faults = shards().flat_map(|(shard, stats)| {
            stats.faults.iter().map(move |(fault, &count)| {
                let (what, reason) = fault.names();
                (
                    [shard.clone(), vec![("what", what.into()), ("reason", reason)]].concat(),
                    count as f64,
                )
            })
        });
        out.family(
            Counter,
            "tickshard_faults",
            "Streams closed, requests refused, datagrams dropped, and the like.",
            faults,
        )
    }

    fn encode_world(&self, out: &mut Encoder<'_>) -> fmt::Result {
        let by = |key, (value, count): (&str, u64)| (vec![(key, value.to_owned())], count as f64);
        let transfers = ["same_shard", "other_shard"]
            .into_iter()
            .zip(self.transfers)
            .map(|pair| by("to", pair));
        out.family(
            Counter,
            "tickshard_transfers",
            "Players handed from one instance to another.",
            transfers,
        )?;
        let results = self.results.iter().map(|(reason, &count)| {
            by("reason", (&label(reason.as_str_name(), "END_REASON_"), count))
        });
        out.family(Counter, "tickshard_results", "Rooms that have had their result.", results)?;
        let attempts = ["delivered", "failed"]
            .into_iter()
            .zip(self.deliveries)
            .map(|pair| by("outcome", pair));
        out.family(Counter, "tickshard_webhook_attempts", "Requests to the webhook.", attempts)?;
        let emitted = self.store.game_events;
        let emitted = [
            ("stored", emitted.stored),
            ("duplicate", emitted.duplicates),
            ("refused", emitted.refused),
        ];
        out.family(
            Counter,
            "tickshard_game_events",
            "Events that rules have emitted.",
            emitted.map(|pair| by("outcome", pair)),
        )?;
        let asked = [("answered", self.questions.answered), ("failed", self.questions.failed)];
        out.family(
            Counter,
            "tickshard_questions",
            "Questions that rules have asked.",
            asked.map(|pair| by("outcome", pair)),
        )?;

        let (store, flag) = (&self.store, |is_set: bool| Some(f64::from(is_set)));
        for (name, help, value) in [
            ("tickshard_draining", "1 during a drain.", flag(self.is_draining)),
            (
                "tickshard_store_failing",
                "1 while results wait in memory.",
                flag(store.health.is_failing()),
            ),
            (
                "tickshard_store_damaged",
                "1 once a read or a write has met damage.",
                flag(self.is_store_damaged),
            ),
            (
                "tickshard_store_short_of_space",
                "1 while the disk is kept for results.",
                flag(store.health == Health::ShortOfSpace),
            ),
            (
                "tickshard_store_backlog",
                "Writes that wait for the store.",
                Some(store.backlog as f64),
            ),
            (
                "tickshard_disk_free_bytes",
                "On the data folder's disk.",
                self.free_bytes.map(|bytes| bytes as f64),
            ),
            (
                "tickshard_webhook_lag_seconds",
                "The age of the oldest undelivered event.",
                self.delivery_lag.map(|lag| lag.as_secs_f64()),
            ),
            (
                "tickshard_cluster_hosts",
                "The hosts that renew their leases.",
                self.cluster.map(|cluster| cluster.hosts as f64),
            ),
            (
                "tickshard_cluster_cut_off",
                "1 while this host cannot reach the database.",
                flag(self.cluster.is_some_and(|cluster| cluster.is_cut_off)),
            ),
        ] {
            out.single(Gauge, name, help, value)?;
        }
        out.single(
            Counter,
            "tickshard_store_dropped",
            "Players' events and positions that could not wait.",
            Some(store.dropped as f64),
        )?;
        out.single(
            Counter,
            "tickshard_cluster_leases_lost",
            "How often this host's lease was taken.",
            Some(self.cluster.map_or(0, |cluster| cluster.leases_lost) as f64),
        )?;
        out.histograms(
            "tickshard_store_commit_seconds",
            "The time of each transaction.",
            [(Vec::new(), &store.commit_time)],
        )
    }
}

fn encode_process(out: &mut Encoder<'_>) -> fmt::Result {
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    let cpu = cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9;
    out.single(Counter, "process_cpu_seconds", "User and system time of all threads.", Some(cpu))?;
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = statm.split(' ').nth(1).and_then(|pages| pages.parse::<f64>().ok());
    let bytes = pages.map(|pages| pages * rustix::param::page_size() as f64);
    out.single(Gauge, "process_resident_memory_bytes", "Resident memory.", bytes)
}

struct Encoder<'a>(DescriptorEncoder<'a>);

impl Encoder<'_> {
    fn single(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        value: Option<f64>,
    ) -> fmt::Result {
        self.family(kind, name, help, value.map(|value| (Vec::new(), value)))
    }

    fn family(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, f64)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        series.into_iter().try_for_each(|(labels, value)| match kind {
            Counter => ConstCounter::new(value).encode(family.encode_family(&labels)?),
            _ => ConstGauge::new(value).encode(family.encode_family(&labels)?),
        })
    }

    fn histograms<'h>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, &'h Histogram)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Histogram)?;
        series.into_iter().try_for_each(|(labels, histogram)| {
            let edges =
                histogram.edges.iter().map(|&edge| edge as f64 / 1e6).chain([f64::INFINITY]);
            let buckets: Vec<_> = edges.zip(histogram.buckets).collect();
            let (sum, count) = (histogram.sum as f64 / 1e6, histogram.buckets.iter().sum());
            family
                .encode_family(&labels)?
                .encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
        })
    }
}
