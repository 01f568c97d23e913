//! The entry of each player who is logged in here, and what its client is told of it.
//!
//! All of it is read from the store. So a client hears only what is stored, whichever host has the
//! matchmaker and whoever has made the entry.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{EntryId, Time};

use super::renewals::Renewals;
use crate::base::timing::Timers;
use crate::messages::{CallId, Identity, PlayerOrder};
use crate::world::calls::CallResult;
use crate::world::command::{Entered, EntryState, Goal, QueueStatus, Renewed, StoredEntry};
use crate::world::context::Context;
use crate::world::directory::{Searches, Sessions};
use crate::world::journal::MatchRead;

/// How often a client hears of its wait, and its entry is renewed.
const PERIOD: Duration = Duration::from_secs(5);
/// A read that has failed is made again after this long.
const RETRY: Duration = Duration::from_millis(500);
/// This is longer than a client takes to reach another host.
const RECENT: Duration = Duration::from_secs(30);

/// Which entry that is new to this host a player is told of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tell {
    Open,
    /// Also one that has just ended, since the player has come from another host or this host has
    /// missed the news.
    Recent,
    Any,
}

struct Watched {
    id: EntryId,
    /// This is `None` from when the matchmaker has taken a client's entry until it has been read.
    stored: Option<Box<StoredEntry>>,
    is_teams: bool,
    timer: Time,
}

impl Watched {
    fn is_open(&self) -> bool {
        self.stored.as_ref().is_none_or(|stored| !stored.state.has_ended())
    }
}

#[derive(Default)]
pub struct Entries {
    watched: AHashMap<Identity, Watched>,
    /// The players whose entries are to be read, in the order in which that came up.
    stale: AHashMap<Identity, Tell>,
    unread: VecDeque<Identity>,
    being_read: BTreeMap<Identity, Tell>,
    reads_from: Time,
    timers: Timers<Identity>,
    renewals: Renewals,
    queues: BTreeMap<String, QueueStatus>,
}

impl Entries {
    pub fn id_of(&self, player: Identity) -> Option<EntryId> {
        self.watched.get(&player).map(|watched| watched.id)
    }

    /// A player's latest entry, and the match that the player has been asked to accept, or else 0.
    pub fn of(&self, player: Identity) -> Result<(EntryId, u64), Refusal> {
        let missing = || Refusal::new(Reason::NotFound, "the player has no entry");
        let watched = self.watched.get(&player).ok_or_else(missing)?;
        match watched.stored.as_ref().map(|stored| &stored.state) {
            Some(&EntryState::Accepting { proposal, .. }) => Ok((watched.id, proposal)),
            _ => Ok((watched.id, 0)),
        }
    }

    /// Whether this host knows how things stand with a player's entry.
    pub fn is_settled(&self, player: Identity) -> bool {
        !self.stale.contains_key(&player)
            && !self.being_read.contains_key(&player)
            && self.id_of(player).is_none_or(|id| !self.renewals.is_withdrawing(id))
    }

    pub fn has_ended_unmatched(&self, player: Identity) -> bool {
        let stored = self.watched.get(&player).and_then(|watched| watched.stored.as_ref());
        stored.is_some_and(|stored| stored.state.has_ended_unmatched())
    }

    /// Whether a search has made its entry already, in a try whose answer was lost.
    pub fn has_made(
        &self,
        player: Identity,
        (request, goal): (u32, &Goal),
        sent: Searches,
    ) -> bool {
        let may_be_its = |id| request <= sent.last && sent.earlier_entry != Some(id);
        let watched = self.watched.get(&player).filter(|watched| may_be_its(watched.id));
        watched.and_then(|watched| watched.stored.as_deref()).is_some_and(
            |StoredEntry { entry, .. }| {
                (entry.request, &entry.goal, entry.players[0].identity)
                    == (Some(request), goal, player)
            },
        )
    }

    pub fn mark_stale(&mut self, player: Identity, tell: Tell) {
        let earlier = self.stale.get(&player).copied();
        self.stale.insert(player, earlier.map_or(tell, |earlier| earlier.max(tell)));
        self.unread.extend(earlier.is_none().then_some(player));
    }

