//! What the world has yet to get into the store, and what is to happen once it has.
//!
//! One batch is under way at a time, and is one transaction. Whatever comes meanwhile is the next,
//! so a slow disk makes batches larger and not more. Nothing that matters is given up while the store fails.
//! A batch whose commit is in doubt stays under way, and is offered again until the store can tell.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::EndReason;
use tickshard_proto::{RoomId, Time, ZoneId};

use super::{Recall, Recalled, RoomRequest, Spot, Team, World};
use crate::base::stats::{Histogram, TRIP_EDGES};
use crate::config::EventKind;
use crate::messages::{Identity, Instance};
use crate::room::{Occupant, RoomResult, Stage};
use crate::scene::{TeamId, Undelivered};

/// Of each kind in one batch.
const BATCH: usize = 1024;
/// Players' events, and positions, that can wait. Beyond this the newest are dropped and counted.
const MOST_WAITING: usize = 200_000;
/// What nobody waits for is gathered for this long.
const GATHER: Duration = Duration::from_millis(100);
/// A store that fails is tried this often, and an idle one is asked this often to tidy up.
const RETRY: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(5);
/// A batch that takes longer counts as failing.
const HUNG: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Write {
    /// With its seats' tokens.
    Room(RoomId, Box<RoomRequest>, Vec<String>),
    Stage(RoomId, Stage),
    /// Kept from the backend until `End`.
    Result(RoomId, Box<RoomResult>, Vec<Occupant>),
    End(RoomId),
    /// For so long.
    Bar(Identity, Duration),
    Position(Identity, Spot),
    Event(EventKind, Identity, Instance),
    /// It waits among the players' events.
    Undelivered(Identity, Undelivered),
    Team(TeamId, Box<Team>),
    Disband(TeamId, ZoneId),
    /// The next three are a cluster's alone. In this one, a player has left a room for good.
    Unseat(RoomId, Identity),
    /// A result that was not stored when this host's lease was taken. Its batch has nothing else.
    LateResult(RoomId, Box<RoomResult>, Vec<Occupant>),
    /// All this host's zones may go to others.
    Release,
    /// Only to hear that all before it is stored.
    Nothing,
}

/// Writes, each with its time since 1970.
pub type Batch = Arc<[(Duration, Write)]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    /// A room was not stored, since this one has its key.
    Duplicate(RoomId),
    /// A team was not stored, since one of another zone has its id.
    Taken,
    /// A room is dropped. Anything else is still tried.
    Failed(String),
    /// It may have been stored, and this host, whose lease has been taken, will never know.
    InDoubt(String),
}

impl Outcome {
    pub fn stored(self) -> Result<(), String> {
        if let Self::Failed(why) | Self::InDoubt(why) = self { Err(why) } else { Ok(()) }
    }
}

/// Of a batch that was committed.
pub struct Receipt {
    pub outcomes: Vec<Outcome>,
    pub is_short_of_space: bool,
    /// In a cluster, who is barred of those whom it gave seats, and for how much longer.
    pub bars: BTreeMap<Identity, Duration>,
}

pub enum FromStore {
    Committed(Result<Receipt, String>),
    /// The batch may have been committed.
    InDoubt(String),
    Recalled(Recall, Result<Recalled, String>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Sound,
    /// The space that is left is kept for results.
    ShortOfSpace,
    Failing,
}

#[derive(Clone, Debug)]
pub struct StoreStats {
    pub health: Health,
    pub backlog: usize,
    pub dropped: u64,
    pub commit_time: Histogram,
}

type Then = Box<dyn FnOnce(&mut World, Outcome) + Send>;

/// The store has answered that it cannot tell what became of the batch under way.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Doubt {
    ToAskAgain,
    /// It is being asked once more. With the lease taken, no answer is worth a longer wait.
    LastTry,
}

pub struct Journal {
    /// Those of rooms and bars, which go first.
    urgent: VecDeque<((Duration, Write), Option<Then>)>,
    events: VecDeque<(Duration, Write)>,
    positions: BTreeMap<Identity, Spot>,
    late_results: VecDeque<(Duration, Write)>,
    /// With what follows each of its urgent writes.
    under_way: Option<(Batch, Vec<Option<Then>>)>,
    doubt: Option<Doubt>,
    last_sent: Time,
    stats: StoreStats,
}

impl Journal {
    pub fn new() -> Self {
        let commit_time = Histogram::new(TRIP_EDGES);
        let stats = StoreStats { health: Health::Sound, backlog: 0, dropped: 0, commit_time };
        let (urgent, events, positions, late_results, under_way, last_sent) = Default::default();
        Self { urgent, events, positions, late_results, under_way, doubt: None, last_sent, stats }
    }

    pub fn is_failing(&self) -> bool {
        self.stats.health == Health::Failing
    }

    pub fn is_empty(&self) -> bool {
        self.under_way.is_none() && self.backlog() == 0
    }

