//! The room's end of one link: where its datagrams go, and how many.

use bytes::Bytes;
use prost::Message;
use tickshard_proto::Time;
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::link::handshake::Cookie;
use tickshard_proto::link::{self, Keys, Link, Log, Outgoing};
use tickshard_proto::wire::{End, EndReason, RoomStatus, SeatStatus};

use super::{Dropped, Endpoint, Route};
use crate::timing::{Bucket, Rate};

/// Twice what the client library ever sends, with room for the burst after a stall.
const DATAGRAMS_IN: Rate = Rate { per_s: 250, burst: 1000 };
/// To a seat that is catching up: 216 kB/s, or 37 times the play of ten seats.
const DATAGRAMS_PER_TICK: usize = 8;
/// An unproven address is sent at most this many times what it sent.
const AMPLIFICATION: usize = 3;

/// A new address that has yet to show that it receives.
struct Probation {
    challenge: u64,
    allowance: usize,
}

pub struct SeatLink {
    /// The cookie that opened it.
    pub cookie: Cookie,
    link: Link,
    pub route: Route,
    /// The last route that was proven, to which the seat may return without a challenge.
    proven: Route,
    probation: Option<Probation>,
    datagrams_in: Bucket,
    /// See [`RoomStatus::earlier_inputs`].
    earlier_inputs: u64,
    /// Once set, the link says nothing else.
    end: Option<End>,
}

impl SeatLink {
    /// The handshake has proven `route`.
    pub fn new(keys: &Keys, cookie: Cookie, route: Route, earlier_inputs: u64) -> Self {
        Self {
            cookie,
            link: Link::server(keys),
            route,
            proven: route,
            probation: None,
            datagrams_in: Bucket::default(),
            earlier_inputs,
            end: None,
        }
    }

    pub fn acked(&self) -> u64 {
        self.link.acked()
    }

    pub fn is_ended(&self) -> bool {
        self.end.is_some()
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

        let status = SeatStatus::decode(received.status);
        let status = status.map_err(|error| self.reject(now, error, endpoint))?;
        if received.newest && route != self.route {
            self.route = route;
            self.probation = (route != self.proven).then(|| Probation {
                challenge: u64::from_le_bytes(endpoint.entropy.bytes()).max(1),
                allowance: 0,
            });
        }
        if let Some(probation) = self.probation.as_mut().filter(|_| route == self.route) {
            probation.allowance += size * AMPLIFICATION;
            if status.response == probation.challenge {
                (self.proven, self.probation) = (route, None);
            }
        }
        self.repeat_end(now, endpoint);
        Ok(received.newest.then_some(status))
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

    /// Sends what the seat is owed of `log` up to `until` this tick, and the lobby if there is one.
    pub fn send(
        &mut self,
        now: Time,
        log: &Log,
        until: u64,
        lobby: &[u8],
        endpoint: &mut Endpoint,
    ) {
        if self.link.acked() < log.start() {
            self.end(now, too_far_behind(), endpoint);
        }
        let urgent = !lobby.is_empty() || self.probation.is_some();
        if self.is_ended() || !(urgent || self.link.has_news(now, until)) {
            return;
        }
        self.send_datagram(now, Some((log, until)), lobby, endpoint);
        for _ in 1..DATAGRAMS_PER_TICK {
            if self.probation.is_some() || !self.link.has_backlog(now, until) {
                break;
            }
            self.send_datagram(now, Some((log, until)), &[], endpoint);
        }
    }

    /// Tells the client why it is over: now, and in answer to whatever it sends from now on.
    pub fn end(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        if !self.is_ended() {
            self.end = Some(end);
            self.repeat_end(now, endpoint);
        }
    }

    /// Tells the client again why it is over, if it is.
    pub fn repeat_end(&mut self, now: Time, endpoint: &mut Endpoint) {
        if self.is_ended() {
            self.send_datagram(now, None, &[], endpoint);
        }
    }

    /// Ends the link over something that its client sealed.
    pub fn reject(&mut self, now: Time, error: impl ToString, endpoint: &mut Endpoint) -> Dropped {
        self.end(now, End::new(EndReason::Malformed, error.to_string()), endpoint);
        Dropped::Malformed
    }

    fn send_datagram(
        &mut self,
        now: Time,
        log: Option<(&Log, u64)>,
        lobby: &[u8],
        endpoint: &mut Endpoint,
    ) {
        let status = &RoomStatus {
            earlier_inputs: (self.link.acked() == 0).then_some(self.earlier_inputs),
            lobby: Bytes::copy_from_slice(lobby),
            challenge: self.probation.as_ref().map_or(0, |it| it.challenge),
            end: self.end.clone(),
        }
        .encode_to_vec();
        let limit = self.probation.as_ref().map_or(DATAGRAM_BYTES, |it| it.allowance);
        let sent = endpoint.datagrams.push(self.route, |out| {
            self.link.send(now, Outgoing { log, status, limit }, out);
        });
        if let Some(probation) = &mut self.probation {
            probation.allowance -= sent;
        }
    }
}

pub fn too_far_behind() -> End {
    End::new(EndReason::TooFarBehind, "the room no longer has the frames that this client needs")
}
