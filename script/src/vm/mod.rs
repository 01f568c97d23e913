//! The sandbox: one QuickJS engine for each room, behind a safe interface that passes only [`Data`].
//!
//! This goes straight to rquickjs's bindings. Its safe layer needs a lock to move between threads,
//! and could not be abandoned in the middle of a call, as the [watchdog] has to.

#![allow(unsafe_code)]

mod budget;
mod callbacks;
mod engine;
mod heap;
mod math;
mod value;
mod watchdog;

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use budget::{BYTES_PER_STEP, Limits};

use crate::data::{Args, Data, Reply};
use crate::program::{Program, RUNTIME};
use engine::Engine;
use value::{Stop, Value};

/// A failure keeps so many characters of its message, and as many of its stack trace.
const MESSAGE_CHARS: usize = 480;

/// Answers the calls that a script makes of the server, by their names.
pub type Host<'a> = dyn FnMut(&str, &mut Args) -> Reply + 'a;

/// An engine that runs one program. An error from it is the text of the script's failure.
pub struct Vm {
    engine: Box<Engine>,
    /// The thread that is inside the engine, or 0.
    user: AtomicUsize,
}

// SAFETY: QuickJS keeps nothing by thread, and `claim` lets only one thread in at a time.
unsafe impl Send for Vm {}
// SAFETY: as above.
unsafe impl Sync for Vm {}

impl Vm {
    /// Starts an engine, and runs the program's modules in it.
    pub fn start(
        program: &Arc<Program>,
        limits: Limits,
        host: &mut Host<'_>,
    ) -> Result<Self, String> {
        let vm = Self { engine: Engine::new(Some(program.clone()), limits), user: 0.into() };
        vm.run("its first lines", host, |engine| {
            engine.start_runtime(RUNTIME)?;
            engine.evaluate(program.main())
        })?;
        vm.refill();
        Ok(vm)
    }

    /// Calls one of the `entries` of `host.ts`. The host may call this again, as a trial does for a test.
    pub fn call(&self, entry: &str, arguments: &[Data], host: &mut Host<'_>) -> Reply {
        self.run(entry, host, |engine| {
            let arguments = arguments.iter().map(|argument| Value::of(engine, argument));
            engine.enter(entry, arguments)?.to_data()
        })
    }

    /// Gives the script the steps and the time of another tick.
    pub fn refill(&self) {
        self.claim(|engine, _| engine.budget.refill());
    }

    /// Lets the script go on after a failed call that has changed nothing. Returns false if it cannot.
    pub fn pardon(&self) -> bool {
        self.claim(|engine, _| {
            engine.trace.take();
            engine.budget.pardon()
        })
    }

    pub fn memory_bytes(&self) -> usize {
        self.claim(|engine, _| engine.heap.used())
    }

    fn run<T>(
        &self,
        what: &str,
        host: &mut Host<'_>,
        work: impl FnOnce(&Engine) -> Result<T, Stop>,
    ) -> Result<T, String> {
        self.claim(|engine, is_outermost| {
            let whole = || {
                if !engine.may_go_on() {
                    return Err(Stop::Thrown);
                } else if is_outermost {
                    engine.reset_stack();
                }
                let returned = work(engine)?;
                engine.settle_promises()?;
                engine.check_memory();
                if engine.may_go_on() { Ok(returned) } else { Err(Stop::Thrown) }
            };
            let described = || whole().map_err(|stop| describe(engine, what, stop));
            let no_timer = || Err("the system has no timer left to watch the script with".into());
            engine.with_host(host, || {
                engine.budget.watchdog.watch(described).unwrap_or_else(no_timer)
            })
        })
    }

    /// Lends the engine, and says whether this thread was outside it. Nothing waits here: a room
    /// has one thread at a time, so finding another inside is a bug.
    fn claim<T>(&self, work: impl FnOnce(&Engine, bool) -> T) -> T {
        struct Release<'a>(&'a AtomicUsize, usize);

        impl Drop for Release<'_> {
            fn drop(&mut self) {
                self.0.store(self.1, Ordering::Release);
            }
        }

        thread_local!(static MARK: u8 = const { 0 });
        let thread = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        let claimed = self.user.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed);
        let before = claimed.unwrap_or_else(|user| user);
        assert!(before == 0 || before == thread, "two threads have called one script");
        let _release = Release(&self.user, before);
        work(&self.engine, before == 0)
    }
}

/// Says why the script has failed in `what`, and below that where it was.
fn describe(engine: &Engine, what: &str, stop: Stop) -> String {
    let thrown = engine.take_exception();
    let (message, trace): (String, String) = match stop {
        Stop::Unfit(problem) => (problem, String::new()),
        Stop::Thrown => {
            let read = engine.may_go_on().then(|| engine.enter("readError", [thrown])?.to_data());
            let read = read.and_then(|read| read.ok()?.parse().ok());
            let overrun =
                engine.budget.overrun().map(|overrun| overrun.describe(engine.budget.limits));
            match engine.panic.borrow().clone().or(overrun) {
                Some(why) => (why, engine.trace.borrow().clone().unwrap_or_default()),
                None => {
                    read.unwrap_or(("the script threw something unreadable".into(), String::new()))
                }
            }
        }
    };
    let trace = if trace.is_empty() { format!("    in {what}") } else { trace };
    let [message, trace] =
        [message, trace].map(|text| String::from_iter(text.chars().take(MESSAGE_CHARS)));
    format!("{message}\n{trace}")
}

/// Compiles modules to bytecode.
pub struct Compiler(Box<Engine>);

impl Compiler {
    pub fn new() -> Self {
        let (steps, memory_mib) = (Limits::MOST_STEPS, Limits::MOST_MEMORY_MIB);
        Self(Engine::new(None, Limits { steps, memory_mib, is_replay: false }))
    }

    /// An error has its message, and its line and column, which count from 1.
    pub fn compile(&self, name: &str, code: &str) -> Result<Vec<u8>, (String, [u32; 2])> {
        let [Ok(name), Ok(code)] = [name, code].map(CString::new) else {
            return Err(("the file has a zero byte".into(), [1, 1]));
        };
        self.0.reset_stack();
        self.0.compile(&name, &code).map_err(|_| {
            let read = |error: Value<'_>| Ok((error.string()?, error.get("stack")?.string()?));
            let (message, stack) = self.0.take_exception().and_then(read).unwrap_or_default();
            // The stack begins "at NAME:LINE:COLUMN".
            let mut place = stack.lines().next().unwrap_or_default().rsplit(':');
            let [column, line] =
                [(); 2].map(|()| place.next()?.parse().ok()).map(|at| at.unwrap_or(1));
            (message, [line, column])
        })
    }
}
