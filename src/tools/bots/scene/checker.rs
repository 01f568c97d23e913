//! Checks what each bot sees against what the other bots reported. Some rules are checked as each
//! event comes, and the others by an audit once a second.
//!
//! Views lag behind reports. So the audit counts a rule as broken only if nothing that bears on it
//! has changed for the whole of `GRACE`.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_client::scene::{Interest, Motion};
use tickshard_proto::moves::{Point, hundredths};
use tickshard_proto::{PlayerId, Time};

use super::record::{BotRecord, RoundedMotion, SeenPlayer};
use crate::tools::bots::report::Failures;

/// The view rules allow a second's lag. Another second is added for the round trip.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ViewChecker {
    first_player: PlayerId,
    /// The size of a cell in hundredths, and the reach in cells. It is `None` where everyone sees
    /// everyone.
    grid: Option<(i32, i32)>,
    /// The radius of a quadtree scene. `grid` then has cells so small that all bots within reach
    /// are surely within the radius.
    radius: Option<i32>,
    cap: usize,
    pub records: Vec<BotRecord>,
    /// When a bot lost sight of a player who was in range. That is right only if a redirect follows,
    /// since a server that is emptied sends its players away one by one.
    lost_sight: Vec<(Time, usize, PlayerId)>,
    pub errors: Failures,
    pub max_view: usize,
}

impl ViewChecker {
    pub fn new(first_player: PlayerId, bots: usize) -> Self {
        let records = (0..bots).map(|_| BotRecord::default()).collect();
        Self { first_player, cap: usize::MAX, records, ..Self::default() }
    }

    pub fn player(&self, bot: usize) -> PlayerId {
        PlayerId(self.first_player.0 + bot as u64)
    }

    /// The index of a player's bot, or `None` if the player is not one of the bots.
    pub fn bot(&self, player: PlayerId) -> Option<usize> {
        let bot = player.0.wrapping_sub(self.first_player.0) as usize;
        (bot < self.records.len()).then_some(bot)
    }

    fn cell(&self, point: Point) -> [i32; 2] {
        self.grid.map_or([0; 2], |(size, _)| [point.x.div_euclid(size), point.z.div_euclid(size)])
    }

    /// Whether two bots are in range, given that each may be `margin` away from where it last
    /// reported.
    fn in_range(&self, a: usize, b: usize, margin: i32) -> bool {
        let (a, b) = (&self.records[a], &self.records[b]);
        if let Some(radius) = self.radius.filter(|_| margin > 0) {
            return a.line == b.line
                && a.position().distance_squared(b.position())
                    <= i64::from(radius + radius / 10 + margin).pow(2);
        }
        let cell =
            |bot: &BotRecord, by| self.cell(bot.position().plus(Point { x: by, y: 0, z: by }));
        let reach = self.grid.map_or(0, |(_, reach)| reach);
        let within =
            |a, b| (0..2).all(|axis| cell(a, -margin)[axis] - cell(b, margin)[axis] <= reach);
        a.line == b.line && within(a, b) && within(b, a)
    }

    pub fn on_logging_in(&mut self, bot: usize) {
        self.records[bot].is_arriving = true;
    }

    pub fn on_placed(&mut self, now: Time, bot: usize, line: u32, interest: Interest, at: &Motion) {
        (self.grid, self.radius, self.cap) = match interest {
            Interest::Grid { cell_size, reach, view_cap, .. } => {
                (Some((hundredths(cell_size).max(1), reach as i32)), None, view_cap)
            }
            Interest::Radius { radius, view_cap, .. } => {
                // Two bots in adjacent cells are at most 2√2 cell sizes apart.
                (Some((hundredths(radius / 2.83).max(1), 1)), Some(hundredths(radius)), view_cap)
            }
            _ => (None, None, usize::MAX),
        };
        let record = &mut self.records[bot];
        (record.line, record.is_arriving, record.is_lingering, record.last_changed_cell) =
            (Some(line), false, false, now);
        record.reports.push_back((at.into(), now));
    }

    pub fn on_gone(&mut self, now: Time, bot: usize) {
        let record = &mut self.records[bot];
        (record.line, record.is_lingering, record.last_changed_cell) = (None, false, now);
        record.view.clear();
    }

    pub fn on_vanished(&mut self, now: Time, bot: usize) {
        self.on_gone(now, bot);
        self.records[bot].is_lingering = true;
    }

    pub fn on_redirected(&mut self, now: Time, bot: usize) {
        self.lost_sight.retain(|&(at, viewer, _)| viewer != bot || now - at > GRACE);
        self.on_vanished(now, bot);
        self.on_logging_in(bot);
    }

    pub fn on_reported(&mut self, now: Time, bot: usize, motion: &Motion) {
        let rounded = RoundedMotion::from(motion);
        let changed_cell = self.cell(rounded.point) != self.cell(self.records[bot].position());
        let record = &mut self.records[bot];
        if changed_cell {
            record.last_changed_cell = now;
        }
        record.add_report(now, rounded);
    }

