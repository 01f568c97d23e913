//! Keeps a game that reports on every drawn frame within the server's rate.

use std::time::Duration;

use tickshard_proto::wire::Report;

use crate::Time;

/// Half of what a server allows by default. A second's worth can be saved up.
const SPACING: Duration = Duration::from_micros(16_667);
const SAVED: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Reports {
    now: Time,
    /// When those so far would all have gone, had they been evenly spaced.
    paced_until: Time,
    /// The newest, if it came too soon.
    pub held: Option<Report>,
}

impl Reports {
    /// Holds `report` in place of the one before, which it returns if that was a stop that others must still see.
    pub fn hold(&mut self, report: Report) -> Option<Report> {
        let moves = !report.stopped;
        self.held.replace(report).filter(|older| older.stopped && moves)
    }

    /// The held one, if the rate allows it.
    pub fn take_due(&mut self, now: Option<Time>) -> Option<Report> {
        self.now = now.unwrap_or(self.now);
        let report = self.held.take_if(|_| self.paced_until - self.now < SAVED)?;
        self.paced_until = self.paced_until.max(self.now) + SPACING;
        Some(report)
    }
}
