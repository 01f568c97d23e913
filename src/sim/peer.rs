//! The far end of a stream, and the TCP connection to it.

use std::sync::Arc;

use tickshard_client::scene::{Event, SceneClient};
use tickshard_proto::Time;

/// What the kernels at both ends hold of what a client has not read.
const WINDOW_BYTES: usize = 32 * 1024;

/// The server's end of one of a peer's connections. The peer notices when it is dropped.
pub(super) struct Socket {
    pub peer: usize,
    pub connection: usize,
    _open: Arc<()>,
}

pub struct Peer {
    pub client: SceneClient,
    /// Everything that the client has been told, and that the test has not taken.
    pub events: Vec<Event>,
    /// Bytes on their way to the server. A test may put its own here.
    pub up: Vec<u8>,
    /// The client loads a map at once.
    pub gets_ready: bool,
    pub reads: bool,
    /// False: the network holds back what the client sends.
    pub delivers: bool,
    /// The most bytes that one read of the server gets. A write takes 64 times as many.
    pub piece_bytes: usize,
    /// The client's process is gone, and the server can tell.
    pub hung_up: bool,
    /// How many writes the server has made.
    pub writes: usize,
    /// The shard that last adopted its socket.
    pub shard: Option<usize>,
    down: Vec<u8>,
    /// For each earlier connection: whether the server can tell that it has ended.
    ended: Vec<bool>,
    open: Option<Arc<()>>,
}

impl Peer {
    pub(super) fn new(client: SceneClient) -> Self {
        Self {
            client,
            events: Vec::new(),
            up: Vec::new(),
            gets_ready: true,
            reads: true,
            delivers: true,
            piece_bytes: usize::MAX,
            hung_up: false,
            writes: 0,
            shard: None,
            down: Vec::new(),
            ended: Vec::new(),
            open: None,
        }
    }

    pub(super) fn connect(&mut self, index: usize) -> Socket {
        self.abandon(true);
        Socket {
            peer: index,
            connection: self.ended.len(),
            _open: self.open.insert(Arc::new(())).clone(),
        }
    }

    /// Breaks the connection, and loses what was under way. The client knows, and the server only if `noticed`.
    pub fn cut(&mut self, now: Time, noticed: bool) {
        self.abandon(noticed);
        self.client.disconnected(now, "cut");
    }

    /// Whether the server still has the present connection's socket.
    pub fn is_connected(&self) -> bool {
        self.open.as_ref().is_some_and(|open| Arc::strong_count(open) > 1)
    }

    /// The client's turn. True if it wants a new connection.
    pub(super) fn poll(&mut self, now: Time) -> bool {
        if self.hung_up {
            return false;
        }
        if self.reads {
            if !self.down.is_empty() {
                self.client.receive(now, &self.down);
                self.down.clear();
            }
            if !self.is_connected() {
                self.client.disconnected(now, "the server closed the connection");
            }
            self.client.update(now);
        }
        while let Some(event) = self.client.next_event() {
            if self.gets_ready && matches!(event, Event::Placed { load: true, .. }) {
                self.client.ready();
            }
            self.events.push(event);
        }
        self.up.extend_from_slice(self.client.outgoing());
        self.client.sent(usize::MAX);
        self.client.reconnect(now)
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

    /// One write of the server, and how much of it is taken.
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

    fn abandon(&mut self, noticed: bool) {
        if self.open.take().is_some() {
            self.ended.push(noticed);
            (self.up, self.down) = Default::default();
        }
    }
}
