//! A take-over: a new process gets the sockets, the store and the rooms of a running one.
//!
//! 1. The old process offers its sockets and its open rooms. The new one rebuilds those while they play.
//! 2. The old one sends its players in scenes back to the same address, stops, and offers the rooms
//!    that have opened or started since.
//! 3. The new one opens the store, adds each room's last records, and serves.
//!
//! Until the new process says that it serves, any failure has the old one carry on.

mod channel;
mod predecessor;
mod successor;

use serde::{Deserialize, Serialize};
use tickshard_proto::{RoomId, Secret};

use crate::store::recovery::StoredRoom;
use crate::world::Bequest;
pub use predecessor::{Outcome, Predecessor};
pub use successor::take_over;

// Releases read each other's messages, so a field may be added only with a default.

#[derive(Serialize, Deserialize)]
enum FromOld {
    Refusal(String),
    /// So many sockets follow.
    Offer {
        sockets: usize,
        rooms: Vec<OfferedRoom>,
    },
    Stopped {
        rooms: Vec<OfferedRoom>,
        bequest: Bequest,
    },
}

#[derive(Serialize, Deserialize)]
enum FromNew {
    Refusal(String),
    Ready,
    Serving,
}

/// What it takes to rebuild a room while another process has its store.
#[derive(Serialize, Deserialize)]
struct OfferedRoom {
    id: RoomId,
    room_type: String,
    key: Option<String>,
    tokens: Vec<String>,
    secret: Option<Secret>,
    seat_changes: u64,
    has_started: bool,
}

impl From<StoredRoom> for OfferedRoom {
    fn from(
        StoredRoom { id, room_type, key, tokens, secret, seat_changes, request, .. }: StoredRoom,
    ) -> Self {
        let tokens = tokens.iter().map(|token| token.encode()).collect();
        Self { id, room_type, key, tokens, secret, seat_changes, has_started: request.is_none() }
    }
}

impl From<OfferedRoom> for StoredRoom {
    fn from(
        OfferedRoom { id, room_type, key, tokens, secret, seat_changes, has_started }: OfferedRoom,
    ) -> Self {
        let tokens = tokens.iter().map_while(|token| token.parse().ok()).collect();
        let request = (!has_started).then(Default::default);
        Self { id, room_type, key, tokens, secret, seat_changes, request, ..Self::default() }
    }
}
