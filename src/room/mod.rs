//! A room: one battle, from its first hello to its result.
//!
//! A state machine with no sockets or clock. All that its seats must hear is in one log, which each
//! seat's link delivers at its own pace.

mod door;
mod endpoint;
mod life;
mod link;
mod lockstep;
mod seat;

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::link::{Kind, Log, read_client_header};
use tickshard_proto::wire::{self, End, EndReason, Presence, room_record};
use tickshard_proto::{PlayerId, RoomId, SeatAddress, SeatId, Secret, Time, ZoneId};

pub use endpoint::{Datagrams, Endpoint, Route};

use crate::config::RoomSettings;
use crate::timing::Cadence;
use door::Door;
use life::Phase;
use lockstep::OpenFrame;
use seat::Seat;

/// Frames missed in a shorter stall of the server are made up; after a longer one the room resumes.
const STALL: Duration = Duration::from_secs(1);
/// While a room waits, the lobby goes out at about this rate.
const LOBBY_HZ: u32 = 10;

/// Who has a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupant {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
}

/// All that a shard needs to open a room.
pub struct RoomPlan {
    pub id: RoomId,
    pub settings: RoomSettings,
    pub seats: Vec<(Occupant, Secret)>,
}

/// How far a room that has not ended is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    Running,
    Settling,
}

/// How a room ended.
#[derive(Clone, Debug)]
pub struct RoomResult {
    pub end: End,
    pub frames: u32,
    /// `None` if it was aborted.
    pub verdict: Option<wire::Verdict>,
    pub seats: Vec<SeatResult>,
}

/// How a seat ended.
#[derive(Clone, Debug)]
pub struct SeatResult {
    pub presence: Presence,
    pub report: Option<Bytes>,
}

/// Why a datagram was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dropped {
    Malformed,
    Forged,
    Replayed,
    RateLimited,
    UnknownSeat,
    UnsupportedVersion,
    /// On its way out: the socket did not take it.
    Unsent,
}

pub struct Room {
    settings: RoomSettings,
    seats: Vec<Seat>,
    phase: Phase,
    log: Log,
    /// Where the roster ends. Until the start, seats that are not ready see no further.
    roster_end: u64,
    frame: OpenFrame,
    frames: u32,
    ticks: u32,
    /// The time that its ticks have covered.
    age: Duration,
    cadence: Cadence,
    result: Option<Box<RoomResult>>,
}

impl Room {
    /// A waiting room on `shard`, whose first tick is due at `start`.
    pub fn new(plan: RoomPlan, shard: u8, start: Time) -> Self {
        let RoomPlan { id: room, settings, seats } = plan;
        let roster = seats.iter().map(|(Occupant { zone, player, side }, _)| wire::Seat {
            zone: zone.0,
            player: player.0,
            side: *side,
        });
        let roster = wire::Roster { frame_hz: settings.frame_hz, seats: roster.collect() };
        let mut log = Log::default();
        append(&mut log, &settings, room_record::Body::Roster(roster));
        let seats = (0..).map(SeatId).zip(seats).map(|(seat, (occupant, secret))| {
            Seat::new(seat, occupant.side, Door::new(SeatAddress { shard, room, seat }, secret))
        });
        Self {
            settings,
            seats: seats.collect(),
            phase: Phase::Waiting { first_came: None },
            roster_end: log.end(),
            log,
            frame: OpenFrame::default(),
            frames: 0,
            ticks: 0,
            age: Duration::ZERO,
            cadence: Cadence::new(start, settings.frame_hz),
            result: None,
        }
    }

    /// `None` once it has ended.
    pub fn stage(&self) -> Option<Stage> {
        match self.phase {
            Phase::Waiting { .. } => Some(Stage::Waiting),
            Phase::Running { .. } => Some(Stage::Running),
            Phase::Settling { .. } => Some(Stage::Settling),
            Phase::Ended(_) => None,
        }
    }

    /// The result, once, after the room has ended.
    pub fn take_result(&mut self) -> Option<Box<RoomResult>> {
        self.result.take()
    }

    pub fn seats(&self) -> usize {
        self.seats.len()
    }

    /// Reads a little of every link at once, so that the processor waits for their memory together
    /// and not one after another.
    pub fn fetch_links(&self) {
        for link in self.seats.iter().flat_map(|seat| &seat.door.link) {
            std::hint::black_box((link.route, link.acked(), link.is_ended()));
        }
    }

