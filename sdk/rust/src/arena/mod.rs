//! The client of a seat in an arena. The server runs the game; this client sends commands, and
//! gives the game the state to draw.
//!
//! ```no_run
//! use tickshard_client::arena::{Command, Event};
//! use tickshard_client::net::ArenaConnection;
//!
//! let mut room = ArenaConnection::join("a seat's token", "1.0")?;
//! room.ready(b"")?;
//! loop {
//!     room.poll();
//!     while let Some(event) = room.next_event() {
//!         if let Event::Ended { detail, .. } = event {
//!             return Err(detail.into());
//!         }
//!     }
//!     for _ in 0..room.advance() {
//!         room.send_command(Command::new(b"right"))?;
//!     }
//!     room.poll();
//!     // The step is the one that the rules make for a command.
//!     let me = room.predict(|me, _command| me.position[0] += 0.2);
//!     let others = room.entities().filter(|entity| Some(entity.id) != me.map(|me| me.id));
//!     // Draw them.
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clock;
mod drop_notices;
mod event;
mod fields;
mod view;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use tickshard_proto::Malformed;
use tickshard_proto::limits::{INPUT_BYTES, PAYLOAD_BYTES, ROOM_HZ};
use tickshard_proto::moves::Point;
use tickshard_proto::snapshot::{SUBTICKS, State};
use tickshard_proto::wire::{self, End, arena_event, room_record, seat_record};

pub use event::{CommandId, Event};
pub use tickshard_proto::state::{Rotation, Value};
pub use tickshard_proto::wire::{ClaimOutcome, EndReason, Presence};
pub use view::Entity;

pub use crate::room::{Loading, Seat};
pub use crate::scene::Position;

use crate::link::{LogScope, RoomLink};
use crate::room::Lobby;
use crate::walls::WallsReceiver;
use crate::{
    EntityId, Error, RoomClient, RoomId, SeatId, SecondStream, Signal, Time, Walls, at_most,
};
use clock::RoomClock;
use drop_notices::DropNotices;
use fields::Fields;
use view::ArenaView;

/// While this many events wait for the game, further records are left in the link.
const MAX_WAITING_EVENTS: usize = 64;

/// What a player does in one tick.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    data: &'a [u8],
    target: Option<EntityId>,
    placement: Option<(Position, f32)>,
}

impl<'a> Command<'a> {
    /// Makes a command with up to 512 bytes of data, which the rules read.
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, target: None, placement: None }
    }

    /// Names the entity that this command's shot hit on this client's screen.
    pub fn hitting(self, target: EntityId) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Moves the seat's own entity. It has an effect only if the rules let the client move that
    /// entity.
    pub fn moving_to(self, position: Position, facing: f32) -> Self {
        Self { placement: Some((position, facing)), ..self }
    }
}

/// The client's end of a link to an arena, with no socket or clock.
///
/// Connect it to a network through [`RoomClient`]. In each frame of the game, take the events, call
/// [`advance`](Self::advance), send as many commands as that returns, and draw.
///
/// With a spectator's token, it shows the view of the seat that the spectator follows. The calls
/// that would send something then fail with [`Error::OutOfTurn`].
pub struct ArenaClient {
    link: RoomLink,
    /// The link's count of its resumes, as of the last snapshot.
    resumes: u32,
    /// The number of the last event that was read. A resumed link can bring earlier ones again.
    last_event: u64,
    /// This is set once the roster has come.
    joined: Option<(wire::Roster, RoomClock)>,
    lobby: Lobby,
    view: ArenaView,
    fields: Fields,
    walls: WallsReceiver,
    snapshot_arrived: Time,
    /// The commands that the newest snapshot does not reflect yet, oldest first.
    pending: VecDeque<wire::Command>,
    sent_commands: u64,
    drop_notices: DropNotices,
    /// The last epoch for which the game was given `Event::Corrected`. Each placement names it, so
    /// that the room can ignore those that were made before a correction.
    epoch: u32,
    events: VecDeque<Event>,
    has_arrived: bool,
    has_told_end: bool,
}

