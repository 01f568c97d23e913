//! The logins that wait while the store looks up their players' numbers, where those players last
//! were and, in a cluster, which hosts have their zones.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{PlayerId, Time};

use super::pending::PendingLogin;
use super::unnumbered::Unnumbered;
use crate::base::account::{Account, Numbers};
use crate::base::store_error::StoreError;
use crate::base::timing::Timers;
use crate::messages::Identity;
use crate::world::bars::Bars;
use crate::world::directory::Sessions;
use crate::world::journal::{Lookup, ZoneHost};
use crate::world::membership::Membership;
use crate::world::rooms::Seats;

/// A login is refused after this long, since placing its player anywhere would lose its position.
const PATIENCE: Duration = Duration::from_secs(4);
/// The most players of each kind in one lookup.
const MOST_ASKED: usize = 1024;
const NO_STORE: &str = "the store does not answer; try again shortly";

/// What is to become of a login that has waited.
pub enum Resolved {
    /// Its player has a number now, and is still to be looked up.
    Numbered(PendingLogin),
    /// This host sees to it.
    Here(PendingLogin),
    /// The host at this address has its zone.
    Elsewhere(PendingLogin, String),
    /// The store has not answered, or no host has its zone.
    Failed(PendingLogin, Refusal),
}

#[derive(Default)]
pub struct Lookups {
    /// The logins whose accounts are to be looked up, and those whose accounts have proved new.
    unnumbered: Unnumbered,
    unregistered: Unnumbered,
    is_registering: bool,
    /// Each player's logins in the order in which they came, and when the first one gives up.
    waiting: BTreeMap<Identity, (Time, Vec<PendingLogin>)>,
    timeouts: Timers<Identity>,
    /// The waiting players that the store has yet to be asked about.
    unasked: BTreeSet<Identity>,
    /// The players whose seats and bars are to be read again.
    changed: BTreeSet<Identity>,
    has_failed: bool,
    is_under_way: bool,
}

impl Lookups {
    pub fn wait(&mut self, now: Time, login: PendingLogin) {
        let identity = login.identity();
        let (_, logins) = self.waiting.entry(identity).or_insert_with(|| {
            self.timeouts.set(now + PATIENCE, identity);
            self.unasked.insert(identity);
            (now + PATIENCE, Vec::new())
        });
        logins.push(login);
    }

    pub fn wait_for_number(&mut self, now: Time, login: PendingLogin) {
        self.unnumbered.push(now + PATIENCE, login);
    }

    /// Has these players' seats and bars read again.
    pub fn refresh(&mut self, players: impl IntoIterator<Item = Identity>) {
        self.changed.extend(players);
    }

    /// The same for those of `changed` who matter to this host, or with `None`, for all who do.
    pub fn refresh_known(
        &mut self,
        changed: Option<Vec<Identity>>,
        sessions: &Sessions,
        seats: &Seats,
        bars: &Bars,
    ) {
        let Some(changed) = changed else {
            self.changed.extend(sessions.iter().map(|(player, _)| player).chain(bars.players()));
            self.changed.extend(seats.holders_here().chain(seats.holders_elsewhere()));
            return self.changed.extend(self.waiting.keys());
        };
        self.changed.extend(changed.into_iter().filter(|&player| {
            sessions.contains(player)
                || self.waiting.contains_key(&player)
                || seats.has_any(player)
                || bars.until(player).is_some()
        }));
    }

    /// Asks again about every waiting login, since its zone may have a host by now.
    pub fn retry(&mut self) {
        self.unasked.extend(self.waiting.keys());
        self.has_failed = false;
    }

    pub fn has_waiting_logins(&self) -> bool {
        !(self.waiting.is_empty() && self.unnumbered.is_empty() && self.unregistered.is_empty())
    }

    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    /// The next lookup. One is under way at a time, until `resolve` or `fail` is called for it.
    pub fn poll(&mut self, membership: &Membership) -> Option<Lookup> {
        let has_logins = !self.unasked.is_empty() || !self.unnumbered.is_empty();
        let has_work = has_logins || !self.changed.is_empty() && !self.has_failed;
        if self.is_under_way || membership.has_lost_lease() || !has_work {
            return None;
        }
        self.is_under_way = true;
        let [logins, changed] = [&mut self.unasked, &mut self.changed]
            .map(|set| Vec::from_iter(std::iter::from_fn(|| set.pop_first()).take(MOST_ASKED)));
        let zones =
            logins.iter().map(|login| login.zone).filter(|&zone| !membership.has_zone(zone));
        let accounts = self.unnumbered.oldest_accounts(MOST_ASKED);
        Some(Lookup { zones: zones.collect(), logins, changed, accounts })
    }

