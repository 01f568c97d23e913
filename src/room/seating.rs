//! Seats that come and go in an open room: which seat a newcomer gets, and what becomes of the
//! player who had it.

use std::collections::VecDeque;
use std::sync::Arc;

use tickshard_proto::wire::{self, Presence};
use tickshard_proto::{PlayerId, RoomId, SeatAddress, SeatId, Secret, Time, ZoneId};
use tickshard_rules::engine::REFUSAL_CHARS;

use super::game::{Game, GameContext, change_roster};
use super::io::SeatChange;
use super::orders::{Occupant, derive_secret, logged_account};
use super::requests::{Denied, Newcomer, Request, RequestId};
use super::result::Exit;
use super::roster::{RosterChange, RosterEntry};
use super::seat::Seat;
use crate::config::RoomSettings;
use crate::net::link::LinkAcceptor;

/// A tick takes this many requests, so that their data fits the log's memory beside a frame.
const REQUESTS_A_TICK: usize = 8;
const MOST_WAITING: usize = 256;
/// A room's result names everyone who sat, and has to stay of a size that a backend can take.
const MOST_NEWCOMERS: u32 = 100_000;

pub struct Seating {
    shard: u8,
    room: RoomId,
    secret: Secret,
    settings: Arc<RoomSettings>,
    /// A running room takes requests as its tick begins, since its game changes only in a tick.
    waiting: VecDeque<(RequestId, Box<Request>)>,
    /// How many players have been given a seat since the room opened.
    pub newcomers: u32,
}

impl Seating {
    pub fn new(shard: u8, room: RoomId, secret: Secret, settings: Arc<RoomSettings>) -> Self {
        Self { shard, room, secret, settings, waiting: VecDeque::new(), newcomers: 0 }
    }

    pub fn make_seat(&self, seat: SeatId, secret: Secret, data: &str) -> Seat {
        let address = SeatAddress { shard: self.shard, room: self.room, seat };
        Seat::new(LinkAcceptor::new(address, secret), data)
    }

    /// Keeps a request for the next tick.
    pub fn defer(&mut self, id: RequestId, request: Box<Request>) -> Result<(), Denied> {
        if self.waiting.len() == MOST_WAITING {
            return Err(Denied::Overloaded);
        }
        self.waiting.push_back((id, request));
        Ok(())
    }

    /// Returns the requests for this tick, or with `is_last` all that there are.
    pub fn take_due(&mut self, is_last: bool) -> Vec<(RequestId, Box<Request>)> {
        let most = if is_last { MOST_WAITING } else { REQUESTS_A_TICK };
        self.waiting.drain(..self.waiting.len().min(most)).collect()
    }

    /// Gives a newcomer a seat, or returns the one that the same request has given it before.
    pub fn seat(
        &mut self,
        now: Time,
        newcomer: Newcomer,
        game: &mut dyn Game,
        room: &mut GameContext<'_>,
    ) -> Result<SeatId, Denied> {
        if let Some(earlier) = self.find_earlier(&newcomer, room) {
            return earlier;
        }
        let (id, side) = self.choose(&newcomer, game, room)?;
        let Newcomer { zone, player, account, data, replaces, .. } = newcomer;
        let (occupant, takes_over) = (Occupant { zone, player, side }, replaces.is_some());
        let (player, account) =
            (Some(occupant.into()), logged_account(&self.settings, account.as_ref()));
        let seating = wire::Seating { seat: id.0.into(), player, data, takes_over, account };
        game.admit_newcomer(&seating, room.log).map_err(|denied| match denied {
            Denied::Refused(why) => Denied::Refused(why.chars().take(REFUSAL_CHARS).collect()),
            denied => denied,
        })?;
        self.give(now, seating, game, room);
        Ok(id)
    }

