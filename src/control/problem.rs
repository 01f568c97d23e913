//! Errors of the API, as RFC 9457 problem JSON.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tickshard_proto::wire::{Reason, Refusal};
use utoipa::ToSchema;

use crate::base::stats::label;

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
        Self { reason: Some(reason.into()), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, detail) }
    }

    pub fn cut_off() -> Self {
        Self::unavailable("store", "this host cannot reach the database")
    }

    pub fn zone_moving() -> Self {
        Self::unavailable("zone_moving", "the zone is between hosts; try again shortly")
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).expect("it was made from one")
    }

    pub fn missing(what: &str, id: u64) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what} {id}")).at("id")
    }

    pub fn at(self, field: impl ToString) -> Self {
        Self { field: Some(field.to_string()), ..self }
    }

    /// The world's refusal, put down to `field` unless the server is to blame.
    pub fn refused(refusal: Refusal, field: &str) -> Self {
        let status = match refusal.reason() {
            Reason::NotFound => StatusCode::NOT_FOUND,
            Reason::OutOfBounds | Reason::TooLarge => StatusCode::BAD_REQUEST,
            Reason::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Reason::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        let (reason, field) = (
            label(refusal.reason().as_str_name(), "REASON_"),
            status.is_client_error().then(|| field.into()),
        );
        Self { reason: Some(reason), field, ..Self::new(status, refusal.detail) }
    }
}

/// Most refusals are about whom or what the path names.
impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::refused(refusal, "id")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status(), [(header::CONTENT_TYPE, CONTENT_TYPE)], Json(self)).into_response()
    }
}
