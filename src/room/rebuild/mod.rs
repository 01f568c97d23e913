//! Rebuilds a room from the records of its replay, after a crash, in a take-over or for a drain.
//!
//! Each record goes through the code that made it, while the log takes the record as it was. So the
//! room comes to the state that it had, and emits what it emitted. That is done off the shards.

mod source;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use tickshard_proto::replay::Record;
use tickshard_proto::wire::{self, End, frame_event, room_note, room_record::Body};
use tickshard_proto::{SeatId, Secret, Time};
use tickshard_rules::Rules;

use super::game::{GameContext, change_roster};
use super::lifecycle::Lifecycle;
use super::roster::{RosterChange, RosterEntry};
use super::seat::Seat;
use super::{Occupant, Room, RoomEvent, RoomIo, RoomPlan, ToReplays, checkpoints, is_in_log};
use crate::net::link::LinkEvent;
pub use source::RulesSource;

/// A rebuilt room waits this long for the clients that were playing.
const HOLD: Duration = Duration::from_secs(2);
/// No link exists during a rebuild, so nothing depends on the time.
const NOW: Time = Time::ZERO;
const NO_SUCH_SEAT: &str = "a record names a seat that the room does not have";

/// A room that is ready for a shard.
pub struct RebuiltRoom {
    pub room: Room,
    /// What the store may not have got of all that the room has emitted.
    pub events: Vec<RoomEvent>,
    pub requests: VecDeque<ToReplays>,
}

impl RebuiltRoom {
    /// Opens a room again to which nothing had happened.
    pub fn unchanged(plan: RoomPlan, shard: u8, rules: &Rules, mut io: RoomIo) -> Self {
        let room = Room::open(plan, shard, rules, &mut io);
        Self { room, events: Vec::new(), requests: VecDeque::new() }
    }

    /// Makes a room that only tells its clients how it has ended.
    pub fn closed(plan: RoomPlan, end: End, shard: u8, rules: &Rules, io: RoomIo) -> Self {
        let (id, mut closed) = (plan.id, Self::unchanged(plan, shard, rules, io));
        closed.requests.push_back(ToReplays::Close(id));
        (closed.room.lifecycle, closed.room.game) = (Lifecycle::Closed(end), None);
        // Whoever still sends on a link is told to resume it, and learns the end by that.
        let room = &mut closed.room;
        (0..room.settings.spectators).for_each(|_| _ = room.spectators.add());
        room.acceptors().for_each(|acceptor| acceptor.expect(wire::LinkedClient::default()));
        closed
    }

    /// Each seat's last player and its presence, with its secret unless it has no more right to the seat.
    pub fn seats(&self) -> impl Iterator<Item = (Occupant, wire::Presence, Option<Secret>)> {
        let seat = |(entry, seat): (&RosterEntry, &Seat)| {
            (
                entry.occupant.into(),
                entry.presence,
                (!seat.is_leaving()).then(|| seat.acceptor().secret()),
            )
        };
        self.room.log.roster().entries().iter().zip(self.room.seats.all()).map(seat)
    }
}

pub struct Rebuild {
    room: Room,
    io: RoomIo,
    /// The store has this many changes of the room's seats.
    stored_changes: u64,
    events: Vec<RoomEvent>,
}

impl Rebuild {
    /// Takes the `first` record. Of the seats in `plan`, only the secrets count.
    pub fn new(
        first: Record<'_>,
        mut plan: RoomPlan,
        (shard, stored_changes): (u8, u64),
        rules: &Rules,
        mut io: RoomIo,
    ) -> Result<Self, String> {
        let Some(Body::Roster(roster)) = decode(&first)? else {
            return Err("its replay has no roster".into());
        };
        let is_same_type = roster.frame_hz == plan.settings.frame_hz
            && roster.arena.is_some() == plan.settings.rules().is_some();
        if !is_same_type {
            return Err("its type now has another `frame_hz`, or is of another kind".into());
        } else if roster.seats.len() > plan.seats.len() || roster.check_every == 0 {
            return Err("its roster is not the stored one".into());
        }
        plan.seats.truncate(roster.seats.len());
        plan.seats.iter_mut().for_each(|seat| (seat.data, seat.account) = Default::default());
        let mut room = Room::with_roster(roster, plan, shard, rules, &mut io)?;
        room.log.begin_replay();
        room.log.extend(first.delimited, true);
        Ok(Self { room, io, stored_changes, events: Vec::new() })
    }

