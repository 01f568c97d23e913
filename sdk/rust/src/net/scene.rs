//! A scene's client on its connection, and on each that replaces it.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::thread::JoinHandle;
use std::time::Instant;

use super::Options;
use super::pipe::Pipe;
use crate::Time;
use crate::scene::{Login, SceneClient};

/// A [`SceneClient`] on a TCP connection.
pub struct SceneConnection {
    pub(super) client: SceneClient,
    pipe: Pipe,
    options: Options,
    /// The `host:port` that `server` was found by.
    name: String,
    server: SocketAddr,
    /// Of the address that the client was redirected to. A name server can take seconds.
    lookup: Option<JoinHandle<io::Result<Vec<SocketAddr>>>>,
    /// Each new connection takes the next of the name's addresses.
    lookups: usize,
    began: Instant,
}

impl SceneConnection {
    /// Connects to a `host:port` over bare TCP, and logs in.
    pub fn connect(server: impl ToString, login: Login) -> io::Result<Self> {
        Self::connect_with(server, login, &Options::default())
    }

    /// Connects to a `host:port`, and logs in. A handshake that fails shows as a `Closed` event.
    pub fn connect_with(
        server: impl ToString,
        login: Login,
        options: &Options,
    ) -> io::Result<Self> {
        let server = &server.to_string();
        let pipe = Pipe::new(TcpStream::connect(server)?, options.carrier(server)?)?;
        let mut connection = Self {
            client: SceneClient::new(Time::ZERO, login),
            options: options.clone(),
            name: server.into(),
            server: pipe.socket.peer_addr()?,
            pipe,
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
                    self.name.clone_from(&name);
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
        self.pipe.read(bytes, |bytes| self.client.receive(now, bytes))?;
        self.write()
    }

    fn open_again(&mut self) -> io::Result<()> {
        self.pipe = Pipe::open(self.server, self.options.carrier(&self.name)?)?;
        Ok(())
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
