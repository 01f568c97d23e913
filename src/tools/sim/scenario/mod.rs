//! The scenario of `tickshard simulate`. Players and a backend act at random, while the network and
//! the server's threads fail at random. Everything follows from one seed.
//!
//! A run has two periods of chaos, each followed by a recovery with no faults. Invariants are
//! checked throughout, and what must hold once things have settled is checked after each recovery.
//! Then all players leave, and nothing may be left on the server. Matchmaking has a part of its own.
//! In a third part the rooms play again, with no scenes, while they are moved, and the server is
//! killed and taken over.

mod arena;
mod carriers;
mod chaos;
mod checks;
mod fields;
mod game_backend;
mod lockstep;
mod matchmaking;
mod network;
mod outages;
mod outcome;
mod pauses;
mod player;
mod random_rules;
mod room_backend;
mod scripts;
#[cfg(test)]
mod tests;
mod yard;

use std::hash::Hasher;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickshard_proto::Time;

use super::{EventKind, Sim};
use crate::Config;
use crate::rules::Rules;
use arena::ArenaMatch;
use chaos::Chaos;
use checks::Invariants;
use fields::{FieldsMatch, Truth};
use game_backend::{GameBackend, SharedLedger};
use lockstep::LockstepMatch;
use matchmaking::MatchOutcome;
use outages::Outages;
use outcome::CheckResult;
pub use outcome::SeedOutcome;
use player::SimPlayer;
use random_rules::{RandomRules, RulesFlags};
use room_backend::{Replies, RoomBackend};
use scripts::ScriptedRooms;

pub const PLAYERS: usize = 50;
const CHAOS_PERIOD: Duration = Duration::from_secs(10);
/// A recovery lasts until no client has waited for anything for this long, which lets views settle.
const SETTLE: Duration = Duration::from_millis(1500);
/// Recovery must be over within this time, which covers a resume with its backoff.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(30);
/// The server is still interrupted for this long after the rooms have been told to end.
const LAST_OUTAGES: Duration = Duration::from_secs(4);
/// The world's places are checked once in this many turns.
const AUDIT_TURNS: u64 = 8;
/// After a recovery, the clients' fields are compared once in this many turns, until they are right.
const COMPARE_TURNS: u64 = 32;

struct Scenario {
    sim: Sim,
    config: Config,
    random: fastrand::Rng,
    players: Vec<SimPlayer>,
    lockstep: LockstepMatch,
    arena: ArenaMatch,
    fields: FieldsMatch,
    scripted: ScriptedRooms,
    game_backend: GameBackend,
    /// The replies to the rooms' backends that the last turn has brought.
    replies: Replies,
    flags: Arc<RulesFlags>,
    turns: u64,
    /// Only a run with no players in scenes has these.
    outages: Option<Outages>,
    /// A test's hook, which runs after each turn of the server and injects a fault that a check
    /// must catch.
    #[cfg(test)]
    inject_fault: fn(&mut Scenario),
}

pub fn run(seed: u64) -> Result<SeedOutcome, String> {
    let outcome = Scenario::new(seed, Rules::default()).run()?;
    let MatchOutcome { entries, digest } = matchmaking::run(seed)?;
    let restarted = Scenario::with_outages(seed).run();
    let SeedOutcome { restarts, moves, digest: of_rooms, .. } =
        restarted.map_err(|what| format!("with restarts, {what}"))?;
    Ok(SeedOutcome {
        entries,
        restarts,
        moves,
        digest: outcome.digest ^ digest ^ of_rooms,
        ..outcome
    })
}

