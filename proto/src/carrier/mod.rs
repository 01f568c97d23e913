//! A carrier is what a stream can be wrapped in: TLS, a WebSocket, or a WebSocket in TLS.
//!
//! [`Carrier`] is a state machine with no socket, and both ends use it. A bare stream has none.

mod origins;
mod upgrade;
mod websocket;

use std::io::{BufRead, Write};

pub use origins::Origins;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use upgrade::Upgrade;
use websocket::WebSocket;

/// The first byte of a TLS handshake.
pub const TLS_BYTE: u8 = 0x16;
/// The first bytes of `GET` and of `HEAD`.
pub const HTTP_BYTES: [u8; 2] = *b"GH";

/// Why a carrier will deliver no more bytes.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum CarrierError {
    #[error("the other end closed the connection")]
    Closed,
    #[error("it was a health check, and has been answered")]
    HealthCheck,
    #[error(
        "in development mode, a page of {0:?} may not open a WebSocket: \
         serve it from loopback, or list it in `development_origins`"
    )]
    ForbiddenOrigin(String),
    #[error("TLS: {0}")]
    Tls(String),
    #[error("WebSocket: {0}")]
    WebSocket(String),
    #[error("{0} is over the limit of {1} bytes")]
    TooLarge(&'static str, usize),
}

/// How the stream is framed, inside the TLS if there is any.
enum Framing {
    /// The server has not yet seen the first byte, which tells a WebSocket from a bare stream.
    Undetected(Origins),
    Bare,
    Upgrading(Box<Upgrade>),
    WebSocket(WebSocket),
}

/// One end of a stream's TLS, its WebSocket, or both.
pub struct Carrier {
    tls: Option<Box<rustls::Connection>>,
    framing: Framing,
    /// Nothing more may be read, because the other end has closed the connection or broken the
    /// protocol, or because this end has closed its TLS.
    is_read_closed: bool,
    /// The bytes that wait to be written to the socket. The owner drains them.
    pub wire: Vec<u8>,
}

impl Carrier {
    /// Makes a server's end. The client's first byte inside any TLS decides whether there is a
    /// WebSocket.
    pub fn server(tls: Option<rustls::ServerConnection>, origins: Origins) -> Self {
        Self::new(tls.map(Into::into), Framing::Undetected(origins))
    }

    /// Makes a client's end. If `websocket_host` is given, it asks that host for a WebSocket.
    pub fn client(tls: Option<rustls::ClientConnection>, websocket_host: Option<&str>) -> Self {
        let mut request = Vec::new();
        let upgrade = websocket_host.map(|host| Box::new(Upgrade::request(host, &mut request)));
        let mut carrier =
            Self::new(tls.map(Into::into), upgrade.map_or(Framing::Bare, Framing::Upgrading));
        carrier.write_plain(&request);
        carrier
    }

    fn new(tls: Option<rustls::Connection>, framing: Framing) -> Self {
        let mut tls = tls.map(Box::new);
        // rustls needs no limit of its own: its output moves to `wire` at once, and the owner
        // bounds that.
        tls.iter_mut().for_each(|tls| tls.set_buffer_limit(None));
        Self { tls, framing, is_read_closed: false, wire: Vec::new() }
    }

    /// Whether the TLS handshake is still going on. If so, the next bytes may cost a key exchange
    /// or a signature.
    pub fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    /// Takes bytes from the socket, and appends the stream's bytes in them to `input`. Even after
    /// an error, [`wire`](Self::wire) may hold an answer to send.
    pub fn receive(&mut self, bytes: &[u8], input: &mut Vec<u8>) -> Result<(), CarrierError> {
        let mut answer = Vec::new();
        let mut deliver = |plain: &[u8]| self.framing.receive(plain, input, &mut answer);
        let outcome = match &mut self.tls {
            Some(tls) => decrypt(tls, bytes, deliver),
            None => deliver(bytes),
        };
        self.write_plain(&answer);
        self.is_read_closed |= outcome.is_err();
        if let Framing::WebSocket(websocket) = &mut self.framing {
            match outcome {
                Err(CarrierError::WebSocket(_)) => websocket.close_code = CloseCode::Protocol,
                Err(CarrierError::TooLarge(..)) => websocket.close_code = CloseCode::Size,
                _ => {}
            }
        }
        outcome
    }

