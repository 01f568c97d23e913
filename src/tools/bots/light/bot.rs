//! A light bot's link to its room. It acknowledges all that it is sent, and reads next to none of it.

use std::time::Duration;

use prost::Message;
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::link::handshake::{Cookie, Random, Signer};
use tickshard_proto::link::{Dropped, Kind, Link, Log, Outgoing};
use tickshard_proto::wire::{self, End, EndReason, room_record, seat_record};
use tickshard_proto::{REVISION, SeatAddress, SeatToken, Time, snapshot};

/// Until its room starts, a bot sends only this often, as the client library does.
const IDLE_INTERVAL: Duration = Duration::from_millis(200);
/// A record that begins with this protobuf key is a frame.
const FRAME_KEY: u8 = 1 << 3 | 2;

struct Handshake {
    signer: Signer,
    random: Random,
    cookie: Option<Cookie>,
}

pub struct LightBot {
    address: SeatAddress,
    /// This lasts until the room's first packet.
    handshake: Option<Box<Handshake>>,
    link: Option<Link>,
    log: Log,
    next_send: Time,
    status: wire::SeatStatus,
    /// This is 0 until the roster has come, and in an arena.
    check_every: u32,
    /// Once it has reported the end of a lockstep match, it sends no more records.
    has_reported: bool,
    pub end: Option<End>,
}

impl LightBot {
    pub fn new(token: &SeatToken, random: Random) -> Self {
        let signer = Signer::new(&token.secret);
        let handshake = Handshake { signer, random, cookie: None };
        let (link, log, next_send, status, check_every, has_reported, end) = Default::default();
        let (address, handshake) = (token.address, Some(Box::new(handshake)));
        Self { address, handshake, link, log, next_send, status, check_every, has_reported, end }
    }

    pub fn seat(&self) -> usize {
        self.address.seat.index()
    }

    /// The number of the newest frame or snapshot that has come.
    pub fn tick(&self) -> u32 {
        self.status.frames_run
    }

    pub fn is_playing(&self) -> bool {
        self.tick() > 0 && self.end.is_none()
    }

    pub fn append(&mut self, body: seat_record::Body) {
        let is_report = matches!(body, seat_record::Body::Report(_));
        if !self.has_reported {
            self.log.append(&wire::SeatRecord { body: Some(body) }, usize::MAX);
        }
        self.has_reported |= is_report;
    }

    /// Returns false if the datagram is not this bot's. It may have been overwritten all the same.
    pub fn receive(&mut self, now: Time, datagram: &mut [u8]) -> bool {
        if Kind::of(datagram) != Some(Kind::Sealed) {
            return self.receive_cookie(datagram).is_some();
        }
        let Some(link) = &mut self.link else { return false };
        let handled = match link.receive(now, datagram, || true) {
            Ok(received) => self.handle_packet(received.status),
            Err(Dropped::Malformed(_)) => None,
            Err(_) => return false,
        };
        if handled.is_none() {
            self.end = Some(End::new(EndReason::Malformed, "from the server"));
        }
        true
    }

    /// Appends the datagram that is due, if one is.
    pub fn transmit(&mut self, now: Time, out: &mut Vec<u8>) {
        if self.end.is_some() || self.tick() == 0 && now < self.next_send {
            return;
        }
        self.next_send = now + IDLE_INTERVAL;
        match (self.handshake.as_deref(), &mut self.link) {
            (Some(Handshake { signer, random, cookie: None }), _) => {
                signer.put_hello(self.address, random, REVISION, out)
            }
            (Some(Handshake { signer, random, cookie: Some(cookie) }), _) => {
                signer.put_echo(self.address, random, cookie, "", out)
            }
            (None, Some(link)) => {
                let mut buffer = [0; 32];
                self.status.encode(&mut &mut buffer[..]).expect("a status is a few numbers");
                let status = &buffer[..self.status.encoded_len()];
                let log = Some((&self.log, self.log.end()));
                link.send(now, Outgoing { log, status, limit: DATAGRAM_BYTES }, out);
            }
            _ => {}
        }
    }

    fn receive_cookie(&mut self, datagram: &[u8]) -> Option<()> {
        let handshake = self.handshake.as_mut().filter(|handshake| handshake.cookie.is_none())?;
        let (random, cookie, _) = handshake.signer.read_signed(datagram)?;
        (handshake.cookie, self.next_send) = (Some(cookie), Time::ZERO);
        self.link =
            Some(Link::client(self.address, Some(&handshake.signer.keys(&random, &cookie))));
        Some(())
    }

    /// Returns `None` if the server has broken the protocol.
    fn handle_packet(&mut self, status: &[u8]) -> Option<()> {
        if self.handshake.take().is_some() {
            self.append(seat_record::Body::Ready(Default::default()));
            self.next_send = Time::ZERO;
        }
        let status = wire::RoomStatus::decode(status).ok()?;
        self.end = self.end.take().or(status.end);
        if !status.snapshot.is_empty() {
            let tick = snapshot::unpack(&status.snapshot).ok()?.0.tick;
            if let Some(skipped) = tick.checked_sub(self.tick() + 1) {
                let earlier = self.status.earlier_snapshots << 1 | u32::from(self.tick() > 0);
                self.status.earlier_snapshots = earlier.unbounded_shl(skipped);
                self.status.frames_run = tick;
            }
        }
        self.log.forget(self.link.as_ref()?.acked());
        loop {
            let link = self.link.as_mut()?;
            let is_first = link.taken() == 0;
            match link.next_record().ok()? {
                None => return Some(()),
                Some([FRAME_KEY, ..]) => self.run_frame(),
                Some(record) if is_first => match wire::RoomRecord::decode(record).ok()?.body? {
                    room_record::Body::Roster(roster) => self.check_every = roster.check_every,
                    _ => return None,
                },
                Some(_) => {}
            }
        }
    }

    fn run_frame(&mut self) {
        self.status.frames_run += 1;
        let frame = self.tick();
        if frame.is_multiple_of(self.check_every) {
            let check = wire::Check { frame, checksum: Some(frame.into()), facts: Vec::new() };
            self.append(seat_record::Body::Check(check));
        }
    }
}
