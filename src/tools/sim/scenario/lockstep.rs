//! A lockstep room that runs beside the scenes, whose first players get their seats over their
//! streams. Players crash, lose their network, change address, flood, come and go. One may go out of
//! sync, or quit.

use std::time::Duration;

use tickshard_client::lockstep::{
    Actor, Agreement, EndReason, Event, Frame, FrameEvent, LockstepClient, Seat, Skip,
};
use tickshard_proto::{MonsterId, SeatId, Time};

use super::network::NetworkFaults;
use super::outcome::{CheckResult, first_failure};
use super::pauses::Pauses;
use super::room_backend::{
    Replies, RoomBackend, RoomSetup, Standing, is_dismissal, room_data, seat_data, text_of,
};
use crate::room::{Exit, RoomResult, SeatResult};
use crate::tools::bots::{FrameChecker, INPUT_KIND, LockstepTotals};
use crate::tools::sim::{RoomState, Sim};

/// The room is created with this many players: the first ones of the run.
pub const SEATS: usize = 4;
/// This is the room type's `max_seats`.
const MOST_SEATS: u16 = 5;
/// In some runs, the checksums of this one of the first players go wrong. In others, it quits with
/// a false report.
const FAULTY: usize = 3;
const SETUP: RoomSetup = RoomSetup {
    room_type: "lockstep",
    sides: &[0, 0, 1, 1],
    first_player: 1,
    kept: &[0, 2, FAULTY],
    side_count: 2,
};

#[derive(Clone, Copy, PartialEq)]
enum Misbehaviour {
    None,
    DesyncsAt(u32),
    QuitsAt(u32),
}

/// One run of the game, for a seat or the spectator.
struct LockstepProcess {
    peer: usize,
    /// The index of its player among the backend's tenants. The spectator has none.
    tenant: Option<usize>,
    /// The seat for which the checker counts this process's inputs, until it has vanished.
    sends_for: Option<usize>,
    frames: u32,
    digest: u64,
    next_input: Time,
    network: NetworkFaults,
    /// The newcomers that came before frame 1.
    early_newcomers: Vec<(SeatId, Seat)>,
    is_paused: bool,
    has_ended: bool,
}

pub struct LockstepMatch {
    pub backend: RoomBackend,
    /// There is one for each of the backend's tenants.
    processes: Vec<Option<LockstepProcess>>,
    spectator: Option<LockstepProcess>,
    spectator_token: String,
    misbehaviour: Misbehaviour,
    pub pauses: Pauses,
    /// The last frame at which a seat that still plays was not online.
    last_absence_at: u32,
    pub checker: FrameChecker,
    pub totals: LockstepTotals,
}

impl LockstepMatch {
    pub fn new(sim: &mut Sim, random: &mut fastrand::Rng) -> Self {
        let backend = RoomBackend::create_room(sim, SETUP);
        let frame = random.u32(100..500);
        let mut checker = FrameChecker::new(SETUP.sides, random.u64(..));
        checker.hosts.suspect = Some(FAULTY);
        Self {
            processes: (0..SEATS).map(|_| None).collect(),
            spectator: None,
            spectator_token: sim.add_spectator(backend.id, None).expect("the room is open"),
            backend,
            misbehaviour: [
                Misbehaviour::None,
                Misbehaviour::DesyncsAt(frame),
                Misbehaviour::QuitsAt(frame),
            ][random.usize(..3)],
            pauses: Pauses::default(),
            last_absence_at: 0,
            checker,
            totals: LockstepTotals::default(),
        }
    }

