//! The `[store]`, `[webhook]` and `[replays]` tables.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::value::within;

/// The kinds of event that the backend can be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, utoipa::ToSchema)]
pub enum EventKind {
    #[serde(rename = "room.ended")]
    RoomEnded,
    #[serde(rename = "player.login")]
    PlayerLogin,
    #[serde(rename = "player.logout")]
    PlayerLogout,
    #[serde(rename = "player.entered")]
    PlayerEntered,
    #[serde(rename = "room.late_result")]
    RoomLateResult,
    #[serde(rename = "message.undelivered")]
    MessageUndelivered,
    #[serde(rename = "room.started")]
    RoomStarted,
    #[serde(rename = "seat.joined")]
    SeatJoined,
    #[serde(rename = "seat.left")]
    SeatLeft,
    #[serde(rename = "seat.offline")]
    SeatOffline,
    #[serde(rename = "game.event")]
    GameEvent,
    #[serde(rename = "entry.matched")]
    EntryMatched,
    #[serde(rename = "entry.cancelled")]
    EntryCancelled,
    #[serde(rename = "entry.expired")]
    EntryExpired,
}

impl EventKind {
    pub const ALL: [Self; 14] = [
        Self::RoomEnded,
        Self::PlayerLogin,
        Self::PlayerLogout,
        Self::PlayerEntered,
        Self::RoomLateResult,
        Self::MessageUndelivered,
        Self::RoomStarted,
        Self::SeatJoined,
        Self::SeatLeft,
        Self::SeatOffline,
        Self::GameEvent,
        Self::EntryMatched,
        Self::EntryCancelled,
        Self::EntryExpired,
    ];

    /// Whether the event tells how a room ended.
    pub fn is_result(self) -> bool {
        matches!(self, Self::RoomEnded | Self::RoomLateResult)
    }

    /// Whether the event is stored even if the config does not list its kind.
    pub fn is_always_stored(self) -> bool {
        self.is_result() || self == Self::GameEvent
    }
}

/// What the store keeps, and for how long.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// Reading the config moves this into its `Database`, and leaves `None` here.
    pub(super) url: Option<String>,
    #[serde(deserialize_with = "within::<_, 1, 36_500>")]
    pub keep_rooms_days: u32,
    #[serde(deserialize_with = "within::<_, 1, 36_500>")]
    pub keep_events_days: u32,
    /// Results and the rules' events are stored whether they are among these or not.
    pub events: Vec<EventKind>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { url: None, keep_rooms_days: 30, keep_events_days: 7, events: EventKind::ALL.into() }
    }
}

#[derive(Clone)]
pub struct Webhook {
    /// With no URL, nothing is sent. A URL may hold a secret, and is never logged.
    pub url: Option<String>,
    /// Every key signs every delivery, so that a receiver can change from one key to the next.
    pub keys: Vec<Vec<u8>>,
    pub events: Vec<EventKind>,
    /// Where the rules' questions go, and for how long one waits for its answer.
    pub ask_url: Option<String>,
    pub ask_timeout: Duration,
}

/// When the replays of ended rooms are removed.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(deserialize_with = "within::<_, 1, 36_500>")]
    pub keep_days: u32,
    #[serde(deserialize_with = "within::<_, 1, 100_000_000>")]
    pub total_mib: u32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { keep_days: 7, total_mib: 10 * 1024 }
    }
}
