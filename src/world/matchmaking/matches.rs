//! The matches that are forming, from their plan until their players have seats.
//!
//! A new room is stored in one transaction with the end of its entries. An open room is asked for
//! seats only once the store has the entry's claim on it, so a later matchmaker asks the same room.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ahash::AHashMap;
use serde_json::json;
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{RoomId, SeatId, Time};

use super::planner::Member;
use crate::base::timing::Timers;
use crate::messages::{CallId, Identity};
use crate::room::{Denied, Newcomer, Occupant};
use crate::world::calls::{CallResult, expect};
use crate::world::command::{
    Command, CommandError, EntryState, GivenSeat, Listing, RoomError, RoomRequest,
};
use crate::world::context::Context;
use crate::world::journal::{Outcome, Waiter, Write};

/// The most matches that wait for rooms at once.
const MOST_UNDER_WAY: usize = 512;
/// A room whose answer is in doubt is asked again after this long.
const RETRY: Duration = Duration::from_millis(500);

/// It is random, since it also tells clients one proposal from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MatchId(pub u64);

pub enum Target {
    /// A room of this type.
    New(String, Option<Listing>),
    /// Such a match has one member.
    Open {
        room: RoomId,
        /// An earlier matchmaker has begun it, so the room may have given seats that only asking it reveals.
        is_inherited: bool,
    },
}

enum Step {
    /// These players have yet to accept.
    Accepting(BTreeSet<Identity>),
    Opening,
    Claiming,
    /// The players are seated one after another. This has the seats that are new.
    Seating {
        next: usize,
        given: Vec<(SeatId, Identity)>,
    },
}

pub struct Match {
    pub members: Vec<Member>,
    pub target: Target,
    /// The players who had seats in an open room before, and keep them whatever comes of this.
    seated: Vec<Identity>,
    step: Step,
}

impl Match {
    pub fn occupants(&self) -> impl Iterator<Item = Occupant> {
        self.members.iter().flat_map(|(entry, side)| {
            entry.identities().map(|Identity { zone, player }| Occupant {
                zone,
                player,
                side: *side,
            })
        })
    }

    /// Takes back the seats that an open room has given so far.
    pub fn free_seats(&self, cx: &mut Context) {
        if let (Target::Open { room, .. }, Step::Seating { given, .. }) = (&self.target, &self.step)
        {
            for &(seat, player) in given.iter().filter(|(_, player)| !self.seated.contains(player))
            {
                cx.calls.insist(cx.now, Command::FreeSeat(*room, seat, Some(player)));
            }
        }
    }
}

/// How a match has stopped forming.
pub enum Ending {
    Seated(RoomId),
    Failed(CommandError),
    /// These players have not accepted in time.
    Unaccepted(BTreeSet<Identity>),
}

#[derive(Default)]
pub struct Matches {
    all: AHashMap<MatchId, Match>,
    /// The commands and the writes that matches wait for.
    calls: AHashMap<CallId, MatchId>,
    /// When the time to accept is over, or a room is to be asked again.
    timers: Timers<MatchId>,
}

impl Matches {
    pub fn is_busy(&self) -> bool {
        self.calls.len() >= MOST_UNDER_WAY
    }

    pub fn due(&self) -> Option<Time> {
        self.timers.next_due()
    }

    pub fn get(&self, id: MatchId) -> &Match {
        &self.all[&id]
    }

    pub fn is_accepting(&self, id: MatchId) -> bool {
        matches!(self.all[&id].step, Step::Accepting(_))
    }

    pub fn is_seating(&self, id: MatchId) -> bool {
        matches!(self.all[&id].step, Step::Claiming | Step::Seating { .. })
    }

    pub fn begin(
        &mut self,
        cx: &mut Context,
        (members, seated): (Vec<Member>, Vec<Identity>),
        target: Target,
        accept_within: Option<Duration>,
    ) -> MatchId {
        let id = MatchId(u64::from_le_bytes(cx.entropy.bytes()).max(1));
        let mut forming = Match { members, target, seated, step: Step::Accepting(BTreeSet::new()) };
        let occupants = Vec::from_iter(forming.occupants());
        if let Some(within) = accept_within {
            forming.step = Step::Accepting(occupants.iter().map(|&seat| seat.into()).collect());
            let until = (cx.since_1970 + within).as_millis() as u64;
            for (entry, _) in &forming.members {
                let state = EntryState::Accepting { proposal: id.0, until };
                cx.store(Write::EntryState(entry.id, state.into()));
            }
            self.timers.set(cx.now + within, id);
        }
        if let Target::New(_, Some(listing)) = &mut forming.target {
            listing.occupants = occupants;
        }
        self.all.insert(id, forming);
        self.accept(cx, id, std::iter::empty());
        id
    }

    /// The match goes on once nobody has yet to accept it.
    pub fn accept(
        &mut self,
        cx: &mut Context,
        id: MatchId,
        players: impl Iterator<Item = Identity>,
    ) {
        let forming = self.all.get_mut(&id).expect("the match is forming");
        let Step::Accepting(pending) = &mut forming.step else { return };
        players.for_each(|player| _ = pending.remove(&player));
        if pending.is_empty() {
            self.open_or_claim(cx, id);
        }
    }

    fn open_or_claim(&mut self, cx: &mut Context, id: MatchId) {
        let forming = self.all.get_mut(&id).expect("the match is forming");
        let call = match &forming.target {
            Target::New(room_type, listing) => {
                let request = room_request(forming, room_type, listing.as_ref());
                forming.step = Step::Opening;
                cx.calls.send(Command::CreateRoom(request))
            }
            &Target::Open { room, .. } => {
                let ((entry, side), call) = (&forming.members[0], cx.calls.next_id());
                let claim =
                    EntryState::Seating { room, side: *side, seated: forming.seated.clone() };
                cx.store_for(Write::EntryState(entry.id, claim.into()), Waiter::Matchmaker(call));
                forming.step = Step::Claiming;
                call
            }
        };
        self.calls.insert(call, id);
    }

