//! The workload of `load scene`. Bots walk in one scene, and check what they see against the view
//! rules.

mod checker;
mod light;
mod record;
mod walk;

use std::time::Duration;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{
    Event, Login, Motion, Reason,
    Who::{Npc, Player},
};
use tickshard_proto::Time;

pub use walk::Crowd;

use super::report::{Latencies, LoadReport};
use super::run::{LoadPlan, Run, RunPhase, Workload};
use super::target::LoadTarget;
use crate::{Error, ErrorKind};
use checker::ViewChecker;
use light::LightStream;
use walk::{RoamArea, Walk};

const REPORT_PERIOD: Duration = Duration::from_millis(200);
const AUDIT_PERIOD: Duration = Duration::from_secs(1);

struct SceneBot {
    walk: Walk,
    ticket: String,
    state: WalkState,
    /// The measurement waits for this bot, which has yet to get in.
    is_awaited: bool,
    /// A draining host has redirected the bot, and the next host has not placed it yet.
    is_redirected: bool,
    /// How many NPCs the bot sees, or saw last.
    npcs: usize,
}

enum WalkState {
    Away { until: Time },
    LoggingIn(SceneConnection),
    Walking(SceneConnection),
    LoggingOut(SceneConnection),
    WalkingLight(LightStream),
    LoggingOutLight(LightStream),
    Ended,
}

struct SceneBots<'a> {
    target: &'a LoadTarget,
    bots: Vec<SceneBot>,
    checker: ViewChecker,
    awaited: usize,
    walking: usize,
    ended: usize,
    last_step: Time,
    next_audit: Time,
    audits: u64,
    redirects: u64,
    updates: u64,
    latencies: Latencies,
    /// The light bots read and write through this.
    buffer: Vec<u8>,
}

pub fn scene(
    target: &LoadTarget,
    mut plan: LoadPlan,
    crowd: Option<Crowd>,
) -> Result<LoadReport, Error> {
    let area = RoamArea::new(walk::first_scene(&target.config, target.zone), plan.players);
    let walks: Vec<Walk> = match crowd {
        Some(Crowd(tracks)) => tracks.into_iter().map(Walk::Follow).collect(),
        None => (0..plan.players).map(|_| Walk::roam(area.clone())).collect(),
    };
    plan.players = walks.len();
    if plan.sample < plan.players && target.uses_tls() {
        let problem = "light bots have no TLS: leave `--sample` out, or add `--without-tls`";
        return Err(Error::of(ErrorKind::Invalid, problem));
    }
    let mut checker = ViewChecker::new(plan.player(0), plan.players);
    checker.records.iter_mut().skip(plan.sample).for_each(|record| record.is_light = true);

    let mut bots = Vec::new();
    for (index, walk) in walks.into_iter().enumerate() {
        let ticket = target.ticket(checker.player(index), name(index))?;
        let is_awaited = !matches!(&walk, Walk::Follow(track) if !track.enters().is_zero());
        let state = WalkState::Away { until: target.connect_time(index) };
        bots.push(SceneBot { walk, ticket, state, is_awaited, is_redirected: false, npcs: 0 });
    }
    let mut run = Run::new(plan)?;
    for index in 0..bots.len() {
        run.timers.set(Time::ZERO + REPORT_PERIOD.mul_f64(run.random.f64()), index);
    }
    let mut bots = SceneBots {
        target,
        awaited: bots.iter().filter(|bot| bot.is_awaited).count(),
        bots,
        checker,
        walking: 0,
        ended: 0,
        last_step: Time::ZERO,
        next_audit: Time::ZERO,
        audits: 0,
        redirects: 0,
        updates: 0,
        latencies: Latencies::default(),
        buffer: Vec::new(),
    };

    let mut report = run.play(target, plan, &mut bots)?;
    bots.checker.finish();
    if bots.audits == 0 {
        run.errors.add(format_args!("the bots were too slow to audit their views even once"));
    }
    report.add("view_audits", bots.audits);
    report.add("updates_delivered", bots.updates);
    report.add("players_redirected", bots.redirects);
    report.add("max_view", bots.checker.max_view);
    let npcs = bots.bots.iter().take(plan.sample).map(|bot| bot.npcs as f64);
    report.add_rounded("mean_npcs_in_view", npcs.clone().sum::<f64>() / npcs.len() as f64);
    report.add_check("view_errors", bots.checker.errors.count);
    report.add_rounded("update_latency_p99_ms", bots.latencies.quantile_ms(0.99));
    report.add_check("errors", run.errors.count);
    Ok(report)
}