    pub fn on_appeared(&mut self, now: Time, bot: usize, player: PlayerId, motion: &Motion) {
        let mut next_report = 0;
        if let Some(other) = self.bot(player).map(|other| &self.records[other]) {
            let found = other.reports.iter().rposition(|&(rounded, _)| rounded == motion.into());
            // Such a bot appears where the server has put it, which it has not reported.
            let is_unknown = other.is_arriving || other.is_lingering;
            let index = if is_unknown { Some(other.reports.len()) } else { found };
            next_report = other.forgotten + index.map_or(0, |index| index + 1);
            if index.is_none() {
                self.errors.add(format_args!("bot {bot} saw {player} appear where it never was"));
            }
        }
        if self.records[bot].sees(player) || player == self.player(bot) {
            self.errors.add(format_args!("bot {bot} saw {player} appear a second time"));
        }
        self.records[bot].note_view_size(now, self.cap);
        let entry = SeenPlayer { player, since: now, next_report, is_suspect: false };
        self.records[bot].view.push(entry);
        self.records[bot].note_view_size(now, self.cap);
        let size = self.records[bot].view.len();
        self.max_view = self.max_view.max(size);
        if size > self.cap {
            self.errors.add(format_args!("bot {bot} sees {size}, which is over the cap"));
        }
    }

    /// Checks a move that `bot` was shown, and returns when the other bot reported it.
    pub fn on_moved(&mut self, bot: usize, player: PlayerId, motion: &Motion) -> Option<Time> {
        let (other, rounded) = (&self.records[self.bot(player)?], RoundedMotion::from(motion));
        let slot = self.records[bot].view.iter().position(|entry| entry.player == player);
        let slot = slot.filter(|_| !other.is_lingering)?;
        let start = self.records[bot].view[slot].next_report.saturating_sub(other.forgotten);
        let unshown = || other.reports.iter().skip(start);
        let found = unshown().enumerate().find(|(_, (reported, _))| *reported == rounded);
        let Some((skipped, &(_, sent))) = found else {
            self.errors
                .add(format_args!("bot {bot} saw {player} move where it had not, or back in time"));
            return None;
        };
        if !rounded.stopped && unshown().take(skipped).any(|(rounded, _)| rounded.stopped) {
            self.errors.add(format_args!("bot {bot} missed a stop of {player}"));
        }
        self.records[bot].view[slot].next_report = other.forgotten + start + skipped + 1;
        Some(sent)
    }

    pub fn on_left(&mut self, now: Time, bot: usize, player: PlayerId) {
        self.records[bot].note_view_size(now, self.cap);
        self.records[bot].view.retain(|entry| entry.player != player);
        self.records[bot].note_view_size(now, self.cap);
        let Some(other) = self.bot(player) else { return };
        self.records[other].note_view_size(now, self.cap);
        // Only a full view swaps one player for another, and neither view has lately been even half
        // full.
        let is_steady = |record: &BotRecord| {
            record.line.is_some()
                && !record.is_light
                && now - record.last_changed_cell.max(record.last_half_or_more) > GRACE
        };
        if [bot, other].iter().all(|&index| is_steady(&self.records[index]))
            && self.in_range(bot, other, 0)
        {
            self.lost_sight.push((now, bot, player));
        }
    }

    pub fn finish(&mut self) {
        for (_, bot, player) in self.lost_sight.drain(..) {
            self.errors
                .add(format_args!("bot {bot} lost sight of {player}, who is still in range"));
        }
    }

    pub fn audit(&mut self, now: Time) {
        let mut settled: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for bot in 0..self.records.len() {
            if self.records[bot].is_light {
                continue;
            }
            self.records[bot].note_view_size(now, self.cap);
            self.audit_entries(now, bot);
            let record = &self.records[bot];
            if let Some(line) = record.line.filter(|_| now - record.last_changed_cell > GRACE) {
                settled.entry((line, self.cell(record.position()))).or_default().push(bot);
            }
        }
        let reach = self.grid.map_or(0, |(_, reach)| reach);
        for (&(line, [x, z]), bots) in &settled {
            let cells =
                (x - reach..=x + reach).flat_map(|x| (z - reach..=z + reach).map(move |z| [x, z]));
            let in_range = cells.filter_map(|cell| settled.get(&(line, cell))).flatten();
            for &bot in bots {
                self.audit_missing(now, bot, in_range.clone().copied());
            }
        }
    }

    /// Checks that each player in a bot's view is still there, is in range, sees the bot too, and
    /// is shown at a recent position.
    fn audit_entries(&mut self, now: Time, bot: usize) {
        let margin = self.grid.map_or(0, |(size, _)| size / 10);
        for slot in 0..self.records[bot].view.len() {
            let entry = &self.records[bot].view[slot];
            let player = entry.player;
            let Some(index) = self.bot(player).filter(|_| now - entry.since > GRACE) else {
                continue;
            };
            let other = &self.records[index];
            let problem = if other.is_lingering {
                None
            } else if other.line.is_none() {
                Some("who has gone")
            } else if !self.in_range(bot, index, margin) {
                Some("who is out of range")
            } else if !other.is_light && !other.sees(self.player(bot)) {
                Some("who does not see it")
            } else if other.sent_at(entry.next_report).is_some_and(|sent| now - sent > GRACE) {
                Some("where it stood seconds ago")
            } else {
                None
            };
            let was_suspect =
                std::mem::replace(&mut self.records[bot].view[slot].is_suspect, problem.is_some());
            if let Some(problem) = problem.filter(|_| was_suspect) {
                self.errors.add(format_args!("bot {bot} still sees {player}, {problem}"));
            }
        }
    }

