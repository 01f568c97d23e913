//! The open rooms: creating each exactly once, making its tokens, and getting its result stored.
//!
//! A room is stored before it is opened, and its result is stored before its shard tells anyone.

mod seats;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use tickshard_proto::wire::{End, EndReason, Reason, Refusal, SeatNotice};
use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret};

pub use seats::Seats;

use super::command::{Caller, Reply, RoomError, RoomRequest};
use super::context::Context;
use super::directory::Sessions;
use super::journal::{Outcome, Waiter, Write};
use crate::base::stats::label;
use crate::config::{Config, RoomSettings};
use crate::messages::{Identity, PlayerOrder, SeatJoin, ToShard, congested, no_such_seat};
use crate::room::{Occupant, RoomOrder, RoomPlan, RoomResult};

/// A room takes one file for its replay and leaves another free, so that rooms never use up the
/// files that logins need.
const FILES_A_ROOM: u64 = 2;
/// A room's id is the milliseconds since 1970, followed by this many random bits. So ids are in the
/// order of creation, fit a signed 64-bit column, and differ between servers.
const RANDOM_BITS: u32 = 20;

/// A room that is being stored.
struct NewRoom {
    plan: RoomPlan,
    tokens: Vec<String>,
    shard: usize,
    caller: Caller,
}

struct OpenRoom {
    seats: Vec<Occupant>,
    shard: usize,
    spectators: u32,
    most_spectators: u32,
    /// Set once the room has been told to stop. These callers hear when its end is stored.
    stopped_by: Option<Vec<Caller>>,
}

pub struct Rooms {
    /// The types that new rooms are opened with.
    pub types: BTreeMap<String, Arc<RoomSettings>>,
    most_open: usize,
    /// How many files the streams and the rooms may have open together.
    most_files: u64,
    /// The address at which players reach this host.
    address: String,
    last_id: RoomId,
    new: BTreeMap<RoomId, NewRoom>,
    open: BTreeMap<RoomId, OpenRoom>,
    seats: Seats,
    /// How many rooms have had a result, by its reason.
    results: BTreeMap<EndReason, u64>,
}

impl Rooms {
    pub fn new(config: &Config, address: String, most_files: u64) -> Self {
        let (types, most_open) = (config.rooms.clone(), config.limits.open_rooms as usize);
        if most_files / FILES_A_ROOM < most_open as u64 {
            tracing::warn!(
                rooms = most_files / FILES_A_ROOM,
                "the limit on open files allows only so many rooms; raise the hard limit"
            );
        }
        let (last_id, new, open, seats, results) = Default::default();
        Self { types, most_open, most_files, address, last_id, new, open, seats, results }
    }

    /// Gives a room its id, its shard and its tokens, and stores it. `handle_stored` goes on.
    pub fn create(
        &mut self,
        cx: &mut Context,
        request: RoomRequest,
        caller: Caller,
        is_draining: bool,
    ) -> Result<(), RoomError> {
        let (settings, shard) = self.find_shard(cx, &request, is_draining)?;
        let random = u64::from_le_bytes(cx.entropy.bytes()) >> (u64::BITS - RANDOM_BITS);
        let by_the_clock = (cx.since_1970.as_millis() as u64) << RANDOM_BITS | random;
        let id = RoomId(by_the_clock.max(self.last_id.0 + 1));
        self.last_id = id;

        let secrets = std::iter::repeat_with(|| Secret(cx.entropy.bytes()));
        let seats = Vec::from_iter(request.seats.iter().copied().zip(secrets));
        let token =
            |(seat, &(_, secret))| self.token(seat_address(shard, id, SeatId(seat)), secret);
        let tokens = Vec::from_iter((0..).zip(&seats).map(token));
        cx.shards.expect_load(shard, settings.load(seats.len()));
        let plan = RoomPlan { id, settings, game_version: request.version.clone(), seats };
        cx.store_for(Write::Room(id, Box::new(request), tokens.clone()), Waiter::NewRoom(id));
        self.new.insert(id, NewRoom { plan, tokens, shard, caller });
        Ok(())
    }

