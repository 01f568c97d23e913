//! One stream on a shard: its life cycle from accept to close, and the time-outs of each state.

use std::time::Duration;

use tickshard_proto::limits::{BATCH_BYTES, LOGIN_BATCH_BYTES};
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{RoomId, SeatId, Time};

use crate::config::Limits;
use crate::messages::{About, Identity};
use crate::net::link::Challenge;
use crate::net::stream::Stream;
use crate::shard::handle::PlayerHandle;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);
const READY_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// A closed stream is read for this long. Closing a socket with unread bytes resets the connection,
/// and the client could then lose the reason.
const LINGER: Duration = Duration::from_secs(2);

pub enum StreamState {
    /// The client has yet to log in, or to prove that it has a seat.
    LoggingIn {
        deadline: Time,
        /// The challenge that a client which wants to prove a seat was sent.
        challenge: Option<Box<Challenge>>,
    },
    /// The driver is releasing the socket, so that the stream can go to the world.
    Detaching(DetachReason),
    /// The player is in a scene, and its client has yet to say that it has loaded the map.
    AwaitingReady {
        player: PlayerHandle,
        deadline: Time,
    },
    Playing(PlayerHandle),
    /// The stream carries a seat's link to its room.
    Link(RoomId, SeatId),
    /// The client has been told why the stream is closed. What it still sends is discarded.
    Closing {
        deadline: Time,
        discarded: usize,
    },
    /// The driver is releasing the socket, so that it can be dropped.
    Closed,
}

/// Why a stream goes to the world.
pub enum DetachReason {
    Login(Box<wire::Login>),
    Join(Box<(Challenge, wire::SeatProof)>),
    Transfer(Identity),
}

impl StreamState {
    pub fn logging_in(now: Time) -> Self {
        Self::LoggingIn { deadline: now + LOGIN_TIMEOUT, challenge: None }
    }

    pub fn awaiting_ready(now: Time, player: PlayerHandle) -> Self {
        Self::AwaitingReady { player, deadline: now + READY_TIMEOUT }
    }

    /// The stream's player, while that is in a scene.
    pub fn player(&self) -> Option<PlayerHandle> {
        match *self {
            Self::AwaitingReady { player, .. } | Self::Playing(player) => Some(player),
            _ => None,
        }
    }

    /// Whether the driver has been asked to release the socket.
    pub fn is_releasing(&self) -> bool {
        matches!(self, Self::Detaching(_) | Self::Closed)
    }

    /// The size of the largest batch that the client may send. `None` if no more are read here.
    pub fn max_batch_bytes(&self) -> Option<usize> {
        match self {
            Self::LoggingIn { .. } => Some(LOGIN_BATCH_BYTES),
            Self::AwaitingReady { .. } | Self::Playing(_) | Self::Link(..) => Some(BATCH_BYTES),
            Self::Detaching(_) | Self::Closing { .. } | Self::Closed => None,
        }
    }
}

pub struct Connection {
    pub stream: Stream,
    pub state: StreamState,
    /// The stream counts against its address's limit of pending streams until it is released.
    pub is_pending: bool,
    /// Timers cannot be cancelled, so only the one that is due at this time counts.
    pub timer: Option<Time>,
    /// The stream is in the list of this turn's writes.
    pub is_write_queued: bool,
}

impl Connection {
    pub fn new(stream: Stream, state: StreamState) -> Self {
        Self { stream, state, is_pending: false, timer: None, is_write_queued: false }
    }

    /// Whom the log names for a fault of this stream.
    pub fn about(&self) -> About {
        let player = self.state.player().map(|player| player.identity);
        About { peer: Some(self.stream.peer()), player, room: None }
    }

    /// Returns true if the stream has output and has to be added to this turn's writes.
    pub fn mark_for_write(&mut self) -> bool {
        self.stream.waiting_bytes() > 0 && !std::mem::replace(&mut self.is_write_queued, true)
    }

    /// Applies the time-outs of the stream's state, and queues a ping if one is due. Returns when
    /// to check again, which is `None` once the socket is no longer needed, or why to close the
    /// stream.
    pub fn check(&mut self, now: Time, limits: &Limits) -> Result<Option<Time>, Refusal> {
        let (deadline, overdue, must_read) = match self.state {
            StreamState::LoggingIn { deadline, .. } => (deadline, "no login within 5 s", false),
            // Loading a map may block a client, so it is neither pinged nor expected to read.
            StreamState::AwaitingReady { deadline, .. } => {
                (deadline, "not ready within 60 s", false)
            }
            StreamState::Playing(_) | StreamState::Link(..) => {
                (self.stream.last_received() + IDLE_TIMEOUT, "silent for 30 s", true)
            }
            StreamState::Closing { deadline, .. } => {
                return Ok((now < deadline).then_some(deadline));
            }
            StreamState::Detaching(_) | StreamState::Closed => return Ok(None),
        };
        if now >= deadline {
            return Err(Refusal::new(Reason::TimedOut, overdue));
        }
        let waiting = self.stream.waiting_bytes();
        let blocked = self.stream.blocked_since().map_or(Duration::ZERO, |since| now - since);
        if must_read && blocked >= limits.slow_reader
            || waiting > limits.send_buffer_kib as usize * 1024
        {
            let detail = format!("{waiting} bytes unread after {} s", blocked.as_secs());
            return Err(Refusal::new(Reason::SlowReader, detail));
        }
        Ok(Some(match self.state {
            StreamState::Playing(_) => deadline.min(self.stream.ping(now)),
            _ => deadline,
        }))
    }

    /// Queues the stream's last message, and returns until when the stream lingers.
    pub fn close(&mut self, now: Time, refusal: Refusal) -> Time {
        let deadline = match self.state {
            StreamState::LoggingIn { deadline, .. } => deadline.min(now + LINGER),
            _ => now + LINGER,
        };
        self.state = match self.state {
            StreamState::Detaching(_) => StreamState::Closed,
            _ => StreamState::Closing { deadline, discarded: 0 },
        };
        self.stream.close((refusal.reason() != Reason::Disconnected).then_some(refusal));
        deadline
    }

    /// Postpones every time-out by the time for which the shard has stood still.
    pub fn postpone(&mut self, now: Time, stall: Duration) {
        self.stream.postpone(now, stall);
        if let StreamState::LoggingIn { deadline, .. }
        | StreamState::AwaitingReady { deadline, .. }
        | StreamState::Closing { deadline, .. } = &mut self.state
        {
            *deadline += stall;
        }
    }
}
