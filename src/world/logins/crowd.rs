//! The logins that wait while the shards measure those who came before them.

use std::collections::BTreeMap;
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::Time;

use super::pending::PendingLogin;
use crate::base::stats::CROWD_WAIT;
use crate::messages::Identity;

const MOST_WAITING: usize = 16_384;
/// All shards report at one moment, and the logins are tried this long after the first has.
const AFTER_REPORT: Duration = Duration::from_millis(20);
/// They are tried this often even if no shard reports.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Crowd {
    /// These are by their number, which is in the order of arrival.
    logins: BTreeMap<u64, PendingLogin>,
    /// A player has only one login here.
    numbers: AHashMap<Identity, u64>,
    last_number: u64,
    next_try: Option<Time>,
}

impl Crowd {
    pub fn is_empty(&self) -> bool {
        self.logins.is_empty()
    }

    /// When the logins are next to be tried.
    pub fn due(&self) -> Option<Time> {
        self.next_try
    }

    /// Gives the login back if it has waited too long, or if too many wait.
    pub fn wait(&mut self, now: Time, mut login: PendingLogin) -> Option<PendingLogin> {
        let has_time = now < *login.waits_until.get_or_insert(now + CROWD_WAIT);
        if !has_time || self.logins.len() >= MOST_WAITING {
            return Some(login);
        }
        self.last_number += 1;
        self.numbers.insert(login.identity(), self.last_number);
        self.logins.insert(self.last_number, login);
        self.next_try.get_or_insert(now + LONGEST_PAUSE);
        None
    }

    pub fn remove(&mut self, player: Identity) -> Option<PendingLogin> {
        self.logins.remove(&self.numbers.remove(&player)?)
    }

    /// A shard has reported its load, and may have a new portion.
    pub fn handle_report(&mut self, now: Time) {
        self.next_try = self.next_try.map(|due| due.min(now + AFTER_REPORT));
    }

    /// Returns all logins if they are to be tried again.
    pub fn take_due(&mut self, now: Time) -> Vec<PendingLogin> {
        if self.next_try.take_if(|due| *due <= now).is_none() {
            return Vec::new();
        }
        self.numbers.clear();
        std::mem::take(&mut self.logins).into_values().collect()
    }
}
