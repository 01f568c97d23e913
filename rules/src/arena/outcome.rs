//! What an arena's rules have given as the outcome of their match.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The most JSON that rules can give the backend with a result.
pub const RESULT_DATA_BYTES: usize = 256 * 1024;

/// The result that everyone is told, and the data that only the backend gets.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// What the rules finished the match with.
    pub result: Option<Bytes>,
    /// JSON, or empty for none.
    pub data: String,
}
