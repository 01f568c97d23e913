//! Binding the players' port: for each shard a TCP listener and a UDP socket, all on one address.
#![allow(unsafe_code)]

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;

use socket2::{Domain, Socket, Type};
use tickshard_proto::link::SHARD_OFFSET;

use crate::runtime::machine::{LISTEN_BACKLOG, UDP_BUFFER_BYTES};

/// How much the kernel may hold unsent for a stream. The rest waits in the shard, where newer
/// positions replace older ones.
const UNSENT_BYTES: u32 = 4096;

/// With port 0, a port that is free for TCP may be taken for UDP.
const ATTEMPTS: usize = 16;

/// One shard's share of the port.
pub struct Port {
    pub address: SocketAddr,
    pub listener: Socket,
    pub udp: Socket,
}

impl Port {
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            address: self.address,
            listener: self.listener.try_clone()?,
            udp: self.udp.try_clone()?,
        })
    }
}

/// Returns the address that was bound, and a port for each shard, in order.
///
/// The kernel numbers the UDP sockets in the order of their binding, and renumbers them when one
/// closes. So all are bound here, on one thread, and each stays open until its shard stops.
pub fn bind(address: SocketAddr, shards: usize) -> io::Result<(SocketAddr, Vec<Port>)> {
    let mut first = bind_one(address, false);
    for _ in 1..if address.port() == 0 { ATTEMPTS } else { 1 } {
        first = first.or_else(|_| bind_one(address, false));
    }
    let first = first?;
    let address = first.address;
    // The kernel doubles what it grants, for its own overhead.
    let granted = first.udp.recv_buffer_size()? / 2;
    if granted < UDP_BUFFER_BYTES {
        tracing::warn!(
            "the UDP receive buffer is capped at {granted} bytes, so a busy shard will drop inputs; \
             run `sysctl net.core.rmem_max={UDP_BUFFER_BYTES}`"
        );
    }
    let mut ports = vec![first];
    for _ in 1..shards {
        ports.push(bind_one(address, true)?);
    }
    if shards > 1 {
        steer(&ports[0].udp)?;
    }
    Ok((address, ports))
}

/// The first socket is bound unshared, so that a port which another server holds is an error and
/// not a group that this one joins in silence.
fn bind_one(address: SocketAddr, shared: bool) -> io::Result<Port> {
    let open = |kind: Type, address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), kind.nonblocking(), None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(kind == Type::STREAM)?;
        socket.set_reuse_port(shared)?;
        socket.bind(&address.into())?;
        socket.set_reuse_port(true)?;
        io::Result::Ok(socket)
    };
    let listener = open(Type::STREAM, address)?;
    let address = listener.local_addr()?.as_socket().expect("an IP socket has an IP address");
    let udp = open(Type::DGRAM, address)?;

    // Accepted sockets inherit these two options.
    listener.set_tcp_nodelay(true)?;
    listener.set_tcp_notsent_lowat(UNSENT_BYTES)?;
    listener.listen(LISTEN_BACKLOG as i32)?;

    udp.set_recv_buffer_size(UDP_BUFFER_BYTES)?;
    udp.set_send_buffer_size(UDP_BUFFER_BYTES)?;
    // On a wildcard address, each datagram must say which address it was sent to.
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => set_option(&udp, libc::IPPROTO_IP, libc::IP_PKTINFO, &1)?,
        SocketAddr::V6(_) => set_option(&udp, libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, &1)?,
    }
    Ok(Port { address, listener, udp })
}

/// Has the kernel give each datagram to the socket that its shard byte names.
fn steer(udp: &Socket) -> io::Result<()> {
    let step = |code: u32, k| libc::sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_B | libc::BPF_ABS, SHARD_OFFSET),
        step(libc::BPF_RET | libc::BPF_A, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    set_option(udp, libc::SOL_SOCKET, libc::SO_ATTACH_REUSEPORT_CBPF, &program)
}

fn set_option<T>(socket: &Socket, level: i32, name: i32, value: &T) -> io::Result<()> {
    let (value, size) = (std::ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: `value` points to `size` readable bytes, which the kernel copies during the call.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accepted_stream_sends_at_once_and_leaves_little_unsent_in_the_kernel() {
        let (address, ports) = bind(([127, 0, 0, 1], 0).into(), 1).unwrap();
        ports[0].listener.set_nonblocking(false).unwrap();
        let _client = std::net::TcpStream::connect(address).unwrap();
        let (stream, _) = ports[0].listener.accept().unwrap();
        assert!(stream.tcp_nodelay().unwrap());
        assert_eq!(stream.tcp_notsent_lowat().unwrap(), UNSENT_BYTES);
    }
}
