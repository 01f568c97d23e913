//! The parts of the OpenAPI document that no one route gives.

use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};

use super::problem::{self, Problem};
use super::rooms;
use super::values::{Id, Limit};
use super::webhook::Question;
use crate::base::account::Account;
use crate::store::rooms::StateFilter;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "tickshard",
        description = "The API with which a studio's backend drives the server. The bearer token is needed if the server has one.",
    ),
    components(schemas(Problem, Id, Account, Question, Limit, StateFilter, rooms::ListOrder)),
    security((), ("admin_token" = [])),
)]
pub struct Head;

/// Adds what all operations share.
pub fn complete(mut document: openapi::OpenApi) -> Value {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("admin_token", bearer);
    let problem = |description: &str| {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        ResponseBuilder::new()
            .description(description)
            .content(problem::CONTENT_TYPE, content)
            .build()
            .into()
    };
    let paths = document.paths.paths.values_mut();
    for operation in paths
        .flat_map(|path| {
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]
        })
        .flatten()
    {
        operation.responses.responses.extend([
            ("4XX".into(), problem("The request is wrong, or is refused.")),
            ("503".into(), problem("The server is busy or draining, or its store is failing.")),
        ]);
    }
    let mut document = json!(document);
    document["components"]["schemas"]["Id"]["pattern"] = id_pattern().into();
    let header = |name| json!({ "name": name, "in": "header", "required": true, "schema": { "type": "string" } });
    let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(header);
    document["webhooks"]["event"]["post"] = json!({
        "summary": "An event, signed as the Standard Webhooks specification says",
        "parameters": headers,
        "requestBody": { "content": { "application/json": { "schema": Ref::from_schema_name("Event") } } },
        "responses": { "2XX": { "description": "It is taken. After any other answer it is sent again, but after a 410 not before a reload or a restart." } },
    });
    document["webhooks"]["question"]["post"] = json!({
        "summary": "A question of the rules, which goes to `webhook.ask_url` and is signed as an event is",
        "parameters": headers,
        "requestBody": { "content": { "application/json": { "schema": Ref::from_schema_name("Question") } } },
        "responses": { "2XX": { "description": "The body is the answer, as any JSON of up to 64 KiB. A question is never sent again." } },
    });
    widen_unsigned(&mut document);
    document
}

/// Matches the decimal strings up to `u64::MAX`, and no others.
fn id_pattern() -> String {
    let most = u64::MAX.to_string();
    let lower_at =
        most.bytes().enumerate().filter(|&(_, digit)| digit > b'0').map(|(place, digit)| {
            format!("{}[0-{}][0-9]{{{}}}|", &most[..place], digit - b'1', most.len() - place - 1)
        });
    format!("^([0-9]{{1,19}}|{}{most})$", lower_at.collect::<String>())
}

/// utoipa calls a `u32` an `int32`, in which a generated client would overflow.
fn widen_unsigned(value: &mut Value) {
    if value["format"] == "int32" && value["minimum"] == 0 && value["maximum"].is_null() {
        (value["format"], value["maximum"]) = ("int64".into(), u32::MAX.into());
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(widen_unsigned),
        Value::Object(fields) => fields.values_mut().for_each(widen_unsigned),
        _ => {}
    }
}
