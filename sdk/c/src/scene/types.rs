//! What a game tells a scene.

use tickshard_client::scene as client;
use tickshard_client::{NpcId, PlayerId, SceneId, ZoneId};
use tickshard_proto::limits::PATH_POINTS;

use super::profile::Profile;
use crate::borrowed::{array, unused};
use crate::call::{Result, invalid};
use crate::lent::Loan;
use crate::values::{Bool, Position, Text};

/// Who logs in, and where to. Set one of `ticket`, `resume_token` and `development`.
#[repr(C)]
pub struct Login<'a> {
    /// A ticket from the studio's backend.
    ticket: Text,
    /// The token of another process's login, while the server still waits for that.
    resume_token: Text,
    /// As `zone` and `player` with no proof, which only a server in development mode takes.
    development: Bool,
    zone: u32,
    player: u64,
    /// 0 for where the player last was.
    scene: u32,
    /// Counted from 1, or 0 for the fullest with room.
    line: u32,
    /// Optional. What the ticket signs is laid over it.
    profile: Option<&'a Profile>,
    // This comes first because 32-bit ARM had padding here in 0.1.0, which need not be 0.
    reserved: u32,
    /// The player enters no scene, as in a game's menus. It is placed in scene 0 and sees nobody, but can
    /// look for a match and be in a team.
    no_scene: Bool,
}

impl Login<'_> {
    pub(super) fn read(&self) -> Result<client::Login> {
        if cfg!(target_pointer_width = "64") {
            unused("login", self.reserved.into())?;
        }
        let ticket = self.ticket.read_optional("login.ticket")?;
        let token = self.resume_token.read_optional("login.resume_token")?;
        let login = match (ticket, token, self.development != 0) {
            (Some(ticket), None, false) => client::Login::ticket(ticket),
            (None, Some(token), false) => client::Login::resume(token),
            (None, None, true) => {
                client::Login::development(ZoneId(self.zone), PlayerId(self.player))
            }
            _ => {
                return Err(invalid(
                    "a login needs one of `ticket`, `resume_token` and `development`",
                ));
            }
        };
        let login = match (self.no_scene != 0, self.scene, self.line) {
            (false, scene, line) => login.scene(SceneId(scene)).line(line),
            (true, 0, 0) => login.no_scene(),
            _ => return Err(invalid("`login.no_scene` goes with neither `scene` nor `line`")),
        };
        Ok(match self.profile {
            Some(profile) => login.profile(profile.read()?),
            None => login,
        })
    }
}

/// Where a player is and what it is doing. Others get it to a hundredth of a unit and a tenth of a degree.
#[repr(C)]
pub struct SceneMotion {
    /// Where it is now.
    position: Position,
    /// In degrees.
    facing: f32,
    /// It has come to rest.
    stopped: Bool,
    /// Along the path, in units a second.
    speed: f32,
    /// The points that it still has to walk, the target last: at most 32.
    path: *const Position,
    path_count: usize,
    reserved: u64,
}

impl SceneMotion {
    pub(super) fn lend(loan: &Loan, motion: &client::Motion) -> Self {
        let (path, path_count) = loan.array(motion.path.iter().map(|&point| point.into()));
        Self {
            position: motion.position.into(),
            facing: motion.facing,
            stopped: motion.stopped.into(),
            speed: motion.speed,
            path,
            path_count,
            reserved: 0,
        }
    }

    pub(super) fn read(&self) -> Result<client::Motion> {
        unused("motion", self.reserved)?;
        let what = "the number of points in a path";
        // SAFETY: a motion that is read came from C, and the header asks that its count be true.
        let path = unsafe { array(what, self.path, self.path_count, PATH_POINTS) }?;
        let mut motion = client::Motion::moving(self.position.into(), self.facing);
        motion.stopped = self.stopped != 0;
        Ok(motion.along(path.iter().map(|&point| point.into()).collect(), self.speed))
    }
}

/// Where a client can ask to go.
#[repr(u32)]
pub enum DestinationKind {
    /// Through the portal or NPC `id`, at which the player stands, or to that minimap point.
    Portal = 1,
    /// To the scene `id`: a main scene's `line`, or any if that is 0; or the own guild's copy of a guild scene.
    Scene = 2,
    /// To the copy of the guild scene `id` that belongs to `guild`, whose guest the player is.
    Guild = 3,
    /// To the last main scene, position and facing.
    Back = 4,
}

/// What a transfer asks for.
#[repr(C)]
pub struct Destination {
    /// A `TksDestinationKind`, which says what the next three mean.
    kind: u32,
    id: u32,
    line: u32,
    guild: u64,
    /// From a team's leader: for all of the team who are logged in, or for none.
    team: Bool,
    reserved: u64,
}

impl Destination {
    pub(super) fn is_for_team(&self) -> bool {
        self.team != 0
    }

    pub(super) fn read(&self) -> Result<client::Destination> {
        unused("destination", self.reserved)?;
        let (kind, scene) = (self.kind, SceneId(self.id));
        let known = [
            (DestinationKind::Portal as u32, client::Destination::Portal(self.id)),
            (DestinationKind::Scene as u32, client::Destination::Line(scene, self.line)),
            (DestinationKind::Guild as u32, client::Destination::Guild(scene, self.guild)),
            (DestinationKind::Back as u32, client::Destination::Back),
        ];
        pick(known, kind)
            .ok_or_else(|| invalid(format!("`destination.kind` is {kind}: no TksDestinationKind")))
    }
}

/// Who gets a message.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Audience {
    /// Those whom the sender sees.
    View = 1,
    /// Everyone else in the sender's line.
    Scene = 2,
    /// One player in the sender's line.
    Player = 3,
    /// An NPC of the sender's line. Only the scene's rules get the message.
    Npc = 4,
}

/// An NPC's id is this plus its 32-bit number in the scene, so that it cannot be taken for a player's.
pub const TKS_NPC_ID_BASE: u64 = 0x4E50_4300_0000_0000;

pub(super) fn id_of(npc: NpcId) -> u64 {
    TKS_NPC_ID_BASE + u64::from(npc.0)
}

pub(super) fn who_of(id: u64) -> client::Who {
    let npc = id.checked_sub(TKS_NPC_ID_BASE).and_then(|number| number.try_into().ok());
    npc.map_or(client::Who::Player(PlayerId(id)), |number| client::Who::Npc(NpcId(number)))
}

impl Audience {
    pub(super) fn read(audience: u32, id: u64) -> Result<client::Audience> {
        let known =
            [Self::View, Self::Scene, Self::Player, Self::Npc].map(|kind| (kind as u32, kind));
        match (pick(known, audience), who_of(id)) {
            (None, _) => Err(invalid(format!("`audience` is {audience}: no TksAudience"))),
            (Some(Self::View), _) => Ok(client::Audience::View),
            (Some(Self::Scene), _) => Ok(client::Audience::Scene),
            (Some(Self::Player), who @ client::Who::Player(_))
            | (Some(Self::Npc), who @ client::Who::Npc(_)) => Ok(who.into()),
            (Some(Self::Player), client::Who::Npc(_)) => Err(invalid(
                "the audience is a player, and the id is an NPC's: send to the NPC audience",
            )),
            (Some(Self::Npc), client::Who::Player(_)) => Err(invalid(
                "the audience is an NPC, and the id is not an NPC's: pass that of its `who`",
            )),
        }
    }
}

pub(super) fn pick<T>(known: impl IntoIterator<Item = (u32, T)>, number: u32) -> Option<T> {
    known.into_iter().find_map(|(known, value)| (known == number).then_some(value))
}
