//! The values that a game passes to a scene's client, and that its events carry.

use tickshard_proto::moves::{self, Point};
use tickshard_proto::profile::Profile;
use tickshard_proto::wire::{self, login, post, transfer};

use crate::{NpcId, PlayerId, SceneId, TeamId, ZoneId};

/// A point as x, y and z. The ground is the plane of x and z.
pub type Position = [f32; 3];

/// Who logs in, and where to.
#[derive(Clone)]
pub struct Login(pub(super) wire::Login);

impl Login {
    /// Logs in with a ticket from the studio's backend.
    pub fn ticket(ticket: impl Into<String>) -> Self {
        Self::new(login::Credential::Ticket(ticket.into()))
    }

    /// Logs in as any player, with no ticket. Only a server in development mode accepts this.
    pub fn development(zone: ZoneId, player: PlayerId) -> Self {
        let login = wire::DevelopmentLogin { zone: zone.0, player: player.0 };
        Self::new(login::Credential::Development(login))
    }

    /// Continues the login of another process, with the token from its `resume_token`. This works
    /// while the server still keeps the dropped player. Messages that the other process had not
    /// acknowledged come again.
    pub fn resume(token: impl Into<String>) -> Self {
        let resume = wire::Resume { token: token.into(), ..Default::default() };
        Self::new(login::Credential::Resume(resume))
    }

    fn new(credential: login::Credential) -> Self {
        Self(wire::Login { credential: Some(credential), ..Default::default() })
    }

    /// Enters this scene, instead of the one where the player last was.
    pub fn scene(mut self, scene: SceneId) -> Self {
        self.0.scene = scene.0;
        self
    }

    /// Enters no scene, as in a game's menus. The player is placed in [`SceneId::NONE`], where it
    /// sees nobody. It can still look for a match, and be in a team.
    pub fn no_scene(mut self) -> Self {
        self.0.no_scene = true;
        self
    }

    /// Enters this line, counted from 1, instead of the fullest line that has room.
    pub fn line(mut self, line: u32) -> Self {
        self.0.line = line;
        self
    }

    /// Sets the player's profile. Values that are signed into the ticket override it.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.0.profile = Some(profile.into());
        self
    }
}

/// Where a player is and how it is moving. Other players get it rounded to a hundredth of a unit
/// and a tenth of a degree.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Motion {
    /// Where the player is now.
    pub position: Position,
    /// The direction that the player faces, in degrees.
    pub facing: f32,
    /// Whether the player has come to rest.
    pub stopped: bool,
    /// The points that the player has yet to walk to, with the target last. There can be at most
    /// 32.
    pub path: Vec<Position>,
    /// The speed along the path, in units a second.
    pub speed: f32,
}

impl Motion {
    /// The motion of a player who is moving through `position`.
    pub fn moving(position: Position, facing: f32) -> Self {
        Self { position, facing, ..Self::default() }
    }

    /// The motion of a player who stands at `position`.
    pub fn stopped(position: Position, facing: f32) -> Self {
        Self { stopped: true, ..Self::moving(position, facing) }
    }

    /// Adds the path that the player goes on to walk, and its speed.
    pub fn along(self, path: Vec<Position>, speed: f32) -> Self {
        Self { path, speed, ..self }
    }

    /// Converts a packed move, whose points are relative to `origin`.
    pub(super) fn from_packed(packed: moves::Motion, origin: Point) -> Self {
        let absolute = |step| position(origin.plus(step).into());
        Self {
            position: absolute(packed.position),
            facing: packed.facing.degrees(),
            stopped: packed.stopped,
            path: packed.path.into_iter().map(absolute).collect(),
            speed: packed.speed as f32 / 100.0,
        }
    }

    pub(super) fn to_report(&self, corrections: u32) -> wire::Report {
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
    /// The destination of a portal or an NPC at which the player stands, or of a minimap point.
    Portal(u32),
    /// Any line of a main scene, or the copy of a guild scene that belongs to the player's guild.
    Scene(SceneId),
    /// One line of a main scene. A player who stays in the same scene keeps its position.
    Line(SceneId, u32),
    /// Another guild's copy of a guild scene. The player must be a guest of that guild.
    Guild(SceneId, u64),
    /// The last main scene that the player was in, at the position and facing that it had there.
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
    /// The players in the sender's view.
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
    /// The scene is a grid of square cells. Players are in range up to `reach` cells to each side,
    /// so 2 means 5×5 cells.
    #[non_exhaustive]
    Grid { cell_size: f32, reach: u32, view_cap: usize },
    /// Players are in range within `radius`, measured over the ground.
    #[non_exhaustive]
    Radius { radius: f32, view_cap: usize },
}

impl Interest {
    pub(super) fn from_wire(interest: Option<wire::placed::Interest>) -> Self {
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

/// Players who transfer together. The backend, a scene's rules or the players form a team.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Team {
    pub id: TeamId,
    pub leader: PlayerId,
    /// The leader and this player are among them, as are members who are not logged in.
    pub members: Vec<PlayerId>,
    /// The code by which others join. Only a team that players have made has one.
    pub code: Option<String>,
}

impl Team {
    pub(super) fn from_wire(wire::Team { id, leader, members, code }: wire::Team) -> Option<Self> {
        let members = Vec::from_iter(members.into_iter().map(PlayerId));
        let code = Some(code).filter(|code| !code.is_empty());
        (!members.is_empty()).then_some(Self {
            id: TeamId(id),
            leader: PlayerId(leader),
            members,
            code,
        })
    }
}
