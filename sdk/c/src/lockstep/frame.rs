//! A frame: the inputs of one step, and the server's own events.

use tickshard_client::lockstep::{self as client, FrameEvent as Event};
use tickshard_client::{MonsterId, SeatId};

use super::event::{Loadout, Newcomer};
use crate::call::{Result, invalid};
use crate::lent::Loan;
use crate::room::PresenceChange;
use crate::values::{Agreement, Bool, Bytes, micros, optional};

/// One step of the game, the same for every seat.
#[repr(C)]
pub struct Frame {
    /// Counted from 1.
    index: u32,
    /// Fresh for each frame.
    seed: u32,
    /// The game time that it adds, in whole microseconds.
    step_us: u64,
    /// The sum of all steps so far, this one included.
    time_us: u64,
    /// The room compares the clients' checksums after it.
    checked: Bool,
    /// What the server itself says, to be applied before the inputs.
    events: *const *const FrameEvent,
    events_count: usize,
    /// In the order in which every client must apply them.
    inputs: *const FrameInput,
    inputs_count: usize,
}

/// Who acts on an input.
#[repr(C)]
pub struct Actor {
    /// The seat whose character it is, or the game's number for the monster.
    id: u32,
    /// No player owns it.
    is_monster: Bool,
}

/// An input in a frame.
#[repr(C)]
pub struct FrameInput {
    /// Who acts.
    actor: Actor,
    /// The actor's own seat, or its host.
    sender: u16,
    /// As the game defines it.
    kind: u32,
    /// As its sender gave it.
    data: Bytes,
    reserved: u64,
}

/// The server's own part of a frame. No client can forge one.
#[repr(C, u32)]
pub enum FrameEvent {
    /// Opens frame 1.
    Start(MatchStart) = 1,
    /// A newcomer, or a seat that was not ready at the start, has become ready.
    Loadout(Loadout) = 2,
    /// A seat went away or offline, left, or came back. A newcomer is joining until it is ready and has caught up.
    Presence(PresenceChange) = 3,
    /// A seat's character has another host from this frame on.
    CharacterHost(CharacterHost) = 4,
    /// A group of monsters has another host from this frame on. Frame 1 names the first hosts.
    MonsterHost(MonsterHost) = 5,
    /// Closes the last frame.
    Verdict(Verdict) = 6,
    /// A newcomer has got a seat.
    Seated(Newcomer) = 7,
}

/// What a match starts from.
#[repr(C)]
pub struct MatchStart {
    /// Of the seats that were ready, in their order.
    loadouts: *const Loadout,
    loadouts_count: usize,
}

/// Who moves a seat's character.
#[repr(C)]
pub struct CharacterHost {
    /// Whose character.
    seat: u16,
    has_host: Bool,
    /// Another seat with its AI, the seat itself again, or nobody.
    host: u16,
}

/// Who moves a group of monsters.
#[repr(C)]
pub struct MonsterHost {
    /// Which group.
    group: u32,
    has_host: Bool,
    /// A seat, or nobody.
    host: u16,
}

/// What the room made of the seats' reports of the end.
#[repr(C)]
pub struct Verdict {
    /// How far they agree.
    agreement: Agreement,
    /// False if the server's store is failing, and the backend may never hear of it.
    stored: Bool,
    /// The report that stands; empty when disputed or unconfirmed.
    result: Bytes,
    /// The seats that reported something else.
    dissenters: *const u16,
    dissenters_count: usize,
}

impl Frame {
    pub(super) fn lend(loan: &Loan, frame: &client::Frame) -> Self {
        let events = frame.events.iter().filter_map(|event| FrameEvent::lend(loan, event));
        let (events, events_count) = loan.array(events.map(|event| loan.one(event)));
        let (inputs, inputs_count) = loan.array(frame.inputs().map(|input| FrameInput {
            actor: input.actor.into(),
            sender: input.sender.0,
            kind: input.kind,
            data: loan.bytes(input.data),
            reserved: 0,
        }));
        Self {
            index: frame.index.0,
            seed: frame.seed,
            step_us: micros(frame.step),
            time_us: micros(frame.time),
            checked: frame.checked.into(),
            events,
            events_count,
            inputs,
            inputs_count,
        }
    }
}

impl FrameEvent {
    fn lend(loan: &Loan, event: &Event) -> Option<Self> {
        let number = |host: &Option<SeatId>| optional(host.map(|host| host.0));
        Some(match event {
            Event::Start { loadouts, .. } => {
                let ready = loadouts.iter().zip(0..).filter_map(|(payload, seat)| {
                    Some(Loadout::lend(loan, SeatId(seat), payload.as_ref()?))
                });
                let (loadouts, loadouts_count) = loan.array(ready);
                Self::Start(MatchStart { loadouts, loadouts_count })
            }
            Event::Seated { seat, player, data, takes_over, .. } => {
                Self::Seated(Newcomer::lend(loan, *seat, *player, data.as_deref(), *takes_over))
            }
            Event::Loadout { seat, payload, .. } => {
                Self::Loadout(Loadout::lend(loan, *seat, payload))
            }
            Event::Presence { seat, presence, .. } => {
                Self::Presence(PresenceChange::new(*seat, *presence))
            }
            Event::CharacterHost { seat, host, .. } => {
                let (has_host, host) = number(host);
                Self::CharacterHost(CharacterHost { seat: seat.0, has_host, host })
            }
            Event::MonsterHost { group, host, .. } => {
                let (has_host, host) = number(host);
                Self::MonsterHost(MonsterHost { group: *group, has_host, host })
            }
            Event::Verdict { agreement, result, dissenters, stored, .. } => {
                let (dissenters, dissenters_count) =
                    loan.array(dissenters.iter().map(|seat| seat.0));
                Self::Verdict(Verdict {
                    agreement: *agreement as u32,
                    stored: (*stored).into(),
                    result: loan.bytes(result),
                    dissenters,
                    dissenters_count,
                })
            }
            _ => return None,
        })
    }
}

impl From<client::Actor> for Actor {
    fn from(actor: client::Actor) -> Self {
        match actor {
            client::Actor::Seat(seat) => Self { id: seat.0.into(), is_monster: 0 },
            client::Actor::Monster(monster) => Self { id: monster.0, is_monster: 1 },
        }
    }
}

impl Actor {
    pub(super) fn read(&self) -> Result<client::Actor> {
        if self.is_monster != 0 {
            return Ok(client::Actor::Monster(MonsterId(self.id)));
        }
        let seat = self.id.try_into().map_err(|_| invalid(format!("{} is no seat", self.id)))?;
        Ok(client::Actor::Seat(SeatId(seat)))
    }
}
