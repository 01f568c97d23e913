//! What a client may say on a stream that is not logged in: a login for a scene, or a request for a
//! challenge and then the proof of a seat. The world checks the login, and the room the proof.

use tickshard_proto::wire::client_message::Body;
use tickshard_proto::wire::{Reason, Refusal};

use super::connection::DetachReason;
use crate::messages::congested;
use crate::net::link::Challenge;

pub enum LoginStep {
    /// The stream goes to the world.
    Detach(DetachReason),
    Challenge,
    /// The login is refused, and the client may try again on the same stream.
    Refuse(Refusal),
    Close(Refusal),
    /// The message is not one that a stream may begin with.
    Unexpected,
}

impl LoginStep {
    /// `challenge` is the one that the client was sent. While the queue to the world
    /// `is_congested`, no stream is added to it.
    pub fn after(body: Body, challenge: Option<Challenge>, is_congested: bool) -> Self {
        match (body, challenge) {
            (Body::Login(_), _) if is_congested => Self::Refuse(congested()),
            (Body::Login(login), _) => Self::Detach(DetachReason::Login(Box::new(login))),
            (Body::AskChallenge(_), None) => Self::Challenge,
            (Body::Proof(_), _) if is_congested => Self::Close(congested()),
            (Body::Proof(proof), Some(challenge)) => {
                Self::Detach(DetachReason::Join(Box::new((challenge, proof))))
            }
            (Body::Logout(_), _) => Self::Close(Refusal::new(Reason::LoggedOut, "logged out")),
            _ => Self::Unexpected,
        }
    }
}

/// What a client is told whose first message is [unexpected](LoginStep::Unexpected).
pub fn missing() -> Refusal {
    Refusal::new(
        Reason::Malformed,
        "a stream begins with a login, or with a challenge and its proof",
    )
}
