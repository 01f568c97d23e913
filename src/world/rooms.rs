//! The rooms that are open: creating one exactly once, its tokens, and getting its result stored.
//!
//! A room is stored before it is opened, and its result before its shard may tell anyone.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use tickshard_proto::wire::{self, End, EndReason};
use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret};

use super::World;
use super::journal::{Outcome, Write};
use super::shards::least_loaded;
use crate::base::stats::label;
use crate::config::{Config, RoomSettings};
use crate::messages::{Identity, SeatJoin, ToShard, congested, no_such_seat};
use crate::room::{Occupant, RoomPlan, RoomResult};

const TOLD_SEATS: usize = 8;
/// A room takes a file for its replay, and leaves another free, so that rooms never shut logins out.
const FILES_A_ROOM: u64 = 2;
/// An id is the milliseconds since 1970 and then so many random bits. So ids are in the order of
/// creation, fit a signed 64-bit column, and differ between servers.
const RANDOM_BITS: u32 = 20;

/// A room as the backend asked for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoomRequest {
    /// The same key again gives the same room.
    pub key: Option<String>,
    pub room_type: String,
    pub version: Option<String>,
    pub seats: Vec<Occupant>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoomError {
    #[error("there is no such room type; this server has: {0}")]
    UnknownType(String),
    #[error("the server has no room for another room; try again shortly")]
    Overloaded,
    #[error("every shard is too busy for another room; try again later")]
    Busy,
    #[error("the server is draining")]
    Draining,
    #[error("the store cannot take it now: {0}")]
    Unstored(String),
    #[error("the room may have been stored; ask again with the same key: {0}")]
    InDoubt(String),
    #[error("a room of this type has 1 to {0} seats")]
    Seats(usize),
    #[error("the room has ended")]
    NotOpen,
    #[error("the room has given out the {0} spectators' tokens that its type allows")]
    GalleryFull(u32),
    #[error("only a lockstep room whose type allows them has spectators")]
    NoGallery,
}

/// Hears when a room's end is stored.
type Waiter = Box<dyn FnOnce(Result<(), RoomError>) + Send>;

struct Open {
    settings: Arc<RoomSettings>,
    seats: Vec<Occupant>,
    tokens: Vec<String>,
    shard: usize,
    spectators: usize,
    /// It has been ordered to stop.
    stopping: bool,
    waiters: Vec<Waiter>,
}

pub struct Rooms {
    pub types: BTreeMap<String, Arc<RoomSettings>>,
    most_open: usize,
    /// How many files the streams and the rooms may have open together.
    files: u64,
    /// The address in seat tokens.
    pub server: String,
    last_id: RoomId,
    /// Those that are being stored.
    opening: usize,
    open: BTreeMap<RoomId, Open>,
    /// The seats in open rooms, oldest first.
    seats: AHashMap<Identity, Vec<(RoomId, SeatId)>>,
    /// How many have had a result, by its reason.
    pub results: BTreeMap<EndReason, u64>,
}

impl Rooms {
    pub fn new(config: &Config, server: String) -> Self {
        let (last_id, opening, open, seats, results) = Default::default();
        let (types, most_open) = (config.rooms.clone(), config.limits.open_rooms as usize);
        Self { types, most_open, files: u64::MAX, server, last_id, opening, open, seats, results }
    }

    pub fn count(&self) -> usize {
        self.opening + self.open.len()
    }

    /// Like [`count`](Self::count), without those on these shards.
    pub fn count_except(&self, shards: &[usize]) -> usize {
        self.opening + self.open.values().filter(|room| !shards.contains(&room.shard)).count()
    }

    pub fn shard_of(&self, id: RoomId) -> Option<usize> {
        self.open.get(&id).map(|room| room.shard)
    }

    /// A player's seats in open rooms, each with its room's shard.
    pub fn seat_addresses(
        &self,
        identity: Identity,
    ) -> impl DoubleEndedIterator<Item = (usize, RoomId, SeatId)> {
        let seats = self.seats.get(&identity).into_iter().flatten();
        seats.map(|&(room, seat)| (self.open[&room].shard, room, seat))
    }

    /// All who have a seat.
    pub fn seated(&self) -> impl Iterator<Item = Identity> {
        self.seats.keys().copied()
    }

    fn token(&self, shard: usize, room: RoomId, seat: SeatId, secret: Secret) -> String {
        let address = SeatAddress { shard: shard as u8, room, seat };
        SeatToken { server: self.server.clone(), address, secret }.encode()
    }
}

