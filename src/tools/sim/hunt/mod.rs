//! The hunt for faults: players and a backend that do everything at random, on a network and
//! threads that fail at random, all from one seed.
//!
//! A run is two storms, each followed by a calm. What must always be true is checked throughout,
//! and what must be true once things have settled is checked in each calm. Then everyone goes.

mod actor;
mod arena;
mod battle;
mod carriers;
mod checks;
mod meddler;
mod storm;
#[cfg(test)]
mod tests;
mod weather;

use std::hash::Hasher;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tickshard_proto::Time;

use super::{EventKind, Sim};
use crate::Config;
use crate::rules::Rules;
use crate::tools::bots::Failures;
use actor::Actor;
use battle::Battle;
use meddler::{Meddler, Switches};

pub const PLAYERS: usize = 50;
const STORM: Duration = Duration::from_secs(10);
/// The least calm, which lets views settle, and the most, which covers a resume's back-off.
const CALM: (Duration, Duration) = (Duration::from_millis(1500), Duration::from_secs(30));
/// The places are checked every so many turns.
const AUDIT_TURNS: u64 = 8;

/// What was wrong.
type Verdict = Result<(), String>;

/// The first thing that the bots' own checks have found.
fn first_failure<const N: usize>(place: &str, found: [&Failures; N]) -> Verdict {
    let first = found.into_iter().find_map(|failures| failures.first.as_ref());
    first.map_or(Ok(()), |what| Err(format!("{place}, {what}")))
}

pub struct Outcome {
    /// Not counting the half hour in which the empty server is left to close its scenes.
    pub simulated: Duration,
    pub transfers: u64,
    pub takeovers: u64,
    pub hits: u64,
    pub digest: u64,
}

struct Hunt {
    sim: Sim,
    config: Config,
    random: fastrand::Rng,
    actors: Vec<Actor>,
    battle: Battle,
    arena: arena::Match,
    switches: Arc<Switches>,
    turns: u64,
    /// Called after each turn of the server, to plant a fault that an audit has to catch.
    #[cfg(test)]
    plant: fn(&mut Hunt),
}

pub fn run(seed: u64) -> Result<Outcome, String> {
    Hunt::new(seed, Rules::default()).run()
}

impl Hunt {
    /// With these rules in place of the demo's of the same names.
    fn new(seed: u64, rules: Rules) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut config =
            Config::from_toml(include_str!("world.toml")).expect("the hunt's world is sound");
        config.shards = Some(random.usize(1..=4));
        (config.tls, config.tls_elsewhere) = (Some(carriers::served()), true);
        // Less than a config may ask for, so that the room soon has to read its replay.
        config.set_history_kib("lockstep", 16);
        let switches = Arc::<Switches>::default();
        let shared = switches.clone();
        let rules = rules.scene("meddler", move |scene| Meddler::new(scene, shared.clone()));
        let mut sim = Sim::with_rules(&config, rules, Arc::default());
        sim.step = Duration::from_millis(8);
        Self {
            battle: Battle::new(&mut sim, &mut random),
            arena: arena::Match::new(&mut sim),
            actors: (0..PLAYERS).map(Actor::new).collect(),
            sim,
            config,
            random,
            switches,
            turns: 0,
            #[cfg(test)]
            plant: |_| {},
        }
    }

    fn run(mut self) -> Result<Outcome, String> {
        let simulated =
            self.play().map_err(|what| format!("at {:.3?}: {what}", self.sim.now - Time::ZERO))?;
        Ok(Outcome {
            simulated,
            transfers: self.sim.world.status().handoffs.total(),
            takeovers: self.battle.totals.takeovers,
            hits: self.arena.totals.registered,
            digest: self.sim.digest.finish(),
        })
    }

    fn play(&mut self) -> Result<Duration, String> {
        for _ in 0..2 {
            let end = self.sim.now + STORM;
            while self.sim.now < end {
                self.storm();
                self.turn(true)?;
            }
            self.calm()?;
        }
        let deadline = self.sim.now + CALM.1;
        self.arena.ending = true;
        while !(self.battle.is_over() && self.arena.is_over()) && self.sim.now < deadline {
            if self.turns.is_multiple_of(64) {
                self.battle.report(&mut self.sim);
            }
            self.turn(false)?;
        }
        self.battle.judge(&self.sim)?;
        self.arena.judge(&self.sim)?;
        if let Some(panic) = self
            .sim
            .details
            .iter()
            .find(|it| it.contains("panicked") && !it.ends_with("as planned"))
        {
            return Err(panic.clone());
        }
        let simulated = self.sim.now - Time::ZERO;
        self.empty()?;
        Ok(simulated)
    }

    fn turn(&mut self, stormy: bool) -> Verdict {
        self.switches.stormy.store(stormy, Ordering::Relaxed);
        self.sim.turn();
        self.turns += 1;
        #[cfg(test)]
        (self.plant)(self);
        for actor in &mut self.actors {
            actor
                .listen(&mut self.sim, &mut self.random)
                .map_err(|what| format!("player {}: {what}", actor.identity.player))?;
        }
        let tokens = self.actors.iter().map(|actor| actor.seat_token.as_deref());
        self.battle.turn(&mut self.sim, tokens, &mut self.random, stormy)?;
        self.arena.turn(&mut self.sim, &mut self.random, stormy)?;
        if self.turns.is_multiple_of(AUDIT_TURNS) { self.check_places() } else { Ok(()) }
    }

    /// Ends every fault, waits until no client is waiting for anything, and checks them all.
    fn calm(&mut self) -> Verdict {
        self.clear_faults();
        let (deadline, mut quiet_since) = (self.sim.now + CALM.1, self.sim.now);
        while self.sim.now - quiet_since < CALM.0 {
            self.turn(false)?;
            if let Some(actor) = self.actors.iter().find(|actor| actor.is_waiting()) {
                quiet_since = self.sim.now;
                if self.sim.now > deadline {
                    return Err(format!("player {} is stranded", actor.identity.player));
                }
            }
        }
        self.check_clients()
    }

    /// Once everyone has gone and every grace has passed, every count is zero.
    fn empty(&mut self) -> Verdict {
        for peer in
            self.actors.iter().filter_map(|actor| actor.client.as_ref()).map(|client| client.peer)
        {
            match self.random.bool() {
                true => self.sim.peers[peer].client.log_out(),
                false => self.sim.peers[peer].hung_up = true,
            }
        }
        // Steps of over a second are stalls to a shard, and would count against no stream.
        for (step, span) in [(1, 2 * 60), (5, 31 * 60)] {
            self.sim.step = Duration::from_secs(step);
            self.sim.advance(Duration::from_secs(span));
        }
        self.check_places()?;
        self.check_undelivered()?;
        let count = |kind| self.sim.store.events.iter().filter(|event| event.0 == kind).count();
        if count(EventKind::PlayerLogin) != count(EventKind::PlayerLogout) {
            return Err("the store has a login with no logout, or the reverse".into());
        }
        let on_shards =
            self.sim.count(|stats| stats.streams + stats.players + stats.scenes + stats.rooms);
        match (on_shards, self.sim.world.status().players, self.sim.instances().count()) {
            (0, 0, 0) => Ok(()),
            left => Err(format!("things on shards, players and instances are left: {left:?}")),
        }
    }
}
