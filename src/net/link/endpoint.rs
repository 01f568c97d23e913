//! What all links of one shard share: the key of their cookies, a budget for bursts, and the
//! buffers from which the shard takes what they have sent.

use ahash::AHashSet;
use bytes::BytesMut;
use prost::{DecodeError, Message};
use tickshard_proto::Time;
use tickshard_proto::link::handshake::{Cookie, Hello, Refusal, put_reset};

use super::cookies::CookieKey;
use crate::base::entropy::Entropy;
use crate::base::timing::{Bucket, Rate};
use crate::net::stream::StreamId;
use crate::net::{Datagrams, Route};

/// The packets that a shard sends beyond what each link is assured of. Both rates together cost
/// about an eighth of a core.
const SPARE: Rate = Rate { per_s: 20_000, burst: 700 };
const BACKGROUND_SPARE: Rate = Rate { per_s: 10_000, burst: 350 };
/// This holds a tick's records of a large room, so that decoding them allocates nothing.
const RECORDS_BYTES: usize = 8 * 1024;

/// The random bytes that a stream was sent to prove its token with, and when they were sent.
#[derive(Clone, Copy)]
pub struct Challenge {
    pub random: Cookie,
    pub sent: Time,
}

/// How a link that has a backlog shares its shard with the other links.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// The client is playing, so any delay shows.
    Live,
    /// The client is catching up in order to play.
    CatchUp,
    /// The client only watches. Such links have a budget of their own, and so never slow the rest.
    Background,
}

/// Where a packet goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Udp(Route),
    /// The stream may have closed since. Its packets are then lost, as datagrams can be.
    Stream(StreamId),
}

pub struct Endpoint {
    datagrams: Datagrams,
    stream_packets: Datagrams<StreamId>,
    spent_streams: Vec<StreamId>,
    full_streams: AHashSet<StreamId>,
    /// This buffer is kept between packets only for its capacity.
    encoded_status: Vec<u8>,
    /// The byte fields of decoded records borrow this memory. It stays in the processor's cache,
    /// which a buffer for each link would not.
    records: BytesMut,
    spare: Bucket,
    background_spare: Bucket,
    cookie_key: CookieKey,
    entropy: Entropy,
}

impl Endpoint {
    pub fn new(mut entropy: Entropy) -> Self {
        Self {
            datagrams: Datagrams::default(),
            stream_packets: Datagrams::default(),
            spent_streams: Vec::new(),
            full_streams: AHashSet::new(),
            encoded_status: Vec::new(),
            records: BytesMut::with_capacity(RECORDS_BYTES),
            spare: Bucket::default(),
            background_spare: Bucket::default(),
            cookie_key: CookieKey::new(entropy.bytes()),
            entropy,
        }
    }

    /// Returns up to 32 bytes that no client can predict.
    pub fn random<const N: usize>(&mut self) -> [u8; N] {
        self.entropy.bytes()
    }

    /// Decodes a client's record. Whoever keeps its byte fields for long should copy them, since
    /// they keep the memory of other records alive.
    pub(super) fn decode<M: Message + Default>(&mut self, record: &[u8]) -> Result<M, DecodeError> {
        // This starts the buffer afresh if no record borrows it, as is usual when a tick begins.
        _ = self.records.try_reclaim(RECORDS_BYTES);
        self.records.extend_from_slice(record);
        M::decode(self.records.split().freeze())
    }

    /// Makes the challenge for a stream that asks to carry a link.
    pub fn challenge(&mut self, now: Time) -> Challenge {
        Challenge { random: self.random(), sent: now }
    }

    pub fn refuse_hello(&mut self, route: Route, hello: &Hello, refusal: Refusal) {
        self.datagrams.push(route, |out| hello.refuse(refusal, out));
    }

    /// Tells whoever sent `datagram` that there is no link for it, so that it resumes at once.
    pub fn reset(&mut self, route: Route, datagram: &[u8]) {
        self.datagrams.push(route, |out| put_reset(datagram, out));
    }

    /// Returns the datagrams to send. They stay until `handle_datagrams_sent` is called.
    pub fn poll_datagrams(&self) -> &Datagrams {
        &self.datagrams
    }

    pub fn handle_datagrams_sent(&mut self) {
        self.datagrams.clear();
    }

    /// Hands over the packets of the links that are on streams.
    pub fn poll_packets(&mut self, mut take: impl FnMut(StreamId, &[u8])) {
        self.stream_packets.drain(|stream, packet| take(stream, packet));
    }

    /// Returns a stream whose link has ended or moved. Close it after its packets are written.
    pub fn poll_spent_stream(&mut self) -> Option<StreamId> {
        self.spent_streams.pop()
    }

    /// A link sends nothing while its stream's socket is full, so that nothing stale queues there.
    pub fn set_stream_full(&mut self, stream: StreamId, is_full: bool) {
        if is_full {
            self.full_streams.insert(stream);
        } else {
            self.full_streams.remove(&stream);
        }
    }

    pub(super) fn is_full(&self, destination: Destination) -> bool {
        matches!(destination, Destination::Stream(stream) if self.full_streams.contains(&stream))
    }

    /// Notes that a link will send nothing more to `destination`.
    pub(super) fn release(&mut self, destination: Destination) {
        if let Destination::Stream(stream) = destination {
            self.spent_streams.push(stream);
        }
    }

    pub(super) fn cookie_key(&self) -> &CookieKey {
        &self.cookie_key
    }

    /// Takes one packet from the shard's budget for bursts, if any is left.
    pub(super) fn take_spare(&mut self, now: Time, priority: Priority) -> bool {
        match priority {
            Priority::Live | Priority::CatchUp => self.spare.take(now, SPARE, 1),
            Priority::Background => self.background_spare.take(now, BACKGROUND_SPARE, 1),
        }
    }

    /// Queues a datagram of a handshake, which belongs to no link yet.
    pub fn send_handshake(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>)) {
        self.datagrams.push(route, write);
    }

    /// Queues the packet that `write` makes around the encoded `status`, and returns its size.
    pub(super) fn send(
        &mut self,
        destination: Destination,
        status: &impl Message,
        write: impl FnOnce(&[u8], &mut Vec<u8>),
    ) -> usize {
        self.encoded_status.clear();
        status.encode(&mut self.encoded_status).expect("a Vec grows as needed");
        let write = |out: &mut Vec<u8>| write(&self.encoded_status, out);
        match destination {
            Destination::Udp(route) => self.datagrams.push(route, write),
            Destination::Stream(stream) => self.stream_packets.push(stream, write),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn background_links_cannot_use_up_the_budget_of_the_others() {
        let mut endpoint = Endpoint::new(Entropy::new([0; 32]));
        let now = Time::ZERO + std::time::Duration::from_secs(10);
        let mut take_all =
            |priority| (0..).take_while(|_| endpoint.take_spare(now, priority)).count();
        assert_eq!(take_all(Priority::Background), BACKGROUND_SPARE.burst as usize);
        assert_eq!(take_all(Priority::CatchUp), SPARE.burst as usize);
        assert_eq!(take_all(Priority::Live), 0);
    }
}
