//! A lockstep room, as a player, a spectator or a replay has it.

mod event;
mod frame;

mod part;
mod playback;
mod sending;
mod source;

pub use crate::room::{Loading, Seat};
pub use event::{Event, InputId};
pub use frame::{Frame, FrameEvent, Input};
pub use tickshard_proto::inputs::{Actor, Skip};
pub use tickshard_proto::replay::BadReplay;
pub use tickshard_proto::wire::{Agreement, EndReason, Presence};

use tickshard_proto::wire::RoomStatus;

use crate::link::RoomLink;
use crate::playhead::Playhead;
use crate::room::Lobby;
use crate::{Error, RoomClient, SeatId, SecondStream, Signal, Time};

use part::Part;
use playback::Playback;
use source::Source;

/// A catch-up is asked for in pieces of at most this many frames, so that the game gets to poll.
const FRAMES_PER_CALL: usize = 256;

/// A room's frames and events, with no socket or clock.
///
/// Put it on a network as a [`RoomClient`]. Each tick of the game, take the
/// [events](Self::next_event), and run as many [frames](Self::next_frame) as
/// [`frames_to_run`](Self::frames_to_run) says.
pub struct LockstepClient {
    source: Source,
    playback: Playback,
    playhead: Playhead,
    /// `None` for a spectator or a replay.
    part: Option<Part>,
    /// As the room last said, while it had more than it could send.
    newest_frame: u32,
    /// It has been far behind, and the frames that it takes may say that it hosts what it no longer does.
    stale: bool,
    lobby: Lobby,
    /// Frames wait until the game has been told who plays.
    told_roster: bool,
    told_end: bool,
}

impl LockstepClient {
    /// Begins to join a room with a seat's or a spectator's `token`. That takes over from any earlier
    /// client with it, and gets the room from frame 1.
    ///
    /// A room that was created with a version takes only that `game_version`. `random` must come from
    /// a secure source, and be new each time.
    pub fn new(
        now: Time,
        token: &str,
        game_version: &str,
        random: [u8; 16],
    ) -> Result<Self, Error> {
        let link = RoomLink::new(now, token, game_version, random)?;
        let seat = Some(link.token.address.seat).filter(|seat| seat.spectator_index().is_none());
        Ok(Self::on(Source::Link(Box::new(link)), seat))
    }

    /// Plays the bytes of a replay file. One that is cut short or damaged gives every whole frame
    /// before that, and ends as [`EndReason::Damaged`]. The game has to check that it is of its own
    /// version, which [`Event::Joined`] names.
    pub fn replay(file: Vec<u8>) -> Result<Self, BadReplay> {
        Ok(Self::on(Source::replay(file)?, None))
    }

    fn on(source: Source, seat: Option<SeatId>) -> Self {
        Self {
            source,
            playback: Playback::default(),
            playhead: Playhead::default(),
            part: seat.map(Part::new),
            newest_frame: 0,
            stale: false,
            lobby: Lobby::default(),
            told_roster: false,
            told_end: false,
        }
    }

    /// The room's host name or IP address, and port, for as long as there is a link to it.
    pub fn server(&self) -> Option<&str> {
        if let Source::Link(link) = &self.source { Some(&link.token.server) } else { None }
    }

    /// Once a replay has turned out not to be whole, the byte before which it is sound.
    pub fn damaged_at(&self) -> Option<usize> {
        if let Source::Ended(_, byte) = self.source { byte } else { None }
    }

    /// How the link to the room is doing, for as long as there is one.
    pub fn signal(&self, now: Time) -> Option<Signal> {
        if let Source::Link(link) = &self.source { Some(link.signal(now)) } else { None }
    }

    /// This client's seat. A spectator or a replay has none.
    pub fn seat(&self) -> Option<SeatId> {
        self.part.as_ref().map(|part| part.seat)
    }

    /// Whether the game should send inputs for `actor` now: this client hosts it as of the last frame
    /// taken, and is not catching up. A seat hosts its own character unless it is away.
    pub fn hosts(&self, actor: Actor) -> bool {
        let groups = self.playback.roster.monster_groups;
        self.playback.taken() > 0
            && !(self.stale || self.is_catching_up())
            && self.part.as_ref().is_some_and(|part| part.hosts(actor, groups))
    }

    /// How many frames are known to exist that the game has not taken. It suits a progress bar.
    pub fn frames_behind(&self) -> u32 {
        self.newest_frame.max(self.playback.frames) - self.playback.taken()
    }

    /// How many of this client's inputs have been in a frame that it took, or were skipped.
    pub fn settled_inputs(&self) -> u64 {
        self.part.as_ref().map_or(0, |part| part.settled_inputs)
    }

