//! A lockstep room that runs beside the scenes, whose players get their seats over their streams.
//! They crash, lose their network, change address and flood. One may go out of sync, or quit.

use std::time::Duration;

use tickshard_client::lockstep::{Actor, Agreement, EndReason, Event, LockstepClient, Skip};
use tickshard_proto::{MonsterId, RoomId, SeatId, Time};

use super::network::NetworkFaults;
use super::outcome::{CheckResult, first_failure};
use crate::room::{Exit, RoomResult};
use crate::tools::bots::{FrameChecker, INPUT_KIND, LockstepTotals};
use crate::tools::sim::{RoomState, Sim};

/// This many players have a seat: the first ones of the run.
pub const SEATS: usize = 4;
const SIDES: [u32; SEATS] = [0, 0, 1, 1];
/// In some runs, this seat's checksums go wrong. In others, it quits with a false report.
const FAULTY_SEAT: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Misbehaviour {
    None,
    DesyncsAt(u32),
    QuitsAt(u32),
}

/// One run of the game, for a seat or the spectator.
struct LockstepProcess {
    peer: usize,
    frames: u32,
    digest: u64,
    next_input: Time,
    network: NetworkFaults,
    has_ended: bool,
}

pub struct LockstepMatch {
    pub id: RoomId,
    /// The process of each seat, and then the spectator's.
    processes: [Option<LockstepProcess>; SEATS + 1],
    spectator_token: String,
    misbehaviour: Misbehaviour,
    has_quit: bool,
    /// The last frame at which a seat that still plays was not online.
    last_absence_at: u32,
    pub checker: FrameChecker,
    pub totals: LockstepTotals,
}

impl LockstepMatch {
    pub fn new(sim: &mut Sim, random: &mut fastrand::Rng) -> Self {
        let (id, _) = sim.create_room("lockstep", &SIDES);
        let frame = random.u32(100..500);
        let mut checker = FrameChecker::new(&SIDES, random.u64(..));
        checker.hosts.suspect = Some(FAULTY_SEAT);
        Self {
            id,
            processes: Default::default(),
            spectator_token: sim.backend().add_spectator(id, None).expect("the room is open"),
            misbehaviour: [
                Misbehaviour::None,
                Misbehaviour::DesyncsAt(frame),
                Misbehaviour::QuitsAt(frame),
            ][random.usize(..3)],
            has_quit: false,
            last_absence_at: 0,
            checker,
            totals: LockstepTotals::default(),
        }
    }

