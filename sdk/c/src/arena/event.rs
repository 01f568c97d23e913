//! What an arena tells a game beside its entities.

use tickshard_client::Walls;
use tickshard_client::arena::Event;

use super::value::FieldValue;
use crate::lent::Loan;
use crate::room::{Lobby, PresenceChange, RoomEnd, Seat};
use crate::values::{Bool, Bytes, ClaimOutcome, Position, Text, micros, optional};
use crate::walls::MapWalls;

/// Something that happened in an arena, in order. What happened while the seat had no client comes too.
#[repr(C, u32)]
pub enum ArenaEvent {
    /// The first event.
    Joined(ArenaRoster) = 1,
    /// While the room waits: a seat has joined, loaded more, or got ready.
    Lobby(Lobby) = 2,
    /// This client has the present state: every entity in its view with its fields, and the room's fields.
    Arrived = 3,
    /// The rules have something to tell.
    Game(GameEvent) = 4,
    /// A seat dropped, went offline, left or came back.
    Presence(PresenceChange) = 5,
    /// A command's claim was decided.
    Claim(ClaimAnswer) = 6,
    /// Commands came faster than the room's ticks, as after a gap in the network, and had no effect.
    CommandsDropped(DroppedCommands) = 7,
    /// The client was given its own entity to move, was refused a move, or was moved by the rules.
    Corrected(ArenaCorrection) = 8,
    /// So many events happened while the seat had no client that some were not kept.
    Missed(MissedEvents) = 9,
    /// The rules have ended the match.
    Finished(ArenaResult) = 10,
    /// The last event.
    Ended(RoomEnd) = 11,
    /// A named field has a new value. An entity that comes into view brings one for each field that is set.
    Changed(FieldChange) = 12,
    /// A newcomer has got a seat.
    Seated(ArenaNewcomer) = 13,
    /// The walls of the map are there, or a door in them has been shut or opened. It comes only if they are wanted.
    WallsChanged(MapWalls) = 14,
}

/// An arena, and who plays in it.
#[repr(C)]
pub struct ArenaRoster {
    /// The room's id.
    room: u64,
    /// The name of the rules that it runs.
    rules: Text,
    /// Their version.
    rules_version: Text,
    /// Ticks a second.
    tick_hz: u32,
    /// Who plays, by seat.
    seats: *const Seat,
    seats_count: usize,
}

/// A named field's new value. If the field changed again before the event was taken, it is the newest.
#[repr(C)]
pub struct FieldChange {
    has_entity: Bool,
    /// The id of the entity that has the field. A field of the room has none.
    entity: u32,
    /// The field's name.
    field: Text,
    /// What the field is now.
    value: *const FieldValue,
}

/// A player who has got a seat after the arena was created.
#[repr(C)]
pub struct ArenaNewcomer {
    /// The seat after the last so far, or one that another player had.
    seat: u16,
    /// It goes on with the entities of the seat's last player.
    takes_over: Bool,
    /// Who it is.
    player: Seat,
}

/// A game-defined event from the rules.
#[repr(C)]
pub struct GameEvent {
    /// The room's time of it.
    time_us: u64,
    /// As the game defines it.
    kind: u32,
    /// As the rules gave it.
    data: Bytes,
}

/// How a command's claim fared.
#[repr(C)]
pub struct ClaimAnswer {
    /// The id that sending the command gave.
    command: u64,
    /// The entity that it claimed.
    object: u32,
    /// What came of it.
    outcome: ClaimOutcome,
    has_contest: Bool,
    /// If it was in a contest, the room's time when that was decided.
    contest_us: u64,
}

/// A run of commands that had no effect.
#[repr(C)]
pub struct DroppedCommands {
    /// The id of the first.
    first: u64,
    /// How many.
    count: u64,
}

/// Where the own entity really is.
#[repr(C)]
pub struct ArenaCorrection {
    /// The client is to move it on from here.
    position: Position,
}

/// The events that were not kept.
#[repr(C)]
pub struct MissedEvents {
    /// How many.
    count: u64,
}

/// How an arena's match ended.
#[repr(C)]
pub struct ArenaResult {
    /// As the rules gave it.
    result: Bytes,
    /// False if the server's store is failing, and the backend may never hear of it.
    stored: Bool,
}

impl ArenaEvent {
    /// `None` for one that the ABI does not have.
    pub(super) fn lend(loan: &Loan, event: Event, walls: Option<&Walls>) -> Option<Self> {
        Some(match event {
            Event::Joined { room, rules, rules_version, tick_hz, seats, .. } => {
                let (seats, seats_count) = Seat::lend(loan, &seats);
                Self::Joined(ArenaRoster {
                    room: room.0,
                    rules: loan.text(&rules),
                    rules_version: loan.text(&rules_version),
                    tick_hz,
                    seats,
                    seats_count,
                })
            }
            Event::Lobby { seats, .. } => Self::Lobby(Lobby::lend(loan, &seats)),
            Event::Arrived => Self::Arrived,
            Event::Walls => Self::WallsChanged(MapWalls::lend(loan, walls?)),
            Event::Game { time, kind, data, .. } => {
                Self::Game(GameEvent { time_us: micros(time), kind, data: loan.bytes(&data) })
            }
            Event::Changed { entity, field, value, .. } => {
                let (has_entity, entity) = optional(entity.map(|entity| entity.0));
                let (field, value) = (loan.text(&field), loan.one(FieldValue::lend(loan, &value)));
                Self::Changed(FieldChange { has_entity, entity, field, value })
            }
            Event::Seated { seat, player, takes_over, .. } => Self::Seated(ArenaNewcomer {
                seat: seat.0,
                takes_over: takes_over.into(),
                player: player.into(),
            }),
            Event::Presence { seat, presence, .. } => {
                Self::Presence(PresenceChange::new(seat, presence))
            }
            Event::Claim { command, object, outcome, contest, .. } => {
                let (has_contest, contest_us) = optional(contest.map(micros));
                Self::Claim(ClaimAnswer {
                    command: command.0,
                    object: object.0,
                    outcome: outcome as u32,
                    has_contest,
                    contest_us,
                })
            }
            Event::CommandsDropped { first, count, .. } => {
                Self::CommandsDropped(DroppedCommands { first: first.0, count })
            }
            Event::Corrected { position, .. } => {
                Self::Corrected(ArenaCorrection { position: position.into() })
            }
            Event::Missed { events, .. } => Self::Missed(MissedEvents { count: events }),
            Event::Finished { result, stored, .. } => {
                Self::Finished(ArenaResult { result: loan.bytes(&result), stored: stored.into() })
            }
            Event::Ended { reason, detail, .. } => {
                Self::Ended(RoomEnd::lend(loan, reason, &detail))
            }
            _ => return None,
        })
    }
}
