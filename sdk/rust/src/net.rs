//! The clients on non-blocking sockets of the standard library.
//!
//! Each connection dereferences to its client. Call `poll` once a frame or more often, after the
//! calls whose messages should go out. Only making one blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ring::rand::SystemRandom;
use socket2::{Domain, Socket, Type};
use tickshard_proto::limits::DATAGRAM_BYTES;

use crate::Time;
use crate::arena::ArenaClient;
use crate::lockstep::LockstepClient;
use crate::scene::{Login, SceneClient};

/// A poll reads at most this many times, so that a backlog cannot hold up a frame for long.
const READS: usize = 256;
/// After this long with nothing from a room, a new socket tries the next of its host name's addresses.
/// A phone can lose its socket while it sleeps, and its address family when it changes network.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(2);

/// A [`SceneClient`] on a TCP connection.
pub struct SceneConnection {
    client: SceneClient,
    socket: TcpStream,
    server: SocketAddr,
    /// Of the address that the client was redirected to. A name server can take seconds.
    lookup: Option<JoinHandle<io::Result<Vec<SocketAddr>>>>,
    /// Each new connection takes the next of the name's addresses.
    lookups: usize,
    began: Instant,
}

impl SceneConnection {
    /// Connects and logs in.
    pub fn connect(server: impl ToSocketAddrs, login: Login) -> io::Result<Self> {
        let socket = TcpStream::connect(server)?;
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        let client = SceneClient::new(Time::ZERO, login);
        let mut connection = Self {
            client,
            server: socket.peer_addr()?,
            socket,
            lookup: None,
            lookups: 0,
            began: Instant::now(),
        };
        connection.write()?;
        Ok(connection)
    }

    /// Reads what has come and writes what is waiting. Returns the number of bytes read.
    /// A broken connection shows as a `Dropped` event, and is resumed by later polls, which also follow redirects.
    pub fn poll(&mut self) -> usize {
        let (now, mut bytes) = (self.now(), 0);
        if let Err(error) = self.exchange(now, &mut bytes) {
            self.client.disconnected(now, &error.to_string());
        }
        self.client.update(now);
        bytes
    }

    fn exchange(&mut self, now: Time, bytes: &mut usize) -> io::Result<()> {
        if self.client.reconnect(now) {
            match self.client.redirected_to().map(String::from) {
                None => self.open_again()?,
                Some(name) => {
                    let look_up = move || Ok(name.to_socket_addrs()?.collect());
                    self.lookup = Some(std::thread::Builder::new().spawn(look_up)?);
                }
            }
        }
        if let Some(lookup) = self.lookup.take_if(|lookup| lookup.is_finished()) {
            let servers = lookup.join().unwrap_or_else(|_| Ok(Vec::new()))?;
            let server = servers.get(self.lookups % servers.len().max(1));
            self.server = *server.ok_or(ErrorKind::AddrNotAvailable)?;
            self.lookups += 1;
            self.open_again()?;
        }
        if self.lookup.is_some() || !self.client.is_connected() {
            return Ok(());
        }
        self.read(now, bytes)?;
        self.write()
    }

    /// Begins to connect without waiting. Whether it worked shows in the reads that follow.
    fn open_again(&mut self) -> io::Result<()> {
        let socket = Socket::new(Domain::for_address(self.server), Type::STREAM, None)?;
        socket.set_tcp_nodelay(true)?;
        socket.set_nonblocking(true)?;
        socket.connect(&self.server.into()).ok();
        self.socket = socket.into();
        Ok(())
    }

    /// The clock that this connection gives its client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }

    /// The socket, for a game that waits on it with a poller of its own. A resume replaces it.
    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    fn read(&mut self, now: Time, bytes: &mut usize) -> io::Result<()> {
        let mut buffer = [0; 4096];
        for _ in 0..READS {
            let Some(len) = unless_blocked(self.socket.read(&mut buffer))? else { break };
            if len == 0 {
                return Err(io::Error::other("the server closed the connection"));
            }
            *bytes += len;
            self.client.receive(now, &buffer[..len]);
            if len < buffer.len() {
                break;
            }
        }
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        if !self.client.outgoing().is_empty() {
            let written = unless_blocked(self.socket.write(self.client.outgoing()))?;
            self.client.sent(written.unwrap_or(0));
        }
        Ok(())
    }
}

/// A [`LockstepClient`] on a UDP socket, or on a replay file.
pub struct LockstepConnection {
    client: LockstepClient,
    port: Option<Port>,
    began: Instant,
}

