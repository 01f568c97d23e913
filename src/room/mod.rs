//! A room: one battle, from its first hello to its result.
//!
//! [`Room`] is a state machine with no sockets or clock. It routes what arrives to its parts (the
//! seats, the spectators, the log and the game), and moves through its life cycle.

mod arena;
mod checkpoints;
mod clock;
#[cfg(test)]
mod fixtures;
mod game;
mod io;
mod lifecycle;
mod lockstep;
mod log;
mod moves;
mod orders;
mod rebuild;
mod requests;
mod result;
mod roster;
mod seat;
mod seating;
mod seats;
mod spectators;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::link::Kind;
use tickshard_proto::wire::{self, End, EndReason, Relocation, Verdict, room_note};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::Rules;

pub use arena::Rerun;
pub use clock::STALL;
pub use io::{FromReplays, RoomEvent, RoomIo, RoomNotice, SeatChange, SeatUpdate, ToReplays};
pub use lifecycle::{Stage, overloaded};
pub use lockstep::RefereeRerun;
pub use log::{WalEntry, is_in_log};
pub use orders::{MoveStep, Occupant, RoomOrder, RoomPlan, SeatPlan, derive_secret};
pub use rebuild::{Rebuild, RebuiltRoom, RulesSource};
pub use requests::{Denied, Granted, Newcomer, PauseState, Request, RequestId, RulesCall};
pub use result::{Camp, Desync, Exit, RoomInspection, RoomResult, SeatResult};

use crate::base::stats::{CROWD_WAIT, Dropped, Histograms, Load};
use crate::config::{RoomKind, RoomSettings};
use crate::net::link::{Applicant, Incoming, LinkAcceptor, LinkEvent, LinkStart};
use arena::ArenaGame;
use checkpoints::Checkpoints;
use clock::{RoomClock, Tick};
use game::{Game, GameContext};
use lifecycle::{Ending, Lifecycle, finished};
use lockstep::{LockstepGame, Referee};
use log::RoomLog;
use moves::Standstill;
use seat::Seat;
use seating::Seating;
use seats::RoomSeats;
use spectators::Spectators;

/// A store that takes longer than this over a result counts as failing.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// While a room waits, the lobby goes out at about this rate.
const LOBBY_HZ: u32 = 10;

/// Entering a script's engine, whose memory is cold by then, takes as long as this many seats.
const SCRIPT_WEIGHT: usize = 6;

pub struct Room {
    settings: Arc<RoomSettings>,
    lifecycle: Lifecycle,
    clock: RoomClock,
    seats: RoomSeats,
    seating: Seating,
    spectators: Spectators,
    log: RoomLog,
    checkpoints: Checkpoints,
    standstill: Standstill,
    /// The game is freed when the room closes, since a closed room is kept for minutes.
    game: Option<Box<dyn Game>>,
}

impl Room {
    /// Opens a room on `shard`. It has no ticks until it is [woken](Self::wake).
    pub fn open(plan: RoomPlan, shard: u8, rules: &Rules, io: &mut RoomIo) -> Self {
        let mut record = plan.roster_record();
        if let RoomKind::Arena(own) = &plan.settings.kind {
            record.arena = Some(ArenaGame::setup(&plan, own, rules, io));
        }
        Self::with_roster(record, plan, shard, rules, io)
            .expect("the record is made for these rules")
    }

