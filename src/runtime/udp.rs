//! A shard's UDP socket, read and written in batches with `recvmmsg` and `sendmmsg`. Both back ends
//! for streams use it, since these calls measure cheaper than going through a ring.
#![allow(unsafe_code)]

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use socket2::Socket;
use tickshard_proto::Time;
use tickshard_proto::limits::DATAGRAM_BYTES;

use crate::net::{Datagrams, Route};
use crate::shard::Shard;
use crate::shard::io::DatagramIo;

const BATCH: usize = 64;
/// One turn reads at most this many batches, so that a flood cannot hold up the ticks.
const BATCHES_A_TURN: usize = 64;
/// The extra byte lets the shard tell that a datagram was too long.
const BUFFER_BYTES: usize = DATAGRAM_BYTES + 1;

pub struct Udp {
    socket: Socket,
    batch: Box<Batch>,
}

impl Udp {
    pub fn new(socket: Socket) -> Self {
        Self { socket, batch: Batch::new() }
    }
}

impl AsFd for Udp {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl DatagramIo for Udp {
    fn receive(&mut self, now: Time, shard: &mut Shard) {
        for _ in 0..BATCHES_A_TURN {
            if !self
                .batch
                .receive(&self.socket, |route, bytes| shard.handle_datagram(now, route, bytes))
            {
                break;
            }
        }
    }