impl LockstepConnection {
    /// Looks up the room's address, and begins to [join](LockstepClient::new) with `token`.
    pub fn join(token: &str, game_version: &str) -> io::Result<Self> {
        let client =
            LockstepClient::new(Time::ZERO, token, game_version, random()?).map_err(invalid)?;
        let port = client.server().map(Port::open).transpose()?;
        Ok(Self { client, port, began: Instant::now() })
    }

    /// Reads a [replay](LockstepClient::replay).
    pub fn replay(path: impl AsRef<Path>) -> io::Result<Self> {
        let client = LockstepClient::replay(std::fs::read(path)?)
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        Ok(Self { client, port: None, began: Instant::now() })
    }

    /// Reads what has come and sends what is due. A socket error is taken for a lost datagram,
    /// since a phone between networks has them; a room that stays silent shows as an `Ended` event.
    pub fn poll(&mut self) {
        let now = self.now();
        let Some(port) = &mut self.port else { return };
        port.read(now, |datagram| self.client.receive(now, datagram));
        port.write(|datagram| self.client.transmit(now, datagram));
    }

    /// [`LockstepClient::frames_to_run`], by this connection's clock.
    pub fn frames_to_run(&mut self) -> usize {
        self.client.frames_to_run(self.now())
    }

    /// The clock that this connection gives its client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }
}

/// An [`ArenaClient`] on a UDP socket.
pub struct ArenaConnection {
    client: ArenaClient,
    port: Port,
    began: Instant,
}

impl ArenaConnection {
    /// Looks up the room's address, and begins to [join](ArenaClient::new) with `token`.
    pub fn join(token: &str, game_version: &str) -> io::Result<Self> {
        let client =
            ArenaClient::new(Time::ZERO, token, game_version, random()?).map_err(invalid)?;
        Ok(Self { port: Port::open(client.server())?, client, began: Instant::now() })
    }

    /// Reads what has come and sends what is due, as [`LockstepConnection::poll`] does.
    pub fn poll(&mut self) {
        let now = self.now();
        self.port.read(now, |datagram| self.client.receive(now, datagram));
        self.port.write(|datagram| self.client.transmit(now, datagram));
    }

    /// [`ArenaClient::advance`], by this connection's clock.
    pub fn advance(&mut self) -> usize {
        self.client.advance(self.now())
    }

    /// The clock that this connection gives its client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }
}

fn random() -> io::Result<[u8; 16]> {
    let random = ring::rand::generate(&SystemRandom::new());
    Ok(random.map_err(|_| io::Error::other("the system has no random numbers"))?.expose())
}

fn invalid(error: crate::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, error)
}

/// The socket of a link.
struct Port {
    socket: UdpSocket,
    /// The one in use comes first.
    servers: Vec<SocketAddr>,
    /// When it was last heard, or first tried.
    quiet_since: Time,
    datagram: Vec<u8>,
}

impl Port {
    fn open(server: &str) -> io::Result<Self> {
        let mut servers: Vec<_> = server.to_socket_addrs()?.collect();
        servers.sort_by_cached_key(|&server| socket_for(server).is_err());
        let socket = socket_for(*servers.first().ok_or(ErrorKind::AddrNotAvailable)?)?;
        Ok(Self { socket, servers, quiet_since: Time::ZERO, datagram: Vec::new() })
    }

    fn write(&mut self, mut transmit: impl FnMut(&mut Vec<u8>) -> bool) {
        while transmit(&mut self.datagram) {
            self.socket.send_to(&self.datagram, self.servers[0]).ok();
        }
    }

    fn read(&mut self, now: Time, mut receive: impl FnMut(&mut [u8])) {
        let mut buffer = [0; DATAGRAM_BYTES];
        for _ in 0..READS {
            let Ok((len, _)) = self.socket.recv_from(&mut buffer) else { break };
            self.quiet_since = now;
            receive(&mut buffer[..len]);
        }
        if now - self.quiet_since > ADDRESS_PATIENCE {
            self.servers.rotate_left(1);
            self.quiet_since = now;
            if let Ok(socket) = socket_for(self.servers[0]) {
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

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::WouldBlock | ErrorKind::Interrupted | ErrorKind::NotConnected
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

macro_rules! deref_to_client {
    ($($connection:ty => $client:ty),*) => {$(
        impl Deref for $connection {
            type Target = $client;

            fn deref(&self) -> &$client {
                &self.client
            }
        }

        impl DerefMut for $connection {
            fn deref_mut(&mut self) -> &mut $client {
                &mut self.client
            }
        }
    )*};
}

deref_to_client!(
    SceneConnection => SceneClient,
    LockstepConnection => LockstepClient,
    ArenaConnection => ArenaClient
);
