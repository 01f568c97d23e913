//! A client's TCP connections, one after another, and what carries its stream on them.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tickshard_client::net::Options;
use tickshard_proto::carrier::Carrier;

/// How many unread bytes the kernels at both ends hold for a client.
const WINDOW_BYTES: usize = 32 * 1024;

/// The peer that a connection belongs to, by its index among the peers of its kind.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Scene(usize),
    Lockstep(usize),
    Arena(usize),
}

/// The server's end of a connection. The client notices when it is dropped.
pub(super) struct Socket {
    pub owner: Owner,
    pub connection: usize,
    _open: Arc<()>,
}

pub struct Tcp {
    /// Bytes on their way to the server. A test may put its own here.
    pub up: Vec<u8>,
    /// Bytes on their way to the client.
    pub down: Vec<u8>,
    /// While this is false, the client does not read its socket.
    pub reads: bool,
    /// While this is false, the network holds back what the client sends.
    pub delivers: bool,
    /// The most bytes that one read of the server gets. A write takes 64 times as many.
    pub piece_bytes: usize,
    /// The client's process is gone, and the server can tell.
    pub hung_up: bool,
    /// How many writes the server has made.
    pub writes: usize,
    /// The shard that last adopted its socket.
    pub shard: Option<usize>,
    /// What the carrier has unwrapped, and the client has yet to take.
    pub unread: Vec<u8>,
    options: Options,
    carrier: Option<Carrier>,
    is_bare: bool,
    /// For each earlier connection: whether the server can tell that it has ended.
    ended: Vec<bool>,
    open: Option<Arc<()>>,
}

impl Tcp {
    pub fn new(options: Options) -> Self {
        Self {
            up: Vec::new(),
            down: Vec::new(),
            reads: true,
            delivers: true,
            piece_bytes: usize::MAX,
            hung_up: false,
            writes: 0,
            shard: None,
            unread: Vec::new(),
            options,
            carrier: None,
            is_bare: true,
            ended: Vec::new(),
            open: None,
        }
    }

    pub(super) fn connect(&mut self, owner: Owner) -> Socket {
        self.abandon(true);
        // The server is in this process, so a client uses TLS only if its options ask for it.
        let carrier = self.options.carrier(super::ADDRESS, Ipv4Addr::LOCALHOST.into());
        self.carrier = carrier.expect("the harness's name is sound");
        self.is_bare = self.carrier.is_none();
        Socket {
            owner,
            connection: self.ended.len(),
            _open: self.open.insert(Arc::new(())).clone(),
        }
    }

    /// Whether its streams have neither TLS nor a WebSocket.
    pub(super) fn is_bare(&self) -> bool {
        self.is_bare
    }

    /// How many connections it has made.
    pub fn connections(&self) -> usize {
        self.ended.len() + usize::from(self.open.is_some())
    }

    /// Whether the server still has the present connection's socket.
    pub fn is_connected(&self) -> bool {
        self.open.as_ref().is_some_and(|open| Arc::strong_count(open) > 1)
    }

    /// Moves what has come to `unread`, and fails once no more will.
    pub(super) fn unwrap(&mut self) -> Result<(), String> {
        let outcome = match &mut self.carrier {
            Some(carrier) => carrier.receive(&self.down, &mut self.unread),
            None => {
                self.unread.extend_from_slice(&self.down);
                Ok(())
            }
        };
        self.down.clear();
        outcome.map_err(|broken| broken.to_string())?;
        if self.is_connected() { Ok(()) } else { Err("the server closed the connection".into()) }
    }

    /// Returns how much of `outgoing` it has taken.
    pub fn send(&mut self, outgoing: &[u8]) -> usize {
        let Some(carrier) = &mut self.carrier else {
            self.up.extend_from_slice(outgoing);
            return outgoing.len();
        };
        let mut left = outgoing.to_vec();
        carrier.send(&mut left);
        self.up.append(&mut carrier.wire);
        outgoing.len() - left.len()
    }

    /// Appends what one read of the server gets. False at the end of the connection.
    pub(super) fn read(&mut self, connection: usize, bytes: &mut Vec<u8>) -> bool {
        if let Some(&noticed) = self.ended.get(connection) {
            return !noticed;
        }
        let len = if self.delivers { self.up.len().min(self.piece_bytes) } else { 0 };
        bytes.extend(self.up.drain(..len));
        len > 0 || !self.hung_up
    }

    /// Takes one write of the server, and returns how many of its bytes fit.
    pub(super) fn write(&mut self, connection: usize, bytes: &[u8]) -> usize {
        if connection < self.ended.len() {
            return bytes.len();
        }
        let len = bytes
            .len()
            .min(WINDOW_BYTES - self.down.len())
            .min(self.piece_bytes.saturating_mul(64));
        self.down.extend_from_slice(&bytes[..len]);
        self.writes += 1;
        len
    }

    /// Breaks the connection, and loses what was under way. The server knows only if `noticed`.
    pub fn abandon(&mut self, noticed: bool) {
        if self.open.take().is_some() {
            self.ended.push(noticed);
            (self.up, self.down, self.unread, self.carrier) = Default::default();
        }
    }
}
