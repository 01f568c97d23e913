//! The far end of a stream, and the TCP connection to it.

use std::sync::Arc;

use tickshard_client::scene::{Event, SceneClient};
use tickshard_proto::Time;

use crate::shard::StreamId;

/// What the kernels at both ends hold of what a client has not read.
const WINDOW_BYTES: usize = 32 * 1024;

/// The server's end. The peer notices when it is dropped.
pub(super) struct Socket {
    pub peer: usize,
    pub _open: Arc<()>,
}

pub struct Peer {
    pub client: SceneClient,
    /// Everything that the client has been told, and that the test has not taken.
    pub events: Vec<Event>,
    /// Bytes on their way to the server. A test may put its own here.
    pub up: Vec<u8>,
    /// The client answers `Placed` with `ready` by itself.
    pub gets_ready: bool,
    pub reads: bool,
    /// False: the network holds back what the client sends.
    pub delivers: bool,
    /// The most bytes that one read of the server gets.
    pub piece_bytes: usize,
    pub hung_up: bool,
    /// How many writes the server has made.
    pub writes: usize,
    down: Vec<u8>,
    /// The shard that reads the socket at this moment.
    reader: Option<(usize, StreamId, Box<Socket>)>,
    open: Arc<()>,
}

impl Peer {
    pub(super) fn new(client: SceneClient, index: usize) -> (Self, Socket) {
        let open = Arc::new(());
        let socket = Socket { peer: index, _open: open.clone() };
        let peer = Self {
            client,
            events: Vec::new(),
            up: Vec::new(),
            gets_ready: true,
            reads: true,
            delivers: true,
            piece_bytes: usize::MAX,
            hung_up: false,
            writes: 0,
            down: Vec::new(),
            reader: None,
            open,
        };
        (peer, socket)
    }

    /// Whether the server still has its socket.
    pub fn is_connected(&self) -> bool {
        Arc::strong_count(&self.open) > 1
    }

    pub fn shard(&self) -> Option<usize> {
        self.reader.as_ref().map(|reader| reader.0)
    }

    pub(super) fn stream_on(&self, shard: usize) -> Option<StreamId> {
        self.reader.as_ref().filter(|reader| reader.0 == shard).map(|reader| reader.1)
    }

    pub(super) fn adopt(&mut self, shard: usize, id: StreamId, socket: Box<Socket>) {
        assert!(self.reader.replace((shard, id, socket)).is_none(), "one shard reads a socket");
    }

    pub(super) fn release(&mut self) -> Box<Socket> {
        self.reader.take().expect("only an adopted socket is released").2
    }

    /// The client's turn.
    pub(super) fn poll(&mut self, now: Time) {
        if self.reads {
            if !self.down.is_empty() {
                self.client.receive(now, &std::mem::take(&mut self.down));
            }
            if !self.is_connected() {
                self.client.disconnected("the server closed the connection");
            }
            self.client.update(now);
        }
        while let Some(event) = self.client.next_event() {
            if self.gets_ready && matches!(event, Event::Placed { .. }) {
                self.client.ready();
            }
            self.events.push(event);
        }
        self.up.extend_from_slice(self.client.outgoing());
        self.client.sent(usize::MAX);
    }

    /// What one read of the server gets.
    pub(super) fn read(&mut self) -> Vec<u8> {
        let len = if self.delivers { self.up.len().min(self.piece_bytes) } else { 0 };
        self.up.drain(..len).collect()
    }

    /// One write of the server, and how much of it is taken.
    pub(super) fn write(&mut self, bytes: &[u8]) -> usize {
        let len = bytes.len().min(WINDOW_BYTES - self.down.len());
        self.down.extend_from_slice(&bytes[..len]);
        self.writes += 1;
        len
    }
}
