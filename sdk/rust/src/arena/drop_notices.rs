//! Makes sure that the game hears of each run of dropped commands once. The room reports a run
//! twice: in its log, and in the status beside its snapshots, which may arrive first.

use std::collections::BTreeSet;

/// A run of dropped commands is identified by the number of its first command.
#[derive(Default)]
pub(super) struct DropNotices {
    newest: Option<u64>,
    /// The runs that a status has reported and the log has not yet.
    awaiting_log: BTreeSet<u64>,
}

impl DropNotices {
    /// Notes a run that a status reports, and returns whether it is new to the game.
    pub fn on_status(&mut self, first: u64) -> bool {
        let is_new = self.newest < Some(first);
        if is_new {
            self.newest = Some(first);
            self.awaiting_log.insert(first);
        }
        is_new
    }

    /// Notes a run that the log reports, and returns whether it is new to the game.
    pub fn on_log_event(&mut self, first: u64) -> bool {
        self.newest = self.newest.max(Some(first));
        !self.awaiting_log.remove(&first)
    }
}
