//! The sockets of a link: one for UDP, and one for a stream when the client asks.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use tickshard_proto::limits::DATAGRAM_BYTES;

use super::pipe::Pipe;
use super::{Options, READS};
use crate::{RoomClient, Time};

/// After this long with nothing from a room, a new socket tries the next of its host name's addresses.
/// A phone can lose its socket while it sleeps, and its address family when it changes network.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Port {
    name: String,
    options: Options,
    socket: UdpSocket,
    servers: Vec<SocketAddr>,
    /// Counts the addresses that UDP has given up.
    moves: usize,
    /// When it was last heard, or first tried.
    quiet_since: Time,
    datagram: Vec<u8>,
    pipe: Option<Pipe>,
    /// Each new stream takes the next of the addresses.
    pipes: usize,
}

impl Port {
    pub fn open(name: &str, options: &Options) -> io::Result<Self> {
        let mut servers: Vec<_> = name.to_socket_addrs()?.collect();
        servers.sort_by_cached_key(|&server| socket_for(server).is_err());
        Ok(Self {
            name: name.into(),
            options: options.clone(),
            socket: socket_for(*servers.first().ok_or(ErrorKind::AddrNotAvailable)?)?,
            servers,
            moves: 0,
            quiet_since: Time::ZERO,
            datagram: Vec::new(),
            pipe: None,
            pipes: 0,
        })
    }

    pub fn poll(&mut self, now: Time, client: &mut impl RoomClient) {
        if self.options.without_udp {
            client.stream().into_iter().for_each(|stream| stream.choose());
        }
        let read = self
            .pipe
            .as_mut()
            .map_or(Ok(()), |it| it.read(&mut 0, |bytes| client.receive_stream(now, bytes)));
        if client.stream().is_some_and(|stream| !stream.is_chosen()) {
            self.read_datagrams(now, client);
        }
        while client.transmit(now, &mut self.datagram) {
            self.socket.send_to(&self.datagram, self.server(self.moves)).ok();
        }
        let Some(stream) = client.stream() else { return self.pipe = None };
        let written = read.and_then(|()| {
            if stream.reconnect(now) {
                let server = self.server(self.pipes);
                self.pipes += 1;
                self.pipe = Some(Pipe::open(server, self.options.carrier(&self.name)?)?);
            }
            self.pipe.as_mut().map_or(Ok(0), |pipe| pipe.write(stream.outgoing()))
        });
        match written {
            Ok(bytes) => stream.sent(bytes),
            Err(error) => stream.disconnected(now, &error.to_string()),
        }
        self.pipe.take_if(|_| !stream.is_connected());
    }

    fn server(&self, turn: usize) -> SocketAddr {
        self.servers[turn % self.servers.len()]
    }

    fn read_datagrams(&mut self, now: Time, client: &mut impl RoomClient) {
        let mut buffer = [0; DATAGRAM_BYTES];
        for _ in 0..READS {
            let Ok((len, _)) = self.socket.recv_from(&mut buffer) else { break };
            self.quiet_since = now;
            client.receive(now, &mut buffer[..len]);
        }
        if now - self.quiet_since > ADDRESS_PATIENCE {
            self.moves += 1;
            self.quiet_since = now;
            if let Ok(socket) = socket_for(self.server(self.moves)) {
                self.socket = socket;
            }
        }
    }
}

/// Not connected, so that the system picks the source address anew when the network changes.
fn socket_for(server: SocketAddr) -> io::Result<UdpSocket> {
    let socket = match server {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.set_nonblocking(true).map(|()| socket)
}