    /// How many frames the game should run in this tick of its own.
    ///
    /// That is one for each frame's time, held back by as much as the network has lately needed for
    /// them to come evenly; and after a gap, five times that or more until the game has caught up.
    /// A game may run fewer, and is asked for the rest again; or more, to wind a replay forward.
    pub fn frames_to_run(&mut self, now: Time) -> usize {
        self.read_log(Some(now));
        if !self.told_roster {
            return 0;
        }
        let playback = &self.playback;
        let [least, most] = [playback.taken().max(1), playback.frames + 1];
        let position = self.playhead.advance(now, playback.time_at(least), playback.time_at(most));
        playback.due_by(position).min(FRAMES_PER_CALL)
    }

    /// The next frame, if it has come. The room is told that the game has run it.
    pub fn next_frame(&mut self) -> Option<Frame> {
        if !self.told_roster {
            return None;
        }
        let taken = self.playback.taken();
        if taken == self.playback.frames {
            self.read_log(None);
        }
        if taken < self.playback.frames && taken.is_multiple_of(self.playback.roster.check_every) {
            self.send_check();
        }
        let frame = self.playback.take()?;
        if let Source::Link(link) = &mut self.source {
            (link.status.frames_run, link.status.loaded_percent) = (frame.index.0, 0);
        }
        let (is_far, is_near) =
            (self.is_catching_up(), self.frames_behind() <= self.playback.roster.away_frames / 10);
        if let Some(part) = &mut self.part {
            let was_away = !part.hosts(Actor::Seat(part.seat), 0);
            part.follow(&frame, &mut self.playback.events);
            let is_back = was_away && part.hosts(Actor::Seat(part.seat), 0);
            self.stale = is_far || self.stale && !is_near && !is_back;
        }
        Some(frame)
    }

    /// The oldest event not yet taken.
    pub fn next_event(&mut self) -> Option<Event> {
        if self.playback.taken() == self.playback.frames {
            self.read_log(None);
        }
        let Some(event) = self.playback.events.pop_front() else { return self.event_outside_log() };
        self.told_roster = true;
        Some(event)
    }

    fn hear(&mut self, now: Time, statuses: impl IntoIterator<Item = RoomStatus>) {
        if let (Some(part), Source::Link(link)) = (&mut self.part, &self.source) {
            part.earlier_inputs = link.earlier_inputs;
        }
        for status in statuses {
            self.newest_frame = self.newest_frame.max(status.newest_frame);
            self.lobby.note(&status.lobby);
        }
        self.read_log(Some(now));
    }

    fn is_catching_up(&self) -> bool {
        self.frames_behind() > self.playback.roster.away_frames
    }

    /// Reads the records that there are. Those off a link are taken to have come at `now`.
    fn read_log(&mut self, now: Option<Time>) {
        let now = now.filter(|_| matches!(self.source, Source::Link(_)));
        while !self.playback.is_full() {
            let before = self.playback.frames;
            if !self.source.next_record(|record| self.playback.read(record)) {
                return;
            }
            if let Some(now) = now.filter(|_| self.playback.frames > before) {
                self.playhead.arrived(now, self.playback.time_at(before + 1));
            }
        }
    }

    fn event_outside_log(&mut self) -> Option<Event> {
        let waiting = self.told_roster && self.playback.frames == 0 && !self.told_end;
        if waiting && let Some(seats) = self.lobby.take_change() {
            return Some(Event::Lobby { seats });
        }
        let Source::Ended(end, _) = &self.source else { return None };
        if self.told_end || self.playback.taken() < self.playback.frames {
            return None;
        }
        if let Some(part) = self.part.as_mut().filter(|it| it.settled_inputs < it.sent_inputs) {
            return Some(part.skip(Skip::Ended));
        }
        self.told_end = true;
        Some(Event::Ended { reason: end.reason(), detail: end.detail.clone() })
    }
}

impl RoomClient for LockstepClient {
    fn receive(&mut self, now: Time, datagram: &mut [u8]) {
        let Source::Link(link) = &mut self.source else { return };
        let status = link.receive(now, datagram);
        self.hear(now, status);
    }

    fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        datagram.clear();
        if let Source::Link(link) = &mut self.source { link.transmit(now, datagram) } else { false }
    }

    fn stream(&mut self) -> Option<&mut SecondStream> {
        if let Source::Link(link) = &mut self.source { Some(&mut link.stream) } else { None }
    }

    fn receive_stream(&mut self, now: Time, bytes: &[u8]) {
        let Source::Link(link) = &mut self.source else { return };
        let statuses = link.receive_stream(now, bytes);
        self.hear(now, statuses);
    }
}
