//! One player's part in a room.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::inputs::Skip;
use tickshard_proto::limits::{FACTS, INPUT_BYTES, PAYLOAD_BYTES};
use tickshard_proto::wire::seat_record::Body;
use tickshard_proto::wire::{self, End, EndReason, LOBBY_ABSENT, LOBBY_READY, Presence};
use tickshard_proto::{SeatId, Time};

use super::attendance::Attendance;
use super::door::Door;
use super::lockstep::Queue;
use super::{Endpoint, Exit, News, SeatResult};
use crate::base::stats::Dropped;
use crate::config::RoomSettings;

/// A report of the end.
pub struct Report {
    pub result: Bytes,
    /// The room's age when its turn came.
    pub at: Duration,
    /// The frames that the room had closed by then. Its client cannot have run a later one.
    pub frame: u32,
    pub withdrawn: bool,
}

/// What a seat's record means for more than the seat.
pub enum Said {
    Ready(Bytes),
    Check(wire::Check),
    Command {
        command: wire::Command,
        is_ready: bool,
        /// The offset in the seat's log at which its record ends.
        end: u64,
    },
}

pub struct Seat {
    pub id: SeatId,
    pub side: u32,
    pub door: Door,
    /// Set by a kick, until the seat is joined again: the time before which it cannot be.
    pub kicked_until: Option<Time>,
    pub queue: Queue,
    pub loaded_percent: u8,
    pub ready: bool,
    /// It has left, or will have once its queue is empty.
    pub leaving: bool,
    pub attendance: Attendance,
    pub report: Option<Report>,
    /// It was in a clear minority at a check, and hosts no AI.
    pub desynced: bool,
}

impl Seat {
    pub fn new(id: SeatId, side: u32, door: Door) -> Self {
        Self {
            id,
            side,
            door,
            kicked_until: None,
            queue: Queue::default(),
            loaded_percent: 0,
            ready: false,
            leaving: false,
            attendance: Attendance::default(),
            report: None,
            desynced: false,
        }
    }

    pub fn is_online(&self) -> bool {
        self.attendance.presence == Presence::Online
    }

    /// Whether the room waits for its report, and for it to hear the verdict.
    pub fn is_awaited(&self) -> bool {
        matches!(self.attendance.presence, Presence::Online | Presence::Away | Presence::Dropped)
    }

    /// Its report, if that counts.
    pub fn vote(&self) -> Option<&Report> {
        self.report.as_ref().filter(|report| !report.withdrawn)
    }

    /// The offset up to which the seat's client has the room's log.
    pub fn acked(&self) -> u64 {
        self.door.link.as_ref().map_or(0, |link| link.acked())
    }

    pub fn lobby_byte(&self) -> u8 {
        match &self.door.link {
            Some(_) if self.leaving => LOBBY_ABSENT,
            Some(_) if self.ready => LOBBY_READY,
            Some(_) => self.loaded_percent,
            None => LOBBY_ABSENT,
        }
    }

    /// Why the seat can have no link, if so.
    pub fn refusal(&self, now: Time, settings: &RoomSettings) -> Option<End> {
        let (reason, detail) = if self.leaving {
            (EndReason::Left, "the seat was left for good")
        } else if self.kicked_until.is_some_and(|until| now < until) {
            return Some(kicked());
        } else if self.attendance.presence == Presence::Offline && !settings.rejoin {
            (EndReason::NoRejoin, "the seat went offline, and this room takes nobody back")
        } else {
            return None;
        };
        Some(End::new(reason, detail))
    }

    /// Ends its link if it can have none.
    pub fn end_refused_link(
        &mut self,
        now: Time,
        settings: &RoomSettings,
        endpoint: &mut Endpoint,
    ) {
        if let Some(end) = self.refusal(now, settings) {
            self.door.end_link(now, end, endpoint);
        }
    }

    /// Takes records off the link while the queue has room.
    pub fn take_records(
        &mut self,
        now: Time,
        settings: &RoomSettings,
        endpoint: &mut Endpoint,
        mut tell: impl FnMut(Said),
    ) -> Result<(), Dropped> {
        let Some(link) = self.door.link.as_mut().filter(|_| !self.leaving) else { return Ok(()) };
        // Counted as they come, since not every record takes a place in the queue.
        for _ in 0..self.queue.room() {
            let Some(wire::SeatRecord { body }) = link.next_record(now, endpoint)? else { break };
            match body {
                Some(Body::Input(_) | Body::Report(_) | Body::Check(_))
                    if settings.rules.is_some() =>
                {
                    return Err(link.reject(
                        now,
                        "this room is an arena, and takes commands",
                        endpoint,
                    ));
                }
                Some(Body::Command(_)) if settings.rules.is_none() => {
                    return Err(link.reject(
                        now,
                        "this room is lockstep, and takes inputs",
                        endpoint,
                    ));
                }
                Some(Body::Command(command)) if command.data.len() > INPUT_BYTES => {
                    return Err(link.reject(
                        now,
                        format!("a command is over the limit of {INPUT_BYTES} bytes"),
                        endpoint,
                    ));
                }
                Some(Body::Command(command)) => {
                    tell(Said::Command { command, is_ready: self.ready, end: link.taken() })
                }
                Some(Body::Input(_)) if !self.ready => self.queue.push_skipped(Skip::NotReady),
                Some(Body::Input(input)) if !settings.allows(input.kind) => {
                    self.queue.push_skipped(Skip::KindNotAllowed)
                }
                Some(Body::Input(input)) => self.queue.push_input(self.id, input),
                Some(Body::Ready(payload) | Body::Report(payload))
                    if payload.len() > PAYLOAD_BYTES =>
                {
                    let problem = format!("a payload is over the limit of {PAYLOAD_BYTES} bytes");
                    return Err(link.reject(now, problem, endpoint));
                }
                Some(Body::Check(check)) if check.facts.len() > FACTS => {
                    let problem = format!("a check is over the limit of {FACTS} facts");
                    return Err(link.reject(now, problem, endpoint));
                }
                Some(Body::Ready(loadout)) if !self.ready => {
                    self.ready = true;
                    tell(Said::Ready(loadout));
                }
                Some(Body::Report(result)) if self.ready => self.queue.push_report(&result),
                Some(Body::Check(check)) if self.ready => tell(Said::Check(check)),
                Some(Body::Leave(_)) => {
                    self.leaving = true;
                    endpoint.news.push(News::Left(self.id));
                    break;
                }
                Some(_) | None => {}
            }
        }
        Ok(())
    }

    pub fn take_result(&mut self, frame_hz: u32) -> SeatResult {
        let (presence, exit) = match self.attendance.presence {
            _ if self.leaving && self.vote().is_none() => (Presence::Left, Some(Exit::Left)),
            Presence::Left => (Presence::Left, Some(Exit::Left)),
            presence if self.kicked_until.is_some() => (presence, Some(Exit::Kicked)),
            _ if !self.ready => (Presence::Offline, Some(Exit::NeverReady)),
            Presence::Online => (Presence::Online, None),
            presence => (presence, Some(Exit::Dropped)),
        };
        self.queue = Queue::default();
        let report = self.report.take();
        SeatResult {
            presence,
            away: Duration::from_secs(self.attendance.frames_away.into()) / frame_hz,
            exit: exit.map(|how| (how, self.attendance.since_frame)),
            withdrawn: report.as_ref().is_some_and(|report| report.withdrawn),
            report_frame: report.as_ref().map(|report| report.frame),
            report: report.map(|report| report.result),
            desynced: self.desynced,
        }
    }
}

pub fn kicked() -> End {
    End::new(EndReason::Kicked, "the backend removed this player")
}
