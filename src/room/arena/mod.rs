//! An arena: the studio's rules run the game on the server.
//!
//! Each tick, the seats' commands become one record of the room's log, and the rules run on that
//! record. No client reads that log. Each is sent its own events, and snapshots of what it may see.

mod clients;
mod commands;
mod delay_line;
mod deliveries;
mod deltas;
mod downlink;
mod events;
mod in_flight;
mod inbox;
mod mirror;
mod patch;
mod receive_times;
mod replica;
mod rerun;
mod round_trip;
mod script;
mod seat;
mod spectating;
mod view;

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::limits::INPUT_BYTES;
use tickshard_proto::wire::seat_record::Body;
use tickshard_proto::wire::{
    self, End, EndReason, Presence, SeatStatus, Verdict, arena_event, room_note, room_record,
};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::Rules;
use tickshard_rules::arena::Refusal;
use tickshard_rules::backend::BackendError;
use tickshard_rules::engine::{
    ArenaFactory, ArenaRunner, CallReply, Failure, Loader, Saver, read_data,
};
use tickshard_script::{Kind, Launch, Script};

pub use rerun::Rerun;

use super::game::{Game, GameContext, RecordOrigin, SpectatorTurn};
use super::io::{RoomEvent, RoomIo, RoomNotice};
use super::log::RoomLog;
use super::orders::RoomPlan;
use super::rebuild::RulesSource;
use super::requests::{Denied, RulesCall};
use super::result::{RoomResult, SeatInspection};
use super::roster::RosterChange;
use super::seat::Seat;
use crate::config::{ArenaSettings, GameSettings, RulesChoice};
use crate::net::link::LinkEvent;
use clients::Clients;
use commands::CommandLimits;
use inbox::Inbox;
use script::ArenaScript;
use seat::ArenaSeat;

pub struct ArenaGame {
    runner: ArenaRunner,
    script: Option<ArenaScript>,
    clients: Clients,
    /// The record that the next tick will run on.
    record: wire::ArenaTick,
    inbox: Inbox,
    limits: CommandLimits,
    settings: Arc<ArenaSettings>,
    /// In a rebuild, how the last tick has failed. That is right only if it ended the room.
    failure: Option<Failure>,
    /// The last one that the world was sent.
    notice: RoomNotice,
}

impl ArenaGame {
    /// Makes the arena's part of the first record of the room's log.
    pub fn setup(
        plan: &RoomPlan,
        settings: &ArenaSettings,
        rules: &Rules,
        io: &mut RoomIo,
    ) -> wire::ArenaSetup {
        let RulesChoice { name, script } = &settings.rules;
        let factory = ArenaFactory::find(rules, name).filter(|_| script.is_none());
        let version = script.as_deref().map(Script::hash).or(factory.map(ArenaFactory::version));
        let own_seed = || u64::from_le_bytes(io.endpoint_mut().random());
        let seed = plan.launch.as_deref().map_or_else(own_seed, Launch::seed);
        wire::ArenaSetup {
            rules: name.clone(),
            rules_version: version.expect("the config was checked against these rules").into(),
            rewind_ms: settings.rewind.as_millis() as u32,
            claim_window_ms: settings.claim_window.as_millis() as u32,
            attacker_first: settings.attacker_first,
            seed,
            key: plan.key.clone(),
            map: settings.map.clone(),
        }
    }

    /// Fails if the program lacks the rules that `roster` names.
    pub fn new(
        roster: &wire::Roster,
        plan: &RoomPlan,
        settings: &Arc<ArenaSettings>,
        rules: &Rules,
        io: &mut RoomIo,
    ) -> Result<Self, String> {
        let wire::ArenaSetup { rules: name, rules_version: version, seed, .. } =
            roster.arena.as_ref().ok_or("its type is an arena now")?;
        let factory = ArenaFactory::find_version(rules, name, version);
        // A room that is rebuilt has a seed already.
        let launch = plan.launch.clone().filter(|_| *name == settings.rules.name).map(|launch| {
            if launch.seed() == *seed {
                launch
            } else {
                Arc::new(Launch::new(launch.script(), *seed))
            }
        });
        if factory.is_none() && launch.is_none() {
            return Err(RulesSource::lacks(name, version));
        }
        let mut runner =
            ArenaRunner::new(roster, settings.maps.atlas.clone(), io.budget(roster.frame_hz));
        factory.inspect(|factory| runner.set_factory(factory));
        plan.seat_data().for_each(|record| runner.set_seat_data(&record));
        let mut inbox = Inbox::default();
        if settings.game != GameSettings::default() {
            inbox.push((&settings.game).into());
        }
        Ok(Self {
            runner,
            script: launch.map(ArenaScript::new),
            clients: Clients::new(roster, &plan.settings, settings),
            record: wire::ArenaTick::default(),
            inbox,
            limits: CommandLimits::new(&plan.settings, settings, roster.seats.len()),
            settings: settings.clone(),
            failure: None,
            notice: RoomNotice::default(),
        })
    }

