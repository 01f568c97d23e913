//! An entry, as the API and its events give it.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::timestamp;
use crate::base::stats::label;
use crate::world::command::{Entrant, EntryState, StoredEntry};

/// One search for seats, by a player or a team.
#[derive(Serialize, ToSchema)]
pub struct Entry {
    id: String,
    /// Null for a drop-in or private room.
    queue: Option<String>,
    /// `waiting` or `accepting`, and in the end `matched`, `cancelled` or `expired`.
    state: String,
    /// Who has made it: `backend` or `client`.
    by: &'static str,
    players: Vec<EntryPlayer>,
    values: BTreeMap<String, String>,
    /// The mean of its players' ratings, in a queue that has ratings.
    rating: Option<f64>,
    /// The id of its room, once it is matched.
    room: Option<String>,
    /// The code of that room, if it is private.
    code: Option<String>,
    /// Why it was cancelled or has expired, or why its last match came to nothing.
    reason: Option<String>,
    detail: Option<String>,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    ended_at: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct EntryPlayer {
    zone: u32,
    player: String,
}

impl From<&StoredEntry> for Entry {
    fn from(StoredEntry { entry, state, ended_at }: &StoredEntry) -> Self {
        let player = |Entrant { identity, account, .. }: &Entrant| EntryPlayer {
            zone: identity.zone.0,
            player: account
                .as_ref()
                .map_or_else(|| identity.player.to_string(), ToString::to_string),
        };
        let (room, code) = match *state {
            EntryState::Matched { room, code } => (Some(room), code),
            _ => (None, None),
        };
        Self {
            id: entry.id.to_string(),
            queue: entry.queue().map(Into::into),
            state: label(state.as_told().as_str_name(), "ENTRY_STATE_"),
            by: if entry.is_clients() { "client" } else { "backend" },
            players: entry.players.iter().map(player).collect(),
            values: entry.values.clone(),
            rating: entry.rating.map(|rating| rating.number()),
            room: room.map(|room| room.to_string()),
            code: code.map(|code| code.to_string()),
            reason: state.why().map(|why| label(why.reason().as_str_name(), "REASON_")),
            detail: state.why().map(|why| why.detail.clone()),
            created_at: timestamp(entry.created_at),
            ended_at: ended_at.map(timestamp),
        }
    }
}
