//! Stands in for a single host's store and its two threads. It gives the same answers from memory,
//! and a test can make it hang or fail.

use std::collections::BTreeMap;

use tickshard_proto::wire::Presence;
use tickshard_proto::{PlayerId, RoomId, SeatId, Time};

use crate::base::account::{Accounts, NOBODY, Numbers};
use crate::base::store_error::{StoreError, StoreErrorKind};
use crate::config::EventKind;
use crate::messages::Identity;
use crate::room::{RoomResult, SeatResult, Stage};
use crate::scene::Undelivered;
use crate::world::{
    Batch, FromStore, GameEvent, LookupAnswer, Outcome, Receipt, SavedPosition, World, Write,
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
    numbers: Numbers,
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
                let outcomes = batch.iter().map(|(_, write)| self.apply(write)).collect();
                let accounts = self.numbers.iter().map(|(account, &id)| (id, account.clone()));
                Receipt { outcomes, accounts: Accounts(accounts.collect()), ..Receipt::default() }
            });
            world.handle_store(FromStore::Committed(
                receipt.ok_or_else(|| StoreError::new(StoreErrorKind::Other, "the disk fails")),
            ));
        }
    }

    fn apply(&mut self, write: &Write) -> Outcome {
        match write {
            Write::GameEvent(event) if self.game_events.contains_key(event.key()) => {
                return Outcome::Taken;
            }
            Write::GameEvent(event) => {
                self.game_events.insert(event.key().into(), event.clone());
            }
            Write::Room(id, _, tokens) => {
                self.rooms.insert(*id, RoomState::Open(Stage::Waiting));
                self.tokens.insert(*id, tokens.clone());
            }
            Write::Stage(id, stage) => _ = self.rooms.insert(*id, RoomState::Open(*stage)),
            Write::Seat(id, write) => {
                let tokens = self.tokens.entry(*id).or_default();
                tokens.resize(tokens.len().max(write.seat.index() + 1), String::new());
                tokens[write.seat.index()] = write.token.clone();
                let former = write.former.clone().map(|former| (write.seat, former));
                self.former_seats.entry(*id).or_default().extend(former);
            }
            Write::Presence(id, seats) => _ = self.presence.insert(*id, seats.clone()),
            Write::SeatEvent(kind, event) => {
                self.seat_events.push((*kind, event.room, event.seat, event.occupant.into()))
            }
            Write::Result(id, result) => {
                let is_open = matches!(self.rooms[id], RoomState::Open(_));
                assert!(
                    is_open && self.results.insert(*id, result.clone()).is_none(),
                    "a room has one result"
                );
            }
            Write::End(id) => {
                let result = self.results.remove(id).expect("a room ends once, and with a result");
                self.rooms.insert(*id, RoomState::Ended(result));
            }
            Write::Position(identity, position) => _ = self.positions.insert(*identity, *position),
            Write::Event(kind, identity, _) => self.events.push((*kind, *identity)),
            Write::Undelivered(to, message) => self.undelivered.push((*to, message.clone())),
            Write::Bar(..) | Write::Team(..) | Write::Disband(..) | Write::Nothing => {}
            Write::Unseat(..) | Write::LateResult(..) | Write::Release => {
                unreachable!("only a cluster's host makes these writes")
            }
        }
        Outcome::Stored
    }
}
