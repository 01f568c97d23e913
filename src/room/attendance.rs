//! Whether a seat keeps up: what it has run and acknowledged, and the presence that follows from that.

use std::time::Duration;

use tickshard_proto::wire::Presence;

use super::history::History;
use super::link::SeatLink;
use crate::config::RoomSettings;

/// Times are ages of the room.
pub struct Attendance {
    pub presence: Presence,
    /// The frame from which that has held.
    pub since_frame: u32,
    /// The frames in which it was away, dropped or offline.
    pub frames_away: u32,
    /// What its present client has run, or an arena's has had of snapshots, and when that last rose.
    pub frames_run: u32,
    ran_at: Duration,
    /// The most that any of its clients has run.
    pub furthest_frame: u32,
    acked: u64,
    pub acked_at: Duration,
}

impl Default for Attendance {
    fn default() -> Self {
        let (since_frame, frames_away, frames_run, ran_at, acked, acked_at) = Default::default();
        Self {
            presence: Presence::Online,
            since_frame,
            frames_away,
            frames_run,
            ran_at,
            furthest_frame: 0,
            acked,
            acked_at,
        }
    }
}

impl Attendance {
    /// A seat is given its time from the start of the room.
    pub fn start(&mut self, age: Duration) {
        (self.ran_at, self.acked_at) = (age, age);
    }

    /// A new client begins with frame 1.
    pub fn rejoined(&mut self) {
        (self.frames_run, self.acked) = (0, 0);
    }

    pub fn heard(&mut self, age: Duration, frames_run: u32, acked: u64) {
        if frames_run > self.frames_run {
            (self.frames_run, self.ran_at) = (frames_run, age);
            self.furthest_frame = self.furthest_frame.max(frames_run);
        }
        if acked > self.acked {
            (self.acked, self.acked_at) = (acked, age);
        }
    }

    /// Whether its client has run or acknowledged anything since the room was this old.
    pub fn was_heard_after(&self, age: Duration) -> bool {
        self.ran_at.max(self.acked_at) > age
    }

    /// What a seat that is ready and has not left should be, now that the room has `frames`.
    pub fn judge(
        &self,
        (age, frames): (Duration, u32),
        link: Option<&SeatLink>,
        history: &History,
        settings: &RoomSettings,
    ) -> Presence {
        if age - self.ran_at >= settings.offline_after {
            return Presence::Offline;
        }
        let Some(link) = link.filter(|link| !link.is_ended()) else {
            return if settings.rules.is_some() { Presence::Dropped } else { Presence::Away };
        };
        if settings.rules.is_some() {
            return if age - self.ran_at < settings.dropped_after {
                Presence::Online
            } else {
                Presence::Dropped
            };
        }
        let away = settings.ticks(settings.away_after);
        // Coming back always takes more than staying, however long a client makes its round trip look.
        let allowed = match self.presence {
            Presence::Online => away,
            _ => settings.ticks(settings.back_within + link.round_trip()).min(away * 3 / 4),
        };
        // A client cannot have run what it has not acknowledged, whatever it says.
        let keeps_up = frames <= allowed
            || frames - self.frames_run <= allowed && self.acked >= history.ago(allowed).offset;
        if keeps_up { Presence::Online } else { Presence::Away }
    }
}
