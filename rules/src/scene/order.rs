//! What a scene's rules can ask of the world.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Attribute;
use crate::{PlayerId, Position, SceneId};

/// A request for something that takes more than one scene. Each does what its route of the HTTP API
/// does, for players of this scene's zone. Make one with the function of the same name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Order {
    #[non_exhaustive]
    Transfer { player: PlayerId, to: SceneId, position: Option<Position>, team: bool },
    #[non_exhaustive]
    SendBack { player: PlayerId, team: bool },
    #[non_exhaustive]
    SetAttribute { player: PlayerId, key: String, value: Option<Attribute> },
    #[non_exhaustive]
    SetPrivate { player: PlayerId, key: String, value: Option<Attribute> },
    #[non_exhaustive]
    FormTeam { id: u64, members: Vec<PlayerId> },
    #[non_exhaustive]
    OpenRoom {
        room_type: String,
        seats: Vec<(PlayerId, u32)>,
        data: Value,
        seat_data: BTreeMap<PlayerId, Value>,
    },
}

impl Order {
    /// Sends a player of this copy to a scene's spawn.
    pub fn transfer(player: PlayerId, to: SceneId) -> Self {
        Self::Transfer { player, to, position: None, team: false }
    }

    /// Sends a player of this copy to a position in a scene.
    pub fn transfer_at(player: PlayerId, to: SceneId, position: impl Into<Position>) -> Self {
        Self::Transfer { player, to, position: Some(position.into()), team: false }
    }

    /// Sends a player of this copy back to its last main scene.
    pub fn send_back(player: PlayerId) -> Self {
        Self::SendBack { player, team: false }
    }

    /// Has the player's team go along. An order that moves nobody stays as it is.
    pub fn with_team(mut self) -> Self {
        if let Self::Transfer { team, .. } | Self::SendBack { team, .. } = &mut self {
            *team = true;
        }
        self
    }

    /// Sets an attribute that the client cannot change, or removes it if `value` is `None`. The
    /// change lasts until the player next logs in. Other players see the attribute, unless it is
    /// private already.
    pub fn set_attribute(
        player: PlayerId,
        key: impl Into<String>,
        value: Option<Attribute>,
    ) -> Self {
        Self::SetAttribute { player, key: key.into(), value }
    }

    /// Like [`set_attribute`](Self::set_attribute), for an attribute that no other player sees.
    pub fn set_private(player: PlayerId, key: impl Into<String>, value: Option<Attribute>) -> Self {
        Self::SetPrivate { player, key: key.into(), value }
    }

    /// Creates or replaces a team of up to 10 members, led by the first. With no members, it
    /// dissolves the team. All scenes and the backend share one range of team ids, and a team lasts
    /// until it is dissolved.
    pub fn form_team(id: u64, members: impl IntoIterator<Item = PlayerId>) -> Self {
        Self::FormTeam { id, members: members.into_iter().collect() }
    }

    /// Opens a room with a seat for each player on the given side. The players get their tokens
    /// over their streams.
    pub fn open_room(
        room_type: impl Into<String>,
        seats: impl IntoIterator<Item = (PlayerId, u32)>,
    ) -> Self {
        let (room_type, seats) = (room_type.into(), seats.into_iter().collect());
        Self::OpenRoom { room_type, seats, data: Value::Null, seat_data: BTreeMap::new() }
    }

    /// Gives the room up to 64 KiB of data. An order that opens no room stays as it is.
    pub fn with_data(mut self, json: Value) -> Self {
        if let Self::OpenRoom { data, .. } = &mut self {
            *data = json;
        }
        self
    }

    /// Gives a player's seat up to 16 KiB of data. An order that opens no room stays as it is.
    pub fn with_seat_data(mut self, player: PlayerId, json: Value) -> Self {
        if let Self::OpenRoom { seat_data, .. } = &mut self {
            seat_data.insert(player, json);
        }
        self
    }
}
