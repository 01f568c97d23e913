//! What the benchmarks of a server process share.
#![allow(dead_code, reason = "each benchmark uses a part")]

#[path = "../../tests/sockets/served.rs"]
mod process;

use std::collections::BTreeMap;

use serde_json::Value;

pub use process::*;

impl Served {
    /// How long its threads whose names begin so have run.
    pub fn cpu_seconds(&self, prefix: &str) -> f64 {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let seconds = |task: std::fs::DirEntry| {
            let read = |file| std::fs::read_to_string(task.path().join(file)).ok();
            let nanos: f64 = read("schedstat")?.split(' ').next()?.parse().ok()?;
            read("comm")?.starts_with(prefix).then_some(nanos / 1e9)
        };
        tasks.filter_map(seconds).sum()
    }

    /// By edge in microseconds, the ticks that were at most so late.
    pub fn late_ticks(&self) -> BTreeMap<u64, f64> {
        let bucket = |line: &str| {
            let (edge, _) =
                line.strip_prefix("tickshard_tick_late_seconds_bucket{le=\"")?.split_once('"')?;
            Some(((edge.parse::<f64>().ok()? * 1e6) as u64, line.rsplit(' ').next()?.parse().ok()?))
        };
        self.request("GET", "/metrics", &[], "").1.lines().filter_map(bucket).collect()
    }

    /// How late 99% of the ticks have been at most, in microseconds, since `late_ticks` gave `before`.
    pub fn late_p99_since(&self, before: &BTreeMap<u64, f64>) -> u64 {
        let since = |(edge, count)| (edge, count - before[&edge]);
        let ticks = Vec::from_iter(self.late_ticks().into_iter().map(since));
        ticks.iter().find(|(_, count)| *count >= 0.99 * ticks[ticks.len() - 1].1).unwrap().0
    }
}

/// A config whose one scene has no NPCs, with these further keys.
pub fn plain_scene(keys: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'\n{keys}"))
        .unwrap();
    file
}

/// The report of `tickshard load`, and whether its checks passed.
pub fn load(args: &str) -> (Value, bool) {
    let output = tickshard(&format!("load {args} --json")).output().unwrap();
    if !output.status.success() {
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
    }
    (serde_json::from_slice(&output.stdout).expect("a report"), output.status.success())
}

pub fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

/// Keeps this thread off core 0, and with it the bots that it starts.
pub fn leave_first_core() {
    let mut others = rustix::thread::sched_getaffinity(None).unwrap();
    others.unset(0);
    rustix::thread::sched_setaffinity(None, &others).unwrap();
}

/// The least, the median and the most of some runs, by their `figure`.
pub fn spread<T: Copy>(runs: impl Iterator<Item = T>, figure: impl Fn(T) -> f64) -> [T; 3] {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by(|&left, &right| figure(left).total_cmp(&figure(right)));
    [0, runs.len() / 2, runs.len() - 1].map(|index| runs[index])
}
