//! The rules that a room applies to its seats, whatever its game: who may link, when the room can
//! start, whose records are taken, and what each seat's presence is.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::seat_record::Body;
use tickshard_proto::wire::{self, End, EndReason, Presence, SeatRecord};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::{Loader, Saver};

use super::clock::Tick;
use super::game::{Game, RECORDS_PER_SEAT, RecordOrigin, change_roster, check_payload};
use super::io::{RoomEvent, RoomIo};
use super::lifecycle::Lifecycle;
use super::log::RoomLog;
use super::result::{Exit, SeatInspection, SeatResult};
use super::roster::{Roster, RosterChange, RosterEntry};
use super::seat::Seat;
use crate::base::stats::Dropped;
use crate::config::RoomSettings;
use crate::net::link::Endpoint;

/// What was measured of a link that has been silent for this long is out of date.
const STALE: Duration = Duration::from_secs(2);

pub struct RoomSeats {
    settings: Arc<RoomSettings>,
    /// These are in the order of the roster.
    seats: Vec<Seat>,
    /// The room's age when it was deserted, if it is.
    empty_since: Option<Duration>,
    /// The presence that the backend was last told of. While this is empty, it takes every seat to
    /// be joining until the room starts, and online from then on.
    reported: Vec<Presence>,
}

impl RoomSeats {
    pub fn new(settings: Arc<RoomSettings>, seats: Vec<Seat>) -> Self {
        Self { settings, seats, empty_since: None, reported: Vec::new() }
    }

    pub fn all(&self) -> &[Seat] {
        &self.seats
    }

    pub fn all_mut(&mut self) -> &mut Vec<Seat> {
        &mut self.seats
    }

    /// Takes the records that have arrived. A record that breaks the protocol ends its link.
    pub fn take_records(
        &mut self,
        tick: Tick,
        lifecycle: &Lifecycle,
        game: &mut dyn Game,
        log: &mut RoomLog,
        io: &mut RoomIo,
    ) {
        for (id, seat) in (0..).map(SeatId).zip(&mut self.seats) {
            if lifecycle.is_undecided() && seat.has_arrived(log.roster()[id].presence) {
                seat.announce_arrival(id, log, io);
            }
            if take_records_of(id, seat, tick, lifecycle, game, log, io).is_err() {
                io.emit(RoomEvent::MalformedRecord);
            }
        }
    }

    /// Returns true if the room can start in this tick, which it can once every seat is ready or it
    /// has `waited` long enough. Fails if a side then has too few seats.
    pub fn can_start(
        &mut self,
        tick: Tick,
        waited: Duration,
        roster: &Roster,
        endpoint: &mut Endpoint,
    ) -> Result<bool, End> {
        for entry in roster.entries() {
            self.end_refused_link(tick.now, entry, endpoint);
        }
        let entries = || roster.entries().iter();
        let is_leaving = |entry: &RosterEntry| self.seats[entry.id.index()].is_leaving();
        let starts = |entry: &&RosterEntry| entry.is_ready && !is_leaving(entry);
        if self.settings.start_with_first {
            let has_first = entries().any(|entry| starts(&entry));
            return self.can_start_open(tick.age, waited, has_first);
        }
        let all_are_in = entries().all(|entry| entry.is_ready || is_leaving(entry));
        if !all_are_in && waited < self.settings.ready_timeout {
            return Ok(false);
        }
        let short_side = entries().map(RosterEntry::side).find(|&side| {
            let of_side = || entries().filter(|entry| entry.side() == side);
            let needed = of_side().count().min(self.settings.min_ready_per_side as usize);
            of_side().filter(starts).count() < needed
        });
        // The backend may have freed a seat in order to fill it again.
        let has_vacancy = self.seats.iter().any(Seat::was_freed);
        if short_side.is_some() && has_vacancy && waited < self.settings.ready_timeout {
            return Ok(false);
        } else if let Some(side) = short_side {
            let missing = entries().filter(|entry| !starts(entry));
            let missing = Vec::from_iter(missing.map(|entry| entry.id.to_string())).join(", ");
            let detail = format!("too few of side {side} were ready; missing seats: {missing}");
            return Err(End::new(EndReason::SideShort, detail));
        }
        Ok(true)
    }

    /// In a room whose type waits only for its first player, all seats start as newcomers.
    pub fn start(&mut self, age: Duration) {
        let start =
            if self.settings.start_with_first { Seat::become_newcomer } else { Seat::start };
        self.seats.iter_mut().for_each(|seat| start(seat, age));
    }

