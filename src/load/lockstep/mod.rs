//! `load lockstep`: rooms of bots that each send an input a tick, and then agree on how it ended.

mod ledger;
mod phone;
mod roll;

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};
use tickshard_client::lockstep::{Actor, EndReason, Event, Frame, LockstepClient, Skip};
use tickshard_proto::{SeatId, Time};

use super::report::{Failures, Latencies, Report};
use super::run::{Phase, Run, Workload};
use super::{Plan, Target, ZONE};
use crate::Error;
use crate::impair::{Impairment, Trace, Wire};
use crate::timing::{Cadence, TICK_HZ};
pub use ledger::{INPUT_KIND, Ledger, Totals};
use phone::Phone;

/// A bot that has been back for this long and still lacks its character is not going to get it.
const HAND_BACK: Duration = Duration::from_secs(5);

/// What is particular to a lockstep run.
pub struct Battles {
    pub room_size: usize,
    pub impairment: Impairment,
    /// Up and down, for the first bot of each room.
    pub traces: Option<[Trace; 2]>,
}

struct Room {
    id: String,
    ledger: Ledger,
    /// The frame with which the game ends, fixed when the measured time is over.
    last_frame: Option<u32>,
}

struct Bot {
    room: usize,
    seat: usize,
    token: String,
    ticks: Cadence,
    /// Its one timer that counts.
    wake: Time,
    state: State,
    /// The room's frames when it last vanished.
    vanished_at: Option<u32>,
}

enum State {
    Away { until: Time },
    Playing(Box<Player>),
    Ended,
}

/// One life of a bot.
struct Player {
    phone: Phone,
    frames: u32,
    /// Of the frames so far: the state of the game, and so its result.
    digest: u64,
    /// Its report of the end, which waits until it has its character.
    result: Option<u64>,
    joined: Time,
    /// When each input that is not yet settled was sent.
    open_inputs: VecDeque<Time>,
    settled_inputs: u64,
}

impl Player {
    fn has_character(&self, seat: usize) -> bool {
        self.phone.client.hosts(Actor::Seat(SeatId(seat as u16)))
    }
}

struct Bots<'a> {
    target: &'a Target,
    battles: &'a Battles,
    /// After so many frames without its bot, a seat must be away.
    away_frames: u32,
    rooms: Vec<Room>,
    bots: Vec<Bot>,
    /// Bots that have had frame 1 and are still there, and bots that have ended.
    playing: usize,
    ended: usize,
    totals: Totals,
    latencies: Latencies,
    frames_delivered: u64,
    rejoins: u64,
}

pub fn lockstep(target: &Target, plan: Plan, battles: &Battles) -> Result<Report, Error> {
    let types = &target.config.rooms;
    let (room_type, settings) = types
        .get_key_value("lockstep")
        .or(types.first_key_value())
        .expect("a config has a room type");
    let (rooms, tokens) = create_rooms(target, plan, room_type, battles.room_size)?;
    let mut run = Run::new(plan)?;
    let bots = tokens.into_iter().enumerate().map(|(index, token)| {
        let wake = Time::ZERO + Duration::from_secs(1).mul_f64(run.random.f64()) / TICK_HZ;
        run.timers.set(wake, index);
        let (room, seat) = (index / battles.room_size, index % battles.room_size);
        let (ticks, state) = (Cadence::new(wake, TICK_HZ), State::Away { until: wake });
        Bot { room, seat, token, ticks, wake, state, vanished_at: None }
    });
    let mut bots = Bots {
        target,
        battles,
        away_frames: settings.ticks(settings.away_after + Duration::from_secs(1)),
        rooms,
        bots: bots.collect(),
        playing: 0,
        ended: 0,
        totals: Totals::default(),
        latencies: Latencies::default(),
        frames_delivered: 0,
        rejoins: 0,
    };
    let mut report = run.play(target, plan, &mut bots)?;

    let Bots { rooms, mut totals, latencies, frames_delivered, rejoins, .. } = bots;
    let (mut finished, mut aborted) = (0, Failures::default());
    for Room { id, ledger, .. } in &rooms {
        ledger.close(&mut totals);
        let room = target.api(&format!("/v1/rooms/{id}"), None).unwrap_or_default();
        finished += u64::from(room["state"] == "finished");
        if room["state"] == "aborted" {
            aborted.add(format_args!("room {id} was aborted: {}", room["result"]["detail"]));
        } else if room["result"]["verdict"]["agreement"] != "agreed" {
            run.errors.add(format_args!(
                "room {id} has no agreed verdict; its state is {}",
                room["state"]
            ));
        } else if let Some(desync) = room["result"]["desyncs"].get(0) {
            totals.mismatches.add(format_args!("room {id} found a desync: {desync}"));
        }
    }
    report.add("rooms_finished", finished);
    report.add_check("rooms_aborted", aborted.0);
    report.add("frames_delivered", frames_delivered);
    report.add_check("frame_mismatches", totals.mismatches.0);
    report.add("inputs_sent", totals.sent);
    report.add("inputs_refused", totals.refused);
    report.add_check("inputs_lost", totals.lost);
    report.add_check("inputs_duplicated", totals.duplicated.0);
    report.add_rounded("input_latency_p50_ms", latencies.quantile_ms(0.5));
    report.add_rounded("input_latency_p99_ms", latencies.quantile_ms(0.99));
    report.add("ai_takeovers", totals.takeovers);
    report.add("ai_handbacks", totals.handbacks);
    report.add("rejoins", rejoins);
    report.add_check("errors", run.errors.0);
    Ok(report)
}

