//! What a scene tells a game.

use std::time::Duration;

use super::{Audience, Interest, Motion, Position, Profile, Reason, Who};
use crate::{InstanceId, PlayerId, RoomId, SceneId, ZoneId};

/// Something that happened on a stream, in the order that the server sent it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// A login, a resume or a transfer has put the player into an instance. Forget all who were in view.
    #[non_exhaustive]
    Placed {
        zone: ZoneId,
        player: PlayerId,
        scene: SceneId,
        /// The scene whose map it is on: itself, or for a phase the one that it was entered from.
        map: SceneId,
        /// 0 outside main scenes.
        line: u32,
        instance: InstanceId,
        /// The map differs from the one that is loaded: load it, then call `ready` within 60 s.
        /// Otherwise the library has said so already.
        load: bool,
        /// After a resume: why the earlier stream was lost.
        resumed: Option<Reason>,
        position: Position,
        facing: f32,
        interest: Interest,
    },
    /// The player was moved within its instance. Its view goes on.
    #[non_exhaustive]
    Jumped { position: Position, facing: f32 },
    /// Everyone in view has appeared, after the latest `Placed` or `Jumped`.
    Arrived,
    /// The transfer that was asked for goes ahead after this long, unless the player moves.
    #[non_exhaustive]
    Casting { duration: Duration },
    /// The transfer that was asked for will not happen, and the player stays where it is.
    #[non_exhaustive]
    TransferRefused { reason: Reason, detail: String },
    /// The player has a seat in a room. It comes again at each login and resume while the room lasts.
    #[non_exhaustive]
    Seated { room: RoomId, token: String },
    /// The stream is lost, and the library is trying to resume. `Placed` or `Closed` follows.
    #[non_exhaustive]
    Dropped { reason: Reason, detail: String },
    /// The library is moving the player to another server, which has or takes over its zone. `Placed` or `Closed` follows.
    #[non_exhaustive]
    Redirected { address: String },
    /// Someone came into view.
    #[non_exhaustive]
    Appeared {
        who: Who,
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
        who: Who,
        motion: Motion,
        /// The scene's tick, at 30 Hz.
        tick: u64,
    },
    /// Someone is no longer in view.
    #[non_exhaustive]
    Left {
        who: Who,
        /// It quit the scene, and did not walk out of view.
        exited: bool,
    },
    /// Someone in view changed its profile.
    #[non_exhaustive]
    ProfileChanged { who: Who, profile: Profile },
    /// A game-defined message. The server stamped its sender, which is `None` for the backend and the rules.
    #[non_exhaustive]
    Message { sender: Option<PlayerId>, kind: u32, data: Vec<u8> },
    /// A message of this client's was never confirmed: its player left first, or this login has ended or is
    /// being redirected. It may have arrived all the same, if only the confirmation was lost.
    #[non_exhaustive]
    Undelivered { audience: Audience, kind: u32, data: Vec<u8> },
    /// A report was refused, and this is where the player really is. Reports count again once this is taken.
    #[non_exhaustive]
    Corrected { reason: Reason, position: Position, facing: f32 },
    /// A login, profile or message was refused. The stream stays open, so a login can be tried again.
    #[non_exhaustive]
    Refused { reason: Reason, detail: String },
    /// The last event.
    #[non_exhaustive]
    Closed { reason: Reason, detail: String },
}
