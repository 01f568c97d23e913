//! A seat in a lockstep room: the client's end of the link.

mod event;
mod joining;
mod playback;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use tickshard_proto::limits::{DATAGRAM_BYTES, INPUT_BYTES, PAYLOAD_BYTES};
use tickshard_proto::link::{Kind, Link, Log, Outgoing};
use tickshard_proto::wire::{self, End, LOBBY_ABSENT, LOBBY_READY, seat_record};
use tickshard_proto::{Malformed, SeatToken};

pub use event::{Event, Frame, FrameEvent, Input, InputId, Loading, Seat};
pub use tickshard_proto::BadToken;
pub use tickshard_proto::inputs::Skip;
pub use tickshard_proto::wire::{Agreement, EndReason, Presence};

use crate::{Error, SeatId, Time, at_most};
use joining::Joining;
use playback::Playback;

/// Inputs go out at once, but those that keep coming faster than this share datagrams.
const SPACING: Duration = Duration::from_millis(8);
const BURST: u32 = 3;
/// A little over a tick, so that a game that sends an input every tick sends nothing else.
const ACK_DELAY: Duration = Duration::from_millis(40);
const KEEP_ALIVE: Duration = Duration::from_millis(200);
/// Twice what takes a seat offline by default, so that it can come back from that.
const SILENCE: Duration = Duration::from_secs(120);
/// Inputs fail with [`Error::Backlog`] while the room has yet to acknowledge this much.
const BACKLOG_BYTES: u64 = 64 * 1024;

/// The client's end of a link, with no socket or clock.
///
/// Send what [`transmit`](Self::transmit) gives to [`server`](Self::server) over UDP, pass what
/// comes back to [`receive`](Self::receive), and take the events. A new client with the same token
/// takes over the seat and gets the room from frame 1.
pub struct LockstepClient {
    token: SeatToken,
    /// Present until the room's first sealed datagram.
    joining: Option<Joining>,
    link: Option<Link>,
    log: Log,
    status: wire::SeatStatus,
    heard: Time,
    last_sent: Time,
    /// When the datagrams so far would all have gone, had they been evenly spaced.
    paced_until: Time,
    lobby: Vec<Loading>,
    lobby_changed: bool,
    playback: Playback,
    events: VecDeque<Event>,
    inputs_sent: u64,
    ending: Ending,
}

enum Ending {
    No,
    /// The game hears of it after the frames that came before.
    Pending(End),
    Told,
}

impl LockstepClient {
    /// Begins to join the seat of `token`. `random` must come from a secure source, and be new each time.
    pub fn new(now: Time, token: &str, random: [u8; 16]) -> Result<Self, BadToken> {
        let token: SeatToken = token.parse()?;
        Ok(Self {
            joining: Some(Joining::new(now, &token, random)),
            link: None,
            log: Log::default(),
            status: wire::SeatStatus::default(),
            heard: now,
            last_sent: now,
            paced_until: now,
            lobby: Vec::new(),
            lobby_changed: false,
            playback: Playback::new(token.address.seat),
            events: VecDeque::new(),
            inputs_sent: 0,
            ending: Ending::No,
            token,
        })
    }

    /// The room's host name or IP address, and port.
    pub fn server(&self) -> &str {
        &self.token.server
    }

    /// This client's seat.
    pub fn seat(&self) -> SeatId {
        self.token.address.seat
    }

    /// Shows the others how far this client has loaded.
    pub fn set_loaded(&mut self, percent: u8) {
        self.status.loaded_percent = percent.min(100).into();
    }

    /// Says that this seat can start, with its loadout of up to 4 KiB. Only a seat's first counts.
    pub fn ready(&mut self, loadout: &[u8]) -> Result<(), Error> {
        at_most("a loadout's size in bytes", loadout.len(), PAYLOAD_BYTES)?;
        self.append(seat_record::Body::Ready(loadout.to_vec().into()))
    }

    /// Sends an input of up to 512 bytes. It lands in exactly one frame, after those sent before
    /// it, or else [`Event::InputSkipped`] says why not.
    pub fn send_input(&mut self, kind: u32, data: &[u8]) -> Result<InputId, Error> {
        self.input(kind, data, false)
    }

    /// Like [`send_input`](Self::send_input), for what only the newest of matters, such as a
    /// joystick's direction: a newer one of its kind that is queued with it supersedes it.
    pub fn send_replaceable_input(&mut self, kind: u32, data: &[u8]) -> Result<InputId, Error> {
        self.input(kind, data, true)
    }

    /// Reports how the game ended, in up to 4 KiB that are equal for all who agree. Only a seat's
    /// first report counts. Keep taking events: the verdict comes in a last frame.
    pub fn report_end(&mut self, result: &[u8]) -> Result<(), Error> {
        at_most("a result's size in bytes", result.len(), PAYLOAD_BYTES)?;
        self.require_start()?;
        self.append(seat_record::Body::Report(result.to_vec().into()))
    }

    /// How many of this client's inputs have been in a frame that it took, or were skipped.
    pub fn settled_inputs(&self) -> u64 {
        self.playback.settled_inputs
    }

    /// The oldest event not yet taken.
    pub fn next_event(&mut self) -> Option<Event> {
        while self.events.is_empty() && !matches!(self.ending, Ending::Told) {
            match self.play_record() {
                Ok(true) => {}
                Ok(false) => return self.event_outside_log(),
                Err(error) => {
                    self.link = None;
                    self.end(End::new(EndReason::Malformed, format!("from the server: {error}")));
                }
            }
        }
        self.events.pop_front()
    }