    pub fn frames(&self) -> u32 {
        self.room.game.as_ref().map_or(0, |game| game.frames())
    }

    pub fn is_unjoined(&self) -> bool {
        self.room.is_unjoined()
    }

    pub fn is_undecided(&self) -> bool {
        self.room.lifecycle.is_undecided()
    }

    /// The oldest revision among the clients that are playing, if any are.
    pub fn oldest_revision(&self) -> Option<u32> {
        self.room.seats.oldest_revision(self.room.log.roster())
    }

    /// Skips to a checkpoint. The room must have had its first two frames, which bring its rules and
    /// its map. After an error it is of no use.
    pub fn restore(&mut self, state: &[u8], source: &mut RulesSource) -> Result<(), String> {
        checkpoints::restore(&mut self.room, state, source, &mut self.io)?;
        self.events.clear();
        let is_stored = self.room.log.seat_changes() <= self.stored_changes;
        is_stored.then_some(()).ok_or("the store lacks a change of a seat from before it".into())
    }

    /// Takes the next record.
    pub fn apply(&mut self, record: Record<'_>, source: &mut RulesSource) -> Result<(), String> {
        let body = decode(&record)?;
        if is_in_log(record.body) {
            self.room.log.extend(record.delimited, matches!(body, Some(Body::SeatData(_))));
        }
        // A later release has written a record that this one does not know.
        self.replay(body.ok_or("its replay has an unknown record")?, source)?;
        self.take_events();
        Ok(())
    }

    /// The replay has `position` bytes of records, and the store has `stored_changes` by now.
    pub fn finish(mut self, position: u64, stored_changes: u64) -> Result<RebuiltRoom, String> {
        let Self { room, io, .. } = &mut self;
        let game = room.game.as_deref_mut().expect("a room is closed only by a tick");
        let (age, seats, log) = (room.clock.age(), room.seats.all_mut(), &mut room.log);
        let acked =
            game.end_replay(!room.lifecycle.is_undecided(), GameContext { age, seats, log, io })?;
        for (entry, seat) in log.roster().entries().iter().zip(seats) {
            seat.resume(age, entry.presence, game.frames(), acked);
        }
        let has_ended = room.stage().is_none();
        room.log.end_replay(position, has_ended, room.settings.frame_hz, io);
        room.standstill.hold(if has_ended { 0 } else { room.settings.ticks(HOLD) });
        room.seats.forget_reported();
        room.report_presence(io);

        // What the rules have emitted has to come before the room's end.
        let mut events = Vec::from_iter(std::iter::from_fn(|| self.io.poll_event()));
        self.events.retain(
            |event| !matches!(event, RoomEvent::Seat(update) if update.number <= stored_changes),
        );
        let seat_events = self.events.partition_point(|event| matches!(event, RoomEvent::Seat(_)));
        events.extend(self.events.drain(seat_events..));
        self.events.append(&mut events);
        let requests = std::mem::take(self.io.poll_replays());
        Ok(RebuiltRoom { room: self.room, events: self.events, requests })
    }

    fn take_events(&mut self) {
        while let Some(event) = self.io.poll_event() {
            match &event {
                RoomEvent::Seat(update) if update.number <= self.stored_changes => {}
                RoomEvent::Seat(_) | RoomEvent::Result(_) | RoomEvent::Ended => {
                    self.events.push(event)
                }
                _ => {}
            }
        }
    }

