//! A room and its seats, as the API gives them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickshard_proto::wire::Presence;
use utoipa::ToSchema;

use super::result::RoomResult;
use crate::base::account::Accounts;
use crate::base::stats::label;
use crate::room::Occupant;

#[derive(Clone, Copy, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RoomState)]
pub enum State {
    Waiting,
    Running,
    Settling,
    Finished,
    Aborted,
}

/// A room as a list shows it, without its seats and its result.
#[derive(Serialize, ToSchema)]
pub struct RoomSummary {
    pub id: String,
    pub key: Option<String>,
    pub r#type: String,
    pub version: Option<String>,
    pub state: State,
    #[schema(format = DateTime)]
    pub created_at: String,
    #[schema(format = DateTime)]
    pub ended_at: Option<String>,
    /// The reason of the room's result. Null until the room has ended.
    pub reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Room {
    #[serde(flatten)]
    pub summary: RoomSummary,
    /// The last player of each seat. A seat's number is its index.
    pub seats: Vec<Seat>,
    /// Null until the room has ended, and never changed from then on.
    #[schema(value_type = Option<RoomResult>)]
    pub result: Option<Value>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Seat {
    pub zone: u32,
    pub player: String,
    pub side: u32,
    /// `joining`, `online`, `away`, `dropped`, `offline` or `left`. It can be a second late. The
    /// event `room.started` leaves it out.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub presence: String,
    /// The secret with which the seat's player joins. Events leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl Seat {
    pub fn new(
        Occupant { zone, player, side }: Occupant,
        token: &str,
        accounts: &Accounts,
    ) -> Self {
        Self {
            zone: zone.0,
            player: accounts.of(player),
            side,
            presence: String::new(),
            token: Some(token.into()),
        }
    }
}

pub fn presence_name(presence: Presence) -> String {
    label(presence.as_str_name(), "PRESENCE_")
}