impl Scenario {
    /// Sets up a run. Any of `rules` replace the demo's rules of the same names.
    fn new(seed: u64, rules: Rules) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut config = yard::config(0);
        config.shards = Some(random.usize(1..=4));
        (config.tls, config.tls_elsewhere) = (Some(carriers::server_tls()), true);
        // This is less history than a config may ask for, so that the room soon has to read its
        // replay.
        config.set_history_kib("lockstep", 16);
        let flags = Arc::<RulesFlags>::default();
        let ledger = SharedLedger::default();
        let shared = (flags.clone(), ledger.clone());
        let rules = rules.scene("random", move |scene| RandomRules::new(scene, shared.clone()));
        let truth = Arc::<Mutex<Truth>>::default();
        let mut sim = Sim::with_rules(
            &config,
            fields::register(rules, truth.clone(), ledger.clone()),
            Arc::default(),
        );
        sim.step = Duration::from_millis(8);
        sim.disk.keep_wal();
        let (lockstep, arena) = (
            LockstepMatch::new(&mut sim, &mut random),
            ArenaMatch::new(&mut sim, &config.rooms["arena"]),
        );
        let fields = FieldsMatch::new(&mut sim, truth);
        Self {
            game_backend: GameBackend::new(ledger, fields.backend.id),
            lockstep,
            arena,
            fields,
            scripted: ScriptedRooms::new(&mut sim),
            replies: Replies::new(),
            players: (0..PLAYERS).map(SimPlayer::new).collect(),
            sim,
            config,
            random,
            flags,
            turns: 0,
            outages: None,
            #[cfg(test)]
            inject_fault: |_| {},
        }
    }

    fn with_outages(seed: u64) -> Self {
        Self {
            players: Vec::new(),
            outages: Some(Outages::default()),
            ..Self::new(!seed, Rules::default())
        }
    }

    fn run(mut self) -> Result<SeedOutcome, String> {
        let simulated =
            self.play().map_err(|what| format!("at {:.3?}: {what}", self.sim.now - Time::ZERO))?;
        let backend_outcomes = self.game_backend.ledger.lock().outcomes;
        Ok(SeedOutcome {
            simulated,
            transfers: self.sim.world.status().handoffs.total(),
            takeovers: self.lockstep.totals.takeovers,
            hits: self.arena.totals.registered,
            newcomers: self.backends().map(RoomBackend::newcomers).iter().sum(),
            pauses: self.lockstep.pauses.count(),
            field_changes: self.fields.changes,
            backend_outcomes,
            script_reloads: self.scripted.reloads,
            entries: 0,
            restarts: self.outages.as_ref().map_or(0, |outages| outages.count),
            moves: self.outages.map_or(0, |outages| outages.moves),
            digest: self.sim.digest.finish(),
        })
    }

    fn play(&mut self) -> Result<Duration, String> {
        for _ in 0..2 {
            let end = self.sim.now + CHAOS_PERIOD;
            while self.sim.now < end {
                self.chaos().turn();
                self.interrupt_server()?;
                self.turn(true)?;
            }
            self.recover()?;
        }
        let deadline = self.sim.now + RECOVERY_TIMEOUT;
        self.arena.end(&mut self.sim, &mut self.random);
        self.fields.cut_short(&mut self.sim, &mut self.random);
        self.scripted.end(&mut self.sim);
        while !self.are_rooms_over() && self.sim.now < deadline {
            if self.turns.is_multiple_of(64) {
                self.lockstep.report_end(&mut self.sim);
            }
            if self.sim.now + RECOVERY_TIMEOUT < deadline + LAST_OUTAGES {
                self.interrupt_server()?;
            }
            self.turn(false)?;
        }
        self.lockstep.check_result(&self.sim)?;
        self.arena.check_result(&self.sim)?;
        self.fields.check_result(&self.sim)?;
        self.scripted.check_result(&self.sim, self.game_backend.settings_version)?;
        // `RandomRules` panics on purpose. Any other panic is one of its assertions failing.
        let is_unplanned = |log: &&String| log.contains("panicked") && !log.ends_with("as planned");
        if let Some(panic) = self.sim.details.iter().find(is_unplanned) {
            return Err(panic.clone());
        }
        let simulated = self.sim.now - Time::ZERO;
        self.empty_server()?;
        Ok(simulated)
    }

    fn interrupt_server(&mut self) -> CheckResult {
        let Self { sim, random, outages, .. } = self;
        if outages.as_mut().is_some_and(|outages| outages.turn(sim, random)) {
            let Self { lockstep, arena, fields, scripted, .. } = self;
            for backend in [
                &mut lockstep.backend,
                &mut arena.backend,
                &mut fields.backend,
                &mut scripted.backend,
            ] {
                backend.on_restart();
            }
            self.fields.on_restart();
            self.game_backend.on_restart();
        }
        // A store that hangs can be behind a checkpoint, which then only costs time.
        let is_fault = |warning: &&String| !warning.contains("the store lacks");
        self.sim.rebuild_warnings.iter().find(is_fault).cloned().map_or(Ok(()), Err)
    }

    fn are_rooms_over(&self) -> bool {
        self.lockstep.is_over()
            && self.arena.is_over()
            && self.fields.is_over(&self.sim)
            && self.scripted.is_over(&self.sim)
    }

    fn backends(&self) -> [&RoomBackend; 4] {
        [&self.lockstep.backend, &self.arena.backend, &self.fields.backend, &self.scripted.backend]
    }

    fn chaos(&mut self) -> Chaos<'_> {
        let Self { sim, config, random, players, flags, .. } = self;
        Chaos { sim, config, random, players, flags }
    }

    fn checks(&self) -> Invariants<'_> {
        Invariants { sim: &self.sim, players: &self.players }
    }

    fn turn(&mut self, is_chaos: bool) -> CheckResult {
        self.flags.is_chaos.store(is_chaos, Ordering::Relaxed);
        self.sim.turn();
        self.turns += 1;
        // The next command would drop these.
        self.replies = std::iter::from_fn(|| self.sim.world.poll_reply()).collect();
        #[cfg(test)]
        (self.inject_fault)(self);
        for player in &mut self.players {
            let checked = player.handle_events(&mut self.sim, &mut self.random);
            checked.map_err(|what| format!("player {}: {what}", player.identity.player))?;
        }
        let Self { sim, replies, random, .. } = self;
        let tokens = std::array::from_fn(|index| match self.players.get(index) {
            Some(player) => player.seat_token.clone(),
            None => Some(self.lockstep.backend.tenants[index].token.clone()),
        });
        let tokens = tokens.each_ref().map(Option::as_deref);
        self.lockstep.turn(sim, (tokens, replies), random, is_chaos)?;
        self.arena.turn(sim, replies, random, is_chaos)?;
        self.fields.turn(sim, replies, random, is_chaos)?;
        self.scripted.turn(sim, replies, random, is_chaos)?;
        self.game_backend.turn(sim, replies, random, is_chaos)?;
        // The rules of the arena of fields report to this scenario, so no two of them may exist at once.
        let movable = [
            self.lockstep.backend.id,
            self.arena.backend.id,
            self.scripted.backend.id,
            self.scripted.refereed.id,
        ];
        if let Some(outages) = &mut self.outages {
            outages.move_rooms(sim, if is_chaos { &movable } else { &[] }, replies, random)?;
        }
        if self.turns.is_multiple_of(AUDIT_TURNS) { self.checks().places() } else { Ok(()) }
    }

    /// Ends every fault, waits until no client is waiting for anything, and checks all clients.
    fn recover(&mut self) -> CheckResult {
        self.chaos().clear_faults();
        let (deadline, mut quiet_since) = (self.sim.now + RECOVERY_TIMEOUT, self.sim.now);
        while self.sim.now - quiet_since < SETTLE {
            self.turn(false)?;
            if let Some(player) = self.players.iter().find(|player| player.is_waiting()) {
                quiet_since = self.sim.now;
                if self.sim.now > deadline {
                    return Err(format!("player {} is stranded", player.identity.player));
                }
            }
        }
        self.checks().clients()?;
        self.await_rooms(deadline)
    }

    /// Waits until the backends and the rules have their answers, and every client has the rules' fields.
    fn await_rooms(&mut self, deadline: Time) -> CheckResult {
        loop {
            let settled = match self.backends().into_iter().find(|backend| backend.is_waiting()) {
                Some(backend) => Err(format!("the backend of room {} got no answer", backend.id)),
                None => {
                    self.fields.compare(&self.sim).and(self.game_backend.check_settled(&self.sim))
                }
            };
            if settled.is_ok() || self.sim.now > deadline {
                return settled;
            }
            (0..COMPARE_TURNS).try_for_each(|_| self.turn(false))?;
        }
    }

    /// Has every player leave, waits out every grace period, and checks that every count is zero.
    fn empty_server(&mut self) -> CheckResult {
        for peer in self.players.iter().filter_map(|player| Some(player.process.as_ref()?.peer)) {
            match self.random.bool() {
                true => self.sim.peers[peer].client.log_out(),
                false => self.sim.peers[peer].hung_up = true,
            }
        }
        // A shard takes a step of over a second for a stall, and puts off its streams' timeouts. So
        // the steps grow only after the streams have timed out.
        for (step, span) in [(1, 2 * 60), (5, 31 * 60)] {
            self.sim.step = Duration::from_secs(step);
            self.sim.advance(Duration::from_secs(span));
        }
        self.checks().places()?;
        self.checks().undelivered()?;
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
