//! What the receiver has asked of the sender, as Standard Webhooks advises: to wait, to slow down, or
//! to stop. The events that it holds back stay in the store.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use ureq::http::{HeaderMap, StatusCode, header};

use super::{LONGEST_SILENCE, pause};
use crate::store::Lane;

/// A `Retry-After` is obeyed up to this, so that a wrong one cannot outlast the events.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Throttle(Mutex<Holds>);

#[derive(Default)]
struct Holds {
    is_gone: bool,
    retry_at: Option<Instant>,
    /// Each lane has its own, so that players' events which overload the receiver delay no result.
    overloads: [Overload; 2],
}

#[derive(Default)]
struct Overload {
    until: Option<Instant>,
    /// How many pauses there have been since the receiver last took an event.
    pauses: u32,
}

impl Throttle {
    /// Whether nothing may be sent in `lane` now.
    pub fn holds(&self, lane: Lane) -> bool {
        let (holds, now) = (self.lock(), Some(Instant::now()));
        holds.is_gone || now < holds.retry_at || now < holds.overloads[lane as usize].until
    }

    /// Takes note of the receiver's answer to an event of `lane`.
    pub fn hear(&self, lane: Lane, status: StatusCode, headers: &HeaderMap) {
        let (mut holds, now) = (self.lock(), Instant::now());
        if status.is_success() {
            holds.overloads[lane as usize].pauses = 0;
        } else if status == StatusCode::GONE {
            if !std::mem::replace(&mut holds.is_gone, true) {
                tracing::error!(
                    "the webhook answered 410, so its events are kept and not sent until a reload or a restart"
                );
            }
        } else if let Some(wait) = retry_after(headers) {
            holds.retry_at = holds.retry_at.max(Some(now + wait.min(LONGEST_WAIT)));
        } else if matches!(status.as_u16(), 429 | 502 | 504) {
            let overload = &mut holds.overloads[lane as usize];
            // The answers to requests that went out together count as one.
            if overload.until <= Some(now) {
                overload.until = Some(now + pause(overload.pauses, LONGEST_SILENCE));
                overload.pauses += 1;
            }
        }
    }

    /// Sends again, whatever the receiver has asked. A reload is the operator's word that it is mended.
    pub fn release(&self) {
        *self.lock() = Holds::default();
    }

    fn lock(&self) -> MutexGuard<'_, Holds> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The header has either seconds or a date. A date is measured from the receiver's own clock, if it
/// gives that.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let wait = text(header::RETRY_AFTER)?.parse().ok().map(Duration::from_secs).or_else(|| {
        let now = date(header::DATE).unwrap_or_else(SystemTime::now);
        date(header::RETRY_AFTER)?.duration_since(now).ok()
    });
    wait.filter(|wait| !wait.is_zero())
}
