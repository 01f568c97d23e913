//! `load transfer`: bots that keep changing scene and line, and check that none is lost or in two places.

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Destination, Event, Login, Reason, Who};
use tickshard_proto::{InstanceId, PlayerId, SceneId, Time};

use super::report::{Failures, Latencies, Report};
use super::run::{Period, Run, Workload};
use super::{Plan, Target};
use crate::Error;
use crate::config::SceneKind;

/// A bot asks for a transfer this often.
const PERIOD: Duration = Duration::from_secs(1);
/// Bots spread over this many lines of each scene.
const LINES: u32 = 8;
/// A bot whose transfer or resume takes longer than this is lost.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a bot may still be seen in an instance that it has left.
const AFTERIMAGE: Duration = Duration::from_secs(2);

struct Bot {
    connection: Option<SceneConnection>,
    /// What it next logs in with, and when.
    login: Option<(Login, Time)>,
    /// Where it was last placed, and when.
    place: Option<(SceneId, u32, InstanceId, Time)>,
    /// Since when it has been waiting for a view, and whether that is for a transfer.
    waiting: Option<(Time, bool)>,
    is_resuming: bool,
    /// With the time at which each appeared.
    view: Vec<(PlayerId, Time)>,
}

struct Bots<'a> {
    target: &'a Target,
    first_player: PlayerId,
    /// The main scenes that anyone may enter at once, with their number of lines.
    scenes: Vec<(SceneId, u32)>,
    bots: Vec<Bot>,
    present: usize,
    transfers: u64,
    refused: u64,
    rejoins: u64,
    lost: Failures,
    duplicated: Failures,
    latencies: Latencies,
}

pub fn transfer(target: &Target, plan: Plan) -> Result<Report, Error> {
    let open = target.config.tables.scenes(target.zone).filter(|(_, scene)| {
        scene.kind == SceneKind::Main && scene.requires.is_empty() && scene.cast_time.is_zero()
    });
    let scenes: Vec<_> = open.map(|(id, scene)| (id, scene.max_lines.min(LINES))).collect();
    if scenes.iter().map(|(_, lines)| lines).sum::<u32>() < 2 {
        return Err(Error::new(
            "bots need two lines of main scenes with no conditions and no cast time",
        ));
    }
    let (mut run, mut bots) = (Run::new(plan)?, Vec::new());
    for index in 0..plan.players {
        let ticket = target
            .ticket(PlayerId(plan.first_player().0 + index as u64), format!("bot {index}"))?;
        let login = Some((Login::ticket(ticket).scene(scenes[0].0), target.turn_of(index)));
        bots.push(Bot {
            connection: None,
            login,
            place: None,
            waiting: None,
            is_resuming: false,
            view: Vec::new(),
        });
        run.timers.set(Time::ZERO + PERIOD.mul_f64(run.random.f64()), index);
    }
    let mut bots = Bots {
        target,
        first_player: plan.first_player(),
        scenes,
        bots,
        present: 0,
        transfers: 0,
        refused: 0,
        rejoins: 0,
        lost: Failures::default(),
        duplicated: Failures::default(),
        latencies: Latencies::default(),
    };

    let (before, places_before) = (target.read_metrics()?, places(target)?);
    let mut report = run.play(target, plan, &mut bots)?;
    // Time for the last exits to reach the world, and the shards' counts.
    std::thread::sleep(Duration::from_millis(500));
    let (after, places_after) = (target.read_metrics()?, places(target)?);
    for _ in 0..(after.players - before.players) as u64 {
        bots.duplicated
            .add(format_args!("a player is still in a scene after every bot has logged out"));
    }
    report.add("transfers", bots.transfers);
    report.add("transfers_cross_shard", (after.transfers_across - before.transfers_across) as u64);
    report.add("transfers_refused", bots.refused);
    report.add_check("players_lost", bots.lost.count);
    report.add_check("players_duplicated", bots.duplicated.count);
    report.add_check("places_leaked", places_after.saturating_sub(places_before));
    report.add_rounded("transfer_p99_ms", bots.latencies.quantile_ms(0.99));
    report.add("rejoins", bots.rejoins);
    report.add_check("errors", run.errors.count);
    Ok(report)
}

/// The places that are taken or held, in all instances of the bots' zone.
fn places(target: &Target) -> Result<u64, Error> {
    let (mut places, mut after) = (0, Some("0".to_owned()));
    while let Some(cursor) = after {
        let page = target.api(&format!("/v1/scenes?limit=1000&after={cursor}"), None)?;
        places += page["scenes"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["zone"] == target.zone.0)
            .filter_map(|it| it["places"].as_u64())
            .sum::<u64>();
        after = page["next"].as_str().map(String::from);
    }
    Ok(places)
}

