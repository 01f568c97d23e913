//! What is known of one bot in a scene: the positions that it reported, and whom it sees.

use std::collections::VecDeque;

use tickshard_client::scene::Motion;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::{PlayerId, Time};

/// This many reports are kept for each bot, which covers thirteen seconds.
const MAX_REPORTS: usize = 64;

/// A motion at the precision that the wire has, so that what was sent can be compared with what
/// arrives.
#[derive(Clone, Copy, PartialEq)]
pub struct RoundedMotion {
    pub point: Point,
    facing: Option<Facing>,
    pub stopped: bool,
}

impl From<&Motion> for RoundedMotion {
    fn from(motion: &Motion) -> Self {
        let point = Point::round(motion.position.into()).unwrap_or_default();
        Self { point, facing: Facing::round(motion.facing), stopped: motion.stopped }
    }
}

/// A player in a bot's view.
pub struct SeenPlayer {
    pub player: PlayerId,
    pub since: Time,
    /// The number of that player's first report which the viewer has not been shown yet.
    pub next_report: usize,
    /// The last audit found this entry wrong. It is an error only if the next audit does too.
    pub is_suspect: bool,
}

#[derive(Default)]
pub struct BotRecord {
    /// Nothing is known of what the bot sees.
    pub is_light: bool,
    /// The bot's line, or `None` while it is not in a scene.
    pub line: Option<u32>,
    /// The bot has begun to log in, and does not know yet where it will stand. Others may see it
    /// first.
    pub is_arriving: bool,
    /// The bot's client has vanished, and the server keeps the player standing in the scene for a
    /// while.
    pub is_lingering: bool,
    /// When the bot last changed cell, which includes entering and leaving the scene.
    pub last_changed_cell: Time,
    /// The bot's latest reports with their times, and how many older ones have been dropped.
    pub reports: VecDeque<(RoundedMotion, Time)>,
    pub forgotten: usize,
    pub view: Vec<SeenPlayer>,
    /// When the bot's view was last full, last at least half full, and last at most half full.
    pub last_full: Time,
    pub last_half_or_more: Time,
    pub last_half_or_less: Time,
}

impl BotRecord {
    /// Adds a report, unless it says the same as the last one, which the server would not pass on.
    pub fn add_report(&mut self, now: Time, rounded: RoundedMotion) {
        if self.reports.back().is_none_or(|&(last, _)| last != rounded) {
            self.reports.push_back((rounded, now));
        }
        while self.reports.len() > MAX_REPORTS {
            self.reports.pop_front();
            self.forgotten += 1;
        }
    }

    /// Notes how full the view is now.
    pub fn note_view_size(&mut self, now: Time, cap: usize) {
        let size = self.view.len();
        self.last_full = if size >= cap { now } else { self.last_full };
        self.last_half_or_more = if size >= cap / 2 { now } else { self.last_half_or_more };
        self.last_half_or_less = if size <= cap / 2 { now } else { self.last_half_or_less };
    }

    pub fn position(&self) -> Point {
        self.reports.back().map_or(Point::default(), |(rounded, _)| rounded.point)
    }

    /// When the report with this number was sent. For one that has been dropped, the oldest kept
    /// report stands in.
    pub fn sent_at(&self, number: usize) -> Option<Time> {
        self.reports.get(number.saturating_sub(self.forgotten)).map(|&(_, at)| at)
    }

    /// Whether one of the bot's last few reports has this position. A draining server may have
    /// missed the very last.
    pub fn stood_at(&self, motion: &Motion) -> bool {
        self.reports
            .iter()
            .rev()
            .take(5)
            .any(|(rounded, _)| rounded.point == RoundedMotion::from(motion).point)
    }

    pub fn sees(&self, player: PlayerId) -> bool {
        self.view.iter().any(|entry| entry.player == player)
    }
}
