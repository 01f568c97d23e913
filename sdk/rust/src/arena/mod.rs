//! A seat in an arena: the server runs the game, and this client sends commands and shows its state.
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
mod drops;
mod event;
mod view;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use tickshard_proto::Malformed;
use tickshard_proto::limits::{INPUT_BYTES, PAYLOAD_BYTES, ROOM_HZ};
use tickshard_proto::moves::Point;
use tickshard_proto::wire::{self, End, room_record, seat_record};

pub use event::Event;
pub use tickshard_proto::wire::{ClaimOutcome, EndReason, Presence};
pub use view::Entity;

pub use crate::room::{Loading, Seat};
pub use crate::scene::Position;

use crate::link::RoomLink;
use crate::room::Lobby;
use crate::{EntityId, Error, RoomClient, RoomId, SeatId, SecondStream, Signal, Time, at_most};
use clock::Clock;
use drops::Drops;
use view::View;

/// One of a seat's commands. They count from 0, and on through a rejoin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub u64);

/// What a player does in one tick.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    data: &'a [u8],
    target: Option<EntityId>,
    placement: Option<(Position, f32)>,
}

impl<'a> Command<'a> {
    /// Up to 512 bytes, as the rules read them.
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, target: None, placement: None }
    }

    /// Names the entity that a shot in it hit on this client's screen.
    pub fn hitting(self, target: EntityId) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Moves the own entity, where the rules leave that to the client.
    pub fn moving_to(self, position: Position, facing: f32) -> Self {
        Self { placement: Some((position, facing)), ..self }
    }
}

/// The client's end of a link to an arena, with no socket or clock.
///
/// Put it on a network as a [`RoomClient`]. Each frame of the game: take the events, [`advance`](Self::advance),
/// send that many commands, and draw.
pub struct ArenaClient {
    link: RoomLink,
    /// Both are there once the roster has come.
    joined: Option<(wire::Roster, Clock)>,
    lobby: Lobby,
    view: View,
    snapshot_came: Time,
    /// Those that the newest snapshot does not reflect, oldest first.
    pending: VecDeque<wire::Command>,
    sent_commands: u64,
    drops: Drops,
    /// The epoch that the game has been moved to.
    epoch: u32,
    events: VecDeque<Event>,
    has_arrived: bool,
    told_end: bool,
}

impl ArenaClient {
    /// Begins to join the seat of `token`, which takes over from any earlier client with it.
    ///
    /// A room that was created with a version takes only that `game_version`. `random` must come from
    /// a secure source, and be new each time.
    pub fn new(
        now: Time,
        token: &str,
        game_version: &str,
        random: [u8; 16],
    ) -> Result<Self, Error> {
        Ok(Self {
            link: RoomLink::new(now, token, game_version, random)?,
            joined: None,
            lobby: Lobby::default(),
            view: View::default(),
            snapshot_came: now,
            pending: VecDeque::new(),
            sent_commands: 0,
            drops: Drops::default(),
            epoch: 0,
            events: VecDeque::new(),
            has_arrived: false,
            told_end: false,
        })
    }

    /// The room's host name or IP address, and port.
    pub fn server(&self) -> &str {
        &self.link.token.server
    }

    /// This client's seat.
    pub fn seat(&self) -> SeatId {
        self.link.token.address.seat
    }

    /// How the link to the room is doing.
    pub fn signal(&self, now: Time) -> Signal {
        self.link.signal(now)
    }

    /// Shows the others how far this client has loaded.
    pub fn set_loaded(&mut self, percent: u8) {
        self.link.status.loaded_percent = percent.min(100).into();
    }

    /// Says that this seat can start, with a loadout of up to 4 KiB for the rules. Only a seat's first counts.
    pub fn ready(&mut self, loadout: &[u8]) -> Result<(), Error> {
        at_most("a loadout's size in bytes", loadout.len(), PAYLOAD_BYTES)?;
        self.link.status.loaded_percent = 0;
        self.link.append(seat_record::Body::Ready(loadout.to_vec().into()))
    }

    /// Gives the seat up for good. Keep polling until the room answers with [`EndReason::Left`].
    pub fn leave(&mut self) -> Result<(), Error> {
        self.link.append(seat_record::Body::Leave(wire::LeaveRoom {}))
    }

