//! Resolves a `host:port` to the addresses that work on the device's present network.
//!
//! A phone can move to a network that has only IPv6, where the same server has another address.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::thread::JoinHandle;

/// This name has only the IPv4 addresses below. If a resolver returns an IPv6 address for it, that
/// address shows how the network's NAT64 embeds IPv4 (RFC 7050).
const IPV4_ONLY_NAME: &str = "ipv4only.arpa:0";
const IPV4_ONLY_ADDRESSES: [[u8; 4]; 2] = [[192, 0, 0, 170], [192, 0, 0, 171]];
/// The bytes of an IPv6 address that hold an IPv4 one, for each length of prefix in RFC 6052.
const EMBEDDINGS: [[usize; 4]; 6] =
    [[12, 13, 14, 15], [9, 10, 11, 12], [7, 9, 10, 11], [6, 7, 9, 10], [5, 6, 7, 9], [4, 5, 6, 7]];

/// The two calls to the system that resolving needs. Tests replace them with a network of their
/// own.
#[derive(Clone, Copy)]
pub(super) struct Resolver {
    pub look_up: fn(&str) -> io::Result<Vec<SocketAddr>>,
    pub has_route: fn(SocketAddr) -> bool,
}

impl Resolver {
    pub const SYSTEM: Self = Self {
        look_up: |name| Ok(name.to_socket_addrs()?.collect()),
        // Connecting a UDP socket only picks a route, and sends nothing.
        has_route: |address| udp_socket_for(address).and_then(|udp| udp.connect(address)).is_ok(),
    };

    /// Returns at least one address. If any address has a route, it returns only those that do. It
    /// can block for seconds.
    pub fn resolve(self, name: &str) -> io::Result<Vec<SocketAddr>> {
        let (routed, unrouted): (Vec<_>, Vec<_>) =
            (self.look_up)(name)?.into_iter().partition(|&address| (self.has_route)(address));
        if !routed.is_empty() {
            return Ok(routed);
        }
        // The standard library parses a numeric address without asking a resolver, so DNS64 has not
        // translated it. That is done here.
        let samples = match unrouted.iter().any(SocketAddr::is_ipv4) {
            true => (self.look_up)(IPV4_ONLY_NAME).unwrap_or_default(),
            false => Vec::new(),
        };
        let translated = unrouted
            .iter()
            .filter_map(|&address| samples.iter().find_map(|&sample| translate(address, sample)));
        let found: Vec<_> = translated.chain(unrouted.iter().copied()).collect();
        if found.is_empty() { Err(ErrorKind::AddrNotAvailable.into()) } else { Ok(found) }
    }
}

/// Translates an IPv4 address to the IPv6 address at which the NAT64 that made `sample` reaches it.
fn translate(address: SocketAddr, sample: SocketAddr) -> Option<SocketAddr> {
    let (IpAddr::V4(ip), IpAddr::V6(sample)) = (address.ip(), sample.ip()) else { return None };
    let mut bytes = sample.octets();
    let holds_sample = |positions: &[usize; 4]| {
        IPV4_ONLY_ADDRESSES.contains(&positions.map(|position| bytes[position]))
    };
    let positions = EMBEDDINGS.into_iter().find(holds_sample)?;
    positions.into_iter().zip(ip.octets()).for_each(|(position, byte)| bytes[position] = byte);
    Some((bytes, address.port()).into())
}

pub(super) fn udp_socket_for(server: SocketAddr) -> io::Result<UdpSocket> {
    match server {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }
}

/// Resolves one name repeatedly. Each lookup runs on a thread, since a game's frame cannot wait for
/// it.
pub(super) struct Lookup {
    pub name: String,
    pub resolver: Resolver,
    thread: Option<JoinHandle<io::Result<Vec<SocketAddr>>>>,
}

impl Lookup {
    pub fn new(name: &str, resolver: Resolver) -> Self {
        Self { name: name.into(), resolver, thread: None }
    }

    /// Starts a new lookup, unless one is still running.
    pub fn start(&mut self) {
        if self.thread.is_none() {
            let (resolver, name) = (self.resolver, self.name.clone());
            self.thread = std::thread::Builder::new().spawn(move || resolver.resolve(&name)).ok();
        }
    }

    /// Takes the result of the lookup, if it has finished.
    pub fn poll(&mut self) -> Option<io::Result<Vec<SocketAddr>>> {
        self.thread.take_if(|thread| thread.is_finished())?.join().ok()
    }

    #[cfg(test)]
    pub fn wait(&self) {
        while self.thread.as_ref().is_some_and(|thread| !thread.is_finished()) {
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples are those of RFC 6052.
    #[test]
    fn an_ipv4_address_is_translated_with_a_prefix_of_any_length() {
        for (sample, expected) in [
            ("64:ff9b::c000:aa", "64:ff9b::c000:221"),
            ("2001:db8:c000:ab::", "2001:db8:c000:221::"),
            ("2001:db8:1c0:0:aa::", "2001:db8:1c0:2:21::"),
            ("2001:db8:122:c000:0:aa00::", "2001:db8:122:c000:2:2100::"),
            ("2001:db8:122:3c0:0:aa::", "2001:db8:122:3c0:0:221::"),
            ("2001:db8:122:344:c0:0:aa00:0", "2001:db8:122:344:c0:2:2100:0"),
        ] {
            let address = |ip: &str| SocketAddr::new(ip.parse().unwrap(), 7400);
            assert_eq!(translate(address("192.0.2.33"), address(sample)), Some(address(expected)));
        }
    }

    #[test]
    fn on_nat64_a_numeric_ipv4_address_is_reached_by_way_of_the_resolver() {
        let nat64 = Resolver {
            look_up: |name| {
                let known = if name == IPV4_ONLY_NAME { "[64:ff9b::c000:aa]:0" } else { name };
                Ok(vec![known.parse().unwrap()])
            },
            has_route: |address| address.is_ipv6(),
        };
        let first =
            |resolver: Resolver| resolver.resolve("192.0.2.33:7400").unwrap()[0].to_string();
        assert_eq!(first(nat64), "[64:ff9b::c000:221]:7400");
        assert_eq!(first(Resolver { has_route: |_| true, ..nat64 }), "192.0.2.33:7400");
    }
}
