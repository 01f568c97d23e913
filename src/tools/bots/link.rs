//! Connects a bot's room client to the server: by a UDP socket with an emulated network in between,
//! or by a stream.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use tickshard_client::net::{Options, TcpTransport};
use tickshard_proto::Time;
use tickshard_proto::limits::DATAGRAM_BYTES;

use super::impair::{EmulatedPath, LinkClient};

pub struct BotLink<C> {
    pub client: C,
    socket: BotSocket,
    up: EmulatedPath,
    down: EmulatedPath,
    datagram: Vec<u8>,
    /// The host that the socket sends to, if the bot follows its room in a cluster.
    host: Option<String>,
    /// The newest frame or tick, and when it came.
    progress: (u32, Time),
}

enum BotSocket {
    Udp(UdpSocket),
    /// The stream is never reopened, so a bot that loses it fails the run.
    Stream(Box<TcpTransport>),
}

impl<C: LinkClient> BotLink<C> {
    pub fn over_udp(client: C, server: SocketAddr, paths: [EmulatedPath; 2]) -> io::Result<Self> {
        let socket = match server {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
        }?;
        socket.connect(server)?;
        socket.set_nonblocking(true)?;
        Ok(Self::new(client, BotSocket::Udp(socket), paths))
    }

    pub fn on_stream(
        now: Time,
        mut client: C,
        (options, server): (&Options, SocketAddr),
        paths: [EmulatedPath; 2],
    ) -> io::Result<Self> {
        let carrier = options.carrier(&server.to_string(), server.ip())?;
        let tcp = TcpTransport::new(TcpStream::connect(server)?, carrier)?;
        // These calls make the client ask for a stream, and take this connection as the answer.
        client.stream().into_iter().for_each(|stream| stream.choose());
        client.transmit(now, &mut Vec::new());
        client.stream().into_iter().for_each(|stream| _ = stream.reconnect(now));
        Ok(Self::new(client, BotSocket::Stream(Box::new(tcp)), paths))
    }

    fn new(client: C, socket: BotSocket, [up, down]: [EmulatedPath; 2]) -> Self {
        Self {
            client,
            socket,
            up,
            down,
            datagram: Vec::new(),
            host: None,
            progress: (0, Time::ZERO),
        }
    }

    /// Has a link over UDP go with its room to other hosts.
    pub fn follow_moves(&mut self) {
        if let BotSocket::Udp(_) = self.socket {
            self.client.follow_moves();
            self.host = self.client.destination().map(Into::into);
        }
    }

    /// How long ago the newest frame or tick came, or zero before the first.
    pub fn silence(&self, now: Time) -> Duration {
        if self.progress.0 > 0 { now - self.progress.1 } else { Duration::ZERO }
    }

    /// If a new frame or tick has come, returns how long after the one before it.
    pub fn take_gap(&mut self, now: Time) -> Option<Duration> {
        let newest = Some(self.client.progress()).filter(|&newest| newest > self.progress.0)?;
        let (last, at) = std::mem::replace(&mut self.progress, (newest, now));
        (last > 0).then(|| now - at)
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        match &self.socket {
            BotSocket::Udp(socket) => socket.as_fd(),
            BotSocket::Stream(tcp) => tcp.socket.as_fd(),
        }
    }

    /// Reads one datagram, or all that the stream has, and returns the number of bytes. If more
    /// datagrams wait, epoll reports the socket again.
    pub fn read(&mut self, now: Time) -> usize {
        let (mut buffer, mut len) = ([0; DATAGRAM_BYTES], 0);
        match &mut self.socket {
            BotSocket::Stream(tcp) => {
                _ = tcp.read(&mut len, |bytes| self.client.receive_stream(now, bytes))
            }
            BotSocket::Udp(socket) => {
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

    /// Gives the client the datagrams that have come through the emulated network.
    pub fn deliver_arrivals(&mut self, now: Time) {
        while let Some(mut datagram) = self.down.arrival(now) {
            self.client.receive(now, &mut datagram);
        }
    }

    /// Sends what is due. A datagram that the socket refuses counts as lost in the network.
    pub fn send(&mut self, now: Time) {
        let socket = match &mut self.socket {
            BotSocket::Udp(socket) => socket,
            BotSocket::Stream(tcp) => {
                self.client.transmit(now, &mut self.datagram);
                let Some(stream) = self.client.stream() else { return };
                return stream.sent(tcp.write(stream.outgoing()).unwrap_or(0));
            }
        };
        if let Some((host, new)) = self.host.as_mut().zip(self.client.destination())
            && host != new
            && socket.connect(new).is_ok()
        {
            *host = new.into();
        }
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

    /// When the emulated network next delivers a datagram, in either direction.
    pub fn next_arrival(&self) -> Option<Time> {
        self.up.next_arrival().into_iter().chain(self.down.next_arrival()).min()
    }
}