    /// Takes one turn. `tokens` has the seat token that each player has been sent, if any.
    pub fn turn<'a>(
        &mut self,
        sim: &mut Sim,
        tokens: impl Iterator<Item = Option<&'a str>>,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        if (0..SEATS - usize::from(self.has_quit)).any(|seat| !self.checker.hosts.is_online(seat)) {
            self.last_absence_at = self.checker.frames();
        }
        for (seat, token) in tokens.take(SEATS).chain([None]).enumerate() {
            let quit = self.has_left(seat);
            if let Some(LockstepProcess { peer, .. }) =
                self.processes[seat].take_if(|_| is_chaos && !quit && random.u32(..2000) == 0)
            {
                sim.lockstep_peers[peer].crash(random.bool());
                if seat < SEATS {
                    self.checker
                        .on_vanished(seat, sim.lockstep_peers[peer].client.settled_inputs() as u32);
                }
            }
            let token = if seat < SEATS { token } else { Some(&*self.spectator_token) };
            let process =
                self.processes[seat].take().or_else(|| Some(start(sim, seat, token?, random)));
            let Some(mut process) = process else { continue };
            self.poll(sim, seat, &mut process)?;
            if is_chaos && seat < SEATS && !self.has_left(seat) && sim.now >= process.next_input {
                process.next_input = sim.now + Duration::from_millis(30);
                self.send_inputs(&mut sim.lockstep_peers[process.peer].client, seat, random);
            }
            process.network.turn(sim.now, &mut sim.lockstep_peers[process.peer], random, is_chaos);
            self.processes[seat] = Some(process);
        }
        self.check_frames()
    }

    fn has_left(&self, seat: usize) -> bool {
        seat == FAULTY_SEAT && self.has_quit
    }

    fn check_frames(&self) -> CheckResult {
        first_failure("in the room", [&self.totals.mismatches, &self.totals.duplicated])
    }

    fn poll(&mut self, sim: &mut Sim, seat: usize, process: &mut LockstepProcess) -> CheckResult {
        let peer = &mut sim.lockstep_peers[process.peer];
        let misbehaviour = if seat == FAULTY_SEAT { self.misbehaviour } else { Misbehaviour::None };
        for _ in 0..peer.client.frames_to_run(sim.now) {
            let frame = peer.client.next_frame().ok_or("a frame that was to be run is missing")?;
            process.frames += 1;
            process.digest ^= self.checker.check(process.frames, &frame, &mut self.totals);
            let is_desynced =
                matches!(misbehaviour, Misbehaviour::DesyncsAt(first) if process.frames >= first);
            peer.client.report_checksum(process.digest ^ u64::from(is_desynced));
            if misbehaviour == Misbehaviour::QuitsAt(process.frames) {
                let quit = peer.client.report_end(b"all lost").and_then(|()| peer.client.leave());
                self.has_quit = quit.is_ok();
            }
        }
        for event in peer.events.drain(..).chain(std::iter::from_fn(|| peer.client.next_event())) {
            match event {
                // A host can change while an input is on its way.
                Event::InputSkipped { input, why: Skip::Away | Skip::ForeignActor, .. } => {
                    self.checker.on_refused(seat, input)
                }
                Event::InputSkipped { why: Skip::Ended, .. } if self.has_left(seat) => {}
                Event::Ended { reason: EndReason::Finished, .. } => process.has_ended = true,
                Event::Ended { reason: EndReason::Left, .. } if self.has_left(seat) => {
                    self.checker.on_vanished(seat, 0);
                    process.has_ended = true;
                }
                Event::Ended { .. } | Event::InputSkipped { .. } => {
                    return Err(format!("seat {seat} got {event:?}"));
                }
                _ => {}
            }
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
        let characters = (0..SEATS as u16).map(|seat| Actor::Seat(SeatId(seat)));
        for actor in characters.chain([Actor::Monster(MonsterId(random.u32(..)))]) {
            if (client.hosts(actor) || random.u32(..50) == 0)
                && client.send_input_as(actor, INPUT_KIND, &self.checker.next_input(seat)).is_ok()
            {
                self.checker.on_sent(seat);
            }
        }
    }

    /// Has every seat report the end, once all of them have been online through a few checked
    /// frames. If a seat is to go out of sync, those frames come after that, so that it shows.
    pub fn report_end(&self, sim: &mut Sim) {
        // A seat whose UDP has just been blocked is still online, but is about to be away.
        let is_in_reach = |process: &LockstepProcess| {
            let signal = sim.lockstep_peers[process.peer].client.signal(sim.now);
            process.has_ended
                || signal.is_some_and(|signal| signal.silence < Duration::from_millis(500))
        };
        let are_in_reach = self.processes[..SEATS].iter().flatten().all(is_in_reach);
        let desync_at = match self.misbehaviour {
            Misbehaviour::DesyncsAt(frame) => frame,
            Misbehaviour::None | Misbehaviour::QuitsAt(_) => 0,
        };
        if are_in_reach && self.checker.frames() > self.last_absence_at.max(desync_at) + 90 {
            for process in self.processes[..SEATS].iter().flatten() {
                sim.lockstep_peers[process.peer].client.report_end(b"draw").ok();
            }
        }
    }

    pub fn is_over(&self) -> bool {
        self.processes.iter().flatten().all(|process| process.has_ended)
    }

    pub fn check_result(&mut self, sim: &Sim) -> CheckResult {
        let RoomState::Ended(result) = sim.room(self.id) else {
            return Err("the room did not end".into());
        };
        self.check_replay(sim, result)?;
        self.checker.finish(&mut self.totals);
        self.check_frames()?;
        let faulty = &result.seats[FAULTY_SEAT];
        let is_desynced = matches!(self.misbehaviour, Misbehaviour::DesyncsAt(_));
        let agreement = result.verdict.as_ref().map(|verdict| verdict.agreement());
        let problem = if agreement != Some(Agreement::Agreed) {
            "it is not agreed"
        } else if self.totals.lost > 0 {
            "an input was neither in a frame nor refused"
        } else if self.processes[SEATS].as_ref().map(|process| process.frames)
            != Some(result.frames)
        {
            "the spectator did not see it to its end"
        } else if result.desyncs.is_empty() == is_desynced || faulty.desynced && !is_desynced {
            "a desync was missed or made up"
        } else if result.seats[..FAULTY_SEAT]
            .iter()
            .any(|seat| seat.desynced || seat.exit.is_some())
        {
            "an honest seat was blamed, or did not get back"
        } else if self.has_quit != matches!(faulty.exit, Some((Exit::Left, _))) {
            "a leave was missed or made up"
        } else {
            return Ok(());
        };
        Err(format!("in the room, {problem}: {result:?}"))
    }

    /// Checks that the replay file has the same frames that the clients got.
    fn check_replay(&mut self, sim: &Sim, result: &RoomResult) -> CheckResult {
        let file = std::fs::read(sim.disk.path(self.id)).map_err(|error| error.to_string())?;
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

fn start(sim: &mut Sim, seat: usize, token: &str, random: &mut fastrand::Rng) -> LockstepProcess {
    let peer = sim.join(token);
    sim.lockstep_peers[peer].takes_frames = false;
    if seat < SEATS {
        sim.lockstep_peers[peer].client.ready(&[seat as u8]).expect("a small first record fits");
    }
    let network = NetworkFaults::new(&mut sim.lockstep_peers[peer], random);
    LockstepProcess { peer, frames: 0, digest: 0, next_input: sim.now, network, has_ended: false }
}