    /// Moves the room's time and what is shown on to `now`, and returns how many commands to send: one
    /// for each of the room's ticks, and none before it starts or while a second's worth is unanswered.
    pub fn advance(&mut self, now: Time) -> usize {
        let head = &self.view.head;
        let Some((_, clock)) = self.joined.as_mut().filter(|_| head.tick > 0) else { return 0 };
        let due = clock.advance(now, head.tick, Duration::from_millis(head.round_trip_ms.into()));
        let room = (clock.hz as usize).saturating_sub(self.pending.len());
        let epoch = head.epoch;
        if let Some(own) = self.own().filter(|_| epoch != self.epoch) {
            self.epoch = epoch;
            self.events.extend((epoch != 0).then_some(Event::Corrected { position: own.position }));
        }
        if self.link.end.is_some() { 0 } else { room.min(due as usize) }
    }

    /// Sends a command, as made at the last [`advance`](Self::advance) by a player who saw the
    /// [`entities`](Self::entities) as they then were.
    pub fn send_command(&mut self, command: Command<'_>) -> Result<CommandId, Error> {
        at_most("a command's size in bytes", command.data.len(), INPUT_BYTES)?;
        let started = self.joined.as_ref().filter(|_| self.view.head.tick > 0 && !self.told_end);
        let (_, clock) = started.ok_or(Error::OutOfTurn("the room is not running"))?;
        let place = |(position, facing): (Position, f32)| wire::Placement {
            position: Some(position.into()),
            facing,
            epoch: self.epoch,
        };
        let command = wire::Command {
            data: command.data.to_vec().into(),
            seen: clock.moment(clock.shown),
            made: clock.moment(clock.present),
            target: command.target.map_or(0, |target| target.0),
            placement: command.placement.map(place),
        };
        self.link.append(seat_record::Body::Command(command.clone()))?;
        self.pending.push_back(command);
        self.sent_commands += 1;
        Ok(CommandId(self.link.earlier_inputs + self.sent_commands - 1))
    }

    /// The first command that the newest snapshot does not reflect.
    pub fn next_unsettled(&self) -> CommandId {
        CommandId(self.link.earlier_inputs + self.sent_commands - self.pending.len() as u64)
    }

    /// The room's time at the last [`advance`](Self::advance), by a clock that is kept in step with it.
    pub fn room_time(&self) -> Duration {
        self.joined.as_ref().map_or(Duration::ZERO, |(_, clock)| clock.present)
    }

    /// The entities in view, oldest first, moving smoothly a little in the past. This is what to draw,
    /// and what the room tests this client's shots against.
    pub fn entities(&self) -> impl Iterator<Item = Entity> {
        self.joined.iter().flat_map(|(_, clock)| self.view.at(clock.moment(clock.shown), clock.hz))
    }

    /// An entity as the room last gave it.
    pub fn latest(&self, id: EntityId) -> Option<Entity> {
        self.view.latest(id, self.joined.as_ref()?.1.hz)
    }

    /// The entity that this seat controls, as the room last gave it.
    pub fn own(&self) -> Option<Entity> {
        self.latest(self.view.head.own?)
    }

    /// The own entity as it will be once the room has the commands that are under way: its latest
    /// state, with `step` run for the data of each. So whatever the room decides otherwise corrects it.
    /// A position that a command has is applied before its step.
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

    /// What [`predict`](Self::predict) runs over: the commands under way, oldest first. Each is its
    /// data, and the position and facing that it moves the own entity to, if the room will heed that.
    pub fn pending(&self) -> impl Iterator<Item = (&[u8], Option<(Position, f32)>)> {
        self.pending.iter().map(|command| {
            let placed =
                command.placement.filter(|it| it.epoch != 0 && it.epoch == self.view.head.epoch);
            let to = placed.and_then(|it| Some((Point::round(it.position?)?.into(), it.facing)));
            (&command.data[..], to)
        })
    }

    /// The oldest event not yet taken.
    pub fn next_event(&mut self) -> Option<Event> {
        while self.events.is_empty() && self.read_record() {}
        if let Some(event) = self.events.pop_front() {
            return Some(event);
        }
        if self.joined.is_some() && !self.has_arrived && !self.told_end {
            self.has_arrived = self.view.is_whole();
            let lobby = self
                .lobby
                .take_change()
                .filter(|_| self.view.head.tick == 0)
                .map(|seats| Event::Lobby { seats });
            if let Some(event) = self.has_arrived.then_some(Event::Arrived).or(lobby) {
                return Some(event);
            }
        }
        let end = self.link.end.as_ref().filter(|_| !self.told_end)?;
        self.told_end = true;
        Some(Event::Ended { reason: end.reason(), detail: end.detail.clone() })
    }

