//! Matchmaking: the queues, and the rooms that players drop into or join by a code.
//!
//! One host has the matchmaker. [`Matchmaking`] takes it over, loads what the last one has left in
//! the store, and passes it the commands. An entry then goes from the `planner`, which asks the
//! `matcher` and the `listings`, through `matches` to its seats.

mod entries;
mod listings;
pub mod matcher;
mod matches;
mod matchmaker;
mod packing;
mod planner;
pub mod pool;
mod request;
mod settings;
mod sides;
mod stats;

use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{EntryId, RoomId, Time};

pub use stats::QueueStats;

use super::calls::CallResult;
use super::command::{CommandError, MatchCommand, Reply, RoomError};
use super::context::Context;
use super::journal::{MatchRead, MatchRows, Outcome};
use crate::base::store_error::StoreError;
use crate::config::{self, RoomTypes};
use crate::messages::{CallId, Identity, congested};
use matchmaker::Matchmaker;
use settings::Settings;

/// The most commands that wait while the matchmaker loads.
const MOST_DEFERRED: usize = 4096;
/// A read that has failed is made again after this long.
const RETRY: Duration = Duration::from_secs(1);
const GATHER: Duration = Duration::from_millis(5);
/// After a longer pause between two turns, hosts get [`CATCH_UP`] to renew their entries.
const STALL: Duration = Duration::from_secs(3);
const CATCH_UP: Duration = Duration::from_secs(15);

/// One host's time as the matchmaker.
struct Term {
    matchmaker: Matchmaker,
    /// The next pages to read, until the last ones have been.
    entries_after: Option<EntryId>,
    rooms_after: Option<RoomId>,
    has_listings: bool,
    /// The commands that have come while it loads. It is `None` from then on.
    deferred: Option<Vec<(CallId, MatchCommand)>>,
    /// The read that is under way was begun in this term.
    has_read: bool,
}

#[derive(Default)]
pub struct Matchmaking {
    settings: Settings,
    term: Option<Term>,
    /// Set once a single host drains, and so takes no more entries.
    closed: Option<Refusal>,
    is_reading: bool,
    reads_from: Time,
    last_turn: Time,
}

impl Matchmaking {
    pub fn new(config: &config::Matchmaking, room_types: &RoomTypes) -> Self {
        Self { settings: Settings::new(config, room_types), ..Self::default() }
    }

    pub fn is_here(&self) -> bool {
        self.term.is_some()
    }

    pub fn take_over(&mut self) {
        if self.is_here() {
            return;
        }
        let mut matchmaker = Matchmaker::default();
        matchmaker.settings = self.settings.clone();
        let (entries_after, rooms_after) = (Some(EntryId(0)), Some(RoomId(0)));
        let (deferred, has_listings, has_read) = (Some(Vec::new()), false, false);
        self.term =
            Some(Term { matchmaker, entries_after, rooms_after, has_listings, deferred, has_read });
    }

    pub fn step_down(&mut self, cx: &mut Context) {
        if let Some(Term { matchmaker, deferred, .. }) = self.term.take() {
            let calls = deferred.into_iter().flatten().map(|(call, _)| call);
            calls.for_each(|call| cx.answer(call, Err(CommandError::MatchmakerMoving)));
            matchmaker.step_down(cx);
        }
    }

    /// Cancels all entries for this reason, and refuses new ones.
    pub fn close(&mut self, cx: &mut Context, why: Refusal) {
        self.term.iter_mut().for_each(|term| term.matchmaker.cancel_all(cx, &why));
        self.closed = Some(why);
    }

    pub fn reload(
        &mut self,
        cx: &mut Context,
        config: &config::Matchmaking,
        room_types: &RoomTypes,
    ) {
        let settings = Settings::new(config, room_types);
        self.term.iter_mut().for_each(|term| term.matchmaker.reload(cx, settings.clone()));
        self.settings = settings;
    }

    /// Returns false only if this host can tell that the player is in no entry.
    pub fn may_have_entry(&self, player: Identity) -> bool {
        self.serving().is_none_or(|matchmaker| matchmaker.has_entry(player))
    }

    /// A host that does not have the matchmaker has none.
    pub fn stats(&self) -> Vec<QueueStats> {
        self.serving().map(Matchmaker::stats).unwrap_or_default()
    }

    pub fn handle_command(&mut self, cx: &mut Context, call: CallId, command: MatchCommand) {
        if let Some(reply) = self.dispatch(cx, call, command).transpose() {
            cx.answer(call, reply);
        }
    }

    pub fn handle_outcome(&mut self, cx: &mut Context, write: CallId, outcome: Outcome) {
        if let Some(term) = &mut self.term {
            term.matchmaker.handle_outcome(cx, write, outcome);
        }
    }

    /// Gives back a reply that is for another part.
    pub fn handle_reply(
        &mut self,
        cx: &mut Context,
        call: CallId,
        reply: CallResult,
    ) -> Option<CallResult> {
        match &mut self.term {
            Some(term) => term.matchmaker.handle_reply(cx, call, reply),
            None => Some(reply),
        }
    }

    /// These listings have changed in the store. With `None`, any may have.
    pub fn handle_listings(&mut self, changed: Option<Vec<RoomId>>) {
        if let Some(term) = &mut self.term {
            term.rooms_after = changed.as_ref().map_or(Some(RoomId(0)), |_| term.rooms_after);
            term.matchmaker.listings.mark_stale(changed);
        }
    }