    /// Takes one turn. `streamed` has the seat token that each of the first players has been sent,
    /// if any.
    pub fn turn(
        &mut self,
        sim: &mut Sim,
        (streamed, replies): ([Option<&str>; SEATS], &mut Replies),
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        self.backend.turn(sim, replies, random, is_chaos)?;
        self.follow_backend(sim);
        let is_absent = |tenant: usize| !self.checker.hosts.is_online(self.seat_of(tenant));
        if self.checker.awaits_newcomer() || self.backend.seated().any(is_absent) {
            self.last_absence_at = self.checker.frames();
        }
        let vote = is_chaos.then(|| self.pauses.turn(&mut self.backend, random)).flatten();
        for tenant in (0..self.processes.len()).map(Some).chain([None]) {
            let stays = tenant.is_none_or(|tenant| self.backend.is_seated(tenant));
            let mut process = self.slot(tenant).take();
            if let Some(mut crashed) =
                process.take_if(|_| is_chaos && stays && random.u32(..2000) == 0)
            {
                sim.lockstep_peers[crashed.peer].crash(random.bool());
                let settled = sim.lockstep_peers[crashed.peer].client.settled_inputs();
                self.on_vanished(&mut crashed, settled);
            }
            let start = || self.start(sim, tenant, streamed, random);
            let Some(mut process) = process.or_else(|| stays.then(start).flatten()) else {
                continue;
            };
            let polled = self.poll(sim, &mut process);
            polled.map_err(|what| format!("in the room, {} {what}", self.describe(tenant)))?;
            let peer = &mut sim.lockstep_peers[process.peer];
            if process.has_ended && !stays {
                peer.crash(true);
                self.on_vanished(&mut process, peer.client.settled_inputs());
                continue;
            }
            // A vote is refused before frame 1, and from the spectator.
            if let Some(is_for) = vote.filter(|&is_for| !is_for || random.u32(..10) > 0) {
                peer.client.vote_pause(is_for).ok();
            }
            let has_quit = tenant == Some(FAULTY) && self.has_quit();
            if let Some(seat) = process.sends_for.filter(|_| is_chaos && !has_quit)
                && sim.now >= process.next_input
            {
                process.next_input = sim.now + Duration::from_millis(30);
                self.send_inputs(&mut peer.client, seat, random);
            }
            process.network.turn(sim.now, peer, random, is_chaos);
            *self.slot(tenant) = Some(process);
        }
        self.check_frames()
    }

    /// Has every seat report the end, once all of them have been online through a few checked
    /// frames. If a seat is to misbehave, those frames come after that, so that it shows.
    pub fn report_end(&self, sim: &mut Sim) {
        // A seat whose UDP has just been blocked is still online, but is about to be away.
        let is_in_reach = |process: &LockstepProcess| {
            let signal = sim.lockstep_peers[process.peer].client.signal(sim.now);
            process.has_ended
                || signal.is_some_and(|signal| signal.silence < Duration::from_millis(500))
        };
        // A quitter's report counts until its leave has come too.
        let is_quitting = self.has_quit() && self.processes[FAULTY].is_some();
        let are_in_reach = !is_quitting && self.seated_processes().all(is_in_reach);
        let misbehaves_at = match self.misbehaviour {
            Misbehaviour::DesyncsAt(frame) | Misbehaviour::QuitsAt(frame) => frame,
            Misbehaviour::None => 0,
        };
        if are_in_reach && self.checker.frames() > self.last_absence_at.max(misbehaves_at) + 90 {
            for process in self.seated_processes() {
                sim.lockstep_peers[process.peer].client.report_end(b"draw").ok();
            }
        }
    }

    pub fn is_over(&self) -> bool {
        self.seated_processes().chain(&self.spectator).all(|process| process.has_ended)
    }

    pub fn check_result(&mut self, sim: &Sim) -> CheckResult {
        let RoomState::Ended(result) = sim.room(self.backend.id) else {
            return Err("the room did not end".into());
        };
        self.check_replay(sim, result)?;
        self.checker.finish(&mut self.totals);
        self.check_frames()?;
        let mut players = self.backend.check_result(sim, result)?;
        let faulty = players.remove(&self.backend.tenants[FAULTY].player).expect("it has sat");
        let is_desynced = matches!(self.misbehaviour, Misbehaviour::DesyncsAt(_));
        let agreement = result.verdict.as_ref().map(|verdict| verdict.agreement());
        // After a restart just before the end, a seat on a bad network can be away as its report comes.
        let is_excused = |seat: &SeatResult| self.backend.has_seen_restart && seat.report.is_some();
        let is_missing = |tenant: usize| {
            players
                .get(&self.backend.tenants[tenant].player)
                .is_some_and(|seat| seat.exit.is_some() && !is_excused(seat))
        };
        let problem = if agreement != Some(Agreement::Agreed) {
            "it is not agreed"
        } else if self.totals.lost > 0 {
            "an input was neither in a frame nor refused"
        } else if self.spectator.as_ref().map(|process| process.frames) != Some(result.frames) {
            "the spectator did not see it to its end"
        } else if result.desyncs.is_empty() == is_desynced || faulty.desynced && !is_desynced {
            "a desync was missed or made up"
        } else if players.values().any(|seat| seat.desynced)
            || self.backend.seated().any(is_missing)
        {
            "an honest seat was blamed, or did not get back"
        } else if self.has_quit() != matches!(faulty.exit, Some((Exit::Left, _))) {
            "a leave was missed or made up"
        } else if self.backend.has_been_granted_pause && !self.pauses.was_heard {
            "no client heard of the backend's pause"
        } else {
            return Ok(());
        };
        Err(format!("in the room, {problem}: {result:?}"))
    }

