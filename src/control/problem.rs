//! Errors of the API, as RFC 9457 problem JSON.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tickshard_proto::wire::{Reason, Refusal};
use utoipa::ToSchema;

use super::call::CallError;
use crate::base::stats::label;
use crate::room::Denied;
use crate::world::command::{CommandError, Field, RoomError};

pub const CONTENT_TYPE: &str = "application/problem+json";

#[derive(Serialize, ToSchema)]
pub struct Problem {
    status: u16,
    title: &'static str,
    detail: String,
    /// The part of the request that is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// Why a request that is in order was refused, for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            status: status.as_u16(),
            title,
            detail: detail.to_string(),
            field: None,
            reason: None,
        }
    }

    /// A request whose `field` is wrong.
    pub fn invalid(field: impl ToString, detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail).at(field)
    }

    /// A request that may well work later, or elsewhere.
    pub fn unavailable(reason: &str, detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail).because(reason)
    }

    /// A request that is in order, but that the state of what it names rules out.
    pub fn conflict(reason: &str, detail: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, detail).because(reason)
    }

    pub fn missing(what: &str, id: u64) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what} {id}")).at("id")
    }

    pub fn at(self, field: impl ToString) -> Self {
        Self { field: Some(field.to_string()), ..self }
    }

    pub fn because(self, reason: &str) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// For a route whose request has another `name` for what most call `field`.
    pub fn renaming(self, field: &str, name: &str) -> Self {
        if self.field.as_deref() == Some(field) { self.at(name) } else { self }
    }

    /// A refusal, put down to `field` unless the server is to blame.
    fn refused(refusal: Refusal, field: Field) -> Self {
        let status = match refusal.reason() {
            Reason::NotFound => StatusCode::NOT_FOUND,
            Reason::OutOfBounds | Reason::TooLarge => StatusCode::BAD_REQUEST,
            Reason::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Reason::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        let reason = Some(label(refusal.reason().as_str_name(), "REASON_"));
        let field = status.is_client_error().then(|| field.name());
        Self { reason, field, ..Self::new(status, refusal.detail) }
    }
}

impl From<CallError> for Problem {
    fn from(error: CallError) -> Self {
        let detail = error.to_string();
        match error {
            CallError::Command(error) => error.into(),
            CallError::TimedOut(_) | CallError::HostGone(_) => {
                Self::unavailable("timed_out", detail)
            }
            CallError::Overloaded => Self::unavailable("overloaded", detail),
            CallError::Store(_) => Self::unavailable("store", detail),
            CallError::Config(_) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail).at("config")
            }
            CallError::HostSilent(_) | CallError::Unsupported => {
                Self::unavailable("host_silent", detail)
            }
            CallError::OnHost(_, error) => Self { detail, ..Self::from(*error) },
        }
    }
}

impl From<CommandError> for Problem {
    fn from(error: CommandError) -> Self {
        let detail = error.to_string();
        match error {
            CommandError::Refused(refusal, field) => Self::refused(refusal, field),
            CommandError::Missing(what, id) => Self::missing(&what, id),
            CommandError::NotStoredYet(_) => Self::unavailable("store", detail),
            CommandError::ZoneMoving => Self::unavailable("zone_moving", detail),
            CommandError::MatchmakerMoving => Self::unavailable("matchmaker_moving", detail),
            CommandError::Unanswered(_) => Self::unavailable("timed_out", detail),
            CommandError::Invalid(field, _) => Self::invalid(field, detail),
            CommandError::CannotRedirect => Self::new(StatusCode::CONFLICT, detail).at("redirect"),
            CommandError::Room(error) => match error {
                RoomError::UnknownType(_) => Self::invalid("type", detail),
                RoomError::Seats(..) => Self::invalid("seats", detail),
                RoomError::Denied(denied) => denied.into(),
                RoomError::FollowedSeat => Self::new(StatusCode::CONFLICT, detail).at("seat"),
                RoomError::TooManySpectators(_) | RoomError::NoSpectators => {
                    Self::conflict("full", detail).at("id")
                }
                RoomError::Overloaded | RoomError::Busy | RoomError::EntryEnded => {
                    Self::unavailable("overloaded", detail)
                }
                RoomError::Draining => Self::unavailable("draining", detail),
                RoomError::Unstored(_) => Self::unavailable("store", detail),
                RoomError::InDoubt(_) => Self::unavailable("timed_out", detail),
            },
        }
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        let (reason, field) = match denied {
            Denied::Overloaded | Denied::Moving | Denied::Immovable(_) => {
                return Self::unavailable("overloaded", denied);
            }
            Denied::NoSuchSeat(_) => return Self::new(StatusCode::NOT_FOUND, denied).at("seat"),
            Denied::Ended => ("ended", "id"),
            Denied::Full(_) | Denied::TooManyNewcomers(_) => ("full", "id"),
            Denied::Locked => ("locked", "id"),
            Denied::Refused(_) => ("refused", "player"),
            Denied::AlreadySeated(_) => ("already_seated", "player"),
            Denied::OtherSide(_) => ("other_side", "side"),
            Denied::OldClient(_) => ("old_client", "id"),
            Denied::NotPausable => ("not_pausable", "id"),
            Denied::NoRules => ("no_rules", "id"),
            Denied::NotStarted => ("not_started", "id"),
            Denied::CallRefused(_) => ("refused", "kind"),
            Denied::NoPauseLeft => ("no_pause_left", "id"),
        };
        Self::conflict(reason, denied).at(field)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("the number came from a status code");
        (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], Json(self)).into_response()
    }
}
