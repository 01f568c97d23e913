//! The second part of a run, on a server of its own. Players and a backend search, cancel and change
//! teams at random, while streams break, the store fails and the matchmaker moves.

mod backend;
mod ledger;
mod player;
#[cfg(test)]
mod tests;

use std::hash::Hasher;
use std::sync::LazyLock;
use std::time::Duration;

use fastrand::Rng;
use tickshard_proto::Time;

use super::outcome::CheckResult;
use super::room_backend::Replies;
use crate::Config;
use crate::tools::sim::Sim;
use crate::world::{ClusterEvent, HostId, Write};
use backend::MatchBackend;
use ledger::Ledger;
use player::Searcher;

static CONFIG: LazyLock<Config> =
    LazyLock::new(|| Config::from_toml(include_str!("world.toml")).expect("the world is sound"));

const PLAYERS: u64 = 24;
const CHAOS_PERIOD: Duration = Duration::from_secs(15);
/// Things count as settled once they have looked so for this long.
const SETTLE: Duration = Duration::from_secs(1);
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(45);

pub struct MatchOutcome {
    pub entries: u64,
    pub digest: u64,
}

struct Matchmaking {
    sim: Sim,
    random: Rng,
    players: Vec<Searcher>,
    backend: MatchBackend,
    replies: Replies,
    ledger: Ledger,
    /// While the matchmaker is away, this is when it may come back.
    returns_at: Option<Time>,
    #[cfg(test)]
    inject_fault: fn(&mut Matchmaking),
}

pub fn run(seed: u64) -> Result<MatchOutcome, String> {
    Matchmaking::new(seed).run()
}

impl Matchmaking {
    fn new(seed: u64) -> Self {
        let mut sim = Sim::new(&CONFIG);
        sim.step = Duration::from_millis(16);
        Self {
            sim,
            random: Rng::with_seed(!seed),
            players: (1..=PLAYERS).map(Searcher::new).collect(),
            backend: MatchBackend::default(),
            replies: Replies::new(),
            ledger: Ledger::default(),
            returns_at: None,
            #[cfg(test)]
            inject_fault: |_| {},
        }
    }

    fn run(mut self) -> Result<MatchOutcome, String> {
        let played = self.play();
        played.map_err(|what| {
            format!("in matchmaking, at {:.3?}: {what}", self.sim.now - Time::ZERO)
        })?;
        Ok(MatchOutcome {
            entries: self.sim.store.entries.rows.len() as u64,
            digest: self.sim.digest.finish(),
        })
    }

    fn play(&mut self) -> CheckResult {
        for _ in 0..2 {
            let end = self.sim.now + CHAOS_PERIOD;
            while self.sim.now < end {
                self.act();
                self.turn()?;
            }
            self.settle(Self::check_settled)?;
        }
        self.settle(|run| run.check_settled().and(run.ledger.check_all_ended()))
    }

    fn act(&mut self) {
        let Self { sim, random, players, backend, ledger, .. } = self;
        let index = random.usize(..players.len());
        players[index].act(sim, random, ledger);
        if random.u32(..6) == 0 {
            backend.act(sim, random);
        }
        let (now, shard) = (sim.now, random.usize(..sim.drivers.len()));
        let until = now + Duration::from_millis(random.u64(..1200));
        match random.u32(..400) {
            0 => sim.drivers[shard].stalled_until = until,
            1 | 2 => sim.store.hangs_until = until,
            3 => sim.store.fails_until = until,
            4 => {
                sim.world.handle_cluster(ClusterEvent::Matchmaker(None));
                self.returns_at = Some(until);
            }
            5 => sim.reload(&CONFIG),
            _ => {}
        }
    }

    fn turn(&mut self) -> CheckResult {
        // The store lets the next matchmaker in only after the last one's writes. Its rooms and
        // seats may still be on their way.
        let is_own = |write: &Write| matches!(write, Write::Entry(_) | Write::EntryState(..));
        let may_return =
            |at: &mut Time| self.sim.now >= *at && !self.sim.world.unstored().any(is_own);
        if self.returns_at.take_if(may_return).is_some() {
            self.sim.world.handle_cluster(ClusterEvent::Matchmaker(Some(HostId::default())));
        }
        self.sim.since_1970 += self.sim.step;
        self.sim.turn();
        self.replies = std::iter::from_fn(|| self.sim.world.poll_reply()).collect();
        #[cfg(test)]
        (self.inject_fault)(self);
        self.ledger.follow(&self.sim.store, &CONFIG)?;
        self.backend.take_replies(&self.replies, &self.ledger)?;
        for player in &mut self.players {
            let checked = player.handle_events(&mut self.sim, &mut self.random, &mut self.ledger);
            checked.map_err(|what| format!("player {} {what}", player.identity.player))?;
        }
        Ok(())
    }

    /// Takes turns with no new faults, until `check` has held for a while.
    fn settle(&mut self, check: fn(&Self) -> CheckResult) -> CheckResult {
        let (deadline, mut since) = (self.sim.now + RECOVERY_TIMEOUT, self.sim.now);
        while self.sim.now - since < SETTLE {
            self.turn()?;
            match check(self) {
                Err(what) if self.sim.now > deadline => return Err(what),
                Err(_) => since = self.sim.now,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn check_settled(&self) -> CheckResult {
        self.backend.check_settled(&self.sim)?;
        self.players.iter().try_for_each(|player| {
            let checked = player.check_settled(&self.sim);
            checked.map_err(|what| format!("player {} {what}", player.identity.player))
        })?;
        self.ledger.check_seats(&self.sim.store)
    }
}