    fn replay(&mut self, record: Body, source: &mut RulesSource) -> Result<(), String> {
        let (room, io) = (&mut self.room, &mut self.io);
        let (age, is_undecided) = (room.clock.age(), room.lifecycle.is_undecided());
        let is_frame = matches!(record, Body::Frame(_) | Body::ArenaTick(_));
        if is_frame && is_undecided && !room.lifecycle.is_running() {
            room.seats.start(age);
            room.lifecycle = Lifecycle::Running { since: age };
        }
        let (game, log) = (room.game.as_deref_mut().expect("it is not closed"), &mut room.log);
        let seat_count = room.seats.all().len();
        match &record {
            // This is the frame that was kept back, with the verdict.
            Body::Frame(_) if !is_undecided => {
                room.tell_result(NOW, true, io);
                return Ok(());
            }
            Body::Frame(frame) => room.seats.replay_presence(presence_in(frame), age, game, log)?,
            Body::ArenaTick(tick) => {
                room.seats.replay_presence(tick.presence.clone(), age, game, log)?
            }
            Body::SeatData(data) => {
                room.seats
                    .all_mut()
                    .get_mut(data.seat as usize)
                    .ok_or(NO_SUCH_SEAT)?
                    .set_data(&data.data);
            }
            Body::Loadout(loadout) if (loadout.seat as usize) < seat_count => {
                change_roster(RosterChange::Loadout(loadout.clone()), age, game, log);
            }
            Body::Seating(seating)
                if seating.seat as usize
                    <= seat_count.min(room.settings.most_seats_of_kind() - 1)
                    && seating.player.is_some() =>
            {
                let context = &mut GameContext { age, seats: room.seats.all_mut(), log, io };
                room.seating.give(NOW, seating.clone(), game, context);
            }
            Body::Loadout(_) | Body::Seating(_) => return Err(NO_SUCH_SEAT.into()),
            Body::Note(wire::RoomNote { seat, body: Some(note) }) => {
                replay_note(room, SeatId(*seat as u16), note, io)?;
            }
            Body::End(end) => {
                if is_undecided {
                    room.decide(Err(end.clone()), None, io);
                }
                room.tell_result(NOW, true, io);
                if room.stage().is_some() {
                    room.end(NOW, end.clone(), io);
                }
                return Ok(());
            }
            _ => {}
        }

        let decision = match &record {
            Body::Note(wire::RoomNote { body: Some(room_note::Body::Decision(made)), .. }) => {
                Some(made.clone())
            }
            _ => None,
        };
        let (game, log) = (room.game.as_deref_mut().expect("it is not closed"), &mut room.log);
        game.replay(record, source, GameContext { age, seats: room.seats.all_mut(), log, io })?;
        if is_frame {
            log.mark(game.frames());
            room.clock.end_tick(false);
        }
        match decision.map(|made| (made.verdict, made.abort)) {
            Some((Some(verdict), cause)) => room.decide(Ok(verdict), cause, io),
            Some((None, end)) => room.decide(Err(end.unwrap_or_default()), None, io),
            None => {}
        }
        Ok(())
    }
}

/// Applies what a note says of the seats and the spectators. The rest is the game's.
fn replay_note(
    room: &mut Room,
    id: SeatId,
    note: &room_note::Body,
    io: &mut RoomIo,
) -> Result<(), String> {
    let (age, log) = (room.clock.age(), &mut room.log);
    let game = room.game.as_deref_mut().expect("it is not closed");
    match (note, id.spectator_index()) {
        (room_note::Body::Client(client), Some(index)) => {
            room.spectators.acceptors.get_mut(index).ok_or(NO_SUCH_SEAT)?.expect(*client);
            game.handle_spectator_event(index, LinkEvent::Opened, log);
        }
        (room_note::Body::Spectator(follows), _) => {
            let is_arena = room.settings.rules().is_some();
            if *follows != is_arena || is_arena && id.index() >= room.seats.all().len() {
                return Err(NO_SUCH_SEAT.into());
            }
            room.spectators.add();
            game.add_spectator(follows.then_some(id), log);
        }
        (room_note::Body::Decision(_), _) if !room.lifecycle.is_undecided() => {
            return Err("it has two results".into());
        }
        (room_note::Body::Decision(wire::Decision { last_frame, .. }), _) => {
            if let Some(frame) = last_frame.as_ref().filter(|_| room.lifecycle.is_running()) {
                room.seats.replay_presence(presence_in(frame), age, game, log)?;
            }
        }
        (room_note::Body::Findings(_) | room_note::Body::Deliveries(_), _) => {}
        _ => {
            room.seats.all_mut().get_mut(id.index()).ok_or(NO_SUCH_SEAT)?.replay(id, note, log, io);
            if let room_note::Body::Client(_) = note {
                room.lifecycle.handle_join(age);
            }
        }
    }
    Ok(())
}

fn presence_in(frame: &wire::Frame) -> impl Iterator<Item = wire::PresenceChange> {
    frame.events.iter().filter_map(|event| match event.body {
        Some(frame_event::Body::Presence(change)) => Some(change),
        _ => None,
    })
}

fn decode(record: &Record<'_>) -> Result<Option<Body>, String> {
    let decoded = wire::RoomRecord::decode(record.body);
    decoded.map(|record| record.body).map_err(|error| error.to_string())
}
