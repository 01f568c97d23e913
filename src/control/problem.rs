//! Errors of the API, as RFC 9457 problem JSON.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tickshard_proto::wire::{Reason, Refusal};
use tokio::sync::oneshot::error::RecvError;

use crate::stats::label;

pub struct Problem {
    status: StatusCode,
    detail: String,
    field: Option<String>,
    /// Why the world refused, for programs.
    reason: Option<Reason>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string(), field: None, reason: None }
    }

    /// A request whose `field` is wrong.
    pub fn invalid(field: impl ToString, detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail).at(field)
    }

    /// A call that another thread dropped.
    pub fn busy(_: RecvError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server is too busy")
    }

    pub fn missing(what: &str, id: u64) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what} {id}")).at("id")
    }

    pub fn at(self, field: impl ToString) -> Self {
        Self { field: Some(field.to_string()), ..self }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.reason() {
            Reason::NotFound => StatusCode::NOT_FOUND,
            Reason::OutOfBounds | Reason::TooLarge => StatusCode::BAD_REQUEST,
            Reason::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Reason::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self { reason: Some(refusal.reason()), ..Self::new(status, refusal.detail) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail, field, reason } = self;
        let mut body = json!({ "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail });
        if let Some(field) = field {
            body["field"] = field.into();
        }
        if let Some(reason) = reason {
            body["reason"] = label(reason.as_str_name(), "REASON_").into();
        }
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        (status, content_type, body.to_string()).into_response()
    }
}
