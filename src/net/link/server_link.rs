//! The server's end of one link. The protocol crate's `Link` delivers the logs; this type decides
//! where its packets go and how many, follows a client to a new address, and ends the link.

use std::time::Duration;

use prost::Message;
use tickshard_proto::Time;
use tickshard_proto::limits::{DATAGRAM_BYTES, PACKETS_PER_S};
use tickshard_proto::link::handshake::Cookie;
use tickshard_proto::link::{self, Keys, Link, Log, Outgoing};
use tickshard_proto::wire::{End, EndReason, Relocation, RoomStatus, SeatStatus};

use super::endpoint::{Destination, Endpoint, Priority};
use crate::base::stats::Dropped;
use crate::base::timing::{Bucket, Rate};
use crate::net::Route;
use crate::net::stream::StreamId;

/// The burst allows for all that a client sent during a stall. A stream has its own limits.
const DATAGRAMS_IN: Rate = Rate { per_s: PACKETS_PER_S, burst: 1000 };
/// A live link may send this many packets in a tick however busy the shard is, which is twice
/// what the largest frames need.
const ASSURED_LIVE_PACKETS: usize = 8;
/// Any other link may send this many, which is ten times what ten players produce.
const ASSURED_PACKETS: usize = 2;
/// No link sends more in a tick. That is 14 Mbit/s at 30 Hz, in bursts that a socket can hold.
const MOST_PACKETS: usize = 64;
/// A client that keeps sending is answered at least this often, so that it does not time out.
const KEEP_ALIVE: Duration = Duration::from_millis(700);
/// An unproven address is sent at most this many times what it sent, since it may be forged.
const AMPLIFICATION: usize = 3;

/// The client has moved to an address at which it has yet to show that it receives.
struct PathValidation {
    challenge: u64,
    /// The bytes that may still be sent there.
    allowance: usize,
}

/// How a link that is admitted begins.
#[derive(Clone, Copy, Default)]
pub struct LinkStart {
    /// The offset from which it sends its log.
    pub offset: u64,
    /// See [`RoomStatus::earlier_inputs`]. A client that resumes knows that already.
    pub earlier_inputs: Option<u64>,
}

pub struct ServerLink {
    link: Link,
    /// The cookie or the challenge that opened the link, by which its client names it later.
    cookie: Cookie,
    destination: Destination,
    /// The last destination that was proven. The client may return to it without a challenge.
    proven: Destination,
    validation: Option<PathValidation>,
    datagrams_in: Bucket,
    last_heard: Time,
    last_sent: Time,
    earlier_inputs: Option<u64>,
    /// Once this is set, the link repeats it in answer to whatever its client sends.
    moved: Option<Box<Relocation>>,
    /// Once this is set, the link sends nothing else.
    end: Option<End>,
}

impl ServerLink {
    /// The handshake has proven `destination`. A link on a stream has no `keys`.
    pub(super) fn new(
        now: Time,
        cookie: Cookie,
        destination: Destination,
        keys: Option<&Keys>,
    ) -> Self {
        Self {
            link: Link::server(keys),
            cookie,
            destination,
            proven: destination,
            validation: None,
            datagrams_in: Bucket::default(),
            last_heard: now,
            last_sent: now,
            earlier_inputs: None,
            moved: None,
            end: None,
        }
    }

    pub(super) fn start(&mut self, LinkStart { offset, earlier_inputs }: LinkStart) {
        self.link.send_from(offset);
        self.earlier_inputs = earlier_inputs;
    }

    /// Gives up the stream of a link that is about to be dropped.
    pub(super) fn release(&self, endpoint: &mut Endpoint) {
        endpoint.release(self.destination);
    }

    pub(super) fn why_ended(&self) -> Option<&End> {
        self.end.as_ref()
    }

    pub(super) fn has_cookie(&self, cookie: &[u8]) -> bool {
        self.cookie == cookie
    }

    pub(super) fn sends_to(&self, destination: Destination) -> bool {
        self.destination == destination
    }

    /// The offset up to which the client has acknowledged the server's log.
    pub fn acked(&self) -> u64 {
        self.link.acked()
    }

    /// The offset up to which the server's log has been sent.
    pub fn sent(&self) -> u64 {
        self.link.sent()
    }

    /// The offset up to which the client's log has arrived.
    pub fn received(&self) -> u64 {
        self.link.received()
    }

    /// The offset up to which the client's log has been taken as records.
    pub fn taken(&self) -> u64 {
        self.link.taken()
    }

    pub fn round_trip(&self) -> Duration {
        self.link.round_trip()
    }

    pub fn loss(&self) -> f32 {
        self.link.loss()
    }

    pub fn is_ended(&self) -> bool {
        self.end.is_some()
    }

    /// How long ago the client was last heard from.
    pub fn silence(&self, now: Time) -> Duration {
        now - self.last_heard
    }

