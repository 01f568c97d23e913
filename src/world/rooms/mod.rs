//! The open rooms: creating each exactly once, making its tokens, and getting its result stored.
//!
//! A room is stored before it is opened, and its result is stored before its shard tells anyone.

mod arrival;
mod listings;
mod open_room;
mod seats;
mod strays;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::{End, EndReason, Presence, Reason, Refusal, SeatNotice};
use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret, Time};

pub use arrival::{Arrival, launch_of};
pub use seats::Seats;
pub use strays::{StrayToLocate, Strays};

use super::command::{
    Caller, Command, GivenSeat, Listing, Reply, RoomError, RoomRequest, RulesReply,
};
use super::context::Context;
use super::directory::Sessions;
use super::journal::{Outcome, SeatEvent, SeatWrite, Waiter, Write};
use crate::base::account::Accounts;
use crate::base::stats::Load;
use crate::base::stats::label;
use crate::config::{Config, EventKind, RoomSettings, RoomTypes};
use crate::messages::{CallId, Identity, PlayerOrder, ToShard, reload_delays};
use crate::room::{
    Denied, Granted, MoveStep, Newcomer, Request, RequestId, RoomOrder, RoomPlan, RoomResult,
    SeatChange, SeatPlan, SeatUpdate,
};
use listings::Listings;
use open_room::OpenRoom;

/// A room takes one file for its replay and leaves another free, so that rooms never use up the
/// files that logins need.
const FILES_A_ROOM: u64 = 2;

/// A room that is being stored.
struct NewRoom {
    room_type: String,
    plan: RoomPlan,
    tokens: Vec<String>,
    listing: Option<Box<Listing>>,
    shard: usize,
    caller: Caller,
}

pub struct Rooms {
    /// The types that new rooms are opened with.
    types: RoomTypes,
    most_open: usize,
    /// How many files the streams and the rooms may have open together.
    most_files: u64,
    /// The address at which players reach this host.
    address: String,
    /// In a cluster, some of the other hosts, for tokens to name.
    pub other_hosts: Vec<String>,
    last_id: RoomId,
    new: BTreeMap<RoomId, NewRoom>,
    open: BTreeMap<RoomId, OpenRoom>,
    /// The rooms that are being rebuilt. Whoever asks for one is to try again.
    arriving: BTreeSet<RoomId>,
    /// The rooms that a drain has moved to other hosts, and when the last one went.
    departed: (BTreeSet<RoomId>, Option<Time>),
    seats: Seats,
    pub listings: Listings,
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
        let (last_id, new, open, arriving, seats, listings, results) = Default::default();
        Self {
            types,
            most_open,
            most_files,
            address,
            other_hosts: Vec::new(),
            last_id,
            new,
            open,
            arriving,
            departed: Default::default(),
            seats,
            listings,
            results,
        }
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
        let id = RoomId(cx.id_after(self.last_id.0));
        self.last_id = id;

