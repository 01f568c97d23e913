//! The rooms that the matchmaker can send players to, and how much space each has.
//!
//! A room's host keeps its listing in the store. The seats that the matchmaker has promised count as
//! taken until it has read a listing that is newer than the promise.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::{RoomId, Time};

use super::matcher::Bucket;
use crate::base::timing::Timers;
use crate::messages::{Identity, congested};
use crate::room::Occupant;
use crate::world::command::{
    Access, Code, CommandError, Entry, ListedRoom, Listing, RoomPage, RoomQuery,
};
use crate::world::journal::MatchRead;

/// A room that has had no seat for an entry, whatever its listing says, is passed over for this long.
const REST: Duration = Duration::from_secs(5);
/// The most rooms that are looked at for one entry, and for one page of the list.
const SEARCHED: usize = 64;
const SEARCHED_FOR_PAGE: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Promise {
    /// The room has not answered yet.
    Open,
    Kept,
    /// It was kept before the read that is under way began.
    BeingRead,
}

struct Room {
    listing: Listing,
    promises: Vec<(Occupant, Promise)>,
    is_resting: bool,
}

/// Rooms with space are in this order: by whether they are a queue's, by bucket, and then by rating or
/// else the fullest first.
type Rank = (bool, Bucket, i64, RoomId);

impl Room {
    fn occupants(&self) -> impl Iterator<Item = Occupant> {
        let is_listed = |promised: &Occupant| {
            self.listing
                .occupants
                .iter()
                .any(|&seated| Identity::from(seated) == (*promised).into())
        };
        let promised = self.promises.iter().map(|&(occupant, _)| occupant);
        promised.filter(move |promised| !is_listed(promised)).chain(self.listing.occupants.clone())
    }

    fn free_seats(&self) -> usize {
        (self.listing.seats as usize).saturating_sub(self.occupants().count())
    }

    fn rank(&self, id: RoomId) -> Option<Rank> {
        let Listing { room_type, access, values, is_locked, .. } = &self.listing;
        let (is_queues, name, order) = match access {
            _ if *is_locked || self.is_resting || self.free_seats() == 0 => return None,
            Access::Private(_) => return None,
            Access::Public => (false, room_type, self.free_seats() as i64),
            Access::Backfill { queue, rating } => (true, queue, rating.0),
        };
        Some((is_queues, Bucket { name: name.clone(), values: values.clone() }, order, id))
    }

    /// The side of the entry's players who have seats, or else the one with the fewest players.
    fn side_for(&self, entry: &Entry) -> Option<u32> {
        let Listing { sides, seats, is_locked, .. } = self.listing;
        let is_own = |occupant: &Occupant| entry.identities().any(|own| own == (*occupant).into());
        let (own, others): (Vec<_>, Vec<_>) = self.occupants().partition(is_own);
        let size = |side: u32| others.iter().filter(|other| other.side == side).count();
        let side = own.first().map(|seated| seated.side);
        let side = side.or_else(|| (0..sides).min_by_key(|&side| size(side)))?;
        let has_space = others.len() + entry.players.len() <= seats as usize
            && size(side) + entry.players.len() <= seats.div_ceil(sides) as usize;
        let is_together = own.iter().all(|seated| seated.side == side);
        (is_together && (own.len() == entry.players.len() || has_space && !is_locked))
            .then_some(side)
    }
}

/// A room has got space.
pub struct Vacancy {
    pub bucket: Bucket,
    /// A queue's room has this.
    pub rating: Option<i64>,
    pub seats: usize,
}

#[derive(Default)]
pub struct Listings {
    rooms: AHashMap<RoomId, Room>,
    with_space: BTreeSet<Rank>,
    public: BTreeSet<(String, RoomId)>,
    public_seats: BTreeSet<(Identity, RoomId)>,
    /// A code whose room is being opened has no id yet.
    codes: AHashMap<Code, Option<RoomId>>,
    /// How many public and private rooms each type has.
    counts: BTreeMap<String, usize>,
    rests: Timers<RoomId>,
    stale: BTreeSet<RoomId>,
    pub vacancies: Vec<Vacancy>,
}

impl Index<RoomId> for Listings {
    type Output = Listing;

    fn index(&self, id: RoomId) -> &Listing {
        &self.rooms[&id].listing
    }
}

impl Listings {
    pub fn get(&self, id: RoomId) -> Option<&Listing> {
        self.rooms.get(&id).map(|room| &room.listing)
    }

    /// Those who have seats in a room, or have been promised them.
    pub fn players_of(&self, id: RoomId) -> Vec<Identity> {
        self.rooms.get(&id).into_iter().flat_map(Room::occupants).map(Identity::from).collect()
    }

