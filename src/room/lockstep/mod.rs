//! Lockstep: the clients run the game, and the room merges their inputs into frames.
//!
//! The room does not know the game. It compares the clients' checksums to find one that has gone
//! astray, and weighs their reports of the end to reach a verdict. If it has a referee, that runs the
//! game too, and settles both.

mod authority;
mod checks;
mod frame;
mod pause;
mod queue;
mod referee;
mod reports;

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::inputs::{self, Skip};
use tickshard_proto::limits::FACTS;
use tickshard_proto::wire::seat_record::Body;
use tickshard_proto::wire::{
    self, End, EndReason, Presence, SeatStatus, Verdict, frame_event, room_note, room_record,
};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::{Loader, Saver};

use super::game::{
    Game, GameContext, RECORDS_PER_SEAT, RecordOrigin, SpectatorTurn, check_payload,
};
use super::io::{RoomEvent, RoomIo};
use super::log::{LogView, Mark, RoomLog};
use super::rebuild::RulesSource;
use super::requests::{Denied, PauseState};
use super::result::{RoomResult, SeatInspection, SeatResult};
use super::roster::{RosterChange, RosterEntry};
use super::seat::Seat;
use crate::config::{LockstepSettings, RoomSettings};
use crate::net::link::Priority;
use authority::ActorAuthority;
use checks::Checks;
use frame::OpenFrame;
use pause::Pause;
use queue::{Allowance, InputQueue};
pub use referee::{Referee, RefereeRerun};
use reports::Reports;

/// Frames are too large for a link whose client keeps acknowledging, and yet lacks this much.
const CONGESTED_BYTES: u64 = 128 * 1024;
/// A client that has acknowledged nothing for this long is cut off, which smaller frames would
/// not help.
const SILENT: Duration = Duration::from_millis(500);
/// A client that is there sends five datagrams a second.
const HEARD_WITHIN: Duration = Duration::from_secs(1);

pub struct LockstepGame {
    room_settings: Arc<RoomSettings>,
    settings: Arc<LockstepSettings>,
    /// How many frames have been closed.
    frames: u32,
    frame: OpenFrame,
    /// There is one for each seat.
    queues: Vec<InputQueue>,
    authority: ActorAuthority,
    /// A seat's presence or trust has changed since the authorities were last chosen.
    authority_is_stale: bool,
    checks: Checks,
    reports: Reports,
    pause: Pause,
    referee: Option<Box<Referee>>,
}

impl LockstepGame {
    pub fn new(
        roster: &wire::Roster,
        room_settings: &Arc<RoomSettings>,
        settings: &Arc<LockstepSettings>,
        referee: Option<Referee>,
    ) -> Self {
        // A seat that is slower than this with its check is away by then.
        let check_timeout = room_settings.ticks(settings.away_after + Duration::from_secs(1));
        Self {
            room_settings: room_settings.clone(),
            settings: settings.clone(),
            frames: 0,
            frame: OpenFrame::default(),
            queues: roster.seats.iter().map(|_| InputQueue::default()).collect(),
            authority: ActorAuthority::new(roster, settings.host_across_sides),
            authority_is_stale: true,
            checks: Checks::new(roster.check_every, check_timeout),
            reports: Reports::new(settings.report_timeout, settings.confirm_timeout),
            pause: Pause::new(roster.frame_hz, room_settings.ticks(settings.pause_budget)),
            referee: referee.map(Box::new),
        }
    }

    /// Compares the checks that are due, or at the end of the room all that there are.
    fn compare_checks(&mut self, is_last: bool, room: &mut GameContext<'_>) {
        let known = self.checks.desyncs().len();
        let is_due =
            |entry: &RosterEntry| entry.is_online() && self.reports.get(entry.id).is_none();
        let is_leaving = |id: SeatId| room.seats[id.index()].is_leaving();
        let has_lost_trust =
            self.checks.compare(self.frames, is_last, room.log.roster(), is_due, is_leaving);
        self.authority_is_stale |= has_lost_trust;
        if has_lost_trust || self.checks.desyncs().len() > known {
            room.log.note(SeatId(0), room_note::Body::Findings(self.checks.findings()));
        }
        for desync in &self.checks.desyncs()[known..] {
            room.io.emit(RoomEvent::Desync(desync.to_string()));
        }
    }

