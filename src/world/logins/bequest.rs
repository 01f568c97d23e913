//! What a process leaves to the one that takes over, so that its players need no new tickets.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bequest {
    /// The players' passes are signed with this.
    pub secret: String,
    pub passes: Vec<HeldPass>,
}

/// A player's resume token, and the pass that it is now good for.
pub type HeldPass = (String, Vec<u8>);
