//! The client's end of a link to a room. It runs the handshake, decides when to send, moves the
//! link to a stream when UDP fails, and gives up when the room stays silent.

mod fallback;
mod handshake;

use std::time::Duration;

use prost::Message;
use prost::bytes::{Bytes, BytesMut};
use tickshard_proto::limits::{DATAGRAM_BYTES, GAME_VERSION_BYTES};
use tickshard_proto::link::handshake::Signer;
use tickshard_proto::link::{Dropped, Kind, Link, Log, Outgoing};
use tickshard_proto::wire::{self, End, EndReason, client_message, seat_record};
use tickshard_proto::{Malformed, REVISION, SeatToken};

use crate::{Error, Time, at_most};
pub use fallback::SecondStream;
use handshake::Handshake;

/// Records go out at once, in bursts of up to three datagrams. Records that keep coming faster than
/// this share datagrams.
const PACING_INTERVAL: Duration = Duration::from_millis(8);
const PACING_BURST: u32 = 3;
/// An acknowledgement waits a little over a tick for a record to ride with. So a game that sends an
/// input every tick sends no other datagrams.
const ACK_DELAY: Duration = Duration::from_millis(40);
const KEEP_ALIVE: Duration = Duration::from_millis(200);
/// The link ends after this much silence. By default a room takes a seat offline after half as
/// long, and the client must still be there to come back from that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Records fail with [`Error::Backlog`] while the room has yet to acknowledge this much.
const MAX_BACKLOG_BYTES: u64 = 64 * 1024;
const MAX_STATUS_BYTES: usize = 64;

/// A stream is opened once this many hellos have gone unanswered for `UDP_GRACE`.
const FALLBACK_HELLOS: u32 = 5;
/// How long UDP has to answer a first hello. An established link gives it as long again after a
/// stream has reached the server, since that may only show that the whole network is back.
const UDP_GRACE: Duration = Duration::from_secs(1);
/// During the handshake, UDP gets time for one more hello, to the address that the stream reached.
const LAST_HELLO_GRACE: Duration = Duration::from_millis(150);
/// An established link opens a stream after this much silence and this many unanswered datagrams.
/// A reachable room answers every second, but only if it is asked, and a game that has not been
/// polling has asked nothing.
const FALLBACK_SILENCE: Duration = Duration::from_secs(5);
const FALLBACK_UNANSWERED: u32 = 15;

/// The quality of a link.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Signal {
    /// The time since the room was last heard. A reachable room is heard at least once a second.
    pub silence: Duration,
    /// The smoothed round trip, which includes the wait for the room's next tick.
    pub round_trip: Duration,
    /// Whether the link goes over a stream instead of UDP.
    pub on_stream: bool,
}

pub(crate) struct RoomLink {
    pub token: SeatToken,
    /// The owner keeps this up to date, and it is sent with every datagram.
    pub status: wire::SeatStatus,
    /// The owner sets this when the room waits for the status. It then goes out as soon as an
    /// acknowledgement would.
    pub owes_status: bool,
    pub stream: SecondStream,
    earlier_inputs: u64,
    end: Option<End>,
    game_version: String,
    /// The cookie or challenge that opened the link. A new stream names it to continue the link.
    link_id: Bytes,
    /// The handshake lasts until the room's first packet, over UDP or on a stream.
    handshake: Option<Handshake>,
    /// The link exists from the moment that it has keys or a stream, and so before the handshake
    /// is over.
    link: Option<Link>,
    log: Log,
    /// The room's records borrow this memory, so that few of them need an allocation.
    records: BytesMut,
    last_heard: Time,
    /// How many datagrams or packets have been sent since `last_heard`.
    unanswered: u32,
    last_sent: Time,
    /// When the datagrams so far would all have been sent, at one every `PACING_INTERVAL`.
    paced_until: Time,
}

impl RoomLink {
    pub fn new(now: Time, token: &str, version: &str, random: [u8; 16]) -> Result<Self, Error> {
        at_most("a game version's size in bytes", version.len(), GAME_VERSION_BYTES)?;
        let token: SeatToken = token.parse().or(Err(Error::BadToken))?;
        Ok(Self {
            status: wire::SeatStatus::default(),
            owes_status: false,
            stream: SecondStream::default(),
            earlier_inputs: 0,
            end: None,
            game_version: version.into(),
            link_id: Bytes::new(),
            handshake: Some(Handshake::new(now, &token, random)),
            link: None,
            log: Log::default(),
            records: BytesMut::with_capacity(4 * DATAGRAM_BYTES),
            last_heard: now,
            unanswered: 0,
            last_sent: now,
            paced_until: now,
            token,
        })
    }