    /// Fills the open frame: first with the changes of authority, and then with the inputs that
    /// those changes permit.
    fn fill_frame(&mut self, GameContext { age, seats, log, .. }: &mut GameContext<'_>) {
        let entries = log.roster().entries();
        if std::mem::take(&mut self.authority_is_stale) {
            let is_trusted = |id| !self.checks.is_desynced(id);
            self.authority.update(log.roster(), is_trusted, |event| self.frame.add_event(event));
        }
        let is_congested = entries.iter().zip(&**seats).any(|(entry, seat)| {
            let is_listening = entry.is_online() && *age - seat.progress().acked_at < SILENT;
            is_listening && log.end() - seat.acked() > CONGESTED_BYTES
        });
        let senders = self.queues.iter().filter(|queue| queue.len() > 0).count();
        let allowance = Allowance::new(senders, is_congested, self.settings.seat_bytes_per_frame);
        for (id, queue) in (0..).map(SeatId).zip(&mut self.queues) {
            let permit = |actor| self.authority.permit(id, actor);
            let report = queue.drain_into(&mut self.frame, id, allowance, permit);
            if let Some(result) = report.filter(|_| self.reports.get(id).is_none()) {
                log.note(id, room_note::Body::Report(result.clone()));
                self.reports.add(id, result, *age, self.frames);
            }
        }
    }

    /// Leaves nothing of a seat's last player for the newcomer to be judged by.
    fn handle_seating(&mut self, seat: SeatId) {
        if seat.index() == self.queues.len() {
            self.queues.push(InputQueue::default());
            self.authority.add_seat(seat);
        }
        self.queues[seat.index()].restart();
        self.checks.forget(seat);
        self.reports.forget(seat);
        self.pause.vote(seat, 0);
        self.authority_is_stale = true;
    }

    fn close_frame(&mut self, io: &mut RoomIo) -> wire::Frame {
        self.frames += 1;
        self.frame.close(io.endpoint_mut())
    }

    fn play_frame(&mut self, GameContext { log, io, .. }: GameContext<'_>) -> Result<(), End> {
        let frame = self.close_frame(io);
        let Some(referee) = &mut self.referee else {
            log.append(room_record::Body::Frame(frame));
            return Ok(());
        };
        let checksum = referee.play(frame, log, io)?;
        checksum.into_iter().for_each(|checksum| self.checks.add_truth(self.frames, checksum));
        Ok(())
    }

    /// In a rebuild, takes the changes of authority and the count of inputs that a frame has.
    fn replay_content(&mut self, frame: &wire::Frame) -> Result<(), String> {
        frame
            .events
            .iter()
            .flat_map(|event| &event.body)
            .for_each(|event| self.authority.replay(event));
        for entry in inputs::unpack(&frame.inputs) {
            let queue = entry.ok().and_then(|(sender, _)| self.queues.get_mut(sender.index()));
            queue.ok_or("a frame has an impossible input")?.count_framed();
        }
        Ok(())
    }

    /// The referee's verdict, once it has one.
    fn ruling(&self) -> Option<Verdict> {
        let result = self.referee.as_ref()?.result()?.clone();
        let (agreement, dissenters) =
            (wire::Agreement::Ruled.into(), self.reports.dissenters(&result));
        Some(Verdict { agreement, result, dissenters, unstored: false })
    }
}

impl Game for LockstepGame {
    fn frames(&self) -> u32 {
        self.frames
    }

    fn prefetch(&self) {
        self.queues.iter().for_each(|queue| _ = std::hint::black_box(queue.inputs_taken()));
    }

    fn inputs_taken(&self, seat: SeatId) -> u64 {
        self.queues[seat.index()].inputs_taken()
    }

    /// A new client has to run every frame from the first.
    fn link_offset(&self, received: u64, log: &RoomLog) -> Result<u64, End> {
        if received > log.end() {
            return Err(End::new(EndReason::Malformed, "the client resumes beyond the log's end"));
        }
        log.check_readable(received).map(|()| received)
    }