    /// Whether the client is at a proven address, and has been heard from within `span`.
    pub fn is_open(&self, now: Time, span: Duration) -> bool {
        !self.is_ended() && self.validation.is_none() && self.silence(now) < span
    }

    /// Touches the link's memory, so that the processor has it in its cache when it is needed.
    pub fn prefetch(&self) {
        let port =
            if let Destination::Udp(route) = self.destination { route.peer.port() } else { 0 };
        std::hint::black_box((port, self.last_heard, self.is_ended()));
        self.link.fetch();
    }

    /// Opens a sealed datagram in place. Returns its status, unless a newer datagram came before.
    pub(super) fn handle_datagram(
        &mut self,
        now: Time,
        route: Route,
        datagram: &mut [u8],
        endpoint: &mut Endpoint,
    ) -> Result<Option<SeatStatus>, Dropped> {
        let (size, source) = (datagram.len(), Destination::Udp(route));
        // Only authentic datagrams are charged, or a stranger could use up the client's rate.
        let is_within_rate = || self.datagrams_in.take(now, DATAGRAMS_IN, 1);
        let received = match self.link.receive(now, datagram, is_within_rate) {
            Ok(received) => received,
            Err(link::Dropped::OverRate) => return Err(Dropped::RateLimited),
            Err(link::Dropped::Forged) => return Err(Dropped::Forged),
            Err(link::Dropped::Replayed) => return Err(Dropped::Replayed),
            Err(link::Dropped::Malformed(error)) => return Err(self.reject(now, error, endpoint)),
        };

        self.last_heard = now;
        let status = SeatStatus::decode(received.status);
        let status = status.map_err(|error| self.reject(now, error, endpoint))?;
        // A link that has moved to a stream opens no datagram, so this never moves it back.
        if received.newest && source != self.destination {
            self.destination = source;
            self.validation = (source != self.proven).then(|| PathValidation {
                challenge: u64::from_le_bytes(endpoint.random()).max(1),
                allowance: 0,
            });
        }
        if let Some(validation) = self.validation.as_mut().filter(|_| source == self.destination) {
            validation.allowance += size * AMPLIFICATION;
            if status.response == validation.challenge {
                (self.proven, self.validation) = (source, None);
            }
        }
        if self.is_ended() || self.moved.is_some() {
            self.send_status(now, endpoint);
        }
        Ok(received.newest.then_some(status))
    }

    /// Takes a packet from the link's stream, and returns its status.
    pub(super) fn handle_packet(
        &mut self,
        now: Time,
        packet: &[u8],
        endpoint: &mut Endpoint,
    ) -> Result<SeatStatus, Dropped> {
        self.last_heard = now;
        let status = self.link.receive_packet(now, packet);
        let status = status.map_err(|error| self.reject(now, error, endpoint))?;
        SeatStatus::decode(status).map_err(|error| self.reject(now, error, endpoint))
    }

    /// Goes on over `stream` from the last acknowledgement, and gives up any stream before it.
    pub(super) fn move_to(&mut self, now: Time, stream: StreamId, endpoint: &mut Endpoint) {
        endpoint.release(self.destination);
        self.destination = Destination::Stream(stream);
        (self.validation, self.last_heard) = (None, now);
        self.link.move_to_stream();
        self.send_status(now, endpoint);
    }

    /// Returns the client's next whole record. A record that cannot be read ends the link.
    pub fn poll_record<M: Message + Default>(
        &mut self,
        now: Time,
        endpoint: &mut Endpoint,
    ) -> Result<Option<M>, Dropped> {
        if self.is_ended() {
            return Ok(None);
        }
        match self.link.next_record() {
            Ok(bytes) => {
                let record = bytes.map(|bytes| endpoint.decode(bytes)).transpose();
                record.map_err(|error| self.reject(now, error, endpoint))
            }
            Err(error) => Err(self.reject(now, error, endpoint)),
        }
    }

    /// Sends one tick's share of `log`, up to the offset `until`. The lobby and the snapshot of
    /// `status` go only in the first packet.
    pub fn send(
        &mut self,
        now: Time,
        (log, until): (&Log, u64),
        status: RoomStatus,
        priority: Priority,
        endpoint: &mut Endpoint,
    ) {
        let needs_keep_alive = self.last_heard > self.last_sent + KEEP_ALIVE;
        let is_urgent =
            !status.lobby.is_empty() || !status.snapshot.is_empty() || self.validation.is_some();
        let is_blocked = self.is_ended() || endpoint.is_full(self.destination);
        if is_blocked || !(needs_keep_alive || is_urgent || self.link.has_data_to_send(now, until))
        {
            return;
        }
        let repeated = RoomStatus { newest_frame: status.newest_frame, ..RoomStatus::default() };
        self.send_packet(now, Some((log, until)), status, endpoint);
        let assured =
            if priority == Priority::Live { ASSURED_LIVE_PACKETS } else { ASSURED_PACKETS };
        for sent in 1..MOST_PACKETS {
            let has_more = self.validation.is_none() && self.link.has_backlog(now, until);
            if !has_more || sent >= assured && !endpoint.take_spare(now, priority) {
                break;
            }
            self.send_packet(now, Some((log, until)), repeated.clone(), endpoint);
        }
    }

