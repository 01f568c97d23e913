//! Sending datagrams past the kernel's stack, through an AF_XDP socket for each shard.
//!
//! A shard writes whole Ethernet frames, and so has to know each peer's next hop. It asks the
//! resolver's thread, which asks the kernel. Until it has an answer, and wherever there is none, the
//! datagram goes through the shard's UDP socket. Everything that arrives comes through that too.

mod frame;
mod interface;
mod netlink;
mod next_hops;
mod privileges;
mod program;
mod resolver;
mod ring;
mod sender;
mod socket;

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::thread::JoinHandle;

pub use sender::{XdpQueue, XdpSender};

use crate::Error;
use crate::base::error::ErrorKind;
use crate::config::{Config, UdpMode};
use interface::Interface;
use netlink::Netlink;
use program::PassProgram;
use resolver::Resolver;
use socket::XdpSocket;

/// A socket on each of an interface's first queues.
pub struct Xdp {
    interface: Interface,
    sockets: Vec<XdpSocket>,
    /// A driver keeps the program that zero copy needs for as long as this is open.
    attachment: Option<OwnedFd>,
}

impl Xdp {
    /// Opens the sockets if the config asks for them, and then drops the privileges of this thread
    /// and of those that it starts from now on.
    pub fn open_for(config: &Config) -> Result<Option<Self>, Error> {
        if config.udp != UdpMode::Xdp {
            return Ok(None);
        }
        let shards = super::layout(config)?.shards;
        let opened = Self::open(config.listen.ip(), shards, PassProgram::load().ok());
        let ports = [config.listen.port(), config.admin.port()];
        opened.and_then(|xdp| privileges::drop_all(ports).map(|()| Some(xdp))).map_err(|error| {
            Error::caused(ErrorKind::System, "`udp = \"xdp\"` cannot work here", error)
        })
    }

    /// Returns the name of the interface on which so many shards could send. It changes nothing.
    pub fn probe(listen: IpAddr, shards: usize) -> io::Result<String> {
        Self::open(listen, shards, None).map(|xdp| xdp.interface.name)
    }

    /// Zero copy is tried only with a `program`, since no driver does it without one.
    fn open(listen: IpAddr, shards: usize, program: Option<PassProgram>) -> io::Result<Self> {
        let interface = Interface::for_address(&mut Netlink::open()?, listen)?;
        if interface.mtu < frame::PACKET_BYTES {
            let (Interface { name, mtu, .. }, least) = (interface, frame::PACKET_BYTES);
            return Err(io::Error::other(format!("{name} has an MTU of {mtu}, and needs {least}")));
        }
        let open = |queue| XdpSocket::open(&interface, queue, program.is_some());
        let sockets = (0..shards as u32).map(open).collect::<io::Result<Vec<_>>>()?;
        let attachment = match program.filter(|_| sockets.iter().any(XdpSocket::is_zero_copy)) {
            Some(program) => program.attach(&interface)?,
            None => None,
        };
        Ok(Self { interface, sockets, attachment })
    }

    /// Starts the resolver's thread, and returns each shard's queue for sending from `port`. The
    /// thread ends once all of them are dropped.
    pub fn start(self, port: u16) -> io::Result<(Vec<XdpQueue>, JoinHandle<()>)> {
        let Self { interface, sockets, attachment } = self;
        let zero_copy = sockets.iter().all(XdpSocket::is_zero_copy);
        tracing::info!(interface = interface.name, zero_copy, "datagrams are sent through AF_XDP");
        let mut resolver = Resolver::new(interface, port)?;
        let queue = |socket| XdpQueue { socket, next_hops: resolver.add_shard() };
        let queues = sockets.into_iter().map(queue).collect();
        let thread = std::thread::Builder::new().name("next-hops".into()).spawn(move || {
            resolver.run();
            drop(attachment);
        })?;
        Ok((queues, thread))
    }
}

/// An error of the system's, with what it means here.
fn explained(error: impl Into<io::Error>, meaning: impl std::fmt::Display) -> io::Error {
    let error = error.into();
    io::Error::new(error.kind(), format!("{meaning}: {error}"))
}