    /// The next accounts to be given numbers. One such write is under way at a time, until
    /// `take_registered` is called for it. It is apart from the lookups, so it holds none of them up.
    pub fn poll_registration(&mut self) -> Option<Vec<Account>> {
        if self.is_registering || self.unregistered.is_empty() {
            return None;
        }
        self.is_registering = true;
        Some(self.unregistered.oldest_accounts(MOST_ASKED))
    }

    /// Takes the logins whose accounts a lookup has found. The others that it asked about are new.
    pub fn take_numbered(&mut self, asked: &Lookup, numbers: &Numbers) -> Vec<Resolved> {
        let mut resolved = Vec::new();
        for (deadline, login) in self.unnumbered.take_asked(&asked.accounts) {
            match number_of(&login, numbers) {
                Some(number) => resolved.push(numbered(login, number)),
                None => self.unregistered.push(deadline, login),
            }
        }
        resolved
    }

    /// Takes the logins whose accounts were to be given numbers. Those that have none fail.
    pub fn take_registered(&mut self, asked: &[Account], numbers: &Numbers) -> Vec<Resolved> {
        self.is_registering = false;
        let resolve = |(_, login)| match number_of(&login, numbers) {
            Some(number) => numbered(login, number),
            None => unanswered(login),
        };
        self.unregistered.take_asked(asked).into_iter().map(resolve).collect()
    }

    /// Takes an answered lookup. `host_of` gives the host of a player's zone, or `None` if this
    /// host sees to the player. A login whose zone is between hosts goes on waiting.
    pub fn resolve<'a>(
        &mut self,
        asked: &Lookup,
        host_of: impl Fn(Identity) -> Option<&'a ZoneHost>,
        own_address: &str,
    ) -> Vec<Resolved> {
        (self.is_under_way, self.has_failed) = (false, false);
        let mut resolved = Vec::new();
        for &identity in &asked.logins {
            let Some((due, logins)) = self.waiting.remove(&identity) else { continue };
            for login in logins {
                match host_of(identity) {
                    None => resolved.push(Resolved::Here(login)),
                    // A host with this server's address is its earlier run, which keeps the zone
                    // until its lease is taken.
                    Some(ZoneHost::There(host, address))
                        if login.voucher.left != *host && address != own_address =>
                    {
                        resolved.push(Resolved::Elsewhere(login, address.clone()))
                    }
                    Some(_) => {
                        self.waiting.entry(identity).or_insert((due, Vec::new())).1.push(login)
                    }
                }
            }
        }
        resolved
    }

    /// Takes a lookup that the store could not answer.
    pub fn fail(
        &mut self,
        asked: Lookup,
        error: &StoreError,
        membership: &Membership,
    ) -> Vec<Resolved> {
        self.is_under_way = false;
        if !std::mem::replace(&mut self.has_failed, true) {
            tracing::error!(%error, "cannot read the store");
        }
        let unnumbered = self.unnumbered.take_asked(&asked.accounts).into_iter();
        let mut failed = Vec::from_iter(unnumbered.map(|(_, login)| unanswered(login)));
        self.changed.extend(asked.changed);
        failed.extend(asked.logins.into_iter().flat_map(|player| self.give_up(player, membership)));
        failed
    }

    /// Gives up the logins that have waited for too long.
    pub fn handle_timeout(&mut self, now: Time, membership: &Membership) -> Vec<Resolved> {
        let overdue = self.unnumbered.take_overdue(now).chain(self.unregistered.take_overdue(now));
        let mut failed = Vec::from_iter(overdue.map(|(_, login)| unanswered(login)));
        while let Some((due, identity)) = self.timeouts.take_due(now) {
            if self.waiting.get(&identity).is_some_and(|&(deadline, _)| deadline == due) {
                failed.extend(self.give_up(identity, membership));
            }
        }
        failed
    }

    fn give_up(&mut self, identity: Identity, membership: &Membership) -> Vec<Resolved> {
        self.unasked.remove(&identity);
        let detail = match membership.has_zone(identity.zone) || self.has_failed {
            true => NO_STORE,
            false => "the zone is between hosts; try again shortly",
        };
        let (_, logins) = self.waiting.remove(&identity).unwrap_or_default();
        let refusal = Refusal::new(Reason::Overloaded, detail);
        logins.into_iter().map(|login| Resolved::Failed(login, refusal.clone())).collect()
    }
}

fn number_of(login: &PendingLogin, numbers: &Numbers) -> Option<PlayerId> {
    numbers.get(login.account()?).copied()
}

fn numbered(mut login: PendingLogin, number: PlayerId) -> Resolved {
    login.voucher.identity.player = number;
    Resolved::Numbered(login)
}

fn unanswered(login: PendingLogin) -> Resolved {
    Resolved::Failed(login, Refusal::new(Reason::Overloaded, NO_STORE))
}
