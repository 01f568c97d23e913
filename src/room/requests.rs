//! What the backend can ask of an open room, and what the room answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::wire::{BackendCall, BackendInput, backend_input};
use tickshard_proto::{PlayerId, SeatId, Secret, ZoneId};

use crate::base::account::Account;

/// The world's name for a request. The room only repeats it in its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId(pub u64);

pub enum Request {
    Seat(Newcomer),
    /// Admits one more spectator. In an arena, it follows this seat.
    Spectate(Option<SeatId>),
    /// Frees a seat. If a player is named, only while that player has it.
    Free(SeatId, Option<(ZoneId, PlayerId)>),
    /// Pauses a lockstep room, or with false resumes it.
    Pause(bool),
    Call(RulesCall),
}

/// What the backend has to say to the rules of an arena or a scene.
#[derive(Clone, Serialize, Deserialize)]
pub struct RulesCall {
    pub kind: String,
    /// JSON, or empty for null.
    pub data: String,
}

impl From<RulesCall> for BackendInput {
    fn from(RulesCall { kind, data }: RulesCall) -> Self {
        Self { body: Some(backend_input::Body::Call(BackendCall { kind, data })) }
    }
}

/// A player who is to get a seat in a room that is open already.
#[derive(Clone, Serialize, Deserialize)]
pub struct Newcomer {
    pub zone: ZoneId,
    pub player: PlayerId,
    /// This is `None` if the account is the player's number in decimal.
    pub account: Option<Account>,
    /// With none, it is the side of the seat that is replaced, or else 0.
    pub side: Option<u32>,
    /// JSON, or empty for none.
    pub data: String,
    pub replaces: Option<SeatId>,
}

#[derive(Debug, PartialEq)]
pub enum Granted {
    Seat(SeatId),
    Spectator(SeatId, Secret),
    /// The room has the spectators that its type allows, which are so many.
    NoSpectator(u32),
    Freed,
    Frozen,
    Pause(PauseState),
    /// The rules' reply to a call, as JSON.
    Reply(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PauseState {
    pub is_paused: bool,
    /// What is left of the room's budget for pauses.
    pub left: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Denied {
    #[error("the room has ended")]
    Ended,
    #[error("too many requests are waiting for the room; try again shortly")]
    Overloaded,
    #[error("the room is being rebuilt or moved; try again shortly")]
    Moving,
    #[error("the room cannot move, since {0}")]
    Immovable(String),
    #[error("the room is full: its type allows {0} seats in use")]
    Full(usize),
    #[error("the room has had the {0} newcomers that its result can name")]
    TooManyNewcomers(u32),
    #[error("the room's rules have locked it")]
    Locked,
    #[error("the room's rules refuse this player: {0}")]
    Refused(String),
    #[error("the room has no seat {0}")]
    NoSuchSeat(SeatId),
    #[error("the player has seat {0} already, and it was not asked for like this")]
    AlreadySeated(SeatId),
    #[error("the seat is on side {0}, and a replacement stays on that side")]
    OtherSide(u32),
    #[error("the client of seat {0} is too old to follow a room that gets newcomers")]
    OldClient(SeatId),
    #[error("only a lockstep room that is running can be paused")]
    NotPausable,
    #[error("the room has used up its `pause_budget_s`")]
    NoPauseLeft,
    #[error("it has no rules to call")]
    NoRules,
    #[error("the room has not started, so it has no rules yet")]
    NotStarted,
    #[error("the rules refuse the call: {0}")]
    CallRefused(String),
}
