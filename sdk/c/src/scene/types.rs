//! What a game tells a scene.

use tickshard_client::scene as client;
use tickshard_client::{PlayerId, SceneId, ZoneId};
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
    reserved: u64,
}

impl Login<'_> {
    pub(super) fn read(&self) -> Result<client::Login> {
        unused("login", self.reserved)?;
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
        let login = login.scene(SceneId(self.scene)).line(self.line);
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
pub enum Audience {
    /// Those whom the sender sees.
    View = 1,
    /// Everyone else in the sender's line.
    Scene = 2,
    /// One player in the sender's line.
    Player = 3,
}

impl Audience {
    pub(super) fn read(audience: u32, player: u64) -> Result<client::Audience> {
        let known = [
            (Self::View as u32, client::Audience::View),
            (Self::Scene as u32, client::Audience::Scene),
            (Self::Player as u32, client::Audience::Player(PlayerId(player))),
        ];
        pick(known, audience)
            .ok_or_else(|| invalid(format!("`audience` is {audience}: no TksAudience")))
    }
}

fn pick<T>(known: impl IntoIterator<Item = (u32, T)>, number: u32) -> Option<T> {
    known.into_iter().find_map(|(known, value)| (known == number).then_some(value))
}
