//! Encrypts and authenticates datagrams with ChaCha20-Poly1305. The nonce is the datagram's
//! counter, and the unencrypted header is the associated data.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};

use super::header::{CLIENT_HEADER_BYTES, put_client_header};
use super::replay_window::ReplayWindow;
use super::{Dropped, Kind};
use crate::SeatAddress;

pub(super) const TAG_BYTES: usize = 16;
const COUNTER_BYTES: usize = 4;

/// The keys of one link. Each direction has its own, so both can count their nonces from 0.
pub struct Keys {
    /// The key for what the client sends.
    pub up: [u8; 32],
    /// The key for what the server sends.
    pub down: [u8; 32],
}

pub(super) struct Cipher {
    /// Only the client's end has an address, since only its datagrams name their seat.
    address: Option<SeatAddress>,
    /// The keys are kept as bytes, because ring's key type takes 17 times the memory and is cheap
    /// to make for each datagram.
    sealing_key: [u8; 32],
    opening_key: [u8; 32],
    counter: u32,
    replay_window: ReplayWindow,
}

impl Cipher {
    pub fn client(address: SeatAddress, keys: &Keys) -> Self {
        Self::new(Some(address), keys.up, keys.down)
    }

    pub fn server(keys: &Keys) -> Self {
        Self::new(None, keys.down, keys.up)
    }

    fn new(address: Option<SeatAddress>, sealing_key: [u8; 32], opening_key: [u8; 32]) -> Self {
        Self { address, sealing_key, opening_key, counter: 0, replay_window: ReplayWindow::new() }
    }

    /// Appends the next datagram's header. Returns false once the counter is used up, since a nonce
    /// must never repeat. At a thousand datagrams a second that takes 49 days, and no room lasts
    /// more than one day.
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

    /// Encrypts the datagram that begins at `start` in `out`, and appends its tag.
    pub fn seal(&mut self, out: &mut Vec<u8>, start: usize) {
        let (header, plain) = out[start..].split_at_mut(header_bytes(self.address.is_some()));
        let tag = key(&self.sealing_key)
            .seal_in_place_separate_tag(nonce(self.counter), Aad::from(header), plain)
            .expect("a datagram is far below the cipher's limit");
        out.extend_from_slice(tag.as_ref());
        self.counter += 1;
    }

    /// Decrypts a datagram in place. Returns the plain text, and whether its counter is the highest
    /// so far.
    pub fn open<'a>(&mut self, datagram: &'a mut [u8]) -> Result<(&'a [u8], bool), Dropped> {
        let parts = datagram.split_at_mut_checked(header_bytes(self.address.is_none()));
        let (header, sealed) = parts.ok_or(Dropped::Forged)?;
        let counter = u32::from_le_bytes(*header.last_chunk().ok_or(Dropped::Forged)?);
        if !self.replay_window.is_new(counter) {
            return Err(Dropped::Replayed);
        }
        let plain = key(&self.opening_key).open_in_place(nonce(counter), Aad::from(header), sealed);
        let plain = plain.map_err(|_| Dropped::Forged)?;
        Ok((plain, self.replay_window.mark(counter)))
    }

    /// The share of the other end's datagrams that are being lost, in 256ths.
    pub fn loss(&self) -> u8 {
        self.replay_window.loss()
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