impl Workload for SceneBots<'_> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        let elapsed = match run.phase {
            RunPhase::Measuring { since } => now - since,
            RunPhase::Gathering | RunPhase::Ending => Duration::ZERO,
        };
        let (entered, exited) = match &bot.walk {
            Walk::Follow(track) => (track.enters() <= elapsed, track.exits() < elapsed),
            Walk::Roam { .. } => (true, false),
        };
        let is_ending = run.phase == RunPhase::Ending;
        match &mut bot.state {
            // A bot that has vanished comes back to log out, or its player would still stand in the
            // scene after the run.
            WalkState::Away { .. } if is_ending && !self.checker.records[index].is_lingering => {
                self.end(now, index)
            }
            WalkState::Away { until } if entered && now >= *until => self.log_in(run, index),
            WalkState::Walking(connection) if is_ending || exited => {
                connection.log_out();
                self.checker.on_gone(now, index);
                self.set_state(index, WalkState::LoggingOut);
            }
            WalkState::Walking(connection) => {
                let motion = bot.walk.advance(REPORT_PERIOD, elapsed, &mut run.random);
                if connection.report(&motion).is_ok() {
                    self.checker.on_reported(now, index, &motion);
                }
            }
            WalkState::WalkingLight(stream) => {
                let outcome = if is_ending {
                    stream.log_out(&mut self.buffer)
                } else {
                    let motion = bot.walk.advance(REPORT_PERIOD, elapsed, &mut run.random);
                    self.checker.on_reported(now, index, &motion);
                    stream.report(&motion, &mut self.buffer).map(|bytes| run.count_received(bytes))
                };
                if is_ending || outcome.is_err() {
                    self.stop_light(run, index, outcome);
                }
            }
            WalkState::LoggingOutLight(stream) => {
                let Err(_closed) = stream.read(&mut self.buffer) else {
                    return run.timers.set(now + REPORT_PERIOD, index);
                };
                self.end(now, index);
            }
            WalkState::Ended => return,
            _ => {}
        }
        self.read(run, index);
        run.timers.set((due + REPORT_PERIOD).max(now), index);
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        let Some(connection) = self.bots[index].state.connection() else { return };
        let bytes = connection.poll();
        run.count_received(bytes);
        let now = run.now();
        while let Some(event) =
            self.bots[index].state.connection().and_then(|scene| scene.next_event())
        {
            self.handle(run, now, index, event);
        }
        if self.checker.records[index].is_light {
            self.become_light(run, index);
        }
    }

    fn is_phase_done(&mut self, run: &mut Run) -> bool {
        let now = run.now();
        // If the bots themselves have stalled, their views are stale through no fault of the
        // server, so the audit is put off.
        if now - std::mem::replace(&mut self.last_step, now) > AUDIT_PERIOD / 2 {
            self.next_audit = now + AUDIT_PERIOD;
        }
        if run.is_measuring() && now >= self.next_audit {
            self.next_audit = now + AUDIT_PERIOD;
            self.checker.audit(now);
            self.audits += 1;
        }
        let is_gathering = run.phase == RunPhase::Gathering;
        if is_gathering { self.awaited == 0 } else { self.ended == self.bots.len() }
    }

    fn drop_bots(&mut self, run: &mut Run, until: Time) {
        let mut lines = Vec::new();
        for index in run.shuffled(self.bots.len()) {
            if let Some(line) =
                self.checker.records[index].line.filter(|line| !lines.contains(line))
            {
                lines.push(line);
                self.checker.on_vanished(run.now(), index);
                self.set_state(index, |_| WalkState::Away { until });
            }
        }
    }

    fn present(&self) -> usize {
        self.walking
    }
}

impl WalkState {
    fn connection(&mut self) -> Option<&mut SceneConnection> {
        match self {
            Self::LoggingIn(scene) | Self::Walking(scene) | Self::LoggingOut(scene) => Some(scene),
            _ => None,
        }
    }
}

