//! Checks on the texts that can come from the file, a flag or the environment. Each returns the
//! value to use, or says what would be right.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use ureq::http::Uri;
use ureq::http::uri::Authority;

/// RFC 7518 requires an HS256 key to be as long as the hash.
pub fn ticket_secret(text: &str) -> Result<String, String> {
    long_enough(text, 32)
}

/// Checks a ticket's audience or its issuer.
pub fn ticket_party(text: &str) -> Result<String, String> {
    let problem = "expected a name, exactly as your tickets have it";
    if text.is_empty() { Err(problem.into()) } else { Ok(text.into()) }
}

pub fn admin_token(text: &str) -> Result<String, String> {
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("expected only letters, digits and punctuation, with no spaces".into());
    }
    long_enough(text, 16)
}

pub fn advertise(text: &str) -> Result<String, String> {
    let sound = text.rsplit_once(':').is_some_and(|(host, port)| {
        let name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        let host =
            name && (1..=253).contains(&host.len()) || text.parse::<std::net::SocketAddr>().is_ok();
        host && port.parse::<u16>().is_ok_and(|port| port != 0)
    });
    let problem = "expected a host name or IP address and a port, as in play.example.com:7400";
    if sound { Ok(text.into()) } else { Err(problem.into()) }
}

pub fn proxy(text: &str) -> Result<IpNet, String> {
    let address = |_| text.trim().parse().map(|ip: IpAddr| ip.to_canonical().into());
    let problem =
        |_| format!("expected an IP address or a network, as in 10.0.0.0/8, and not {text:?}");
    text.trim().parse().or_else(address).map_err(problem)
}

/// Returns an origin as a browser sends it, which is without a default port. A page that is opened
/// from a file has the origin `null`.
pub fn origin(text: &str) -> Result<String, String> {
    let origin = text.trim().trim_end_matches('/').to_lowercase();
    let is_sound = origin.split_once("://").map_or(origin == "null", |(scheme, authority)| {
        !scheme.is_empty() && authority.parse::<Authority>().is_ok() && !authority.contains('*')
    });
    if !is_sound {
        let example = "http://192.168.1.5:5173";
        return Err(format!("expected a page's origin, as in {example}, and not {text:?}"));
    }
    let default_port = if origin.starts_with("https:") { ":443" } else { ":80" };
    Ok(origin.strip_suffix(default_port).unwrap_or(&origin).into())
}

pub fn webhook_url(text: &str) -> Result<String, String> {
    let is_sound = |uri: Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
    };
    let problem = "expected an http or https address, as in https://example.com/tickshard";
    if text.trim().parse().is_ok_and(is_sound) {
        Ok(text.trim().into())
    } else {
        Err(problem.into())
    }
}

/// Whoever could change the keys on their way could log in as anyone.
pub fn jwks_url(text: &str) -> Result<String, String> {
    let is_safe = |uri: Uri| {
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        uri.scheme_str() == Some("https") || is_loopback
    };
    let problem = "expected an https address, as in https://example.com/.well-known/jwks.json";
    webhook_url(text).ok().filter(|url| url.parse().is_ok_and(is_safe)).ok_or(problem.into())
}

/// Returns the key in a secret that is written as Standard Webhooks specifies.
pub fn webhook_secret(text: &str) -> Result<Vec<u8>, String> {
    let encoded = text.trim().strip_prefix("whsec_");
    let key = encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    let problem = "expected whsec_ and 24 to 64 bytes in base64; `echo whsec_$(openssl rand -base64 32)` makes one";
    key.filter(|key| (24..=64).contains(&key.len())).ok_or_else(|| problem.into())
}

fn long_enough(text: &str, bytes: usize) -> Result<String, String> {
    if text.len() < bytes {
        return Err(format!(
            "expected at least {bytes} characters; `openssl rand -hex 32` makes one"
        ));
    }
    Ok(text.into())
}
