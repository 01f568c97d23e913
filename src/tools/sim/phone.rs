//! The far end of a link, and the network to it.

use std::net::SocketAddr;

use tickshard_client::arena::{self, ArenaClient};
use tickshard_client::lockstep::{self, Frame, LockstepClient};
use tickshard_proto::Time;

use super::Tcp;
use crate::tools::bots::impair::{Impairment, LinkClient, Wire};

/// A client whose game the harness stands in for.
pub trait Played: LinkClient {
    type Event;

    fn event(&mut self) -> Option<Self::Event>;

    fn frame(&mut self) -> Option<Frame> {
        None
    }
}

impl Played for LockstepClient {
    type Event = lockstep::Event;

    fn event(&mut self) -> Option<Self::Event> {
        self.next_event()
    }

    fn frame(&mut self) -> Option<Frame> {
        self.next_frame()
    }
}

impl Played for ArenaClient {
    type Event = arena::Event;

    fn event(&mut self) -> Option<Self::Event> {
        self.next_event()
    }
}

pub struct Phone<C: Played> {
    pub client: C,
    /// Everything that the client has been told, and that the test has not taken.
    pub events: Vec<C::Event>,
    pub frames: Vec<Frame>,
    /// False: the test takes these from the client itself, or nobody does.
    pub takes_events: bool,
    pub takes_frames: bool,
    /// Changing it is a change of network: what is sent to the old one is lost.
    pub address: SocketAddr,
    /// False: the process is frozen or gone.
    pub runs: bool,
    pub up: Wire,
    pub down: Wire,
    /// With none it opens no stream.
    pub tcp: Option<Tcp>,
}

impl<C: Played> Phone<C> {
    pub(super) fn new(
        now: Time,
        token: &str,
        game_version: Option<&str>,
        address: SocketAddr,
        seed: u64,
    ) -> Self {
        let client =
            C::join(now, token, game_version.unwrap_or_default(), u128::from(seed).to_le_bytes());
        let [up, down] = [seed, !seed].map(|seed| Wire::new(Impairment::default(), seed));
        let (client, events, frames) =
            (client.expect("the token is valid"), Vec::new(), Vec::new());
        Self {
            client,
            events,
            frames,
            takes_events: true,
            takes_frames: true,
            address,
            runs: true,
            up,
            down,
            tcp: None,
        }
    }

    /// In both directions.
    pub fn impair(&mut self, impairment: Impairment) {
        (self.up.impairment, self.down.impairment) = (impairment, impairment);
    }

    /// Breaks its stream, if it has one. The client knows, and the server only if `noticed`.
    pub(super) fn cut(&mut self, now: Time, noticed: bool) {
        if let Some((tcp, stream)) = self.tcp.as_mut().zip(self.client.stream()) {
            tcp.abandon(noticed);
            stream.disconnected(now, "cut");
        }
    }

    /// Its process dies. The server sees its stream end only if that is `noticed`.
    pub(super) fn crash(&mut self, noticed: bool) {
        self.runs = false;
        self.tcp.iter_mut().for_each(|tcp| tcp.abandon(noticed));
    }

    /// The client's turn. True if it wants a new connection.
    pub(super) fn poll(&mut self, now: Time) -> bool {
        if let Some(tcp) = self.tcp.as_mut().filter(|it| self.runs && it.reads) {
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

    /// What it has sent that has reached the server, with its address.
    pub(super) fn arrivals(&mut self, now: Time) -> impl Iterator<Item = (SocketAddr, Vec<u8>)> {
        std::iter::from_fn(move || Some((self.address, self.up.arrival(now)?)))
    }

    fn take_events(&mut self) {
        if self.takes_events {
            self.events.extend(std::iter::from_fn(|| self.client.event()));
        }
    }
}
