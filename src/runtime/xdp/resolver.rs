//! The thread that finds the shards' next hops, and watches the routes and the neighbours.
//!
//! It asks the kernel about each path, and keeps no routing table of its own. So rules and further
//! tables count as they would for the socket, unless they go by the peer's port.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use netlink_packet_core::NetlinkPayload::InnerMessage;
use netlink_packet_route::AddressFamily;
use netlink_packet_route::RouteNetlinkMessage::{
    DelLink, DelNeighbour, GetNeighbour, NewNeighbour,
};
use netlink_packet_route::neighbour::{
    NeighbourAddress, NeighbourAttribute, NeighbourMessage, NeighbourState,
};
use netlink_packet_route::route::{RouteAddress, RouteAttribute, RouteMetric, RouteType, RouteVia};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::RecvFlags;

use super::frame::{Mac, NextHop, PACKET_BYTES, Path};
use super::interface::Interface;
use super::netlink::{Netlink, exit_of, family};
use super::next_hops::{Answer, NextHops, ResolverEnds};

/// The questions are looked at this often, so a shard never has to wake this thread.
const PERIOD: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const WATCHED: [u32; 8] = [
    libc::RTNLGRP_LINK,
    libc::RTNLGRP_NEIGH,
    libc::RTNLGRP_IPV4_IFADDR,
    libc::RTNLGRP_IPV4_ROUTE,
    libc::RTNLGRP_IPV4_RULE,
    libc::RTNLGRP_IPV6_ROUTE,
    libc::RTNLGRP_IPV6_RULE,
    libc::RTNLGRP_NEXTHOP,
];

pub struct Resolver {
    netlink: Netlink,
    changes: Netlink,
    index: u32,
    /// The port from which the shards send.
    port: u16,
    /// This is `None` until it is needed after a change.
    interface: Option<Interface>,
    /// The neighbours that shards have been told of. The kernel's own table bounds their number.
    neighbours: HashMap<IpAddr, Mac>,
    generation: Arc<AtomicU64>,
    shards: Vec<ResolverEnds>,
}

impl Resolver {
    pub fn new(Interface { index, .. }: Interface, port: u16) -> io::Result<Self> {
        let (netlink, changes) = (Netlink::open()?, Netlink::subscribe(&WATCHED)?);
        let (interface, neighbours, generation, shards) = Default::default();
        Ok(Self { netlink, changes, index, port, interface, neighbours, generation, shards })
    }

    pub fn add_shard(&mut self) -> NextHops {
        let (next_hops, ends) = NextHops::new(self.generation.clone());
        self.shards.push(ends);
        next_hops
    }

    pub fn run(mut self) {
        let mut shards = std::mem::take(&mut self.shards);
        while shards.iter().any(|shard| !shard.questions.is_abandoned()) {
            poll(&mut [PollFd::new(&self.changes, PollFlags::IN)], Some(&PERIOD)).ok();
            if self.take_changes() {
                (self.interface, self.neighbours) = Default::default();
                self.generation.fetch_add(1, Ordering::Release);
            }
            let generation = self.generation.load(Ordering::Relaxed);
            for ResolverEnds { questions, answers } in &mut shards {
                for _ in 0..questions.slots() {
                    let Ok(path) = questions.pop() else { break };
                    // A shard asks again if it gets no answer.
                    answers.push(Answer { path, hop: self.resolve(path), generation }).ok();
                }
            }
        }
    }

    /// Returns whether any answer so far may have become wrong.
    fn take_changes(&mut self) -> bool {
        let mut matters = false;
        loop {
            let changes = match self.changes.receive(RecvFlags::DONTWAIT) {
                Ok(changes) => changes,
                // Any other error says that changes were lost.
                Err(error) => return matters || error.kind() != io::ErrorKind::WouldBlock,
            };
            let important = changes.iter().filter(|change| match change {
                Some(InnerMessage(NewNeighbour(new))) => self.contradicts(new, read_mac(new)),
                Some(InnerMessage(DelNeighbour(old))) => self.contradicts(old, None),
                Some(InnerMessage(DelLink(link)))
                    if (link.header.interface_family, link.header.index)
                        == (AddressFamily::Unspec, self.index) =>
                {
                    tracing::error!(
                        "the interface of AF_XDP is gone; sockets serve until a restart"
                    );
                    true
                }
                _ => true,
            });
            matters |= important.count() > 0;
        }
    }

