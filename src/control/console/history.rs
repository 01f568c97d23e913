//! The last ten minutes of each shard's load, so that a console has a past as soon as it is opened.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::watch;

use crate::base::stats::Stats;
use crate::control::api::Api;

const SAMPLES: usize = 600;

/// One a second, oldest first.
pub type History = VecDeque<Sample>;

#[derive(Clone, Serialize)]
pub struct Sample {
    /// Counts the samples, from 1.
    pub second: u64,
    shards: Vec<Load>,
}

#[derive(Clone, Serialize)]
struct Load {
    /// The share of the time that it worked.
    busy: f32,
    players: u64,
    rooms: u64,
    seats: u64,
    late_ms: f32,
    bytes_out: u64,
}

pub async fn record(api: Api, history: watch::Sender<History>) {
    let mut before: Vec<Stats> = Vec::new();
    for second in 1.. {
        if let Ok(now) = api.ask(|world, _| world.stats().cloned().collect::<Vec<_>>()).await {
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

fn load(then: &Stats, now: &Stats) -> Load {
    let seconds = (now.at - then.at).as_secs_f32().max(0.1);
    let sent = |stats: &Stats| stats.stream_bytes_out + stats.link_bytes_out;
    Load {
        busy: ((now.work - then.work).as_secs_f32() / seconds * 1e3).round() / 1e3,
        players: now.players,
        rooms: now.rooms,
        seats: now.seats,
        late_ms: now.histograms.tick_lateness.p99_since(&then.histograms.tick_lateness) as f32
            / 1e3,
        bytes_out: ((sent(now) - sent(then)) as f32 / seconds) as u64,
    }
}
