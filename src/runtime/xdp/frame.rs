//! The Ethernet frame around a datagram.

use std::net::IpAddr;

use etherparse::{EtherType, Ethernet2Header, IpNumber, Ipv4Header, Ipv6Header, UdpHeader};
use tickshard_proto::limits::DATAGRAM_BYTES;

/// The longest packet that a frame can hold.
pub const PACKET_BYTES: usize = Ipv6Header::LEN + UdpHeader::LEN + DATAGRAM_BYTES;
const HOP_LIMIT: u8 = 64;
const FITS: &str = "a datagram is far below the limit of IP";

pub type Mac = [u8; 6];

/// The two ends of a packet. Both are of one family, and neither is an IPv4 address in IPv6 form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub source: IpAddr,
    pub destination: IpAddr,
}

/// The two ends of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextHop {
    pub source: Mac,
    pub destination: Mac,
}

/// Writes a frame to the start of `out`, and returns its length.
pub fn write(
    hop: NextHop,
    path: Path,
    [from, to]: [u16; 2],
    payload: &[u8],
    out: &mut [u8],
) -> usize {
    let (NextHop { source, destination }, mut len) = (hop, 0);
    let mut put = |bytes: &[u8]| {
        out[len..][..bytes.len()].copy_from_slice(bytes);
        len += bytes.len();
    };
    let ethernet = |ether_type| Ethernet2Header { source, destination, ether_type }.to_bytes();
    let payload_length = (UdpHeader::LEN + payload.len()) as u16;
    let udp = match (path.source, path.destination) {
        (IpAddr::V4(source), IpAddr::V4(destination)) => {
            let (source, destination) = (source.octets(), destination.octets());
            let ip = Ipv4Header::new(payload_length, HOP_LIMIT, IpNumber::UDP, source, destination);
            let mut ip = ip.expect(FITS);
            ip.header_checksum = ip.calc_header_checksum();
            put(&ethernet(EtherType::IPV4));
            put(&ip.to_bytes());
            UdpHeader::with_ipv4_checksum(from, to, &ip, payload)
        }
        (IpAddr::V6(source), IpAddr::V6(destination)) => {
            let ip = Ipv6Header {
                payload_length,
                next_header: IpNumber::UDP,
                hop_limit: HOP_LIMIT,
                source: source.octets(),
                destination: destination.octets(),
                ..Ipv6Header::default()
            };
            put(&ethernet(EtherType::IPV6));
            put(&ip.to_bytes());
            UdpHeader::with_ipv6_checksum(from, to, &ip, payload)
        }
        _ => unreachable!("a path of two families has no next hop"),
    };
    put(&udp.expect(FITS).to_bytes());
    put(payload);
    len
}
