//! Who may call the API: whoever has a token. If no token is set, programs on this host may, and
//! other sites' web pages may not.

use std::net::IpAddr;

use axum::Extension;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ring::digest::{Digest, SHA256, digest};

use super::connections::Trusted;
use super::console;
use super::problem::Problem;
use crate::Config;

/// This holds a new room with the most data for itself and for each of the most seats.
pub const BODY_BYTES: usize = 3 * 1024 * 1024;

/// The hashes of the tokens. The time that comparing hashes takes tells nothing of the right token.
#[derive(Clone)]
pub struct Tokens {
    admin: Vec<Digest>,
    metrics: Vec<Digest>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Admin,
    Metrics,
}

impl Tokens {
    pub fn new(config: &Config) -> Self {
        let hashes = |tokens: &[String]| {
            tokens.iter().map(|token| digest(&SHA256, token.as_bytes())).collect()
        };
        Self { admin: hashes(&config.admin_tokens), metrics: hashes(&config.metrics_tokens) }
    }

    /// What the request's token is good for, if it has one of these.
    fn role(&self, headers: &HeaderMap) -> Option<Role> {
        let credentials = text(headers, header::AUTHORIZATION)?.split_once(' ');
        let (_, token) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
        let hash = digest(&SHA256, token.trim().as_bytes());
        let is_among = |known: &[Digest]| known.iter().any(|one| one.as_ref() == hash.as_ref());
        if is_among(&self.admin) {
            Some(Role::Admin)
        } else {
            is_among(&self.metrics).then_some(Role::Metrics)
        }
    }
}

pub async fn guard(
    State(tokens): State<Tokens>,
    Extension(trusted): Extension<Trusted>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let role = tokens.role(headers);
    if role == Some(Role::Metrics) {
        if request.uri().path() != "/metrics" {
            let detail = "the metrics token reads only /metrics; send the admin token";
            return Problem::new(StatusCode::FORBIDDEN, detail).at("Authorization").into_response();
        }
    } else if tokens.admin.is_empty() {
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
    } else if role.is_none() {
        let detail = "send the admin token as `Authorization: Bearer TOKEN`";
        let (status, challenge) =
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]);
        // A browser cannot send a token when it opens a page, so the refusal is the page itself,
        // which asks for the token.
        return match request.uri().path() {
            "/" => (status, challenge, console::page()).into_response(),
            _ => (challenge, Problem::new(status, detail).at("Authorization")).into_response(),
        };
    }
    // A body that gives no length is cut off at the same limit while it is read.
    if request.body().size_hint().lower() > BODY_BYTES as u64 {
        return Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "expected at most 3 MiB")
            .at("body")
            .into_response();
    }
    // No connection is closed during a call. Afterwards, only one with the admin token is spared.
    let was_trusted = trusted.replace(true);
    let response = next.run(request).await;
    trusted.replace(was_trusted || role == Some(Role::Admin));
    response
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

pub fn is_loopback(authority: &str) -> bool {
    authority.parse::<Uri>().ok().as_ref().and_then(Uri::host).is_some_and(|host| {
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
