//! All that one client of an arena is sent: its events, the changes of its fields, and its
//! snapshots. A seat has one, and so has a spectator.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::Time;
use tickshard_proto::snapshot::Head;
use tickshard_proto::walls::take_piece;
use tickshard_proto::wire::{self, End, EndReason, RoomStatus, SeatStatus, arena_event};

use super::deltas::Deltas;
use super::events::EventLog;
use super::mirror::{ChangeWriter, Mirror};
use super::replica::{Replica, SnapshotWriter};
use super::view::View;
use crate::net::link::{Endpoint, Priority, ServerLink};
use crate::room::roster::{Roster, RosterEntry};

/// A client that has been silent for this long is sent no state.
const SILENT: Duration = Duration::from_secs(1);
/// No piece of the walls is added while this many bytes of events are on their way.
const WALLS_BACKLOG: u64 = 8 * 1024;

/// What the downlinks of a room share.
pub struct Writers {
    pub snapshots: SnapshotWriter,
    pub changes: ChangeWriter,
    /// The walls of the room's map, encoded. This is empty if it has none.
    pub walls: Bytes,
}

/// What a downlink is to send in one tick.
pub struct Outgoing<'a, V> {
    pub view: V,
    /// All clients that are shown the same ticks share these.
    pub deltas: &'a mut Deltas,
    /// The seat whose view it is.
    pub viewer: &'a RosterEntry,
    /// No state is sent while its tick is 0.
    pub head: Head,
    pub status: RoomStatus,
    pub priority: Priority,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Downlink {
    pub events: EventLog,
    // These are about the present link, and begin afresh with the next.
    #[serde(skip)]
    replica: Replica,
    /// There is one from when the client has been sent the schema.
    #[serde(skip)]
    mirror: Option<Box<Mirror>>,
    #[serde(skip)]
    walls: WallsSent,
    /// The client had the snapshot of this tick as it resumed. It would take no other for that tick,
    /// and yet acknowledge it.
    #[serde(skip)]
    known_tick: u64,
}

/// How far a link's client has been sent the walls.
#[derive(Default)]
enum WallsSent {
    #[default]
    Unasked,
    /// This many bytes have been.
    Partly(usize),
    Wholly,
}

impl Downlink {
    /// The offset at which the events end.
    pub fn log_end(&self) -> u64 {
        self.events.log().end()
    }

    pub fn prefetch(&self) {
        std::hint::black_box(self.log_end());
        self.replica.prefetch();
    }

    /// A new client takes every seat to be online, so it is told of those that are not.
    pub fn restart(&mut self, roster: &Roster, tick: u32, known_tick: u64) {
        self.known_tick = known_tick;
        self.events.restart(roster.record_for_clients(), tick);
        (self.replica, self.mirror, self.walls) = Default::default();
        for entry in roster.entries().iter().filter(|entry| !entry.is_online()) {
            let (seat, presence) = (entry.id.0.into(), entry.presence.into());
            self.events.push_for_link(
                tick,
                arena_event::Body::Presence(wire::PresenceChange { seat, presence }),
            );
        }
    }

    /// Returns when the newest snapshot of `status` was sent, the first time that it is named.
    pub fn acknowledge(&mut self, status: &SeatStatus) -> Option<Time> {
        if status.ask_walls && matches!(self.walls, WallsSent::Unasked) {
            self.walls = WallsSent::Partly(0);
        }
        self.replica.acknowledge(status.frames_run, status.earlier_snapshots)
    }

    pub fn send<'a>(
        &mut self,
        now: Time,
        link: &mut ServerLink,
        outgoing: Outgoing<'_, impl View<'a>>,
        writers: &mut Writers,
        endpoint: &mut Endpoint,
    ) {
        let Outgoing { view, deltas, viewer, mut head, mut status, priority } = outgoing;
        if !self.events.acknowledge(link.acked()) {
            let end = End::new(EndReason::TooFarBehind, "too many events were waiting; join again");
            return link.end(now, end, endpoint);
        }
        if u64::from(head.tick) > self.known_tick && link.is_open(now, SILENT) {
            self.push_walls(head.tick, &writers.walls);
            head.has_fields = !writers.changes.schema.is_empty();
            if head.has_fields {
                let mirror = self.mirror.get_or_insert_with(|| {
                    let kinds = writers.changes.schema.clone();
                    let schema =
                        wire::Schema { kinds, seat: viewer.id.0.into(), side: viewer.side() };
                    self.events.push_for_link(head.tick, arena_event::Body::Schema(schema));
                    Box::default()
                });
                mirror.update(head.tick, view, &mut writers.changes, &mut self.events);
            }
            status.snapshot = writers.snapshots.write(now, &mut self.replica, (view, deltas), head);
        }
        link.send(now, (self.events.log(), self.log_end()), status, priority, endpoint);
    }

    /// A piece follows once the last has nearly arrived, so that the game's events wait little.
    fn push_walls(&mut self, tick: u32, walls: &Bytes) {
        if let WallsSent::Partly(sent) = self.walls
            && self.events.unacknowledged() < WALLS_BACKLOG
        {
            let piece = take_piece(&mut walls.slice(sent..));
            self.walls = if piece.left == 0 {
                WallsSent::Wholly
            } else {
                WallsSent::Partly(sent + piece.bytes.len())
            };
            self.events.push_for_link(tick, arena_event::Body::Walls(piece));
        }
    }
}