    /// Logs an input from the backend, and then gives it to the rules.
    fn deliver(
        &mut self,
        input: wire::BackendInput,
        log: &mut RoomLog,
        io: &mut RoomIo,
    ) -> Result<Option<CallReply>, Failure> {
        log.append(room_record::Body::Backend(input.clone()));
        log.save_if_filling(io);
        self.runner.deliver(&input)
    }

    /// The rules have been made, and have declared their fields and chosen their map.
    fn handle_setup(&mut self, log: &mut RoomLog, io: &mut RoomIo) {
        self.clients.writers.changes.schema = self.runner.schema();
        if !self.clients.writers.changes.schema.is_empty() {
            log.note_new_feature("named fields");
        }
        for (name, map) in self
            .runner
            .map_names()
            .iter()
            .filter_map(|name| Some((name, self.settings.maps.get(name)?)))
        {
            log.keep_map(name, map, io);
            self.clients.writers.walls = map.walls.clone();
        }
    }

    fn handle_seating(&mut self, seating: &wire::Seating, tick: u32) {
        self.clients.seat(seating, tick);
        self.limits.set_seats(self.clients.seats.len());
        // Rules that fail here fail again in the coming tick, which aborts the room.
        if self.runner.seat(seating).is_ok() {
            self.clients.deliver_events(&mut self.runner, tick);
        }
    }

    /// A lock is told at once, and what the rules publish once a second.
    fn report_notice(&mut self, tick: u32, io: &mut RoomIo) {
        let (is_locked, published) = self.runner.notice();
        let is_due = (tick - 1).is_multiple_of(self.limits.frame_hz);
        if is_locked != self.notice.is_locked || is_due && published != self.notice.published {
            self.notice = RoomNotice { is_locked, published: published.into() };
            io.emit(RoomEvent::Notice(self.notice.clone()));
        }
    }

    /// Runs the rules on `self.record`, and tells the seats what comes of it.
    fn play(&mut self, log: &mut RoomLog, io: &mut RoomIo) -> Result<(), Failure> {
        let tick = self.runner.ticks() + 1;
        for (&seat, &dropped) in &self.record.dropped {
            self.clients.seats[seat as usize].tell_dropped(tick, dropped);
        }
        let outcome = self.runner.tick(&self.record);
        if tick == 1 {
            self.handle_setup(log, io);
        }
        io.log_for_rules(self.runner.take_log());
        outcome?;
        self.record.presence.clear();
        self.record.commands.clear();
        self.record.dropped.clear();
        self.clients.deliver_events(&mut self.runner, tick);
        self.runner.take_doors_event().inspect(|doors| self.clients.tell_all(tick, doors));
        Ok(())
    }

    fn replay_tick(
        &mut self,
        record: wire::ArenaTick,
        room: GameContext<'_>,
    ) -> Result<(), String> {
        self.check_sound()?;
        let applied =
            record.commands.iter().map(|command| (command.seat, command.number.saturating_add(1)));
        let dropped =
            record.dropped.iter().map(|(&seat, run)| (seat, run.first.saturating_add(run.count)));
        for (seat, next_number) in applied.chain(dropped) {
            self.clients
                .seats
                .get_mut(seat as usize)
                .ok_or("a tick names no seat")?
                .commands
                .replay(next_number);
        }
        self.record = record;
        self.failure = self.play(room.log, room.io).err();
        self.runner.take_outgoing();
        self.runner.take_error();
        self.clients.skip_sending(&self.runner, room.log.roster());
        Ok(())
    }

    /// Fails if the rules have failed in a rebuild.
    fn check_sound(&self) -> Result<(), String> {
        self.failure.as_ref().map_or(Ok(()), |failure| Err(failure.to_string()))
    }

