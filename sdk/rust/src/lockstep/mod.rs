//! The client of a lockstep room. The same type serves a player, a spectator and a replay.

mod event;
mod frame_queue;
mod local_seat;
mod source;

pub use crate::room::{Loading, Seat};
pub use event::{Event, InputId};
pub use tickshard_proto::frame::{Frame, FrameEvent, Input};
pub use tickshard_proto::inputs::{Actor, Skip};
pub use tickshard_proto::replay::BadReplay;
pub use tickshard_proto::wire::{Agreement, EndReason, Presence};

use tickshard_proto::limits::{FACTS, INPUT_BYTES, PAYLOAD_BYTES};
use tickshard_proto::wire::{self, RoomStatus, input, seat_record};

use crate::jitter_buffer::JitterBuffer;
use crate::link::{LogScope, RoomLink};
use crate::room::Lobby;
use crate::{Error, RoomClient, SeatId, SecondStream, Signal, Time, at_most};
use frame_queue::FrameQueue;
use local_seat::LocalSeat;
use source::LogSource;

/// The game is asked to run at most this many frames at once, so that it keeps polling during a
/// long catch-up.
const MAX_FRAMES_PER_CALL: usize = 256;

/// The client's end of a lockstep room, with no socket or clock.
///
/// Connect it to a network through [`RoomClient`]. In each tick of the game, take the
/// [events](Self::next_event), and run as many [frames](Self::next_frame) as
/// [`frames_to_run`](Self::frames_to_run) says.
///
/// Only a player can send. For a spectator or a replay, the calls that would change the game fail
/// with [`Error::OutOfTurn`], and the other sending calls do nothing.
pub struct LockstepClient {
    source: LogSource,
    queue: FrameQueue,
    jitter_buffer: JitterBuffer,
    /// A spectator or a replay has no seat.
    local_seat: Option<LocalSeat>,
    /// The link's count of the inputs of the seat's earlier clients. It is copied here because
    /// frames may still wait to be run after the link has ended.
    earlier_inputs: u64,
    resumes: u32,
    /// The room's newest frame. The room tells it only while it has more frames than it can send.
    newest_frame: u32,
    /// The client has been far behind and has not yet caught up. The frames that it takes meanwhile
    /// may say that it hosts actors which the room has since given to others.
    has_stale_hosts: bool,
    lobby: Lobby,
    /// No frame is given to the game until it has taken `Event::Joined`.
    has_told_roster: bool,
    has_told_end: bool,
}

impl LockstepClient {
    /// Begins to join a room with a seat's or a spectator's `token`. This client replaces any
    /// earlier one with that token, and gets the room from frame 1.
    ///
    /// A room that was created with a version accepts only that `game_version`. `random` must come
    /// from a secure source, and be new each time.
    pub fn new(
        now: Time,
        token: &str,
        game_version: &str,
        random: [u8; 16],
    ) -> Result<Self, Error> {
        let link = RoomLink::new(now, token, game_version, random, LogScope::Room)?;
        let seat = Some(link.hosts.address.seat).filter(|seat| seat.spectator_index().is_none());
        Ok(Self::with_source(LogSource::Link(Box::new(link)), seat))
    }

    /// Plays the bytes of a replay file. A file that is cut short or damaged gives every whole
    /// frame before the damage, and then ends as [`EndReason::Damaged`]. [`Event::Joined`] names
    /// the game version of the replay, and the game has to check that against its own.
    pub fn replay(file: Vec<u8>) -> Result<Self, BadReplay> {
        Ok(Self::with_source(LogSource::replay(file)?, None))
    }

    fn with_source(source: LogSource, seat: Option<SeatId>) -> Self {
        Self {
            source,
            queue: FrameQueue::default(),
            jitter_buffer: JitterBuffer::default(),
            local_seat: seat.map(LocalSeat::new),
            earlier_inputs: 0,
            resumes: 0,
            newest_frame: 0,
            has_stale_hosts: false,
            lobby: Lobby::default(),
            has_told_roster: false,
            has_told_end: false,
        }
    }

    /// The room's host name or IP address, and port, for as long as there is a link to it.
    pub fn server(&self) -> Option<&str> {
        if let LogSource::Link(link) = &self.source { Some(link.hosts.current()) } else { None }
    }

    /// The offset of the damage in a replay, once playing has reached it. The bytes before it are
    /// intact.
    pub fn damaged_at(&self) -> Option<usize> {
        if let LogSource::Ended(_, byte) = self.source { byte } else { None }
    }

