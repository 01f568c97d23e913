//! The life of each entry, from its request to its end.
//!
//! The store has the last word on every entry. An entry is matched only after the store has said
//! that it waits, and a cancel is granted only after the store has taken it. So an entry ends once,
//! even if a room that an earlier matchmaker has asked for is still on its way.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{EntryId, Time};

use super::entries::{Entries, OpenEntry, Phase, RENEW_WITHIN, Waiter};
use super::listings::Listings;
use super::matches::{Ending, Match, Matches, Target, explain};
use super::planner::{Member, Plan, Planner, View};
use super::pool::Since;
use super::stats::{QueueStats, Stats};
use super::{Settings, request};
use crate::messages::{CallId, Identity, congested};
use crate::room::Denied;
use crate::world::calls::CallResult;
use crate::world::command::{
    CommandError, Entered, Entry, EntryRequest, EntryState, Field, Goal, Renewal, Renewed, Reply,
    RoomError, StoredEntry,
};
use crate::world::context::Context;
use crate::world::journal::{self, Outcome, Write};

/// The most entries that are in no queue.
const MOST_JOINS: usize = 100_000;
/// After a room could not be opened, no match is made for this long.
const REST: Duration = Duration::from_secs(1);
/// The most entries that are tried or expired in one turn, so that the world's other work goes on.
const TRIES_A_TURN: usize = 1024;
const MOST_WAITERS: usize = 16;

/// What the outcome of a write is awaited for.
enum Purpose {
    /// An entry is new, and this call has made it.
    Add(EntryId, CallId),
    Return(EntryId),
    Cancel(CallId),
    /// This call has found one of its players in this entry, which may have ended.
    Check(EntryId, CallId, Box<EntryRequest>),
}

#[derive(Default)]
pub struct Matchmaker {
    pub settings: Settings,
    pub listings: Listings,
    entries: Entries,
    planner: Planner,
    matches: Matches,
    stats: Stats,
    writes: BTreeMap<CallId, Purpose>,
    last_id: EntryId,
    rests_until: Time,
    /// Until then no entry expires for want of a renewal, since none could have arrived.
    pub lenient_until: Time,
}

impl Matchmaker {
    pub fn has_entry(&self, player: Identity) -> bool {
        self.entries.of(player).is_some()
    }

    pub fn stats(&self) -> Vec<QueueStats> {
        let queues = &self.settings.queues;
        queues.keys().filter_map(|name| self.stats.of(name, queues)).collect()
    }

    // Commands. Each is answered through the context, unless it fails at once.

    pub fn enter(
        &mut self,
        cx: &mut Context,
        call: CallId,
        request: Box<EntryRequest>,
    ) -> Result<(), CommandError> {
        let entry = request::read(&request, &self.settings, &self.listings)?;
        if cx.journal.is_failing() || cx.journal.is_overfull() {
            return Err(congested().into());
        }
        if let Some(other) = entry.identities().find_map(|player| self.entries.of(player)) {
            self.write(cx, Write::CheckEntry(other), Purpose::Check(other, call, request));
            return Ok(());
        }
        let in_queues = || self.settings.queues.keys().map(|name| self.stats.entries_in(name));
        let is_full = match entry.queue() {
            Some(name) => {
                self.stats.entries_in(name) >= self.settings.queues[name].max_entries.into()
            }
            None => self.entries.count() >= MOST_JOINS + in_queues().sum::<u64>() as usize,
        };
        if is_full {
            let detail = "too many entries are waiting; try again later";
            return Err(CommandError::refused(Reason::Full, Field::Name, detail));
        }
        let id = EntryId(cx.id_after(self.last_id.0));
        let entry = Arc::new(Entry { id, created_at: cx.since_1970.as_millis() as u64, ..entry });
        self.write(cx, Write::Entry(entry.clone()), Purpose::Add(id, call));
        self.add(cx, entry, Phase::Storing);
        Ok(())
    }

    /// While a room is seating the entry, its answer decides whether the cancel has come too late.
    pub fn cancel(
        &mut self,
        cx: &mut Context,
        call: CallId,
        id: EntryId,
        why: Refusal,
    ) -> Result<(), CommandError> {
        if self.is_seating(id) {
            return self.wait_for_end(id, Waiter::Cancel(call));
        }
        let end = EntryState::Cancelled(why);
        self.remove(cx, id, Some(&end), Some(Purpose::Cancel(call)));
        Ok(())
    }