impl Workload for Bots<'_> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let now = run.now();
        self.audit(now, index);
        let bot = &mut self.bots[index];
        if let Some((login, _)) = bot.login.take_if(|(_, at)| now >= *at) {
            let connection = self
                .target
                .connect(login)
                .and_then(|connection| run.watch(index, connection.socket()).map(|()| connection));
            bot.waiting = Some((now, false));
            match connection {
                Ok(connection) => {
                    (bot.connection, self.present) = (Some(connection), self.present + 1)
                }
                Err(error) => run.errors.add(format_args!("bot {index} cannot connect: {error}")),
            }
        }
        match (&mut bot.connection, bot.waiting, bot.place) {
            (None, ..) if bot.login.is_none() => return,
            (Some(_), Some((since, _)), _) if now - since > PATIENCE => {
                self.lose(index, "got no answer")
            }
            (Some(connection), None, _) if run.period == Period::Ending => {
                connection.log_out();
                bot.waiting = Some((now, false));
            }
            (Some(connection), None, Some((scene, line, ..))) if run.is_measuring() => {
                let mut choices = std::iter::repeat_with(|| {
                    let (scene, lines) = self.scenes[run.random.usize(..self.scenes.len())];
                    (scene, run.random.u32(1..=lines))
                });
                let (scene, line) =
                    choices.find(|&choice| choice != (scene, line)).unwrap_or_default();
                bot.waiting =
                    connection.transfer(Destination::Line(scene, line)).ok().map(|()| (now, true));
            }
            _ => {}
        }
        self.read(run, index);
        run.timers.set((due + PERIOD).max(now), index);
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        let Some(connection) = &mut self.bots[index].connection else { return };
        run.received(connection.poll());
        let waiting = connection.outgoing().len();
        while let Some(event) = self.bots[index].connection.as_mut().and_then(|it| it.next_event())
        {
            self.handle(run, index, event);
        }
        // Taking a placement leaves a `ready` to send. What that poll reads is taken in turn.
        if self.bots[index].connection.as_ref().is_some_and(|it| it.outgoing().len() > waiting) {
            self.read(run, index);
        }
    }

    fn is_through(&mut self, run: &mut Run) -> bool {
        match run.period {
            Period::Gathering => self.bots.iter().all(|bot| {
                bot.login.is_none() && (bot.connection.is_none() || bot.waiting.is_none())
            }),
            _ => self.present == 0 && self.bots.iter().all(|bot| bot.login.is_none()),
        }
    }

    /// Those in the middle of a transfer go first.
    fn drop_bots(&mut self, run: &mut Run, back: Time) {
        let mut order: Vec<usize> = (0..self.bots.len()).collect();
        run.random.shuffle(&mut order);
        order.sort_by_key(|&index| self.bots[index].waiting.is_none());
        let mut instances = BTreeSet::new();
        for index in order {
            let bot = &mut self.bots[index];
            let token = bot.connection.as_ref().and_then(|it| it.resume_token());
            if let (Some(token), Some((.., instance, _))) = (token, bot.place)
                && instances.insert(instance)
            {
                (bot.login, bot.is_resuming) = (Some((Login::resume(token), back)), true);
                self.disconnect(index);
            }
        }
    }

    fn present(&self) -> usize {
        self.present
    }
}

impl Bots<'_> {
    fn handle(&mut self, run: &mut Run, index: usize, event: Event) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        match event {
            Event::Placed { scene, line, instance, load, .. } => {
                bot.place = Some((scene, line, instance, now));
                bot.view.clear();
                self.rejoins += u64::from(std::mem::take(&mut bot.is_resuming));
                if let Some(connection) = &mut bot.connection {
                    run.placed(index, connection.socket());
                    load.then(|| connection.ready());
                }
            }
            Event::Redirected { .. } => {
                (bot.waiting, bot.view) = (Some((now, false)), Vec::new());
                run.redirected(index);
            }
            Event::Arrived => {
                if let Some((since, true)) = bot.waiting.take() {
                    self.transfers += 1;
                    self.latencies.record(now - since);
                }
            }
            Event::TransferRefused { .. } => (bot.waiting, self.refused) = (None, self.refused + 1),
            Event::Appeared { who: Who::Player(player), .. }
                if bot.view.iter().any(|seen| seen.0 == player) =>
            {
                self.duplicated.add(format_args!("bot {index} sees player {player} twice"));
            }
            Event::Appeared { who: Who::Player(player), .. } => bot.view.push((player, now)),
            Event::Left { who: Who::Player(player), .. } => {
                bot.view.retain(|seen| seen.0 != player)
            }
            Event::Closed { reason: Reason::LoggedOut, .. } => self.disconnect(index),
            Event::Closed { reason, .. }
            | Event::Dropped { reason, .. }
            | Event::Refused { reason, .. } => {
                self.lose(index, &format!("was turned away as {reason:?}"));
            }
            _ => {}
        }
    }

    /// Nobody in a bot's view may long since have been placed elsewhere.
    fn audit(&mut self, now: Time, index: usize) {
        let bot = &self.bots[index];
        let Some((.., here, _)) = bot.place.filter(|_| bot.waiting.is_none()) else { return };
        for &(player, since) in &bot.view {
            let other = self
                .bots
                .get(player.0.wrapping_sub(self.first_player.0) as usize)
                .filter(|it| it.waiting.is_none());
            if let Some((.., there, placed)) = other.and_then(|other| other.place)
                && there != here
                && now - since.max(placed) > AFTERIMAGE
            {
                self.duplicated
                    .add(format_args!("player {player} is in instances {here} and {there}"));
            }
        }
    }

    fn lose(&mut self, index: usize, how: &str) {
        self.lost.add(format_args!("bot {index} {how}"));
        self.disconnect(index);
    }

    fn disconnect(&mut self, index: usize) {
        let bot = &mut self.bots[index];
        (bot.connection, bot.place, bot.view) = (None, None, Vec::new());
        self.present -= 1;
    }
}
