//! What a room is told from outside: the plan that opens it, and the orders that it takes later.

use std::sync::Arc;

use tickshard_proto::wire::{self, End};
use tickshard_proto::{PlayerId, RoomId, SeatId, Secret, Time, ZoneId};

use crate::config::{LockstepSettings, RoomKind, RoomSettings};

/// The player who has a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Occupant {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
}

/// All that a shard needs to open a room.
pub struct RoomPlan {
    pub id: RoomId,
    pub settings: Arc<RoomSettings>,
    pub game_version: Option<String>,
    pub seats: Vec<(Occupant, Secret)>,
}

pub enum RoomOrder {
    /// Aborts the room. A room that already has its verdict still counts as finished.
    Stop(End),
    /// Aborts a room that no seat has joined in time.
    GiveUp,
    /// Ends the room at once, for its spectators too.
    ShutDown,
    /// Lets the seats learn the result, now that the store has taken it or has failed to.
    TellResult { stored: bool },
    /// Ends a seat's link, and lets none open before `until`.
    CloseSeat { seat: SeatId, until: Time },
    /// Admits the holder of the next spectator's token.
    AddSpectator(Secret),
}

impl RoomPlan {
    /// Makes the first record of the room's log, to which an arena adds its setup.
    pub(super) fn roster_record(&self) -> wire::Roster {
        let seats = self.seats.iter().map(|&(Occupant { zone, player, side }, _)| wire::Seat {
            zone: zone.0,
            player: player.0,
            side,
        });
        // Lockstep's fields mean nothing in an arena, where clients find the defaults in them.
        let lockstep: &LockstepSettings = match &self.settings.kind {
            RoomKind::Lockstep(lockstep) => lockstep,
            RoomKind::Arena(_) => &LockstepSettings::default(),
        };
        wire::Roster {
            frame_hz: self.settings.frame_hz,
            seats: seats.collect(),
            room: self.id.0,
            game_version: self.game_version.clone().unwrap_or_default(),
            check_every: lockstep.check_every,
            monster_groups: lockstep.monster_groups,
            away_frames: self.settings.ticks(lockstep.away_after),
            arena: None,
        }
    }
}
