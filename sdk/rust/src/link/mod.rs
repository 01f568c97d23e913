//! The client's end of a link: the handshake, when to send, and when to give up.

mod carried;
mod joining;
mod stream;

use std::time::Duration;

use prost::Message;
use prost::bytes::Bytes;
use tickshard_proto::limits::{DATAGRAM_BYTES, GAME_VERSION_BYTES};
use tickshard_proto::link::{Dropped, Kind, Link, Log, Outgoing};
use tickshard_proto::wire::{self, End, EndReason, client_message, seat_record};
use tickshard_proto::{Malformed, SeatToken};

use crate::{Error, Time, at_most};
use joining::Joining;
pub use stream::SecondStream;
use stream::State;

/// Records go out at once, but those that keep coming faster than this share datagrams.
const SPACING: Duration = Duration::from_millis(8);
const BURST: u32 = 3;
/// A little over a tick, so that a game that sends an input every tick sends nothing else.
const ACK_DELAY: Duration = Duration::from_millis(40);
const KEEP_ALIVE: Duration = Duration::from_millis(200);
/// Twice what takes a seat offline by default, so that it can come back from that.
const SILENCE: Duration = Duration::from_secs(120);
/// Records fail with [`Error::Backlog`] while the room has yet to acknowledge this much.
const BACKLOG_BYTES: u64 = 64 * 1024;

const STATUS_BYTES: usize = 64;

/// How a link is doing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Signal {
    /// Since the room was last heard. A room that is in reach is heard at least once a second.
    pub silence: Duration,
    /// Smoothed, and with the wait for the room's next tick.
    pub round_trip: Duration,
    /// It goes over a stream, and not UDP.
    pub on_stream: bool,
}

pub(crate) struct RoomLink {
    pub token: SeatToken,
    /// Sent with every datagram.
    pub status: wire::SeatStatus,
    /// The room is waiting for it, so it goes as soon as an acknowledgement would.
    pub owes_status: bool,
    /// See [`wire::RoomStatus::earlier_inputs`]. It is known before the first record is.
    pub earlier_inputs: u64,
    /// Once set, nothing more is sent or received.
    pub end: Option<End>,
    pub stream: SecondStream,
    game_version: String,
    /// The cookie or challenge that opened it, by which a new stream goes on with it.
    name: Bytes,
    /// Present until the room's first packet.
    joining: Option<Joining>,
    link: Option<Link>,
    log: Log,
    heard: Time,
    /// How many datagrams or packets have been sent since.
    unanswered: u32,
    last_sent: Time,
    /// When the datagrams so far would all have gone, had they been evenly spaced.
    paced_until: Time,
}

impl RoomLink {
    pub fn new(
        now: Time,
        token: &str,
        game_version: &str,
        random: [u8; 16],
    ) -> Result<Self, Error> {
        at_most("a game version's size in bytes", game_version.len(), GAME_VERSION_BYTES)?;
        let token: SeatToken = token.parse().or(Err(Error::BadToken))?;
        Ok(Self {
            status: wire::SeatStatus::default(),
            owes_status: false,
            earlier_inputs: 0,
            end: None,
            stream: SecondStream::new(now),
            game_version: game_version.into(),
            name: Bytes::new(),
            joining: Some(Joining::new(now, &token, random)),
            link: None,
            log: Log::default(),
            heard: now,
            unanswered: 0,
            last_sent: now,
            paced_until: now,
            token,
        })
    }

    pub fn signal(&self, now: Time) -> Signal {
        let round_trip = self.link.as_ref().map_or(Duration::ZERO, Link::round_trip);
        Signal { silence: now - self.heard, round_trip, on_stream: self.stream.is_chosen }
    }

    pub fn append(&mut self, body: seat_record::Body) -> Result<(), Error> {
        // There is only one of each of these, and nothing could make up for it.
        let last = matches!(body, seat_record::Body::Report(_) | seat_record::Body::Leave(_));
        if self.log.end() - self.log.start() >= BACKLOG_BYTES * if last { 2 } else { 1 } {
            return Err(Error::Backlog);
        }
        self.log.append(&wire::SeatRecord { body: Some(body) }, usize::MAX);
        Ok(())
    }

