//! `load lockstep`: rooms of bots that each send an input a tick, and then agree on how it ended.

mod ledger;
mod roll;

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;
use tickshard_client::lockstep::{Actor, EndReason, Event, Frame, LockstepClient, Skip};
use tickshard_proto::Time;

use super::report::{Latencies, Report};
use super::rooms::{self, Battles, Game, Standing, Who};
use super::run::{Period, Run};
use super::{Plan, Target};
use crate::Error;
pub use ledger::{INPUT_KIND, Ledger, Totals};

/// A bot that has been back for this long and still lacks its character is not going to get it.
const HAND_BACK: Duration = Duration::from_secs(5);

struct Room {
    ledger: Ledger,
    /// The frame with which the game ends, fixed when the measured time is over.
    last_frame: Option<u32>,
    /// By seat: the room's frames when its bot last vanished.
    vanished_at: Vec<u32>,
}

#[derive(Default)]
struct Player {
    frames: u32,
    /// Of the frames so far: the state of the game, and so its result.
    digest: u64,
    /// Its report of the end, which waits until it has its character.
    result: Option<u64>,
    returned: Option<Time>,
    /// When each input that is not yet settled was sent.
    open_inputs: VecDeque<Time>,
    settled_inputs: u64,
}

struct Lockstep {
    /// After so many frames without its bot, a seat must be away.
    away_frames: u32,
    rooms: Vec<Room>,
    totals: Totals,
    latencies: Latencies,
    frames_delivered: u64,
}

pub fn lockstep(target: &Target, plan: Plan, battles: &Battles) -> Result<Report, Error> {
    let (room_type, settings) = target.room_type("lockstep", None)?;
    let rooms = (0..).zip(battles.sides(plan)).map(|(number, sides)| Room {
        ledger: Ledger::new(&sides, plan.seed ^ number),
        last_frame: None,
        vanished_at: vec![0; sides.len()],
    });
    let mut game = Lockstep {
        away_frames: settings.ticks(settings.away_after + Duration::from_secs(1)),
        rooms: rooms.collect(),
        totals: Totals::default(),
        latencies: Latencies::default(),
        frames_delivered: 0,
    };
    let mut run = Run::new(plan)?;
    let mut report = rooms::play(&mut run, target, plan, (room_type, battles), &mut game)?;

    let Lockstep { totals, latencies, frames_delivered, .. } = game;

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

impl Game for Lockstep {
    type Client = LockstepClient;
    type Player = Player;

    fn join(&mut self, run: &mut Run, Who { bot, room, seat }: Who, returns: bool) -> Player {
        let Room { ledger, vanished_at, .. } = &self.rooms[room];
        let missed = ledger.frames() - vanished_at[seat];
        if returns && missed > self.away_frames && ledger.roll.is_online(seat) {
            run.errors.add(format_args!("bot {bot} missed {missed} frames, and is not away"));
        }
        Player { returned: returns.then(|| run.now()), ..Player::default() }
    }

    fn listen(
        &mut self,
        run: &mut Run,
        who: Who,
        player: &mut Player,
        client: &mut LockstepClient,
    ) -> Standing {
        let bot = who.bot;
        loop {
            match client.next_event() {
                Some(Event::Joined { .. }) => {
                    client.ready(&[who.seat as u8]).expect("a small first record fits")
                }
                // An input that the end overtook was not refused, so unless it landed it counts as lost.
                Some(Event::InputSkipped { input, why, .. }) if why != Skip::Ended => {
                    self.rooms[who.room].ledger.refused(who.seat, input);
                    if why != Skip::Away {
                        run.errors
                            .add(format_args!("a good input of bot {bot} was skipped: {why:?}"));
                    }
                }
                Some(Event::Ended { reason, detail, .. }) => {
                    if reason != EndReason::Finished {
                        run.errors.add(format_args!("bot {bot} was ended: {reason:?}, {detail:?}"));
                    } else if player.returned.is_some_and(|at| run.now() - at > HAND_BACK)
                        && !has_character(client)
                    {
                        run.errors.add(format_args!("bot {bot} never got its character back"));
                    }
                    return Standing::Ended;
                }
                Some(_) => {}
                // A bot draws nothing, so it runs each frame as it comes.
                None => match client.next_frame() {
                    Some(frame) => self.run_frame(run, who, player, client, &frame),
                    None if player.frames > 0 => return Standing::Playing,
                    None => return Standing::Joining,
                },
            }
        }
    }

    fn tick(&mut self, run: &mut Run, who: Who, player: &mut Player, client: &mut LockstepClient) {
        if !run.is_measuring() || !has_character(client) {
            return;
        }
        let ledger = &mut self.rooms[who.room].ledger;
        match client.send_input(INPUT_KIND, &ledger.next_input(who.seat)) {
            Ok(_) => {
                ledger.sent(who.seat);
                player.open_inputs.push_back(run.now());
            }
            Err(error) => run.errors.add(format_args!("bot {} cannot send: {error}", who.bot)),
        }
    }

    fn vanish(&mut self, who: Who, player: &Player) {
        let room = &mut self.rooms[who.room];
        room.ledger.vanished(who.seat, player.settled_inputs as u32);
        room.vanished_at[who.seat] = room.ledger.frames();
    }

    fn judge(&mut self, run: &mut Run, index: usize, room: &Value) {
        self.rooms[index].ledger.close(&mut self.totals);
        if room["result"]["verdict"]["agreement"] != "agreed" {
            run.errors.add(format_args!("room {} has no agreed verdict", room["id"]));
        } else if let Some(desync) = room["result"]["desyncs"].get(0) {
            self.totals
                .mismatches
                .add(format_args!("room {} found a desync: {desync}", room["id"]));
        }
    }
}

impl Lockstep {
    fn run_frame(
        &mut self,
        run: &mut Run,
        who: Who,
        player: &mut Player,
        client: &mut LockstepClient,
        frame: &Frame,
    ) {
        let (now, room) = (run.now(), &mut self.rooms[who.room]);
        if run.period == Period::Ending {
            room.last_frame.get_or_insert(room.ledger.frames() + 1);
        }
        player.frames += 1;
        self.frames_delivered += u64::from(run.is_measuring());
        player.digest = player.digest.rotate_left(1)
            ^ room.ledger.check(player.frames, frame, &mut self.totals);
        client.report_checksum(player.digest);

        let settled = client.settled_inputs();
        let newly = (settled - std::mem::replace(&mut player.settled_inputs, settled)) as usize;
        for sent in player.open_inputs.drain(..newly.min(player.open_inputs.len())) {
            self.latencies.record(now - sent);
        }
        if room.last_frame == Some(player.frames) {
            player.result = Some(player.digest);
        }
        if let Some(result) =
            player.result.take_if(|_| has_character(client) && client.frames_behind() == 0)
            && let Err(error) = client.report_end(&result.to_le_bytes())
        {
            run.errors.add(format_args!("bot {} cannot report the end: {error}", who.bot));
        }
    }
}

fn has_character(client: &LockstepClient) -> bool {
    client.seat().is_some_and(|seat| client.hosts(Actor::Seat(seat)))
}
