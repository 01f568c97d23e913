//! The client's end of a link to a room. It runs the handshake, decides when to send, moves the
//! link to a stream when UDP fails, and gives up when the room stays silent.
//!
//! A link that is lost, because its stream broke or its room was rebuilt, is resumed: a new handshake
//! gives it new keys, and each end sends what the other lacks.

mod fallback;
mod handshake;
mod hosts;
mod seat_log;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use prost::bytes::{Bytes, BytesMut};
use tickshard_proto::limits::{DATAGRAM_BYTES, GAME_VERSION_BYTES};
use tickshard_proto::link::handshake::{Trailer, client_id, read_reset};
use tickshard_proto::link::{Dropped, Keys, Kind, Link, Outgoing};
use tickshard_proto::wire::{self, End, EndReason, client_message, seat_record, server_message};
use tickshard_proto::{Malformed, SeatToken};

use crate::{Error, Time, at_most};
pub use fallback::SecondStream;
use handshake::{Answer, Handshake};
use hosts::Hosts;
use seat_log::SeatLog;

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
/// A reset counts if it answers one of this many latest datagrams.
const TRAILERS: usize = 32;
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

/// Whose log a room sends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogScope {
    /// There is one for the room, and a resumed link goes on where the last one stopped.
    Room,
    /// Each link has its own, from offset 0.
    Link,
}