    /// A second run of the replay is checked against these records.
    fn checksum_record(&self) -> room_record::Body {
        room_record::Body::ArenaChecksum(self.runner.checksum())
    }
}

impl Game for ArenaGame {
    fn frames(&self) -> u32 {
        self.runner.ticks()
    }

    fn prefetch(&self) {
        self.clients.seats.iter().for_each(ArenaSeat::prefetch);
    }

    fn inputs_taken(&self, seat: SeatId) -> u64 {
        self.clients.seats[seat.index()].commands.taken()
    }

    fn link_offset(&self, _: u64, _: &RoomLog) -> Result<u64, End> {
        Ok(0)
    }

    fn skip_inputs(&mut self, seat: SeatId, count: u64) {
        self.clients.seats[seat.index()].commands.skip(count.min(u32::MAX.into()));
    }

    /// The new client is sent the present state at once, and does not wait for the next tick.
    fn handle_new_link(&mut self, now: Time, id: SeatId, known_tick: u64, room: GameContext<'_>) {
        self.script.iter_mut().for_each(|script| script.start_engine(&mut self.runner));
        let (seat, tick) = (&mut self.clients.seats[id.index()], self.runner.ticks());
        seat.handle_new_link(room.log.roster(), tick, known_tick);
        self.runner
            .doors_event()
            .into_iter()
            .for_each(|doors| seat.downlink.events.push_for_link(tick, doors));
        // The rules' last word is a tick that runs out of turn. Its state waits for its snapshot.
        if self.clients.writers.snapshots.tick() >= tick {
            let seat = (&room.log.roster()[id], &mut room.seats[id.index()]);
            self.clients.send_to(now, seat, &self.runner, &[], room.io);
        }
    }

    fn handle_bytes(&mut self, now: Time, seat: SeatId, offset: u64) {
        self.clients.seats[seat.index()].handle_bytes(now, offset);
    }

    fn handle_status(&mut self, now: Time, id: SeatId, _: u64, status: &SeatStatus) -> (u32, u64) {
        self.clients.seats[id.index()].handle_status(now, status);
        let newest_snapshot = status.frames_run.min(self.clients.writers.snapshots.tick());
        (newest_snapshot, newest_snapshot.into())
    }

    /// Rules that fail here fail again in the coming tick, which aborts the room.
    fn admit_newcomer(&mut self, seating: &wire::Seating, log: &mut RoomLog) -> Result<(), Denied> {
        if self.script.is_some() && self.runner.ticks() > 0 {
            log.append(room_record::Body::Admission(wire::Admission {
                seating: Some(seating.clone()),
            }));
        }
        self.runner.admit(seating).or(Err(Denied::Ended))?.map_err(|refusal| match refusal {
            Refusal::Refused(why) => Denied::Refused(why),
            _ => Denied::Locked,
        })
    }

    /// Rules that fail here fail again in the coming tick, which aborts the room.
    fn call(&mut self, call: RulesCall, room: GameContext<'_>) -> Result<String, Denied> {
        if self.runner.ticks() == 0 {
            return Err(Denied::NotStarted);
        }
        let reply = self.deliver(call.into(), room.log, room.io).ok().flatten();
        reply.ok_or(Denied::Ended)?.map_err(Denied::CallRefused)
    }

    fn handle_backend(&mut self, input: wire::BackendInput) {
        self.inbox.push(input);
    }

    fn reload_script(&mut self, script: Arc<Script>, after_ticks: u32) {
        if let Some(own) = &mut self.script {
            own.reload(script, self.runner.ticks() + after_ticks);
        }
    }

    fn handle_record(&mut self, record: Body, origin: RecordOrigin<'_>) -> Result<(), String> {
        let Body::Command(command) = record else {
            return Err("this room is an arena, and takes commands".into());
        };
        if command.data.len() > INPUT_BYTES {
            return Err(format!("a command is over the limit of {INPUT_BYTES} bytes"));
        }
        self.clients.seats[origin.sender.id.index()].handle_command(command, origin);
        Ok(())
    }

    fn judge_presence(&self, _: SeatId, seat: &Seat, age: Duration, _: &RoomLog) -> Presence {
        let is_heard =
            seat.is_linked() && age - seat.progress().ran_at < self.settings.dropped_after;
        if is_heard { Presence::Online } else { Presence::Dropped }
    }

