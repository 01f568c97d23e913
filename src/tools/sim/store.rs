//! Stands in for a single host's store and its threads. It gives the same answers from memory,
//! and a test can make it hang or fail.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickshard_proto::wire::Presence;
use tickshard_proto::{EntryId, PlayerId, RoomId, SeatId, Secret, Time};

use crate::base::account::{Accounts, NOBODY, Numbers};
use crate::base::store_error::{StoreError, StoreErrorKind};
use crate::config::EventKind;
use crate::messages::Identity;
use crate::room::{RoomResult, SeatResult, Stage};
use crate::scene::Undelivered;
use crate::store::entries::EntryRows;
use crate::store::recovery::StoredRoom;
use crate::store::replays::ExpectedEnd;
use crate::world::command::{Listing, RoomRequest};
use crate::world::{
    Batch, FromStore, GameEvent, LookupAnswer, MatchChanges, MatchRead, MatchRows, Outcome,
    Receipt, SavedPosition, World, Write,
};

#[derive(Clone, Debug)]
pub enum RoomState {
    Open(Stage),
    Ended(Box<RoomResult>),
}

#[derive(Default)]
pub struct MemoryStore {
    /// Until this time, the store answers nothing.
    pub hangs_until: Time,
    /// Until this time, every commit fails.
    pub fails_until: Time,
    pub rooms: BTreeMap<RoomId, RoomState>,
    /// The results that are stored and still hidden, because their rooms have not ended.
    pub results: BTreeMap<RoomId, Box<RoomResult>>,
    pub positions: BTreeMap<Identity, SavedPosition>,
    pub events: Vec<(EventKind, Identity)>,
    /// The players whose seats have gone to newcomers, and each open room's last stored presence.
    pub former_seats: BTreeMap<RoomId, Vec<(SeatId, SeatResult)>>,
    pub presence: BTreeMap<RoomId, Vec<Presence>>,
    pub seat_events: Vec<(EventKind, RoomId, SeatId, Identity)>,
    pub undelivered: Vec<(Identity, Undelivered)>,
    /// The token of each seat's last player.
    pub tokens: BTreeMap<RoomId, Vec<String>>,
    /// What rules have emitted, by key.
    pub game_events: BTreeMap<String, GameEvent>,
    pub entries: EntryRows,
    /// Each player's latest entry.
    pub latest_entries: BTreeMap<Identity, EntryId>,
    /// What each room was created with, and the listings of those that are open.
    pub requests: BTreeMap<RoomId, RoomRequest>,
    pub listings: BTreeMap<RoomId, Listing>,
    changed_listings: BTreeSet<RoomId>,
    numbers: Numbers,
    secrets: BTreeMap<RoomId, Secret>,
    seat_changes: BTreeMap<RoomId, u64>,
    under_way: Option<Batch>,
}

impl MemoryStore {
    /// Answers all that the world has asked, unless the store hangs.
    pub(super) fn serve(&mut self, now: Time, world: &mut World) {
        self.under_way = world.poll_batch().or(self.under_way.take());
        if now < self.hangs_until {
            return;
        }
        if let Some(asked) = world.poll_lookup() {
            let positions = asked
                .logins
                .iter()
                .filter_map(|who| Some((*who, *self.positions.get(who)?)))
                .collect();
            let numbers = self.numbers.clone();
            world.handle_store(FromStore::LookedUp(
                asked,
                Ok(LookupAnswer { numbers, positions, ..LookupAnswer::default() }),
            ));
        }
        if let Some(new) = world.poll_registration() {
            for account in new.iter().filter(|_| now >= self.fails_until) {
                let next = PlayerId(NOBODY.0 + 1 + self.numbers.len() as u64);
                self.numbers.entry(account.clone()).or_insert(next);
            }
            world.handle_store(FromStore::Registered(new, self.numbers.clone()));
        }
        while let Some(batch) = self.under_way.take().or_else(|| world.poll_batch()) {
            let receipt = (now >= self.fails_until).then(|| {
                let outcomes = batch.iter().map(|(at, write)| self.apply(*at, write)).collect();
                let accounts = self.accounts();
                Receipt { outcomes, accounts, changes: self.take_changes(), ..Receipt::default() }
            });
            world.handle_store(FromStore::Committed(
                receipt.ok_or_else(|| StoreError::new(StoreErrorKind::Other, "the disk fails")),
            ));
        }
        while let Some(asked) = world.poll_match_read() {
            let rows = self.read(&asked);
            world.handle_store(FromStore::Read(asked, Ok(rows)));
        }
    }