    /// How many inputs or commands the room took from this seat over earlier links. The room's
    /// first packet tells it, so it is known before any record is.
    pub fn earlier_inputs(&self) -> u64 {
        self.earlier_inputs
    }

    /// Why the link has ended, if it has. It then sends and receives nothing more.
    pub fn end(&self) -> Option<&End> {
        self.end.as_ref()
    }

    pub fn signal(&self, now: Time) -> Signal {
        let round_trip = self.link.as_ref().map_or(Duration::ZERO, Link::round_trip);
        Signal { silence: now - self.last_heard, round_trip, on_stream: self.stream.is_chosen() }
    }

    /// Appends a record to the seat's log.
    pub fn append(&mut self, body: seat_record::Body) -> Result<(), Error> {
        // A report or a leave is sent only once, so it gets through a backlog that refuses inputs.
        let is_final = matches!(body, seat_record::Body::Report(_) | seat_record::Body::Leave(_));
        if self.log.end() - self.log.start() >= MAX_BACKLOG_BYTES * if is_final { 2 } else { 1 } {
            return Err(Error::Backlog);
        }
        self.log.append(&wire::SeatRecord { body: Some(body) }, usize::MAX);
        Ok(())
    }

    /// Takes a datagram. Returns the room's status in it, unless a newer datagram has come before.
    pub fn receive(&mut self, now: Time, datagram: &mut [u8]) -> Option<wire::RoomStatus> {
        if self.end.is_some() || self.stream.is_chosen() {
            return None;
        }
        if Kind::of(datagram) != Some(Kind::Sealed) {
            let (link, cookie) = self.handshake.as_mut()?.receive(now, datagram)?;
            (self.link, self.link_id) = (Some(link), Bytes::copy_from_slice(&cookie));
            return None;
        }
        let received = self.link.as_mut()?.receive(now, datagram, || true);
        if let Err(Dropped::Malformed(error)) = received {
            self.fail(error);
        }
        let received = received.ok()?;
        let status = self.on_packet(now, received.status).filter(|_| received.newest)?;
        // The room challenges a new address, and limits what it sends there until this echoes it.
        self.status.response = status.challenge;
        Some(status)
    }

    /// Takes bytes of the fallback stream, and returns the room's statuses in them.
    pub fn receive_stream(&mut self, now: Time, bytes: &[u8]) -> Vec<wire::RoomStatus> {
        let mut statuses = Vec::new();
        self.stream.receive(bytes);
        match self.read_stream(now, &mut statuses) {
            Ok(()) => {}
            // A proxy may have answered in the server's place, and UDP may still work.
            Err(end) if !self.stream.is_chosen() => self.stream.disconnected(now, &end.detail),
            Err(end) => _ = self.end.get_or_insert(end),
        }
        self.update_stream(now);
        statuses
    }

    /// Takes the next whole record of the room's log.
    pub fn next_record(&mut self) -> Result<Option<Bytes>, Malformed> {
        let Some(link) = &mut self.link else { return Ok(None) };
        Ok(link.next_record().or(Err(Malformed("length")))?.map(|record| {
            self.records.extend_from_slice(record);
            self.records.split().freeze()
        }))
    }

    /// Ends the link from this side, and discards the unread rest of the room's log.
    pub fn abort(&mut self, end: End) {
        (self.end, self.link) = (Some(end), None);
    }

    /// Aborts the link because the server has broken the protocol.
    pub fn fail(&mut self, error: Malformed) {
        self.abort(malformed(error));
    }

