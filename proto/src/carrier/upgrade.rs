//! The HTTP request and response that open a WebSocket. The server also answers health checks here,
//! and any other HTTP request with an error.

use std::io::Write;

use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::{client, derive_accept_key, server};
use tungstenite::protocol::Role;

use super::websocket::WebSocket;
use super::{CarrierError, Origins};
use crate::limits::UPGRADE_BYTES;

/// An HTTP response after which the server closes the connection.
struct FinalResponse {
    /// The status, and the headers that are particular to this response.
    head: &'static str,
    body: &'static str,
}

const HEALTHY: FinalResponse =
    FinalResponse { head: "200 OK\r\nCache-Control: no-store\r\nConnection: close", body: "ok\n" };
const FORBIDDEN_ORIGIN: FinalResponse = FinalResponse {
    head: "403 Forbidden\r\nConnection: close",
    body: "In development mode, a page must be on loopback or in `development_origins`.\n",
};
/// This is what someone sees who opens the players' port in a browser.
const NOT_AN_UPGRADE: FinalResponse = FinalResponse {
    head: "426 Upgrade Required\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
           Connection: upgrade, close",
    body: "This is tickshard's port for players. Open it as a WebSocket.\n",
};

/// Which HTTP message this end waits for, with what it needs to check that message.
enum Expected {
    Request(Origins),
    Response { accept: String },
}

pub(super) struct Upgrade {
    /// The other end's headers, as far as they have arrived.
    head: Vec<u8>,
    expected: Expected,
}

impl Upgrade {
    /// Makes a server's end, which waits for a client's request.
    pub fn await_request(origins: Origins) -> Self {
        Self { head: Vec::new(), expected: Expected::Request(origins) }
    }

    /// Makes a client's end, and appends its request to `out`.
    pub fn request(host: &str, out: &mut Vec<u8>) -> Self {
        let (host, key) = (host.escape_default(), client::generate_key());
        write!(
            out,
            "GET / HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\r\n"
        )
        .expect("a Vec grows as needed");
        let accept = derive_accept_key(key.as_bytes());
        Self { head: Vec::new(), expected: Expected::Response { accept } }
    }

    /// Once the headers have ended, returns the open WebSocket and the bytes that follow them.
    pub fn receive<'a>(
        &mut self,
        bytes: &'a [u8],
        answer: &mut Vec<u8>,
    ) -> Result<Option<(WebSocket, &'a [u8])>, CarrierError> {
        // The headers are parsed only when they are complete, so that sending them a byte at a time
        // costs the server no more.
        for (index, &byte) in bytes.iter().enumerate() {
            self.head.push(byte);
            if self.head.ends_with(b"\n\r\n") || self.head.ends_with(b"\n\n") {
                let role = match &self.expected {
                    Expected::Request(origins) => self.answer(origins, answer)?,
                    Expected::Response { accept } => {
                        self.check(accept).map_err(CarrierError::WebSocket)?
                    }
                };
                return Ok(Some((WebSocket::new(role), &bytes[index + 1..])));
            }
            if self.head.len() >= UPGRADE_BYTES {
                return Err(CarrierError::TooLarge("a WebSocket upgrade", UPGRADE_BYTES));
            }
        }
        Ok(None)
    }

    fn answer(&self, origins: &Origins, out: &mut Vec<u8>) -> Result<Role, CarrierError> {
        let upgrade = parse::<server::Request>(&self.head).and_then(|request| {
            let response = server::create_response(&request).map_err(|error| error.to_string())?;
            Ok((request, response))
        });
        let (response, broken) = match upgrade {
            Ok((request, response)) => {
                let claimed = request.headers().get_all("Origin").iter();
                let mut claimed = claimed.map(|origin| String::from_utf8_lossy(origin.as_bytes()));
                let Some(foreign) = claimed.find(|origin| !origins.allows(origin)) else {
                    let written = server::write_response(out, &response);
                    written.map_err(|error| CarrierError::WebSocket(error.to_string()))?;
                    return Ok(Role::Server);
                };
                (
                    FORBIDDEN_ORIGIN,
                    CarrierError::ForbiddenOrigin(foreign.chars().take(200).collect()),
                )
            }
            Err(_) if self.is_health_check() => (HEALTHY, CarrierError::HealthCheck),
            Err(problem) => (NOT_AN_UPGRADE, CarrierError::WebSocket(problem)),
        };
        let FinalResponse { head, body } = response;
        let (length, body) = (body.len(), if self.head.starts_with(b"HEAD ") { "" } else { body });
        write!(
            out,
            "HTTP/1.1 {head}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .expect("a Vec grows as needed");
        Err(broken)
    }

    /// The request line is read by hand, because tungstenite takes neither `HEAD` nor HTTP/1.0, and
    /// load balancers send both. Only the end of the path counts, since a proxy may put a prefix
    /// before it.
    fn is_health_check(&self) -> bool {
        let mut words = self.head.split(|&byte| byte == b' ');
        let (method, target) = (words.next(), words.next());
        let path = target.and_then(|target| target.split(|&byte| byte == b'?').next());
        matches!(method, Some(b"GET" | b"HEAD"))
            && path.is_some_and(|path| path.ends_with(b"/healthz"))
    }

    fn check(&self, accept: &str) -> Result<Role, String> {
        let response: client::Response = parse(&self.head)?;
        let accepts =
            response.headers().get("Sec-WebSocket-Accept").is_some_and(|value| value == accept);
        if response.status() == 101 && accepts {
            Ok(Role::Client)
        } else {
            Err(format!("the upgrade was not accepted: {}", response.status()))
        }
    }
}

fn parse<T: TryParse>(head: &[u8]) -> Result<T, String> {
    let parsed = T::try_parse(head).map_err(|error| error.to_string())?;
    parsed.map(|(_, message)| message).ok_or_else(|| "the upgrade is not HTTP".into())
}
