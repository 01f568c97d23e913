//! The workload of `load transfer`. Bots keep changing scene and line, and check that no player is
//! lost or in two places.

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Destination, Event, Login, Reason, Who};
use tickshard_proto::{InstanceId, PlayerId, SceneId, Time};

use super::report::{Failures, Latencies, LoadReport};
use super::run::{LoadPlan, Run, RunPhase, Workload};
use super::target::LoadTarget;
use crate::Error;
use crate::base::error::ErrorKind;
use crate::config::SceneKind;

/// A bot asks for a transfer this often.
const TRANSFER_INTERVAL: Duration = Duration::from_secs(1);
/// Bots spread over this many lines of each scene.
const LINES: u32 = 8;
/// A bot counts as lost if its transfer or resume takes longer than this.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a bot may still be seen in an instance that it has left.
const VIEW_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct TransferBot {
    connection: Option<SceneConnection>,
    /// What the bot next logs in with, and when.
    login: Option<(Login, Time)>,
    /// The scene, line and instance in which the bot was last placed, and when.
    place: Option<(SceneId, u32, InstanceId, Time)>,
    /// Since when the bot has been waiting for an answer, and whether that is the answer to a
    /// transfer.
    waiting: Option<(Time, bool)>,
    is_resuming: bool,
    /// The players in view, each with the time at which it appeared.
    view: Vec<(PlayerId, Time)>,
}

struct TransferBots<'a> {
    target: &'a LoadTarget,
    plan: LoadPlan,
    /// The main scenes that have no conditions and no cast time, each with its number of lines.
    scenes: Vec<(SceneId, u32)>,
    bots: Vec<TransferBot>,
    present: usize,
    transfers: u64,
    refused: u64,
    rejoins: u64,
    lost: Failures,
    duplicated: Failures,
    latencies: Latencies,
}

