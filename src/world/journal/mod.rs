//! What the world has yet to get into the store, and who waits to hear of it.
//!
//! One batch is under way at a time, and is one transaction. Whatever comes meanwhile forms the
//! next batch, so a slow disk makes batches larger and not more. Nothing that matters is given up
//! while the store fails. A batch whose commit is in doubt is offered again until the store knows.

mod game_events;
#[cfg(test)]
mod tests;
mod writes;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tickshard_proto::wire::{BackendInput, EndReason, Presence};
use tickshard_proto::{RoomId, TeamId, Time};

pub use writes::{
    Batch, FromStore, GameEvent, HostId, Lookup, LookupAnswer, MatchChanges, MatchRead, MatchRows,
    Outcome, Receipt, SavedPosition, SeatEvent, SeatWrite, Write, ZoneHost,
};

use crate::base::stats::{Histogram, ROUND_TRIP_EDGES};
use crate::base::store_error::{StoreError, StoreErrorKind};
use crate::config::EventKind;
use crate::messages::{CallId, Identity, RulesAddress};
use game_events::{GameEventCounts, GameEvents};

/// The most writes of each kind in one batch.
const BATCH: usize = 1024;
/// The most players' events, and the most positions, that can wait. Later ones are dropped and
/// counted.
const MOST_WAITING: usize = 200_000;
/// Writes that nobody waits for are gathered for this long.
const GATHER: Duration = Duration::from_millis(100);
/// How often a store that fails is tried again.
const RETRY: Duration = Duration::from_secs(1);
/// How often an idle store gets an empty batch, in which it tidies up.
const IDLE: Duration = Duration::from_secs(5);
/// A batch that takes longer than this counts as failing.
const HUNG: Duration = Duration::from_secs(5);

/// Who hears, once, that a write is stored or that it has first failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiter {
    Call(CallId),
    NewRoom(RoomId),
    /// A room that keeps its result from its players until then, and the room's shard.
    Result(RoomId, usize),
    /// A player who has been given a seat in an open room.
    Newcomer(Identity),
    Team(TeamId),
    Matchmaker(CallId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Sound,
    /// The space that is left is kept for results.
    ShortOfSpace,
    Failing(StoreErrorKind),
}

impl Health {
    pub fn is_failing(self) -> bool {
        matches!(self, Self::Failing(_))
    }
}

#[derive(Clone, Debug)]
pub struct StoreStats {
    pub health: Health,
    pub backlog: usize,
    pub dropped: u64,
    pub commit_time: Histogram,
    pub game_events: GameEventCounts,
}

/// What the host is doing, which decides what may go into a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Serving,
    /// The host drains and has no room left, so no space has to be kept for results.
    Finishing,
    /// The store takes only late results from this host. They wait until their rooms have ended,
    /// so that their replays are whole.
    LeaseLost {
        have_rooms_ended: bool,
    },
}

/// The batch that the store has been given.
struct UnderWay {
    batch: Batch,
    /// One entry for each urgent write. Those come first in the batch.
    waiters: Vec<Option<Waiter>>,
    commit: Commit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Commit {
    Sent,
    /// The store could not tell whether the batch was committed, and will be asked again.
    InDoubt,
    /// The store is being asked once more. With the lease lost, no answer is worth a longer wait.
    LastTry,
}

type Timed = (Duration, Write);

pub struct Journal {
    /// The kinds of event that the config has stored.
    event_kinds: Vec<EventKind>,
    /// The writes about rooms, entries, teams and bars, which go before all others.
    urgent: VecDeque<(Timed, Option<Waiter>)>,
    events: VecDeque<Timed>,
    game_events: GameEvents,
    positions: BTreeMap<Identity, SavedPosition>,
    presence: BTreeMap<RoomId, Vec<Presence>>,
    late_results: VecDeque<Timed>,
    under_way: Option<UnderWay>,
    last_sent: Time,
    outcomes: VecDeque<(Waiter, Outcome)>,
    stats: StoreStats,
}

impl Journal {
    pub fn new(event_kinds: Vec<EventKind>) -> Self {
        let commit_time = Histogram::new(ROUND_TRIP_EDGES);
        let stats = StoreStats {
            health: Health::Sound,
            backlog: 0,
            dropped: 0,
            commit_time,
            game_events: GameEventCounts::default(),
        };
        let (urgent, events, positions, presence, late_results, under_way, last_sent, outcomes) =
            Default::default();
        Self {
            event_kinds,
            urgent,
            events,
            game_events: GameEvents::default(),
            positions,
            presence,
            late_results,
            under_way,
            last_sent,
            outcomes,
            stats,
        }
    }