    /// Whether a shard was told of another address for a neighbour than this `mac`.
    fn contradicts(&self, neighbour: &NeighbourMessage, mac: Option<Mac>) -> bool {
        let told = neighbour.attributes.iter().find_map(|attribute| match *attribute {
            NeighbourAttribute::Destination(NeighbourAddress::Inet(ip)) => {
                self.neighbours.get(&ip.into())
            }
            NeighbourAttribute::Destination(NeighbourAddress::Inet6(ip)) => {
                self.neighbours.get(&ip.into())
            }
            _ => None,
        });
        neighbour.header.ifindex == self.index && told.is_some_and(|&told| Some(told) != mac)
    }

    /// There is no next hop if the packet leaves by another interface, has to be wrapped or split,
    /// or goes to a neighbour that the kernel has yet to find.
    fn resolve(&mut self, Path { source, destination }: Path) -> Option<NextHop> {
        if self.interface.is_none() {
            self.interface = Interface::read(&mut self.netlink, self.index).ok();
        }
        let is_one_family = source.is_ipv4() == destination.is_ipv4();
        let interface = self.interface.as_ref().filter(|_| is_one_family)?;
        let route = self.netlink.route(Some((source, self.port).into()), destination).ok()?;
        let (mut neighbour, mut mtu, source) = (destination, interface.mtu, interface.mac);
        for attribute in &route.attributes {
            match attribute {
                RouteAttribute::Gateway(RouteAddress::Inet(ip))
                | RouteAttribute::Via(RouteVia::Inet(ip)) => neighbour = (*ip).into(),
                RouteAttribute::Gateway(RouteAddress::Inet6(ip))
                | RouteAttribute::Via(RouteVia::Inet6(ip)) => neighbour = (*ip).into(),
                RouteAttribute::Metrics(metrics) => metrics.iter().for_each(|metric| {
                    if let RouteMetric::Mtu(own) = *metric {
                        mtu = mtu.min(own as usize);
                    }
                }),
                RouteAttribute::Encap(_) => return None,
                _ => {}
            }
        }
        let is_ours =
            route.header.kind == RouteType::Unicast && exit_of(&route) == Some(self.index);
        if !is_ours || mtu < PACKET_BYTES {
            return None;
        }
        Some(NextHop { source, destination: self.mac_of(neighbour)? })
    }

    fn mac_of(&mut self, ip: IpAddr) -> Option<Mac> {
        if let Some(&mac) = self.neighbours.get(&ip) {
            return Some(mac);
        }
        let mut request = NeighbourMessage::default();
        (request.header.family, request.header.ifindex) = (family(ip), self.index);
        request.attributes.push(NeighbourAttribute::Destination(ip.into()));
        let NewNeighbour(found) = self.netlink.get(GetNeighbour(request)).ok()? else {
            return None;
        };
        read_mac(&found).inspect(|&mac| _ = self.neighbours.insert(ip, mac))
    }
}

/// A neighbour's address, if the kernel would send to it.
fn read_mac(neighbour: &NeighbourMessage) -> Option<Mac> {
    use NeighbourState::{Delay, Noarp, Permanent, Probe, Reachable, Stale};
    let is_valid =
        matches!(neighbour.header.state, Reachable | Stale | Delay | Probe | Permanent | Noarp);
    neighbour.attributes.iter().filter(|_| is_valid).find_map(|attribute| match attribute {
        NeighbourAttribute::LinkLayerAddress(mac) => mac[..].try_into().ok(),
        _ => None,
    })
}
