//! `load scene`: bots that walk one scene, and hold what they see to the view rules.

mod audit;
mod ledger;
mod walk;

use std::time::Duration;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Event, Login, Motion, Reason, Who};
use tickshard_proto::Time;

pub use walk::Crowd;

use super::report::{Latencies, Report};
use super::run::{Period, Run, Workload};
use super::{Plan, Target};
use crate::Error;
use ledger::Ledger;
use walk::{Ground, Walk};

const REPORT_PERIOD: Duration = Duration::from_millis(200);
const AUDIT_PERIOD: Duration = Duration::from_secs(1);

struct Bot {
    walk: Walk,
    ticket: String,
    state: State,
    /// It is one of those that are in before the measured time starts, and has yet to be.
    awaited: bool,
    /// A draining host has sent it on.
    is_moving: bool,
}

enum State {
    Away { until: Time },
    LoggingIn(SceneConnection),
    Walking(SceneConnection),
    LoggingOut(SceneConnection),
    Ended,
}

struct Bots<'a> {
    target: &'a Target,
    bots: Vec<Bot>,
    ledger: Ledger,
    awaited: usize,
    walking: usize,
    ended: usize,
    last_step: Time,
    next_audit: Time,
    audits: u64,
    moves: u64,
    updates: u64,
    latencies: Latencies,
}

pub fn scene(target: &Target, mut plan: Plan, crowd: Option<Crowd>) -> Result<Report, Error> {
    let ground = Ground::new(walk::first_scene(&target.config, target.zone), plan.players);
    let walks: Vec<Walk> = match crowd {
        Some(Crowd(tracks)) => tracks.into_iter().map(Walk::Follow).collect(),
        None => (0..plan.players).map(|_| Walk::roam(ground)).collect(),
    };
    plan.players = walks.len();
    let ledger = Ledger::new(plan.first_player(), plan.players);

    let mut bots = Vec::new();
    for (index, walk) in walks.into_iter().enumerate() {
        let ticket = target.ticket(ledger.player(index), name(index))?;
        let awaited = !matches!(&walk, Walk::Follow(track) if !track.enters().is_zero());
        let until = target.turn_of(index);
        bots.push(Bot { walk, ticket, state: State::Away { until }, awaited, is_moving: false });
    }
    let mut run = Run::new(plan)?;
    for index in 0..bots.len() {
        run.timers.set(Time::ZERO + REPORT_PERIOD.mul_f64(run.random.f64()), index);
    }
    let mut bots = Bots {
        target,
        awaited: bots.iter().filter(|bot| bot.awaited).count(),
        bots,
        ledger,
        walking: 0,
        ended: 0,
        last_step: Time::ZERO,
        next_audit: Time::ZERO,
        audits: 0,
        moves: 0,
        updates: 0,
        latencies: Latencies::default(),
    };

    let mut report = run.play(target, plan, &mut bots)?;
    if bots.audits == 0 {
        run.errors.add(format_args!("the bots were too slow to audit their views even once"));
    }
    report.add("view_audits", bots.audits);
    report.add("updates_delivered", bots.updates);
    report.add("players_redirected", bots.moves);
    report.add("max_view", bots.ledger.max_view);
    report.add_check("view_errors", bots.ledger.errors.count);
    report.add_rounded("update_latency_p99_ms", bots.latencies.quantile_ms(0.99));
    report.add_check("errors", run.errors.count);
    Ok(report)
}

impl Workload for Bots<'_> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        let elapsed = match run.period {
            Period::Measuring { since } => now - since,
            Period::Gathering | Period::Ending => Duration::ZERO,
        };
        let (entered, exited) = match &bot.walk {
            Walk::Follow(track) => (track.enters() <= elapsed, track.exits() < elapsed),
            Walk::Roam { .. } => (true, false),
        };
        let ending = run.period == Period::Ending;
        match &mut bot.state {
            // One that has vanished comes back to log out, or it would stand in the scene after the run.
            State::Away { .. } if ending && !self.ledger.records[index].lingers => {
                self.end(now, index)
            }
            State::Away { until } if entered && now >= *until => self.log_in(run, index),
            State::Walking(connection) if ending || exited => {
                connection.log_out();
                self.ledger.gone(now, index);
                self.advance(index, State::LoggingOut);
            }
            State::Walking(connection) => {
                let motion = bot.walk.advance(REPORT_PERIOD, elapsed, &mut run.random);
                if connection.report(&motion).is_ok() {
                    self.ledger.reported(now, index, &motion);
                }
            }
            State::Ended => return,
            _ => {}
        }
        self.read(run, index);
        run.timers.set((due + REPORT_PERIOD).max(now), index);
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        let Some(connection) = self.bots[index].state.connection() else { return };
        let bytes = connection.poll();
        run.received(bytes);
        let now = run.now();
        while let Some(event) = self.bots[index].state.connection().and_then(|it| it.next_event()) {
            self.handle(run, now, index, event);
        }
    }

    fn is_through(&mut self, run: &mut Run) -> bool {
        let now = run.now();
        // After a stall of the bots themselves, their views are not the server's fault.
        if now - std::mem::replace(&mut self.last_step, now) > AUDIT_PERIOD / 2 {
            self.next_audit = now + AUDIT_PERIOD;
        }
        if run.is_measuring() && now >= self.next_audit {
            self.next_audit = now + AUDIT_PERIOD;
            self.ledger.audit(now);
            self.audits += 1;
        }
        if run.period == Period::Gathering {
            self.awaited == 0
        } else {
            self.ended == self.bots.len()
        }
    }

    fn drop_bots(&mut self, run: &mut Run, back: Time) {
        let mut order: Vec<usize> = (0..self.bots.len()).collect();
        run.random.shuffle(&mut order);
        let mut lines = Vec::new();
        for index in order {
            if let Some(line) = self.ledger.records[index].line.filter(|line| !lines.contains(line))
            {
                lines.push(line);
                self.ledger.vanished(run.now(), index);
                self.advance(index, |_| State::Away { until: back });
            }
        }
    }

    fn present(&self) -> usize {
        self.walking
    }
}