    pub fn count(&self, room_type: &str) -> usize {
        self.counts.get(room_type).copied().unwrap_or_default()
    }

    /// Another host can tell a player the code a moment before the matchmaker hears of the room.
    pub fn with_code(&self, code: Code) -> Result<Option<RoomId>, CommandError> {
        self.codes.get(&code).map(|room| room.ok_or_else(|| congested().into())).transpose()
    }

    /// Returns false if the code is in use.
    pub fn reserve_code(&mut self, code: Code) -> bool {
        !self.codes.contains_key(&code) && self.codes.insert(code, None).is_none()
    }

    /// Takes what has become of a room that was to be opened with this listing.
    pub fn handle_opening(&mut self, id: Option<RoomId>, listing: Listing) {
        if let Some(code) = listing.code().filter(|code| self.codes.get(code) == Some(&None)) {
            self.codes.remove(&code);
        }
        if let Some(id) = id.filter(|id| !self.rooms.contains_key(id)) {
            self.insert(id, Room { listing, promises: Vec::new(), is_resting: false });
            // The room may have ended already.
            self.stale.insert(id);
        }
    }

    // Finding a room.

    pub fn side_for(&self, id: RoomId, entry: &Entry) -> Option<u32> {
        self.rooms.get(&id)?.side_for(entry)
    }

    /// The public room in which the entry has seats already, or else the fullest that has space.
    pub fn find_public(
        &self,
        bucket: &Bucket,
        entry: &Entry,
        avoided: &[RoomId],
    ) -> Option<(RoomId, u32)> {
        let player = entry.players[0].identity;
        let own = self.public_seats.range((player, RoomId(0))..=(player, RoomId(u64::MAX)));
        let own = own.map(|&(_, id)| id).filter(|&id| {
            let Listing { room_type, values, .. } = &self[id];
            (room_type, values) == (&bucket.name, &bucket.values)
                && !self[id].is_locked
                && !self.rooms[&id].is_resting
        });
        let others = self.with_space(false, bucket, entry.players.len() as i64..=i64::MAX);
        self.first_fit(own.chain(others.take(SEARCHED)), entry, avoided)
    }

    /// The room of a queue that has space, and is nearest to a rating within `reach`.
    pub fn find_backfill(
        &self,
        bucket: &Bucket,
        (entry, reach): (&Entry, i64),
        avoided: &[RoomId],
    ) -> Option<(RoomId, u32)> {
        let rating = entry.rating.unwrap_or_default().0;
        let below = self.with_space(true, bucket, rating - reach..=rating).rev().take(SEARCHED);
        let above = self.with_space(true, bucket, rating..=rating + reach).take(SEARCHED);
        let is_new_to =
            |&id: &RoomId| !entry.identities().any(|player| self[id].joined.contains(&player));
        let mut near = Vec::from_iter(below.chain(above).filter(is_new_to));
        near.sort_unstable_by_key(|&id| match self[id].access {
            Access::Backfill { rating: own, .. } => ((own.0 - rating).abs(), id),
            _ => unreachable!("only a queue's rooms have ratings"),
        });
        self.first_fit(near.into_iter(), entry, avoided)
    }

    pub fn page(&self, RoomQuery { room_type, values, after, limit, .. }: &RoomQuery) -> RoomPage {
        let rest = self.public.range((room_type.clone(), RoomId(after.0.saturating_add(1)))..);
        let mut rest = rest.take_while(|(name, _)| name == room_type).peekable();
        let (mut rooms, mut last) = (Vec::new(), None);
        for _ in 0..SEARCHED_FOR_PAGE {
            let Some(&(_, id)) = rest.next_if(|_| rooms.len() < *limit) else { break };
            let room @ Room { listing, .. } = &self.rooms[&id];
            if values.iter().all(|(name, value)| listing.values.get(name) == Some(value)) {
                rooms.push(ListedRoom {
                    room: id,
                    values: listing.values.clone(),
                    players: room.occupants().count() as u32,
                    seats: listing.seats,
                    is_locked: listing.is_locked,
                    published: listing.published.clone(),
                });
            }
            last = Some(id);
        }
        RoomPage { rooms, next: rest.peek().and(last) }
    }

    // Promising seats.

    pub fn promise(&mut self, id: RoomId, seats: impl Iterator<Item = Occupant>) {
        self.change(id, |room| room.promises.extend(seats.map(|seat| (seat, Promise::Open))));
    }

