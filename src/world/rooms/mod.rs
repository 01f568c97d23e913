//! The open rooms: creating each exactly once, making its tokens, and getting its result stored.
//!
//! A room is stored before it is opened, and its result is stored before its shard tells anyone.

mod listings;
mod seats;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use tickshard_proto::wire::{End, EndReason, Reason, Refusal, SeatNotice};
use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret};

use tickshard_script::{Kind, Launch};

pub use seats::Seats;

use super::command::{
    Caller, Command, GivenSeat, Listing, Reply, RoomError, RoomRequest, RulesReply,
};
use super::context::Context;
use super::directory::Sessions;
use super::journal::{Outcome, SeatEvent, SeatWrite, Waiter, Write};
use crate::base::account::Accounts;
use crate::base::stats::Load;
use crate::base::stats::label;
use crate::config::{Config, EventKind, GameSettings, RoomSettings, RulesChoice};
use crate::messages::{
    CallId, Identity, PlayerOrder, RulesId, SeatJoin, ToShard, congested, no_such_seat,
    reload_delays,
};
use crate::room::{
    Denied, Granted, Newcomer, Occupant, Request, RequestId, RoomOrder, RoomPlan, RoomResult,
    SeatChange, SeatPlan,
};
use listings::Listings;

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

struct OpenRoom {
    key: Option<String>,
    room_type: String,
    settings: Arc<RoomSettings>,
    /// The settings of the game that an arena's rules were last given.
    game: Option<GameSettings>,
    /// The rules of an arena that takes new versions of its script, with the last that it was given.
    hot_rules: Option<RulesChoice>,
    /// The last player of each seat, as the room has told it.
    seats: Vec<Occupant>,
    newcomers: u32,
    shard: usize,
    spectators: u32,
    /// Set once the room has been told to stop. These callers hear when its end is stored.
    stopped_by: Option<Vec<Caller>>,
}

