//! The workload of `load lockstep`. Each bot sends one input a tick and checks every frame. At the
//! end, all bots of a room report a digest of their frames, and the room must find them agreed.

mod frames;
mod hosts;
mod totals;

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tickshard_client::lockstep::{Actor, EndReason, Event, Frame, LockstepClient, Skip};
use tickshard_proto::wire::{self, seat_record::Body};
use tickshard_proto::{PlayerId, Time};

use super::light::LightBot;
use super::report::{Latencies, LoadReport};
use super::rooms::{self, BotId, BotStatus, RoomGame, RoomOptions};
use super::run::{LoadPlan, Run, RunPhase};
use super::target::LoadTarget;
use crate::Error;
pub use frames::{FrameChecker, INPUT_KIND};
pub use totals::LockstepTotals;

/// A bot that rejoins must get its character back within this time.
const HAND_BACK_TIMEOUT: Duration = Duration::from_secs(5);

/// While a room waits for others to start, its bots begin to play after this many frames. A shard
/// goes by what its rooms cost when it lets in more.
const IDLE_FRAMES: u32 = 20;

struct CheckedRoom {
    checker: FrameChecker,
    /// The frame with which the game ends. It is chosen when the measurement is over, and no
    /// newcomer is on its way, since the verdict would not wait for that one.
    last_frame: Option<u32>,
    /// For each seat, how many frames the room had when the seat's bot last vanished.
    vanished_at: Vec<u32>,
}

#[derive(Default)]
struct LockstepBot {
    id: BotId,
    frames: u32,
    /// A digest of the frames so far. It serves as the game's state, and so as its result.
    digest: u64,
    /// The result that the bot has yet to report. It waits until it has its character back.
    result: Option<u64>,
    rejoined_at: Option<Time>,
    paused_at: Option<Time>,
    /// When each input that has not settled yet was sent, moved on by the length of any pause since.
    unsettled_inputs: VecDeque<Time>,
    settled_inputs: u64,
}

#[derive(Default)]
struct LockstepLoad {
    /// A seat whose bot has missed this many frames must no longer be online.
    away_frames: u32,
    rooms: Vec<CheckedRoom>,
    totals: LockstepTotals,
    latencies: Latencies,
    frames_delivered: u64,
}

pub fn lockstep(
    target: &LoadTarget,
    plan: LoadPlan,
    options: &RoomOptions,
) -> Result<LoadReport, Error> {
    let (room_type, settings) = target.room_type("lockstep", None)?;
    let rooms = (0..).zip(options.sides(plan)).map(|(number, sides)| CheckedRoom {
        checker: FrameChecker::new(&sides, plan.seed ^ number),
        last_frame: None,
        vanished_at: vec![0; sides.len()],
    });
    let away_frames = settings.ticks(settings.absent_after() + Duration::from_secs(1));
    let mut game = LockstepLoad { away_frames, rooms: rooms.collect(), ..Default::default() };
    let mut run = Run::new(plan)?;
    let mut report = rooms::play(&mut run, target, plan, (room_type, options), &mut game)?;

    let LockstepLoad { totals, latencies, frames_delivered, .. } = game;
    report.add("frames_delivered", frames_delivered);
    report.add_check("frame_mismatches", totals.mismatches.count);
    report.add("inputs_sent", totals.sent);
    report.add("inputs_refused", totals.refused);
    report.add_check("inputs_lost", totals.lost);
    report.add_check("inputs_duplicated", totals.duplicated.count);
    report.add_rounded("input_latency_p50_ms", latencies.quantile_ms(0.5));
    report.add_rounded("input_latency_p99_ms", latencies.quantile_ms(0.99));
    report.add("ai_takeovers", totals.takeovers);
    report.add("ai_handbacks", totals.handbacks);
    report.add_check("errors", run.errors.count);
    Ok(report)
}

impl RoomGame for LockstepLoad {
    type Client = LockstepClient;
    type Bot = LockstepBot;

    fn join(&mut self, run: &mut Run, id: BotId, is_rejoin: bool) -> LockstepBot {
        let CheckedRoom { checker, vanished_at, .. } = &self.rooms[id.room];
        let missed = checker.frames() - vanished_at[id.seat];
        if is_rejoin && missed > self.away_frames && checker.hosts.is_online(id.seat) {
            run.errors.add(format_args!("bot {} missed {missed} frames, and is not away", id.bot));
        }
        LockstepBot { id, rejoined_at: is_rejoin.then(|| run.now()), ..Default::default() }
    }