impl ArenaClient {
    /// Begins to join the seat of `token`. This client replaces any earlier one with that token.
    ///
    /// A room that was created with a version accepts only that `game_version`. `random` must come
    /// from a secure source, and be new each time.
    pub fn new(
        now: Time,
        token: &str,
        game_version: &str,
        random: [u8; 16],
    ) -> Result<Self, Error> {
        Ok(Self {
            link: RoomLink::new(now, token, game_version, random, LogScope::Link)?,
            resumes: 0,
            last_event: 0,
            joined: None,
            lobby: Lobby::default(),
            view: ArenaView::default(),
            fields: Fields::default(),
            walls: WallsReceiver::default(),
            snapshot_arrived: now,
            pending: VecDeque::new(),
            sent_commands: 0,
            drop_notices: DropNotices::default(),
            epoch: 0,
            events: VecDeque::new(),
            has_arrived: false,
            has_told_end: false,
        })
    }

    /// The room's host name or IP address, and port.
    pub fn server(&self) -> &str {
        self.link.hosts.current()
    }

    /// This client's seat.
    pub fn seat(&self) -> SeatId {
        self.link.hosts.address.seat
    }

    /// Whether this client only watches. Its [`seat`](Self::seat) is then none of the room's.
    pub fn is_spectator(&self) -> bool {
        self.seat().spectator_index().is_some()
    }

    /// The quality of the link to the room.
    pub fn signal(&self, now: Time) -> Signal {
        self.link.signal(now)
    }

    /// Shows the others how far this client has loaded.
    pub fn set_loaded(&mut self, percent: u8) {
        self.link.status.loaded_percent = percent.min(100).into();
    }

    /// Tells the room that this seat can start, with a loadout of up to 4 KiB for the rules. Only
    /// the first call for a seat counts, and a spectator's does nothing.
    pub fn ready(&mut self, loadout: &[u8]) -> Result<(), Error> {
        at_most("a loadout's size in bytes", loadout.len(), PAYLOAD_BYTES)?;
        if self.is_spectator() {
            return Ok(());
        }
        self.link.status.loaded_percent = 0;
        self.append(seat_record::Body::Ready(loadout.to_vec().into()))
    }

    /// Has the library get the walls of the room's map, once the room has started. [`Event::Walls`]
    /// says when they are there.
    pub fn want_walls(&mut self) {
        self.link.status.ask_walls = self.walls().is_none();
    }

    /// The walls of the room's map, once they have come.
    pub fn walls(&self) -> Option<&Walls> {
        self.walls.walls.as_ref()
    }

    /// Gives the seat up for good. Keep polling until the room answers with [`EndReason::Left`].
    pub fn leave(&mut self) -> Result<(), Error> {
        self.append(seat_record::Body::Leave(wire::LeaveRoom {}))
    }

    /// Advances the room's time and the drawn entities to `now`, and returns how many commands to
    /// send. That is one for each of the room's ticks. It is none before the room starts, and none
    /// while a second's worth of commands is unanswered.
    pub fn advance(&mut self, now: Time) -> usize {
        let head = &self.view.head;
        let Some((_, clock)) = self.joined.as_mut().filter(|_| head.tick > 0) else { return 0 };
        let due = clock.advance(now, head.tick, Duration::from_millis(head.round_trip_ms.into()));
        let window = (clock.hz as usize).saturating_sub(self.pending.len());
        let epoch = head.epoch;
        if let Some(own) = self.own().filter(|_| epoch != self.epoch) {
            self.epoch = epoch;
            self.events.extend((epoch != 0).then_some(Event::Corrected { position: own.position }));
        }
        if self.link.end().is_some() || self.is_spectator() { 0 } else { window.min(due as usize) }
    }

