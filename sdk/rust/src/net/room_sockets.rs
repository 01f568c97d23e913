//! The sockets of a room's client: one for UDP, and one for TCP when the client asks for a stream.
//! If the server's name has several addresses, each socket tries them in turn.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use tickshard_proto::limits::DATAGRAM_BYTES;

use super::resolver::{Lookup, Resolver, udp_socket_for};
use super::tcp::TcpTransport;
use super::{MAX_READS_PER_POLL, Options};
use crate::{RoomClient, Time};

/// After this long without a datagram, a new socket tries the server's next address. A phone can
/// lose its socket while it sleeps, and its address family when it changes network.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct RoomSockets {
    lookup: Lookup,
    options: Options,
    udp: UdpSocket,
    servers: Vec<SocketAddr>,
    /// Which of `servers` UDP uses, modulo their number.
    udp_index: usize,
    /// When the address that UDP uses was last heard, or else first tried.
    quiet_since: Time,
    datagram: Vec<u8>,
    tcp: Option<TcpTransport>,
    /// Which of `servers` TCP uses, modulo their number.
    tcp_index: usize,
    /// Whether that address has answered since the last connection was opened. If not, the next
    /// connection tries the next address.
    has_tcp_answered: bool,
    /// The room has moved to the name in `lookup`, and `servers` are still those of the last.
    is_moving: bool,
}

impl RoomSockets {
    pub fn open(name: &str, options: &Options) -> io::Result<Self> {
        Self::with_lookup(Lookup::new(name, Resolver::SYSTEM), options)
    }

    fn with_lookup(lookup: Lookup, options: &Options) -> io::Result<Self> {
        let mut servers = lookup.resolver.resolve(&lookup.name)?;
        servers.sort_by_cached_key(|&server| socket_for(server).is_err());
        Ok(Self {
            lookup,
            options: options.clone(),
            udp: socket_for(servers[0])?,
            servers,
            udp_index: 0,
            quiet_since: Time::ZERO,
            datagram: Vec::new(),
            tcp: None,
            tcp_index: 0,
            has_tcp_answered: true,
            is_moving: false,
        })
    }

    pub fn poll(&mut self, now: Time, client: &mut impl RoomClient) {
        client.follow_moves();
        match self.lookup.poll().map(|found| (found, std::mem::take(&mut self.is_moving))) {
            Some((Ok(servers), true)) => self.replace_addresses(now, servers),
            Some((Ok(servers), false)) => self.update_addresses(now, servers),
            _ => {}
        }
        if self.options.without_udp {
            client.stream().into_iter().for_each(|stream| stream.choose());
        }
        if client.stream().is_some_and(|stream| !stream.is_chosen()) {
            self.read_datagrams(now, client);
        }
        let mut bytes = 0;
        let receive = |bytes: &[u8]| client.receive_stream(now, bytes);
        let read = self.tcp.as_mut().map_or(Ok(()), |tcp| tcp.read(&mut bytes, receive));
        // If a stream reaches the server at another address, UDP tries that address too.
        if bytes > 0
            && !std::mem::replace(&mut self.has_tcp_answered, true)
            && self.server(self.tcp_index) != self.server(self.udp_index)
        {
            self.move_udp_to(now, self.tcp_index);
        }
        if let Some(name) = client.destination().filter(|&name| name != self.lookup.name) {
            self.look_for(now, name);
        }
        if self.is_moving {
            return;
        }
        while client.transmit(now, &mut self.datagram) {
            self.udp.send_to(&self.datagram, self.server(self.udp_index)).ok();
        }
        let Some(stream) = client.stream() else { return self.tcp = None };
        let written = read.and_then(|()| {
            if stream.reconnect(now) {
                self.tcp_index += usize::from(!std::mem::take(&mut self.has_tcp_answered));
                let server = self.server(self.tcp_index);
                self.lookup.start();
                let carrier = self.options.carrier(&self.lookup.name, server.ip())?;
                self.tcp = Some(TcpTransport::connect(server, carrier)?);
            }
            self.tcp.as_mut().map_or(Ok(0), |tcp| tcp.write(stream.outgoing()))
        });
        match written {
            Ok(bytes) => stream.sent(bytes),
            Err(error) => stream.disconnected(now, &error.to_string()),
        }
        self.tcp.take_if(|_| !stream.is_connected());
    }

