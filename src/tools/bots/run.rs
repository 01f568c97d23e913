//! The event loop that every workload runs on. A run gathers its bots, measures for a while, and
//! lets the bots end.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::Login;
use tickshard_proto::{PlayerId, Time};

use super::metrics::ServerMetrics;
use super::report::{Failures, LoadReport};
use super::target::LoadTarget;
use crate::Error;
use crate::base::error::ErrorKind;
use crate::base::timing::{TICK_HZ, Timers};
use crate::runtime::cpu_time;

/// The bots poll this often. If they woke for each packet, the cost of waking them would count as
/// the server's CPU time.
const STEP: Duration = Duration::from_millis(1);
/// How long a step may go on reading its sockets. No bot acts meanwhile.
const CATCH_UP: Duration = Duration::from_millis(200);
/// How long the bots may take to get in, and how long to play to the end.
const PHASE_TIMEOUT: Duration = Duration::from_secs(90);
/// The pause between the last bot's arrival and the measurement. The server's metrics lag, and must
/// not include the arrivals.
const WARM_UP: Duration = Duration::from_millis(400);

/// The size, length and seed of a run.
#[derive(Clone, Copy)]
pub struct LoadPlan {
    pub players: usize,
    /// So many of the players are full bots. The others are light ones, which check nearly nothing.
    pub sample: usize,
    pub duration: Duration,
    pub seed: u64,
    pub drops: Option<Drops>,
}

/// How often a bot vanishes, and for how long.
#[derive(Clone, Copy)]
pub struct Drops {
    pub every: Duration,
    pub lasting: Duration,
}