pub struct Rooms {
    /// The types that new rooms are opened with.
    types: BTreeMap<String, Arc<RoomSettings>>,
    most_open: usize,
    /// How many files the streams and the rooms may have open together.
    most_files: u64,
    /// The address at which players reach this host.
    address: String,
    last_id: RoomId,
    new: BTreeMap<RoomId, NewRoom>,
    open: BTreeMap<RoomId, OpenRoom>,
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
        let (last_id, new, open, seats, listings, results) = Default::default();
        Self { types, most_open, most_files, address, last_id, new, open, seats, listings, results }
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
        let (key, data) = (request.key.clone(), request.data.clone());
        // A key that the server has made is longer than any of a backend's, and is shown to nobody.
        let key = key.filter(|key| key.len() <= RoomRequest::BACKEND_KEY_BYTES);
        let launch = settings.script().map(|script| {
            // A lockstep replay has no seed but the room's id, and its referee has no secrets.
            let is_arena = script.kind() == Kind::Arena;
            let seed = if is_arena { u64::from_le_bytes(cx.entropy.bytes()) } else { id.0 };
            Arc::new(Launch::new(script, seed))
        });
        let game_version = request.version.clone();
        let plan = RoomPlan { id, settings, game_version, key, data, seats, launch };
        let (room_type, listing) = (request.room_type.clone(), request.listing.clone());
        cx.store_for(Write::Room(id, Box::new(request), tokens.clone()), Waiter::NewRoom(id));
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
    pub fn reload(&mut self, cx: &mut Context, types: BTreeMap<String, Arc<RoomSettings>>) {
        let mut delays = reload_delays();
        for (&id, room) in &mut self.open {
            room.update_game_settings(cx, id, &types);
            let now = types.get(&room.room_type).and_then(|settings| settings.hot_rules());
            if let Some(script) =
                room.hot_rules.as_mut().zip(now).and_then(|(given, now)| given.update_script(now))
            {
                cx.shards
                    .send(room.shard, ToShard::Room(id, RoomOrder::ReloadScript(script, delays())));
            }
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
        let (key, settings) = (plan.key.clone(), plan.settings.clone());
        let (game, (newcomers, spectators, stopped_by)) =
            (settings.game().cloned(), Default::default());
        let mut room = OpenRoom {
            key,
            room_type,
            hot_rules: settings.hot_rules().cloned(),
            settings,
            game,
            seats,
            newcomers,
            shard,
            spectators,
            stopped_by,
        };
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

    /// Asks a room to seat a newcomer. A repeat is passed on even if no newcomer would be now.
    pub fn add_seat(
        &self,
        cx: &mut Context,
        id: RoomId,
        newcomer: Newcomer,
        call: CallId,
        is_draining: bool,
    ) -> Result<(), RoomError> {
        let shard = self.open.get(&id).ok_or(Denied::Ended)?.shard;
        if self.seats.token(Identity { zone: newcomer.zone, player: newcomer.player }, id).is_none()
        {
            check_capacity(cx, shard, 0, is_draining)?;
            if cx.journal.is_short_of_space() {
                return Err(RoomError::Unstored("the data disk is nearly full".into()));
            }
        }
        let secret = Secret(cx.entropy.bytes());
        self.ask(cx, id, Request::Seat(newcomer, secret), call)
    }

    /// Passes a request to its room. `handle_answer` goes on.
    pub fn ask(
        &self,
        cx: &mut Context,
        id: RoomId,
        request: Request,
        call: CallId,
    ) -> Result<(), RoomError> {
        let shard = self.open.get(&id).ok_or(Denied::Ended)?.shard;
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
            Ok(Granted::Freed) => cx.hold_reply(call, Reply::Done(())),
            Ok(Granted::Pause(state)) => cx.reply(Caller::Api(call), Ok(Reply::Pause(state))),
            Ok(Granted::Reply(json)) => {
                cx.reply(Caller::Api(call), Ok(Reply::Rules(RulesReply(json))))
            }
            Err(denied) => cx.reply(Caller::Api(call), Err(RoomError::from(denied).into())),
        }
    }

    /// Makes a token for one more spectator of a room, who in an arena follows `seat`.
    pub fn add_spectator(
        &mut self,
        cx: &mut Context,
        id: RoomId,
        seat: Option<SeatId>,
    ) -> Result<String, RoomError> {
        let room = self.open.get_mut(&id).ok_or(Denied::Ended)?;
        if room.settings.spectators == 0 {
            return Err(RoomError::NoSpectators);
        } else if seat.is_some() != room.settings.rules().is_some() {
            return Err(RoomError::FollowedSeat);
        } else if let Some(seat) = seat.filter(|seat| seat.index() >= room.seats.len()) {
            return Err(Denied::NoSuchSeat(seat).into());
        } else if room.spectators >= room.settings.spectators {
            return Err(RoomError::TooManySpectators(room.settings.spectators));
        } else if cx.shards.is_congested(room.shard) {
            return Err(RoomError::Overloaded);
        }
        let address = seat_address(room.shard, id, SeatId::spectator(room.spectators as usize));
        room.spectators += 1;
        let secret = Secret(cx.entropy.bytes());
        cx.shards.send(room.shard, ToShard::Room(id, RoomOrder::AddSpectator(secret, seat)));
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
        (id, seat): (RoomId, SeatId),
        change: SeatChange,
    ) -> Identity {
        let kind = match change {
            SeatChange::Given { occupant, secret, former } => {
                let address = seat_address(self.open[&id].shard, id, seat);
                let token = self.token(address, secret);
                let number = self.open.get_mut(&id).expect("it is open").seat(seat, occupant);
                self.seats.add(occupant.into(), address, token.clone());
                self.tell_seats(cx, sessions, occupant.into());
                let write = SeatWrite {
                    seat,
                    occupant,
                    token,
                    number,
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
        let (key, occupant) = (self.open[&id].key.clone(), self.open[&id].seats[seat.index()]);
        cx.store(Write::SeatEvent(kind, SeatEvent { room: id, key, seat, occupant }.into()));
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
        SeatToken { server: self.address.clone(), address, secret }.encode()
    }
}

impl OpenRoom {
    /// A room whose type is gone, or is no longer an arena, keeps the settings that it has.
    fn update_game_settings(
        &mut self,
        cx: &mut Context,
        id: RoomId,
        types: &BTreeMap<String, Arc<RoomSettings>>,
    ) {
        let now = types.get(&self.room_type).and_then(|settings| settings.game());
        if let Some((given, now)) =
            self.game.as_mut().zip(now).filter(|(given, now)| *given != *now)
        {
            *given = now.clone();
            cx.shards.send(self.shard, ToShard::FromBackend(RulesId::Room(id), vec![now.into()]));
        }
    }

    /// Returns how many newcomers the room has had before this one.
    fn seat(&mut self, seat: SeatId, occupant: Occupant) -> u32 {
        self.seats.resize(self.seats.len().max(seat.index() + 1), occupant);
        self.seats[seat.index()] = occupant;
        self.newcomers += 1;
        self.newcomers - 1
    }

    /// Tells the room's shard to stop it, unless it has been told. Returns who waits for the end.
    fn stop(&mut self, cx: &mut Context, id: RoomId, end: End) -> &mut Vec<Caller> {
        if self.stopped_by.is_none() {
            cx.shards.send(self.shard, ToShard::Room(id, RoomOrder::Stop(end)));
        }
        self.stopped_by.get_or_insert_default()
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
