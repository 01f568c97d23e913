//! A queue of logins that wait for the store to say their accounts' numbers.

use std::collections::{BTreeSet, VecDeque};

use tickshard_proto::Time;

use super::pending::PendingLogin;
use crate::base::account::Account;

/// The logins are in the order of their coming, each with the time at which it gives up.
#[derive(Default)]
pub struct Unnumbered(VecDeque<(Time, PendingLogin)>);

impl Unnumbered {
    pub fn push(&mut self, deadline: Time, login: PendingLogin) {
        self.0.push_back((deadline, login));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn oldest_accounts(&self, most: usize) -> Vec<Account> {
        self.0.iter().take(most).filter_map(|(_, login)| login.account().cloned()).collect()
    }

    /// Takes the logins that were `asked` about. They are the oldest, unless they have given up.
    pub fn take_asked(&mut self, asked: &[Account]) -> Vec<(Time, PendingLogin)> {
        let asked = BTreeSet::from_iter(asked);
        let was_asked =
            |login: &PendingLogin| login.account().is_some_and(|own| asked.contains(own));
        let count = self.0.iter().take_while(|(_, login)| was_asked(login)).count();
        self.0.drain(..count).collect()
    }

    pub fn take_overdue(&mut self, now: Time) -> impl Iterator<Item = (Time, PendingLogin)> {
        self.0.drain(..self.0.partition_point(|(deadline, _)| *deadline <= now))
    }
}