    /// Loses the batch of a process that has died, and ends its logins. Returns all rooms.
    pub(super) fn restart(&mut self) -> Vec<StoredRoom> {
        self.under_way = None;
        let mut logged_in = BTreeSet::new();
        for &(kind, player) in &self.events {
            _ = kind == EventKind::PlayerLogin && logged_in.insert(player)
                || kind == EventKind::PlayerLogout && logged_in.remove(&player);
        }
        self.events.extend(logged_in.into_iter().map(|player| (EventKind::PlayerLogout, player)));
        self.rooms.iter().map(|(&id, state)| self.stored_room(id, state)).collect()
    }

    pub(super) fn stored_room(&self, id: RoomId, state: &RoomState) -> StoredRoom {
        let request = &self.requests[&id];
        let result =
            if let RoomState::Ended(result) = state { Some(result) } else { self.results.get(&id) };
        let is_waiting = matches!(state, RoomState::Open(Stage::Waiting));
        StoredRoom {
            id,
            room_type: request.room_type.clone(),
            key: request.key.clone(),
            tokens: self.tokens[&id].iter().flat_map(|token| token.parse()).collect(),
            secret: Some(self.secrets[&id]),
            request: is_waiting.then(|| (request.clone(), self.accounts())),
            seat_changes: self.seat_changes.get(&id).copied().unwrap_or(0),
            listing: self.listings.get(&id).cloned(),
            result: result.map(|made| ExpectedEnd {
                end: made.end.clone(),
                frames: made.frames,
                last_record: made.last_record.clone(),
            }),
            is_open: matches!(state, RoomState::Open(_)),
        }
    }

    fn accounts(&self) -> Accounts {
        Accounts(self.numbers.iter().map(|(account, &id)| (id, account.clone())).collect())
    }

    fn count_seat_change(&mut self, room: RoomId, number: u64) {
        let before = self.seat_changes.insert(room, number).unwrap_or(0);
        assert_eq!(before + 1, number, "each change of a seat is stored once");
    }

    fn take_changes(&mut self) -> MatchChanges {
        let EntryRows { rows, added, changed } = &mut self.entries;
        for id in added.drain(..) {
            self.latest_entries.extend(rows[&id].entry.identities().map(|player| (player, id)));
        }
        let entrants =
            std::mem::take(changed).into_iter().flat_map(|id| rows[&id].entry.identities());
        MatchChanges {
            entrants: entrants.collect(),
            listings: std::mem::take(&mut self.changed_listings),
        }
    }

    fn read(&self, asked: &MatchRead) -> MatchRows {
        let (mut found, rows) = (MatchRows::default(), &self.entries.rows);
        match asked {
            MatchRead::EntriesOf(players) => {
                let latest = |player: &Identity| {
                    Some((*player, rows[self.latest_entries.get(player)?].clone()))
                };
                found.latest = players.iter().filter_map(latest).collect();
            }
            MatchRead::OpenEntries { after } => {
                let open =
                    rows.values().filter(|row| row.entry.id > *after && row.ended_at.is_none());
                found.open = open.take(MatchRead::PAGE).cloned().collect();
            }
            MatchRead::ListedRooms { after } => {
                let rest = self.listings.keys().filter(|&room| room > after);
                found.listed = rest.take(MatchRead::PAGE).copied().collect();
            }
            MatchRead::Listings(rooms) => {
                let listing = |room: &RoomId| Some((*room, self.listings.get(room)?.clone()));
                found.listings = rooms.iter().filter_map(listing).collect();
            }
        }
        found
    }

