//! A lockstep room beside the scenes, whose players learn of their seats over their streams. They
//! crash, enter tunnels, change address and flood; one may fall out of step and one may quit.

use std::time::Duration;

use tickshard_client::lockstep::{Actor, Agreement, EndReason, Event, LockstepClient, Skip};
use tickshard_proto::{MonsterId, RoomId, SeatId, Time};

use super::weather::Weather;
use super::{Verdict, first_failure};
use crate::room::{Exit, RoomResult};
use crate::tools::bots::{FrameChecker, INPUT_KIND, LockstepTotals};
use crate::tools::sim::RoomState;
use crate::tools::sim::Sim;

/// The first so many players have a seat.
pub const SEATS: usize = 4;
const SIDES: [u32; SEATS] = [0, 0, 1, 1];
/// In some runs the last seat's checksums go wrong, or it quits with a false report.
const ODD_SEAT: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Oddity {
    None,
    WrongFrom(u32),
    QuitsAt(u32),
}

/// One process of a seat or a spectator.
struct Process {
    phone: usize,
    frames: u32,
    digest: u64,
    next_input: Time,
    weather: Weather,
    has_ended: bool,
}

pub struct Battle {
    pub id: RoomId,
    /// The last is the spectator's.
    processes: [Option<Process>; SEATS + 1],
    spectator_token: String,
    oddity: Oddity,
    has_quit: bool,
    /// The last frame at which a seat that still plays was not online.
    unsettled_at: u32,
    pub ledger: FrameChecker,
    pub totals: LockstepTotals,
}

impl Battle {
    pub fn new(sim: &mut Sim, random: &mut fastrand::Rng) -> Self {
        let (id, _) = sim.create_room("lockstep", &SIDES);
        let frame = random.u32(100..500);
        let mut ledger = FrameChecker::new(&SIDES, random.u64(..));
        ledger.hosts.suspect = Some(ODD_SEAT);
        Self {
            id,
            processes: Default::default(),
            spectator_token: sim.backend().add_spectator(id).expect("the room is open"),
            oddity: [Oddity::None, Oddity::WrongFrom(frame), Oddity::QuitsAt(frame)]
                [random.usize(..3)],
            has_quit: false,
            unsettled_at: 0,
            ledger,
            totals: LockstepTotals::default(),
        }
    }

