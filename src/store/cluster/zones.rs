//! The tables `zones` and `teams`: which host has each zone, and what it takes over with it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::{PlayerId, ZoneId};

use super::hosts::IS_HEARD;
use super::{News, announce, seats};
use crate::scene::TeamId;
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Json, Row, Sql, values};
use crate::store::writes::Writes;
use crate::store::{Error, Result, players};
use crate::world::{Home, HostId, Mount, Outcome, Recall, Recalled, Team};

/// What each zone is taken to add to its host's load, in microseconds of work a second. Without it, zones that
/// are placed together would all go to one host.
const ZONE_LOAD: i64 = 50_000;

#[derive(Deserialize, Serialize)]
struct StoredTeam {
    leader: u64,
    members: Vec<u64>,
    /// The driver, the passenger, and whether the driver goes alone.
    mounts: Vec<(u64, u64, bool)>,
}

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
    pub fn home(&self, zone: ZoneId) -> Result<Home> {
        let find = format!(
            "SELECT id, address, {IS_HEARD} FROM zones JOIN hosts ON id = host WHERE zone = $1"
        );
        // The locks check the lease, and keep it from a host that is just letting go of its zones. As one statement,
        // it holds them for no time even if this host is paused.
        let place = format!(
            "INSERT INTO zones SELECT $1, id FROM hosts WHERE NOT draining AND {IS_HEARD}
             AND EXISTS (SELECT FROM hosts WHERE id = $2 FOR KEY SHARE)
             ORDER BY load + {ZONE_LOAD} * (SELECT count(*) FROM zones WHERE host = id) / shards, id
             LIMIT 1 FOR SHARE ON CONFLICT DO NOTHING"
        );
        let (zone, placing) = (&values![zone.0], &values![zone.0, self.host().0]);
        let owner = match self.run(Job::Logins, |db| db.row(&find, zone))? {
            None => self.run(Job::Logins, |db| {
                db.run(&place, placing).and_then(|()| db.row(&find, zone))
            })?,
            found => found,
        };
        let Some(owner) = owner else { return Ok(Home::Unsettled) };
        let host = HostId(owner.get(0)?);
        if host == self.host() {
            let sql = "SELECT id, zone, team FROM teams WHERE zone = $1 ORDER BY id";
            let teams = self.run(Job::Logins, |db| db.query(sql, zone))?;
            return teams.iter().map(team).collect::<Result<_>>().map(Home::Here);
        }
        Ok(if owner.get(2)? { Home::There(host, owner.get(1)?) } else { Home::Unsettled })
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
        self.run(Job::Logins, |db: &mut dyn Sql| {
            db.row("SELECT id FROM hosts WHERE id = $1", &values![self.host().0])?
                .ok_or(Error::Ousted)?;
            recalled.bars = players::bars(db, since_1970, &all)?;
            recalled.seats = seats::elsewhere(db, self.host(), &all)?;
            recalled.spots = players::spots(db, &logins)?;
            Ok(recalled)
        })
    }
}

impl Writes<'_> {
    /// From now on this host is given no zone.
    pub(in crate::store) fn release_zones(&mut self) -> Result<()> {
        let host = &values![self.host.map(|it| it.0)];
        self.db.run("UPDATE hosts SET draining = true WHERE id = $1", host)?;
        self.db.run("DELETE FROM zones WHERE host = $1", host)?;
        announce(self.db, [News::Hosts])
    }

    pub(in crate::store) fn set_team(&mut self, id: TeamId, team: &Team) -> Result<Outcome> {
        let stored = StoredTeam {
            leader: team.leader.0,
            members: team.members.iter().map(|it| it.0).collect(),
            mounts: team
                .mounts
                .iter()
                .map(|it| (it.driver.0, it.passenger.0, it.driver_goes_alone))
                .collect(),
        };
        let sql = "INSERT INTO teams VALUES ($1, $2, $3)
                   ON CONFLICT (id) DO UPDATE SET team = $3 WHERE teams.zone = $2 RETURNING id";
        Ok(self
            .db
            .row(sql, &values![id.0, team.zone.0, Json(stored)])?
            .map_or(Outcome::Taken, |_| Outcome::Stored))
    }

    pub(in crate::store) fn remove_team(&mut self, id: TeamId, zone: ZoneId) -> Result<()> {
        self.db.run("DELETE FROM teams WHERE id = $1 AND zone = $2", &values![id.0, zone.0])
    }
}

fn team(row: &Row) -> Result<(TeamId, Team)> {
    let Json(StoredTeam { leader, members, mounts }) = row.get(2)?;
    let mount = |(driver, passenger, driver_goes_alone)| Mount {
        driver: PlayerId(driver),
        passenger: PlayerId(passenger),
        driver_goes_alone,
    };
    let team = Team {
        zone: ZoneId(row.get(1)?),
        leader: PlayerId(leader),
        members: members.into_iter().map(PlayerId).collect(),
        mounts: mounts.into_iter().map(mount).collect(),
    };
    Ok((TeamId(row.get(0)?), team))
}
