//! The room's end of one link: where its packets go, and how many.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::Time;
use tickshard_proto::limits::{DATAGRAM_BYTES, PACKETS_PER_S};
use tickshard_proto::link::handshake::Cookie;
use tickshard_proto::link::{self, Keys, Link, Log, Outgoing};
use tickshard_proto::wire::{End, EndReason, RoomStatus, SeatStatus};

use super::Endpoint;
use super::history::{History, Mark};
use super::past::Past;
use crate::base::stats::Dropped;
use crate::base::timing::{Bucket, Rate};
use crate::net::Route;
use crate::net::stream::StreamId;

/// With room for the burst after a stall. A stream has its own limits.
const DATAGRAMS_IN: Rate = Rate { per_s: PACKETS_PER_S, burst: 1000 };
/// What a link may be sent in a tick whatever the shard's other links need: twice the largest frames
/// for one that plays, and for any other, ten times the play of ten seats.
const PLAYING_DATAGRAMS: usize = 8;
const OTHER_DATAGRAMS: usize = 2;
/// The most in a tick: 14 Mbit/s of the log at 30 Hz, in bursts that a client's socket can hold.
const MOST_DATAGRAMS: usize = 64;
/// A link that is silent for this long keeps no part of the replay.
const DORMANT: Duration = Duration::from_secs(2);
/// A client that is there is sent something this often, so that it can tell that the room is too.
const KEEP_ALIVE: Duration = Duration::from_millis(700);
/// An unproven address is sent at most this many times what it sent.
const AMPLIFICATION: usize = 3;

/// A new address that has yet to show that it receives.
struct Probation {
    challenge: u64,
    allowance: usize,
}

/// Where a link's packets go.
enum Way {
    Udp {
        route: Route,
        /// The last route that was proven, to which the seat may return without a challenge.
        proven: Route,
    },
    /// It may have closed since.
    Stream(StreamId),
}

/// What a link is to be sent in a tick.
#[derive(Clone, Copy)]
pub struct Feed<'a> {
    pub history: &'a History,
    /// How far it may see the log.
    pub until: Mark,
    /// Empty unless the lobby is due.
    pub lobby: &'a [u8],
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Playing,
    Rejoining,
    Watching,
}

pub struct SeatLink {
    /// The cookie that opened it.
    pub cookie: Cookie,
    link: Link,
    way: Way,
    probation: Option<Probation>,
    datagrams_in: Bucket,
    heard: Time,
    last_sent: Time,
    /// See [`RoomStatus::earlier_inputs`].
    pub earlier_inputs: u64,
    /// While it is behind all that the room has in memory.
    past: Option<Box<Past>>,
    /// Once set, the link says nothing else.
    end: Option<End>,
}

impl SeatLink {
    /// The handshake has proven `route`.
    pub fn over_udp(now: Time, keys: &Keys, cookie: Cookie, route: Route) -> Self {
        Self::new(now, Link::server(Some(keys)), cookie, Way::Udp { route, proven: route })
    }

    pub fn on_stream(now: Time, challenge: Cookie, stream: StreamId) -> Self {
        Self::new(now, Link::server(None), challenge, Way::Stream(stream))
    }

    fn new(now: Time, link: Link, cookie: Cookie, way: Way) -> Self {
        Self {
            cookie,
            link,
            way,
            probation: None,
            datagrams_in: Bucket::default(),
            heard: now,
            last_sent: now,
            earlier_inputs: 0,
            past: None,
            end: None,
        }
    }

    /// Goes on over another stream, and gives up the one before.
    pub fn move_to(&mut self, now: Time, stream: StreamId, endpoint: &mut Endpoint) {
        endpoint.spent_streams.extend(self.stream());
        (self.way, self.probation, self.heard) = (Way::Stream(stream), None, now);
        self.link.move_to_stream();
        self.send_datagram(now, None, RoomStatus::default(), endpoint);
    }

    pub fn route(&self) -> Option<Route> {
        if let Way::Udp { route, .. } = self.way { Some(route) } else { None }
    }