        let seats = (0..).map(SeatId).zip(&request.seats).map(|(seat, &occupant)| SeatPlan {
            occupant,
            account: None,
            data: request.seat_data.get(&seat).cloned().unwrap_or_default(),
            secret: Secret(cx.entropy.bytes()),
        });
        let seats = Vec::from_iter(seats);
        let token = |(seat, plan): (u16, &SeatPlan)| {
            self.token(seat_address(shard, id, SeatId(seat)), plan.secret)
        };
        let tokens = Vec::from_iter((0..).zip(&seats).map(token));
        cx.shards.expect_load(shard, settings.load(seats.len()));
        let (key, data) = (RoomRequest::shown_key(request.key.clone()), request.data.clone());
        let launch = launch_of(id, &settings, || u64::from_le_bytes(cx.entropy.bytes()));
        let secret = Secret(cx.entropy.bytes());
        let game_version = request.version.clone();
        let plan = RoomPlan { id, settings, game_version, key, data, seats, secret, launch };
        let (room_type, listing) = (request.room_type.clone(), request.listing.clone());
        cx.store_for(
            Write::Room(id, Box::new(request), tokens.clone(), secret),
            Waiter::NewRoom(id),
        );
        self.new.insert(id, NewRoom { room_type, plan, tokens, listing, shard, caller });
        Ok(())
    }

    /// Takes the accounts that the store has found while it stored new rooms.
    pub fn handle_accounts(&mut self, accounts: &Accounts) {
        if accounts.0.is_empty() {
            return;
        }
        for seat in self.new.values_mut().flat_map(|room| &mut room.plan.seats) {
            seat.account = accounts.0.get(&seat.occupant.player).cloned().or(seat.account.take());
        }
    }

    /// Takes the types that new rooms are opened with. The rules of the open arenas are told if their
    /// settings have changed.
    pub fn reload(&mut self, cx: &mut Context, types: RoomTypes) {
        let mut delays = reload_delays();
        for (&id, room) in &mut self.open {
            room.update_game_settings(cx, id, &types);
            room.update_script(cx, id, &types, &mut delays);
        }
        self.types = types;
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
        let NewRoom { room_type, plan, tokens, listing, shard, caller } =
            self.new.remove(&id).expect("a room is stored once");
        let created = match &outcome {
            Outcome::Stored => Ok(id),
            Outcome::Duplicate(earlier) => Ok(*earlier),
            Outcome::Failed(why) => Err(RoomError::Unstored(why.clone()).into()),
            Outcome::InDoubt(why) => Err(RoomError::InDoubt(why.clone()).into()),
            Outcome::Taken => Err(RoomError::EntryEnded.into()),
        };
        cx.reply(caller, created.map(Reply::Room));
        if outcome != Outcome::Stored {
            return Vec::new();
        }
        let seats = Vec::from_iter(plan.seats.iter().map(|seat| seat.occupant));
        let players = Vec::from_iter(seats.iter().copied().map(Identity::from));
        let mut room =
            OpenRoom::new(plan.key.clone(), room_type, plan.settings.clone(), seats, shard);
        cx.shards.send(shard, ToShard::OpenRoom(Box::new(plan)));
        // There may have been a reload while the room was being stored.
        room.update_game_settings(cx, id, &self.types);
        self.open.insert(id, room);
        listing.into_iter().for_each(|listing| self.listings.add(id, *listing));
        for ((seat, &player), token) in (0..).map(SeatId).zip(&players).zip(tokens) {
            self.seats.add(player, seat_address(shard, id, seat), token);
            self.tell_seats(cx, sessions, player);
        }
        players
    }

    /// These rooms are being rebuilt, and each will have its [`Arrival`].
    pub fn expect(&mut self, rooms: impl IntoIterator<Item = RoomId>) {
        self.arriving.extend(rooms);
    }

    pub fn is_arriving(&self, id: RoomId) -> bool {
        self.arriving.contains(&id)
    }

    /// Sends a rebuilt room to its shard, or ends it. Returns the players who have seats in it.
    pub fn handle_arrival(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        arrival: Arrival,
    ) -> Vec<Identity> {
        let Arrival { id, room_type, key, listing, is_open, shard, room, failure } = arrival;
        self.arriving.remove(&id);
        self.departed.0.remove(&id);
        let goes_on = is_open && failure.is_none();
        if let Some(result) = failure {
            *self.results.entry(result.end.reason()).or_default() += 1;
            cx.store(Write::Result(id, result));
            cx.store(Write::End(id));
        }
        let Some(mut rebuilt) = room else { return Vec::new() };
        let (seats, settings) = (Vec::from_iter(rebuilt.seats()), rebuilt.room.settings().clone());
        rebuilt.events.retain(|_| goes_on);
        cx.shards.send(shard, ToShard::AdoptRoom(id, rebuilt));
        if !goes_on {
            return Vec::new();
        }

        cx.shards.expect_load(shard, settings.load(seats.len()));
        let occupants = seats.iter().map(|&(occupant, ..)| occupant).collect();
        let mut room = OpenRoom::new(key, room_type, settings, occupants, shard);
        // There may have been a reload while the room was being rebuilt.
        room.update_game_settings(cx, id, &self.types);
        room.update_script(cx, id, &self.types, Duration::default);
        self.open.insert(id, room);
        let mut seated = Vec::new();
        for (seat, (occupant, presence, secret)) in (0..).map(SeatId).zip(seats) {
            let (address, Some(secret)) = (seat_address(shard, id, seat), secret) else { continue };
            self.seats.add(occupant.into(), address, self.token(address, secret));
            self.tell_seats(cx, sessions, occupant.into());
            seated.push(occupant);
            if presence == Presence::Offline && listing.is_some() {
                cx.calls.insist(cx.now, Command::FreeSeat(id, seat, Some(occupant.into())));
            }
        }
        listing.into_iter().for_each(|listing| self.listings.restore(id, listing, &seated));
        seated.into_iter().map(Identity::from).collect()
    }

    /// Asks a room to seat a newcomer. A repeat is passed on even if no newcomer would be now.
    pub fn add_seat(
        &self,
        cx: &mut Context,
        id: RoomId,
        newcomer: Newcomer,
        call: CallId,
        is_draining: bool,
    ) -> Result<(), RoomError> {
        let shard = self.find(id)?.shard;
        if self.seats.token(Identity { zone: newcomer.zone, player: newcomer.player }, id).is_none()
        {
            check_capacity(cx, shard, 0, is_draining)?;
            if cx.journal.is_short_of_space() {
                return Err(RoomError::Unstored("the data disk is nearly full".into()));
            }
        }
        self.ask(cx, id, Request::Seat(newcomer), call)
    }

    /// Passes a request to its room. `handle_answer` goes on.
    pub fn ask(
        &self,
        cx: &mut Context,
        id: RoomId,
        request: Request,
        call: CallId,
    ) -> Result<(), RoomError> {
        let shard = self.find(id)?.shard;
        if cx.shards.is_congested(shard) {
            return Err(Denied::Overloaded.into());
        }
        cx.shards
            .send(shard, ToShard::Room(id, RoomOrder::Request(RequestId(call.0), request.into())));
        Ok(())
    }

    pub fn handle_answer(
        &self,
        cx: &mut Context,
        id: RoomId,
        request: RequestId,
        answer: Result<Granted, Denied>,
    ) {
        let call = CallId(request.0);
        match answer {
            Ok(Granted::Seat(seat)) => {
                let occupant = self.open[&id].seats[seat.index()];
                let token = self.seats.token(occupant.into(), id).expect("the player has the seat");
                cx.hold_reply(call, Reply::Seat(GivenSeat { seat, occupant, token: token.into() }));
            }
            Ok(Granted::Spectator(seat, secret)) => {
                let token = self.token(seat_address(self.open[&id].shard, id, seat), secret);
                cx.reply(Caller::Api(call), Ok(Reply::Token(token)))
            }
            Ok(Granted::NoSpectator(most)) => {
                cx.reply(Caller::Api(call), Err(RoomError::TooManySpectators(most).into()))
            }
            Ok(Granted::Freed | Granted::Frozen) => cx.hold_reply(call, Reply::Done(())),
            Ok(Granted::Pause(state)) => cx.reply(Caller::Api(call), Ok(Reply::Pause(state))),
            Ok(Granted::Reply(json)) => {
                cx.reply(Caller::Api(call), Ok(Reply::Rules(RulesReply(json))))
            }
            Err(denied) => cx.reply(Caller::Api(call), Err(RoomError::from(denied).into())),
        }
    }

    /// Asks a room for the token of one more spectator, who in an arena follows `seat`.
    pub fn add_spectator(
        &self,
        cx: &mut Context,
        id: RoomId,
        seat: Option<SeatId>,
        call: CallId,
    ) -> Result<(), RoomError> {
        let room = self.find(id)?;
        if room.settings.spectators == 0 {
            return Err(RoomError::NoSpectators);
        } else if seat.is_some() != room.settings.rules().is_some() {
            return Err(RoomError::FollowedSeat);
        } else if let Some(seat) = seat.filter(|seat| seat.index() >= room.seats.len()) {
            return Err(Denied::NoSuchSeat(seat).into());
        }
        self.ask(cx, id, Request::Spectate(seat), call)
    }

    /// Returns false if the room is to answer `call`. Once it has been told to freeze, it must be
    /// told to thaw or to depart, whatever it has answered.
    pub fn take_move_step(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        id: RoomId,
        step: MoveStep,
        call: CallId,
    ) -> Result<bool, RoomError> {
        let room = self.open.get_mut(&id).ok_or(Denied::Ended)?;
        let (shard, is_question) = (room.shard, matches!(step, MoveStep::Check | MoveStep::Freeze));
        if is_question && room.stopped_by.is_some() {
            return Err(Denied::Ended.into());
        }
        room.is_frozen = matches!(step, MoveStep::Freeze);
        if let MoveStep::Depart(..) = step {
            for player in std::mem::take(&mut room.seats).into_iter().map(Identity::from) {
                self.seats.remove(player, id);
                self.tell_seats(cx, sessions, player);
            }
            self.open.remove(&id);
            self.listings.remove(id);
            self.departed.0.insert(id);
            self.departed.1 = Some(cx.now);
        }
        cx.shards.send(shard, ToShard::MoveRoom(id, RequestId(call.0), step.into()));
        Ok(!is_question)
    }

    pub fn has_space_for(&self, cx: &Context, rooms: usize) -> bool {
        self.count() + rooms <= self.most_open
            && check_capacity(cx, cx.shards.least_loaded(), 0, false).is_ok()
    }

    pub fn open_ids(&self) -> Vec<RoomId> {
        self.open.keys().copied().collect()
    }

    pub fn types(&self) -> &RoomTypes {
        &self.types
    }

    pub fn last_departure(&self) -> Option<Time> {
        self.departed.1
    }

    /// Stops a room if it is open. Either way, `caller` hears when the store has the room's end.
    pub fn cancel(&mut self, cx: &mut Context, id: RoomId, why: String, caller: Caller) {
        if self.find(id).is_err_and(|denied| denied == Denied::Moving) {
            return cx.reply(caller, Err(RoomError::from(Denied::Moving).into()));
        }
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
        self.listings.close(id);
        cx.store_for(Write::Result(id, result), Waiter::Result(id, room.shard));
    }

    /// Frees an ended room's seats, and has the store show its result to the backend.
    pub fn handle_end(&mut self, cx: &mut Context, sessions: &mut Sessions, id: RoomId) {
        let room = self.open.remove(&id).expect("a room ends once");
        for player in room.seats.into_iter().map(Identity::from) {
            self.seats.remove(player, id);
            self.tell_seats(cx, sessions, player);
        }
        self.listings.remove(id);
        cx.store(Write::End(id));
        room.stopped_by.into_iter().flatten().for_each(|caller| cx.reply_when_stored(caller));
    }

    /// Keeps up with what has become of a seat, and stores that. Returns the seat's player.
    pub fn handle_seat(
        &mut self,
        cx: &mut Context,
        sessions: &mut Sessions,
        id: RoomId,
        SeatUpdate { number: change_number, seat, occupant, change }: SeatUpdate,
    ) -> Identity {
        let kind = match change {
            SeatChange::Given { secret, earlier: number, former } => {
                let address = seat_address(self.open[&id].shard, id, seat);
                let token = self.token(address, secret);
                self.open.get_mut(&id).expect("it is open").seat(seat, occupant);
                self.seats.add(occupant.into(), address, token.clone());
                self.tell_seats(cx, sessions, occupant.into());
                let write = SeatWrite {
                    seat,
                    occupant,
                    token,
                    number,
                    change_number,
                    former: former.map(|former| *former),
                };
                cx.store_for(Write::Seat(id, write.into()), Waiter::Newcomer(occupant.into()));
                self.listings.seat(cx, id, occupant);
                return occupant.into();
            }
            SeatChange::Joined => EventKind::SeatJoined,
            SeatChange::Offline => EventKind::SeatOffline,
            SeatChange::Left => EventKind::SeatLeft,
        };
        let key = self.open[&id].key.clone();
        cx.store(Write::SeatEvent(
            kind,
            SeatEvent { room: id, key, seat, occupant, change_number }.into(),
        ));
        if kind == EventKind::SeatLeft {
            self.seats.remove(occupant.into(), id);
            self.tell_seats(cx, sessions, occupant.into());
            self.listings.unseat(cx, id, occupant);
        } else if kind == EventKind::SeatOffline && self.listings.has(id) {
            cx.calls.insist(cx.now, Command::FreeSeat(id, seat, Some(occupant.into())));
        } else if kind == EventKind::SeatJoined {
            self.listings.note_join(id, occupant);
        }
        occupant.into()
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

    /// How many rooms are open, or are being stored or rebuilt.
    pub fn count(&self) -> usize {
        self.new.len() + self.open.len() + self.arriving.len()
    }

    /// Whether every room has ended, but for those on these `hung` shards.
    pub fn have_ended(&self, hung: &[usize]) -> bool {
        self.new.is_empty() && self.open.values().all(|room| hung.contains(&room.shard))
    }

    fn find(&self, id: RoomId) -> Result<&OpenRoom, Denied> {
        match self.open.get(&id) {
            Some(room) if !room.is_frozen => Ok(room),
            None if !self.is_arriving(id) && !self.departed.0.contains(&id) => Err(Denied::Ended),
            _ => Err(Denied::Moving),
        }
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
        let (least, most) = (usize::from(!settings.start_with_first), settings.most_seats());
        if !(least..=most).contains(&request.seats.len()) {
            return Err(RoomError::Seats(least, most));
        }
        check_capacity(cx, shard, settings.load(request.seats.len()), is_draining)?;
        if self.count() >= self.most_open || lacks_files || cx.shards.is_congested(shard) {
            return Err(RoomError::Overloaded);
        }
        Ok((settings.clone(), shard))
    }

    fn token(&self, address: SeatAddress, secret: Secret) -> String {
        SeatToken {
            server: self.address.clone(),
            address,
            secret,
            other_hosts: self.other_hosts.clone(),
        }
        .encode()
    }
}

/// Fails unless a shard may be given more players, with a `room` of this usual cost.
fn check_capacity(
    cx: &Context,
    shard: usize,
    room: Load,
    is_draining: bool,
) -> Result<(), RoomError> {
    if is_draining {
        Err(RoomError::Draining)
    } else if cx.journal.is_failing() {
        Err(RoomError::Unstored("it is failing".into()))
    } else if !cx.shards.takes(shard, room) {
        Err(RoomError::Busy)
    } else {
        Ok(())
    }
}

fn seat_address(shard: usize, room: RoomId, seat: SeatId) -> SeatAddress {
    SeatAddress { shard: shard as u8, room, seat }
}