    pub fn accept(
        &mut self,
        cx: &mut Context,
        id: EntryId,
        player: Option<Identity>,
        proposal: Option<u64>,
    ) -> Result<(), CommandError> {
        match self.entries.get(id) {
            Some(&OpenEntry { phase: Phase::InMatch(forming), ref entry, .. })
                if proposal.is_none_or(|proposal| proposal == forming.0) =>
            {
                let players = entry.identities().filter(|&own| player.is_none_or(|one| one == own));
                self.matches.accept(cx, forming, players);
                Ok(())
            }
            _ => {
                Err(CommandError::refused(Reason::Gone, Field::Id, "no match waits to be accepted"))
            }
        }
    }

    pub fn await_end(
        &mut self,
        cx: &mut Context,
        call: CallId,
        id: EntryId,
    ) -> Result<(), CommandError> {
        if self.entries.get(id).is_some() {
            return self.wait_for_end(id, Waiter::End(call));
        }
        cx.hold_reply(call, Reply::Done(()));
        Ok(())
    }

    pub fn renew(
        &mut self,
        cx: &mut Context,
        Renewal { mut renewed, withdrawn }: Renewal,
    ) -> Renewed {
        for id in withdrawn {
            if self.entries.get(id).is_some_and(|open| open.entry.is_clients()) {
                let why = "a player has logged out, or has left the team";
                self.end(cx, id, EntryState::Cancelled(Refusal::new(Reason::Cancelled, why)));
            }
        }
        renewed.retain(|&id| {
            let Some(open) = self.entries.get_mut(id) else { return true };
            open.renewed_at = cx.now;
            if open.phase == Phase::Dormant {
                self.wait_again(cx, id, None);
            }
            false
        });
        Renewed { ended: renewed, queues: self.stats().into_iter().map(|all| all.status).collect() }
    }

    // What else comes from outside.

    /// Takes an entry that an earlier matchmaker has left in the store.
    pub fn inherit(&mut self, cx: &mut Context, StoredEntry { entry, state, .. }: StoredEntry) {
        let (id, entry) = (entry.id, Arc::new(entry));
        self.add(cx, entry.clone(), Phase::Dormant);
        match state {
            EntryState::Seating { room, side, seated } => {
                let target = Target::Open { room, is_inherited: true };
                self.begin_match(cx, (vec![(entry, side)], seated), target, None);
            }
            _ if self.settings.rules_out(&entry) => self.end(cx, id, queue_is_gone()),
            _ if entry.is_clients() => {}
            EntryState::Waiting(_) => self.start_waiting(id, false),
            _ => self.wait_again(cx, id, None),
        }
    }

    pub fn reload(&mut self, cx: &mut Context, settings: Settings) {
        let before = std::mem::replace(&mut self.settings, settings);
        let is_outdated = |entry: &Entry| {
            self.settings.rules_out(entry) || self.settings.reads_otherwise(&before, entry)
        };
        for id in self.entries.select(|open| is_outdated(&open.entry)) {
            self.end(cx, id, queue_is_gone());
        }
        for id in self.entries.select(|_| true) {
            self.entries.set_timer(id, cx.now);
        }
        self.planner.matcher.wake_all();
    }

    pub fn cancel_all(&mut self, cx: &mut Context, why: &Refusal) {
        for id in self.entries.select(|_| true) {
            self.end(cx, id, EntryState::Cancelled(why.clone()));
        }
    }

    /// Answers the calls that still wait. The entries stay in the store for the next matchmaker. So a
    /// call that has made one gets it, and does not make another there.
    pub fn step_down(mut self, cx: &mut Context) {
        let mut calls = Vec::new();
        for purpose in std::mem::take(&mut self.writes).into_values() {
            match purpose {
                Purpose::Add(id, call) => cx.hold_reply(call, self.entered(id)),
                Purpose::Cancel(call) | Purpose::Check(_, call, _) => calls.push(call),
                Purpose::Return(_) => {}
            }
        }
        for id in self.entries.select(|open| !open.waiters.is_empty()) {
            let waiters = self.entries[id].waiters.iter();
            calls.extend(waiters.map(|(Waiter::Cancel(call) | Waiter::End(call))| *call));
        }
        calls.into_iter().for_each(|call| cx.answer(call, Err(CommandError::MatchmakerMoving)));
    }

