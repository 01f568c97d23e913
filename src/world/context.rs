//! What every part of the world works with: the time, chance, and the queues of what the world
//! puts out. A part gets it as an argument, and keeps all its other state to itself.

use std::collections::VecDeque;
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::Time;

use super::calls::{CallResult, Calls};
use super::command::{Caller, CommandError, Reply};
use super::journal::{Journal, Outcome, Waiter, Write};
use super::shards::Shards;
use crate::base::entropy::Entropy;
use crate::config::Config;
use crate::messages::{CallId, ToShard};

const RANDOM_BITS: u32 = 20;

pub struct Context {
    pub now: Time,
    /// The wall clock, for tickets and for what is stored. No time-out goes by it.
    pub since_1970: Duration,
    pub entropy: Entropy,
    pub shards: Shards,
    pub journal: Journal,
    pub calls: Calls,
    /// These are for the control plane.
    pub replies: VecDeque<(CallId, CallResult)>,
    /// The replies that wait for the store.
    held_replies: AHashMap<CallId, Reply>,
}

impl Context {
    pub fn new(config: &Config, shards: usize, entropy: Entropy) -> Self {
        Self {
            now: Time::ZERO,
            since_1970: Duration::ZERO,
            entropy,
            shards: Shards::new(shards, config.limits.load()),
            journal: Journal::new(config.storage.events.clone()),
            calls: Calls::default(),
            replies: VecDeque::new(),
            held_replies: AHashMap::new(),
        }
    }

    pub fn store(&mut self, write: Write) {
        self.journal.push(self.since_1970, write);
    }

    /// Stores a write, and has `waiter` told when it is stored or first fails.
    pub fn store_for(&mut self, write: Write, waiter: Waiter) {
        self.journal.push_for(self.since_1970, write, waiter);
    }

    /// Answers a command. A scene's rules hear only of a refusal.
    pub fn reply(&mut self, caller: Caller, reply: Result<Reply, CommandError>) {
        match (caller, reply) {
            (Caller::Api(call), reply) => self.answer(call, reply),
            (Caller::Rules(_), Ok(_)) => {}
            (Caller::Rules(origin), Err(error)) => {
                let order = ToShard::OrderRefused(origin.instance, origin.order, error.into());
                self.shards.send(origin.shard, order);
            }
        }
    }

    /// Answers a command once the store has everything that the command changed.
    pub fn reply_when_stored(&mut self, caller: Caller) {
        if let Caller::Api(call) = caller {
            self.hold_reply(call, Reply::Done(()));
        }
    }

    /// Gives a call this reply once the store has all that has been written so far.
    pub fn hold_reply(&mut self, call: CallId, reply: Reply) {
        self.held_replies.insert(call, reply);
        self.store_for(Write::Nothing, Waiter::Call(call));
    }

    /// Sends a reply that was held, or says why the store has not taken what it tells of.
    pub fn release_reply(&mut self, call: CallId, outcome: Outcome) {
        let reply = self.held_replies.remove(&call).expect("a reply is released once");
        let reply = match outcome {
            Outcome::Failed(why) | Outcome::InDoubt(why) => Err(CommandError::NotStoredYet(why)),
            _ => Ok(reply),
        };
        self.answer(call, reply);
    }

    pub fn answer(&mut self, call: CallId, reply: CallResult) {
        let replies = if Calls::is_own(call) { &mut self.calls.replies } else { &mut self.replies };
        replies.push_back((call, reply));
    }

    /// An id that is the milliseconds since 1970, followed by random bits, and is above `last`. So
    /// ids are in the order of creation, fit a signed 64-bit column, and differ between servers.
    pub fn id_after(&mut self, last: u64) -> u64 {
        let random = u64::from_le_bytes(self.entropy.bytes()) >> (u64::BITS - RANDOM_BITS);
        ((self.since_1970.as_millis() as u64) << RANDOM_BITS | random).max(last + 1)
    }
}