    /// Sends a command. The room treats it as made at the last [`advance`](Self::advance), by a
    /// player who saw the [`entities`](Self::entities) as they were then.
    pub fn send_command(&mut self, command: Command<'_>) -> Result<CommandId, Error> {
        at_most("a command's size in bytes", command.data.len(), INPUT_BYTES)?;
        let started =
            self.joined.as_ref().filter(|_| self.view.head.tick > 0 && !self.has_told_end);
        let (_, clock) = started.ok_or(Error::OutOfTurn("the room is not running"))?;
        let place = |(position, facing): (Position, f32)| wire::Placement {
            position: Some(position.into()),
            facing,
            epoch: self.epoch,
        };
        let command = wire::Command {
            data: command.data.to_vec().into(),
            seen: clock.subticks(clock.shown),
            made: clock.subticks(clock.present),
            target: command.target.map_or(0, |target| target.0),
            placement: command.placement.map(place),
        };
        self.append(seat_record::Body::Command(command.clone()))?;
        self.pending.push_back(command);
        self.sent_commands += 1;
        Ok(CommandId(self.link.earlier_inputs() + self.sent_commands - 1))
    }

    /// The first command that the newest snapshot does not reflect.
    pub fn next_unsettled(&self) -> CommandId {
        CommandId(self.link.earlier_inputs() + self.sent_commands - self.pending.len() as u64)
    }

    /// The tick of the newest state that has arrived, or 0.
    pub fn newest_tick(&self) -> u32 {
        self.link.status.frames_run
    }

    /// The estimate of the room's time, as of the last [`advance`](Self::advance).
    pub fn room_time(&self) -> Duration {
        self.joined.as_ref().map_or(Duration::ZERO, |(_, clock)| clock.present)
    }

    /// The entities in view, oldest first. They are interpolated, and so a little in the past. Draw
    /// these: the room tests this client's shots against the same positions.
    pub fn entities(&self) -> impl Iterator<Item = Entity> {
        let clock = self.joined.iter().map(|(_, clock)| clock);
        clock.flat_map(|clock| self.view.at(clock.subticks(clock.shown), clock.hz))
    }

    /// The newest state that the room has sent of an entity.
    pub fn latest(&self, id: EntityId) -> Option<Entity> {
        self.view.latest(id, self.joined.as_ref()?.1.hz)
    }

    /// The newest state that the room has sent of the entity that this seat controls.
    pub fn own(&self) -> Option<Entity> {
        self.latest(self.view.head.own?)
    }

    /// Reads a named field of an entity that this client gave out. It is `None` if the entity's
    /// kind has no such field, or this client is not sent it.
    ///
    /// A number is as it was at the entity's time, and is interpolated if its field says so. A text,
    /// a list or a map is the newest that has come.
    pub fn field(&self, entity: &Entity, name: &str) -> Option<Value> {
        let mut state = State::new(entity.kind, entity.owner, entity.side);
        state.fields_mut().copy_from_slice(&entity.fields);
        let subticks = entity.time.as_secs_f64() * f64::from(self.joined.as_ref()?.1.hz * SUBTICKS);
        self.fields.get(entity.id, &state, subticks.round() as u32, name, &self.view)
    }

    /// Reads a named field of the room. Of a field for a side or an owner, it gives the value of
    /// this client's side or seat. An interpolated field is as old as the
    /// [`entities`](Self::entities), and any other is the newest that has come.
    pub fn room_field(&self, name: &str) -> Option<Value> {
        let clock = &self.joined.as_ref()?.1;
        self.fields.get_of_room(name, clock.subticks(clock.shown), &self.view)
    }

    /// The names of the fields that the rules have declared for a kind of entity.
    pub fn field_names(&self, kind: u32) -> impl Iterator<Item = &str> {
        self.fields.names(kind)
    }

    /// Predicts the seat's own entity after the commands in flight. It starts from the entity's
    /// newest state, and runs `step` with the data of each command. If a command has a position,
    /// that is applied before its step. When the room decides otherwise, the next snapshot corrects
    /// the prediction.
    pub fn predict(&self, mut step: impl FnMut(&mut Entity, &[u8])) -> Option<Entity> {
        let mut own = self.own()?;
        for (data, placement) in self.pending() {
            if let Some(placement) = placement {
                (own.position, own.facing) = placement;
            }
            step(&mut own, data);
        }
        Some(own)
    }

