//! The events that an arena's client gives to the game, apart from its entities.

use std::time::Duration;

use tickshard_proto::Malformed;
use tickshard_proto::limits::ARENA_SEATS;
use tickshard_proto::state::Value;
use tickshard_proto::wire::{self, ClaimOutcome, EndReason, Presence, arena_event::Body};

use crate::room::{Loading, Seat};
use crate::scene::Position;
use crate::{EntityId, RoomId, SeatId};

/// The id of one of a seat's commands. Ids count from 0, and continue across a rejoin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub u64);

/// Something that happened in an arena. Events come in order, including those from a time when the
/// seat had no client.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The client has joined. This is the first event.
    #[non_exhaustive]
    Joined { room: RoomId, rules: String, rules_version: String, tick_hz: u32, seats: Vec<Seat> },
    /// How far each seat has loaded. It comes at each change while the room waits to start.
    #[non_exhaustive]
    Lobby { seats: Vec<Loading> },
    /// This client now has every entity in its view, with its fields, and the room's fields.
    Arrived,
    /// The walls of the room's map are there, or a door in them has been shut or opened. This comes
    /// only after [`want_walls`](super::ArenaClient::want_walls).
    Walls,
    /// A game-defined event from the rules, with the room's time at which it happened.
    #[non_exhaustive]
    Game { time: Duration, kind: u32, data: Vec<u8> },
    /// A named field has a new value. `entity` is `None` for a field of the room.
    ///
    /// An entity that comes into view brings one of these for each field that has been set. If a
    /// field changes again before the game has taken the event, only the newest value is told.
    #[non_exhaustive]
    Changed { entity: Option<EntityId>, field: String, value: Value },
    /// A newcomer has got a seat: the one after the last so far, or one that another player had.
    /// With `takes_over`, it goes on with that player's entities.
    #[non_exhaustive]
    Seated { seat: SeatId, player: Seat, takes_over: bool },
    /// A seat dropped, went offline, left or came back. Every seat is online until this says
    /// otherwise.
    #[non_exhaustive]
    Presence { seat: SeatId, presence: Presence },
    /// The outcome of a command's claim. If the claim took part in a contest, `contest` is the
    /// room's time at which that was decided.
    #[non_exhaustive]
    Claim { command: CommandId, object: EntityId, outcome: ClaimOutcome, contest: Option<Duration> },
    /// These commands had no effect, because they came faster than the room's ticks. That happens
    /// after a gap in the network.
    #[non_exhaustive]
    CommandsDropped { first: CommandId, count: u64 },
    /// The client must continue to move its own entity from this position. That happens when it
    /// gets the entity, when the room refuses a move, and when the rules move the entity.
    #[non_exhaustive]
    Corrected { position: Position },
    /// This many events were discarded, because too many happened while the seat had no client.
    #[non_exhaustive]
    Missed { events: u64 },
    /// The rules have ended the match.
    #[non_exhaustive]
    Finished {
        result: Vec<u8>,
        /// This is false if the server's store is failing. The backend may then never hear of the
        /// result.
        stored: bool,
    },
    /// The room has ended for this client. This is the last event.
    #[non_exhaustive]
    Ended { reason: EndReason, detail: String },
}

impl Event {
    /// Returns `None` for a kind of event that this client does not know, or that is about fields
    /// or walls.
    pub(super) fn read(
        event: wire::ArenaEvent,
        roster: &mut wire::Roster,
    ) -> Result<Option<Self>, Malformed> {
        let frame_hz = roster.frame_hz;
        let time_at = |tick: u32| Duration::from_secs(tick.into()) / frame_hz;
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
            Body::Seating(seating) => {
                let (seat, player) = Seat::from_seating(&seating, roster, ARENA_SEATS)?;
                Self::Seated { seat, player, takes_over: seating.takes_over }
            }
            Body::Schema(_) | Body::Changes(_) | Body::Forget(_) | Body::Synced(_) => {
                return Ok(None);
            }
            Body::Walls(_) | Body::Doors(_) => return Ok(None),
            Body::Missed(events) => Self::Missed { events },
            Body::Finished(end) => {
                Self::Finished { result: end.result.into(), stored: !end.unstored }
            }
        }))
    }
}

#[doc(hidden)]
impl From<wire::DroppedCommands> for Event {
    fn from(dropped: wire::DroppedCommands) -> Self {
        Self::CommandsDropped { first: CommandId(dropped.first), count: dropped.count }
    }
}
