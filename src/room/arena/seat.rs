//! What an arena keeps for one seat: its commands on the way in, and its events and snapshots on
//! the way out.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::snapshot::Head;
use tickshard_proto::wire::{self, End, EndReason, RoomStatus, SeatStatus, arena_event};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::SeatView;

use super::commands::{CommandLimits, CommandQueue};
use super::events::EventLog;
use super::receive_times::ReceiveTimes;
use super::replica::{Replica, SnapshotWriter};
use super::round_trip::RoundTrip;
use crate::net::link::{Endpoint, Priority, ServerLink};
use crate::room::game::RecordOrigin;
use crate::room::roster::Roster;

/// A client that has been silent for this long is sent no snapshots.
const SILENT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct ArenaSeat {
    commands: CommandQueue,
    events: EventLog,

    // The rest is about the present link, and begins afresh with the next.
    replica: Replica,
    round_trip: RoundTrip,
    receive_times: ReceiveTimes,
    /// The commands that were dropped last, and where the event that says so ends in `events`.
    last_dropped: Option<(wire::DroppedCommands, u64)>,
}

impl ArenaSeat {
    pub fn commands_taken(&self) -> u64 {
        self.commands.taken()
    }

    pub fn round_trip(&self) -> Duration {
        self.round_trip.mean()
    }

    /// The offset at which the seat's events end.
    pub fn log_end(&self) -> u64 {
        self.events.log().end()
    }

    pub fn tell(&mut self, tick: u32, event: arena_event::Body) {
        self.events.push(tick, event);
    }

    /// A new client takes every seat to be online, so it is told of those that are not.
    pub fn handle_new_link(&mut self, roster: &Roster, tick: u32) {
        self.events.restart(roster.record_for_clients(), tick);
        (self.replica, self.round_trip, self.receive_times, self.last_dropped) = Default::default();
        for entry in roster.entries().iter().filter(|entry| !entry.is_online()) {
            let (seat, presence) = (entry.id.0.into(), entry.presence.into());
            self.tell(tick, arena_event::Body::Presence(wire::PresenceChange { seat, presence }));
        }
    }

    pub fn handle_bytes(&mut self, now: Time, offset: u64) {
        self.receive_times.note(now, offset);
    }

    pub fn handle_status(&mut self, now: Time, status: &SeatStatus) {
        if let Some(sent) = self.replica.acknowledge(status.frames_run, status.earlier_snapshots) {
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

    /// Adds the seat's commands for `tick` to `applied`, and tells it of any that were dropped.
    pub fn apply_commands(
        &mut self,
        seat: SeatId,
        tick: u32,
        newest_snapshot: u32,
        limits: &CommandLimits,
        applied: &mut Vec<wire::AppliedCommand>,
    ) {
        let dropped = self.commands.drain_into(
            applied,
            seat,
            tick,
            newest_snapshot,
            &self.round_trip,
            limits,
        );
        if let Some(dropped) = dropped {
            self.tell(tick, arena_event::Body::Dropped(dropped));
            self.last_dropped = Some((dropped, self.log_end()));
        }
    }

    /// Sends the seat its events, and a snapshot once the room has started.
    pub fn send(
        &mut self,
        now: Time,
        link: &mut ServerLink,
        view: SeatView<'_>,
        lobby: &[u8],
        snapshots: &mut SnapshotWriter,
        endpoint: &mut Endpoint,
    ) {
        if !self.events.acknowledge(link.acked()) {
            let end = End::new(EndReason::TooFarBehind, "too many events were waiting; join again");
            return link.end(now, end, endpoint);
        }
        let mut snapshot = Bytes::new();
        if snapshots.tick() > 0 && link.is_open(now, SILENT) {
            let round_trip_ms = self.round_trip.recent_lowest().as_millis() as u32;
            let head = Head { round_trip_ms, commands: self.commands.taken(), ..Head::default() };
            snapshot = snapshots.write(now, &mut self.replica, view, head);
        }
        // A snapshot can overtake the event that tells of dropped commands. The client would then
        // take them as applied, so the status repeats the news until that event is acknowledged.
        self.last_dropped.take_if(|(_, end)| link.acked() >= *end);
        let status = RoomStatus {
            dropped: self.last_dropped.map(|(dropped, _)| dropped),
            lobby: Bytes::copy_from_slice(lobby),
            snapshot,
            ..RoomStatus::default()
        };
        link.send(now, (self.events.log(), self.log_end()), status, Priority::Live, endpoint);
    }
}
