//! Reads the figures that a run reports from the text of the server's `/metrics`.

use std::collections::BTreeMap;

/// The server's metrics at one moment, summed over all hosts.
#[derive(Default)]
pub struct ServerMetrics {
    pub shards: u64,
    pub io: String,
    pub is_cluster: bool,
    pub cpu_seconds: f64,
    pub rss_bytes: f64,
    pub players: f64,
    pub transfers_across: f64,
    /// A cumulative histogram: for each upper edge in microseconds, how many ticks were at most
    /// that late.
    late_ticks: BTreeMap<u64, f64>,
}

impl ServerMetrics {
    /// Sums the series in `text`, which may hold the pages of several hosts.
    pub fn parse(text: &str) -> Self {
        let mut metrics = Self::default();
        for (series, value) in text.lines().filter_map(|line| line.rsplit_once(' ')) {
            let Ok(value) = value.parse::<f64>() else { continue };
            let label = |name: &str| series.split_once(&format!("{name}=\""))?.1.split('"').next();
            match series.split('{').next().unwrap_or_default() {
                "tickshard_info" => metrics.io = label("io").unwrap_or_default().into(),
                "tickshard_cluster_hosts" => metrics.is_cluster = true,
                "tickshard_streams" => metrics.shards += 1,
                "tickshard_players" => metrics.players += value,
                "tickshard_transfers_total" if label("to") == Some("other_shard") => {
                    metrics.transfers_across += value
                }
                "process_cpu_seconds_total" => metrics.cpu_seconds += value,
                "process_resident_memory_bytes" => metrics.rss_bytes += value,
                "tickshard_tick_late_seconds_bucket" => {
                    let edge = label("le").and_then(|le| le.parse().ok()).unwrap_or(f64::MAX);
                    *metrics.late_ticks.entry((edge * 1e6).round() as u64).or_default() += value;
                }
                _ => {}
            }
        }
        metrics
    }

    /// The 99th percentile of how late the ticks since `before` were, or `None` if there were none.
    /// It is the upper edge of the histogram's bucket, and so never too low.
    pub fn tick_late_p99_ms(&self, before: &Self) -> Option<f64> {
        let since =
            |edge: &u64| self.late_ticks[edge] - before.late_ticks.get(edge).unwrap_or(&0.0);
        let all = Some(since(self.late_ticks.keys().last()?)).filter(|&all| all > 0.0)?;
        let edge = self.late_ticks.keys().find(|edge| since(edge) >= 0.99 * all)?;
        Some(*edge as f64 / 1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_of_all_shards_and_hosts_are_summed() {
        let metrics = ServerMetrics::parse(
            r#"# HELP tickshard_players Players in scenes.
tickshard_info{version="0.1.0",io="epoll"} 1
tickshard_streams{shard="0"} 9
tickshard_streams{shard="1"} 9
tickshard_players{shard="0"} 3
tickshard_players{shard="1"} 4
tickshard_transfers_total{to="same_shard"} 5
tickshard_transfers_total{to="other_shard"} 6"#,
        );
        assert_eq!((metrics.shards, &*metrics.io, metrics.is_cluster), (2, "epoll", false));
        assert_eq!((metrics.players, metrics.transfers_across), (7.0, 6.0));
    }

    #[test]
    fn the_percentile_is_of_the_ticks_between_two_readings() {
        let reading = |counts: [u32; 3]| {
            let bucket = |(edge, count)| {
                format!("tickshard_tick_late_seconds_bucket{{le=\"{edge}\"}} {count}\n")
            };
            ServerMetrics::parse(&String::from_iter(
                ["0.001", "0.004", "+Inf"].into_iter().zip(counts).map(bucket),
            ))
        };
        let before = reading([0, 0, 50]);
        assert_eq!(reading([90, 99, 150]).tick_late_p99_ms(&before), Some(4.0));
        assert_eq!(before.tick_late_p99_ms(&before), None);
    }
}
