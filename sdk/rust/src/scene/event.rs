//! The events that a scene's client gives to the game.

use std::time::Duration;

use tickshard_proto::profile::Profile;
use tickshard_proto::wire::{self, Reason};

use super::lobby::{Entry, ListedRoom, RequestId};
use super::types::{Audience, Interest, Motion, Position, Team, Who, position};
use crate::{InstanceId, PlayerId, RoomId, SceneId, ZoneId};

/// Something that happened on a stream. Events come in the order in which the server sent them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// A login, a resume or a transfer has put the player into an instance. Forget everyone who was
    /// in view.
    #[non_exhaustive]
    Placed {
        zone: ZoneId,
        player: PlayerId,
        scene: SceneId,
        /// The scene whose map to show. That is `scene` itself, except in a phase, which uses the
        /// map of the scene that it was entered from.
        map: SceneId,
        /// The line's number, or 0 outside main scenes.
        line: u32,
        instance: InstanceId,
        /// If true, the map is not the one that is loaded: load it, and call `ready` within 60 s.
        /// If false, the library has already called `ready`.
        load: bool,
        /// After a resume, this is why the earlier stream was lost.
        resumed: Option<Reason>,
        position: Position,
        facing: f32,
        interest: Interest,
    },
    /// The player was moved within its instance. Keep those who are in view.
    #[non_exhaustive]
    Jumped { position: Position, facing: f32 },
    /// Everyone in view has appeared, after the latest `Placed` or `Jumped`.
    Arrived,
    /// The walls of the scene are there, or a door in them has been shut or opened. This comes only
    /// after [`want_walls`](super::SceneClient::want_walls).
    Walls,
    /// The transfer that was asked for goes ahead after this long, unless the player moves.
    #[non_exhaustive]
    Casting { duration: Duration },
    /// The transfer that was asked for will not happen, and the player stays where it is.
    #[non_exhaustive]
    TransferRefused { reason: Reason, detail: String },
    /// The player has a seat in a room. This event comes again at each login and resume while the
    /// room lasts.
    #[non_exhaustive]
    Seated { room: RoomId, token: String },
    /// The player's team is another than the game was last told, or has another leader or other
    /// members. After a login it comes only if the player is in a team.
    #[non_exhaustive]
    TeamChanged { team: Option<Team> },
    /// A request has been carried out.
    #[non_exhaustive]
    RequestGranted { request: RequestId },
    /// A request has not been carried out. Only if the reason is that the server is overloaded, or
    /// that the login has ended, may it have taken effect all the same.
    #[non_exhaustive]
    RequestRefused { request: RequestId, reason: Reason, detail: String },
    /// The answer to a request for a list of rooms. `next` is `None` on the last page.
    #[non_exhaustive]
    Rooms { request: RequestId, rooms: Vec<ListedRoom>, next: Option<RoomId> },
    /// The player's entry has changed, or has waited for another 5 s.
    #[non_exhaustive]
    EntryChanged { entry: Entry },
    /// A player asks this one into its team. To accept, join with the code. The name is empty
    /// unless it is signed.
    #[non_exhaustive]
    Invited { sender: PlayerId, name: String, code: String },
    /// The stream is lost, and the library is trying to resume. `Placed` or `Closed` follows.
    #[non_exhaustive]
    Dropped { reason: Reason, detail: String },
    /// The library is moving the player to another server, which has or takes over its zone.
    /// `Placed` or `Closed` follows.
    #[non_exhaustive]
    Redirected { address: String },
    /// Someone came into view.
    #[non_exhaustive]
    Appeared {
        who: Who,
        profile: Profile,
        motion: Motion,
        /// True if the player or NPC has just joined the scene, and false if it walked into view.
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
        /// True if the player or NPC left the scene, and false if it walked out of view.
        exited: bool,
    },
    /// Someone in view changed its profile.
    #[non_exhaustive]
    ProfileChanged { who: Who, profile: Profile },
    /// A game-defined message. The server sets `sender`, so it cannot be forged. It is `None` for a
    /// message from the backend or the rules.
    #[non_exhaustive]
    Message { sender: Option<PlayerId>, kind: u32, data: Vec<u8> },
    /// A message that this client sent was never confirmed, because its recipient left first, or
    /// because this login has ended or is being redirected. The message may still have arrived, if
    /// only the confirmation was lost.
    #[non_exhaustive]
    Undelivered { audience: Audience, kind: u32, data: Vec<u8> },
    /// A report was refused, and this is where the player really is. The server ignores further
    /// reports until the game has taken this event.
    #[non_exhaustive]
    Corrected { reason: Reason, position: Position, facing: f32 },
    /// A login, profile or message was refused. The stream stays open, so a login can be tried
    /// again.
    #[non_exhaustive]
    Refused { reason: Reason, detail: String },
    /// The login has ended. This is the last event.
    #[non_exhaustive]
    Closed { reason: Reason, detail: String },
}

impl Event {
    /// `load` starts as false. The client sets it when the game takes the event.
    pub(super) fn placed(placed: wire::Placed) -> Self {
        let (position, facing) = (position(placed.position.unwrap_or_default()), placed.facing);
        if placed.jump {
            return Self::Jumped { position, facing };
        }
        Self::Placed {
            zone: ZoneId(placed.zone),
            player: PlayerId(placed.player),
            scene: SceneId(placed.scene),
            map: SceneId(placed.map),
            line: placed.line,
            instance: InstanceId(placed.instance),
            load: false,
            resumed: placed.dropped_for.map(|_| placed.dropped_for()),
            position,
            facing,
            interest: Interest::from_wire(placed.interest),
        }
    }

    pub(super) fn refused(why: wire::Refusal) -> Self {
        Self::Refused { reason: why.reason(), detail: why.detail }
    }

    pub(super) fn undelivered(wire::Post { kind, data, audience, .. }: wire::Post) -> Self {
        Self::Undelivered { audience: Audience::from_wire(audience), kind, data: data.into() }
    }
}
