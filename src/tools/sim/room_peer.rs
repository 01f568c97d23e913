//! A simulated game process with a room's client, and the network between it and the server.

use std::net::SocketAddr;

use tickshard_client::arena::{self, ArenaClient};
use tickshard_client::lockstep::{self, Frame, LockstepClient};
use tickshard_proto::Time;

use super::Tcp;
use crate::tools::bots::impair::{EmulatedPath, Impairment, LinkClient};

/// A client of either kind of room, from which the harness takes events and frames as a game would.
pub trait PolledClient: LinkClient {
    type Event;

    fn event(&mut self) -> Option<Self::Event>;

    fn frame(&mut self) -> Option<Frame> {
        None
    }
}

impl PolledClient for LockstepClient {
    type Event = lockstep::Event;

    fn event(&mut self) -> Option<Self::Event> {
        self.next_event()
    }

    fn frame(&mut self) -> Option<Frame> {
        self.next_frame()
    }
}

impl PolledClient for ArenaClient {
    type Event = arena::Event;

    fn event(&mut self) -> Option<Self::Event> {
        self.next_event()
    }
}

pub struct RoomPeer<C: PolledClient> {
    pub client: C,
    /// The client's events and frames that the test has not taken yet.
    pub events: Vec<C::Event>,
    pub frames: Vec<Frame>,
    /// Whether the harness moves events and frames from the client to the lists above. If not, the
    /// test takes them from the client itself, or nobody does.
    pub takes_events: bool,
    pub takes_frames: bool,
    /// Changing the address simulates a change of network. Datagrams to the old address are lost.
    pub address: SocketAddr,
    /// If false, the process is frozen or has died.
    pub runs: bool,
    pub up: EmulatedPath,
    pub down: EmulatedPath,
    /// With no `Tcp`, the client cannot fall back on a stream.
    pub tcp: Option<Tcp>,
}

impl<C: PolledClient> RoomPeer<C> {
    pub(super) fn new(
        now: Time,
        token: &str,
        game_version: Option<&str>,
        address: SocketAddr,
        seed: u64,
    ) -> Self {
        let client =
            C::join(now, token, game_version.unwrap_or_default(), u128::from(seed).to_le_bytes());
        let [up, down] = [seed, !seed].map(|seed| EmulatedPath::new(Impairment::default(), seed));
        Self {
            client: client.expect("the token is valid"),
            events: Vec::new(),
            frames: Vec::new(),
            takes_events: true,
            takes_frames: true,
            address,
            runs: true,
            up,
            down,
            tcp: None,
        }
    }

    /// Impairs the network in both directions.
    pub fn impair(&mut self, impairment: Impairment) {
        (self.up.impairment, self.down.impairment) = (impairment, impairment);
    }

    /// Breaks the stream, if there is one. The client notices at once, and the server only if
    /// `noticed`.
    pub(super) fn cut(&mut self, now: Time, noticed: bool) {
        if let Some((tcp, stream)) = self.tcp.as_mut().zip(self.client.stream()) {
            tcp.abandon(noticed);
            stream.disconnected(now, "cut");
        }
    }

    /// Kills the process. The server sees its stream end only if `noticed`.
    pub(super) fn crash(&mut self, noticed: bool) {
        self.runs = false;
        self.tcp.iter_mut().for_each(|tcp| tcp.abandon(noticed));
    }

    /// Runs the client for one turn. Returns true if it wants a new connection.
    pub(super) fn poll(&mut self, now: Time) -> bool {
        if let Some(tcp) = self.tcp.as_mut().filter(|tcp| self.runs && tcp.reads) {
            let outcome = tcp.unwrap();
            self.client.receive_stream(now, &std::mem::take(&mut tcp.unread));
            if let (Err(why), Some(stream)) = (outcome, self.client.stream()) {
                stream.disconnected(now, &why);
            }
        }
        while let Some(mut datagram) = self.down.arrival(now) {
            if self.runs {
                self.client.receive(now, &mut datagram);
            }
        }
        let mut datagram = Vec::new();
        while self.runs && self.client.transmit(now, &mut datagram) {
            self.up.send(now, &datagram);
        }
        self.take_events();
        if self.runs && self.takes_frames {
            self.frames.extend(std::iter::from_fn(|| self.client.frame()));
            self.take_events();
        }
        let Some(tcp) = self.tcp.as_mut().filter(|_| self.runs) else { return false };
        let Some(stream) = self.client.stream() else { return false };
        if stream.is_connected() {
            stream.sent(tcp.send(stream.outgoing()));
        } else {
            tcp.abandon(tcp.delivers);
        }
        stream.reconnect(now)
    }

    /// Takes the datagrams that have reached the server, each with its source address.
    pub(super) fn arrivals(&mut self, now: Time) -> impl Iterator<Item = (SocketAddr, Vec<u8>)> {
        std::iter::from_fn(move || Some((self.address, self.up.arrival(now)?)))
    }

    fn take_events(&mut self) {
        if self.takes_events {
            self.events.extend(std::iter::from_fn(|| self.client.event()));
        }
    }
}
