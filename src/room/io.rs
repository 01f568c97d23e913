//! Where the rooms of one shard put all that they produce: packets, requests for the replays,
//! entries for the WAL, and events. The shard calls a room's `handle_*` methods, and then takes these
//! with `poll_*`.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::wire::{End, EndReason, Presence};
use tickshard_proto::{RoomId, SeatId, Secret};
use tickshard_rules::engine::{Budget, Failure, Outgoing, Stopwatch};

use super::orders::Occupant;
use super::requests::{Denied, Granted, RequestId};
use super::result::{RoomResult, SeatResult};
use crate::base::entropy::Entropy;
use crate::net::link::Endpoint;

/// While this many requests wait for their channel, the replays are given only what cannot wait.
const REPLAYS_BACKLOG: usize = 256;

/// Something that has happened in a room, for its shard to log or to tell the world.
#[derive(Debug)]
pub enum RoomEvent {
    MalformedRecord,
    Desync(String),
    ReplayLost(String),
    RulesPanicked(String),
    RulesOverran(String),
    RulesBadField(String),
    /// The lines that the rules have logged in a tick.
    RulesLog(Vec<String>),
    /// The events and the questions that the rules have made in a tick.
    ForBackend(Vec<Arc<Outgoing>>),
    Seat(Box<SeatUpdate>),
    /// Each seat's presence, as the backend is to see it.
    Presence(Vec<Presence>),
    Notice(RoomNotice),
    /// This comes after the events about what the request has changed.
    Answer(RequestId, Result<Granted, Denied>),
    /// No client learns the result until the room is told whether it was stored.
    Result(Box<RoomResult>),
    Ended,
}

/// What an arena's rules have to say to those who look for a room.
#[derive(Clone, Debug, Default)]
pub struct RoomNotice {
    pub is_locked: bool,
    /// JSON, or empty for none.
    pub published: String,
}

#[derive(Debug)]
pub struct SeatUpdate {
    /// This counts the changes of all the room's seats, from 1. By it a rebuild knows which are stored.
    pub number: u64,
    pub seat: SeatId,
    pub occupant: Occupant,
    pub change: SeatChange,
}

#[derive(Debug)]
pub enum SeatChange {
    /// A newcomer has the seat. If another player had it, `former` is that player's result.
    Given {
        secret: Secret,
        /// How many newcomers the room has had before this one.
        earlier: u32,
        former: Option<Box<SeatResult>>,
    },
    /// The seat's player has come, for the first time or after it was offline.
    Joined,
    Offline,
    /// The player has no more right to the seat, whether it left or was made to.
    Left,
}

/// What a shard asks of the replays. Requests are served in order, so a read sees every append
/// that came before it.
pub enum ToReplays {
    /// Adds whole records after so many bytes of them. Position 0 begins the file.
    Append { room: RoomId, position: u64, bytes: Vec<u8> },
    /// Adds whole records that many rooms share.
    Attach { room: RoomId, records: Bytes },
    /// Goes on with the replay of a room that was rebuilt, whose log ends at this offset.
    Reopen { room: RoomId, offset: u64 },
    /// The next checkpoint is the room's state at the replay's present end.
    MarkCheckpoint { room: RoomId, position: u64 },
    /// Replaces the room's checkpoint.
    Checkpoint { room: RoomId, state: Vec<u8> },
    /// Reads a range of the log. The answer is a `Page` or `Lost`.
    Read { room: RoomId, range: Range<u64> },
    /// Nothing more will be appended or read.
    Close(RoomId),
    /// The same, and the file is removed, since another host goes on with a copy.
    Abandon(RoomId),
}

pub enum FromReplays {
    Page {
        room: RoomId,
        offset: u64,
        bytes: Vec<u8>,
    },
    /// The file could not be written or read, for this reason.
    Lost {
        room: RoomId,
        why: String,
    },
}

pub struct RoomIo {
    endpoint: Endpoint,
    replays: VecDeque<ToReplays>,
    wal: Vec<u8>,
    events: VecDeque<RoomEvent>,
    stopwatch: Stopwatch,
}

impl RoomIo {
    /// The `stopwatch` times the calls into rules.
    pub fn new(entropy: Entropy, stopwatch: Stopwatch) -> Self {
        let (replays, wal, events) = Default::default();
        Self { endpoint: Endpoint::new(entropy), replays, wal, events, stopwatch }
    }

    pub fn endpoint_mut(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }

    /// Returns the next event. An event does not name its room, so take them all after each tick
    /// and each order.
    pub fn poll_event(&mut self) -> Option<RoomEvent> {
        self.events.pop_front()
    }

    /// Returns the requests that wait. The caller takes from the front what its channel accepts.
    pub fn poll_replays(&mut self) -> &mut VecDeque<ToReplays> {
        &mut self.replays
    }

    /// Returns the new [entries](super::WalEntry) for the WAL. The caller takes them all.
    pub fn poll_wal(&mut self) -> &mut Vec<u8> {
        &mut self.wal
    }

    pub(super) fn emit(&mut self, event: RoomEvent) {
        self.events.push_back(event);
    }

    pub(super) fn log_for_rules(&mut self, lines: Vec<String>) {
        if !lines.is_empty() {
            self.emit(RoomEvent::RulesLog(lines));
        }
    }

    /// Reports that the rules have failed, and returns how that ends their room.
    pub(super) fn rules_failed(&mut self, failure: &Failure) -> End {
        self.emit(RoomEvent::RulesPanicked(failure.to_string()));
        End::new(EndReason::RulesFailed, failure.to_string())
    }

    pub(super) fn ask_replays(&mut self, request: ToReplays) {
        self.replays.push_back(request);
    }

    pub(super) fn replays_are_behind(&self) -> bool {
        self.replays.len() >= REPLAYS_BACKLOG
    }

    /// Each call into a room's rules may take the time of one of its ticks.
    pub(super) fn budget(&self, frame_hz: u32) -> Budget {
        Budget::new(self.stopwatch.clone(), Duration::from_secs(1) / frame_hz)
    }
}
