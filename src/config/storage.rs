//! The `[store]` and `[webhook]` tables.

use serde::{Deserialize, Serialize};

use super::value::within;

/// What an event tells of.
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
}

impl EventKind {
    pub const ALL: [Self; 6] = [
        Self::RoomEnded,
        Self::PlayerLogin,
        Self::PlayerLogout,
        Self::PlayerEntered,
        Self::RoomLateResult,
        Self::MessageUndelivered,
    ];

    /// Whether it tells how a room ended. Such an event is always stored.
    pub fn is_result(self) -> bool {
        matches!(self, Self::RoomEnded | Self::RoomLateResult)
    }
}

/// What the store keeps, and for how long.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// It is taken out when it is read.
    pub(super) url: Option<String>,
    #[serde(deserialize_with = "within::<_, 1, 36_500>")]
    pub keep_rooms_days: u32,
    #[serde(deserialize_with = "within::<_, 1, 36_500>")]
    pub keep_events_days: u32,
    /// A room's result is an event whether it is among these or not.
    pub events: Vec<EventKind>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { url: None, keep_rooms_days: 30, keep_events_days: 7, events: EventKind::ALL.into() }
    }
}

#[derive(Clone)]
pub struct Webhook {
    /// With none, nothing is sent. It may hold a secret, and is never logged.
    pub url: Option<String>,
    /// Each signs every delivery, so that a receiver can change from one to the next.
    pub keys: Vec<Vec<u8>>,
    pub events: Vec<EventKind>,
}
