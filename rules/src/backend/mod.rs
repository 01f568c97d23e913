//! What passes between rules and the studio's backend. It is the same for scenes and for arenas.
//!
//! | The rules | With | And hear, in a later call |
//! |---|---|---|
//! | Tell the backend of something | `emit` | `stored`, or `not_stored` |
//! | Ask it something | `ask` | `answered` |
//! | Are called by it | | `called` |
//! | Read the config's `[settings]` | `settings` | `settings_changed` |
//!
//! Nothing here waits. In a test, a [`TrialBackend`] plays the other end.

pub(crate) mod exchange;
pub(crate) mod trial;

use std::fmt;

use serde_json::Value;
use tickshard_proto::wire::{self, BackendFailure};

pub use trial::TrialBackend;

use crate::DataError;

/// The most JSON in an event, a question, an answer, a call, a reply, or the settings.
pub const DATA_BYTES: usize = 64 * 1024;
/// The longest kind, and the longest key.
pub const NAME_BYTES: usize = 200;

/// Something that rules have emitted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Event {
    pub kind: String,
    pub key: String,
    pub data: Value,
}

/// Something that rules have asked.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Question {
    /// What `ask` returned.
    pub id: QuestionId,
    pub kind: String,
    pub data: Value,
}

/// Tells one question of a scene or an arena from its others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuestionId(pub u64);

/// Why an event was not stored, or a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendError {
    /// The kind or the key is empty, or has over 200 bytes.
    BadName,
    /// The data is too large or too deep.
    BadData(DataError),
    /// Too much is waiting for the store or the backend. This one was not sent.
    Overloaded,
    /// An earlier event has this key, and only that one counts.
    Duplicate,
    /// No answer came in time. The backend may have acted on the question all the same.
    TimedOut,
    /// Anything else, such as an answer that is not JSON. Again, the backend may have acted.
    Failed(String),
}

impl BackendError {
    pub(crate) fn of(outcome: &wire::BackendOutcome) -> Option<Self> {
        Some(match outcome.failure() {
            BackendFailure::None => return None,
            BackendFailure::Overloaded => Self::Overloaded,
            BackendFailure::Duplicate => Self::Duplicate,
            BackendFailure::TimedOut => Self::TimedOut,
            _ => Self::Failed(outcome.detail.clone()),
        })
    }
}

impl fmt::Display for BackendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadName => write!(f, "a kind or a key has 1 to {NAME_BYTES} bytes"),
            Self::BadData(error) => error.fmt(f),
            Self::Overloaded => f.write_str("too much is waiting for the store or the backend"),
            Self::Duplicate => f.write_str("an earlier event has this key"),
            Self::TimedOut => f.write_str("the backend did not answer in time"),
            Self::Failed(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for BackendError {}
