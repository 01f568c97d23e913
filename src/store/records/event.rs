//! An event, and the data of those events that are not about a whole room.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::Value;
use tickshard_rules::engine::{Outgoing, read_data};
use utoipa::ToSchema;

use super::entry::Entry;
use super::room::Room;
use crate::base::account::Accounts;
use crate::config::EventKind;
use crate::messages::{Identity, Instance, RulesId};
use crate::room::Occupant;
use crate::scene::{Author, Undelivered};
use crate::world;

#[derive(Serialize, ToSchema)]
pub struct Event {
    pub id: String,
    // This is text and not an enum, so that a kind which a newer host has stored is passed on.
    #[schema(value_type = EventKind)]
    pub r#type: String,
    #[schema(format = DateTime)]
    pub timestamp: String,
    #[schema(value_type = EventData)]
    pub data: Value,
}

/// The room of a `room.*` event, the seat of a `seat.*`, the message of a `message.undelivered`,
/// the player's location for a `player.*`, the entry of an `entry.*`, or what rules have emitted
/// for a `game.event`.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes what is stored")]
enum EventData {
    Room(Box<Room>),
    PlayerLocation(PlayerLocation),
    UndeliveredMessage(UndeliveredMessage),
    Seat(SeatEvent),
    Game(GameEventData),
    Entry(Box<Entry>),
}

/// What rules have emitted or asked, and whose rules they are.
#[derive(Serialize, ToSchema)]
pub struct GameEventData {
    kind: String,
    /// A question has no key.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    data: Value,
    /// One of these two is null.
    room: Option<String>,
    scene: Option<Location>,
}

impl GameEventData {
    pub fn new(rules: RulesId, content: &Outgoing) -> Self {
        let (room, scene) = match rules {
            RulesId::Room(room) => (Some(room.to_string()), None),
            RulesId::Scene(instance) => (None, Some(instance.into())),
        };
        let (kind, key) = (content.kind.clone(), content.key.clone());
        Self { kind, key, data: read_data(&content.data), room, scene }
    }
}

/// A seat of an open room, and its player.
#[derive(Serialize, ToSchema)]
pub struct SeatEvent {
    room: String,
    /// The room's key.
    key: Option<String>,
    seat: u16,
    zone: u32,
    player: String,
    side: u32,
}

impl SeatEvent {
    pub fn new(
        world::SeatEvent { room, key, seat, occupant, .. }: &world::SeatEvent,
        accounts: &Accounts,
    ) -> Self {
        let Occupant { zone, player, side } = *occupant;
        let (room, key, player) = (room.to_string(), key.clone(), accounts.of(player));
        Self { room, key, seat: seat.0, zone: zone.0, player, side }
    }
}

/// A message that its player never confirmed. It may have arrived, if only the confirmation was
/// lost.
#[derive(Serialize, ToSchema)]
pub struct UndeliveredMessage {
    zone: u32,
    player: String,
    /// `backend` or `rules`.
    from: &'static str,
    kind: u32,
    /// The message's data in base64, even if it was given as `text`.
    data: String,
}

impl UndeliveredMessage {
    pub fn new(to: Identity, message: &Undelivered, accounts: &Accounts) -> Self {
        Self {
            zone: to.zone.0,
            player: accounts.of(to.player),
            from: match message.author {
                Author::Backend => "backend",
                Author::Rules => "rules",
            },
            kind: message.kind,
            data: BASE64_STANDARD.encode(&message.data),
        }
    }
}

/// A player in a scene.
#[derive(Serialize, ToSchema)]
pub struct PlayerLocation {
    player: String,
    #[serde(flatten)]
    location: Location,
}

/// One running copy of a scene.
#[derive(Serialize, ToSchema)]
pub struct Location {
    /// The instance's id, which is valid until the server stops.
    pub instance: String,
    zone: u32,
    scene: u32,
    /// Null outside main scenes.
    line: Option<u32>,
}

impl From<Instance> for Location {
    fn from(Instance { id, zone, scene, line }: Instance) -> Self {
        Self {
            instance: id.to_string(),
            zone: zone.0,
            scene: scene.0,
            line: (line != 0).then_some(line),
        }
    }
}

impl PlayerLocation {
    pub fn new(player: String, instance: Instance) -> Self {
        Self { player, location: instance.into() }
    }
}
