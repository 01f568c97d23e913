//! What the receiver has asked of the sender, as Standard Webhooks advises: to wait, to slow down, or
//! to stop. The events that it holds back stay in the store.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use ureq::http::{HeaderMap, StatusCode, header};

use crate::base::sync::lock;
use crate::store::deliveries::DeliveryQueue;

/// A `Retry-After` is obeyed up to this, so that a wrong one cannot outlast the events.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// While the receiver takes nothing at all, the pause between rounds of attempts doubles up to this.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(16);

#[derive(Default)]
pub struct Throttle(Mutex<Holds>);

#[derive(Default)]
struct Holds {
    is_gone: bool,
    retry_at: Option<Instant>,
    /// Each queue has its own, so that players' events which overload the receiver delay no result.
    overloads: [Overload; 2],
}

#[derive(Default)]
struct Overload {
    until: Option<Instant>,
    /// How many pauses there have been since the receiver last took an event.
    pauses: u32,
}

impl Throttle {
    /// Whether nothing may be sent in `queue` now.
    pub fn holds(&self, queue: DeliveryQueue) -> bool {
        let (holds, now) = (lock(&self.0), Some(Instant::now()));
        holds.is_gone || now < holds.retry_at || now < holds.overloads[queue as usize].until
    }

    /// Takes note of the receiver's answer to an event of `queue`.
    pub fn handle_response(&self, queue: DeliveryQueue, status: StatusCode, headers: &HeaderMap) {
        let (mut holds, now) = (lock(&self.0), Instant::now());
        if status.is_success() {
            holds.overloads[queue as usize].pauses = 0;
        } else if status == StatusCode::GONE {
            if !std::mem::replace(&mut holds.is_gone, true) {
                tracing::error!(
                    "the webhook answered 410, so its events are kept and not sent until a reload or a restart"
                );
            }
        } else if let Some(wait) = retry_after(headers) {
            holds.retry_at = holds.retry_at.max(Some(now + wait.min(LONGEST_WAIT)));
        } else if matches!(status.as_u16(), 429 | 502 | 504) {
            let overload = &mut holds.overloads[queue as usize];
            // The answers to requests that went out together count as one.
            if overload.until <= Some(now) {
                overload.until = Some(now + pause(overload.pauses, LONGEST_SILENCE));
                overload.pauses += 1;
            }
        }
    }

    /// Sends again, whatever the receiver has asked. A reload is the operator's word that the
    /// receiver is mended.
    pub fn release(&self) {
        *lock(&self.0) = Holds::default();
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

/// Each pause is up to a quarter shorter by chance, so that events which failed together are not
/// tried again together.
pub fn pause(failures: u32, longest: Duration) -> Duration {
    Duration::from_secs(1 << failures.min(16)).min(longest).mul_f32(1.0 - fastrand::f32() / 4.0)
}