    pub fn push(&mut self, at: Duration, write: Write) {
        let is_kept = |kind| self.event_kinds.contains(&kind);
        match write {
            // To make up a logout after a crash, the store needs each player's other events too.
            Write::Event(kind, ..) if !is_kept(kind) && !is_kept(EventKind::PlayerLogout) => {}
            Write::Undelivered(..) if !is_kept(EventKind::MessageUndelivered) => {}
            Write::Event(..) | Write::Undelivered(..) if self.events.len() >= MOST_WAITING => {
                self.stats.dropped += 1
            }
            Write::Event(..) | Write::Undelivered(..) => self.events.push_back((at, write)),
            Write::Position(identity, _)
                if self.positions.len() >= MOST_WAITING
                    && !self.positions.contains_key(&identity) =>
            {
                self.stats.dropped += 1
            }
            Write::Position(identity, position) => _ = self.positions.insert(identity, position),
            Write::GameEvent(event) => self.game_events.push(at, event),
            Write::Presence(room, seats) => _ = self.presence.insert(room, seats),
            // A seat's event is urgent, so that it comes before the end of its room.
            // The store counts it even if the config keeps no such events.
            Write::SeatEvent(..) if self.is_overfull() => self.stats.dropped += 1,
            _ => self.urgent.push_back(((at, write), None)),
        }
    }

    pub fn push_for(&mut self, at: Duration, write: Write, waiter: Waiter) {
        self.urgent.push_back(((at, write), Some(waiter)));
    }

    /// The next batch, if one is due. Its answer is to be given to `handle_commit`.
    pub fn poll_batch(&mut self, now: Time, since_1970: Duration, mode: Mode) -> Option<Batch> {
        let is_lease_lost = matches!(mode, Mode::LeaseLost { .. });
        if is_lease_lost {
            self.discard_all_but_results();
        }
        let waited = now - self.last_sent;
        if let Some(under_way) = &mut self.under_way {
            if under_way.commit == Commit::InDoubt && waited >= RETRY {
                under_way.commit = if is_lease_lost { Commit::LastTry } else { Commit::Sent };
                self.last_sent = now;
                return Some(under_way.batch.clone());
            }
            if waited >= HUNG {
                let health = Health::Failing(StoreErrorKind::Unreachable);
                self.set_health(health, "a write has taken over 5 s");
            }
            return None;
        }
        let (batch, waiters) = match mode {
            Mode::LeaseLost { have_rooms_ended } => {
                let count = self.late_results.len().min(BATCH);
                let is_due = count > 0 && have_rooms_ended && waited >= RETRY;
                is_due.then(|| (self.late_results.drain(..count).collect(), Vec::new()))?
            }
            _ => self.gather(waited, since_1970, mode)?,
        };
        self.under_way = Some(UnderWay { batch: batch.clone(), waiters, commit: Commit::Sent });
        self.last_sent = now;
        Some(batch)
    }

    /// Takes the store's answer to the batch under way. Returns the bars that came with it.
    pub fn handle_commit(
        &mut self,
        now: Time,
        answer: Result<Receipt, StoreError>,
    ) -> BTreeMap<Identity, Duration> {
        let under_way = self.under_way.take().expect("only a batch under way is answered");
        match answer {
            Ok(Receipt { outcomes, is_short_of_space, bars, .. }) => {
                self.stats.commit_time.record(now - self.last_sent);
                let health = if is_short_of_space { Health::ShortOfSpace } else { Health::Sound };
                self.set_health(health, "");
                self.settle_game_events(&under_way.batch, &outcomes);
                let waiters = under_way.waiters.into_iter().zip(outcomes);
                self.outcomes
                    .extend(waiters.filter_map(|(waiter, outcome)| Some((waiter?, outcome))));
                return bars;
            }
            Err(error) if error.kind() == StoreErrorKind::InDoubt => self.doubt(under_way, &error),
            Err(error) => {
                self.stats.commit_time.record(now - self.last_sent);
                self.put_back(&under_way.batch);
                self.tell(under_way.waiters, Outcome::Failed(error.to_string()));
                self.fail_waiting(&error);
            }
        }
        BTreeMap::new()
    }