    pub fn is_overfull(&self) -> bool {
        self.urgent.len() >= MOST_WAITING
    }

    /// Whether it has no position and no player's event left.
    pub fn has_stored_players(&self) -> bool {
        let mut under_way = self.under_way.iter().flat_map(|(batch, _)| &**batch);
        self.events.is_empty()
            && self.positions.is_empty()
            && !under_way.any(|(_, write)| {
                matches!(write, Write::Position(..) | Write::Event(..) | Write::Undelivered(..))
            })
    }

    pub fn start_afresh(&mut self) {
        self.stats.health = Health::Sound;
    }

    fn backlog(&self) -> usize {
        self.urgent.len() + self.events.len() + self.positions.len() + self.late_results.len()
    }

    fn send(&mut self, now: Time, batch: Batch, thens: Vec<Option<Then>>) -> Batch {
        (self.under_way, self.doubt, self.last_sent) = (Some((batch.clone(), thens)), None, now);
        batch
    }

    /// Takes what follows each urgent write that waits, to be told of a failure. Rooms are not tried again.
    fn fail_urgent(&mut self) -> Vec<Option<Then>> {
        let thens = self.urgent.iter_mut().map(|(_, then)| then.take()).collect();
        self.urgent.retain(|((_, write), _)| !matches!(write, Write::Room(..) | Write::Nothing));
        thens
    }

    fn set_health(&mut self, health: Health, why: &str) {
        match (std::mem::replace(&mut self.stats.health, health) != health).then_some(health) {
            None => {}
            Some(Health::Sound) => tracing::info!("the store is sound again"),
            Some(Health::ShortOfSpace) => {
                tracing::error!("the data disk is nearly full; new rooms are refused")
            }
            Some(Health::Failing) => {
                tracing::error!(
                    error = why,
                    "the store is failing; results wait in memory, and new rooms are refused"
                )
            }
        }
    }
}

impl World {
    /// The next batch, if one is due. It is to be answered with [`FromStore::Committed`].
    pub fn take_batch(&mut self, now: Time) -> Option<Batch> {
        let is_ousted = self.is_ousted();
        if is_ousted {
            self.discard_writes();
        }
        let have_rooms_ended = is_ousted && self.rooms_that_can_end() == 0;
        let (at, journal) = (self.since_1970, &mut self.journal);
        let (waited, health) = (now - journal.last_sent, journal.stats.health);
        if let Some((batch, _)) = &journal.under_way {
            if journal.doubt == Some(Doubt::ToAskAgain) && waited >= RETRY {
                (journal.doubt, journal.last_sent) = (is_ousted.then_some(Doubt::LastTry), now);
                return Some(batch.clone());
            }
            if waited >= HUNG {
                journal.set_health(Health::Failing, "a write has taken over 5 s");
            }
            return None;
        }
        if is_ousted {
            // Late results wait for their rooms to end, so that their replays are whole.
            if journal.late_results.is_empty() || !have_rooms_ended || waited < RETRY {
                return None;
            }
            let batch =
                journal.late_results.drain(..journal.late_results.len().min(BATCH)).collect();
            return Some(journal.send(now, batch, Vec::new()));
        }
        // Players' events and positions never take the space that a result may need.
        let are_rooms_done = self.drain.is_some() && self.rooms.count() == 0;
        let routine = match health {
            Health::Sound => BATCH,
            _ if !journal.urgent.is_empty() => 0,
            Health::ShortOfSpace if !are_rooms_done => 0,
            _ => BATCH,
        };
        let pause = match journal.events.len().max(journal.positions.len()).min(routine) {
            _ if health == Health::Failing => RETRY,
            _ if !journal.urgent.is_empty() => Duration::ZERO,
            BATCH => Duration::ZERO,
            0 if health == Health::Sound => IDLE,
            0 => RETRY,
            _ => GATHER,
        };
        if waited < pause {
            return None;
        }
        let (mut batch, thens): (Vec<_>, _) =
            journal.urgent.drain(..journal.urgent.len().min(BATCH)).unzip();
        let positions = std::iter::from_fn(|| journal.positions.pop_first()).take(routine);
        batch.extend(positions.map(|(identity, spot)| (at, Write::Position(identity, spot))));
        batch.extend(journal.events.drain(..journal.events.len().min(routine)));
        Some(journal.send(now, batch.into(), thens))
    }

