//! The workload of `load arena`. Bots play capture the flag, and check what the server decides
//! against what they saw.

mod bot;
mod checker;
mod pitch;

use serde_json::Value;
use tickshard_client::arena::ArenaClient;
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{Command, seat_record::Body};

pub use bot::{ArenaBot, BotGoal};
pub use checker::{ArenaChecker, ArenaTotals};
#[cfg(test)]
pub use checker::{ContestedClaim, Observation};

use super::light::LightBot;
use super::report::LoadReport;
use super::rooms::{self, BotId, BotStatus, RoomGame, RoomOptions};
use super::run::{LoadPlan, Run, RunPhase};
use super::target::LoadTarget;
use crate::Error;
use crate::tools::demo::flags::game::{Action, Controls};

struct ArenaLoad {
    rooms: Vec<ArenaChecker>,
    totals: ArenaTotals,
    /// What each bot of the first room did last. A light bot does the same as the one in its seat.
    examples: Vec<Controls>,
}

pub fn arena(
    target: &LoadTarget,
    plan: LoadPlan,
    options: &RoomOptions,
) -> Result<LoadReport, Error> {
    let (room_type, settings) = target.room_type("arena", Some("arena"))?;
    let checker = |sides: Vec<u32>| ArenaChecker::new(&sides, options.impairment, settings);
    let mut game = ArenaLoad {
        rooms: options.sides(plan).map(checker).collect(),
        totals: ArenaTotals::default(),
        examples: vec![Controls::default(); options.room_size],
    };
    let mut run = Run::new(plan)?;
    let mut report = rooms::play(&mut run, target, plan, (room_type, options), &mut game)?;

    let ArenaLoad { rooms, mut totals, .. } = game;
    rooms.iter().for_each(|checker| checker.finish(&mut totals));
    report.add_rounded("rejoin_p99_ms", totals.rejoins.quantile_ms(0.99));
    report.add("shots", totals.shots);
    report.add("shots_on_target", totals.on_target);
    report.add("shots_registered", totals.registered);
    report.add("shots_false", totals.false_hits);
    report.add("claims", totals.claims);
    report.add("claims_contested", totals.contested);
    report.add_check("claims_misjudged", totals.misjudged.count);
    report.add("captures", totals.captures);
    report.add("max_view", totals.max_view);
    report.add_rounded("entity_age_p99_ms", totals.ages.quantile_ms(0.99));
    report.add("commands_dropped", totals.commands_dropped);
    report.add_check("state_mismatches", totals.mismatches.count);
    report.add_check("errors", run.errors.count);
    Ok(report)
}

impl RoomGame for ArenaLoad {
    type Client = ArenaClient;
    type Bot = (BotId, ArenaBot);

    fn join(&mut self, run: &mut Run, id: BotId, is_rejoin: bool) -> Self::Bot {
        (id, ArenaBot::new(id.seat, run.random.u32(..), is_rejoin.then(|| run.now())))
    }

    fn poll(&mut self, run: &mut Run, bot: &mut Self::Bot, client: &mut ArenaClient) -> BotStatus {
        let (id, bot) = bot;
        let status = bot.poll(run.now(), client, &mut self.rooms[id.room], &mut self.totals);
        status.unwrap_or_else(|what| {
            run.errors.add(format_args!("bot {} {what}", id.bot));
            BotStatus::Ended
        })
    }

    fn tick(&mut self, run: &mut Run, (id, bot): &mut Self::Bot, client: &mut ArenaClient) {
        let goal = match run.phase {
            RunPhase::Gathering => BotGoal::Wait,
            RunPhase::Measuring { .. } => BotGoal::Fight,
            RunPhase::Ending => BotGoal::VoteToEnd,
        };
        bot.tick(run.now(), client, goal, &mut self.rooms[id.room], &mut self.totals);
        if id.room == 0 {
            self.examples[id.seat] = bot.controls;
        }
    }

    fn tick_light(&mut self, run: &Run, bot: &mut LightBot) {
        let vote = Controls { action: Action::VoteToEnd, ..Controls::default() };
        let controls = if run.phase == RunPhase::Ending { vote } else { self.examples[bot.seat()] };
        // A client shows the others a little in the past.
        let [seen, made] = [bot.tick().saturating_sub(2), bot.tick()].map(|tick| tick * SUBTICKS);
        let data = controls.write().into();
        bot.append(Body::Command(Command { data, seen, made, ..Command::default() }));
    }

    fn vanish(&mut self, (id, bot): &Self::Bot) {
        bot.vanish(&mut self.totals);
        self.rooms[id.room].has_unknown_claims = true;
    }

    fn check_result(&mut self, run: &mut Run, index: usize, room: &Value) {
        self.rooms[index].last_tick = room["result"]["frames"].as_u64().map(|frames| frames as u32);
        if room["result"]["verdict"]["agreement"] != "ruled" {
            run.errors.add(format_args!("room {} has no result from its rules", room["id"]));
        }
    }
}
