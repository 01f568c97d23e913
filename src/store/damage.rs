//! Tells the operator that the store is damaged or cannot be read. Without these log lines, only
//! the callers of the API would learn of it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::base::store_error::{StoreError, StoreErrorKind};
use crate::base::sync::lock;

/// Failed reads are logged this seldom, because a backend that polls meets the same failure many
/// times a second.
const LOG_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct DamageMonitor {
    is_found: AtomicBool,
    read_logged_at: Mutex<Option<Instant>>,
}

impl DamageMonitor {
    pub fn is_found(&self) -> bool {
        self.is_found.load(Relaxed)
    }

    /// Takes any error of the store, and logs the first that shows damage.
    pub fn note(&self, error: &StoreError) {
        if error.kind() == StoreErrorKind::Damaged && !self.is_found.swap(true, Relaxed) {
            tracing::error!(%error, "the server is not ready; repair or restore its store, and restart it");
        }
    }

    pub fn note_failed_read(&self, error: &StoreError) {
        self.note(error);
        let mut logged_at = lock(&self.read_logged_at);
        if logged_at.is_none_or(|at| at.elapsed() >= LOG_EVERY) {
            *logged_at = Some(Instant::now());
            tracing::warn!(%error, "a read of the store has failed");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_damage_marks_the_store_as_damaged_and_the_mark_stays() {
        let monitor = DamageMonitor::default();
        let found = [StoreErrorKind::DiskFull, StoreErrorKind::Damaged, StoreErrorKind::Other].map(
            |kind| {
                monitor.note_failed_read(&StoreError::new(kind, "a test"));
                monitor.is_found()
            },
        );
        assert_eq!(found, [false, true, true]);
    }
}
