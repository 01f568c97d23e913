//! What every workload shares: the loop that drives its bots, the measured time, and the server's figures.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};

use tickshard_proto::Time;

use super::report::{Failures, Report};
use super::target::{Reading, Target};
use super::{Drops, Plan};
use crate::Error;
use crate::base::timing::Timers;
use crate::runtime::cpu_time;

/// Bots wake this often. Waking for each packet would charge the server for waking them.
const STEP: Duration = Duration::from_millis(1);
/// How long bots may take to get in, and to play to the end.
const PATIENCE: Duration = Duration::from_secs(90);
/// Between the last bot's arrival and the measured time, so that the server's counts are past it too.
const SETTLE: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Period {
    Gathering,
    Measuring { since: Time },
    Ending,
}

/// A set of bots, each known by its index.
pub trait Workload {
    /// A bot's timer is due.
    fn wake(&mut self, run: &mut Run, bot: usize, due: Time);
    /// A bot's socket is readable.
    fn read(&mut self, run: &mut Run, bot: usize);
    /// Called after each step. Whether the period's aim is reached: all are in, or all have ended.
    /// While measuring, true ends the measured time early.
    fn is_through(&mut self, run: &mut Run) -> bool;
    /// Makes one bot of each room or scene vanish until `back`.
    fn drop_bots(&mut self, run: &mut Run, back: Time);
    /// The bots that are in at this moment.
    fn present(&self) -> usize;
}

pub struct Run {
    pub period: Period,
    pub timers: Timers<usize>,
    pub random: fastrand::Rng,
    pub errors: Failures,
    /// The bots on their way to another host. Their sockets change, so they are read in every step.
    redirected: BTreeSet<usize>,
    bytes_down: u64,
    player_seconds: f64,
    began: Instant,
    epoll: OwnedFd,
    events: Vec<Event>,
}

