//! Playing the backend in a test of rules.

use std::collections::BTreeSet;

use serde_json::Value;
use tickshard_proto::wire::{self, backend_input::Body};

use super::exchange::{CallReply, Exchange};
use super::{BackendError, Event, Question};
use crate::json::read_data;

/// A trial of either kind of rules.
pub(crate) trait Tried {
    fn exchange(&mut self) -> &mut Exchange;
    /// The keys of the events that have been stored.
    fn stored_keys(&mut self) -> &mut BTreeSet<String>;
    fn deliver(&mut self, input: &wire::BackendInput) -> Option<CallReply>;
}

/// The store and the backend of a `Trial`. Nothing is stored or answered until the test says so,
/// and then the rules hear of it at once. In an arena, that begins the next tick.
pub struct TrialBackend<'a>(pub(crate) &'a mut dyn Tried);

impl TrialBackend<'_> {
    /// Stores the events that wait, and returns those that the backend gets. As on a server, an
    /// event whose key has been used is not among them.
    pub fn store(&mut self) -> Vec<Event> {
        let mut stored = Vec::new();
        for outgoing in Vec::from_iter(self.0.exchange().waiting().cloned()) {
            let Some(event) = outgoing.event() else { continue };
            let is_new = self.0.stored_keys().insert(event.key.clone());
            let result = if is_new { Ok(String::new()) } else { Err(BackendError::Duplicate) };
            self.deliver(outgoing.outcome(result));
            stored.extend(is_new.then_some(event));
        }
        stored
    }

    /// The questions that have no answer yet, oldest first.
    pub fn questions(&mut self) -> Vec<Question> {
        let questions = self.0.exchange().waiting().filter(|outgoing| outgoing.key.is_none());
        questions.map(|outgoing| outgoing.question()).collect()
    }

    /// Answers a question, or has it fail. It panics if the question has had its answer.
    pub fn answer(&mut self, question: &Question, answer: Result<Value, BackendError>) {
        let asked = self.0.exchange().waiting().find(|outgoing| outgoing.number == question.id.0);
        let asked = asked.expect("the question waits for its answer").clone();
        self.deliver(asked.outcome(answer.map(|answer| answer.to_string())));
    }

    /// Calls the rules, and returns their reply or their refusal.
    pub fn call(&mut self, kind: &str, data: &Value) -> Result<Value, String> {
        let call = wire::BackendCall { kind: kind.into(), data: data.to_string() };
        let reply = self.deliver(wire::BackendInput { body: Some(Body::Call(call)) });
        reply.expect("a call has a reply").map(|json| read_data(&json))
    }

    /// Replaces the settings, as a reload would.
    pub fn set_settings(&mut self, settings: &Value) {
        self.deliver(wire::BackendInput { body: Some(Body::Settings(settings.to_string())) });
    }

    fn deliver(&mut self, input: wire::BackendInput) -> Option<CallReply> {
        self.0.exchange().unsent.clear();
        self.0.deliver(&input)
    }
}