    /// Opens a new room if the store has taken it, and answers its caller. Returns its players,
    /// each of whom has been sent its seat's token if it is logged in.
    pub fn handle_stored(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        id: RoomId,
        outcome: Outcome,
    ) -> Vec<Identity> {
        let NewRoom { plan, tokens, shard, caller } =
            self.new.remove(&id).expect("a room is stored once");
        let created = match &outcome {
            Outcome::Stored => Ok(id),
            Outcome::Duplicate(earlier) => Ok(*earlier),
            Outcome::Failed(why) => Err(RoomError::Unstored(why.clone()).into()),
            Outcome::InDoubt(why) => Err(RoomError::InDoubt(why.clone()).into()),
            Outcome::Taken => unreachable!("only a team's id can be taken"),
        };
        cx.reply(caller, created.map(Reply::Room));
        if outcome != Outcome::Stored {
            return Vec::new();
        }
        let seats = Vec::from_iter(plan.seats.iter().map(|&(occupant, _)| occupant));
        let players = Vec::from_iter(seats.iter().copied().map(Identity::from));
        let most_spectators = plan.settings.most_spectators();
        let room = OpenRoom { seats, shard, spectators: 0, most_spectators, stopped_by: None };
        self.open.insert(id, room);
        cx.shards.send(shard, ToShard::OpenRoom(Box::new(plan)));
        for ((seat, &player), token) in (0..).map(SeatId).zip(&players).zip(tokens) {
            self.seats.add(player, seat_address(shard, id, seat), token);
            self.tell_seats(cx, sessions, player);
        }
        players
    }

    /// Makes a token for one more spectator of a room.
    pub fn add_spectator(&mut self, cx: &mut Context, id: RoomId) -> Result<String, RoomError> {
        let room = self.open.get_mut(&id).ok_or(RoomError::NotOpen)?;
        if room.most_spectators == 0 {
            return Err(RoomError::NoSpectators);
        } else if room.spectators >= room.most_spectators {
            return Err(RoomError::TooManySpectators(room.most_spectators));
        } else if cx.shards.is_congested(room.shard) {
            return Err(RoomError::Overloaded);
        }
        let address = seat_address(room.shard, id, SeatId::spectator(room.spectators as usize));
        room.spectators += 1;
        let secret = Secret(cx.entropy.bytes());
        cx.shards.send(room.shard, ToShard::Room(id, RoomOrder::AddSpectator(secret)));
        Ok(self.token(address, secret))
    }

    /// Stops a room if it is open. Either way, `caller` hears when the store has the room's end.
    pub fn cancel(&mut self, cx: &mut Context, id: RoomId, why: String, caller: Caller) {
        match self.open.get_mut(&id) {
            Some(room) => room.stop(cx, id, End::new(EndReason::Cancelled, why)).push(caller),
            None => cx.reply_when_stored(caller),
        }
    }

    pub fn stop_all(&mut self, cx: &mut Context, why: &str) {
        for (&id, room) in self.open.iter_mut().filter(|(_, room)| room.stopped_by.is_none()) {
            room.stop(cx, id, End::new(EndReason::Shutdown, why));
        }
    }

    /// Stores a room's result. Its shard is told once that is done, or has failed.
    pub fn handle_result(&mut self, cx: &mut Context, id: RoomId, result: Box<RoomResult>) {
        let (room, reason) = (&self.open[&id], result.end.reason());
        let name = label(reason.as_str_name(), "END_REASON_");
        tracing::info!(room = %id, reason = %name, frames = result.frames, "a room has its result");
        *self.results.entry(reason).or_default() += 1;
        cx.store_for(Write::Result(id, result, room.seats.clone()), Waiter::Result(id, room.shard));
    }

    /// Frees an ended room's seats, and has the store show its result to the backend.
    pub fn handle_end(&mut self, cx: &mut Context, sessions: &mut Sessions, id: RoomId) {
        let room = self.open.remove(&id).expect("a room ends once");
        for player in room.seats.into_iter().map(Identity::from) {
            self.seats.remove(player, id);
            self.tell_seats(cx, sessions, player);
        }
        cx.store(Write::End(id));
        room.stopped_by.into_iter().flatten().for_each(|caller| cx.reply_when_stored(caller));
    }

