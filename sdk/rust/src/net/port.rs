//! The sockets of a link: one for UDP, and one for a stream when the client asks.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use tickshard_proto::limits::DATAGRAM_BYTES;

use super::pipe::Pipe;
use super::resolver::{Lookup, Resolver, udp_socket_for};
use super::{Options, READS};
use crate::{RoomClient, Time};

/// After this long with nothing from a room, a new socket tries the next of its host name's addresses.
/// A phone can lose its socket while it sleeps, and its address family when it changes network.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Port {
    lookup: Lookup,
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
        Self::to(Lookup::new(name, Resolver::SYSTEM), options)
    }

    fn to(lookup: Lookup, options: &Options) -> io::Result<Self> {
        let mut servers = lookup.resolver.resolve(&lookup.name)?;
        servers.sort_by_cached_key(|&server| socket_for(server).is_err());
        Ok(Self {
            lookup,
            options: options.clone(),
            socket: socket_for(servers[0])?,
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
        if let Some(Ok(servers)) = self.lookup.poll() {
            self.learn(now, servers);
        }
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
                self.lookup.start();
                let carrier = self.options.carrier(&self.lookup.name, server.ip())?;
                self.pipe = Some(Pipe::open(server, carrier)?);
            }
            self.pipe.as_mut().map_or(Ok(0), |pipe| pipe.write(stream.outgoing()))
        });
        match written {
            Ok(bytes) => stream.sent(bytes),
            Err(error) => stream.disconnected(now, &error.to_string()),
        }
        self.pipe.take_if(|_| !stream.is_connected());
    }

    /// Takes the addresses that the name has now. Those that are new are tried next, and one that is in
    /// use is kept until it falls silent.
    fn learn(&mut self, now: Time, fresh: Vec<SocketAddr>) {
        if fresh.iter().all(|server| self.servers.contains(server)) {
            return;
        }
        let (for_udp, for_streams) = (self.server(self.moves), self.server(self.pipes));
        let (known, new): (Vec<_>, Vec<_>) =
            fresh.into_iter().partition(|server| self.servers.contains(server));
        let others = known.into_iter().filter(|&server| server != for_streams);
        self.servers = [for_streams].into_iter().chain(new).chain(others).collect();
        self.pipes = 0;
        match self.servers.iter().position(|&server| server == for_udp) {
            Some(turn) => self.moves = turn,
            None => self.move_to(now, 1),
        }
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
            self.lookup.start();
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
    let socket = udp_socket_for(server)?;
    socket.set_nonblocking(true).map(|()| socket)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::{Ipv4Addr, TcpListener};
    use std::sync::Mutex;

    use socket2::{Domain, Socket, Type};
    use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret};

    use super::*;
    use crate::lockstep::LockstepClient;

    fn client() -> LockstepClient {
        let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
        let token = SeatToken { server: "two:1".into(), address, secret: Secret([0; 32]) }.encode();
        LockstepClient::new(Time::ZERO, &token, "", [0; 16]).unwrap()
    }

    fn port(look_up: fn(&str) -> io::Result<Vec<SocketAddr>>) -> Port {
        let resolver = Resolver { look_up, has_route: |_| true };
        Port::to(Lookup::new("two:1", resolver), &Options::default()).unwrap()
    }

    #[test]
    fn a_silent_room_is_resolved_again_and_tried_at_its_new_address() {
        static LISTED: Mutex<Vec<SocketAddr>> = Mutex::new(Vec::new());
        let [old, new] = [(); 2].map(|()| UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        new.set_nonblocking(true).unwrap();
        *LISTED.lock().unwrap() = vec![old.local_addr().unwrap()];
        let (mut port, mut client) = (port(|_| Ok(LISTED.lock().unwrap().clone())), client());
        *LISTED.lock().unwrap() = vec![new.local_addr().unwrap()];
        for step in 0..90 {
            port.poll(Time::ZERO + Duration::from_millis(100 * step), &mut client);
            port.lookup.wait();
        }
        assert!(new.recv(&mut [0; DATAGRAM_BYTES]).is_ok());
    }

    #[test]
    fn udp_follows_a_stream_to_the_address_of_a_name_that_answers() {
        let dead = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        dead.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
        let live = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        live.set_nonblocking(true).unwrap();
        let servers =
            vec![dead.local_addr().unwrap().as_socket().unwrap(), live.local_addr().unwrap()];

        static LISTED: Mutex<Vec<SocketAddr>> = Mutex::new(Vec::new());
        LISTED.lock().unwrap().clone_from(&servers);
        let (mut port, mut client) = (port(|_| Ok(LISTED.lock().unwrap().clone())), client());
        let mut accepted = None;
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
