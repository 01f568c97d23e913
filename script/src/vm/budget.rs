//! What one engine may use, and how much of it has been used.
//!
//! Steps and memory are counted alike on every host, so a replay overruns where its room did. An
//! overrun is final: a script that catches the error has failed all the same.

use std::cell::Cell;
use std::time::Duration;

use super::watchdog::Watchdog;

/// QuickJS reports its steps in lots of this size. A step is a call, a branch or a turn of a loop.
pub const STEPS_PER_REPORT: u64 = 10_000;
/// Filling or copying this many bytes counts as a step.
pub const BYTES_PER_STEP: usize = 32;
/// The blocks that QuickJS cuts into small objects have this size. The steps that make those
/// objects are counted already.
const SMALL_BLOCK: usize = 4096;
/// An engine that has overrun gets this much more in small blocks, to make the stack trace.
const TRACE_BYTES: usize = 256 * 1024;
/// A thread has 2 MiB unless it asks for another size.
const STACK_BYTES: usize = 1 << 20;

/// The budgets of each room, and of each copy of a scene, that runs a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The steps of one tick.
    pub steps: u32,
    /// What the script may keep from one call to the next. Within a call it may have twice that,
    /// since garbage counts until it is collected.
    pub memory_mib: u32,
    /// A replay gets more time and stack, since those differ from host to host.
    pub is_replay: bool,
}

impl Limits {
    /// The most steps that can be allowed.
    pub const MOST_STEPS: u32 = 100_000_000;
    /// The most memory that can be allowed.
    pub const MOST_MEMORY_MIB: u32 = 1024;

    pub(super) fn memory_bytes(self) -> usize {
        (self.memory_mib as usize) << 20
    }

    pub(super) fn stack_bytes(self) -> usize {
        if self.is_replay { STACK_BYTES * 3 / 2 } else { STACK_BYTES }
    }

    /// This is several times what the steps take, unless built-ins do most of the work.
    fn time(self) -> Duration {
        let time = Duration::from_nanos(200) * self.steps.max(1_000_000);
        if self.is_replay { time * 20 } else { time }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 1_000_000, memory_mib: 16, is_replay: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrun {
    Steps,
    Memory,
    Stack,
    Time,
}

impl Overrun {
    pub fn describe(self, limits: Limits) -> String {
        match self {
            Self::Steps => format!("the script took over {} steps in one tick", limits.steps),
            Self::Memory => format!("the script needs over {} MiB of memory", limits.memory_mib),
            Self::Stack => "the script's calls are nested too deeply".into(),
            Self::Time => format!(
                "the script took over {} ms in one tick, most of it in built-in functions",
                limits.time().as_millis()
            ),
        }
    }
}

pub struct Budget {
    pub limits: Limits,
    pub watchdog: Watchdog,
    steps: Cell<u64>,
    overrun: Cell<Option<Overrun>>,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        let (steps, overrun) = Default::default();
        Self { limits, watchdog: Watchdog::new(limits.time()), steps, overrun }
    }

    /// Starts another tick's steps and time.
    pub fn refill(&self) {
        self.overrun.set(self.overrun());
        self.steps.set(0);
        self.watchdog.refill();
    }

    /// Lets an engine go on after an overrun, if that has only interrupted it.
    pub fn pardon(&self) -> bool {
        let is_whole = !self.watchdog.has_jumped();
        if is_whole {
            self.refill();
            self.overrun.set(None);
        }
        is_whole
    }

    pub fn spend(&self, steps: u64) {
        self.steps.set(self.steps.get() + steps);
        if self.steps.get() > self.limits.steps.into() {
            self.fail(Overrun::Steps);
        }
    }

    /// Only the first overrun counts.
    pub fn fail(&self, overrun: Overrun) {
        self.overrun.set(self.overrun.get().or(Some(overrun)));
    }

    pub fn overrun(&self) -> Option<Overrun> {
        self.overrun.get().or(self.watchdog.is_spent().then_some(Overrun::Time))
    }

    /// Whether a heap that has `used` so many bytes may have `growth` more.
    pub fn allows(&self, used: usize, growth: usize) -> bool {
        let most = 2 * self.limits.memory_bytes();
        if growth > most.saturating_sub(used) {
            self.fail(Overrun::Memory);
        } else if growth > SMALL_BLOCK {
            self.spend((growth / BYTES_PER_STEP) as u64);
        }
        self.overrun().is_none() || growth <= 4 * SMALL_BLOCK && used < most + TRACE_BYTES
    }
}