impl LoadPlan {
    /// A bot's player id. The ids of a run are consecutive, and far from those of real players and
    /// of runs with other seeds.
    pub(super) fn player(&self, bot: usize) -> PlayerId {
        PlayerId((1 << 62 | (self.seed & 0xffff_ffff) << 24) + bot as u64)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunPhase {
    Gathering,
    Measuring { since: Time },
    Ending,
}

/// A set of bots, each known by its index.
pub trait Workload {
    /// Is called when a bot's timer is due.
    fn wake(&mut self, run: &mut Run, bot: usize, due: Time);
    /// Is called when a bot's socket is readable.
    fn read(&mut self, run: &mut Run, bot: usize);
    /// Is called after each step, and returns whether the phase is done: all bots are in, or all
    /// have ended. During the measurement, true ends the measurement early.
    fn is_phase_done(&mut self, run: &mut Run) -> bool;
    /// Makes one bot of each room or scene vanish until `until`.
    fn drop_bots(&mut self, run: &mut Run, until: Time);
    /// How many bots are in a scene or a room at this moment.
    fn present(&self) -> usize;
}

pub struct Run {
    pub phase: RunPhase,
    pub timers: Timers<usize>,
    pub random: fastrand::Rng,
    pub errors: Failures,
    /// The bots that are following a redirect. Their sockets keep changing, so they are read in
    /// every step instead of through epoll.
    redirected: BTreeSet<usize>,
    bytes_down: u64,
    player_seconds: f64,
    began: Instant,
    epoll: OwnedFd,
    events: Vec<Event>,
}

impl Run {
    pub fn new(plan: LoadPlan) -> Result<Self, Error> {
        let epoll = epoll::create(CreateFlags::CLOEXEC);
        Ok(Self {
            phase: RunPhase::Gathering,
            timers: Timers::default(),
            random: fastrand::Rng::with_seed(plan.seed),
            errors: Failures::default(),
            redirected: BTreeSet::new(),
            bytes_down: 0,
            player_seconds: 0.0,
            began: Instant::now(),
            epoll: epoll.map_err(|error| Error::caused(ErrorKind::System, "epoll", error))?,
            events: Vec::with_capacity(4096),
        })
    }

    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }

    /// A random time in the run's first tick, at which a bot begins its own.
    pub fn moment_in_first_tick(&mut self) -> Time {
        Time::ZERO + Duration::from_secs(1).mul_f64(self.random.f64()) / TICK_HZ
    }

    pub fn is_measuring(&self) -> bool {
        matches!(self.phase, RunPhase::Measuring { .. })
    }

    /// Has [`Workload::read`] called for a bot whenever its socket is readable.
    pub fn watch(&self, bot: usize, socket: impl AsFd) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, socket, EventData::new_u64(bot as u64), EventFlags::IN)?)
    }

    /// Connects a bot to its scene, and watches the socket.
    pub fn connect(
        &self,
        target: &LoadTarget,
        bot: usize,
        login: Login,
    ) -> io::Result<SceneConnection> {
        let connection = target.connect(login)?;
        self.watch(bot, connection.socket()).map(|()| connection)
    }

    /// The indexes of this many bots, in a random order.
    pub fn shuffled(&mut self, bots: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..bots);
        self.random.shuffle(&mut order);
        order
    }

    pub fn unwatch(&self, socket: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.epoll, socket)?)
    }

    pub fn on_redirected(&mut self, bot: usize) {
        self.redirected.insert(bot);
    }

    /// Notes that a bot has been placed. After a redirect, this adds its new socket to epoll.
    pub fn on_placed(&mut self, bot: usize, socket: impl AsFd) {
        if self.redirected.remove(&bot)
            && let Err(error) = self.watch(bot, socket)
        {
            self.errors.add(format_args!("epoll: {error}"));
        }
    }

    /// Counts the payload bytes that a bot has received.
    pub fn count_received(&mut self, bytes: usize) {
        if self.is_measuring() {
            self.bytes_down += bytes as u64;
        }
    }

    /// Gathers the bots, measures, and lets them end. The caller adds its own figures and `errors`
    /// to the report.
    pub fn play(
        &mut self,
        target: &LoadTarget,
        plan: LoadPlan,
        bots: &mut impl Workload,
    ) -> Result<LoadReport, Error> {
        // This comes before any bot connects, so that a missing server gives one clear error.
        target.read_metrics()?;
        let style = ProgressStyle::with_template("{msg:10} {bar:40} {percent:>3}%");
        let progress = ProgressBar::new(100).with_style(style.expect("the template is valid"));

        progress.set_message("gathering");
        let share = |present: usize| present as f64 / plan.players as f64;
        self.run_phase(bots, "get in", &progress, share);
        let warmed_up = self.now() + WARM_UP;
        while self.now() < warmed_up {
            self.step(bots);
        }

        progress.set_message("measuring");
        let before = target.read_metrics()?;
        let own_cpu = cpu_time();
        let seconds = self.measure(bots, plan, &progress).as_secs_f64();
        let own_cpu = cpu_time() - own_cpu;
        // If the server has died meanwhile, the run fails but still has a report.
        let after = target.read_metrics().unwrap_or_else(|error| {
            self.errors.add(format_args!("{error}"));
            ServerMetrics::default()
        });

        self.phase = RunPhase::Ending;
        progress.set_message("ending");
        self.run_phase(bots, "end", &progress, |present| 1.0 - share(present));
        progress.finish_and_clear();

        let player_seconds = self.player_seconds.max(f64::MIN_POSITIVE);
        let cpu_seconds = (after.cpu_seconds - before.cpu_seconds).max(0.0);
        let mut report = LoadReport::default();
        report.add("players", plan.players);
        report.add_rounded("seconds", seconds);
        let bytes_per_player_s = self.bytes_down as f64 / player_seconds;
        report.add("bytes_down_per_player_s", bytes_per_player_s.round() as u64);
        report.add_rounded("bots_busy", own_cpu.as_secs_f64() / seconds);
        report.add("server.shards", before.shards);
        report.add("server.io", before.io.clone());
        report.add("server.cpu_seconds", (cpu_seconds * 1e3).round() / 1e3);
        report.add_rounded("server.cpu_us_per_player_s", cpu_seconds * 1e6 / player_seconds);
        report.add_rounded("server.rss_mib", after.rss_bytes / 1024.0 / 1024.0);
        report.add("server.tick_late_p99_ms", after.tick_late_p99_ms(&before));
        Ok(report)
    }

    /// Runs until the phase is done. `share` turns the number of present bots into the progress.
    fn run_phase(
        &mut self,
        bots: &mut impl Workload,
        aim: &str,
        progress: &ProgressBar,
        share: impl Fn(usize) -> f64,
    ) {
        let deadline = self.now() + PHASE_TIMEOUT;
        while !self.step(bots) {
            if self.now() > deadline {
                return self
                    .errors
                    .add(format_args!("not all bots could {aim} in {PHASE_TIMEOUT:?}"));
            }
            progress.set_position((share(bots.present()) * 100.0) as u64);
        }
    }

    fn measure(&mut self, bots: &mut impl Workload, plan: LoadPlan, bar: &ProgressBar) -> Duration {
        let since = self.now();
        self.phase = RunPhase::Measuring { since };
        let (mut last, mut last_drop) = (since, since);
        loop {
            let is_done = self.step(bots);
            let now = self.now();
            self.player_seconds += bots.present() as f64 * (now - last).as_secs_f64();
            last = now;
            if is_done || now - since >= plan.duration {
                return now - since;
            }
            if let Some(drops) = plan.drops.filter(|drops| now - last_drop >= drops.every) {
                last_drop += drops.every;
                bots.drop_bots(self, now + drops.lasting);
            }
            bar.set_position(((now - since).div_duration_f64(plan.duration) * 100.0) as u64);
        }
    }

    fn step(&mut self, bots: &mut impl Workload) -> bool {
        let began = self.now();
        while let Some((due, bot)) = self.timers.take_due(began) {
            bots.wake(self, bot, due);
        }
        // A socket gives one datagram a round. Bots that are short of time must catch up before they act
        // again, since each unanswered command makes their next tick dearer.
        let deadline = self.now() + CATCH_UP;
        while self.read_sockets(bots) > STEP && self.now() < deadline {}
        self.redirected.clone().into_iter().for_each(|bot| bots.read(self, bot));
        let is_done = bots.is_phase_done(self);
        std::thread::sleep(began + STEP - self.now());
        is_done
    }

    /// Lets each bot whose socket is readable read once, and returns how long that took.
    fn read_sockets(&mut self, bots: &mut impl Workload) -> Duration {
        let (began, mut events) = (self.now(), std::mem::take(&mut self.events));
        // The wait fails only when it is interrupted, and the next step then gets the events.
        epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&Timespec::default())).ok();
        for event in events.drain(..) {
            bots.read(self, event.data.u64() as usize);
        }
        self.events = events;
        self.now() - began
    }
}