    /// Tells the client why the link is over: now, and in answer to whatever it sends later.
    pub fn end(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        if !self.is_ended() {
            self.end = Some(end);
            self.send_status(now, endpoint);
        }
    }

    /// Ends the link because its client sent something that breaks the protocol.
    pub fn reject(&mut self, now: Time, error: impl ToString, endpoint: &mut Endpoint) -> Dropped {
        self.end(now, End::new(EndReason::Malformed, error.to_string()), endpoint);
        Dropped::Malformed
    }

    /// Tells the client to resume the link elsewhere: now, and in answer to whatever it sends later.
    pub(super) fn relocate(&mut self, now: Time, to: Relocation, endpoint: &mut Endpoint) {
        self.moved = Some(Box::new(to));
        self.send_status(now, endpoint);
    }

    /// Sends a packet that has nothing of the log.
    pub(super) fn send_status(&mut self, now: Time, endpoint: &mut Endpoint) {
        self.send_packet(now, None, RoomStatus::default(), endpoint);
    }

    fn send_packet(
        &mut self,
        now: Time,
        log: Option<(&Log, u64)>,
        status: RoomStatus,
        endpoint: &mut Endpoint,
    ) {
        let validation = self.validation.as_ref();
        let limit = validation.map_or(DATAGRAM_BYTES, |validation| validation.allowance);
        let status = RoomStatus {
            earlier_inputs: self.earlier_inputs.filter(|_| self.link.acked() == 0),
            moved: self.moved.as_deref().cloned(),
            challenge: validation.map_or(0, |validation| validation.challenge),
            end: self.end.clone(),
            ..status
        };
        self.last_sent = now;
        let size = endpoint.send(self.destination, &status, |status, out| {
            self.link.send(now, Outgoing { log, status, limit }, out);
        });
        if let Some(validation) = &mut self.validation {
            validation.allowance -= size;
        }
        if self.is_ended() {
            endpoint.release(self.destination);
        }
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::{RoomId, SeatAddress, SeatId};

    use super::*;
    use crate::base::entropy::Entropy;

    const KEYS: Keys = Keys { up: [1; 32], down: [2; 32] };

    fn route(port: u16) -> Route {
        Route { peer: ([192, 0, 2, 1], port).into(), local: None }
    }

    #[test]
    fn a_new_address_is_sent_little_until_it_answers_the_challenge() {
        let now = Time::ZERO + Duration::from_secs(10);
        let mut endpoint = Endpoint::new(Entropy::new([0; 32]));
        let mut link = ServerLink::new(now, [0; 32], Destination::Udp(route(1)), Some(&KEYS));
        let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
        let mut client = Link::client(address, Some(&KEYS));
        let mut respond = |link: &mut ServerLink, response, endpoint: &mut Endpoint| {
            let status = &SeatStatus { response, ..SeatStatus::default() }.encode_to_vec();
            let mut datagram = Vec::new();
            client.send(now, Outgoing { log: None, status, limit: usize::MAX }, &mut datagram);
            link.handle_datagram(now, route(2), &mut datagram, endpoint).unwrap();
            datagram.len()
        };

        let received = respond(&mut link, 0, &mut endpoint);
        let mut log = Log::default();
        log.extend(&[0; 10_000], usize::MAX);
        link.send(now, (&log, log.end()), RoomStatus::default(), Priority::Live, &mut endpoint);
        assert!((1..=received * AMPLIFICATION).contains(&endpoint.poll_datagrams().bytes()));
        assert!(!link.is_open(now, KEEP_ALIVE));

        let challenge = link.validation.as_ref().unwrap().challenge;
        respond(&mut link, challenge, &mut endpoint);
        assert!(link.is_open(now, KEEP_ALIVE) && link.sends_to(Destination::Udp(route(2))));
    }

    #[test]
    fn a_full_stream_is_sent_nothing_but_the_end_and_is_then_spent() {
        let (now, stream) = (Time::ZERO, StreamId::default());
        let mut endpoint = Endpoint::new(Entropy::new([0; 32]));
        let mut link = ServerLink::new(now, [0; 32], Destination::Stream(stream), None);
        let mut log = Log::default();
        log.extend(&[0; 100], usize::MAX);
        endpoint.set_stream_full(stream, true);
        link.send(now, (&log, log.end()), RoomStatus::default(), Priority::Live, &mut endpoint);
        link.end(now, End::new(EndReason::Kicked, ""), &mut endpoint);

        let mut packets = 0;
        endpoint.poll_packets(|_, _| packets += 1);
        assert_eq!((packets, link.sent()), (1, 0));
        assert!(endpoint.poll_spent_stream() == Some(stream));
    }
}
