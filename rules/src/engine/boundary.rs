//! The one way into a studio's code, for arenas and for scenes.
//!
//! A call that fails harms only its own room or scene, and gives no answer, so that it cannot grant
//! what was asked. Rules that have failed are never called again, because their state is unknown.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use crate::registry::Factory;

/// Reads a clock that runs while rules do. No result depends on it, so replays stay exact.
pub type Stopwatch = Arc<dyn Fn() -> Duration + Send + Sync>;

/// What one call into rules may use. Rust cannot be interrupted, so a call that takes longer still
/// runs to its end and counts, and is reported as an overrun.
pub struct Budget {
    stopwatch: Stopwatch,
    time: Duration,
}

impl Budget {
    /// Each call may take so much `time` on the `stopwatch`.
    pub fn new(stopwatch: Stopwatch, time: Duration) -> Self {
        Self { stopwatch, time }
    }

    /// No call ever overruns. This suits a replay, for which nobody is waiting.
    pub fn unlimited() -> Self {
        Self::new(Arc::new(|| Duration::ZERO), Duration::MAX)
    }
}

/// Why a call into rules gave no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The rules panicked.
    Panicked {
        /// The file and line, which are known after [`keep_panics_off_stderr`].
        location: Option<String>,
        /// The start of the panic's message.
        message: String,
    },
    /// The rules gave up with this error, as an interpreter does when its script throws.
    Error(String),
}

impl Failure {
    /// Ends the present call into rules at once, which then returns this failure.
    pub fn raise(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked { location: None, message } => {
                write!(f, "the rules panicked: {message}")
            }
            Self::Panicked { location: Some(location), message } => {
                write!(f, "the rules panicked at {location}: {message}")
            }
            Self::Error(error) => write!(f, "the rules failed: {error}"),
        }
    }
}

impl std::error::Error for Failure {}

enum State<M: ?Sized, R: ?Sized> {
    /// The first call will make the rules with this.
    Unmade(Arc<M>),
    Running(Box<R>),
    Failed(Failure),
}

/// The rules `R` of one room or one copy of a scene, which `M` makes.
pub(super) struct Boundary<M: ?Sized, R: ?Sized> {
    budget: Budget,
    state: State<M, R>,
    overrun: Option<Duration>,
}

impl<M: ?Sized, R: ?Sized> Boundary<M, R> {
    /// Every call fails until there is a [factory](Self::set_factory).
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            state: State::Failed(Failure::Error("there are none".into())),
            overrun: None,
        }
    }

    pub fn set_factory(&mut self, factory: &Factory<M>) {
        self.end(State::Unmade(factory.make.clone()));
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.state, State::Failed(_))
    }

    /// Calls the rules with the arena or scene that they act on. If the call fails, it may have
    /// left that half changed, and every later call returns the same failure.
    pub fn call<C, T>(
        &mut self,
        context: &mut C,
        call: impl FnOnce(&mut R, &mut C) -> T,
    ) -> Result<T, Failure>
    where
        M: Fn(&mut C) -> Box<R>,
    {
        let began = (self.budget.stopwatch)();
        if let State::Unmade(make) = &self.state {
            let made = catch(|| make(context));
            self.state = made.map_or_else(State::Failed, State::Running);
        }
        let outcome = match &mut self.state {
            State::Running(rules) => catch(|| call(rules, context)),
            State::Failed(failure) => Err(failure.clone()),
            State::Unmade(_) => unreachable!("the rules have just been made"),
        };
        let answer = outcome.inspect_err(|failure| self.end(State::Failed(failure.clone())))?;
        let took = (self.budget.stopwatch)() - began;
        self.overrun = (took > self.budget.time).then_some(took);
        Ok(answer)
    }

    /// How long the last call took, if that was over the budget.
    pub fn take_overrun(&mut self) -> Option<Duration> {
        self.overrun.take()
    }

    /// Dropping the rules runs the studio's code too, so a panic there has to be caught as well.
    fn end(&mut self, next: State<M, R>) {
        let last = std::mem::replace(&mut self.state, next);
        catch(|| drop(last)).ok();
    }
}

impl<M: ?Sized, R: ?Sized> Drop for Boundary<M, R> {
    fn drop(&mut self) {
        self.end(State::Failed(Failure::Error(String::new())));
    }
}

/// A failure keeps so many characters of a panic's message, since clients are sent it.
const MESSAGE_CHARS: usize = 120;

thread_local! {
    /// This is `Some` while rules run on the thread. The panic hook then notes the location in it.
    static PANIC_LOCATION: RefCell<Option<Option<String>>> = const { RefCell::new(None) };
}

fn catch<T>(call: impl FnOnce() -> T) -> Result<T, Failure> {
    PANIC_LOCATION.set(Some(None));
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    let location = PANIC_LOCATION.take().flatten();
    outcome.map_err(|payload| match payload.downcast() {
        Ok(raised) => *raised,
        Err(payload) => {
            let message = panic_text(&*payload).chars().take(MESSAGE_CHARS).collect();
            Failure::Panicked { location, message }
        }
    })
}

/// The message of a panic.
pub fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref().copied()).unwrap_or("no message")
}

/// Sets the process's panic hook, so that a panic in rules goes only into its [`Failure`]. The
/// default hook writes to stderr, which a shard must not wait for. Other panics still go there.
pub fn keep_panics_off_stderr() {
    let default = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let noted = PANIC_LOCATION.with_borrow_mut(|location| {
            let (location, at) = location.as_mut().zip(info.location())?;
            *location = Some(format!("{}:{}", at.file().rsplit('/').next()?, at.line()));
            Some(())
        });
        noted.unwrap_or_else(|| default(info));
    }));
}
