//! A room's client on a UDP socket with a bad network in between, or on a stream.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};

use tickshard_client::net::TcpTransport;
use tickshard_proto::Time;
use tickshard_proto::limits::DATAGRAM_BYTES;

use super::Target;
use crate::tools::bots::impair::{LinkClient, Wire};

pub struct Phone<C> {
    pub client: C,
    line: Line,
    up: Wire,
    down: Wire,
    datagram: Vec<u8>,
}

enum Line {
    Udp(UdpSocket),
    /// It is not opened again, so a bot that loses it fails the run.
    Stream(Box<TcpTransport>),
}

impl<C: LinkClient> Phone<C> {
    pub fn over_udp(client: C, server: SocketAddr, wires: [Wire; 2]) -> io::Result<Self> {
        let socket = match server {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
        }?;
        socket.connect(server)?;
        socket.set_nonblocking(true)?;
        Ok(Self::new(client, Line::Udp(socket), wires))
    }

    pub fn on_stream(
        now: Time,
        mut client: C,
        (target, server): (&Target, SocketAddr),
        wires: [Wire; 2],
    ) -> io::Result<Self> {
        let carrier = target.options.carrier(&server.to_string(), server.ip())?;
        let pipe = TcpTransport::new(TcpStream::connect(server)?, carrier)?;
        client.stream().into_iter().for_each(|stream| stream.choose());
        client.transmit(now, &mut Vec::new());
        client.stream().into_iter().for_each(|stream| _ = stream.reconnect(now));
        Ok(Self::new(client, Line::Stream(Box::new(pipe)), wires))
    }

    fn new(client: C, line: Line, [up, down]: [Wire; 2]) -> Self {
        Self { client, line, up, down, datagram: Vec::new() }
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        match &self.line {
            Line::Udp(socket) => socket.as_fd(),
            Line::Stream(pipe) => pipe.socket.as_fd(),
        }
    }

    /// Reads one datagram, or what the stream has, and returns its size. The poller tells of the next.
    pub fn read(&mut self, now: Time) -> usize {
        let (mut buffer, mut len) = ([0; DATAGRAM_BYTES], 0);
        match &mut self.line {
            Line::Stream(pipe) => {
                _ = pipe.read(&mut len, |bytes| self.client.receive_stream(now, bytes))
            }
            Line::Udp(socket) => {
                len = socket.recv(&mut buffer).unwrap_or(0);
                match &mut buffer[..len] {
                    [] => {}
                    datagram if self.down.is_clean() => self.client.receive(now, datagram),
                    datagram => self.down.send(now, datagram),
                }
            }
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
        let socket = match &mut self.line {
            Line::Udp(socket) => socket,
            Line::Stream(pipe) => {
                self.client.transmit(now, &mut self.datagram);
                let Some(stream) = self.client.stream() else { return };
                return stream.sent(pipe.write(stream.outgoing()).unwrap_or(0));
            }
        };
        while self.client.transmit(now, &mut self.datagram) {
            if self.up.is_clean() {
                socket.send(&self.datagram).ok();
            } else {
                self.up.send(now, &self.datagram);
            }
        }
        while let Some(datagram) = self.up.arrival(now) {
            socket.send(&datagram).ok();
        }
    }

    /// When the network next has a datagram for either end.
    pub fn next_arrival(&self) -> Option<Time> {
        self.up.next_arrival().into_iter().chain(self.down.next_arrival()).min()
    }
}
