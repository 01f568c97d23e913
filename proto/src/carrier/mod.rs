//! What can lie between a stream and its socket: TLS, a WebSocket, or a WebSocket in TLS.
//!
//! A state machine, the same at both ends. A bare stream has none.

mod frames;
mod origins;
mod upgrade;

use std::io::{BufRead, Write};

use frames::Frames;
pub use origins::Origins;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use upgrade::Upgrade;

/// The first byte of a TLS handshake.
pub const TLS_BYTE: u8 = 0x16;
/// The first bytes of `GET` and of `HEAD`.
pub const HTTP_BYTES: [u8; 2] = *b"GH";

/// Why a carrier brings no more.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Broken {
    #[error("the other end closed the connection")]
    Closed,
    #[error("it was a health check, and has been answered")]
    HealthCheck,
    #[error(
        "in development mode, a page of {0:?} may not open a WebSocket: \
         serve it from loopback, or list it in `development_origins`"
    )]
    ForeignPage(String),
    #[error("TLS: {0}")]
    Tls(String),
    #[error("WebSocket: {0}")]
    WebSocket(String),
    #[error("{0} is over the limit of {1} bytes")]
    TooLarge(&'static str, usize),
}

/// What is inside the TLS, if there is any.
enum Inner {
    /// A server has yet to see the first byte.
    Unknown(Origins),
    Bare,
    Upgrading(Box<Upgrade>),
    WebSocket(Frames),
}

/// One end of what carries a stream.
pub struct Carrier {
    tls: Option<Box<rustls::Connection>>,
    inner: Inner,
    /// Nothing more is to be read: the other end has closed or broken it, or this end has closed its TLS.
    is_deaf: bool,
    /// What the socket has yet to take.
    pub wire: Vec<u8>,
}

impl Carrier {
    /// A server's end. Inside TLS, the client's first byte says whether there is a WebSocket.
    pub fn server(tls: Option<rustls::ServerConnection>, origins: Origins) -> Self {
        Self::new(tls.map(Into::into), Inner::Unknown(origins))
    }

    /// A client's end, with a WebSocket to `websocket_host` if there is one.
    pub fn client(tls: Option<rustls::ClientConnection>, websocket_host: Option<&str>) -> Self {
        let mut request = Vec::new();
        let upgrade = websocket_host.map(|host| Box::new(Upgrade::ask(host, &mut request)));
        let mut carrier =
            Self::new(tls.map(Into::into), upgrade.map_or(Inner::Bare, Inner::Upgrading));
        carrier.seal(&request);
        carrier
    }

    fn new(tls: Option<rustls::Connection>, inner: Inner) -> Self {
        let mut tls = tls.map(Box::new);
        // All that is written moves on to `wire` at once, which its owner bounds.
        tls.iter_mut().for_each(|tls| tls.set_buffer_limit(None));
        Self { tls, inner, is_deaf: false, wire: Vec::new() }
    }

