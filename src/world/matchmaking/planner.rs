//! Decides where waiting entries go: into a room that is open, or together into a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{EntryId, RoomId, Time};

use super::entries::{Entries, OpenEntry};
use super::listings::{Listings, Vacancy};
use super::matcher::{Bucket, Matcher};
use super::{Settings, request};
use crate::config::{Rating, RoomSettings};
use crate::world::command::{Access, Code, CommandError, Entry, Goal, Listing};
use crate::world::context::Context;

/// So many waiting entries are looked at to fill one new room.
const LOOKED_AT: usize = 256;

/// An entry, and its side.
pub type Member = (Arc<Entry>, u32);

pub enum Plan {
    Join(RoomId, Member),
    /// A room of this type. Its listing has no occupants yet.
    Open(String, Vec<Member>, Option<Listing>),
    Refuse(EntryId, Refusal),
    /// An entry was tried, and goes on waiting.
    Wait,
}

/// What a plan is made from.
pub struct View<'a> {
    pub entries: &'a Entries,
    pub listings: &'a mut Listings,
    pub settings: &'a Settings,
}

#[derive(Default)]
pub struct Planner {
    pub matcher: Matcher,
    /// The entries that name their room, or ask for a new one.
    direct: BTreeSet<EntryId>,
    drop_ins: BTreeMap<Bucket, BTreeSet<EntryId>>,
    /// The buckets of drop-in entries in which something has changed.
    changed: BTreeSet<Bucket>,
    /// How many public and private rooms are being opened, by type.
    opening: BTreeMap<String, usize>,
    /// The same for the public rooms that will have space, by bucket.
    opening_with_space: BTreeMap<Bucket, usize>,
}

impl Planner {
    pub fn insert(&mut self, open: &OpenEntry, returns: bool) {
        let entry = &open.entry;
        match &entry.goal {
            Goal::Queue(name) => {
                self.matcher.insert(bucket(name, entry), open.candidate(), returns)
            }
            Goal::DropIn(name) => {
                self.drop_ins.entry(bucket(name, entry)).or_default().insert(entry.id);
                self.changed.insert(bucket(name, entry));
            }
            _ => _ = self.direct.insert(entry.id),
        }
    }

    pub fn remove(&mut self, entry: &Entry) {
        match &entry.goal {
            Goal::Queue(_) => self.matcher.remove(entry.id),
            Goal::DropIn(name) => {
                let bucket = bucket(name, entry);
                self.drop_ins.get_mut(&bucket).map(|waiting| waiting.remove(&entry.id));
                if self.drop_ins.get(&bucket).is_some_and(BTreeSet::is_empty) {
                    self.drop_ins.remove(&bucket);
                }
                self.changed.insert(bucket);
            }
            _ => _ = self.direct.remove(&entry.id),
        }
    }

    /// Counts a room in as it is asked for, and with a `change` of -1 counts it out again.
    pub fn count_opening(&mut self, listing: &Listing, change: isize) {
        fn add<K: Ord + Clone>(counts: &mut BTreeMap<K, usize>, key: &K, change: isize) {
            let count = counts.remove(key).unwrap_or_default().saturating_add_signed(change);
            counts.extend((count > 0).then(|| (key.clone(), count)));
        }
        let bucket = Bucket { name: listing.room_type.clone(), values: listing.values.clone() };
        if !matches!(listing.access, Access::Backfill { .. }) {
            add(&mut self.opening, &bucket.name, change);
        }
        if listing.access == Access::Public && listing.occupants.len() < listing.seats as usize {
            add(&mut self.opening_with_space, &bucket, change);
            self.changed.insert(bucket);
        }
    }

    pub fn handle_vacancy(&mut self, Vacancy { bucket, rating, seats }: Vacancy) {
        match rating {
            Some(rating) => self.matcher.wake_near(&bucket, rating, seats),
            None if self.drop_ins.contains_key(&bucket) => _ = self.changed.insert(bucket),
            None => {}
        }
    }

    /// Until `rests_until`, only the entries that go into no other room are tried.
    pub fn due(&self, rests_until: Time) -> Option<Time> {
        match (self.direct.is_empty(), self.changed.is_empty()) {
            (false, _) => Some(Time::ZERO),
            (_, false) => Some(rests_until),
            _ => self.matcher.due().map(|due| due.max(rests_until)),
        }
    }

    /// Returns `None` if no entry is to be tried now. The caller removes the entries of the plan.
    pub fn poll(&mut self, cx: &mut Context, view: View<'_>, rests_until: Time) -> Option<Plan> {
        let (id, plan) = if let Some(&id) = self.direct.first() {
            (id, self.plan_direct(cx, view, id))
        } else if cx.now < rests_until {
            return None;
        } else if let Some(bucket) = self.changed.pop_first() {
            let Some(waiting) = self.drop_ins.get(&bucket) else { return Some(Plan::Wait) };
            let id = *waiting.first().expect("an empty bucket is removed");
            (id, self.plan_drop_in(view, &bucket, waiting))
        } else {
            return self.plan_queue(cx.now, view);
        };
        Some(plan.unwrap_or_else(|error| Plan::Refuse(id, error.into())))
    }