    /// Wraps the stream's bytes in `output`, and moves them to [`wire`](Self::wire). During a
    /// handshake or an upgrade, they stay in `output`.
    pub fn send(&mut self, output: &mut Vec<u8>) {
        if output.is_empty() || self.is_handshaking() {
            return;
        }
        match &self.framing {
            Framing::Upgrading(_) => return,
            Framing::Undetected(_) | Framing::Bare => {}
            Framing::WebSocket(websocket) => websocket.wrap(OpCode::Data(Data::Binary), output),
        }
        match &mut self.tls {
            _ if !self.wire.is_empty() => self.write_plain(output),
            // The buffers are swapped because `output` was just written and is in the CPU's cache,
            // while `wire` is not.
            Some(tls) => {
                tls.writer().write_all(output).ok();
                output.clear();
                std::mem::swap(&mut self.wire, output);
                self.write_plain(&[]);
            }
            None => std::mem::swap(&mut self.wire, output),
        }
        output.clear();
    }

    /// Sends a WebSocket ping. A browser answers it even while the page's scripts are suspended.
    pub fn ping(&mut self) {
        self.send_control(Control::Ping, Vec::new());
    }

    /// Begins to close; nothing may be sent afterwards. The TLS around a WebSocket stays open until
    /// the other end has answered the close frame.
    pub fn close(&mut self) {
        if let Framing::WebSocket(websocket) = &self.framing {
            self.send_control(Control::Close, u16::from(websocket.close_code).to_be_bytes().into());
            if !self.is_read_closed {
                return;
            }
        }
        self.close_tls();
    }

    /// Takes bytes that arrive after [`close`](Self::close). Returns true if they bring the other
    /// end's close frame.
    pub fn receive_after_close(&mut self, bytes: &[u8]) -> bool {
        let is_answered = !self.is_read_closed
            && matches!(self.receive(bytes, &mut Vec::new()), Err(CarrierError::Closed));
        if is_answered {
            self.close_tls();
        }
        is_answered
    }

    /// Sends `close_notify`. rustls panics if it has to send another alert after that one, so it is
    /// given nothing more to read.
    fn close_tls(&mut self) {
        self.is_read_closed = true;
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            self.write_plain(&[]);
        }
    }

    fn send_control(&mut self, control: Control, mut payload: Vec<u8>) {
        if let Framing::WebSocket(websocket) = &self.framing {
            websocket.wrap(OpCode::Control(control), &mut payload);
            self.write_plain(&payload);
        }
    }

    /// Appends `plain` to `wire`, encrypted if there is TLS, after any records that TLS itself has
    /// to send.
    fn write_plain(&mut self, plain: &[u8]) {
        let Some(tls) = &mut self.tls else { return self.wire.extend_from_slice(plain) };
        // The write fails only if the connection has failed, and `receive` has already reported
        // that.
        tls.writer().write_all(plain).ok();
        while tls.wants_write() && tls.write_tls(&mut self.wire).is_ok_and(|bytes| bytes > 0) {}
    }
}

impl Framing {
    fn receive(
        &mut self,
        bytes: &[u8],
        input: &mut Vec<u8>,
        answer: &mut Vec<u8>,
    ) -> Result<(), CarrierError> {
        match self {
            Self::WebSocket(websocket) => return websocket.read(bytes, input, answer),
            Self::Bare => input.extend_from_slice(bytes),
            Self::Undetected(origins) => {
                *self = match bytes.first() {
                    None => return Ok(()),
                    Some(byte) if HTTP_BYTES.contains(byte) => {
                        Self::Upgrading(Box::new(Upgrade::await_request(std::mem::take(origins))))
                    }
                    Some(_) => Self::Bare,
                };
                return self.receive(bytes, input, answer);
            }
            Self::Upgrading(upgrade) => {
                if let Some((websocket, rest)) = upgrade.receive(bytes, answer)? {
                    *self = Self::WebSocket(websocket);
                    return self.receive(rest, input, answer);
                }
            }
        }
        Ok(())
    }
}

/// Decrypts `bytes`, and passes the plain text to `deliver` one record at a time.
fn decrypt(
    tls: &mut rustls::Connection,
    mut bytes: &[u8],
    mut deliver: impl FnMut(&[u8]) -> Result<(), CarrierError>,
) -> Result<(), CarrierError> {
    while !bytes.is_empty() {
        tls.read_tls(&mut bytes).map_err(|error| CarrierError::Tls(error.to_string()))?;
        let state =
            tls.process_new_packets().map_err(|error| CarrierError::Tls(error.to_string()))?;
        let mut reader = tls.reader();
        while let Ok(plain @ [_, ..]) = reader.fill_buf() {
            let len = plain.len();
            deliver(plain)?;
            reader.consume(len);
        }
        if state.peer_has_closed() {
            return Err(CarrierError::Closed);
        }
    }
    Ok(())
}
