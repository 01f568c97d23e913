//! An end of a link that has the keys, and seals whatever it is given.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use tickshard_client::RoomClient;
use tickshard_proto::link::handshake::{Hello, Signer};
use tickshard_proto::link::{Keys, Kind, Link, Log, Outgoing};
use tickshard_proto::wire::{ServerBatch, ServerMessage, server_message};
use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret, Time, framing};

use crate::game::TICK;

/// What a client's datagrams begin with.
pub fn header(kind: u8, address: SeatAddress) -> Vec<u8> {
    [&[kind, address.shard][..], &address.room.0.to_le_bytes(), &address.seat.0.to_le_bytes()]
        .concat()
}

pub struct End {
    /// It has no keys, and so gives and takes bare packets.
    pub link: Link,
    pub log: Log,
    pub counter: u32,
}

impl End {
    pub fn new(link: Link) -> Self {
        Self { link, log: Log::default(), counter: 0 }
    }

    /// The packet that an honest end would send.
    pub fn packet(&mut self, now: Time, status: &[u8]) -> Vec<u8> {
        let (log, mut packet) = (Some((&self.log, self.log.end())), Vec::new());
        self.link.send(now, Outgoing { log, status, limit: usize::MAX }, &mut packet);
        packet
    }

    pub fn seal(&mut self, key: &[u8; 32], header: &[u8], packet: &[u8]) -> Vec<u8> {
        let (clear, mut sealed) = ([header, &self.counter.to_le_bytes()].concat(), packet.to_vec());
        let (key, nonce) = cipher(key, &clear);
        key.seal_in_place_append_tag(nonce, Aad::from(&clear), &mut sealed).unwrap();
        self.counter = self.counter.wrapping_add(1);
        [clear, sealed].concat()
    }
}

pub fn open<'a>(key: &[u8; 32], header_bytes: usize, datagram: &'a mut [u8]) -> Option<&'a [u8]> {
    let (clear, sealed) = datagram.split_at_mut_checked(header_bytes + 4)?;
    let (key, nonce) = cipher(key, clear);
    key.open_in_place(nonce, Aad::from(clear), sealed).ok().map(|packet| &*packet)
}

/// For the counter at the end of `clear`.
fn cipher(key: &[u8; 32], clear: &[u8]) -> (LessSafeKey, Nonce) {
    let nonce = [&clear[clear.len() - 4..], &[0; 8]].concat();
    let key = LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).unwrap());
    (key, Nonce::try_assume_unique_for_key(&nonce).unwrap())
}

/// What stands in for a room, with a real client on it.
pub struct Room<C> {
    pub client: C,
    pub end: End,
    pub now: Time,
    /// `None` on a stream.
    keys: Option<Keys>,
}

impl<C: RoomClient> Room<C> {
    pub fn new(on_stream: bool, join: impl FnOnce(&str) -> C) -> Self {
        let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
        let (secret, cookie, now) = (Secret([1; 32]), [3; 32], Time::ZERO);
        let mut client = join(
            &SeatToken { server: "room:1".into(), other_hosts: Vec::new(), address, secret }
                .encode(),
        );
        let (signer, mut bytes, mut keys) = (Signer::new(&secret), Vec::new(), None);
        if on_stream {
            client.stream().unwrap().choose();
            client.transmit(now, &mut bytes);
            assert!(client.stream().unwrap().reconnect(now));
            let body = Some(server_message::Body::Challenge(cookie.to_vec().into()));
            framing::put(
                &mut bytes,
                &ServerBatch { messages: vec![ServerMessage { body }], tick: 0 },
            );
            client.receive_stream(now, &bytes);
        } else {
            client.transmit(now, &mut bytes);
            let random = Hello::read(&std::mem::take(&mut bytes)).unwrap().random;
            signer.put_cookie(&random, &cookie, &mut bytes);
            client.receive(now, &mut bytes);
            keys = Some(signer.keys(&random, &cookie));
        }
        Self { client, end: End::new(Link::server(None)), now, keys }
    }

    pub fn send_packet(&mut self, packet: &[u8]) {
        if let Some(keys) = &self.keys {
            let mut datagram = self.end.seal(&keys.down, &[Kind::Sealed as u8], packet);
            return self.client.receive(self.now, &mut datagram);
        }
        let mut bytes = Vec::new();
        framing::put_packet(&mut bytes, packet);
        self.client.receive_stream(self.now, &bytes);
    }

    pub fn send(&mut self, status: &[u8]) {
        let packet = self.end.packet(self.now, status);
        self.send_packet(&packet);
    }

    /// Lets a tick pass, and takes what the client sends.
    pub fn tick(&mut self) {
        self.now += TICK;
        let mut datagram = Vec::new();
        while self.client.transmit(self.now, &mut datagram) {
            let packet = self.keys.as_ref().and_then(|keys| open(&keys.up, 12, &mut datagram));
            // After a false acknowledgement the client leaves a gap.
            packet.map(|packet| self.end.link.receive_packet(self.now, packet));
        }
        self.client.stream().into_iter().for_each(|stream| stream.sent(usize::MAX));
    }
}
