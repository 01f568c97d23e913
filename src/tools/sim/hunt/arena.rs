//! A match of capture the flag beside the scenes, whose players crash, enter tunnels and change
//! address.

use std::time::Duration;

use tickshard_proto::RoomId;

use super::weather::Weather;
use super::{Verdict, first_failure};
use crate::base::timing::TICK_HZ;
use crate::room::Rerun;
use crate::tools::bots::BotStatus;
use crate::tools::bots::arena::{ArenaBot, ArenaChecker, ArenaTotals, BotGoal};
use crate::tools::bots::impair::Impairment;
use crate::tools::sim::RoomState;
use crate::tools::sim::Sim;

const SIDES: [u32; 4] = [0, 1, 0, 1];

struct Process {
    phone: usize,
    soldier: ArenaBot,
    standing: BotStatus,
    weather: Weather,
}

pub struct Match {
    pub id: RoomId,
    tokens: Vec<String>,
    processes: [Option<Process>; SIDES.len()],
    pub ledger: ArenaChecker,
    pub totals: ArenaTotals,
    /// Once it is set, all vote for the end.
    pub ending: bool,
}

impl Match {
    pub fn new(sim: &mut Sim) -> Self {
        let (id, tokens) = sim.create_room_from(1000, "arena", &SIDES);
        // No two of these networks are alike, so only the number of a contest's winners can be
        // judged.
        let unknown = Impairment { jitter: Duration::from_secs(60), ..Impairment::default() };
        let ledger = ArenaChecker::new(&SIDES, unknown, TICK_HZ);
        Self {
            id,
            tokens,
            processes: Default::default(),
            ledger,
            totals: ArenaTotals::default(),
            ending: false,
        }
    }

    pub fn turn(&mut self, sim: &mut Sim, random: &mut fastrand::Rng, stormy: bool) -> Verdict {
        for (seat, slot) in self.processes.iter_mut().enumerate() {
            if let Some(crashed) = slot.take_if(|_| stormy && random.u32(..2000) == 0) {
                sim.arena_phones[crashed.phone].crash(random.bool());
            }
            let Process { phone, soldier, standing, weather } = slot.get_or_insert_with(|| {
                let phone = sim.join_arena(&self.tokens[seat]);
                sim.arena_phones[phone].takes_events = false;
                let soldier = ArenaBot::new(seat, random.u32(..), None);
                Process {
                    phone,
                    soldier,
                    standing: BotStatus::Joining,
                    weather: Weather::new(&mut sim.arena_phones[phone], random),
                }
            });
            let phone = &mut sim.arena_phones[*phone];
            let client = &mut phone.client;
            *standing = soldier
                .poll(sim.now, client, &mut self.ledger, &mut self.totals)
                .map_err(|what| format!("fighter {seat} {what}"))?;
            let orders = if self.ending { BotGoal::VoteToEnd } else { BotGoal::Fight };
            soldier.tick(sim.now, client, orders, &mut self.ledger, &mut self.totals);
            weather.turn(sim.now, phone, random, stormy);
        }
        first_failure("in the arena", [&self.totals.mismatches])
    }

    pub fn is_over(&self) -> bool {
        self.processes.iter().flatten().all(|process| process.standing == BotStatus::Ended)
    }

    pub fn judge(&mut self, sim: &Sim) -> Verdict {
        let RoomState::Ended(result) = sim.room(self.id) else {
            return Err("the arena did not end".into());
        };
        self.ledger.finish(&mut self.totals);
        first_failure("in the arena", [&self.totals.misjudged])?;
        let file = std::fs::read(sim.disk.path(self.id)).map_err(|error| error.to_string())?;
        let rerun = Rerun::of(&file, &crate::tools::demo::rules())
            .ok_or("the arena's replay does not open")?;
        let problem = if rerun.matched_tick != result.frames || rerun.damage.is_some() {
            "its replay did not run to the same state"
        } else if rerun.result.is_none()
            || rerun.result.as_deref() != result.verdict.as_ref().map(|it| &it.result[..])
        {
            "it did not finish as its replay does"
        } else {
            return Ok(());
        };
        Err(format!("in the arena, {problem}: {:?}", result.end))
    }
}