pub(crate) struct RoomLink {
    pub hosts: Hosts,
    /// The owner keeps this up to date, and it is sent with every datagram.
    pub status: wire::SeatStatus,
    /// The owner sets this when the room waits for the status. It then goes out as soon as an
    /// acknowledgement would.
    pub owes_status: bool,
    pub stream: SecondStream,
    /// How many times the link has been resumed.
    pub resumes: u32,
    earlier_inputs: u64,
    end: Option<End>,
    game_version: String,
    scope: LogScope,
    /// The cookie or challenge of the first link gives this, and a resume names it.
    client: u64,
    handshake: Handshake,
    /// A handshake lasts until the room's first packet, over UDP or on a stream.
    is_established: bool,
    /// The link exists from the moment that it has keys or a stream, and so before the handshake
    /// is over.
    link: Option<Link>,
    log: SeatLog,
    /// The records that came over earlier links, and that the owner has yet to take.
    unread: VecDeque<Bytes>,
    trailers: VecDeque<Trailer>,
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
    pub fn new(
        now: Time,
        token: &str,
        version: &str,
        random: [u8; 16],
        scope: LogScope,
    ) -> Result<Self, Error> {
        at_most("a game version's size in bytes", version.len(), GAME_VERSION_BYTES)?;
        let token: SeatToken = token.parse().or(Err(Error::BadToken))?;
        Ok(Self {
            status: wire::SeatStatus::default(),
            owes_status: false,
            stream: SecondStream::default(),
            resumes: 0,
            earlier_inputs: 0,
            end: None,
            game_version: version.into(),
            scope,
            client: 0,
            handshake: Handshake::new(now, &token.secret, random),
            is_established: false,
            link: None,
            log: SeatLog::default(),
            unread: VecDeque::new(),
            trailers: VecDeque::with_capacity(TRAILERS),
            records: BytesMut::with_capacity(4 * DATAGRAM_BYTES),
            last_heard: now,
            unanswered: 0,
            last_sent: now,
            paced_until: now,
            hosts: Hosts::new(token),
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
        self.log.append(body)
    }

    /// The room's log has the first `count` of this client's inputs or commands.
    pub fn settle(&mut self, count: u64) {
        self.log.settle(count);
    }

    /// Takes a datagram. Returns the room's status in it, unless a newer datagram has come before.
    pub fn receive(&mut self, now: Time, datagram: &mut [u8]) -> Option<wire::RoomStatus> {
        if self.end.is_some() || self.stream.is_chosen() {
            return None;
        }
        if Kind::of(datagram) != Some(Kind::Sealed) {
            self.receive_unsealed(now, datagram);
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
        if let Some(record) = self.unread.pop_front() {
            return Ok(Some(record));
        }
        let Some(link) = &mut self.link else { return Ok(None) };
        Ok(link.next_record().or(Err(Malformed("length")))?.map(|record| {
            self.records.extend_from_slice(record);
            self.records.split().freeze()
        }))
    }

    /// Ends the link from this side, and discards the unread rest of the room's log.
    pub fn abort(&mut self, end: End) {
        (self.end, self.link, self.unread) = (Some(end), None, VecDeque::new());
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
            let is_sent = self.next_packet(now, datagram);
            if let Some(trailer) = datagram.last_chunk().filter(|_| is_sent) {
                self.trailers.truncate(TRAILERS - 1);
                self.trailers.push_front(*trailer);
            }
            return is_sent;
        }
        let is_writable = self.stream.is_writable();
        while is_writable && self.next_packet(now, datagram) {
            self.stream.put(client_message::Body::Packet(Bytes::copy_from_slice(datagram)));
            datagram.clear();
        }
        false
    }

    fn receive_unsealed(&mut self, now: Time, datagram: &[u8]) {
        if read_reset(datagram).is_some_and(|trailer| self.trailers.contains(&trailer)) {
            // The server is there, so UDP needs no stream to replace it.
            self.unanswered = 0;
            return self.relink(now);
        }
        match (!self.is_established).then(|| self.handshake.receive(now, datagram)).flatten() {
            Some(Answer::Cookie(cookie, keys)) => self.open_link(&cookie, Some(&keys)),
            Some(Answer::Redirect(relocation)) => self.relocate(now, relocation),
            None => {}
        }
    }

    fn relocate(&mut self, now: Time, relocation: wire::Relocation) {
        self.hosts.relocate(relocation);
        self.stream.close_until(now);
        self.relink(now);
    }

    /// Gives the present link up, and begins a handshake. It resumes that link if that was established.
    fn relink(&mut self, now: Time) {
        let link = self.link.take().filter(|_| std::mem::take(&mut self.is_established));
        if let Some(mut link) = link {
            while let Ok(Some(record)) = link.next_record() {
                self.unread.push_back(Bytes::copy_from_slice(record));
            }
            self.log.restart();
            self.handshake.resume = Some(wire::LinkResume {
                client: self.client,
                received: link.taken(),
                first_input: self.earlier_inputs + self.log.settled(),
            });
        }
        self.handshake.restart(now);
        self.trailers.clear();
    }

    /// An arena's client may take a snapshot of its last link after that has been given up.
    fn update_resume(&mut self) {
        if let Some(resume) =
            self.handshake.resume.as_mut().filter(|_| self.scope == LogScope::Link)
        {
            resume.received = self.status.frames_run.into();
        }
    }

    fn open_link(&mut self, cookie: &[u8], keys: Option<&Keys>) {
        let link = self.link.insert(Link::client(self.hosts.address, keys));
        match &self.handshake.resume {
            Some(resume) if self.scope == LogScope::Room => link.receive_from(resume.received),
            Some(_) => {}
            None => self.client = client_id(cookie),
        }
    }

    fn read_stream(&mut self, now: Time, statuses: &mut Vec<wire::RoomStatus>) -> Result<(), End> {
        while let Some(batch) = self.stream.next_batch().map_err(malformed)? {
            for body in batch.messages.into_iter().filter_map(|message| message.body) {
                if let server_message::Body::Relocation(relocation) = body {
                    self.relocate(now, relocation);
                } else if self.end.is_none()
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
        self.log.acknowledge(self.link.as_ref()?.acked());
        (self.last_heard, self.unanswered) = (now, 0);
        let status = wire::RoomStatus::decode(status);
        let mut status = status.inspect_err(|_| self.fail(Malformed("status"))).ok()?;
        let is_first = !std::mem::replace(&mut self.is_established, true);
        if is_first && self.handshake.resume.is_none() {
            self.earlier_inputs = status.earlier_inputs();
        } else if is_first {
            self.resumes += 1;
            self.owes_status = true;
        }
        self.end = status.end.take();
        if let Some(relocation) = status.moved.take() {
            self.relocate(now, relocation);
        }
        Some(status)
    }

    /// Opens or closes the fallback stream as needed, and moves the link to it when that is due.
    fn update_stream(&mut self, now: Time) {
        if self.end.is_some() {
            return self.stream.close_until(now);
        }
        let silence = now - self.last_heard;
        let is_joining = !self.is_established && self.handshake.resume.is_none();
        let is_silent = if is_joining && self.handshake.is_unanswered() {
            silence >= UDP_GRACE && self.unanswered >= FALLBACK_HELLOS
        } else {
            silence > FALLBACK_SILENCE && self.unanswered >= FALLBACK_UNANSWERED
        };
        self.stream.update(now, is_silent);
        if self.stream.take_unreachable() {
            self.hosts.try_next();
        }
        let udp_grace = if is_joining { LAST_HELLO_GRACE } else { UDP_GRACE };
        let Some(challenge) = self.stream.take_challenge(now, udp_grace) else { return };
        self.relink(now);
        self.update_resume();
        self.open_link(&challenge, None);
        let address = self.hosts.address;
        self.stream.put(client_message::Body::Proof(wire::SeatProof {
            revision: self.hosts.revision().into(),
            shard: address.shard.into(),
            room: address.room.0,
            seat: address.seat.0.into(),
            game_version: self.game_version.clone(),
            link: Bytes::new(),
            mac: self.handshake.prove(&challenge).into(),
            resume: self.handshake.resume,
        }));
    }

    fn next_packet(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        if self.end.is_none() && !self.is_established {
            self.update_resume();
            let is_sent = self.handshake.transmit(now, &self.hosts, &self.game_version, datagram);
            self.unanswered += u32::from(is_sent);
            return is_sent;
        }
        let Some(link) = self.link.as_mut().filter(|_| self.end.is_none()) else { return false };
        let (until, idle) = (self.log.log().end(), now - self.last_sent);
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
        let log = Some((self.log.log(), until));
        link.send(now, Outgoing { log, status, limit: DATAGRAM_BYTES }, datagram)
    }

    /// Why the link should end now, if the handshake has failed or the room has stayed silent.
    fn failure(&self, now: Time) -> Option<End> {
        let refusal = self.handshake.failure(now).filter(|_| !self.is_established);
        let mut end = refusal.or_else(|| {
            (now - self.last_heard > IDLE_TIMEOUT)
                .then(|| End::new(EndReason::TimedOut, "nothing came from the room for 120 s"))
        })?;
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
