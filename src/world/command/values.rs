//! The values that commands carry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::profile::Attribute;
use tickshard_proto::wire::{self, Reason};
use tickshard_proto::{EntryId, InstanceId, PlayerId, SceneId, SeatId, TeamId, ZoneId};

use super::code::Code;
use super::errors::{CommandError, Field};
use super::listing::Listing;
use crate::config::TEAM_SIZE;
use crate::messages::Identity;
use crate::room::Occupant;

/// Who wants a transfer, which decides the checks that it has to pass.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Authority {
    Client,
    /// The backend may also send players into instances, phases and any guild's scene.
    Backend,
    /// The rules of the player's own instance. They may do what the backend may, and are not asked
    /// for a veto.
    Rules,
    /// The backend, skipping conditions and vetoes and overriding a transfer that is under way.
    Forced,
}

/// A scene that was asked for, and what was said of the copy and the position.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Choice {
    pub scene: SceneId,
    /// 0 means any line.
    pub line: u32,
    pub guild: Option<u64>,
    pub key: Option<String>,
    pub position: Option<Point>,
    pub facing: Option<Facing>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum RightsChange {
    Name(String),
    /// `None` removes the attribute.
    Attribute(String, Option<Attribute>),
    Private(String, Option<Attribute>),
    Guild(Option<u64>),
    GuestOf(Vec<u64>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Team {
    pub zone: ZoneId,
    pub leader: PlayerId,
    /// The leader is one of the members.
    pub members: Vec<PlayerId>,
    pub mounts: Vec<Mount>,
    /// A team has a code if players have made it, and only then may they change it.
    #[serde(default)]
    pub code: Option<Code>,
}

impl Team {
    pub const MOST_MEMBERS: usize = TEAM_SIZE;

    /// The team as its members' clients are told it.
    pub fn notice(&self, id: TeamId) -> wire::Team {
        let members = self.members.iter().map(|member| member.0).collect();
        let code = self.code.map(|code| code.to_string()).unwrap_or_default();
        wire::Team { id: id.0, leader: self.leader.0, members, code }
    }

    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.members.iter().map(|&player| Identity { zone: self.zone, player })
    }

    /// A team stays in its zone. `present` is the zone of the team that has this one's id now.
    pub fn check_zone(&self, present: Option<ZoneId>) -> Result<(), CommandError> {
        let Some(zone) = present.filter(|&zone| zone != self.zone) else { return Ok(()) };
        let detail = format!("a team of zone {zone} has this id; dissolve it first");
        Err(CommandError::refused(Reason::NotAllowed, Field::Zone, detail))
    }
}

/// Two members of a team who move together whenever they are in one instance.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mount {
    pub driver: PlayerId,
    pub passenger: PlayerId,
    /// Whether the driver goes even if the passenger cannot.
    pub driver_goes_alone: bool,
}

#[derive(Clone, Default, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoomRequest {
    /// The same key again gives the same room.
    pub key: Option<String>,
    pub room_type: String,
    pub version: Option<String>,
    pub seats: Vec<Occupant>,
    /// JSON, or empty for none.
    pub data: String,
    /// The JSON of those seats that have any.
    pub seat_data: BTreeMap<SeatId, String>,
    /// The room is made only if all these entries still wait, and they are then matched.
    #[serde(default)]
    pub entries: Vec<EntryId>,
    /// A room has this if the matchmaker may send it more players.
    #[serde(default)]
    pub listing: Option<Box<Listing>>,
}

impl RoomRequest {
    /// The longest key that a backend can give a room. When rules open a room in a cluster, the
    /// server gives it a longer key, which makes the request safe to repeat. Nobody is shown that
    /// key.
    pub const BACKEND_KEY_BYTES: usize = 200;

    /// Returns `key`, unless the server has made it.
    pub fn shown_key(key: Option<String>) -> Option<String> {
        key.filter(|key| key.len() <= Self::BACKEND_KEY_BYTES)
    }

    /// A hash of all but the key, by which a repeat is told from another request with the same key.
    /// The store keeps it, so what goes into it must not change.
    pub fn digest(&self) -> Vec<u8> {
        let Self { room_type, version, seats, data, seat_data, .. } = self;
        let seats =
            Vec::from_iter(seats.iter().map(|seat| (seat.zone.0, seat.player.0, seat.side)));
        let seat_data = Vec::from_iter(seat_data.iter().filter(|(_, data)| !data.is_empty()));
        let json = serde_json::json!([room_type, version, seats, data, seat_data]).to_string();
        ring::digest::digest(&ring::digest::SHA256, json.as_bytes()).as_ref().into()
    }
}

/// What tells one copy of a scene from the others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Label {
    Line(u32),
    Guild(u64),
    Team(TeamId),
    Player(PlayerId),
    /// The backend's own name for the copy.
    Key(String),
    /// The copy was opened for one request, and no other request can name it.
    Single(InstanceId),
}