    fn handle_roster_change(&mut self, change: &RosterChange, _: Duration) {
        match *change {
            RosterChange::Loadout(wire::Loadout { seat, ref payload }) => {
                self.runner.set_loadout(SeatId(seat as u16), payload);
            }
            RosterChange::Seating { ref seating, frame } => self.handle_seating(seating, frame),
            RosterChange::Presence { change, frame } => {
                self.record.presence.push(change);
                self.clients.tell_all(frame, &arena_event::Body::Presence(change));
                if change.presence() == Presence::Left {
                    self.clients.spectating.end_feeds_of(SeatId(change.seat as u16));
                }
            }
        }
    }

    fn run(&mut self, room: GameContext<'_>) -> Result<Option<Verdict>, End> {
        let GameContext { seats, log, io, .. } = room;
        let tick = self.runner.ticks() + 1;
        self.script.iter_mut().for_each(|script| script.begin_tick(&mut self.runner, log, io));
        // Rules that fail here fail again below, which aborts the room.
        self.inbox.take_for_tick().into_iter().for_each(|input| _ = self.deliver(input, log, io));
        for ((id, own), seat) in (0..).map(SeatId).zip(&mut self.clients.seats).zip(seats) {
            let newest_snapshot = seat.progress().frames_run;
            own.apply_commands(id, tick, newest_snapshot, &self.limits, &mut self.record);
        }
        // The record is logged before the rules run, so that the replay of a panic has its cause.
        let record = room_record::Body::ArenaTick(std::mem::take(&mut self.record));
        if let Some(room_record::Body::ArenaTick(record)) = log.append(record) {
            self.record = record;
        }
        self.play(log, io).map_err(|failure| io.rules_failed(&failure))?;
        if let Some(took) = self.runner.take_overrun() {
            io.emit(RoomEvent::RulesOverran(format!("tick {tick} took {took:.1?}")));
        }
        if let Some(error) = self.runner.take_error() {
            io.emit(RoomEvent::RulesBadField(error.to_string()));
        }
        self.report_notice(tick, io);
        let outgoing = self.runner.take_outgoing();
        if !outgoing.is_empty() {
            io.emit(RoomEvent::ForBackend(outgoing));
        }
        if tick.is_multiple_of(self.limits.frame_hz) {
            log.append(self.checksum_record());
            self.clients.note_deliveries(log);
        }
        let agreement = wire::Agreement::Ruled.into();
        let result = self.runner.outcome().result.clone();
        Ok(result.map(|result| Verdict { agreement, result, ..Verdict::default() }))
    }

    fn send(&mut self, now: Time, lobby: Option<&[u8]>, room: GameContext<'_>) {
        self.clients.send(now, &self.runner, lobby, room);
    }

    fn add_spectator(&mut self, seat: Option<SeatId>, log: &RoomLog) {
        self.clients
            .spectating
            .add(seat.expect("an arena's spectator follows a seat"), log.roster());
    }

    fn handle_spectator_event(&mut self, index: usize, event: LinkEvent, log: &RoomLog) {
        self.clients.spectating.handle_event(index, event, log.roster());
    }

    fn show(&mut self, now: Time, turn: SpectatorTurn<'_>, _: &mut RoomLog, io: &mut RoomIo) {
        self.clients.spectating.show(now, turn, &mut self.clients.writers, io.endpoint_mut());
    }

    fn last_word(&mut self, end: &End, room: GameContext<'_>) -> Result<Option<Verdict>, End> {
        self.record.ending = end.reason;
        self.run(room)
    }

    fn complete_result(&mut self, result: &mut RoomResult, _: GameContext<'_>) {
        result.data = self.runner.outcome().data.clone();
        let last = self.closing_record(&result.end);
        result.last_record = last.map(|body| wire::RoomRecord { body: Some(body) });
    }

    fn announce_verdict(&mut self, verdict: Verdict, _: GameContext<'_>) {
        self.clients.tell_all(self.runner.ticks(), &arena_event::Body::Finished(verdict));
    }

    fn log_end(&self, seat: SeatId, _: &RoomLog) -> u64 {
        self.clients.seats[seat.index()].downlink.log_end()
    }

    /// Rules that never ran, or that have failed, have no state to check.
    fn closing_record(&self, end: &End) -> Option<room_record::Body> {
        let has_state = self.runner.ticks() > 0 && end.reason() != EndReason::RulesFailed;
        has_state.then(|| self.checksum_record())
    }

