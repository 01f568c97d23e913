//! A shard's datagrams, sent as frames wherever their next hop is known.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};

use tickshard_proto::Time;

use super::frame::{self, Path};
use super::next_hops::NextHops;
use super::socket::XdpSocket;
use crate::net::{Datagrams, Route};
use crate::runtime::udp::Udp;
use crate::shard::Shard;
use crate::shard::io::DatagramIo;

/// One shard's share of [`Xdp`](super::Xdp).
pub struct XdpQueue {
    pub(super) socket: XdpSocket,
    pub(super) next_hops: NextHops,
}

pub struct XdpSender {
    queue: XdpQueue,
    udp: Udp,
    /// The address to which `udp` is bound.
    listen: SocketAddr,
    /// What one call of `send` leaves to `udp`.
    rest: Datagrams,
}

impl XdpSender {
    pub fn new(queue: XdpQueue, udp: Udp, listen: SocketAddr) -> Self {
        Self { queue, udp, listen, rest: Datagrams::default() }
    }

    /// A link-local address needs its scope, which a path does not have.
    fn path(&self, Route { peer, local }: Route) -> Option<Path> {
        let has_scope = matches!(peer, SocketAddr::V6(peer) if peer.scope_id() != 0);
        let source = local.unwrap_or(self.listen.ip()).to_canonical();
        (!has_scope).then_some(Path { source, destination: peer.ip().to_canonical() })
    }
}

impl AsFd for XdpSender {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.udp.as_fd()
    }
}

impl DatagramIo for XdpSender {
    fn receive(&mut self, now: Time, shard: &mut Shard) {
        self.udp.receive(now, shard);
    }

    fn send(&mut self, now: Time, datagrams: &Datagrams, mut failed: impl FnMut(io::Error)) -> u64 {
        self.queue.next_hops.update(now);
        let mut frames = 0;
        for (route, payload) in datagrams.iter() {
            let way = self
                .path(route)
                .and_then(|path| Some((self.queue.next_hops.get(now, path)?, path)));
            let ports = [self.listen.port(), route.peer.port()];
            let is_queued = way.is_some_and(|(hop, path)| {
                self.queue
                    .socket
                    .push(|out| frame::write(hop, path, ports, payload, out), &mut failed)
            });
            frames += u64::from(is_queued);
            if !is_queued {
                self.rest.push(route, |out| out.extend_from_slice(payload));
            }
        }
        self.queue.socket.flush(&mut failed);
        self.udp.send(now, &self.rest, failed);
        self.rest.clear();
        frames
    }
}