impl World {
    /// A player's newest few on any host, which bounds what a login is sent.
    pub(super) fn seats_of(&self, identity: Identity) -> Vec<wire::SeatNotice> {
        let notice = |(_, room, seat): (_, RoomId, SeatId)| wire::SeatNotice {
            room: room.0,
            token: self.rooms.open[&room].tokens[seat.index()].clone(),
        };
        let here = self.rooms.seat_addresses(identity).rev().take(TOLD_SEATS).map(notice);
        let mut seats: Vec<_> =
            here.chain(self.seats_elsewhere(identity).iter().cloned()).collect();
        seats.sort_unstable_by_key(|it| it.room);
        seats.split_off(seats.len().saturating_sub(TOLD_SEATS))
    }

    /// Has rooms refused before they and the streams would need more open files than this.
    pub fn limit_files(&mut self, files: u64) {
        self.rooms.files = files;
        let rooms = files / FILES_A_ROOM;
        if rooms < self.rooms.most_open as u64 {
            tracing::warn!(
                rooms,
                "the limit on open files allows only so many rooms; raise the hard limit"
            );
        }
    }

    fn lacks_files(&self) -> bool {
        let streams: u64 = self.stats().map(|stats| stats.streams).sum();
        (self.rooms.count() as u64 + 1) * FILES_A_ROOM + streams > self.rooms.files
    }

    /// Hands a stream to the shard of the room that it names.
    pub(super) fn pass_on(&mut self, origin: usize, join: Box<SeatJoin>) {
        let refusal = match self.shards.get_mut(join.proof.shard as usize) {
            None => no_such_seat(),
            Some(shard) if shard.is_congested() => congested(),
            Some(shard) => return shard.orders.push_back(ToShard::Join(join)),
        };
        let detached = Box::new(join.detached);
        self.shards[origin].orders.push_back(ToShard::Dismiss {
            detached,
            refusal,
            redirect: None,
        });
    }

    /// `then` gets the room once it is stored and open, or the earlier one with its key. Its players
    /// who are logged in are sent their seats' tokens.
    pub fn create_room(
        &mut self,
        request: RoomRequest,
        then: impl FnOnce(&mut World, Result<RoomId, RoomError>) + Send + 'static,
    ) {
        let (settings, shard) = match self.place_room(&request) {
            Ok(placed) => placed,
            Err(error) => return then(self, Err(error)),
        };
        let random = u64::from_le_bytes(self.entropy.bytes()) >> (u64::BITS - RANDOM_BITS);
        let id = RoomId(
            ((self.since_1970.as_millis() as u64) << RANDOM_BITS | random)
                .max(self.rooms.last_id.0 + 1),
        );
        let seats: Vec<_> =
            request.seats.iter().map(|&it| (it, Secret(self.entropy.bytes()))).collect();
        let token = |(seat, it): (u16, &(Occupant, Secret))| {
            self.rooms.token(shard, id, SeatId(seat), it.1)
        };
        let tokens: Vec<_> = (0..).zip(&seats).map(token).collect();
        self.shards[shard].estimate += settings.load(seats.len());
        (self.rooms.last_id, self.rooms.opening) = (id, self.rooms.opening + 1);

        let plan = RoomPlan { id, settings, game_version: request.version.clone(), seats };
        self.store_then(
            Write::Room(id, Box::new(request), tokens.clone()),
            move |world, outcome| {
                world.rooms.opening -= 1;
                let created = match outcome {
                    Outcome::Stored => Ok(world.open_room(plan, tokens, shard)),
                    Outcome::Duplicate(earlier) => Ok(earlier),
                    Outcome::Failed(why) => Err(RoomError::Unstored(why)),
                    Outcome::InDoubt(why) => Err(RoomError::InDoubt(why)),
                    Outcome::Taken => unreachable!("it is for teams"),
                };
                then(world, created);
            },
        );
    }

    /// A token for one more spectator of a room.
    pub fn add_spectator(&mut self, id: RoomId) -> Result<String, RoomError> {
        let room = self.rooms.open.get_mut(&id).ok_or(RoomError::NotOpen)?;
        let most = if room.settings.rules.is_some() { 0 } else { room.settings.spectators };
        let (shard, seat) = (room.shard, SeatId::spectator(room.spectators));
        if most == 0 {
            return Err(RoomError::NoGallery);
        } else if room.spectators >= most as usize {
            return Err(RoomError::GalleryFull(most));
        } else if self.shards[shard].is_congested() {
            return Err(RoomError::Overloaded);
        }
        room.spectators += 1;
        let secret = Secret(self.entropy.bytes());
        self.shards[shard].orders.push_back(ToShard::AddSpectator(id, secret));
        Ok(self.rooms.token(shard, id, seat, secret))
    }