    /// One read is under way at a time. The entries are loaded last, since they need the listings.
    pub fn poll_read(&mut self, now: Time) -> Option<MatchRead> {
        let term = self.term.as_mut().filter(|_| !self.is_reading && now >= self.reads_from)?;
        let read = match (term.rooms_after, term.entries_after) {
            (Some(after), _) => MatchRead::ListedRooms { after },
            (_, Some(after)) if term.has_listings => MatchRead::OpenEntries { after },
            _ => {
                let ids = term.matchmaker.listings.begin_read();
                if ids.is_empty() && term.has_listings {
                    return None;
                }
                MatchRead::Listings(ids)
            }
        };
        (self.is_reading, term.has_read) = (true, true);
        Some(read)
    }

    pub fn handle_read(
        &mut self,
        cx: &mut Context,
        asked: MatchRead,
        rows: Result<MatchRows, StoreError>,
    ) {
        self.is_reading = false;
        let Some(term) = self.term.as_mut().filter(|term| term.has_read) else { return };
        let listings = &mut term.matchmaker.listings;
        match (asked, rows) {
            (MatchRead::Listings(ids), Ok(rows)) => {
                term.has_listings |= ids.len() < MatchRead::PAGE;
                listings.finish_read(&ids, rows.listings);
            }
            (MatchRead::ListedRooms { after }, Ok(MatchRows { listed, .. })) => {
                // A notification that was missed meanwhile has started the pages afresh.
                if term.rooms_after == Some(after) {
                    term.rooms_after = listed.get(MatchRead::PAGE - 1).copied();
                }
                listings.mark_stale(Some(listed));
            }
            (_, Ok(MatchRows { open, .. })) => {
                term.entries_after = open.get(MatchRead::PAGE - 1).map(|last| last.entry.id);
                open.into_iter().for_each(|stored| term.matchmaker.inherit(cx, stored));
                self.closed.iter().for_each(|why| term.matchmaker.cancel_all(cx, why));
                let deferred = term.deferred.take_if(|_| term.entries_after.is_none());
                for (call, command) in deferred.into_iter().flatten() {
                    self.handle_command(cx, call, command);
                }
            }
            (asked, Err(_)) => {
                self.reads_from = cx.now + RETRY;
                if let MatchRead::Listings(ids) = asked {
                    listings.mark_stale(Some(ids));
                }
            }
        }
    }

    /// Entries whose windows widen at nearly the same moment are tried together.
    pub fn due(&self, cx: &Context) -> Option<Time> {
        let due = self.serving()?.due(cx)?;
        Some(if due <= cx.now { due } else { due.max(cx.now + GATHER) })
    }

    pub fn handle_timeout(&mut self, cx: &mut Context) {
        let has_stalled = cx.now - std::mem::replace(&mut self.last_turn, cx.now) > STALL;
        let Some(term) = &mut self.term else { return };
        if has_stalled || cx.journal.is_failing() {
            term.matchmaker.lenient_until = cx.now + CATCH_UP;
        }
        if term.deferred.is_none() {
            term.matchmaker.handle_timeout(cx);
        }
    }

    fn serving(&self) -> Option<&Matchmaker> {
        self.term.as_ref().filter(|term| term.deferred.is_none()).map(|term| &term.matchmaker)
    }

    /// `None` means that the reply comes later.
    fn dispatch(
        &mut self,
        cx: &mut Context,
        call: CallId,
        command: MatchCommand,
    ) -> Result<Option<Reply>, CommandError> {
        let Term { matchmaker, deferred, .. } =
            self.term.as_mut().ok_or(CommandError::MatchmakerMoving)?;
        match deferred {
            Some(deferred) if deferred.len() >= MOST_DEFERRED => return Err(congested().into()),
            Some(deferred) => {
                deferred.push((call, command));
                return Ok(None);
            }
            None => {}
        }
        match command {
            MatchCommand::Enter(_) if self.closed.is_some() => Err(RoomError::Draining.into()),
            MatchCommand::Enter(request) => matchmaker.enter(cx, call, request).map(|()| None),
            MatchCommand::Cancel(id, why) => {
                matchmaker.cancel(cx, call, id, Refusal::new(Reason::Cancelled, why)).map(|()| None)
            }
            MatchCommand::Accept { entry, player, proposal } => {
                matchmaker.accept(cx, entry, player, proposal).map(|()| Some(Reply::Done(())))
            }
            MatchCommand::AwaitEnd(id) => matchmaker.await_end(cx, call, id).map(|()| None),
            // A host repeats a withdrawal until the store has it.
            MatchCommand::Renew(renewal) => {
                let withdraws = !renewal.withdrawn.is_empty();
                let reply = Reply::Renewed(matchmaker.renew(cx, renewal));
                if !withdraws {
                    return Ok(Some(reply));
                }
                cx.hold_reply(call, reply);
                Ok(None)
            }
            MatchCommand::ListRooms(query) => {
                let is_listed = self.settings.room_type(&query.room_type)?.listed;
                request::check_allowed(query.is_clients, is_listed, "listed")?;
                Ok(Some(Reply::Listed(matchmaker.listings.page(&query))))
            }
            MatchCommand::ListQueues => {
                let statuses = matchmaker.stats().into_iter().map(|stats| stats.status);
                Ok(Some(Reply::Queues(statuses.collect())))
            }
        }
    }
}