    /// The quality of the link to the room, for as long as there is one.
    pub fn signal(&self, now: Time) -> Option<Signal> {
        if let LogSource::Link(link) = &self.source { Some(link.signal(now)) } else { None }
    }

    /// This client's seat. A spectator or a replay has none.
    pub fn seat(&self) -> Option<SeatId> {
        self.local_seat.as_ref().map(LocalSeat::id)
    }

    /// Whether the game should send inputs for `actor` now. That is so if this client hosts the
    /// actor as of the last frame taken, and is not catching up. A seat hosts its own character
    /// unless it is away.
    pub fn hosts(&self, actor: Actor) -> bool {
        let groups = self.queue.reader.roster.monster_groups;
        self.queue.taken() > 0
            && !(self.has_stale_hosts || self.is_catching_up())
            && self.local_seat.as_ref().is_some_and(|seat| seat.hosts(actor, groups))
    }

    /// How many frames have arrived, whether or not the game has taken them.
    pub fn frames_received(&self) -> u32 {
        self.queue.received()
    }

    /// How many frames are known to exist that the game has not taken. Use it for a progress bar.
    pub fn frames_behind(&self) -> u32 {
        self.newest_frame.max(self.queue.received()) - self.queue.taken()
    }

    /// How many of this client's inputs have been in a frame that it took, or were skipped.
    pub fn settled_inputs(&self) -> u64 {
        self.local_seat.as_ref().map_or(0, LocalSeat::settled_inputs)
    }

    /// How many frames the game should run in this tick of its own.
    ///
    /// Normally that is one frame for each frame's time, delayed by just enough to even out the
    /// network's recent jitter. After a gap, it is five times as many or more, until the game has
    /// caught up. If the game runs fewer, it is asked for the rest again. It may also run more, to
    /// wind a replay forward.
    pub fn frames_to_run(&mut self, now: Time) -> usize {
        self.read_log(Some(now));
        if !self.has_told_roster {
            return 0;
        }
        let queue = &self.queue;
        let [min, max] = [queue.taken().max(1), queue.received() + 1];
        let position =
            self.jitter_buffer.advance(now, queue.reader.time_at(min), queue.reader.time_at(max));
        queue.due_by(position).min(MAX_FRAMES_PER_CALL)
    }

    /// Takes the next frame, if it has come. The room is told that the game has run it.
    pub fn next_frame(&mut self) -> Option<Frame> {
        if !self.has_told_roster {
            return None;
        }
        let taken = self.queue.taken();
        if taken == self.queue.received() {
            self.read_log(None);
        }
        // The game has now finished the frame before this one, so the check of that frame is
        // complete.
        if taken < self.queue.received()
            && taken.is_multiple_of(self.queue.reader.roster.check_every)
        {
            self.send_check();
        }
        let frame = self.queue.take()?;
        if let LogSource::Link(link) = &mut self.source {
            (link.status.frames_run, link.status.loaded_percent) = (frame.index.0, 0);
        }
        let is_far = self.is_catching_up();
        let is_near = self.frames_behind() <= self.queue.reader.roster.away_frames / 10;
        if let Some(seat) = &mut self.local_seat {
            let was_away = !seat.hosts_own_character();
            seat.on_frame(&frame, self.earlier_inputs, &mut self.queue.events);
            if let LogSource::Link(link) = &mut self.source {
                link.settle(seat.settled_inputs());
            }
            let is_back = was_away && seat.hosts_own_character();
            self.has_stale_hosts = is_far || self.has_stale_hosts && !is_near && !is_back;
        }
        Some(frame)
    }

    /// Takes the oldest event.
    pub fn next_event(&mut self) -> Option<Event> {
        if self.queue.taken() == self.queue.received() {
            self.read_log(None);
        }
        let Some(event) = self.queue.events.pop_front() else { return self.event_outside_log() };
        self.has_told_roster = true;
        Some(event)
    }

    /// Shows the others how far this client has loaded.
    pub fn set_loaded(&mut self, percent: u8) {
        if let LogSource::Link(link) = &mut self.source {
            link.status.loaded_percent = percent.min(100).into();
        }
    }

    /// Tells the room that this seat can start, with its loadout of up to 4 KiB. Only the first
    /// call for a seat counts.
    pub fn ready(&mut self, loadout: &[u8]) -> Result<(), Error> {
        at_most("a loadout's size in bytes", loadout.len(), PAYLOAD_BYTES)?;
        self.append(seat_record::Body::Ready(loadout.to_vec().into()))
    }

