//! What an arena tells a game beside its entities.

use std::time::Duration;

use tickshard_proto::Malformed;
use tickshard_proto::wire::{self, arena_event::Body};

use super::{ClaimOutcome, CommandId, EndReason, Loading, Position, Presence, Seat};
use crate::{EntityId, RoomId, SeatId};

/// Something that happened in an arena, in order. What happened while the seat had no client comes too.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The first event.
    #[non_exhaustive]
    Joined { room: RoomId, rules: String, rules_version: String, tick_hz: u32, seats: Vec<Seat> },
    /// While the room waits: how far each seat is, whenever that changes.
    #[non_exhaustive]
    Lobby { seats: Vec<Loading> },
    /// This client has the present state: every entity in its view.
    Arrived,
    /// A game-defined event from the rules, with the room's time of it.
    #[non_exhaustive]
    Game { time: Duration, kind: u32, data: Vec<u8> },
    /// A seat dropped, went offline, left or came back. Every seat is online until this says otherwise.
    #[non_exhaustive]
    Presence { seat: SeatId, presence: Presence },
    /// How a command's claim fared, and if it was in a contest, the room's time when that was decided.
    #[non_exhaustive]
    Claim { command: CommandId, object: EntityId, outcome: ClaimOutcome, contest: Option<Duration> },
    /// These commands came faster than the room's ticks, as after a gap in the network, and had no effect.
    #[non_exhaustive]
    CommandsDropped { first: CommandId, count: u64 },
    /// The client is to move its own entity on from here: it was given it, refused a move, or moved by the rules.
    #[non_exhaustive]
    Corrected { position: Position },
    /// So many events happened while the seat had no client that this many were not kept.
    #[non_exhaustive]
    Missed { events: u64 },
    /// The rules have ended the match.
    #[non_exhaustive]
    Finished {
        result: Vec<u8>,
        /// False if the server's store is failing, and the backend may never hear of it.
        stored: bool,
    },
    /// The last event.
    #[non_exhaustive]
    Ended { reason: EndReason, detail: String },
}

impl Event {
    /// `None` for one that this client does not know.
    pub(super) fn read(
        event: wire::ArenaEvent,
        roster: &wire::Roster,
    ) -> Result<Option<Self>, Malformed> {
        let time_at = |tick: u32| Duration::from_secs(tick.into()) / roster.frame_hz;
        let Some(body) = event.body else { return Ok(None) };
        Ok(Some(match body {
            Body::Game(game) => {
                Self::Game { time: time_at(event.tick), kind: game.kind, data: game.data.into() }
            }
            Body::Presence(change) if change.seat as usize >= roster.seats.len() => {
                return Err(Malformed("seat"));
            }
            Body::Presence(change) => {
                Self::Presence { seat: SeatId(change.seat as u16), presence: change.presence() }
            }
            Body::Claim(answer) => Self::Claim {
                command: CommandId(answer.command),
                object: EntityId(answer.object),
                outcome: answer.outcome(),
                contest: (answer.contest > 0).then(|| time_at(answer.contest)),
            },
            Body::Dropped(dropped) => dropped.into(),
            Body::Missed(events) => Self::Missed { events },
            Body::Finished(it) => Self::Finished { result: it.result.into(), stored: !it.unstored },
        }))
    }
}

#[doc(hidden)]
impl From<wire::DroppedCommands> for Event {
    fn from(dropped: wire::DroppedCommands) -> Self {
        Self::CommandsDropped { first: CommandId(dropped.first), count: dropped.count }
    }
}
