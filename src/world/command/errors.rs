//! Why the world has not carried out a command.

use serde::{Deserialize, Serialize};
use tickshard_proto::wire::{Reason, Refusal};

use crate::room::Denied;

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum CommandError {
    /// With the part of the command that is the cause.
    #[error("{}", .0.detail)]
    Refused(Refusal, Field),
    /// The request is wrong in itself, in the field that has this path.
    #[error("{1}")]
    Invalid(String, String),
    #[error(transparent)]
    Room(#[from] RoomError),
    #[error("there is no {0} {1}")]
    Missing(String, u64),
    #[error("it is done, but not stored yet: {0}")]
    NotStoredYet(String),
    #[error("the zone is between hosts; try again shortly")]
    ZoneMoving,
    #[error("redirecting players takes a `ticket_secret` that both servers have")]
    CannotRedirect,
    #[error("the matchmaker is between hosts; try again shortly")]
    MatchmakerMoving,
    /// A command of the world's own may or may not have been carried out.
    #[error("{0}")]
    Unanswered(String),
}

impl CommandError {
    pub fn refused(reason: Reason, field: Field, detail: impl Into<String>) -> Self {
        Self::Refused(Refusal::new(reason, detail), field)
    }

    /// Whether the same command may well succeed a moment later, or may have succeeded already.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused(refusal, _) => refusal.reason() == Reason::Overloaded,
            Self::Room(error) => {
                matches!(error, RoomError::Denied(Denied::Overloaded | Denied::Moving))
            }
            Self::NotStoredYet(_) | Self::MatchmakerMoving | Self::Unanswered(_) => true,
            Self::Invalid(..) | Self::Missing(..) | Self::ZoneMoving | Self::CannotRedirect => {
                false
            }
        }
    }
}

/// Most refusals are about the player, instance or room that the command names.
impl From<Refusal> for CommandError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal, Field::Id)
    }
}

/// As a client or a scene's rules hear of it.
impl From<CommandError> for Refusal {
    fn from(error: CommandError) -> Self {
        let reason = match error {
            CommandError::Refused(refusal, _) => return refusal,
            CommandError::Invalid(..)
            | CommandError::Room(RoomError::UnknownType(_) | RoomError::Seats(..)) => {
                Reason::NotAllowed
            }
            CommandError::Missing(..) => Reason::NotFound,
            _ => Reason::Overloaded,
        };
        Self::new(reason, error.to_string())
    }
}

/// A part of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    Id,
    Scene,
    Back,
    Line,
    Guild,
    Key,
    Position,
    Name,
    Attrs,
    Private,
    Zone,
    Members,
    Type,
    Players,
    Room,
    Code,
}

impl Field {
    /// As the API and the manual have it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum RoomError {
    #[error("there is no such room type; this server has: {0}")]
    UnknownType(String),
    #[error("a room of this type opens with {0} to {1} seats")]
    Seats(usize, usize),
    #[error("the server has no room for another room; try again shortly")]
    Overloaded,
    #[error("the server is too busy to take more players; try again later")]
    Busy,
    #[error("the server is draining")]
    Draining,
    #[error("the store cannot take it now: {0}")]
    Unstored(String),
    #[error("the room may have been stored; ask again with the same key: {0}")]
    InDoubt(String),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error("the room has given out the {0} spectators' tokens that its type allows")]
    TooManySpectators(u32),
    #[error("the room's type allows no spectators")]
    NoSpectators,
    #[error("a spectator follows a seat in an arena, and none in lockstep")]
    FollowedSeat,
    #[error("another entry of the match has been cancelled")]
    EntryEnded,
}
