//! The one interface on which the shards send their frames.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use netlink_packet_route::RouteNetlinkMessage::{GetAddress, GetLink, NewAddress, NewLink};
use netlink_packet_route::address::{AddressAttribute, AddressScope};
use netlink_packet_route::link::{LinkAttribute, LinkLayerType, LinkMessage};

use super::frame::Mac;
use super::netlink::{Netlink, exit_of};

/// These are reserved for documentation, so only a default route leads to them. Nothing is sent.
const FAR_AWAY: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)),
    IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1)),
];

#[derive(Default)]
pub struct Interface {
    pub index: u32,
    pub name: String,
    pub mac: Mac,
    pub mtu: usize,
}

impl Interface {
    /// Finds the interface that has the address `listen`. For a wildcard, it is that of the default
    /// route, or else the only one with an address that other hosts can reach.
    pub fn for_address(netlink: &mut Netlink, listen: IpAddr) -> io::Result<Self> {
        let listen = listen.to_canonical();
        let mut default_routes = FAR_AWAY.iter().filter(|_| listen.is_unspecified());
        if let Some(index) =
            default_routes.find_map(|&far| exit_of(&netlink.route(None, far).ok()?))
        {
            return Self::read(netlink, index);
        }
        let mut indexes = BTreeSet::new();
        for answer in netlink.list(GetAddress(Default::default()))? {
            let NewAddress(address) = answer else { continue };
            let is_it = |attribute: &AddressAttribute| matches!(attribute, AddressAttribute::Address(ip) | AddressAttribute::Local(ip) if *ip == listen);
            let is_reachable = address.header.scope == AddressScope::Universe;
            if address.attributes.iter().any(is_it) || listen.is_unspecified() && is_reachable {
                indexes.insert(address.header.index);
            }
        }
        match Vec::from_iter(indexes)[..] {
            [index] => Self::read(netlink, index),
            _ => Err(io::Error::other(format!(
                "{listen} does not name one interface: listen on the address of a network card"
            ))),
        }
    }

    /// Reads an interface as it is now. It fails unless that is Ethernet.
    pub fn read(netlink: &mut Netlink, index: u32) -> io::Result<Self> {
        let mut request = LinkMessage::default();
        request.header.index = index;
        let NewLink(link) = netlink.get(GetLink(request))? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let mut interface = Self { index, ..Self::default() };
        for attribute in link.attributes {
            match attribute {
                LinkAttribute::IfName(name) => interface.name = name,
                LinkAttribute::Address(mac) => interface.mac = mac.try_into().unwrap_or_default(),
                LinkAttribute::Mtu(mtu) => interface.mtu = mtu as usize,
                _ => {}
            }
        }
        if link.header.link_layer_type != LinkLayerType::Ether {
            let name = interface.name;
            return Err(io::Error::other(format!(
                "the interface {name} is not Ethernet: listen on the address of a network card"
            )));
        }
        Ok(interface)
    }
}
