//! How a room's seats are doing, for the console and the metrics.

use std::time::Duration;

use tickshard_proto::wire::Presence;
use tickshard_proto::{SeatId, Time};

use super::{Game, Room, Seat, Stage};
use crate::base::stats::Histograms;

/// What was measured of a link that has been silent for this long says nothing any more.
const SILENT: Duration = Duration::from_secs(2);

#[derive(serde::Serialize, serde::Deserialize)]
pub struct RoomInspection {
    pub frames: u32,
    pub age: Duration,
    pub seats: Vec<SeatInspection>,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct SeatInspection {
    /// `None` until the room starts.
    pub presence: Option<Presence>,
    pub ready: bool,
    /// How far behind the room its client is.
    pub lag: Duration,
    /// The round trip and the share that is lost, while its client is heard from.
    pub path: Option<(Duration, f32)>,
    /// The seat whose AI plays its character.
    pub host: Option<SeatId>,
    pub desynced: bool,
}

impl Room {
    /// `None` once it has ended.
    pub fn glance(&self, now: Time) -> Option<RoomInspection> {
        let has_started = self.stage()? != Stage::Waiting;
        let seat = |seat: &Seat| {
            let (newest, host) = match &self.game {
                Game::Lockstep(lockstep) => (lockstep.frames, lockstep.hosts.of_character(seat.id)),
                Game::Arena(arena) => (arena.snapshot_tick, None),
            };
            let behind = newest.saturating_sub(seat.attendance.frames_run);
            SeatInspection {
                presence: has_started.then_some(seat.attendance.presence),
                ready: seat.ready,
                lag: Duration::from_secs(behind.into()) / self.settings.frame_hz,
                path: self.path(now, seat),
                host: host.filter(|&host| host != seat.id),
                desynced: seat.desynced,
            }
        };
        Some(RoomInspection {
            frames: self.game.frames(),
            age: self.age,
            seats: self.seats.iter().map(seat).collect(),
        })
    }

    /// Called each tick, and does so once a second.
    pub fn sample_links(&self, now: Time, histograms: &mut Histograms) {
        if self.ticks.is_multiple_of(self.settings.frame_hz) && self.stage() == Some(Stage::Running)
        {
            for (round_trip, loss) in self.seats.iter().filter_map(|seat| self.path(now, seat)) {
                histograms.link_round_trip.record(round_trip);
                histograms.link_loss.record_millionths((loss * 1e6) as u64);
            }
        }
    }

    fn path(&self, now: Time, seat: &Seat) -> Option<(Duration, f32)> {
        let link = seat.door.link.as_ref().filter(|link| link.is_open(now, SILENT))?;
        let round_trip = match &self.game {
            Game::Lockstep(_) => link.round_trip(),
            Game::Arena(arena) => arena.round_trip(seat.id),
        };
        Some((round_trip, link.loss()))
    }
}