    pub fn handle_outcome(&mut self, cx: &mut Context, write: CallId, outcome: Outcome) {
        let Some(purpose) = self.writes.remove(&write) else {
            let stopped = self.matches.handle_outcome(cx, write, outcome);
            return stopped.into_iter().for_each(|stopped| self.finish_match(cx, stopped));
        };
        let has_ended = outcome == Outcome::Taken;
        // The journal tries a write that has failed again, before any later one.
        let stored = match outcome {
            Outcome::Failed(why) | Outcome::InDoubt(why) => Err(CommandError::NotStoredYet(why)),
            _ => Ok(()),
        };
        match purpose {
            Purpose::Return(id) if has_ended => self.remove(cx, id, None, None),
            Purpose::Return(id) => self.start_waiting(id, true),
            Purpose::Add(id, call) => {
                self.start_waiting(id, false);
                cx.answer(call, stored.map(|()| self.entered(id)));
            }
            Purpose::Cancel(call) if has_ended => {
                let too_late = "the entry has been matched";
                cx.answer(call, Err(CommandError::refused(Reason::Gone, Field::Id, too_late)));
            }
            Purpose::Cancel(call) => cx.answer(call, stored.map(Reply::Done)),
            Purpose::Check(id, call, request) => {
                if has_ended {
                    self.remove(cx, id, None, None);
                }
                let repeated = stored.and_then(|()| match self.entries.get(id) {
                    None => self.enter(cx, call, request).map(|()| None),
                    Some(open) => {
                        request::check_repeat(open, &request, &self.settings, &self.listings)
                            .map(|()| Some(self.entered(id)))
                    }
                });
                repeated.transpose().into_iter().for_each(|reply| cx.answer(call, reply));
            }
        }
    }

    /// Gives back a reply that no match waits for.
    pub fn handle_reply(
        &mut self,
        cx: &mut Context,
        call: CallId,
        reply: CallResult,
    ) -> Option<CallResult> {
        if !self.matches.awaits(call) {
            return Some(reply);
        }
        let stopped = self.matches.handle_reply(cx, call, reply)?;
        self.finish_match(cx, stopped);
        None
    }

    pub fn due(&self, cx: &Context) -> Option<Time> {
        let may_plan = !self.matches.is_busy() && !cx.journal.is_failing();
        let plan = self.planner.due(self.rests_until).filter(|_| may_plan);
        let expiry = self.entries.next_due(cx.now).map(|_| cx.now);
        let vacancy = (may_plan && !self.listings.vacancies.is_empty()).then_some(self.rests_until);
        [plan, expiry, vacancy, self.matches.due()].into_iter().flatten().min()
    }

    pub fn handle_timeout(&mut self, cx: &mut Context) {
        self.listings.handle_timeout(cx.now);
        while let Some(stopped) = self.matches.poll_timeout(cx) {
            self.finish_match(cx, stopped);
        }
        for _ in 0..TRIES_A_TURN {
            let Some(id) = self.entries.next_due(cx.now) else { break };
            self.check_expiry(cx, id);
        }
        for _ in 0..TRIES_A_TURN {
            let Self { entries, listings, settings, planner, .. } = self;
            listings.vacancies.drain(..).for_each(|vacancy| planner.handle_vacancy(vacancy));
            if self.matches.is_busy() || cx.journal.is_failing() {
                break;
            }
            match planner.poll(cx, View { entries, listings, settings }, self.rests_until) {
                None => break,
                Some(plan) => self.carry_out(cx, plan),
            }
        }
    }

    // Matches.

    fn carry_out(&mut self, cx: &mut Context, plan: Plan) {
        let (members, seated, target) = match plan {
            Plan::Wait => return,
            Plan::Refuse(id, why) => return self.end(cx, id, EntryState::Cancelled(why)),
            Plan::Join(room, member) => {
                let mut seated = self.listings.players_of(room);
                seated.retain(|&player| member.0.identities().any(|own| own == player));
                (vec![member], seated, Target::Open { room, is_inherited: false })
            }
            Plan::Open(room_type, members, listing) => {
                (members, Vec::new(), Target::New(room_type, listing))
            }
        };
        let queue = members[0].0.queue().map(|name| &self.settings.queues[name]);
        self.begin_match(
            cx,
            (members, seated),
            target,
            queue.and_then(|queue| queue.accept_within()),
        );
    }

    fn begin_match(
        &mut self,
        cx: &mut Context,
        (members, seated): (Vec<Member>, Vec<Identity>),
        target: Target,
        accept_within: Option<Duration>,
    ) {
        let id = self.matches.begin(cx, (members, seated), target, accept_within);
        let forming = self.matches.get(id);
        for (entry, _) in &forming.members {
            self.planner.remove(entry);
            self.entries.get_mut(entry.id).expect("it was waiting").phase = Phase::InMatch(id);
        }
        match &forming.target {
            Target::New(_, listing) => {
                listing.iter().for_each(|new| self.planner.count_opening(new, 1))
            }
            Target::Open { room, .. } => self.listings.promise(*room, forming.occupants()),
        }
    }

