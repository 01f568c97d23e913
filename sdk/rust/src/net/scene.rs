//! A scene's client on its connection, and on each that replaces it.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use super::Options;
use super::pipe::Pipe;
use super::resolver::{Lookup, Resolver};
use crate::Time;
use crate::scene::{Login, SceneClient};

/// A [`SceneClient`] on a TCP connection.
pub struct SceneConnection {
    pub(super) client: SceneClient,
    pipe: Pipe,
    options: Options,
    lookup: Lookup,
    /// What the name last resolved to. It is empty from a redirect until the first answer.
    addresses: Vec<SocketAddr>,
    /// Of the present connection.
    address: SocketAddr,
    /// The last of this name's addresses that the server was heard from.
    answered: Option<SocketAddr>,
    /// Counts the connections since then. Each takes the next address.
    attempts: usize,
    /// The client has asked for a connection, which waits for an address.
    is_waiting: bool,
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
            pipe: Pipe::new(socket, options.carrier(&lookup.name, address.ip())?)?,
            lookup,
            addresses,
            address,
            answered: None,
            attempts: 0,
            is_waiting: false,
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
        let is_due = self.client.reconnect(now);
        if is_due && let Some(name) = self.client.redirected_to() {
            if name != self.lookup.name {
                (self.lookup, self.addresses) =
                    (Lookup::new(name, self.lookup.resolver), Vec::new());
            }
            self.answered = None;
        }
        match self.lookup.poll() {
            Some(Ok(addresses)) => self.addresses = addresses,
            Some(Err(error)) if self.addresses.is_empty() && !is_due => return Err(error),
            // Without a name server, the addresses that are known may still work.
            _ => {}
        }
        if is_due {
            // This attempt does not wait for the answer, which then serves the next.
            self.lookup.start();
            self.is_waiting = true;
        }
        if !self.client.is_connected() || self.addresses.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut self.is_waiting) {
            let candidates = self.candidates();
            self.address = candidates[self.attempts % candidates.len()];
            self.attempts += 1;
            let carrier = self.options.carrier(&self.lookup.name, self.address.ip())?;
            self.pipe = Pipe::open(self.address, carrier)?;
        }
        let read = self.pipe.read(bytes, |bytes| self.client.receive(now, bytes));
        if *bytes > 0 {
            (self.answered, self.attempts) = (Some(self.address), 0);
        }
        read.and_then(|()| self.write())
    }

    /// The address that has the login comes first. While the name still lists it, the name's other
    /// addresses of that family are left out, since they may be other servers.
    fn candidates(&self) -> Vec<SocketAddr> {
        let Some(answered) = self.answered else { return self.addresses.clone() };
        let is_listed = self.addresses.contains(&answered);
        let may_be_same = |other: &SocketAddr| !is_listed || other.is_ipv4() != answered.is_ipv4();
        [answered].into_iter().chain(self.addresses.iter().copied().filter(may_be_same)).collect()
    }

    /// The clock that this connection gives its client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }

    /// The socket, for a game that waits on it with a poller of its own. A resume replaces it.
    pub fn socket(&self) -> &TcpStream {
        &self.pipe.socket
    }

    fn write(&mut self) -> io::Result<()> {
        self.pipe.write(self.client.outgoing()).map(|bytes| self.client.sent(bytes))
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
