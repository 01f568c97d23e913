//! The entries of one queue that have the same values, and the search among them for a match.
//!
//! A match's ratings lie within its narrowest window. So a search is made for one entry, among those
//! whose windows are at least as wide, and it looks only at a few neighbours by rating and at the
//! oldest entries. Its cost does not grow with the pool.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::{EntryId, Time};

use super::packing::{Packer, Shape};
use super::sides::{Sides, players};
use crate::config::QueueSettings;

/// How many entries that will not do a scan passes over, before it gives up.
const PASSED_OVER: usize = 32;

/// When an entry began to wait, which may be before this process did.
#[derive(Clone, Copy, Debug)]
pub struct Since {
    pub known_at: Time,
    pub waited_before: Duration,
}

impl Since {
    pub fn waited(self, now: Time) -> Duration {
        now - self.known_at + self.waited_before
    }

    /// When the entry has waited for so long.
    pub fn after(self, waited: Duration) -> Time {
        self.known_at + waited.saturating_sub(self.waited_before)
    }
}

/// All that matching needs to know of an entry. A lower id is an older entry.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub id: EntryId,
    /// How many players it has.
    pub size: usize,
    /// In thousandths.
    pub rating: i64,
    pub since: Since,
}

/// The entries of one size.
#[derive(Default)]
struct Group {
    by_rating: BTreeMap<(i64, EntryId), Since>,
    by_age: BTreeMap<EntryId, (i64, Since)>,
}

#[derive(Default)]
pub struct Pool {
    by_size: BTreeMap<usize, Group>,
}

impl Pool {
    pub fn insert(&mut self, Candidate { id, size, rating, since }: Candidate) {
        let group = self.by_size.entry(size).or_default();
        group.by_rating.insert((rating, id), since);
        group.by_age.insert(id, (rating, since));
    }

    pub fn remove(&mut self, Candidate { id, size, rating, .. }: Candidate) {
        let group = self.by_size.get_mut(&size).expect("the entry is in this pool");
        group.by_rating.remove(&(rating, id));
        group.by_age.remove(&id);
        if group.by_age.is_empty() {
            self.by_size.remove(&size);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_size.is_empty()
    }

    /// Of the entries within `reach` of a rating that are `wanted`, returns enough of each size to
    /// fill so many `seats`: the nearest above, the nearest below, and the oldest.
    pub fn near(
        &self,
        (centre, reach): (i64, i64),
        seats: usize,
        wanted: impl Fn(&Candidate) -> bool,
    ) -> Vec<Candidate> {
        let mut found = Vec::new();
        for (&size, Group { by_rating, by_age }) in &self.by_size {
            let enough = seats / size;
            let mut scan = |entries: &mut dyn Iterator<Item = (EntryId, i64, Since)>| {
                let (before, mut entries) = (found.len(), entries.peekable());
                let seen = entries.by_ref().take(enough + PASSED_OVER);
                let seen = seen.map(|(id, rating, since)| Candidate { id, size, rating, since });
                let fits = |other: &Candidate| (other.rating - centre).abs() <= reach;
                found.extend(seen.filter(|other| fits(other) && wanted(other)).take(enough));
                entries.peek().is_some() || found.len() - before == enough
            };
            let flat = |(&(rating, id), &since): (&(i64, EntryId), &Since)| (id, rating, since);
            let (first, last) = (EntryId(0), EntryId(u64::MAX));
            let below = by_rating.range((centre - reach, first)..(centre, first));
            let above = by_rating.range((centre, first)..=(centre + reach, last));
            if scan(&mut below.rev().map(flat)) | scan(&mut above.map(flat)) {
                scan(&mut by_age.iter().map(|(&id, &(rating, since))| (id, rating, since)));
            }
        }
        found.sort_unstable_by_key(|entry| (entry.rating, entry.id));
        found.dedup_by_key(|entry| entry.id);
        found
    }

    /// Finds the largest match that has `entry`, in which no window is narrower than that entry's.
    /// Of several it takes the one with the oldest entries.
    pub fn find(&self, now: Time, queue: &QueueSettings, entry: Candidate) -> Option<Sides> {
        let window = |entry: &Candidate| queue.window(entry.since.waited(now));
        let width = window(&entry);
        let is_partner = |other: &Candidate| other.id != entry.id && window(other) >= width;
        let near = self.near((entry.rating, width), queue.seats(), is_partner);
        let is_overdue = |entry: &Candidate| {
            queue.smaller_after().is_some_and(|after| entry.since.waited(now) >= after)
        };
        let may_be_smaller = is_overdue(&entry) || near.iter().any(is_overdue);
        let mut packer = Packer::new();
        shapes(queue, may_be_smaller, players(&near) + entry.size).into_iter().find_map(|shape| {
            let is_due = |sides: &Sides| {
                shape.players() == queue.seats() || sides.iter().flatten().any(is_overdue)
            };
            packer.can_fill(shape, entry, &near).then_some(())?;
            let spans = spans(&near, entry.rating, width);
            let spans = spans.filter(|span| players(span) + entry.size >= shape.players());
            let matches = spans.filter_map(|span| {
                let mut oldest_first = span.to_vec();
                oldest_first.sort_unstable_by_key(|other| other.id);
                packer.fill(shape, entry, &oldest_first).filter(is_due)
            });
            matches.min_by_key(ages)
        })
    }
}

/// The shapes of a queue's matches that take at most so many players, the largest first.
fn shapes(queue: &QueueSettings, may_be_smaller: bool, players: usize) -> Vec<Shape> {
    let (least_sides, least_size) = match may_be_smaller {
        true => (queue.min_sides(), queue.min_side_size()),
        false => (queue.sides, queue.side_size),
    };
    let all = (least_sides..=queue.sides).flat_map(|sides| {
        (least_size..=queue.side_size)
            .map(move |size| Shape { sides: sides as usize, side_size: size as usize })
    });
    let mut shapes = Vec::from_iter(all.filter(|shape| shape.players() <= players));
    shapes.sort_by_key(|shape| Reverse((shape.players(), shape.sides)));
    shapes
}

/// The longest runs of entries, which are sorted by rating, that fit into `width` with `centre`.
fn spans(sorted: &[Candidate], centre: i64, width: i64) -> impl Iterator<Item = &[Candidate]> {
    let (below, mut last_end) = (sorted.partition_point(|entry| entry.rating < centre), None);
    (0..=below).filter_map(move |start| {
        let lowest = if start < below { sorted[start].rating } else { centre };
        let end = sorted.partition_point(|entry| entry.rating <= lowest + width);
        (last_end.replace(end) != Some(end)).then(|| &sorted[start..end])
    })
}

fn ages(sides: &Sides) -> Vec<EntryId> {
    let mut ids = Vec::from_iter(sides.iter().flatten().map(|entry| entry.id));
    ids.sort_unstable();
    ids
}