    /// Takes a datagram, which it decrypts in place. Anything that the room did not send is ignored.
    pub fn receive(&mut self, now: Time, datagram: &mut [u8]) {
        if !matches!(self.ending, Ending::No) {
            return;
        }
        if Kind::of(datagram) != Some(Kind::Sealed) {
            if let Some(link) = self.joining.as_mut().and_then(|it| it.receive(now, datagram)) {
                self.link = Some(link);
            }
            return;
        }
        let Some(link) = &mut self.link else { return };
        let Ok(received) = link.receive(now, datagram, || true) else { return };
        self.log.forget(link.acked());
        self.heard = now;
        let status = wire::RoomStatus::decode(received.status).unwrap_or_default();
        if self.joining.take().is_some() {
            self.playback.earlier_inputs = status.earlier_inputs();
        }
        if received.newest {
            self.status.response = status.challenge;
            self.note_lobby(&status.lobby);
        }
        if let Some(end) = status.end {
            self.end(end);
        }
    }

    /// Replaces `datagram` with the next one to send, or returns false. Call it until it does,
    /// after sending inputs and at least once a tick.
    pub fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        datagram.clear();
        if let Some(end) = self.failure(now) {
            self.end(end);
        }
        let link = match (&self.ending, &mut self.joining, &mut self.link) {
            (Ending::No, Some(joining), _) => return joining.transmit(now, datagram),
            (Ending::No, None, Some(link)) => link,
            _ => return false,
        };
        let (until, idle) = (self.log.end(), now - self.last_sent);
        let urgent = self.status.response != 0 || link.has_backlog(now, until);
        let due = idle >= KEEP_ALIVE
            || idle >= ACK_DELAY && link.has_news(now, until)
            || urgent && self.paced_until - now < SPACING * BURST;
        if !due {
            return false;
        }
        if self.playback.has_started() {
            self.status.loaded_percent = 0;
        }
        let status = &self.status.encode_to_vec();
        (self.last_sent, self.status.response) = (now, 0);
        self.paced_until = self.paced_until.max(now) + SPACING;
        let log = Some((&self.log, until));
        link.send(now, Outgoing { log, status, limit: DATAGRAM_BYTES }, datagram)
    }

    fn failure(&self, now: Time) -> Option<End> {
        match &self.joining {
            Some(joining) => joining.failure(now),
            None => (now - self.heard > SILENCE)
                .then(|| End::new(EndReason::TimedOut, "nothing came from the room for 120 s")),
        }
    }

    fn end(&mut self, end: End) {
        if matches!(self.ending, Ending::No) {
            self.ending = Ending::Pending(end);
        }
    }

    fn play_record(&mut self) -> Result<bool, Malformed> {
        let Some(link) = &mut self.link else { return Ok(false) };
        let Some(bytes) = link.next_record().or(Err(Malformed("length")))? else {
            return Ok(false);
        };
        let record = wire::RoomRecord::decode(bytes).or(Err(Malformed("record")))?;
        self.playback.play(record, &mut self.events).map(|()| true)
    }

    fn event_outside_log(&mut self) -> Option<Event> {
        let waiting = self.playback.has_joined() && !self.playback.has_started();
        if waiting && std::mem::take(&mut self.lobby_changed) {
            return Some(Event::Lobby { seats: self.lobby.clone() });
        }
        let Ending::Pending(end) = &self.ending else { return None };
        if self.playback.settled_inputs < self.inputs_sent {
            return Some(self.playback.skip(Skip::Ended));
        }
        let ended = Event::Ended { reason: end.reason(), detail: end.detail.clone() };
        self.ending = Ending::Told;
        Some(ended)
    }

    fn note_lobby(&mut self, lobby: &[u8]) {
        let seats = lobby.iter().map(|&byte| match byte {
            LOBBY_ABSENT => Loading::Absent,
            LOBBY_READY => Loading::Ready,
            percent => Loading::Percent(percent),
        });
        if !lobby.is_empty() && !seats.clone().eq(self.lobby.iter().copied()) {
            (self.lobby, self.lobby_changed) = (seats.collect(), true);
        }
    }

    fn input(&mut self, kind: u32, data: &[u8], replaceable: bool) -> Result<InputId, Error> {
        at_most("an input's size in bytes", data.len(), INPUT_BYTES)?;
        self.require_start()?;
        let input = wire::Input { kind, data: data.to_vec().into(), replaceable, actor: None };
        self.append(seat_record::Body::Input(input))?;
        self.inputs_sent += 1;
        Ok(InputId(self.inputs_sent - 1))
    }

    fn require_start(&self) -> Result<(), Error> {
        let started = self.playback.has_started().then_some(());
        started.ok_or(Error::OutOfTurn("frame 1 has not been taken yet"))
    }

    fn append(&mut self, body: seat_record::Body) -> Result<(), Error> {
        if matches!(self.ending, Ending::Told) {
            return Err(Error::OutOfTurn("the room has ended"));
        }
        if self.log.end() - self.log.start() >= BACKLOG_BYTES {
            return Err(Error::Backlog);
        }
        self.log.append(&wire::SeatRecord { body: Some(body) }, usize::MAX);
        Ok(())
    }
}
