//! Errors of the API, as RFC 9457 problem JSON.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

pub struct Problem {
    status: StatusCode,
    detail: String,
    field: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string(), field: None }
    }

    /// A request whose `field` is wrong.
    pub fn invalid(field: impl ToString, detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail).at(field)
    }

    pub fn at(self, field: impl ToString) -> Self {
        Self { field: Some(field.to_string()), ..self }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail, field } = self;
        let mut body = json!({ "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail });
        if let Some(field) = field {
            body["field"] = field.into();
        }
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        (status, content_type, body.to_string()).into_response()
    }
}