impl Run {
    pub fn new(plan: Plan) -> Result<Self, Error> {
        Ok(Self {
            period: Period::Gathering,
            timers: Timers::default(),
            random: fastrand::Rng::with_seed(plan.seed),
            errors: Failures::default(),
            redirected: BTreeSet::new(),
            bytes_down: 0,
            player_seconds: 0.0,
            began: Instant::now(),
            epoll: epoll::create(CreateFlags::CLOEXEC).map_err(|it| Error::system("epoll", it))?,
            events: Vec::with_capacity(4096),
        })
    }

    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }

    pub fn is_measuring(&self) -> bool {
        matches!(self.period, Period::Measuring { .. })
    }

    /// Has [`Workload::read`] called for a bot whenever its socket is readable.
    pub fn watch(&self, bot: usize, socket: impl AsFd) -> std::io::Result<()> {
        Ok(epoll::add(&self.epoll, socket, EventData::new_u64(bot as u64), EventFlags::IN)?)
    }

    pub fn unwatch(&self, socket: impl AsFd) -> std::io::Result<()> {
        Ok(epoll::delete(&self.epoll, socket)?)
    }

    pub fn redirected(&mut self, bot: usize) {
        self.redirected.insert(bot);
    }

    /// A bot has been placed, perhaps over a new socket.
    pub fn placed(&mut self, bot: usize, socket: impl AsFd) {
        if self.redirected.remove(&bot)
            && let Err(error) = self.watch(bot, socket)
        {
            self.errors.add(format_args!("epoll: {error}"));
        }
    }

    /// Counts payload that a bot received.
    pub fn received(&mut self, bytes: usize) {
        if self.is_measuring() {
            self.bytes_down += bytes as u64;
        }
    }

    /// Gathers the bots, measures, and lets them end. The report lacks only `errors`.
    pub fn play(
        &mut self,
        target: &Target,
        plan: Plan,
        bots: &mut impl Workload,
    ) -> Result<Report, Error> {
        // Before any bot sets out, so that a server that is not there is one clear error.
        target.read_metrics()?;
        let style = ProgressStyle::with_template("{msg:10} {bar:40} {percent:>3}%");
        let progress = ProgressBar::new(100).with_style(style.expect("the template is valid"));

        progress.set_message("gathering");
        self.drive(bots, "get in", &progress, |bots| bots.present() as f64 / plan.players as f64);
        let settled = self.now() + SETTLE;
        while self.now() < settled {
            self.step(bots);
        }

        progress.set_message("measuring");
        let before = target.read_metrics()?;
        let own_cpu = cpu_time();
        let seconds = self.measure(bots, plan, &progress).as_secs_f64();
        let own_cpu = cpu_time() - own_cpu;
        // A server that has died is a failed run, not a wrong call.
        let after = target.read_metrics().unwrap_or_else(|error| {
            self.errors.add(format_args!("{error}"));
            Reading::default()
        });

        self.period = Period::Ending;
        progress.set_message("ending");
        self.drive(bots, "end", &progress, |bots| {
            1.0 - bots.present() as f64 / plan.players as f64
        });
        progress.finish_and_clear();

        let player_seconds = self.player_seconds.max(f64::MIN_POSITIVE);
        let cpu_seconds = (after.cpu_seconds - before.cpu_seconds).max(0.0);
        let mut report = Report::default();
        report.add("players", plan.players);
        report.add_rounded("seconds", seconds);
        report.add(
            "bytes_down_per_player_s",
            (self.bytes_down as f64 / player_seconds).round() as u64,
        );
        report.add_rounded("bots_busy", own_cpu.as_secs_f64() / seconds);
        report.add("server.shards", before.shards);
        report.add("server.io", before.io.clone());
        report.add("server.cpu_seconds", (cpu_seconds * 1e3).round() / 1e3);
        report.add_rounded("server.cpu_us_per_player_s", cpu_seconds * 1e6 / player_seconds);
        report.add_rounded("server.rss_mib", after.rss_bytes / 1024.0 / 1024.0);
        report.add("server.tick_late_p99_ms", late_p99_ms(&before, &after));
        Ok(report)
    }

    fn drive<W: Workload>(
        &mut self,
        bots: &mut W,
        aim: &str,
        progress: &ProgressBar,
        share: impl Fn(&W) -> f64,
    ) {
        let deadline = self.now() + PATIENCE;
        while !self.step(bots) {
            if self.now() > deadline {
                return self.errors.add(format_args!("not all bots could {aim} in {PATIENCE:?}"));
            }
            progress.set_position((share(bots) * 100.0) as u64);
        }
    }

    fn measure(
        &mut self,
        bots: &mut impl Workload,
        plan: Plan,
        progress: &ProgressBar,
    ) -> Duration {
        let since = self.now();
        self.period = Period::Measuring { since };
        let (mut last, mut last_drop) = (since, since);
        loop {
            let through = self.step(bots);
            let now = self.now();
            self.player_seconds += bots.present() as f64 * (now - last).as_secs_f64();
            last = now;
            if through || now - since >= plan.duration {
                return now - since;
            }
            if let Some(Drops { every, lasting }) =
                plan.drops.filter(|it| now - last_drop >= it.every)
            {
                last_drop += every;
                bots.drop_bots(self, now + lasting);
            }
            progress.set_position(((now - since).div_duration_f64(plan.duration) * 100.0) as u64);
        }
    }

    fn step(&mut self, bots: &mut impl Workload) -> bool {
        let began = self.now();
        while let Some((due, bot)) = self.timers.take_due(began) {
            bots.wake(self, bot, due);
        }
        let mut events = std::mem::take(&mut self.events);
        // It fails only when interrupted, and then the next step makes up for it.
        epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&Timespec::default())).ok();
        for event in events.drain(..) {
            bots.read(self, event.data.u64() as usize);
        }
        self.events = events;
        self.redirected.clone().into_iter().for_each(|bot| bots.read(self, bot));
        let through = bots.is_through(self);
        std::thread::sleep(began + STEP - self.now());
        through
    }
}

/// The upper edge of the bucket that holds the 99th percentile, so never too low. `None` if nothing ticked.
fn late_p99_ms(before: &Reading, after: &Reading) -> Option<f64> {
    let between = |edge: &u64| after.late_ticks[edge] - before.late_ticks.get(edge).unwrap_or(&0.0);
    let all = Some(between(after.late_ticks.keys().last()?)).filter(|&all| all > 0.0)?;
    let edge = after.late_ticks.keys().find(|edge| between(edge) >= 0.99 * all)?;
    Some(*edge as f64 / 1000.0)
}