    fn look_for(&mut self, now: Time, name: &str) {
        (self.lookup, self.tcp) = (Lookup::new(name, self.lookup.resolver), None);
        let address = name.parse::<SocketAddr>();
        self.is_moving = address.is_err();
        match address {
            Ok(address) => self.replace_addresses(now, vec![address]),
            Err(_) => self.lookup.start(),
        }
    }

    fn replace_addresses(&mut self, now: Time, servers: Vec<SocketAddr>) {
        (self.servers, self.tcp_index, self.has_tcp_answered) = (servers, 0, true);
        self.move_udp_to(now, 0);
    }

    /// Takes the addresses that the name now resolves to. New addresses are tried next, but the one
    /// that TCP uses is kept until it falls silent.
    fn update_addresses(&mut self, now: Time, fresh: Vec<SocketAddr>) {
        if fresh.iter().all(|server| self.servers.contains(server)) {
            return;
        }
        let (for_udp, for_tcp) = (self.server(self.udp_index), self.server(self.tcp_index));
        let (known, new): (Vec<_>, Vec<_>) =
            fresh.into_iter().partition(|server| self.servers.contains(server));
        let others = known.into_iter().filter(|&server| server != for_tcp);
        self.servers = [for_tcp].into_iter().chain(new).chain(others).collect();
        self.tcp_index = 0;
        match self.servers.iter().position(|&server| server == for_udp) {
            Some(index) => self.udp_index = index,
            None => self.move_udp_to(now, 1),
        }
    }

    fn server(&self, index: usize) -> SocketAddr {
        self.servers[index % self.servers.len()]
    }

    fn read_datagrams(&mut self, now: Time, client: &mut impl RoomClient) {
        let mut buffer = [0; DATAGRAM_BYTES];
        for _ in 0..MAX_READS_PER_POLL {
            let Ok((len, _)) = self.udp.recv_from(&mut buffer) else { break };
            (self.quiet_since, self.tcp_index, self.has_tcp_answered) = (now, self.udp_index, true);
            client.receive(now, &mut buffer[..len]);
        }
        if now - self.quiet_since > ADDRESS_TIMEOUT {
            self.lookup.start();
            self.move_udp_to(now, self.udp_index + 1);
        }
    }

    fn move_udp_to(&mut self, now: Time, index: usize) {
        (self.udp_index, self.quiet_since) = (index, now);
        if let Ok(udp) = socket_for(self.server(index)) {
            self.udp = udp;
        }
    }
}

/// The socket is left unconnected, so that the system picks a new source address when the network
/// changes.
fn socket_for(server: SocketAddr) -> io::Result<UdpSocket> {
    let udp = udp_socket_for(server)?;
    udp.set_nonblocking(true).map(|()| udp)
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
        let token = SeatToken {
            other_hosts: Vec::new(),
            server: "two:1".into(),
            address,
            secret: Secret([0; 32]),
        }
        .encode();
        LockstepClient::new(Time::ZERO, &token, "", [0; 16]).unwrap()
    }

    fn sockets_with(look_up: fn(&str) -> io::Result<Vec<SocketAddr>>) -> RoomSockets {
        let resolver = Resolver { look_up, has_route: |_| true };
        RoomSockets::with_lookup(Lookup::new("two:1", resolver), &Options::default()).unwrap()
    }

    #[test]
    fn a_silent_room_is_resolved_again_and_tried_at_its_new_address() {
        static LISTED: Mutex<Vec<SocketAddr>> = Mutex::new(Vec::new());
        let [old, new] = [(); 2].map(|()| UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        new.set_nonblocking(true).unwrap();
        *LISTED.lock().unwrap() = vec![old.local_addr().unwrap()];
        let (mut sockets, mut client) =
            (sockets_with(|_| Ok(LISTED.lock().unwrap().clone())), client());
        *LISTED.lock().unwrap() = vec![new.local_addr().unwrap()];
        for step in 0..90 {
            sockets.poll(Time::ZERO + Duration::from_millis(100 * step), &mut client);
            sockets.lookup.wait();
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
        let (mut sockets, mut client) =
            (sockets_with(|_| Ok(LISTED.lock().unwrap().clone())), client());
        let mut accepted = None;
        // The test's clock stops before UDP would try the next address by itself.
        for step in 0..20_000 {
            sockets.poll(Time::ZERO + Duration::from_millis(10 * step.min(150)), &mut client);
            if let Ok((mut stream, _)) = live.accept() {
                stream.write_all(&[0]).unwrap();
                accepted = Some(stream);
            }
            if accepted.is_some() && sockets.server(sockets.udp_index) == servers[1] {
                return;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        panic!("UDP kept to the dead address");
    }
}
