//! Sealing and opening datagrams: ChaCha20-Poly1305, with the datagram's counter as the nonce.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};

use super::header::{CLIENT_HEADER_BYTES, put_client_header};
use super::window::Window;
use super::{Dropped, Kind};
use crate::SeatAddress;

pub(super) const TAG_BYTES: usize = 16;
const COUNTER_BYTES: usize = 4;

/// One link's keys, one a direction.
pub struct Keys {
    /// Seals what the client sends.
    pub up: [u8; 32],
    /// Seals what the server sends.
    pub down: [u8; 32],
}

pub(super) struct Cipher {
    /// Set at the client's end, whose datagrams name their seat.
    address: Option<SeatAddress>,
    /// As bytes, since a key of the library takes 17 times their memory and costs nothing to make.
    sealing: [u8; 32],
    opening: [u8; 32],
    counter: u32,
    window: Window,
}

impl Cipher {
    pub fn client(address: SeatAddress, keys: &Keys) -> Self {
        Self::new(Some(address), &keys.up, &keys.down)
    }

    pub fn server(keys: &Keys) -> Self {
        Self::new(None, &keys.down, &keys.up)
    }

    fn new(address: Option<SeatAddress>, sealing: &[u8; 32], opening: &[u8; 32]) -> Self {
        Self { address, sealing: *sealing, opening: *opening, counter: 0, window: Window::new() }
    }

    /// Appends the next datagram's header. False once the counter is used up: it never wraps.
    /// At a thousand datagrams a second that takes 49 days, and no room lasts over one.
    pub fn begin(&self, out: &mut Vec<u8>) -> bool {
        if self.counter == u32::MAX {
            return false;
        }
        match self.address {
            Some(address) => put_client_header(out, Kind::Sealed, address),
            None => out.push(Kind::Sealed as u8),
        }
        out.extend(self.counter.to_le_bytes());
        true
    }

    /// Seals the datagram that was begun at `start`.
    pub fn seal(&mut self, out: &mut Vec<u8>, start: usize) {
        let (header, plain) = out[start..].split_at_mut(header_bytes(self.address.is_some()));
        let tag = key(&self.sealing)
            .seal_in_place_separate_tag(nonce(self.counter), Aad::from(header), plain)
            .expect("a datagram is far below the cipher's limit");
        out.extend_from_slice(tag.as_ref());
        self.counter += 1;
    }

    /// The plain text, and whether it is the newest datagram so far.
    pub fn open<'a>(&mut self, datagram: &'a mut [u8]) -> Result<(&'a [u8], bool), Dropped> {
        let parts = datagram.split_at_mut_checked(header_bytes(self.address.is_none()));
        let (header, sealed) = parts.ok_or(Dropped::Forged)?;
        let counter = u32::from_le_bytes(*header.last_chunk().ok_or(Dropped::Forged)?);
        if !self.window.is_new(counter) {
            return Err(Dropped::Replayed);
        }
        let plain = key(&self.opening).open_in_place(nonce(counter), Aad::from(header), sealed);
        let plain = plain.map_err(|_| Dropped::Forged)?;
        Ok((plain, self.window.mark(counter)))
    }

    /// The share of the other end's datagrams that are being lost, in 256ths.
    pub fn loss(&self) -> u8 {
        self.window.loss()
    }
}

fn header_bytes(from_client: bool) -> usize {
    COUNTER_BYTES + if from_client { CLIENT_HEADER_BYTES } else { 1 }
}

fn key(bytes: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, bytes).expect("a 32-byte key"))
}

fn nonce(counter: u32) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..COUNTER_BYTES].copy_from_slice(&counter.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RoomId, SeatId};

    #[test]
    fn the_counter_stops_at_its_maximum_and_never_wraps() {
        let keys = Keys { up: [1; 32], down: [2; 32] };
        let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
        let (mut server, mut client) = (Cipher::server(&keys), Cipher::client(address, &keys));
        server.counter = u32::MAX - 3;
        for _ in 0..3 {
            let mut datagram = Vec::new();
            assert!(server.begin(&mut datagram));
            datagram.push(7);
            server.seal(&mut datagram, 0);
            assert_eq!(client.open(&mut datagram), Ok((&[7][..], true)));
        }
        assert!(!server.begin(&mut Vec::new()));
    }
}
