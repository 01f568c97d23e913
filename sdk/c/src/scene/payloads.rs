//! What the events of a scene carry.

use super::profile::Profile;
use super::types::SceneMotion;
use crate::values::{Bool, Bytes, Position, Reason, Text};

/// Where the player now is.
#[repr(C)]
pub struct Placement {
    /// The player's id within its zone.
    pub(super) player: u64,
    /// The player's zone.
    pub(super) zone: u32,
    /// The row of the scene table, or 0 after a login with no scene.
    pub(super) scene: u32,
    /// The scene whose map it is on: itself, or for a phase the one that it was entered from.
    pub(super) map: u32,
    /// 0 outside main scenes.
    pub(super) line: u32,
    /// The running copy of the scene.
    pub(super) instance: u64,
    /// The map differs from the one that is loaded: load it, then say ready within 60 s.
    /// Otherwise the library has said so already.
    pub(super) load: Bool,
    pub(super) has_resumed: Bool,
    /// After a resume: why the earlier stream was lost.
    pub(super) resumed: Reason,
    /// Where it stands.
    pub(super) position: Position,
    /// In degrees.
    pub(super) facing: f32,
    /// Who sees whom there.
    pub(super) interest: Interest,
}

/// How a scene decides who sees whom.
#[repr(u32)]
#[derive(Default)]
pub enum InterestKind {
    /// Everyone sees everyone.
    #[default]
    Whole = 1,
    /// In range of square cells.
    Grid = 2,
    /// In range within a distance over the ground.
    Radius = 3,
}

/// How far a player sees. What does not apply is 0.
#[repr(C)]
#[derive(Default)]
pub struct Interest {
    /// The method.
    pub(super) kind: InterestKind,
    /// Of a grid.
    pub(super) cell_size: f32,
    /// A grid's cells in range to each side: 2 for 5 by 5.
    pub(super) reach: u32,
    /// The distance.
    pub(super) radius: f32,
    /// The most players in a view.
    pub(super) view_cap: u32,
    pub(super) reserved: u64,
}

/// Where the player now is, in the same instance.
#[repr(C)]
pub struct Jump {
    /// Where it stands.
    pub(super) position: Position,
    /// In degrees.
    pub(super) facing: f32,
}

/// The wait before a transfer.
#[repr(C)]
pub struct Cast {
    /// How long the player has to stand still.
    pub(super) duration_us: u64,
}

/// Why something was refused, lost or closed.
#[repr(C)]
pub struct Refusal {
    /// Why.
    pub(super) reason: Reason,
    /// The same in words, for a log.
    pub(super) detail: Text,
}

/// A seat that waits for the player.
#[repr(C)]
pub struct SeatNotice {
    /// The room's id.
    pub(super) room: u64,
    /// What joins it.
    pub(super) token: Text,
}

/// Players who transfer together. With no members, it says that the player is in no team.
#[repr(C)]
pub struct Team {
    /// The team's id.
    pub(super) id: u64,
    /// The member who can ask for a transfer of the whole team.
    pub(super) leader: u64,
    /// The leader and this player are among them, as are members who are not logged in.
    pub(super) members: *const u64,
    pub(super) members_count: usize,
    /// The code by which others join. It is empty unless players have made the team.
    pub(super) code: Text,
}

/// Where the player is being moved to.
#[repr(C)]
pub struct Redirect {
    /// The other server's host and port.
    pub(super) address: Text,
}

/// Someone in view.
#[repr(C)]
#[derive(Default)]
pub struct Who {
    /// A player's id. An NPC's is its number in the scene plus 0x4E50430000000000, so no two in view share one.
    pub(super) id: u64,
    /// It is a character of the scene's rules.
    pub(super) is_npc: Bool,
}

/// Someone who came into view.
#[repr(C)]
pub struct Appearance {
    /// Who.
    pub(super) who: Who,
    /// How to draw it.
    pub(super) profile: Profile,
    /// Where it is, and where it is going.
    pub(super) motion: SceneMotion,
    /// It has just joined the scene, and did not walk into view.
    pub(super) entered: Bool,
    /// The scene's tick, at 30 Hz.
    pub(super) tick: u64,
}

/// A move or a stop of someone in view.
#[repr(C)]
pub struct Move {
    /// Who.
    pub(super) who: Who,
    /// Where it is, and where it is going.
    pub(super) motion: SceneMotion,
    /// The scene's tick, at 30 Hz.
    pub(super) tick: u64,
}

/// Someone who is no longer in view.
#[repr(C)]
pub struct Departure {
    /// Who.
    pub(super) who: Who,
    /// It quit the scene, and did not walk out of view.
    pub(super) exited: Bool,
}

/// The new profile of someone in view.
#[repr(C)]
pub struct ProfileChange {
    /// Whose.
    pub(super) who: Who,
    /// The whole of it.
    pub(super) profile: Profile,
}

/// Chat, an emote, a skill's effect.
#[repr(C)]
pub struct SceneMessage {
    pub(super) has_sender: Bool,
    /// The player, as the server stamped it. The backend's and the rules' messages have none.
    pub(super) sender: u64,
    /// As the game defines it.
    pub(super) kind: u32,
    /// As its sender gave it.
    pub(super) data: Bytes,
}

/// A message that this client sent.
#[repr(C)]
pub struct SentMessage {
    pub(super) has_to: Bool,
    /// The player or NPC that it was for. A message to the view or the line has none.
    pub(super) to: Who,
    /// It was for the whole line.
    pub(super) to_scene: Bool,
    /// As the game defines it.
    pub(super) kind: u32,
    /// As the game gave it.
    pub(super) data: Bytes,
}

/// Where the player really is.
#[repr(C)]
pub struct Correction {
    /// Why its report was refused.
    pub(super) reason: Reason,
    /// Its last good position.
    pub(super) position: Position,
    /// In degrees.
    pub(super) facing: f32,
}
