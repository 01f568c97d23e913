//! What a room is told from outside: the plan that opens it, and the orders that it takes later.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::wire::{self, End};
use tickshard_proto::{PlayerId, RoomId, SeatId, Secret, Time, ZoneId};
use tickshard_script::{Launch, Script};

use super::requests::{Request, RequestId};
use crate::base::account::Account;
use crate::config::{LockstepSettings, RoomKind, RoomSettings};

/// The player who has a seat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Occupant {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
}

impl From<wire::Seat> for Occupant {
    fn from(wire::Seat { zone, player, side }: wire::Seat) -> Self {
        Self { zone: ZoneId(zone), player: PlayerId(player), side }
    }
}

impl From<Occupant> for wire::Seat {
    fn from(Occupant { zone, player, side }: Occupant) -> Self {
        Self { zone: zone.0, player: player.0, side }
    }
}

/// One of the seats that a room opens with.
pub struct SeatPlan {
    pub occupant: Occupant,
    /// This is `None` if the account is the player's number in decimal.
    pub account: Option<Account>,
    /// JSON, or empty for none.
    pub data: String,
    pub secret: Secret,
}

/// All that a shard needs to open a room.
pub struct RoomPlan {
    pub id: RoomId,
    pub settings: Arc<RoomSettings>,
    pub game_version: Option<String>,
    pub key: Option<String>,
    /// JSON, or empty for none.
    pub data: String,
    pub seats: Vec<SeatPlan>,
    /// The secrets of newcomers and spectators follow from this one, so that no replay need have them.
    pub secret: Secret,
    /// A room has this if its type has a script.
    pub launch: Option<Arc<Launch>>,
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
    /// Ends a seat's link, and lets none open before `until`, unless the seat has gone to another
    /// player meanwhile.
    CloseSeat { seat: SeatId, player: (ZoneId, PlayerId), until: Time },
    /// An arena's rules get these in its next tick.
    FromBackend(Vec<wire::BackendInput>),
    /// An arena goes on with another version of its script after so long.
    ReloadScript(Arc<Script>, Duration),
    /// The room answers with a `RoomEvent::Answer`.
    Request(RequestId, Box<Request>),
}

/// A step in moving a room to another host.
#[derive(Clone, Serialize, Deserialize)]
pub enum MoveStep {
    /// Asks whether the room could be frozen.
    Check,
    Freeze,
    Thaw,
    /// The room is now on this shard of the host with this address.
    Depart(String, u8),
}

impl RoomPlan {
    /// Makes the first record of the room's log, to which an arena adds its setup.
    pub(super) fn roster_record(&self) -> wire::Roster {
        let seats = self.seats.iter().map(|seat| seat.occupant.into());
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
            data: self.data.clone(),
            seat_data_count: self.seat_data().count() as u32,
        }
    }

    /// Makes the records that follow the first.
    pub(super) fn seat_data(&self) -> impl Iterator<Item = wire::SeatData> {
        let records = (0..).zip(&self.seats).map(|(seat, plan)| {
            let account = logged_account(&self.settings, plan.account.as_ref());
            wire::SeatData { seat, data: plan.data.clone(), account }
        });
        records.filter(|record| !record.data.is_empty() || !record.account.is_empty())
    }
}

/// A player's account as the room's log has it. In lockstep every client reads that log, so there it
/// has none.
pub(super) fn logged_account(settings: &RoomSettings, account: Option<&Account>) -> String {
    account.filter(|_| settings.rules().is_some()).map(Account::to_string).unwrap_or_default()
}

/// The secret of the newcomer or the spectator that comes after `earlier` others.
pub fn derive_secret(room_secret: &Secret, is_spectator: bool, earlier: u32) -> Secret {
    let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &room_secret.0);
    let tag =
        ring::hmac::sign(&key, &[&[is_spectator.into()][..], &earlier.to_le_bytes()].concat());
    Secret(tag.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
}