    /// Gives each seat its presence for the coming frame.
    pub fn update_presence(
        &mut self,
        tick: Tick,
        game: &mut dyn Game,
        log: &mut RoomLog,
        io: &mut RoomIo,
    ) {
        let mut has_news = false;
        for index in 0..self.seats.len() {
            let (seat, entry) = (&mut self.seats[index], &log.roster().entries()[index]);
            // A newcomer that is loading runs no frames. It has its time to get ready instead.
            let is_heard = || seat.link().is_some_and(|link| link.is_open(tick.now, STALE));
            if seat.newcomer_since().is_some() && !entry.is_ready && is_heard() {
                seat.start(tick.age);
            }
            let (id, idle) = (entry.id, tick.age - seat.progress().ran_at);
            let judged = || game.judge_presence(id, seat, tick.age, log);
            let presence = match (entry.presence, seat.newcomer_since()) {
                _ if seat.is_leaving() && game.queued(id) == 0 => Presence::Left,
                _ if idle >= self.settings.offline_after => Presence::Offline,
                (_, Some(_)) if entry.is_ready && judged() == Presence::Online => Presence::Online,
                (_, Some(_)) if entry.is_ready => Presence::Joining,
                (_, Some(since)) if tick.age - since < self.settings.join_timeout => {
                    Presence::Joining
                }
                _ if !entry.is_ready => Presence::Offline,
                (Presence::Offline, _) if !self.settings.rejoin => Presence::Offline,
                _ => judged(),
            };
            seat.count_frame(presence);
            if presence == entry.presence {
                continue;
            }
            let change = wire::PresenceChange { seat: id.0.into(), presence: presence.into() };
            let frame = game.frames() + 1;
            change_roster(RosterChange::Presence { change, frame }, tick.age, game, log);
            if !log.roster()[id].is_awaited() {
                self.end_refused_link(tick.now, &log.roster()[id], io.endpoint_mut());
            }
            if presence == Presence::Offline {
                self.seats[index].announce_offline(id, log, io);
                has_news = true;
            }
        }
        if has_news {
            self.report_presence(true, log.roster(), io);
        }
    }

    /// In a rebuild, applies the changes of presence that a frame has.
    pub fn replay_presence(
        &mut self,
        changes: impl IntoIterator<Item = wire::PresenceChange>,
        age: Duration,
        game: &mut dyn Game,
        log: &mut RoomLog,
    ) -> Result<(), String> {
        for change in changes {
            let seat = self.seats.get_mut(change.seat as usize).ok_or("a frame names no seat")?;
            if log.roster()[SeatId(change.seat as u16)].is_online() {
                seat.assume_played(game.frames());
            }
            change_roster(
                RosterChange::Presence { change, frame: game.frames() + 1 },
                age,
                game,
                log,
            );
        }
        for (entry, seat) in log.roster().entries().iter().zip(&mut self.seats) {
            seat.count_frame(entry.presence);
        }
        let is_deserted = log.roster().is_deserted();
        self.empty_since = is_deserted.then(|| self.empty_since.unwrap_or(age));
        Ok(())
    }

    pub fn save_state(&self, to: &mut Saver) {
        to.put(&(&self.seats, self.empty_since));
    }

    pub fn restore_state(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        from.take().map(|saved| (self.seats, self.empty_since) = saved)
    }

    /// Whether a client that was playing before a rebuild has yet to come back.
    pub fn await_resume(&self, roster: &Roster) -> bool {
        self.with_entries(roster).any(|(entry, seat)| {
            entry.is_online() && seat.acceptor().awaits_resume() && !seat.is_leaving()
        })
    }

    /// The oldest revision among the clients that are playing, if any are.
    pub fn oldest_revision(&self, roster: &Roster) -> Option<u32> {
        let playing = self.with_entries(roster).filter(|(entry, seat)| {
            (entry.is_awaited() || entry.presence == Presence::Joining) && !seat.is_leaving()
        });
        playing.filter_map(|(_, seat)| Some(seat.acceptor().client()?.revision)).min()
    }

    /// Whether a player has yet to show which SDK it has.
    pub fn await_stranger(&self, roster: &Roster) -> bool {
        self.with_entries(roster).any(|(entry, seat)| {
            entry.presence == Presence::Joining
                && !seat.is_leaving()
                && seat.acceptor().client().is_none()
        })
    }

