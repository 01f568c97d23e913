//! A room's client on a UDP socket, with a bad network in between.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use tickshard_proto::Time;
use tickshard_proto::limits::DATAGRAM_BYTES;

use crate::impair::{LinkClient, Wire};

pub struct Phone<C> {
    pub client: C,
    pub socket: UdpSocket,
    up: Wire,
    down: Wire,
    datagram: Vec<u8>,
}

impl<C: LinkClient> Phone<C> {
    pub fn new(client: C, server: SocketAddr, [up, down]: [Wire; 2]) -> io::Result<Self> {
        let socket = match server {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
        }?;
        socket.connect(server)?;
        socket.set_nonblocking(true)?;
        Ok(Self { client, socket, up, down, datagram: Vec::new() })
    }

    /// Reads one datagram, and returns its size. The poller tells of the next.
    pub fn read(&mut self, now: Time) -> usize {
        let mut buffer = [0; DATAGRAM_BYTES];
        let Ok(len) = self.socket.recv(&mut buffer) else { return 0 };
        if self.down.is_clean() {
            self.client.receive(now, &mut buffer[..len]);
        } else {
            self.down.send(now, &buffer[..len]);
        }
        len
    }

    /// Gives the client what has come through the network.
    pub fn arrive(&mut self, now: Time) {
        while let Some(mut datagram) = self.down.arrival(now) {
            self.client.receive(now, &mut datagram);
        }
    }

    /// Sends what is due. A datagram that the socket refuses is one more that the network lost.
    pub fn send(&mut self, now: Time) {
        while self.client.transmit(now, &mut self.datagram) {
            if self.up.is_clean() {
                self.socket.send(&self.datagram).ok();
            } else {
                self.up.send(now, &self.datagram);
            }
        }
        while let Some(datagram) = self.up.arrival(now) {
            self.socket.send(&datagram).ok();
        }
    }

    /// When the network next has a datagram for either end.
    pub fn next_arrival(&self) -> Option<Time> {
        self.up.next_arrival().into_iter().chain(self.down.next_arrival()).min()
    }
}
