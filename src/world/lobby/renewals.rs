//! Tells the matchmaker which entries of this host's players are still wanted, and which are not.

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_proto::{EntryId, Time};

use crate::messages::CallId;
use crate::world::calls::{CallResult, expect};
use crate::world::command::{MatchCommand, Renewal, Renewed};
use crate::world::context::Context;

/// Renewals are gathered for this long. A withdrawal goes at once.
const PERIOD: Duration = Duration::from_secs(1);
/// The most entries of each kind in one call.
const MOST: usize = 8192;

#[derive(Default)]
pub struct Renewals {
    renewed: BTreeSet<EntryId>,
    /// These stay until the matchmaker has confirmed them.
    withdrawn: BTreeSet<EntryId>,
    under_way: Option<(CallId, Renewal)>,
    last_sent: Time,
    has_failed: bool,
}

impl Renewals {
    pub fn renew(&mut self, id: EntryId) {
        self.renewed.insert(id);
    }

    pub fn withdraw(&mut self, id: EntryId) {
        self.withdrawn.insert(id);
    }

    pub fn is_withdrawing(&self, id: EntryId) -> bool {
        self.withdrawn.contains(&id)
    }

    pub fn due(&self) -> Option<Time> {
        let is_urgent = !self.withdrawn.is_empty() || self.renewed.len() >= MOST;
        match self.under_way {
            None if is_urgent && !self.has_failed => Some(Time::ZERO),
            None if is_urgent || !self.renewed.is_empty() => Some(self.last_sent + PERIOD),
            _ => None,
        }
    }

    pub fn flush(&mut self, cx: &mut Context) {
        if self.due().is_some_and(|due| due <= cx.now) {
            let renewal = Renewal {
                renewed: std::iter::from_fn(|| self.renewed.pop_first()).take(MOST).collect(),
                withdrawn: self.withdrawn.iter().copied().take(MOST).collect(),
            };
            self.under_way = Some((cx.calls.send(MatchCommand::Renew(renewal.clone())), renewal));
            self.last_sent = cx.now;
        }
    }

    /// Returns `None` for a call that has failed, or is another's.
    pub fn handle_reply(&mut self, now: Time, call: CallId, reply: CallResult) -> Option<Renewed> {
        let (_, sent) = self.under_way.take_if(|(own, _)| *own == call)?;
        let renewed = expect(reply).ok();
        self.has_failed = renewed.is_none();
        if self.has_failed {
            self.renewed.extend(sent.renewed);
            self.last_sent = now;
        } else {
            sent.withdrawn.iter().for_each(|id| _ = self.withdrawn.remove(id));
        }
        renewed
    }
}