pub fn transfer(target: &LoadTarget, plan: LoadPlan) -> Result<LoadReport, Error> {
    let open = target.config.tables.scenes(target.zone).filter(|(_, scene)| {
        scene.kind == SceneKind::Main && scene.requires.is_empty() && scene.cast_time.is_zero()
    });
    let scenes: Vec<_> = open.map(|(id, scene)| (id, scene.max_lines.min(LINES))).collect();
    if scenes.iter().map(|(_, lines)| lines).sum::<u32>() < 2 {
        let problem = "bots need two lines of main scenes with no conditions and no cast time";
        return Err(Error::of(ErrorKind::Invalid, problem));
    }
    let (mut run, mut bots) = (Run::new(plan)?, Vec::new());
    for index in 0..plan.players {
        let ticket = target.ticket(plan.player(index), format!("bot {index}"))?;
        let login = Some((Login::ticket(ticket).scene(scenes[0].0), target.connect_time(index)));
        bots.push(TransferBot { login, ..TransferBot::default() });
        run.timers.set(Time::ZERO + TRANSFER_INTERVAL.mul_f64(run.random.f64()), index);
    }
    let mut bots = TransferBots {
        target,
        plan,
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

    let (before, places_before) = (target.read_metrics()?, count_places(target)?);
    let mut report = run.play(target, plan, &mut bots)?;
    // The last logouts need time to reach the world, and the shards' counts to reach the metrics.
    std::thread::sleep(Duration::from_millis(500));
    let (after, places_after) = (target.read_metrics()?, count_places(target)?);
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

/// Counts the places that are taken or held in all instances of the bots' zone.
fn count_places(target: &LoadTarget) -> Result<u64, Error> {
    let (mut places, mut after) = (0, Some("0".to_owned()));
    while let Some(cursor) = after {
        let page = target.api(&format!("/v1/scenes?limit=1000&after={cursor}"), None)?;
        let scenes = page["scenes"].as_array().into_iter().flatten();
        let in_zone = scenes.filter(|scene| scene["zone"] == target.zone.0);
        places += in_zone.filter_map(|scene| scene["places"].as_u64()).sum::<u64>();
        after = page["next"].as_str().map(String::from);
    }
    Ok(places)
}

impl Workload for TransferBots<'_> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let now = run.now();
        self.audit(now, index);
        let bot = &mut self.bots[index];
        if let Some((login, _)) = bot.login.take_if(|(_, at)| now >= *at) {
            bot.waiting = Some((now, false));
            match run.connect(self.target, index, login) {
                Ok(scene) => (bot.connection, self.present) = (Some(scene), self.present + 1),
                Err(error) => run.errors.add(format_args!("bot {index} cannot connect: {error}")),
            }
        }
        match (&mut bot.connection, bot.waiting, bot.place) {
            (None, ..) if bot.login.is_none() => return,
            (Some(_), Some((since, _)), _) if now - since > ANSWER_TIMEOUT => {
                self.count_as_lost(index, "got no answer")
            }
            (Some(connection), None, _) if run.phase == RunPhase::Ending => {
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
        run.timers.set((due + TRANSFER_INTERVAL).max(now), index);
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        let Some(connection) = &mut self.bots[index].connection else { return };
        run.count_received(connection.poll());
        let unsent = connection.outgoing().len();
        let next_event = |bot: &mut TransferBot| bot.connection.as_mut()?.next_event();
        while let Some(event) = next_event(&mut self.bots[index]) {
            self.handle(run, index, event);
        }
        // Taking a placement makes the client queue a `ready`. Another poll sends it at once, and
        // may read more events.
        if self.bots[index].connection.as_ref().is_some_and(|scene| scene.outgoing().len() > unsent)
        {
            self.read(run, index);
        }
    }

    fn is_phase_done(&mut self, run: &mut Run) -> bool {
        match run.phase {
            RunPhase::Gathering => self.bots.iter().all(|bot| {
                bot.login.is_none() && (bot.connection.is_none() || bot.waiting.is_none())
            }),
            _ => self.present == 0 && self.bots.iter().all(|bot| bot.login.is_none()),
        }
    }

    /// Bots in the middle of a transfer are chosen first, since that is when a drop is hardest on
    /// the server.
    fn drop_bots(&mut self, run: &mut Run, until: Time) {
        let mut order = run.shuffled(self.bots.len());
        order.sort_by_key(|&index| self.bots[index].waiting.is_none());
        let mut instances = BTreeSet::new();
        for index in order {
            let bot = &mut self.bots[index];
            let token = bot.connection.as_ref().and_then(|scene| scene.resume_token());
            if let (Some(token), Some((.., instance, _))) = (token, bot.place)
                && instances.insert(instance)
            {
                (bot.login, bot.is_resuming) = (Some((Login::resume(token), until)), true);
                self.disconnect(index);
            }
        }
    }

    fn present(&self) -> usize {
        self.present
    }
}

impl TransferBots<'_> {
    fn handle(&mut self, run: &mut Run, index: usize, event: Event) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        match event {
            Event::Placed { scene, line, instance, load, .. } => {
                bot.place = Some((scene, line, instance, now));
                bot.view.clear();
                self.rejoins += u64::from(std::mem::take(&mut bot.is_resuming));
                if let Some(connection) = &mut bot.connection {
                    run.on_placed(index, connection.socket());
                    load.then(|| connection.ready());
                }
            }
            Event::Redirected { .. } => {
                (bot.waiting, bot.view) = (Some((now, false)), Vec::new());
                run.on_redirected(index);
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
                self.count_as_lost(index, &format!("was turned away as {reason:?}"));
            }
            _ => {}
        }
    }

    /// Checks that no player in a bot's view was placed in another instance long ago.
    fn audit(&mut self, now: Time, index: usize) {
        let bot = &self.bots[index];
        let Some((.., here, _)) = bot.place.filter(|_| bot.waiting.is_none()) else { return };
        for &(player, since) in &bot.view {
            let other = self.bots.get(player.0.wrapping_sub(self.plan.player(0).0) as usize);
            let other = other.filter(|other| other.waiting.is_none());
            if let Some((.., there, placed)) = other.and_then(|other| other.place)
                && there != here
                && now - since.max(placed) > VIEW_GRACE
            {
                self.duplicated
                    .add(format_args!("player {player} is in instances {here} and {there}"));
            }
        }
    }

    fn count_as_lost(&mut self, index: usize, how: &str) {
        self.lost.add(format_args!("bot {index} {how}"));
        self.disconnect(index);
    }

    fn disconnect(&mut self, index: usize) {
        let bot = &mut self.bots[index];
        (bot.connection, bot.place, bot.view) = (None, None, Vec::new());
        self.present -= 1;
    }
}
