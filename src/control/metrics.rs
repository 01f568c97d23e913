//! `GET /metrics`: the shards' latest counts, and the process's own.

use std::fmt;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rustix::time::{ClockId, clock_gettime};

use super::problem::Problem;
use super::{Api, Facts};
use crate::stats::{LATE_EDGES_US, Stats};

type Reading = (&'static str, &'static str, fn(&Stats) -> u64);

const GAUGES: [Reading; 4] = [
    ("tickshard_streams", "Open streams, logged in or not.", |it| it.streams),
    ("tickshard_players", "Players in scenes.", |it| it.players),
    ("tickshard_scenes", "Open lines of scenes.", |it| it.scenes),
    ("tickshard_rooms", "Rooms that have not ended.", |it| it.rooms),
];
const COUNTERS: [Reading; 4] = [
    ("tickshard_stream_received_bytes", "TCP payload read.", |it| it.stream_bytes_in),
    ("tickshard_stream_sent_bytes", "TCP payload written.", |it| it.stream_bytes_out),
    ("tickshard_link_received_bytes", "UDP payload read.", |it| it.link_bytes_in),
    ("tickshard_link_sent_bytes", "UDP payload written.", |it| it.link_bytes_out),
];

pub async fn scrape(State(api): State<Api>) -> Result<impl IntoResponse, Problem> {
    let (shards, transfers) =
        api.ask(|world, _| (world.stats().cloned().collect(), world.transfers)).await?;
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Snapshot { facts: api.facts, shards, transfers }));
    let mut body = String::new();
    text::encode(&mut body, &registry).expect("a String grows as needed");
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        body,
    ))
}

#[derive(Debug)]
struct Snapshot {
    facts: Facts,
    shards: Vec<Stats>,
    transfers: [u64; 2],
}

impl Collector for Snapshot {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let shards = || {
            self.shards.iter().enumerate().map(|(it, stats)| ([("shard", it.to_string())], stats))
        };
        let build = [("version", env!("CARGO_PKG_VERSION")), ("io", self.facts.io.name())];
        out.encode_descriptor("tickshard", "This server.", None, MetricType::Info)?
            .encode_info(&build)?;

        for (name, help, read) in GAUGES {
            let mut family = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (labels, stats) in shards() {
                ConstGauge::new(read(stats) as i64).encode(family.encode_family(&labels)?)?;
            }
        }
        for (name, help, read) in COUNTERS {
            let mut family = out.encode_descriptor(name, help, None, MetricType::Counter)?;
            for (labels, stats) in shards() {
                ConstCounter::new(read(stats)).encode(family.encode_family(&labels)?)?;
            }
        }

        let help = "Players handed from one instance to another.";
        let mut family =
            out.encode_descriptor("tickshard_transfers", help, None, MetricType::Counter)?;
        for (to, count) in ["same_shard", "other_shard"].into_iter().zip(self.transfers) {
            ConstCounter::new(count).encode(family.encode_family(&[("to", to)])?)?;
        }

        let help = "Streams closed, requests refused, datagrams dropped and accepts failed.";
        let mut family =
            out.encode_descriptor("tickshard_faults", help, None, MetricType::Counter)?;
        for ([shard], stats) in shards() {
            for (fault, &count) in &stats.faults {
                let (what, reason) = fault.names();
                let labels = [shard.clone(), ("what", what.into()), ("reason", reason)];
                ConstCounter::new(count).encode(family.encode_family(&labels)?)?;
            }
        }

        let (name, help) =
            ("tickshard_tick_late_seconds", "How long after their time ticks began.");
        let mut family = out.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (labels, Stats { tick_lateness: late, .. }) in shards() {
            let edges = LATE_EDGES_US.iter().map(|&edge| edge as f64 / 1e6).chain([f64::INFINITY]);
            let buckets: Vec<_> = edges.zip(late.buckets).collect();
            let (sum, count) = (late.sum.as_secs_f64(), late.buckets.iter().sum());
            family
                .encode_family(&labels)?
                .encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
        }
        encode_process(&mut out)
    }
}

fn encode_process(out: &mut DescriptorEncoder<'_>) -> fmt::Result {
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    let (name, help) = ("process_cpu_seconds", "User and system time of all threads.");
    ConstCounter::new(cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9)
        .encode(out.encode_descriptor(name, help, None, MetricType::Counter)?)?;

    let statm = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let Some(Ok(pages)) = statm.split(' ').nth(1).map(str::parse::<i64>) else { return Ok(()) };
    let (name, help) = ("process_resident_memory_bytes", "Resident memory.");
    ConstGauge::new(pages * rustix::param::page_size() as i64).encode(out.encode_descriptor(
        name,
        help,
        None,
        MetricType::Gauge,
    )?)
}