    /// Cancels a room if it is open, and tells its clients `why`. Either way, `ended` hears when the
    /// store has its end.
    pub fn stop_room(
        &mut self,
        id: RoomId,
        why: String,
        ended: impl FnOnce(Result<(), RoomError>) + Send + 'static,
    ) {
        let Some(room) = self.rooms.open.get_mut(&id) else {
            return self.when_stored(|stored| ended(stored.map_err(RoomError::Unstored)));
        };
        room.waiters.push(Box::new(ended));
        if !std::mem::replace(&mut room.stopping, true) {
            self.shards[room.shard]
                .orders
                .push_back(ToShard::StopRoom(id, End::new(EndReason::Cancelled, why)));
        }
    }

    pub(super) fn stop_all_rooms(&mut self) {
        let why = self.why_leaving();
        for (&id, room) in self.rooms.open.iter_mut().filter(|(_, room)| !room.stopping) {
            room.stopping = true;
            let end = End::new(EndReason::Shutdown, why);
            self.shards[room.shard].orders.push_back(ToShard::StopRoom(id, end));
        }
    }

    pub(super) fn store_result(&mut self, id: RoomId, result: Box<RoomResult>) {
        let (Open { shard, seats, .. }, reason) = (&self.rooms.open[&id], result.end.reason());
        let name = label(reason.as_str_name(), "END_REASON_");
        tracing::info!(room = %id, reason = %name, frames = result.frames, "a room has its result");
        *self.rooms.results.entry(reason).or_default() += 1;
        let shard = *shard;
        self.store_then(Write::Result(id, result, seats.clone()), move |world, outcome| {
            let stored = outcome == Outcome::Stored;
            world.shards[shard].orders.push_back(ToShard::TellResult { room: id, stored });
        });
    }

    pub(super) fn end_room(&mut self, id: RoomId) {
        (0..self.rooms.open[&id].seats.len()).for_each(|seat| self.unseat(id, SeatId(seat as u16)));
        let waiters = self.rooms.open.remove(&id).expect("a room ends once").waiters;
        self.store_then(Write::End(id), |_, outcome| {
            waiters
                .into_iter()
                .for_each(|waiter| waiter(outcome.clone().stored().map_err(RoomError::Unstored)));
        });
    }

    pub(super) fn leave_seat(&mut self, id: RoomId, seat: SeatId) {
        self.unseat(id, seat);
        self.share(Write::Unseat(id, self.rooms.open[&id].seats[seat.index()].into()));
    }

    /// Takes a seat from its player.
    fn unseat(&mut self, id: RoomId, seat: SeatId) {
        let identity = self.rooms.open[&id].seats[seat.index()].into();
        let seats = self.rooms.seats.entry(identity).or_default();
        seats.retain(|&(room, _)| room != id);
        if seats.is_empty() {
            self.rooms.seats.remove(&identity);
        }
        self.tell_seats(identity);
    }

    fn place_room(&self, request: &RoomRequest) -> Result<(Arc<RoomSettings>, usize), RoomError> {
        let Rooms { types, most_open, .. } = &self.rooms;
        let unknown =
            || RoomError::UnknownType(types.keys().cloned().collect::<Vec<_>>().join(", "));
        let (settings, shard) =
            (types.get(&request.room_type).ok_or_else(unknown)?, least_loaded(&self.shards));
        if !(1..=settings.most_seats()).contains(&request.seats.len()) {
            Err(RoomError::Seats(settings.most_seats()))
        } else if self.drain.is_some() {
            Err(RoomError::Draining)
        } else if self.journal.is_failing() {
            Err(RoomError::Unstored("it is failing".into()))
        } else if self.rooms.count() >= *most_open
            || self.lacks_files()
            || self.shards[shard].is_congested()
        {
            Err(RoomError::Overloaded)
        } else if self.shards[shard].is_full() {
            Err(RoomError::Busy)
        } else {
            Ok((settings.clone(), shard))
        }
    }

    fn open_room(&mut self, plan: RoomPlan, tokens: Vec<String>, shard: usize) -> RoomId {
        let (id, settings) = (plan.id, plan.settings.clone());
        let seats: Vec<Occupant> = plan.seats.iter().map(|seat| seat.0).collect();
        self.shards[shard].orders.push_back(ToShard::OpenRoom(Box::new(plan)));
        let (spectators, stopping, waiters) = Default::default();
        self.rooms.open.insert(
            id,
            Open { settings, seats: seats.clone(), tokens, shard, spectators, stopping, waiters },
        );
        for (seat, identity) in (0..).map(SeatId).zip(seats.into_iter().map(Identity::from)) {
            self.rooms.seats.entry(identity).or_default().push((id, seat));
            self.tell_seats(identity);
            // News of a bar may have come while the room was being stored.
            self.recalls.changed.extend(self.cluster.as_ref().map(|_| identity));
            if let Some(&until) = self.bars.get(&identity) {
                self.close_seats(identity, until);
            }
        }
        id
    }
}