    /// The next waiter that is to hear of its write.
    pub fn poll_outcome(&mut self) -> Option<(Waiter, Outcome)> {
        self.outcomes.pop_front()
    }

    /// The next rules that are to hear of events which they have emitted.
    pub fn poll_game_outcomes(&mut self) -> Option<(RulesAddress, Vec<BackendInput>)> {
        self.game_events.poll_outcomes()
    }

    /// A new lease starts with no memory of the old one's failures.
    pub fn reset_health(&mut self) {
        self.stats.health = Health::Sound;
    }

    pub fn is_failing(&self) -> bool {
        self.stats.health.is_failing()
    }

    pub fn is_short_of_space(&self) -> bool {
        self.stats.health == Health::ShortOfSpace
    }

    pub fn is_empty(&self) -> bool {
        self.under_way.is_none() && self.backlog() == 0
    }

    pub fn is_overfull(&self) -> bool {
        self.urgent.len() >= MOST_WAITING
    }

    /// Whether the store has every position and every player's event.
    pub fn has_stored_players(&self) -> bool {
        let is_about_player = |write: &Write| {
            matches!(write, Write::Position(..) | Write::Event(..) | Write::Undelivered(..))
        };
        self.events.is_empty() && self.positions.is_empty() && !self.sent().any(is_about_player)
    }

    /// The writes that are under way or urgent, and the late results.
    pub fn unstored(&self) -> impl Iterator<Item = &Write> {
        let waiting = self.urgent.iter().map(|(timed, _)| timed).chain(&self.late_results);
        self.sent().chain(waiting.map(|(_, write)| write))
    }

    pub fn stats(&self) -> StoreStats {
        StoreStats {
            backlog: self.backlog(),
            game_events: self.game_events.counts,
            ..self.stats.clone()
        }
    }

    fn sent(&self) -> impl Iterator<Item = &Write> {
        self.under_way.iter().flat_map(|sent| &*sent.batch).map(|(_, write)| write)
    }

    fn backlog(&self) -> usize {
        self.urgent.len()
            + self.events.len()
            + self.game_events.count()
            + self.positions.len()
            + self.presence.len()
            + self.late_results.len()
    }

    /// Makes a batch of what waits, unless the last one was sent too recently.
    fn gather(
        &mut self,
        waited: Duration,
        since_1970: Duration,
        mode: Mode,
    ) -> Option<(Batch, Vec<Option<Waiter>>)> {
        // Events and positions never take the disk space that a result may need.
        let most_routine = match self.stats.health {
            Health::Sound => BATCH,
            _ if !self.urgent.is_empty() => 0,
            Health::ShortOfSpace if mode != Mode::Finishing => 0,
            _ => BATCH,
        };
        let pause = match self.events.len().max(self.positions.len()).min(most_routine) {
            _ if self.is_failing() => RETRY,
            // Rules wait to hear of their events.
            _ if !self.urgent.is_empty() || self.game_events.count().min(most_routine) > 0 => {
                Duration::ZERO
            }
            BATCH => Duration::ZERO,
            0 if !self.presence.is_empty() => GATHER,
            0 if self.stats.health == Health::Sound => IDLE,
            0 => RETRY,
            _ => GATHER,
        };
        if waited < pause {
            return None;
        }
        let (mut batch, waiters): (Vec<_>, _) =
            self.urgent.drain(..self.urgent.len().min(BATCH)).unzip();
        let presence = std::iter::from_fn(|| self.presence.pop_first()).take(BATCH);
        batch.extend(presence.map(|(room, seats)| (since_1970, Write::Presence(room, seats))));
        let positions = std::iter::from_fn(|| self.positions.pop_first()).take(most_routine);
        batch.extend(positions.map(|(player, at)| (since_1970, Write::Position(player, at))));
        let game_events = self.game_events.take(most_routine).into_iter();
        batch.extend(game_events.map(|(at, event)| (at, Write::GameEvent(event))));
        batch.extend(self.events.drain(..self.events.len().min(most_routine)));
        Some((batch.into(), waiters))
    }