    /// Whether the next bytes may take a key exchange or a signature to answer.
    pub fn is_shaking_hands(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    /// Takes bytes from the socket, and appends what they carry of the stream to `input`. Whatever the
    /// outcome, there may be an answer in [`wire`](Self::wire).
    pub fn receive(&mut self, bytes: &[u8], input: &mut Vec<u8>) -> Result<(), Broken> {
        let mut answer = Vec::new();
        let mut take = |plain: &[u8]| self.inner.receive(plain, input, &mut answer);
        let outcome = match &mut self.tls {
            Some(tls) => decrypt(tls, bytes, take),
            None => take(bytes),
        };
        self.seal(&answer);
        self.is_deaf |= outcome.is_err();
        if let Inner::WebSocket(frames) = &mut self.inner {
            match outcome {
                Err(Broken::WebSocket(_)) => frames.status = CloseCode::Protocol,
                Err(Broken::TooLarge(..)) => frames.status = CloseCode::Size,
                _ => {}
            }
        }
        outcome
    }

    /// Moves `output`, which is of the stream, to the wire, unless a handshake has yet to end.
    pub fn send(&mut self, output: &mut Vec<u8>) {
        if output.is_empty() || self.is_shaking_hands() {
            return;
        }
        match &self.inner {
            Inner::Upgrading(_) => return,
            Inner::Unknown(_) | Inner::Bare => {}
            Inner::WebSocket(frames) => frames.wrap(OpCode::Data(Data::Binary), output),
        }
        match &mut self.tls {
            _ if !self.wire.is_empty() => self.seal(output),
            // The buffer that was just written is in the cache, and the other is not.
            Some(tls) => {
                tls.writer().write_all(output).ok();
                output.clear();
                std::mem::swap(&mut self.wire, output);
                self.seal(&[]);
            }
            None => std::mem::swap(&mut self.wire, output),
        }
        output.clear();
    }

    /// Asks a WebSocket for a sign of life, which a browser gives even while its page does not run.
    pub fn ping(&mut self) {
        self.control(Control::Ping, Vec::new());
    }

    /// Says goodbye. Nothing is to be sent after it. The TLS around a WebSocket stays open for the other end's answer.
    pub fn close(&mut self) {
        if let Inner::WebSocket(frames) = &self.inner {
            self.control(Control::Close, u16::from(frames.status).to_be_bytes().into());
            if !self.is_deaf {
                return;
            }
        }
        self.close_tls();
    }

    /// Takes bytes that come after [`close`](Self::close). True if they end with the answer to a WebSocket's goodbye.
    pub fn receive_goodbye(&mut self, bytes: &[u8]) -> bool {
        let is_answered =
            !self.is_deaf && matches!(self.receive(bytes, &mut Vec::new()), Err(Broken::Closed));
        if is_answered {
            self.close_tls();
        }
        is_answered
    }

    /// rustls asserts that it has no alert to send after this one, so it is given nothing more to read.
    fn close_tls(&mut self) {
        self.is_deaf = true;
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            self.seal(&[]);
        }
    }

    fn control(&mut self, control: Control, mut payload: Vec<u8>) {
        if let Inner::WebSocket(frames) = &self.inner {
            frames.wrap(OpCode::Control(control), &mut payload);
            self.seal(&payload);
        }
    }

    /// Puts `plain` on the wire, after whatever TLS has to say for itself.
    fn seal(&mut self, plain: &[u8]) {
        let Some(tls) = &mut self.tls else { return self.wire.extend_from_slice(plain) };
        // It fails only once the connection has, which `receive` has said.
        tls.writer().write_all(plain).ok();
        while tls.wants_write() && tls.write_tls(&mut self.wire).is_ok_and(|bytes| bytes > 0) {}
    }
}

impl Inner {
    fn receive(
        &mut self,
        bytes: &[u8],
        input: &mut Vec<u8>,
        answer: &mut Vec<u8>,
    ) -> Result<(), Broken> {
        match self {
            Self::WebSocket(frames) => return frames.read(bytes, input, answer),
            Self::Bare => input.extend_from_slice(bytes),
            Self::Unknown(origins) => {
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
                if let Some((frames, rest)) = upgrade.receive(bytes, answer)? {
                    *self = Self::WebSocket(frames);
                    return self.receive(rest, input, answer);
                }
            }
        }
        Ok(())
    }
}

/// Passes the plain text of `bytes` to `take`, a record at a time.
fn decrypt(
    tls: &mut rustls::Connection,
    mut bytes: &[u8],
    mut take: impl FnMut(&[u8]) -> Result<(), Broken>,
) -> Result<(), Broken> {
    while !bytes.is_empty() {
        tls.read_tls(&mut bytes).map_err(|error| Broken::Tls(error.to_string()))?;
        let state = tls.process_new_packets().map_err(|error| Broken::Tls(error.to_string()))?;
        let mut reader = tls.reader();
        while let Ok(plain @ [_, ..]) = reader.fill_buf() {
            let len = plain.len();
            take(plain)?;
            reader.consume(len);
        }
        if state.peer_has_closed() {
            return Err(Broken::Closed);
        }
    }
    Ok(())
}