    fn finish_match(&mut self, cx: &mut Context, (stopped, ending): (Match, Ending)) {
        // A cancel may have removed an entry while its room was being opened.
        let ids = stopped.members.iter().map(|(entry, _)| entry.id);
        let ids = Vec::from_iter(ids.filter(|&id| self.entries.get(id).is_some()));
        for &id in &ids {
            self.entries.get_mut(id).expect("it is open").phase = Phase::Storing;
        }
        let is_withdrawn = ids.iter().any(|&id| self.entries[id].cancellation.is_some());
        let room = if let Ending::Seated(room) = ending { Some(room) } else { None };
        let room = room.filter(|_| !is_withdrawn);
        let listing = match &stopped.target {
            Target::New(_, listing) => {
                if let Some(listing) = listing {
                    self.planner.count_opening(listing, -1);
                    self.listings.handle_opening(room, listing.clone());
                }
                room.inspect(|_| {
                    self.stats.count_match(stopped.members.iter().map(|(entry, _)| &**entry))
                });
                listing.as_ref()
            }
            &Target::Open { room: open, .. } => {
                self.listings.settle(open, &stopped.members[0].0, room.is_some());
                self.listings.get(open)
            }
        };
        let code = listing.and_then(|listing| listing.code());
        if room.is_none() {
            stopped.free_seats(cx);
        }
        for id in ids {
            let open = &self.entries[id];
            let is_cancelled =
                open.waiters.iter().any(|waiter| matches!(waiter, Waiter::Cancel(_)));
            let cancelled =
                is_cancelled.then(|| Refusal::new(Reason::Cancelled, "it was cancelled"));
            match (room, open.cancellation.clone().or(cancelled), &ending) {
                (Some(_), ..) if matches!(stopped.target, Target::New(..)) => {
                    self.remove(cx, id, None, None)
                }
                (Some(room), ..) => self.end(cx, id, EntryState::Matched { room, code }),
                (None, Some(why), _) => self.end(cx, id, EntryState::Cancelled(why)),
                (None, None, Ending::Failed(error)) => {
                    self.handle_failure(cx, id, &stopped.target, error)
                }
                (None, None, Ending::Unaccepted(silent))
                    if open.entry.identities().any(|player| silent.contains(&player)) =>
                {
                    let why = Refusal::new(Reason::TimedOut, "the match was not accepted in time");
                    self.end(cx, id, EntryState::Expired(why));
                }
                (None, None, _) => {
                    let why = Refusal::new(
                        Reason::Cancelled,
                        "another player has not accepted the match",
                    );
                    self.wait_again(cx, id, Some(why));
                }
            }
        }
    }

    /// An entry that any room will do for goes on waiting. One that has named its room ends.
    fn handle_failure(
        &mut self,
        cx: &mut Context,
        id: EntryId,
        target: &Target,
        error: &CommandError,
    ) {
        let open = self.entries.get_mut(id).expect("it is open");
        match (target, error) {
            _ if *error == RoomError::EntryEnded.into() => {}
            (Target::New(..), _) => self.rests_until = cx.now + REST,
            (
                &Target::Open { room, .. },
                CommandError::Room(RoomError::Denied(Denied::Refused(_))),
            ) => open.avoided.push(room),
            (&Target::Open { room, .. }, _) => self.listings.rest(cx.now, room),
        }
        let goal = &open.entry.goal;
        if matches!(goal, Goal::Queue(_)) || matches!(goal, Goal::DropIn(_)) && !open.is_unwanted()
        {
            self.wait_again(cx, id, Some(explain(error)));
        } else {
            self.end(cx, id, EntryState::Cancelled(explain(error)));
        }
    }

    // An entry's steps.

    fn add(&mut self, cx: &Context, entry: Arc<Entry>, phase: Phase) {
        self.last_id = self.last_id.max(entry.id);
        self.stats.count_in(&entry);
        let since = Since { known_at: cx.now, waited_before: entry.age(cx.since_1970) };
        let check_at = since.after(self.settings.timeout_of(&entry)).min(cx.now + RENEW_WITHIN);
        self.entries.insert(entry, since, phase, check_at);
    }

    fn start_waiting(&mut self, id: EntryId, returns: bool) {
        if let Some(open) = self.entries.get_mut(id) {
            open.phase = Phase::Waiting;
            self.planner.insert(open, returns);
        }
    }