    /// Appends the next datagram to send, or returns false if none is due. A link on a stream
    /// queues its packets on that stream instead, and always returns false.
    pub fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        if self.end.is_none() {
            self.end = self.failure(now);
        }
        self.update_stream(now);
        if !self.stream.is_chosen() {
            return self.next_packet(now, datagram);
        }
        let is_writable = self.stream.is_writable();
        while is_writable && self.next_packet(now, datagram) {
            self.stream.put(client_message::Body::Packet(Bytes::copy_from_slice(datagram)));
            datagram.clear();
        }
        false
    }

    fn read_stream(&mut self, now: Time, statuses: &mut Vec<wire::RoomStatus>) -> Result<(), End> {
        while let Some(batch) = self.stream.next_batch().map_err(malformed)? {
            for body in batch.messages.into_iter().filter_map(|message| message.body) {
                if self.end.is_none()
                    && let Some(packet) = self.stream.handle(now, body)?
                {
                    let link = self.link.as_mut().ok_or_else(|| malformed(Malformed("packet")))?;
                    let status = link.receive_packet(now, &packet).map_err(malformed)?;
                    statuses.extend(self.on_packet(now, status));
                }
            }
        }
        Ok(())
    }

    /// Notes that the link has accepted a packet, and decodes the packet's status.
    fn on_packet(&mut self, now: Time, status: &[u8]) -> Option<wire::RoomStatus> {
        self.log.forget(self.link.as_ref()?.acked());
        (self.last_heard, self.unanswered) = (now, 0);
        let status = wire::RoomStatus::decode(status);
        let mut status = status.inspect_err(|_| self.fail(Malformed("status"))).ok()?;
        if self.handshake.take().is_some() {
            self.earlier_inputs = status.earlier_inputs();
        }
        self.end = status.end.take();
        Some(status)
    }

    /// Opens or closes the fallback stream as needed, and moves the link to it when that is due.
    fn update_stream(&mut self, now: Time) {
        if self.end.is_some() {
            return self.stream.close_until(now);
        }
        let silence = now - self.last_heard;
        let is_silent = if self.handshake.as_ref().is_some_and(Handshake::is_unanswered) {
            silence >= UDP_GRACE && self.unanswered >= FALLBACK_HELLOS
        } else {
            silence > FALLBACK_SILENCE && self.unanswered >= FALLBACK_UNANSWERED
        };
        self.stream.update(now, is_silent);
        let udp_grace = if self.handshake.is_some() { LAST_HELLO_GRACE } else { UDP_GRACE };
        let Some(challenge) = self.stream.take_challenge(now, udp_grace) else { return };

        let address = self.token.address;
        let mut proof = wire::SeatProof {
            revision: REVISION.into(),
            shard: address.shard.into(),
            room: address.room.0,
            seat: address.seat.0.into(),
            game_version: self.game_version.clone(),
            link: Bytes::new(),
            mac: Signer::new(&self.token.secret).prove(&challenge).into(),
        };
        if let Some(link) = self.link.as_mut().filter(|_| self.handshake.is_none()) {
            link.move_to_stream();
            proof.link = self.link_id.clone();
        } else {
            // The room has never been heard, so the proof names no link and opens a new one.
            (self.link, self.link_id) = (Some(Link::client(address, None)), challenge);
        }
        self.stream.put(client_message::Body::Proof(proof));
    }

    fn next_packet(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        let link = match (&self.end, &mut self.handshake, &mut self.link) {
            (None, Some(handshake), _) => {
                let is_sent = handshake.transmit(now, &self.game_version, datagram);
                self.unanswered += u32::from(is_sent);
                return is_sent;
            }
            (None, None, Some(link)) => link,
            _ => return false,
        };
        let (until, idle) = (self.log.end(), now - self.last_sent);
        let is_urgent = self.status.response != 0 || link.has_backlog(now, until);
        let is_due = idle >= KEEP_ALIVE
            || idle >= ACK_DELAY && (self.owes_status || link.has_data_to_send(now, until))
            || is_urgent && self.paced_until - now < PACING_INTERVAL * PACING_BURST;
        if !is_due {
            return false;
        }
        let mut buffer = [0; MAX_STATUS_BYTES];
        self.status.encode(&mut &mut buffer[..]).expect("a status is a few numbers");
        let status = &buffer[..self.status.encoded_len()];
        (self.last_sent, self.status.response, self.owes_status) = (now, 0, false);
        self.unanswered += 1;
        self.paced_until = self.paced_until.max(now) + PACING_INTERVAL;
        let log = Some((&self.log, until));
        link.send(now, Outgoing { log, status, limit: DATAGRAM_BYTES }, datagram)
    }

    /// Why the link should end now, if the handshake has failed or the room has stayed silent.
    fn failure(&self, now: Time) -> Option<End> {
        let mut end = match &self.handshake {
            Some(handshake) => handshake.failure(now),
            None => (now - self.last_heard > IDLE_TIMEOUT)
                .then(|| End::new(EndReason::TimedOut, "nothing came from the room for 120 s")),
        }?;
        let stream_failure = self.stream.last_failure();
        if end.reason() == EndReason::TimedOut && !stream_failure.is_empty() {
            end.detail += &format!("; the last stream to it failed: {stream_failure}");
        }
        Some(end)
    }
}

pub(crate) fn malformed(error: Malformed) -> End {
    End::new(EndReason::Malformed, format!("from the server: {error}"))
}
