//! What a game tells a scene, and the values that events carry.

use std::collections::BTreeMap;

use tickshard_proto::moves::{self, Point};
use tickshard_proto::wire::{self, attribute, login, transfer};

use crate::{PlayerId, SceneId, ZoneId};

/// x, y and z. The ground is x and z.
pub type Position = [f32; 3];

/// Who logs in, and where to.
#[derive(Clone)]
pub struct Login(pub(super) wire::Login);

impl Login {
    /// With a ticket from the studio's backend.
    pub fn ticket(ticket: impl Into<String>) -> Self {
        Self::new(login::Credential::Ticket(ticket.into()))
    }

    /// As anyone, which only a server in development mode takes.
    pub fn guest(zone: ZoneId, player: PlayerId) -> Self {
        Self::new(login::Credential::Guest(wire::Guest { zone: zone.0, player: player.0 }))
    }

    /// As the login of another process, by the token from its `resume_token`, while the server still
    /// waits for it. Messages that the other had not yet acknowledged come again.
    pub fn resume(token: impl Into<String>) -> Self {
        Self::new(login::Credential::Resume(wire::Resume {
            token: token.into(),
            ..Default::default()
        }))
    }

    fn new(credential: login::Credential) -> Self {
        Self(wire::Login { credential: Some(credential), ..Default::default() })
    }

    /// Into this scene, and not where the player last was.
    pub fn scene(mut self, scene: SceneId) -> Self {
        self.0.scene = scene.0;
        self
    }

    /// Into this line, counted from 1, and not the fullest with room.
    pub fn line(mut self, line: u32) -> Self {
        self.0.line = line;
        self
    }

    /// With this profile. What the ticket signs is laid over it.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.0.profile = Some(profile.into());
        self
    }
}

/// What others need to draw a player. It encodes to at most 1 KiB.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The display name.
    pub name: String,
    /// Level, title, model and the like.
    pub attributes: BTreeMap<String, Attribute>,
    /// The player's stream is lost, and it may yet resume. The server sets this.
    pub dropped: bool,
    /// The player has a seat in a room. The server sets this.
    pub in_battle: bool,
}

impl Profile {
    /// A profile with no attributes.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Sets one attribute.
    pub fn with(mut self, key: impl Into<String>, value: Attribute) -> Self {
        self.attributes.insert(key.into(), value);
        self
    }
}

/// A game-defined value in a profile.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Attribute {
    Integer(i64),
    Number(f64),
    Text(String),
    Flag(bool),
}

impl From<Profile> for wire::Profile {
    fn from(profile: Profile) -> Self {
        let attributes = profile.attributes.into_iter().map(|(key, attribute)| {
            let value = match attribute {
                Attribute::Integer(value) => attribute::Value::Integer(value),
                Attribute::Number(value) => attribute::Value::Number(value),
                Attribute::Text(value) => attribute::Value::Text(value),
                Attribute::Flag(value) => attribute::Value::Flag(value),
            };
            (key, wire::Attribute { value: Some(value) })
        });
        Self { name: profile.name, attributes: attributes.collect(), ..Self::default() }
    }
}

impl From<wire::Profile> for Profile {
    fn from(profile: wire::Profile) -> Self {
        let attributes = profile.attributes.into_iter().filter_map(|(key, attribute)| {
            let value = match attribute.value? {
                attribute::Value::Integer(value) => Attribute::Integer(value),
                attribute::Value::Number(value) => Attribute::Number(value),
                attribute::Value::Text(value) => Attribute::Text(value),
                attribute::Value::Flag(value) => Attribute::Flag(value),
            };
            Some((key, value))
        });
        let wire::Profile { name, dropped, in_battle, .. } = profile;
        Self { name, attributes: attributes.collect(), dropped, in_battle }
    }
}

/// Where a player is and what it is doing. Others get it to a hundredth of a unit and a tenth of
/// a degree.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Motion {
    /// Where it is now.
    pub position: Position,
    /// In degrees.
    pub facing: f32,
    /// It has come to rest.
    pub stopped: bool,
    /// The points that it still has to walk, the target last: at most 32.
    pub path: Vec<Position>,
    /// Along the path, in units a second.
    pub speed: f32,
}

impl Motion {
    /// On the move at `position`.
    pub fn moving(position: Position, facing: f32) -> Self {
        Self { position, facing, ..Self::default() }
    }

    /// At rest at `position`.
    pub fn stopped(position: Position, facing: f32) -> Self {
        Self { stopped: true, ..Self::moving(position, facing) }
    }

    /// Walking on along `path` at `speed`.
    pub fn along(self, path: Vec<Position>, speed: f32) -> Self {
        Self { path, speed, ..self }
    }

    /// From a packed move, whose points are relative to `origin`.
    pub(super) fn unpacked(packed: moves::Motion, origin: Point) -> Self {
        let at = |step| position(origin.plus(step).into());
        Self {
            position: at(packed.position),
            facing: packed.facing.degrees(),
            stopped: packed.stopped,
            path: packed.path.into_iter().map(at).collect(),
            speed: packed.speed as f32 / 100.0,
        }
    }

    pub(super) fn report(&self) -> wire::Report {
        let vector = |&[x, y, z]: &Position| wire::Vector { x, y, z };
        wire::Report {
            position: Some(vector(&self.position)),
            facing: self.facing,
            stopped: self.stopped,
            path: self.path.iter().map(vector).collect(),
            speed: self.speed,
        }
    }
}

pub(super) fn position(wire::Vector { x, y, z }: wire::Vector) -> Position {
    [x, y, z]
}

/// Where a client can ask to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// Through a portal or an NPC at which the player stands, or to a minimap point.
    Portal(u32),
    /// To any line of a main scene, or to the player's own guild's copy of a guild scene.
    Scene(SceneId),
    /// To one line of a main scene. Within a scene the player keeps its position.
    Line(SceneId, u32),
    /// To the copy of a guild scene that belongs to a guild whose guest the player is.
    Guild(SceneId, u64),
    /// To the last main scene, position and facing.
    Back,
}

impl From<Destination> for transfer::Destination {
    fn from(destination: Destination) -> Self {
        let choice =
            |SceneId(scene), line, guild| Self::Scene(wire::SceneChoice { scene, line, guild });
        match destination {
            Destination::Portal(id) => Self::Portal(id),
            Destination::Scene(scene) => choice(scene, 0, None),
            Destination::Line(scene, line) => choice(scene, line, None),
            Destination::Guild(scene, guild) => choice(scene, 0, Some(guild)),
            Destination::Back => Self::Back(true),
        }
    }
}

/// Who gets a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Those whom the sender sees.
    View,
    /// Everyone else in the sender's line.
    Scene,
    /// One player in the sender's line.
    Player(PlayerId),
}

/// How a grid scene decides who sees whom.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Grid {
    /// The width of a square cell, in units.
    pub cell_size: f32,
    /// The cells to each side that are in range: 2 for 5×5.
    pub reach: u32,
    /// The most players in a view.
    pub view_cap: usize,
}
