//! What an arena keeps for one seat: its commands on the way in, and its downlink on the way out.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::snapshot::Head;
use tickshard_proto::wire::{self, RoomStatus, SeatStatus, arena_event};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::SeatView;

use super::commands::{CommandLimits, CommandQueue};
use super::deltas::Deltas;
use super::downlink::{Downlink, Outgoing, Writers};
use super::receive_times::ReceiveTimes;
use super::round_trip::RoundTrip;
use crate::net::link::{Endpoint, Priority, ServerLink};
use crate::room::game::RecordOrigin;
use crate::room::roster::{Roster, RosterEntry};

#[derive(Default, Serialize, Deserialize)]
pub struct ArenaSeat {
    pub commands: CommandQueue,
    pub downlink: Downlink,
    /// How many events the seat has been told.
    told: u64,

    // The rest is about the present link, and begins afresh with the next.
    #[serde(skip)]
    round_trip: RoundTrip,
    #[serde(skip)]
    receive_times: ReceiveTimes,
    /// The commands that were dropped last, and where the event that says so ends in the log.
    #[serde(skip)]
    last_dropped: Option<(wire::DroppedCommands, u64)>,
}

impl ArenaSeat {
    /// Gives an event the seat's next number.
    pub fn number(&mut self, tick: u32, event: arena_event::Body) -> wire::ArenaEvent {
        self.told += 1;
        wire::ArenaEvent { tick, number: self.told, body: Some(event) }
    }

    pub fn round_trip(&self) -> Duration {
        self.round_trip.mean()
    }

    pub fn prefetch(&self) {
        std::hint::black_box((self.round_trip.lowest(), self.commands.taken()));
        self.downlink.prefetch();
    }

    pub fn handle_new_link(&mut self, roster: &Roster, tick: u32, known_tick: u64) {
        self.downlink.restart(roster, tick, known_tick);
        (self.round_trip, self.receive_times) = Default::default();
        // A client that resumes still has its predictions.
        let dropped = self.last_dropped.filter(|_| known_tick > 0);
        self.last_dropped = dropped.map(|(dropped, _)| (dropped, self.downlink.log_end()));
    }

    pub fn handle_bytes(&mut self, now: Time, offset: u64) {
        self.receive_times.note(now, offset);
    }

    pub fn handle_status(&mut self, now: Time, status: &SeatStatus) {
        if let Some(sent) = self.downlink.acknowledge(status) {
            let held = Duration::from_micros(status.held_us.into());
            self.round_trip.sample((now - sent).saturating_sub(held));
        }
    }

    /// A command that comes before or after play is only counted.
    pub fn handle_command(&mut self, command: wire::Command, origin: RecordOrigin<'_>) {
        let came = self.receive_times.take(origin.end_offset);
        let waited = came.map_or(Duration::ZERO, |came| origin.tick_due - came);
        let is_playing = origin.sender.is_ready && origin.is_running;
        self.commands.push(is_playing.then_some((command, waited)));
    }

    /// Adds the seat's commands for `tick` to its `record`, with any that were dropped.
    pub fn apply_commands(
        &mut self,
        seat: SeatId,
        tick: u32,
        newest_snapshot: u32,
        limits: &CommandLimits,
        record: &mut wire::ArenaTick,
    ) {
        let (applied, trip) = (&mut record.commands, &self.round_trip);
        let dropped = self.commands.drain_into(applied, seat, tick, newest_snapshot, trip, limits);
        record.dropped.extend(dropped.map(|dropped| (seat.0.into(), dropped)));
    }

    pub fn tell_dropped(&mut self, tick: u32, dropped: wire::DroppedCommands) {
        let event = self.number(tick, arena_event::Body::Dropped(dropped));
        self.downlink.events.push(event);
        self.last_dropped = Some((dropped, self.downlink.log_end()));
    }

    /// Sends the seat its events, and a snapshot once the room has started.
    pub fn send(
        &mut self,
        now: Time,
        link: &mut ServerLink,
        (view, deltas, viewer): (SeatView<'_>, &mut Deltas, &RosterEntry),
        lobby: &[u8],
        writers: &mut Writers,
        endpoint: &mut Endpoint,
    ) {
        let head = Head {
            tick: writers.snapshots.tick(),
            round_trip_ms: self.round_trip.recent_lowest().as_millis() as u32,
            commands: self.commands.taken(),
            ..Head::default()
        };
        // A snapshot can overtake the event that tells of dropped commands. The client would then
        // take them as applied, so the status repeats the news until that event is acknowledged.
        self.last_dropped.take_if(|(_, end)| link.acked() >= *end);
        let status = RoomStatus {
            dropped: self.last_dropped.map(|(dropped, _)| dropped),
            lobby: Bytes::copy_from_slice(lobby),
            ..RoomStatus::default()
        };
        let outgoing = Outgoing { view, deltas, viewer, head, status, priority: Priority::Live };
        self.downlink.send(now, link, outgoing, writers, endpoint);
    }
}
