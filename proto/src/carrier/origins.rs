//! Decides by the `Origin` header which web pages may open a WebSocket.

use std::net::IpAddr;
use std::sync::Arc;

use tungstenite::http::Uri;

/// The pages that a server allows. A client that is not a browser sends no origin, and is always
/// allowed.
#[derive(Clone, Default)]
pub enum Origins {
    /// Every page is allowed.
    #[default]
    Any,
    /// A page is allowed if it is served from loopback, or from one of these origins.
    LoopbackAnd(Arc<[String]>),
}

impl Origins {
    pub(super) fn allows(&self, origin: &str) -> bool {
        let Self::LoopbackAnd(listed) = self else { return true };
        listed.iter().any(|entry| entry.eq_ignore_ascii_case(origin))
            || origin.parse::<Uri>().is_ok_and(|uri| {
                // The parser takes the origin `null`, or any other lone word, for a host.
                uri.scheme().is_some() && uri.host().is_some_and(is_loopback)
            })
    }
}

/// Browsers keep every name under `localhost` on their own machine (RFC 6761).
fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => ip.to_canonical().is_loopback(),
        Err(_) => host.rsplit('.').next().is_some_and(|top| top.eq_ignore_ascii_case("localhost")),
    }
}