    /// When the next tick is due.
    pub fn due(&self) -> Time {
        self.cadence.due()
    }

    /// Takes a datagram that names this room.
    pub fn receive(
        &mut self,
        now: Time,
        route: Route,
        datagram: &mut [u8],
        endpoint: &mut Endpoint,
    ) -> Result<(), Dropped> {
        let (kind, SeatAddress { seat, .. }) =
            read_client_header(datagram).ok_or(Dropped::Malformed)?;
        let age = self.age;
        let seat = self.seats.get_mut(seat.index()).ok_or(Dropped::UnknownSeat)?;
        match kind {
            Kind::Hello => seat.door.hello(now, route, datagram, endpoint),
            Kind::Echo => {
                let refusal = match &self.phase {
                    Phase::Ended(end) => Some(end.clone()),
                    _ if now < seat.barred_until => Some(kicked()),
                    _ => (self.log.start() > 0).then(link::too_far_behind),
                };
                seat.door.echo(now, route, datagram, seat.queue.inputs(), refusal, endpoint)?;
                if let Phase::Waiting { first_came } = &mut self.phase {
                    first_came.get_or_insert(age);
                }
                Ok(())
            }
            Kind::Sealed => {
                if let Some(link) = seat.door.dismissed(route) {
                    return link.receive(now, route, datagram, endpoint).map(drop);
                }
                let link = seat.door.link.as_mut().ok_or(Dropped::Forged)?;
                let acked = link.acked();
                if let Some(status) = link.receive(now, route, datagram, endpoint)? {
                    seat.loaded_percent = status.loaded_percent.min(100) as u8;
                }
                if link.acked() > acked {
                    seat.progress_at = age;
                }
                Ok(())
            }
            Kind::Cookie | Kind::Refusal => Err(Dropped::Malformed),
        }
    }

    /// Runs the tick that is due, and sends each seat what it is owed. Returns how many links it
    /// ended for malformed records.
    pub fn tick(&mut self, now: Time, endpoint: &mut Endpoint) -> usize {
        if now - self.cadence.due() > STALL {
            self.cadence.skip_to(now);
        } else {
            self.cadence.advance(1);
        }
        let seats = 0..self.seats.len();
        let rejected = seats.filter(|&it| self.take_records(now, it, endpoint).is_err()).count();
        self.step(now, endpoint);
        self.send(now, endpoint);
        self.ticks += 1;
        self.age = Duration::from_secs(self.ticks.into()) / self.settings.frame_hz;
        rejected
    }

    /// Ends a seat's link, and lets none open before `until`.
    pub fn close_seat(&mut self, now: Time, seat: SeatId, until: Time, endpoint: &mut Endpoint) {
        let seat = &mut self.seats[seat.index()];
        seat.barred_until = until;
        if let Some(link) = &mut seat.door.link {
            link.end(now, kicked(), endpoint);
        }
    }

    /// Frees the links of an ended room. Whoever comes later is told why after a new handshake.
    pub fn drop_links(&mut self) {
        self.seats.iter_mut().for_each(|seat| seat.door.drop_links());
    }

    fn take_records(
        &mut self,
        now: Time,
        seat: usize,
        endpoint: &mut Endpoint,
    ) -> Result<(), Dropped> {
        self.seats[seat].take_records(now, endpoint, |payload| {
            if matches!(self.phase, Phase::Waiting { .. } | Phase::Running { .. }) {
                let loadout = wire::Loadout { seat: seat as u32, payload };
                append(&mut self.log, &self.settings, room_record::Body::Loadout(loadout));
            }
        })
    }

    fn send(&mut self, now: Time, endpoint: &mut Endpoint) {
        let waiting = matches!(self.phase, Phase::Waiting { .. });
        let mut lobby = Vec::new();
        if waiting && self.ticks.is_multiple_of(self.settings.frame_hz.div_ceil(LOBBY_HZ)) {
            lobby.extend(self.seats.iter().map(Seat::lobby_byte));
        }
        for seat in &mut self.seats {
            let until = if waiting && !seat.ready { self.roster_end } else { self.log.end() };
            if let Some(link) = &mut seat.door.link {
                link.send(now, &self.log, until, &lobby, endpoint);
            }
        }
    }
}

fn append(log: &mut Log, settings: &RoomSettings, body: room_record::Body) {
    log.append(&wire::RoomRecord { body: Some(body) }, settings.history_kib as usize * 1024);
}

fn kicked() -> End {
    End::new(EndReason::Kicked, "the backend removed this player")
}