    /// The commands in flight, oldest first, which [`predict`](Self::predict) runs over. Each comes
    /// as its data, and the position and facing to which it moves the seat's own entity, if the
    /// room will accept that move.
    pub fn pending(&self) -> impl Iterator<Item = (&[u8], Option<(Position, f32)>)> {
        self.pending.iter().map(|command| {
            let epoch = self.view.head.epoch;
            let placed = command.placement.filter(|placed| epoch != 0 && placed.epoch == epoch);
            let round = |to: wire::Placement| Some((Point::round(to.position?)?.into(), to.facing));
            (&command.data[..], placed.and_then(round))
        })
    }

    /// Takes the oldest event.
    pub fn next_event(&mut self) -> Option<Event> {
        while self.events.is_empty() && self.read_record() {}
        if let Some(event) = self.events.pop_front().or_else(|| self.fields.next_change(&self.view))
        {
            return Some(event);
        }
        if self.joined.is_some() && !self.has_arrived && !self.has_told_end {
            let has_fields = self.fields.is_synced() || !self.view.head.has_fields;
            self.has_arrived = has_fields && self.view.has_all_entities();
            let seats = self.lobby.take_change().filter(|_| self.view.head.tick == 0);
            let lobby = seats.map(|seats| Event::Lobby { seats });
            if let Some(event) = self.has_arrived.then_some(Event::Arrived).or(lobby) {
                return Some(event);
            }
        }
        let end = self.link.end().filter(|_| !self.has_told_end)?;
        self.has_told_end = true;
        Some(Event::Ended { reason: end.reason(), detail: end.detail.clone() })
    }

    fn append(&mut self, record: seat_record::Body) -> Result<(), Error> {
        if self.is_spectator() {
            return Err(Error::OutOfTurn("a spectator has no seat"));
        }
        self.link.append(record)
    }

    fn on_status(&mut self, now: Time, status: &wire::RoomStatus) {
        self.lobby.update(&status.lobby);
        // A field can be read before the game takes its events, so the log is read as it comes.
        while self.events.len() < MAX_WAITING_EVENTS && self.read_record() {}
        if let Some(dropped) = status.dropped.filter(|_| self.joined.is_some()) {
            self.events.extend(self.drop_notices.on_status(dropped.first).then(|| dropped.into()));
        }
        // Until the roster has come, the highest rate is assumed, which keeps the most states.
        let hz = self.joined.as_ref().map_or(ROOM_HZ, |(_, clock)| clock.hz);
        if status.snapshot.is_empty() {
            return;
        }
        if std::mem::replace(&mut self.resumes, self.link.resumes) != self.link.resumes {
            self.view.doubt_all();
            self.joined.iter_mut().for_each(|(_, clock)| clock.forget_snapshots());
        }
        let kept_ticks = RoomClock::kept_ticks(hz);
        let on_state = |id, old: Option<&State>, new: &State| self.fields.on_state(id, old, new);
        match self.view.on_snapshot(&status.snapshot, kept_ticks, on_state) {
            Ok(true) => {
                self.fields.prune(self.view.head.tick.saturating_sub(kept_ticks), &self.view);
                self.acknowledge_snapshot(now);
            }
            Ok(false) => {}
            Err(error) => self.link.fail(error),
        }
    }

    /// Acknowledges the newest snapshot, and drops the pending commands that it reflects.
    fn acknowledge_snapshot(&mut self, now: Time) {
        let (head, link) = (&self.view.head, &mut self.link);
        (link.status.frames_run, link.status.earlier_snapshots) = (head.tick, self.view.ack_bits);
        (link.owes_status, self.snapshot_arrived) = (true, now);
        let unsettled = (link.earlier_inputs() + self.sent_commands).saturating_sub(head.commands);
        self.pending.drain(..self.pending.len().saturating_sub(unsettled as usize));
        link.settle(self.sent_commands - self.pending.len() as u64);
        self.joined.iter_mut().for_each(|(_, clock)| clock.on_snapshot(now, head.tick));
    }