    pub fn hear_store(&mut self, now: Time, answer: FromStore) {
        let receipt = match answer {
            FromStore::Recalled(asked, answer) => return self.recalled(now, asked, answer),
            FromStore::InDoubt(why) => return self.hear_doubt(&why),
            FromStore::Committed(receipt) => receipt,
        };
        let journal = &mut self.journal;
        let (batch, mut thens) =
            journal.under_way.take().expect("only a batch under way is answered");
        journal.stats.commit_time.record(now - journal.last_sent);
        let outcomes = match receipt {
            Ok(Receipt { outcomes, is_short_of_space, bars }) => {
                journal.set_health(
                    if is_short_of_space { Health::ShortOfSpace } else { Health::Sound },
                    "",
                );
                bars.into_iter().for_each(|(identity, left)| self.learn_bar(now, identity, left));
                outcomes
            }
            Err(why) => {
                journal.set_health(Health::Failing, &why);
                for (at, write) in batch.iter().rev().cloned() {
                    match write {
                        Write::Position(identity, spot) => {
                            _ = journal.positions.entry(identity).or_insert(spot)
                        }
                        Write::Event(..) | Write::Undelivered(..) => {
                            journal.events.push_front((at, write))
                        }
                        Write::LateResult(..) => journal.late_results.push_front((at, write)),
                        _ => journal.urgent.push_front(((at, write), None)),
                    }
                }
                thens.extend(journal.fail_urgent());
                vec![Outcome::Failed(why); thens.len()]
            }
        };
        for (then, outcome) in thens.into_iter().zip(outcomes) {
            then.into_iter().for_each(|then| then(self, outcome.clone()));
        }
    }

    /// Nobody who waits for the batch under way is told that it failed. What waits behind it has not been sent.
    fn hear_doubt(&mut self, why: &str) {
        self.journal.set_health(Health::Failing, why);
        for then in self.journal.fail_urgent().into_iter().flatten() {
            then(self, Outcome::Failed(why.into()));
        }
        if self.journal.doubt.replace(Doubt::ToAskAgain) == Some(Doubt::LastTry) {
            let (batch, thens) =
                self.journal.under_way.take().expect("only a batch under way is answered");
            self.journal.late_results.extend(batch.iter().cloned().filter_map(late_result));
            for then in thens.into_iter().flatten() {
                then(self, Outcome::InDoubt(why.into()));
            }
        }
    }

    /// Tells `stored` when all that is urgent so far is in the store.
    pub fn when_stored(&mut self, stored: impl FnOnce(Result<(), String>) + Send + 'static) {
        self.store_then(Write::Nothing, |_, outcome| stored(outcome.stored()));
    }

    pub fn store_stats(&self) -> StoreStats {
        StoreStats { backlog: self.journal.backlog(), ..self.journal.stats.clone() }
    }

    /// The writes that are under way or urgent, for a server that has to stop without them.
    pub fn unstored(&self) -> impl Iterator<Item = &Write> {
        let Journal { under_way, urgent, late_results, .. } = &self.journal;
        under_way
            .iter()
            .flat_map(|(batch, _)| &**batch)
            .chain(urgent.iter().map(|it| &it.0))
            .chain(late_results)
            .map(|(_, write)| write)
    }

    /// The store would refuse them, but for the results, which it takes as late ones.
    fn discard_writes(&mut self) {
        let Journal { events, positions, stats, .. } = &mut self.journal;
        stats.dropped += (std::mem::take(events).len() + std::mem::take(positions).len()) as u64;
        while let Some((write, then)) = self.journal.urgent.pop_front() {
            self.journal.late_results.extend(late_result(write));
            then.into_iter().for_each(|then| {
                then(self, Outcome::Failed("this host's lease has been taken".into()))
            });
        }
    }

    pub(super) fn store(&mut self, write: Write) {
        let journal = &mut self.journal;
        match write {
            // To make a logout after a crash, the store needs the other events too, even those that it does not keep.
            Write::Event(kind, ..)
                if !self.events.contains(&kind)
                    && !self.events.contains(&EventKind::PlayerLogout) => {}
            Write::Undelivered(..) if !self.events.contains(&EventKind::MessageUndelivered) => {}
            Write::Event(..) | Write::Undelivered(..) if journal.events.len() >= MOST_WAITING => {
                journal.stats.dropped += 1
            }
            Write::Event(..) | Write::Undelivered(..) => {
                journal.events.push_back((self.since_1970, write))
            }
            Write::Position(identity, _)
                if journal.positions.len() >= MOST_WAITING
                    && !journal.positions.contains_key(&identity) =>
            {
                journal.stats.dropped += 1
            }
            Write::Position(identity, spot) => _ = journal.positions.insert(identity, spot),
            _ => journal.urgent.push_back(((self.since_1970, write), None)),
        }
    }

    /// `then` is called once: when the write is stored, or when that first fails.
    pub(super) fn store_then(
        &mut self,
        write: Write,
        then: impl FnOnce(&mut World, Outcome) + Send + 'static,
    ) {
        self.journal.urgent.push_back(((self.since_1970, write), Some(Box::new(then))));
    }
}

/// What is kept of a write once the lease has been taken. A room that was only stopped has no more to tell than `crashed`.
fn late_result((at, write): (Duration, Write)) -> Option<(Duration, Write)> {
    match write {
        Write::Result(id, result, seats) | Write::LateResult(id, result, seats)
            if result.end.reason() != EndReason::Shutdown =>
        {
            Some((at, Write::LateResult(id, result, seats)))
        }
        _ => None,
    }
}