    fn slot(&mut self, tenant: Option<usize>) -> &mut Option<LockstepProcess> {
        tenant.map_or(&mut self.spectator, |tenant| &mut self.processes[tenant])
    }

    fn seated_processes(&self) -> impl Iterator<Item = &LockstepProcess> {
        self.backend.seated().flat_map(|tenant| &self.processes[tenant])
    }

    fn seat_of(&self, tenant: usize) -> usize {
        self.backend.tenants[tenant].seat.index()
    }

    fn describe(&self, tenant: Option<usize>) -> String {
        let player = |tenant: usize| format!("player {}", self.backend.tenants[tenant].player);
        tenant.map_or("the spectator".into(), player)
    }

    fn has_quit(&self) -> bool {
        !self.backend.is_seated(FAULTY)
    }

    /// Tells the checker of the players whom the backend has removed, and then of its newcomer.
    fn follow_backend(&mut self, sim: &Sim) {
        for tenant in 0..self.processes.len() {
            let is_gone = matches!(self.backend.tenants[tenant].standing, Standing::Gone(_));
            if let Some(mut process) = self.processes[tenant].take_if(|_| is_gone) {
                // Its latest events have not been handled, and may be of inputs that were skipped.
                let peer = &sim.lockstep_peers[process.peer];
                let skipped = peer.events.iter().find_map(|event| match event {
                    Event::InputSkipped { input, .. } => Some(input.0),
                    _ => None,
                });
                self.on_vanished(&mut process, skipped.unwrap_or(peer.client.settled_inputs()));
                self.processes[tenant] = Some(process);
            }
        }
        if let Some(newcomer) = self.backend.tenants.get(self.processes.len()) {
            self.checker.on_newcomer(newcomer.seat.index(), newcomer.player);
            self.processes.push(None);
        }
    }

    /// From now on, the process owes the checker only its first `settled` inputs.
    fn on_vanished(&mut self, process: &mut LockstepProcess, settled: u64) {
        if let Some(seat) = process.sends_for.take() {
            self.checker.on_vanished(seat, settled as u32);
        }
    }

    /// Starts a process, unless its token has yet to come.
    fn start(
        &self,
        sim: &mut Sim,
        tenant: Option<usize>,
        streamed: [Option<&str>; SEATS],
        random: &mut fastrand::Rng,
    ) -> Option<LockstepProcess> {
        let peer = sim.join(match tenant {
            Some(tenant) if tenant < SEATS => streamed[tenant]?,
            Some(tenant) => &self.backend.tenants[tenant].token,
            None => &self.spectator_token,
        });
        let (own, seat) =
            (&mut sim.lockstep_peers[peer], tenant.map(|tenant| self.seat_of(tenant)));
        own.takes_frames = false;
        if let Some(seat) = seat {
            own.client.ready(&[seat as u8]).expect("a small first record fits");
        }
        Some(LockstepProcess {
            peer,
            tenant,
            sends_for: seat,
            frames: 0,
            digest: 0,
            next_input: sim.now,
            network: NetworkFaults::new(own, random),
            early_newcomers: Vec::new(),
            is_paused: false,
            has_ended: false,
        })
    }

    fn check_frames(&self) -> CheckResult {
        first_failure("in the room", [&self.totals.mismatches, &self.totals.duplicated])
    }

    /// Takes the events before each frame, since a pause comes between two frames.
    fn poll(&mut self, sim: &mut Sim, process: &mut LockstepProcess) -> CheckResult {
        let peer = &mut sim.lockstep_peers[process.peer];
        for frames_left in (0..=peer.client.frames_to_run(sim.now)).rev() {
            for event in
                peer.events.drain(..).chain(std::iter::from_fn(|| peer.client.next_event()))
            {
                self.handle_event(process, event)?;
            }
            if frames_left > 0 {
                let frame = peer.client.next_frame().ok_or("lacks a frame that was to be run")?;
                self.run_frame(process, &mut peer.client, &frame)?;
            }
        }
        Ok(())
    }