    /// They get entries all the same, since the seat's present client counts them.
    fn skip_inputs(&mut self, seat: SeatId, count: u64) {
        let queue = &mut self.queues[seat.index()];
        (queue.len()..RECORDS_PER_SEAT)
            .take(count as usize)
            .for_each(|_| queue.push_skipped(Skip::Away));
    }

    fn handle_new_link(&mut self, _: Time, _: SeatId, _: u64, _: GameContext<'_>) {
        self.referee.iter_mut().for_each(|referee| referee.start_engine());
    }

    fn handle_status(
        &mut self,
        _: Time,
        id: SeatId,
        acked: u64,
        status: &SeatStatus,
    ) -> (u32, u64) {
        self.pause.vote(id, status.pause_vote);
        (status.frames_run.min(self.frames), acked)
    }

    fn set_paused(&mut self, is_paused: bool) -> Result<PauseState, Denied> {
        if self.frames == 0 { Err(Denied::NotPausable) } else { self.pause.ask(is_paused) }
    }

    fn queued(&self, seat: SeatId) -> usize {
        self.queues[seat.index()].len()
    }

    fn handle_record(&mut self, record: Body, origin: RecordOrigin<'_>) -> Result<(), String> {
        let RosterEntry { id, is_ready, .. } = *origin.sender;
        let queue = &mut self.queues[id.index()];
        match record {
            Body::Input(_) if !is_ready => queue.push_skipped(Skip::NotReady),
            Body::Input(input) if !self.settings.allows(input.kind) => {
                queue.push_skipped(Skip::KindNotAllowed);
            }
            Body::Input(input) => queue.push_input(id, input),
            Body::Check(check) if check.facts.len() > FACTS => {
                return Err(format!("a check is over the limit of {FACTS} facts"));
            }
            Body::Check(check) if is_ready => self.checks.add(id, check, self.frames),
            Body::Check(_) => {}
            Body::Report(result) => {
                check_payload(&result)?;
                if is_ready {
                    queue.push_report(&result);
                }
            }
            _ => return Err("this room is lockstep, and takes inputs".into()),
        }
        Ok(())
    }

    fn judge_presence(&self, id: SeatId, seat: &Seat, _: Duration, log: &RoomLog) -> Presence {
        let Some(link) = seat.link().filter(|link| !link.is_ended()) else { return Presence::Away };
        let away = self.room_settings.ticks(self.settings.away_after);
        // Coming back always takes more than staying, however long a client makes its trip look.
        let allowed_lag = if log.roster()[id].is_online() {
            away
        } else {
            self.room_settings
                .ticks(self.settings.back_within + link.round_trip())
                .min(away * 3 / 4)
        };
        // A client cannot have run what it has not acknowledged, whatever it says.
        let progress = seat.progress();
        let keeps_up = self.frames <= allowed_lag
            || self.frames - progress.frames_run <= allowed_lag
                && progress.acked >= log.mark_before(allowed_lag).offset;
        if keeps_up { Presence::Online } else { Presence::Away }
    }

    fn handle_roster_change(&mut self, change: &RosterChange, age: Duration) {
        self.referee.iter_mut().for_each(|referee| referee.handle_roster_change(change));
        let change = match change {
            RosterChange::Loadout(_) => return,
            RosterChange::Seating { seating, .. } => {
                return self.handle_seating(SeatId(seating.seat as u16));
            }
            RosterChange::Presence { change, .. } => *change,
        };
        self.frame.add_event(frame_event::Body::Presence(change));
        self.authority_is_stale = true;
        if change.presence() == Presence::Left {
            self.reports.handle_leave(SeatId(change.seat as u16), age);
        }
    }

    /// Presence stands still in a pause. So a seat that is away votes as soon as its client is back,
    /// or it could not end a pause that was voted without it.
    fn spend_pause(&mut self, now: Time, GameContext { seats, log, .. }: GameContext<'_>) -> bool {
        let is_voter = |entry: &RosterEntry| {
            let seat = &seats[entry.id.index()];
            let is_back = seat.link().is_some_and(|link| link.is_open(now, HEARD_WITHIN));
            let is_playing = entry.is_online() && seat.is_linked() || entry.is_awaited() && is_back;
            is_playing && seat.newcomer_since().is_none() && !seat.is_leaving()
        };
        let (is_paused, record) = self.pause.spend(log.roster(), is_voter);
        record.into_iter().for_each(|record| _ = log.append(room_record::Body::Pause(record)));
        is_paused
    }

