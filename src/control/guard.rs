//! Who may call the API: whoever has a token, or with none set, programs on this host but no web page.

use std::net::IpAddr;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ring::digest::{Digest, SHA256, digest};

use super::console;
use super::problem::Problem;

pub const BODY_BYTES: usize = 1024 * 1024;

/// The hashes of the admin tokens. Comparing hashes takes no time that tells of the token.
#[derive(Clone)]
pub struct Tokens(Vec<Digest>);

impl Tokens {
    pub fn new(tokens: &[String]) -> Self {
        Self(tokens.iter().map(|token| digest(&SHA256, token.as_bytes())).collect())
    }

    fn admit(&self, headers: &HeaderMap) -> bool {
        let credentials = text(headers, header::AUTHORIZATION).and_then(|it| it.split_once(' '));
        credentials.is_some_and(|(scheme, token)| {
            let hash = digest(&SHA256, token.trim().as_bytes());
            scheme.eq_ignore_ascii_case("bearer")
                && self.0.iter().any(|it| it.as_ref() == hash.as_ref())
        })
    }
}

pub async fn guard(State(tokens): State<Tokens>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    if tokens.0.is_empty() {
        let host = text(headers, header::HOST).unwrap_or_default();
        let foreign = |name: &str| {
            let detail =
                "with no admin token, the API answers only to loopback and to no other site";
            Problem::new(StatusCode::FORBIDDEN, detail).at(name).into_response()
        };
        if !is_loopback(host) {
            return foreign("Host");
        }
        if headers.get(header::ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
            return foreign("Origin");
        }
    } else if !tokens.admit(headers) {
        let detail = "send the admin token as `Authorization: Bearer TOKEN`";
        let (status, challenge) =
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]);
        // A browser cannot send a token when it opens a page, so the refusal is the page that asks for one.
        return match request.uri().path() {
            "/" => (status, challenge, console::page()).into_response(),
            _ => (challenge, Problem::new(status, detail).at("Authorization")).into_response(),
        };
    }
    // One that gives no length is cut off at the same limit.
    if request.body().size_hint().lower() > BODY_BYTES as u64 {
        return Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "expected at most 1 MiB")
            .at("body")
            .into_response();
    }
    next.run(request).await
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn is_loopback(authority: &str) -> bool {
    authority.parse::<Uri>().ok().as_ref().and_then(Uri::host).is_some_and(|host| {
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
