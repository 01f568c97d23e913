//! One scene's or one arena's end of the exchange with the backend: its settings, and the events
//! and questions whose outcomes it has yet to hear.
//!
//! All of this follows from what the rules do and from the inputs that they are given, in order.
//! So an arena that has those inputs in its log comes to the same state in a replay.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickshard_proto::wire::{self, BackendFailure, backend_input::Body};

use super::{BackendError, DATA_BYTES, Event, NAME_BYTES, Question, QuestionId};
use crate::json::{read_data, write_data};

const MOST_EVENTS: usize = 10_000;
const MOST_QUESTIONS: usize = 256;
/// The most that the waiting events and questions may have in them together.
const MOST_BYTES: usize = 4 << 20;
/// The backend is given this much of the text with which rules refuse a call or a newcomer.
pub const REFUSAL_CHARS: usize = 200;

/// What rules that have no `called` say to every call.
pub(crate) const NO_CALLS: &str = "these rules take no calls, since they have no `called`";

/// An event or a question, on its way out.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outgoing {
    /// Its outcome names it by this.
    pub number: u64,
    /// What the rules say that it is.
    pub kind: String,
    /// Only an event has a key.
    pub key: Option<String>,
    /// JSON, or empty for null.
    pub data: String,
}

impl Outgoing {
    /// What it counts for against a limit on memory.
    pub fn bytes(&self) -> usize {
        self.kind.len() + self.key.as_ref().map_or(0, String::len) + self.data.len()
    }

    /// The input that tells the rules that it was stored, or answered with this JSON, or not.
    pub fn outcome(&self, result: Result<String, BackendError>) -> wire::BackendInput {
        let mut outcome = wire::BackendOutcome { number: self.number, ..Default::default() };
        match result {
            Ok(data) => outcome.data = data,
            Err(BackendError::Overloaded) => outcome.set_failure(BackendFailure::Overloaded),
            Err(BackendError::Duplicate) => outcome.set_failure(BackendFailure::Duplicate),
            Err(BackendError::TimedOut) => outcome.set_failure(BackendFailure::TimedOut),
            Err(other) => {
                outcome.set_failure(BackendFailure::Other);
                outcome.detail = other.to_string();
            }
        }
        wire::BackendInput { body: Some(Body::Outcome(outcome)) }
    }

    pub(super) fn event(&self) -> Option<Event> {
        Some(Event { key: self.key.clone()?, kind: self.kind.clone(), data: read_data(&self.data) })
    }

    pub(super) fn question(&self) -> Question {
        Question {
            id: QuestionId(self.number),
            kind: self.kind.clone(),
            data: read_data(&self.data),
        }
    }
}

/// The rules' reply to a call as JSON, which is empty for null, or the text of their refusal.
pub type CallReply = Result<String, String>;

/// An input, as the call into the rules that it leads to.
pub(crate) enum Callback {
    Stored(Event),
    NotStored(Event, BackendError),
    Answered(Question, Result<Value, BackendError>),
    Called(String, Value),
    SettingsChanged,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Exchange {
    #[serde(with = "crate::json::as_text")]
    pub settings: Value,
    last_number: u64,
    waiting: BTreeMap<u64, Arc<Outgoing>>,
    waiting_questions: usize,
    waiting_bytes: usize,
    /// What the server has yet to take, oldest first.
    pub unsent: Vec<Arc<Outgoing>>,
    /// A checksum of all that the rules have sent, or `None` before the first.
    pub digest: Option<u32>,
}

impl Exchange {
    pub fn new(settings: Value) -> Self {
        let (last_number, waiting, waiting_questions, waiting_bytes, unsent, digest) =
            Default::default();
        Self { settings, last_number, waiting, waiting_questions, waiting_bytes, unsent, digest }
    }

    pub fn emit(&mut self, kind: &str, key: &str, data: &Value) -> Result<(), BackendError> {
        if self.waiting.len() - self.waiting_questions >= MOST_EVENTS {
            return Err(BackendError::Overloaded);
        }
        self.send(kind, Some(key), data).map(drop)
    }

    pub fn ask(&mut self, kind: &str, data: &Value) -> Result<QuestionId, BackendError> {
        if self.waiting_questions >= MOST_QUESTIONS {
            return Err(BackendError::Overloaded);
        }
        let number = self.send(kind, None, data)?;
        self.waiting_questions += 1;
        Ok(QuestionId(number))
    }