    /// The matchmaker has taken a search of these players.
    pub fn handle_entered(
        &mut self,
        players: &[Identity],
        Entered { id, queue }: Entered,
        is_wanted: bool,
    ) {
        self.queues.extend(queue.map(|queue| (queue.name.clone(), queue)));
        for &player in players {
            if self.id_of(player) != Some(id) {
                let (is_teams, timer) = (players.len() > 1, Time::ZERO);
                self.watched.insert(player, Watched { id, stored: None, is_teams, timer });
                self.mark_stale(player, Tell::Any);
            }
        }
        if !is_wanted {
            self.renewals.withdraw(id);
        }
    }

    pub fn forget(&mut self, player: Identity, withdraws: bool) {
        if let Some(watched) =
            self.watched.remove(&player).filter(|watched| withdraws && watched.is_open())
        {
            self.renewals.withdraw(watched.id);
        }
    }

    pub fn withdraw_team_of(&mut self, player: Identity) {
        if let Some(watched) =
            self.watched.get(&player).filter(|watched| watched.is_teams && watched.is_open())
        {
            self.renewals.withdraw(watched.id);
        }
    }

    pub fn renew_all(&mut self) {
        let open = self.watched.values().filter(|watched| watched.is_open());
        open.for_each(|watched| self.renewals.renew(watched.id));
    }

    pub fn poll_read(&mut self, now: Time) -> Option<MatchRead> {
        if !self.being_read.is_empty() || self.unread.is_empty() || now < self.reads_from {
            return None;
        }
        let next = self.unread.drain(..self.unread.len().min(MatchRead::PAGE));
        self.being_read = next.filter_map(|player| self.stale.remove_entry(&player)).collect();
        Some(MatchRead::EntriesOf(self.being_read.keys().copied().collect()))
    }

    /// `latest` is `None` if the read has failed. Returns the players whose entries were read.
    pub fn handle_read(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        latest: Option<BTreeMap<Identity, StoredEntry>>,
    ) -> Vec<Identity> {
        let mut asked = std::mem::take(&mut self.being_read);
        asked.retain(|&player, _| sessions.contains(player));
        let Some(mut latest) = latest else {
            self.reads_from = cx.now + RETRY;
            asked.into_iter().for_each(|(player, tell)| self.mark_stale(player, tell));
            return Vec::new();
        };
        for (&player, &tell) in &asked {
            let (stored, known) = (latest.remove(&player), self.id_of(player));
            match stored {
                // The matchmaker's reply has overtaken this read.
                _ if known.is_some_and(|id| {
                    stored.as_ref().is_none_or(|stored| stored.entry.id != id)
                }) && self.stale.contains_key(&player) => {}
                Some(stored) => self.learn(cx, sessions, (player, tell), stored),
                None => self.lose(cx, sessions, player),
            }
        }
        asked.into_keys().collect()
    }

    pub fn handle_reply(&mut self, now: Time, call: CallId, reply: CallResult) {
        let Some(Renewed { ended, queues }) = self.renewals.handle_reply(now, call, reply) else {
            return;
        };
        self.queues = queues.into_iter().map(|queue| (queue.name.clone(), queue)).collect();
        let ended = BTreeSet::from_iter(ended);
        // Most have been read by now. The others are read again, in case their news was lost.
        let unheard = self.watched.iter().take(if ended.is_empty() { 0 } else { usize::MAX });
        let unheard =
            unheard.filter(|(_, watched)| watched.is_open() && ended.contains(&watched.id));
        for player in BTreeSet::from_iter(unheard.map(|(&player, _)| player)) {
            self.mark_stale(player, Tell::Open);
        }
    }

    pub fn due(&self) -> Option<Time> {
        self.renewals.due()
    }

