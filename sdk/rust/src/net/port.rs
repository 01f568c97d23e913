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
    /// Counts those that streams have, and whether the last stream brought anything.
    pipes: usize,
    has_worked: bool,
}

impl Port {
    pub fn open(name: &str, options: &Options) -> io::Result<Self> {
        Self::to(name, name.to_socket_addrs()?.collect(), options)
    }

    fn to(name: &str, mut servers: Vec<SocketAddr>, options: &Options) -> io::Result<Self> {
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
            has_worked: true,
        })
    }

    pub fn poll(&mut self, now: Time, client: &mut impl RoomClient) {
        if self.options.without_udp {
            client.stream().into_iter().for_each(|stream| stream.choose());
        }
        if client.stream().is_some_and(|stream| !stream.is_chosen()) {
            self.read_datagrams(now, client);
        }
        let mut bytes = 0;
        let read = self
            .pipe
            .as_mut()
            .map_or(Ok(()), |it| it.read(&mut bytes, |bytes| client.receive_stream(now, bytes)));
        // Where a stream gets through, UDP is tried too.
        if bytes > 0
            && !std::mem::replace(&mut self.has_worked, true)
            && self.server(self.pipes) != self.server(self.moves)
        {
            self.move_to(now, self.pipes);
        }
        while client.transmit(now, &mut self.datagram) {
            self.socket.send_to(&self.datagram, self.server(self.moves)).ok();
        }
        let Some(stream) = client.stream() else { return self.pipe = None };
        let written = read.and_then(|()| {
            if stream.reconnect(now) {
                self.pipes += usize::from(!std::mem::take(&mut self.has_worked));
                let server = self.server(self.pipes);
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
            (self.quiet_since, self.pipes, self.has_worked) = (now, self.moves, true);
            client.receive(now, &mut buffer[..len]);
        }
        if now - self.quiet_since > ADDRESS_PATIENCE {
            self.move_to(now, self.moves + 1);
        }
    }

    fn move_to(&mut self, now: Time, turn: usize) {
        (self.moves, self.quiet_since) = (turn, now);
        if let Ok(socket) = socket_for(self.server(turn)) {
            self.socket = socket;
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

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;

    use socket2::{Domain, Socket, Type};
    use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret};

    use super::*;
    use crate::lockstep::LockstepClient;

    #[test]
    fn udp_follows_a_stream_to_the_address_of_a_name_that_answers() {
        let dead = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        dead.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
        let live = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        live.set_nonblocking(true).unwrap();
        let servers =
            vec![dead.local_addr().unwrap().as_socket().unwrap(), live.local_addr().unwrap()];

        let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
        let token = SeatToken { server: "two:1".into(), address, secret: Secret([0; 32]) }.encode();
        let mut client = LockstepClient::new(Time::ZERO, &token, "", [0; 16]).unwrap();
        let (mut port, mut accepted) =
            (Port::to("two:1", servers.clone(), &Options::default()).unwrap(), None);
        // Its clock stops before UDP would move on by itself.
        for step in 0..20_000 {
            port.poll(Time::ZERO + Duration::from_millis(10 * step.min(150)), &mut client);
            if let Ok((mut stream, _)) = live.accept() {
                stream.write_all(&[0]).unwrap();
                accepted = Some(stream);
            }
            if accepted.is_some() && port.server(port.moves) == servers[1] {
                return;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        panic!("UDP kept to the dead address");
    }
}
