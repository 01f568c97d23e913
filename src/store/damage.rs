//! Telling the operator of a store that is damaged or cannot be read, which else only the API's callers would learn.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Error, lock};

/// A backend that polls meets the same failure many times a second.
const LOG_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Damage {
    is_found: AtomicBool,
    read_logged_at: Mutex<Option<Instant>>,
}

impl Damage {
    pub fn is_found(&self) -> bool {
        self.is_found.load(Relaxed)
    }

    /// Takes note of any error of the store.
    pub fn note(&self, error: &Error) {
        if matches!(error, Error::Damaged(_)) && !self.is_found.swap(true, Relaxed) {
            tracing::error!(%error, "the server is not ready; repair or restore its store, and restart it");
        }
    }

    pub fn note_read(&self, error: &Error) {
        self.note(error);
        let mut logged_at = lock(&self.read_logged_at);
        if logged_at.is_none_or(|at| at.elapsed() >= LOG_EVERY) {
            *logged_at = Some(Instant::now());
            tracing::warn!(%error, "a read of the store has failed");
        }
    }
}