    /// Sends an input of up to 512 bytes for this seat's character. It lands in exactly one frame,
    /// after the inputs sent before it. If it cannot, [`Event::InputSkipped`] says why.
    pub fn send_input(&mut self, kind: u32, data: &[u8]) -> Result<InputId, Error> {
        self.append_input(None, kind, data, false)
    }

    /// Like [`send_input`](Self::send_input), for a value of which only the newest matters, such as
    /// a joystick's direction. If a newer input of the same kind and actor joins it in the room's
    /// queue, this one is skipped.
    pub fn send_replaceable_input(&mut self, kind: u32, data: &[u8]) -> Result<InputId, Error> {
        self.append_input(None, kind, data, true)
    }

    /// Like [`send_input`](Self::send_input), for any actor that this client
    /// [`hosts`](Self::hosts).
    pub fn send_input_as(
        &mut self,
        actor: Actor,
        kind: u32,
        data: &[u8],
    ) -> Result<InputId, Error> {
        self.append_input(Some(actor), kind, data, false)
    }

    /// Like [`send_replaceable_input`](Self::send_replaceable_input), for any actor that this
    /// client [`hosts`](Self::hosts).
    pub fn send_replaceable_input_as(
        &mut self,
        actor: Actor,
        kind: u32,
        data: &[u8],
    ) -> Result<InputId, Error> {
        self.append_input(Some(actor), kind, data, true)
    }

    /// Gives the checksum of the game's state after the frame that was taken last. It is compared
    /// with the other clients' if that frame is [`checked`](Frame::checked).
    pub fn report_checksum(&mut self, checksum: u64) {
        let checked = self.queue.taken().is_multiple_of(self.queue.reader.roster.check_every);
        if let Some(check) = self.pending_check().filter(|_| checked) {
            check.checksum = Some(checksum);
        }
    }

    /// Reports something that every client must see happen in the frame that was taken last, such
    /// as the death (`kind`) of a monster (`value`). There can be 128 between two checked frames.
    pub fn report_fact(&mut self, kind: u32, value: u64) -> Result<(), Error> {
        let frame = self.queue.taken();
        let Some(check) = self.pending_check() else { return Ok(()) };
        at_most("the number of facts between two checks", check.facts.len() + 1, FACTS)?;
        check.facts.push(wire::Fact { frame, kind, value });
        Ok(())
    }

    /// Reports how the game ended, in up to 4 KiB. Clients that agree must report the same bytes.
    /// Only a seat's first report counts. Keep running frames, since the verdict comes in the last
    /// one.
    pub fn report_end(&mut self, result: &[u8]) -> Result<(), Error> {
        at_most("a result's size in bytes", result.len(), PAYLOAD_BYTES)?;
        self.require_start()?;
        self.send_check();
        self.require_seat()?.stop_checking();
        self.append(seat_record::Body::Report(result.to_vec().into()))
    }

    /// Votes for a pause, or with false takes that vote back. The room is paused while more than
    /// half of each side's online seats are for it. Every vote lapses when the pause ends.
    pub fn vote_pause(&mut self, is_for: bool) -> Result<(), Error> {
        self.require_seat()?;
        self.require_start()?;
        if let LogSource::Link(link) = &mut self.source {
            link.status.pause_vote =
                if is_for { self.queue.ended_pauses.wrapping_add(1) } else { 0 };
            link.owes_status = true;
        }
        Ok(())
    }

    /// Gives the seat up for good, which also withdraws a report of the end from the last 10 s.
    /// Keep polling until the room answers with [`EndReason::Left`].
    pub fn leave(&mut self) -> Result<(), Error> {
        self.append(seat_record::Body::Leave(wire::LeaveRoom {}))
    }

    /// Sends the check that was gathered up to the last frame taken, and starts the next.
    fn send_check(&mut self) {
        let frame = self.queue.taken();
        let Some(check) = self.pending_check().map(std::mem::take) else { return };
        // A check from a catch-up is not sent, since the room judged that frame long ago. A check
        // that the backlog refuses is dropped, since the room can do without it.
        if !self.is_catching_up() {
            self.append(seat_record::Body::Check(wire::Check { frame, ..check })).ok();
        }
    }

    fn pending_check(&mut self) -> Option<&mut wire::Check> {
        self.local_seat.as_mut()?.check_mut().filter(|_| self.queue.taken() > 0)
    }

