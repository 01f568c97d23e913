//! Puts a scene's client on a TCP connection, and opens a new one for each resume or redirect.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use super::Options;
use super::resolver::{Lookup, Resolver};
use super::tcp::TcpTransport;
use crate::Time;
use crate::scene::{Login, SceneClient};

/// A [`SceneClient`] on a TCP connection.
pub struct SceneConnection {
    pub(super) client: SceneClient,
    tcp: TcpTransport,
    options: Options,
    lookup: Lookup,
    /// What the name last resolved to. It is empty from a redirect until the first answer.
    addresses: Vec<SocketAddr>,
    /// The address of the present connection.
    address: SocketAddr,
    /// The address at which the server last answered. A redirect clears it.
    last_answered: Option<SocketAddr>,
    /// How many connections were opened since that answer. Each tries the next address.
    attempts: usize,
    /// The client has asked for a connection, which cannot be opened until an address is known.
    awaits_address: bool,
    began: Instant,
}

impl SceneConnection {
    /// Connects to a `host:port`, with TLS unless it is on loopback, and logs in.
    pub fn connect(server: impl ToString, login: Login) -> io::Result<Self> {
        Self::connect_with(server, login, &Options::default())
    }

    /// Connects to a `host:port`, and logs in. A handshake that fails shows as a `Closed` event.
    pub fn connect_with(
        server: impl ToString,
        login: Login,
        options: &Options,
    ) -> io::Result<Self> {
        Self::open(Lookup::new(&server.to_string(), Resolver::SYSTEM), login, options)
    }

    fn open(lookup: Lookup, login: Login, options: &Options) -> io::Result<Self> {
        let addresses = lookup.resolver.resolve(&lookup.name)?;
        let socket = TcpStream::connect(&addresses[..])?;
        let address = socket.peer_addr()?;
        let mut connection = Self {
            client: SceneClient::new(Time::ZERO, login),
            options: options.clone(),
            tcp: TcpTransport::new(socket, options.carrier(&lookup.name, address.ip())?)?,
            lookup,
            addresses,
            address,
            last_answered: None,
            attempts: 0,
            awaits_address: false,
            began: Instant::now(),
        };
        connection.write()?;
        Ok(connection)
    }

    /// Reads what has arrived, writes what is waiting, and returns the number of bytes read. A
    /// broken connection shows as a `Dropped` event. Later polls resume it, and also follow
    /// redirects.
    pub fn poll(&mut self) -> usize {
        let (now, mut bytes) = (self.now(), 0);
        if let Err(error) = self.exchange(now, &mut bytes) {
            self.client.disconnected(now, &error.to_string());
        }
        self.client.update(now);
        bytes
    }

    fn exchange(&mut self, now: Time, bytes: &mut usize) -> io::Result<()> {
        let is_due = self.client.reconnect(now);
        if is_due && let Some(name) = self.client.redirected_to() {
            if name != self.lookup.name {
                (self.lookup, self.addresses) =
                    (Lookup::new(name, self.lookup.resolver), Vec::new());
            }
            self.last_answered = None;
        }
        match self.lookup.poll() {
            Some(Ok(addresses)) => self.addresses = addresses,
            Some(Err(error)) if self.addresses.is_empty() && !is_due => return Err(error),
            // If the name server is unreachable, the known addresses may still work.
            _ => {}
        }
        if is_due {
            // This attempt uses the known addresses if there are any. The lookup's answer serves
            // the next attempt.
            self.lookup.start();
            self.awaits_address = true;
        }
        if !self.client.is_connected() || self.addresses.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut self.awaits_address) {
            let candidates = self.candidates();
            self.address = candidates[self.attempts % candidates.len()];
            self.attempts += 1;
            let carrier = self.options.carrier(&self.lookup.name, self.address.ip())?;
            self.tcp = TcpTransport::connect(self.address, carrier)?;
        }
        let read = self.tcp.read(bytes, |bytes| self.client.receive(now, bytes));
        if *bytes > 0 {
            (self.last_answered, self.attempts) = (Some(self.address), 0);
        }
        read.and_then(|()| self.write())
    }

    /// The addresses to try, starting with the one that holds the login. While the name still lists
    /// that address, its other addresses of the same family are left out, since they may be other
    /// servers.
    fn candidates(&self) -> Vec<SocketAddr> {
        let Some(last_answered) = self.last_answered else { return self.addresses.clone() };
        let is_listed = self.addresses.contains(&last_answered);
        let may_be_same =
            |other: &SocketAddr| !is_listed || other.is_ipv4() != last_answered.is_ipv4();
        [last_answered]
            .into_iter()
            .chain(self.addresses.iter().copied().filter(may_be_same))
            .collect()
    }

    /// The clock that this connection gives its client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }

    /// The socket, for a game that waits on it with a poller of its own. A resume replaces it.
    pub fn socket(&self) -> &TcpStream {
        &self.tcp.socket
    }

    fn write(&mut self) -> io::Result<()> {
        self.tcp.write(self.client.outgoing()).map(|bytes| self.client.sent(bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::{Ipv4Addr, TcpListener};
    use std::sync::Mutex;
    use std::time::Duration;

    use tickshard_proto::{framing, wire};

    use super::*;

    #[test]
    fn a_resume_resolves_the_name_again_and_finds_the_server_at_its_new_address() {
        static LISTED: Mutex<Vec<SocketAddr>> = Mutex::new(Vec::new());
        let resolver =
            Resolver { look_up: |_| Ok(LISTED.lock().unwrap().clone()), has_route: |_| true };
        let [old, new] = [(); 2].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        *LISTED.lock().unwrap() = vec![old.local_addr().unwrap()];
        let (lookup, login) = (Lookup::new("game:1", resolver), Login::ticket(""));
        let mut scene = SceneConnection::open(lookup, login, &Options::default()).unwrap();

        let placed = wire::Placed { visit: 1, resume_token: "token".into(), ..Default::default() };
        let body = Some(wire::server_message::Body::Placed(placed));
        let (mut batch, mut socket) = (Vec::new(), old.accept().unwrap().0);
        let messages = vec![wire::ServerMessage { body }];
        framing::put(&mut batch, &wire::ServerBatch { messages, tick: 0 });
        socket.write_all(&batch).unwrap();
        while scene.resume_token().is_none() {
            scene.poll();
        }

        *LISTED.lock().unwrap() = vec![new.local_addr().unwrap()];
        drop((socket, old));
        new.set_nonblocking(true).unwrap();
        while new.accept().is_err() {
            assert!(scene.now() < Time::ZERO + Duration::from_secs(30), "it kept the old address");
            scene.poll();
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
