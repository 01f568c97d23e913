//! Calling rules, so that a panic or a slow call harms no more than it must and is heard of.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

/// Reads a clock that runs while rules do. It serves only to report them.
pub type Stopwatch = Arc<dyn Fn() -> Duration + Send + Sync>;

pub enum Trouble {
    Panicked(String),
    Overran(Duration),
}

thread_local! {
    /// While rules run: where they panicked, if they have and the hook is set.
    static PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `call`, which has `allowed` to do it in. What it changed is of no use after a panic.
pub fn guarded(
    stopwatch: &Stopwatch,
    allowed: Duration,
    call: impl FnOnce(),
) -> Result<(), Trouble> {
    let began = stopwatch();
    PLACE.set(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    let place = PLACE.take().unwrap_or_default();
    if let Err(payload) = outcome {
        let text: String = panic_text(&*payload).chars().take(120).collect();
        return Err(Trouble::Panicked(format!("the rules panicked{place}: {text}")));
    }
    Some(stopwatch() - began)
        .filter(|&took| took > allowed)
        .map_or(Ok(()), |took| Err(Trouble::Overran(took)))
}

/// What a panic said.
pub fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref().copied()).unwrap_or("no message")
}

/// The default hook writes to stderr, which a shard must not wait for. A panic of rules is logged instead.
pub fn keep_panics_off_stderr() {
    let default = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let noted = PLACE.with_borrow_mut(|place| {
            let (place, at) = place.as_mut().zip(info.location())?;
            *place = format!(" at {}:{}", at.file().rsplit('/').next()?, at.line());
            Some(())
        });
        noted.unwrap_or_else(|| default(info));
    }));
}
