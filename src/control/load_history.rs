//! The last ten minutes of each shard's load, so that the console's charts are full as soon as
//! it is opened.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::watch;

use super::local::LocalHost;
use crate::base::stats::Stats;
use crate::world::Status;

const SAMPLES: usize = 600;

/// There is one sample a second, oldest first.
pub type LoadHistory = VecDeque<Sample>;

#[derive(Clone, Serialize)]
pub struct Sample {
    /// Counts the samples, from 1.
    pub second: u64,
    shards: Vec<ShardSample>,
}

#[derive(Clone, Serialize)]
struct ShardSample {
    /// The share of the time for which the shard worked.
    busy: f32,
    players: u64,
    rooms: u64,
    seats: u64,
    late_ms: f32,
    bytes_out: u64,
}

pub async fn record(local: LocalHost, history: watch::Sender<LoadHistory>) {
    let mut before: Vec<Stats> = Vec::new();
    for second in 1.. {
        if let Ok(Status { shards: now, .. }) = local.status().await {
            before.resize_with(now.len(), Stats::default);
            let shards = before.iter().zip(&now).map(|(then, now)| load(then, now)).collect();
            history.send_modify(|history| {
                history.drain(..history.len().saturating_sub(SAMPLES - 1));
                history.push_back(Sample { second, shards });
            });
            before = now;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn load(then: &Stats, now: &Stats) -> ShardSample {
    let seconds = (now.at - then.at).as_secs_f32().max(0.1);
    let sent = |stats: &Stats| stats.stream_bytes_out + stats.link_bytes_out;
    ShardSample {
        busy: ((now.work - then.work).as_secs_f32() / seconds * 1e3).round() / 1e3,
        players: now.players,
        rooms: now.rooms,
        seats: now.seats,
        late_ms: now.histograms.tick_lateness.p99_since(&then.histograms.tick_lateness) as f32
            / 1e3,
        bytes_out: ((sent(now) - sent(then)) as f32 / seconds) as u64,
    }
}