    fn append_input(
        &mut self,
        actor: Option<Actor>,
        kind: u32,
        data: &[u8],
        replaceable: bool,
    ) -> Result<InputId, Error> {
        at_most("an input's size in bytes", data.len(), INPUT_BYTES)?;
        self.require_start()?;
        let actor = actor.map(|actor| match actor {
            Actor::Seat(seat) => input::Actor::Seat(seat.0.into()),
            Actor::Monster(monster) => input::Actor::Monster(monster.0),
        });
        let input = wire::Input { kind, data: data.to_vec().into(), replaceable, actor };
        self.append(seat_record::Body::Input(input))?;
        Ok(self.require_seat()?.on_input_sent())
    }

    fn require_seat(&mut self) -> Result<&mut LocalSeat, Error> {
        self.local_seat.as_mut().ok_or(Error::OutOfTurn("a spectator or a replay has no seat"))
    }

    fn require_start(&self) -> Result<(), Error> {
        let started = (self.queue.taken() > 0).then_some(());
        started.ok_or(Error::OutOfTurn("frame 1 has not been taken yet"))
    }

    fn append(&mut self, body: seat_record::Body) -> Result<(), Error> {
        self.require_seat()?;
        match &mut self.source {
            LogSource::Link(link) => link.append(body),
            // The link has ended, but the game has not been told yet, so this is no error. An input
            // sent now is reported as skipped before `Event::Ended`.
            _ if !self.has_told_end => Ok(()),
            _ => Err(Error::OutOfTurn("the room has ended")),
        }
    }

    fn on_statuses(&mut self, now: Time, statuses: impl IntoIterator<Item = RoomStatus>) {
        if let LogSource::Link(link) = &self.source {
            self.earlier_inputs = link.earlier_inputs();
            // A room that was rebuilt has stood still, which moved its time against the clock.
            if std::mem::replace(&mut self.resumes, link.resumes) != link.resumes {
                self.jitter_buffer.forget_arrivals();
            }
        }
        for status in statuses {
            self.newest_frame = self.newest_frame.max(status.newest_frame);
            self.lobby.update(&status.lobby);
        }
        self.read_log(Some(now));
    }

    fn is_catching_up(&self) -> bool {
        self.frames_behind() > self.queue.reader.roster.away_frames
    }

    /// Moves the available records into the queue. With `now`, frames from a link also count as
    /// arrivals for the jitter buffer.
    fn read_log(&mut self, now: Option<Time>) {
        let now = now.filter(|_| matches!(self.source, LogSource::Link(_)));
        while !self.queue.is_full() {
            let (before, pauses_before) = (self.queue.received(), self.queue.ended_pauses);
            if !self.source.next_record(|record| self.queue.read(record)) {
                return;
            }
            if self.queue.ended_pauses != pauses_before {
                self.jitter_buffer.forget_arrivals();
            }
            if let Some(now) = now.filter(|_| self.queue.received() > before) {
                self.jitter_buffer.on_arrival(now, self.queue.reader.time_at(before + 1));
            }
        }
    }

    /// The events that come from the link's status and not from a record: the lobby, and the end.
    fn event_outside_log(&mut self) -> Option<Event> {
        let is_waiting = self.has_told_roster && self.queue.received() == 0 && !self.has_told_end;
        if is_waiting && let Some(seats) = self.lobby.take_change() {
            return Some(Event::Lobby { seats });
        }
        let LogSource::Ended(end, _) = &self.source else { return None };
        if self.has_told_end || self.queue.taken() < self.queue.received() {
            return None;
        }
        if let Some(skipped) = self.local_seat.as_mut().and_then(LocalSeat::skip_unsettled_input) {
            return Some(skipped);
        }
        self.has_told_end = true;
        Some(Event::Ended { reason: end.reason(), detail: end.detail.clone() })
    }
}

impl RoomClient for LockstepClient {
    fn receive(&mut self, now: Time, datagram: &mut [u8]) {
        let LogSource::Link(link) = &mut self.source else { return };
        let status = link.receive(now, datagram);
        self.on_statuses(now, status);
    }

    fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        datagram.clear();
        let LogSource::Link(link) = &mut self.source else { return false };
        link.transmit(now, datagram)
    }

    fn stream(&mut self) -> Option<&mut SecondStream> {
        if let LogSource::Link(link) = &mut self.source { Some(&mut link.stream) } else { None }
    }

    fn follow_moves(&mut self) {
        if let LogSource::Link(link) = &mut self.source {
            link.hosts.follows_moves = true;
        }
    }

    fn destination(&self) -> Option<&str> {
        self.server()
    }

    fn receive_stream(&mut self, now: Time, bytes: &[u8]) {
        let LogSource::Link(link) = &mut self.source else { return };
        let statuses = link.receive_stream(now, bytes);
        self.on_statuses(now, statuses);
    }
}