    fn send(&mut self, _: Time, datagrams: &Datagrams, failed: impl FnMut(io::Error)) -> u64 {
        self.batch.send(&self.socket, datagrams, failed);
        0
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
union Name {
    v4: libc::sockaddr_in,
    v6: libc::sockaddr_in6,
}

/// One control message that holds the local address, laid out as `CMSG_DATA` expects.
#[repr(C)]
#[derive(Clone, Copy)]
struct Control {
    header: libc::cmsghdr,
    info: Info,
}

#[repr(C)]
#[derive(Clone, Copy)]
union Info {
    v4: libc::in_pktinfo,
    v6: libc::in6_pktinfo,
}

/// What one message header points to.
#[derive(Clone, Copy)]
struct MessageParts {
    name: Name,
    control: Control,
    data: libc::iovec,
}

/// The memory for one batch, in either direction.
pub struct Batch {
    headers: [libc::mmsghdr; BATCH],
    parts: [MessageParts; BATCH],
    buffers: [[u8; BUFFER_BYTES]; BATCH],
}

impl Batch {
    pub fn new() -> Box<Self> {
        // SAFETY: it holds only integers and raw pointers, for which zero is valid.
        Box::new(unsafe { std::mem::zeroed() })
    }

    /// Passes on one batch of what has arrived. Returns whether more may be waiting.
    pub fn receive(&mut self, socket: &Socket, mut take: impl FnMut(Route, &mut [u8])) -> bool {
        for index in 0..BATCH {
            let buffer = self.buffers[index].as_mut_ptr();
            self.point(index, (buffer, BUFFER_BYTES), size_of::<Name>(), size_of::<Control>());
        }
        let (fd, headers) = (socket.as_raw_fd(), self.headers.as_mut_ptr());
        // SAFETY: each header has just been pointed at memory of `self`, with its true size.
        let count = unsafe { libc::recvmmsg(fd, headers, BATCH as _, 0, std::ptr::null_mut()) };
        let count = usize::try_from(count).unwrap_or(0);
        for index in 0..count {
            let (header, parts) = (&self.headers[index], &self.parts[index]);
            let local = (header.msg_hdr.msg_controllen > 0).then(|| parts.control.address());
            let route = Route { peer: parts.name.address(), local };
            take(route, &mut self.buffers[index][..header.msg_len as usize]);
        }
        count == BATCH
    }

    /// Sends every datagram, or passes the error for it to `failed`. It never waits.
    pub fn send(&mut self, socket: &Socket, datagrams: &Datagrams, failed: impl FnMut(io::Error)) {
        self.send_each(socket, datagrams.iter().map(|(route, bytes)| (Some(route), bytes)), failed);
    }

    /// Sends to where the socket is connected, which spares the kernel looking up a route.
    #[cfg(feature = "tools")]
    pub fn send_connected(&mut self, socket: &Socket, datagrams: &Datagrams<()>) {
        self.send_each(socket, datagrams.iter().map(|((), bytes)| (None, bytes)), drop);
    }

    fn send_each<'a>(
        &mut self,
        socket: &Socket,
        datagrams: impl Iterator<Item = (Option<Route>, &'a [u8])>,
        mut failed: impl FnMut(io::Error),
    ) {
        let mut datagrams = datagrams.peekable();
        while datagrams.peek().is_some() {
            let mut count = 0;
            for (route, bytes) in datagrams.by_ref().take(BATCH) {
                let parts = &mut self.parts[count];
                let name = route.map_or(0, |route| parts.name.set(route.peer));
                let local = route.and_then(|route| route.local);
                let control = local.map_or(0, |local| parts.control.set(local));
                self.point(count, (bytes.as_ptr().cast_mut(), bytes.len()), name, control);
                count += 1;
            }
            let mut rest = &mut self.headers[..count];
            while !rest.is_empty() {
                // SAFETY: each header points at memory of `self`, and at bytes of `datagrams` that
                // are only read.
                let sent = unsafe {
                    libc::sendmmsg(socket.as_raw_fd(), rest.as_mut_ptr(), rest.len() as _, 0)
                };
                if sent < 0 {
                    failed(io::Error::last_os_error());
                }
                rest = &mut rest[sent.max(1) as usize..];
            }
        }
    }

    /// Points a header at its parts and at its data, with the sizes of its name and control
    /// message.
    fn point(&mut self, index: usize, (data, len): (*mut u8, usize), name: usize, control: usize) {
        let (header, parts) = (&mut self.headers[index].msg_hdr, &mut self.parts[index]);
        parts.data = libc::iovec { iov_base: data.cast(), iov_len: len };
        (header.msg_iov, header.msg_iovlen) = (&raw mut parts.data, 1);
        (header.msg_name, header.msg_namelen) = ((&raw mut parts.name).cast(), name as _);
        (header.msg_control, header.msg_controllen) =
            ((&raw mut parts.control).cast(), control as _);
    }
}

impl Name {
    fn address(&self) -> SocketAddr {
        // SAFETY: both are plain integers, all initialised, and both begin with the family.
        let (v4, v6) = unsafe { (self.v4, self.v6) };
        if i32::from(v4.sin_family) == libc::AF_INET {
            let ip = Ipv4Addr::from(v4.sin_addr.s_addr.to_ne_bytes());
            SocketAddrV4::new(ip, u16::from_be(v4.sin_port)).into()
        } else {
            let ip = Ipv6Addr::from(v6.sin6_addr.s6_addr);
            SocketAddrV6::new(ip, u16::from_be(v6.sin6_port), 0, v6.sin6_scope_id).into()
        }
    }

    /// Returns the size of what it wrote.
    fn set(&mut self, address: SocketAddr) -> usize {
        match address {
            SocketAddr::V4(address) => {
                self.v4 = libc::sockaddr_in {
                    sin_family: libc::AF_INET as _,
                    sin_port: address.port().to_be(),
                    sin_addr: in_addr(*address.ip()),
                    sin_zero: [0; 8],
                };
                size_of::<libc::sockaddr_in>()
            }
            SocketAddr::V6(address) => {
                self.v6 = libc::sockaddr_in6 {
                    sin6_family: libc::AF_INET6 as _,
                    sin6_port: address.port().to_be(),
                    sin6_flowinfo: 0,
                    sin6_addr: libc::in6_addr { s6_addr: address.ip().octets() },
                    sin6_scope_id: address.scope_id(),
                };
                size_of::<libc::sockaddr_in6>()
            }
        }
    }
}

impl Control {
    fn address(&self) -> IpAddr {
        // SAFETY: both are plain integers, all initialised.
        let (v4, v6) = unsafe { (self.info.v4, self.info.v6) };
        match self.header.cmsg_level {
            libc::IPPROTO_IP => v4.ipi_spec_dst.s_addr.to_ne_bytes().into(),
            _ => v6.ipi6_addr.s6_addr.into(),
        }
    }

    /// Returns the size of what it wrote.
    fn set(&mut self, source: IpAddr) -> usize {
        let (level, kind, size) = match source {
            IpAddr::V4(ip) => {
                let (ipi_spec_dst, ipi_addr) = (in_addr(ip), in_addr(Ipv4Addr::UNSPECIFIED));
                self.info.v4 = libc::in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr };
                (libc::IPPROTO_IP, libc::IP_PKTINFO, size_of::<libc::in_pktinfo>())
            }
            IpAddr::V6(ip) => {
                let ipi6_addr = libc::in6_addr { s6_addr: ip.octets() };
                self.info.v6 = libc::in6_pktinfo { ipi6_addr, ipi6_ifindex: 0 };
                (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, size_of::<libc::in6_pktinfo>())
            }
        };
        let len = size_of::<libc::cmsghdr>() + size;
        (self.header.cmsg_level, self.header.cmsg_type, self.header.cmsg_len) =
            (level, kind, len as _);
        len
    }
}

fn in_addr(ip: Ipv4Addr) -> libc::in_addr {
    libc::in_addr { s_addr: u32::from_ne_bytes(ip.octets()) }
}