    /// Gives up a match that is being accepted.
    pub fn dissolve(&mut self, id: MatchId) -> Match {
        self.all.remove(&id).expect("the match is forming")
    }

    /// Takes the outcome of a claim. Like the next two, it returns a match that has stopped forming.
    pub fn handle_outcome(
        &mut self,
        cx: &mut Context,
        call: CallId,
        outcome: Outcome,
    ) -> Option<(Match, Ending)> {
        let id = self.calls.remove(&call)?;
        let is_inherited =
            matches!(self.all.get(&id)?.target, Target::Open { is_inherited: true, .. });
        let error = match outcome {
            Outcome::Failed(_) | Outcome::InDoubt(_) if is_inherited => {
                self.timers.set(cx.now + RETRY, id);
                return None;
            }
            Outcome::Failed(why) | Outcome::InDoubt(why) => RoomError::Unstored(why),
            Outcome::Taken => RoomError::EntryEnded,
            _ => {
                self.all.get_mut(&id)?.step = Step::Seating { next: 0, given: Vec::new() };
                return self.seat_next(cx, id);
            }
        };
        Some((self.dissolve(id), Ending::Failed(error.into())))
    }

    pub fn handle_reply(
        &mut self,
        cx: &mut Context,
        call: CallId,
        reply: CallResult,
    ) -> Option<(Match, Ending)> {
        let id = self.calls.remove(&call)?;
        let Match { members, step, .. } = self.all.get_mut(&id)?;
        let Step::Seating { next, given } = step else {
            return Some((
                self.dissolve(id),
                expect(reply).map_or_else(Ending::Failed, Ending::Seated),
            ));
        };
        match expect(reply) {
            Ok(GivenSeat { seat, .. }) => given.push((seat, members[0].0.players[*next].identity)),
            Err(CommandError::Room(RoomError::Denied(Denied::AlreadySeated(_)))) => {}
            Err(error) if error.is_transient() => {
                self.timers.set(cx.now + RETRY, id);
                return None;
            }
            Err(error) => return Some((self.dissolve(id), Ending::Failed(error))),
        }
        *next += 1;
        self.seat_next(cx, id)
    }

    pub fn poll_timeout(&mut self, cx: &mut Context) -> Option<(Match, Ending)> {
        while let Some((_, id)) = self.timers.take_due(cx.now) {
            match self.all.get(&id).map(|forming| &forming.step) {
                Some(Step::Accepting(pending)) => {
                    let ending = Ending::Unaccepted(pending.clone());
                    return Some((self.dissolve(id), ending));
                }
                None | Some(Step::Opening) => {}
                // The timer of its acceptance may fire while the store or the room is being asked.
                _ if self.calls.values().any(|&asking| asking == id) => {}
                Some(Step::Claiming) => self.open_or_claim(cx, id),
                Some(Step::Seating { .. }) => _ = self.seat_next(cx, id),
            }
        }
        None
    }

    pub fn awaits(&self, call: CallId) -> bool {
        self.calls.contains_key(&call)
    }

    fn seat_next(&mut self, cx: &mut Context, id: MatchId) -> Option<(Match, Ending)> {
        let Match {
            members,
            target: Target::Open { room, .. },
            step: Step::Seating { next, .. },
            ..
        } = &self.all[&id]
        else {
            unreachable!("only an open room seats its players one by one")
        };
        let (room, (entry, side)) = (*room, &members[0]);
        let Some(entrant) = entry.players.get(*next).cloned() else {
            return Some((self.dissolve(id), Ending::Seated(room)));
        };
        let Identity { zone, player } = entrant.identity;
        let (account, data, side) = (entrant.account, entrant.data, Some(*side));
        let newcomer = Newcomer { zone, player, account, side, data, replaces: None };
        self.calls.insert(cx.calls.send(Command::AddSeat(room, newcomer)), id);
        None
    }
}

/// Why a match has failed, as its players are told.
pub fn explain(error: &CommandError) -> Refusal {
    let CommandError::Room(RoomError::Denied(denied)) = error else {
        return Refusal::new(Reason::Overloaded, error.to_string());
    };
    let reason = match denied {
        Denied::Refused(_) => Reason::Vetoed,
        Denied::Ended => Reason::NotFound,
        Denied::Locked | Denied::OldClient(_) => Reason::NotAllowed,
        _ => Reason::Full,
    };
    Refusal::new(reason, error.to_string())
}

fn room_request(forming: &Match, room_type: &str, listing: Option<&Listing>) -> RoomRequest {
    let entries = || forming.members.iter().map(|(entry, _)| entry);
    let values = entries().next().map(|first| &first.values).filter(|values| !values.is_empty());
    let code = listing.and_then(Listing::code).map(|code| ("code", json!(code.to_string())));
    let data =
        BTreeMap::from_iter(values.map(|values| ("values", json!(values))).into_iter().chain(code));
    let players = (0..).map(SeatId).zip(entries().flat_map(|entry| &entry.players));
    let with_data = players.filter(|(_, player)| !player.data.is_empty());
    RoomRequest {
        room_type: room_type.into(),
        seats: forming.occupants().collect(),
        data: if data.is_empty() { String::new() } else { json!(data).to_string() },
        seat_data: with_data.map(|(seat, player)| (seat, player.data.clone())).collect(),
        entries: entries().map(|entry| entry.id).collect(),
        listing: listing.cloned().map(Box::new),
        ..RoomRequest::default()
    }
}