    /// The room has answered about an entry's seats, or is no longer to be asked.
    pub fn settle(&mut self, id: RoomId, entry: &Entry, is_kept: bool) {
        self.stale.insert(id);
        self.change(id, |room| {
            room.promises.retain_mut(|(occupant, promise)| {
                let is_own = entry.identities().any(|own| own == (*occupant).into());
                let is_settled = is_own && *promise == Promise::Open;
                if is_settled {
                    *promise = Promise::Kept;
                }
                is_kept || !is_settled
            })
        });
    }

    pub fn rest(&mut self, now: Time, id: RoomId) {
        self.rests.set(now + REST, id);
        self.change(id, |room| room.is_resting = true);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while let Some((_, id)) = self.rests.take_due(now) {
            self.change(id, |room| room.is_resting = false);
        }
    }

    // Reading the store.

    /// With `None`, all the rooms that are known may have changed.
    pub fn mark_stale(&mut self, rooms: Option<Vec<RoomId>>) {
        self.stale.extend(rooms.unwrap_or_else(|| self.rooms.keys().copied().collect()));
    }

    /// Returns the rooms to read now, which may be none.
    pub fn begin_read(&mut self) -> Vec<RoomId> {
        let ids =
            Vec::from_iter(std::iter::from_fn(|| self.stale.pop_first()).take(MatchRead::PAGE));
        for id in &ids {
            let promises = self.rooms.get_mut(id).into_iter().flat_map(|room| &mut room.promises);
            for (_, promise) in promises.filter(|(_, promise)| *promise == Promise::Kept) {
                *promise = Promise::BeingRead;
            }
        }
        ids
    }

    /// A room that was `asked` for and is not `found` has ended.
    pub fn finish_read(&mut self, asked: &[RoomId], mut found: BTreeMap<RoomId, Listing>) {
        for &id in asked {
            let (mut promises, is_resting) =
                self.remove(id).map(|old| (old.promises, old.is_resting)).unwrap_or_default();
            promises.retain(|(_, promise)| *promise != Promise::BeingRead);
            if let Some(listing) = found.remove(&id) {
                self.insert(id, Room { listing, promises, is_resting });
            }
        }
    }

    fn with_space(
        &self,
        is_queues: bool,
        bucket: &Bucket,
        order: std::ops::RangeInclusive<i64>,
    ) -> impl DoubleEndedIterator<Item = RoomId> {
        let first = (is_queues, bucket.clone(), *order.start(), RoomId(0));
        let last = (is_queues, bucket.clone(), *order.end(), RoomId(u64::MAX));
        self.with_space.range(first..=last).map(|&(.., id)| id)
    }

    fn first_fit(
        &self,
        rooms: impl Iterator<Item = RoomId>,
        entry: &Entry,
        avoided: &[RoomId],
    ) -> Option<(RoomId, u32)> {
        let mut rooms = rooms.filter(|id| !avoided.contains(id));
        rooms.find_map(|id| Some((id, self.side_for(id, entry)?)))
    }

    fn change(&mut self, id: RoomId, change: impl FnOnce(&mut Room)) {
        if let Some(mut room) = self.remove(id) {
            change(&mut room);
            self.insert(id, room);
        }
    }

    fn insert(&mut self, id: RoomId, room: Room) {
        let listing = &room.listing;
        match listing.access {
            Access::Public => {
                self.public.insert((listing.room_type.clone(), id));
                self.public_seats.extend(room.occupants().map(|seated| (seated.into(), id)));
            }
            Access::Private(code) => _ = self.codes.insert(code, Some(id)),
            Access::Backfill { .. } => {}
        }
        if !matches!(listing.access, Access::Backfill { .. }) {
            *self.counts.entry(listing.room_type.clone()).or_default() += 1;
        }
        if let Some(rank @ (is_queues, _, order, _)) = &room.rank(id) {
            let (bucket, rating) = (rank.1.clone(), is_queues.then_some(*order));
            self.vacancies.push(Vacancy { bucket, rating, seats: room.free_seats() });
            self.with_space.insert(rank.clone());
        }
        self.rooms.insert(id, room);
    }

    fn remove(&mut self, id: RoomId) -> Option<Room> {
        let room = self.rooms.remove(&id)?;
        let listing = &room.listing;
        self.public.remove(&(listing.room_type.clone(), id));
        room.occupants().for_each(|seated| _ = self.public_seats.remove(&(seated.into(), id)));
        listing.code().map(|code| self.codes.remove(&code));
        if !matches!(listing.access, Access::Backfill { .. }) {
            *self.counts.get_mut(&listing.room_type).expect("the room was counted") -= 1;
        }
        room.rank(id).map(|rank| self.with_space.remove(&rank));
        Some(room)
    }
}