    fn save_state(&mut self, to: &mut Saver) -> bool {
        let script = self.script.as_ref().map_or(&[][..], ArenaScript::reloaded_records);
        to.put(&script);
        self.clients.save_state(to);
        self.runner.save(to)
    }

    fn restore_state(
        &mut self,
        from: &mut Loader<'_>,
        source: &mut RulesSource,
        room: GameContext<'_>,
    ) -> Result<(), String> {
        let script_records = from.take()?;
        if let Some((own, name)) = self.script.as_mut().zip(source.add_records(script_records)) {
            let script =
                source.take_script(&name, self.settings.rules.script.as_ref(), Kind::Arena)?;
            own.replay(script, &mut self.runner)?;
        }
        self.clients.restore_state(from, room.log.roster())?;
        self.limits.set_seats(self.clients.seats.len());
        self.runner.restore(from)?;
        self.runner.drain_events().for_each(drop);
        self.clients.writers.snapshots.set_tick(self.runner.ticks());
        Ok(())
    }

    /// Rules that fail between two ticks fail again in the next.
    fn replay(
        &mut self,
        record: room_record::Body,
        source: &mut RulesSource,
        room: GameContext<'_>,
    ) -> Result<(), String> {
        use room_record::Body::*;
        match record {
            ArenaTick(record) => self.replay_tick(record, room)?,
            ArenaChecksum(logged) if logged != self.runner.checksum() => {
                return Err(format!("its state differs at tick {}", self.runner.ticks()));
            }
            SeatData(record) => self.runner.set_seat_data(&record),
            Backend(input) => _ = self.runner.deliver(&input),
            Admission(wire::Admission { seating: Some(seating) }) => {
                _ = self.runner.admit(&seating)
            }
            Map(wire::MapName { name, hash }) => {
                let map = self.settings.maps.get(&name).filter(|map| map.hash == hash);
                map.ok_or_else(|| format!("the config no longer has its map {name:?}"))?;
            }
            ScriptPiece(piece) => source.add_piece(&piece),
            Script(name) => {
                let script =
                    source.take_script(&name, self.settings.rules.script.as_ref(), Kind::Arena)?;
                self.script
                    .as_mut()
                    .ok_or("its type has no script")?
                    .replay(script, &mut self.runner)?;
            }
            Note(wire::RoomNote { body: Some(room_note::Body::Deliveries(note)), .. }) => {
                self.clients.replay_deliveries(&note);
            }
            _ => {}
        }
        Ok(())
    }

    /// The store tells an event that it has already from a new one, so events are sent again. A
    /// question may have been asked, and so it fails.
    fn end_replay(&mut self, is_decided: bool, room: GameContext<'_>) -> Result<u64, String> {
        if !is_decided {
            self.check_sound()?;
        }
        self.clients.seats.iter_mut().for_each(|seat| seat.commands.allow_backlog(&self.limits));
        self.runner.take_outgoing();
        self.inbox = Inbox::default();
        if *self.runner.arena().settings() != read_data(self.settings.game.json()) {
            self.inbox.push((&self.settings.game).into());
        }
        let waiting = self.runner.waiting().filter(|_| self.failure.is_none()).cloned();
        let (events, questions): (Vec<_>, _) = waiting.partition(|sent| sent.key.is_some());
        for question in questions {
            let error = BackendError::Failed("the room was rebuilt before the answer came".into());
            self.inbox.push(question.outcome(Err(error)));
        }
        room.io.emit(RoomEvent::ForBackend(events));
        if let Some((own, newest)) = self.script.as_mut().zip(self.settings.rules.script.clone())
            && self.settings.hot_reload
            && !own.current().is_same(&newest)
        {
            own.reload(newest, 0);
        }
        let (is_locked, published) = self.runner.notice();
        self.notice = RoomNotice { is_locked, published: published.into() };
        room.io.emit(RoomEvent::Notice(self.notice.clone()));
        Ok(self.runner.ticks().into())
    }

    fn inspect(&self, seat: SeatId, inspection: &mut SeatInspection) -> u32 {
        if let Some((round_trip, _)) = &mut inspection.path {
            *round_trip = self.clients.seats[seat.index()].round_trip();
        }
        self.clients.writers.snapshots.tick()
    }
}