/// The rooms, and every seat's token. Seats take the two sides in turn.
fn create_rooms(
    target: &Target,
    plan: Plan,
    room_type: &str,
    size: usize,
) -> Result<(Vec<Room>, Vec<String>), Error> {
    let (mut rooms, mut tokens) = (Vec::new(), Vec::new());
    for first in (0..plan.players).step_by(size) {
        let seats = (first..plan.players.min(first + size)).map(|index| {
            let player = plan.first_player().0 + index as u64;
            json!({ "zone": ZONE.0, "player": player.to_string(), "side": index % 2 })
        });
        let seats: Vec<Value> = seats.collect();
        let room = target.api("/v1/rooms", Some(&json!({ "type": room_type, "seats": seats })))?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        tokens.extend((0..seats.len()).map(|seat| text(&room["seats"][seat]["token"])));
        let sides: Vec<u32> = (first..first + seats.len()).map(|index| index as u32 % 2).collect();
        let ledger = Ledger::new(&sides, plan.seed ^ first as u64);
        rooms.push(Room { id: text(&room["id"]), ledger, last_frame: None });
    }
    Ok((rooms, tokens))
}

impl Workload for Bots<'_> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        if due != bot.wake {
            return;
        }
        let ticked = bot.ticks.due() <= now;
        bot.ticks.skip_to(now);
        match &mut bot.state {
            State::Away { until } if now >= *until => self.join(run, index),
            State::Playing(player)
                if ticked && run.is_measuring() && player.has_character(bot.seat) =>
            {
                let ledger = &mut self.rooms[bot.room].ledger;
                match player.phone.client.send_input(INPUT_KIND, &ledger.next_input(bot.seat)) {
                    Ok(_) => {
                        ledger.sent(bot.seat);
                        player.open_inputs.push_back(now);
                    }
                    Err(error) => run.errors.add(format_args!("bot {index} cannot send: {error}")),
                }
            }
            State::Ended => return,
            _ => {}
        }
        self.serve(run, index, true);
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        if let State::Playing(player) = &mut self.bots[index].state {
            let bytes = player.phone.read(run.now());
            run.received(bytes);
            self.serve(run, index, false);
        }
    }

    fn is_through(&mut self, run: &mut Run) -> bool {
        match run.phase {
            Phase::Gathering => self.playing + self.ended == self.bots.len(),
            Phase::Measuring { .. } | Phase::Ending => self.ended == self.bots.len(),
        }
    }

    fn drop_bots(&mut self, run: &mut Run, back: Time) {
        for seats in self.bots.chunks_mut(self.battles.room_size) {
            let bot = &mut seats[run.random.usize(..seats.len())];
            if let State::Playing(player) = &bot.state {
                let ledger = &mut self.rooms[bot.room].ledger;
                ledger.vanished(bot.seat, player.settled_inputs as u32);
                self.playing -= usize::from(player.frames > 0);
                (bot.state, bot.vanished_at) = (State::Away { until: back }, Some(ledger.frames()));
            }
        }
    }

    fn present(&self) -> usize {
        self.playing
    }
}

