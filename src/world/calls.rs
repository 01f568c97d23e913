//! The commands that parts of the world send themselves, as the matchmaker does to open a room.
//!
//! A single host carries them out at once. In a cluster the control plane takes each to its host, so
//! the sender works the same either way.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tickshard_proto::Time;

use super::command::{Command, CommandError, Reply};
use crate::base::timing::Timers;
use crate::messages::CallId;

/// The control plane's calls count from 1, and never reach this.
const FIRST: u64 = 1 << 63;
/// A command that is insisted on is sent again this often, for this long.
const RETRY: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(30);

pub type CallResult = Result<Reply, CommandError>;

#[derive(Default)]
pub struct Calls {
    count: u64,
    pub unsent: VecDeque<(CallId, Command)>,
    pub replies: VecDeque<(CallId, CallResult)>,
    /// Each has the time at which it was first sent.
    insisted: BTreeMap<CallId, (Time, Command)>,
    retries: Timers<CallId>,
}

impl Calls {
    pub fn is_own(call: CallId) -> bool {
        call.0 >= FIRST
    }

    pub fn next_id(&mut self) -> CallId {
        self.count += 1;
        CallId(FIRST + self.count)
    }

    /// The one reply comes later, with the id that this returns.
    pub fn send(&mut self, command: impl Into<Command>) -> CallId {
        let call = self.next_id();
        self.unsent.push_back((call, command.into()));
        call
    }

    /// Sends a command whose reply nobody waits for, and sends it again if its host is busy or away.
    pub fn insist(&mut self, now: Time, command: Command) {
        let call = self.send(command.clone());
        self.insisted.insert(call, (now, command));
    }

    /// The next reply that a part waits for.
    pub fn poll_reply(&mut self, now: Time) -> Option<(CallId, CallResult)> {
        loop {
            let (call, reply) = self.replies.pop_front()?;
            match (self.insisted.get(&call), reply) {
                (None, reply) => return Some((call, reply)),
                (Some(&(began, _)), Err(error))
                    if error.is_transient()
                        && !matches!(error, CommandError::NotStoredYet(_))
                        && now - began < PATIENCE =>
                {
                    self.retries.set(now + RETRY, call)
                }
                _ => _ = self.insisted.remove(&call),
            }
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while let Some((_, call)) = self.retries.take_due(now) {
            self.unsent.push_back((call, self.insisted[&call].1.clone()));
        }
    }
}

/// The value that a command promises.
pub fn expect<T: TryFrom<Reply>>(result: CallResult) -> Result<T, CommandError> {
    let unknown = |_| CommandError::Unanswered("another host has given an unknown reply".into());
    result?.try_into().map_err(unknown)
}
