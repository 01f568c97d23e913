//! What a shard has to tell the world: releases and results, its counts, and lines for the log.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;

use tickshard_proto::Time;

use super::gauge::Gauge;
use crate::base::stats::{Fault, Stats};
use crate::base::timing::{Bucket, Rate};
use crate::messages::{About, Asker, BACKLOG, Notice, ToWorld};

/// Log lines for each kind of fault.
const NOTICES: Rate = Rate { per_s: 1, burst: 32 };

pub struct Outbox {
    pub messages: VecDeque<ToWorld>,
    pub stats: Stats,
    pub gauge: Gauge,
    /// With the number of lines that each has held back.
    throttles: BTreeMap<Fault, (Bucket, u64)>,
}

impl Outbox {
    pub fn new(gauge: Gauge) -> Self {
        let stats =
            Stats { faults: Fault::ALARMING.map(|fault| (fault, 0)).into(), ..Stats::default() };
        Self { messages: VecDeque::new(), stats, gauge, throttles: BTreeMap::new() }
    }

    pub fn send(&mut self, message: ToWorld) {
        self.messages.push_back(message);
    }

    pub fn answer<T: Send + 'static>(&mut self, asker: Asker<T>, answer: Option<T>) {
        self.send(ToWorld::Answer(Box::new(|| asker(answer))));
    }

    /// Whether the world is so far behind that it should be given nothing that can be left out.
    pub fn is_congested(&self) -> bool {
        self.messages.len() >= BACKLOG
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
        self.send(ToWorld::Notice(Box::new(Notice {
            fault,
            detail,
            about: about.into(),
            suppressed,
        })));
    }
}
