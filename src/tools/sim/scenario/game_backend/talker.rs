//! The part of a scene's or an arena's rules that emits and asks at random, and writes what it hears
//! in a ledger. Nothing that it does depends on the ledger, so a replay runs the same.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::rules::backend::{BackendError, Event, Question};

/// All rules draw some of their keys from this many, so that events collide.
const SHARED_KEYS: u32 = 20;

#[derive(Default)]
pub struct Ledger {
    /// The rules that are running, by name.
    pub running: BTreeMap<String, RunningRules>,
    /// The events that rules have been told are stored, until they are looked for in the store.
    pub told_stored: Vec<Event>,
    pub outcomes: u64,
    pub problem: Option<String>,
}

#[derive(Default)]
pub struct RunningRules {
    /// The numbers of the events and questions that have no outcome yet.
    pub waiting: BTreeSet<u64>,
    pub settings_version: u64,
}

#[derive(Clone, Default)]
pub struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().expect("no holder of the lock panics")
    }
}

/// What the rules are to pass to `emit` if there is a key, and otherwise to `ask`.
pub struct Remark {
    pub key: Option<String>,
    pub data: Value,
}

pub struct Talker {
    name: String,
    ledger: SharedLedger,
    random: Rng,
    last_number: u64,
    /// A count of all that it has heard. Each remark has it, so a replay that lacks an input differs.
    heard: u64,
}

impl Talker {
    pub fn new(name: String, seed: u32, settings: &Value, ledger: SharedLedger) -> Self {
        let random = Rng::with_seed(seed.into());
        let mut talker = Self { name, ledger, random, last_number: 0, heard: 0 };
        talker.settings_changed(settings);
        talker
    }

    pub fn next_remark(&mut self) -> Remark {
        self.last_number += 1;
        self.with_entry(|entry, number| _ = entry.waiting.insert(number));
        let key = match self.random.u32(..4) {
            0 => Some(format!("{} {}", self.name, self.last_number)),
            1 => Some(format!("shared {}", self.random.u32(..SHARED_KEYS))),
            _ => None,
        };
        let data = json!({ "from": self.name, "number": self.last_number, "heard": self.heard });
        Remark { key, data }
    }

    pub fn stored(&mut self, event: &Event) {
        self.settle(&event.data, true);
        self.ledger.lock().told_stored.push(event.clone());
    }

    pub fn not_stored(&mut self, event: &Event, why: BackendError) {
        self.settle(&event.data, why == BackendError::Duplicate && event.key.starts_with("shared"));
    }

    pub fn answered(&mut self, question: &Question, answer: Result<Value, BackendError>) {
        self.settle(&question.data, answer.ok().is_none_or(|answer| answer == question.data));
    }

    /// Replies with what it is given.
    pub fn called(&mut self, data: &Value) -> Result<Value, String> {
        self.heard += 1;
        Ok(data.clone())
    }

    pub fn settings_changed(&mut self, settings: &Value) {
        let version = settings["version"].as_u64().unwrap_or_default();
        self.heard += version;
        self.with_entry(|entry, _| entry.settings_version = version);
    }

    fn settle(&mut self, remark: &Value, is_right: bool) {
        self.heard += 1;
        let number = remark["number"].as_u64().unwrap_or_default();
        let was_waiting = self.with_entry(|entry, _| entry.waiting.remove(&number));
        let mut ledger = self.ledger.lock();
        ledger.outcomes += 1;
        if !was_waiting || !is_right {
            ledger.problem = Some(format!("rules heard a wrong or a second outcome of {remark}"));
        }
    }

    fn with_entry<T>(&self, change: impl FnOnce(&mut RunningRules, u64) -> T) -> T {
        change(self.ledger.lock().running.entry(self.name.clone()).or_default(), self.last_number)
    }
}

impl Drop for Talker {
    fn drop(&mut self) {
        self.ledger.lock().running.remove(&self.name);
    }
}
