//! Posting a question of the rules to `webhook.ask_url`, and reading the answer.

use serde::Serialize;
use serde_json::Value;
use tickshard_rules::backend::{BackendError, DATA_BYTES};
use tickshard_rules::engine::write_data;
use utoipa::ToSchema;

use super::signed::SignedPoster;
use crate::config::Webhook;
use crate::runtime::since_1970;
use crate::store::records::{GameEventData, timestamp};
use crate::world::QuestionToSend;

const IDLE_CONNECTIONS: usize = 64;
/// An answer may be this large with its spaces and escapes.
const BODY_BYTES: u64 = 8 * DATA_BYTES as u64;

/// A question of the rules. It has the form of an event, and is not stored.
#[derive(Serialize, ToSchema)]
pub struct Question {
    id: String,
    /// `game.question`.
    r#type: &'static str,
    #[schema(format = DateTime)]
    timestamp: String,
    data: GameEventData,
}

pub struct Asker(SignedPoster);

impl Asker {
    /// `None` if the config has no address.
    pub fn new(webhook: &Webhook) -> Option<Self> {
        Some(Self(SignedPoster::new(webhook.ask_url.clone()?, webhook, IDLE_CONNECTIONS)))
    }

    /// Blocks for at most the question's time, and returns the answer as rules take it.
    pub fn ask(&self, asked: &QuestionToSend) -> Result<String, BackendError> {
        let question = Question {
            id: format!("ask_{:032x}", fastrand::u128(..)),
            r#type: "game.question",
            timestamp: timestamp(since_1970().as_millis() as u64),
            data: GameEventData::new(asked.rules, &asked.question),
        };
        let body = serde_json::to_string(&question).expect("a question is JSON");
        let mut response = self.0.post(&question.id, body, asked.time_left).map_err(failure)?;
        let status = response.status();
        let body = response.body_mut().with_config().limit(BODY_BYTES).read_to_vec();
        if !status.is_success() {
            return Err(BackendError::Failed(format!("the backend answered {status}")));
        }
        let answer = match body.map_err(failure)? {
            _ if status == ureq::http::StatusCode::NO_CONTENT => Value::Null,
            body => serde_json::from_slice(&body).map_err(|error| {
                BackendError::Failed(format!("the answer is not JSON: {error}"))
            })?,
        };
        write_data(&answer, DATA_BYTES)
            .map_err(|error| BackendError::Failed(format!("in the answer, {error}")))
    }
}

fn failure(error: ureq::Error) -> BackendError {
    match error {
        ureq::Error::Timeout(_) => BackendError::TimedOut,
        ureq::Error::BodyExceedsLimit(_) => {
            BackendError::Failed(format!("the answer is over the limit of {DATA_BYTES} bytes"))
        }
        other => BackendError::Failed(format!("the backend was not reached: {other}")),
    }
}