    pub fn stream(&self) -> Option<StreamId> {
        if let Way::Stream(stream) = self.way { Some(stream) } else { None }
    }

    pub fn acked(&self) -> u64 {
        self.link.acked()
    }

    /// The offset up to which it has the seat's log, and up to which that has been taken as records.
    pub fn received(&self) -> u64 {
        self.link.received()
    }

    pub fn taken(&self) -> u64 {
        self.link.taken()
    }

    pub fn fetch(&self) {
        std::hint::black_box((self.route().map(|it| it.peer.port()), self.heard, self.is_ended()));
        self.link.fetch();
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

    /// Whether its client is at a proven address, and has been heard from within `span`.
    pub fn is_open(&self, now: Time, span: Duration) -> bool {
        !self.is_ended() && self.probation.is_none() && now - self.heard < span
    }

    /// Takes a sealed datagram, and returns its status if that is the newest.
    pub fn receive(
        &mut self,
        now: Time,
        route: Route,
        datagram: &mut [u8],
        endpoint: &mut Endpoint,
    ) -> Result<Option<SeatStatus>, Dropped> {
        let size = datagram.len();
        // Only authentic datagrams are charged, or a stranger could use up the seat's rate.
        let received = match self
            .link
            .receive(now, datagram, || self.datagrams_in.take(now, DATAGRAMS_IN, 1))
        {
            Err(link::Dropped::Unwanted) => return Err(Dropped::RateLimited),
            Ok(received) => received,
            Err(link::Dropped::Forged) => return Err(Dropped::Forged),
            Err(link::Dropped::Replayed) => return Err(Dropped::Replayed),
            Err(link::Dropped::Malformed(error)) => return Err(self.reject(now, error, endpoint)),
        };

        self.heard = now;
        let status = SeatStatus::decode(received.status);
        let status = status.map_err(|error| self.reject(now, error, endpoint))?;
        if let Way::Udp { route: present, proven } = &mut self.way {
            if received.newest && route != *present {
                *present = route;
                self.probation = (route != *proven).then(|| Probation {
                    challenge: u64::from_le_bytes(endpoint.entropy.bytes()).max(1),
                    allowance: 0,
                });
            }
            if let Some(probation) = self.probation.as_mut().filter(|_| route == *present) {
                probation.allowance += size * AMPLIFICATION;
                if status.response == probation.challenge {
                    (*proven, self.probation) = (route, None);
                }
            }
        }
        self.repeat_end(now, endpoint);
        Ok(received.newest.then_some(status))
    }

    /// Takes a packet from its stream, and returns its status.
    pub fn receive_packet(
        &mut self,
        now: Time,
        packet: &[u8],
        endpoint: &mut Endpoint,
    ) -> Result<SeatStatus, Dropped> {
        self.heard = now;
        let status =
            self.link.receive_packet(now, packet).map_err(|it| self.reject(now, it, endpoint))?;
        SeatStatus::decode(status).map_err(|error| self.reject(now, error, endpoint))
    }

    /// The seat's next whole record. One that cannot be read ends the link.
    pub fn next_record<M: Message + Default>(
        &mut self,
        now: Time,
        endpoint: &mut Endpoint,
    ) -> Result<Option<M>, Dropped> {
        if self.is_ended() {
            return Ok(None);
        }
        let bytes = self.link.next_record().map_err(|error| self.reject(now, error, endpoint))?;
        bytes.map(M::decode).transpose().map_err(|error| self.reject(now, error, endpoint))
    }

    /// Sends this tick's part of a room's history, as fast as the path takes it.
    pub fn send(&mut self, now: Time, feed: Feed<'_>, endpoint: &mut Endpoint) {
        let Feed { history, until, lobby, role } = feed;
        let acked = self.link.acked();
        if let Some(end) = history.lacks(acked) {
            self.end(now, end, endpoint);
        }
        if self.is_ended() {
            return;
        }
        let mut past = self.past.take().filter(|_| acked < history.log.start());
        if acked < history.log.start() {
            if now - self.heard > DORMANT {
                return;
            }
            let past = past.get_or_insert_with(|| Box::new(Past::new(acked)));
            past.turn_page(acked, self.link.sent(), history, endpoint);
        }
        let log = past.as_ref().map_or(&history.log, |past| &past.log);
        let end = until.offset.min(log.end());
        let far_behind = until.offset > self.link.sent() + DATAGRAM_BYTES as u64;
        let status = RoomStatus {
            lobby: Bytes::copy_from_slice(lobby),
            newest_frame: if far_behind { until.frames } else { 0 },
            ..RoomStatus::default()
        };
        self.send_log(now, (log, end), status, role, endpoint);
        self.past = past;
    }

    /// Sends what is due of a log up to an offset. The lobby and the snapshot go only in the first datagram.
    pub fn send_log(
        &mut self,
        now: Time,
        log: (&Log, u64),
        status: RoomStatus,
        role: Role,
        endpoint: &mut Endpoint,
    ) {
        let is_idle = self.heard > self.last_sent + KEEP_ALIVE;
        let urgent =
            !status.lobby.is_empty() || !status.snapshot.is_empty() || self.probation.is_some();
        let is_full = self.stream().is_some_and(|it| endpoint.full_streams.contains(&it));
        if self.is_ended() || is_full || !(is_idle || urgent || self.link.has_news(now, log.1)) {
            return;
        }
        let rest = RoomStatus { newest_frame: status.newest_frame, ..RoomStatus::default() };
        self.send_datagram(now, Some(log), status, endpoint);
        let assured = if role == Role::Playing { PLAYING_DATAGRAMS } else { OTHER_DATAGRAMS };
        for sent in 1..MOST_DATAGRAMS {
            let more = self.probation.is_none() && self.link.has_backlog(now, log.1);
            if !more || sent >= assured && !endpoint.spare_datagram(now, role) {
                break;
            }
            self.send_datagram(now, Some(log), rest.clone(), endpoint);
        }
    }

    /// Takes a page of the replay, if it is the one that this link is waiting for.
    pub fn take_page(&mut self, offset: u64, page: &[u8]) {
        if let Some(past) = &mut self.past {
            past.take(offset, page);
        }
    }

    /// Tells the client why it is over: now, and in answer to whatever it sends from now on.
    pub fn end(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        if !self.is_ended() {
            (self.end, self.past) = (Some(end), None);
            self.repeat_end(now, endpoint);
        }
    }

    /// Tells the client again why it is over, if it is.
    pub fn repeat_end(&mut self, now: Time, endpoint: &mut Endpoint) {
        if self.is_ended() {
            self.send_datagram(now, None, RoomStatus::default(), endpoint);
        }
    }

    /// Ends the link over something that its client sent.
    pub fn reject(&mut self, now: Time, error: impl ToString, endpoint: &mut Endpoint) -> Dropped {
        self.end(now, End::new(EndReason::Malformed, error.to_string()), endpoint);
        Dropped::Malformed
    }

    fn send_datagram(
        &mut self,
        now: Time,
        log: Option<(&Log, u64)>,
        status: RoomStatus,
        endpoint: &mut Endpoint,
    ) {
        let status = RoomStatus {
            earlier_inputs: (self.link.acked() == 0).then_some(self.earlier_inputs),
            challenge: self.probation.as_ref().map_or(0, |it| it.challenge),
            end: self.end.clone(),
            ..status
        };
        endpoint.status.clear();
        status.encode(&mut endpoint.status).expect("a Vec grows as needed");
        let status = &endpoint.status;
        self.last_sent = now;
        let limit = self.probation.as_ref().map_or(DATAGRAM_BYTES, |it| it.allowance);
        let write =
            |out: &mut Vec<u8>| _ = self.link.send(now, Outgoing { log, status, limit }, out);
        let sent = match self.way {
            Way::Udp { route, .. } => endpoint.datagrams.push(route, write),
            Way::Stream(stream) => {
                endpoint.spent_streams.extend(self.end.as_ref().map(|_| stream));
                endpoint.packets.push(stream, write)
            }
        };
        if let Some(probation) = &mut self.probation {
            probation.allowance -= sent;
        }
    }
}
