//! The far end of a link, and the network to it.

use std::net::SocketAddr;

use tickshard_client::lockstep::{Event, Frame, LockstepClient};
use tickshard_proto::Time;

use crate::impair::{Impairment, Wire};

pub struct Phone {
    pub client: LockstepClient,
    /// Everything that the client has been told, and that the test has not taken.
    pub events: Vec<Event>,
    pub frames: Vec<Frame>,
    /// False: the test takes the frames from the client itself, or nobody does.
    pub takes_frames: bool,
    /// Changing it is a change of network: what is sent to the old one is lost.
    pub address: SocketAddr,
    /// False: the process is frozen or gone.
    pub runs: bool,
    pub up: Wire,
    pub down: Wire,
}

impl Phone {
    pub(super) fn new(client: LockstepClient, address: SocketAddr, seed: u64) -> Self {
        let [up, down] = [seed, !seed].map(|seed| Wire::new(Impairment::default(), seed));
        Self {
            client,
            events: Vec::new(),
            frames: Vec::new(),
            takes_frames: true,
            address,
            runs: true,
            up,
            down,
        }
    }

    /// In both directions.
    pub fn impair(&mut self, impairment: Impairment) {
        (self.up.impairment, self.down.impairment) = (impairment, impairment);
    }

    /// The client's turn.
    pub(super) fn poll(&mut self, now: Time) {
        while let Some(mut datagram) = self.down.arrival(now) {
            if self.runs {
                self.client.receive(now, &mut datagram);
            }
        }
        let mut datagram = Vec::new();
        while self.runs && self.client.transmit(now, &mut datagram) {
            self.up.send(now, &datagram);
        }
        self.events.extend(std::iter::from_fn(|| self.client.next_event()));
        if self.runs && self.takes_frames {
            self.frames.extend(std::iter::from_fn(|| self.client.next_frame()));
            self.events.extend(std::iter::from_fn(|| self.client.next_event()));
        }
    }
}
