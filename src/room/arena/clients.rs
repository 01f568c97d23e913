//! The seats and the spectators of an arena, and what each is told of the rules' work.

use bytes::Bytes;
use tickshard_proto::wire::{self, arena_event};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::{ArenaRunner, Loader, Saver};

use super::deliveries::Deliveries;
use super::deltas::Deltas;
use super::downlink::Writers;
use super::events::EventLog;
use super::replica::SnapshotWriter;
use super::seat::ArenaSeat;
use super::spectating::Spectating;
use crate::config::{ArenaSettings, RoomSettings};
use crate::room::game::GameContext;
use crate::room::io::RoomIo;
use crate::room::log::RoomLog;
use crate::room::roster::{Roster, RosterEntry};
use crate::room::seat::Seat;

pub struct Clients {
    /// These are in the order of the roster.
    pub seats: Vec<ArenaSeat>,
    pub spectating: Spectating,
    pub writers: Writers,
    /// The seats share these. Spectators are shown other ticks, and have their own.
    deltas: Deltas,
    deliveries: Deliveries,
}

impl Clients {
    pub fn new(roster: &wire::Roster, settings: &RoomSettings, arena: &ArenaSettings) -> Self {
        let snapshots = SnapshotWriter::new(roster.frame_hz, arena.snapshot_bytes);
        Self {
            seats: roster.seats.iter().map(|_| ArenaSeat::default()).collect(),
            spectating: Spectating::new(settings),
            writers: Writers { snapshots, changes: Default::default(), walls: Bytes::new() },
            deltas: Deltas::default(),
            deliveries: Deliveries::default(),
        }
    }

    /// The newcomer starts with nothing of what the seat's last player was sent or had waiting.
    pub fn seat(&mut self, seating: &wire::Seating, tick: u32) {
        let id = SeatId(seating.seat as u16);
        self.spectating.end_feeds_of(id);
        let public = wire::Seating { data: String::new(), account: String::new(), ..*seating };
        self.tell_all(tick, &arena_event::Body::Seating(public));
        self.seats.resize_with(self.seats.len().max(id.index() + 1), ArenaSeat::default);
        self.seats[id.index()] = ArenaSeat::default();
    }

    pub fn deliver_events(&mut self, runner: &mut ArenaRunner, tick: u32) {
        for (seat, event) in runner.drain_events() {
            let is_watched = matches!(event, arena_event::Body::Game(_));
            let event = self.seats[seat.index()].number(tick, event);
            if is_watched {
                self.spectating.tell(seat, &event);
            }
            self.seats[seat.index()].downlink.events.push(event);
        }
    }

    pub fn tell_all(&mut self, tick: u32, event: &arena_event::Body) {
        for (id, seat) in (0..).map(SeatId).zip(&mut self.seats) {
            let event = seat.number(tick, event.clone());
            self.spectating.tell(id, &event);
            seat.downlink.events.push(event);
        }
    }

    /// Sends every seat the next tick, or the `lobby` while there is one.
    pub fn send(
        &mut self,
        now: Time,
        runner: &ArenaRunner,
        lobby: Option<&[u8]>,
        room: GameContext<'_>,
    ) {
        if lobby.is_none() {
            self.writers.snapshots.next_tick();
        }
        self.writers.changes.next_tick();
        for seat in room.log.roster().entries().iter().zip(room.seats) {
            self.send_to(now, seat, runner, lobby.unwrap_or_default(), room.io);
        }
        self.spectating.advance(self.writers.snapshots.tick(), runner, room.log.roster());
    }

    pub fn send_to(
        &mut self,
        now: Time,
        (entry, seat): (&RosterEntry, &mut Seat),
        runner: &ArenaRunner,
        lobby: &[u8],
        io: &mut RoomIo,
    ) {
        let Some(link) = seat.link_mut() else { return };
        let (own, endpoint) = (&mut self.seats[entry.id.index()], io.endpoint_mut());
        let view = (runner.seat_view(entry.id), &mut self.deltas, entry);
        own.send(now, link, view, lobby, &mut self.writers, endpoint);
    }

    /// Takes the place of [`send`](Self::send) in a rebuild, where no client has a link.
    pub fn skip_sending(&mut self, runner: &ArenaRunner, roster: &Roster) {
        self.writers.snapshots.set_tick(runner.ticks());
        self.spectating.want_watched(roster);
        self.spectating.advance(runner.ticks(), runner, roster);
    }

    pub fn save_state(&self, to: &mut Saver) {
        to.put(&self.seats);
        self.spectating.save_state(to);
    }

    pub fn restore_state(&mut self, from: &mut Loader<'_>, roster: &Roster) -> Result<(), String> {
        self.seats = from.take()?;
        self.spectating.restore_state(from)?;
        self.spectating.want_watched(roster);
        Ok(())
    }

    pub fn note_deliveries(&mut self, log: &mut RoomLog) {
        self.deliveries.note(event_logs(&mut self.seats, &mut self.spectating), log);
    }

    pub fn replay_deliveries(&mut self, note: &wire::Deliveries) {
        Deliveries::replay(note, event_logs(&mut self.seats, &mut self.spectating));
    }
}

/// The events of every seat and spectator.
fn event_logs<'a>(
    seats: &'a mut [ArenaSeat],
    spectating: &'a mut Spectating,
) -> impl Iterator<Item = (SeatId, &'a mut EventLog)> {
    let of_seats = seats.iter_mut().map(|seat| &mut seat.downlink.events);
    (0..).map(SeatId).zip(of_seats).chain(spectating.event_logs())
}