    /// The last frame stays open until `announce_verdict`, since it carries the verdict.
    fn run(&mut self, mut room: GameContext<'_>) -> Result<Option<Verdict>, End> {
        self.compare_checks(false, &mut room);
        self.fill_frame(&mut room);
        let verdict = match self.referee {
            Some(_) => self.ruling(),
            None => self.reports.decide(room.age, room.log.roster(), room.seats),
        };
        if verdict.is_none() {
            self.play_frame(room)?;
        }
        Ok(verdict)
    }

    fn send(&mut self, now: Time, lobby: Option<&[u8]>, room: GameContext<'_>) {
        let GameContext { seats, log, io, .. } = room;
        let whole = Mark { offset: log.end(), frames: self.frames };
        for (id, seat) in (0..).map(SeatId).zip(seats) {
            let is_newcomer = seat.newcomer_since().is_some();
            let (Some(link), entry) = (seat.link_mut(), &log.roster()[id]) else { continue };
            // Before the start a seat sees only the roster until it has sent its own loadout, so
            // that it cannot choose that in answer to the others. A newcomer's own data may come
            // after their loadouts, so it sees all, as it would in a running room.
            let has_to_choose = lobby.is_some() && !entry.is_ready && !is_newcomer;
            let until = if has_to_choose { log.mark_before(0) } else { whole };
            let priority = if entry.is_online() { Priority::Live } else { Priority::CatchUp };
            let view = LogView { until, lobby: lobby.unwrap_or_default(), priority };
            log.send(now, id, link, view, io);
        }
    }

    fn show(&mut self, now: Time, turn: SpectatorTurn<'_>, log: &mut RoomLog, io: &mut RoomIo) {
        let SpectatorTurn { index, link, lobby, end } = turn;
        if let Some(end) = end.filter(|_| link.acked() == log.end()) {
            link.end(now, end.clone(), io.endpoint_mut());
        }
        let until = log.mark_before(self.room_settings.ticks(self.room_settings.spectator_delay));
        let view = LogView { until, lobby, priority: Priority::Background };
        log.send(now, SeatId::spectator(index), link, view, io);
    }

    /// When everyone has gone, the reports that they left behind may give a verdict. A referee gets
    /// one more frame instead, in which it sees them go.
    fn last_word(&mut self, end: &End, room: GameContext<'_>) -> Result<Option<Verdict>, End> {
        let may_decide = self.referee.is_some() || self.reports.has_votes();
        let is_deserted = end.reason() == EndReason::AllOffline;
        let verdict = if is_deserted && may_decide { self.run(room)? } else { None };
        Ok(verdict.or_else(|| self.ruling()))
    }

    fn has_voted(&self, seat: SeatId) -> bool {
        self.referee.is_none() && self.reports.get(seat).is_some_and(|report| !report.is_withdrawn)
    }

    fn kept_frame(&mut self, io: &mut RoomIo) -> Option<wire::Frame> {
        Some(self.frame.draft(io.endpoint_mut()))
    }

    fn complete_result(&mut self, result: &mut RoomResult, mut room: GameContext<'_>) {
        self.compare_checks(true, &mut room);
        result.desyncs = self.checks.desyncs().into();
        for (id, seat) in (0..).map(SeatId).zip(&mut result.seats) {
            self.complete_seat_result(id, seat);
        }
        if let Some(verdict) = result.verdict.clone() {
            let mut frame = self.frame.draft(room.io.endpoint_mut());
            frame.events.push(wire::FrameEvent { body: Some(frame_event::Body::Verdict(verdict)) });
            result.last_record =
                Some(wire::RoomRecord { body: Some(room_record::Body::Frame(frame)) });
            result.frames += 1;
        }
        self.queues.iter_mut().for_each(InputQueue::discard);
    }

