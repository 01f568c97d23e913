//! When the keys at `ticket_jwks_url` are fetched, and the logins that wait for them.
//!
//! A ticket with an unknown `kid` may be the first that a new key has signed. It has the keys
//! fetched early, but all such tickets together can do that only once in a while.

use std::time::Duration;

use tickshard_proto::{Time, wire};

use super::pending::WaitingStream;

const REFRESH: Duration = Duration::from_secs(300);
/// The least time between two fetches after a failure, or for unknown keys.
const PAUSE: Duration = Duration::from_secs(10);
const MOST_WAITING: usize = 4096;

pub type KeylessLogin = (WaitingStream, wire::Login);

#[derive(Default)]
pub struct KeyFetches {
    /// This is `None` while a fetch is under way, and if the config has no address.
    due: Option<Time>,
    is_under_way: bool,
    /// Before this time, an unknown key causes no fetch.
    paused_until: Time,
    has_failed: bool,
    waiting: Vec<KeylessLogin>,
}

impl KeyFetches {
    pub fn new(has_address: bool) -> Self {
        Self { due: has_address.then_some(Time::ZERO), ..Self::default() }
    }

    /// Whether the last fetch failed, so that a key which is unknown here may well be good.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether a login whose key is unknown is to wait for a fetch.
    pub fn is_worth_waiting(&self, now: Time) -> bool {
        let may_fetch = self.due.is_some_and(|due| now >= due.min(self.paused_until));
        (self.is_under_way || may_fetch) && self.waiting.len() < MOST_WAITING
    }

    pub fn wait(&mut self, now: Time, login: KeylessLogin) {
        if let Some(due) = self.due.as_mut().filter(|due| **due > now) {
            (*due, self.paused_until) = (now, now + PAUSE);
        }
        self.waiting.push(login);
    }

    /// Returns true when a fetch is to begin. `handle_fetch` has to follow.
    pub fn poll(&mut self, now: Time) -> bool {
        let begins = self.due.take_if(|due| *due <= now).is_some();
        self.is_under_way |= begins;
        begins
    }

    /// Returns the logins that have waited.
    pub fn handle_fetch(&mut self, now: Time, has_failed: bool) -> Vec<KeylessLogin> {
        self.due = Some(now + if has_failed { PAUSE } else { REFRESH });
        (self.is_under_way, self.has_failed) = (false, has_failed);
        if has_failed {
            self.paused_until = now + PAUSE;
        }
        std::mem::take(&mut self.waiting)
    }
}