    /// Returns `None` for an outcome that nothing waits for, so the rules hear of none twice.
    pub fn receive(&mut self, input: &wire::BackendInput) -> Option<Callback> {
        Some(match input.body.as_ref()? {
            Body::Outcome(outcome) => self.settle(outcome)?,
            Body::Call(call) => Callback::Called(call.kind.clone(), read_data(&call.data)),
            Body::Settings(json) => {
                self.settings = read_data(json);
                Callback::SettingsChanged
            }
        })
    }

    /// The events and the questions that have no outcome yet, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = &Arc<Outgoing>> {
        self.waiting.values()
    }

    fn send(&mut self, kind: &str, key: Option<&str>, data: &Value) -> Result<u64, BackendError> {
        if ![kind].into_iter().chain(key).all(|name| (1..=NAME_BYTES).contains(&name.len())) {
            return Err(BackendError::BadName);
        }
        let data = write_data(data, DATA_BYTES).map_err(BackendError::BadData)?;
        let number = self.last_number + 1;
        let outgoing = Outgoing { number, kind: kind.into(), key: key.map(String::from), data };
        if self.waiting_bytes + outgoing.bytes() > MOST_BYTES {
            return Err(BackendError::Overloaded);
        }
        let mut digest = crc32fast::Hasher::new_with_initial(self.digest.unwrap_or_default());
        for text in [kind, key.unwrap_or_default(), &outgoing.data] {
            digest.update(text.as_bytes());
        }
        (self.last_number, self.digest) = (number, Some(digest.finalize()));
        self.waiting_bytes += outgoing.bytes();
        let outgoing = Arc::new(outgoing);
        self.waiting.insert(number, outgoing.clone());
        self.unsent.push(outgoing);
        Ok(number)
    }

    fn settle(&mut self, outcome: &wire::BackendOutcome) -> Option<Callback> {
        let outgoing = self.waiting.remove(&outcome.number)?;
        self.waiting_bytes -= outgoing.bytes();
        Some(match (outgoing.event(), BackendError::of(outcome)) {
            (Some(event), None) => Callback::Stored(event),
            (Some(event), Some(error)) => Callback::NotStored(event, error),
            (None, error) => {
                self.waiting_questions -= 1;
                let answer = error.map_or_else(|| Ok(read_data(&outcome.data)), Err);
                Callback::Answered(outgoing.question(), answer)
            }
        })
    }
}

impl Default for Exchange {
    fn default() -> Self {
        Self::new(Value::Object(Default::default()))
    }
}

/// Brings what the rules' `called` has returned within the limits.
pub(crate) fn call_reply(returned: Result<Value, String>) -> CallReply {
    let reply = returned.map_err(|why| why.chars().take(REFUSAL_CHARS).collect::<String>())?;
    write_data(&reply, DATA_BYTES).map_err(|error| format!("their reply cannot be sent: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_outcome_is_heard_once_and_makes_room_for_another_question() {
        let mut exchange = Exchange::default();
        (0..MOST_QUESTIONS).for_each(|_| _ = exchange.ask("gold", &json!(7)).unwrap());
        assert_eq!(exchange.ask("gold", &json!(7)), Err(BackendError::Overloaded));
        assert_eq!(exchange.emit("drop", "1", &json!(7)), Ok(()));

        let answer = exchange.unsent[0].outcome(Ok("12".into()));
        let Some(Callback::Answered(question, gold)) = exchange.receive(&answer) else { panic!() };
        assert_eq!((question.id, question.data, gold), (QuestionId(1), json!(7), Ok(json!(12))));
        assert!(exchange.receive(&answer).is_none());
        assert!(exchange.ask("gold", &json!(7)).is_ok());
    }

    #[test]
    fn what_is_over_a_limit_is_refused_and_leaves_nothing_waiting() {
        let (mut exchange, large) = (Exchange::default(), json!("x".repeat(DATA_BYTES - 100)));
        assert_eq!(exchange.emit("drop", "", &json!(1)), Err(BackendError::BadName));
        assert_eq!(exchange.ask(&"k".repeat(201), &json!(1)), Err(BackendError::BadName));
        let too_large = exchange.emit("drop", "1", &json!([large, large]));
        assert!(matches!(too_large, Err(BackendError::BadData(_))));
        assert_eq!((exchange.unsent.len(), exchange.digest), (0, None));

        let taken = (0..100).filter(|_| exchange.emit("drop", "1", &large).is_ok()).count();
        assert_eq!(taken, MOST_BYTES / DATA_BYTES);
    }
}
