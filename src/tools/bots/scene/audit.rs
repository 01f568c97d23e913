//! The view rules that take time to break, checked once a second against what the bots reported.
//!
//! Views lag behind reports, so a rule counts as broken only where nothing that bears on it has
//! changed for the whole grace.

use std::collections::BTreeMap;

use tickshard_proto::Time;

use super::ledger::{GRACE, Ledger, Record};

impl Ledger {
    pub fn audit(&mut self, now: Time) {
        let mut settled: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for bot in 0..self.records.len() {
            self.note_size(now, bot);
            self.audit_sights(now, bot);
            let record = &self.records[bot];
            if let Some(line) = record.line.filter(|_| now - record.stirred > GRACE) {
                settled.entry((line, self.cell(record.position()))).or_default().push(bot);
            }
        }
        let reach = self.grid.map_or(0, |(_, reach)| reach);
        for (&(line, [x, z]), bots) in &settled {
            let cells =
                (x - reach..=x + reach).flat_map(|x| (z - reach..=z + reach).map(move |z| [x, z]));
            let in_range = cells.filter_map(|cell| settled.get(&(line, cell))).flatten();
            for &bot in bots {
                self.audit_company(now, bot, in_range.clone().copied());
            }
        }
    }

    /// Everyone in view is there, in range, looking back, and up to date.
    fn audit_sights(&mut self, now: Time, bot: usize) {
        let margin = self.grid.map_or(0, |(size, _)| size / 10);
        for slot in 0..self.records[bot].view.len() {
            let seen = &self.records[bot].view[slot];
            let player = seen.player;
            let Some(index) = self.bot(player).filter(|_| now - seen.since > GRACE) else {
                continue;
            };
            let other = &self.records[index];
            let problem = if other.lingers {
                None
            } else if other.line.is_none() {
                Some("who has gone")
            } else if !self.in_range(bot, index, margin) {
                Some("who is out of range")
            } else if !other.sees(self.player(bot)) {
                Some("who does not see it")
            } else if other.sent_at(seen.unheard).is_some_and(|sent| now - sent > GRACE) {
                Some("where it stood seconds ago")
            } else {
                None
            };
            let was_suspect =
                std::mem::replace(&mut self.records[bot].view[slot].suspect, problem.is_some());
            if let Some(problem) = problem.filter(|_| was_suspect) {
                self.errors.add(format_args!("bot {bot} still sees {player}, {problem}"));
            }
        }
    }

    /// Nobody is left alone in a crowd.
    fn audit_company(&mut self, now: Time, bot: usize, mut in_range: impl Iterator<Item = usize>) {
        let long_ago = |time: Time| now - time > GRACE;
        let record = &self.records[bot];
        if !long_ago(record.last_full) {
            return;
        }
        let could_swap = |host: &Record| {
            let mut steady = host.view.iter().filter(|seen| long_ago(seen.since));
            steady.any(|seen| {
                self.bot(seen.player).is_some_and(|it| long_ago(self.records[it].last_half_or_less))
            })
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
    use std::time::Duration;

    use tickshard_client::scene::{Interest, Motion};
    use tickshard_proto::PlayerId;

    use super::*;

    fn at(seconds: u64) -> Time {
        Time::ZERO + Duration::from_secs(seconds)
    }

    fn spot(x: f32) -> Motion {
        Motion::moving([x, 0.0, 0.0], 0.0)
    }

    /// Bots at these x in 5×5 cells of 30, where each of `sights` is one bot seeing another.
    fn scene(cap: usize, xs: &[f32], sights: &[(usize, usize)]) -> Ledger {
        let mut ledger = Ledger::new(PlayerId(0), xs.len());
        (0..xs.len()).for_each(|bot| ledger.placed(at(0), bot, 1, Interest::Whole, &spot(xs[bot])));
        (ledger.grid, ledger.cap) = (Some((3000, 2)), cap);
        for &(bot, other) in sights {
            ledger.appeared(at(0), bot, PlayerId(other as u64), &spot(xs[other]));
        }
        ledger
    }

    fn errors(mut ledger: Ledger) -> u64 {
        ledger.audit(at(10));
        ledger.audit(at(11));
        ledger.errors.count
    }

    fn pair() -> Ledger {
        scene(30, &[1.0, 2.0], &[(0, 1), (1, 0)])
    }

    #[test]
    fn views_that_keep_the_rules_raise_nothing() {
        assert_eq!(errors(pair()), 0);
        assert_eq!(errors(scene(30, &[1.0, 200.0], &[])), 0);
        assert_eq!(errors(scene(30, &[1.0, 92.0], &[(0, 1), (1, 0)])), 0);
    }

    #[test]
    fn each_broken_rule_is_counted() {
        let triangle = [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)];
        assert!(errors(scene(1, &[1.0, 2.0], &[(0, 1)])) > 0, "not mutual");
        assert!(errors(scene(1, &[1.0, 2.0, 3.0], &triangle)) > 0, "over the cap");
        assert!(errors(scene(30, &[10.0, 95.0], &[(0, 1), (1, 0)])) > 0, "out of range");
        assert!(errors(scene(30, &[1.0, 2.0], &[])) > 0, "both have free slots");
        assert!(errors(scene(2, &[1.0, 2.0, 3.0, 4.0], &triangle)) > 0, "alone among full views");

        let mut dropped = pair();
        dropped.left(at(5), 0, PlayerId(1));
        assert_eq!(dropped.errors.count, 1, "left while in range");

        let mut ghost = pair();
        ghost.gone(at(1), 1);
        assert!(errors(ghost) > 0, "a ghost");
    }

    #[test]
    fn each_wrong_move_is_counted() {
        let after_a_stop = || {
            let mut ledger = pair();
            ledger.reported(at(1), 1, &Motion::stopped([3.0, 0.0, 0.0], 0.0));
            ledger.reported(at(2), 1, &spot(4.0));
            ledger
        };
        assert!(errors(after_a_stop()) > 0, "stale");
        for (x, what) in [(9.0, "never reported"), (4.0, "skips the stop")] {
            let mut ledger = after_a_stop();
            ledger.moved(0, PlayerId(1), &spot(x));
            assert_eq!(ledger.errors.count, 1, "{what}");
        }
    }
}