    pub fn handle_timeout(&mut self, cx: &mut Context, sessions: &mut Sessions) {
        while let Some((due, player)) = self.timers.take_due(cx.now) {
            if let Some(watched) =
                self.watched.get(&player).filter(|own| own.timer == due && own.is_open())
            {
                self.renewals.renew(watched.id);
                self.set_timer(cx.now, player);
                self.tell(cx, sessions, player);
            }
        }
        self.renewals.flush(cx);
    }

    fn learn(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        (player, tell): (Identity, Tell),
        mut stored: StoredEntry,
    ) {
        // To a client, an entry that is being seated still waits.
        if let EntryState::Seating { .. } = stored.state {
            stored.state = EntryState::Waiting(None);
        }
        let (id, is_open) = (stored.entry.id, !stored.state.has_ended());
        if self.id_of(player) != Some(id) {
            let is_recent = |at| cx.since_1970 < Duration::from_millis(at) + RECENT;
            if !(is_open
                || tell == Tell::Any
                || tell == Tell::Recent && stored.ended_at.is_some_and(is_recent))
            {
                return;
            }
            let is_teams = stored.entry.players.len() > 1;
            self.watched.insert(player, Watched { id, stored: None, is_teams, timer: Time::ZERO });
            if is_open {
                self.renewals.renew(id);
            }
        }
        let watched = self.watched.get_mut(&player).expect("it is watched");
        let before = watched.stored.replace(stored.into()).map(|before| before.state);
        if before.as_ref() != watched.stored.as_ref().map(|now| &now.state) {
            self.tell(cx, sessions, player);
        }
        if before.is_none() && is_open {
            self.set_timer(cx.now, player);
        }
    }

    /// A database that has gone back in time may no longer have an entry.
    fn lose(&mut self, cx: &mut Context, sessions: &mut Sessions, player: Identity) {
        let open = self.watched.get_mut(&player).filter(|watched| watched.is_open());
        if let Some(stored) = open.and_then(|watched| watched.stored.as_mut()) {
            stored.state =
                EntryState::Expired(Refusal::new(Reason::Gone, "the store has lost the entry"));
            self.tell(cx, sessions, player);
        }
    }

    fn set_timer(&mut self, now: Time, player: Identity) {
        self.watched.get_mut(&player).expect("it is watched").timer = now + PERIOD;
        self.timers.set(now + PERIOD, player);
    }

    fn tell(&self, cx: &mut Context, sessions: &mut Sessions, player: Identity) {
        if let Some(stored) = &self.watched[&player].stored {
            let queue = stored.entry.queue().and_then(|name| self.queues.get(name));
            let order = PlayerOrder::Entry(notice(stored, queue, cx.since_1970).into());
            sessions.send(&mut cx.shards, player, order);
        }
    }
}

fn notice(stored: &StoredEntry, queue: Option<&QueueStatus>, since_1970: Duration) -> wire::Entry {
    let StoredEntry { entry, state, ended_at } = stored;
    let millis = |span: Duration| span.as_millis().min(u32::MAX.into()) as u32;
    // Every host has to tell of an end in the same bytes, by which a client knows a repeat.
    let queue = queue.filter(|_| !state.has_ended());
    let mut notice = wire::Entry {
        id: entry.id.0,
        queue: entry.queue().unwrap_or_default().into(),
        waited_ms: millis(entry.age(ended_at.map_or(since_1970, Duration::from_millis))),
        players_waiting: queue.map_or(0, |queue| queue.players as u32),
        typical_wait_ms: queue
            .and_then(|queue| queue.typical_wait)
            .map_or(0, |wait| millis(wait).max(1)),
        why: state.why().cloned(),
        ..Default::default()
    };
    notice.set_state(state.as_told());
    match *state {
        EntryState::Accepting { proposal, until } => {
            let left = Duration::from_millis(until).saturating_sub(since_1970);
            (notice.proposal, notice.accept_within_ms) = (proposal, millis(left));
        }
        EntryState::Matched { room, code } => {
            (notice.room, notice.code) =
                (room.0, code.map(|code| code.to_string()).unwrap_or_default());
        }
        _ => {}
    }
    notice
}