    fn hear(&mut self, now: Time, status: &wire::RoomStatus) {
        self.lobby.note(&status.lobby);
        if self.joined.is_none() {
            self.read_record();
        }
        if let Some(dropped) = status.dropped.filter(|_| self.joined.is_some()) {
            self.events.extend(self.drops.hear_early(dropped.first).then(|| dropped.into()));
        }
        // A snapshot that comes before the roster is taken to be at the highest rate.
        let hz = self.joined.as_ref().map_or(ROOM_HZ, |(_, clock)| clock.hz);
        match Some(&status.snapshot)
            .filter(|it| !it.is_empty())
            .map(|it| self.view.take(it, Clock::kept_ticks(hz)))
        {
            None | Some(Ok(false)) => {}
            Some(Ok(true)) => self.took_snapshot(now),
            Some(Err(error)) => self.link.fail(error),
        }
    }

    fn took_snapshot(&mut self, now: Time) {
        let (head, link) = (&self.view.head, &mut self.link);
        (link.status.frames_run, link.status.earlier_snapshots) = (head.tick, self.view.earlier);
        (link.owes_status, self.snapshot_came) = (true, now);
        let unsettled = (link.earlier_inputs + self.sent_commands).saturating_sub(head.commands);
        self.pending.drain(..self.pending.len().saturating_sub(unsettled as usize));
        self.joined.iter_mut().for_each(|(_, clock)| clock.arrived(now, head.tick));
    }

    /// False if there is none.
    fn read_record(&mut self) -> bool {
        let record = self
            .link
            .next_record()
            .transpose()
            .map(|bytes| wire::RoomRecord::decode(bytes?).or(Err(Malformed("record"))));
        match record.map(|record| self.read(record?)) {
            None => return false,
            Some(Err(error)) => self.link.fail(error),
            Some(Ok(())) => {}
        }
        true
    }

    fn read(&mut self, record: wire::RoomRecord) -> Result<(), Malformed> {
        match (record.body, &self.joined) {
            (None, _) => {}
            (Some(room_record::Body::ArenaEvent(event)), Some((roster, _))) => {
                let is_news = |event: &Event| match event {
                    Event::CommandsDropped { first, .. } => self.drops.hear_in_order(first.0),
                    _ => true,
                };
                self.events.extend(Event::read(event, roster)?.filter(is_news))
            }
            (Some(room_record::Body::Roster(roster)), None)
                if (1..=ROOM_HZ).contains(&roster.frame_hz) =>
            {
                let Some(wire::ArenaSetup { rules, rules_version, .. }) = roster.arena.clone()
                else {
                    self.link.give_up(End::new(
                        EndReason::WrongKindOfRoom,
                        "the room is lockstep, and not an arena",
                    ));
                    return Ok(());
                };
                let (room, tick_hz, seats) =
                    (RoomId(roster.room), roster.frame_hz, Seat::all_of(&roster));
                self.events.push_back(Event::Joined { room, rules, rules_version, tick_hz, seats });
                self.joined = Some((roster, Clock::new(tick_hz)));
            }
            _ => return Err(Malformed("record")),
        }
        Ok(())
    }
}

impl RoomClient for ArenaClient {
    fn receive(&mut self, now: Time, datagram: &mut [u8]) {
        let status = self.link.receive(now, datagram).unwrap_or_default();
        self.hear(now, &status);
    }

    fn transmit(&mut self, now: Time, datagram: &mut Vec<u8>) -> bool {
        datagram.clear();
        self.link.status.held_us =
            (now - self.snapshot_came).as_micros().min(u32::MAX.into()) as u32;
        self.link.transmit(now, datagram)
    }

    fn stream(&mut self) -> Option<&mut SecondStream> {
        Some(&mut self.link.stream)
    }

    fn receive_stream(&mut self, now: Time, bytes: &[u8]) {
        self.link.receive_stream(now, bytes).iter().for_each(|status| self.hear(now, status));
    }
}
