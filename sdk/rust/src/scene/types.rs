//! What a game tells a scene, and the values that events carry.

use tickshard_proto::moves::{self, Point};
use tickshard_proto::wire::{self, login, post, transfer};

use super::Profile;
use crate::{NpcId, PlayerId, SceneId, ZoneId};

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
    pub fn development(zone: ZoneId, player: PlayerId) -> Self {
        Self::new(login::Credential::Development(wire::DevelopmentLogin {
            zone: zone.0,
            player: player.0,
        }))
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

    pub(super) fn report(&self, corrections: u32) -> wire::Report {
        let vector = |&position: &Position| position.into();
        wire::Report {
            position: Some(vector(&self.position)),
            facing: self.facing,
            stopped: self.stopped,
            path: self.path.iter().map(vector).collect(),
            speed: self.speed,
            corrections: Some(corrections),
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
    /// An NPC of the sender's line. Only the scene's rules get the message.
    Npc(NpcId),
}

impl Audience {
    pub(super) fn to_wire(self) -> Option<post::Audience> {
        match self {
            Self::View => None,
            Self::Scene => Some(post::Audience::Scene(true)),
            Self::Player(player) => Some(post::Audience::Player(player.0)),
            Self::Npc(npc) => Some(post::Audience::Npc(npc.0)),
        }
    }

    pub(super) fn from_wire(audience: Option<post::Audience>) -> Self {
        match audience {
            None => Self::View,
            Some(post::Audience::Scene(_)) => Self::Scene,
            Some(post::Audience::Player(player)) => Self::Player(PlayerId(player)),
            Some(post::Audience::Npc(npc)) => Self::Npc(NpcId(npc)),
        }
    }
}

impl From<Who> for Audience {
    fn from(who: Who) -> Self {
        match who {
            Who::Player(player) => Self::Player(player),
            Who::Npc(npc) => Self::Npc(npc),
        }
    }
}

/// Someone in view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Who {
    /// Another player.
    Player(PlayerId),
    /// A character of the scene's rules. NPCs do not count toward the cap on a view.
    Npc(NpcId),
}

/// How a scene decides who sees whom. `view_cap` is the most players in a view.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Interest {
    /// Everyone sees everyone.
    Whole,
    /// In range of square cells, `reach` to each side: 2 for 5×5.
    #[non_exhaustive]
    Grid { cell_size: f32, reach: u32, view_cap: usize },
    /// In range within a distance over the ground.
    #[non_exhaustive]
    Radius { radius: f32, view_cap: usize },
}

impl Interest {
    pub(super) fn of(interest: Option<wire::placed::Interest>) -> Self {
        match interest {
            None => Self::Whole,
            Some(wire::placed::Interest::Grid(wire::Grid { cell_size, reach, view_cap })) => {
                Self::Grid { cell_size, reach, view_cap: view_cap as usize }
            }
            Some(wire::placed::Interest::Radius(wire::Radius { radius, view_cap })) => {
                Self::Radius { radius, view_cap: view_cap as usize }
            }
        }
    }
}
