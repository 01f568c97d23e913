//! What waits for an arena's next tick from the backend, the store and the config.
//!
//! It needs no bound of its own. It keeps only the newest settings, and each outcome is that of an
//! event or a question, of which the rules can have only so many open.

use std::collections::VecDeque;

use prost::Message;
use tickshard_proto::wire::{BackendInput, backend_input::Body};

/// A tick stops taking inputs once it has this much, so that they fit the log's memory.
const BYTES_A_TICK: usize = 128 * 1024;

#[derive(Default)]
pub struct Inbox {
    settings: Option<BackendInput>,
    outcomes: VecDeque<BackendInput>,
}

impl Inbox {
    pub fn push(&mut self, input: BackendInput) {
        match input.body {
            Some(Body::Settings(_)) => self.settings = Some(input),
            _ => self.outcomes.push_back(input),
        }
    }

    pub fn take_for_tick(&mut self) -> Vec<BackendInput> {
        let (mut due, mut bytes) = (Vec::from_iter(self.settings.take()), 0);
        while bytes < BYTES_A_TICK
            && let Some(outcome) = self.outcomes.pop_front()
        {
            bytes += outcome.encoded_len();
            due.push(outcome);
        }
        due
    }
}
