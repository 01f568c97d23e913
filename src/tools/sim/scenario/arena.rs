//! A match of capture the flag that runs beside the scenes. Its players crash, lose their network
//! and change address.

use std::time::Duration;

use tickshard_proto::RoomId;

use super::network::NetworkFaults;
use super::outcome::{CheckResult, first_failure};
use crate::base::timing::TICK_HZ;
use crate::room::Rerun;
use crate::tools::bots::BotStatus;
use crate::tools::bots::arena::{ArenaBot, ArenaChecker, ArenaTotals, BotGoal};
use crate::tools::bots::impair::Impairment;
use crate::tools::sim::{RoomState, Sim};

const SIDES: [u32; 4] = [0, 1, 0, 1];

struct ArenaProcess {
    peer: usize,
    bot: ArenaBot,
    status: BotStatus,
    network: NetworkFaults,
}

pub struct ArenaMatch {
    pub id: RoomId,
    tokens: Vec<String>,
    processes: [Option<ArenaProcess>; SIDES.len()],
    pub checker: ArenaChecker,
    pub totals: ArenaTotals,
    /// Once this is set, every player votes to end the match.
    pub is_ending: bool,
}

impl ArenaMatch {
    pub fn new(sim: &mut Sim) -> Self {
        let (id, tokens) = sim.create_room_from(1000, "arena", &SIDES);
        // Every player has a different network, so the order of claims cannot be checked. This huge
        // jitter leaves only the check that each contest has one winner.
        let unknown = Impairment { jitter: Duration::from_secs(60), ..Impairment::default() };
        let checker = ArenaChecker::new(&SIDES, unknown, TICK_HZ);
        let (processes, totals) = Default::default();
        Self { id, tokens, processes, checker, totals, is_ending: false }
    }

    pub fn turn(
        &mut self,
        sim: &mut Sim,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        for (seat, slot) in self.processes.iter_mut().enumerate() {
            if let Some(crashed) = slot.take_if(|_| is_chaos && random.u32(..2000) == 0) {
                sim.arena_peers[crashed.peer].crash(random.bool());
            }
            let ArenaProcess { peer, bot, status, network } = slot.get_or_insert_with(|| {
                let peer = sim.join_arena(&self.tokens[seat]);
                sim.arena_peers[peer].takes_events = false;
                let bot = ArenaBot::new(seat, random.u32(..), None);
                let network = NetworkFaults::new(&mut sim.arena_peers[peer], random);
                ArenaProcess { peer, bot, status: BotStatus::Joining, network }
            });
            let peer = &mut sim.arena_peers[*peer];
            let client = &mut peer.client;
            *status = bot
                .poll(sim.now, client, &mut self.checker, &mut self.totals)
                .map_err(|what| format!("fighter {seat} {what}"))?;
            let goal = if self.is_ending { BotGoal::VoteToEnd } else { BotGoal::Fight };
            bot.tick(sim.now, client, goal, &mut self.checker, &mut self.totals);
            network.turn(sim.now, peer, random, is_chaos);
        }
        first_failure("in the arena", [&self.totals.mismatches])
    }

    pub fn is_over(&self) -> bool {
        self.processes.iter().flatten().all(|process| process.status == BotStatus::Ended)
    }

    pub fn check_result(&mut self, sim: &Sim) -> CheckResult {
        let RoomState::Ended(result) = sim.room(self.id) else {
            return Err("the arena did not end".into());
        };
        self.checker.finish(&mut self.totals);
        first_failure("in the arena", [&self.totals.misjudged])?;
        let file = std::fs::read(sim.disk.path(self.id)).map_err(|error| error.to_string())?;
        let rerun = Rerun::of(&file, &crate::tools::demo::rules())
            .ok_or("the arena's replay does not open")?;
        let problem = if rerun.matched_tick != result.frames || rerun.damage.is_some() {
            "its replay did not run to the same state"
        } else if rerun.result.is_none()
            || rerun.result.as_deref() != result.verdict.as_ref().map(|verdict| &verdict.result[..])
        {
            "it did not finish as its replay does"
        } else {
            return Ok(());
        };
        Err(format!("in the arena, {problem}: {:?}", result.end))
    }
}
