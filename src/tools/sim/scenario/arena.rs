//! A match of capture the flag that runs beside the scenes. Its players crash, lose their network,
//! change address, come and go.

use std::time::Duration;

use tickshard_proto::RoomId;

use super::network::NetworkFaults;
use super::outcome::{CheckResult, first_failure};
use super::room_backend::{Replies, RoomBackend, RoomSetup};
use crate::config::RoomSettings;
use crate::room::{Rerun, RoomResult};
use crate::rules::Rules;
use crate::tools::bots::BotStatus;
use crate::tools::bots::arena::{ArenaBot, ArenaChecker, ArenaTotals, BotGoal};
use crate::tools::bots::impair::Impairment;
use crate::tools::sim::{RoomState, Sim};

const SETUP: RoomSetup = RoomSetup {
    room_type: "arena",
    sides: &[0, 1, 0, 1],
    first_player: 1000,
    kept: &[0, 1],
    side_count: 2,
};

struct ArenaProcess {
    peer: usize,
    bot: ArenaBot,
    status: BotStatus,
    network: NetworkFaults,
}

pub struct ArenaMatch {
    pub backend: RoomBackend,
    /// There is one for each of the backend's tenants.
    processes: Vec<Option<ArenaProcess>>,
    pub checker: ArenaChecker,
    pub totals: ArenaTotals,
    goal: BotGoal,
}

impl ArenaMatch {
    pub fn new(sim: &mut Sim, settings: &RoomSettings) -> Self {
        // Every player has a different network, so the order of claims cannot be checked. This huge
        // jitter leaves only the check that each contest has one winner.
        let unknown = Impairment { jitter: Duration::from_secs(60), ..Impairment::default() };
        let checker = ArenaChecker::new(SETUP.sides, unknown, settings);
        let (backend, (processes, totals)) =
            (RoomBackend::create_room(sim, SETUP), Default::default());
        Self { backend, processes, checker, totals, goal: BotGoal::Fight }
    }

    pub fn turn(
        &mut self,
        sim: &mut Sim,
        replies: &mut Replies,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        self.backend.turn(sim, replies, random, is_chaos)?;
        self.processes.resize_with(self.backend.tenants.len(), || None);
        for (index, slot) in self.processes.iter_mut().enumerate() {
            let (tenant, is_seated) = (&self.backend.tenants[index], self.backend.is_seated(index));
            if let Some(crashed) = slot.take_if(|_| is_chaos && random.u32(..2000) == 0) {
                sim.arena_peers[crashed.peer].crash(random.bool());
            }
            if is_seated && slot.is_none() {
                let peer = sim.join_arena(&tenant.token);
                sim.arena_peers[peer].takes_events = false;
                let bot = ArenaBot::new(tenant.seat.index(), random.u32(..), None);
                let network = NetworkFaults::new(&mut sim.arena_peers[peer], random);
                *slot = Some(ArenaProcess { peer, bot, status: BotStatus::Joining, network });
            }
            let Some(ArenaProcess { peer, bot, status, network }) = slot else { continue };
            let peer = &mut sim.arena_peers[*peer];
            match bot.poll(sim.now, &mut peer.client, &mut self.checker, &mut self.totals) {
                Ok(polled) => *status = polled,
                Err(what) if is_seated => return Err(format!("fighter {} {what}", tenant.seat)),
                Err(_) => {
                    peer.crash(true);
                    *slot = None;
                    continue;
                }
            }
            bot.tick(sim.now, &mut peer.client, self.goal, &mut self.checker, &mut self.totals);
            network.turn(sim.now, peer, random, is_chaos);
        }
        first_failure("in the arena", [&self.totals.mismatches])
    }

    /// Has every player vote to end the match, or the backend cancel it. The rules give a result
    /// either way.
    pub fn end(&mut self, sim: &mut Sim, random: &mut fastrand::Rng) {
        if random.bool() {
            self.goal = BotGoal::VoteToEnd;
        } else {
            self.backend.cancel(sim);
        }
    }

    pub fn is_over(&self) -> bool {
        let mut seated = self.backend.seated().flat_map(|tenant| &self.processes[tenant]);
        seated.all(|process| process.status == BotStatus::Ended)
    }

    pub fn check_result(&mut self, sim: &Sim) -> CheckResult {
        let RoomState::Ended(result) = sim.room(self.backend.id) else {
            return Err("the arena did not end".into());
        };
        self.checker.last_tick = Some(result.frames);
        self.checker.finish(&mut self.totals);
        first_failure("in the arena", [&self.totals.mismatches, &self.totals.misjudged])?;
        self.backend.check_result(sim, result)?;
        check_replay(sim, self.backend.id, result, &crate::tools::demo::rules())
    }
}

/// Checks that an arena's replay runs to the same state and the same result again.
pub fn check_replay(sim: &Sim, id: RoomId, result: &RoomResult, rules: &Rules) -> CheckResult {
    let file = std::fs::read(sim.disk.path(id)).map_err(|error| error.to_string())?;
    let rerun = Rerun::of(&file, rules).ok_or("the arena's replay does not open")?;
    let problem = if rerun.matched_tick != result.frames || rerun.damage.is_some() {
        "its replay did not run to the same state"
    } else if rerun.result.is_none()
        || rerun.result.as_deref() != result.verdict.as_ref().map(|verdict| &verdict.result[..])
        || rerun.result_data != result.data
    {
        "it did not finish as its replay does"
    } else {
        return Ok(());
    };
    Err(format!("in the arena, {problem}: {:?}", result.end))
}
