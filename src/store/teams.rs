//! The table `teams`. A single host reads all of it at its start, and a cluster's host a zone's when it gets the zone.

use serde::{Deserialize, Serialize};
use tickshard_proto::{PlayerId, ZoneId};

use super::sql::{Json, Row, Sql, values};
use super::writes::Writes;
use super::{Result, Store};
use crate::scene::TeamId;
use crate::world::{Mount, Outcome, Team};

#[derive(Deserialize, Serialize)]
struct StoredTeam {
    leader: u64,
    members: Vec<u64>,
    /// The driver, the passenger, and whether the driver goes alone.
    mounts: Vec<(u64, u64, bool)>,
}

impl Store {
    pub fn teams(&self) -> Result<Vec<(TeamId, Team)>> {
        let sql = "SELECT id, zone, team FROM teams ORDER BY id";
        self.read(|db| db.query(sql, &[])?.iter().map(team).collect())
    }
}

pub fn of_zone(db: &mut dyn Sql, zone: ZoneId) -> Result<Vec<(TeamId, Team)>> {
    let sql = "SELECT id, zone, team FROM teams WHERE zone = $1 ORDER BY id";
    db.query(sql, &values![zone.0])?.iter().map(team).collect()
}

impl Writes<'_> {
    pub fn set_team(&mut self, id: TeamId, team: &Team) -> Result<Outcome> {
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

    pub fn remove_team(&mut self, id: TeamId, zone: ZoneId) -> Result<()> {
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