    /// Handles the next record of the room's log. Returns false if there is none.
    fn read_record(&mut self) -> bool {
        let Some(bytes) = self.link.next_record().transpose() else { return false };
        let record = bytes.and_then(|bytes| Message::decode(bytes).or(Err(Malformed("record"))));
        if let Err(error) = record.and_then(|record| self.on_record(record)) {
            self.link.fail(error);
        }
        true
    }

    fn on_record(&mut self, record: wire::RoomRecord) -> Result<(), Malformed> {
        if let Some(room_record::Body::ArenaEvent(wire::ArenaEvent { number, .. })) = record.body {
            if (1..=self.last_event).contains(&number) {
                return Ok(());
            }
            self.last_event = self.last_event.max(number);
        }
        match (record.body, &mut self.joined) {
            (None, _) => {}
            // The log of a resumed link begins.
            (Some(room_record::Body::Roster(_)), Some(_)) => self.walls.forget_pieces(),
            (Some(room_record::Body::ArenaEvent(event)), Some((roster, _))) => match event.body {
                Some(arena_event::Body::Schema(schema)) => {
                    self.fields.on_schema(schema, &self.view)?
                }
                Some(arena_event::Body::Changes(changes)) => self.fields.on_changes(changes)?,
                Some(arena_event::Body::Forget(id)) => {
                    self.fields.on_forget(EntityId(id), event.tick)
                }
                Some(arena_event::Body::Synced(_)) => self.fields.on_synced(),
                Some(arena_event::Body::Walls(piece)) => {
                    self.link.status.ask_walls = false;
                    self.events.extend(self.walls.on_piece(&piece)?.then_some(Event::Walls))
                }
                Some(arena_event::Body::Doors(shut)) => {
                    self.events.extend(self.walls.on_doors(shut.doors).then_some(Event::Walls))
                }
                _ => {
                    let is_new = |event: &Event| match event {
                        Event::CommandsDropped { first, .. } => {
                            self.drop_notices.on_log_event(first.0)
                        }
                        _ => true,
                    };
                    self.events.extend(Event::read(event, roster)?.filter(is_new))
                }
            },
            (Some(room_record::Body::Roster(roster)), None)
                if (1..=ROOM_HZ).contains(&roster.frame_hz) =>
            {
                let Some(wire::ArenaSetup { rules, rules_version, .. }) = roster.arena.clone()
                else {
                    let detail = "the room is lockstep, and not an arena";
                    self.link.abort(End::new(EndReason::WrongKindOfRoom, detail));
                    return Ok(());
                };
                let (room, tick_hz, seats) =
                    (RoomId(roster.room), roster.frame_hz, Seat::from_roster(&roster));
                self.events.push_back(Event::Joined { room, rules, rules_version, tick_hz, seats });
                self.joined = Some((roster, RoomClock::new(tick_hz)));
            }
            _ => return Err(Malformed("record")),
        }
        Ok(())
    }
}

impl RoomClient for ArenaClient {
    fn receive(&mut self, now: Time, datagram: &mut [u8]) {
        let status = self.link.receive(now, datagram).unwrap_or_default();
        self.on_status(now, &status);
    }

    fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        datagram.clear();
        self.link.status.held_us =
            (now - self.snapshot_arrived).as_micros().min(u32::MAX.into()) as u32;
        self.link.transmit(now, datagram)
    }

    fn stream(&mut self) -> Option<&mut SecondStream> {
        Some(&mut self.link.stream)
    }

    fn follow_moves(&mut self) {
        self.link.hosts.follows_moves = true;
    }

    fn destination(&self) -> Option<&str> {
        Some(self.server())
    }

    fn receive_stream(&mut self, now: Time, bytes: &[u8]) {
        self.link.receive_stream(now, bytes).iter().for_each(|status| self.on_status(now, status));
    }
}