    fn run_frame(
        &mut self,
        process: &mut LockstepProcess,
        client: &mut LockstepClient,
        frame: &Frame,
    ) -> CheckResult {
        if process.is_paused {
            return Err("got a frame during a pause".into());
        }
        for event in &frame.events {
            if let FrameEvent::Seated { player, data, .. } = event {
                check_seat_data(player, data)?;
            }
        }
        if self.checker.frames() == 0 {
            process
                .early_newcomers
                .iter()
                .for_each(|&(seat, player)| self.checker.on_seated(seat, player));
        }
        process.frames += 1;
        process.digest ^= self.checker.check(process.frames, frame, &mut self.totals);
        let misbehaviour =
            if process.tenant == Some(FAULTY) { self.misbehaviour } else { Misbehaviour::None };
        let is_desynced =
            matches!(misbehaviour, Misbehaviour::DesyncsAt(first) if process.frames >= first);
        client.report_checksum(process.digest ^ u64::from(is_desynced));
        if misbehaviour == Misbehaviour::QuitsAt(process.frames)
            && client.report_end(b"all lost").and_then(|()| client.leave()).is_ok()
        {
            self.backend.on_quit(FAULTY);
        }
        Ok(())
    }

    fn handle_event(&mut self, process: &mut LockstepProcess, event: Event) -> CheckResult {
        let is_leaving = process.tenant.is_some_and(|tenant| !self.backend.is_seated(tenant));
        match event {
            Event::Joined { seats, data, seat_data, .. } => {
                if data != text_of(room_data()) || seats.len() != seat_data.len() {
                    return Err("got the wrong data of the room".into());
                }
                seats
                    .iter()
                    .zip(&seat_data)
                    .try_for_each(|(seat, data)| check_seat_data(seat, data))?;
            }
            Event::Seated { seat, player, data, .. } => {
                check_seat_data(&player, &data)?;
                process.early_newcomers.push((seat, player));
            }
            Event::Pause { paused, by_backend, left, .. } => {
                process.is_paused = paused;
                self.pauses.on_event(process.frames, paused, by_backend, left)?;
            }
            // A host can change while an input is on its way.
            Event::InputSkipped { input, why: Skip::Away | Skip::ForeignActor, .. } => {
                process.sends_for.into_iter().for_each(|seat| self.checker.on_refused(seat, input))
            }
            // Such an input may yet land, in a frame that this client does not get.
            Event::InputSkipped { input, why: Skip::Ended, .. } if is_leaving => {
                self.on_vanished(process, input.0)
            }
            // The end follows. If that is the verdict, the input counts as lost.
            Event::InputSkipped { why: Skip::Ended, .. } => {}
            Event::Ended { reason: EndReason::Finished, .. } => process.has_ended = true,
            Event::Ended { reason, .. } if is_leaving && is_dismissal(reason) => {
                process.has_ended = true
            }
            Event::Ended { .. } | Event::InputSkipped { .. } => {
                return Err(format!("got {event:?}"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Sends an input for each actor that the seat hosts, and now and then for one that it does
    /// not.
    fn send_inputs(
        &mut self,
        client: &mut LockstepClient,
        seat: usize,
        random: &mut fastrand::Rng,
    ) {
        let characters = (0..MOST_SEATS).map(|seat| Actor::Seat(SeatId(seat)));
        for actor in characters.chain([Actor::Monster(MonsterId(random.u32(..)))]) {
            if (client.hosts(actor) || random.u32(..50) == 0)
                && client.send_input_as(actor, INPUT_KIND, &self.checker.next_input(seat)).is_ok()
            {
                self.checker.on_sent(seat);
            }
        }
    }

    /// Checks that the replay file has the same frames that the clients got.
    fn check_replay(&mut self, sim: &Sim, result: &RoomResult) -> CheckResult {
        let file =
            std::fs::read(sim.disk.path(self.backend.id)).map_err(|error| error.to_string())?;
        let mut client = LockstepClient::replay(file).map_err(|error| error.to_string())?;
        let mut frames = 0;
        while client.next_event().is_some() {
            while let Some(frame) = client.next_frame() {
                frames += 1;
                self.checker.check(frames, &frame, &mut self.totals);
            }
        }
        let problem = || format!("the replay has {frames} of {} frames", result.frames);
        (frames == result.frames).then_some(()).ok_or_else(problem)
    }
}

fn check_seat_data(seat: &Seat, data: &Option<String>) -> CheckResult {
    let is_right = *data == text_of(seat_data(seat.player));
    is_right.then_some(()).ok_or_else(|| format!("got the wrong data of player {}", seat.player))
}
