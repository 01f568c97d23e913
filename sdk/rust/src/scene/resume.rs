//! Getting a dropped or redirected stream back: when to try, and when to give up.

use std::time::Duration;

use crate::Time;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long one attempt may take.
pub(super) const ATTEMPT: Duration = Duration::from_secs(5);
/// The server may take 30 s to notice the drop, and then waits for 15.
const GIVE_UP: Duration = Duration::from_secs(45);

pub(super) struct Resuming {
    since: Time,
    pub attempts: u32,
    /// `None` while an attempt is under way.
    pub next_attempt: Option<Time>,
}

impl Resuming {
    pub fn new(now: Time) -> Self {
        Self { since: now, attempts: 0, next_attempt: Some(now) }
    }

    /// An attempt has failed. False if there is no point in another.
    pub fn back_off(&mut self, now: Time, token: &[u8]) -> bool {
        let pause =
            (FIRST_PAUSE * (1 << self.attempts.saturating_sub(1).min(8))).min(LONGEST_PAUSE);
        // The token is random, so clients that dropped together do not come back together.
        let jitter = token
            .iter()
            .copied()
            .fold(self.attempts as u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte));
        self.next_attempt = Some(now + pause / 2 + pause * u32::from(jitter) / 512);
        now - self.since < GIVE_UP
    }
}