    fn complete_seat_result(&self, id: SeatId, seat: &mut SeatResult) {
        seat.desynced = self.checks.is_desynced(id);
        if let Some(report) = self.reports.get(id) {
            (seat.report, seat.report_frame) = (Some(report.result.clone()), Some(report.frame));
            seat.withdrawn = report.is_withdrawn;
        }
    }

    fn announce_verdict(&mut self, verdict: Verdict, room: GameContext<'_>) {
        self.frame.add_event(frame_event::Body::Verdict(verdict));
        room.log.append(room_record::Body::Frame(self.close_frame(room.io)));
    }

    fn log_end(&self, _: SeatId, log: &RoomLog) -> u64 {
        log.end()
    }

    fn save_state(&mut self, to: &mut Saver) -> bool {
        let framed = Vec::from_iter(self.queues.iter().map(InputQueue::inputs_framed));
        to.put(&(self.frames, framed, &self.authority, &self.checks, &self.reports, &self.pause));
        self.referee.as_mut().is_none_or(|referee| referee.save_state(to))
    }

    fn restore_state(
        &mut self,
        from: &mut Loader<'_>,
        _: &mut RulesSource,
        _: GameContext<'_>,
    ) -> Result<(), String> {
        let framed: Vec<u64>;
        (self.frames, framed, self.authority, self.checks, self.reports, self.pause) =
            from.take()?;
        self.queues = framed.into_iter().map(InputQueue::after).collect();
        self.referee.as_mut().map_or(Ok(()), |referee| referee.restore_state(from))
    }

    fn replay(
        &mut self,
        record: room_record::Body,
        source: &mut RulesSource,
        room: GameContext<'_>,
    ) -> Result<(), String> {
        match &record {
            room_record::Body::Frame(frame) => {
                self.replay_content(frame)?;
                (self.frames, self.frame) = (self.frames + 1, OpenFrame::default());
            }
            room_record::Body::Pause(pause) => self.pause.replay(pause),
            room_record::Body::Note(wire::RoomNote { seat, body: Some(note) }) => {
                match note.clone() {
                    room_note::Body::Report(result) => {
                        self.reports.add(SeatId(*seat as u16), result, room.age, self.frames);
                    }
                    room_note::Body::Findings(findings) => self.checks.set_findings(findings),
                    room_note::Body::Decision(wire::Decision {
                        last_frame: Some(frame), ..
                    }) => {
                        self.replay_content(&frame)?;
                        self.frame = OpenFrame::from_draft(frame);
                        self.checks.skip(self.frames);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        match (&mut self.referee, record) {
            (Some(referee), record) => referee.replay(record, source),
            (None, room_record::Body::Referee(_)) => Err("its type no longer has a referee".into()),
            (None, _) => Ok(()),
        }
    }

    fn end_replay(&mut self, is_decided: bool, room: GameContext<'_>) -> Result<u64, String> {
        self.checks.skip(self.frames);
        self.authority_is_stale = true;
        self.referee
            .as_mut()
            .filter(|_| !is_decided)
            .map_or(Ok(()), |referee| referee.check_sound())?;
        Ok(room.log.end())
    }

    fn pause_state(&self) -> Option<PauseState> {
        Some(self.pause.state())
    }

    fn inspect(&self, seat: SeatId, inspection: &mut SeatInspection) -> u32 {
        inspection.host = self.authority.over_character(seat).filter(|&other| other != seat);
        inspection.desynced = self.checks.is_desynced(seat);
        self.frames
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::{io, log, roster_record, seat};

    /// A client skips as many of its seat's entries in the frames as it is told are earlier.
    #[test]
    fn a_client_that_joins_after_the_result_is_told_of_the_earlier_inputs() {
        let record = wire::Roster { check_every: 30, ..roster_record(&[0]) };
        let (mut game, log) =
            (LockstepGame::new(&record, &Arc::default(), &Arc::default(), None), &mut log(&[0]));
        game.queues[0].push_skipped(Skip::NotReady);
        let mut result = RoomResult::default();
        let room =
            GameContext { age: Duration::ZERO, seats: &mut vec![seat()], log, io: &mut io() };
        game.complete_result(&mut result, room);
        assert_eq!((game.inputs_taken(SeatId(0)), game.queued(SeatId(0))), (1, 0));
    }
}