    /// Fails if the room's type or its rules do not fit the first record of its log.
    fn with_roster(
        record: wire::Roster,
        plan: RoomPlan,
        shard: u8,
        rules: &Rules,
        io: &mut RoomIo,
    ) -> Result<Self, String> {
        let (settings, seat_data) = (plan.settings.clone(), Vec::from_iter(plan.seat_data()));
        let game: Box<dyn Game> = match &settings.kind {
            RoomKind::Lockstep(own) => {
                let referee = own.referee.as_ref();
                let referee = referee.map(|choice| {
                    Referee::new(choice, plan.launch.clone(), rules, &record, &seat_data, io)
                });
                Box::new(LockstepGame::new(&record, &settings, own, referee))
            }
            RoomKind::Arena(own) => Box::new(ArenaGame::new(&record, &plan, own, rules, io)?),
        };
        let seating = Seating::new(shard, plan.id, plan.secret, settings.clone());
        let seats = (0..).map(SeatId).zip(&plan.seats);
        let seats =
            seats.map(|(id, seat)| seating.make_seat(id, seat.secret, &seat.data)).collect();
        let mut log = RoomLog::new(record, seat_data, &settings);
        if settings.start_with_first {
            log.note_new_feature("newcomers");
        }
        Ok(Self {
            lifecycle: Lifecycle::Unjoined,
            clock: RoomClock::new(settings.frame_hz),
            seats: RoomSeats::new(settings.clone(), seats),
            seating,
            spectators: Spectators::new(shard, plan.id, plan.secret, &settings),
            log,
            checkpoints: Checkpoints::new(plan.id, &settings),
            standstill: Standstill::default(),
            game: Some(game),
            settings,
        })
    }

    /// Takes what a client has sent for one of the room's seats or spectators.
    pub fn handle_incoming(
        &mut self,
        now: Time,
        id: SeatId,
        incoming: Incoming<'_>,
        io: &mut RoomIo,
    ) -> Result<(), Dropped> {
        match incoming {
            Incoming::Datagram(Kind::Sealed, ..) | Incoming::Packet(..) => {}
            // The client tries again, here or on the next host.
            Incoming::Datagram(..) if self.is_frozen() => return Ok(()),
            Incoming::Proof(..) if self.is_frozen() => return Err(Dropped::RateLimited),
            _ => {}
        }
        let Self { lifecycle, log, game, .. } = self;
        let admit = |applicant: Applicant<'_>| {
            lifecycle.admit(id.spectator_index().is_some())?;
            let game = game.as_deref().expect("a closed room admits nobody");
            let (received, earlier_inputs) = match applicant {
                Applicant::New(client) => {
                    log.roster().check_client(client)?;
                    (0, Some(id.spectator_index().map_or_else(|| game.inputs_taken(id), |_| 0)))
                }
                Applicant::Resuming(resume) => (resume.received, None),
            };
            Ok(LinkStart { offset: game.link_offset(received, log)?, earlier_inputs })
        };
        if let Some(index) = id.spectator_index() {
            let acceptor = self.spectators.acceptors.get_mut(index).ok_or(Dropped::UnknownSeat)?;
            let event = acceptor.handle_incoming(now, incoming, admit, io.endpoint_mut())?;
            if event == Some(LinkEvent::Opened) {
                note_client(id, acceptor, log, io);
            }
            if let Some((game, event)) = game.as_mut().zip(event) {
                game.handle_spectator_event(index, event, log);
            }
            return Ok(());
        }