    /// Returns the writes of a failed batch to the front of their queues.
    fn put_back(&mut self, batch: &Batch) {
        for (at, write) in batch.iter().rev().cloned() {
            match write {
                Write::Position(identity, position) => {
                    self.positions.entry(identity).or_insert(position);
                }
                Write::Event(..) | Write::Undelivered(..) => self.events.push_front((at, write)),
                Write::Presence(room, seats) => _ = self.presence.entry(room).or_insert(seats),
                Write::GameEvent(event) => self.game_events.put_back(at, event),
                Write::LateResult(..) => self.late_results.push_front((at, write)),
                _ => self.urgent.push_front(((at, write), None)),
            }
        }
    }

    /// Keeps a batch under way whose commit is in doubt, so that none of its waiters is told of a
    /// failure. The writes behind it have not been sent, so they have certainly failed.
    fn doubt(&mut self, under_way: UnderWay, error: &StoreError) {
        self.fail_waiting(error);
        if under_way.commit == Commit::LastTry {
            self.late_results.extend(under_way.batch.iter().cloned().filter_map(late_result));
            let outcome = Outcome::InDoubt(format!("it may have been stored: {error}"));
            self.settle_game_events(&under_way.batch, std::iter::repeat(&outcome));
            self.tell(under_way.waiters, Outcome::InDoubt(error.to_string()));
        } else {
            self.under_way = Some(UnderWay { commit: Commit::InDoubt, ..under_way });
        }
    }

    /// Tells the waiters of all urgent writes that the store fails. New rooms are not tried again.
    fn fail_waiting(&mut self, error: &StoreError) {
        let why = error.to_string();
        self.set_health(Health::Failing(error.kind()), &why);
        let waiters = self.urgent.iter_mut().map(|(_, waiter)| waiter.take()).collect();
        self.urgent.retain(|((_, write), _)| !matches!(write, Write::Room(..) | Write::Nothing));
        self.tell(waiters, Outcome::Failed(why));
    }

    /// Drops what the store would refuse from a host with no lease, and keeps results as late ones.
    fn discard_all_but_results(&mut self) {
        self.stats.dropped += (self.events.len() + self.positions.len()) as u64;
        (self.events, self.positions, self.presence) = Default::default();
        let (writes, waiters): (Vec<_>, _) = self.urgent.drain(..).unzip();
        self.late_results.extend(writes.into_iter().filter_map(late_result));
        let outcome = Outcome::Failed("this host's lease has been taken".into());
        self.game_events.settle_all(&outcome);
        self.tell(waiters, outcome);
    }

    fn settle_game_events<'a>(
        &mut self,
        batch: &Batch,
        outcomes: impl IntoIterator<Item = &'a Outcome>,
    ) {
        for ((_, write), outcome) in batch.iter().zip(outcomes) {
            if let Write::GameEvent(event) = write {
                self.game_events.settle(event, outcome);
            }
        }
    }

    fn tell(&mut self, waiters: Vec<Option<Waiter>>, outcome: Outcome) {
        self.outcomes.extend(waiters.into_iter().flatten().map(|waiter| (waiter, outcome.clone())));
    }

    fn set_health(&mut self, health: Health, why: &str) {
        let before = std::mem::replace(&mut self.stats.health, health);
        match health {
            _ if std::mem::discriminant(&before) == std::mem::discriminant(&health) => {}
            Health::Sound => tracing::info!("the store is sound again"),
            Health::ShortOfSpace => {
                tracing::error!("the data disk is nearly full; new rooms are refused")
            }
            Health::Failing(kind) => tracing::error!(
                error = why,
                ?kind,
                "the store is failing; results wait in memory, and new rooms are refused"
            ),
        }
    }
}

/// What is kept of a write once the lease is lost. The result of a room that was only stopped says
/// no more than the `crashed` that another host has stored for it, unless its rules gave data.
fn late_result((at, write): Timed) -> Option<Timed> {
    match write {
        Write::Result(id, result) | Write::LateResult(id, result)
            if result.end.reason() != EndReason::Shutdown || !result.data.is_empty() =>
        {
            Some((at, Write::LateResult(id, result)))
        }
        _ => None,
    }
}