    fn wait_again(&mut self, cx: &mut Context, id: EntryId, why: Option<Refusal>) {
        if self.settings.rules_out(&self.entries[id].entry) {
            return self.end(cx, id, queue_is_gone());
        }
        self.entries.get_mut(id).expect("it is open").phase = Phase::Storing;
        self.write(cx, Write::EntryState(id, EntryState::Waiting(why).into()), Purpose::Return(id));
    }

    fn check_expiry(&mut self, cx: &mut Context, id: EntryId) {
        let OpenEntry { entry, since, phase, renewed_at, .. } = &self.entries[id];
        let timed_out =
            (since.after(self.settings.timeout_of(entry)), "no match was found in time");
        let unrenewed = (*renewed_at + RENEW_WITHIN).max(self.lenient_until);
        let unrenewed = entry.is_clients().then_some((unrenewed, "its player is no longer there"));
        match unrenewed.map_or(timed_out, |unrenewed| unrenewed.min(timed_out)) {
            (due, _) if due > cx.now => self.entries.set_timer(id, due),
            _ if matches!(phase, Phase::InMatch(_)) => self.entries.set_timer(id, cx.now + REST),
            (_, why) => self.end(cx, id, EntryState::Expired(Refusal::new(Reason::TimedOut, why))),
        }
    }

    /// Ends an open entry. One that a room is seating is cancelled later, and loses those seats.
    fn end(&mut self, cx: &mut Context, id: EntryId, end: EntryState) {
        let is_seating = self.is_seating(id);
        match (self.entries.get_mut(id), end) {
            (None, _) => {}
            (Some(open), EntryState::Cancelled(why)) if is_seating => open.cancellation = Some(why),
            (Some(_), end) => self.remove(cx, id, Some(&end), None),
        }
    }

    /// Forgets an entry, and stores its `end` unless the store has that already.
    fn remove(
        &mut self,
        cx: &mut Context,
        id: EntryId,
        end: Option<&EntryState>,
        purpose: Option<Purpose>,
    ) {
        match (end.map(|end| Write::EntryState(id, end.clone().into())), purpose) {
            (Some(write), Some(purpose)) => self.write(cx, write, purpose),
            (write, _) => write.into_iter().for_each(|write| cx.store(write)),
        }
        let Some(OpenEntry { entry, since, phase, waiters, .. }) = self.entries.remove(id) else {
            return;
        };
        self.planner.remove(&entry);
        self.stats.count_out(&entry, since.waited(cx.now), end);
        if let Phase::InMatch(forming) = phase
            && self.matches.is_accepting(forming)
        {
            let stopped = self.matches.dissolve(forming);
            self.finish_match(cx, (stopped, Ending::Unaccepted(Default::default())));
        }
        for waiter in waiters {
            match waiter {
                Waiter::End(call) => cx.hold_reply(call, Reply::Done(())),
                // The store knows by now how the entry has ended, and answers as it would any cancel.
                Waiter::Cancel(call) => {
                    let end = EntryState::Cancelled(Refusal::new(Reason::Cancelled, ""));
                    self.write(cx, Write::EntryState(id, end.into()), Purpose::Cancel(call));
                }
            }
        }
    }

    fn write(&mut self, cx: &mut Context, write: Write, purpose: Purpose) {
        let id = cx.calls.next_id();
        self.writes.insert(id, purpose);
        cx.store_for(write, journal::Waiter::Matchmaker(id));
    }

    fn wait_for_end(&mut self, id: EntryId, waiter: Waiter) -> Result<(), CommandError> {
        let open = self.entries.get_mut(id).filter(|open| open.waiters.len() < MOST_WAITERS);
        open.ok_or_else(congested)?.waiters.push(waiter);
        Ok(())
    }

    fn entered(&self, id: EntryId) -> Reply {
        let name = self.entries.get(id).and_then(|open| open.entry.queue());
        let queue = name.and_then(|name| self.stats.of(name, &self.settings.queues));
        Reply::Entered(Entered { id, queue: queue.map(|stats| stats.status) })
    }

    fn is_seating(&self, id: EntryId) -> bool {
        let phase = self.entries.get(id).map(|open| open.phase);
        matches!(phase, Some(Phase::InMatch(forming)) if self.matches.is_seating(forming))
    }
}

fn queue_is_gone() -> EntryState {
    EntryState::Cancelled(Refusal::new(Reason::NotFound, "the queue has been removed or changed"))
}
