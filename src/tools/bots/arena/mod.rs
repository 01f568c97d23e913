//! `load arena`: bots play capture the flag, and hold what the server decides against what they saw.

mod ledger;
mod soldier;

use serde_json::Value;
use tickshard_client::arena::ArenaClient;

#[cfg(test)]
pub use ledger::{Claim, Sighting};
pub use ledger::{Ledger, Totals};
pub use soldier::{Orders, Soldier};

use super::report::Report;
use super::rooms::{self, Battles, Game, Standing, Who};
use super::run::{Period, Run};
use super::{Plan, Target};
use crate::Error;

struct Arena {
    rooms: Vec<Ledger>,
    totals: Totals,
}

pub fn arena(target: &Target, plan: Plan, battles: &Battles) -> Result<Report, Error> {
    let (room_type, settings) = target.room_type("arena", Some("arena"))?;
    let ledger = |sides: Vec<u32>| Ledger::new(&sides, battles.impairment, settings.frame_hz);
    let mut game =
        Arena { rooms: battles.sides(plan).map(ledger).collect(), totals: Totals::default() };
    let mut run = Run::new(plan)?;
    let mut report = rooms::play(&mut run, target, plan, (room_type, battles), &mut game)?;

    let Arena { rooms, mut totals } = game;
    rooms.iter().for_each(|ledger| ledger.close(&mut totals));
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

impl Game for Arena {
    type Client = ArenaClient;
    type Player = Soldier;

    fn join(&mut self, run: &mut Run, who: Who, returns: bool) -> Soldier {
        Soldier::new(who.seat, run.random.u32(..), returns.then(|| run.now()))
    }

    fn listen(
        &mut self,
        run: &mut Run,
        who: Who,
        soldier: &mut Soldier,
        client: &mut ArenaClient,
    ) -> Standing {
        match soldier.listen(run.now(), client, &mut self.rooms[who.room], &mut self.totals) {
            Ok(standing) => standing,
            Err(what) => {
                run.errors.add(format_args!("bot {} {what}", who.bot));
                Standing::Ended
            }
        }
    }

    fn tick(&mut self, run: &mut Run, who: Who, soldier: &mut Soldier, client: &mut ArenaClient) {
        let orders = match run.period {
            Period::Gathering => Orders::Hold,
            Period::Measuring { .. } => Orders::Fight,
            Period::Ending => Orders::End,
        };
        soldier.tick(run.now(), client, orders, &mut self.rooms[who.room], &mut self.totals);
    }

    fn vanish(&mut self, who: Who, soldier: &Soldier) {
        soldier.vanish(&mut self.totals);
        self.rooms[who.room].has_strangers = true;
    }

    fn judge(&mut self, run: &mut Run, _: usize, room: &Value) {
        if room["result"]["verdict"]["agreement"] != "ruled" {
            run.errors.add(format_args!("room {} has no result from its rules", room["id"]));
        }
    }
}
