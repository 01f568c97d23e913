//! How a connection reaches its server.

use tickshard_client::net;

use crate::borrowed::unused;
use crate::call::{Result, invalid};
use crate::values::{Bool, Text};

/// How to reach a server. All zero, or a null pointer, is TLS for streams unless the server is on
/// loopback, and UDP for rooms.
#[repr(C)]
pub struct Options {
    /// Streams use TLS also on loopback. As by default, they trust the web's public roots.
    tls: Bool,
    /// Streams are WebSockets.
    websocket: Bool,
    /// A room goes over a stream at once, and not only when UDP gets no answer.
    without_udp: Bool,
    /// Null, or certificates in PEM. Streams then use TLS, and trust these.
    trusted_pem: Text,
    /// Streams never use TLS. It is for a private network whose server has `tls.elsewhere = true`.
    without_tls: Bool,
    reserved: u32,
}

pub(crate) fn read(given: Option<&Options>) -> Result<net::Options> {
    let mut options = net::Options::default();
    let Some(given) = given else { return Ok(options) };
    unused("options", given.reserved.into())?;
    let trusted_pem = given.trusted_pem.read_optional("options.trusted_pem")?;
    if given.without_tls != 0 {
        if given.tls != 0 || trusted_pem.is_some() {
            return Err(invalid("`options.without_tls` goes with neither `tls` nor `trusted_pem`"));
        }
        options = options.without_tls();
    } else if let Some(pem) = trusted_pem {
        options = options.tls_trusting(pem.as_bytes())?;
    } else if given.tls != 0 {
        options = options.tls();
    }
    if given.websocket != 0 {
        options = options.websocket();
    }
    if given.without_udp != 0 {
        options = options.without_udp();
    }
    Ok(options)
}
