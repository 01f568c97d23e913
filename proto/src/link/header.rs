//! The bytes in clear at the front of a datagram.

use crate::pack::Reader;
use crate::{RoomId, SeatAddress, SeatId};

/// Where the shard byte stands in a client's datagram, for the kernel to steer by.
pub const SHARD_OFFSET: u32 = 1;

pub(super) const CLIENT_HEADER_BYTES: usize = 12;

/// A datagram's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Client: asks for a cookie.
    Hello = 1,
    /// Server: answers a hello.
    Cookie = 2,
    /// Client: returns the cookie.
    Echo = 3,
    /// Either: everything after the handshake.
    Sealed = 4,
    /// Server: turns a hello down.
    Refusal = 5,
}

impl Kind {
    /// The kind of `datagram`, if it has one.
    pub fn of(datagram: &[u8]) -> Option<Self> {
        let first = *datagram.first()?;
        [Self::Sealed, Self::Hello, Self::Cookie, Self::Echo, Self::Refusal]
            .into_iter()
            .find(|&kind| kind as u8 == first)
    }
}

pub(super) fn put_client_header(out: &mut Vec<u8>, kind: Kind, address: SeatAddress) {
    out.extend([kind as u8, address.shard]);
    out.extend(address.room.0.to_le_bytes());
    out.extend(address.seat.0.to_le_bytes());
}

/// The kind of a client's datagram, and the seat that it claims to be from.
pub fn read_client_header(datagram: &[u8]) -> Option<(Kind, SeatAddress)> {
    let kind = Kind::of(datagram)?;
    let mut reader = Reader(&datagram[1..]);
    let address = SeatAddress {
        shard: reader.byte()?,
        room: RoomId(u64::from_le_bytes(reader.array()?)),
        seat: SeatId(u16::from_le_bytes(reader.array()?)),
    };
    Some((kind, address))
}