        let seat = self.seats.all_mut().get_mut(id.index()).ok_or(Dropped::UnknownSeat)?;
        let refusal = seat.refusal(now, log.roster()[id].presence, self.settings.rejoin);
        let admit = |applicant: Applicant<'_>| {
            admit(applicant).and_then(|start| refusal.map_or(Ok(start), Err))
        };
        let event = seat.handle_incoming(now, incoming, admit, io.endpoint_mut())?;
        let (Some(game), Some(link)) = (game, seat.link()) else { return Ok(()) };
        // A command that waits while the room stands still has not come any earlier for that.
        if !self.standstill.is_on() {
            game.handle_bytes(now, id, link.received());
        }
        match event {
            Some(LinkEvent::Opened) => {
                lifecycle.handle_join(self.clock.age());
                note_client(id, seat.acceptor(), log, io);
                let (age, seats) = (self.clock.age(), self.seats.all_mut());
                game.handle_new_link(now, id, 0, GameContext { age, seats, log, io });
            }
            Some(LinkEvent::Resumed(resume)) => {
                let taken = game.inputs_taken(id);
                seat.repeated_inputs = taken.saturating_sub(resume.first_input);
                game.skip_inputs(id, resume.first_input.saturating_sub(taken));
                let (age, seats) = (self.clock.age(), self.seats.all_mut());
                game.handle_new_link(now, id, resume.received, GameContext { age, seats, log, io });
            }
            Some(LinkEvent::Status(status)) => {
                let (frames_run, acked) = game.handle_status(now, id, link.acked(), &status);
                seat.advance(self.clock.age(), frames_run, acked);
            }
            None => {}
        }
        Ok(())
    }

    /// Runs the tick that is due, and sends each seat and spectator what it is owed.
    ///
    /// Unless it `may_start`, a room whose seats are ready waits for a while, and is then aborted.
    pub fn handle_tick(&mut self, now: Time, may_start: bool, io: &mut RoomIo) {
        let Some(game) = self.game.as_deref_mut() else { return };
        let tick = self.clock.begin_tick(now);
        if self.standstill.skips_tick(|| self.seats.await_resume(self.log.roster())) {
            return self.log.save(false, io);
        }
        self.seats.take_records(tick, &self.lifecycle, game, &mut self.log, io);
        for (id, request) in self.seating.take_due(false) {
            self.answer(now, id, *request, io);
        }
        let is_paused = self.spend_pause(now, io);
        if !is_paused {
            self.step(tick, may_start, io);
        }
        if self.clock.is_turn_of(1) {
            self.report_presence(io);
        }
        self.send(now, is_paused, io);
        self.log.save(false, io);
        self.clock.end_tick(is_paused);
        if self.lifecycle.is_running() && !is_paused {
            checkpoints::handle_frame(self, io);
        }
    }

    pub fn handle_order(&mut self, now: Time, order: RoomOrder, io: &mut RoomIo) {
        match order {
            RoomOrder::Stop(end) => self.stop(end, io),
            RoomOrder::GiveUp => {
                let detail = format!("nobody joined in {} s", self.settings.join_timeout.as_secs());
                self.stop(End::new(EndReason::NobodyCame, detail), io);
            }
            RoomOrder::ShutDown => {
                let end = End::new(EndReason::Shutdown, "the server is stopping");
                self.stop(end.clone(), io);
                self.tell_result(now, false, io);
                if let Lifecycle::Settling { .. } = self.lifecycle {
                    self.end(now, finished(), io);
                }
                self.close(now, Some(&end), io);
            }
            RoomOrder::TellResult { stored } => self.tell_result(now, stored, io),
            RoomOrder::CloseSeat { seat, player, until } => {
                if self.log.roster()[seat].is_of(player) {
                    self.seats.all_mut()[seat.index()].kick(now, until, io.endpoint_mut());
                    self.log.note(seat, room_note::Body::Kicked(true));
                    self.log.write_ahead(io);
                }
            }
            RoomOrder::FromBackend(inputs) => {
                if let Some(game) = &mut self.game {
                    inputs.into_iter().for_each(|input| game.handle_backend(input));
                }
            }
            RoomOrder::ReloadScript(script, after) => {
                if let Some(game) = &mut self.game {
                    game.reload_script(script, self.settings.ticks(after));
                }
            }
            RoomOrder::Request(id, request) if self.lifecycle.is_running() => {
                if let Err(denied) = self.seating.defer(id, request) {
                    io.emit(RoomEvent::Answer(id, Err(denied)));
                }
            }
            RoomOrder::Request(id, request) => self.answer(now, id, *request, io),
        }
    }

    pub fn handle_replays(&mut self, answer: FromReplays) {
        self.log.handle_replays(answer);
    }

    /// A room that has ended has no stage.
    pub fn stage(&self) -> Option<Stage> {
        self.lifecycle.stage()
    }

    /// Whether the room still waits for its first seat to join.
    pub fn is_unjoined(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Unjoined)
    }

    /// Whether the room remains only to tell a latecomer how it ended.
    pub fn is_closed(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Closed(_))
    }

    /// Whether a seat has joined the room, and it waits for the others.
    pub fn is_loading(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Loading { .. })
    }

    pub fn seats(&self) -> usize {
        self.seats.all().len()
    }

    /// How many players have been given a seat since the room opened.
    pub fn newcomers(&self) -> u32 {
        self.seating.newcomers
    }

    pub fn settings(&self) -> &Arc<RoomSettings> {
        &self.settings
    }

    pub fn join_timeout(&self) -> Duration {
        self.settings.join_timeout
    }

    /// Whether this is one of the room's seats or spectators.
    pub fn has_seat(&self, id: SeatId) -> bool {
        id.spectator_index()
            .map_or(id.index() < self.seats(), |index| index < self.spectators.count())
    }

    /// What the room usually costs while it runs.
    pub fn load(&self) -> Load {
        self.settings.load(self.seats())
    }

    /// How long the room's tick takes, as a number of seats.
    pub fn weight(&self) -> usize {
        self.seats() + if self.has_script() { SCRIPT_WEIGHT } else { 0 }
    }

    pub fn has_script(&self) -> bool {
        self.settings.script().is_some()
    }

    /// Whether the room has never had a tick, and now has a link to send to or a result to store.
    pub fn needs_waking(&self) -> bool {
        self.clock.due().is_none()
            && !self.is_closed()
            && (!self.is_unjoined() || self.spectators.has_links())
    }

    pub fn wake(&mut self, first_tick: Time) {
        self.clock.start(first_tick);
    }

    /// When the next tick is due. An ended room has ticks only while it has spectators.
    pub fn due(&self) -> Option<Time> {
        self.clock.due().filter(|_| !self.is_closed())
    }

    /// Touches every seat and link at once, so that the processor waits for their memory together
    /// and not one after another.
    pub fn fetch_links(&self) {
        for (seat, entry) in self.seats.all().iter().zip(self.log.roster().entries()) {
            std::hint::black_box((seat.is_leaving(), seat.progress().acked_at, entry.presence));
        }
        self.game.iter().for_each(|game| game.prefetch());
        self.seats.all().iter().filter_map(Seat::link).for_each(|link| link.prefetch());
    }

    /// Fails unless the room runs, and all its clients would follow it to another host.
    pub fn check_movable(&self) -> Result<(), Denied> {
        moves::check(&self.lifecycle, &self.log, &self.seats, &self.spectators)
    }

    /// Saves the whole log, and stands still until it is [thawed](Self::thaw). It must be given no order meanwhile.
    pub fn freeze(&mut self, io: &mut RoomIo) -> Result<(), Denied> {
        self.check_movable()?;
        self.log.flush(io).ok_or_else(|| Denied::Immovable("its replay is lost".into()))?;
        self.standstill.is_frozen = true;
        for (id, _) in self.seating.take_due(true) {
            io.emit(RoomEvent::Answer(id, Err(Denied::Moving)));
        }
        Ok(())
    }

    pub fn thaw(&mut self) {
        self.standstill.is_frozen = false;
    }

    pub fn is_frozen(&self) -> bool {
        self.standstill.is_frozen
    }

    /// Sends the clients of a frozen room after it, and lets go of its replay.
    pub fn depart(mut self, now: Time, to: &Relocation, io: &mut RoomIo) {
        self.relocate(now, to, io);
        self.log.abandon(io);
    }

    /// Tells every client to resume its link elsewhere. The room must have no further tick here.
    pub fn relocate(&mut self, now: Time, to: &Relocation, io: &mut RoomIo) {
        self.log.flush(io);
        self.acceptors().for_each(|acceptor| acceptor.relocate(now, to, io.endpoint_mut()));
    }

    /// A rebuilt room has come to its shard.
    pub fn arrive(&mut self, now: Time, io: &mut RoomIo) {
        self.acceptors().for_each(|acceptor| acceptor.void_handshakes(now, io.endpoint_mut()));
    }

    /// Frees the links of a closed room. Whoever comes later is told the end after a new handshake.
    pub fn drop_links(&mut self) {
        self.acceptors().for_each(LinkAcceptor::drop_links);
    }

    /// Says how the seats are doing, unless the room has ended.
    pub fn inspect(&self, now: Time) -> Option<RoomInspection> {
        let (game, has_started) = (self.game.as_deref()?, self.stage()? != Stage::Waiting);
        let entries = self.log.roster().entries().iter();
        let mut seats = Vec::from_iter(entries.map(|entry| self.seats.inspect(now, entry, game)));
        seats.iter_mut().for_each(|seat| seat.presence = seat.presence.filter(|_| has_started));
        Some(RoomInspection {
            frames: game.frames(),
            age: self.clock.age(),
            pause: game.pause_state(),
            seats,
        })
    }

    /// Records each link's round trip and loss once a second. Call it after every tick.
    pub fn sample_links(&self, now: Time, histograms: &mut Histograms) {
        let is_due = self.clock.is_turn_of(1) && self.stage() == Some(Stage::Running);
        let Some(game) = self.game.as_deref().filter(|_| is_due) else { return };
        let entries = self.log.roster().entries().iter();
        let paths = entries.filter_map(|entry| self.seats.inspect(now, entry, game).path);
        for (round_trip, loss) in paths {
            histograms.link_round_trip.record(round_trip);
            histograms.link_loss.record_millionths((loss * 1e6) as u64);
        }
    }

    /// Those of the seats and of the spectators.
    fn acceptors(&mut self) -> impl Iterator<Item = &mut LinkAcceptor> {
        let of_seats = self.seats.all_mut().iter_mut().map(Seat::acceptor_mut);
        of_seats.chain(&mut self.spectators.acceptors)
    }

    fn answer(&mut self, now: Time, id: RequestId, request: Request, io: &mut RoomIo) {
        let is_in_time = match request {
            Request::Spectate(_) => self.stage().is_some(),
            _ => self.lifecycle.is_undecided(),
        };
        let Some(game) = self.game.as_deref_mut().filter(|_| is_in_time) else {
            return io.emit(RoomEvent::Answer(id, Err(Denied::Ended)));
        };
        let (age, seats, log) = (self.clock.age(), self.seats.all_mut(), &mut self.log);
        let mut room = GameContext { age, seats, log, io };
        let answer = match request {
            Request::Seat(newcomer) => {
                self.seating.seat(now, newcomer, game, &mut room).map(Granted::Seat)
            }
            Request::Spectate(_)
                if self.spectators.count() >= self.settings.spectators as usize =>
            {
                Ok(Granted::NoSpectator(self.settings.spectators))
            }
            Request::Spectate(seat) => {
                room.log.note(seat.unwrap_or_default(), room_note::Body::Spectator(seat.is_some()));
                game.add_spectator(seat, room.log);
                let (id, secret) = self.spectators.add();
                Ok(Granted::Spectator(id, secret))
            }
            Request::Free(seat, player) => {
                seating::free(now, (seat, player), &mut room).map(|()| Granted::Freed)
            }
            Request::Pause(is_paused) => game.set_paused(is_paused).map(Granted::Pause),
            Request::Call(call) => game.call(call, room).map(Granted::Reply),
        };
        // A running room answers within its tick, which saves. Another may have no tick to come.
        if self.lifecycle.is_running() {
            self.log.save_if_filling(io);
        } else {
            self.log.flush(io);
        }
        self.report_presence(io);
        io.emit(RoomEvent::Answer(id, answer));
    }

    fn report_presence(&mut self, io: &mut RoomIo) {
        if self.lifecycle.is_undecided() {
            self.seats.report_presence(self.lifecycle.is_running(), self.log.roster(), io);
        }
    }

    fn spend_pause(&mut self, now: Time, io: &mut RoomIo) -> bool {
        let (age, seats, log) = (self.clock.age(), self.seats.all_mut(), &mut self.log);
        let game = self.game.as_deref_mut().filter(|_| self.lifecycle.is_running());
        game.is_some_and(|game| game.spend_pause(now, GameContext { age, seats, log, io }))
    }

    /// Moves the life cycle on by one tick. A room that starts plays its first frame at once.
    fn step(&mut self, tick: Tick, may_start: bool, io: &mut RoomIo) {
        let Tick { now, age, .. } = tick;
        if let Lifecycle::Loading { since, held_until } = &mut self.lifecycle {
            match self.seats.can_start(tick, age - *since, self.log.roster(), io.endpoint_mut()) {
                Ok(false) => *held_until = None,
                Ok(true) if !may_start => {
                    // Waiting rooms cost time too. They give up one by one, which may let the
                    // last of them start.
                    let mut wait = || {
                        CROWD_WAIT - CROWD_WAIT / 512 * io.endpoint_mut().random::<1>()[0].into()
                    };
                    if age >= *held_until.get_or_insert_with(|| age + wait()) {
                        self.abort(overloaded(), io);
                    }
                }
                Ok(true) => {
                    self.seats.start(age);
                    self.lifecycle = Lifecycle::Running { since: age };
                    self.report_presence(io);
                }
                Err(end) => self.abort(end, io),
            }
        }
        match self.lifecycle {
            Lifecycle::Running { since } => self.play_frame(tick, age - since, io),
            Lifecycle::Storing { since, .. } if age - since >= STORE_TIMEOUT => {
                self.tell_result(now, false, io);
            }
            Lifecycle::Settling { until } => {
                let has_told = |game| self.seats.have_heard_all(game, &self.log);
                if age >= until || self.game.as_deref().is_some_and(has_told) {
                    self.end(now, finished(), io);
                }
            }
            _ => {}
        }
        if let Lifecycle::Ended { since, .. } = self.lifecycle
            && !self.spectators.are_watching(age - since)
        {
            self.close(now, None, io);
        }
    }

    fn play_frame(&mut self, tick: Tick, played: Duration, io: &mut RoomIo) {
        let Some(game) = self.game.as_deref_mut() else { return };
        self.seats.update_presence(tick, game, &mut self.log, io);
        let limit = self.settings.time_limit();
        if let Err(end) = self.seats.check_attendance(tick.age, self.log.roster()) {
            return self.abort(end, io);
        } else if played >= limit {
            let detail = format!("the room was played for its {} s", limit.as_secs());
            return self.abort(End::new(EndReason::TimeLimit, detail), io);
        }
        let (age, seats, log) = (tick.age, self.seats.all_mut(), &mut self.log);
        if let Some(decision) = game.run(GameContext { age, seats, log, io }).transpose() {
            self.decide(decision, None, io);
        }
    }

    fn send(&mut self, now: Time, is_paused: bool, io: &mut RoomIo) {
        let Some(game) = &mut self.game else { return };
        let is_waiting = self.lifecycle.stage() == Some(Stage::Waiting);
        let mut lobby = Vec::new();
        // Spectators go by the marks. They must not catch up with the players during a pause.
        if !is_waiting && !is_paused {
            self.log.mark(game.frames());
        } else if is_waiting && self.clock.is_turn_of(LOBBY_HZ) {
            lobby = self.seats.lobby(self.log.roster());
        }
        if self.log.roster().has_new_feature() {
            let (roster, endpoint) = (self.log.roster(), io.endpoint_mut());
            self.seats
                .all_mut()
                .iter_mut()
                .for_each(|seat| seat.check_revision(now, roster, endpoint));
        }
        let (age, seats, log) = (self.clock.age(), self.seats.all_mut(), &mut self.log);
        game.send(now, is_waiting.then_some(&lobby), GameContext { age, seats, log, io });
        let end = if let Lifecycle::Ended { end, .. } = &self.lifecycle { Some(end) } else { None };
        self.spectators.send(now, (&lobby, end), &mut **game, &mut self.log, io);
    }

    fn stop(&mut self, end: End, io: &mut RoomIo) {
        if self.lifecycle.is_undecided() {
            self.abort(end, io);
        }
        self.lifecycle.hurry(self.clock.age());
    }

    /// Aborts the room, unless its game is running and has a verdict as its last word.
    fn abort(&mut self, end: End, io: &mut RoomIo) {
        let (age, seats, log) = (self.clock.age(), self.seats.all_mut(), &mut self.log);
        let game = self.game.as_deref_mut().filter(|_| self.lifecycle.is_running());
        match game
            .map_or(Ok(None), |game| game.last_word(&end, GameContext { age, seats, log, io }))
        {
            Ok(Some(verdict)) => self.decide(Ok(verdict), Some(end), io),
            Ok(None) => self.decide(Err(end), None, io),
            Err(failure) => self.decide(Err(failure), None, io),
        }
    }

    /// Makes the result from a verdict or the reason for an abort. Nothing changes it afterwards.
    fn decide(
        &mut self,
        decision: Result<Verdict, End>,
        cut_short_by: Option<End>,
        io: &mut RoomIo,
    ) {
        let Some(game) = self.game.as_deref_mut() else { return };
        let mut result = RoomResult {
            end: decision.as_ref().err().cloned().unwrap_or_else(finished),
            frames: game.frames(),
            verdict: decision.as_ref().ok().cloned(),
            seats: self.seats.results(game, self.log.roster()),
            ..RoomResult::default()
        };
        let (age, seats, log) = (self.clock.age(), self.seats.all_mut(), &mut self.log);
        let noted = wire::Decision {
            verdict: result.verdict.clone(),
            abort: decision.as_ref().err().or(cut_short_by.as_ref()).cloned(),
            last_frame: game.kept_frame(io),
        };
        if let Some(cause) = cut_short_by {
            (result.cut_short_by, result.end.detail) = (Some(cause.reason()), cause.detail);
        }
        game.complete_result(&mut result, GameContext { age, seats, log, io });
        self.lifecycle.decide(age, decision, self.settings.settle_timeout);
        // The store commits a result only once the replay has the frames before it.
        if self.lifecycle.has_players() {
            self.log.note(SeatId(0), room_note::Body::Decision(noted));
            self.log.save(true, io);
        }
        for (id, request) in self.seating.take_due(true) {
            self.answer(Time::ZERO, id, *request, io);
        }
        io.emit(RoomEvent::Result(Box::new(result)));
    }

    /// Lets the seats learn the result, unless they already have.
    fn tell_result(&mut self, now: Time, stored: bool, io: &mut RoomIo) {
        let (Lifecycle::Storing { ending, .. }, Some(game)) = (&self.lifecycle, &mut self.game)
        else {
            return;
        };
        match ending {
            Ending::Aborted(end, _) | Ending::NeverJoined(end) => self.end(now, end.clone(), io),
            Ending::Finished { verdict, settle_timeout } => {
                let verdict = Verdict { unstored: !stored, ..verdict.clone() };
                let (age, seats, log) = (self.clock.age(), self.seats.all_mut(), &mut self.log);
                game.announce_verdict(verdict, GameContext { age, seats, log, io });
                self.lifecycle = Lifecycle::Settling { until: age + *settle_timeout };
                self.log.write_ahead(io);
            }
        }
    }

    /// Finishes the replay, and ends every seat's link.
    fn end(&mut self, now: Time, mut end: End, io: &mut RoomIo) {
        if let Some(record) = self.game.as_ref().and_then(|game| game.closing_record(&end)) {
            self.log.append(record);
        }
        self.log.finish(&end, self.lifecycle.has_players(), io);
        // The text of a panic may quote what no client is to see.
        if end.reason() == EndReason::RulesFailed {
            end.detail = "the room's rules have failed".into();
        }
        self.seats.end_links(now, &end, io.endpoint_mut());
        self.lifecycle = Lifecycle::Ended { since: self.clock.age(), end };
        io.emit(RoomEvent::Ended);
    }

    /// Frees all but what it takes to tell a latecomer the end. A spectator who is still there is
    /// told that end too, unless there is an `interruption` to tell it instead.
    fn close(&mut self, now: Time, interruption: Option<&End>, io: &mut RoomIo) {
        let Lifecycle::Ended { end, .. } = &self.lifecycle else { return };
        self.spectators.end_links(now, interruption.unwrap_or(end), io.endpoint_mut());
        self.log.close(io);
        (self.lifecycle, self.game) = (Lifecycle::Closed(end.clone()), None);
    }
}

/// A client may resume its link from when it has first heard the room.
fn note_client(id: SeatId, acceptor: &LinkAcceptor, log: &mut RoomLog, io: &mut RoomIo) {
    acceptor.client().into_iter().for_each(|client| log.note(id, room_note::Body::Client(client)));
    log.write_ahead(io);
}
