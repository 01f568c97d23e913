//! All that a shard has to tell the world: messages, its statistics, and lines for the log.
//!
//! Every part of the shard writes here, and only the driver takes anything out.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::time::Duration;

use tickshard_proto::Time;

use super::gauge::Gauge;
use crate::base::stats::{Depths, Fault, Load, Stats};
use crate::base::timing::{Bucket, Rate};
use crate::messages::{About, Answer, BACKLOG, CallId, Notice, RulesId, ToWorld};

/// The rate at which each kind of fault is logged.
const NOTICES: Rate = Rate { per_s: 1, burst: 32 };
/// The rate at which the lines of all rules together are logged.
const RULES_LINES: Rate = Rate { per_s: 200, burst: 1000 };

pub struct Outbox {
    pub stats: Stats,
    pub gauge: Gauge,
    messages: VecDeque<ToWorld>,
    /// For each kind of fault, its rate limit and the number of lines that this has held back.
    throttles: BTreeMap<Fault, (Bucket, u64)>,
    /// The same for the lines of rules.
    rules_throttle: (Bucket, u64),
    /// A scene or a room has ticked in this turn.
    has_ticked: bool,
}

impl Outbox {
    /// The shard is full from a load of `limit`.
    pub fn new(limit: Load) -> Self {
        let stats =
            Stats { faults: Fault::ALARMING.map(|fault| (fault, 0)).into(), ..Stats::default() };
        let (messages, throttles, rules_throttle) = Default::default();
        Self {
            stats,
            gauge: Gauge::new(limit),
            messages,
            throttles,
            rules_throttle,
            has_ticked: false,
        }
    }

    pub fn send(&mut self, message: ToWorld) {
        self.messages.push_back(message);
    }

    pub fn answer(&mut self, call: CallId, answer: Answer) {
        self.send(ToWorld::Answer(call, Box::new(answer)));
    }

    pub fn messages(&mut self) -> &mut VecDeque<ToWorld> {
        &mut self.messages
    }

    /// Whether the world is so far behind that it should be given nothing that can be left out.
    pub fn is_congested(&self) -> bool {
        self.messages.len() >= BACKLOG
    }

    /// The orders of rules may fill only half of the backlog, which leaves room for logins.
    pub fn has_room_for_rules(&self) -> bool {
        self.messages.len() < BACKLOG / 2
    }

    /// Counts a fault, and has it logged unless there have been too many of its kind.
    pub fn fault(
        &mut self,
        now: Time,
        fault: Fault,
        about: impl Into<About>,
        detail: impl Display,
    ) {
        *self.stats.faults.entry(fault).or_default() += 1;
        if fault.is_routine() {
            return;
        }
        let congested = self.is_congested();
        let (bucket, suppressed) = self.throttles.entry(fault).or_default();
        if congested || !bucket.take(now, NOTICES, 1) {
            *suppressed += 1;
            return;
        }
        let (detail, suppressed) = (detail.to_string(), std::mem::take(suppressed));
        let notice = Notice { fault, detail, about: about.into(), suppressed };
        self.send(ToWorld::Notice(Box::new(notice)));
    }

    /// Has lines that rules have written logged, unless there have been too many.
    pub fn log_for_rules(&mut self, now: Time, rules: RulesId, lines: Vec<String>) {
        for line in lines {
            let has_room = self.has_room_for_rules();
            let (bucket, suppressed) = &mut self.rules_throttle;
            if has_room && bucket.take(now, RULES_LINES, 1) {
                self.messages.push_back(ToWorld::RulesLog(
                    rules,
                    Box::new((line, std::mem::take(suppressed))),
                ));
            } else {
                *suppressed += 1;
            }
        }
    }

    pub fn record_tick(&mut self, lateness: Duration) {
        self.stats.histograms.tick_lateness.record(lateness);
        self.has_ticked = true;
    }

    pub fn record_turn(&mut self, work: Duration) {
        self.stats.work += work;
        if std::mem::take(&mut self.has_ticked) {
            self.stats.histograms.tick_time.record(work);
        }
    }

    /// Samples the load, and sends the world a copy of the statistics unless it is congested.
    pub fn send_stats(&mut self, now: Time) {
        self.gauge.sample(now, self.stats.work);
        (self.stats.at, self.stats.load) = (now, self.gauge.load());
        self.stats.portion = self.gauge.portion();
        if !self.is_congested() {
            self.send(ToWorld::Stats(Box::new(self.stats.clone())));
            self.stats.depths = Depths::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_is_counted_and_a_line_says_how_many_were_not_logged() {
        let mut outbox = Outbox::new(Load::MAX);
        (0..40).for_each(|_| outbox.fault(Time::ZERO, Fault::Desync, About::default(), ""));
        outbox.fault(Time::ZERO + Duration::from_secs(1), Fault::Desync, About::default(), "");
        assert_eq!((outbox.stats.faults[&Fault::Desync], outbox.messages.len()), (41, 33));
        assert!(matches!(&outbox.messages[32], ToWorld::Notice(notice) if notice.suppressed == 8));
    }
}
