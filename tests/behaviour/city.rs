//! What the tests of scenes and streams share. A peer's player has the peer's index as its id.

use std::time::Duration;

use tickshard::sim::Sim;
use tickshard_client::scene::{Event, Login, Motion, Reason, Who};
use tickshard_client::{PlayerId, ZoneId};
use tickshard_proto::{framing, wire};

/// One send period, and the way there and back.
pub const SEND: Duration = Duration::from_millis(112);

/// A server whose one scene has these settings.
pub fn scene(settings: &str) -> Sim {
    crate::sim(&format!("[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'\n{settings}"))
}

pub fn guest(player: usize) -> Login {
    Login::development(ZoneId(1), PlayerId(player as u64))
}

/// A peer that sends these bytes in place of its opening and login.
pub fn stranger(sim: &mut Sim, bytes: &[u8]) -> usize {
    let peer = sim.connect(guest(999));
    sim.peers[peer].client.sent(usize::MAX);
    sim.peers[peer].up.extend(bytes);
    peer
}

pub trait City {
    /// Logs a player in at each x and z, and forgets what they have seen so far.
    fn populate<const N: usize>(&mut self, spots: [(f32, f32); N]) -> [usize; N];
    /// Connects, and waits for the answer and the first send.
    fn log_in(&mut self, login: Login) -> usize;
    fn walk(&mut self, peer: usize, x: f32, z: f32);
    /// All but `Arrived`, which follows every placement, and what the demo city's NPCs do.
    fn take(&mut self, peer: usize) -> Vec<Event>;
    /// Takes a peer's events, each as a word and a player or a reason.
    fn news(&mut self, peer: usize) -> Vec<String>;
    /// Why the peer's stream was closed, if it was.
    fn closed(&self, peer: usize) -> Option<Reason>;
    /// Sends what the client library would not.
    fn send_raw(&mut self, peer: usize, bodies: Vec<wire::client_message::Body>);
}

impl City for Sim {
    fn populate<const N: usize>(&mut self, spots: [(f32, f32); N]) -> [usize; N] {
        let peers = spots.map(|_| self.connect(guest(self.peers.len())));
        self.advance(SEND);
        peers.iter().zip(spots).for_each(|(&peer, (x, z))| self.walk(peer, x, z));
        self.advance(SEND * 2);
        self.peers.iter_mut().for_each(|peer| peer.events.clear());
        peers
    }

    fn log_in(&mut self, login: Login) -> usize {
        let peer = self.connect(login);
        self.advance(SEND + self.step * 4);
        peer
    }

    fn walk(&mut self, peer: usize, x: f32, z: f32) {
        self.peers[peer].client.report(&Motion::moving([x, 0.0, z], 0.0)).unwrap();
    }

    fn take(&mut self, peer: usize) -> Vec<Event> {
        self.peers[peer].events.drain(..).filter(crate::is_news).collect()
    }

    fn news(&mut self, peer: usize) -> Vec<String> {
        let describe = |event| match event {
            Event::Placed { line, .. } => format!("line {line}"),
            Event::Appeared { who: Who::Player(player), entered: true, .. } => {
                format!("enter {player}")
            }
            Event::Appeared { who: Who::Player(player), .. } => format!("appear {player}"),
            Event::Left { who: Who::Player(player), exited: true, .. } => format!("exit {player}"),
            Event::Left { who: Who::Player(player), .. } => format!("leave {player}"),
            Event::Moved { who: Who::Player(player), motion, .. } if motion.stopped => {
                format!("stop {player}")
            }
            Event::Moved { who: Who::Player(player), .. } => format!("move {player}"),
            Event::ProfileChanged { who: Who::Player(player), .. } => format!("profile {player}"),
            Event::Jumped { .. } => "jump".into(),
            Event::Dropped { reason, .. } => format!("dropped {reason:?}"),
            Event::Message { sender: Some(sender), .. } => format!("message {sender}"),
            Event::Corrected { reason, .. } => format!("corrected {reason:?}"),
            Event::Refused { reason, .. } => format!("refused {reason:?}"),
            Event::Closed { reason, .. } => format!("closed {reason:?}"),
            other => format!("{other:?}"),
        };
        self.take(peer).into_iter().map(describe).collect()
    }

    fn closed(&self, peer: usize) -> Option<Reason> {
        match self.peers[peer].events.last() {
            Some(Event::Closed { reason, .. }) => Some(*reason),
            _ => None,
        }
    }

    fn send_raw(&mut self, peer: usize, bodies: Vec<wire::client_message::Body>) {
        let messages =
            bodies.into_iter().map(|body| wire::ClientMessage { body: Some(body) }).collect();
        framing::put(&mut self.peers[peer].up, &wire::ClientBatch { messages });
    }
}

pub const NOTHING: [&str; 0] = [];