    /// Has the next report tell the world every seat's presence, whatever it was told before.
    pub fn forget_reported(&mut self) {
        self.reported = vec![Presence::Unknown];
    }

    /// Tells the world each seat's presence, if it differs from what the backend has.
    pub fn report_presence(&mut self, has_started: bool, roster: &Roster, io: &mut RoomIo) {
        let presence =
            roster.entries().iter().zip(&self.seats).map(|(entry, seat)| match entry.presence {
                _ if seat.is_leaving() => Presence::Left,
                Presence::Online if !entry.is_ready => Presence::Joining,
                presence => presence,
            });
        let assumed = if has_started { Presence::Online } else { Presence::Joining };
        let is_known = match self.reported[..] {
            [] => presence.clone().all(|presence| presence == assumed),
            _ => presence.clone().eq(self.reported.iter().copied()),
        };
        if !is_known {
            self.reported = presence.collect();
            io.emit(RoomEvent::Presence(self.reported.clone()));
        }
    }

    /// Fails if the room has been deserted for too long, or its seats have all got stuck.
    pub fn check_attendance(&mut self, age: Duration, roster: &Roster) -> Result<(), End> {
        self.empty_since = roster.is_deserted().then(|| self.empty_since.unwrap_or(age));
        match self.empty_since {
            None if roster.entries().iter().any(RosterEntry::is_awaited) => {
                self.check_progress(age)
            }
            // There are only newcomers, which have a time-out of their own.
            None => Ok(()),
            Some(since) if age - since < self.settings.empty_timeout => Ok(()),
            Some(_) => Err(End::new(EndReason::AllOffline, "every seat is offline or has left")),
        }
    }

    /// Fails if no seat has acknowledged anything for too long.
    fn check_progress(&self, age: Duration) -> Result<(), End> {
        let timeout = self.settings.progress_timeout;
        if self.seats.iter().any(|seat| age - seat.progress().acked_at < timeout) {
            return Ok(());
        }
        let detail = format!("no frame was acknowledged in {} s", timeout.as_secs());
        Err(End::new(EndReason::NoProgress, detail))
    }

    /// Whether every seat that is waited for has acknowledged all that it is to be sent.
    pub fn have_heard_all(&self, game: &dyn Game, log: &RoomLog) -> bool {
        self.with_entries(log.roster())
            .all(|(entry, seat)| !entry.is_awaited() || seat.acked() == game.log_end(entry.id, log))
    }

    pub fn end_links(&mut self, now: Time, end: &End, endpoint: &mut Endpoint) {
        for link in self.seats.iter_mut().filter_map(Seat::link_mut) {
            link.end(now, end.clone(), endpoint);
        }
    }

    pub fn lobby(&self, roster: &Roster) -> Vec<u8> {
        self.with_entries(roster).map(|(entry, seat)| seat.lobby_byte(entry.is_ready)).collect()
    }

    pub fn results(&self, game: &dyn Game, roster: &Roster) -> Vec<SeatResult> {
        let result = |(entry, seat): (&RosterEntry, &Seat)| {
            seat.result(entry, game.has_voted(entry.id), self.settings.frame_hz)
        };
        self.with_entries(roster).map(result).collect()
    }

    pub fn inspect(&self, now: Time, entry: &RosterEntry, game: &dyn Game) -> SeatInspection {
        let seat = &self.seats[entry.id.index()];
        let link = seat.link().filter(|link| link.is_open(now, STALE));
        let mut inspection = SeatInspection {
            presence: Some(entry.presence),
            ready: entry.is_ready,
            path: link.map(|link| (link.round_trip(), link.loss())),
            ..SeatInspection::default()
        };
        let newest = game.inspect(entry.id, &mut inspection);
        let frames_behind = newest.saturating_sub(seat.progress().frames_run);
        inspection.lag = Duration::from_secs(frames_behind.into()) / self.settings.frame_hz;
        inspection
    }

    /// Judges a room whose type waits only for its first player.
    fn can_start_open(
        &self,
        age: Duration,
        waited: Duration,
        has_first: bool,
    ) -> Result<bool, End> {
        let newest = self.seats.iter().filter_map(Seat::newcomer_since).max();
        let (waited, timeout) =
            (waited.min(age - newest.unwrap_or_default()), self.settings.join_timeout);
        if !has_first && waited >= timeout {
            let detail = format!("nobody was ready in {} s", timeout.as_secs());
            return Err(End::new(EndReason::NobodyCame, detail));
        }
        Ok(has_first)
    }