    fn set_listing(&mut self, room: RoomId, listing: &Listing) {
        self.listings.insert(room, listing.clone());
        self.changed_listings.insert(room);
    }

    fn apply(&mut self, at: Duration, write: &Write) -> Outcome {
        let at = at.as_millis() as i64;
        match write {
            Write::Entry(entry) => return self.entries.add(entry),
            Write::EntryState(id, next) => return self.entries.change(at, *id, next),
            Write::CheckEntry(id) => return self.entries.check(*id),
            Write::Listing(id, listing) => self.set_listing(*id, listing),
            Write::Room(_, request, ..)
                if !self.entries.are_free_for_new_room(&request.entries) =>
            {
                return Outcome::Taken;
            }
            Write::GameEvent(event) if self.game_events.contains_key(event.key()) => {
                let first = &self.game_events[event.key()];
                let is_same = (first.emitter.rules, first.content.number)
                    == (event.emitter.rules, event.content.number);
                return if is_same { Outcome::Stored } else { Outcome::Taken };
            }
            Write::GameEvent(event) => {
                self.game_events.insert(event.key().into(), event.clone());
            }
            Write::Room(id, request, tokens, secret) => {
                self.secrets.insert(*id, *secret);
                self.entries.give_room(at, *id, request);
                request.listing.iter().for_each(|listing| self.set_listing(*id, listing));
                self.requests.insert(*id, (**request).clone());
                self.rooms.insert(*id, RoomState::Open(Stage::Waiting));
                self.tokens.insert(*id, tokens.clone());
            }
            Write::Stage(id, stage) => _ = self.rooms.insert(*id, RoomState::Open(*stage)),
            Write::Seat(id, write) => {
                self.count_seat_change(*id, write.change_number);
                let tokens = self.tokens.entry(*id).or_default();
                tokens.resize(tokens.len().max(write.seat.index() + 1), String::new());
                tokens[write.seat.index()] = write.token.clone();
                let former = write.former.clone().map(|former| (write.seat, former));
                self.former_seats.entry(*id).or_default().extend(former);
            }
            Write::Presence(id, seats) => _ = self.presence.insert(*id, seats.clone()),
            Write::SeatEvent(kind, event) => {
                self.count_seat_change(event.room, event.change_number);
                self.seat_events.push((*kind, event.room, event.seat, event.occupant.into()))
            }
            Write::Result(id, result) => {
                let is_open = matches!(self.rooms[id], RoomState::Open(_));
                // A rebuilt room gives its result again.
                let first = self.results.entry(*id).or_insert_with(|| result.clone());
                let is_same = (&first.end, first.frames) == (&result.end, result.frames);
                assert!(is_open && is_same, "a room has one result");
            }
            Write::End(id) => {
                let result = self.results.remove(id).expect("a room ends once, and with a result");
                self.rooms.insert(*id, RoomState::Ended(result));
                self.changed_listings.extend(self.listings.remove(id).map(|_| *id));
            }
            Write::Position(identity, position) => _ = self.positions.insert(*identity, *position),
            Write::Event(kind, identity, _) => self.events.push((*kind, *identity)),
            Write::Undelivered(to, message) => self.undelivered.push((*to, message.clone())),
            Write::Bar(..) | Write::Team(..) | Write::Disband(..) | Write::Nothing => {}
            Write::Unseat(..)
            | Write::LateResult(..)
            | Write::Release
            | Write::ReleaseMatchmaker => {
                unreachable!("only a cluster's host makes these writes")
            }
        }
        Outcome::Stored
    }
}
