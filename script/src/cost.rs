//! What all the rooms and scenes that run one version of a script use together. Shards add to this
//! once a tick, and anyone can read it without waiting for them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The use of one version of a script, on this host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// How many rooms and copies of scenes run it now.
    pub running: usize,
    /// The memory of their engines.
    pub memory_bytes: usize,
    /// The time of all its calls so far, including what those have asked of the server.
    pub time: Duration,
    /// How many rooms and copies it has ended by throwing or overrunning.
    pub failures: u64,
    /// The text of the first of those failures.
    pub first_failure: Option<String>,
    /// Why the first room or copy that could not take this version has kept its own.
    pub first_refusal: Option<String>,
}

#[derive(Default)]
pub struct Cost {
    running: AtomicUsize,
    memory_bytes: AtomicUsize,
    nanos: AtomicU64,
    failures: AtomicU64,
    first_failure: OnceLock<String>,
    has_refusal: AtomicBool,
    first_refusal: OnceLock<String>,
}

impl Cost {
    pub fn usage(&self) -> Usage {
        Usage {
            running: self.running.load(Relaxed),
            memory_bytes: self.memory_bytes.load(Relaxed),
            time: Duration::from_nanos(self.nanos.load(Relaxed)),
            failures: self.failures.load(Relaxed),
            first_failure: self.first_failure.get().cloned(),
            first_refusal: self.first_refusal.get().cloned(),
        }
    }

    pub fn note_refusal(&self, why: &str) {
        if !self.has_refusal.swap(true, Relaxed) {
            self.first_refusal.get_or_init(|| why.into());
        }
    }

    pub fn note_failure(&self, why: &str) {
        // Only one thread ever sets the text, so none waits for another.
        if self.failures.fetch_add(1, Relaxed) == 0 {
            self.first_failure.get_or_init(|| why.into());
        }
    }
}

/// One engine's share of a [`Cost`].
pub struct Meter {
    pub cost: Arc<Cost>,
    /// This has yet to be added.
    pub time: Duration,
    memory_bytes: usize,
}

impl Meter {
    pub fn new(cost: Arc<Cost>) -> Self {
        cost.running.fetch_add(1, Relaxed);
        Self { cost, time: Duration::ZERO, memory_bytes: 0 }
    }

    pub fn report(&mut self, memory_bytes: usize) {
        self.cost.nanos.fetch_add(std::mem::take(&mut self.time).as_nanos() as u64, Relaxed);
        let before = std::mem::replace(&mut self.memory_bytes, memory_bytes);
        self.cost.memory_bytes.fetch_add(memory_bytes.wrapping_sub(before), Relaxed);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.report(0);
        self.cost.running.fetch_sub(1, Relaxed);
    }
}