    fn plan_direct(
        &self,
        cx: &mut Context,
        view: View<'_>,
        id: EntryId,
    ) -> Result<Plan, CommandError> {
        let entry = &view.entries[id].entry;
        if let Goal::CreatePublic(name) | Goal::CreatePrivate(name) = &entry.goal {
            let mut listing = self.new_listing(&view, name, entry)?;
            if let Goal::CreatePrivate(_) = entry.goal {
                let mut codes = std::iter::repeat_with(|| Code::new(cx.entropy.bytes()));
                let code = codes.find(|&code| view.listings.reserve_code(code));
                listing.access = Access::Private(code.expect("the codes never end"));
            }
            return Ok(Plan::Open(name.clone(), vec![(entry.clone(), 0)], Some(listing)));
        }
        let room = request::find_room(&entry.goal, view.listings)?;
        Ok(match view.listings.side_for(room, entry) {
            Some(side) => Plan::Join(room, (entry.clone(), side)),
            None if view.listings[room].is_locked => {
                Plan::Refuse(id, Refusal::new(Reason::NotAllowed, "the room is locked"))
            }
            None => Plan::Refuse(id, Refusal::new(Reason::Full, "the room is full")),
        })
    }

    /// While a room with space is being opened, only full ones are opened beside it. So entries that
    /// come all at once get the fewest rooms.
    fn plan_drop_in(
        &self,
        view: View<'_>,
        bucket: &Bucket,
        waiting: &BTreeSet<EntryId>,
    ) -> Result<Plan, CommandError> {
        let mut waiting = waiting.iter().take(LOOKED_AT).map(|&id| &view.entries[id]).peekable();
        let OpenEntry { entry, avoided, .. } = waiting.peek().expect("an empty bucket is removed");
        if let Some((room, side)) = view.listings.find_public(bucket, entry, avoided) {
            return Ok(Plan::Join(room, (entry.clone(), side)));
        }
        let awaits_room = self.opening_with_space.contains_key(bucket);
        let listing = match self.new_listing(&view, &bucket.name, entry) {
            Err(_) if awaits_room => return Ok(Plan::Wait),
            listing => listing?,
        };
        let (seats, side_size) = (listing.seats as usize, listing.seats.div_ceil(listing.sides));
        let (mut sizes, mut members) = (vec![0; listing.sides as usize], Vec::new());
        for OpenEntry { entry, avoided, .. } in waiting {
            let (side, size) =
                (0..).zip(&sizes).min_by_key(|&(_, size)| size).expect("it has sides");
            let fits = size + entry.players.len() <= side_size as usize
                && sizes.iter().sum::<usize>() + entry.players.len() <= seats;
            // A smaller entry may fit a room that the first did not.
            if fits && view.listings.find_public(bucket, entry, avoided).is_none() {
                sizes[side as usize] += entry.players.len();
                members.push((entry.clone(), side));
            }
        }
        if members.is_empty() {
            return Err(Refusal::new(Reason::Full, "no room of this type takes the team").into());
        } else if awaits_room && sizes.iter().sum::<usize>() < seats {
            return Ok(Plan::Wait);
        }
        Ok(Plan::Open(bucket.name.clone(), members, Some(listing)))
    }

    fn plan_queue(
        &mut self,
        now: Time,
        View { entries, listings, settings }: View<'_>,
    ) -> Option<Plan> {
        let (bucket, candidate) = self.matcher.poll(now, &settings.queues)?;
        let (queue, open) = (&settings.queues[&bucket.name], &entries[candidate.id]);
        let reach = queue.window(candidate.since.waited(now));
        if queue.backfill
            && !open.is_unwanted()
            && !self.matcher.is_needed(now, &bucket, (candidate, reach))
            && let Some((room, side)) =
                listings.find_backfill(&bucket, (&open.entry, reach), &open.avoided)
        {
            return Some(Plan::Join(room, (open.entry.clone(), side)));
        }
        let Some(sides) = self.matcher.take_match(now, (&bucket, queue), candidate) else {
            return Some(Plan::Wait);
        };
        let listing = queue.backfill.then(|| {
            let all = || sides.iter().flatten();
            let sum: i64 = all().map(|entry| entry.rating * entry.size as i64).sum();
            let rating = Rating(sum / all().map(|entry| entry.size as i64).sum::<i64>());
            Listing {
                access: Access::Backfill { queue: bucket.name.clone(), rating },
                sides: queue.sides,
                seats: queue.seats() as u32,
                ..public_listing(&queue.room, &settings.room_types[&queue.room], &open.entry)
            }
        });
        let members = (0..).zip(&sides).flat_map(|(side, members)| {
            members.iter().map(move |member| (entries[member.id].entry.clone(), side))
        });
        Some(Plan::Open(queue.room.clone(), members.collect(), listing))
    }

    fn new_listing(
        &self,
        view: &View<'_>,
        name: &str,
        first: &Entry,
    ) -> Result<Listing, CommandError> {
        let room = view.settings.room_type(name)?;
        let count = view.listings.count(name) + self.opening.get(name).copied().unwrap_or_default();
        if count >= room.max_rooms as usize {
            let detail = format!("the type has the {} rooms of its `max_rooms`", room.max_rooms);
            return Err(Refusal::new(Reason::Full, detail).into());
        }
        Ok(public_listing(name, room, first))
    }
}

fn bucket(name: &str, entry: &Entry) -> Bucket {
    Bucket { name: name.into(), values: entry.values.clone() }
}

fn public_listing(name: &str, room: &RoomSettings, first: &Entry) -> Listing {
    Listing {
        room_type: name.into(),
        access: Access::Public,
        values: first.values.clone(),
        sides: room.sides,
        seats: room.most_seats() as u32,
        occupants: Vec::new(),
        joined: Vec::new(),
        is_locked: false,
        published: String::new(),
    }
}