impl State {
    fn connection(&mut self) -> Option<&mut SceneConnection> {
        match self {
            Self::LoggingIn(it) | Self::Walking(it) | Self::LoggingOut(it) => Some(it),
            Self::Away { .. } | Self::Ended => None,
        }
    }
}

impl Bots<'_> {
    fn log_in(&mut self, run: &mut Run, index: usize) {
        let bot = &mut self.bots[index];
        let line = u32::from(matches!(bot.walk, Walk::Follow(_)));
        let connection = self
            .target
            .connect(Login::ticket(&bot.ticket).scene(self.target.config.tables.first()).line(line))
            .and_then(|connection| run.watch(index, connection.socket()).map(|()| connection));
        match connection {
            Ok(connection) => {
                bot.state = State::LoggingIn(connection);
                self.ledger.arriving(index);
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
                State::LoggingIn(connection),
            ) => {
                connection.ready();
                run.placed(index, connection.socket());
                let spot = Motion::stopped(position, facing);
                if std::mem::take(&mut bot.is_moving) && !self.ledger.records[index].stood_at(&spot)
                {
                    run.errors
                        .add(format_args!("bot {index} was redirected to where it had not stood"));
                }
                bot.walk.begin(position, &mut run.random);
                self.ledger.placed(now, index, line, interest, &spot);
                self.advance(index, State::Walking);
            }
            (
                Event::Appeared { who: Who::Player(player), motion, profile, .. },
                State::Walking(_),
            ) => {
                if self.ledger.bot(player).is_some_and(|other| profile.name != name(other)) {
                    self.ledger
                        .errors
                        .add(format_args!("bot {index} saw {player} under another name"));
                }
                self.ledger.appeared(now, index, player, &motion);
            }
            (Event::Moved { who: Who::Player(player), motion, .. }, State::Walking(_)) => {
                let sent = self.ledger.moved(index, player, &motion);
                if run.is_measuring() {
                    self.updates += 1;
                    sent.into_iter().for_each(|sent| self.latencies.record(now - sent));
                }
            }
            (Event::Left { who: Who::Player(player), .. }, State::Walking(_)) => {
                self.ledger.left(now, index, player)
            }
            (Event::Redirected { .. }, State::LoggingIn(_)) => run.redirected(index),
            (Event::Redirected { .. }, _) => {
                run.redirected(index);
                (bot.is_moving, self.moves) = (true, self.moves + 1);
                // Others have left too, who have yet to read that.
                self.next_audit = now + AUDIT_PERIOD;
                self.ledger.vanished(now, index);
                self.ledger.arriving(index);
                self.advance(index, State::LoggingIn);
            }
            (Event::Corrected { reason, .. }, _) => {
                run.errors.add(format_args!("a report of bot {index} was refused: {reason:?}"));
            }
            (Event::Closed { reason: Reason::LoggedOut, .. }, State::LoggingOut(_)) => {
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

    fn end(&mut self, now: Time, index: usize) {
        self.ledger.gone(now, index);
        self.advance(index, |_| State::Ended);
        self.ended += 1;
    }

    /// Takes a bot to its next state, and keeps the counts. One with no connection ends.
    fn advance(&mut self, index: usize, next: impl FnOnce(SceneConnection) -> State) {
        let bot = &mut self.bots[index];
        self.awaited -= usize::from(std::mem::take(&mut bot.awaited));
        self.walking -= usize::from(matches!(bot.state, State::Walking(_)));
        if let State::LoggingIn(it) | State::Walking(it) | State::LoggingOut(it) =
            std::mem::replace(&mut bot.state, State::Ended)
        {
            bot.state = next(it);
        }
        self.walking += usize::from(matches!(bot.state, State::Walking(_)));
    }
}

fn name(bot: usize) -> String {
    format!("bot {bot}")
}
