//! A transaction that writes. While it runs it gathers the events that it causes and the players
//! that it changes, and just before its commit it stores the first and tells other hosts of both.

use std::collections::BTreeSet;

use super::events::{self, NewEvent};
use super::handle::{LeaseCheck, Store};
use super::notifications::{self, Notification};
use super::sql::Sql;
use crate::base::account::Accounts;
use crate::base::store_error::Result;
use crate::messages::Identity;
use crate::world::{HostId, MatchChanges};

pub struct Transaction<'a> {
    pub db: &'a mut dyn Sql,
    /// This host's id in its cluster, or `None` on a single host.
    pub host: Option<HostId>,
    /// The events to store. They go last, because numbering them takes a lock that holds up the
    /// events of every other host.
    pub events: Vec<NewEvent>,
    /// The players whose seats or bars other hosts are to read again.
    pub changed_players: BTreeSet<Identity>,
    pub changes: MatchChanges,
    /// The accounts of the players that the transaction writes about.
    pub accounts: Accounts,
}

impl Transaction<'_> {
    /// Commits all that `work` does, or nothing. `work` may be run twice: see [`Store::transact`].
    pub fn run<T>(
        store: &Store,
        lease: LeaseCheck,
        mut work: impl FnMut(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let host = store.cluster().map(|pg| pg.host());
        let (output, has_events) = store.transact(lease, |db| {
            let mut tx = Transaction {
                db,
                host,
                events: Vec::new(),
                changed_players: BTreeSet::new(),
                changes: MatchChanges::default(),
                accounts: Accounts::default(),
            };
            Ok((work(&mut tx)?, tx.finish(store)?))
        })?;
        if has_events {
            store.wake_event_listeners();
        }
        Ok(output)
    }

    /// Returns true if any event was stored.
    fn finish(self, store: &Store) -> Result<bool> {
        let Self { db, host, mut events, changed_players, changes, .. } = self;
        events.retain(|event| {
            event.kind.is_always_stored() || store.storage.events.contains(&event.kind)
        });
        let has_events = !events.is_empty();
        if host.is_some() {
            let all = Notification::split(changed_players, Notification::Players)
                .chain(Notification::split(changes.entrants, Notification::Entries))
                .chain(Notification::split(changes.listings, Notification::Listings));
            notifications::send(db, all.chain(has_events.then_some(Notification::Events)))?;
        }
        events::append(store, db, events).map(|()| has_events)
    }
}