    fn with_entries<'a>(
        &'a self,
        roster: &'a Roster,
    ) -> impl Iterator<Item = (&'a RosterEntry, &'a Seat)> {
        roster.entries().iter().zip(&self.seats)
    }

    fn end_refused_link(&mut self, now: Time, entry: &RosterEntry, endpoint: &mut Endpoint) {
        let seat = &mut self.seats[entry.id.index()];
        if let Some(end) = seat.refusal(now, entry.presence, self.settings.rejoin)
            && let Some(link) = seat.link_mut()
        {
            link.end(now, end, endpoint);
        }
    }
}

/// Loadouts and leaves are the same in every room, and all other records are the game's.
fn take_records_of(
    id: SeatId,
    seat: &mut Seat,
    tick: Tick,
    lifecycle: &Lifecycle,
    game: &mut dyn Game,
    log: &mut RoomLog,
    io: &mut RoomIo,
) -> Result<(), Dropped> {
    let (is_leaving, is_running) = (seat.is_leaving(), lifecycle.is_running());
    let Some((link, repeated_inputs)) = seat.inbound().filter(|_| !is_leaving) else {
        return Ok(());
    };
    // The bound is counted here, since not every record takes a place in a queue.
    for _ in game.queued(id)..RECORDS_PER_SEAT {
        let Some(SeatRecord { body }) = link.poll_record(tick.now, io.endpoint_mut())? else {
            break;
        };
        let sender = &log.roster()[id];
        let taken = match body {
            Some(Body::Leave(_)) => {
                seat.depart(id, Exit::Left, log, io);
                break;
            }
            Some(Body::Input(_) | Body::Command(_)) if *repeated_inputs > 0 => {
                *repeated_inputs -= 1;
                Ok(())
            }
            Some(Body::Ready(payload)) => {
                let checked = check_payload(&payload);
                if checked.is_ok() && !sender.is_ready && lifecycle.is_undecided() {
                    let loadout = wire::Loadout { seat: id.0.into(), payload };
                    change_roster(RosterChange::Loadout(loadout), tick.age, game, log);
                }
                checked
            }
            Some(body) => {
                let (end_offset, tick_due) = (link.taken(), tick.due);
                game.handle_record(body, RecordOrigin { sender, end_offset, tick_due, is_running })
            }
            // A newer client has sent a record that this server does not know.
            None => Ok(()),
        };
        taken.map_err(|problem| link.reject(tick.now, problem, io.endpoint_mut()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::{io, loadout, log, seat};

    fn seats(count: usize) -> RoomSeats {
        RoomSeats::new(Arc::default(), (0..count).map(|_| seat()).collect())
    }

    fn can_start(sides: &[u32], ready: &[u32], waited_s: u64) -> Result<bool, End> {
        let (mut log, waited) = (log(sides), Duration::from_secs(waited_s));
        ready.iter().for_each(|&seat| log.change_roster(loadout(seat)));
        seats(sides.len()).can_start(Tick::default(), waited, log.roster(), io().endpoint_mut())
    }

    #[test]
    fn a_room_starts_when_all_are_ready_or_without_the_late_ones_after_its_wait() {
        assert_eq!(can_start(&[0, 1, 1], &[0, 1, 2], 0), Ok(true));
        assert_eq!(can_start(&[0, 1, 1], &[0, 1], 29), Ok(false));
        assert_eq!(can_start(&[0, 1, 1], &[0, 1], 30), Ok(true));
    }

    #[test]
    fn a_side_with_nobody_ready_aborts_the_room() {
        let end = can_start(&[0, 1, 1], &[0], 30).unwrap_err();
        assert_eq!(end.detail, "too few of side 1 were ready; missing seats: 1, 2");
    }

    #[test]
    fn one_seat_that_acknowledges_is_progress_for_the_room() {
        let mut seats = seats(2);
        seats.all_mut()[1].advance(Duration::from_secs(10), 1, 1);
        assert_eq!(seats.check_progress(Duration::from_secs(69)), Ok(()));
        let end = seats.check_progress(Duration::from_secs(70)).unwrap_err();
        assert_eq!(end.reason(), EndReason::NoProgress);
    }
}
