//! The logins that wait while the store looks up where their players last were and, in a cluster,
//! which hosts have their zones.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use super::pending::PendingLogin;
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

/// What is to become of a login that has waited.
pub enum Resolved {
    /// This host sees to it.
    Here(PendingLogin),
    /// The host at this address has its zone.
    Elsewhere(PendingLogin, String),
    /// The store has not answered, or no host has its zone.
    Failed(PendingLogin, Refusal),
}

#[derive(Default)]
pub struct Lookups {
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
        !self.waiting.is_empty()
    }

    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    /// The next lookup. One is under way at a time, until `resolve` or `fail` is called for it.
    pub fn poll(&mut self, membership: &Membership) -> Option<Lookup> {
        let has_work = !self.unasked.is_empty() || !self.changed.is_empty() && !self.has_failed;
        if self.is_under_way || membership.has_lost_lease() || !has_work {
            return None;
        }
        self.is_under_way = true;
        let [logins, changed] = [&mut self.unasked, &mut self.changed]
            .map(|set| Vec::from_iter(std::iter::from_fn(|| set.pop_first()).take(MOST_ASKED)));
        let zones =
            logins.iter().map(|login| login.zone).filter(|&zone| !membership.has_zone(zone));
        Some(Lookup { zones: zones.collect(), logins, changed })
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
        self.changed.extend(asked.changed);
        asked.logins.into_iter().flat_map(|identity| self.give_up(identity, membership)).collect()
    }

    /// Gives up the logins that have waited for too long.
    pub fn handle_timeout(&mut self, now: Time, membership: &Membership) -> Vec<Resolved> {
        let mut failed = Vec::new();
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
            true => "the store does not answer; try again shortly",
            false => "the zone is between hosts; try again shortly",
        };
        let (_, logins) = self.waiting.remove(&identity).unwrap_or_default();
        let refusal = Refusal::new(Reason::Overloaded, detail);
        logins.into_iter().map(|login| Resolved::Failed(login, refusal.clone())).collect()
    }
}
