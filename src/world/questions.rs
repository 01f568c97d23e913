//! The questions that rules have asked the backend. Each is sent at most once, and its rules hear
//! of it exactly once: with its answer, or with a failure by the time-out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_rules::backend::BackendError;
use tickshard_rules::engine::Outgoing;

use super::context::Context;
use crate::base::timing::{Bucket, Rate};
use crate::config::Webhook;
use crate::messages::{RulesAddress, RulesId, ToShard};

/// The most questions that the backend has at once.
const MOST_UNDER_WAY: usize = 64;
/// The most that can be without an outcome, by their number and by their bytes.
const MOST_OPEN: usize = 10_000;
const MOST_BYTES: usize = 64 << 20;
/// The rate at which failures are logged.
const WARNINGS: Rate = Rate { per_s: 1, burst: 8 };

/// Counts a host's questions in the order of their asking, which is also that of their deadlines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct QuestionKey(pub u64);

/// A question to post to the backend. `World::handle_answer` has to be told what came of it.
pub struct QuestionToSend {
    pub key: QuestionKey,
    pub rules: RulesId,
    pub question: Arc<Outgoing>,
    pub time_left: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct QuestionCounts {
    pub answered: u64,
    pub failed: u64,
}

struct OpenQuestion {
    asker: RulesAddress,
    question: Arc<Outgoing>,
    deadline: Time,
}

#[derive(Default)]
pub struct Questions {
    /// This is `None` if the config has no address for questions.
    timeout: Option<Duration>,
    open: BTreeMap<QuestionKey, OpenQuestion>,
    open_bytes: usize,
    last_asked: QuestionKey,
    last_sent: QuestionKey,
    /// A question counts here until the backend is done with it, even if it has timed out.
    under_way: BTreeSet<QuestionKey>,
    counts: QuestionCounts,
    warnings: Bucket,
}

impl Questions {
    pub fn new(webhook: &Webhook) -> Self {
        Self { timeout: webhook.ask_url.as_ref().map(|_| webhook.ask_timeout), ..Self::default() }
    }

    pub fn ask(&mut self, cx: &mut Context, asker: RulesAddress, question: Arc<Outgoing>) {
        let Some(timeout) = self.timeout else {
            let error = BackendError::Failed("the server has no `webhook.ask_url`".into());
            return self.tell(cx, asker, &question, Err(error));
        };
        if self.open.len() >= MOST_OPEN || self.open_bytes >= MOST_BYTES {
            return self.tell(cx, asker, &question, Err(BackendError::Overloaded));
        }
        self.last_asked.0 += 1;
        self.open_bytes += question.bytes();
        self.open
            .insert(self.last_asked, OpenQuestion { asker, question, deadline: cx.now + timeout });
    }

    pub fn poll(&mut self, now: Time) -> Option<QuestionToSend> {
        if self.under_way.len() >= MOST_UNDER_WAY {
            return None;
        }
        let mut unsent = self.open.range(QuestionKey(self.last_sent.0 + 1)..);
        let (&key, open) = unsent.find(|(_, open)| now < open.deadline)?;
        self.last_sent = key;
        self.under_way.insert(key);
        let (rules, question) = (open.asker.rules, open.question.clone());
        Some(QuestionToSend { key, rules, question, time_left: open.deadline - now })
    }

    /// An answer that is late, or is not the first, goes no further.
    pub fn handle_answer(
        &mut self,
        cx: &mut Context,
        key: QuestionKey,
        answer: Result<String, BackendError>,
    ) {
        self.handle_timeout(cx);
        self.under_way.remove(&key);
        self.settle(cx, key, answer);
    }

    pub fn handle_timeout(&mut self, cx: &mut Context) {
        while let Some((&key, _)) =
            self.open.first_key_value().filter(|(_, open)| open.deadline <= cx.now)
        {
            self.settle(cx, key, Err(BackendError::TimedOut));
        }
    }

    /// When the next question times out.
    pub fn due(&self) -> Option<Time> {
        self.open.first_key_value().map(|(_, open)| open.deadline)
    }

    pub fn counts(&self) -> QuestionCounts {
        self.counts
    }

    fn settle(&mut self, cx: &mut Context, key: QuestionKey, answer: Result<String, BackendError>) {
        if let Some(OpenQuestion { asker, question, .. }) = self.open.remove(&key) {
            self.open_bytes -= question.bytes();
            self.tell(cx, asker, &question, answer);
        }
    }

    fn tell(
        &mut self,
        cx: &mut Context,
        asker: RulesAddress,
        question: &Outgoing,
        answer: Result<String, BackendError>,
    ) {
        self.counts.answered += u64::from(answer.is_ok());
        self.counts.failed += u64::from(answer.is_err());
        if let Err(error) = &answer
            && self.warnings.take(cx.now, WARNINGS, 1)
        {
            tracing::warn!(kind = question.kind, %error, "a question of the rules has no answer");
        }
        let outcome = vec![question.outcome(answer)];
        cx.shards.send(asker.shard, ToShard::FromBackend(asker.rules, outcome));
    }
}
