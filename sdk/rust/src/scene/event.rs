//! What a scene tells a game.

use super::{Grid, Motion, Position, Profile, Reason};
use crate::{PlayerId, SceneId, ZoneId};

/// Something that happened on a stream, in the order that the server sent it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The login was taken. Load the scene, then call `ready` within 60 s.
    #[non_exhaustive]
    Placed {
        zone: ZoneId,
        player: PlayerId,
        scene: SceneId,
        line: u32,
        position: Position,
        facing: f32,
        /// `None` where everyone sees everyone.
        grid: Option<Grid>,
    },
    /// Someone came into view.
    #[non_exhaustive]
    Appeared {
        player: PlayerId,
        profile: Profile,
        motion: Motion,
        /// It has just joined the scene, and did not walk into view.
        entered: bool,
        /// The scene's tick, at 30 Hz.
        tick: u64,
    },
    /// Someone in view moved or stopped.
    #[non_exhaustive]
    Moved {
        player: PlayerId,
        motion: Motion,
        /// The scene's tick, at 30 Hz.
        tick: u64,
    },
    /// Someone is no longer in view.
    #[non_exhaustive]
    Left {
        player: PlayerId,
        /// It quit the scene, and did not walk out of view.
        exited: bool,
    },
    /// Someone in view changed its profile.
    #[non_exhaustive]
    ProfileChanged { player: PlayerId, profile: Profile },
    /// A game-defined message. The server stamped its sender.
    #[non_exhaustive]
    Message { sender: PlayerId, kind: u32, data: Vec<u8> },
    /// A report was refused, and this is where the player really is.
    #[non_exhaustive]
    Corrected { reason: Reason, position: Position, facing: f32 },
    /// A login, profile or message was refused. The stream stays open, so a login can be tried again.
    #[non_exhaustive]
    Refused { reason: Reason, detail: String },
    /// The last event.
    #[non_exhaustive]
    Closed { reason: Reason, detail: String },
}
