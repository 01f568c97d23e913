//! Telling the game of dropped commands once. The room names them beside its snapshots, which may come first,
//! and in its log.

use std::collections::BTreeSet;

/// Each run of dropped commands goes by the number of its first.
#[derive(Default)]
pub(super) struct Drops {
    newest: Option<u64>,
    /// The game knows of these, and the log has yet to bring them.
    ahead: BTreeSet<u64>,
}

impl Drops {
    /// Whether a run that a status names is news.
    pub fn hear_early(&mut self, first: u64) -> bool {
        let is_news = self.newest < Some(first);
        if is_news {
            self.newest = Some(first);
            self.ahead.insert(first);
        }
        is_news
    }

    /// Whether a run that the log names is news.
    pub fn hear_in_order(&mut self, first: u64) -> bool {
        self.newest = self.newest.max(Some(first));
        !self.ahead.remove(&first)
    }
}