    /// Puts a newcomer into the seat that was chosen for it.
    pub fn give(
        &mut self,
        now: Time,
        seating: wire::Seating,
        game: &mut dyn Game,
        room: &mut GameContext<'_>,
    ) {
        let (id, earlier) = (SeatId(seating.seat as u16), self.newcomers);
        let secret = derive_secret(&self.secret, false, earlier);
        let mut seat = self.make_seat(id, secret, &seating.data);
        seat.become_newcomer(room.age);
        let former = if let Some(last) = room.seats.get_mut(id.index()) {
            let how = if seating.takes_over { Exit::Replaced } else { Exit::Freed };
            last.evict(now, id, how, room.log, room.io);
            let mut entry = room.log.roster()[id];
            if entry.presence != Presence::Left {
                entry.since_frame = game.frames() + 1;
            }
            let mut result = last.result(&entry, false, self.settings.frame_hz);
            game.complete_seat_result(id, &mut result);
            result.withdrawn = result.report.is_some();
            last.pass_to(seat);
            Some(Box::new(result))
        } else {
            room.seats.push(seat);
            None
        };
        self.newcomers += 1;
        let frame = game.frames() + 1;
        change_roster(RosterChange::Seating { seating, frame }, room.age, game, room.log);
        room.log.announce(id, SeatChange::Given { secret, earlier, former }, room.io);
    }

    /// Returns the newcomer's seat and side. A free seat is used before a new one, and first of all
    /// the one that this player had before.
    fn choose(
        &self,
        newcomer: &Newcomer,
        game: &dyn Game,
        room: &GameContext<'_>,
    ) -> Result<(SeatId, u32), Denied> {
        let (entries, most) = (room.log.roster().entries(), self.settings.most_seats());
        // A seat keeps its player until its last inputs have landed, and while its report counts.
        let is_free = |entry: &&RosterEntry| {
            let id = entry.id;
            // Before the start and in a pause, no frame comes that could say that it has left.
            let stands_still =
                game.frames() == 0 || game.pause_state().is_some_and(|pause| pause.is_paused);
            let has_gone = entry.presence == Presence::Left || stands_still && game.queued(id) == 0;
            (room.seats[id.index()].is_leaving() && has_gone || self.is_shut_out(entry))
                && !game.has_voted(id)
        };
        let (id, side) = match newcomer.replaces {
            Some(id) => (id, entries.get(id.index()).ok_or(Denied::NoSuchSeat(id))?.side()),
            None => {
                let new = (entries.len() < most).then_some(SeatId(entries.len() as u16));
                let is_own = |entry: &&RosterEntry| entry.is_of((newcomer.zone, newcomer.player));
                let free = || entries.iter().filter(is_free);
                let id = free().find(is_own).or(free().next()).map(|entry| entry.id).or(new);
                (id.ok_or(Denied::Full(most))?, newcomer.side.unwrap_or(0))
            }
        };
        let is_too_old = |entry: &&RosterEntry| {
            entry.id != id && room.seats[entry.id.index()].revision() == Some(0)
        };
        if newcomer.side.is_some_and(|asked| asked != side) {
            Err(Denied::OtherSide(side))
        } else if let Some(entry) = entries.iter().find(is_too_old) {
            Err(Denied::OldClient(entry.id))
        } else if self.newcomers == MOST_NEWCOMERS {
            Err(Denied::TooManyNewcomers(MOST_NEWCOMERS))
        } else {
            Ok((id, side))
        }
    }

    /// If the player has a seat, returns it, or an error if it is not the seat that is asked for.
    fn find_earlier(
        &self,
        newcomer: &Newcomer,
        room: &GameContext<'_>,
    ) -> Option<Result<SeatId, Denied>> {
        let mut seats = room.log.roster().entries().iter().zip(&*room.seats);
        let (entry, seat) = seats.find(|(entry, seat)| {
            entry.is_of((newcomer.zone, newcomer.player))
                && !seat.is_leaving()
                && !self.is_shut_out(entry)
        })?;
        let is_same = newcomer.side.is_none_or(|side| side == entry.side())
            && newcomer.replaces.is_none_or(|id| id == entry.id)
            && seat.has_data(&newcomer.data);
        Some(if is_same { Ok(entry.id) } else { Err(Denied::AlreadySeated(entry.id)) })
    }

    /// Whether the seat's player has gone offline in a room that takes nobody back.
    fn is_shut_out(&self, entry: &RosterEntry) -> bool {
        entry.presence == Presence::Offline && !self.settings.rejoin
    }
}

/// Frees a seat, unless a `player` is named who does not have it.
pub fn free(
    now: Time,
    (id, player): (SeatId, Option<(ZoneId, PlayerId)>),
    room: &mut GameContext<'_>,
) -> Result<(), Denied> {
    let seat = room.seats.get_mut(id.index()).ok_or(Denied::NoSuchSeat(id))?;
    if player.is_none_or(|player| room.log.roster()[id].is_of(player)) {
        seat.evict(now, id, Exit::Freed, room.log, room.io);
    }
    Ok(())
}
