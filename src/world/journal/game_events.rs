//! The events that rules have emitted, until the rules have heard what became of them.
//!
//! An event that has been taken waits for as long as the store fails. So its rules hear either that
//! it is stored, or that it never will be.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_proto::wire::BackendInput;
use tickshard_rules::backend::BackendError;

use super::writes::{GameEvent, Outcome};
use crate::messages::RulesAddress;

/// The most that can wait for the store, by their number and by their bytes.
const MOST_WAITING: usize = 200_000;
const MOST_BYTES: usize = 128 << 20;
/// A batch stops taking events once it has this much, so that no result waits long behind it.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct GameEventCounts {
    pub stored: u64,
    pub duplicates: u64,
    pub refused: u64,
}

#[derive(Default)]
pub struct GameEvents {
    /// Each has its time since 1970.
    waiting: VecDeque<(Duration, GameEvent)>,
    waiting_bytes: usize,
    /// What the rules have yet to be told. Outcomes that follow each other for the same rules are
    /// one entry, so that a burst of events is one order for the shard.
    outcomes: VecDeque<(RulesAddress, Vec<BackendInput>)>,
    pub counts: GameEventCounts,
}

impl GameEvents {
    pub fn count(&self) -> usize {
        self.waiting.len()
    }

    pub fn push(&mut self, at: Duration, event: GameEvent) {
        if self.waiting.len() >= MOST_WAITING || self.waiting_bytes >= MOST_BYTES {
            return self.tell(&event, Err(BackendError::Overloaded));
        }
        self.waiting_bytes += event.content.bytes();
        self.waiting.push_back((at, event));
    }

    /// Takes up to `most` of the oldest events for a batch.
    pub fn take(&mut self, most: usize) -> Vec<(Duration, GameEvent)> {
        let (mut taken, before) = (Vec::new(), self.waiting_bytes);
        while taken.len() < most
            && before - self.waiting_bytes < BATCH_BYTES
            && let Some((at, event)) = self.waiting.pop_front()
        {
            self.waiting_bytes -= event.content.bytes();
            taken.push((at, event));
        }
        taken
    }

    /// Takes back an event of a batch that has failed.
    pub fn put_back(&mut self, at: Duration, event: GameEvent) {
        self.waiting_bytes += event.content.bytes();
        self.waiting.push_front((at, event));
    }

    pub fn settle(&mut self, event: &GameEvent, outcome: &Outcome) {
        let result = match outcome {
            Outcome::Stored => Ok(String::new()),
            Outcome::Taken | Outcome::Duplicate(_) => Err(BackendError::Duplicate),
            Outcome::Failed(why) | Outcome::InDoubt(why) => Err(BackendError::Failed(why.clone())),
        };
        self.tell(event, result);
    }

    /// Gives up all that wait.
    pub fn settle_all(&mut self, outcome: &Outcome) {
        self.waiting_bytes = 0;
        std::mem::take(&mut self.waiting).iter().for_each(|(_, event)| self.settle(event, outcome));
    }

    pub fn poll_outcomes(&mut self) -> Option<(RulesAddress, Vec<BackendInput>)> {
        self.outcomes.pop_front()
    }

    fn tell(&mut self, event: &GameEvent, result: Result<String, BackendError>) {
        *match result {
            Ok(_) => &mut self.counts.stored,
            Err(BackendError::Duplicate) => &mut self.counts.duplicates,
            Err(_) => &mut self.counts.refused,
        } += 1;
        let outcome = event.content.outcome(result);
        match self.outcomes.back_mut().filter(|(last, _)| *last == event.emitter) {
            Some((_, outcomes)) => outcomes.push(outcome),
            None => self.outcomes.push_back((event.emitter, vec![outcome])),
        }
    }
}
