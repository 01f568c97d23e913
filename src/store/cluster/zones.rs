//! The table `zones`: which host has each zone, and what it takes over with it.

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_proto::ZoneId;

use super::hosts::IS_HEARD;
use super::{News, announce, seats};
use crate::scene::TeamId;
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::store::writes::Writes;
use crate::store::{Error, Result, players, teams};
use crate::world::{Home, HostId, Recall, Recalled};

/// What each zone is taken to add to its host's load, in microseconds of work a second. Without it, zones that
/// are placed together would all go to one host.
const ZONE_LOAD: i64 = 50_000;

impl Postgres {
    pub fn host_of_zone(&self, zone: ZoneId) -> Result<Option<HostId>> {
        let sql = "SELECT host FROM zones WHERE zone = $1";
        Ok(self.run(Job::Read, |db| db.one::<Option<_>>(sql, &values![zone.0]))?.map(HostId))
    }

    pub fn zone_of_team(&self, id: TeamId) -> Result<Option<ZoneId>> {
        let sql = "SELECT zone FROM teams WHERE id = $1";
        Ok(self.run(Job::Read, |db| db.one::<Option<_>>(sql, &values![id.0]))?.map(ZoneId))
    }

    /// Where a zone is. One that is nowhere is given to the host with the least load.
    pub fn home(&self, id: ZoneId) -> Result<Home> {
        let find = format!(
            "SELECT id, address, {IS_HEARD} FROM zones JOIN hosts ON id = host WHERE zone = $1"
        );
        // The locks check the lease, and keep it from a host that is just letting go of its zones. As one statement,
        // it holds them for no time even if this host is paused. They hold up the chosen host's renewals, so it goes
        // on a connection whose commits wait for no disk and no standby.
        let place = format!(
            "INSERT INTO zones SELECT $1, id FROM hosts WHERE NOT draining AND {IS_HEARD}
             AND EXISTS (SELECT FROM hosts WHERE id = $2 FOR KEY SHARE)
             ORDER BY load + {ZONE_LOAD} * (SELECT count(*) FROM zones WHERE host = id) / shards, id
             LIMIT 1 FOR SHARE ON CONFLICT DO NOTHING"
        );
        let (zone, placing) = (&values![id.0], &values![id.0, self.host().0]);
        let owner = match self.run(Job::Logins, |db| db.row(&find, zone))? {
            None => self
                .run(Job::Post, |db| db.run(&place, placing).and_then(|()| db.row(&find, zone)))?,
            found => found,
        };
        let Some(owner) = owner else { return Ok(Home::Unsettled) };
        let host = HostId(owner.get(0)?);
        if host == self.host() {
            return self.run(Job::Logins, |db| {
                // Locking a row is a write, whose commit makes the placing safe before any player is let in.
                let sql = "SELECT zone FROM zones, pg_advisory_xact_lock($2) WHERE zone = $1 FOR KEY SHARE OF zones";
                db.run(sql, &values![id.0, self.commit_lock(Job::Logins)])?;
                teams::of_zone(db, id).map(Home::Here)
            });
        }
        Ok(if owner.get(2)? { Home::There(host, owner.get(1)?) } else { Home::Unsettled })
    }

    /// The zones that the database has for this host.
    pub fn own_zones(&self) -> Result<BTreeSet<ZoneId>> {
        let sql = "SELECT zone FROM zones WHERE host = $1";
        let rows = self.run(Job::Lease, |db| db.query(sql, &values![self.host().0]))?;
        rows.iter().map(|row| row.get(0).map(ZoneId)).collect()
    }

    /// From now on this host is given no zone. It is no part of the write that lets go of its zones, since the lock on its
    /// row would hold up its renewals while that write waits for a standby.
    pub(in crate::store) fn take_no_more_zones(&self) -> Result<()> {
        let sql = "UPDATE hosts SET draining = true WHERE id = $1";
        self.run(Job::Post, |db| db.run(sql, &values![self.host().0]))
    }

    /// It fails without the lease, so that nobody is let into a zone which another host may have.
    pub(in crate::store) fn recall(
        &self,
        since_1970: Duration,
        asked: &Recall,
    ) -> Result<Recalled> {
        let mut recalled = Recalled::default();
        for &zone in &asked.zones {
            recalled.homes.insert(zone, self.home(zone)?);
        }
        let is_here =
            |zone| recalled.homes.get(&zone).is_none_or(|home| matches!(home, Home::Here(_)));
        let logins: Vec<_> = asked.logins.iter().copied().filter(|it| is_here(it.zone)).collect();
        let all = [&logins[..], &asked.changed].concat();
        let zones = BTreeSet::from_iter(logins.iter().map(|who| who.zone));
        self.run(Job::Logins, |db: &mut dyn Sql| {
            let sql = "SELECT zone FROM hosts LEFT JOIN zones ON host = id WHERE id = $1";
            let rows = db.query(sql, &values![self.host().0])?;
            rows.first().ok_or(Error::Ousted)?;
            let own: BTreeSet<Option<u32>> =
                rows.iter().map(|row| row.get(0)).collect::<Result<_>>()?;
            // A failover may have taken a zone that the world still has, until the next renewal tells it.
            let lost = zones.iter().filter(|zone| !own.contains(&Some(zone.0)));
            recalled.homes.extend(lost.map(|&zone| (zone, Home::Unsettled)));
            recalled.bars = players::bars(db, since_1970, &all)?;
            recalled.seats = seats::elsewhere(db, self.host(), &all)?;
            recalled.spots = players::spots(db, &logins)?;
            Ok(recalled)
        })
    }
}

impl Writes<'_> {
    pub(in crate::store) fn release_zones(&mut self) -> Result<()> {
        let host = &values![self.host.map(|it| it.0)];
        self.db.run("DELETE FROM zones WHERE host = $1", host)?;
        announce(self.db, [News::Hosts])
    }
}
