//! The HTTP request and answer that open a WebSocket.

use std::io::Write;

use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::{client, derive_accept_key, server};
use tungstenite::protocol::Role;

use super::{Broken, Frames};
use crate::limits::UPGRADE_BYTES;

/// For whoever opens the port in a browser.
const NOT_AN_UPGRADE: &str = "HTTP/1.1 426 Upgrade Required\r\n\
    Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nConnection: upgrade, close\r\n\
    Content-Type: text/plain\r\nContent-Length: 62\r\n\r\n\
    This is tickshard's port for players. Open it as a WebSocket.\n";

/// The default is a server's.
#[derive(Default)]
pub(super) struct Upgrade {
    /// What has come of the other end's headers.
    head: Vec<u8>,
    /// At a client: what the server has to answer.
    accept: Option<String>,
}

impl Upgrade {
    /// Appends a client's request.
    pub fn ask(host: &str, out: &mut Vec<u8>) -> Self {
        let (host, key) = (host.escape_default(), client::generate_key());
        write!(
            out,
            "GET / HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\r\n"
        )
        .expect("a Vec grows as needed");
        Self { head: Vec::new(), accept: Some(derive_accept_key(key.as_bytes())) }
    }

    /// Once the headers have ended, returns the open WebSocket and the bytes that follow them.
    pub fn receive<'a>(
        &mut self,
        bytes: &'a [u8],
        answer: &mut Vec<u8>,
    ) -> Result<Option<(Frames, &'a [u8])>, Broken> {
        // They are parsed once, however many pieces they come in.
        for (index, &byte) in bytes.iter().enumerate() {
            self.head.push(byte);
            if self.head.ends_with(b"\n\r\n") || self.head.ends_with(b"\n\n") {
                let role = self.finish(answer).map_err(Broken::WebSocket)?;
                return Ok(Some((Frames::new(role), &bytes[index + 1..])));
            }
            if self.head.len() >= UPGRADE_BYTES {
                return Err(Broken::TooLarge("a WebSocket upgrade", UPGRADE_BYTES));
            }
        }
        Ok(None)
    }

    fn finish(&self, answer: &mut Vec<u8>) -> Result<Role, String> {
        let Some(accept) = &self.accept else {
            let agreed = parse(&self.head).and_then(|request| {
                let response = server::create_response(&request);
                let written = response.and_then(|it| server::write_response(&mut *answer, &it));
                written.map_err(|error| error.to_string())
            });
            return agreed
                .map(|()| Role::Server)
                .inspect_err(|_| answer.extend(NOT_AN_UPGRADE.bytes()));
        };
        let response: client::Response = parse(&self.head)?;
        let accepts = response.headers().get("Sec-WebSocket-Accept").is_some_and(|it| it == accept);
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
