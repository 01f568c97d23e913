//! A simulated game process with a scene's client, and its connection to the server.

use std::ops::{Deref, DerefMut};

use tickshard_client::scene::{Event, SceneClient};
use tickshard_proto::Time;

use super::Tcp;

/// A peer dereferences to its connection, so that a test can disturb that.
pub struct ScenePeer {
    pub client: SceneClient,
    /// The client's events that the test has not taken yet.
    pub events: Vec<Event>,
    /// Whether the peer calls `ready` as soon as it is placed.
    pub gets_ready: bool,
    /// If false, the peer acts as a page in a hidden tab: its client does not run, and only
    /// WebSocket pings are answered.
    pub runs: bool,
    tcp: Tcp,
}

impl ScenePeer {
    pub(super) fn new(client: SceneClient, tcp: Tcp) -> Self {
        Self { client, events: Vec::new(), gets_ready: true, runs: true, tcp }
    }

    /// Breaks the connection, and loses the bytes in flight. The client notices at once, and the
    /// server only if `noticed`.
    pub fn cut(&mut self, now: Time, noticed: bool) {
        self.tcp.abandon(noticed);
        self.client.disconnected(now, "cut");
    }

    /// Runs the client for one turn. Returns true if it wants a new connection.
    pub(super) fn poll(&mut self, now: Time) -> bool {
        let Self { client, tcp, .. } = self;
        if tcp.hung_up {
            return false;
        }
        if tcp.reads {
            let outcome = tcp.unwrap();
            if !self.runs {
                tcp.send(&[]);
                return false;
            }
            if !tcp.unread.is_empty() {
                client.receive(now, &tcp.unread);
                tcp.unread.clear();
            }
            outcome.unwrap_or_else(|why| client.disconnected(now, &why));
            client.update(now);
        }
        while let Some(event) = client.next_event() {
            if self.gets_ready && matches!(event, Event::Placed { load: true, .. }) {
                client.ready();
            }
            self.events.push(event);
        }
        client.sent(tcp.send(client.outgoing()));
        client.reconnect(now)
    }
}

impl Deref for ScenePeer {
    type Target = Tcp;

    fn deref(&self) -> &Tcp {
        &self.tcp
    }
}

impl DerefMut for ScenePeer {
    fn deref_mut(&mut self) -> &mut Tcp {
        &mut self.tcp
    }
}