    /// Checks that a bot with a free slot sees everyone whom it could see. That includes a bot
    /// whose view is full, if this one's is under half full and the other could swap someone out
    /// for it.
    fn audit_missing(&mut self, now: Time, bot: usize, mut in_range: impl Iterator<Item = usize>) {
        let long_ago = |time: Time| now - time > GRACE;
        let record = &self.records[bot];
        if !long_ago(record.last_full) {
            return;
        }
        let could_swap = |host: &BotRecord| {
            let steady = host.view.iter().filter(|entry| long_ago(entry.since));
            let mut bots = steady.filter_map(|entry| self.bot(entry.player));
            bots.any(|bot| long_ago(self.records[bot].last_half_or_less))
        };
        let missed = in_range.find(|&index| {
            let other = &self.records[index];
            let owed = long_ago(other.last_full)
                || long_ago(record.last_half_or_more) && could_swap(other);
            owed && index != bot && !record.sees(self.player(index))
        });
        if let Some(other) = missed {
            let size = record.view.len();
            self.errors.add(format_args!("bot {bot} sees only {size}, and could see bot {other}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Time {
        Time::ZERO + Duration::from_secs(seconds)
    }

    fn moving(x: f32) -> Motion {
        Motion::moving([x, 0.0, 0.0], 0.0)
    }

    /// Puts bots at these values of x, in cells of 30 with a reach of 2. In each of `pairs`, the
    /// first bot sees the second.
    fn scene(cap: usize, xs: &[f32], pairs: &[(usize, usize)]) -> ViewChecker {
        let mut checker = ViewChecker::new(PlayerId(0), xs.len());
        (0..xs.len())
            .for_each(|bot| checker.on_placed(at(0), bot, 1, Interest::Whole, &moving(xs[bot])));
        (checker.grid, checker.cap) = (Some((3000, 2)), cap);
        for &(bot, other) in pairs {
            checker.on_appeared(at(0), bot, PlayerId(other as u64), &moving(xs[other]));
        }
        checker
    }

    fn audit_errors(mut checker: ViewChecker) -> u64 {
        checker.audit(at(10));
        checker.audit(at(11));
        checker.errors.count
    }

    fn pair() -> ViewChecker {
        scene(30, &[1.0, 2.0], &[(0, 1), (1, 0)])
    }

    #[test]
    fn views_that_keep_the_rules_raise_nothing() {
        assert_eq!(audit_errors(pair()), 0);
        assert_eq!(audit_errors(scene(30, &[1.0, 200.0], &[])), 0);
        assert_eq!(audit_errors(scene(30, &[1.0, 92.0], &[(0, 1), (1, 0)])), 0);
    }

    #[test]
    fn each_broken_rule_is_counted() {
        let triangle = [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)];
        assert!(audit_errors(scene(1, &[1.0, 2.0], &[(0, 1)])) > 0, "not mutual");
        assert!(audit_errors(scene(1, &[1.0, 2.0, 3.0], &triangle)) > 0, "over the cap");
        assert!(audit_errors(scene(30, &[10.0, 95.0], &[(0, 1), (1, 0)])) > 0, "out of range");
        assert!(audit_errors(scene(30, &[1.0, 2.0], &[])) > 0, "both have free slots");
        assert!(
            audit_errors(scene(2, &[1.0, 2.0, 3.0, 4.0], &triangle)) > 0,
            "alone among full views"
        );

        let mut dropped = pair();
        dropped.on_left(at(5), 0, PlayerId(1));
        dropped.on_left(at(5), 1, PlayerId(0));
        dropped.on_redirected(at(5), 1);
        dropped.finish();
        assert_eq!(dropped.errors.count, 1, "left while in range");

        let mut ghost = pair();
        ghost.on_gone(at(1), 1);
        assert!(audit_errors(ghost) > 0, "a ghost");
    }

    #[test]
    fn each_wrong_move_is_counted() {
        let after_a_stop = || {
            let mut checker = pair();
            checker.on_reported(at(1), 1, &Motion::stopped([3.0, 0.0, 0.0], 0.0));
            checker.on_reported(at(2), 1, &moving(4.0));
            checker
        };
        assert!(audit_errors(after_a_stop()) > 0, "stale");
        for (x, what) in [(9.0, "never reported"), (4.0, "skips the stop")] {
            let mut checker = after_a_stop();
            checker.on_moved(0, PlayerId(1), &moving(x));
            assert_eq!(checker.errors.count, 1, "{what}");
        }
    }
}
