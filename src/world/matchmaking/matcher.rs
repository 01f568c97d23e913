//! The entries that wait in all queues, and which of them is to be tried next.
//!
//! A match can become possible only when an entry comes, its window widens, or it has waited long
//! enough for a smaller match. An entry is tried at just those moments, so no pass over all of them
//! is ever made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::{EntryId, Time};

use super::pool::{Candidate, Pool};
use super::sides::{self, Sides};
use crate::config::{QueueSettings, TEAM_SIZE};
use crate::world::command::Values;

/// Once a team has waited this long, smaller entries wait this long for a match with it before they
/// take an empty seat. Otherwise backfill could take every player whom the team needs.
const YIELD: Duration = Duration::from_secs(10);

/// A queue or a room type, with values. Entries meet only within one bucket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bucket {
    pub name: String,
    pub values: Values,
}

pub type Queues = BTreeMap<String, Arc<QueueSettings>>;

struct Waiting {
    candidate: Candidate,
    bucket: Arc<Bucket>,
    timer: Option<Time>,
    /// The entry may make a match possible for younger ones, which have been tried without it.
    wakes_others: bool,
}

#[derive(Default)]
pub struct Matcher {
    pools: AHashMap<Arc<Bucket>, Pool>,
    waiting: AHashMap<EntryId, Waiting>,
    timers: BTreeSet<(Time, EntryId)>,
    /// The entries to try, oldest first.
    ready: BTreeSet<EntryId>,
}

impl Matcher {
    /// An entry that `returns` has waited before, and younger ones may have come meanwhile.
    pub fn insert(&mut self, bucket: Bucket, candidate: Candidate, returns: bool) {
        let known = self.pools.get_key_value(&bucket).map(|(known, _)| known.clone());
        let bucket = known.unwrap_or_else(|| Arc::new(bucket));
        self.pools.entry(bucket.clone()).or_default().insert(candidate);
        let waiting = Waiting { candidate, bucket, timer: None, wakes_others: returns };
        self.waiting.insert(candidate.id, waiting);
        self.ready.insert(candidate.id);
    }

    pub fn remove(&mut self, id: EntryId) {
        let Some(Waiting { candidate, bucket, timer, .. }) = self.waiting.remove(&id) else {
            return;
        };
        timer.map(|due| self.timers.remove(&(due, id)));
        self.ready.remove(&id);
        let pool = self.pools.get_mut(&bucket).expect("a waiting entry has a pool");
        pool.remove(candidate);
        if pool.is_empty() {
            self.pools.remove(&bucket);
        }
    }

    /// Has all entries tried again, since the queues' settings have changed.
    pub fn wake_all(&mut self) {
        self.ready.extend(self.waiting.keys());
    }

    /// Has the entries tried again that may fit so many `seats` in a room of this rating.
    pub fn wake_near(&mut self, bucket: &Bucket, rating: i64, seats: usize) {
        let near =
            self.pools.get(bucket).map(|pool| pool.near((rating, i64::MAX / 2), seats, |_| true));
        self.ready.extend(near.into_iter().flatten().map(|entry| entry.id));
    }

    /// When an entry is next to be tried.
    pub fn due(&self) -> Option<Time> {
        if self.ready.is_empty() {
            self.timers.first().map(|&(due, _)| due)
        } else {
            Some(Time::ZERO)
        }
    }

    /// Returns the oldest entry that is to be tried now. It goes on waiting unless it is removed.
    pub fn poll(&mut self, now: Time, queues: &Queues) -> Option<(Arc<Bucket>, Candidate)> {
        while let Some(&(_, id)) = self.timers.first().filter(|&&(due, _)| due <= now) {
            self.timers.pop_first();
            self.ready.insert(id);
        }
        let id = self.ready.pop_first()?;
        let waiting = self.waiting.get_mut(&id).expect("only a waiting entry is ready");
        let (candidate, queue) = (waiting.candidate, &queues[&waiting.bucket.name]);
        let (since, waited) = (candidate.since, candidate.since.waited(now));

        let next_second = Duration::from_secs(waited.as_secs() + 1);
        let widens = (queue.window(next_second) > queue.window(waited)).then_some(next_second);
        let turns_overdue = queue.smaller_after().filter(|&after| after > waited);
        let may_backfill = Some(YIELD).filter(|&after| queue.backfill && after > waited);
        let timer = [widens, turns_overdue, may_backfill]
            .into_iter()
            .flatten()
            .min()
            .map(|waited| since.after(waited));
        let last_timer = std::mem::replace(&mut waiting.timer, timer);
        last_timer.map(|due| self.timers.remove(&(due, id)));
        self.timers.extend(timer.map(|due| (due, id)));

        let is_overdue = turns_overdue.is_none() && queue.smaller_after().is_some();
        let overdue_at = queue.smaller_after().map(|after| since.after(after));
        let has_turned_overdue = is_overdue && last_timer.is_some() && last_timer <= overdue_at;
        let bucket = waiting.bucket.clone();
        if std::mem::take(&mut waiting.wakes_others) || has_turned_overdue {
            let younger = self.younger(now, (&bucket, queue), candidate);
            self.ready.extend(younger.iter().map(|other| other.id));
        }
        Some((bucket, candidate))
    }

    /// Whether an entry is to leave empty seats alone for now, since an older team needs it.
    pub fn is_needed(&self, now: Time, bucket: &Bucket, (entry, reach): (Candidate, i64)) -> bool {
        let is_starving =
            |other: &Candidate| other.size > entry.size && other.since.waited(now) >= YIELD;
        entry.since.waited(now) < YIELD
            && !self.pools[bucket].near((entry.rating, reach), TEAM_SIZE, is_starving).is_empty()
    }

    /// Makes a match for an entry that [`poll`](Self::poll) has returned. Its entries stop waiting.
    pub fn take_match(
        &mut self,
        now: Time,
        (bucket, queue): (&Bucket, &QueueSettings),
        entry: Candidate,
    ) -> Option<Sides> {
        let pool = &self.pools[bucket];
        let mut best = pool.find(now, queue, entry)?;
        let size = |sides: &Sides| sides.iter().map(|side| sides::players(side)).sum::<usize>();
        // A smaller match is made only if no younger entry, with its narrower window, has a larger.
        if size(&best) < queue.seats() {
            for younger in self.younger(now, (bucket, queue), entry) {
                let larger = pool.find(now, queue, younger).filter(|own| size(own) > size(&best));
                best = larger.unwrap_or(best);
            }
        }
        self.ready.insert(entry.id);
        best.iter().flatten().for_each(|member| self.remove(member.id));
        sides::spread(&mut best);
        sides::balance(&mut best);
        Some(best)
    }

    /// The neighbours of an entry that it fits, but whose windows are narrower than its own.
    fn younger(
        &self,
        now: Time,
        (bucket, queue): (&Bucket, &QueueSettings),
        entry: Candidate,
    ) -> Vec<Candidate> {
        let window = |entry: &Candidate| queue.window(entry.since.waited(now));
        let fits = |other: &Candidate| {
            ((other.rating - entry.rating).abs()..window(&entry)).contains(&window(other))
        };
        self.pools[bucket].near((entry.rating, window(&entry)), queue.seats(), fits)
    }
}