    fn poll(&mut self, run: &mut Run, bot: &mut Self::Bot, client: &mut Self::Client) -> BotStatus {
        let BotId { bot: index, room, seat } = bot.id;
        loop {
            match client.next_event() {
                Some(Event::Joined { .. }) => {
                    client.ready(&[seat as u8]).expect("a small first record fits")
                }
                // The room did not refuse an input that was still in flight at the end. The checker
                // counts such an input as lost, unless it has landed.
                Some(Event::InputSkipped { input, why, .. }) if why != Skip::Ended => {
                    self.rooms[room].checker.on_refused(seat, input);
                    if why != Skip::Away {
                        run.errors
                            .add(format_args!("a good input of bot {index} was skipped: {why:?}"));
                    }
                }
                Some(Event::Pause { paused: true, .. }) => {
                    _ = bot.paused_at.get_or_insert(run.now())
                }
                Some(Event::Pause { paused: false, .. }) => {
                    let length = bot.paused_at.take().map_or(Duration::ZERO, |at| run.now() - at);
                    bot.unsettled_inputs.iter_mut().for_each(|sent| *sent += length);
                }
                Some(Event::Ended { reason, detail, .. }) => {
                    let is_overdue = |rejoined_at| run.now() - rejoined_at > HAND_BACK_TIMEOUT;
                    if reason != EndReason::Finished {
                        run.errors
                            .add(format_args!("bot {index} was ended: {reason:?}, {detail:?}"));
                    } else if bot.rejoined_at.is_some_and(is_overdue) && !has_character(client) {
                        run.errors.add(format_args!("bot {index} never got its character back"));
                    }
                    return BotStatus::Ended;
                }
                Some(_) => {}
                // A bot draws nothing, so it needs no jitter buffer and runs each frame as it
                // comes.
                None => match client.next_frame() {
                    Some(frame) => self.run_frame(run, bot, client, &frame),
                    None if bot.frames > 0 => return BotStatus::Playing,
                    None => return BotStatus::Joining,
                },
            }
        }
    }

    fn tick(&mut self, run: &mut Run, bot: &mut LockstepBot, client: &mut LockstepClient) {
        let has_begun =
            run.is_measuring() || run.phase == RunPhase::Gathering && bot.frames > IDLE_FRAMES;
        if !has_begun || bot.paused_at.is_some() || !has_character(client) {
            return;
        }
        let checker = &mut self.rooms[bot.id.room].checker;
        match client.send_input(INPUT_KIND, &checker.next_input(bot.id.seat)) {
            Ok(_) => {
                checker.on_sent(bot.id.seat);
                bot.unsettled_inputs.push_back(run.now());
            }
            Err(error) => run.errors.add(format_args!("bot {} cannot send: {error}", bot.id.bot)),
        }
    }

    fn tick_light(&mut self, run: &Run, bot: &mut LightBot) {
        let data = Bytes::from_static(&[1; 16]);
        bot.append(match run.phase {
            RunPhase::Ending => Body::Report(data),
            _ => Body::Input(wire::Input { kind: INPUT_KIND, data, ..Default::default() }),
        });
    }

    fn vanish(&mut self, bot: &LockstepBot) {
        let room = &mut self.rooms[bot.id.room];
        room.checker.on_vanished(bot.id.seat, bot.settled_inputs as u32);
        room.vanished_at[bot.id.seat] = room.checker.frames();
    }

    fn expect_newcomer(&mut self, id: BotId, player: PlayerId) {
        self.rooms[id.room].checker.on_newcomer(id.seat, player);
    }

    fn check_result(&mut self, run: &mut Run, index: usize, room: &Value) {
        self.rooms[index].checker.finish(&mut self.totals);
        let (id, result) = (&room["id"], &room["result"]);
        if result["verdict"]["agreement"] != "agreed" {
            run.errors.add(format_args!("room {id} has no agreed verdict"));
        } else if let Some(desync) = result["desyncs"].get(0) {
            self.totals.mismatches.add(format_args!("room {id} found a desync: {desync}"));
        }
    }
}

impl LockstepLoad {
    fn run_frame(
        &mut self,
        run: &mut Run,
        bot: &mut LockstepBot,
        client: &mut LockstepClient,
        frame: &Frame,
    ) {
        let (now, room) = (run.now(), &mut self.rooms[bot.id.room]);
        if run.phase == RunPhase::Ending && !room.checker.awaits_newcomer() {
            room.last_frame.get_or_insert(room.checker.frames() + 1);
        }
        bot.frames += 1;
        self.frames_delivered += u64::from(run.is_measuring());
        let hash = room.checker.check(bot.frames, frame, &mut self.totals);
        bot.digest = bot.digest.rotate_left(1) ^ hash;
        client.report_checksum(bot.digest);

        let settled = client.settled_inputs();
        let newly_settled =
            (settled - std::mem::replace(&mut bot.settled_inputs, settled)) as usize;
        for sent in bot.unsettled_inputs.drain(..newly_settled.min(bot.unsettled_inputs.len())) {
            self.latencies.record(now - sent);
        }
        if room.last_frame == Some(bot.frames) {
            bot.result = Some(bot.digest);
        }
        let may_report = has_character(client) && client.frames_behind() == 0;
        if let Some(result) = bot.result.take_if(|_| may_report)
            && let Err(error) = client.report_end(&result.to_le_bytes())
        {
            run.errors.add(format_args!("bot {} cannot report the end: {error}", bot.id.bot));
        }
    }
}

fn has_character(client: &LockstepClient) -> bool {
    client.seat().is_some_and(|seat| client.hosts(Actor::Seat(seat)))
}
