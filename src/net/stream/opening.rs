//! A stream's first bytes: a PROXY header, what carries it, and the version that it speaks.

use std::net::SocketAddr;

use ppp::{HeaderResult, PartialResult, v1, v2};
use rustls::ServerConnection;
use tickshard_proto::VERSION;
use tickshard_proto::carrier::{Carrier, HTTP_BYTES, TLS_BYTE};
use tickshard_proto::framing::MAGIC;
use tickshard_proto::limits::BATCH_BYTES;
use tickshard_proto::wire::{Reason, Refusal};

use super::{Listener, Stream};

/// The most bytes that are buffered until a PROXY header ends, or a TLS handshake has its turn.
const HELD_BYTES: usize = BATCH_BYTES;
const PROXY_LINE_BYTES: usize = 107;
/// A TLS record with the fatal alert `handshake_failure`.
const NO_TLS: [u8; 7] = [21, 3, 3, 0, 2, 2, 40];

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
    /// Bytes of a TLS handshake wait for [`Stream::advance_handshake`]. A handshake is new until
    /// the server has answered its hello.
    Handshake { is_new: bool },
    /// Batches follow.
    Done,
}

impl Stream {
    /// Reads as far as it can towards the first batch.
    pub fn open(&mut self, listener: &Listener) -> Result<Opening, Refusal> {
        match self.progress {
            Progress::Open => Ok(Opening::Done),
            _ if self.input.is_empty() => Ok(Opening::Waiting),
            Progress::ProxyHeader => self.read_proxy_header(listener),
            Progress::FirstByte => self.choose_carrier(listener).and_then(|()| self.open(listener)),
            Progress::Handshake { is_queued: true, .. } => Ok(Opening::Waiting),
            Progress::Handshake { is_new, .. } => {
                self.progress = Progress::Handshake { is_new, is_queued: true };
                Ok(Opening::Handshake { is_new })
            }
            Progress::Magic => self.read_magic(),
        }
    }

    /// Processes the buffered bytes of a TLS handshake. Returns true if it answered a hello, which
    /// is the costly part.
    pub fn advance_handshake(&mut self) -> Result<bool, Refusal> {
        let (held, waiting) = (std::mem::take(&mut self.input), self.waiting_bytes());
        self.decapsulate(&held)?;
        let goes_on = self.carrier.as_ref().is_some_and(|carrier| carrier.is_handshaking());
        let has_answered = goes_on && self.waiting_bytes() > waiting;
        self.progress = match self.progress {
            Progress::Handshake { is_new, .. } if goes_on => {
                Progress::Handshake { is_new: is_new && !has_answered, is_queued: false }
            }
            _ => Progress::Magic,
        };
        Ok(has_answered)
    }

    pub(super) fn buffer_raw(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        if self.input.len() > HELD_BYTES {
            let detail = format!("over {HELD_BYTES} bytes came before the handshakes were done");
            return Err(Refusal::new(Reason::TooLarge, detail));
        }
        self.input.extend_from_slice(bytes);
        Ok(())
    }

    fn read_proxy_header(&mut self, listener: &Listener) -> Result<Opening, Refusal> {
        // The parser reports some incomplete text headers as errors, so it gets only whole lines.
        if self.input[0] == b'P'
            && self.input.len() < PROXY_LINE_BYTES
            && !self.input.contains(&b'\n')
        {
            return Ok(Opening::Waiting);
        }
        let (len, client) = match HeaderResult::parse(&self.input) {
            parsed if parsed.is_incomplete() => return Ok(Opening::Waiting),
            HeaderResult::V1(Ok(header)) => (header.header.len(), client_of_text(&header)),
            HeaderResult::V2(Ok(header)) => (header.len(), client_of_binary(&header)),
            _ => {
                return Err(malformed(
                    "a stream from an address in `proxies` begins with a PROXY header",
                ));
            }
        };
        self.input.drain(..len);
        // A proxy's own connection, such as a health check, names nobody.
        (self.peer, self.progress) = (client.unwrap_or(self.peer), Progress::FirstByte);
        // A proxy on loopback may be passing on what has crossed the internet in clear.
        self.lacks_tls |= listener.requires_tls_of(self.peer);
        Ok(Opening::Proxied)
    }

    fn choose_carrier(&mut self, listener: &Listener) -> Result<(), Refusal> {
        self.progress = Progress::Magic;
        let carrier = |tls| Some(Box::new(Carrier::server(tls, listener.origins.clone())));
        match self.input[0] {
            TLS_BYTE => {
                let certificate = listener.certificate.clone();
                let Some(tls) = certificate.and_then(|served| ServerConnection::new(served).ok())
                else {
                    self.output.extend(NO_TLS);
                    return Err(malformed(
                        "a client speaks TLS, and the server has no `[tls]` certificate: \
                         set one, or tell the client to go without TLS",
                    ));
                };
                (self.carrier, self.lacks_tls) = (carrier(Some(tls)), false);
                self.progress = Progress::Handshake { is_new: true, is_queued: false };
            }
            byte if HTTP_BYTES.contains(&byte) => {
                self.carrier = carrier(None);
                let held = std::mem::take(&mut self.input);
                self.decapsulate(&held)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn read_magic(&mut self) -> Result<Opening, Refusal> {
        let (magic, rest) = self.input.split_at(self.input.len().min(MAGIC.len()));
        if [&b"PRO"[..], v2::PROTOCOL_PREFIX].iter().any(|prefix| prefix.starts_with(magic)) {
            return Err(malformed("a PROXY header counts only once, from an address in `proxies`"));
        }
        if !MAGIC.starts_with(magic) {
            return Err(malformed("a stream opens with \"TKS\" and a version"));
        }
        // Missing TLS is refused only here, inside any WebSocket, so that a browser can read why.
        if self.lacks_tls {
            let detail = "a stream from beyond loopback must use TLS: turn it on in the client, or if \
                          a proxy or a private network protects the way, set `tls.elsewhere = true`";
            return Err(Refusal::new(Reason::NotAllowed, detail));
        }
        match rest.first() {
            None => Ok(Opening::Waiting),
            Some(&VERSION) => {
                (self.progress, self.read) = (Progress::Open, MAGIC.len() + 1);
                Ok(Opening::Done)
            }
            Some(other) => {
                let detail =
                    format!("the client speaks protocol version {other}, and the server {VERSION}");
                Err(Refusal::new(Reason::UnsupportedVersion, detail))
            }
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

fn malformed(detail: &str) -> Refusal {
    Refusal::new(Reason::Malformed, detail)
}
