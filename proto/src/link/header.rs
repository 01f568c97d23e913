//! The unencrypted header of a datagram: its kind and, from a client, the address of its seat.

use crate::pack::Reader;
use crate::{RoomId, SeatAddress, SeatId};

/// The offset of the shard's number in a client's datagram. The kernel steers the datagram to that
/// shard's socket by this byte.
pub const SHARD_OFFSET: u32 = 1;

pub(super) const CLIENT_HEADER_BYTES: usize = 12;

/// A datagram's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The client asks for a cookie.
    Hello = 1,
    /// The server answers a hello.
    Cookie = 2,
    /// The client returns the cookie, which proves that it receives at its address.
    Echo = 3,
    /// Either end sends an encrypted packet. Everything after the handshake is of this kind.
    Sealed = 4,
    /// The server turns a hello down.
    Refusal = 5,
    /// In place of an echo, the client asks to go on where its last link stopped.
    Resume = 6,
    /// The server has no link for a datagram, as after a restart.
    Reset = 7,
    /// The server answers a hello for a room that is elsewhere.
    Redirect = 8,
}

impl Kind {
    /// The kind of `datagram`, if it has one.
    pub fn of(datagram: &[u8]) -> Option<Self> {
        let first = *datagram.first()?;
        [Self::Sealed, Self::Hello, Self::Cookie, Self::Echo, Self::Refusal]
            .into_iter()
            .chain([Self::Resume, Self::Reset, Self::Redirect])
            .find(|&kind| kind as u8 == first)
    }
}

pub(super) fn put_client_header(out: &mut Vec<u8>, kind: Kind, address: SeatAddress) {
    out.extend([kind as u8, address.shard]);
    out.extend(address.room.0.to_le_bytes());
    out.extend(address.seat.0.to_le_bytes());
}

/// Reads the kind of a client's datagram, and the seat that it claims to be from.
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