    /// `tokens` are those that the seats' players have been told.
    pub fn turn<'a>(
        &mut self,
        sim: &mut Sim,
        tokens: impl Iterator<Item = Option<&'a str>>,
        random: &mut fastrand::Rng,
        stormy: bool,
    ) -> Verdict {
        if (0..SEATS - usize::from(self.has_quit)).any(|seat| !self.ledger.hosts.is_online(seat)) {
            self.unsettled_at = self.ledger.frames();
        }
        for (seat, token) in tokens.take(SEATS).chain([None]).enumerate() {
            let quit = seat == ODD_SEAT && self.has_quit;
            if let Some(Process { phone, .. }) =
                self.processes[seat].take_if(|_| stormy && !quit && random.u32(..2000) == 0)
            {
                sim.phones[phone].crash(random.bool());
                if seat < SEATS {
                    self.ledger.on_vanished(seat, sim.phones[phone].client.settled_inputs() as u32);
                }
            }
            let token = if seat < SEATS { token } else { Some(&*self.spectator_token) };
            let Some(mut process) =
                self.processes[seat].take().or_else(|| Some(start(sim, seat, token?, random)))
            else {
                continue;
            };
            self.listen(sim, seat, &mut process)?;
            if stormy
                && seat < SEATS
                && !(seat == ODD_SEAT && self.has_quit)
                && sim.now >= process.next_input
            {
                process.next_input = sim.now + Duration::from_millis(30);
                self.act(&mut sim.phones[process.phone].client, seat, random);
            }
            process.weather.turn(sim.now, &mut sim.phones[process.phone], random, stormy);
            self.processes[seat] = Some(process);
        }
        self.check_frames()
    }

    fn check_frames(&self) -> Verdict {
        first_failure("in the room", [&self.totals.mismatches, &self.totals.duplicated])
    }

    fn listen(&mut self, sim: &mut Sim, seat: usize, process: &mut Process) -> Verdict {
        let phone = &mut sim.phones[process.phone];
        let oddity = if seat == ODD_SEAT { self.oddity } else { Oddity::None };
        for _ in 0..phone.client.frames_to_run(sim.now) {
            let frame = phone.client.next_frame().ok_or("a frame that was to be run is missing")?;
            process.frames += 1;
            process.digest ^= self.ledger.check(process.frames, &frame, &mut self.totals);
            let is_wrong = matches!(oddity, Oddity::WrongFrom(first) if process.frames >= first);
            phone.client.report_checksum(process.digest ^ u64::from(is_wrong));
            if oddity == Oddity::QuitsAt(process.frames) {
                let quit = phone.client.report_end(b"all lost").and_then(|()| phone.client.leave());
                self.has_quit = quit.is_ok();
            }
        }
        for event in phone.events.drain(..).chain(std::iter::from_fn(|| phone.client.next_event()))
        {
            match event {
                // A host can change while an input is on its way.
                Event::InputSkipped { input, why: Skip::Away | Skip::ForeignActor, .. } => {
                    self.ledger.on_refused(seat, input)
                }
                Event::InputSkipped { why: Skip::Ended, .. }
                    if seat == ODD_SEAT && self.has_quit => {}
                Event::Ended { reason: EndReason::Finished, .. } => process.has_ended = true,
                Event::Ended { reason: EndReason::Left, .. }
                    if seat == ODD_SEAT && self.has_quit =>
                {
                    self.ledger.on_vanished(seat, 0);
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

    /// An input for each actor that the seat hosts, and now and then for one that it may not.
    fn act(&mut self, client: &mut LockstepClient, seat: usize, random: &mut fastrand::Rng) {
        let characters = (0..SEATS as u16).map(|it| Actor::Seat(SeatId(it)));
        for actor in characters.chain([Actor::Monster(MonsterId(random.u32(..)))]) {
            if (client.hosts(actor) || random.u32(..50) == 0)
                && client.send_input_as(actor, INPUT_KIND, &self.ledger.next_input(seat)).is_ok()
            {
                self.ledger.on_sent(seat);
            }
        }
    }

    /// Has every seat report the end, once all have played through a few checks together.
    pub fn report(&self, sim: &mut Sim) {
        // One whose UDP has just been blocked is about to be away.
        let is_in_reach = |process: &Process| {
            let signal = sim.phones[process.phone].client.signal(sim.now);
            process.has_ended
                || signal.is_some_and(|signal| signal.silence < Duration::from_millis(500))
        };
        let are_in_reach = self.processes[..SEATS].iter().flatten().all(is_in_reach);
        if are_in_reach && self.ledger.frames() > self.unsettled_at + 90 {
            for process in self.processes[..SEATS].iter().flatten() {
                sim.phones[process.phone].client.report_end(b"draw").ok();
            }
        }
    }

    pub fn is_over(&self) -> bool {
        self.processes.iter().flatten().all(|process| process.has_ended)
    }

    pub fn judge(&mut self, sim: &Sim) -> Verdict {
        let RoomState::Ended(result) = sim.room(self.id) else {
            return Err("the room did not end".into());
        };
        self.play_replay(sim, result)?;
        self.ledger.finish(&mut self.totals);
        self.check_frames()?;
        let odd = &result.seats[ODD_SEAT];
        let is_wrong = matches!(self.oddity, Oddity::WrongFrom(_));
        let problem = if result.verdict.as_ref().map(|it| it.agreement()) != Some(Agreement::Agreed)
        {
            "it is not agreed"
        } else if self.totals.lost > 0 {
            "an input was neither in a frame nor refused"
        } else if self.processes[SEATS].as_ref().map(|it| it.frames) != Some(result.frames) {
            "the spectator did not see it to its end"
        } else if result.desyncs.is_empty() == is_wrong || odd.desynced && !is_wrong {
            "a desync was missed or made up"
        } else if result.seats[..ODD_SEAT].iter().any(|seat| seat.desynced || seat.exit.is_some()) {
            "an honest seat was blamed, or did not get back"
        } else if self.has_quit != matches!(odd.exit, Some((Exit::Left, _))) {
            "a leave was missed or made up"
        } else {
            return Ok(());
        };
        Err(format!("in the room, {problem}: {result:?}"))
    }

    /// The file has the frames that the clients had.
    fn play_replay(&mut self, sim: &Sim, result: &RoomResult) -> Verdict {
        let file = std::fs::read(sim.disk.path(self.id)).map_err(|error| error.to_string())?;
        let mut client = LockstepClient::replay(file).map_err(|error| error.to_string())?;
        let mut frames = 0;
        while client.next_event().is_some() {
            while let Some(frame) = client.next_frame() {
                frames += 1;
                self.ledger.check(frames, &frame, &mut self.totals);
            }
        }
        let whole = frames == result.frames;
        whole
            .then_some(())
            .ok_or_else(|| format!("the replay has {frames} of {} frames", result.frames))
    }
}

fn start(sim: &mut Sim, seat: usize, token: &str, random: &mut fastrand::Rng) -> Process {
    let phone = sim.join(token);
    sim.phones[phone].takes_frames = false;
    if seat < SEATS {
        sim.phones[phone].client.ready(&[seat as u8]).expect("a small first record fits");
    }
    Process {
        phone,
        frames: 0,
        digest: 0,
        next_input: sim.now,
        weather: Weather::new(&mut sim.phones[phone], random),
        has_ended: false,
    }
}