impl Bots<'_> {
    fn join(&mut self, run: &mut Run, index: usize) {
        let bot = &mut self.bots[index];
        let ledger = &self.rooms[bot.room].ledger;
        let missed = bot.vanished_at.map_or(0, |frames| ledger.frames() - frames);
        if missed > self.away_frames && ledger.roll.is_online(bot.seat) {
            run.errors.add(format_args!("bot {index} missed {missed} frames, and is not away"));
        }
        let traces = self.battles.traces.as_ref().filter(|_| bot.seat == 0);
        let wires = [0, 1].map(|direction| {
            let wire = Wire::new(self.battles.impairment, run.random.u64(..));
            match traces {
                Some(traces) => wire.through(traces[direction].clone(), Time::ZERO),
                None => wire,
            }
        });
        // A bot has nothing to hide, so its handshake's random may follow from the seed.
        let phone =
            LockstepClient::new(run.now(), &bot.token, "", run.random.u128(..).to_le_bytes())
                .map_err(std::io::Error::other)
                .and_then(|client| Phone::new(client, self.target.listen, wires))
                .and_then(|phone| run.watch(index, &phone.socket).map(|()| phone));
        bot.state = match phone {
            Ok(phone) => {
                let open_inputs = VecDeque::new();
                State::Playing(Box::new(Player {
                    phone,
                    frames: 0,
                    digest: 0,
                    result: None,
                    joined: run.now(),
                    open_inputs,
                    settled_inputs: 0,
                }))
            }
            Err(error) => {
                run.errors.add(format_args!("bot {index} cannot join: {error}"));
                self.ended += 1;
                State::Ended
            }
        };
    }

    /// Lets a bot take its events and send, and keeps its timer set.
    fn serve(&mut self, run: &mut Run, index: usize, woken: bool) {
        let now = run.now();
        let mut next = self.bots[index].ticks.due();
        while let State::Playing(player) = &mut self.bots[index].state {
            player.phone.arrive(now);
            // A bot draws nothing, so it runs each frame as it comes.
            if let Some(event) = player.phone.client.next_event() {
                self.handle(run, now, index, event);
            } else if let Some(frame) = player.phone.client.next_frame() {
                self.run_frame(run, now, index, &frame);
            } else {
                player.phone.send(now);
                next = next.min(player.phone.next_arrival().unwrap_or(next));
                break;
            }
        }
        let bot = &mut self.bots[index];
        if woken || next < bot.wake {
            bot.wake = next;
            run.timers.set(next, index);
        }
    }

    fn handle(&mut self, run: &mut Run, now: Time, index: usize, event: Event) {
        let bot = &mut self.bots[index];
        let State::Playing(player) = &mut bot.state else { return };
        match event {
            Event::Joined { .. } => {
                player.phone.client.ready(&[bot.seat as u8]).expect("a small first record fits");
            }

            // An input that the end overtook was not refused, so unless it landed it counts as lost.
            Event::InputSkipped { input, why, .. } if why != Skip::Ended => {
                self.rooms[bot.room].ledger.refused(bot.seat, input);
                if why != Skip::Away {
                    run.errors
                        .add(format_args!("a good input of bot {index} was skipped: {why:?}"));
                }
            }
            Event::Ended { reason, detail, .. } => {
                if reason != EndReason::Finished {
                    run.errors.add(format_args!("bot {index} was ended: {reason:?}, {detail:?}"));
                } else if bot.vanished_at.is_some()
                    && now - player.joined > HAND_BACK
                    && !player.has_character(bot.seat)
                {
                    run.errors.add(format_args!("bot {index} never got its character back"));
                }
                self.playing -= usize::from(player.frames > 0);
                self.ended += 1;
                bot.state = State::Ended;
            }
            _ => {}
        }
    }

    fn run_frame(&mut self, run: &mut Run, now: Time, index: usize, frame: &Frame) {
        let bot = &mut self.bots[index];
        let (State::Playing(player), room) = (&mut bot.state, &mut self.rooms[bot.room]) else {
            return;
        };
        if run.phase == Phase::Ending {
            room.last_frame.get_or_insert(room.ledger.frames() + 1);
        }
        player.frames += 1;
        if player.frames == 1 {
            self.playing += 1;
            self.rejoins += u64::from(bot.vanished_at.is_some());
        }
        self.frames_delivered += u64::from(run.is_measuring());
        player.digest = player.digest.rotate_left(1)
            ^ room.ledger.check(player.frames, frame, &mut self.totals);

        player.phone.client.report_checksum(player.digest);

        let settled = player.phone.client.settled_inputs();
        let newly = (settled - std::mem::replace(&mut player.settled_inputs, settled)) as usize;
        for sent in player.open_inputs.drain(..newly.min(player.open_inputs.len())) {
            self.latencies.record(now - sent);
        }
        if room.last_frame == Some(player.frames) {
            player.result = Some(player.digest);
        }
        let is_back = player.has_character(bot.seat) && player.phone.client.frames_behind() == 0;
        if let Some(result) = player.result.take_if(|_| is_back)
            && let Err(error) = player.phone.client.report_end(&result.to_le_bytes())
        {
            run.errors.add(format_args!("bot {index} cannot report the end: {error}"));
        }
    }
}
