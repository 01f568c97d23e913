//! Asking the kernel about interfaces, routes and neighbours, and hearing of their changes.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::route::{RouteAttribute, RouteMessage};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use rustix::buffer::spare_capacity;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{self, RecvFlags, SendFlags, SocketFlags, SocketType};

/// The kernel puts no more than 32 KiB into one datagram.
const BUFFER_BYTES: usize = 64 * 1024;

/// One message, or `None` if it is of a form that this build cannot read.
type Payload = Option<NetlinkPayload<RouteNetlinkMessage>>;

pub struct Netlink {
    fd: OwnedFd,
    buffer: Vec<u8>,
}

impl AsFd for Netlink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Netlink {
    pub fn open() -> io::Result<Self> {
        Self::subscribe(&[])
    }

    /// Opens a socket that is told of the changes in these groups.
    pub fn subscribe(groups: &[u32]) -> io::Result<Self> {
        let family = net::AddressFamily::NETLINK;
        let fd = net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
        let groups = groups.iter().map(|group| 1 << (group - 1)).sum();
        net::bind(&fd, &SocketAddrNetlink::new(0, groups))?;
        Ok(Self { fd, buffer: Vec::with_capacity(BUFFER_BYTES) })
    }

    /// Returns the one answer to a request.
    pub fn get(&mut self, request: RouteNetlinkMessage) -> io::Result<RouteNetlinkMessage> {
        self.send(request, NLM_F_REQUEST)?;
        match self.receive(RecvFlags::empty())?.pop().flatten() {
            Some(NetlinkPayload::InnerMessage(answer)) => Ok(answer),
            Some(NetlinkPayload::Error(error)) => Err(error.to_io()),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Returns everything of the kind that is asked for.
    pub fn list(&mut self, request: RouteNetlinkMessage) -> io::Result<Vec<RouteNetlinkMessage>> {
        self.send(request, NLM_F_REQUEST | NLM_F_DUMP)?;
        let mut answers = Vec::new();
        loop {
            for payload in self.receive(RecvFlags::empty())?.into_iter().flatten() {
                match payload {
                    NetlinkPayload::InnerMessage(answer) => answers.push(answer),
                    NetlinkPayload::Error(error) => return Err(error.to_io()),
                    _ => return Ok(answers),
                }
            }
        }
    }

    /// The route that the kernel's rules and tables choose for a datagram, to any port.
    pub fn route(&mut self, from: Option<SocketAddr>, to: IpAddr) -> io::Result<RouteMessage> {
        let (mut request, bits) = (RouteMessage::default(), if to.is_ipv4() { 32 } else { 128 });
        request.header.address_family = family(to);
        request.header.destination_prefix_length = bits;
        request.header.source_prefix_length = from.map_or(0, |_| bits);
        request.attributes.push(RouteAttribute::Destination(to.into()));
        request.attributes.push(RouteAttribute::IpProto(libc::IPPROTO_UDP as u8));
        if let Some(from) = from {
            request.attributes.push(RouteAttribute::Source(from.ip().into()));
            request.attributes.push(RouteAttribute::Sport(from.port()));
        }
        match self.get(RouteNetlinkMessage::GetRoute(request))? {
            RouteNetlinkMessage::NewRoute(route) => Ok(route),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Returns the messages of the next datagram.
    pub fn receive(&mut self, flags: RecvFlags) -> io::Result<Vec<Payload>> {
        self.buffer.clear();
        rustix::io::retry_on_intr(|| net::recv(&self.fd, spare_capacity(&mut self.buffer), flags))?;
        let (mut rest, mut payloads) = (&self.buffer[..], Vec::new());
        while let Some(&length) = rest.first_chunk() {
            let length =
                (u32::from_ne_bytes(length) as usize).next_multiple_of(4).clamp(4, rest.len());
            let (message, later) = rest.split_at(length);
            payloads.push(NetlinkMessage::deserialize(message).ok().map(|message| message.payload));
            rest = later;
        }
        Ok(payloads)
    }

    fn send(&mut self, request: RouteNetlinkMessage, flags: u16) -> io::Result<()> {
        let mut message = NetlinkMessage::from(request);
        message.header.flags = flags;
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        net::send(&self.fd, &bytes, SendFlags::empty())?;
        Ok(())
    }
}

pub fn family(address: IpAddr) -> AddressFamily {
    if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 }
}

/// The index of the interface by which a route leaves.
pub fn exit_of(route: &RouteMessage) -> Option<u32> {
    route.attributes.iter().find_map(|attribute| match attribute {
        RouteAttribute::Oif(index) => Some(*index),
        _ => None,
    })
}