impl SceneBots<'_> {
    fn log_in(&mut self, run: &mut Run, index: usize) {
        let bot = &mut self.bots[index];
        let line = u32::from(matches!(bot.walk, Walk::Follow(_)));
        let login = Login::ticket(&bot.ticket).scene(self.target.config.tables.first()).line(line);
        match run.connect(self.target, index, login) {
            Ok(connection) => {
                bot.state = WalkState::LoggingIn(connection);
                self.checker.on_logging_in(index);
            }
            Err(error) => {
                run.errors.add(format_args!("bot {index} cannot connect: {error}"));
                self.end(run.now(), index);
            }
        }
    }

    fn handle(&mut self, run: &mut Run, now: Time, index: usize, event: Event) {
        let bot = &mut self.bots[index];
        match (event, &mut bot.state) {
            (
                Event::Placed { line, position, facing, interest, .. },
                WalkState::LoggingIn(scene),
            ) => {
                scene.ready();
                bot.npcs = 0;
                run.on_placed(index, scene.socket());
                let spawn = Motion::stopped(position, facing);
                if std::mem::take(&mut bot.is_redirected)
                    && !self.checker.records[index].stood_at(&spawn)
                {
                    run.errors
                        .add(format_args!("bot {index} was redirected to where it had not stood"));
                }
                bot.walk.begin(position, &mut run.random);
                self.checker.on_placed(now, index, line, interest, &spawn);
                self.set_state(index, WalkState::Walking);
            }
            (
                Event::Appeared { who: Player(player), motion, profile, .. },
                WalkState::Walking(_),
            ) => {
                if self.checker.bot(player).is_some_and(|other| profile.name != name(other)) {
                    self.checker
                        .errors
                        .add(format_args!("bot {index} saw {player} under another name"));
                }
                self.checker.on_appeared(now, index, player, &motion);
            }
            (Event::Moved { who: Player(player), motion, .. }, WalkState::Walking(_)) => {
                let sent = self.checker.on_moved(index, player, &motion);
                if run.is_measuring() {
                    self.updates += 1;
                    sent.into_iter().for_each(|sent| self.latencies.record(now - sent));
                }
            }
            (Event::Left { who: Player(player), .. }, WalkState::Walking(_)) => {
                self.checker.on_left(now, index, player)
            }
            (Event::Appeared { who: Npc(_), .. }, _) => bot.npcs += 1,
            (Event::Left { who: Npc(_), .. }, _) => bot.npcs = bot.npcs.saturating_sub(1),
            (Event::Redirected { .. }, WalkState::LoggingIn(_)) => run.on_redirected(index),
            (Event::Redirected { .. }, _) => {
                run.on_redirected(index);
                (bot.is_redirected, self.redirects) = (true, self.redirects + 1);
                // The other bots are being redirected too, and may not have read that yet.
                self.next_audit = now + AUDIT_PERIOD;
                self.checker.on_redirected(now, index);
                self.set_state(index, WalkState::LoggingIn);
            }
            (Event::Corrected { reason, .. }, _) => {
                run.errors.add(format_args!("a report of bot {index} was refused: {reason:?}"));
            }
            (Event::Closed { reason: Reason::LoggedOut, .. }, WalkState::LoggingOut(_)) => {
                self.end(now, index)
            }
            (
                Event::Closed { reason, detail, .. }
                | Event::Dropped { reason, detail, .. }
                | Event::Refused { reason, detail, .. },
                _,
            ) => {
                run.errors.add(format_args!("bot {index} was turned away: {reason:?}, {detail:?}"));
                self.end(now, index);
            }
            _ => {}
        }
    }

    /// A light bot needs the client library only until it has been placed.
    fn become_light(&mut self, run: &mut Run, index: usize) {
        let state = &mut self.bots[index].state;
        let WalkState::Walking(connection) = state else { return };
        connection.poll();
        match run.unwatch(connection.socket()).and_then(|()| LightStream::new(connection)) {
            Ok(stream) => *state = WalkState::WalkingLight(stream),
            Err(error) => {
                run.errors.add(format_args!("bot {index} cannot take its stream over: {error}"));
                self.end(run.now(), index);
            }
        }
    }

    /// A light bot has logged out, or has lost its stream. Either way it waits for the stream's end.
    fn stop_light(&mut self, run: &mut Run, index: usize, outcome: std::io::Result<()>) {
        if let Err(error) = outcome {
            run.errors.add(format_args!("bot {index} has lost its stream: {error}"));
        }
        self.checker.on_gone(run.now(), index);
        let state = &mut self.bots[index].state;
        if let WalkState::WalkingLight(stream) = std::mem::replace(state, WalkState::Ended) {
            (*state, self.walking) = (WalkState::LoggingOutLight(stream), self.walking - 1);
        }
    }

    fn end(&mut self, now: Time, index: usize) {
        self.checker.on_gone(now, index);
        self.set_state(index, |_| WalkState::Ended);
        self.ended += 1;
    }

    /// Moves a bot to its next state, and keeps the counts right. A bot that has no connection ends
    /// instead.
    fn set_state(&mut self, index: usize, next: impl FnOnce(SceneConnection) -> WalkState) {
        let bot = &mut self.bots[index];
        self.awaited -= usize::from(std::mem::take(&mut bot.is_awaited));
        self.walking -= usize::from(matches!(bot.state, WalkState::Walking(_)));
        if let WalkState::LoggingIn(scene)
        | WalkState::Walking(scene)
        | WalkState::LoggingOut(scene) = std::mem::replace(&mut bot.state, WalkState::Ended)
        {
            bot.state = next(scene);
        }
        self.walking += usize::from(matches!(bot.state, WalkState::Walking(_)));
    }
}

fn name(bot: usize) -> String {
    format!("bot {bot}")
}
