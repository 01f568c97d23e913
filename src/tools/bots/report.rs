//! Collects the figures of a run, and prints them as a table or as JSON.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde_json::{Value, json};

/// Only this many failures of each kind are described on stderr.
const DESCRIBED: u64 = 5;

#[derive(Default)]
pub struct LoadReport {
    /// Each row is a key, its value, and whether that is a count that must be zero. In JSON, a key
    /// with a dot goes into a nested object.
    rows: Vec<(&'static str, Value, bool)>,
}

impl LoadReport {
    pub fn add(&mut self, key: &'static str, value: impl Into<Value>) {
        self.rows.push((key, value.into(), false));
    }

    /// Adds a figure, rounded to a hundredth.
    pub fn add_rounded(&mut self, key: &'static str, value: f64) {
        self.add(key, (value * 100.0).round() / 100.0);
    }

    /// Adds a count that fails the run unless it is zero.
    pub fn add_check(&mut self, key: &'static str, count: u64) {
        self.rows.push((key, count.into(), true));
    }

    pub fn passed(&self) -> bool {
        self.rows.iter().all(|(_, value, check)| !check || *value == 0)
    }

    pub fn json(&self) -> Value {
        let mut json = json!({});
        for (key, value, _) in &self.rows {
            *key.split('.').fold(&mut json, |object, name| &mut object[name]) = value.clone();
        }
        json
    }

    pub fn table(&self) -> String {
        let rows = self.rows.iter().map(|(key, value, check)| {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let key = format!("{key}{}", if *check { " ✗" } else { "" });
            let verdict = if *check && *value != 0 { "  FAILED" } else { "" };
            format!("{key:<32}{text:>12}{verdict}")
        });
        rows.collect::<Vec<_>>().join("\n")
    }
}

/// A count of failures, of which the first few are described.
#[derive(Default)]
pub struct Failures {
    pub count: u64,
    pub first: Option<String>,
}

impl Failures {
    pub fn add(&mut self, what: std::fmt::Arguments<'_>) {
        self.count += 1;
        self.first.get_or_insert_with(|| what.to_string());
        if self.count <= DESCRIBED {
            tracing::error!("{what}");
        }
    }
}

/// A histogram of durations up to an hour, with three significant digits.
pub struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new_with_bounds(1, 3_600_000_000, 3).expect("the bounds are valid"))
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.saturating_record(latency.as_micros() as u64);
    }

    pub fn quantile_ms(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1000.0
    }
}