    /// Takes a seat from a player who has left it for good. Returns that player.
    pub fn handle_leave(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        id: RoomId,
        seat: SeatId,
    ) -> Identity {
        let player = self.open[&id].seats[seat.index()].into();
        self.seats.remove(player, id);
        self.tell_seats(cx, sessions, player);
        player
    }

    /// Takes the seats that a player has on other hosts.
    pub fn set_seats_elsewhere(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        player: Identity,
        seats: Vec<SeatNotice>,
    ) {
        if self.seats.set_elsewhere(player, seats) {
            self.tell_seats(cx, sessions, player);
        }
    }

    pub fn forget_seats_elsewhere(&mut self) {
        self.seats.forget_elsewhere();
    }

    /// Sends a player its seats, if it is logged in.
    pub fn tell_seats(&self, cx: &mut Context, sessions: &mut Sessions, player: Identity) {
        if sessions.contains(player) {
            sessions.send(&mut cx.shards, player, PlayerOrder::Seats(self.seats.notices(player)));
        }
    }

    pub fn seats(&self) -> &Seats {
        &self.seats
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn results(&self) -> &BTreeMap<EndReason, u64> {
        &self.results
    }

    pub fn shard_of(&self, id: RoomId) -> Result<usize, Refusal> {
        let missing = || Refusal::new(Reason::NotFound, format!("room {id} is not open"));
        self.open.get(&id).map(|room| room.shard).ok_or_else(missing)
    }

    /// How many rooms are open or being stored.
    pub fn count(&self) -> usize {
        self.new.len() + self.open.len()
    }

    /// Whether every room has ended, but for those on these `hung` shards.
    pub fn have_ended(&self, hung: &[usize]) -> bool {
        self.new.is_empty() && self.open.values().all(|room| hung.contains(&room.shard))
    }

    fn find_shard(
        &self,
        cx: &Context,
        request: &RoomRequest,
        is_draining: bool,
    ) -> Result<(Arc<RoomSettings>, usize), RoomError> {
        let unknown =
            || RoomError::UnknownType(Vec::from_iter(self.types.keys().cloned()).join(", "));
        let settings = self.types.get(&request.room_type).ok_or_else(unknown)?;
        let shard = cx.shards.least_loaded();
        let streams: u64 = cx.shards.stats().map(|stats| stats.streams).sum();
        let lacks_files = (self.count() as u64 + 1) * FILES_A_ROOM + streams > self.most_files;
        if !(1..=settings.most_seats()).contains(&request.seats.len()) {
            Err(RoomError::Seats(settings.most_seats()))
        } else if is_draining {
            Err(RoomError::Draining)
        } else if cx.journal.is_failing() {
            Err(RoomError::Unstored("it is failing".into()))
        } else if self.count() >= self.most_open || lacks_files || cx.shards.is_congested(shard) {
            Err(RoomError::Overloaded)
        } else if cx.shards.is_full(shard) {
            Err(RoomError::Busy)
        } else {
            Ok((settings.clone(), shard))
        }
    }

    fn token(&self, address: SeatAddress, secret: Secret) -> String {
        SeatToken { server: self.address.clone(), address, secret }.encode()
    }
}

impl OpenRoom {
    /// Tells the room's shard to stop it, unless it has been told. Returns who waits for the end.
    fn stop(&mut self, cx: &mut Context, id: RoomId, end: End) -> &mut Vec<Caller> {
        if self.stopped_by.is_none() {
            cx.shards.send(self.shard, ToShard::Room(id, RoomOrder::Stop(end)));
        }
        self.stopped_by.get_or_insert_default()
    }
}

fn seat_address(shard: usize, room: RoomId, seat: SeatId) -> SeatAddress {
    SeatAddress { shard: shard as u8, room, seat }
}

/// Hands a stream that the shard `origin` has accepted to the shard of the room that it names.
pub fn forward_join(cx: &mut Context, origin: usize, join: Box<SeatJoin>) {
    let refusal = match join.proof.shard as usize {
        shard if shard >= cx.shards.count() => no_such_seat(),
        shard if cx.shards.is_congested(shard) => congested(),
        shard => return cx.shards.send(shard, ToShard::Join(join)),
    };
    let detached = Box::new(join.detached);
    cx.shards.send(origin, ToShard::Dismiss { detached, refusal, redirect: None });
}
