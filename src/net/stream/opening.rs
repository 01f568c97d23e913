//! The steps in which a stream opens, and reading its PROXY header and the version that it speaks.

use std::net::SocketAddr;

use ppp::{HeaderResult, PartialResult, v1, v2};
use tickshard_proto::VERSION;
use tickshard_proto::framing::MAGIC;
use tickshard_proto::wire::{Reason, Refusal};

const PROXY_LINE_BYTES: usize = 107;

/// What a stream expects next. Before `Magic`, its input holds raw bytes from the socket.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    ProxyHeader,
    FirstByte,
    Handshake { is_new: bool, is_queued: bool },
    Magic,
    Open,
}

/// How far a stream has opened.
pub enum Opening {
    /// More bytes have to arrive.
    Waiting,
    /// Its PROXY header has been read, so its peer is known. There may be more to read.
    Proxied,
    /// Bytes of a TLS handshake wait for `Stream::advance_handshake`. A handshake is new until
    /// the server has answered its hello.
    Handshake { is_new: bool },
    /// Batches follow.
    Done,
}

/// Returns the length of a PROXY header and the client that it names, once all of it has come.
pub(super) fn read_proxy_header(
    input: &[u8],
) -> Result<Option<(usize, Option<SocketAddr>)>, Refusal> {
    // The parser reports some incomplete text headers as errors, so it gets only whole lines.
    if input[0] == b'P' && input.len() < PROXY_LINE_BYTES && !input.contains(&b'\n') {
        return Ok(None);
    }
    match HeaderResult::parse(input) {
        parsed if parsed.is_incomplete() => Ok(None),
        HeaderResult::V1(Ok(header)) => Ok(Some((header.header.len(), client_of_text(&header)))),
        HeaderResult::V2(Ok(header)) => Ok(Some((header.len(), client_of_binary(&header)))),
        _ => Err(malformed("a stream from an address in `proxies` begins with a PROXY header")),
    }
}

/// Returns the length of the magic and the version, once both have come.
pub(super) fn read_magic(input: &[u8], lacks_tls: bool) -> Result<Option<usize>, Refusal> {
    let (magic, rest) = input.split_at(input.len().min(MAGIC.len()));
    if [&b"PRO"[..], v2::PROTOCOL_PREFIX].iter().any(|prefix| prefix.starts_with(magic)) {
        return Err(malformed("a PROXY header counts only once, from an address in `proxies`"));
    }
    if !MAGIC.starts_with(magic) {
        return Err(malformed("a stream opens with \"TKS\" and a version"));
    }
    // Missing TLS is refused only here, inside any WebSocket, so that a browser can read why.
    if lacks_tls {
        let detail = "a stream from beyond loopback must use TLS: turn it on in the client, or if \
                          a proxy or a private network protects the way, set `tls.elsewhere = true`";
        return Err(Refusal::new(Reason::NotAllowed, detail));
    }
    match rest.first() {
        None => Ok(None),
        Some(&VERSION) => Ok(Some(MAGIC.len() + 1)),
        Some(other) => {
            let detail =
                format!("the client speaks protocol version {other}, and the server {VERSION}");
            Err(Refusal::new(Reason::UnsupportedVersion, detail))
        }
    }
}

fn client_of_text(header: &v1::Header<'_>) -> Option<SocketAddr> {
    match header.addresses {
        v1::Addresses::Tcp4(ends) => Some((ends.source_address, ends.source_port).into()),
        v1::Addresses::Tcp6(ends) => Some((ends.source_address, ends.source_port).into()),
        v1::Addresses::Unknown => None,
    }
}

fn client_of_binary(header: &v2::Header<'_>) -> Option<SocketAddr> {
    match (header.command, header.addresses) {
        (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => {
            Some((ends.source_address, ends.source_port).into())
        }
        (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => {
            Some((ends.source_address, ends.source_port).into())
        }
        _ => None,
    }
}

pub(super) fn malformed(detail: &str) -> Refusal {
    Refusal::new(Reason::Malformed, detail)
}