    /// Takes a datagram, and returns the room's status if that is the newest.
    pub fn receive(&mut self, now: Time, datagram: &mut [u8]) -> Option<wire::RoomStatus> {
        if self.end.is_some() || self.stream.is_chosen {
            return None;
        }
        if Kind::of(datagram) != Some(Kind::Sealed) {
            let (link, cookie) = self.joining.as_mut()?.receive(now, datagram)?;
            (self.link, self.name) = (Some(link), Bytes::copy_from_slice(&cookie));
            return None;
        }
        let received = match self.link.as_mut()?.receive(now, datagram, || true) {
            Ok(received) => received,
            Err(Dropped::Malformed(error)) => {
                self.fail(error);
                return None;
            }
            Err(_) => return None,
        };
        let status = self.hear(now, received.status).filter(|_| received.newest)?;
        self.status.response = status.challenge;
        Some(status)
    }

    /// The link has taken a packet with this status.
    fn hear(&mut self, now: Time, status: &[u8]) -> Option<wire::RoomStatus> {
        self.log.forget(self.link.as_ref()?.acked());
        (self.heard, self.unanswered) = (now, 0);
        let mut status = wire::RoomStatus::decode(status)
            .inspect_err(|_| self.fail(Malformed("status")))
            .ok()?;
        if self.joining.take().is_some() {
            self.earlier_inputs = status.earlier_inputs();
        }
        self.end = status.end.take();
        Some(status)
    }

    /// The next whole record of the room's log.
    pub fn next_record(&mut self) -> Result<Option<Bytes>, Malformed> {
        self.link.as_mut().map_or(Ok(None), |link| link.next_record().or(Err(Malformed("length"))))
    }

    /// Ends it from this side, and reads no more of the log.
    pub fn give_up(&mut self, end: End) {
        (self.end, self.link) = (Some(end), None);
    }

    pub fn fail(&mut self, error: Malformed) {
        self.give_up(malformed(error));
    }

    /// Appends the next datagram to send, or returns false. On a stream it queues all that is due there.
    pub fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        if self.end.is_none() {
            self.end = self.failure(now);
        }
        self.tend_stream(now);
        if !self.stream.is_chosen {
            return self.next_packet(now, datagram);
        }
        // What a full socket holds back would be stale by the time that it left.
        let is_free = matches!(self.stream.state, State::Carrying)
            && self.stream.outgoing().len() < DATAGRAM_BYTES;
        while is_free && self.next_packet(now, datagram) {
            self.stream.put(client_message::Body::Packet(Bytes::copy_from_slice(datagram)));
            datagram.clear();
        }
        false
    }

    fn next_packet(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        let link = match (&self.end, &mut self.joining, &mut self.link) {
            (None, Some(joining), _) => {
                let sends = joining.transmit(now, &self.game_version, datagram);
                self.unanswered += u32::from(sends);
                return sends;
            }
            (None, None, Some(link)) => link,
            _ => return false,
        };
        let (until, idle) = (self.log.end(), now - self.last_sent);
        let urgent = self.status.response != 0 || link.has_backlog(now, until);
        let due = idle >= KEEP_ALIVE
            || idle >= ACK_DELAY && (self.owes_status || link.has_news(now, until))
            || urgent && self.paced_until - now < SPACING * BURST;
        if !due {
            return false;
        }
        let mut buffer = [0; STATUS_BYTES];
        self.status.encode(&mut &mut buffer[..]).expect("a status is a few numbers");
        let status = &buffer[..self.status.encoded_len()];
        (self.last_sent, self.status.response, self.owes_status) = (now, 0, false);
        self.unanswered += 1;
        self.paced_until = self.paced_until.max(now) + SPACING;
        let log = Some((&self.log, until));
        link.send(now, Outgoing { log, status, limit: DATAGRAM_BYTES }, datagram)
    }

    fn failure(&self, now: Time) -> Option<End> {
        let mut end = match &self.joining {
            Some(joining) => joining.failure(now),
            None => (now - self.heard > SILENCE)
                .then(|| End::new(EndReason::TimedOut, "nothing came from the room for 120 s")),
        }?;
        if end.reason() == EndReason::TimedOut && !self.stream.failure.is_empty() {
            end.detail =
                format!("{}; the last stream to it failed: {}", end.detail, self.stream.failure);
        }
        Some(end)
    }
}

pub(crate) fn malformed(error: Malformed) -> End {
    End::new(EndReason::Malformed, format!("from the server: {error}"))
}
