//! Reads what the world needs to know before it lets players in. On a single host that is their
//! numbers and last positions. In a cluster it is also their zones' hosts, their bars and their
//! seats elsewhere.

use std::collections::BTreeSet;
use std::time::Duration;

use super::cluster::{seats, zones};
use super::handle::Store;
use super::postgres::Job;
use super::{accounts, players};
use crate::base::store_error::Result;
use crate::world::{Lookup, LookupAnswer, ZoneHost};

/// In a cluster this fails without the lease, so that nobody is let into a zone which another host
/// may have by now.
pub fn look_up(store: &Store, since_1970: Duration, asked: &Lookup) -> Result<LookupAnswer> {
    let numbers = accounts::find(store, &asked.accounts)?;
    let mut found = LookupAnswer { numbers, ..LookupAnswer::default() };
    let Some(pg) = store.cluster() else {
        found.positions = store.read(|db| players::positions_of(db, &asked.logins))?;
        return Ok(found);
    };
    for &zone in &asked.zones {
        found.zone_hosts.insert(zone, zones::locate(pg, zone)?);
    }
    let is_here =
        |zone| found.zone_hosts.get(&zone).is_none_or(|home| matches!(home, ZoneHost::Here(_)));
    let logins = Vec::from_iter(asked.logins.iter().copied().filter(|who| is_here(who.zone)));
    let login_zones = BTreeSet::from_iter(logins.iter().map(|who| who.zone));
    let everyone = [&logins[..], &asked.changed].concat();
    pg.run(Job::Logins, |db| {
        // After a failover, the world may still hold a zone that the database has lost. The world
        // learns of that only with the next renewal of the lease.
        let own = zones::own_under_lease(db, pg.host())?;
        found
            .zone_hosts
            .extend(login_zones.difference(&own).map(|&zone| (zone, ZoneHost::Unsettled)));
        found.bars = players::bars_of(db, since_1970, &everyone)?;
        found.seats = seats::on_other_hosts(db, pg.host(), &everyone)?;
        found.positions = players::positions_of(db, &logins)?;
        Ok(found)
    })
}
