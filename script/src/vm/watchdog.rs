//! Stops a script that is stuck in one of QuickJS's built-in functions or operators.
//!
//! QuickJS counts a script's calls and branches, but not the work within one search of a long string
//! or one product of huge integers. So each thread that runs scripts gets a signal for every few
//! milliseconds of CPU that it uses. If too many of those fall into one budget, the handler jumps
//! out of QuickJS, and the engine is abandoned. That leaks nothing, since all its memory is in its
//! own [`Heap`](super::heap::Heap). Time in which the thread did not run counts against no script.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, compiler_fence};
use std::time::Duration;

const SIGNAL: c_int = libc::SIGVTALRM;
/// This is no shorter than any kernel's own tick, so that no two signals merge.
const PERIOD: Duration = Duration::from_millis(10);

unsafe extern "C" {
    fn tickshard_run_with_landing(
        run: extern "C" fn(*mut c_void),
        data: *mut c_void,
        landing: *mut *mut c_void,
    ) -> c_int;
    fn tickshard_jump(landing: *mut c_void) -> !;
}

thread_local! {
    /// The watchdog of the engine that runs on this thread now.
    static WATCHING: Cell<*const Watchdog> = const { Cell::new(ptr::null()) };
    static TIMER: Option<CpuTimer> = CpuTimer::start();
}

/// One engine's use of the CPU. The atomics are shared only with this thread's signal handler.
pub struct Watchdog {
    signals: AtomicU32,
    allowed: u32,
    /// This is null unless only QuickJS's frames are above it, which is when a jump is safe.
    landing: AtomicPtr<c_void>,
    has_jumped: AtomicBool,
}

impl Watchdog {
    pub fn new(budget: Duration) -> Self {
        let (signals, landing, has_jumped) = Default::default();
        Self { signals, allowed: budget.div_duration_f64(PERIOD) as u32, landing, has_jumped }
    }

    pub fn refill(&self) {
        self.signals.store(0, Relaxed);
    }

    pub fn is_spent(&self) -> bool {
        self.signals.load(Relaxed) > self.allowed
    }

    /// After a jump the engine may be in any state, and nothing may call into it again.
    pub fn has_jumped(&self) -> bool {
        self.has_jumped.load(Relaxed)
    }

    /// Counts the CPU that `work` takes. Returns `None` if the system gives this thread no timer.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        struct Restore(*const Watchdog);

        impl Drop for Restore {
            fn drop(&mut self) {
                WATCHING.set(self.0);
            }
        }

        TIMER.with(Option::is_some).then(|| {
            let _restore = Restore(WATCHING.replace(self));
            work()
        })
    }

    /// Makes a call into QuickJS that may run a script's code. Returns `None` if that was jumped
    /// out of. The call is `Copy`, and so has nothing for a jump to leave undropped.
    pub fn guard<T: Copy, F: FnOnce() -> T + Copy>(&self, call: F) -> Option<T> {
        extern "C" fn run<T, F: FnOnce() -> T + Copy>(data: *mut c_void) {
            // SAFETY: this is the pair below, which outlives the call.
            let (call, returned) = unsafe { &mut *data.cast::<(F, Option<T>)>() };
            *returned = Some(call());
        }

        if self.has_jumped() {
            return None;
        }
        let mut pair = (call, None);
        // SAFETY: `run` takes the type of `pair`, and the landing is valid for the whole call.
        let has_returned = unsafe {
            tickshard_run_with_landing(run::<T, F>, (&raw mut pair).cast(), self.landing.as_ptr())
        };
        pair.1.filter(|_| has_returned != 0)
    }

    /// Runs our own code for QuickJS, where no jump can tear it. If a guard within that code has
    /// been jumped to, this does not return to QuickJS either.
    pub fn shield<T: Copy>(&self, work: impl FnOnce() -> T) -> T {
        let landing = self.landing.load(Relaxed);
        self.landing.store(ptr::null_mut(), Relaxed);
        compiler_fence(SeqCst);
        let returned = work();
        compiler_fence(SeqCst);
        self.landing.store(landing, Relaxed);
        if self.has_jumped() {
            self.jump();
        }
        returned
    }

    fn jump(&self) {
        let landing = self.landing.load(Relaxed);
        if !landing.is_null() {
            self.has_jumped.store(true, Relaxed);
            // SAFETY: the landing's guard is still running, and no frame above it has a destructor
            // or holds a lock: they are QuickJS's, which allocates only behind the shield.
            unsafe { tickshard_jump(landing) }
        }
    }
}

extern "C" fn handle_signal(_: c_int) {
    // SAFETY: `watch` keeps the watchdog alive for as long as it is named here.
    let Some(watchdog) = (unsafe { WATCHING.get().as_ref() }) else { return };
    // The script has one more period in which to stop by itself, which gives a stack trace.
    if watchdog.signals.fetch_add(1, Relaxed) > watchdog.allowed {
        watchdog.jump();
    }
}

/// Sends this thread the signal whenever it has used another `PERIOD` of CPU.
struct CpuTimer(libc::timer_t);

impl CpuTimer {
    fn start() -> Option<Self> {
        static HANDLER: Once = Once::new();
        // SAFETY: these are plain system calls on zeroed C structs. The handler touches only
        // atomics, and `SA_NODEFER` leaves no mask for its jump to restore.
        unsafe {
            HANDLER.call_once(|| {
                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = handle_signal as extern "C" fn(c_int) as usize;
                action.sa_flags = libc::SA_RESTART | libc::SA_NODEFER;
                libc::sigaction(SIGNAL, &action, ptr::null_mut());
            });
            // The program that has started this one may have blocked the signal.
            let mut only_ours: libc::sigset_t = std::mem::zeroed();
            libc::sigaddset(&mut only_ours, SIGNAL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &only_ours, ptr::null_mut());

            let (mut event, mut id): (libc::sigevent, libc::timer_t) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = libc::gettid();
            let created = libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut id);
            let timer = (created == 0).then(|| Self(id))?;
            let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD.subsec_nanos().into() };
            let times = libc::itimerspec { it_interval: period, it_value: period };
            (libc::timer_settime(id, 0, &times, ptr::null_mut()) == 0).then_some(timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and is deleted once.
        unsafe { libc::timer_delete(self.0) };
    }
}
